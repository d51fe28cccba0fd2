//! zepi has every aspect that Intel's adapter v2 has, on Intel's driver with no GPU.

use std::collections::BTreeSet;

use zepi_tests::no_gpu;

use crate::program::{Run, Runtime};

/// What v2 reports without asking the driver, which lacks these when there is no GPU.
/// `docs/support.md` has the same list for users.
const CLAIMED_BY_V2: [&str; 6] = [
    "ext_oneapi_bindless_sampled_image_fetch_",
    "ext_oneapi_image_array",
    "ext_oneapi_external_memory_import",
    "ext_oneapi_exportable_device_mem",
    "ext_oneapi_ipc_physical_memory",
    "ext_intel_current_clock_throttle_reasons",
];

fn aspects(run: Run, platform: &str) -> BTreeSet<String> {
    let ended = run.with("UR_L0_ENABLE_SYSMAN_ENV_DEFAULT", "0").end();
    ended.expect(ended.printed(platform), platform);
    (ended.stdout.lines())
        .filter_map(|line| Some(line.strip_prefix("aspect: ")?.into()))
        .collect()
}

#[test]
fn no_aspect_of_v2_is_missing() {
    if no_gpu::is_missing() {
        return;
    }
    for runtime in [Runtime::Ur, Runtime::Ur2026] {
        for product in ["dg2", "mtl", "lnl", "bmg", "pvc"] {
            let run = || Run::of(runtime, "aspects").on_intel(product);
            let v2 = run().stock().with("SYCL_UR_USE_LEVEL_ZERO_V2", "1");
            let theirs = aspects(
                v2,
                "platform: Intel(R) oneAPI Unified Runtime over Level-Zero V2",
            );
            assert!(theirs.len() > 30, "{theirs:?}");
            let mut missing = &theirs - &aspects(run(), "platform: zepi");
            missing.retain(|it| !CLAIMED_BY_V2.iter().any(|start| it.starts_with(start)));
            assert_eq!(missing, BTreeSet::new(), "{product} on {runtime:?}");
        }
    }
}
