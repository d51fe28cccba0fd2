//! Runs one part of the self-test in a child process, so that a crash or a hang is a result.

use std::ffi::OsStr;
use std::process::ExitCode;

use anyhow::{Context, Result, anyhow};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::checks::CHECKS;
use super::fixture::{Fixture, STEP, Skipped, step};
use super::identity::{self, Identity};
use super::plugin;
use crate::environment::Environment;
use crate::{child, supervise};

/// Starts the line that has the child's result, as JSON. Drivers print to the same stream.
const RESULT: &str = "zepi result: ";

#[derive(Serialize, Deserialize)]
pub enum Outcome {
    Passed,
    Skipped(String),
    Failed(String),
}

pub fn identify(environment: &Environment) -> Result<Identity> {
    ask(environment, &[]).map_err(|cause| anyhow!("cannot list the devices: {cause}"))
}

pub fn run_check(environment: &Environment, name: &str, device: usize) -> Outcome {
    ask(environment, &[name, &device.to_string()]).unwrap_or_else(Outcome::Failed)
}

/// Runs the child and returns its result. The error says at which step it failed, crashed or hung.
fn ask<T: DeserializeOwned>(environment: &Environment, words: &[&str]) -> Result<T, String> {
    let arguments = Vec::from_iter(["self-test-worker"].iter().chain(words).map(OsStr::new));
    let ended = child::run(environment, &arguments).map_err(|error| format!("{error:#}"))?;
    let last = |start| (ended.printed.lines().rev()).find_map(|line| line.strip_prefix(start));
    let failure = |cause: String| match last(STEP) {
        Some(step) => format!("{step}: {cause}"),
        None => cause,
    };
    // A finding of zepi's driver comes first, since it is the cause of whatever followed.
    let mut said = ended.said.lines();
    if let Some(finding) = said.find_map(|line| line.strip_prefix(zepi_findings::PREFIX)) {
        return Err(format!("the driver found: {finding}"));
    }
    let result = last(RESULT).and_then(|json| serde_json::from_str(json).ok());
    let how = match (result, &ended.code) {
        (Some(Err(cause)), _) => return Err(failure(cause)),
        (Some(Ok(value)), Ok(0)) => return Ok(value),
        (_, Ok(status)) => format!("ended with status {status}"),
        (_, Err(how)) => how.clone(),
    };
    let lines = Vec::from_iter(ended.said.lines());
    Err(failure(match &lines[lines.len().saturating_sub(3)..] {
        [] => format!("the process {how}"),
        tail => format!("the process {how}; it printed: {}", tail.join(" | ")),
    }))
}

/// The child's side: runs the check on the device, or with no check describes the system.
pub fn serve(check: Option<&str>, device: usize) -> ExitCode {
    supervise::forbid_core_dump();
    match check {
        Some(name) => reply(perform(name, device)),
        None => reply(identity::describe()),
    }
    ExitCode::SUCCESS
}

fn reply(result: Result<impl Serialize>) {
    let result = result.map_err(|error| format!("{error:#}"));
    let json = serde_json::to_string(&result).expect("it is plain data");
    println!("\n{RESULT}{json}");
}

fn perform(name: &str, device: usize) -> Result<Outcome> {
    let check = (CHECKS.iter().find(|it| it.name == name)).context("there is no such check")?;
    let devices = plugin::load()?;
    let fixture = Fixture::new(
        *devices.get(device).context("the device is gone")?,
        &devices,
    )?;
    let outcome = match (check.run)(&fixture) {
        Ok(()) => Outcome::Passed,
        Err(error) => Outcome::Skipped(error.downcast::<Skipped>()?.to_string()),
    };
    step("releasing everything and exiting");
    drop(fixture);
    plugin::tear_down()?;
    Ok(outcome)
}
