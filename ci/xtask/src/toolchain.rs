//! DPC++, its OpenCL CPU runtime and the Level Zero loader, in one conda environment.

use std::env;
use std::ffi::OsString;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::{cache, conda, store};

const LOADER_PACKAGE: &str = "level-zero=1.33.1";

pub struct Toolchain {
    pub prefix: PathBuf,
}

impl Toolchain {
    /// The environment that `ZEPI_TOOLCHAIN` names, or else the cache's, installed on need.
    pub fn get() -> Result<Self> {
        let prefix = match cache::path_in("ZEPI_TOOLCHAIN") {
            Some(prefix) => prefix,
            None => Self::install()?,
        };
        for part in ["bin/icpx", "lib/libsycl.so.7", "lib/libze_loader.so.1"] {
            ensure!(
                prefix.join(part).exists(),
                "{} has no {part}",
                prefix.display()
            );
        }
        Ok(Self { prefix })
    }

    fn install() -> Result<PathBuf> {
        let prefix = cache::toolchain(&store::root()?);
        // The prefix goes, unquoted, into the compiler's settings and into lists of paths.
        let is_awkward = |letter: char| letter.is_whitespace() || ":;,'\"\\$".contains(letter);
        ensure!(
            prefix
                .to_str()
                .is_some_and(|text| !text.contains(is_awkward)),
            "DPC++ cannot work from {}: set ZEPI_CACHE to a path without spaces or punctuation",
            prefix.display()
        );
        let compiler = format!("dpcpp_linux-64={}", cache::DPCPP_VERSION);
        conda::environment(&prefix, &[&compiler, LOADER_PACKAGE])?;
        Ok(prefix)
    }

    pub fn libraries(&self) -> PathBuf {
        self.prefix.join("lib")
    }

    /// What programs need to find the toolchain, apart from `LD_LIBRARY_PATH`.
    pub fn variables(&self) -> [(&'static str, PathBuf); 4] {
        [
            ("ZEPI_TOOLCHAIN", self.prefix.clone()),
            ("ZEPI_ZE_LOADER", self.prefix.join("lib/libze_loader.so.1")),
            ("OCL_ICD_VENDORS", self.prefix.join("etc/OpenCL/vendors")),
            (
                "ICPXCFG",
                self.prefix.join("bin/x86_64-conda-linux-gnu-icpx.cfg"),
            ),
        ]
    }

    /// `LD_LIBRARY_PATH` for a SYCL program. It would shadow libraries of cargo, gcc and git.
    pub fn library_path(&self) -> Result<OsString> {
        let inherited = env::var_os("LD_LIBRARY_PATH").filter(|list| !list.is_empty());
        let inherited = inherited.iter().flat_map(env::split_paths);
        env::join_paths([self.libraries()].into_iter().chain(inherited))
            .context("LD_LIBRARY_PATH cannot carry the toolchain's path")
    }

    pub fn compiler(&self) -> Command {
        let mut icpx = Command::new(self.prefix.join("bin/icpx"));
        icpx.envs(self.variables()).arg("-fsycl");
        icpx
    }
}
