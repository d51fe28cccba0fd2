//! Kernels: arguments, ranges and queries.

use itertools::iproduct;

use crate::prelude::*;

fn coordinates(fixture: &Fixture, kernel: Kernel, range: NdRange) -> Outcome {
    let count = range.global.iter().product();
    let out = fixture.shared(&vec![u32::MAX; count])?;
    fixture.queue.run(Launch(kernel.with(&[&out])?, range))?;
    let offset = range.offset.unwrap_or_default();
    let [x, y, z] = [0, 1, 2].map(|d| offset[d]..offset[d] + range.global[d]);
    let expected = iproduct!(z, y, x).map(|(z, y, x)| (z * 10000 + y * 100 + x) as u32);
    let mut pairs = out.read::<u32>(count).into_iter().zip(expected);
    assert_eq!(pairs.find(|(got, wanted)| got != wanted), None, "{range:?}");
    Ok(())
}

#[test]
fn each_work_item_of_a_range_runs() {
    run(cpu(), |harness| {
        let fixture = harness.fixture()?;
        let kernel = fixture.kernel_of(&FEATURES, c"coordinates")?;
        for range in [
            NdRange::new(&[1]),
            NdRange::new(&[97]),
            NdRange::new(&[100_003]),
            NdRange::new(&[12, 7]),
            NdRange::new(&[12, 7, 5]),
            NdRange::new(&[12, 6, 4]).groups_of(&[4, 3, 2]),
            NdRange::new(&[5]).from(&[3]),
            NdRange::new(&[4, 3, 2]).from(&[1, 20, 7]),
            NdRange::new(&[12, 7]),
        ] {
            coordinates(&fixture, kernel, range)?;
        }
        Ok(())
    });
}

#[test]
fn without_the_extension_an_offset_is_an_error_and_zero_is_not() {
    run(cpu().withhold("global-offset"), |harness| {
        let fixture = harness.fixture()?;
        let kernel = fixture.kernel_of(&FEATURES, c"coordinates")?;
        coordinates(&fixture, kernel, NdRange::new(&[4, 2]).from(&[0, 0]))?;
        let shifted = Launch(kernel, NdRange::new(&[4, 2]).from(&[0, 1]));
        refused(fixture.queue.post(shifted), Code::Unsupported);
        Ok(())
    });
}

#[test]
fn a_range_that_cannot_run_is_refused() {
    run(null(), |harness| {
        let fixture = harness.fixture()?;
        let kernel = fixture.kernel(c"nothing")?;
        let launch = |range| fixture.queue.post(Launch(kernel, range));
        let limit: usize = harness.device.info(DEVICE_INFO_MAX_WORK_GROUP_SIZE).get()?;
        for range in [
            NdRange::new(&[10]).groups_of(&[4]),
            NdRange::new(&[2 * limit]).groups_of(&[2 * limit]),
            NdRange::new(&[limit, 2]).groups_of(&[limit, 2]),
            NdRange::new(&[(1 << 32) + 4]).groups_of(&[(1 << 32) + 4]),
        ] {
            refused(launch(range), Code::InvalidGroupSize);
        }
        for dimensions in [0, 4] {
            let range = NdRange {
                dimensions,
                ..NdRange::new(&[1])
            };
            refused(launch(range), Code::InvalidDimensions);
        }
        assert!(launch(NdRange::new(&[1 << 40]).groups_of(&[1])).is_err());
        // The number of work-items may exceed 32 bits, as long as the number of groups does not.
        Ok(launch(NdRange::new(&[1 << 33]))?)
    });
}

#[test]
fn an_empty_range_runs_nothing_and_completes() {
    run(cpu(), |harness| {
        let fixture = harness.fixture()?;
        let value = fixture.shared(&[1u32])?;
        let kernel = fixture.kernel(c"fold")?.with(&[&value, &1])?;
        fixture.queue.submit(kernel.over(0))?.wait()?;
        assert_eq!(value.read::<u32>(1), [1]);
        Ok(())
    });
}

#[test]
fn wrong_and_missing_arguments_are_refused() {
    run(null(), |harness| {
        let fixture = harness.fixture()?;
        let (kernel, out) = (fixture.kernel(c"ramp")?, fixture.shared(&[0u32; 4])?);
        // UR 2026.2 sees an argument only at the launch.
        let launch = |()| {
            fixture
                .queue
                .post(kernel.over(4))
                .inspect_err(|_| _ = kernel.without_arguments())
        };
        refused(
            kernel.set(3, 1).and_then(launch),
            Code::InvalidArgumentIndex,
        );
        refused(
            kernel.set(u32::MAX, out).and_then(launch),
            Code::InvalidArgumentIndex,
        );
        kernel.set(0, out)?;
        kernel.set(2, 1)?;
        refused(fixture.queue.post(kernel.over(4)), Code::UnsetArgument);
        Ok(fixture.queue.run(kernel.with(&[&out, &1])?.over(4))?)
    });
}

