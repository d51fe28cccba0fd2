//! The `zepi` command: parses the command line and dispatches to the subcommands.

mod alias;
mod backend;
mod build;
mod check;
mod child;
mod cuda;
mod device_code;
mod discover;
mod doctor;
mod environment;
mod fetch;
mod installation;
mod loader;
mod opencl;
mod options;
mod parse;
mod probe;
mod problem;
mod program;
mod self_test;
mod setup;
mod supervise;
mod test_kernel;
mod trace;
mod variables;

use std::ffi::OsString;
use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use anyhow::{Context, Result};
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand, ValueHint};
use clap_complete::Shell;

use check::Check;
use device_code::DeviceCode;
use discover::Search;
use doctor::Doctor;
use doctor::probes::{self, Probe};
use options::Options;
use program::Unrunnable;
use self_test::SelfTest;
use trace::Trace;
use trace::report::Report;

/// zepi's own failures use the statuses of env(1), which programs seldom return.
const CANNOT_RUN: u8 = 125;
/// The exit status when the program itself succeeded, but `--check` or `--profile` had findings.
const HAD_FINDINGS: u8 = 123;

/// A Level Zero backend for SYCL.
#[derive(Parser)]
#[command(
    name = "zepi",
    version,
    after_help = "\
Examples:
  zepi setup                   Fetch what is missing, once
  zepi run -- ./app input.dat  Run a SYCL program on zepi
  zepi doctor ./app            Find out why it sees no device
  zepi self-test               Test zepi on this machine's GPU
  zepi help run                Show the options of a command"
)]
struct Cli {
    #[command(subcommand)]
    action: Action,
}

#[derive(Subcommand)]
enum Action {
    /// Run a program and its children on zepi, changing no installation
    #[command(after_help = "Examples:\n  zepi run -- ./app input.dat\n  \
                            zepi run --driver cpu --devices 2 -- ctest\n  \
                            zepi run --check --schedule late -- ./app\n  \
                            zepi run --profile bmg -- ./app")]
    Run {
        #[command(flatten)]
        options: Options,
        /// Write the findings in SARIF, for a CI service. This turns on --check
        #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
        check_report: Option<PathBuf>,
        /// The program and its arguments
        #[arg(required = true, trailing_var_arg = true, value_name = "PROGRAM")]
        #[arg(value_hint = ValueHint::CommandWithArguments)]
        command: Vec<OsString>,
    },
    /// Print the set-up of `run` as commands for a POSIX shell
    #[command(after_help = "Example:\n  eval \"$(zepi env --devices 2)\" && mpirun -n 2 ./app")]
    Env {
        #[command(flatten)]
        options: Options,
    },
    /// Say which runtime, loader, drivers and devices there are, and what to do about a missing one
    #[command(after_help = "The exit status is 1 if a step failed.\n\n\
                            Examples:\n  zepi doctor\n  zepi doctor --driver system ./app\n  \
                            zepi doctor --json python3")]
    Doctor(Doctor),
    /// Test zepi on each device with real kernels, and print a report that can be sent to its authors
    #[command(after_help = "The exit status is 1 if a check failed.\n\n\
                            Examples:\n  zepi self-test --driver system > report.txt\n  \
                            zepi self-test host-event later-work")]
    SelfTest(SelfTest),
    /// Print the time of every kernel, transfer, call and device in traces
    #[command(after_help = "Examples:\n  zepi summary app.json\n  \
                            zepi summary --format csv node*.json > kernels.csv")]
    Summary(Report),
    /// Fetch what is missing: a Level Zero loader, an OpenCL CPU runtime, NVRTC for an NVIDIA GPU
    #[command(after_help = "They go to ZEPI_CACHE, or else to ~/.cache/zepi.\n\n\
                            Example:\n  zepi setup && zepi run -- python3 script.py")]
    Setup,
    /// Print a script with which a shell completes zepi's commands and options
    #[command(after_help = "Examples:\n  source <(zepi completions bash)\n  \
                            zepi completions fish > ~/.config/fish/completions/zepi.fish")]
    Completions {
        #[arg(ignore_case = true)]
        shell: Shell,
    },
    /// Checks, in the environment that `run` has prepared, that zepi loads and has a device.
    #[command(hide = true)]
    Probe,
    /// Runs one probe of `zepi doctor`.
    #[command(hide = true)]
    Examine {
        probe: Probe,
        library: Option<PathBuf>,
    },
    /// Runs one check of the self-test, or describes the devices for its report.
    #[command(hide = true)]
    SelfTestWorker {
        check: Option<String>,
        #[arg(default_value = "0")]
        device: usize,
    },
    /// Compiles a module for the driver.
    #[command(hide = true)]
    Build,
}

