//! Gathers what `tests/gpu/run` needs into the folder that is named. `cargo xtask gpu-bundle` packs it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;
use std::{env, fs, thread};

use anyhow::{Context, Result};
use zepi_tests::harness::kernels;
use zepi_tests::sycl::{Runtime, compile_once, for_any_device};
use zepi_tests::toolchain::{built, output_of, ze_loader};

const PRODUCT: [&str; 5] = [
    "zepi",
    "libzepi_audit.so",
    "libpi_level_zero.so",
    "libur_adapter_zepi.so",
    "libze_zepi.so",
];
const RUNTIMES: [(Runtime, &str); 2] = [(Runtime::Pi, "2024.2"), (Runtime::Ur, "2025.3")];
/// The programs that `tests/gpu/run` runs with special arguments or expectations.
const SPECIAL: [&str; 5] = [
    "assertion",
    "mistakes",
    "burst_bench",
    "gpu_bench",
    "traced",
];

fn put(file: &Path, folder: &Path) -> Result<PathBuf> {
    let copy = folder.join(file.file_name().context("a file has no name")?);
    fs::create_dir_all(folder)?;
    fs::copy(file, &copy).with_context(|| format!("cannot copy {}", file.display()))?;
    Ok(copy)
}

fn put_stripped(file: &Path, folder: &Path) -> Result<()> {
    output_of(
        Command::new("strip")
            .arg("--strip-debug")
            .arg(put(file, folder)?),
    );
    Ok(())
}

/// The libraries of the runtime's installation that a program loads as it starts.
fn needs(runtime: Runtime, program: &Path) -> Vec<PathBuf> {
    let (listing, lib) = (
        output_of(runtime.command("ldd").arg(program)),
        runtime.installed("lib"),
    );
    let names = listing.lines().filter_map(|line| line.split_once(" => "));
    (names
        .map(|(name, _)| lib.join(name.trim()))
        .filter(|it| it.exists()))
    .collect()
}

fn gather_runtime(runtime: Runtime, folder: &Path) -> Result<()> {
    let tests = for_any_device(runtime);
    let waiting = Mutex::new([&tests[..], &SPECIAL].concat());
    let next = || waiting.lock().expect("no thread panics with it").pop();
    thread::scope(|scope| {
        for _ in 0..thread::available_parallelism().map_or(1, usize::from) {
            scope.spawn(|| std::iter::from_fn(next).for_each(|it| _ = compile_once(runtime, it)));
        }
    });

    let mut libraries = BTreeSet::new();
    for name in tests.iter().chain(&SPECIAL) {
        let program = compile_once(runtime, name);
        libraries.extend(needs(runtime, &program));
        put_stripped(&program, &folder.join("bin"))?;
    }
    for library in libraries {
        put_stripped(&library, &folder.join("lib"))?;
    }
    // The runtime links these into a module that needs them.
    for entry in fs::read_dir(runtime.installed("lib"))? {
        let (path, name) = entry.map(|it| (it.path(), it.file_name().display().to_string()))?;
        if name.starts_with("libsycl-fallback-") && name.ends_with(".spv") {
            put(&path, &folder.join("lib"))?;
        }
    }
    Ok(fs::write(folder.join("programs"), tests.join("\n") + "\n")?)
}

fn main() -> Result<()> {
    let root = PathBuf::from(env::args_os().nth(1).context("name a folder")?);
    for name in PRODUCT {
        put_stripped(&built(name), &root.join("zepi"))?;
    }
    for (runtime, version) in RUNTIMES {
        gather_runtime(runtime, &root.join(version))?;
    }
    put(&ze_loader(), &root.join("2024.2/lib"))?;

    let (sources, bench) = (
        Path::new(env!("CARGO_MANIFEST_DIR")).join("gpu"),
        root.join("bench"),
    );
    put(&sources.join("run"), &root)?;
    put(&sources.join("gpu_bench.cu"), &bench)?;
    put(&sources.join("gpu_bench.hpp"), &bench)?;
    put_stripped(&built("bench"), &bench)?;
    fs::rename(bench.join("bench"), bench.join("worker"))?;
    Ok(fs::write(
        bench.join("kernels.spv"),
        kernels::BENCH.spirv(),
    )?)
}
