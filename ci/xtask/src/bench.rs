//! `cargo xtask bench`: builds and fetches what the benchmark in `tests` measures, and starts it.

use std::env;
use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::Result;

use crate::process::{self, announce};
use crate::toolchain::{Toolchain, ur_variables};
use crate::{intel_driver, tasks, workspace};

const BENCH: [&str; 7] = [
    "run",
    "--release",
    "-p",
    "zepi-tests",
    "--bin",
    "bench",
    "--",
];

/// Builds the plugins with the switches of logging and tracing compiled out, and gives their folder.
fn build_unobserved() -> Result<PathBuf> {
    announce("Building the plugins without logging, to compare their instructions");
    let target = workspace::target()?.join("unobserved");
    let mut flags = env::var_os("RUSTFLAGS").unwrap_or_default();
    flags.push(" --cfg zepi_unobserved");
    let mut cargo = workspace::cargo()?;
    cargo
        .env("CARGO_TARGET_DIR", &target)
        .env("RUSTFLAGS", flags);
    process::run(cargo.args(["build", "--release", "-p", "zepi-pi", "-p", "zepi-ur"]))?;
    Ok(target.join("release"))
}

pub fn run(arguments: &[OsString]) -> Result<()> {
    let given = |options: &[&str]| {
        let is_one = |it: &str| options.contains(&it.split('=').next().unwrap_or(it));
        arguments.iter().any(|it| is_one(&it.to_string_lossy()))
    };
    if given(&["--help", "-h", "--list"]) {
        return process::run(workspace::cargo()?.args(BENCH).args(arguments));
    }

    let mut cargo = tasks::cargo_with(&Toolchain::get()?)?;
    cargo.envs(ur_variables()?);
    if !given(&["--system"]) {
        match intel_driver::libraries() {
            Ok(folder) => _ = cargo.env(intel_driver::VARIABLE, folder),
            Err(error) => eprintln!("warning: cannot fetch Intel's driver: {error:#}"),
        }
    }
    if !given(&["--no-instructions", "--batches"]) {
        cargo.env("ZEPI_BENCH_UNOBSERVED", build_unobserved()?);
    }
    announce("Running the benchmark");
    process::run(cargo.args(BENCH).args(arguments))
}
