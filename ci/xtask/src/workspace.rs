//! Locates the repository and cargo's target folder, and runs cargo there.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use crate::process::{announce, run};

pub fn root() -> &'static Path {
    let mut folders = Path::new(env!("CARGO_MANIFEST_DIR")).ancestors();
    folders.nth(2).expect("xtask is in ci/xtask")
}

/// cargo's target folder, however it was chosen: the one that this executable was built in.
pub fn target() -> Result<PathBuf> {
    let executable = env::current_exe()?;
    let folder = executable.ancestors().nth(2);
    Ok(folder.context("xtask is not in a target folder")?.into())
}

pub fn cargo() -> Result<Command> {
    let mut cargo = Command::new(env::var_os("CARGO").unwrap_or("cargo".into()));
    cargo.current_dir(root()).env("CARGO_TARGET_DIR", target()?);
    Ok(cargo)
}

/// Builds the command and the libraries, and gives their folder.
pub fn build() -> Result<PathBuf> {
    announce("Building zepi");
    run(cargo()?.args(["build", "--release"]))?;
    Ok(target()?.join("release"))
}
