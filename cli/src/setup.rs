//! Works out the environment in which a program runs on zepi.

use anyhow::{Result, bail, ensure};
use zepi_cache::path_in;

use crate::backend;
use crate::discover::{Search, own_library};
use crate::environment::{DRIVERS, Environment, OPENCL_RUNTIMES, inherited};
use crate::options::{Driver, Options, spelling};
use crate::probe::{self, Devices};

pub const DRIVER: &str = "libze_zepi.so";

/// The environment for a program, after a check that zepi loads and has a device in it.
pub fn prepare(options: &Options, search: &Search) -> Result<Environment> {
    ensure!(
        options.driver != Driver::Cuda,
        "the cuda driver is not in this version; choose auto, system, cpu or null"
    );
    let mut environment = Environment::default();
    backend::place(&mut environment, options)?;
    place_loader(&mut environment, search);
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
        place_opencl_runtime(&mut environment, search)?;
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

/// With no loader found, the dynamic linker's own search has the last word.
fn place_loader(environment: &mut Environment, search: &Search) {
    if let Some(loader) = path_in("ZEPI_ZE_LOADER").or_else(|| search.loader()) {
        environment.set("ZEPI_ZE_LOADER", loader);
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
