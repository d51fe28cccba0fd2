//! What the tests and the benchmark share.

pub mod rig;
pub mod timeline;
pub mod toolchain;