fn run(options: &mut Options, sarif: Option<&Path>, command: &[OsString]) -> Result<ExitCode> {
    let (name, arguments) = command.split_first().context("no program was named")?;
    let path = program::find(name)?;
    program::check_unprivileged(&path)?;
    let code = DeviceCode::of(&path);
    code.adapt(options);
    let mut environment = setup::prepare(options, &Search::new(Some(&path)))?;
    if let Some(problem) = code.problem(&environment) {
        eprintln!("zepi: {problem}");
    }
    let trace = Trace::begin(options, &mut environment)?;
    let check = Check::begin(options, sarif, &mut environment)?;
    let mut program = Command::new(&path);
    environment.apply(program.arg0(name).args(arguments));
    if check.is_none() && trace.is_none() {
        // zepi becomes the program, so signals and the exit status need no passing on.
        return Err(Unrunnable::new(name, program.exec()).into());
    }

    let status = supervise::run(&mut program).map_err(|cause| Unrunnable::new(name, cause))?;
    if let Some(trace) = trace {
        trace.end();
    }
    let is_clean = check.map_or(Ok(true), |it| it.end(status.success()))?;
    Ok(if !is_clean && status.success() {
        HAD_FINDINGS.into()
    } else {
        supervise::imitate(status)
    })
}

fn print_environment(options: &Options) -> Result<ExitCode> {
    let prepared = setup::prepare(options, &Search::new(None))
        .and_then(|mut environment| Trace::begin(options, &mut environment).map(|_| environment));
    let environment = prepared.inspect_err(|_| fail_eval())?;
    (io::stdout().write_all(&environment.script())).context("cannot print the set-up")?;
    Ok(ExitCode::SUCCESS)
}

fn print_completions(shell: Shell) -> Result<ExitCode> {
    // The generators would offer the hidden commands too.
    let (all, mut script) = (Cli::command(), Vec::new());
    let shown = all.get_subcommands().filter(|it| !it.is_hide_set());
    let mut zepi =
        (clap::Command::new("zepi").version(env!("CARGO_PKG_VERSION"))).subcommands(shown.cloned());
    clap_complete::generate(shell, &mut zepi, "zepi", &mut script);
    (io::stdout().write_all(&script)).context("cannot print the script")?;
    Ok(ExitCode::SUCCESS)
}

/// Makes `eval "$(zepi env)"` fail. `eval` ignores zepi's exit status, so a script would otherwise
/// continue without zepi.
fn fail_eval() {
    // If stdout is closed, no `eval` is reading it.
    let _ = writeln!(io::stdout(), "false");
}

fn parse_command_line() -> Result<Cli, clap::Error> {
    let command = Cli::command().mut_subcommands(|it| it.mut_args(parse::ignore_blank_variable));
    Cli::from_arg_matches(&command.try_get_matches()?)
}

fn main() -> ExitCode {
    let cli = parse_command_line().unwrap_or_else(|error| {
        if error.use_stderr() && std::env::args_os().nth(1).is_some_and(|word| word == "env") {
            fail_eval();
        }
        error.exit()
    });
    if let Action::Run { .. } | Action::Env { .. } | Action::Setup | Action::SelfTest(_) =
        cli.action
    {
        for problem in variables::misspelt() {
            eprintln!("zepi: {problem}");
        }
    }
    let outcome = match cli.action {
        Action::Run {
            mut options,
            check_report,
            command,
        } => {
            options.check |= check_report.is_some();
            run(&mut options, check_report.as_deref(), &command)
        }
        Action::Env { options } => print_environment(&options),
        Action::Summary(report) => report.run().map(|()| ExitCode::SUCCESS),
        Action::Setup => fetch::run().map(|()| ExitCode::SUCCESS),
        Action::Completions { shell } => print_completions(shell),
        Action::Doctor(doctor) => doctor.run(),
        Action::Examine { probe, library } => probes::answer(probe, library.as_deref()),
        Action::SelfTest(test) => test.run(),
        Action::SelfTestWorker { check, device } => {
            Ok(self_test::worker::serve(check.as_deref(), device))
        }
        Action::Probe => Ok(probe::answer()),
        Action::Build => build::serve().map(|()| ExitCode::SUCCESS),
    };
    outcome.unwrap_or_else(|error| {
        eprintln!("zepi: {error:#}");
        ExitCode::from(error.downcast_ref().map_or(CANNOT_RUN, Unrunnable::status))
    })
}
