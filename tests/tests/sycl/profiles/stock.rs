//! Intel's own adapter for each product, under that product's profile. It gets only findings that
//! its source explains, which shows that the profiles are not harsher than the products.
//!
//! `cargo xtask test --test sycl profiles::intels_adapters -- --ignored` runs this. File names are
//! those of `source/adapters/level_zero` in Unified Runtime, at the commit of DPC++ 2025.3.

use std::fs;

use super::{for_each, programs, under};
use crate::program::{Runtime::Pi, Runtime::Ur, compile_once};
use crate::ways;
use Adapter::{Plugin, V1, V2};

#[derive(Clone, Copy, PartialEq)]
enum Adapter {
    /// The PI plugin of DPC++ 2024.2, an older v1.
    Plugin,
    V1,
    V2,
}

/// Some adapters, and the profiles under which they do something. No profiles means all.
type Scope = (&'static [Adapter], &'static [&'static str]);

const ALL: &[Adapter] = &[Plugin, V1, V2];
const BOTH_V1: &[Adapter] = &[Plugin, V1];

/// The findings that the adapters may get: a rule, a program or "" for any, and who gets it.
const FINDINGS: &[(&str, &str, Scope)] = &[
    // Pageable memory goes straight to an immediate list, behind whatever is unfinished
    // (`enqueueMemCopyHelper` in memory.cpp; `appendGenericCopyUnlocked` in
    // v2/command_list_manager.cpp).
    (
        "blocking-copy",
        "",
        (&[V1, V2], &["dg2", "dg2-lts", "lnl", "bmg", "pvc"]),
    ),
    // The plugin takes immediate lists by default only on pvc, and otherwise when it is given one.
    ("blocking-copy", "", (&[Plugin], &["pvc"])),
    (
        "blocking-copy",
        "interop",
        (&[Plugin], &["dg2", "dg2-lts", "lnl", "bmg"]),
    ),
    // An event's status is a bare `zeEventQueryStatus` of a counter-based event (`urEventGetInfo` in
    // v2/event.cpp), and the program then reads the results.
    ("stale-data", "queues", (&[V2], &["lnl"])),
    // A graph's copy list waits for events whose signal scope is empty (`createSyncPointAndGetZeEvents`
    // in command_buffer.cpp, `EventCreate` in event.cpp). On dg2 graphs have no copy list.
    ("stale-data", "graphs", (&[V1], &["mtl"])),
    // A context destroys its event pools whether or not they have events (`finalize` in context.cpp).
    ("live-children", "devices", (&[V1], &[])),
    ("live-children", "queues", (&[Plugin], &["pvc"])),
];

/// The programs and cases that an adapter fails, and that are left out.
const LEFT_OUT: &[(&str, Scope)] = &[
    // These check that zepi ran them, or what only zepi promises.
    ("demo", (ALL, &[])),
    (
        "a_block_freed_under_a_kernel_is_not_handed_out_again",
        (ALL, &[]),
    ),
    // An event whose ownership was transferred is not destroyed along with its SYCL object.
    ("a_native_event_holds_back_a_kernel", (ALL, &[])),
    // An empty range is passed to `zeKernelSuggestGroupSize` (helpers/kernel_helpers.cpp).
    ("an_empty_range_runs_nothing", (ALL, &[])),
    // A launch with no offset keeps the last one (`urEnqueueKernelLaunch` in kernel.cpp).
    ("an_offset_holds_for_its_own_launch_only", (&[V1], &[])),
    // The release threshold is ignored (`urUSMPoolSetInfoExp` in usm.cpp and v2/usm.cpp).
    ("a_memory_pool_counts_what_is_in_use", (&[V1, V2], &[])),
    // Asking whether a queue is empty does not submit its open batch (`urQueueGetInfo` in queue.cpp).
    (
        "polling_sees_the_end_of_the_work_and_not_before",
        (&[Plugin], &[]),
    ),
    (
        "polling_sees_the_end_of_the_work_and_not_before",
        (&[V1], &["mtl"]),
    ),
    // With regular lists, work on one device is not ordered after an event of another. These
    // fail with no profile too.
    ("devices", (&[Plugin], &[])),
    ("events_and_shared_memory_span_devices", (&[V1], &["mtl"])),
    // v2 has no command queues, and takes every list to be in order (v2/queue_create.cpp).
    ("a_queues_own_handle_covers_its_work", (&[V2], &[])),
    ("a_native_immediate_list", (&[V2], &[])),
    ("a_native_command_queue", (&[V2], &[])),
    // `urCommandBufferGetNativeHandleExp` waits for a lock that the native command's own call holds.
    // This hangs with no profile too.
    ("a_native_command_keeps_its_place_in_a_graph", (&[V2], &[])),
    // These need mutable lists, which our driver lacks (`urDeviceGetInfo` in device.cpp).
    ("the_device_supports_graphs", (&[V1, V2], &[])),
    (
        "a_finalised_graph_takes_new_arguments_and_ranges",
        (&[V1, V2], &[]),
    ),
    // The plugin reports free memory only with ZES_ENABLE_SYSMAN=1.
    ("free_memory_falls_with_an_allocation", (&[Plugin], &[])),
    // The plugin keeps immediate and regular lists in one cache, and executes one of the first kind
    // (`getAvailableCommandList` in context.cpp, mended in commit 665d4a689).
    ("priorities_and_submission_modes", (&[Plugin], &["pvc"])),
    //
    // The rest are true of the product.
    // The largest constant buffer is the largest image buffer, which is 0 (device.cpp).
    ("sizes_and_counts_are_positive", (BOTH_V1, &["pvc"])),
    // Ticks are scaled by the timer's resolution in whole nanoseconds, so the device's times fall
    // behind the host's (`urDeviceGetGlobalTimestamps` in device.cpp).
    ("profiling_has_one_time_base", (BOTH_V1, &[])),
    // Only pvc has tiles.
    (
        "sub_devices_know_their_parent_and_run_kernels",
        (&[V2], &[]),
    ),
];

/// The cases that were compiled into a program.
fn cases_of(program: &str, executable: &[u8]) -> Vec<&'static str> {
    let path = format!("{}/sycl/{program}.cpp", env!("CARGO_MANIFEST_DIR"));
    let (source, executable) = (
        fs::read_to_string(path).unwrap().leak(),
        String::from_utf8_lossy(executable),
    );
    (source.lines())
        .filter_map(|line| line.strip_prefix("CASE(")?.split(')').next())
        .filter(|case| executable.contains(&format!("\0{case}\0")))
        .collect()
}

fn runs(adapter: Adapter, profile: &str, program: &'static str) {
    let applies = |(adapters, profiles): &Scope| {
        adapters.contains(&adapter) && (profiles.is_empty() || profiles.contains(&profile))
    };
    let is_left_out = |name: &str| LEFT_OUT.iter().any(|it| it.0 == name && applies(&it.1));
    if is_left_out(program) {
        return;
    }
    let runtime = if adapter == Plugin { Pi } else { Ur };
    let way = match adapter {
        Plugin => ways::on_the_stock_plugin,
        V1 => ways::on_stock_adapter_v1,
        V2 => ways::on_stock_adapter_v2,
    };
    let mut cases = cases_of(program, &fs::read(compile_once(runtime, program)).unwrap());
    cases.retain(|case| !is_left_out(case));
    // A case of `interop` leaves an immediate list in the plugin's cache, as `LEFT_OUT` explains.
    let processes = match (adapter, program) {
        (Plugin, "interop") => cases.chunks(1).collect(),
        _ => vec![&cases[..]],
    };
    for cases in processes {
        let mut run = way(under(profile, runtime, program));
        // `urQueueFinish` can take another thread's recycled event for the one that it waited for, and
        // marks the queue as idle. `executeCommandList` then closes a batch that it still appends to.
        if program == "threads_one_queue" {
            run = run.with("UR_L0_QUEUE_FINISH_HOLD_LOCK", "1");
        }
        let ended = cases.iter().fold(run, |run, case| run.case(case)).end();
        for rule in ended.expect_pass_but_for_findings() {
            let is_expected = (FINDINGS.iter())
                .any(|it| it.0 == rule && ["", program].contains(&it.1) && applies(&it.2));
            ended.expect(is_expected, &format!("no finding of {rule}"));
        }
    }
}

pub fn runs_every_program(profile: &'static str) {
    let adapter = if ["lnl", "bmg"].contains(&profile) {
        V2
    } else {
        V1
    };
    for_each(&["pi", "ur"], |front_end| match front_end {
        "pi" => for_each(&programs(Pi), |program| runs(Plugin, profile, program)),
        _ => for_each(&programs(Ur), |program| runs(adapter, profile, program)),
    });
}
