//! Changes to the launches of a finalised command buffer.

use super::prelude::*;

#[test]
fn an_update_changes_later_runs_only_and_keeps_the_other_commands() {
    let setups = [cpu().unpooled(), cpu().unpooled().withhold("append-lists")];
    all_silent(run_on(Abi::UR, setups, |harness| {
        let fixture = harness.fixture()?;
        let [first, second, copy] = [(); 3].map(|()| fixture.shared(&[0u32; 8]).unwrap());
        let kernel = fixture.kernel(c"fold")?.with(&[&first, &1])?;
        let graph = fixture.context.updatable_graph(fixture.device)?;
        let filled = graph.record(&[], FillUsm(second, &2u32.to_ne_bytes(), 32))?;
        let (folded, launch) = graph.record_launch(&[filled], kernel, 8, &[])?;
        graph.record(&[folded], Memcpy(copy, second, 32))?;
        graph.finalise()?;

        driver::pause();
        fixture.queue.post(EnqueueCommandBuffer(graph))?;
        graph.update(&[Change {
            launch,
            pointer: Some((0, second)),
            value: Some((1, 5)),
            items: Some(4),
            ..Change::default()
        }])?;
        driver::resume();
        fixture.out_of_order()?.run(EnqueueCommandBuffer(graph))?;
        assert_eq!(first.read::<u32>(8), [1; 8]);
        assert_eq!(copy.read::<u32>(8), [[2 * 31 + 5; 4], [2; 4]].concat());

        // The caller's kernel has the arguments that the caller gave it.
        fixture.queue.run(kernel.over(8))?;
        assert_eq!(first.read::<u32>(8), [31 + 1; 8]);
        Ok(())
    }));
}

#[test]
fn an_update_can_name_only_an_alternative_and_one_that_fails_changes_nothing() {
    run_on(Abi::UR, cpu(), |harness| {
        let fixture = harness.fixture()?;
        let out = fixture.shared(&[0u32; 4])?;
        let [fold, other, stranger] = [(); 3].map(|()| fixture.kernel(c"fold").unwrap());
        let graph = fixture.context.updatable_graph(fixture.device)?;
        let (_, launch) = graph.record_launch(&[], fold.with(&[&out, &1])?, 4, &[other])?;
        let good = Change {
            launch,
            value: Some((1, 7)),
            ..Change::default()
        };
        refused(graph.update(&[good]), Code::InvalidOperation);
        graph.finalise()?;

        let (unnamed, unset) = (
            Change {
                kernel: Some(stranger),
                ..good
            },
            Change {
                kernel: Some(other),
                ..good
            },
        );
        refused(graph.update(&[good, unnamed]), Code::InvalidValue);
        refused(
            graph.update(&[
                good,
                Change {
                    value: Some((2, 0)),
                    ..good
                },
            ]),
            Code::InvalidArgumentIndex,
        );
        assert!(graph.update(&[unset]).is_err());
        let foreign = fixture.context.updatable_graph(fixture.device)?;
        foreign.record_launch(&[], fold, 4, &[])?;
        foreign.finalise()?;
        assert!(foreign.update(&[good]).is_err());
        fixture.queue.run(EnqueueCommandBuffer(graph))?;
        assert_eq!(out.read::<u32>(4), [1; 4]);

        graph.update(&[Change {
            pointer: Some((0, out)),
            ..unset
        }])?;
        fixture.queue.run(EnqueueCommandBuffer(graph))?;
        assert_eq!(out.read::<u32>(4), [31 + 7; 4]);

        let fixed = fixture.context.graph(fixture.device)?;
        refused(
            fixed.record_launch(&[], fold, 4, &[]),
            Code::InvalidOperation,
        );
        Ok(())
    });
}

#[test]
fn a_run_holds_what_an_update_replaced_until_it_ends() {
    all_silent(run_on(Abi::UR, null().unpooled(), |harness| {
        let fixture = harness.fixture()?;
        let (old, new) = (fixture.context.buffer(64)?, fixture.context.buffer(64)?);
        let kernel = fixture.kernel(c"fold")?.with(&[&old, &1])?;
        let graph = fixture.context.updatable_graph(fixture.device)?;
        let (_, launch) = graph.record_launch(&[], kernel, 4, &[])?;
        graph.finalise()?;
        driver::pause();
        fixture.queue.post(EnqueueCommandBuffer(graph))?;
        graph.update(&[Change {
            launch,
            buffer: Some((0, new)),
            ..Change::default()
        }])?;
        old.release()?;
        new.release()?;
        kernel.release()?;
        assert_eq!(driver::live(Kind::Memory), 2);

        driver::resume();
        fixture.queue.finish()?;
        eventually("the old buffer is freed", || {
            driver::live(Kind::Memory) == 1
        });
        fixture.queue.run(EnqueueCommandBuffer(graph))?;
        graph.release()?;
        eventually("all is freed", || {
            [Kind::Memory, Kind::Kernel].map(driver::live) == [0, 0]
        });
        Ok(())
    }));
}

#[test]
fn launches_whose_memory_was_freed_can_be_updated_one_by_one_with_one_recording() {
    all_silent(run_on(Abi::UR, cpu().unpooled(), |harness| {
        let fixture = harness.fixture()?;
        let (old, new) = (fixture.shared(&[0u32])?, fixture.shared(&[0u32])?);
        let kernel = fixture.kernel(c"fold")?.with(&[&old, &1])?;
        let graph = fixture.context.updatable_graph(fixture.device)?;
        let (first, one) = graph.record_launch(&[], kernel, 1, &[])?;
        let (_, other) = graph.record_launch(&[first], kernel, 1, &[])?;
        graph.finalise()?;
        fixture.context.free(old)?;

        let mut call_log = CallLog::start();
        let (value, pointer) = (Some((1, 2)), Some((0, new)));
        graph.update(&[Change {
            launch: one,
            value,
            ..Change::default()
        }])?;
        for launch in [one, other] {
            graph.update(&[Change {
                launch,
                pointer,
                ..Change::default()
            }])?;
        }
        fixture.queue.run(EnqueueCommandBuffer(graph))?;
        assert_eq!(new.read::<u32>(1), [2 * 31 + 1]);
        assert_eq!(call_log.count("zeCommandListAppendLaunchKernel"), 2);
        Ok(())
    }));
}

#[test]
fn an_updatable_command_buffer_refuses_native_commands_which_an_update_would_lose() {
    run_on(Abi::UR, null(), |harness| {
        let graph = harness.fixture()?.context.updatable_graph(harness.device)?;
        refused(
            graph.record_native(&[], &|_| unreachable!()),
            Code::Unsupported,
        );
        Ok(())
    });
}
