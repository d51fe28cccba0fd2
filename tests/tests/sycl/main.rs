//! Real SYCL programs, built by DPC++ and run by its runtime on zepi.

use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};

use program::{Run, Runtime, Runtime::Pi};

/// A module of tests for each program: one test for each of the ways to run it.
macro_rules! run_each {
    ($runtime:ident, [$($program:ident),*] $ways:tt) => { $(run_each!($runtime, $program $ways);)* };
    ($runtime:ident, $program:ident [$($way:ident),*]) => {
        mod $program {
            $(#[test]
            fn $way() {
                crate::ways::$way(crate::start(super::$runtime, stringify!($program))).passes();
            })*
        }
    };
}

/// For each function that takes a runtime, a test through each front end.
macro_rules! through_both {
    ($($test:ident),* $(,)?) => {$(
        mod $test {
            #[test]
            fn through_pi() {
                super::$test(crate::Runtime::Pi);
            }

            #[test]
            fn through_ur() {
                super::$test(crate::Runtime::Ur);
            }
        }
    )*};
}

mod aspects;
mod checking;
mod errors;
mod libraries;
mod profiles;
mod program;
mod releases;
mod sanitizer;
mod tracing;
mod translation;
mod unified;

fn start(runtime: Runtime, program: &'static str) -> Run {
    let run = Run::of(runtime, program);
    let drops_dependencies = matches!(runtime, Pi | Runtime::Ur2025_0);
    match program {
        // The program's comment says why.
        "shared_context_queues" if drops_dependencies => run.case("with-barriers"),
        "devices" => (run.options(&["--devices", "2"])).with("ZEPI_SUBDEVICES", "2"),
        "separate_globals" => run.options(&["--devices", "2"]),
        _ => run,
    }
}

mod ways {
    use super::Run;

    pub fn on_zepi(run: Run) -> Run {
        run
    }

    /// Runs on Intel's own plugin, which shows that zepi's driver is a conforming Level Zero
    /// driver.
    pub fn on_the_stock_plugin(run: Run) -> Run {
        run.stock()
    }

    pub fn on_stock_adapter_v1(run: Run) -> Run {
        run.stock().with("SYCL_UR_USE_LEVEL_ZERO_V2", "0")
    }

    pub fn on_stock_adapter_v2(run: Run) -> Run {
        run.stock().with("SYCL_UR_USE_LEVEL_ZERO_V2", "1")
    }

    /// The runtime then holds no reference to a program or a kernel.
    pub fn with_no_program_cache(run: Run) -> Run {
        run.with("SYCL_CACHE_IN_MEM", "0")
    }

    pub fn in_batches(run: Run) -> Run {
        run.with("ZEPI_BATCH", "always")
    }

    pub fn with_no_counter_events(run: Run) -> Run {
        run.with("ZEPI_WITHHOLD", "counter-events")
    }

    pub fn on_a_bare_driver(run: Run) -> Run {
        run.with(
            "ZEPI_WITHHOLD",
            "counter-events,in-order-lists,copy-engine,peer-access",
        )
    }

    pub fn with_regular_lists(run: Run) -> Run {
        run.with("SYCL_PI_LEVEL_ZERO_USE_IMMEDIATE_COMMANDLISTS", "0")
    }

    pub fn on_a_cpu_type_device(run: Run) -> Run {
        run.options(&["--device-type", "cpu"])
    }
}

run_each!(
    Pi,
    [fire_and_forget, kernel_outlives_handles]
    [on_zepi, on_the_stock_plugin, with_no_program_cache, on_a_bare_driver, with_regular_lists]
);
run_each!(
    Pi,
    [device_global, shared_context_queues, threads_one_queue, buffers, images, graphs]
    [on_zepi, on_the_stock_plugin, with_no_counter_events, on_a_bare_driver, with_regular_lists]
);
run_each!(
    Pi,
    [usm, queues, kernels, programs, devices, separate_globals, interop]
    [on_zepi, with_no_counter_events, on_a_bare_driver, with_regular_lists]
);
run_each!(Pi, [queries][on_zepi, on_the_stock_plugin, on_a_cpu_type_device]);
run_each!(Pi, [demo][on_zepi]);

fn the_log_shows_a_launch_and_the_order_of_destruction(runtime: Runtime) {
    let calls = Run::of(runtime, "kernel_outlives_handles").traced_calls();
    let order = [
        "zeModuleBuildLogDestroy",
        "zeCommandListAppendLaunchKernel",
        if runtime == Pi {
            "piEnqueueKernelLaunch"
        } else {
            "urEnqueueKernelLaunch"
        },
        "zeKernelDestroy",
        "zeModuleDestroy",
    ];
    let firsts = order.map(|name| calls.iter().position(|call| call == name));
    assert!(
        firsts[0].is_some() && firsts.is_sorted(),
        "{order:?} first come at {firsts:?}"
    );
    let count = |name: &str| calls.iter().filter(|call| *call == name).count();
    assert_eq!(count("zeKernelDestroy"), count("zeKernelCreate"));
    assert_eq!(count("zeModuleDestroy"), count("zeModuleCreate"));
}

fn a_kernels_printf_and_stream_reach_stdout(runtime: Runtime) {
    let ended = Run::of(runtime, "programs")
        .case("kernel_printf")
        .case("kernel_stream")
        .passes();
    for line in ["printf says 42 and more", "stream says 42 and 2.5"] {
        ended.expect(ended.printed(line), line);
    }
}

