//! Fetches the third-party libraries that the SYCL tests use, such as oneDNN and MPI.

use std::path::{Path, PathBuf};

use anyhow::Result;
use zepi_cache::{self as cache, conda, store};

use crate::pypi;

/// DPC++ 2025.3 already has what these wheels depend on.
const ONEDNN: [&str; 3] = ["--no-deps", "onednn==2025.3.0", "onednn-devel==2025.3.0"];
const MPICH: [&str; 1] = ["mpich=5.0"];

/// Returns the environment variables through which the tests find the libraries.
pub fn variables() -> Result<[(&'static str, PathBuf); 3]> {
    Ok([
        find("ZEPI_MPI", "mpich", |prefix| {
            conda::environment(prefix, &MPICH)
        })?,
        find("ZEPI_ONEDNN", "onednn", |prefix| {
            pypi::environment(prefix, &ONEDNN)
        })?,
        find("ZEPI_TEST_NVRTC", cache::NVRTC_ENTRY, |prefix| {
            conda::environment(prefix, &[cache::NVRTC_PACKAGE])
        })?,
    ])
}

/// Returns the prefix that `variable` names, or else the cache's `entry`, which is installed if it
/// is missing.
fn find(
    variable: &'static str,
    entry: &str,
    install: fn(&Path) -> Result<()>,
) -> Result<(&'static str, PathBuf)> {
    if let Some(prefix) = cache::path_in(variable) {
        return Ok((variable, prefix));
    }
    let prefix = store::root()?.join(entry);
    install(&prefix)?;
    Ok((variable, prefix))
}
