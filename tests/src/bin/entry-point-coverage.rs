//! Calls every supported entry point of the plugin on Intel's driver with no GPU. No call needs a
//! command to have really run.
//!
//! `check_coverage [PRODUCT...]` does that as each of the products, or as all, each in a process of its own.
//! It prints a line for whatever fails or is unsupported, and fails if anything did.

use std::{env, process};

use anyhow::{Result, ensure};

use zepi_tests::harness::{Code, DEVICE_INFO_NAME, Harness, abi, coverage};
use zepi_tests::no_gpu::{self, PRODUCTS};
use zepi_tests::toolchain::installed;

/// The argument that marks the child process, which runs on Intel's driver.
const CHILD: &str = "--child";

fn check_coverage() -> Result<()> {
    let harness = Harness::over_any_driver()?;
    println!("device: {}", harness.device.info(DEVICE_INFO_NAME).text()?);
    let (mut missing, mut failures) = (coverage::supported(), 0);

    for step in coverage::all() {
        if let Some((_, entry_points)) = step.needs.filter(|_| !step.is_supported(&harness)) {
            for name in entry_points {
                println!(
                    "unsupported  {name}: the device has no {}",
                    step.name.replace('_', "-")
                );
            }
            missing.retain(|name| !entry_points.contains(name));
            continue;
        }
        if let Err(error) = (step.run)(&harness) {
            let unsupported = error.code == Code::Unsupported;
            let outcome = if unsupported { "unsupported" } else { "FAILED" };
            println!(
                "{outcome:12} {error} in {}: {}",
                step.name,
                abi::last_error()
            );
            failures += usize::from(!unsupported);
            missing.retain(|name| *name != error.entry_point);
        }
        abi::release_everything()?;
    }

    let taken = coverage::build_what_is_not_spirv(&harness)?;
    if !taken.is_empty() {
        println!("FAILED       piProgramBuild took what is not SPIR-V, of sizes {taken:?}");
        failures += 1;
    }
    // Reaches the last-error entry point, with the text that the failed builds left.
    abi::last_error();
    abi::release_everything()?;
    abi::tear_down()?;

    let succeeded = abi::succeeded();
    for name in missing.iter().filter(|name| !succeeded.contains(name)) {
        println!("FAILED       {name} was not reached");
        failures += 1;
    }
    println!("{} entry points succeeded", succeeded.len());
    if failures > 0 {
        process::exit(1);
    }
    Ok(())
}

fn main() -> Result<()> {
    let mut products = Vec::from_iter(env::args().skip(1));
    if products == [CHILD] {
        return check_coverage();
    }
    if products.is_empty() {
        products.extend(PRODUCTS.map(|(name, _)| name.to_owned()));
    }
    let mut failed = Vec::new();
    for product in products {
        let mut child = no_gpu::command(&product, &installed("lib"), &env::current_exe()?)?;
        child.env("ZE_ENABLE_VALIDATION_LAYER", "1");
        child.env("ZE_ENABLE_PARAMETER_VALIDATION", "1");
        eprintln!("==> Intel's driver as {product}");
        if !child.arg(CHILD).status()?.success() {
            failed.push(product);
        }
    }
    ensure!(
        failed.is_empty(),
        "entry-point coverage failed on {}",
        failed.join(", ")
    );
    Ok(())
}
