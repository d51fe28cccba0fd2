//! The command line.

use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use lexopt::prelude::*;

use crate::backend::BACKENDS;
use crate::cases::CASES;
use crate::environment::{Driver, Environment};

const USAGE: &str = "\
Usage: cargo xtask bench [OPTIONS] [CASE...]

  CASE                 Only this case or, if none has that name, those whose names contain it
  --in ARENA,...       Only these environments, chosen the same way
  --who NAME,...       Only these backends, chosen the same way
  --system             Use the system's driver and GPU in place of Intel's driver with no GPU
  --rounds N           Processes for each case and backend [3; on Intel's driver, 1]
  --turns N            Timed samples of each process [9; on Intel's driver, 15]
  --no-instructions    Count no instructions
  --callgrind          Count with callgrind even if the processor can, to get the plugin's share
  --markdown           Print the tables as Markdown
  --chart FILE         Where the chart goes [launch.svg among the benchmark's files]
  --batches N          Run one backend's case for N batches and no more, for a profiler
  --list               Name the cases, environments and backends";

#[derive(Default)]
pub struct Options {
    pub cases: Vec<&'static str>,
    pub environments: Vec<Environment>,
    pub backends: Vec<&'static str>,
    pub rounds: Option<usize>,
    pub samples: Option<usize>,
    pub no_instructions: bool,
    pub callgrind: bool,
    pub markdown: bool,
    pub chart: Option<PathBuf>,
    pub batches: Option<usize>,
}

/// What the words pick, in its own order. No words pick all.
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

fn list(intel_driver: Driver) {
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

fn count(parser: &mut lexopt::Parser, option: &str) -> Result<Option<usize>> {
    let value = parser.value()?;
    match value.parse() {
        Ok(count @ 1..) => Ok(Some(count)),
        _ => bail!("{option} takes a number from 1 up, not {value:?}"),
    }
}

impl Options {
    /// `None` if all that was asked for has been printed.
    pub fn parse() -> Result<Option<Self>> {
        let (mut it, mut parser) = (Self::default(), lexopt::Parser::from_env());
        let (mut intel_driver, mut lists) = (Driver::Intel, false);
        let [mut cases, mut environments, mut backends] = [const { Vec::new() }; 3];
        let words = |list: String| Vec::from_iter(list.split(',').map(String::from));
        while let Some(argument) = parser.next()? {
            match argument {
                Value(list) => cases.extend(words(list.string()?)),
                Long("in") => environments.extend(words(parser.value()?.string()?)),
                Long("who") => backends.extend(words(parser.value()?.string()?)),
                Long("system") => intel_driver = Driver::System,
                Long("rounds") => it.rounds = count(&mut parser, "--rounds")?,
                Long("turns") => it.samples = count(&mut parser, "--turns")?,
                Long("batches") => it.batches = count(&mut parser, "--batches")?,
                Long("no-instructions") => it.no_instructions = true,
                Long("callgrind") => it.callgrind = true,
                Long("markdown") => it.markdown = true,
                Long("chart") => it.chart = Some(parser.value()?.into()),
                Long("list") => lists = true,
                Short('h') | Long("help") => {
                    println!("{USAGE}");
                    return Ok(None);
                }
                _ => bail!("{}\n\n{USAGE}", argument.unexpected()),
            }
        }
        if lists {
            list(intel_driver);
            return Ok(None);
        }
        let names = Vec::from_iter(CASES.iter().map(|it| it.name));
        it.cases = pick("case", &names, String::from, &cases)?;
        let names = Vec::from_iter(BACKENDS.iter().map(|it| it.name));
        it.backends = pick("backend", &names, String::from, &backends)?;
        it.environments = pick(
            "environment",
            &Environment::all(intel_driver),
            Environment::name,
            &environments,
        )?;
        Ok(Some(it))
    }
}
