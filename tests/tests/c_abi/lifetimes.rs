//! An object keeps its parent alive, and a command keeps alive everything that it uses until it
//! completes.

use itertools::Itertools;
use level_zero_sys::*;

use crate::prelude::*;

const CODE: [Kind; 3] = [Kind::BuildLog, Kind::Kernel, Kind::Module];
const WORDS: usize = 16;

/// Each way of submitting, and one on which the driver sees each block being freed.
fn setups(driver: Setup) -> Vec<Setup> {
    [driver.clone().on_each_path(), vec![driver.unpooled()]].concat()
}

#[derive(Clone, Copy, Debug)]
enum Part {
    Kernel,
    Program,
    Buffer,
    Event,
    Queue,
    Context,
}

fn release_orders() -> Vec<Vec<Part>> {
    use Part::*;
    let parts = [Kernel, Program, Buffer, Event, Queue, Context];
    parts.into_iter().permutations(parts.len()).collect()
}

/// Releases everything that a launch uses while the device is paused, and then resumes it. Returns
/// what the launch wrote.
fn release_in_flight(harness: &Harness, order: &[Part], with_event: bool) -> Outcome<Vec<u32>> {
    let mut call_log = CallLog::start();
    let fixture = harness.fixture()?;
    let program = fixture.build(&BASIC)?;
    let buffer = fixture.context.buffer(4 * WORDS)?;
    let kernel = program.kernel(c"ramp")?.with(&[&buffer, &3, &5])?;
    let result = Ptr::zeroed(4 * WORDS);

    driver::pause();
    let event = match with_event {
        true => Some(fixture.queue.submit(kernel.over(WORDS))?),
        false => fixture.queue.post(kernel.over(WORDS)).map(|()| None)?,
    };
    fixture.queue.post(Read(result, buffer.at(0), 4 * WORDS))?;
    for part in order {
        match part {
            Part::Kernel => kernel.release()?,
            Part::Program => program.release()?,
            Part::Buffer => buffer.release()?,
            Part::Event => event.map_or(Ok(()), Event::release)?,
            Part::Queue => fixture.queue.release()?,
            Part::Context => fixture.context.release()?,
        }
    }
    let in_use = [Kind::Memory, Kind::Kernel, Kind::Module, Kind::Context];
    assert_eq!(call_log.destroyed(&in_use), [], "{order:?}");
    assert_eq!(driver::live(Kind::BuildLog), 0);

    driver::resume();
    eventually(&format!("all is destroyed after {order:?}"), || {
        !call_log.destroyed(&[Kind::Context]).is_empty()
    });
    assert_eq!(driver::all_live(), [], "{order:?}");
    assert_eq!(call_log.destroyed(&CODE), CODE, "{order:?}");
    assert_eq!(call_log.destroyed(&in_use).last(), Some(&Kind::Context));
    assert_eq!(call_log.count("zeMemFree"), call_log.count("zeMemAlloc"));
    assert_eq!(driver::findings(), [""; 0], "{order:?}");
    Ok(result.read(WORDS))
}

#[test]
fn all_that_a_launch_uses_outlives_it_in_every_release_order() {
    run(setups(null()), |harness| {
        let orders = release_orders();
        assert_eq!(orders.len(), 720);
        for order in orders {
            release_in_flight(harness, &order, true)?;
        }
        Ok(())
    });
}

#[test]
fn the_same_holds_for_a_launch_with_no_event() {
    run(setups(null()), |harness| {
        let event_first = |order: &Vec<Part>| matches!(order[0], Part::Event);
        for order in release_orders().into_iter().filter(event_first) {
            release_in_flight(harness, &order, false)?;
        }
        Ok(())
    });
}

#[test]
fn a_launch_whose_objects_were_all_released_computes_its_result() {
    run(setups(cpu()), |harness| {
        for (i, order) in release_orders().iter().step_by(143).enumerate() {
            let written = release_in_flight(harness, order, i % 2 == 0)?;
            assert_eq!(written, ramp(WORDS, 3, 5), "{order:?}");
        }
        Ok(())
    });
}

