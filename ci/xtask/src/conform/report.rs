//! Counts the results, and says where the backends differ.

use std::collections::BTreeMap;
use std::fmt;

use anyhow::{Result, ensure};
use comfy_table::{CellAlignment, Table, presets};

use super::backend::Kind;
use super::outcome::{Outcome, TestResult};
use super::record::Record;
use super::suite::Suite;

pub struct Report {
    /// The first is compared against the others.
    backends: Vec<Kind>,
    rows: Vec<Row>,
    /// An error message for each executable whose tests could not be listed.
    unlisted: Vec<String>,
}

/// One test, with a result for each backend that has it.
struct Row {
    suite: String,
    test: String,
    results: Vec<Option<TestResult>>,
}

impl Row {
    fn outcomes(&self) -> impl Iterator<Item = Outcome> {
        self.results.iter().flatten().map(|result| result.outcome)
    }

    fn ours(&self) -> Option<Outcome> {
        Some(self.results[0]?.outcome)
    }

    fn falls_behind(&self) -> bool {
        self.ours() != Some(Outcome::Passed) && self.outcomes().any(|peer| peer == Outcome::Passed)
    }

    /// The heading to list this test under, if it is worth listing.
    fn remark(&self) -> Option<&'static str> {
        if self.falls_behind() {
            Some(BEHIND)
        } else if self.outcomes().any(|peer| Some(peer) != self.ours()) {
            Some(DIFFERENT)
        } else {
            self.ours()?.is_bad().then_some(SHARED)
        }
    }
}

const BEHIND: &str = "Passing on a peer but not on zepi";
const DIFFERENT: &str = "Other differences";
const SHARED: &str = "Failing alike on every backend";

impl Report {
    pub fn new(backends: Vec<Kind>) -> Self {
        Self {
            backends,
            rows: Vec::new(),
            unlisted: Vec::new(),
        }
    }

    /// Takes one suite as each backend lists it, and each backend's results.
    pub fn add(&mut self, suites: &[Suite], records: &[Record]) {
        let mut rows = BTreeMap::new();
        for (index, (suite, record)) in suites.iter().zip(records).enumerate() {
            for test in &suite.tests {
                let row = rows.entry(&test.key).or_insert_with(|| Row {
                    suite: suite.name.clone(),
                    test: test.name.clone(),
                    results: vec![None; suites.len()],
                });
                row.results[index] = record.get(&test.name);
            }
        }
        self.rows.extend(rows.into_values());
    }

    pub fn add_unlisted(&mut self, why: String) {
        self.unlisted.push(why);
    }

    pub fn verdict(&self) -> Result<()> {
        ensure!(
            self.unlisted.is_empty(),
            "the tests of some executables could not be listed"
        );
        ensure!(!self.rows.is_empty(), "no test ran");
        for (index, backend) in self.backends.iter().enumerate() {
            let (name, results) = (backend.name(), column(&self.rows, index));
            let wrong_backend = results
                .clone()
                .any(|it| it.outcome == Outcome::WrongBackend);
            ensure!(
                !wrong_backend,
                "tests meant for the {name} backend loaded another's plugin"
            );
            ensure!(
                results.clone().any(|it| it.proven),
                "no test loaded the {name} plugin"
            );
        }
        let behind = self.rows.iter().filter(|row| row.falls_behind()).count();
        ensure!(
            behind == 0,
            "tests that pass on a peer but not on zepi: {behind}"
        );
        Ok(())
    }

    /// A line for each suite and backend with the number of tests of each outcome, then the totals.
    fn counts(&self) -> Table {
        let mut table = Table::new();
        let outcomes = Outcome::ALL.map(Outcome::name);
        table.load_style(presets::NOTHING);
        table.set_header([&["backend"], &outcomes[..], &["loaded", "suite"]].concat());
        let suites = self.rows.chunk_by(|one, next| one.suite == next.suite);
        let suites = suites.map(|rows| (rows[0].suite.as_str(), rows));
        for (title, rows) in suites.chain([("(total)", &self.rows[..])]) {
            for (index, backend) in self.backends.iter().enumerate() {
                let results = || column(rows, index);
                let counts = Outcome::ALL.map(|of| results().filter(|it| it.outcome == of).count());
                let loaded = results().filter(|it| it.proven).count();
                let mut cells = vec![backend.name().to_owned()];
                cells.extend(counts.iter().chain([&loaded]).map(usize::to_string));
                cells.push(title.into());
                table.add_row(cells);
            }
        }
        for column in table.column_iter_mut().skip(1).take(outcomes.len() + 1) {
            column.set_cell_alignment(CellAlignment::Right);
        }
        table
    }
}

fn column(rows: &[Row], backend: usize) -> impl Iterator<Item = TestResult> + Clone {
    rows.iter().filter_map(move |row| row.results[backend])
}

impl fmt::Display for Report {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        writeln!(out, "{}", self.counts().trim_fmt())?;

        for heading in [SHARED, DIFFERENT, BEHIND] {
            let rows = self.rows.iter().filter(|row| row.remark() == Some(heading));
            for (index, row) in rows.enumerate() {
                if index == 0 {
                    writeln!(out, "\n{heading}:")?;
                }
                for (backend, result) in self.backends.iter().zip(&row.results) {
                    let outcome = result.map_or("absent", |result| result.outcome.name());
                    write!(out, "  {}={outcome:<7}", backend.name())?;
                }
                writeln!(out, "  {}: {}", row.suite, row.test)?;
            }
        }
        (self.unlisted.iter()).try_for_each(|why| writeln!(out, "\nNot run: {why}"))
    }
}
