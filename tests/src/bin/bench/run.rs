//! One backend on one case in one environment, and the command that starts its worker process.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fmt};

use anyhow::Result;
use zepi_tests::harness::Abi;
use zepi_tests::no_gpu;
use zepi_tests::toolchain::{CHOOSING, built, ze_loader};

use crate::backend::{Backend, Implementation};
use crate::cases::{BASELINE, Case};
use crate::environment::{Driver, Environment, Level};
use crate::files;

/// Variables with these prefixes could change what is measured, so workers do not inherit them,
/// apart from those in [`KEPT`].
const CLEARED: [&str; 6] = ["ZEPI_", "ZE_", "ZEL_", "SYCL_", "UR_", "ONEAPI_DEVICE_"];
const KEPT: [&str; 4] = ["ZEPI_TOOLCHAIN", "ZEPI_RUNTIME_", "ZEPI_ZE_", "ZEPI_CACHE"];

/// By default the stock plugins pool only device and host memory.
const POOL_SHARED_MEMORY: (&str, &str) = ("UR_L0_USM_ALLOCATOR", "1;64M;shared:2M,4,2M");

const OPENCL_TARGET: &str = "CL_CONFIG_CPU_TARGET_ARCH";

/// Without a target, the OpenCL runtime generates slow code on a processor that is newer than it.
fn opencl_target() -> Option<&'static str> {
    is_x86_feature_detected!("avx2").then_some("core-avx2")
}

#[derive(Clone, Copy)]
pub struct Run {
    pub environment: Environment,
    pub case: &'static Case,
    pub backend: &'static Backend,
    pub is_baseline: bool,
}

impl fmt::Display for Run {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} in {}, {}",
            self.work(),
            self.environment.name(),
            self.backend.name
        )
    }
}

impl Run {
    fn work(&self) -> String {
        let ending = if self.is_baseline { BASELINE } else { "" };
        format!("{}{ending}", self.case.name)
    }

    fn abi(&self) -> Abi {
        self.backend.abi.unwrap_or_default()
    }

    /// The PI plugin or UR adapter that is measured.
    pub fn plugin(&self) -> PathBuf {
        let (abi, pi) = (self.abi(), "libpi_level_zero.so");
        let [ours, stock] = match abi {
            Abi::Pi => [pi; 2],
            _ => ["libur_adapter_zepi.so", "libur_adapter_level_zero.so.0"],
        };
        match self.backend.implementation {
            Implementation::Zepi => built(ours),
            Implementation::StockV2 => abi.installed("lib/libur_adapter_level_zero_v2.so.0"),
            _ => abi.installed("lib").join(stock),
        }
    }

    /// The `zepi run` command line that gives a SYCL program this run's plugin and driver.
    fn under_zepi_run(&self) -> Vec<OsString> {
        let driver = match self.environment.driver {
            Driver::Null | Driver::Intel => "null",
            Driver::System => "system",
            Driver::Cpu => "cpu",
        };
        let mut words = vec![
            built("zepi").into(),
            "run".into(),
            "--driver".into(),
            driver.into(),
        ];
        words.extend(
            self.backend
                .implementation
                .is_stock()
                .then(|| "--stock".into()),
        );
        words.push("--".into());
        words
    }

    /// `tool` is the command line of a program that the worker runs under, or empty.
    pub fn command(&self, tool: &[OsString]) -> Result<Command> {
        let (abi, implementation, Environment { level, driver }) =
            (self.abi(), self.backend.implementation, self.environment);
        let mut words = Vec::new();
        if level == Level::Sycl && implementation != Implementation::OpenCl {
            words.extend(self.under_zepi_run());
        }
        if driver == Driver::Intel {
            words.extend(no_gpu::launcher("bmg", &abi.installed("lib"))?);
        }
        words.extend_from_slice(tool);
        match level {
            Level::Sycl => words.push(files::sycl_program(abi)?.into()),
            Level::Abi => words.extend([
                env::current_exe()?.into(),
                "--worker".into(),
                (self.backend.abi.map_or("raw".into(), |it| it.to_string())).into(),
                self.plugin().into(),
                files::kernels()?.into(),
            ]),
        }

        let mut command = Command::new(&words[0]);
        command.args(&words[1..]).arg(self.work());
        let among = |name: &str, starts: &[&str]| starts.iter().any(|it| name.starts_with(it));
        for name in env::vars_os().filter_map(|(name, _)| name.into_string().ok()) {
            let is_choice = driver == Driver::System && among(&name, &CHOOSING);
            if among(&name, &CLEARED) && !among(&name, &KEPT) && !is_choice {
                command.env_remove(name);
            }
        }
        command.env("LD_LIBRARY_PATH", library_path(abi)?);
        command.env("OCL_ICD_VENDORS", abi.installed("etc/OpenCL/vendors"));
        command.envs(self.backend.variables.iter().copied());
        match implementation {
            Implementation::Stock => command.env("SYCL_UR_USE_LEVEL_ZERO_V2", "0"),
            Implementation::StockV2 => command.env("SYCL_UR_USE_LEVEL_ZERO_V2", "1"),
            Implementation::OpenCl => command.env("ONEAPI_DEVICE_SELECTOR", "opencl:cpu"),
            _ => &mut command,
        };
        if implementation.is_stock() && self.case.name == "usm-shared" {
            command.envs([POOL_SHARED_MEMORY]);
        }
        if driver == Driver::Cpu && env::var_os(OPENCL_TARGET).is_none() {
            command.envs(opencl_target().map(|it| (OPENCL_TARGET, it)));
        }
        if level == Level::Abi && abi != Abi::Pi {
            // No SYCL runtime is loaded, so the adapter cannot detect its version.
            command.env("ZEPI_UR_RUNTIME", abi.to_string());
        }
        if (level, driver) == (Level::Abi, Driver::Null) {
            command.env("ZE_ENABLE_ALT_DRIVERS", built("libze_zepi.so"));
            command.env("ZEPI_DRIVER", "null");
        }
        Ok(command)
    }
}

/// The runtime's libraries, and then the loader's, since 2026.2 brings none.
fn library_path(abi: Abi) -> Result<OsString> {
    let loader = ze_loader();
    let folders = [
        &abi.installed("lib"),
        loader.parent().unwrap_or(Path::new("/")),
    ];
    Ok(env::join_paths(folders)?)
}
