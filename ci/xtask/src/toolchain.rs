//! Fetches the SYCL toolchains. Each DPC++ release gets a conda environment with the compiler, the
//! OpenCL CPU runtime and the Level Zero loader.

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use zepi_cache::{self as cache, conda, store};

pub struct Toolchain {
    pub prefix: PathBuf,
    variable: &'static str,
}

impl Toolchain {
    /// DPC++ 2024.2: the environment that `ZEPI_TOOLCHAIN` names, or else the cache's.
    pub fn get() -> Result<Self> {
        Self::find("ZEPI_TOOLCHAIN", cache::DPCPP_PI, "lib/libsycl.so.7")
    }

    /// DPC++ 2025.3: the environment that `ZEPI_TOOLCHAIN_2025_3` names, or else the cache's.
    pub fn get_2025_3() -> Result<Self> {
        Self::find("ZEPI_TOOLCHAIN_2025_3", cache::DPCPP_UR, "lib/libsycl.so.8")
    }

    fn find(variable: &'static str, version: &str, runtime: &str) -> Result<Self> {
        let prefix = cache::path_in(variable).map_or_else(|| Self::install(version), Ok)?;
        require(&prefix, &["bin/icpx", runtime, "lib/libze_loader.so.1"])?;
        Ok(Self { prefix, variable })
    }

    pub fn install(version: &str) -> Result<PathBuf> {
        let prefix = cache::toolchain(&store::root()?, version);
        // The prefix goes, unquoted, into the compiler's settings and into lists of paths.
        let is_awkward = |letter: char| letter.is_whitespace() || ":;,'\"\\$".contains(letter);
        ensure!(
            prefix
                .to_str()
                .is_some_and(|text| !text.contains(is_awkward)),
            "DPC++ cannot work from {}: set ZEPI_CACHE to a path without spaces or punctuation",
            prefix.display()
        );
        let compiler = format!("dpcpp_linux-64={version}");
        conda::environment(&prefix, &[&compiler, cache::LOADER_PACKAGE])?;
        Ok(prefix)
    }

    pub fn libraries(&self) -> PathBuf {
        self.prefix.join("lib")
    }

    /// What programs need to find the toolchain, apart from `LD_LIBRARY_PATH`.
    pub fn variables(&self) -> [(&'static str, PathBuf); 4] {
        [
            (self.variable, self.prefix.clone()),
            ("ZEPI_ZE_LOADER", self.prefix.join("lib/libze_loader.so.1")),
            ("OCL_ICD_VENDORS", self.prefix.join("etc/OpenCL/vendors")),
            (
                "ICPXCFG",
                self.prefix.join("bin/x86_64-conda-linux-gnu-icpx.cfg"),
            ),
        ]
    }

    /// Returns `LD_LIBRARY_PATH` for a SYCL program. Do not give it to cargo, gcc or git, whose own
    /// libraries it would shadow.
    pub fn library_path(&self) -> Result<OsString> {
        let inherited = env::var_os("LD_LIBRARY_PATH").filter(|list| !list.is_empty());
        let inherited = inherited.iter().flat_map(env::split_paths);
        env::join_paths([self.libraries()].into_iter().chain(inherited))
            .context("LD_LIBRARY_PATH cannot carry the toolchain's path")
    }

    pub fn compiler(&self) -> Command {
        let mut icpx = self.host_compiler();
        icpx.arg("-fsycl");
        icpx
    }

    /// The compiler for plain C++, which brings no SYCL headers or runtime of its own.
    pub fn host_compiler(&self) -> Command {
        let mut icpx = Command::new(self.prefix.join("bin/icpx"));
        icpx.envs(self.variables());
        icpx
    }
}

pub fn require(prefix: &Path, parts: &[&str]) -> Result<()> {
    for part in parts {
        ensure!(
            prefix.join(part).exists(),
            "{} has no {part}",
            prefix.display()
        );
    }
    Ok(())
}
