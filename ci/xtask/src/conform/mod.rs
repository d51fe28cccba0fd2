//! `cargo xtask conform`: runs built test suites on zepi and on its peers, and compares.

mod backend;
mod framework;
mod isolate;
mod outcome;
mod record;
mod report;
mod suite;
#[cfg(test)]
mod tests;

use std::collections::HashSet;
use std::env;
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
use outcome::TestResult;
use record::Record;
use report::Report;
use suite::Suite;

const USAGE: &str = "\
Usage: cargo xtask conform [OPTIONS] PATH...

Runs GoogleTest and Catch2 executables, or folders of them, on zepi's plugin and on Intel's.
Fails if a test passes on a peer and not on zepi.

  --ur                They use Unified Runtime, as of DPC++ 2025.3: run on zepi's adapter and on Intel's v1 and v2
  --opencl            Run on the OpenCL backend too
  --reuse             Keep the peers' results from earlier runs, and rerun only zepi
  --filter TEXT       Run only the tests whose names contain TEXT
  --timeout SECONDS   Time limit of one test [default: 120]
  --jobs N            Processes at a time [default: 1]
  --batch N           GoogleTest tests in one process; one that does not pass or skip is rerun alone [default: 1]
  --only BACKEND      Run on this one alone: zepi, stock, v1, v2 or opencl
  --out FOLDER        Where results and logs go [default: target/conform]
  --driver, --devices, --device-type   As for `zepi run` [default: --driver cpu]";

struct Options {
    paths: Vec<PathBuf>,
    ur: bool,
    opencl: bool,
    only: Option<String>,
    reuse: bool,
    filter: String,
    timeout: Duration,
    jobs: usize,
    batch: usize,
    out: PathBuf,
    /// For `zepi run`, as variables.
    settings: Vec<(&'static str, OsString)>,
}

impl Options {
    /// The backends to run on, zepi first.
    fn kinds(&self) -> Result<Vec<Kind>> {
        let mut kinds = match self.ur {
            true => vec![Kind::Zepi, Kind::V1, Kind::V2],
            false => vec![Kind::Zepi, Kind::Stock],
        };
        kinds.extend((self.opencl || self.only.is_some()).then_some(Kind::OpenCl));
        if let Some(only) = &self.only {
            let names: Vec<_> = kinds.iter().map(|kind| kind.name()).collect();
            kinds.retain(|kind| kind.name() == only);
            ensure!(
                !kinds.is_empty(),
                "--only takes one of {}",
                names.join(", ")
            );
        }
        Ok(kinds)
    }
}

/// `None` when the user only asked for help.
fn parse(arguments: &[OsString]) -> Result<Option<Options>> {
    let mut options = Options {
        paths: Vec::new(),
        ur: false,
        opencl: false,
        only: None,
        reuse: false,
        filter: String::new(),
        timeout: Duration::from_secs(120),
        jobs: 1,
        batch: 1,
        out: workspace::target()?.join("conform"),
        settings: vec![("ZEPI_DRIVER", "cpu".into())],
    };
    let mut parser = lexopt::Parser::from_args(arguments);
    while let Some(argument) = parser.next()? {
        match argument {
            Long("ur") => options.ur = true,
            Long("only") => options.only = Some(parser.value()?.string()?),
            Long("batch") => options.batch = parser.value()?.parse()?,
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
        options.jobs > 0 && options.batch > 0 && !options.timeout.is_zero(),
        "--jobs, --batch and --timeout start at 1"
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
    let kinds = options.kinds()?;
    let toolchain = match options.ur {
        true => Toolchain::get_2025_3()?,
        false => Toolchain::get()?,
    };
    let built = match env::var_os("ZEPI_TEST_LIBS") {
        Some(folder) => fs::canonicalize(folder).context("ZEPI_TEST_LIBS names no folder")?,
        None => workspace::build()?,
    };
    let backend = |kind| {
        let backend = Backend::new(kind, &toolchain, &built, &options.settings)?;
        Ok(match options.ur {
            true => backend.with_only_its_adapter(&toolchain, &built),
            false => backend,
        })
    };
    let backends: Vec<_> = kinds.into_iter().map(backend).collect::<Result<_>>()?;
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
        let suites = match list(path, backends, options) {
            Ok(suites) => suites,
            Err(error) => {
                report.add_unlisted(format!("{}: {error:#}", path.display()));
                continue;
            }
        };
        let records = (suites.iter().zip(backends))
            .map(|(suite, backend)| run_suite(suite, backend, options))
            .collect::<Result<Vec<_>>>()?;
        report.add(&suites, &records);
    }
    Ok(report)
}

/// The wanted tests of one executable, as each backend names them.
fn list(path: &Path, backends: &[Backend], options: &Options) -> Result<Vec<Suite>> {
    let on = |backend: &Backend| {
        Suite::open_on(path, backend, options.timeout).context(backend.kind.name())
    };
    let mut suites = match options.ur {
        true => backends.iter().map(on).collect::<Result<_>>()?,
        false => vec![Suite::open(path, backends, options.timeout)?; backends.len()],
    };
    // A name that matches on one backend selects its test on all.
    let wanted: HashSet<_> = (suites.iter().flat_map(|suite| &suite.tests))
        .filter(|test| test.name.contains(&options.filter))
        .map(|test| test.key.clone())
        .collect();
    for suite in &mut suites {
        suite.tests.retain(|test| wanted.contains(&test.key));
    }
    Ok(suites)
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
        .map(|test| test.name.as_str())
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

    let batches = Mutex::new(due.chunks(suite.batch_size(options.batch)));
    let record = Mutex::new(record);
    let next = || batches.lock().expect("no worker panics").next();
    let keep = |test: &str, result: TestResult, log: &str| {
        if result.outcome.is_bad() {
            eprintln!("    {}: {test}", result.outcome.name());
        }
        let mut record = record.lock().expect("no worker panics");
        Ok(record.add(test, result, log)?)
    };
    let work = || -> Result<()> {
        while let Some(batch) = next() {
            suite.run(batch, backend, options.timeout, &keep)?;
        }
        Ok(())
    };
    thread::scope(|scope| {
        let workers: Vec<_> = (0..options.jobs).map(|_| scope.spawn(work)).collect();
        (workers.into_iter()).try_for_each(|worker| worker.join().expect("no worker panics"))
    })?;
    Ok(record.into_inner().expect("no worker panics"))
}
