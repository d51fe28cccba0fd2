//! Runs other programs, and tells the user what is going on.

use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
pub use zepi_cache::process::*;

/// What a successful command prints.
pub fn output(command: &mut Command) -> Result<Vec<u8>> {
    let name = command.get_program().display().to_string();
    let output = (command.stderr(Stdio::inherit()).output())
        .with_context(|| format!("cannot start {name}"))?;
    ensure!(output.status.success(), "{name} failed ({})", output.status);
    Ok(output.stdout)
}
