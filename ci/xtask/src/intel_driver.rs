//! `cargo xtask intel-driver`: the plugin on Intel's own driver, with no GPU.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};

use crate::no_gpu::{self, PRODUCTS};
use crate::process::{announce, run};
use crate::toolchain::Toolchain;
use crate::{debian, store, tasks, workspace};

const PACKAGES: [&str; 4] = ["libze-intel-gpu1", "libigc2", "libigdfcl2", "libze1"];

const VALIDATION: [(&str, &str); 2] = [
    ("ZE_ENABLE_VALIDATION_LAYER", "1"),
    ("ZE_ENABLE_PARAMETER_VALIDATION", "1"),
];

/// The folder with the driver and the system libraries that it needs.
pub fn libraries() -> Result<PathBuf> {
    let entry = store::root()?.join("intel-driver");
    store::ensure(&entry, &PACKAGES.join(" "), || {
        debian::unpack(&entry, &PACKAGES, debian::Dependencies::Included)
    })?;
    Ok(entry.join("usr/lib/x86_64-linux-gnu"))
}

/// `program` under sid's own dynamic linker and C library, which the driver needs.
fn on_driver(libraries: &Path, program: &Path) -> Command {
    let mut command = Command::new(libraries.join(no_gpu::LINKER));
    command.arg("--library-path").arg(libraries).arg(program);
    command.envs(VALIDATION);
    command.env("ZEPI_ZE_LOADER", libraries.join("libze_loader.so.1"));
    command.env("ZE_ENABLE_ALT_DRIVERS", libraries.join(no_gpu::DRIVER));
    command
}

pub fn survey(arguments: &[OsString]) -> Result<()> {
    let names = PRODUCTS.map(|(name, _)| name);
    for argument in arguments {
        ensure!(
            names.iter().any(|name| argument == name),
            "{argument:?} is none of the products {}",
            names.join(", ")
        );
    }
    let libraries = libraries()?;

    let target = workspace::target()?;
    let (built, kernels) = (target.join("release"), target.join("survey"));
    let mut cargo = tasks::cargo_with(&Toolchain::get()?)?;
    run(cargo
        .args([
            "run",
            "--release",
            "-p",
            "zepi-tests",
            "--bin",
            "survey",
            "--",
            "--prepare",
        ])
        .arg(&kernels))?;

    let mut failed = Vec::new();
    for (product, shape) in PRODUCTS {
        if !arguments.is_empty() && !arguments.iter().any(|argument| argument == product) {
            continue;
        }
        announce(format!("Intel's driver as {product}"));
        let mut survey = on_driver(&libraries, &built.join("survey"));
        survey.arg(&kernels).env("ZEPI_TEST_LIBS", &built);
        if let Err(error) = run(survey.envs(no_gpu::settings((product, shape)))) {
            eprintln!("{error:#}");
            failed.push(product);
        }
    }
    ensure!(
        failed.is_empty(),
        "the survey failed on {}",
        failed.join(", ")
    );
    Ok(())
}
