//! The same programs, and some more, built by DPC++ 2025.3 and run through the UR adapter.

use crate::checking::{checked, in_every_setting, on};
use crate::program::{Run, Runtime::Ur, Runtime::Ur2026};
use crate::{start, ways};

/// Starting a compiler for each module would take most of the time.
fn quickly_checked(schedule: &str, program: &'static str) -> Run {
    checked(on(Ur, schedule, program))
}

macro_rules! correct {
    ($($program:ident),*) => {$(
        mod $program {
            use super::*;
            const NAME: &str = stringify!($program);

            #[test]
            fn checked_and_late() {
                quickly_checked("late", NAME).passes();
            }

            /// The loader then finds each call's adapter through the first word of a handle.
            #[test]
            fn checked_beside_opencl() {
                quickly_checked("eager", NAME).beside_opencl().passes();
            }

            #[test]
            #[ignore = "runs the program 16 times"]
            fn in_every_setting() {
                super::in_every_setting(Ur, NAME);
                start(Ur, NAME).passes();
                ways::with_no_counter_events(start(Ur, NAME)).passes();
            }
        }
    )*};
}

correct!(
    buffers,
    demo,
    device_global,
    devices,
    extensions,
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

mod stock {
    use super::Ur;

    run_each!(
        Ur,
        [device_global, fire_and_forget, kernel_outlives_handles, shared_context_queues, threads_one_queue]
        [on_stock_adapter_v1, on_stock_adapter_v2]
    );
}

#[test]
fn the_runtime_may_hold_no_program_or_kernel() {
    for program in ["fire_and_forget", "kernel_outlives_handles"] {
        ways::with_no_program_cache(start(Ur, program)).passes();
    }
}

#[test]
fn a_selector_finds_a_cpu_type_device() {
    let run = ways::on_a_cpu_type_device(start(Ur, "queries"));
    run.with("ONEAPI_DEVICE_SELECTOR", "level_zero:cpu")
        .passes();
}

#[test]
fn work_crosses_between_zepi_and_a_second_adapter() {
    checked(start(Ur, "two_backends")).beside_opencl().passes();
}

#[test]
fn runtime_2026_2_takes_zepi_alone_or_beside_the_adapter_that_it_has_linked_in() {
    checked(start(Ur2026, "no_kernels")).passes();
    checked(start(Ur2026, "no_kernels"))
        .beside_opencl()
        .passes();
}

#[test]
fn the_extensions_of_recent_runtimes_work() {
    let Some(driver) = zepi_tests::mock_drivers::sharing() else {
        return;
    };
    for runtime in [Ur, Ur2026] {
        checked(on(runtime, "late", "recent"))
            .wrapped_by(&driver)
            .passes();
    }
}

run_each!(Ur, [unusual_kernels, virtual_functions][on_zepi]);

#[test]
fn non_uniform_groups_are_right_in_an_unoptimised_build() {
    start(Ur, "unusual_kernels-O0")
        .case("a_fixed_size_group_follows_an_early_exit")
        .case("a_ballot_group_follows_an_early_exit")
        .case("a_tangle_group_is_those_in_a_branch")
        .passes();
}
