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
    run(null(), |harness| {
        let fixture = harness.fixture()?;
        let (buffer, host) = (fixture.context.buffer(64)?, Ptr::zeroed(64));
        for (command, kind) in [
            (fixture.kernel(c"nothing")?.over(1), COMMAND_KERNEL_LAUNCH),
            (Write(buffer.at(0), host, 8), COMMAND_MEM_BUFFER_WRITE),
            (Read(host, buffer.at(0), 8), COMMAND_MEM_BUFFER_READ),
            (Fill(buffer.at(0), &[1], 8), COMMAND_MEM_BUFFER_FILL),
            (Barrier, COMMAND_EVENTS_WAIT_WITH_BARRIER),
        ] {
            let event = fixture.queue.submit(command)?;
            assert_eq!(
                event.info(EVENT_INFO_COMMAND_TYPE).get::<u32>()?,
                kind.int()
            );
            assert_eq!(
                event.info(EVENT_INFO_COMMAND_QUEUE).get::<Queue>()?,
                fixture.queue
            );
            assert_eq!(
                event.info(EVENT_INFO_CONTEXT).get::<Context>()?,
                fixture.context
            );
        }
        Ok(())
    });
}

#[test]
fn polling_an_event_sees_it_complete() {
    run(cpu().on_each_path(), |harness| {
        let fixture = harness.fixture()?;
        let block = fixture.shared(&[0u8; 64])?;
        driver::pause();
        let event = fixture.queue.submit(Memset(block, 9, 64))?;
        assert!(!event.is_complete()?);
        driver::resume();
        eventually("the event completes", || event.is_complete().unwrap());
        assert_eq!(block.read::<u8>(64), [9; 64]);
        Ok(())
    });
}

#[test]
fn a_complete_event_stays_complete_while_others_are_recycled() {
    run(null().on_each_path(), |harness| {
        let fixture = harness.fixture()?;
        let kernel = fixture.kernel(c"nothing")?;
        let kept = fixture.queue.submit(kernel.over(1))?;
        kept.wait()?;
        let user_event = fixture.context.host_event()?;
        for _ in 0..500 {
            fixture
                .queue
                .submit_after(&[user_event], kernel.over(1))?
                .release()?;
        }
        assert!(kept.is_complete()?);
        fixture
            .in_order()?
            .submit_after(&[kept], kernel.over(1))?
            .wait()?;
        Ok(user_event.complete()?)
    });
}

#[test]
fn a_created_event_is_complete_and_belongs_to_no_queue() {
    run(null(), |harness| {
        let fixture = harness.fixture()?;
        let event = fixture.context.event()?;
        assert!(event.is_complete()?);
        event.wait()?;
        fixture.queue.submit_after(&[event], Marker)?.wait()?;
        assert_eq!(event.info(EVENT_INFO_COMMAND_QUEUE).get::<usize>()?, 0);
        Ok(())
    });
}

#[test]
fn a_host_event_holds_commands_and_threads_until_it_is_set() {
    run(cpu().on_each_path(), |harness| {
        let fixture = harness.fixture()?;
        let (from, to) = (fixture.shared(&[1u32])?, fixture.shared(&[0u32])?);
        let user_event = fixture.context.host_event()?;
        let (calls, waiter) = (watch(user_event)?, blocked(move || user_event.wait()));
        let copy = fixture
            .queue
            .submit_after(&[user_event], Memcpy(to, from, 4))?;
        from.write(&[2u32]);
        assert!(!user_event.is_complete()? && calls.try_recv().is_err());

        user_event.complete()?;
        waiter.join().unwrap()?;
        copy.wait()?;
        assert_eq!(to.read::<u32>(1), [2]);
        assert_eq!(Vec::from_iter(calls.try_iter()), [(user_event, true)]);
        Ok(())
    });
}

#[test]
fn the_status_of_a_commands_event_cannot_be_set() {
    run_on(Abi::PI, null(), |harness| {
        let fixture = harness.fixture()?;
        driver::pause();
        let event = fixture.queue.submit(fixture.kernel(c"nothing")?.over(1))?;
        assert!(event.complete().is_err());
        assert!(!event.is_complete()?);
        Ok(())
    });
}

