//! `zepi doctor`: checks each step from the SYCL runtime to a running kernel, and says what to do
//! about each one that fails.
//!
//! It prepares the environment with the same code as `zepi run`, so both find and choose the same
//! libraries.

mod devices;
mod drivers;
mod filters;
mod findings;
mod platforms;
pub mod probes;
mod render_nodes;
mod runtime;

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use clap::{Args, ValueHint, value_parser};

use self::drivers::Situation;
use self::findings::{Findings, Status, Step};
use self::probes::{Probe, run_probe};
use crate::device_code::DeviceCode;
use crate::discover::Search;
use crate::environment::{Environment, OPENCL_RUNTIMES};
use crate::installation::{self, LIBRARIES};
use crate::loader::{self, Fault};
use crate::options::{Driver, Options, spelling};
use crate::parse::Normalized;
use crate::probe::{self, Devices};
use crate::problem::Problem;
use crate::setup::{self, Cause, Own};
use crate::{child, opencl, program, variables};

#[derive(Args)]
pub struct Doctor {
    /// Print the findings as JSON
    #[arg(long)]
    json: bool,

    /// How long each trial may take
    #[arg(long, value_name = "SECONDS", default_value = "60")]
    #[arg(value_parser = Normalized(value_parser!(u64).range(1..)))]
    timeout: u64,

    /// The folder that has `dev` and `sys`, for tests
    #[arg(long, default_value = "/", hide = true)]
    root: PathBuf,

    /// A program whose SYCL runtime is to be examined; it is not run
    #[arg(value_hint = ValueHint::CommandName)]
    program: Option<OsString>,

    #[command(
        flatten,
        next_help_heading = "Options of `zepi run`, for the set-up to examine"
    )]
    options: Options,

    #[arg(skip)]
    code: DeviceCode,
}

impl Doctor {
    pub fn run(mut self) -> Result<ExitCode> {
        if let Some(Ok(path)) = self.program.as_deref().map(program::find) {
            self.code = DeviceCode::of(&path);
            self.code.adapt(&mut self.options);
        }
        child::limit_to(Duration::from_secs(self.timeout));
        let mut findings = Findings::default();
        if let Err(error) = self.walk(&mut findings) {
            findings.fail_with(Step::Zepi, error);
        }
        for step in [
            Step::Runtime,
            Step::AllowList,
            Step::Selector,
            Step::Device,
            Step::Kernel,
        ] {
            if !findings.has(step) {
                findings.skip(step, "not tried, for want of another step");
            }
        }
        let report = if self.json {
            findings.json()
        } else {
            findings.table()
        };
        (io::stdout().write_all(report.as_bytes())).context("cannot print the findings")?;
        Ok(ExitCode::from(u8::from(findings.failures() > 0)))
    }

    /// Runs all steps. An error means that zepi's own installation or options are wrong, so that
    /// nothing further can be checked.
    fn walk(&self, findings: &mut Findings) -> Result<()> {
        for problem in variables::misspelt() {
            findings.note(Step::Variables, Status::Warning, problem);
        }
        let program = self.program.as_ref().and_then(|name| {
            let remedy = "give its path, as in `zepi doctor ./app`";
            (program::find(name).map_err(|why| anyhow!(Problem::new(why.to_string(), remedy))))
                .and_then(|path| program::check_unprivileged(&path).map(|()| path))
                .map_err(|error| findings.fail_with(Step::Program, error))
                .ok()
        });
        let search = Search::new(program.as_deref());
        let base = setup::without_driver(&self.options, &search)?;
        check_installation(&base)?;
        let fault = loader::fault(&base)?;
        let folder = installation::folder()?;
        let version = env!("CARGO_PKG_VERSION");
        findings.ok(
            Step::Zepi,
            format!("{version}, with its libraries in {}", folder.display()),
        );

        let serves_own_driver = fault.is_none();
        let chosen = self.choose_driver(&base, &search, fault, findings)?;
        if !findings.has(Step::Program)
            && let Some(runtime) = runtime::find(program.as_deref(), &search, findings)
            && runtime::check(&runtime, &base, serves_own_driver, findings)
            && let Some(environment) = &chosen
        {
            filters::check(&runtime, environment, findings);
        }
        if let Some(environment) = chosen {
            if let Some(problem) = self.code.problem(&environment) {
                findings.fail(Step::Program, problem);
            }
            check_devices(&environment, findings);
        }
        Ok(())
    }

    /// Reports the loader and the drivers. Returns the set-up of `zepi run`, if it has a device.
    fn choose_driver(
        &self,
        base: &Environment,
        search: &Search,
        fault: Option<Fault>,
        findings: &mut Findings,
    ) -> Result<Option<Environment>> {
        let has_loader = !matches!(fault, Some(Fault::Unusable(_)));
        let insists_on_system = self.options.driver == Driver::System;
        let system = match self.options.allows_system_driver() {
            true => self.try_system(base, search, has_loader, findings)?,
            false => None,
        };
        let needs_own_driver = system.is_none() && !insists_on_system;
        let serves_own_driver = fault.is_none();
        match fault {
            None => findings.ok(Step::Loader, real_path(base, loader::VARIABLE)),
            Some(Fault::TooOld(problem)) if !needs_own_driver => {
                findings.note(Step::Loader, Status::Warning, problem);
            }
            Some(fault) => findings.fail(Step::Loader, fault.problem()),
        }
        if !needs_own_driver {
            findings.skip(Step::Opencl, "only the cpu driver needs it");
            return Ok(system);
        }
        if !serves_own_driver {
            findings.skip(Step::Opencl, "not tried, for want of a loader");
            return Ok(None);
        }
        self.try_own_driver(base.clone(), search, findings)
    }

