//! Runs the harness's calls on Intel's adapters. This shows that the harness and zepi's adapter do
//! not share a misreading of UR.

use super::prelude::*;

#[test]
fn intels_adapters_run_the_benchmarks_launches() {
    run_on(Abi::UR, [cpu().stock(), cpu().stock_v2()], |harness| {
        let version: u32 = adapter().info(UR_ADAPTER_INFO_VERSION).get()?;
        assert_eq!(
            Some(&*version.to_string()),
            harness.setup.get("ZEPI_TEST_STOCK")
        );
        let fixture = harness.fixture()?;
        let (kernel, out) = (
            fixture.kernel(c"ramp")?,
            fixture.shared(&[0u32; abi::LaunchLoop::WORK_ITEMS])?,
        );
        for (last, events) in [(10, true), (20, false)] {
            let queue = fixture.queue;
            abi::LaunchLoop {
                queue,
                kernel,
                out,
                events,
            }
            .launch(0..last + 1)?;
            queue.finish()?;
            assert_eq!(out.read::<u32>(4), ramp(4, 1, last));
        }
        exit_now()
    });
}
