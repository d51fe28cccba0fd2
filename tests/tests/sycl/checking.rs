//! Correct programs stay correct under `--check` and on odd schedules, and wrong ones are caught.

use std::os::unix::process::ExitStatusExt;

use crate::program::{Ended, HAD_FINDINGS, Run, Runtime, Runtime::Pi};
use crate::{start, ways};

const SCHEDULES: [&str; 5] = ["eager", "late", "random:1", "random:2", "random:3"];

pub fn on(runtime: Runtime, schedule: &str, program: &'static str) -> Run {
    start(runtime, program).options(&["--schedule", schedule])
}

/// With every rule, so that a leak on one of zepi's own threads counts too.
pub fn checked(run: Run) -> Run {
    let rules = match run.program() {
        // A case frees memory under a running kernel, to show that zepi keeps it.
        (_, "usm") => "all,-early-free",
        _ => "all",
    };
    run.options(&["--check"]).with("ZEPI_CHECK_RULES", rules)
}

macro_rules! correct {
    ($($program:ident),*) => {$(
        mod $program {
            use super::*;
            const NAME: &str = stringify!($program);

            #[test]
            fn checked_and_late() {
                checked(on(Pi, "late", NAME)).passes();
            }

            #[test]
            fn validated_on_a_random_schedule() {
                on(Pi, "random:1", NAME).passes_validation();
            }

            #[test]
            #[ignore = "runs the program 14 times"]
            fn in_every_setting() {
                super::in_every_setting(Pi, NAME);
            }
        }
    )*};
}

correct!(
    buffers,
    demo,
    device_global,
    devices,
    fire_and_forget,
    graphs,
    images,
    interop,
    kernel_outlives_handles,
    kernels,
    programs,
    queries,
    queues,
    separate_globals,
    shared_context_queues,
    threads_one_queue,
    usm
);

pub fn in_every_setting(runtime: Runtime, program: &'static str) {
    for schedule in SCHEDULES {
        on(runtime, schedule, program).passes_validation();
        checked(on(runtime, schedule, program)).passes_validation();
        checked(ways::in_batches(on(runtime, schedule, program))).passes();
    }
    for fallback in [ways::on_a_bare_driver, ways::with_regular_lists] {
        checked(fallback(on(runtime, "late", program))).passes();
        fallback(on(runtime, "random:4", program)).passes();
    }
}

/// Checks that a case's first finding has `words`, in their order.
#[track_caller]
fn caught(runtime: Runtime, case: &'static str, words: &[&str]) -> Ended {
    let ended = checked(Run::of(runtime, "mistakes").case(case)).end();
    let first = ended
        .stderr
        .split("zepi check: ")
        .nth(1)
        .unwrap_or_default();
    let rest = words
        .iter()
        .try_fold(first, |rest, word| Some(rest.split_once(word)?.1));
    ended.expect(
        rest.is_some() && first.starts_with(words[0]),
        &format!("{words:?}"),
    );
    ended.expect(first.contains(case), "the case's name in a call stack");
    ended
}

#[track_caller]
fn faults(runtime: Runtime, case: &'static str, words: &[&str]) {
    let ended = caught(runtime, case, words);
    ended.expect(ended.status.signal() == Some(libc::SIGSEGV), "a fault");
}

#[track_caller]
fn goes_on(runtime: Runtime, case: &'static str, words: &[&str]) {
    let ended = caught(runtime, case, words);
    ended.expect(
        ended.printed("ok") && ended.status.code() == Some(HAD_FINDINGS),
        "a pass, with the status for findings",
    );
}

fn a_use_after_free_is_caught(runtime: Runtime) {
    goes_on(
        runtime,
        "a_kernel_uses_freed_memory",
        &[
            "use-after-free",
            "Store writes",
            "(4000 bytes)",
            "malloc_device<int>",
            "freed at",
        ],
    );
    faults(
        runtime,
        "the_host_uses_freed_memory",
        &[
            "use-after-free",
            "offset 12",
            "was read",
            "malloc_shared<int>",
            "freed at",
        ],
    );
}

fn an_overrun_is_caught(runtime: Runtime) {
    faults(
        runtime,
        "a_kernel_leaves_its_private_memory",
        &["bad-address", "Stray has crashed"],
    );
    goes_on(
        runtime,
        "a_kernel_runs_over",
        &[
            "overrun",
            "Store writes",
            "offset 4096",
            "work-item {1024}",
            "allocated at",
        ],
    );
    goes_on(
        runtime,
        "a_kernel_runs_just_over",
        &["overrun", "offset 20", "(20 bytes)"],
    );
}

fn a_leak_is_caught(runtime: Runtime) {
    goes_on(
        runtime,
        "memory_is_never_freed",
        &["leak", "4000 bytes", "malloc_device<int>"],
    );
    let ended = checked(Run::of(runtime, "mistakes").case("a_queue_is_never_destroyed")).end();
    let mut findings = ended.stderr.split("zepi check: leak: ");
    let is_listed = findings
        .any(|it| it.contains(" list object(s)") && it.contains("a_queue_is_never_destroyed"));
    ended.expect(
        is_listed && ended.status.code() == Some(HAD_FINDINGS),
        "the queue's list among the leaks",
    );
}

fn a_late_schedule_exposes_a_missing_dependency(runtime: Runtime) {
    for (case, wrong) in [
        ("a_dependency_is_missing", "value[0] is 1, expected 2"),
        (
            "a_dependency_in_one_queue_is_missing",
            "values[1] is 0, expected 1",
        ),
    ] {
        let run = on(runtime, "late", "mistakes").case(case);
        let ended = run.with("ZEPI_SCHEDULE_PATIENCE", "100000000").end();
        ended.expect(
            ended.stdout.contains(wrong),
            "the earlier command to run last",
        );
    }
}

through_both!(
    a_use_after_free_is_caught,
    an_overrun_is_caught,
    a_leak_is_caught,
    a_late_schedule_exposes_a_missing_dependency,
);
