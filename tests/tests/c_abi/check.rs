//! What the plugin itself reports under `ZEPI_CHECK`.

use crate::prelude::*;

/// Runs a faulty test body with `ZEPI_CHECK` on and off. Only the run with it on may print
/// anything.
fn reported(mistake: fn(&Harness) -> Outcome, words: &[&str]) {
    let reports = run_on(Abi::ALL, [null().unpooled(), null()], mistake);
    for Report { setup, stderr, .. } in reports {
        if setup.get("ZEPI_CHECK").is_none() {
            assert_eq!(stderr, "", "{setup}");
            continue;
        }
        // Skip the backtrace that follows a finding, since it contains the test's own name.
        let findings = Vec::from_iter(stderr.lines().filter(|line| line.starts_with("zepi")));
        assert!(
            matches!(findings[..], [one] if words.iter().all(|it| one.contains(it))),
            "{setup}: {stderr}"
        );
    }
}

#[test]
fn a_double_release_is_reported() {
    let mistake = |harness: &Harness| {
        let sampler = harness.fixture()?.context.edge_sampler()?;
        sampler.release()?;
        refused(sampler.release(), Code::InvalidSampler);
        Ok(())
    };
    reported(mistake, &["double release"]);
}

#[test]
fn a_bad_free_is_reported() {
    let mistake = |harness: &Harness| {
        let fixture = harness.fixture()?;
        let block = fixture.allocate(Usm::Host, 64)?;
        refused(fixture.context.free(block.plus(8)), Code::InvalidValue);
        Ok(())
    };
    reported(mistake, &["bad free"]);
}

#[test]
fn usm_that_is_never_freed_is_reported_with_its_size() {
    let mistake = |harness: &Harness| {
        let fixture = harness.fixture()?;
        fixture.allocate(Usm::Device, 4321)?.abandon();
        fixture.allocate(Usm::Device, 64)?;
        Ok(())
    };
    reported(mistake, &["leak", "4321 bytes"]);
}

#[test]
fn a_correct_caller_is_told_nothing() {
    let reports = run(
        null().unpooled().devices(2).set("ZEPI_SUBDEVICES", 2),
        |harness| Ok(coverage::run_all(harness)?),
    );
    all_silent(reports);
}
