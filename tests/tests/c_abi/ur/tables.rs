//! The adapter's dispatch tables, against the loaders that the runtimes ship.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::Command;

use ur_sys::layouts::ALL as LAYOUTS;
use zepi_tests::toolchain::{built, installed, installed_release, output_of, ur_entry_points};

use super::prelude::tables::*;
use super::prelude::*;

const LOADER: &str = "lib/libur_loader.so.0";

fn exported_functions(library: &Path) -> BTreeSet<String> {
    let mut nm = Command::new(installed("bin/x86_64-conda-linux-gnu-nm"));
    let lines = output_of(nm.args(["--dynamic", "--defined-only"]).arg(library));
    let names = lines
        .lines()
        .filter_map(|line| line.split_once(" T ")?.1.split('@').next());
    names.map(String::from).collect()
}

fn getters(release: &str) -> BTreeSet<String> {
    let mut names = exported_functions(&installed_release(release, LOADER));
    names.retain(|name| name.starts_with("urGet") && name.ends_with("ProcAddrTable"));
    assert!(names.len() > 20, "{names:?}");
    names
}

/// Whether the entry point that has just refused a call of all zeros was `name`.
fn has_complained(name: &str) -> bool {
    abi::last_error().starts_with(&format!("{name}:"))
}

#[test]
fn the_adapter_exports_the_getters_of_all_releases_and_nothing_else() {
    let tables = LAYOUTS.iter().flat_map(|it| it.tables);
    let wanted = BTreeSet::from_iter(tables.map(|it| format!("urGet{}ProcAddrTable", it.0)));
    assert_eq!(exported_functions(&built("libur_adapter_zepi.so")), wanted);
}

/// The process has loaded PI, so this release's loader is the only one.
fn the_loader_finds_each_entry_point_in_its_own_slot(release: &str) -> Outcome {
    let loader = Loader::start(&installed_release(release, LOADER));
    let mut names = ur_entry_points(release);
    assert!(names.len() > 180, "{names:?}");
    names.retain(|name| {
        // `urAdapterGet` accepts zeros.
        name != "urAdapterGet"
            && !loader
                .error_for_zeros(name)
                .starts_with(&format!("{name}:"))
    });
    assert_eq!(names, [""; 0]);
    Ok(())
}

/// A loader with one adapter answers its own getters with a copy of that adapter's table, which is
/// as long as the loader takes it to be.
fn each_table_is_exactly_as_long_as_the_loaders(release: &str) -> Outcome {
    let (loader, ours) = (
        installed_release(release, LOADER),
        built("libur_adapter_zepi.so"),
    );
    let version = LAYOUTS
        .iter()
        .find(|it| it.name == release)
        .unwrap()
        .version;
    Loader::start(&loader);
    for getter in getters(release) {
        let copy = filled_by(&loader, &getter, version);
        assert_eq!(filled_by(&ours, &getter, version), copy, "{getter}");
        assert!(copy.0 == 0 && !copy.1.is_empty(), "{getter}");
    }
    Ok(())
}

mod releases {
    use super::*;

    fn with_adapter() -> Setup {
        let adapter = built("libur_adapter_zepi.so");
        null().set("UR_ADAPTERS_FORCE_LOAD", adapter.display())
    }

    macro_rules! tests {
        ($($(#[$ignore:meta])? $name:ident $release:literal)*) => {$(
            mod $name {
                use super::*;

                #[test]
                $(#[$ignore])?
                fn slots() {
                    run_on(Abi::PI, with_adapter(), |_| {
                        the_loader_finds_each_entry_point_in_its_own_slot($release)
                    });
                }

                /// The test also calls the adapter's getters. It is no SYCL runtime that the adapter
                /// could detect, so the release is forced.
                #[test]
                $(#[$ignore])?
                fn lengths() {
                    run_on(Abi::PI, with_adapter().set("ZEPI_UR_RUNTIME", $release), |_| {
                        each_table_is_exactly_as_long_as_the_loaders($release)
                    });
                }
            }
        )*};
    }

    zepi_tests::for_older_releases!(tests);
    tests!(ur_2026_2 "2026.2");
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
