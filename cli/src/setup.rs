//! Works out the environment in which a program runs on zepi.

use anyhow::{Result, bail, ensure};

use crate::discover::Search;
use crate::environment::{DRIVERS, Environment, inherited};
use crate::installation::{self, DRIVER};
use crate::options::{Driver, Options, spelling};
use crate::probe::{self, Devices};
use crate::problem::Problem;
use crate::{backend, loader, opencl};

pub const ALLOW_LIST: &str = "SYCL_DEVICE_ALLOWLIST";

/// The environment for a program, after a check that zepi loads and has a device in it.
pub fn prepare(options: &Options, search: &Search) -> Result<Environment> {
    let mut environment = without_driver(options, search)?;
    if let Some(doubt) = backend::doubt_about_selector() {
        eprintln!("zepi: {}", doubt.cause);
    }
    if matches!(options.driver, Driver::Auto | Driver::System) {
        let system = with_system_drivers(environment.clone());
        match probe::ask(&system)? {
            Devices::Present { .. } => {
                warn_of_system_driver(options);
                return Ok(system);
            }
            absent if options.driver == Driver::System => bail!(
                "the system's drivers have no device: {}\n`zepi doctor --driver system` says why; \
                 `--driver cpu` needs none",
                absent.why()
            ),
            _ => {}
        }
    }

    let devices = place_own_driver(&mut environment, options, search)?;
    if !matches!(devices, Devices::Present { .. }) {
        let problem = match loader::fault(&environment)? {
            Some(fault) => fault.problem(),
            None => blame(&devices).1,
        };
        let engine = spelling(own_engine(options));
        bail!("the {engine} driver has no device: {problem}");
    }
    if options.driver == Driver::Auto {
        eprintln!("zepi: no system driver has a device, so kernels run on the CPU (--driver cpu)");
    }
    Ok(environment)
}

/// All that does not depend on which driver has a device.
pub fn without_driver(options: &Options, search: &Search) -> Result<Environment> {
    ensure!(
        options.driver != Driver::Cuda,
        Problem::new(
            "the cuda driver is not in this version",
            "choose auto, system, cpu or null"
        )
    );
    let mut environment = Environment::default();
    backend::place(&mut environment, options)?;
    if options.check {
        environment.set(zepi_findings::SWITCH, "1");
    } else {
        environment.unset(zepi_findings::SWITCH);
    }
    loader::place(&mut environment, search);
    Ok(environment)
}

/// What keeps zepi's driver from having a device.
#[derive(PartialEq)]
pub enum Culprit {
    OpenCl,
    Setting,
}

/// Reads the driver's complaint, given that the loader is good.
pub fn blame(absent: &Devices) -> (Culprit, Problem) {
    let why = absent.why().trim_end_matches(probe::NONE_REPORTED).trim();
    let why = why.strip_prefix("zepi driver: ").unwrap_or(why);
    if matches!(absent, Devices::Crashed(_)) || why.contains(opencl::NONE_WORKS) {
        // The driver's own advice is for those who set it up by hand.
        let cause = why.split("; install").next().unwrap_or(why);
        return (Culprit::OpenCl, Problem::new(cause, opencl::remedy()));
    }
    let cause = if why.is_empty() { absent.why() } else { why };
    let remedy = "correct or unset the option or variable";
    (Culprit::Setting, Problem::new(cause, remedy))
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

pub fn with_system_drivers(mut environment: Environment) -> Environment {
    environment.set_list(DRIVERS, &DRIVERS.inherited_except(DRIVER));
    environment.set("ZEPI_DRIVER", spelling(Driver::System));
    environment
}

pub fn own_engine(options: &Options) -> Driver {
    match options.driver {
        Driver::Null => Driver::Null,
        _ => Driver::Cpu,
    }
}

/// Returns what the probe sees with it.
pub fn place_own_driver(
    environment: &mut Environment,
    options: &Options,
    search: &Search,
) -> Result<Devices> {
    let (driver, engine) = (installation::library(DRIVER)?, own_engine(options));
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
    if inherited(ALLOW_LIST).is_none() {
        environment.set(ALLOW_LIST, "");
    }
    match engine {
        Driver::Cpu => opencl::place(environment, search),
        _ => probe::ask(environment),
    }
}
