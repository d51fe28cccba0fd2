//! The command line of `cargo xtask conform`.

use std::ffi::OsString;
use std::fs;
use std::num::{NonZeroU64, NonZeroUsize};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::Parser;

use super::backend::Kind;
use crate::workspace;

/// Runs GoogleTest and Catch2 executables on zepi's plugin and on Intel's.
/// Fails if a test passes on another backend and not on zepi.
#[derive(Parser)]
#[command(name = "cargo xtask conform", no_binary_name = true)]
pub struct Options {
    /// Test executables, or folders of them
    #[arg(required = true, value_name = "PATH")]
    pub paths: Vec<PathBuf>,
    /// They use Unified Runtime, as of DPC++ 2025.3: run on zepi's adapter and on Intel's v1 and v2
    #[arg(long)]
    pub ur: bool,
    /// Run on the OpenCL backend too
    #[arg(long)]
    opencl: bool,
    /// Run on this one alone: zepi, stock, v1, v2 or opencl
    #[arg(long, value_name = "BACKEND")]
    only: Option<String>,
    /// Keep the other backends' results from earlier runs, and rerun only zepi
    #[arg(long)]
    pub reuse: bool,
    /// Run only the tests whose names contain TEXT
    #[arg(
        long,
        value_name = "TEXT",
        default_value = "",
        hide_default_value = true
    )]
    pub filter: String,
    /// Time limit of one test
    #[arg(long, value_name = "SECONDS", default_value = "120", value_parser = seconds)]
    pub timeout: Duration,
    /// Processes at a time
    #[arg(long, value_name = "N", default_value = "1", value_parser = count)]
    pub jobs: usize,
    /// GoogleTest tests in one process; one that does not pass or skip is rerun alone
    #[arg(long, value_name = "N", default_value = "1", value_parser = count)]
    pub batch: usize,
    /// Where results and logs go
    #[arg(long, value_name = "FOLDER")]
    #[arg(default_value_os_t = workspace::target().unwrap_or_default().join("conform"))]
    pub out: PathBuf,
    /// As for `zepi run`
    #[arg(long, default_value = "cpu")]
    driver: OsString,
    /// As for `zepi run`
    #[arg(long, value_name = "N")]
    devices: Option<OsString>,
    /// As for `zepi run`
    #[arg(long, value_name = "TYPE")]
    device_type: Option<OsString>,
}

fn count(text: &str) -> Result<usize> {
    Ok(text.parse::<NonZeroUsize>()?.get())
}

fn seconds(text: &str) -> Result<Duration> {
    Ok(Duration::from_secs(text.parse::<NonZeroU64>()?.get()))
}

impl Options {
    /// Replaces each folder among the paths with the executables in it.
    pub fn with_executables(mut self) -> Result<Self> {
        let found = self.paths.iter().map(|path| executables(path));
        self.paths = found.collect::<Result<Vec<_>>>()?.concat();
        Ok(self)
    }

    /// The options that are passed on to `zepi run`, as environment variables.
    pub fn settings(&self) -> Vec<(&'static str, OsString)> {
        let mut settings = vec![("ZEPI_DRIVER", self.driver.clone())];
        settings.extend(self.devices.clone().map(|it| ("ZEPI_DEVICES", it)));
        settings.extend(self.device_type.clone().map(|it| ("ZEPI_DEVICE_TYPE", it)));
        settings
    }

    /// The backends to run on, zepi first.
    pub fn kinds(&self) -> Result<Vec<Kind>> {
        let mut kinds = match self.ur {
            true => vec![Kind::Zepi, Kind::V1, Kind::V2],
            false => vec![Kind::Zepi, Kind::Stock],
        };
        kinds.extend((self.opencl || self.only.is_some()).then_some(Kind::OpenCl));
        if let Some(only) = &self.only {
            let names: Vec<_> = kinds.iter().map(|kind| kind.name()).collect();
            kinds.retain(|kind| kind.name() == only);
            ensure!(
                !kinds.is_empty(),
                "--only takes one of {}",
                names.join(", ")
            );
        }
        Ok(kinds)
    }
}

/// The path itself, or the executables in it if it is a folder.
fn executables(path: &Path) -> Result<Vec<PathBuf>> {
    let is_executable = |path: &PathBuf| {
        (path.metadata()).is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
    };
    let path = (path.canonicalize()).with_context(|| format!("cannot open {}", path.display()))?;
    let mut found = match fs::read_dir(&path) {
        Ok(folder) => folder.flatten().map(|entry| entry.path()).collect(),
        Err(_) => vec![path.clone()],
    };
    found.retain(is_executable);
    found.sort();
    ensure!(
        !found.is_empty(),
        "{} is no executable, and holds none",
        path.display()
    );
    Ok(found)
}
