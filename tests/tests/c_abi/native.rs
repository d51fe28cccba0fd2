//! Exporting and importing native handles. The plugin never destroys a borrowed object, and
//! destroys a transferred one exactly once.

use itertools::iproduct;
use zepi_tests::rig::Ownership::{Borrowed, Transferred};
use zepi_tests::rig::abi::NativeQueue;

use crate::prelude::*;
use crate::programs::runs_ramp;

/// Releases the last reference to `wrapper`, and checks who is left to destroy `native`.
#[track_caller]
fn release_and_settle(
    wrapper: impl Object,
    owner: Ownership,
    kind: Kind,
    native: usize,
) -> Outcome {
    let mut journal = Journal::start();
    wrapper.release()?;
    if owner == Borrowed {
        assert_eq!(journal.times_destroyed(native), 0, "{kind:?}");
        ze::destroy(kind, native);
    }
    // The completion thread may hold a reference at this moment, and then destroys the object
    // itself.
    eventually("it is destroyed", || journal.times_destroyed(native) > 0);
    assert_eq!(journal.times_destroyed(native), 1, "{owner:?} {kind:?}");
    Ok(())
}

#[test]
fn a_platform_or_device_comes_back_as_the_same_handle() {
    run(null().devices(2), |rig| {
        assert_eq!(Platform::import(rig.platform.native()?)?, rig.platform);
        for (&device, platform) in iproduct!(&rig.devices, [None, Some(rig.platform)]) {
            assert_eq!(Device::import(device.native()?, platform)?, device);
        }
        let foreign = Ptr::zeroed(64).address();
        assert!(Platform::import(foreign).is_err() && Device::import(foreign, None).is_err());
        Ok(())
    });
}

#[test]
fn an_imported_context_runs_work_and_is_emptied_at_its_last_release() {
    run(cpu(), |rig| {
        for owner in Ownership::BOTH {
            let native = ze::create_context(rig.platform.native()?);
            let context = Context::import(native, &rig.devices, owner)?;
            assert_eq!(context.native()?, native);
            let stage = Stage::on(context, rig.device)?;
            runs_ramp(&stage, stage.build(&BASIC)?)?;

            context.abandon();
            abi::release_everything()?;
            release_and_settle(context, owner, Kind::Context, native)?;
            assert_eq!(driver::all_live(), []);
        }
        Ok(())
    });
}

