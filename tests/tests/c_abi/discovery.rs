//! The GPU is found whatever other drivers and devices the machine has.

use std::path::Path;

use level_zero_sys::*;
use zepi_tests::toolchain::built;
use zepi_tests::{mock_drivers, no_gpu};

use crate::prelude::*;

/// `setup` with two drivers, in each order.
fn with_both(setup: &Setup, one: &Path, other: &Path) -> [Setup; 2] {
    [(one, other), (other, one)].map(|(first, second)| {
        let both = format!("{},{}", first.display(), second.display());
        setup.clone().set("ZE_ENABLE_ALT_DRIVERS", both)
    })
}

fn only_the_gpu_shows_and_works(harness: &Harness) -> Outcome {
    assert_eq!(Platform::all()?, [harness.platform]);
    assert_eq!(harness.devices, harness.platform.devices(DEVICE_TYPE_GPU)?);
    let fixture = harness.fixture()?;
    let fill = Memset(fixture.allocate(Usm::Device, 64)?, 1, 64);
    Ok(fixture.queue.run(fill)?)
}

#[test]
fn an_npu_does_not_hide_the_gpu() {
    let Some(npu) = mock_drivers::npu() else {
        return;
    };
    let mut setups = Vec::new();
    // A program that uses the NPU too may have initialised all drivers, or only the NPU's.
    let programs = [
        null(),
        null().after_ze_init(0),
        null().after_ze_init(ZE_INIT_FLAG_VPU_ONLY.0),
    ];
    for setup in programs {
        setups.extend(with_both(&setup, &npu, &built("libze_zepi.so")));
    }
    if !no_gpu::is_missing() {
        setups.extend(with_both(&intel("lnl"), &npu, &no_gpu::driver().unwrap()));
    }
    all_silent(run(setups, only_the_gpu_shows_and_works));
}

#[test]
fn a_gpu_that_fails_is_left_out_and_the_log_says_why() {
    let Some(faulty) = mock_drivers::faulty_gpu() else {
        return;
    };
    let setups = with_both(
        &null().set("ZEPI_LOG", "warn"),
        &faulty,
        &built("libze_zepi.so"),
    );
    for Report { stderr, .. } in run(setups, only_the_gpu_shows_and_works) {
        assert!(
            stderr.contains("a device is left out: zeDeviceGetModuleProperties"),
            "{stderr}"
        );
    }
}
