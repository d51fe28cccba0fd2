//! `cargo xtask python`: dpnp and dpctl, as `pip` installs them, on zepi.

use std::env;
use std::ffi::OsString;
use std::process::Command;

use anyhow::{Result, bail};
use zepi_cache::store;

use crate::process::{announce, run};
use crate::toolchain::Toolchain;
use crate::{pypi, workspace};

/// The wheels for each runtime. They do not pin the runtime or oneMKL themselves.
const RELEASES: [(&str, [&str; 2]); 5] = [
    ("2025.0", ["dpnp==0.16.3", "dpctl==0.18.3"]),
    ("2025.3", ["dpnp==0.19.1", "dpctl==0.21.1"]),
    ("2026.0", ["dpnp==0.20.0", "dpctl==0.22.1"]),
    ("2026.1", ["dpnp==0.20.0", "dpctl==0.22.1"]),
    ("2026.2", ["dpnp==0.20.0", "dpctl==0.22.1"]),
];

/// What the tests import, the wheels' own among them.
const TEST_TOOLS: [&str; 3] = ["pytest", "pytest-xdist", "scipy"];

const USAGE: &str =
    "the arguments are 2025.0|2025.3|2026.0|2026.1|2026.2 [--tests | --suites [ARGS]]";

pub fn run_on_zepi(arguments: &[OsString]) -> Result<()> {
    let named = |(name, _): &&(&str, _)| arguments.first().is_some_and(|first| first == name);
    let Some((runtime, wheels)) = RELEASES.iter().find(named) else {
        bail!(USAGE);
    };
    let for_suites = match &arguments[1..] {
        [] => None,
        [flag] if flag == "--tests" => None,
        [flag, rest @ ..] if flag == "--suites" => Some(rest),
        _ => bail!(USAGE),
    };
    let prefix = store::root()?.join(format!("dpnp-{runtime}"));
    let pins = ["intel-sycl-rt", "mkl"].map(|name| format!("{name}=={runtime}.*"));
    let pins = pins.each_ref().map(String::as_str);
    pypi::environment(&prefix, &[&wheels[..], &pins, &TEST_TOOLS].concat())?;
    // No wheel holds a Level Zero loader.
    let loader = Toolchain::get()?.libraries().join("libze_loader.so.1");
    let (python, zepi) = (prefix.join("bin/python"), workspace::build()?.join("zepi"));
    let scripts = workspace::root().join("tests/python");

    announce(format!("Running dpnp on runtime {runtime}"));
    if arguments.last().is_some_and(|it| it == "--tests") {
        let path = env::var_os("PATH").unwrap_or_default();
        let path = [workspace::build()?]
            .into_iter()
            .chain(env::split_paths(&path));
        return run(Command::new(&python)
            .args(["-m", "pytest", "-n", "2", "-p", "no:cacheprovider"])
            .arg(scripts.join("test_package.py"))
            .env("PATH", env::join_paths(path)?)
            .env("PYTHONPATH", workspace::root().join("python"))
            .env("ZEPI_ZE_LOADER", loader));
    }
    let mut command = Command::new(if for_suites.is_some() { &python } else { &zepi });
    match for_suites {
        None => command
            .args(["run", "--"])
            .args([&python, &scripts.join("compute.py")]),
        Some(rest) => (command
            .arg(scripts.join("suites.py"))
            .arg("--zepi")
            .arg(&zepi))
        .arg("--out")
        .arg(workspace::target()?.join("python").join(runtime))
        .args(rest),
    };
    run(command.env("ZEPI_ZE_LOADER", loader))
}
