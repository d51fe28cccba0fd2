//! What the plugin itself reports under `ZEPI_CHECK`.

use crate::prelude::*;

/// Runs a mistake with the check on and off. Only the first may say anything.
fn reported(mistake: fn(&Rig) -> Outcome, words: &[&str]) {
    let reports = run([null().unpooled(), null()], mistake);
    let (checked, unchecked) = (&reports[0].stderr, &reports[1].stderr);
    // The lines that follow a finding are a stack, which holds the test's own name.
    let findings = Vec::from_iter(checked.lines().filter(|line| line.starts_with("zepi")));
    assert!(
        matches!(findings[..], [one] if words.iter().all(|it| one.contains(it))),
        "{checked}"
    );
    assert_eq!(unchecked, "");
}

#[test]
fn a_double_release_is_reported() {
    let mistake = |rig: &Rig| {
        let sampler = rig.stage()?.context.edge_sampler()?;
        sampler.release()?;
        refused(sampler.release(), PI_ERROR_INVALID_SAMPLER);
        Ok(())
    };
    reported(mistake, &["double release"]);
}

#[test]
fn a_bad_free_is_reported() {
    let mistake = |rig: &Rig| {
        let stage = rig.stage()?;
        let block = stage.allocate(Usm::Host, 64)?;
        refused(stage.context.free(block.plus(8)), PI_ERROR_INVALID_VALUE);
        Ok(())
    };
    reported(mistake, &["bad free"]);
}

#[test]
fn usm_that_is_never_freed_is_reported_with_its_size() {
    let mistake = |rig: &Rig| {
        let stage = rig.stage()?;
        stage.allocate(Usm::Device, 4321)?.abandon();
        stage.allocate(Usm::Device, 64)?;
        Ok(())
    };
    reported(mistake, &["leak", "4321 bytes"]);
}

#[test]
fn a_correct_caller_is_told_nothing() {
    let reports = run(
        null().unpooled().devices(2).set("ZEPI_SUBDEVICES", 2),
        |rig| Ok(tour::LEGS.iter().try_for_each(|leg| (leg.walk)(rig))?),
    );
    assert_eq!(reports[0].stderr, "");
}
