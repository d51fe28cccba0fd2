//! `cargo xtask bench`: builds and fetches what the benchmark in `tests` measures, and starts it.

use std::ffi::OsString;

use anyhow::Result;

use crate::process::{self, announce};
use crate::releases::ur_variables;
use crate::toolchain::Toolchain;
use crate::{cargo, intel_driver, workspace};

const BENCH: [&str; 7] = [
    "run",
    "--release",
    "-p",
    "zepi-tests",
    "--bin",
    "bench",
    "--",
];

pub fn run(arguments: &[OsString]) -> Result<()> {
    let given = |options: &[&str]| {
        let is_one = |it: &str| options.contains(&it.split('=').next().unwrap_or(it));
        arguments.iter().any(|it| is_one(&it.to_string_lossy()))
    };
    if given(&["--help", "-h", "--list"]) {
        return process::run(workspace::cargo()?.args(BENCH).args(arguments));
    }

    let mut cargo = cargo::with_zepi(&Toolchain::get()?)?;
    cargo.envs(ur_variables()?);
    if !given(&["--system"]) {
        match intel_driver::libraries() {
            Ok(folder) => _ = cargo.env(intel_driver::VARIABLE, folder),
            Err(error) => eprintln!("warning: cannot fetch Intel's driver: {error:#}"),
        }
    }
    announce("Running the benchmark");
    process::run(cargo.args(BENCH).args(arguments))
}

/// Runs one of the smaller benchmarks, by the name of its executable.
pub fn run_other(name: &str, arguments: &[OsString]) -> Result<()> {
    let mut cargo = cargo::with_zepi(&Toolchain::get()?)?;
    cargo.envs(ur_variables()?);
    announce("Running the benchmark");
    process::run(
        cargo
            .args(["run", "-p", "zepi-tests", "--bin", name, "--"])
            .args(arguments),
    )
}
