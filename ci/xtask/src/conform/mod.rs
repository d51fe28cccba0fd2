//! `cargo xtask conform`: runs built test suites on zepi and on other backends (its peers), and
//! compares the results.

mod backend;
mod framework;
mod isolate;
mod options;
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
use std::path::Path;
use std::sync::Mutex;
use std::thread;

use anyhow::{Context, Result};
use clap::Parser;

use crate::process::announce;
use crate::toolchain::Toolchain;
use crate::workspace;
use backend::{Backend, Kind};
use options::Options;
use outcome::TestResult;
use record::Record;
use report::Report;
use suite::Suite;

pub fn run(arguments: &[OsString]) -> Result<()> {
    let options = Options::parse_from(arguments).with_executables()?;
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
        let backend = Backend::new(kind, &toolchain, &built, &options.settings())?;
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

/// Runs every suite on every backend. The first backend is compared against the others.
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

/// Lists the tests of one executable that match the filter, once for each backend, since their
/// names can differ between backends.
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
