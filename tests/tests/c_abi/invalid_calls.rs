//! Every entry point, with each argument wrong in each way that its type allows.

use std::collections::BTreeSet;

use crate::prelude::*;

/// Returns a released handle, after which `later` other objects of its type were created and
/// released.
fn released<T: Object>(later: usize, make: impl Fn() -> abi::Result<T>) -> abi::Result<usize> {
    let first = make()?;
    first.release()?;
    (0..later).try_for_each(|_| make()?.release())?;
    Ok(first.bits())
}

fn invalid_handles(harness: &Harness) -> Outcome<abi::InvalidHandles> {
    let fixture = harness.fixture()?;
    let (context, program) = (fixture.context, fixture.build(&BASIC)?);
    let mut dead = vec![
        Ptr::zeroed(4096).address(),
        8,
        usize::MAX,
        context.bits() + 8,
    ];
    // The plugin detects a stale handle for 1,024 releases. 500 and the workload's own stay within
    // that.
    for later in [500, 0] {
        dead.extend([
            released(later, || Context::new(&harness.devices))?,
            released(later, || fixture.in_order())?,
            released(later, || context.buffer(8))?,
            released(later, || context.edge_sampler())?,
            released(later, || context.program(BASIC.spirv()))?,
            released(later, || program.kernel(c"nothing"))?,
            released(later, || context.event())?,
            released(later, || context.graph(harness.device))?,
        ]);
    }
    let mut live = vec![
        harness.platform.bits(),
        harness.device.bits(),
        context.bits(),
        fixture.queue.bits(),
        context.buffer(8)?.bits(),
        context.edge_sampler()?.bits(),
        program.bits(),
        program.kernel(c"nothing")?.bits(),
        context.event()?.bits(),
        context.graph(harness.device)?.bits(),
    ];
    if harness.setup.abi != Abi::Pi {
        let pool = || context.pool(Default::default());
        let physical = || context.physical(harness.device, context.page_size(harness.device)?);
        live.extend([
            abi::ur::adapter().bits(),
            pool()?.bits(),
            physical()?.bits(),
        ]);
        for later in [500, 0] {
            dead.extend([released(later, pool)?, released(later, physical)?]);
        }
    }
    Ok(abi::InvalidHandles { dead, live })
}

#[test]
fn every_entry_point_refuses_each_wrong_argument() {
    let setup = null().devices(2).set("ZEPI_SUBDEVICES", 2);
    run(setup.with_sharing(), |harness| {
        let (result, outcomes) = abi::with_invalid_calls(invalid_handles(harness)?, || {
            abi::last_error();
            coverage::run_all(harness)
        });
        let complaint =
            |it: &abi::InvalidCall| Some(format!("{}: {}", it.entry_point, it.complaint.as_ref()?));
        let complaints: BTreeSet<_> = outcomes.iter().filter_map(complaint).collect();
        assert!(complaints.is_empty(), "{complaints:#?}");
        // The wrong calls changed nothing that the good ones need.
        result?;

        let mut untried = coverage::supported();
        untried.retain(|name| !outcomes.iter().any(|it| it.entry_point == *name));
        untried.retain(|name| !["piTearDown", "urAdapterGet"].contains(name));
        assert_eq!(untried, [""; 0], "only those two have no wrong argument");
        println!("{} wrong calls", outcomes.len());
        Ok(())
    });
}

#[test]
fn truncated_and_garbage_spirv_fails_to_build_before_the_driver_sees_it() {
    run(null(), |harness| {
        let mut call_log = CallLog::start();
        assert_eq!(coverage::build_what_is_not_spirv(harness)?, [0; 0]);
        assert_eq!(call_log.count("zeModuleCreate"), 0);
        Ok(())
    });
}