fn only_a_failed_assert_in_a_kernel_ends_the_program(runtime: Runtime) {
    Run::of(runtime, "assertion").case("holds").passes();
    let ended = Run::of(runtime, "assertion").case("fails").end();
    ended.expect(ended.status.signal() == Some(libc::SIGABRT), "an abort");
    for part in ["global id: [7,0,0]", "the index is too large"] {
        ended.expect(ended.stderr.contains(part), part);
    }
}

fn profiling_survives_a_timer_that_wraps(runtime: Runtime) {
    let run = Run::of(runtime, "queues").case("profiling_has_one_time_base");
    run.with("ZEPI_TIMESTAMP_BITS", "32").passes();
}

fn with_cache_in(runtime: Runtime, folder: &Path) -> Run {
    (Run::of(runtime, "programs").case("one_kernel"))
        .with("SYCL_CACHE_PERSISTENT", "1")
        .with("SYCL_CACHE_DIR", folder)
}

/// Runs with the persistent cache, and says whether the program came from it.
fn loads_a_binary(runtime: Runtime, cache: &Path) -> bool {
    let calls = with_cache_in(runtime, cache).traced_calls();
    let called = |name| calls.iter().any(|call| call == name);
    let (from_binary, from_spirv) = match runtime {
        Pi => ("piProgramCreateWithBinary", "piProgramCreate"),
        _ => ("urProgramCreateWithBinary", "urProgramCreateWithIL"),
    };
    assert_ne!(called(from_binary), called(from_spirv));
    called(from_binary)
}

fn binaries_in(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().path());
    entries
        .flat_map(|path| {
            if path.is_dir() {
                binaries_in(&path)
            } else {
                vec![path]
            }
        })
        .filter(|path| path.extension().is_some_and(|extension| extension == "bin"))
        .collect()
}

fn the_persistent_cache_serves_a_second_run_and_may_be_damaged(runtime: Runtime) {
    let folder = tempfile::tempdir().unwrap();
    let cache = folder.path();
    assert!(!loads_a_binary(runtime, cache));
    assert!(loads_a_binary(runtime, cache));

    let [entry] = &binaries_in(cache)[..] else {
        panic!("the cache should hold one binary");
    };
    let mut bytes = fs::read(entry).unwrap();
    let middle = bytes.len() / 2;

    // The runtime does not fall back to SPIR-V if a cached binary is refused: it throws.
    bytes[middle] ^= 0xff;
    fs::write(entry, &bytes).unwrap();
    let ended = with_cache_in(runtime, cache).end();
    ended.expect(
        ended.status.code() == Some(1) && ended.printed("exception:"),
        "an exception",
    );

    // It notices a short file by itself, and builds again.
    fs::write(entry, &bytes[..middle]).unwrap();
    assert!(!loads_a_binary(runtime, cache));
}

/// Both products get the same name here, so that the runtime can tell them apart only by the device
/// version.
fn unlike_gpus_do_not_share_cache_entries(runtime: Runtime) {
    if zepi_tests::no_gpu::is_missing() {
        return;
    }
    let cache = tempfile::tempdir().unwrap();
    let entries_after = |product, relaxed_limits| {
        let ended = (with_cache_in(runtime, cache.path()).on_intel(product))
            .with("UR_L0_ENABLE_RELAXED_ALLOCATION_LIMITS", relaxed_limits)
            .with("OverrideDeviceName", "GPU")
            .with("ZEPI_LOG", "trace")
            .end();
        // The program's own check fails, since the kernel does not run.
        ended.expect(
            ended.stderr.contains("zeCommandListAppendLaunchKernel"),
            "a launch by zepi",
        );
        binaries_in(cache.path()).len()
    };
    assert_eq!(entries_after("dg2", ""), 1);
    assert_eq!(entries_after("bmg", ""), 2);
    assert_eq!(entries_after("dg2", ""), 2);
    assert_eq!(entries_after("dg2", "1"), 3, "built with 64-bit offsets");
}

fn a_card_of_two_tiles_is_a_composite_device(runtime: Runtime) {
    if zepi_tests::no_gpu::is_missing() {
        return;
    }
    let ended = (Run::of(runtime, "queries").on_intel("pvc"))
        .case("composite_devices_and_their_components_agree")
        .with("CreateMultipleSubDevices", "2")
        .with("ZE_FLAT_DEVICE_HIERARCHY", "COMBINED")
        .end();
    for line in ["a composite device of 2", "platform: zepi", "ok"] {
        ended.expect(ended.printed(line), line);
    }
}

fn a_global_launches_in_its_destructor(runtime: Runtime) {
    Run::of(runtime, "launch_at_exit").passes();
}

through_both!(
    a_global_launches_in_its_destructor,
    a_card_of_two_tiles_is_a_composite_device,
    unlike_gpus_do_not_share_cache_entries,
    the_log_shows_a_launch_and_the_order_of_destruction,
    a_kernels_printf_and_stream_reach_stdout,
    only_a_failed_assert_in_a_kernel_ends_the_program,
    profiling_survives_a_timer_that_wraps,
    the_persistent_cache_serves_a_second_run_and_may_be_damaged,
);

/// The two toolchains have different releases of the OpenCL runtime.
#[test]
fn the_persistent_cache_outlives_a_change_of_the_opencl_runtime() {
    let cache = tempfile::tempdir().unwrap();
    with_cache_in(Pi, cache.path()).passes();
    let newer = Runtime::Ur.installed("etc/OpenCL/vendors");
    let calls = (with_cache_in(Pi, cache.path()).with("OCL_ICD_VENDORS", newer)).traced_calls();
    assert!(calls.iter().any(|call| call == "piProgramCreateWithBinary"));
}
