//! Contexts over several devices, sub-devices and peer access.

use crate::prelude::*;
use crate::programs::runs_ramp;

/// One context, a fixture on each of its first two devices, and a program built for both.
fn pair(devices: &[Device], source: &Source) -> Outcome<([Fixture; 2], Program)> {
    let context = Context::new(devices)?;
    let program = context.program(source.spirv())?;
    program.build(devices, c"")?;
    Ok((
        [
            Fixture::on(context, devices[0])?,
            Fixture::on(context, devices[1])?,
        ],
        program,
    ))
}

fn with_and_without_peers() -> Vec<Setup> {
    let mut all = cpu().devices(2).and_without("peer-access");
    all.push(cpu().devices(2).withhold("peer-access").regular_lists());
    all
}

#[test]
fn two_unlike_devices_each_run_the_same_kernel() {
    run(cpu().devices(2), |harness| {
        let (fixtures, program) = pair(&harness.devices, &BASIC)?;
        let kernel = program.kernel(c"ramp")?;
        let limit = |i: usize| {
            Query::Group(
                kernel,
                harness.devices[i],
                KERNEL_GROUP_INFO_WORK_GROUP_SIZE,
            )
            .get::<usize>()
        };
        assert!(limit(1)? < limit(0)?);

        // The arguments and the group size that were cached for one device must not be used for the
        // other.
        let count = 4 * limit(0)?;
        let out = fixtures[0].allocate(Usm::Host, 4 * count)?;
        for (turn, first) in [(0, 1), (1, 1), (1, 2), (0, 2)] {
            out.write(&vec![0u32; count]);
            fixtures[turn]
                .queue
                .run(kernel.with(&[&out, &3, &first])?.over(count))?;
            assert!(
                out.read::<u32>(count) == ramp(count, 3, first),
                "device {turn}"
            );
        }
        let widest = Launch(kernel, NdRange::new(&[count]).groups_of(&[limit(0)?]));
        fixtures[0].queue.run(widest)?;
        refused(fixtures[1].queue.run(widest), Code::InvalidGroupSize);
        Ok(())
    });
}

#[test]
fn each_device_has_a_binary_of_its_own() {
    run(cpu().devices(2), |harness| {
        let (fixtures, program) = pair(&harness.devices, &BASIC)?;
        let binaries = program.binaries()?;
        assert_eq!(binaries.len(), 2);
        for (fixture, binary) in fixtures.iter().zip(binaries) {
            let program = fixture
                .context
                .program_from_binary(fixture.device, &binary)?;
            program.build(&[fixture.device], c"")?;
            runs_ramp(fixture, program)?;
        }
        Ok(())
    });
}

#[test]
fn a_buffer_follows_its_work_from_device_to_device() {
    run(with_and_without_peers(), |harness| {
        let (fixtures, program) = pair(&harness.devices, &BASIC)?;
        let buffer = fixtures[0].buffer(&[1u32; 512])?;
        let (kernel, upper) = (program.kernel(c"fold")?, buffer.sub_buffer(1024, 1024)?);
        let user_event = fixtures[0].context.host_event()?;
        let mut last = user_event;
        for digit in 0..9 {
            let (target, count) = if digit % 3 == 2 {
                (upper, 256)
            } else {
                (buffer, 512)
            };
            let launch = kernel.with(&[&target, &digit])?.over(count);
            last = fixtures[digit as usize % 2]
                .queue
                .submit_after(&[last], launch)?;
        }
        // A write to one part must not lose the rest.
        last = (fixtures[1].queue).submit_after(&[last], Fill(buffer.at(0), &[0], 4))?;
        user_event.complete()?;
        last.wait()?;

        let mut expected = [[folded(1, [0, 1, 3, 4, 6, 7]); 256], [folded(1, 0..9); 256]].concat();
        expected[0] = 0;
        for fixture in fixtures {
            assert_eq!(fixture.contents::<u32>(buffer, 512)?, expected);
        }
        Ok(())
    });
}

#[test]
fn a_buffer_that_is_only_read_is_not_moved_again_and_a_write_ends_that() {
    run(with_and_without_peers(), |harness| {
        let (fixtures, program) = pair(&harness.devices, &BASIC)?;
        let (input, out) = (
            fixtures[0].buffer(&[2u32; 8])?,
            fixtures[0].allocate(Usm::Host, 32)?,
        );
        let kernel = program.kernel(c"add")?.with(&[&out])?;
        kernel.set_buffer(1, input, ACCESS_READ_ONLY)?;
        kernel.set_buffer(2, input, ACCESS_READ_ONLY)?;
        let both_give = |sum: u32| {
            fixtures.iter().try_for_each(|fixture| {
                fixture.queue.run(kernel.over(8))?;
                assert_eq!(out.read::<u32>(8), [sum; 8]);
                Outcome::Ok(())
            })
        };
        both_give(4)?;
        let mut call_log = CallLog::start();
        both_give(4)?;
        assert_eq!(call_log.count("zeCommandListAppendMemoryCopy"), 0);
        fixtures[1]
            .queue
            .run(Write(input.at(0), Ptr::to(&[5u32; 8]), 32))?;
        both_give(10)
    });
}

#[test]
fn an_image_follows_its_work_from_device_to_device() {
    run(with_and_without_peers(), |harness| {
        let (fixtures, program) = pair(&harness.devices, &IMAGES)?;
        let image = fixtures[0]
            .context
            .image(ImageShape::rgba8(&[2, 2]), Ptr::to(&[1u32; 4]))?;
        let paint = program.kernel(c"paint")?.with(&[&image])?;
        fixtures[1]
            .queue
            .run(Launch(paint, NdRange::new(&[2, 1])))?;
        let seen = crate::images::texels(&fixtures[0], image, [2, 2, 1])?;
        assert_eq!(seen, [0x0907_0000, 0x0907_0001, 1, 1]);
        Ok(())
    });
}