#[test]
fn a_launch_keeps_the_values_that_were_set_when_it_was_submitted() {
    run(cpu().on_each_path(), |harness| {
        let fixture = harness.fixture()?;
        let (kernel, out) = (
            fixture.kernel_of(&FEATURES, c"spread")?,
            fixture.shared(&[0u32; 80])?,
        );
        // The two differ in their last word only.
        let (first, mut second) = ([3u32; 40], [3u32; 40]);
        second[39] = 4;
        driver::pause();
        fixture.queue.post(kernel.with(&[&out, &first])?.over(40))?;
        fixture
            .queue
            .post(kernel.with(&[&out.plus(160), &second])?.over(40))?;
        kernel.set(1, [0u32; 40])?;
        driver::resume();
        fixture.queue.finish()?;
        assert_eq!(out.read::<u32>(80), [first, second].concat());
        Ok(())
    });
}

#[test]
fn a_pointer_argument_may_change_between_usm_a_buffer_and_null() {
    run(cpu(), |harness| {
        let fixture = harness.fixture()?;
        let (out, buffer) = (fixture.shared(&[0u32])?, fixture.context.buffer(4)?);
        let kernel = fixture.kernel_of(&FEATURES, c"is_null")?;
        let cases: [(&dyn abi::Argument, u32); 5] = [
            (&out, 1),
            (&Ptr::NULL, 2),
            (&buffer, 1),
            (&Mem::from_bits(0), 2),
            (&out, 1),
        ];
        for (pointer, expected) in cases {
            fixture.queue.run(kernel.with(&[&out, pointer])?.over(1))?;
            assert_eq!(out.read::<u32>(1), [expected]);
        }
        Ok(())
    });
}

#[test]
fn local_memory_takes_the_size_that_was_last_set() {
    run(cpu(), |harness| {
        let fixture = harness.fixture()?;
        let (kernel, out) = (
            fixture.kernel_of(&FEATURES, c"group_sums")?,
            fixture.shared(&[0u32; 4])?,
        );
        for group in [4, 64] {
            kernel.with(&[&out])?.set_local(1, 4 * group)?;
            fixture.queue.run(Launch(
                kernel,
                NdRange::new(&[4 * group]).groups_of(&[group]),
            ))?;
            let ids = ramp(4 * group, 1, 0);
            let sums: Vec<u32> = ids.chunks(group).map(|ids| ids.iter().sum()).collect();
            assert_eq!(out.read::<u32>(4), sums);
        }
        Ok(())
    });
}

#[test]
fn required_sizes_are_reported_and_obeyed() {
    run(cpu(), |harness| {
        let fixture = harness.fixture()?;
        let (program, out) = (fixture.build(&FEATURES)?, fixture.shared(&[0u32; 32])?);
        let kernel = program.kernel(c"fixed_group")?.with(&[&out])?;
        let required = Query::Group(
            kernel,
            harness.device,
            KERNEL_GROUP_INFO_COMPILE_WORK_GROUP_SIZE,
        );
        assert_eq!(required.get::<[usize; 3]>()?, [4, 2, 1]);
        let range = NdRange::new(&[16, 4]);
        fixture.queue.run(Launch(kernel, range))?;
        assert_eq!(out.read::<u32>(3), [4, 2, 1]);
        let other = Launch(kernel, range.groups_of(&[2, 2]));
        refused(fixture.queue.post(other), Code::InvalidGroupSize);

        let kernel = program.kernel(c"fixed_sub_group")?.with(&[&out])?;
        for key in [
            KERNEL_SUB_GROUP_INFO_SUB_GROUP_SIZE_INTEL,
            KERNEL_SUB_GROUP_INFO_MAX_SUB_GROUP_SIZE,
        ] {
            assert_eq!(
                Query::SubGroup(kernel, harness.device, key).get::<u32>()?,
                16
            );
        }
        fixture
            .queue
            .run(Launch(kernel, NdRange::new(&[32]).groups_of(&[32])))?;
        assert_eq!(out.read::<u32>(32), ramp(16, 1, 0).repeat(2));
        Ok(())
    });
}

