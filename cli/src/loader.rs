//! Chooses the Level Zero loader.

use std::path::{Path, PathBuf};

use anyhow::Result;
use zepi_cache::path_in;

use crate::discover::Search;
use crate::environment::{DRIVERS, Environment};
use crate::installation::{self, DRIVER};
use crate::probe::{self, Devices};
use crate::problem::Problem;
use crate::variables;

pub const VARIABLE: &str = "ZEPI_ZE_LOADER";

/// Sets the loader that the user named, else the first found that works with zepi's driver, else
/// the first found.
///
/// If none is found, the dynamic linker searches for one as usual.
pub fn place(environment: &mut Environment, search: &Search) {
    let found = path_in(VARIABLE).map_or_else(|| search.loaders(), |named| vec![named]);
    let serves = |loader: &&PathBuf| {
        let mut trial = environment.clone();
        trial.set(VARIABLE, loader);
        matches!(fault(&trial), Ok(None))
    };
    let chosen = match &found[..] {
        [only] => Some(only),
        several => several.iter().find(serves).or(several.first()),
    };
    if let Some(loader) = chosen {
        environment.set(VARIABLE, loader);
    }
}

/// Why the loader of `environment` is not good for zepi's driver.
pub enum Fault {
    Unusable(Problem),
    /// A system driver may still work with it.
    TooOld(Problem),
}

impl Fault {
    pub fn problem(self) -> Problem {
        let (Self::Unusable(problem) | Self::TooOld(problem)) = self;
        problem
    }
}

/// `environment` with one device of the null driver, which needs nothing but a loader.
pub fn with_bare_driver(environment: &Environment) -> Result<Environment> {
    let (mut bare, driver) = (environment.clone(), installation::library(DRIVER)?);
    DRIVERS.check(&driver)?;
    variables::of_driver().for_each(|name| bare.unset(name));
    bare.set(DRIVERS.name, driver);
    bare.set("ZEPI_DRIVER", "null");
    // It would hide the device.
    bare.unset("ZE_AFFINITY_MASK");
    Ok(bare)
}

/// Checks that the loader works with zepi's driver. An old loader silently skips a driver that
/// lacks any dispatch table that the loader knows.
pub fn fault(environment: &Environment) -> Result<Option<Fault>> {
    let remedy = match path_in(VARIABLE) {
        Some(_) => format!("unset {VARIABLE}, or set it to a recent libze_loader.so.1"),
        None => "run `zepi setup`, which fetches a recent Level Zero loader".into(),
    };
    let path = environment.get(VARIABLE).map(PathBuf::from);
    let name = path
        .as_deref()
        .map_or("of the system".into(), Path::to_string_lossy);
    Ok(match probe::ask(&with_bare_driver(environment)?)? {
        Devices::Present { .. } => None,
        Devices::NoLoader(why) => Some(Fault::Unusable(Problem::new(why, remedy))),
        Devices::NoDriver(why) => anyhow::bail!(Problem::new(why, installation::REINSTALL)),
        Devices::Absent(_) => Some(Fault::TooOld(Problem::new(
            format!("the Level Zero loader {name} is too old for zepi's driver"),
            remedy,
        ))),
        Devices::Crashed(how) => Some(Fault::Unusable(Problem::new(
            format!("with the Level Zero loader {name}, {how}"),
            remedy,
        ))),
    })
}
