//! Runs the harness's calls on Intel's adapters. This shows that the harness and zepi's adapter do
//! not share a misreading of UR.

use super::prelude::*;

#[test]
fn intels_adapters_run_the_benchmarks_launches() {
    run_on(Front::UR, [cpu().stock(), cpu().stock_v2()], |rig| {
        let version: u32 = adapter().info(UR_ADAPTER_INFO_VERSION).get()?;
        assert_eq!(
            Some(&*version.to_string()),
            rig.setup.get("ZEPI_TEST_STOCK")
        );
        let stage = rig.stage()?;
        let (kernel, out) = (
            stage.kernel(c"ramp")?,
            stage.shared(&[0u32; abi::Stream::WORK_ITEMS])?,
        );
        for (last, events) in [(10, true), (20, false)] {
            let queue = stage.queue;
            abi::Stream {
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
