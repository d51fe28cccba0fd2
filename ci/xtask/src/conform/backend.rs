//! The backends to compare: the environment that selects each, and how to tell from the dynamic
//! linker's log which one a process really used.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use crate::process::output;
use crate::toolchain::Toolchain;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Zepi,
    /// Intel's PI plugin.
    Stock,
    /// Intel's two Level Zero adapters for Unified Runtime.
    V1,
    V2,
    OpenCl,
}

pub struct Backend {
    pub kind: Kind,
    /// The whole environment of a test.
    pub environment: BTreeMap<OsString, OsString>,
    /// zepi's PI plugin, which has the same file name as Intel's.
    pub our_plugin: PathBuf,
    pub uses_adapters: bool,
}

impl Kind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Zepi => "zepi",
            Self::Stock => "stock",
            Self::V1 => "v1",
            Self::V2 => "v2",
            Self::OpenCl => "opencl",
        }
    }

    /// The file name of its Unified Runtime adapter, without a version.
    fn adapter(self) -> &'static str {
        match self {
            Self::Zepi => "libur_adapter_zepi.so",
            Self::Stock | Self::V1 => "libur_adapter_level_zero.so",
            Self::V2 => "libur_adapter_level_zero_v2.so",
            Self::OpenCl => "libur_adapter_opencl.so",
        }
    }
}

impl Backend {
    /// Captures the environment that `zepi run` sets up, so that its start-up checks run once and
    /// not for each test.
    pub fn new(
        kind: Kind,
        toolchain: &Toolchain,
        built: &Path,
        settings: &[(&str, OsString)],
    ) -> Result<Self> {
        let mut command = match kind {
            Kind::OpenCl => {
                let mut env = Command::new("env");
                env.arg("ONEAPI_DEVICE_SELECTOR=opencl:cpu");
                env
            }
            Kind::Zepi | Kind::Stock | Kind::V1 | Kind::V2 => {
                let mut zepi = Command::new(built.join("zepi"));
                zepi.envs(settings.iter().cloned())
                    .env_remove("ONEAPI_DEVICE_SELECTOR");
                zepi.arg("run")
                    .args((kind != Kind::Zepi).then_some("--stock"));
                zepi
            }
        };
        command
            .envs(toolchain.variables())
            .env("LD_LIBRARY_PATH", toolchain.library_path()?);
        let listing = output(command.args(["env", "-0"]))
            .with_context(|| format!("cannot set up the {} backend", kind.name()))?;
        let variables = listing.split(|&byte| byte == 0).filter_map(|entry| {
            let mut parts = entry.splitn(2, |&byte| byte == b'=').map(OsStr::from_bytes);
            Some((parts.next()?.into(), parts.next()?.into()))
        });
        Ok(Self {
            kind,
            environment: variables.collect(),
            uses_adapters: false,
            our_plugin: built.join("libpi_level_zero.so"),
        })
    }

    /// Has Unified Runtime load this adapter alone, since its tests visit every one that is loaded.
    pub fn with_only_its_adapter(mut self, toolchain: &Toolchain, built: &Path) -> Self {
        let folder = match self.kind {
            Kind::Zepi => built.into(),
            _ => toolchain.libraries(),
        };
        self.uses_adapters = true;
        let adapter = folder.join(self.kind.adapter());
        let v2 = if self.kind == Kind::V2 { "1" } else { "0" };
        self.environment.extend([
            ("UR_ADAPTERS_FORCE_LOAD".into(), adapter.into()),
            ("SYCL_UR_USE_LEVEL_ZERO_V2".into(), v2.into()),
            ("UR_LOADER_USE_LEVEL_ZERO_V2".into(), v2.into()),
            // Otherwise the suite skips what its authors know to fail on a backend of that name.
            ("UR_CTS_ALSO_RUN_KNOWN_FAILURES".into(), "1".into()),
        ]);
        self
    }

    /// Returns the environment variables that can change a result, as one line.
    pub fn settings(&self) -> String {
        let families = ["ZEPI_", "ZE_", "SYCL_", "UR_", "ONEAPI_", "OCL_"];
        let matters = |name: &OsStr| {
            (families.iter()).any(|family| name.as_bytes().starts_with(family.as_bytes()))
        };
        let chosen: Vec<_> = self
            .environment
            .iter()
            .filter(|(name, _)| matters(name))
            .collect();
        format!("{chosen:?}")
    }

    /// The backends whose plugins were started, going by the log that `LD_DEBUG=files` writes.
    pub fn plugins_in(&self, linker_log: &str) -> Vec<Kind> {
        (linker_log.lines())
            .filter_map(|line| Some(Path::new(line.split_once("calling init: ")?.1)))
            .filter_map(|path| match path.file_name()?.to_str()? {
                _ if path == self.our_plugin => Some(Kind::Zepi),
                "libpi_level_zero.so" => Some(Kind::Stock),
                "libpi_opencl.so" => Some(Kind::OpenCl),
                // Runtime 2024.2 also initialises every UR adapter, but never uses one.
                _ if !self.uses_adapters => None,
                name => [Kind::Zepi, Kind::V1, Kind::V2, Kind::OpenCl]
                    .into_iter()
                    .find(|kind| name.starts_with(kind.adapter())),
            })
            .collect()
    }
}
