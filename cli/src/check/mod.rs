//! The part of `--check` that runs in `zepi run`: it collects the findings of all the program's
//! processes, and decides whether the run has passed.

mod pipe;
mod sarif;

use std::collections::BTreeMap;
use std::path::{self, Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use zepi_findings::{Coverage, Filter, Finding, PREFIX, RECORDS, Record, Rule, Rules, printable};
use zepi_findings::{RULES, SUPPRESSIONS, SWITCH};

use zepi_trace::SharedFile;

use self::pipe::Pipe;
use crate::environment::Environment;
use crate::options::Options;

const OPENMP_POOL: &str = "LIBOMPTARGET_LEVEL_ZERO_MEMORY_POOL";

/// The rules for which kernels must be instrumented.
const KERNEL_RULES: [Rule; 7] = [
    Rule::Overrun,
    Rule::UseAfterFree,
    Rule::BadAddress,
    Rule::Uninitialized,
    Rule::DataRace,
    Rule::CommandRace,
    Rule::DivergentBarrier,
];

fn filter(options: &Options) -> Result<Filter> {
    let file = options.check_suppressions();
    Filter::new(options.check_rules.as_deref(), file.as_deref()).map_err(|it| anyhow!(it))
}

/// Passes the options of the check to the program.
pub fn place(environment: &mut Environment, options: &Options) -> Result<()> {
    filter(options)?;
    let file = options
        .check_suppressions()
        .map(path::absolute)
        .transpose()?;
    for (name, value) in [
        (SWITCH, options.check.then(|| "1".into())),
        (RULES, options.check_rules.clone().map(Into::into)),
        (SUPPRESSIONS, file.map(PathBuf::into_os_string)),
    ] {
        match value {
            Some(value) => environment.set(name, value),
            None => environment.unset(name),
        }
    }
    // OpenMP's offload library would otherwise cut many arrays from one block.
    if options.check && environment.get(OPENMP_POOL).is_none() {
        environment.set(OPENMP_POOL, "0");
    }
    Ok(())
}

pub struct Check {
    pipe: Pipe,
    /// `None` if the run has only a profile, which promises nothing about kernels.
    rules: Option<Rules>,
    sarif: Option<(PathBuf, SharedFile)>,
}

impl Check {
    /// Returns `None` if findings do not count. `sarif` is the file for the report.
    pub fn begin(
        options: &Options,
        sarif: Option<&Path>,
        environment: &mut Environment,
    ) -> Result<Option<Self>> {
        if !options.counts_findings() {
            return Ok(None);
        }
        let create = |path: &Path| {
            let file =
                sarif::begin(path).with_context(|| format!("cannot create {}", path.display()));
            anyhow::Ok((path.to_owned(), file?))
        };
        let pipe = Pipe::create()?;
        environment.set(RECORDS, pipe.path());
        Ok(Some(Self {
            pipe,
            rules: options.check.then_some(filter(options)?.rules),
            sarif: sarif.map(create).transpose()?,
        }))
    }

    /// Prints the summary, writes the report, and returns whether there was no finding.
    pub fn end(self, has_succeeded: bool) -> Result<bool> {
        let (mut findings, mut coverage) = (BTreeMap::<_, (u64, String)>::new(), None);
        for record in self.pipe.close()? {
            match record {
                Record::Coverage(reached) => coverage = coverage.max(Some(reached)),
                Record::Finding {
                    finding,
                    count,
                    text,
                } => {
                    findings.entry(finding).or_insert((0, text)).0 += count;
                }
            }
        }
        if let Some(text) = self.rules.and_then(|rules| lack_of(coverage, rules)) {
            eprintln!("{PREFIX}{}: {text}", Rule::Unchecked.name());
            let finding = Finding::new(Rule::Unchecked, "", None);
            findings.insert(finding, (1, text.to_owned()));
        }
        if !findings.is_empty() {
            eprintln!("zepi: the check had {} finding(s)", findings.len());
        }
        for (
            Finding {
                rule,
                subject,
                places,
            },
            (count, _),
        ) in &findings
        {
            let place = places
                .first()
                .map_or_else(|| printable(subject), ToString::to_string);
            if *count > 1 {
                eprintln!("  {count} times: {} in {place}", rule.name());
            }
        }
        if let Some((path, file)) = self.sarif {
            (sarif::write(file, &findings, has_succeeded))
                .with_context(|| format!("cannot write {}", path.display()))?;
        }
        Ok(findings.is_empty())
    }
}

/// Says why a run that got only so far proves nothing.
fn lack_of(coverage: Option<Coverage>, rules: Rules) -> Option<&'static str> {
    match coverage {
        _ if !rules.contains(Rule::Unchecked) => None,
        None => Some(
            "no process used zepi, so nothing was checked. If a tool such as tox or Bazel clears \
             the environment, put `zepi run` inside it",
        ),
        Some(Coverage::Launched) if KERNEL_RULES.iter().any(|it| rules.contains(*it)) => Some(
            "no kernel could be checked, which takes `--driver cpu`. To pass with the other checks \
             alone, add `--check-rules=-unchecked`",
        ),
        Some(_) => None,
    }
}
