//! One test executable: its tests, and how to get a verdict on each.

use std::collections::HashMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, anyhow};

use super::backend::Backend;
use super::framework::{self, Framework};
use super::isolate::{ProcessOutput, isolate};
use super::outcome::{Outcome, TestResult};

/// Linux takes no argument over 128 KiB.
const LONGEST_FILTER: usize = 100_000;

#[derive(Clone)]
pub struct Suite {
    pub name: String,
    pub tests: Vec<Test>,
    path: PathBuf,
    framework: Framework,
}

#[derive(Clone)]
pub struct Test {
    pub name: String,
    /// Identifies the test across backends, on which its name may differ.
    pub key: String,
}

/// Takes a test's name, result and log.
pub type Sink<'a> = dyn Fn(&str, TestResult, &str) -> Result<()> + 'a;

impl Suite {
    /// Lists the tests. Some suites need a device even for that, so each backend is tried until one
    /// succeeds.
    pub fn open(path: &Path, backends: &[Backend], limit: Duration) -> Result<Self> {
        let mut suite = Err(anyhow!("there is no backend"));
        for backend in backends {
            suite = suite.or_else(|_| Self::list(path, backend, limit));
        }
        suite
    }

    /// Lists the tests of a suite whose test names include the device's name. The instances of a
    /// parameterised test come in the same order on every backend, so their indices serve as keys.
    pub fn open_on(path: &Path, backend: &Backend, limit: Duration) -> Result<Self> {
        let mut suite = Self::list(path, backend, limit)?;
        let mut counts = HashMap::new();
        for test in &mut suite.tests {
            let method = test.name.find('.').unwrap_or_default();
            if let Some(slash) = test.name[method..].find('/') {
                let stem = &test.name[..method + slash];
                let place = counts.entry(stem.to_owned()).or_insert(0);
                test.key = format!("{stem}/{place}");
                *place += 1;
            }
        }
        Ok(suite)
    }

    fn list(path: &Path, backend: &Backend, limit: Duration) -> Result<Self> {
        let help = isolate(path, &["--help".into()], backend, 0, limit)?;
        let framework = Framework::from_help(&help.output).with_context(|| {
            format!(
                "its --help is not GoogleTest's or Catch2's: {}",
                help.ending()
            )
        })?;
        let listing = isolate(path, &framework.listing_arguments(), backend, 0, limit)?;
        let names = (framework.tests(&listing.report))
            .with_context(|| format!("it does not list its tests: {}", listing.ending()))?;
        let test = |name: String| Test {
            key: name.clone(),
            name,
        };
        Ok(Self {
            name: path.file_name().unwrap_or_default().display().to_string(),
            tests: names.into_iter().map(test).collect(),
            path: path.into(),
            framework,
        })
    }

    /// A line that changes when the executable does.
    pub fn identity(&self) -> Result<String> {
        let file = self.path.metadata()?;
        Ok(format!(
            "{:?} {} {}.{}",
            self.path,
            file.len(),
            file.mtime(),
            file.mtime_nsec()
        ))
    }

    /// How many tests may share a process, if the user allows `wanted`.
    pub fn batch_size(&self, wanted: usize) -> usize {
        let longest = self.tests.iter().map(|test| test.name.len()).max();
        match self.framework {
            Framework::GoogleTest => wanted
                .min(LONGEST_FILTER / (longest.unwrap_or(0) + 1))
                .max(1),
            Framework::Catch2 => 1,
        }
    }

    /// Runs tests in as few processes as possible. A process with several tests is trusted only for
    /// passes and skips, and only if it exits normally. Any other result is confirmed by running
    /// that test alone.
    pub fn run(
        &self,
        tests: &[&str],
        backend: &Backend,
        limit: Duration,
        sink: &Sink,
    ) -> Result<()> {
        let mut batches = vec![tests.to_vec()];
        while let Some(batch) = batches.pop() {
            if batch.is_empty() {
                continue;
            }
            let arguments = self.framework.running_arguments(&batch);
            let process = isolate(&self.path, &arguments, backend, batch.len(), limit)?;
            if let [test] = batch[..] {
                let (result, log) = self.judge_alone(&process, backend);
                sink(
                    test,
                    result,
                    &format!("{:?} {arguments:?}\n{log}", self.path),
                )?;
            } else {
                batches.extend(sift(batch, &process, backend, sink)?.into_iter().rev());
            }
        }
        Ok(())
    }

    fn judge_alone(&self, process: &ProcessOutput, backend: &Backend) -> (TestResult, String) {
        let plugins = backend.plugins_in(&process.linker_log);
        let outcome = match (process.status, self.framework.outcome(&process.report)) {
            _ if plugins.iter().any(|&kind| kind != backend.kind) => Outcome::WrongBackend,
            (None, _) => Outcome::TimedOut,
            (Some(status), _) if status.code().is_none() => Outcome::Crashed,
            (Some(status), Some(Outcome::Passed)) if !status.success() => Outcome::Failed,
            (Some(_), verdict) => verdict.unwrap_or(Outcome::Crashed),
        };
        let (ending, output, report) = (process.ending(), &process.output, &process.report);
        let log = format!("{ending}\nplugins: {plugins:?}\n\n{output}\n{report}");
        let proven = plugins.contains(&backend.kind);
        (TestResult { outcome, proven }, log)
    }
}

/// Reports the results that can be trusted from a process that ran several tests. Returns the
/// remaining tests in batches to run again, each smaller than this one.
fn sift<'a>(
    batch: Vec<&'a str>,
    process: &ProcessOutput,
    backend: &Backend,
    sink: &Sink,
) -> Result<Vec<Vec<&'a str>>> {
    let halves = || {
        batch
            .chunks(batch.len().div_ceil(2))
            .map(Vec::from)
            .collect()
    };
    let Some(verdicts) = framework::verdicts(&process.report) else {
        let last = framework::started(&process.output).last();
        return Ok(match batch.iter().position(|&test| Some(test) == last) {
            Some(at) => [&batch[..at], &batch[at..=at], &batch[at + 1..]]
                .map(Vec::from)
                .into(),
            None => halves(),
        });
    };
    let any_failed = verdicts.values().any(|(outcome, _)| outcome.is_bad());
    let plugins = backend.plugins_in(&process.linker_log);
    if process.status.and_then(|status| status.code()) != Some(any_failed.into())
        || plugins.iter().any(|&kind| kind != backend.kind)
    {
        return Ok(halves());
    }
    let (mut again, proven) = (Vec::new(), !plugins.is_empty());
    for &test in &batch {
        match verdicts.get(test) {
            Some(&(outcome, log)) if !outcome.is_bad() => {
                sink(test, TestResult { outcome, proven }, log)?
            }
            _ => again.push(vec![test]),
        }
    }
    Ok(again)
}
