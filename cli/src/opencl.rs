//! Chooses the OpenCL CPU runtime of the cpu driver.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::alias;
use crate::discover::Search;
use crate::environment::{Environment, OPENCL_RUNTIMES, inherited};
use crate::installation::DRIVER;
use crate::probe::{self, Devices};

pub const TARGET: &str = "CL_CONFIG_CPU_TARGET_ARCH";
/// Part of the warning that Intel's runtime prints on a processor that is newer than it.
pub const UNKNOWN_PROCESSOR: &str = "Unknown host CPU";
/// Part of the driver's error message when it can open no OpenCL runtime.
pub const NONE_WORKS: &str = "no OpenCL CPU runtime";

/// Returns the name of the variable, if any, that the user has set to choose a runtime.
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

/// Sets the first runtime found with which the driver has a device, and returns the result of
/// probing for devices.
///
/// With no runtime found, the driver still tries those that the system has registered.
pub fn place(environment: &mut Environment, search: &Search) -> Result<Devices> {
    let found = users_choice().map_or_else(|| search.opencl_runtimes(), |_| Vec::new());
    let mut first_failure = None;
    for runtime in found {
        if has_space(&runtime) {
            first_failure.get_or_insert(spaced(&runtime));
            continue;
        }
        let mut trial = with_runtime(environment, runtime)?;
        let devices = try_out(&mut trial)?;
        if let Devices::Present { .. } = devices {
            *environment = trial;
            return Ok(devices);
        }
        first_failure.get_or_insert(devices);
    }
    let devices = try_out(environment)?;
    if !matches!(&devices, Devices::Absent(why) if why.contains(NONE_WORKS)) {
        return Ok(devices);
    }
    let named = OPENCL_RUNTIMES.inherited().into_iter().map(PathBuf::from);
    let named = named.filter(|it| has_space(it)).map(|it| spaced(&it));
    Ok(first_failure
        .into_iter()
        .chain(named)
        .next()
        .unwrap_or(devices))
}

/// Names zepi's driver as an OpenCL driver too, so that oneMKL can compile its FFT kernels.
pub fn add_compiler(environment: &mut Environment, driver: PathBuf) {
    let list = environment.get(OPENCL_RUNTIMES.name).unwrap_or_default();
    let is_kept = |it: &PathBuf| !it.as_os_str().is_empty() && !it.ends_with(DRIVER);
    let entries = std::env::split_paths(&list).filter(is_kept).chain([driver]);
    environment.set_list(OPENCL_RUNTIMES, &Vec::from_iter(entries.map(Into::into)));
}

/// Intel's runtime reads its own real path from `/proc/self/maps`, up to the first space, and
/// then misses its other files.
pub fn has_space(path: &Path) -> bool {
    let real = path.canonicalize().unwrap_or(path.into());
    real.as_os_str().as_bytes().contains(&b' ')
}

fn spaced(runtime: &Path) -> Devices {
    Devices::Absent(format!(
        "the cpu driver found {NONE_WORKS} ({}: it cannot work from a path with a space)",
        runtime.display()
    ))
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

/// Probes for devices. If the runtime does not know the processor, also sets its target
/// architecture: it would otherwise generate slow code, some of which crashes.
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
