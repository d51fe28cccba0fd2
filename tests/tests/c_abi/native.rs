//! Exporting and importing native handles. The plugin never destroys a borrowed object, and
//! destroys a transferred one exactly once.

use itertools::iproduct;
use zepi_tests::harness::Ownership::{Borrowed, Transferred};
use zepi_tests::harness::abi::NativeQueue;

use crate::prelude::*;
use crate::programs::runs_ramp;

/// Releases the last reference to `wrapper`, and checks who is left to destroy `native`.
#[track_caller]
fn release_and_check_owner(
    wrapper: impl Object,
    owner: Ownership,
    kind: Kind,
    native: usize,
) -> Outcome {
    let mut call_log = CallLog::start();
    wrapper.release()?;
    if owner == Borrowed {
        assert_eq!(call_log.times_destroyed(native), 0, "{kind:?}");
        ze::destroy(kind, native);
    }
    // The completion thread may hold a reference at this moment, and then destroys the object
    // itself.
    eventually("it is destroyed", || call_log.times_destroyed(native) > 0);
    assert_eq!(call_log.times_destroyed(native), 1, "{owner:?} {kind:?}");
    Ok(())
}

#[test]
fn a_platform_or_device_comes_back_as_the_same_handle() {
    run(null().devices(2), |harness| {
        assert_eq!(
            Platform::import(harness.platform.native()?)?,
            harness.platform
        );
        for (&device, platform) in iproduct!(&harness.devices, [None, Some(harness.platform)]) {
            assert_eq!(Device::import(device.native()?, platform)?, device);
        }
        let foreign = Ptr::zeroed(64).address();
        assert!(Platform::import(foreign).is_err() && Device::import(foreign, None).is_err());
        Ok(())
    });
}

#[test]
fn an_imported_context_runs_work_and_is_emptied_at_its_last_release() {
    run(cpu(), |harness| {
        for owner in Ownership::BOTH {
            let native = ze::create_context(harness.platform.native()?);
            let context = Context::import(native, &harness.devices, owner)?;
            assert_eq!(context.native()?, native);
            let fixture = Fixture::on(context, harness.device)?;
            runs_ramp(&fixture, fixture.build(&BASIC)?)?;

            context.abandon();
            abi::release_everything()?;
            release_and_check_owner(context, owner, Kind::Context, native)?;
            assert_eq!(driver::all_live(), []);
        }
        Ok(())
    });
}

#[test]
fn the_last_release_of_a_borrowed_context_waits_for_its_work() {
    run(null().on_each_path(), |harness| {
        let native = ze::create_context(harness.platform.native()?);
        let fixture = Fixture::on(
            Context::import(native, &harness.devices, Borrowed)?,
            harness.device,
        )?;
        let block = fixture.allocate(Usm::Device, 64)?;
        driver::pause();
        fixture.queue.submit(Memset(block, 0, 64))?.release()?;
        fixture.context.free(block)?;
        let releaser = blocked(move || fixture.queue.release().and(fixture.context.release()));
        driver::resume();
        releaser.join().unwrap()?;
        assert_eq!(driver::all_live(), [(Kind::Context, 1)]);
        ze::destroy(Kind::Context, native);
        Ok(())
    });
}

fn native_queues(native: ze::Native) -> [NativeQueue; 3] {
    [
        NativeQueue(Kind::List, native.immediate_list(true)),
        NativeQueue(Kind::List, native.immediate_list(false)),
        NativeQueue(Kind::Queue, native.queue()),
    ]
}

#[test]
fn an_imported_list_or_queue_runs_work_in_order() {
    run(cpu().and_without("counter-events"), |harness| {
        let fixture = harness.fixture()?;
        let kernel = fixture.kernel(c"fold")?;
        for owner in Ownership::BOTH {
            for native in native_queues(fixture.native()?) {
                let queue = fixture
                    .context
                    .import_queue(native, harness.device, owner)?;
                assert_eq!(queue.native()?, native);
                let (value, user_event) = (fixture.shared(&[1u32])?, fixture.context.host_event()?);
                queue.post_after(&[user_event], kernel.with(&[&value, &0])?.over(1))?;
                for digit in 1..10 {
                    queue
                        .submit(kernel.with(&[&value, &digit])?.over(1))?
                        .release()?;
                }
                user_event.complete()?;
                queue.finish()?;
                assert_eq!(value.read::<u32>(1), [folded(1, 0..10)], "{native:?}");
                release_and_check_owner(queue, owner, native.0, native.1)?;
            }
        }
        Ok(())
    });
}

