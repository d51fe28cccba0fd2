//! What the tests and the benchmark share.

pub mod rig;
pub mod toolchain;
