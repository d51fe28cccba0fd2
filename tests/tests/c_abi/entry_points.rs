//! The table in `docs/entry-points.md` is true.

use std::collections::BTreeMap;

use zepi_tests::toolchain::pi_entry_points;

use crate::prelude::abi::pi;
use crate::prelude::*;

const PAGE: &str = include_str!("../../../docs/entry-points.md");

/// Each entry point in the page's table, with the test that exercises it if it is supported.
fn rows() -> Vec<(&'static str, Option<&'static str>)> {
    let row = |line: &'static str| {
        let mut cells = line.split('|').skip(1).map(str::trim);
        let (name, test) = (cells.next().unwrap(), cells.next().unwrap());
        let supported = !test.starts_with("unsupported");
        (
            name.trim_matches('`'),
            supported.then(|| test.trim_matches('`')),
        )
    };
    let lines = PAGE.lines().filter(|line| line.starts_with("| `pi"));
    lines.map(row).collect()
}

#[test]
fn the_page_lists_each_entry_point_once() {
    let mut listed: Vec<_> = rows().into_iter().map(|(name, _)| name).collect();
    let mut declared = pi_entry_points();
    listed.sort();
    declared.sort();
    assert_eq!(declared.len(), 159);
    assert_eq!(listed, declared);
}

#[test]
fn each_supported_entry_point_succeeds_in_the_test_that_the_page_names() {
    let mut by_test = BTreeMap::<_, Vec<_>>::new();
    for (name, test) in rows() {
        if let Some(test) = test {
            by_test.entry(test).or_default().push(name);
        }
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
    run_on(Front::PI, null(), |_| {
        for (name, _) in rows().into_iter().filter(|(_, test)| test.is_none()) {
            let result = abi::call_with_zeros(name).map_err(|it| it.code);
            assert_eq!(result, Err(Code::Unsupported), "{name}");
        }
        Ok(())
    });
}

#[test]
fn each_entry_point_is_exported_and_fills_its_slot() {
    run_on(Front::PI, null(), |_| {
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
    run_on(Front::PI, null(), |_| {
        assert!(pi::initialise_as(c"15.47")?.starts_with("15.47"));
        assert!(pi::initialise_as(c"14.39").is_err());
        assert!(pi::initialise_as(c"16.50").is_err());
        Ok(())
    });
}
