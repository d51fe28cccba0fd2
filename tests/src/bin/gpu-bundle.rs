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

/// Those that only the newer runtime has.
const NEWER: [&str; 3] = [
    "patterns_bench",
    "unusual_kernels-O0",
    "virtual_functions-O0",
];
/// There are so many programs of generated kernels, with so many kernels in each.
const GENERATED: [usize; 2] = [10, 100];

/// Calls `each` for the items, on all cores.
fn in_parallel<T: Send>(items: Vec<T>, each: impl Fn(T) + Sync) {
    let waiting = Mutex::new(items);
    let next = || waiting.lock().expect("no thread panics with it").pop();
    thread::scope(|scope| {
        for _ in 0..thread::available_parallelism().map_or(1, usize::from) {
            scope.spawn(|| std::iter::from_fn(next).for_each(&each));
        }
    });
}

fn generate_kernels(sources: &Path, folder: &Path) -> Result<()> {
    let ([programs, kernels], scratch) = (GENERATED, tempfile::tempdir()?);
    fs::create_dir_all(folder)?;
    let mut builds = Vec::new();
    for first in (0..programs).map(|it| it * kernels) {
        let (mut python, source) = (
            Command::new("python3"),
            scratch.path().join(format!("{first}.cpp")),
        );
        python
            .arg(sources.join("generate.py"))
            .args([first, kernels].map(|it| it.to_string()));
        fs::write(&source, output_of(&mut python))?;
        for flags in [&["-O2", "-Xarch_host", "-O0"][..], &["-O0", "-g"]] {
            let mut icpx = Runtime::Ur.command(Runtime::Ur.installed("bin/icpx"));
            icpx.args(["-fsycl", "-s"])
                .args(flags)
                .arg("-I")
                .arg(sources)
                .arg(&source);
            icpx.arg("-o")
                .arg(folder.join(format!("seeds-from-{first}{}", flags[0])));
            builds.push(icpx);
        }
    }
    in_parallel(builds, |mut icpx| _ = output_of(&mut icpx));
    Ok(())
}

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
    let newer: &[_] = if runtime == Runtime::Ur { &NEWER } else { &[] };
    let all = [&tests[..], &SPECIAL, newer].concat();
    in_parallel(all.clone(), |it| _ = compile_once(runtime, it));

    let mut libraries = BTreeSet::new();
    for name in all {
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
    generate_kernels(&sources, &root.join("generated"))?;
    for file in [
        "gpu_bench.cu",
        "gpu_bench.hpp",
        "patterns_bench.cu",
        "patterns_bench.hpp",
    ] {
        put(&sources.join(file), &bench)?;
    }
    put_stripped(&built("bench"), &bench)?;
    fs::rename(bench.join("bench"), bench.join("worker"))?;
    Ok(fs::write(
        bench.join("kernels.spv"),
        kernels::BENCH.spirv(),
    )?)
}