#[test]
fn a_launch_that_failed_retains_nothing() {
    run(setups(null()), |harness| {
        let fixture = harness.fixture()?;
        let buffer = fixture.context.buffer(65 << 20)?;
        let kernel = fixture.kernel(c"ramp")?.with(&[&buffer, &1, &0])?;
        driver::pause();
        let earlier = fixture.queue.submit(Barrier)?;

        let append = "zeCommandListAppendLaunchKernel";
        driver::fail_next(append, ZE_RESULT_ERROR_INVALID_ARGUMENT);
        assert!(
            fixture
                .queue
                .submit_after(&[earlier], kernel.over(4))
                .is_err()
        );
        let mut call_log = CallLog::start();
        kernel.release()?;
        assert_eq!(call_log.destroyed(&CODE), [Kind::Kernel, Kind::Module]);

        // A free may wait for the barrier, which was submitted before it.
        buffer.release()?;
        driver::resume();
        fixture.queue.finish()?;
        eventually("the buffer is freed", || driver::live(Kind::Memory) == 0);
        Ok(())
    });
}

#[test]
fn an_event_that_a_pending_command_waits_on_survives_its_release() {
    run(setups(cpu()), |harness| {
        let fixture = harness.fixture()?;
        let (first, second, third) = (fixture.queue, fixture.in_order()?, fixture.in_order()?);
        let value = fixture.shared(&[1u32])?;
        let kernel = fixture.kernel(c"fold")?;

        let user_event = fixture.context.host_event()?;
        let awaited = first.submit_after(&[user_event], kernel.with(&[&value, &2])?.over(1))?;
        let waiter = second.submit_after(&[awaited], kernel.with(&[&value, &3])?.over(1))?;
        awaited.release()?;
        // If the event had gone back to a pool, one of these would signal it.
        for _ in 0..300 {
            let other = third.submit(Barrier)?;
            other.wait()?;
            other.release()?;
        }
        assert!(!waiter.is_complete()?);

        user_event.complete()?;
        waiter.wait()?;
        assert_eq!(value.read::<u32>(1), [folded(1, [2, 3])]);
        Ok(())
    });
}

#[test]
fn a_signalled_event_is_not_recycled_under_a_command_that_has_yet_to_see_it() {
    run(setups(null()), |harness| {
        let fixture = harness.fixture()?;
        let (held, other) = (fixture.in_order()?, fixture.in_order()?);
        let kernel = fixture.kernel(c"nothing")?;
        let user_event = fixture.context.host_event()?;

        driver::pause();
        let awaited = fixture.queue.submit(kernel.over(1))?;
        held.post_after(&[user_event], kernel.over(1))?;
        let waiter = held.submit_after(&[awaited], kernel.over(1))?;
        driver::resume();
        fixture.queue.finish()?;
        awaited.release()?;

        // A recycled event would be reset here, and the waiter would never start.
        let second_user_event = fixture.context.host_event()?;
        for _ in 0..300 {
            for queue in [fixture.queue, other] {
                queue.submit_after(&[second_user_event], kernel.over(1))?;
            }
        }
        user_event.complete()?;
        waiter.wait()?;
        assert!(!other.is_empty()?);
        second_user_event.complete()?;
        Ok(other.finish()?)
    });
}

#[test]
fn a_released_event_is_destroyed_only_after_the_command_that_waits_on_it() {
    run(setups(null()), |harness| {
        let fixture = harness.fixture()?;
        // An imported event belongs to no pool of the plugin, so the driver sees exactly when it is
        // released.
        let (pool, native) = fixture.native()?.event();
        let awaited = fixture
            .context
            .import_event(native, Ownership::Transferred)?;
        let waiter = fixture
            .queue
            .submit_after(&[awaited], fixture.kernel(c"nothing")?.over(1))?;
        let mut call_log = CallLog::start();
        awaited.release()?;
        assert_eq!(call_log.times_destroyed(native), 0);

        ze::signal(native);
        waiter.wait()?;
        // The completion thread retains an event while it polls it, and may be doing so right now.
        eventually("the event is destroyed", || {
            call_log.times_destroyed(native) == 1
        });
        ze::destroy(Kind::EventPool, pool);
        Ok(())
    });
}

