//! The `zepi` command.

mod backend;
mod build;
mod discover;
mod environment;
mod options;
mod probe;
mod program;
mod report;
mod setup;
mod supervise;
mod trace;

use std::ffi::OsString;
use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};

use anyhow::{Context, Result};
use clap::{Parser, Subcommand};

use discover::Search;
use options::Options;
use program::Unrunnable;
use report::Report;
use trace::Trace;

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
    /// Print the set-up of `run` as commands for a POSIX shell
    #[command(after_help = "Example:\n  eval \"$(zepi env --devices 2)\" && mpirun -n 2 ./app")]
    Env {
        #[command(flatten)]
        options: Options,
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
    let mut environment = setup::prepare(options, &Search::new(Some(&path)))?;
    let trace = Trace::begin(options, &mut environment)?;
    let mut program = Command::new(&path);
    environment.apply(program.arg0(name).args(arguments));
    if !options.check && trace.is_none() {
        // zepi becomes the program, so signals and the exit status need no passing on.
        return Err(Unrunnable::new(name, program.exec()).into());
    }

    let report = options.check.then(Report::create).transpose()?;
    program.envs(report.iter().map(|it| (zepi_findings::REPORT, it.path())));
    let status = supervise::run(&mut program).map_err(|cause| Unrunnable::new(name, cause))?;
    if let Some(trace) = trace {
        trace.end();
    }
    let findings = report.map_or(Ok(0), Report::close)?;
    if findings > 0 {
        eprintln!("zepi: the check had {findings} finding(s)");
    }
    Ok(if findings > 0 && status.success() {
        HAD_FINDINGS.into()
    } else {
        supervise::imitate(status)
    })
}

fn print_environment(options: &Options) -> Result<ExitCode> {
    let prepared = setup::prepare(options, &Search::new(None)).and_then(|mut environment| {
        Trace::begin(options, &mut environment).map(|_| environment)
    });
    let environment = prepared.inspect_err(|_| fail_eval())?;
    (io::stdout().write_all(&environment.script())).context("cannot print the set-up")?;
    Ok(ExitCode::SUCCESS)
}

/// `eval "$(zepi env)"` drops zepi's status, and a job would go on without zepi.
fn fail_eval() {
    // With nobody reading, there is no `eval` to fail.
    let _ = writeln!(io::stdout(), "false");
}

fn main() -> ExitCode {
    let cli = Cli::try_parse().unwrap_or_else(|error| {
        if error.use_stderr() && std::env::args_os().nth(1).is_some_and(|word| word == "env") {
            fail_eval();
        }
        error.exit()
    });
    let outcome = match cli.action {
        Action::Run { options, command } => run(&options, &command),
        Action::Env { options } => print_environment(&options),
        Action::Probe => Ok(probe::answer()),
        Action::Build => build::serve().map(|()| ExitCode::SUCCESS),
    };
    outcome.unwrap_or_else(|error| {
        eprintln!("zepi: {error:#}");
        ExitCode::from(error.downcast_ref().map_or(CANNOT_RUN, Unrunnable::status))
    })
}
