//! The command line.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::Parser;

use crate::backend::BACKENDS;
use crate::cases::CASES;
use crate::environment::{Driver, Environment};

/// Times zepi beside Intel's plugins and a raw Level Zero loop.
#[derive(Parser)]
#[command(bin_name = "cargo xtask bench")]
pub struct Options {
    /// Only this case or, if none has that name, those whose names contain it
    #[arg(value_name = "CASE", value_delimiter = ',')]
    cases: Vec<String>,
    /// Only these environments, chosen the same way
    #[arg(long = "in", value_name = "NAME,...", value_delimiter = ',')]
    environments: Vec<String>,
    /// Only these backends, chosen the same way
    #[arg(long = "who", value_name = "NAME,...", value_delimiter = ',')]
    backends: Vec<String>,
    /// Use the system's driver and GPU in place of Intel's driver with no GPU
    #[arg(long)]
    system: bool,
    /// Processes for each case and backend [default: 3; on Intel's driver, 1]
    #[arg(long, value_name = "N")]
    pub rounds: Option<NonZeroUsize>,
    /// Timed samples of each process [default: 9; on Intel's driver, 15]
    #[arg(long = "turns", value_name = "N")]
    pub samples: Option<NonZeroUsize>,
    /// Count no instructions
    #[arg(long)]
    pub no_instructions: bool,
    /// Count with callgrind even if the processor has a counter, to get the plugin's share
    #[arg(long)]
    pub callgrind: bool,
    /// Print the tables as Markdown
    #[arg(long)]
    pub markdown: bool,
    /// Where the chart goes [default: launch.svg among the benchmark's files]
    #[arg(long, value_name = "FILE")]
    pub chart: Option<PathBuf>,
    /// Run one backend's case for N batches and no more, for a profiler
    #[arg(long, value_name = "N")]
    pub batches: Option<NonZeroUsize>,
    /// Name the cases, environments and backends
    #[arg(long)]
    pub list: bool,
}

/// What the filters on the command line leave to be measured.
pub struct Selection {
    pub cases: Vec<&'static str>,
    pub environments: Vec<Environment>,
    pub backends: Vec<&'static str>,
}

/// Returns the items of `all` that `words` select, in the order of `all`. A word selects the item
/// of exactly that name or else all whose names contain it. No words select everything.
fn pick<T: Copy>(what: &str, all: &[T], name: fn(T) -> String, words: &[String]) -> Result<Vec<T>> {
    let names = Vec::from_iter(all.iter().map(|&it| name(it)));
    let picks = |word: &String, name: &String| match names.contains(word) {
        true => name == word,
        false => name.contains(word),
    };
    for word in words {
        ensure!(
            names.iter().any(|name| picks(word, name)),
            "{word:?} names no {what}; there are {}",
            names.join(", ")
        );
    }
    let wanted = |&it: &T| words.is_empty() || words.iter().any(|word| picks(word, &name(it)));
    Ok(all.iter().copied().filter(wanted).collect())
}

pub fn list(intel_driver: Driver) {
    println!("Cases");
    (CASES.iter()).for_each(|case| println!("  {:22}{}", case.name, case.title));
    println!("Environments");
    (Environment::all(intel_driver).iter())
        .for_each(|environment| println!("  {:22}{environment}", environment.name()));
    println!("Backends");
    for it in BACKENDS {
        let variables = it
            .variables
            .iter()
            .map(|(name, value)| format!("{name}={value}"));
        let line = format!("  {:22}{}", it.name, Vec::from_iter(variables).join(" "));
        println!("{}", line.trim_end());
    }
}

impl Options {
    pub fn intel_driver(&self) -> Driver {
        if self.system {
            Driver::System
        } else {
            Driver::Intel
        }
    }

    pub fn selection(&self) -> Result<Selection> {
        let cases = Vec::from_iter(CASES.iter().map(|it| it.name));
        let backends = Vec::from_iter(BACKENDS.iter().map(|it| it.name));
        let environments = Environment::all(self.intel_driver());
        Ok(Selection {
            cases: pick("case", &cases, String::from, &self.cases)?,
            environments: pick(
                "environment",
                &environments,
                Environment::name,
                &self.environments,
            )?,
            backends: pick("backend", &backends, String::from, &self.backends)?,
        })
    }
}