#[test]
fn a_kernel_outlives_its_last_launch_and_not_only_its_first() {
    run(setups(null()), |harness| {
        let fixture = harness.fixture()?;
        let kernel = fixture.kernel(c"nothing")?;
        let first = fixture.queue.submit(kernel.over(1))?;
        // Query the native event directly, so that the plugin has no occasion to retire the
        // command.
        let native = first.native()?;
        eventually("the first launch ends", || ze::is_signalled(native));
        driver::pause();
        let last = fixture.queue.submit(kernel.over(1))?;

        let mut call_log = CallLog::start();
        kernel.release()?;
        first.wait()?;
        assert_eq!(call_log.destroyed(&CODE), []);
        driver::resume();
        last.wait()?;
        assert_eq!(call_log.destroyed(&CODE), [Kind::Kernel, Kind::Module]);
        Ok(())
    });
}

#[test]
fn a_pending_waiter_does_not_keep_the_command_that_it_waited_for() {
    run(setups(null()), |harness| {
        let fixture = harness.fixture()?;
        let (kernel, user_event) = (fixture.kernel(c"nothing")?, fixture.context.host_event()?);
        driver::pause();
        let launch = fixture.queue.submit(kernel.over(1))?;
        let waiter = fixture
            .in_order()?
            .submit_after(&[launch, user_event], Barrier)?;
        kernel.release()?;

        driver::resume();
        launch.wait()?;
        assert_eq!(driver::live(Kind::Module), 0);
        assert!(!waiter.is_complete()?);
        Ok(user_event.complete()?)
    });
}

pub fn counts_1_2_1<T: Object>(object: T, count: fn(T) -> abi::Result<u32>) -> Outcome {
    let before = count(object)?;
    object.retain()?;
    let retained = count(object)?;
    object.release()?;
    assert_eq!([before, retained, count(object)?], [1, 2, 1], "{object:?}");
    Ok(())
}

#[test]
fn reference_counts_are_the_callers_own_whatever_is_in_flight() {
    run(null(), |harness| {
        let fixture = harness.fixture()?;
        let (program, sampler) = (fixture.build(&IMAGES)?, fixture.context.edge_sampler()?);
        let image = fixture
            .context
            .image(ImageShape::rgba8(&[4, 4]), Ptr::NULL)?;
        let buffer = fixture.context.buffer(64)?;
        let kernel = (program.kernel(c"sample_row")?).with(&[&buffer, &image, &sampler, &0])?;
        driver::pause();
        let event = fixture.queue.submit(kernel.over(4))?;
        fixture.in_order()?.post_after(&[event], kernel.over(4))?;

        counts_1_2_1(fixture.context, Context::references)?;
        counts_1_2_1(fixture.queue, Queue::references)?;
        counts_1_2_1(program, Program::references)?;
        counts_1_2_1(kernel, Kernel::references)?;
        counts_1_2_1(sampler, Sampler::references)?;
        counts_1_2_1(event, Event::references)?;

        // PI has no query for a buffer's count, but one release too many shows it.
        buffer.retain()?;
        buffer.release()?;
        buffer.release()?;
        refused(buffer.release(), Code::InvalidMemory);
        Ok(())
    });
}

#[test]
fn a_released_parent_keeps_its_handle_while_a_child_holds_it() {
    run(null(), |harness| {
        let fixture = harness.fixture()?;
        let program = fixture.build(&BASIC)?;
        let kernel = program.kernel(c"nothing")?;
        program.release()?;
        fixture.queue.release()?;
        fixture.context.release()?;

        assert_eq!(kernel.info(KERNEL_INFO_PROGRAM).get::<Program>()?, program);
        assert_eq!(
            program.info(PROGRAM_INFO_CONTEXT).get::<Context>()?,
            fixture.context
        );
        assert_eq!(program.references()?, 0);
        refused(program.release(), Code::InvalidProgram);

        program.retain()?;
        kernel.release()?;
        assert_eq!(program.references()?, 1);
        assert_eq!(driver::live(Kind::Module), 1);
        program.release()?;
        assert_eq!(driver::all_live(), []);
        Ok(())
    });
}

