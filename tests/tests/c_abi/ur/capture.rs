//! Graphs that are captured from a queue.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;

use super::prelude::*;

fn captured(
    queue: Queue,
    work: impl FnOnce() -> abi::Result<()>,
) -> abi::Result<abi::CapturedGraph> {
    queue.begin_capture()?;
    work()?;
    queue.end_capture()
}

fn on_each_product(driver: Setup) -> Vec<Setup> {
    let mut setups = driver.clone().on_each_path();
    setups.extend(["lnl", "bmg"].map(|name| driver.clone().profile(name)));
    setups
}

#[test]
fn captured_commands_run_at_each_replay_with_their_own_arguments_and_not_before() {
    let setups = on_each_product(cpu())
        .into_iter()
        .filter(|it| !it.withholds("in-order-lists"));
    run_on(LATEST, setups, |harness| {
        let fixture = harness.fixture()?;
        let (queue, kernel) = (fixture.queue, fixture.kernel(c"fold")?);
        let (values, out) = (
            fixture.allocate(Usm::Device, 16)?,
            fixture.allocate(Usm::Host, 16)?,
        );
        let buffer = fixture.buffer(&[1u32; 4])?;
        out.write(&[0u32; 4]);
        queue.post(Memset(values, 0, 16))?;
        let graph = captured(queue, || {
            queue.post(kernel.with(&[&values, &1])?.over(4))?;
            queue.post(kernel.with(&[&values, &2])?.over(4))?;
            queue.post(kernel.with(&[&buffer, &3])?.over(4))?;
            queue.post(Memcpy(out, values, 16))
        })?;
        queue.finish()?;
        assert_eq!(out.read::<u32>(4), [0; 4]);
        assert!(!graph.is_empty()?);

        let instance = graph.instantiate()?;
        for queue in [queue, queue, fixture.out_of_order()?] {
            queue.run_graph(&[], instance)?;
        }
        queue.run_graph(&[], instance)?.wait()?;
        assert_eq!(out.read::<u32>(4), [folded(0, [1, 2].repeat(4)); 4]);
        assert_eq!(fixture.contents::<u32>(buffer, 4)?, [folded(1, [3; 4]); 4]);
        Ok(())
    });
}

#[test]
fn a_graph_retains_its_kernels_and_buffers_and_a_run_retains_the_graph() {
    all_silent(run_on(LATEST, plain_and_checked(null()), |harness| {
        let fixture = harness.fixture()?;
        let (queue, kernel) = (fixture.queue, fixture.kernel(c"fold")?);
        let buffer = fixture.context.buffer(65 << 20)?;
        let graph = captured(queue, || queue.post(kernel.with(&[&buffer, &1])?.over(4)))?;
        let destructions = Arc::new(AtomicUsize::new(0));
        let count = destructions.clone();
        graph.on_destruction(move || _ = count.fetch_add(1, SeqCst))?;
        let mut call_log = CallLog::start();
        kernel.release()?;
        buffer.release()?;
        let instance = graph.instantiate()?;
        graph.release()?;
        driver::pause();
        queue.run_graph(&[], instance)?;
        instance.release()?;
        let kinds = [Kind::Kernel, Kind::Module, Kind::Memory];
        assert_eq!(
            (call_log.destroyed(&kinds), destructions.load(SeqCst)),
            (vec![], 0)
        );

        driver::resume();
        eventually("all is destroyed, with no further call", || {
            call_log.destroyed(&kinds).len() == 3
        });
        assert_eq!(destructions.load(SeqCst), 1);
        Ok(())
    }));
}

#[test]
fn a_queue_joins_a_capture_by_waiting_for_one_of_its_events() {
    run_on(LATEST, cpu(), |harness| {
        let fixture = harness.fixture()?;
        let (queue, other, kernel) = (fixture.queue, fixture.in_order()?, fixture.kernel(c"fold")?);
        let values = fixture.shared(&[0u32])?;
        let graph = captured(queue, || {
            let fork = queue.submit(kernel.with(&[&values, &1])?.over(1))?;
            assert!(!other.is_capturing()?);
            other.post_after(&[fork], kernel.with(&[&values, &2])?.over(1))?;
            assert_eq!(other.captured_graph()?, queue.captured_graph()?);
            let join = other.submit(kernel.with(&[&values, &3])?.over(1))?;
            queue.post_after(&[join], kernel.with(&[&values, &4])?.over(1))
        })?;
        other.run(kernel.with(&[&values, &5])?.over(1))?;
        queue.run_graph(&[], graph.instantiate()?)?.wait()?;
        assert_eq!(values.read::<u32>(1), [folded(0, [5, 1, 2, 3, 4])]);
        Ok(())
    });
}

