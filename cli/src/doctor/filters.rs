//! Checks the allow-list and the device selector, the two filters with which a SYCL runtime hides
//! devices.
//!
//! Neither is parsed here. If the runtime shows no device, it is asked again with each filter
//! removed in turn.

use std::path::Path;

use zepi_cache::path_in;

use super::findings::{Findings, Status, Step};
use super::platforms::NO_PLATFORM;
use super::probes::{Probe, run_probe};
use crate::backend::{self, ALL_OF_LEVEL_ZERO, OLD_SELECTOR, SELECTOR};
use crate::environment::{Environment, inherited};
use crate::problem::Problem;
use crate::setup::ALLOW_LIST;

/// Why `runtime` shows no Level Zero platform, with the text of its exception if it threw one.
pub fn platform_error(runtime: &Path, environment: &Environment) -> Option<String> {
    let result = run_probe(environment, Probe::Platform, Some(runtime));
    let why = result.lines.err()?;
    let lines = || result.said.lines();
    let ours = lines().find_map(|line| line.strip_prefix("zepi: "));
    let thrown = lines().find_map(|line| Some(line.split_once("what():")?.1.trim()));
    Some(ours.or(thrown).map_or(why, String::from))
}

fn without_selector(environment: &Environment) -> Environment {
    let mut environment = environment.clone();
    environment.set(SELECTOR, ALL_OF_LEVEL_ZERO);
    environment.unset(OLD_SELECTOR);
    environment
}

fn without_allow_list(environment: &Environment) -> Environment {
    let mut environment = environment.clone();
    environment.set(ALLOW_LIST, "");
    environment
}

pub fn lifted(environment: &Environment) -> Environment {
    without_selector(&without_allow_list(environment))
}

/// `environment` is one in which Level Zero has a device.
pub fn check(runtime: &Path, environment: &Environment, findings: &mut Findings) {
    let platform_error = |environment: &Environment| platform_error(runtime, environment);
    let (mut of_list, mut of_selector) = (None, None);
    if let Some(of_both) = platform_error(environment) {
        if let Some(why) = platform_error(&lifted(environment)) {
            let cause = format!("the runtime does not accept the driver's devices: {why}");
            let remedy = "run the program with ZEPI_LOG=debug, or try `--driver cpu`";
            return findings.fail(Step::Runtime, Problem::new(cause, remedy));
        }
        of_list = platform_error(&without_selector(environment));
        of_selector = platform_error(&without_allow_list(environment));
        if of_list.is_none() {
            // The allow-list alone leaves a device, so the selector must be hiding that one.
            of_selector.get_or_insert(of_both);
        }
    }

    match of_list {
        Some(why) => findings.fail(Step::AllowList, list_problem(runtime, &why)),
        None => findings.ok(Step::AllowList, "leaves a device of zepi"),
    }
    let name = (environment.get(SELECTOR)).map_or(OLD_SELECTOR, |_| SELECTOR);
    let value = environment.get(name).unwrap_or_default();
    let selector = format!("{name}={}", value.display());
    match (of_selector, backend::doubt_about_selector()) {
        (Some(why), _) => {
            let remedy = format!("unset it, or set it to '{ALL_OF_LEVEL_ZERO}'");
            findings.fail(Step::Selector, Problem::new(cause(&selector, &why), remedy));
        }
        (None, Some(doubt)) => findings.note(Step::Selector, Status::Warning, doubt),
        (None, None) => findings.ok(Step::Selector, selector),
    }
}

fn cause(filter: &str, why: &str) -> String {
    match why {
        NO_PLATFORM => format!("{filter} hides every device of zepi"),
        _ => format!("the runtime refuses {filter}: {why}"),
    }
}

fn list_problem(runtime: &Path, why: &str) -> Problem {
    if let Some(list) = inherited(ALLOW_LIST) {
        let filter = format!("{ALLOW_LIST}={}", list.display());
        return Problem::new(cause(&filter, why), "unset it");
    }
    let file = path_in("SYCL_CONFIG_FILE_NAME").unwrap_or(runtime.with_file_name("sycl.conf"));
    Problem::new(
        cause(&format!("the allow-list in {}", file.display()), why),
        format!("override it with an empty one: export {ALLOW_LIST}="),
    )
}
