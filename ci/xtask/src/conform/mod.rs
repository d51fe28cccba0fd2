//! `cargo xtask conform`: runs built test suites on zepi and on its peers, and compares.

mod backend;
mod framework;
mod outcome;
mod record;
mod report;
mod suite;
#[cfg(test)]
mod tests;

use std::ffi::OsString;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use lexopt::prelude::*;

use crate::process::announce;
use crate::toolchain::Toolchain;
use crate::workspace;
use backend::{Backend, Kind};
use record::Record;
use report::Report;
use suite::Suite;

const USAGE: &str = "\
Usage: cargo xtask conform [OPTIONS] PATH...

Runs GoogleTest and Catch2 executables, or folders of them, on zepi's plugin and on Intel's.
Fails if a test passes on a peer and not on zepi.

  --opencl            Run on the OpenCL backend too
  --reuse             Keep the peers' results from earlier runs, and rerun only zepi
  --filter TEXT       Run only the tests whose names contain TEXT
  --timeout SECONDS   Time limit of one test [default: 120]
  --jobs N            Tests at a time [default: 1]
  --out FOLDER        Where results and logs go [default: target/conform]
  --driver, --devices, --device-type   As for `zepi run` [default: --driver cpu]";

struct Options {
    paths: Vec<PathBuf>,
    opencl: bool,
    reuse: bool,
    filter: String,
    timeout: Duration,
    jobs: usize,
    out: PathBuf,
    /// For `zepi run`, as variables.
    settings: Vec<(&'static str, OsString)>,
}

/// `None` when the user only asked for help.
fn parse(arguments: &[OsString]) -> Result<Option<Options>> {
    let mut options = Options {
        paths: Vec::new(),
        opencl: false,
        reuse: false,
        filter: String::new(),
        timeout: Duration::from_secs(120),
        jobs: 1,
        out: workspace::target()?.join("conform"),
        settings: vec![("ZEPI_DRIVER", "cpu".into())],
    };
    let mut parser = lexopt::Parser::from_args(arguments);
    while let Some(argument) = parser.next()? {
        match argument {
            Long("opencl") => options.opencl = true,
            Long("reuse") => options.reuse = true,
            Long("filter") => options.filter = parser.value()?.string()?,
            Long("timeout") => options.timeout = Duration::from_secs(parser.value()?.parse()?),
            Long("jobs") => options.jobs = parser.value()?.parse()?,
            Long("out") => options.out = parser.value()?.into(),
            Long("driver") => options.settings.push(("ZEPI_DRIVER", parser.value()?)),
            Long("devices") => options.settings.push(("ZEPI_DEVICES", parser.value()?)),
            Long("device-type") => options.settings.push(("ZEPI_DEVICE_TYPE", parser.value()?)),
            Long("help") | Short('h') => return Ok(None),
            Value(path) => options.paths.extend(executables(path.as_ref())?),
            _ => return Err(argument.unexpected().into()),
        }
    }
    ensure!(
        !options.paths.is_empty(),
        "no executable was named\n\n{USAGE}"
    );
    ensure!(
        options.jobs > 0 && !options.timeout.is_zero(),
        "--jobs and --timeout start at 1"
    );
    Ok(Some(options))
}

/// The path itself, or the executables in it if it is a folder.
fn executables(path: &Path) -> Result<Vec<PathBuf>> {
    let is_executable = |path: &PathBuf| {
        (path.metadata()).is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
    };
    let path = (path.canonicalize()).with_context(|| format!("cannot open {}", path.display()))?;
    let mut found = match fs::read_dir(&path) {
        Ok(folder) => folder.flatten().map(|entry| entry.path()).collect(),
        Err(_) => vec![path.clone()],
    };
    found.retain(is_executable);
    found.sort();
    ensure!(
        !found.is_empty(),
        "{} is no executable, and holds none",
        path.display()
    );
    Ok(found)
}

pub fn run(arguments: &[OsString]) -> Result<()> {
    let Some(options) = parse(arguments)? else {
        println!("{USAGE}");
        return Ok(());
    };
    let (toolchain, built) = (Toolchain::get()?, workspace::build()?);
    let backends: Vec<_> = [Kind::Zepi, Kind::Stock]
        .into_iter()
        .chain(options.opencl.then_some(Kind::OpenCl))
        .map(|kind| Backend::new(kind, &toolchain, &built, &options.settings))
        .collect::<Result<_>>()?;
    let report = compare(&backends, &options)?;
    println!(
        "{report}\nLogs of the tests that did not pass are in {}",
        options.out.display()
    );
    report.verdict()
}

/// Runs every suite on every backend. The first backend is the one on trial.
fn compare(backends: &[Backend], options: &Options) -> Result<Report> {
    let mut report = Report::new(backends.iter().map(|backend| backend.kind).collect());
    for path in &options.paths {
        let mut suite = match Suite::open(path, backends, options.timeout) {
            Ok(suite) => suite,
            Err(error) => {
                report.add_unlisted(format!("{}: {error:#}", path.display()));
                continue;
            }
        };
        suite.tests.retain(|test| test.contains(&options.filter));
        let records = (backends.iter())
            .map(|backend| run_suite(&suite, backend, options))
            .collect::<Result<Vec<_>>>()?;
        report.add(&suite, &records);
    }
    Ok(report)
}

fn run_suite(suite: &Suite, backend: &Backend, options: &Options) -> Result<Record> {
    let folder = options.out.join(backend.kind.name()).join(&suite.name);
    let conditions = format!(
        "{} {} {:?}",
        suite.identity()?,
        backend.settings(),
        options.timeout
    );
    let reuse = options.reuse && backend.kind != Kind::Zepi;
    let record = Record::open(&folder, &conditions, reuse)
        .with_context(|| format!("cannot keep results in {}", folder.display()))?;
    let due: Vec<_> = suite
        .tests
        .iter()
        .filter(|test| record.get(test).is_none())
        .collect();
    if !due.is_empty() {
        announce(format!(
            "{} on {}: {} tests",
            suite.name,
            backend.kind.name(),
            due.len()
        ));
    }

    let (due, record) = (Mutex::new(due.into_iter()), Mutex::new(record));
    let next = || due.lock().expect("no worker panics").next();
    let work = || -> Result<()> {
        while let Some(test) = next() {
            let (result, log) = suite.run(test, backend, options.timeout)?;
            if result.outcome.is_bad() {
                eprintln!("    {}: {test}", result.outcome.name());
            }
            record
                .lock()
                .expect("no worker panics")
                .add(test, result, &log)?;
        }
        Ok(())
    };
    thread::scope(|scope| {
        let workers: Vec<_> = (0..options.jobs).map(|_| scope.spawn(work)).collect();
        (workers.into_iter()).try_for_each(|worker| worker.join().expect("no worker panics"))
    })?;
    Ok(record.into_inner().expect("no worker panics"))
}