#[test]
fn device_memory_is_copied_between_devices() {
    run(with_and_without_peers(), |harness| {
        let (fixtures, _) = pair(&harness.devices, &BASIC)?;
        for queue in [fixtures[0].queue, fixtures[1].queue] {
            let (from, to) = (
                fixtures[0].allocate(Usm::Device, 500)?,
                fixtures[1].allocate(Usm::Device, 500)?,
            );
            fixtures[0]
                .queue
                .run(Memcpy(from, Ptr::to(&noise(500)), 500))?;
            queue.run(Memcpy(to, from, 500))?;
            assert_eq!(fixtures[1].fetch::<u8>(to, 500)?, noise(500));
        }
        Ok(())
    });
}

#[test]
fn memory_is_made_resident_on_a_peer_only_when_that_is_asked_for() {
    run(cpu().devices(2), |harness| {
        const RESIDENT: &str = "zeContextMakeMemoryResident";
        let ([user, owner], program) = pair(&harness.devices, &BASIC)?;
        assert_eq!(
            Query::Peer(user.device, owner.device, PEER_ACCESS).get::<i32>()?,
            1
        );
        let mut call_log = CallLog::start();
        let early = owner.allocate(Usm::Device, 32)?;
        assert_eq!(call_log.count(RESIDENT), 1, "on its owner");

        call_log.clear();
        user.device.enable_peer(owner.device)?;
        assert_eq!(call_log.count(RESIDENT), 1);
        call_log.clear();
        let late = owner.allocate(Usm::Device, 65 << 20)?;
        assert_eq!(call_log.count(RESIDENT), 2, "on both");
        user.allocate(Usm::Device, 65 << 20)?;
        assert_eq!(call_log.count(RESIDENT), 3, "access goes one way");
        for block in [early, late] {
            user.queue
                .run(program.kernel(c"ramp")?.with(&[&block, &1, &6])?.over(8))?;
            assert_eq!(owner.fetch::<u32>(block, 8)?, ramp(8, 1, 6));
        }

        user.device.disable_peer(owner.device)?;
        call_log.clear();
        owner.allocate(Usm::Device, 65 << 20)?;
        assert_eq!(call_log.count(RESIDENT), 1);

        owner.device.enable_peer(owner.device)?;
        owner.device.disable_peer(owner.device)?;
        assert_eq!(call_log.count("zeContextEvictMemory"), 0, "from its owner");
        Ok(())
    });
}

#[test]
fn peer_access_that_the_driver_lacks_is_neither_reported_nor_enabled() {
    run(null().devices(2).withhold("peer-access"), |harness| {
        for key in [PEER_ACCESS, PEER_ATOMICS] {
            assert_eq!(
                Query::Peer(harness.device, harness.devices[1], key).get::<i32>()?,
                0
            );
        }
        assert!(harness.device.enable_peer(harness.devices[1]).is_err());
        Ok(())
    });
}

#[test]
fn a_device_is_partitioned_into_its_sub_devices() {
    run(cpu().set("ZEPI_SUBDEVICES", 2), |harness| {
        let root = harness.device;
        assert_eq!(
            root.info(DEVICE_INFO_PARTITION_MAX_SUB_DEVICES)
                .get::<u32>()?,
            2
        );
        // PI returns 64-bit values and UR 32-bit ones. Reading 32-bit values works for both.
        let kinds = root.info(DEVICE_INFO_SUPPORTED_PARTITIONS).list::<u32>()?;
        assert!(kinds.contains(&BY_AFFINITY_DOMAIN.int()));
        assert_eq!(root.info(DEVICE_INFO_PARENT_DEVICE).get::<usize>()?, 0);
        let parts = root.partition(BY_AFFINITY_DOMAIN, NEXT_PARTITIONABLE)?;
        assert_eq!(parts.len(), 2);
        for part in &parts {
            assert_eq!(part.info(DEVICE_INFO_PARENT_DEVICE).get::<Device>()?, root);
            assert_eq!(
                part.info(DEVICE_INFO_PARTITION_TYPE).list::<u32>()?[0],
                BY_AFFINITY_DOMAIN.int()
            );
            assert_eq!(Device::import(part.native()?, None)?, *part);
        }

        let (fixtures, program) = pair(&parts, &BASIC)?;
        fixtures
            .iter()
            .try_for_each(|fixture| runs_ramp(fixture, program))
    });
}

#[test]
fn a_sub_device_works_in_the_context_and_with_the_program_of_its_root() {
    run(cpu().set("ZEPI_SUBDEVICES", 2), |harness| {
        let root = harness.fixture()?;
        let (kernel, buffer) = (root.kernel(c"fold")?, root.buffer(&[1u32; 4])?);
        for (digit, part) in (1..).zip(
            harness
                .device
                .partition(BY_AFFINITY_DOMAIN, NEXT_PARTITIONABLE)?,
        ) {
            root.context
                .queue(part, NO_FLAGS)?
                .run(kernel.with(&[&buffer, &digit])?.over(4))?;
        }
        assert_eq!(root.contents::<u32>(buffer, 4)?, [folded(1, [1, 2]); 4]);
        Ok(())
    });
}

#[test]
fn a_device_without_parts_cannot_be_partitioned() {
    run(null(), |harness| {
        assert_eq!(
            harness
                .device
                .info(DEVICE_INFO_PARTITION_MAX_SUB_DEVICES)
                .get::<u32>()?,
            0
        );
        assert_eq!(
            harness
                .device
                .partition(BY_AFFINITY_DOMAIN, NEXT_PARTITIONABLE)
                .unwrap_or_default(),
            []
        );
        Ok(())
    });
}
