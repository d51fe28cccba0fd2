//! Compiles CUDA C++ with NVRTC, which is loaded at run time and needs no GPU.

mod cache;
mod library;

use std::path::PathBuf;

pub use library::{MAJOR_VERSIONS, Nvrtc, VARIABLE, file_name};

use cache::Cache;

/// NVIDIA's driver, as the dynamic linker knows it.
pub const DRIVER_LIBRARY: &str = "libcuda.so.1";
/// How the cuda engine's two complaints start, by which `zepi` tells them apart.
pub const NO_GPU: &str = "the cuda engine found no NVIDIA GPU that it can use";
pub const NO_NVRTC: &str = "the cuda engine found no NVRTC that it can use";

/// What the translator's output needs.
const OPTIONS: [&str; 4] = [
    "--std=c++17",
    "--device-as-default-execution-space",
    "--device-int128",
    "--disable-warnings",
];

pub struct Compiler {
    pub nvrtc: Nvrtc,
    cache: Option<Cache>,
}

/// What a GPU can run, as in 90 for an H100.
pub type Architecture = u32;

impl Compiler {
    /// Results are kept in `cache`, if there is such a folder or it can be made.
    pub fn new(nvrtc: Nvrtc, cache: Option<PathBuf>) -> Self {
        let cache = cache.map(Cache::new);
        Self { nvrtc, cache }
    }

    /// Gives code that the CUDA driver can load. The error is the compiler's log.
    pub fn compile(
        &self,
        source: &str,
        gpu: Architecture,
        options: &[&str],
    ) -> Result<Vec<u8>, String> {
        let target = self.nvrtc.target_for(gpu)?;
        let flag = target.option();
        let options = [&[flag.as_str()], &OPTIONS[..], options].concat();
        let compile = || self.nvrtc.compile(source, &options, target);
        match &self.cache {
            Some(cache) => cache.get(&[&self.nvrtc.identity, &options.join(" "), source], compile),
            None => compile(),
        }
    }
}
