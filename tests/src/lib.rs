//! What the tests and the benchmark share.

pub mod rig;
pub mod sycl;
pub mod timeline;
pub mod toolchain;
