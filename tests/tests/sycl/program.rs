//! Runs the programs of `tests/sycl` under `zepi run`.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::path::Path;
use std::process::{Command, ExitStatus, Stdio};
use std::time::Duration;

use wait_timeout::ChildExt;
use zepi_tests::no_gpu;
pub use zepi_tests::sycl::{Runtime, compile_once};
use zepi_tests::toolchain::{built, installed_release};

/// The status of `zepi run` for a program that succeeds, but has findings.
pub const HAD_FINDINGS: i32 = 123;

const TIME_LIMIT: Duration = Duration::from_secs(180);

/// Makes both backends' devices visible. `zepi run` warns of it.
const BOTH_BACKENDS: &str = "level_zero:*;opencl:*";

/// What the OpenCL runtime of 2024.2 prints on a processor that is newer than itself.
const OPENCL_NOISE: &str = "SYCL CPU RT Warning: Unknown host CPU.\n";

/// One run of a program on the `cpu` driver, being set up.
pub struct Run {
    runtime: Runtime,
    name: &'static str,
    zepi: Command,
    stock: bool,
    /// The words before the program on its command line, which replace the driver.
    launcher: Vec<OsString>,
    cases: Vec<&'static str>,
}

/// A run that has ended.
pub struct Ended {
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
    /// How the line that names the expected platform starts.
    platform: &'static str,
    /// How to repeat it.
    command: String,
}

impl Run {
    pub fn of(runtime: Runtime, name: &'static str) -> Self {
        Self::on_driver("cpu", runtime, name)
    }

    pub fn on_driver(driver: &str, runtime: Runtime, name: &'static str) -> Self {
        let mut zepi = runtime.command(built("zepi"));
        zepi.args(["run", "--driver", driver]);
        Self {
            runtime,
            name,
            zepi,
            stock: false,
            launcher: Vec::new(),
            cases: Vec::new(),
        }
    }

    pub fn program(&self) -> (Runtime, &'static str) {
        (self.runtime, self.name)
    }

    pub fn stock(mut self) -> Self {
        self.stock = true;
        self.options(&["--stock"])
    }

    /// On Intel's driver with no GPU, where no kernel runs. Ask `no_gpu::is_missing` first.
    pub fn on_intel(mut self, product: &'static str) -> Self {
        let libraries = match self.runtime {
            Runtime::Ur2026 => installed_release("2026.2", "lib"),
            other => other.installed("lib"),
        };
        self.launcher = no_gpu::launcher(product, &libraries).unwrap();
        self
    }

    /// With a library of `mock_drivers` around zepi's driver.
    pub fn wrapped_by(mut self, driver: &Path) -> Self {
        let assignment =
            OsString::from_iter(["ZE_ENABLE_ALT_DRIVERS=".as_ref(), driver.as_os_str()]);
        self.launcher = vec!["env".into(), assignment];
        self
    }

    /// Has the runtime load its OpenCL adapter too.
    pub fn beside_opencl(self) -> Self {
        self.with("ONEAPI_DEVICE_SELECTOR", BOTH_BACKENDS)
    }

    pub fn options(mut self, options: &[&str]) -> Self {
        self.zepi.args(options);
        self
    }

    pub fn with(mut self, variable: &str, value: impl AsRef<OsStr>) -> Self {
        self.zepi.env(variable, value);
        self
    }

    /// Runs only this case, and others named the same way.
    pub fn case(mut self, name: &'static str) -> Self {
        self.cases.push(name);
        self
    }

