//! Compiles the programs of `tests/sycl`, the SYCL side of `tests/gpu`, and the memory benchmark.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Mutex, OnceLock};
use std::{env, fs, process};

use crate::toolchain::{built, installed, installed_release, mpi, onednn, output_of, ze_loader};

/// The DPC++ release that builds and runs a program.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Runtime {
    /// 2024.2, which loads the plugin.
    Pi,
    /// 2025.0, which has no compiler. That of 2024.2 builds its programs, with its headers.
    Ur2025_0,
    Ur2025_1,
    Ur2025_2,
    /// 2025.3, which loads the adapter.
    Ur,
    /// 2026.2, which does too. It has no compiler, so its programs have no kernels.
    Ur2026,
}

impl Runtime {
    /// A release with no compiler borrows that and OpenCL. Its own libraries come through an RPATH.
    pub fn installed(self, path: &str) -> PathBuf {
        match self {
            Self::Pi | Self::Ur2025_0 => installed(path),
            Self::Ur2025_1 => installed_release("2025.1", path),
            Self::Ur2025_2 => installed_release("2025.2", path),
            Self::Ur | Self::Ur2026 => installed_release("2025.3", path),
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
        if self < Self::Ur && is_x86_feature_detected!("avx2") {
            command.env("CL_CONFIG_CPU_TARGET_ARCH", "core-avx2");
        }
        // DPC++ 2024.2 has an earlier UR loader of the same name.
        let own = (self == Self::Ur2025_0).then(|| installed_release("2025.0", "lib"));
        let libraries = env::join_paths(own.into_iter().chain([self.installed("lib")]));
        (command.env("LD_LIBRARY_PATH", libraries.unwrap()))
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
        .join(match file.split('.').next() {
            Some("gpu_bench" | "patterns_bench") => "gpu",
            Some("memory_bench" | "burst_bench" | "check_bench") => "bench",
            _ => "sycl",
        })
        .join(file)
}

/// A program whose name has a suffix such as `-O0` is another build of the same source.
fn file_of(name: &str) -> String {
    format!("{}.cpp", name.split('-').next().unwrap())
}

fn compiler(runtime: Runtime, name: &str) -> Command {
    let mut icpx = runtime.command(runtime.installed("bin/icpx"));
    let file = file_of(name);
    icpx.current_dir(source(&file).parent().unwrap())
        .args(["-Wall", "-Werror", &file]);
    if runtime == Runtime::Ur2025_0 {
        let inside = |path: &str| installed_release("2025.0", path);
        icpx.arg("-isystem").arg(inside("include/sycl"));
        link(&mut icpx, inside, "-nolibsycl")
            .args(["lib/libsycl.so", "lib/libur_loader.so.0"].map(inside));
    }
    match runtime {
        Runtime::Ur2026 => link(
            &mut icpx,
            |path| installed_release("2026.2", path),
            "-lsycl",
        )
        .args(["-O0", "-DSYCL_DISABLE_FSYCL_SYCLHPP_WARNING"]),
        _ if name.ends_with("_bench") => icpx.args(["-fsycl", "-O2"]),
        _ => icpx.args(["-fsycl", "-O2", "-Xarch_host", "-O0"]),
    };
    match name {
        "kernels" | "programs" | "launch_at_exit" => {
            icpx.arg("-fsycl-device-code-split=per_kernel")
        }
        "maths" | "groups" => icpx.arg("-fp-model=precise"),
        "driver_errors" if runtime == Runtime::Ur2026 => icpx.arg("-ldl"),
        "driver_errors" => icpx.args(["-fno-sycl-id-queries-fit-in-int", "-ldl"]),
        "unusual_kernels" => {
            icpx.args(["-fp-model=precise", "-fsycl-device-code-split=per_kernel"])
        }
        "unusual_kernels-O0" => icpx.args(["-fsycl-device-code-split=per_kernel", "-g", "-O0"]),
        "sanitizer" => icpx.arg("-g"),
        "sanitizer-O0" | "virtual_functions-O0" => icpx.args(["-g", "-O0"]),
        "demo-x86" => icpx.arg("-fsycl-targets=spir64_x86_64"),
        "demo-asan" => icpx.args(["-Xarch_device", "-fsanitize=address"]),
        "memory_bench" => icpx.arg("-ldl"),
        "interop" | "recent" => icpx.arg(ze_loader()).arg("-ldl"),
        "mpi_stencil" => link(&mut icpx, mpi, "-lmpi").arg(ze_loader()),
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
        &file_of(name),
        "check.hpp",
        "cases.hpp",
        "level_zero.hpp",
        "gpu_bench.hpp",
        "patterns_bench.hpp",
    ] {
        fs::read(source(file)).unwrap().hash(&mut inputs);
    }
    let folder = built(&format!("../tmp/sycl/{runtime:?}"));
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

/// The programs that need no images, no second device and no other library. Each
/// passes when it is run with no arguments.
pub fn for_any_device(runtime: Runtime) -> Vec<&'static str> {
    let mut programs = vec![
        "buffers",
        "demo",
        "device_global",
        "fire_and_forget",
        "graphs",
        "groups",
        "interop",
        "kernel_outlives_handles",
        "kernels",
        "maths",
        "programs",
        "queries",
        "queues",
        "shared_context_queues",
        "threads_one_queue",
        "usm",
    ];
    if runtime == Runtime::Ur {
        programs.extend(["extensions", "unusual_kernels", "virtual_functions"]);
    }
    programs
}