#[test]
fn the_last_release_of_a_borrowed_queue_waits_for_its_work() {
    run(null(), |harness| {
        let fixture = harness.fixture()?;
        let kernel = fixture.kernel(c"nothing")?;
        for native in native_queues(fixture.native()?) {
            let queue = fixture
                .context
                .import_queue(native, harness.device, Borrowed)?;
            driver::pause();
            let launch = queue.submit(kernel.over(1))?;
            let releaser = blocked(move || queue.release());
            driver::resume();
            releaser.join().unwrap()?;
            ze::destroy(native.0, native.1);
            assert!(launch.is_complete()?);
        }
        Ok(())
    });
}

#[test]
fn a_finish_a_query_and_a_free_see_work_appended_past_the_plugin() {
    run(cpu(), |harness| {
        let fixture = harness.fixture()?;
        let list = NativeQueue(Kind::List, fixture.native()?.immediate_list(true));
        for queue in [
            fixture.queue,
            fixture
                .context
                .import_queue(list, harness.device, Transferred)?,
        ] {
            let NativeQueue(_, list) = queue.native()?;
            let (from, to) = (
                fixture.allocate(Usm::Host, 65 << 20)?,
                fixture.shared(&[0u32])?,
            );
            from.write(&[8u32]);
            let mut call_log = CallLog::start();
            driver::pause();
            ze::append_copy(list, to, from, 4);
            assert!(!queue.is_empty()?);
            let finisher = blocked(move || queue.finish());
            fixture.context.free(from)?;
            assert_eq!(call_log.times_destroyed(from.address()), 0);

            driver::resume();
            finisher.join().unwrap()?;
            assert_eq!(to.read::<u32>(1), [8]);
            assert!(queue.is_empty()?);
            eventually("the block is freed", || {
                call_log.times_destroyed(from.address()) == 1
            });
        }
        Ok(())
    });
}

#[test]
fn a_buffer_is_exported_as_a_pointer_to_its_contents() {
    run(cpu(), |harness| {
        let fixture = harness.fixture()?;
        let buffer = fixture.buffer(&ramp(512, 1, 0))?;
        let memory = ze::memory(buffer.native(harness.device)?);
        assert_eq!(fixture.fetch::<u32>(memory, 512)?, ramp(512, 1, 0));
        fixture.queue.run(Memset(memory, 0, 4 * 2))?;
        assert_eq!(fixture.contents::<u32>(buffer, 3)?, [0, 0, 2]);
        assert_eq!(
            buffer.sub_buffer(1024, 8)?.native(harness.device)?,
            memory.address() + 1024
        );
        Ok(())
    });
}

#[test]
fn imported_memory_becomes_a_buffer() {
    run(cpu(), |harness| {
        let fixture = harness.fixture()?;
        let (native, kernel) = (fixture.native()?, fixture.kernel(c"fold")?);
        for owner in Ownership::BOTH {
            let memory = native.device_memory(4096);
            fixture.queue.run(Memset(memory, 0, 4096))?;
            let buffer = fixture.context.import_buffer(memory.address(), owner)?;
            assert_eq!(buffer.info(MEM_INFO_SIZE).get::<usize>()?, 4096);
            assert_eq!(buffer.native(harness.device)?, memory.address());
            fixture.queue.post(kernel.with(&[&buffer, &6])?.over(4))?;
            assert_eq!(fixture.fetch::<u32>(memory, 5)?, [6, 6, 6, 6, 0]);

            let mut call_log = CallLog::start();
            buffer.release()?;
            if owner == Borrowed {
                assert_eq!(call_log.times_destroyed(memory.address()), 0);
                native.free(memory);
            }
            assert_eq!(call_log.times_destroyed(memory.address()), 1);
        }
        Ok(())
    });
}

#[test]
fn an_image_is_imported_and_exported() {
    run(cpu(), |harness| {
        let fixture = harness.fixture()?;
        let paint = fixture.kernel_of(&IMAGES, c"paint")?;
        for owner in Ownership::BOTH {
            let native = fixture.native()?.image(2, 1);
            let image = fixture
                .context
                .import_image(native, ImageShape::rgba8(&[2, 1]), owner)?;
            assert_eq!(image.native(harness.device)?, native);
            fixture
                .queue
                .post(Launch(paint.with(&[&image])?, NdRange::new(&[2, 1])))?;
            let painted = crate::images::texels(&fixture, image, [2, 1, 1])?;
            assert_eq!(painted, [0x0907_0000, 0x0907_0001]);
            release_and_check_owner(image, owner, Kind::Image, native)?;
        }
        Ok(())
    });
}

