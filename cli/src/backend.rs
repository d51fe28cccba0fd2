//! Sets the variables that make a SYCL runtime use zepi as its Level Zero backend, whether the
//! runtime uses PI or Unified Runtime.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use anyhow::{Result, ensure};

use crate::environment::{ADAPTERS, AUDITORS, Environment, inherited};
use crate::installation::{self, ADAPTER, AUDITOR, PLUGIN};
use crate::options::{DeviceType, Options};
use crate::problem::Problem;

pub const SELECTOR: &str = "ONEAPI_DEVICE_SELECTOR";
/// The runtime refuses to start with both this and the selector.
pub const OLD_SELECTOR: &str = "SYCL_DEVICE_FILTER";
pub const ALL_OF_LEVEL_ZERO: &str = "level_zero:*";

/// glibc skips a longer entry of `LD_AUDIT`.
const LONGEST_AUDITOR: usize = 254;

/// The backends that the device selector admits.
#[derive(PartialEq)]
enum Admitted {
    LevelZero,
    Others,
}

pub fn place(environment: &mut Environment, options: &Options) -> Result<()> {
    place_auditor(environment)?;
    let admitted = select(environment);
    if options.stock {
        return leave_to_stock(environment);
    }
    ensure!(
        inherited("SYCL_PREFER_UR").is_none_or(|value| value == "0"),
        Problem::new(
            "SYCL_PREFER_UR makes the SYCL runtime pass over zepi's plugin",
            "unset it"
        )
    );
    environment.set("ZEPI_PLUGIN", installation::library(PLUGIN)?);
    place_adapter(environment, &admitted)?;
    // The UR loader assumes that Level Zero has only GPUs, and would skip the adapter for the
    // selector `*:cpu`.
    const FILTER: &str = "UR_LOADER_PRELOAD_FILTER";
    let shows_cpus = matches!(options.device_type, Some(DeviceType::Cpu));
    if shows_cpus && admitted == Admitted::Others && inherited(FILTER).is_none() {
        environment.set(FILTER, "0");
    }
    Ok(())
}

pub fn place_auditor(environment: &mut Environment) -> Result<()> {
    let auditor = installation::library(AUDITOR)?;
    AUDITORS.check(&auditor)?;
    ensure!(
        auditor.as_os_str().len() <= LONGEST_AUDITOR,
        Problem::new(
            format!(
                "LD_AUDIT cannot carry a path of over {LONGEST_AUDITOR} bytes, such as {}",
                auditor.display()
            ),
            "move zepi to a folder with a shorter one, or set ZEPI_CACHE to such a folder, for a link"
        )
    );
    let mut auditors = AUDITORS.inherited_except(AUDITOR);
    auditors.push(auditor.into());
    environment.set_list(AUDITORS, &auditors);
    Ok(())
}

/// Makes the UR loader load zepi's adapter.
///
/// The loader takes either the list in `UR_ADAPTERS_FORCE_LOAD` or the adapters that it knows by
/// name. A list also disables adapters that are linked into the runtime, as OpenCL's is in 2026.2.
/// So if other backends are wanted no list is set, and the auditing library redirects the loader's
/// request for Intel's adapter to zepi's.
fn place_adapter(environment: &mut Environment, admitted: &Admitted) -> Result<()> {
    let adapter = installation::library(ADAPTER)?;
    let mut adapters = ADAPTERS.inherited_except(ADAPTER);
    let fits = ADAPTERS.check(&adapter);
    if !adapters.is_empty() {
        fits?;
        adapters.retain(|entry| !is_stock_adapter(entry.as_ref()));
        adapters.insert(0, adapter.clone().into());
    } else if *admitted == Admitted::LevelZero && fits.is_ok() {
        adapters.push(adapter.clone().into());
    }
    environment.set_list(ADAPTERS, &adapters);
    environment.set("ZEPI_ADAPTER", adapter);
    Ok(())
}

/// For `--stock`: removes zepi's plugin and adapter, which an outer `zepi run` may have set.
fn leave_to_stock(environment: &mut Environment) -> Result<()> {
    let adapters = ADAPTERS.inherited_except(ADAPTER);
    ensure!(
        adapters.is_empty() || (adapters.iter()).any(|entry| is_stock_adapter(entry.as_ref())),
        Problem::new(
            format!(
                "{} leaves out Intel's Level Zero adapter, which --stock asks for",
                ADAPTERS.name
            ),
            "add it or unset the list"
        )
    );
    environment.set_list(ADAPTERS, &adapters);
    environment.unset("ZEPI_PLUGIN");
    environment.unset("ZEPI_ADAPTER");
    Ok(())
}

fn is_stock_adapter(path: &Path) -> bool {
    (path.file_name()).is_some_and(|name| name.as_bytes().starts_with(b"libur_adapter_level_zero"))
}

/// Returns a warning if the user's device selector lets the program choose another backend.
pub fn doubt_about_selector() -> Option<Problem> {
    if inherited(OLD_SELECTOR).is_some() {
        return Some(Problem::new(
            format!("{OLD_SELECTOR} is set, and may choose another backend"),
            "unset it",
        ));
    }
    let selector = inherited(SELECTOR)?;
    let lower_case = selector.as_bytes().to_ascii_lowercase();
    let accepted: Vec<_> = (lower_case.split(|&byte| byte == b';'))
        .filter(|term| !term.is_empty() && !term.starts_with(b"!"))
        .collect();
    if !accepted.is_empty() && accepted.iter().all(|term| term.starts_with(b"level_zero:")) {
        return None;
    }
    Some(Problem::new(
        format!(
            "{SELECTOR}={} lets the program choose a backend other than zepi",
            selector.display()
        ),
        "unset it, unless that is meant",
    ))
}

/// Selects Level Zero alone, unless the user has set a selector. A program that cannot use zepi
/// then finds no device, and does not silently run on another backend.
fn select(environment: &mut Environment) -> Admitted {
    if doubt_about_selector().is_some() {
        return Admitted::Others;
    }
    if inherited(SELECTOR).is_none() {
        environment.set(SELECTOR, ALL_OF_LEVEL_ZERO);
    }
    Admitted::LevelZero
}