#[test]
fn callbacks_have_run_once_when_a_wait_returns() {
    run(null().on_each_path(), |harness| {
        let fixture = harness.fixture()?;
        let kernel = fixture.kernel(c"nothing")?;
        for _ in 0..200 {
            driver::pause();
            let event = fixture.queue.submit(kernel.over(1))?;
            let watchers = [watch(event)?, watch(event)?];
            assert!(watchers[0].try_recv().is_err());
            driver::resume();
            event.wait()?;
            let late = watch(event)?;
            for calls in watchers.iter().chain([&late]) {
                assert_eq!(Vec::from_iter(calls.try_iter()), [(event, true)]);
            }
            fixture.queue.finish()?;
            assert!(watchers[0].try_recv().is_err());
        }
        Ok(())
    });
}

#[test]
fn a_callback_runs_although_nobody_waits_and_the_event_is_released() {
    run(null().on_each_path(), |harness| {
        let fixture = harness.fixture()?;
        driver::pause();
        let event = fixture.queue.submit(fixture.kernel(c"nothing")?.over(1))?;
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
    run(null().on_each_path(), |harness| {
        let (first, second) = (harness.fixture()?, harness.fixture()?);
        let user_event = second.context.host_event()?;
        let events = [
            first.queue.submit(Barrier)?,
            second.queue.submit_after(&[user_event], Barrier)?,
        ];
        let waiter = blocked(move || Event::wait_all(&events));
        user_event.complete()?;
        waiter.join().unwrap()?;
        assert!(events[0].is_complete()? && events[1].is_complete()?);
        Ok(())
    });
}

#[test]
fn a_command_waits_for_an_event_of_another_context() {
    run(cpu().on_each_path(), |harness| {
        let (first, second) = (harness.fixture()?, harness.fixture()?);
        let (host, user_event) = (Ptr::zeroed(64), first.context.host_event()?);
        let (from, to) = (first.shared(&noise(64))?, second.shared(&[0u8; 64])?);
        let out = first
            .queue
            .submit_after(&[user_event], Memcpy(host, from, 64))?;
        let back = second.queue.submit_after(&[out], Memcpy(to, host, 64))?;
        out.release()?;
        assert!(!back.is_complete()?);

        user_event.complete()?;
        back.wait()?;
        assert_eq!(to.read::<u8>(64), noise(64));
        Ok(())
    });
}

#[test]
fn a_callback_hears_of_a_lost_device_as_an_error() {
    run(null().on_each_path(), |harness| {
        let fixture = harness.fixture()?;
        driver::pause();
        let event = fixture.queue.submit(fixture.kernel(c"nothing")?.over(1))?;
        let calls = watch(event)?;
        driver::lose_device();
        assert!(event.wait().is_err());
        let statuses = Vec::from_iter(calls.try_iter().map(|(_, status)| status));
        // UR's callbacks have no status for an error, so there the event must be queried.
        assert_eq!(statuses, [harness.setup.abi != Abi::Pi]);
        refused(event.is_complete(), Code::DeviceLost);
        Ok(())
    });
}

/// Returns a user event, and a command that depends on it through a command of another context.
fn held_from_another_context(harness: &Harness) -> Outcome<(Event, Event)> {
    let (first, second) = (harness.fixture()?, harness.fixture()?);
    let user_event = first.context.host_event()?;
    let foreign = first.queue.submit_after(&[user_event], Barrier)?;
    Ok((user_event, second.queue.submit_after(&[foreign], Barrier)?))
}

#[test]
fn a_wait_across_contexts_ends_after_a_teardown_has_stopped_the_completion_thread() {
    run(null(), |harness| {
        let (user_event, held) = held_from_another_context(harness)?;
        abi::tear_down()?;
        user_event.complete()?;
        held.wait()?;
        assert!(held.is_complete()?);
        Ok(())
    });
}

#[test]
fn a_wait_across_contexts_ends_inside_a_callback_on_the_completion_thread() {
    run(null(), |harness| {
        let (user_event, held) = held_from_another_context(harness)?;
        let (sender, receiver) = mpsc::channel();
        driver::pause();
        let trigger = harness.fixture()?.queue.submit(Barrier)?;
        trigger.on_completion(move |_, _| {
            sender.send(user_event.complete().and(held.wait())).unwrap()
        })?;
        driver::resume();
        Ok(receiver.recv().unwrap()?)
    });
}