#[test]
fn a_module_and_its_kernel_are_imported_and_exported() {
    run(cpu(), |harness| {
        let fixture = harness.fixture()?;
        for owner in Ownership::BOTH {
            let module = fixture.native()?.module(BASIC.spirv());
            let native = ze::create_kernel(module, c"ramp");
            let program = fixture.context.import_program(module, owner)?;
            let kernel = fixture.context.import_kernel(native, program, owner)?;
            assert_eq!((program.native()?, kernel.native()?), (module, native));
            assert_eq!(kernel.info(KERNEL_INFO_FUNCTION_NAME).text()?, "ramp");

            let (own, out) = (program.kernel(c"fold")?, fixture.shared(&[0u32; 4])?);
            fixture.queue.post(kernel.with(&[&out, &1, &0])?.over(4))?;
            fixture.queue.run(own.with(&[&out, &1])?.over(4))?;
            assert_eq!(out.read::<u32>(4), [1, 32, 63, 94]);
            own.release()?;
            release_and_check_owner(kernel, owner, Kind::Kernel, native)?;
            release_and_check_owner(program, owner, Kind::Module, module)?;
        }
        Ok(())
    });
}

#[test]
fn the_last_release_of_a_borrowed_kernel_or_buffer_waits_for_its_work() {
    run(null().on_each_path(), |harness| {
        let fixture = harness.fixture()?;
        let (program, memory) = (fixture.build(&BASIC)?, fixture.native()?.device_memory(64));
        let native = ze::create_kernel(program.native()?, c"fold");
        let kernel = fixture.context.import_kernel(native, program, Borrowed)?;
        let buffer = fixture.context.import_buffer(memory.address(), Borrowed)?;
        driver::pause();
        fixture.queue.post(kernel.with(&[&buffer, &1])?.over(4))?;
        let releasers = [
            blocked(move || kernel.release()),
            blocked(move || buffer.release()),
        ];
        driver::resume();
        for releaser in releasers {
            releaser.join().unwrap()?;
        }
        ze::destroy(Kind::Kernel, native);
        fixture.native()?.free(memory);
        Ok(())
    });
}

#[test]
fn a_kernel_whose_native_handle_is_known_resends_all_its_state() {
    run(cpu(), |harness| {
        let fixture = harness.fixture()?;
        let (program, out) = (fixture.build(&BASIC)?, fixture.shared(&[0u32; 8])?);
        let exported = program.kernel(c"ramp")?.with(&[&out, &2, &1])?;
        let check = |kernel: Kernel, expected: Vec<u32>| {
            out.write(&[0u32; 8]);
            fixture
                .queue
                .run(Launch(kernel, NdRange::new(&[8]).groups_of(&[4])))?;
            assert_eq!(out.read::<u32>(8), expected);
            Outcome::Ok(())
        };
        check(exported, ramp(8, 2, 1))?;
        let native = exported.native()?;
        let twin = fixture.context.import_kernel(native, program, Borrowed)?;
        twin.with(&[&out, &5, &0])?;
        for _ in 0..2 {
            ze::set_argument(native, 1, 99);
            ze::set_group_size(native, 1);
            check(exported, ramp(8, 2, 1))?;
            check(twin, ramp(8, 5, 0))?;
        }
        Ok(())
    });
}

#[test]
fn two_wrappers_of_one_kernel_launch_from_two_threads() {
    run(cpu(), |harness| {
        let fixture = harness.fixture()?;
        let program = fixture.build(&BASIC)?;
        let exported = program.kernel(c"fold")?;
        let twin = fixture
            .context
            .import_kernel(exported.native()?, program, Borrowed)?;
        let threads = [(exported, 1), (twin, 2)].map(|(kernel, digit)| {
            std::thread::spawn(move || {
                let (queue, value) = (fixture.in_order()?, fixture.shared(&[0u32])?);
                kernel.with(&[&value, &digit])?;
                (0..2000).try_for_each(|_| queue.post(kernel.over(1)))?;
                queue.finish()?;
                assert_eq!(value.read::<u32>(1), [folded(0, [digit; 2000])]);
                Outcome::Ok(())
            })
        });
        threads
            .into_iter()
            .try_for_each(|thread| thread.join().unwrap())
    });
}