    fn try_system(
        &self,
        base: &Environment,
        search: &Search,
        has_loader: bool,
        findings: &mut Findings,
    ) -> Result<Option<Environment>> {
        let system = setup::with_system_drivers(base.clone());
        let devices = probe::ask(&system)?;
        let has_device = matches!(devices, Devices::Present { .. });
        // `--driver auto` falls back to the cpu driver, so a failure is fatal only if the system's
        // driver hangs.
        let is_fatal = self.options.driver == Driver::System || devices.why().contains(child::HUNG);
        let weight = match is_fatal && !has_device {
            true => Status::Failed,
            false => Status::Warning,
        };
        let situation = Situation {
            has_loader,
            has_device,
            has_intel_gpu: render_nodes::check(&self.root, weight, findings),
            weight,
        };
        drivers::check(&system, search, &situation, findings);
        Ok(has_device.then_some(system))
    }

    fn try_own_driver(
        &self,
        mut environment: Environment,
        search: &Search,
        findings: &mut Findings,
    ) -> Result<Option<Environment>> {
        let Own {
            driver,
            devices,
            passed_over,
        } = setup::place_own_driver(&mut environment, &self.options, search)?;
        let mut note = |driver, devices, status| {
            let (cause, problem) = setup::diagnose(driver, devices);
            let step = match cause {
                Cause::OpenCl => Step::Opencl,
                Cause::Nvrtc => Step::Nvrtc,
                Cause::Gpu | Cause::Setting => Step::Driver,
            };
            findings.note(step, status, problem);
        };
        if let Some(devices) = &passed_over {
            note(Driver::Cuda, devices, Status::Warning);
        }
        if !matches!(devices, Devices::Present { .. }) {
            note(driver, &devices, Status::Failed);
            return Ok(None);
        }
        findings.ok(Step::Driver, format!("zepi's {} driver", spelling(driver)));
        if driver == Driver::Null {
            findings.skip(Step::Opencl, "only the cpu driver needs it");
            findings.skip(Step::Kernel, "the null driver runs none");
        } else if driver == Driver::Cuda {
            findings.ok(
                Step::Nvrtc,
                real_path(&environment, zepi_translator::nvrtc::VARIABLE),
            );
            findings.skip(Step::Opencl, "only the cpu driver needs it");
        } else {
            let variable = opencl::users_choice().unwrap_or(OPENCL_RUNTIMES.name);
            let target = environment.get(opencl::TARGET);
            let target = target.map(|it| format!(", compiling for {}", it.display()));
            let runtime = real_path(&environment, variable);
            findings.ok(Step::Opencl, runtime + &target.unwrap_or_default());
        }
        Ok(Some(environment))
    }
}

/// The file that `variable` names. Its real name often shows the version.
fn real_path(environment: &Environment, variable: &str) -> String {
    let is_own =
        |it: &OsString| installation::library(installation::DRIVER).is_ok_and(|own| own == *it);
    let Some(path) = environment.get(variable).filter(|it| !is_own(it)) else {
        return "the system's".into();
    };
    let path = std::env::split_paths(&path).next().unwrap_or_default();
    path.canonicalize().unwrap_or(path).display().to_string()
}

fn check_installation(base: &Environment) -> Result<()> {
    for name in LIBRARIES {
        installation::library(name)?;
    }
    let result = run_probe(base, Probe::FrontEnds, None);
    let with_words = |why| anyhow!("{why} {}", result.said);
    result.lines.map(drop).map_err(with_words)
}

fn check_devices(environment: &Environment, findings: &mut Findings) {
    let driver = environment.get("ZEPI_DRIVER").unwrap_or_default();
    let remedy = match driver.to_str() {
        Some("system" | "cuda") => {
            "update the GPU's driver and look in `dmesg`, or use `--driver cpu`".into()
        }
        _ => format!(
            "check the driver's ZEPI_ variables and {}, or name another OpenCL runtime in {}",
            opencl::TARGET,
            OPENCL_RUNTIMES.name
        ),
    };
    let mut report = |step, probe, failure| {
        if findings.has(step) {
            return;
        }
        let result = run_probe(environment, probe, None);
        match result.lines {
            Ok(lines) => {
                for line in lines {
                    match line.contains(devices::LEFT_OUT) {
                        true => findings.note(step, Status::Warning, Problem::new(line, &remedy)),
                        false => findings.ok(step, line),
                    }
                }
            }
            Err(why) => {
                let last_words = result
                    .said
                    .lines()
                    .rfind(|it| !it.contains(opencl::UNKNOWN_PROCESSOR));
                let last_words = last_words.map_or(String::new(), |it| format!(" ({it})"));
                findings.fail(
                    step,
                    Problem::new(format!("{failure}: {why}{last_words}"), &remedy),
                );
            }
        }
    };
    report(Step::Device, Probe::Devices, "the devices cannot be listed");
    report(Step::Kernel, Probe::Kernel, "a small kernel fails");
}
