//! The short tasks.

use std::env;
use std::ffi::OsString;
use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;

use crate::process::{announce, run};
use crate::toolchain::{Toolchain, runtime_2026_2, ur_variables};
use crate::{bench, cache, conda, headers, libraries, store, workspace};

/// Gives the toolchain's libraries to the executables that cargo starts, but not to its compilers.
const RUNNER: &str = r#"target.'cfg(all())'.runner = [
    'sh', '-c', 'LD_LIBRARY_PATH="$ZEPI_TOOLCHAIN/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}" exec "$@"', 'sh']"#;

pub fn setup() -> Result<()> {
    let toolchain = Toolchain::get()?;
    let headers = optional_headers()?.map(|folder| ("ZEPI_ZE_INCLUDE", folder));
    let runtimes = toolchain.variables().into_iter().chain(ur_variables()?);
    for (name, path) in runtimes.chain(libraries::variables()?).chain(headers) {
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
    let headers = optional_headers()?.map(|folder| ("ZEPI_ZE_INCLUDE", folder));
    let others = [&ur_variables()?[..], &libraries::variables()?].concat();
    let mut cargo = cargo_with(&toolchain)?;
    announce("Running the tests");
    let test = ["test", "--workspace", "--exclude", "zepi-bindings"];
    run(cargo.envs(others).envs(headers).args(test).args(arguments))
}

/// The benchmark runs even if a test fails, so that one run gives a whole report.
pub fn on_system(arguments: &[OsString]) -> Result<()> {
    let toolchain = Toolchain::get()?;
    let mut cargo = cargo_with(&toolchain)?;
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

/// Builds zepi, and gives a cargo whose executables find it and the toolchain.
pub fn cargo_with(toolchain: &Toolchain) -> Result<Command> {
    let mut cargo = workspace::cargo()?;
    cargo.env("ZEPI_TEST_LIBS", workspace::build()?);
    cargo.envs(toolchain.variables()).args(["--config", RUNNER]);
    Ok(cargo)
}

/// Only one test needs the headers. CI, and a user who named a folder, must not go without it.
fn optional_headers() -> Result<Option<PathBuf>> {
    let required = env::var_os("CI").is_some_and(|value| value == "true")
        || cache::path_in("ZEPI_ZE_INCLUDE").is_some();
    match headers::find() {
        Err(error) if !required => {
            eprintln!("warning: {error:#}");
            eprintln!("warning: the Level Zero declarations will not be compared with headers");
            Ok(None)
        }
        found => found.map(Some),
    }
}
