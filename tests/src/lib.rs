//! What the tests and the benchmark share.

pub mod compiled;
pub mod mock_drivers;
pub mod no_gpu;
pub mod rig;
pub mod sycl;
pub mod timeline;
pub mod toolchain;
