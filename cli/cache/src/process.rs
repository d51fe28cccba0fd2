//! Runs other programs, and tells the user what is going on.

use std::fmt::Display;
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use indicatif::{ProgressBar, ProgressStyle};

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

/// Runs an installer, and shows on a terminal how long it has taken. Its own output is mostly advice
/// for other uses of it, and is shown only if it fails.
pub fn install(command: &mut Command) -> Result<()> {
    let name = command.get_program().display().to_string();
    let progress = ProgressBar::new_spinner()
        .with_style(ProgressStyle::with_template("    {spinner} {elapsed}")?);
    progress.enable_steady_tick(Duration::from_millis(200));
    let output = command.stdin(Stdio::null()).output();
    progress.finish_and_clear();
    let output = output.with_context(|| format!("cannot start {name}"))?;
    let said = [output.stdout, output.stderr].concat();
    let (status, said) = (output.status, String::from_utf8_lossy(&said));
    ensure!(
        status.success(),
        "{name} failed ({status}):\n{}",
        said.trim_end()
    );
    eprintln!("    done in {} s", progress.elapsed().as_secs());
    Ok(())
}