    pub fn end(mut self) -> Ended {
        // The working folder also takes any core dump.
        let scratch = tempfile::tempdir().unwrap();
        let [stdout, stderr] = ["stdout", "stderr"].map(|name| scratch.path().join(name));
        self.zepi
            .arg("--")
            .args(&self.launcher)
            .arg(compile_once(self.runtime, self.name))
            .args(&self.cases);
        let command = format!("{:?}", self.zepi);
        let mut child = (self.zepi.current_dir(&scratch).stdin(Stdio::null()))
            .stdout(File::create(&stdout).unwrap())
            .stderr(File::create(&stderr).unwrap())
            .spawn()
            .unwrap();
        if child.wait_timeout(TIME_LIMIT).unwrap().is_none() {
            eprintln!("killed after {TIME_LIMIT:?}");
            child.kill().unwrap();
        }
        let text = |path| String::from_utf8_lossy(&fs::read(path).unwrap()).into_owned();
        let warning = format!(
            "zepi: ONEAPI_DEVICE_SELECTOR={BOTH_BACKENDS} lets the program choose a backend \
             other than zepi\n"
        );
        Ended {
            status: child.wait().unwrap(),
            stdout: text(stdout),
            stderr: (text(stderr).replacen(&warning, "", 1)).replace(OPENCL_NOISE, ""),
            platform: match (self.stock, self.runtime) {
                (false, _) => "platform: zepi",
                (true, Runtime::Pi) => "platform: Intel(R) Level-Zero",
                (true, _) => "platform: Intel(R) oneAPI Unified Runtime over Level-Zero",
            },
            command,
        }
    }

    /// Checks that the program passes, and that neither the plugin nor the driver complains.
    #[track_caller]
    pub fn passes(self) -> Ended {
        let ended = self.end();
        ended.expect_pass();
        ended.expect(ended.stderr.is_empty(), "nothing on stderr");
        ended
    }

    /// As [`Run::passes`], with the loader checking parameters and counting leaks.
    #[track_caller]
    pub fn passes_validation(self) {
        let switches = [
            "ZE_ENABLE_VALIDATION_LAYER",
            "ZE_ENABLE_PARAMETER_VALIDATION",
            "ZEL_ENABLE_BASIC_LEAK_CHECKER",
        ];
        let ended = switches
            .iter()
            .fold(self, |run, name| run.with(name, "1"))
            .end();
        ended.expect_pass();
        let mut lines = ended.stderr.lines();
        ended.expect(
            lines
                .next()
                .is_some_and(|line| line.starts_with("Check balance")),
            "the loader's table of calls",
        );
        let is_balanced = |line: &str| {
            (line.contains(" = ") || line.starts_with("---")) && !line.contains("LEAK")
        };
        ended.expect(
            lines.all(is_balanced),
            "nothing on stderr but balanced calls",
        );
    }

    /// Checks that the program passes with `ZEPI_LOG=trace`, and gives the functions called, in order.
    #[track_caller]
    pub fn traced_calls(self) -> Vec<String> {
        let ended = self.with("ZEPI_LOG", "trace").end();
        ended.expect_pass();
        (ended.stderr.lines())
            .filter_map(|line| line.split_once('(')?.0.rsplit(' ').next())
            .map(String::from)
            .collect()
    }
}

impl Ended {
    #[track_caller]
    pub fn expect(&self, holds: bool, what: &str) {
        let lines: Vec<_> = self.stderr.lines().collect();
        let stderr = lines[lines.len().saturating_sub(40)..].join("\n");
        assert!(
            holds,
            "expected {what}\n{}\n{}\n--- stdout\n{}--- end of stderr\n{stderr}",
            self.command, self.status, self.stdout
        );
    }

    pub fn printed(&self, start: &str) -> bool {
        self.stdout.lines().any(|line| line.starts_with(start))
    }

    /// Checks that the program itself passed, and gives the rule of each finding.
    #[track_caller]
    pub fn expect_pass_but_for_findings(&self) -> Vec<&str> {
        let rules: Vec<_> = (self.stderr.lines())
            .filter_map(|line| line.strip_prefix("zepi check: ")?.split(':').next())
            .collect();
        self.expect_status(if rules.is_empty() { 0 } else { HAD_FINDINGS });
        rules
    }

    #[track_caller]
    fn expect_pass(&self) {
        self.expect_status(0);
    }

    #[track_caller]
    fn expect_status(&self, status: i32) {
        self.expect(
            self.status.code() == Some(status) && self.printed("ok"),
            "a pass",
        );
        self.expect(self.printed(self.platform), self.platform);
        self.expect(self.printed("device: zepi"), "a device of zepi's driver");
    }
}
