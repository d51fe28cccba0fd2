//! Works out the environment in which a program runs on zepi.

use anyhow::{Result, bail};

use crate::discover::Search;
use crate::environment::{DRIVERS, Environment, inherited};
use crate::installation::{self, DRIVER};
use crate::options::{DeviceType, Driver, Options, spelling};
use crate::probe::{self, Devices};
use crate::problem::Problem;
use crate::{backend, cuda, loader, opencl};

pub const ALLOW_LIST: &str = "SYCL_DEVICE_ALLOWLIST";

/// The environment for a program, after a check that zepi loads and has a device in it.
pub fn prepare(options: &Options, search: &Search) -> Result<Environment> {
    let mut environment = without_driver(options, search)?;
    if let Some(doubt) = backend::doubt_about_selector() {
        eprintln!("zepi: {}", doubt.cause);
    }
    if options.allows_system_driver() {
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

    let Own {
        driver,
        devices,
        passed_over,
    } = place_own_driver(&mut environment, options, search)?;
    if !matches!(devices, Devices::Present { .. }) {
        let problem = match loader::fault(&environment)? {
            Some(fault) => fault.problem(),
            None => diagnose(driver, &devices).1,
        };
        bail!("the {} driver has no device: {problem}", spelling(driver));
    }
    let hint = match passed_over {
        Some(devices) if cuda::lacks_nvrtc(&devices) => {
            format!("; for NVIDIA's GPU, {}", cuda::nvrtc_remedy())
        }
        _ => String::new(),
    };
    match (options.driver, driver) {
        (Driver::Auto, Driver::Cuda) => eprintln!(
            "zepi: no system driver has a device, so kernels run on NVIDIA's GPU (--driver cuda)"
        ),
        (Driver::Auto, _) if options.profile.is_none() => eprintln!(
            "zepi: no system driver has a device, so kernels run on the CPU (--driver cpu){hint}"
        ),
        (Driver::Cuda, _) if options.devices.is_some() => eprintln!(
            "zepi: the cuda driver ignores --devices; CUDA_VISIBLE_DEVICES chooses among the GPUs"
        ),
        _ => {}
    }
    Ok(environment)
}

/// Returns the part of the environment that is the same for every driver.
pub fn without_driver(options: &Options, search: &Search) -> Result<Environment> {
    if let (Some(profile), Driver::System | Driver::Cuda) = (options.profile, options.driver) {
        bail!(
            "the {} driver cannot imitate {}: use `--driver cpu` or `--driver null`, or leave out --profile and unset ZEPI_PROFILE",
            spelling(options.driver),
            spelling(profile)
        );
    }
    let mut environment = Environment::default();
    backend::place(&mut environment, options)?;
    crate::check::place(&mut environment, options)?;
    loader::place(&mut environment, search);
    Ok(environment)
}

/// Why zepi's driver has no device.
#[derive(PartialEq)]
pub enum Cause {
    OpenCl,
    Gpu,
    Nvrtc,
    Setting,
}

/// Works out from the driver's error message why it has no device. The loader must be known to
/// work.
pub fn diagnose(driver: Driver, absent: &Devices) -> (Cause, Problem) {
    let why = absent.why().trim_end_matches(probe::NONE_REPORTED).trim();
    let why = why.strip_prefix("zepi driver: ").unwrap_or(why);
    let has_crashed = matches!(absent, Devices::Crashed(_));
    if cuda::lacks_nvrtc(absent) {
        return (Cause::Nvrtc, Problem::new(why, cuda::nvrtc_remedy()));
    }
    if why.contains(zepi_translator::nvrtc::NO_GPU) || has_crashed && driver == Driver::Cuda {
        return (Cause::Gpu, Problem::new(why, cuda::GPU_REMEDY));
    }
    if has_crashed || why.contains(opencl::NONE_WORKS) {
        // Drop the driver's own advice, which is for users who set it up without this command.
        let cause = why.split("; install").next().unwrap_or(why);
        return (Cause::OpenCl, Problem::new(cause, opencl::remedy()));
    }
    let cause = if why.is_empty() { absent.why() } else { why };
    let remedy = "correct or unset the option or variable";
    (Cause::Setting, Problem::new(cause, remedy))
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

/// The result of setting up zepi's own driver.
pub struct Own {
    pub driver: Driver,
    /// The result of probing for devices with it.
    pub devices: Devices,
    /// The result of the probe with the cuda driver, if `--driver auto` tried that first.
    pub passed_over: Option<Devices>,
}

pub fn place_own_driver(
    environment: &mut Environment,
    options: &Options,
    search: &Search,
) -> Result<Own> {
    let place = |environment: &mut _, driver, passed_over| {
        let devices = place_driver(environment, driver, options, search)?;
        Ok(Own {
            driver,
            devices,
            passed_over,
        })
    };
    if options.driver != Driver::Auto {
        return place(environment, options.driver, None);
    }
    // A number of devices, a profile or the CPU device type implies the cpu driver.
    let means_cpu = options.profile.is_some()
        || options.devices.is_some()
        || options.device_type == Some(DeviceType::Cpu);
    if means_cpu || !cuda::is_installed() {
        return place(environment, Driver::Cpu, None);
    }
    let mut trial = environment.clone();
    let own = place(&mut trial, Driver::Cuda, None)?;
    if let Devices::Present { .. } = own.devices {
        *environment = trial;
        return Ok(own);
    }
    place(environment, Driver::Cpu, Some(own.devices))
}

fn place_driver(
    environment: &mut Environment,
    driver: Driver,
    options: &Options,
    search: &Search,
) -> Result<Devices> {
    let library = installation::library(DRIVER)?;
    DRIVERS.check(&library)?;
    environment.set(DRIVERS.name, &library);
    environment.set("ZEPI_DRIVER", spelling(driver));
    if let Some(count) = options.devices {
        environment.set("ZEPI_DEVICES", count.to_string());
    }
    if let Some(profile) = options.profile {
        environment.set("ZEPI_PROFILE", spelling(profile));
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
    match driver {
        Driver::Cpu => {
            let devices = opencl::place(environment, search)?;
            opencl::add_compiler(environment, library);
            Ok(devices)
        }
        Driver::Cuda => cuda::place(environment, search),
        _ => probe::ask(environment),
    }
}
