//! Every PI entry point is either exercised by a test or documented as unsupported.
//!
//! `pi_entry_points.txt` names the test for each supported one, and `docs/support.md` lists the rest.

use std::collections::BTreeMap;

use zepi_tests::toolchain::pi_entry_points;

use crate::prelude::abi::pi;
use crate::prelude::*;
use crate::support_page;

/// Each supported entry point, with the test that exercises it.
fn supported() -> impl Iterator<Item = (&'static str, &'static str)> {
    let lines = include_str!("pi_entry_points.txt").lines();
    let rows = lines.filter(|line| !line.starts_with('#'));
    rows.map(|row| row.split_once(' ').expect("a name and a test"))
        .map(|(name, test)| (name, test.trim()))
}

#[test]
fn each_entry_point_is_listed_once_as_supported_or_unsupported() {
    let mut listed = support_page::unsupported("PI");
    listed.extend(supported().map(|(name, _)| name));
    let mut declared = pi_entry_points();
    listed.sort();
    declared.sort();
    assert_eq!(declared.len(), 159);
    assert_eq!(listed, declared);
    support_page::assert_counts("2024.2", supported().count(), declared.len());
}

#[test]
fn each_supported_entry_point_succeeds_in_the_test_that_is_listed_for_it() {
    let mut by_test = BTreeMap::<_, Vec<_>>::new();
    for (name, test) in supported() {
        by_test.entry(test).or_default().push(name);
    }
    let mut untrue = Vec::new();
    for (test, mut names) in by_test {
        match entry_points_used_by(test) {
            Ok(used) => {
                names.retain(|name| !used.iter().any(|it| it == name));
                untrue.extend(
                    names
                        .iter()
                        .map(|name| format!("{test} never calls {name}")),
                );
            }
            Err(why) => untrue.push(format!("{test} is missing or fails: {why}")),
        }
    }
    assert!(untrue.is_empty(), "{}", untrue.join("\n"));
}

#[test]
fn each_unsupported_entry_point_says_so() {
    run_on(Abi::PI, null(), |_| {
        for name in support_page::unsupported("PI") {
            let result = abi::call_with_zeros(name).map_err(|it| it.code);
            assert_eq!(result, Err(Code::Unsupported), "{name}");
        }
        Ok(())
    });
}

#[test]
fn each_entry_point_is_exported_and_fills_its_slot() {
    run_on(Abi::PI, null(), |_| {
        let (names, slots) = (pi_entry_points(), pi::slots());
        assert_eq!(names.len(), slots.len());
        for (name, slot) in names.iter().zip(slots) {
            assert_eq!(pi::symbol(name), Some(slot), "{name}");
        }
        Ok(())
    });
}

#[test]
fn the_plugin_serves_its_own_version_of_pi_only() {
    run_on(Abi::PI, null(), |_| {
        assert!(pi::initialise_as(c"15.47")?.starts_with("15.47"));
        assert!(pi::initialise_as(c"14.39").is_err());
        assert!(pi::initialise_as(c"16.50").is_err());
        Ok(())
    });
}