#[test]
fn an_exported_event_follows_its_command_and_is_not_reused_while_held() {
    run(null().on_each_path(), |harness| {
        let fixture = harness.fixture()?;
        let kernel = fixture.kernel(c"nothing")?;
        let (early, done) = (
            fixture.queue.submit(kernel.over(1))?,
            fixture.context.event()?,
        );
        fixture.queue.finish()?;
        driver::pause();
        let pending = fixture.queue.submit(kernel.over(1))?;
        let natives = [early.native()?, done.native()?, pending.native()?];
        assert_eq!(natives.map(ze::is_signalled), [true, true, false]);

        driver::resume();
        fixture.queue.finish()?;
        driver::pause();
        for _ in 0..300 {
            fixture.queue.submit(kernel.over(1))?.release()?;
        }
        assert_eq!(natives.map(ze::is_signalled), [true; 3]);
        Ok(())
    });
}

#[test]
fn an_imported_event_holds_only_the_commands_that_wait_for_it() {
    run(null().on_each_path(), |harness| {
        let fixture = harness.fixture()?;
        let (queue, kernel) = (fixture.out_of_order()?, fixture.kernel(c"nothing")?);
        for owner in Ownership::BOTH {
            let (pool, native) = fixture.native()?.event();
            let event = fixture.context.import_event(native, owner)?;
            assert_eq!(event.native()?, native);
            let held = queue.submit_after(&[event], kernel.over(1))?;
            for _ in 0..20 {
                queue.submit(kernel.over(1))?.wait()?;
            }
            assert!(!event.is_complete()? && !held.is_complete()?);

            ze::signal(native);
            Event::wait_all(&[event, held])?;
            release_and_check_owner(event, owner, Kind::Event, native)?;
            ze::destroy(Kind::EventPool, pool);
        }
        Ok(())
    });
}

#[test]
fn the_last_release_of_a_borrowed_buffer_waits_for_no_later_work() {
    run(null().on_each_path(), |harness| {
        let fixture = harness.fixture()?;
        let (native, user_event) = (fixture.native()?, fixture.context.host_event()?);
        let memory = native.device_memory(64);
        let buffer = fixture.context.import_buffer(memory.address(), Borrowed)?;
        fixture
            .queue
            .post(fixture.kernel(c"fold")?.with(&[&buffer, &1])?.over(4))?;
        let later = fixture.queue.submit_after(&[user_event], Barrier)?;
        buffer.release()?;
        native.free(memory);
        assert!(!later.is_complete()?);
        Ok(user_event.complete()?)
    });
}

#[test]
fn an_imported_module_or_image_may_be_on_any_device_of_the_context() {
    run(cpu().devices(2), |harness| {
        let fixture = Fixture::on(Context::new(&harness.devices)?, harness.devices[1])?;
        let (context, native) = (fixture.context, fixture.native()?);
        let program =
            context.import_program(native.module(IMAGES.spirv()), Ownership::Transferred)?;
        let devices = program.info(PROGRAM_INFO_DEVICES).list::<Device>()?;
        assert_eq!(devices, harness.devices);

        let (handle, shape) = (native.image(2, 1), ImageShape::rgba8(&[2, 1]));
        let image = context.import_image(handle, shape, Ownership::Transferred)?;
        let paint = program.kernel(c"paint")?.with(&[&image])?;
        fixture.queue.run(Launch(paint, NdRange::new(&[2, 1])))?;
        assert_eq!(image.native(fixture.device)?, handle);
        assert_eq!(driver::live(Kind::Image), 1);
        Ok(())
    });
}

#[test]
fn a_free_after_the_release_of_a_busy_exported_queue_still_completes() {
    run(null().unpooled(), |harness| {
        let fixture = harness.fixture()?;
        let block = fixture.allocate(Usm::Device, 64)?;
        fixture.queue.native()?;
        driver::pause();
        fixture.queue.post(Memset(block, 1, 64))?;
        fixture.queue.release()?;
        fixture.context.free(block)?;
        assert_eq!(driver::live(Kind::Memory), 1);
        driver::resume();
        eventually("the block is freed", || driver::live(Kind::Memory) == 0);
        Ok(())
    });
}