#[test]
fn a_module_is_destroyed_after_the_last_of_its_kernels() {
    run(null(), |harness| {
        let mut call_log = CallLog::start();
        let program = harness.fixture()?.build(&BASIC)?;
        assert_eq!(call_log.destroyed(&CODE), [Kind::BuildLog]);
        let kernels = [program.kernel(c"ramp")?, program.kernel(c"fold")?];

        program.release()?;
        kernels[0].release()?;
        assert_eq!(driver::live(Kind::Module), 1);
        kernels[1].release()?;
        let order = [Kind::BuildLog, Kind::Kernel, Kind::Kernel, Kind::Module];
        assert_eq!(call_log.destroyed(&CODE), order);
        Ok(())
    });
}

#[test]
fn a_sub_buffer_holds_its_buffer() {
    run(cpu().unpooled(), |harness| {
        let fixture = harness.fixture()?;
        let buffer = fixture.buffer(&noise(2048))?;
        let part = buffer.sub_buffer(1024, 64)?;
        buffer.release()?;
        assert_eq!(fixture.contents::<u8>(part, 64)?, noise(2048)[1024..1088]);
        part.release()?;
        eventually("the buffer is freed", || driver::live(Kind::Memory) == 0);
        Ok(())
    });
}

#[test]
fn setting_a_buffer_as_an_argument_does_not_keep_it_alive() {
    run(null().unpooled(), |harness| {
        let fixture = harness.fixture()?;
        let buffer = fixture.context.buffer(64)?;
        let kernel = fixture.kernel(c"ramp")?.with(&[&buffer, &1, &0])?;
        fixture.queue.run(kernel.over(4))?;
        buffer.release()?;
        assert_eq!(driver::live(Kind::Memory), 0);
        assert!(fixture.queue.post(kernel.over(4)).is_err());
        Ok(())
    });
}

#[test]
fn a_launch_holds_the_arguments_that_it_was_submitted_with() {
    run(cpu().unpooled().on_each_path(), |harness| {
        let fixture = harness.fixture()?;
        let image = (fixture.context).image(ImageShape::rgba8(&[2, 1]), Ptr::to(&[5u32, 6]))?;
        let (sampler, out) = (fixture.context.edge_sampler()?, fixture.shared(&[0u32; 4])?);
        let kernel = fixture.kernel_of(&IMAGES, c"sample_row")?;
        kernel.with(&[&out, &image, &sampler, &0])?;

        let user_event = fixture.context.host_event()?;
        let launch = fixture.queue.submit_after(&[user_event], kernel.over(4))?;
        kernel.set(
            1,
            fixture
                .context
                .image(ImageShape::rgba8(&[1, 1]), Ptr::NULL)?,
        )?;
        kernel.set(2, fixture.context.edge_sampler()?)?;
        let mut call_log = CallLog::start();
        image.release()?;
        sampler.release()?;
        assert_eq!(call_log.destroyed(&[Kind::Image, Kind::Sampler]), []);

        user_event.complete()?;
        launch.wait()?;
        assert_eq!(out.read::<u32>(4), [5, 5, 5, 6]);
        eventually("both are destroyed", || {
            call_log.destroyed(&[Kind::Image, Kind::Sampler]).len() == 2
        });
        Ok(())
    });
}

#[test]
fn a_copy_holds_both_of_its_buffers() {
    run(cpu().unpooled().on_each_path(), |harness| {
        let fixture = harness.fixture()?;
        let (from, to) = (fixture.buffer(&noise(64))?, fixture.context.buffer(64)?);
        let (host, user_event) = (Ptr::zeroed(64), fixture.context.host_event()?);
        (fixture.queue).post_after(&[user_event], CopyBuffer(to.at(0), from.at(0), 64))?;
        fixture.queue.post(Read(host, to.at(0), 64))?;
        from.release()?;
        to.release()?;

        user_event.complete()?;
        fixture.queue.finish()?;
        assert_eq!(host.read::<u8>(64), noise(64));
        eventually("both are freed", || driver::live(Kind::Memory) == 0);
        Ok(())
    });
}
