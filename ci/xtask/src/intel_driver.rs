//! Fetches Intel's own Level Zero driver, which `tests/src/no_gpu.rs` runs with no GPU.

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::Result;
use zepi_cache::store;

use crate::process::run;
use crate::toolchain::Toolchain;
use crate::{cargo, debian};

const PACKAGES: [&str; 4] = ["libze-intel-gpu1", "libigc2", "libigdfcl2", "libze1"];

/// The variable that passes the folder of [`libraries`] to the tests and the benchmark.
pub const VARIABLE: &str = "ZEPI_TEST_INTEL";

/// The folder with the driver and the system libraries that it needs.
pub fn libraries() -> Result<PathBuf> {
    let entry = store::root()?.join("intel-driver");
    store::ensure(&entry, &PACKAGES.join(" "), || {
        debian::unpack(&entry, &PACKAGES, debian::Dependencies::Included)
    })?;
    Ok(entry.join("usr/lib/x86_64-linux-gnu"))
}

/// `cargo xtask intel-driver`: calls every entry point of the plugin on Intel's driver, once for
/// each of the given GPU products.
pub fn check_coverage(products: &[OsString]) -> Result<()> {
    let libraries = libraries()?;
    let mut cargo = cargo::with_zepi(&Toolchain::get()?)?;
    cargo.args([
        "run",
        "--release",
        "-p",
        "zepi-tests",
        "--bin",
        "entry-point-coverage",
    ]);
    run(cargo.env(VARIABLE, libraries).arg("--").args(products))
}
