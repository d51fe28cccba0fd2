//! Checks the system's Level Zero drivers, loading each one by itself.

use std::path::{Path, PathBuf};

use super::devices::LEFT_OUT;
use super::findings::{Findings, Status, Step};
use super::probes::{Probe, run_probe};
use crate::discover::Search;
use crate::environment::{DRIVERS, Environment, inherited};
use crate::installation::DRIVER;
use crate::problem::Problem;

/// The GPU drivers that the loader looks for.
const OF_INTEL: [&str; 2] = ["libze_intel_gpu.so.1", "libze_intel_gpu_legacy1.so.1"];
const INSTALL: &str = "install Intel's GPU driver (libze-intel-gpu1 or intel-level-zero), or use \
                       `--driver cpu`";

/// What the doctor's earlier steps have found.
pub struct Situation {
    pub has_loader: bool,
    pub has_device: bool,
    pub has_intel_gpu: bool,
    /// The status to give a problem that hides the system's devices: a warning or a failure.
    pub weight: Status,
}

pub fn check(
    system: &Environment,
    search: &Search,
    situation: &Situation,
    findings: &mut Findings,
) {
    let named = DRIVERS.inherited_except(DRIVER);
    let is_named = !named.is_empty();
    let drivers: Vec<PathBuf> = match is_named {
        true => named.into_iter().map(PathBuf::from).collect(),
        // The dynamic linker takes the first of each name.
        false => (OF_INTEL.iter())
            .filter_map(|name| search.files(&[name]).into_iter().next())
            .collect(),
    };
    if drivers.is_empty() {
        let none = "no system driver is installed";
        if situation.has_device {
            findings.ok(Step::Driver, "the loader has found a system driver");
        } else if situation.has_intel_gpu || situation.weight == Status::Failed {
            findings.note(Step::Driver, situation.weight, Problem::new(none, INSTALL));
        } else {
            findings.skip(Step::Driver, none);
        }
    }
    for driver in drivers {
        let path = driver.display();
        if let Err(why) = run_probe(system, Probe::Driver, Some(&driver)).lines {
            let why = why.strip_prefix(&format!("{path}: ")).unwrap_or(&why);
            let remedy = match is_named {
                true => format!(
                    "install it with all that it needs, or take it out of {}",
                    DRIVERS.name
                ),
                false => "install its package again, with all that it depends on".into(),
            };
            let problem = Problem::new(format!("{path} does not load: {why}"), remedy);
            findings.note(Step::Driver, situation.weight, problem);
        } else if !situation.has_loader {
            findings.skip(Step::Driver, format!("{path} loads, but needs a loader"));
        } else {
            match count_devices(system, &driver) {
                Ok(count) if situation.has_device => {
                    findings.ok(Step::Driver, format!("{path} has {count} device(s)"));
                }
                Ok(_) => {
                    let problem = Problem::new(
                        format!("{path} has a device, but the loader does not get to it"),
                        format!("set {} to it alone", DRIVERS.name),
                    );
                    findings.note(Step::Driver, situation.weight, problem);
                }
                Err(problem) => findings.note(Step::Driver, situation.weight, problem),
            }
        }
    }
}

/// Returns the number of the driver's devices. Having none is an error.
fn count_devices(system: &Environment, driver: &Path) -> Result<usize, Problem> {
    let (mut alone, path) = (system.clone(), driver.display());
    alone.set(DRIVERS.name, driver);
    let answer = run_probe(&alone, Probe::Devices, None);
    let update = "update the driver, or use `--driver cpu`";
    let said = Some(answer.said).filter(|said| !said.is_empty());
    let said = said.map_or(String::new(), |said| format!(" ({said})"));
    match answer.lines {
        Err(why) => Err(Problem::new(format!("{path} fails: {why}{said}"), update)),
        Ok(devices) if devices.is_empty() => Err(Problem::new(
            format!("{path} loads, but finds no device{said}"),
            match inherited("ZE_AFFINITY_MASK") {
                Some(_) => "unset ZE_AFFINITY_MASK, which hides devices".into(),
                None => format!("see to the render node; if that is in order, {update}"),
            },
        )),
        Ok(lines) => Ok(lines.iter().filter(|it| !it.contains(LEFT_OUT)).count()),
    }
}
