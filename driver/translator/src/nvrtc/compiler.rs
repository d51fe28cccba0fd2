//! Compiles the translator's output for a GPU, or takes the result from the cache.

use super::cache::Cache;
use super::library::{Architecture, Nvrtc};

/// The options that the prelude and the generated code need.
const OPTIONS: [&str; 4] = [
    "--std=c++17",
    "--device-as-default-execution-space",
    "--device-int128",
    "--disable-warnings",
];

pub struct Compiler {
    nvrtc: Nvrtc,
    cache: Option<Cache>,
}

impl Compiler {
    pub fn new(nvrtc: Nvrtc, cache: Option<Cache>) -> Self {
        Self { nvrtc, cache }
    }

    /// Returns code that the CUDA driver can load. The error is NVRTC's log.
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
