//! `cargo xtask`: sets up the tools that zepi is tested with, and runs what needs them.

mod bench;
mod cargo;
mod conform;
mod debian;
mod dist;
mod gpu_bundle;
mod headers;
mod imports;
mod intel_driver;
mod libraries;
mod process;
mod pypi;
mod python;
mod releases;
mod tasks;
mod toolchain;
mod workspace;

use std::env;
use std::ffi::OsString;
use std::process::ExitCode;

use anyhow::{Result, bail};

const USAGE: &str = "\
Usage: cargo xtask TASK

  demo [OPTIONS]        Compile a SYCL program and run it on zepi, with these options of `zepi run`
  test [ARGS]           Run all tests; ARGS go to `cargo test`
  releases [ARGS]       Test every release of the SYCL runtime; ARGS select tests
  bench [ARGS]          Time zepi beside Intel's plugins and raw Level Zero (see its --help)
  bench-bursts [off]    Time bursts of launches with and without batching, on a modelled device
  bench-check           Time three jobs with and without --check, and compare their memory
  bench-memory          Replay allocation patterns beside Intel's adapter, and see how costs grow
  conform PATH...       Compare zepi with other backends on built test suites (see its --help)
  intel-driver [GPU]    Run the plugin on Intel's driver, which needs no GPU for this
  python RUNTIME        Run dpnp on zepi, with a release such as 2026.2; --tests: zepi's package; --suites: dpnp's own
  dist [--verify]       Make the tarball and the wheel; with --verify, try each way to install
  on-system [ARGS]      Run the SYCL tests, and then `bench --system ARGS`, on this machine's Intel GPU
  gpu-bundle            Pack zepi with its tests and benchmarks, for a machine with an NVIDIA GPU
  bindings [--check]    Regenerate the C declarations, or compare them (needs libclang)
  imports [FOLDER...]   Check that the modules of each crate import each other in one direction only
  setup                 Fetch DPC++, its runtimes, the Level Zero headers and Intel's driver, and say where
  linters               Fetch shellcheck, ruff and mypy, and print their folder

Each task first fetches what it lacks, into ZEPI_CACHE or else ~/.cache/zepi.";

fn dispatch(task: &str, arguments: &[OsString]) -> Result<()> {
    match (task, arguments) {
        ("demo", options) => tasks::demo(options),
        ("test", _) => tasks::test(arguments),
        ("releases", _) => tasks::releases(arguments),
        ("bench", _) => bench::run(arguments),
        ("bench-check", []) => bench::run_other("bench_check", &[]),
        ("bench-memory", []) => bench::run_other("bench_memory", &[]),
        ("bench-bursts", arguments) => bench::run_other("bench_bursts", arguments),
        ("conform", _) => conform::run(arguments),
        ("intel-driver", _) => intel_driver::check_coverage(arguments),
        ("python", _) => python::run_on_zepi(arguments),
        ("dist", _) => dist::pack(arguments),
        ("bindings", _) => tasks::bindings(arguments),
        ("imports", _) => imports::run(arguments),
        ("on-system", _) => tasks::on_system(arguments),
        ("gpu-bundle", []) => gpu_bundle::pack(),
        ("setup", []) => tasks::setup(),
        ("linters", []) => tasks::linters(),
        ("bench-check" | "bench-memory" | "gpu-bundle" | "setup" | "linters", _) => {
            bail!("`{task}` takes no arguments")
        }
        ("help" | "--help" | "-h", _) => {
            println!("{USAGE}");
            Ok(())
        }
        _ => bail!("there is no task `{task}`\n\n{USAGE}"),
    }
}

fn main() -> ExitCode {
    let mut arguments = env::args_os().skip(1);
    let task = arguments.next().unwrap_or("help".into());
    match dispatch(&task.to_string_lossy(), &arguments.collect::<Vec<_>>()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}
