//! Events, host events and callbacks.

use std::sync::mpsc::{self, Receiver};

use crate::prelude::*;

/// Registers a completion callback, and returns a channel that receives the arguments of each call
/// of it.
fn watch(event: Event) -> abi::Result<Receiver<(Event, bool)>> {
    let (sender, receiver) = mpsc::channel();
    event.on_completion(move |event, status| sender.send((event, status)).unwrap())?;
    Ok(receiver)
}

#[test]
fn an_event_describes_its_command() {
    run(null(), |rig| {
        let stage = rig.stage()?;
        let (buffer, host) = (stage.context.buffer(64)?, Ptr::zeroed(64));
        for (command, kind) in [
            (stage.kernel(c"nothing")?.over(1), COMMAND_KERNEL_LAUNCH),
            (Write(buffer.at(0), host, 8), COMMAND_MEM_BUFFER_WRITE),
            (Read(host, buffer.at(0), 8), COMMAND_MEM_BUFFER_READ),
            (Fill(buffer.at(0), &[1], 8), COMMAND_MEM_BUFFER_FILL),
            (Barrier, COMMAND_EVENTS_WAIT_WITH_BARRIER),
        ] {
            let event = stage.queue.submit(command)?;
            assert_eq!(
                event.info(EVENT_INFO_COMMAND_TYPE).get::<u32>()?,
                kind.int()
            );
            assert_eq!(
                event.info(EVENT_INFO_COMMAND_QUEUE).get::<Queue>()?,
                stage.queue
            );
            assert_eq!(
                event.info(EVENT_INFO_CONTEXT).get::<Context>()?,
                stage.context
            );
        }
        Ok(())
    });
}

#[test]
fn polling_an_event_sees_it_complete() {
    run(cpu().on_each_path(), |rig| {
        let stage = rig.stage()?;
        let block = stage.shared(&[0u8; 64])?;
        driver::pause();
        let event = stage.queue.submit(Memset(block, 9, 64))?;
        assert!(!event.is_complete()?);
        driver::resume();
        eventually("the event completes", || event.is_complete().unwrap());
        assert_eq!(block.read::<u8>(64), [9; 64]);
        Ok(())
    });
}

#[test]
fn a_complete_event_stays_complete_while_others_are_recycled() {
    run(null().on_each_path(), |rig| {
        let stage = rig.stage()?;
        let kernel = stage.kernel(c"nothing")?;
        let kept = stage.queue.submit(kernel.over(1))?;
        kept.wait()?;
        let gate = stage.context.host_event()?;
        for _ in 0..500 {
            stage
                .queue
                .submit_after(&[gate], kernel.over(1))?
                .release()?;
        }
        assert!(kept.is_complete()?);
        stage
            .in_order()?
            .submit_after(&[kept], kernel.over(1))?
            .wait()?;
        Ok(gate.complete()?)
    });
}

#[test]
fn a_created_event_is_complete_and_belongs_to_no_queue() {
    run(null(), |rig| {
        let stage = rig.stage()?;
        let event = stage.context.event()?;
        assert!(event.is_complete()?);
        event.wait()?;
        stage.queue.submit_after(&[event], Marker)?.wait()?;
        assert_eq!(event.info(EVENT_INFO_COMMAND_QUEUE).get::<usize>()?, 0);
        Ok(())
    });
}

#[test]
fn a_host_event_holds_commands_and_threads_until_it_is_set() {
    run(cpu().on_each_path(), |rig| {
        let stage = rig.stage()?;
        let (from, to) = (stage.shared(&[1u32])?, stage.shared(&[0u32])?);
        let gate = stage.context.host_event()?;
        let (calls, waiter) = (watch(gate)?, blocked(move || gate.wait()));
        let copy = stage.queue.submit_after(&[gate], Memcpy(to, from, 4))?;
        from.write(&[2u32]);
        assert!(!gate.is_complete()? && calls.try_recv().is_err());

        gate.complete()?;
        waiter.join().unwrap()?;
        copy.wait()?;
        assert_eq!(to.read::<u32>(1), [2]);
        assert_eq!(Vec::from_iter(calls.try_iter()), [(gate, true)]);
        Ok(())
    });
}

#[test]
fn the_status_of_a_commands_event_cannot_be_set() {
    run_on(Front::PI, null(), |rig| {
        let stage = rig.stage()?;
        driver::pause();
        let event = stage.queue.submit(stage.kernel(c"nothing")?.over(1))?;
        assert!(event.complete().is_err());
        assert!(!event.is_complete()?);
        Ok(())
    });
}