#[test]
fn the_last_release_of_a_borrowed_context_waits_for_its_work() {
    run(null().on_each_path(), |rig| {
        let native = ze::create_context(rig.platform.native()?);
        let stage = Stage::on(Context::import(native, &rig.devices, Borrowed)?, rig.device)?;
        let block = stage.allocate(Usm::Device, 64)?;
        driver::pause();
        stage.queue.submit(Memset(block, 0, 64))?.release()?;
        stage.context.free(block)?;
        let releaser = blocked(move || stage.queue.release().and(stage.context.release()));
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
    run(cpu().and_without("counter-events"), |rig| {
        let stage = rig.stage()?;
        let kernel = stage.kernel(c"fold")?;
        for owner in Ownership::BOTH {
            for native in native_queues(stage.native()?) {
                let queue = stage.context.import_queue(native, rig.device, owner)?;
                assert_eq!(queue.native()?, native);
                let (value, gate) = (stage.shared(&[1u32])?, stage.context.host_event()?);
                queue.post_after(&[gate], kernel.with(&[&value, &0])?.over(1))?;
                for digit in 1..10 {
                    queue
                        .submit(kernel.with(&[&value, &digit])?.over(1))?
                        .release()?;
                }
                gate.complete()?;
                queue.finish()?;
                assert_eq!(value.read::<u32>(1), [folded(1, 0..10)], "{native:?}");
                release_and_settle(queue, owner, native.0, native.1)?;
            }
        }
        Ok(())
    });
}

#[test]
fn the_last_release_of_a_borrowed_queue_waits_for_its_work() {
    run(null(), |rig| {
        let stage = rig.stage()?;
        let kernel = stage.kernel(c"nothing")?;
        for native in native_queues(stage.native()?) {
            let queue = stage.context.import_queue(native, rig.device, Borrowed)?;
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
    run(cpu(), |rig| {
        let stage = rig.stage()?;
        let list = NativeQueue(Kind::List, stage.native()?.immediate_list(true));
        for queue in [
            stage.queue,
            stage.context.import_queue(list, rig.device, Transferred)?,
        ] {
            let NativeQueue(_, list) = queue.native()?;
            let (from, to) = (stage.allocate(Usm::Host, 65 << 20)?, stage.shared(&[0u32])?);
            from.write(&[8u32]);
            let mut journal = Journal::start();
            driver::pause();
            ze::append_copy(list, to, from, 4);
            assert!(!queue.is_empty()?);
            let finisher = blocked(move || queue.finish());
            stage.context.free(from)?;
            assert_eq!(journal.times_destroyed(from.address()), 0);

            driver::resume();
            finisher.join().unwrap()?;
            assert_eq!(to.read::<u32>(1), [8]);
            assert!(queue.is_empty()?);
            eventually("the block is freed", || {
                journal.times_destroyed(from.address()) == 1
            });
        }
        Ok(())
    });
}

#[test]
fn a_buffer_is_exported_as_a_pointer_to_its_contents() {
    run(cpu(), |rig| {
        let stage = rig.stage()?;
        let buffer = stage.buffer(&ramp(512, 1, 0))?;
        let memory = ze::memory(buffer.native(rig.device)?);
        assert_eq!(stage.fetch::<u32>(memory, 512)?, ramp(512, 1, 0));
        stage.queue.run(Memset(memory, 0, 4 * 2))?;
        assert_eq!(stage.contents::<u32>(buffer, 3)?, [0, 0, 2]);
        assert_eq!(
            buffer.sub_buffer(1024, 8)?.native(rig.device)?,
            memory.address() + 1024
        );
        Ok(())
    });
}

#[test]
fn imported_memory_becomes_a_buffer() {
    run(cpu(), |rig| {
        let stage = rig.stage()?;
        let (native, kernel) = (stage.native()?, stage.kernel(c"fold")?);
        for owner in Ownership::BOTH {
            let memory = native.device_memory(4096);
            stage.queue.run(Memset(memory, 0, 4096))?;
            let buffer = stage.context.import_buffer(memory.address(), owner)?;
            assert_eq!(buffer.info(MEM_INFO_SIZE).get::<usize>()?, 4096);
            assert_eq!(buffer.native(rig.device)?, memory.address());
            stage.queue.post(kernel.with(&[&buffer, &6])?.over(4))?;
            assert_eq!(stage.fetch::<u32>(memory, 5)?, [6, 6, 6, 6, 0]);

            let mut journal = Journal::start();
            buffer.release()?;
            if owner == Borrowed {
                assert_eq!(journal.times_destroyed(memory.address()), 0);
                native.free(memory);
            }
            assert_eq!(journal.times_destroyed(memory.address()), 1);
        }
        Ok(())
    });
}

#[test]
fn an_image_is_imported_and_exported() {
    run(cpu(), |rig| {
        let stage = rig.stage()?;
        let paint = stage.kernel_of(&IMAGES, c"paint")?;
        for owner in Ownership::BOTH {
            let native = stage.native()?.image(2, 1);
            let image = stage
                .context
                .import_image(native, ImageShape::rgba8(&[2, 1]), owner)?;
            assert_eq!(image.native(rig.device)?, native);
            stage
                .queue
                .post(Launch(paint.with(&[&image])?, Grid::new(&[2, 1])))?;
            let painted = crate::images::texels(&stage, image, [2, 1, 1])?;
            assert_eq!(painted, [0x0907_0000, 0x0907_0001]);
            release_and_settle(image, owner, Kind::Image, native)?;
        }
        Ok(())
    });
}

#[test]
fn a_module_and_its_kernel_are_imported_and_exported() {
    run(cpu(), |rig| {
        let stage = rig.stage()?;
        for owner in Ownership::BOTH {
            let module = stage.native()?.module(BASIC.spirv());
            let native = ze::create_kernel(module, c"ramp");
            let program = stage.context.import_program(module, owner)?;
            let kernel = stage.context.import_kernel(native, program, owner)?;
            assert_eq!((program.native()?, kernel.native()?), (module, native));
            assert_eq!(kernel.info(KERNEL_INFO_FUNCTION_NAME).text()?, "ramp");

            let (own, out) = (program.kernel(c"fold")?, stage.shared(&[0u32; 4])?);
            stage.queue.post(kernel.with(&[&out, &1, &0])?.over(4))?;
            stage.queue.run(own.with(&[&out, &1])?.over(4))?;
            assert_eq!(out.read::<u32>(4), [1, 32, 63, 94]);
            own.release()?;
            release_and_settle(kernel, owner, Kind::Kernel, native)?;
            release_and_settle(program, owner, Kind::Module, module)?;
        }
        Ok(())
    });
}

#[test]
fn the_last_release_of_a_borrowed_kernel_or_buffer_waits_for_its_work() {
    run(null().on_each_path(), |rig| {
        let stage = rig.stage()?;
        let (program, memory) = (stage.build(&BASIC)?, stage.native()?.device_memory(64));
        let native = ze::create_kernel(program.native()?, c"fold");
        let kernel = stage.context.import_kernel(native, program, Borrowed)?;
        let buffer = stage.context.import_buffer(memory.address(), Borrowed)?;
        driver::pause();
        stage.queue.post(kernel.with(&[&buffer, &1])?.over(4))?;
        let releasers = [
            blocked(move || kernel.release()),
            blocked(move || buffer.release()),
        ];
        driver::resume();
        for releaser in releasers {
            releaser.join().unwrap()?;
        }
        ze::destroy(Kind::Kernel, native);
        stage.native()?.free(memory);
        Ok(())
    });
}

#[test]
fn a_kernel_whose_native_handle_is_known_resends_all_its_state() {
    run(cpu(), |rig| {
        let stage = rig.stage()?;
        let (program, out) = (stage.build(&BASIC)?, stage.shared(&[0u32; 8])?);
        let exported = program.kernel(c"ramp")?.with(&[&out, &2, &1])?;
        let check = |kernel: Kernel, expected: Vec<u32>| {
            out.write(&[0u32; 8]);
            stage
                .queue
                .run(Launch(kernel, Grid::new(&[8]).groups_of(&[4])))?;
            assert_eq!(out.read::<u32>(8), expected);
            Outcome::Ok(())
        };
        check(exported, ramp(8, 2, 1))?;
        let native = exported.native()?;
        let twin = stage.context.import_kernel(native, program, Borrowed)?;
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
    run(cpu(), |rig| {
        let stage = rig.stage()?;
        let program = stage.build(&BASIC)?;
        let exported = program.kernel(c"fold")?;
        let twin = stage
            .context
            .import_kernel(exported.native()?, program, Borrowed)?;
        let threads = [(exported, 1), (twin, 2)].map(|(kernel, digit)| {
            std::thread::spawn(move || {
                let (queue, value) = (stage.in_order()?, stage.shared(&[0u32])?);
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
    run(null().on_each_path(), |rig| {
        let stage = rig.stage()?;
        let kernel = stage.kernel(c"nothing")?;
        let (early, done) = (stage.queue.submit(kernel.over(1))?, stage.context.event()?);
        stage.queue.finish()?;
        driver::pause();
        let pending = stage.queue.submit(kernel.over(1))?;
        let natives = [early.native()?, done.native()?, pending.native()?];
        assert_eq!(natives.map(ze::is_signalled), [true, true, false]);

        driver::resume();
        stage.queue.finish()?;
        driver::pause();
        for _ in 0..300 {
            stage.queue.submit(kernel.over(1))?.release()?;
        }
        assert_eq!(natives.map(ze::is_signalled), [true; 3]);
        Ok(())
    });
}

#[test]
fn an_imported_event_holds_only_the_commands_that_wait_for_it() {
    run(null().on_each_path(), |rig| {
        let stage = rig.stage()?;
        let (queue, kernel) = (stage.out_of_order()?, stage.kernel(c"nothing")?);
        for owner in Ownership::BOTH {
            let (pool, native) = stage.native()?.event();
            let event = stage.context.import_event(native, owner)?;
            assert_eq!(event.native()?, native);
            let held = queue.submit_after(&[event], kernel.over(1))?;
            for _ in 0..20 {
                queue.submit(kernel.over(1))?.wait()?;
            }
            assert!(!event.is_complete()? && !held.is_complete()?);

            ze::signal(native);
            Event::wait_all(&[event, held])?;
            release_and_settle(event, owner, Kind::Event, native)?;
            ze::destroy(Kind::EventPool, pool);
        }
        Ok(())
    });
}

#[test]
fn the_last_release_of_a_borrowed_buffer_waits_for_no_later_work() {
    run(null().on_each_path(), |rig| {
        let stage = rig.stage()?;
        let (native, gate) = (stage.native()?, stage.context.host_event()?);
        let memory = native.device_memory(64);
        let buffer = stage.context.import_buffer(memory.address(), Borrowed)?;
        stage
            .queue
            .post(stage.kernel(c"fold")?.with(&[&buffer, &1])?.over(4))?;
        let later = stage.queue.submit_after(&[gate], Barrier)?;
        buffer.release()?;
        native.free(memory);
        assert!(!later.is_complete()?);
        Ok(gate.complete()?)
    });
}
