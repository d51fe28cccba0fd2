//! The results of one suite on one backend, written down as they come.
//!
//! `results.tsv` starts with the conditions of the run. Each further line has an outcome, whether
//! the plugin was seen to load, the name of the log if one was kept, and the test's name.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use super::outcome::{Outcome, TestResult};

pub struct Record {
    folder: PathBuf,
    file: File,
    /// Keyed by the test's name as it is written in the file.
    results: BTreeMap<String, TestResult>,
}

impl Record {
    /// Keeps the folder's earlier results if `reuse` is set and they were recorded under the same
    /// `conditions`. Otherwise starts an empty record.
    pub fn open(folder: &Path, conditions: &str, reuse: bool) -> io::Result<Self> {
        let path = folder.join("results.tsv");
        let heading = format!("# {conditions}\n");
        let earlier = fs::read_to_string(&path).unwrap_or_default();
        let kept = (earlier.strip_prefix(&heading)).filter(|_| reuse && earlier.ends_with('\n'));
        if kept.is_none() {
            fs::create_dir_all(folder)?;
            for log in (0..earlier.lines().count()).map(log_name) {
                // Most tests have no log.
                let _ = fs::remove_file(folder.join(log));
            }
            fs::write(&path, &heading)?;
        }
        Ok(Self {
            folder: folder.into(),
            file: File::options().append(true).open(path)?,
            results: kept.unwrap_or_default().lines().filter_map(parse).collect(),
        })
    }

    pub fn get(&self, test: &str) -> Option<TestResult> {
        self.results.get(&one_line(test)).copied()
    }

    pub fn add(&mut self, test: &str, result: TestResult, log: &str) -> io::Result<()> {
        let mut kept_log = String::new();
        if result.outcome != Outcome::Passed {
            kept_log = log_name(self.results.len());
            fs::write(self.folder.join(&kept_log), log)?;
        }
        let (outcome, test) = (result.outcome.name(), one_line(test));
        let line = format!("{outcome}\t{}\t{kept_log}\t{test}\n", result.proven);
        self.results.insert(test, result);
        self.file.write_all(line.as_bytes())
    }
}

fn log_name(index: usize) -> String {
    format!("{index}.log")
}

fn one_line(test: &str) -> String {
    test.escape_debug().to_string()
}

fn parse(line: &str) -> Option<(String, TestResult)> {
    let [outcome, proven, _log, test] = line.split('\t').collect::<Vec<_>>()[..] else {
        return None;
    };
    let outcome = Outcome::ALL
        .into_iter()
        .find(|known| known.name() == outcome)?;
    let proven = proven.parse().ok()?;
    Some((test.into(), TestResult { outcome, proven }))
}
