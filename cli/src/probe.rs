//! Tries a set-up out before the program depends on it.
//!
//! The dynamic linker skips an auditing library that it cannot load, and the SYCL runtime skips a
//! plugin or a driver that it cannot load, both without a word. So zepi starts itself in the
//! environment that the program will get, and does there what the runtime would do.

use std::env;
use std::process::{Command, ExitCode, Stdio};

use anyhow::{Context, Result, anyhow, bail, ensure};
use libloading::Library;
use zepi_cache::path_in;
use zepi_loader::Loader;

use crate::environment::{DRIVERS, Environment};

/// The probe's exit status when the plugin is in place but Level Zero has no device.
const NO_DEVICE: u8 = 3;

/// What Level Zero shows in a set-up.
pub enum Devices {
    Present,
    /// With the reason, in the words of the loader and the driver.
    Absent(String),
}

/// Runs the probe in `environment`. Fails if the plugin cannot be put in place.
pub fn ask(environment: &Environment) -> Result<Devices> {
    let mut probe = Command::new(env::current_exe()?);
    environment.apply(&mut probe);
    let output = (probe.arg("probe").env_remove("ZEPI_LOG"))
        .env_remove("ZEPI_FAIL")
        .stdin(Stdio::null())
        .output()
        .context("cannot start zepi to check the set-up")?;
    let said = String::from_utf8_lossy(&output.stderr).trim().to_owned();
    match output.status.code() {
        Some(0) => Ok(Devices::Present),
        Some(code) if code == i32::from(NO_DEVICE) => Ok(Devices::Absent(said)),
        Some(_) => bail!("{said}"),
        None => Ok(Devices::Absent(format!(
            "looking for devices ended with {}\n{said}",
            output.status
        ))),
    }
}

/// The probe's own side.
pub fn answer() -> ExitCode {
    let plugin = check_front_ends().map_err(|error| (error, 1));
    match plugin.and_then(|()| check_devices().map_err(|error| (error, NO_DEVICE))) {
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

fn check_front_ends() -> Result<()> {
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

fn check_devices() -> Result<()> {
    let loader = Loader::open().map_err(|error| {
        anyhow!(
            "{error}\ninstall the Level Zero loader (`cargo xtask setup` fetches it), \
             or set ZEPI_ZE_LOADER to its libze_loader.so.1"
        )
    })?;
    let drivers = loader.drivers()?;
    let mut listings = drivers.iter().filter_map(|driver| driver.devices().ok());
    if listings.any(|devices| !devices.is_empty()) {
        return Ok(());
    }
    // The loader does not say why it passed over a driver.
    for path in DRIVERS.inherited() {
        // SAFETY: the loader has just been asked to load the same library.
        unsafe { Library::new(path) }.context("the driver does not load")?;
    }
    bail!("no Level Zero driver reports one")
}
