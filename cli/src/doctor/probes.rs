//! The checks that `zepi doctor` runs in a child process, since any of them may crash or hang.

use std::ffi::OsStr;
use std::io::{self, Write};
use std::path::Path;

use anyhow::{Context, Result};
use clap::ValueEnum;
use libloading::Library;

use super::{devices, platforms};
use crate::environment::Environment;
use crate::options::spelling;
use crate::{child, probe, supervise};

/// Starts each line of a probe's result, since libraries print to the same stream.
const MARK: &str = "zepi answers: ";
const REFUSED: i32 = 3;

#[derive(Clone, Copy, ValueEnum)]
pub enum Probe {
    /// Do the plugin and the adapter load, and take the place of Intel's?
    FrontEnds,
    /// Does this Level Zero driver load?
    Driver,
    /// Which devices are there?
    Devices,
    /// Does each of them run a kernel?
    Kernel,
    /// Does this SYCL runtime show a Level Zero platform?
    Platform,
}

pub struct ProbeResult {
    /// The lines that the probe printed, or why it failed.
    pub lines: Result<Vec<String>, String>,
    /// What libraries wrote to standard error.
    pub said: String,
}

pub fn run_probe(environment: &Environment, probe: Probe, about: Option<&Path>) -> ProbeResult {
    let probe = spelling(probe);
    let mut arguments: Vec<&OsStr> = vec!["examine".as_ref(), probe.as_ref()];
    arguments.extend(about.map(Path::as_os_str));
    let (lines, said) = match child::run(environment, &arguments) {
        Ok(ended) => (lines_of(&ended), ended.said),
        Err(error) => (Err(format!("{error:#}")), String::new()),
    };
    ProbeResult { lines, said }
}

fn lines_of(ended: &child::Ended) -> Result<Vec<String>, String> {
    let marked = ended.printed.lines().filter_map(|it| it.strip_prefix(MARK));
    let lines: Vec<_> = marked.map(String::from).collect();
    match &ended.code {
        Ok(0) => Ok(lines),
        Ok(REFUSED) => Err(lines.join(" ")),
        Ok(other) => Err(format!("it ended with status {other}")),
        Err(how) => Err(format!("it {how}")),
    }
}

/// Runs the probe. This is the child process.
pub fn answer(probe: Probe, about: Option<&Path>) -> ! {
    // The parent reports a crash as the probe's result, so a core dump is of no use.
    supervise::forbid_core_dump();
    let library = || about.context("the probe needs a library");
    let lines = match probe {
        Probe::FrontEnds => probe::check_front_ends().map(|()| Vec::new()),
        Probe::Driver => library().and_then(load_driver).map(|()| Vec::new()),
        Probe::Devices => devices::describe(),
        Probe::Kernel => devices::run_kernel(),
        Probe::Platform => library().and_then(platforms::find).map(|()| Vec::new()),
    };
    let (text, status) = match lines {
        Ok(lines) => (lines.join("\n"), 0),
        Err(error) => (format!("{error:#}"), REFUSED),
    };
    for line in text.lines() {
        _ = writeln!(io::stdout(), "\n{MARK}{line}");
    }
    // SAFETY: whole lines are already flushed, and the answer does not depend on any teardown.
    unsafe { libc::_exit(status) }
}

fn load_driver(path: &Path) -> Result<()> {
    // SAFETY: the Level Zero loader would load the same library. It is never closed, and the
    // symbol is only looked for.
    unsafe {
        let library = Box::leak(Box::new(Library::new(path)?));
        let getter = library.get::<*const ()>(b"zeGetGlobalProcAddrTable");
        getter.map(drop).ok().context("it is no Level Zero driver")
    }
}
