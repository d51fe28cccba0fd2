//! Calls every supported entry point of the plugin, over whichever Level Zero driver the
//! environment gives. No call needs a command to have really run.
//!
//! `survey --prepare FOLDER` compiles the kernels into a folder. `survey FOLDER` then starts no
//! other process. It prints a line for whatever fails or is unsupported, and fails if anything did.

use std::path::Path;
use std::{env, process};

use anyhow::{Context, Result, bail};

use zepi_tests::rig::{Code, DEVICE_INFO_NAME, Rig, abi, kernels, tour};

fn survey() -> Result<()> {
    let rig = Rig::over_any_driver()?;
    println!("device: {}", rig.device.info(DEVICE_INFO_NAME).text()?);
    let (mut missing, mut failures) = (tour::supported(), 0);

    for leg in tour::all() {
        if let Some((_, entry_points)) = leg.needs.filter(|_| !leg.is_offered(&rig)) {
            for name in entry_points {
                println!(
                    "unsupported  {name}: the device has no {}",
                    leg.name.replace('_', "-")
                );
            }
            missing.retain(|name| !entry_points.contains(name));
            continue;
        }
        if let Err(error) = (leg.walk)(&rig) {
            let unsupported = error.code == Code::Unsupported;
            let verdict = if unsupported { "unsupported" } else { "FAILED" };
            println!(
                "{verdict:12} {error} in {}: {}",
                leg.name,
                abi::last_error()
            );
            failures += usize::from(!unsupported);
            missing.retain(|name| *name != error.entry_point);
        }
        abi::release_everything()?;
    }

    let taken = tour::build_what_is_not_spirv(&rig)?;
    if !taken.is_empty() {
        println!("FAILED       piProgramBuild took what is not SPIR-V, of sizes {taken:?}");
        failures += 1;
    }
    // The text of the last of those builds.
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
    match &Vec::from_iter(env::args_os().skip(1))[..] {
        [flag, folder] if flag == "--prepare" => Ok(kernels::save_all(Path::new(folder))?),
        [folder] => {
            let folder = Path::new(folder);
            kernels::load_all(folder)
                .with_context(|| format!("no kernels in {}", folder.display()))?;
            survey()
        }
        _ => bail!("usage: survey [--prepare] FOLDER"),
    }
}
