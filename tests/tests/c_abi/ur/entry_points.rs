//! `docs/ur-entry-points.md` is true.

use std::collections::BTreeSet;

use super::prelude::*;

const PAGE: &str = include_str!("../../../../docs/ur-entry-points.md");

/// The entry points that the page names under its heading "Unsupported".
fn listed() -> BTreeSet<&'static str> {
    let (_, section) = PAGE.split_once("## Unsupported\n").unwrap();
    let rows = section.lines().filter(|line| line.starts_with('|'));
    rows.flat_map(|row| row.split('`'))
        .filter(|it| it.starts_with("ur"))
        .collect()
}

#[test]
fn the_page_names_only_real_entry_points_and_counts_them_rightly() {
    let mut unknown = listed();
    for front in Front::UR {
        let declared = front.declared();
        let lacking = declared
            .iter()
            .filter(|it| listed().contains(it.as_str()))
            .count();
        let row = format!(
            "| {front} | {} | {} | {lacking} |",
            declared.len(),
            declared.len() - lacking
        );
        assert!(PAGE.contains(&row), "the page lacks the row {row}");
        unknown.retain(|name| !declared.iter().any(|it| it == name));
    }
    assert_eq!(unknown, BTreeSet::new());
}

#[test]
fn each_entry_point_succeeds_in_the_tour_or_is_listed_and_says_that_it_is_unsupported() {
    run_on(
        Front::UR,
        null().devices(2).set("ZEPI_SUBDEVICES", 2),
        |rig| {
            tour::walk(rig)?;
            let (succeeded, mut untrue) = (abi::succeeded(), Vec::new());
            for name in rig.setup.front.declared() {
                let name = name.as_str();
                let is_unsupported =
                    abi::call_with_zeros(name).is_err_and(|it| it.code == Code::Unsupported);
                match (listed().contains(name), is_unsupported) {
                    (true, false) => untrue.push(format!("{name} is listed, but implemented")),
                    (false, true) => untrue.push(format!("{name} is unsupported, but not listed")),
                    (false, false) if !succeeded.contains(&name) => {
                        untrue.push(format!("the tour misses {name}"))
                    }
                    _ => {}
                }
            }
            assert!(untrue.is_empty(), "{untrue:#?}");
            Ok(())
        },
    );
}
