//! Compiles CUDA C++ with NVRTC, which is loaded at run time and needs no GPU.

mod cache;
mod compiler;
mod dynamic_api;
mod library;

pub use self::cache::Cache;
pub use self::compiler::Compiler;
pub use self::library::{Architecture, MAJOR_VERSIONS, Nvrtc, VARIABLE, file_name};

/// The file name of NVIDIA's driver library.
pub const DRIVER_LIBRARY: &str = "libcuda.so.1";
/// The start of the `cuda` driver's error when it finds no GPU. The `zepi` command looks for it.
pub const NO_GPU: &str = "the cuda engine found no NVIDIA GPU that it can use";
/// The start of the `cuda` driver's error when it finds no NVRTC. The `zepi` command looks for it.
pub const NO_NVRTC: &str = "the cuda engine found no NVRTC that it can use";
