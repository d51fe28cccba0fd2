//! Works out the environment in which a program runs on zepi.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use anyhow::{Result, bail, ensure};

use crate::cache::path_in;
use crate::discover::{Search, own_library};
use crate::environment::{AUDITORS, DRIVERS, Environment, OPENCL_RUNTIMES, inherited};
use crate::options::{Driver, Options, spelling};
use crate::probe::{self, Devices};

const AUDITOR: &str = "libzepi_audit.so";
const PLUGIN: &str = "libpi_level_zero.so";
pub const DRIVER: &str = "libze_zepi.so";

/// glibc skips a longer entry of `LD_AUDIT`.
const LONGEST_AUDITOR: usize = 254;

/// The environment for `program`, after a check that the plugin loads and has a device in it.
pub fn prepare(options: &Options, program: &Path) -> Result<Environment> {
    ensure!(
        options.driver != Driver::Cuda,
        "the cuda driver is not in this version; choose auto, system, cpu or null"
    );
    let search = Search::for_program(program);
    let mut environment = Environment::default();
    place_plugin(&mut environment, options.stock)?;
    place_loader(&mut environment, &search);
    select_backend(&mut environment);
    if options.check {
        environment.set(zepi_findings::SWITCH, "1");
    } else {
        environment.unset(zepi_findings::SWITCH);
    }

    if matches!(options.driver, Driver::Auto | Driver::System) {
        let system = with_system_drivers(environment.clone());
        match probe::ask(&system)? {
            Devices::Present => {
                warn_of_system_driver(options);
                return Ok(system);
            }
            Devices::Absent(why) if options.driver == Driver::System => {
                bail!("the system's drivers have no device; `--driver cpu` needs none: {why}")
            }
            Devices::Absent(_) => {}
        }
    }

    let engine = match options.driver {
        Driver::Null => Driver::Null,
        _ => Driver::Cpu,
    };
    place_own_driver(&mut environment, engine, options)?;
    if engine == Driver::Cpu {
        place_opencl_runtime(&mut environment, &search)?;
    }
    if let Devices::Absent(why) = probe::ask(&environment)? {
        bail!("the {} driver has no device: {why}", spelling(engine));
    }
    if options.driver == Driver::Auto {
        eprintln!("zepi: no system driver has a device, so kernels run on the CPU (--driver cpu)");
    }
    Ok(environment)
}

fn warn_of_system_driver(options: &Options) {
    let has_schedule = options.schedule.as_ref().is_some_and(|it| !it.is_empty());
    if options.devices.is_some() || options.device_type.is_some() || has_schedule {
        eprintln!("zepi: a system driver ignores --devices, --device-type and --schedule");
    }
    if options.check {
        eprintln!("zepi: a system driver makes none of the driver's checks; `--driver cpu` does");
    }
}

fn place_plugin(environment: &mut Environment, stock: bool) -> Result<()> {
    let auditor = own_library(AUDITOR)?;
    AUDITORS.check(&auditor)?;
    ensure!(
        auditor.as_os_str().len() <= LONGEST_AUDITOR,
        "LD_AUDIT cannot carry a path of over {LONGEST_AUDITOR} bytes, such as {}; \
         move zepi to a folder with a shorter one",
        auditor.display()
    );
    let mut auditors = AUDITORS.inherited_except(AUDITOR);
    auditors.push(auditor.into());
    environment.set_list(AUDITORS, &auditors);

    if stock {
        environment.unset("ZEPI_PLUGIN");
    } else {
        ensure!(
            inherited("SYCL_PREFER_UR").is_none_or(|value| value == "0"),
            "SYCL_PREFER_UR makes the SYCL runtime pass over zepi's plugin; unset it"
        );
        environment.set("ZEPI_PLUGIN", own_library(PLUGIN)?);
    }
    Ok(())
}

/// With no loader found, the dynamic linker's own search has the last word.
fn place_loader(environment: &mut Environment, search: &Search) {
    if let Some(loader) = path_in("ZEPI_ZE_LOADER").or_else(|| search.loader()) {
        environment.set("ZEPI_ZE_LOADER", loader);
    }
}

/// With every other backend hidden, a program that cannot use zepi finds no device at all.
fn select_backend(environment: &mut Environment) {
    const SELECTOR: &str = "ONEAPI_DEVICE_SELECTOR";
    if inherited("SYCL_DEVICE_FILTER").is_some() {
        // The runtime refuses to start with both variables.
        return eprintln!("zepi: SYCL_DEVICE_FILTER is set, and may choose another backend");
    }
    let Some(selector) = inherited(SELECTOR) else {
        return environment.set(SELECTOR, "level_zero:*");
    };
    let lower_case = selector.as_bytes().to_ascii_lowercase();
    let accepted: Vec<_> = (lower_case.split(|&byte| byte == b';'))
        .filter(|term| !term.is_empty() && !term.starts_with(b"!"))
        .collect();
    if accepted.is_empty() || !accepted.iter().all(|term| term.starts_with(b"level_zero:")) {
        eprintln!(
            "zepi: {SELECTOR}={} lets the program choose a backend other than zepi",
            selector.display()
        );
    }
}

fn with_system_drivers(mut environment: Environment) -> Environment {
    environment.set_list(DRIVERS, &DRIVERS.inherited_except(DRIVER));
    environment.set("ZEPI_DRIVER", spelling(Driver::System));
    environment
}

fn place_own_driver(
    environment: &mut Environment,
    engine: Driver,
    options: &Options,
) -> Result<()> {
    let driver = own_library(DRIVER)?;
    DRIVERS.check(&driver)?;
    environment.set(DRIVERS.name, driver);
    environment.set("ZEPI_DRIVER", spelling(engine));
    if let Some(count) = options.devices {
        environment.set("ZEPI_DEVICES", count.to_string());
    }
    if let Some(schedule) = &options.schedule {
        environment.set("ZEPI_SCHEDULE", schedule);
    }
    if let Some(kind) = options.device_type {
        environment.set("ZEPI_DEVICE_TYPE", spelling(kind));
    }
    // conda's `sycl.conf` allows no Level Zero device but an Intel GPU. The variable overrides it.
    if inherited("SYCL_DEVICE_ALLOWLIST").is_none() {
        environment.set("SYCL_DEVICE_ALLOWLIST", "");
    }
    Ok(())
}

/// With no runtime found, the driver still tries those that the system has registered.
fn place_opencl_runtime(environment: &mut Environment, search: &Search) -> Result<()> {
    let chosen = inherited(OPENCL_RUNTIMES.name).or_else(|| inherited("OCL_ICD_VENDORS"));
    if let (None, Some(runtime)) = (chosen, search.opencl_runtime()) {
        OPENCL_RUNTIMES.check(&runtime)?;
        environment.set(OPENCL_RUNTIMES.name, runtime);
    }
    Ok(())
}
