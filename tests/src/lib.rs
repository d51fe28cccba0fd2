//! The code that the tests and the benchmark share: the harness for the C ABIs, mock drivers, and
//! access to the toolchains.

pub mod compiled;
pub mod harness;
pub mod mock_drivers;
pub mod no_gpu;
pub mod sycl;
pub mod toolchain;
pub mod trace;