#[test]
fn callbacks_have_run_once_when_a_wait_returns() {
    run(null().on_each_path(), |rig| {
        let stage = rig.stage()?;
        let kernel = stage.kernel(c"nothing")?;
        for _ in 0..200 {
            driver::pause();
            let event = stage.queue.submit(kernel.over(1))?;
            let watchers = [watch(event)?, watch(event)?];
            assert!(watchers[0].try_recv().is_err());
            driver::resume();
            event.wait()?;
            let late = watch(event)?;
            for calls in watchers.iter().chain([&late]) {
                assert_eq!(Vec::from_iter(calls.try_iter()), [(event, true)]);
            }
            stage.queue.finish()?;
            assert!(watchers[0].try_recv().is_err());
        }
        Ok(())
    });
}

#[test]
fn a_callback_runs_although_nobody_waits_and_the_event_is_released() {
    run(null().on_each_path(), |rig| {
        let stage = rig.stage()?;
        driver::pause();
        let event = stage.queue.submit(stage.kernel(c"nothing")?.over(1))?;
        let calls = watch(event)?;
        event.release()?;
        driver::resume();
        eventually("the callback runs", || {
            calls.try_recv() == Ok((event, true))
        });
        Ok(())
    });
}

#[test]
fn one_wait_covers_events_of_several_queues_and_contexts() {
    run(null().on_each_path(), |rig| {
        let (first, second) = (rig.stage()?, rig.stage()?);
        let gate = second.context.host_event()?;
        let events = [
            first.queue.submit(Barrier)?,
            second.queue.submit_after(&[gate], Barrier)?,
        ];
        let waiter = blocked(move || Event::wait_all(&events));
        gate.complete()?;
        waiter.join().unwrap()?;
        assert!(events[0].is_complete()? && events[1].is_complete()?);
        Ok(())
    });
}

#[test]
fn a_command_waits_for_an_event_of_another_context() {
    run(cpu().on_each_path(), |rig| {
        let (first, second) = (rig.stage()?, rig.stage()?);
        let (host, gate) = (Ptr::zeroed(64), first.context.host_event()?);
        let (from, to) = (first.shared(&noise(64))?, second.shared(&[0u8; 64])?);
        let out = first.queue.submit_after(&[gate], Memcpy(host, from, 64))?;
        let back = second.queue.submit_after(&[out], Memcpy(to, host, 64))?;
        out.release()?;
        assert!(!back.is_complete()?);

        gate.complete()?;
        back.wait()?;
        assert_eq!(to.read::<u8>(64), noise(64));
        Ok(())
    });
}

#[test]
fn a_callback_hears_of_a_lost_device_as_an_error() {
    run(null().on_each_path(), |rig| {
        let stage = rig.stage()?;
        driver::pause();
        let event = stage.queue.submit(stage.kernel(c"nothing")?.over(1))?;
        let calls = watch(event)?;
        driver::lose_device();
        assert!(event.wait().is_err());
        let statuses = Vec::from_iter(calls.try_iter().map(|(_, status)| status));
        // UR's callbacks have no status for an error, so there the event must be queried.
        assert_eq!(statuses, [rig.setup.front != Front::Pi]);
        refused(event.is_complete(), Code::DeviceLost);
        Ok(())
    });
}

/// Returns a user event, and a command that depends on it through a command of another context.
fn held_from_another_context(rig: &Rig) -> Outcome<(Event, Event)> {
    let (first, second) = (rig.stage()?, rig.stage()?);
    let gate = first.context.host_event()?;
    let foreign = first.queue.submit_after(&[gate], Barrier)?;
    Ok((gate, second.queue.submit_after(&[foreign], Barrier)?))
}

#[test]
fn a_wait_across_contexts_ends_after_a_teardown_has_stopped_the_reaper() {
    run(null(), |rig| {
        let (gate, held) = held_from_another_context(rig)?;
        abi::tear_down()?;
        gate.complete()?;
        held.wait()?;
        assert!(held.is_complete()?);
        Ok(())
    });
}

#[test]
fn a_wait_across_contexts_ends_inside_a_callback_on_the_reaper() {
    run(null(), |rig| {
        let (gate, held) = held_from_another_context(rig)?;
        let (sender, receiver) = mpsc::channel();
        driver::pause();
        let trigger = rig.stage()?.queue.submit(Barrier)?;
        trigger
            .on_completion(move |_, _| sender.send(gate.complete().and(held.wait())).unwrap())?;
        driver::resume();
        Ok(receiver.recv().unwrap()?)
    });
}
