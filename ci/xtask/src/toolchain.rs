//! Fetches the SYCL toolchains. Each DPC++ release gets a conda environment with the compiler, the
//! OpenCL CPU runtime and the Level Zero loader. Runtime 2026.2 comes without a compiler.

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use zepi_cache::{self as cache, conda, store};

use crate::pypi;

const RUNTIME_VERSION: &str = "2026.2.1";

const TOOLCHAIN_2025_3: &str = "ZEPI_TOOLCHAIN_2025_3";
const RUNTIME_2026_2: &str = "ZEPI_RUNTIME_2026_2";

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
        Self::find(TOOLCHAIN_2025_3, cache::DPCPP_UR, "lib/libsycl.so.8")
    }

    fn find(variable: &'static str, version: &str, runtime: &str) -> Result<Self> {
        let prefix = cache::path_in(variable).map_or_else(|| Self::install(version), Ok)?;
        require(&prefix, &["bin/icpx", runtime, "lib/libze_loader.so.1"])?;
        Ok(Self { prefix, variable })
    }

    fn install(version: &str) -> Result<PathBuf> {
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

/// Runtime 2026.2 with its headers: the prefix that `ZEPI_RUNTIME_2026_2` names, or else the cache's.
pub fn runtime_2026_2() -> Result<PathBuf> {
    let prefix = match cache::path_in(RUNTIME_2026_2) {
        Some(prefix) => prefix,
        None => {
            let prefix = store::root()?.join(format!("runtime-{RUNTIME_VERSION}"));
            pypi::environment(&prefix, &[&format!("intel-sycl-rt=={RUNTIME_VERSION}")])?;
            prefix
        }
    };
    require(&prefix, &["lib/libsycl.so.9", "include/unified-runtime"])?;
    Ok(prefix)
}

/// What the tests need to find the runtimes that use Unified Runtime.
pub fn ur_variables() -> Result<[(&'static str, PathBuf); 2]> {
    Ok([
        (TOOLCHAIN_2025_3, Toolchain::get_2025_3()?.prefix),
        (RUNTIME_2026_2, runtime_2026_2()?),
    ])
}

fn require(prefix: &Path, parts: &[&str]) -> Result<()> {
    for part in parts {
        ensure!(
            prefix.join(part).exists(),
            "{} has no {part}",
            prefix.display()
        );
    }
    Ok(())
}
