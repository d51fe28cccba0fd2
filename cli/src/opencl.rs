//! Chooses the OpenCL CPU runtime of the cpu driver.

use std::path::PathBuf;

use anyhow::Result;

use crate::alias;
use crate::discover::Search;
use crate::environment::{Environment, OPENCL_RUNTIMES, inherited};
use crate::probe::{self, Devices};

pub const TARGET: &str = "CL_CONFIG_CPU_TARGET_ARCH";
/// What Intel's runtime says on a processor that is newer than it.
const UNKNOWN_PROCESSOR: &str = "Unknown host CPU";

/// The variable with which the user has chosen a runtime.
pub fn users_choice() -> Option<&'static str> {
    let variables = [OPENCL_RUNTIMES.name, "OCL_ICD_VENDORS"];
    variables.into_iter().find(|name| inherited(name).is_some())
}

pub fn remedy() -> String {
    match users_choice() {
        Some(name) => format!("unset {name}, or have it name Intel's OpenCL CPU runtime"),
        None => "run `zepi setup`, which fetches an OpenCL CPU runtime".into(),
    }
}

/// Sets the first runtime found with which the driver has a device, and tells what the probe saw.
///
/// With no runtime found, the driver still tries those that the system has registered.
pub fn place(environment: &mut Environment, search: &Search) -> Result<Devices> {
    let found = users_choice().map_or_else(|| search.opencl_runtimes(), |_| Vec::new());
    let mut first_failure = None;
    for runtime in found {
        let mut trial = with_runtime(environment, runtime)?;
        let devices = try_out(&mut trial)?;
        if let Devices::Present { .. } = devices {
            *environment = trial;
            return Ok(devices);
        }
        first_failure.get_or_insert(devices);
    }
    first_failure.map_or_else(|| try_out(environment), Ok)
}

fn with_runtime(environment: &Environment, runtime: PathBuf) -> Result<Environment> {
    let runtime = match OPENCL_RUNTIMES.check(&runtime) {
        Ok(()) => runtime,
        Err(_) => alias::plain(runtime),
    };
    OPENCL_RUNTIMES.check(&runtime)?;
    let mut environment = environment.clone();
    environment.set(OPENCL_RUNTIMES.name, runtime);
    Ok(environment)
}

/// A runtime that does not know the processor makes slow code, some of which crashes, unless it
/// is told what to compile for.
fn try_out(environment: &mut Environment) -> Result<Devices> {
    let devices = probe::ask(environment)?;
    if matches!(&devices, Devices::Present { said } if said.contains(UNKNOWN_PROCESSOR))
        && inherited(TARGET).is_none()
    {
        environment.set(TARGET, best_target());
    }
    Ok(devices)
}

fn best_target() -> &'static str {
    macro_rules! has {
        ($($feature:tt),*) => { $(is_x86_feature_detected!($feature))&&* };
    }
    if has!("avx512f", "avx512cd", "avx512bw", "avx512dq", "avx512vl") {
        "skx"
    } else if has!("avx2", "fma") {
        "core-avx2"
    } else {
        "corei7"
    }
}
