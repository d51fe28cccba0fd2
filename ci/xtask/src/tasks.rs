//! The tasks that are too short for a module of their own: `setup`, `linters`, `demo`, `test`,
//! `releases`, `on-system` and `bindings`.

use std::env;
use std::ffi::OsString;
use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;
use zepi_cache::{self as cache, conda, store};

use crate::process::{announce, run};
use crate::releases::{self, ALWAYS_TESTED, UR_RELEASES, UrRelease, ur_variables};
use crate::toolchain::Toolchain;
use crate::{bench, cargo, headers, intel_driver, libraries, python, workspace};

pub fn setup() -> Result<()> {
    let toolchain = Toolchain::get()?;
    let debian = from_debian()?;
    let tools = toolchain
        .variables()
        .into_iter()
        .chain(libraries::variables()?);
    let tools = tools.chain(debian).map(|(name, path)| (name.into(), path));
    for (name, path) in tools.chain(releases::variables(&ALWAYS_TESTED)?) {
        println!("{name}={}", path.display());
    }
    Ok(())
}

pub fn linters() -> Result<()> {
    let prefix = store::root()?.join("linters");
    conda::environment(&prefix, &["shellcheck", "ruff", "mypy"])?;
    println!("{}", prefix.join("bin").display());
    Ok(())
}

/// `options` are those of `zepi run`.
pub fn demo(options: &[OsString]) -> Result<()> {
    let toolchain = Toolchain::get()?;
    let zepi = workspace::build()?.join("zepi");
    let program = workspace::target()?.join("demo");

    announce("Compiling tests/sycl/demo.cpp with DPC++");
    run(toolchain
        .compiler()
        .args(["-O2", "-Xlinker", "-rpath", "-Xlinker"])
        .arg(toolchain.libraries())
        .arg(workspace::root().join("tests/sycl/demo.cpp"))
        .arg("-o")
        .arg(&program))?;

    let here = env::current_dir()?;
    let [zepi_shown, program_shown] =
        [&zepi, &program].map(|path| path.strip_prefix(&here).unwrap_or(path).display());
    let shown = String::from_iter(options.iter().map(|it| format!(" {}", it.display())));
    announce(format!("{zepi_shown} run{shown} -- {program_shown}"));
    run(Command::new(&zepi)
        .envs(toolchain.variables())
        .arg("run")
        .args(options)
        .arg("--")
        .arg(&program))
}

/// Fetches these releases and all else that the tests need, and returns the command that runs them.
fn cargo_test(releases: &[UrRelease]) -> Result<Command> {
    let toolchain = Toolchain::get()?;
    let debian = from_debian()?;
    let (runtimes, others) = (releases::variables(releases)?, libraries::variables()?);
    let mut cargo = cargo::with_zepi(&toolchain)?;
    cargo.envs(runtimes).envs(others).envs(debian);
    cargo.args(["test", "--workspace", "--exclude", "zepi-bindings"]);
    announce("Running the tests");
    Ok(cargo)
}

pub fn test(arguments: &[OsString]) -> Result<()> {
    run(cargo_test(&ALWAYS_TESTED)?.args(arguments))
}

/// Runs the tests of each release, and then dpnp on those that have no compiler. With `arguments`,
/// it runs only the tests that they select.
pub fn releases(arguments: &[OsString]) -> Result<()> {
    let mut cargo = cargo_test(&UR_RELEASES)?;
    cargo.args(["--no-fail-fast", "--test", "c_abi", "--test", "sycl"]);
    cargo.args(["--", "--include-ignored"]);
    if !arguments.is_empty() {
        return run(cargo.args(arguments));
    }
    run(cargo.args(["releases::", "releases_keep"]))?;
    (UR_RELEASES.iter().filter(|it| !it.has_compiler))
        .try_for_each(|it| python::run_on_zepi(&[it.name.into()]))
}

/// The benchmark runs even if a test fails, so that one run gives a whole report.
pub fn on_system(arguments: &[OsString]) -> Result<()> {
    let toolchain = Toolchain::get()?;
    let mut cargo = cargo::with_zepi(&toolchain)?;
    announce("Looking for a device");
    let mut doctor = Command::new(workspace::build()?.join("zepi"));
    doctor.envs(toolchain.variables());
    run(doctor.args(["doctor", "--driver", "system"]))?;
    announce("Running the SYCL tests");
    let tests = ["run", "--release", "-p", "zepi-tests", "--bin", "on-system"];
    let tested = run(cargo.envs(ur_variables()?).args(tests));
    tested.and(bench::run(&[&["--system".into()], arguments].concat()))
}

pub fn bindings(arguments: &[OsString]) -> Result<()> {
    let (toolchain, mut releases) = (Toolchain::get()?, Vec::new());
    for release in &UR_RELEASES {
        let prefix = release.fetch()?;
        releases.push(format!("--ur={}={}", release.name, prefix.display()));
    }
    run(workspace::cargo()?
        .args(["run", "-p", "zepi-bindings", "--", "--ze-include"])
        .arg(headers::find()?)
        .arg("--sycl-include")
        .arg(toolchain.prefix.join("include"))
        .args(releases)
        .args(arguments))
}

/// Fetches the Level Zero headers and Intel's driver with apt, and returns the variables that name
/// them.
///
/// A failure is only a warning, and the tests that need the package are skipped. It is an error in
/// CI, or if the user named the package's folder.
fn from_debian() -> Result<Vec<(&'static str, PathBuf)>> {
    let in_ci = env::var_os("CI").is_some_and(|value| value == "true");
    let mut variables = Vec::new();
    for (variable, what, found) in [
        ("ZEPI_ZE_INCLUDE", "the Level Zero headers", headers::find()),
        (
            intel_driver::VARIABLE,
            "Intel's driver",
            intel_driver::libraries(),
        ),
    ] {
        match found {
            Err(error) if !in_ci && cache::path_in(variable).is_none() => {
                eprintln!("warning: {error:#}");
                eprintln!("warning: the tests that need {what} will be skipped");
            }
            found => variables.push((variable, found?)),
        }
    }
    Ok(variables)
}