#[test]
fn a_kernel_describes_itself() {
    run(cpu(), |harness| {
        let fixture = harness.fixture()?;
        let kernel = fixture.kernel(c"ramp")?;
        assert_eq!(kernel.info(KERNEL_INFO_FUNCTION_NAME).text()?, "ramp");
        assert_eq!(kernel.info(KERNEL_INFO_NUM_ARGS).get::<u32>()?, 3);
        assert_eq!(
            kernel.info(KERNEL_INFO_CONTEXT).get::<Context>()?,
            fixture.context
        );
        kernel.info(KERNEL_INFO_ATTRIBUTES).text()?;

        let group = |key| Query::Group(kernel, harness.device, key);
        let limit: usize = harness.device.info(DEVICE_INFO_MAX_WORK_GROUP_SIZE).get()?;
        for key in [
            KERNEL_GROUP_INFO_WORK_GROUP_SIZE,
            KERNEL_GROUP_INFO_PREFERRED_WORK_GROUP_SIZE_MULTIPLE,
        ] {
            assert!((1..=limit).contains(&group(key).get()?));
        }
        assert_eq!(
            group(KERNEL_GROUP_INFO_COMPILE_WORK_GROUP_SIZE).get::<[usize; 3]>()?,
            [0; 3]
        );
        assert_eq!(group(KERNEL_GROUP_INFO_LOCAL_MEM_SIZE).get::<u64>()?, 0);
        assert_eq!(group(KERNEL_GROUP_INFO_PRIVATE_MEM_SIZE).size()?, 8);
        assert_eq!(group(KERNEL_GROUP_INFO_GLOBAL_WORK_SIZE).size()?, 24);

        let sub_group = |key| Query::SubGroup(kernel, harness.device, key).get::<u32>();
        assert_ne!(sub_group(KERNEL_SUB_GROUP_INFO_MAX_NUM_SUB_GROUPS)?, 0);
        assert_eq!(sub_group(KERNEL_SUB_GROUP_INFO_COMPILE_NUM_SUB_GROUPS)?, 0);
        assert_eq!(sub_group(KERNEL_SUB_GROUP_INFO_SUB_GROUP_SIZE_INTEL)?, 0);
        Ok(())
    });
}

#[test]
fn indirect_access_and_the_cache_configuration_reach_the_driver() {
    run(cpu(), |harness| {
        let fixture = harness.fixture()?;
        let target = fixture.allocate(Usm::Device, 4)?;
        let kernel = fixture.kernel_of(&FEATURES, c"through_pointer")?;
        kernel.with(&[&fixture.shared(&[target.address()])?, &42])?;
        let mut call_log = CallLog::start();
        // The runtime says this again before each launch.
        for _ in 0..3 {
            kernel.set_exec_info(KERNEL_EXEC_INFO_USM_INDIRECT_ACCESS, Constant::raw(1))?;
            let large_slm = KERNEL_CACHE_CONFIG_LARGE_SLM;
            kernel.set_exec_info(KERNEL_EXEC_INFO_CACHE_CONFIG, large_slm)?;
            fixture.queue.post(kernel.over(1))?;
        }
        assert_eq!(fixture.fetch::<u32>(target, 1)?, [42]);
        assert_eq!(call_log.count("zeKernelSetCacheConfig"), 1);
        assert_eq!(ze::indirect_access(kernel.native()?), 0b111);
        Ok(())
    });
}

#[test]
fn a_cooperative_launch_runs_as_many_groups_as_were_suggested() {
    run(cpu(), |harness| {
        let fixture = harness.fixture()?;
        let kernel = fixture.kernel(c"ramp")?;
        let count = 4 * kernel.cooperative_groups(harness.device, 4)? as usize;
        assert_ne!(count, 0);
        let out = fixture.shared(&vec![0u32; count])?;
        let mut call_log = CallLog::start();
        let range = NdRange::new(&[count]).groups_of(&[4]);
        fixture
            .queue
            .run(LaunchCooperative(kernel.with(&[&out, &2, &3])?, range))?;
        assert_eq!(out.read::<u32>(count), ramp(count, 2, 3));
        assert_eq!(
            call_log.count("zeCommandListAppendLaunchCooperativeKernel"),
            1
        );
        Ok(())
    });
}

#[test]
fn asking_for_a_cooperative_count_does_not_disturb_the_next_launch() {
    run(cpu(), |harness| {
        let fixture = harness.fixture()?;
        let kernel = fixture.kernel_of(&FEATURES, c"coordinates")?;
        let range = NdRange::new(&[32]).groups_of(&[8]);
        coordinates(&fixture, kernel, range)?;
        kernel.cooperative_groups(harness.device, 2)?;
        coordinates(&fixture, kernel, range)
    });
}

#[test]
fn a_kernel_prints() {
    let reports = run(cpu(), |harness| {
        let fixture = harness.fixture()?;
        let kernel = fixture.kernel_of(&FEATURES, c"say")?.with(&[&1234])?;
        Ok(fixture.queue.run(kernel.over(1))?)
    });
    for report in reports {
        assert_eq!(report.stdout.matches("the kernel says 1234\n").count(), 1);
    }
}

#[test]
fn a_released_queue_has_its_list_synchronised_so_that_kernel_output_appears() {
    run(null(), |harness| {
        let fixture = harness.fixture()?;
        let launch = fixture.queue.submit(fixture.kernel(c"nothing")?.over(1))?;
        // Intel's driver flushes a kernel's printf output on a synchronisation, but not on a status
        // query.
        eventually("the launch ends", || launch.is_complete().unwrap());
        let mut call_log = CallLog::start();
        fixture.queue.release()?;
        assert!(call_log.count("zeCommandListHostSynchronize") > 0);
        Ok(())
    });
}
