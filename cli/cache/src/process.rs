//! Runs other programs, and tells the user what is going on.

use std::fmt::Display;
use std::io;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

pub fn announce(step: impl Display) {
    eprintln!("==> {step}");
}

/// Whether the command can be started and succeeds. Its output is dropped.
pub fn works(command: &mut Command) -> bool {
    (command.stdin(Stdio::null()).output()).is_ok_and(|output| output.status.success())
}

pub fn run(command: &mut Command) -> Result<()> {
    let name = command.get_program().display().to_string();
    let status = (command.status()).with_context(|| format!("cannot start {name}"))?;
    ensure!(status.success(), "{name} failed ({status})");
    Ok(())
}

/// Runs an installer. Its progress goes to stderr, which leaves stdout to a task's result.
pub fn install(command: &mut Command) -> Result<()> {
    run(command.stdin(Stdio::null()).stdout(io::stderr()))
}
