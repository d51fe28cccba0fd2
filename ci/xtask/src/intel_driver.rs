//! `cargo xtask intel-driver`: the plugin on Intel's own driver, with no GPU.
//!
//! In an undocumented mode, that driver checks arguments, compiles SPIR-V and encodes commands for
//! a named product, and then discards them.

use std::ffi::OsString;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};

use crate::process::{announce, run};
use crate::toolchain::Toolchain;
use crate::{debian, store, tasks, workspace};

const PACKAGES: [&str; 4] = ["libze-intel-gpu1", "libigc2", "libigdfcl2", "libze1"];

/// Each with slices, sub-slices and execution units, which the driver only reports.
const PRODUCTS: [(&str, &str); 5] = [
    ("dg2", "8x4x16"),
    ("pvc", "4x16x8"),
    ("bmg", "5x4x8"),
    ("lnl", "2x4x8"),
    ("adlp", "1x6x16"),
];

const SETTINGS: [(&str, &str); 8] = [
    ("NEOReadDebugKeys", "1"),
    ("NEO_CACHE_PERSISTENT", "0"),
    // Encode and discard. Some other values would open a socket.
    ("SetCommandStreamReceiver", "5"),
    // Debian builds the driver without the simulator's stream.
    ("UseAubStream", "0"),
    ("UseExternalAllocatorForSshAndDsh", "0"),
    // With no GPU, dg2 otherwise aborts at any image copy on an immediate list.
    ("EnableImmediateCmdListHeapSharing", "0"),
    ("ZE_ENABLE_VALIDATION_LAYER", "1"),
    ("ZE_ENABLE_PARAMETER_VALIDATION", "1"),
];

/// `program` under sid's own dynamic linker and C library, which the driver needs.
fn on_driver(libraries: &Path, program: &Path) -> Command {
    let mut command = Command::new(libraries.join("ld-linux-x86-64.so.2"));
    command
        .arg("--library-path")
        .arg(libraries)
        .arg(program)
        .envs(SETTINGS);
    command.env("ZEPI_ZE_LOADER", libraries.join("libze_loader.so.1"));
    command.env(
        "ZE_ENABLE_ALT_DRIVERS",
        libraries.join("libze_intel_gpu.so.1"),
    );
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
    let entry = store::root()?.join("intel-driver");
    store::ensure(&entry, &PACKAGES.join(" "), || {
        debian::unpack(&entry, &PACKAGES, debian::Dependencies::Included)
    })?;
    let libraries = entry.join("usr/lib/x86_64-linux-gnu");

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
        if let Err(error) = run(survey
            .env("ProductFamilyOverride", product)
            .env("HardwareInfoOverride", shape))
        {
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
