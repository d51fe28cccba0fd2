//! Every UR entry point either succeeds in the coverage workload, or reports that it is unsupported
//! and is listed as such in `docs/support.md`.

use std::collections::BTreeSet;

use super::prelude::*;
use crate::support_page;

fn listed() -> BTreeSet<&'static str> {
    BTreeSet::from_iter(support_page::unsupported("UR"))
}

#[test]
fn the_page_names_only_real_entry_points_and_counts_them_rightly() {
    let mut unknown = listed();
    for layout in ur_sys::layouts::ALL {
        let declared = Vec::from_iter(layout.entry_points());
        let lacking = declared.iter().filter(|it| listed().contains(*it)).count();
        support_page::assert_counts(layout.name, declared.len() - lacking, declared.len());
        unknown.retain(|name| !declared.iter().any(|it| it == name));
    }
    assert_eq!(unknown, BTreeSet::new());
}

#[test]
fn each_entry_point_succeeds_in_the_coverage_workload_or_is_listed_and_says_that_it_is_unsupported()
{
    run_on(
        Abi::UR,
        null().devices(2).set("ZEPI_SUBDEVICES", 2).with_sharing(),
        |harness| {
            coverage::run_all(harness)?;
            let (succeeded, mut untrue) = (abi::succeeded(), Vec::new());
            for name in harness.setup.abi.declared() {
                let name = name.as_str();
                let is_unsupported =
                    abi::call_with_zeros(name).is_err_and(|it| it.code == Code::Unsupported);
                match (listed().contains(name), is_unsupported) {
                    (true, false) => untrue.push(format!("{name} is listed, but implemented")),
                    (false, true) => untrue.push(format!("{name} is unsupported, but not listed")),
                    (false, false) if !succeeded.contains(&name) => {
                        untrue.push(format!("the coverage workload misses {name}"))
                    }
                    _ => {}
                }
            }
            assert!(untrue.is_empty(), "{untrue:#?}");
            Ok(())
        },
    );
}
