//! Compiles the programs of `tests/sycl` and runs them under `zepi run`.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;
use std::{env, process};

use wait_timeout::ChildExt;
use zepi_tests::toolchain::{
    built, installed, installed_2025_3, installed_2026_2, mpi, onednn, output_of, ze_loader,
};

const TIME_LIMIT: Duration = Duration::from_secs(180);

/// Makes both backends' devices visible. `zepi run` warns of it.
const BOTH_BACKENDS: &str = "level_zero:*;opencl:*";

/// What the OpenCL runtime of 2024.2 prints on a processor that is newer than itself.
const OPENCL_NOISE: &str = "SYCL CPU RT Warning: Unknown host CPU.\n";

/// The DPC++ release that builds and runs a program.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Runtime {
    /// 2024.2, which loads the plugin.
    Pi,
    /// 2025.3, which loads the adapter.
    Ur,
    /// 2026.2, which does too. It has no compiler, so its programs have no kernels.
    Ur2026,
}

impl Runtime {
    /// 2026.2 borrows the compiler and OpenCL of 2025.3. Its own libraries come through an RPATH.
    fn installed(self, path: &str) -> PathBuf {
        match self {
            Self::Pi => installed(path),
            Self::Ur | Self::Ur2026 => installed_2025_3(path),
        }
    }

    /// `program`, with this release's libraries and settings in place of the inherited ones.
    pub fn command(self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        for (variable, _) in env::vars_os() {
            let text = variable.to_string_lossy();
            let families = ["ZEPI_", "ZE_", "SYCL_", "UR_", "ONEAPI_DEVICE_"];
            if text != "ZEPI_ZE_LOADER" && families.iter().any(|it| text.starts_with(it)) {
                command.env_remove(variable);
            }
        }
        // On a processor that it does not know, the older OpenCL runtime miscompiles calls to `exp`.
        if self == Self::Pi && is_x86_feature_detected!("avx2") {
            command.env("CL_CONFIG_CPU_TARGET_ARCH", "core-avx2");
        }
        (command.env("LD_LIBRARY_PATH", self.installed("lib")))
            .env("OCL_ICD_VENDORS", self.installed("etc/OpenCL/vendors"))
            .env(
                "ICPXCFG",
                self.installed("bin/x86_64-conda-linux-gnu-icpx.cfg"),
            );
        command
    }
}

fn source(file: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("sycl")
        .join(file)
}

fn compiler(runtime: Runtime, name: &str) -> Command {
    let mut icpx = runtime.command(runtime.installed("bin/icpx"));
    icpx.args(["-Wall", "-Werror"])
        .arg(source(&format!("{name}.cpp")));
    match runtime {
        Runtime::Ur2026 => link(&mut icpx, installed_2026_2, "-lsycl")
            .args(["-O0", "-DSYCL_DISABLE_FSYCL_SYCLHPP_WARNING"]),
        _ => icpx.args(["-fsycl", "-O2", "-Xarch_host", "-O0"]),
    };
    match name {
        "kernels" | "programs" => icpx.arg("-fsycl-device-code-split=per_kernel"),
        "interop" => icpx.arg(ze_loader()).arg("-ldl"),
        "mpi_stencil" => link(&mut icpx, mpi, "-lmpi"),
        "onednn_softmax" => link(&mut icpx, onednn, "-ldnnl"),
        _ => &mut icpx,
    };
    icpx
}

/// Adds a library from the installation that `inside` gives the paths of.
fn link<'a>(icpx: &'a mut Command, inside: fn(&str) -> PathBuf, flag: &str) -> &'a mut Command {
    icpx.arg("-isystem").arg(inside("include"));
    icpx.arg("-L").arg(inside("lib")).arg(flag);
    icpx.args(["-Xlinker", "-rpath", "-Xlinker"])
        .arg(inside("lib"))
}

/// Compiles a program, unless its source, the headers and the command are as they were last time.
fn compile(runtime: Runtime, name: &str) -> PathBuf {
    let mut icpx = compiler(runtime, name);
    let mut inputs = DefaultHasher::new();
    (icpx.get_program(), Vec::from_iter(icpx.get_args())).hash(&mut inputs);
    for file in [
        &format!("{name}.cpp"),
        "check.hpp",
        "cases.hpp",
        "level_zero.hpp",
    ] {
        fs::read(source(file)).unwrap().hash(&mut inputs);
    }
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("sycl/{runtime:?}"));
    let (program, stamp) = (folder.join(name), folder.join(format!("{name}.inputs")));
    let inputs = inputs.finish().to_string();
    if !program.exists() || fs::read_to_string(&stamp).ok().as_ref() != Some(&inputs) {
        fs::create_dir_all(&folder).unwrap();
        let unfinished = folder.join(format!("{name}.{}", process::id()));
        output_of(icpx.arg("-o").arg(&unfinished));
        fs::rename(unfinished, &program).unwrap();
        fs::write(stamp, inputs).unwrap();
    }
    program
}

pub fn compile_once(runtime: Runtime, name: &'static str) -> PathBuf {
    type Programs = BTreeMap<(Runtime, &'static str), Arc<OnceLock<PathBuf>>>;
    static PROGRAMS: Mutex<Programs> = Mutex::new(BTreeMap::new());
    let program = (PROGRAMS.lock().unwrap().entry((runtime, name)).or_default()).clone();
    program.get_or_init(|| compile(runtime, name)).clone()
}

/// One run of a program on the `cpu` driver, being set up.
pub struct Run {
    runtime: Runtime,
    name: &'static str,
    zepi: Command,
    stock: bool,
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
        let mut zepi = runtime.command(built("zepi"));
        zepi.args(["run", "--driver", "cpu"]);
        Self {
            runtime,
            name,
            zepi,
            stock: false,
            cases: Vec::new(),
        }
    }

    pub fn stock(mut self) -> Self {
        self.stock = true;
        self.options(&["--stock"])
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

    #[track_caller]
    fn expect_pass(&self) {
        self.expect(self.status.success() && self.printed("ok"), "a pass");
        self.expect(self.printed(self.platform), self.platform);
        self.expect(self.printed("device: zepi"), "a device of zepi's driver");
    }
}
