//! Checks that zepi loads and has a device in an environment, before a program is started in it.
//!
//! The dynamic linker skips an auditing library that it cannot load, and the SYCL runtime skips a
//! plugin or a driver that it cannot load, both silently. So zepi starts itself in the environment
//! that the program will get, and loads there what the runtime would load.

use std::process::ExitCode;

use anyhow::{Context, Result, anyhow, bail, ensure};
use libloading::Library;
use zepi_cache::path_in;
use zepi_loader::Loader;

use crate::child;
use crate::environment::{DRIVERS, Environment};
use crate::installation::REINSTALL;
use crate::problem::Problem;

// The probe's exit statuses, apart from success.
const NO_FRONT_END: u8 = 3;
const NO_LOADER: u8 = 4;
const NO_DRIVER: u8 = 5;
const NO_DEVICE: u8 = 6;

/// The last line of the probe's message when all libraries load but there is no device.
pub const NONE_REPORTED: &str = "no Level Zero driver reports one";

/// The result of a probe. Each text is what the loader and the driver printed.
pub enum Devices {
    Present {
        said: String,
    },
    NoLoader(String),
    /// A driver in `ZE_ENABLE_ALT_DRIVERS` does not load.
    NoDriver(String),
    Absent(String),
    /// The probe crashed or hung.
    Crashed(String),
}

impl Devices {
    pub fn why(&self) -> &str {
        use Devices::*;
        let (Present { said: why } | NoLoader(why) | NoDriver(why) | Absent(why) | Crashed(why)) =
            self;
        why
    }
}

/// Runs the probe in `environment`. Fails if the plugin cannot be put in place.
pub fn ask(environment: &Environment) -> Result<Devices> {
    let child::Ended { code, said, .. } = child::run(environment, &["probe".as_ref()])?;
    let crashed =
        |how| Devices::Crashed(format!("looking for devices {how}\n{said}").trim().into());
    Ok(match code.map(|code| code as u8) {
        Ok(0) => Devices::Present { said },
        Ok(NO_FRONT_END) => bail!(Problem::new(said, REINSTALL)),
        Ok(NO_LOADER) => Devices::NoLoader(said),
        Ok(NO_DRIVER) => Devices::NoDriver(said),
        Ok(NO_DEVICE) => Devices::Absent(said),
        Ok(other) => crashed(format!("ended with status {other}")),
        Err(how) => crashed(how),
    })
}

/// The probe itself, which runs in the child process.
pub fn answer() -> ExitCode {
    let front_ends = check_front_ends().map_err(|error| (error, NO_FRONT_END));
    match front_ends.and_then(|()| check_devices()) {
        Ok(()) => ExitCode::SUCCESS,
        Err((error, status)) => {
            eprintln!("{error:#}");
            ExitCode::from(status)
        }
    }
}

/// Checks the library that `variable` names, and that a request for `stock` arrives at it.
fn check_front_end(variable: &str, what: &str, entry_point: &str, stock: &str) -> Result<()> {
    let Some(path) = path_in(variable) else {
        return Ok(());
    };
    // SAFETY: this is zepi's own library, whose initialisers have no requirements.
    let ours =
        unsafe { Library::new(&path) }.with_context(|| format!("the {what} does not load"))?;
    // SAFETY: the symbol is only looked for, never used.
    unsafe { ours.get::<*const ()>(entry_point.as_bytes()) }
        .map_err(|_| anyhow!("{} is not a {what}", path.display()))?;
    // SAFETY: no file can have this path, so only the library above can answer to it.
    let redirected = unsafe { Library::new(format!("/dev/null/{stock}")) };
    ensure!(
        redirected.is_ok(),
        "the dynamic linker does not use the library in LD_AUDIT, so the {what} cannot be put \
         in place"
    );
    Ok(())
}

pub fn check_front_ends() -> Result<()> {
    check_front_end(
        "ZEPI_PLUGIN",
        "PI plugin",
        "piPluginInit",
        "libpi_level_zero.so",
    )?;
    check_front_end(
        "ZEPI_ADAPTER",
        "UR adapter",
        "urGetPlatformProcAddrTable",
        "libur_adapter_level_zero.so.0",
    )
}

fn check_devices() -> Result<(), (anyhow::Error, u8)> {
    let loader = Loader::open().map_err(|error| (error.into(), NO_LOADER))?;
    let drivers = (loader.drivers()).map_err(|error| (error.into(), NO_DEVICE))?;
    let mut listings = drivers.iter().filter_map(|driver| driver.devices().ok());
    if listings.any(|devices| !devices.is_empty()) {
        return Ok(());
    }
    // The loader does not say why it passed over a driver.
    for path in DRIVERS.inherited() {
        // SAFETY: the loader has just been asked to load the same library.
        let driver = unsafe { Library::new(path) }.context("the driver does not load");
        driver.map_err(|error| (error, NO_DRIVER))?;
    }
    Err((anyhow!(NONE_REPORTED), NO_DEVICE))
}
