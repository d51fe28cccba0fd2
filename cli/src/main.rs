//! The `zepi` command.

mod build;
mod cache;
mod discover;
mod environment;
mod options;
mod probe;
mod program;
mod report;
mod setup;
mod supervise;

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};

use anyhow::{Context, Result};
use clap::{Parser, Subcommand};

use options::Options;
use program::Unrunnable;
use report::Report;

/// zepi's own failures use the statuses of env(1), which programs seldom return.
const CANNOT_RUN: u8 = 125;
/// For a checked program that succeeded, but had findings.
const HAD_FINDINGS: u8 = 123;

/// A Level Zero backend for SYCL.
#[derive(Parser)]
#[command(name = "zepi", version)]
struct Cli {
    #[command(subcommand)]
    action: Action,
}

#[derive(Subcommand)]
enum Action {
    /// Run a program and its children on zepi, changing no installation
    #[command(after_help = "Examples:\n  zepi run -- ./app input.dat\n  \
                            zepi run --driver cpu --devices 2 -- ctest\n  \
                            zepi run --check --schedule late -- ./app")]
    Run {
        #[command(flatten)]
        options: Options,
        /// The program and its arguments
        #[arg(required = true, trailing_var_arg = true, value_name = "PROGRAM")]
        command: Vec<OsString>,
    },
    /// Checks from the inside a set-up that `run` has made.
    #[command(hide = true)]
    Probe,
    /// Compiles a module for the driver.
    #[command(hide = true)]
    Build,
}

fn run(options: &Options, command: &[OsString]) -> Result<ExitCode> {
    let (name, arguments) = command.split_first().context("no program was named")?;
    let path = program::find(name)?;
    program::check_unprivileged(&path)?;
    let environment = setup::prepare(options, &path)?;
    let mut program = Command::new(&path);
    environment.apply(program.arg0(name).args(arguments));
    if !options.check {
        // zepi becomes the program, so signals and the exit status need no passing on.
        return Err(Unrunnable::new(name, program.exec()).into());
    }

    let report = Report::create()?;
    program.env(zepi_findings::REPORT, report.path());
    let status = supervise::run(&mut program).map_err(|cause| Unrunnable::new(name, cause))?;
    let findings = report.close()?;
    if findings > 0 {
        eprintln!("zepi: the check had {findings} finding(s)");
    }
    Ok(if findings > 0 && status.success() {
        HAD_FINDINGS.into()
    } else {
        supervise::imitate(status)
    })
}

fn main() -> ExitCode {
    let outcome = match Cli::parse().action {
        Action::Run { options, command } => run(&options, &command),
        Action::Probe => Ok(probe::answer()),
        Action::Build => build::serve().map(|()| ExitCode::SUCCESS),
    };
    outcome.unwrap_or_else(|error| {
        eprintln!("zepi: {error:#}");
        ExitCode::from(error.downcast_ref().map_or(CANNOT_RUN, Unrunnable::status))
    })
}
