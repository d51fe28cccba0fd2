//! The `zepi` command.

mod cache;
mod discover;
mod environment;
mod options;
mod probe;
mod program;
mod setup;

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};

use anyhow::{Context, Result};
use clap::{Parser, Subcommand};

use options::Options;
use program::Unrunnable;

/// zepi's own failures use the statuses of env(1), which programs seldom return.
const CANNOT_RUN: u8 = 125;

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
                            zepi run --driver cpu --devices 2 -- ctest")]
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
}

/// Becomes the program, so that signals and the exit status need no passing on.
fn run(options: &Options, command: &[OsString]) -> Result<()> {
    let (name, arguments) = command.split_first().context("no program was named")?;
    let path = program::find(name)?;
    program::check_unprivileged(&path)?;
    let environment = setup::prepare(options, &path)?;
    let mut program = Command::new(&path);
    environment.apply(program.arg0(name).args(arguments));
    Err(Unrunnable::new(name, program.exec()).into())
}

fn main() -> ExitCode {
    let outcome = match Cli::parse().action {
        Action::Run { options, command } => run(&options, &command),
        Action::Probe => return probe::answer(),
    };
    let Err(error) = outcome else {
        return ExitCode::SUCCESS;
    };
    eprintln!("zepi: {error:#}");
    ExitCode::from(error.downcast_ref().map_or(CANNOT_RUN, Unrunnable::status))
}