#[test]
fn a_run_waits_for_the_outside_events_that_captured_commands_waited_for() {
    run_on(LATEST, null(), |harness| {
        let fixture = harness.fixture()?;
        let (queue, gate) = (fixture.queue, fixture.context.host_event()?);
        let kernel = fixture.kernel(c"nothing")?;
        let graph = captured(queue, || queue.post_after(&[gate], kernel.over(1)))?;
        let run = queue.run_graph(&[], graph.instantiate()?)?;
        let waiter = blocked(move || run.wait());
        gate.complete()?;
        Ok(waiter.join().unwrap()?)
    });
}

#[test]
fn what_a_library_appends_to_the_native_list_is_captured_too() {
    run_on(LATEST, cpu(), |harness| {
        let fixture = harness.fixture()?;
        let (queue, pair) = (fixture.queue, fixture.shared(&[0u32; 2])?);
        let graph = captured(queue, || {
            queue.post(Memset(pair, 7, 4))?;
            ze::append_copy(queue.native()?.1, pair.plus(4), pair, 4);
            Ok(())
        })?;
        queue.finish()?;
        assert_eq!(pair.read::<u8>(8), [0; 8]);
        queue.run_graph(&[], graph.instantiate()?)?.wait()?;
        assert_eq!(pair.read::<u8>(8), [7; 8]);
        Ok(())
    });
}

#[test]
fn what_cannot_be_captured_is_refused_and_the_capture_goes_on() {
    run_on(LATEST, cpu(), |harness| {
        let fixture = harness.fixture()?;
        let (queue, block) = (fixture.queue, fixture.shared(&[0u8; 8])?);
        queue.begin_capture()?;
        let event = queue.submit(Memset(block, 3, 4))?;
        refused(queue.finish(), Code::NotCapturable);
        refused(
            queue.run(Memcpy(block.plus(4), block, 4)),
            Code::NotCapturable,
        );
        refused(queue.submit(Timestamp), Code::NotCapturable);
        refused(event.wait(), Code::CapturedEvent);
        assert!(queue.begin_capture().is_err());
        let graph = queue.end_capture()?;
        assert!(queue.end_capture().is_err());
        refused(queue.submit_after(&[event], Marker), Code::CapturedEvent);
        assert!(fixture.context.empty_graph()?.instantiate().is_err());

        queue.run_graph(&[], graph.instantiate()?)?.wait()?;
        assert_eq!(block.read::<u8>(8), [3, 3, 3, 3, 0, 0, 0, 0]);
        Ok(())
    });
}

#[test]
fn releasing_the_queue_or_the_graph_ends_a_capture() {
    all_silent(run_on(LATEST, null().unpooled(), |harness| {
        let fixture = harness.fixture()?;
        let (other, kernel) = (fixture.in_order()?, fixture.kernel(c"nothing")?);
        other.begin_capture()?;
        other.post(kernel.over(1))?;
        other.release()?;

        let graph = fixture.context.empty_graph()?;
        let ended = fixture.queue.capture_into(graph, || graph.release());
        assert!(ended.is_err() && !fixture.queue.is_capturing()?);
        Ok(fixture.queue.run(kernel.over(1))?)
    }));
}

#[test]
fn intels_driver_captures_and_replays() {
    let setups = ["lnl", "bmg"].map(intel);
    all_silent(run_on(LATEST, setups, |harness| {
        let fixture = harness.fixture()?;
        let (queue, block) = (fixture.queue, fixture.allocate(Usm::Device, 64)?);
        let kernel = fixture.kernel(c"fold")?.with(&[&block, &1])?;
        let graph = captured(queue, || {
            queue.post(Memset(block, 0, 64))?;
            queue.post(kernel.over(16))
        })?;
        assert!(!graph.is_empty()?);
        let instance = graph.instantiate()?;
        queue.run_graph(&[], instance)?;
        queue.run_graph(&[], instance)?;
        Ok(queue.finish()?)
    }));
}

#[test]
fn a_driver_without_graphs_does_not_advertise_them() {
    run_on(LATEST, null().withhold("graphs"), |harness| {
        let key = UR_DEVICE_INFO_GRAPH_RECORD_AND_REPLAY_SUPPORT_EXP;
        assert!(!harness.device.info(key).flag()?);
        refused(harness.fixture()?.queue.begin_capture(), Code::Unsupported);
        Ok(())
    });
}
