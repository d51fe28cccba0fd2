//! The programs under each profile, on zepi with `--check` and no finding.
//!
//! `cargo xtask test --test sycl profiles::zepi -- --include-ignored` runs every combination.

mod stock;

use crate::checking::checked;
use crate::program::{HAD_FINDINGS, Run, Runtime, Runtime::Pi, Runtime::Ur};
use crate::start;

/// The programs that pass with no arguments and need no other library or backend.
fn programs(runtime: Runtime) -> Vec<&'static str> {
    let mut programs = vec![
        "buffers",
        "demo",
        "device_global",
        "devices",
        "fire_and_forget",
        "graphs",
        "images",
        "interop",
        "kernel_outlives_handles",
        "kernels",
        "programs",
        "queries",
        "queues",
        "separate_globals",
        "shared_context_queues",
        "threads_one_queue",
        "usm",
    ];
    programs.extend((runtime == Ur).then_some("extensions"));
    programs
}

fn under(profile: &str, runtime: Runtime, program: &'static str) -> Run {
    let run = start(runtime, program).options(&["--profile", profile]);
    match program {
        // It takes tiles to be sub-devices.
        "devices" => run.with("ZE_FLAT_DEVICE_HIERARCHY", "COMPOSITE"),
        _ => run,
    }
}

/// Runs `test` for each item, and fails afterwards with the names of all that failed.
fn for_each(items: &[&'static str], test: impl Fn(&'static str) + std::panic::RefUnwindSafe) {
    let fails = |item: &&&'static str| std::panic::catch_unwind(|| test(item)).is_err();
    let failed: Vec<_> = items.iter().filter(fails).collect();
    assert!(failed.is_empty(), "these failed: {failed:?}");
}

fn pass_on_zepi(profile: &str, runtime: Runtime, programs: &[&'static str]) {
    for_each(programs, |program| {
        let run = || checked(under(profile, runtime, program));
        let ended = run().passes();
        crate::ways::in_batches(run()).passes();
        ended.expect(
            ended.stdout.contains(&format!("imitating {profile}\n")),
            "the profile's device",
        );
    });
}

/// Each profile, with the programs that the default run takes through PI and through UR.
macro_rules! spread {
    ($($module:ident = $profile:literal: $pi:expr, $ur:expr;)*) => {
        mod zepi {$(
            mod $module {
                use super::super::*;

                #[test]
                fn some_programs_through_pi() {
                    pass_on_zepi($profile, Pi, &$pi);
                }

                #[test]
                fn some_programs_through_ur() {
                    pass_on_zepi($profile, Ur, &$ur);
                }

                #[test]
                #[ignore = "runs every program twice"]
                fn every_program() {
                    for_each(&["pi", "ur"], |front_end| {
                        let runtime = if front_end == "pi" { Pi } else { Ur };
                        pass_on_zepi($profile, runtime, &programs(runtime));
                    });
                }
            }
        )*}

        mod intels_adapters {$(
            #[test]
            #[ignore = "runs every program twice"]
            fn $module() {
                super::stock::runs_every_program($profile);
            }
        )*}
    };
}

spread! {
    dg2 = "dg2": ["buffers", "queues", "usm"], ["devices", "graphs", "interop"];
    dg2_lts = "dg2-lts": ["graphs", "threads_one_queue"], ["queues", "usm"];
    mtl = "mtl": ["interop", "images"], ["buffers", "graphs", "queues"];
    lnl = "lnl": ["queues", "device_global"], ["extensions", "interop"];
    bmg = "bmg": ["demo", "devices", "interop"], ["buffers", "queues", "queries"];
    pvc = "pvc": ["queries", "usm", "separate_globals"], ["images", "kernels", "graphs"];
}

#[test]
fn a_finding_sets_the_status_with_no_check() {
    let run = under("bmg", Ur, "queues").case("an_in_order_queue_orders_kernels_copies_and_fills");
    let ended = crate::ways::on_stock_adapter_v2(run)
        .options(&["--schedule", "late"])
        .end();
    ended.expect(
        ended.status.code() == Some(HAD_FINDINGS) && ended.printed("ok"),
        "status 123",
    );
    ended.expect(
        ended.stderr.contains("zepi check: blocking-copy: "),
        "a finding",
    );
}
