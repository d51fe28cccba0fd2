//! How the adapter detects which release of the SYCL runtime has loaded it.

use ur_sys::v2026_2::UR_API_VERSION_0_12;
use zepi_tests::toolchain::{built, installed, installed_release};

use super::prelude::tables::filled_by;
use super::prelude::*;

const VARIABLE: &str = "ZEPI_UR_RUNTIME";

/// Asks for the kernel table from this executable, which is no runtime. The process has loaded PI.
fn kernel_table() -> (i32, Vec<usize>) {
    filled_by(
        &built("libur_adapter_zepi.so"),
        "urGetKernelProcAddrTable",
        UR_API_VERSION_0_12,
    )
}

fn refuses_and_writes_nothing(_: &Harness) -> Outcome {
    for _ in 0..2 {
        let (result, table) = kernel_table();
        assert!(result != 0 && table.is_empty(), "{result}, {table:x?}");
    }
    Ok(())
}

#[track_caller]
fn each_says_once(reports: Vec<Report>, words: &[&str]) {
    for Report { setup, stderr, .. } in reports {
        let lines = stderr
            .lines()
            .filter(|line| words.iter().all(|it| line.contains(it)));
        assert_eq!(lines.count(), 1, "{setup}: {stderr}");
    }
}

#[test]
fn an_unknown_caller_is_refused_and_told_what_is_supported() {
    let reports = run_on(Abi::PI, null(), refuses_and_writes_nothing);
    each_says_once(reports, &["2025.3", "2026.2", VARIABLE]);
}

#[test]
fn the_variable_forces_a_layout() {
    let setups = ["2025.3", "2026.2"].map(|it| null().set(VARIABLE, it));
    all_silent(run_on(Abi::PI, setups, |harness| {
        let declared = Abi::named(harness.setup.get(VARIABLE).unwrap()).declared();
        let slots = declared
            .iter()
            .filter(|it| it.starts_with("urKernel"))
            .count();
        let (result, table) = kernel_table();
        assert_eq!((result, table.len()), (0, slots));
        Ok(())
    }));
}

#[test]
fn a_wrong_value_of_the_variable_is_named() {
    let reports = run_on(
        Abi::PI,
        null().set(VARIABLE, "2027.9"),
        refuses_and_writes_nothing,
    );
    each_says_once(reports, &[VARIABLE, "2027.9", "2025.3", "2026.2"]);
}

#[test]
fn the_loader_of_2024_2_is_refused() {
    let setup = null().loader(&installed("lib/libur_loader.so.0")).refused();
    let reports = run_on(LATEST, setup, |_| unreachable!());
    each_says_once(reports, &["2025.0", "2026.2"]);
}

/// The harness can call this loader as it calls 2026.2's, for all that the test needs.
#[test]
#[ignore = "`cargo xtask releases` runs it"]
fn releases_keep_their_own_numbers_for_device_queries() {
    let loader = installed_release("2026.1", "lib/libur_loader.so.0");
    run_on(LATEST, intel("bmg").loader(&loader), |harness| {
        use ur_sys::v2026_1 as own;
        let stacks: u32 = harness
            .device
            .info(own::UR_DEVICE_INFO_XE_STACK_COUNT)
            .get()?;
        let lanes: u32 = harness
            .device
            .info(own::UR_DEVICE_INFO_MAX_LANES_PER_HW_THREAD)
            .get()?;
        assert_eq!((stacks, lanes), (1, 32));
        Ok(())
    });
}
