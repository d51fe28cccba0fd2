//! The adapter's dispatch tables, against the loaders that the runtimes ship.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::Command;

use zepi_tests::toolchain::{built, installed, output_of};

use super::prelude::tables::*;
use super::prelude::*;

fn exported_functions(library: &Path) -> BTreeSet<String> {
    let mut nm = Command::new(installed("bin/x86_64-conda-linux-gnu-nm"));
    let lines = output_of(nm.args(["--dynamic", "--defined-only"]).arg(library));
    let names = lines
        .lines()
        .filter_map(|line| line.split_once(" T ")?.1.split('@').next());
    names.map(String::from).collect()
}

fn getters(abi: Abi) -> BTreeSet<String> {
    let mut names = exported_functions(&abi.installed("lib/libur_loader.so.0"));
    names.retain(|name| name.starts_with("urGet") && name.ends_with("ProcAddrTable"));
    assert!(names.len() > 20, "{names:?}");
    names
}

/// Whether the entry point that has just refused a call of all zeros was `name`.
fn has_complained(name: &str) -> bool {
    abi::last_error().starts_with(&format!("{name}:"))
}

#[test]
fn the_adapter_exports_the_getters_of_both_loaders_and_nothing_else() {
    let wanted = BTreeSet::from_iter(Abi::UR.iter().flat_map(|&it| getters(it)));
    assert_eq!(exported_functions(&built("libur_adapter_zepi.so")), wanted);
}

/// A loader with one adapter answers its own getters with a copy of that adapter's table, which is
/// as long as the loader takes it to be.
#[test]
fn each_table_is_exactly_as_long_as_the_loaders() {
    let forced = |&abi: &Abi| null().on(abi).set("ZEPI_UR_RUNTIME", abi);
    // The harness also calls the adapter's getters. It is no SYCL runtime that the adapter could
    // detect, so the release is forced.
    run_each(Abi::UR.iter().map(forced), |harness| {
        let (abi, ours) = (harness.setup.abi, built("libur_adapter_zepi.so"));
        for getter in getters(abi) {
            let copy = filled_by(&abi.installed("lib/libur_loader.so.0"), &getter);
            assert_eq!(filled_by(&ours, &getter), copy, "{getter}");
            assert!(copy.0 == 0 && !copy.1.is_empty(), "{getter}");
        }
        Ok(())
    });
}

#[test]
fn the_loader_finds_each_entry_point_in_its_own_slot() {
    run_on(Abi::UR, null(), |harness| {
        let mut misplaced = harness.setup.abi.declared();
        misplaced.retain(|name| {
            name != "urAdapterGet" && !(abi::call_with_zeros(name).is_err() && has_complained(name))
        });
        assert_eq!(misplaced, [""; 0]);
        Ok(())
    });
}

#[test]
fn the_flat_table_has_each_entry_point_where_an_intercepting_loader_looks() {
    run_on(
        Abi::UR,
        null().set("UR_ENABLE_LOADER_INTERCEPT", 1),
        |harness| {
            let (mut misplaced, mut unused) = (Vec::new(), BTreeSet::from_iter(1..256));
            let mut last = 0;
            for name in harness
                .setup
                .abi
                .declared()
                .into_iter()
                .filter(|it| it != "urAdapterGet")
            {
                let slot = slot_of(&name);
                (_, last) = (unused.remove(&slot), slot.max(last));
                let result = call_slot(harness.device.bits(), slot);
                if result.is_none_or(|code| code == 0) || !has_complained(&name) {
                    misplaced.push((name, slot, abi::last_error()));
                }
            }
            assert_eq!(misplaced, []);

            // No header shows the slot that 2025.3 leaves unused.
            let expected = (harness.setup.abi == Abi::Ur2025_3)
                .then(|| slot_of("urEnqueueNativeCommandExp") - 1);
            assert_eq!(
                Vec::from_iter(unused.range(..last).copied()),
                expected.as_slice()
            );
            Ok(())
        },
    );
}

#[test]
fn the_coverage_workload_passes_through_a_loader_that_dispatches_by_handle() {
    let plain = null().devices(2).set("ZEPI_SUBDEVICES", 2);
    let alone = plain.clone().set("UR_ENABLE_LOADER_INTERCEPT", 1);
    let setups = [
        alone.clone().on(Abi::Ur2025_3),
        alone.on(Abi::Ur2026_2),
        plain.beside_opencl().on(Abi::Ur2025_3),
    ];
    run_each(setups, |harness| {
        let is_alone = harness.setup.get("UR_ENABLE_LOADER_INTERCEPT").is_some();
        assert_eq!(Adapter::count()?, if is_alone { 1 } else { 2 });
        Ok(coverage::run_all(harness)?)
    });
}
