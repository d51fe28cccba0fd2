//! The tasks that are too short for a module of their own: `setup`, `linters`, `demo`, `test`,
//! `on-system` and `bindings`.

use std::env;
use std::ffi::OsString;
use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;
use zepi_cache::{self as cache, conda, store};

use crate::process::{announce, run};
use crate::toolchain::{Toolchain, runtime_2026_2, ur_variables};
use crate::{bench, cargo, headers, intel_driver, libraries, workspace};

pub fn setup() -> Result<()> {
    let toolchain = Toolchain::get()?;
    let debian = from_debian()?;
    let runtimes = toolchain.variables().into_iter().chain(ur_variables()?);
    for (name, path) in runtimes.chain(libraries::variables()?).chain(debian) {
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

pub fn test(arguments: &[OsString]) -> Result<()> {
    let toolchain = Toolchain::get()?;
    let debian = from_debian()?;
    let others = [&ur_variables()?[..], &libraries::variables()?].concat();
    let mut cargo = cargo::with_zepi(&toolchain)?;
    announce("Running the tests");
    let test = ["test", "--workspace", "--exclude", "zepi-bindings"];
    run(cargo.envs(others).envs(debian).args(test).args(arguments))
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
    let toolchain = Toolchain::get()?;
    run(workspace::cargo()?
        .args(["run", "-p", "zepi-bindings", "--", "--ze-include"])
        .arg(headers::find()?)
        .arg("--sycl-include")
        .arg(toolchain.prefix.join("include"))
        .arg("--ur-2025-3-include")
        .arg(Toolchain::get_2025_3()?.prefix.join("include"))
        .arg("--ur-2026-2-include")
        .arg(runtime_2026_2()?.join("include"))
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
