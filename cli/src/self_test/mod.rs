//! `zepi self-test`: runs real kernels through the installed plugin on each device, and prints a
//! report that the owner of a GPU can send to the project.

mod checks;
mod fixture;
mod identity;
mod plugin;
pub mod worker;

use std::io::{self, Write};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::builder::PossibleValuesParser;
use clap::{Args, value_parser};
use zepi_findings::printable;

use self::checks::CHECKS;
use self::worker::Outcome;
use crate::discover::Search;
use crate::environment::inherited;
use crate::options::Options;
use crate::parse::Normalized;
use crate::problem::Problem;
use crate::{child, setup};

#[derive(Args)]
pub struct SelfTest {
    /// How long each check may take
    #[arg(long, value_name = "SECONDS", default_value = "60")]
    #[arg(value_parser = Normalized(value_parser!(u64).range(1..)))]
    timeout: u64,

    /// The checks to run [default: all]
    #[arg(value_name = "CHECK")]
    #[arg(value_parser = Normalized(PossibleValuesParser::new(CHECKS.iter().map(|it| it.name))))]
    checks: Vec<String>,

    #[command(
        flatten,
        next_help_heading = "Options of `zepi run`, for the set-up to test"
    )]
    options: Options,
}

impl SelfTest {
    pub fn run(&self) -> Result<ExitCode> {
        ensure!(
            !self.options.stock && self.options.trace().is_none(),
            Problem::new(
                "the self-test calls zepi's own plugin, and writes no trace",
                "leave out --stock and --trace, and unset ZEPI_TRACE"
            )
        );
        child::limit_to(Duration::from_secs(self.timeout));
        let mut environment = setup::prepare(&self.options, &Search::new(None))?;
        let identity = worker::identify(&environment)?;
        ensure!(
            !identity.devices.is_empty(),
            Problem::new("the plugin finds no device", "`zepi doctor` says why")
        );
        if let Some(faults) = inherited("ZEPI_FAIL") {
            environment.set("ZEPI_FAIL", faults);
        }

        print_row("zepi", env!("CARGO_PKG_VERSION"))?;
        for (label, text) in &identity.system {
            print_row(label, text)?;
        }
        let is_chosen =
            |name: &&str| self.checks.is_empty() || self.checks.contains(&(*name).into());
        let (mut passed, mut failed, mut skipped) = (0, 0, 0);
        for (device, rows) in identity.devices.iter().enumerate() {
            print("")?;
            print_row("device", &device.to_string())?;
            for (label, text) in rows {
                print_row(label, text)?;
            }
            for name in CHECKS.iter().map(|check| check.name).filter(is_chosen) {
                let (count, label, text) = match worker::run_check(&environment, name, device) {
                    Outcome::Passed => (&mut passed, "pass", name.into()),
                    Outcome::Failed(why) => (&mut failed, "FAIL", format!("{name}: {why}")),
                    Outcome::Skipped(why) => (&mut skipped, "skipped", format!("{name}: {why}")),
                };
                *count += 1;
                print_row(label, &text)?;
            }
        }
        print("")?;
        print(&format!(
            "{passed} passed, {failed} failed, {skipped} skipped"
        ))?;
        Ok(ExitCode::from(u8::from(failed > 0)))
    }
}

/// A library's message may have a path, in which the home folder would give the user's name.
fn print_row(label: &str, text: &str) -> Result<()> {
    let home =
        inherited("HOME").map(|home| home.to_string_lossy().trim_end_matches('/').to_owned());
    let text = match home.filter(|home| !home.is_empty()) {
        Some(home) => text.replace(&format!("{home}/"), "~/"),
        None => text.into(),
    };
    print(&format!("{label:<14}{}", printable(&text)))
}

fn print(line: &str) -> Result<()> {
    writeln!(io::stdout(), "{line}").context("cannot print the report")
}
