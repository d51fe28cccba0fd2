//! Kernels: arguments, ranges and queries.

use itertools::iproduct;

use crate::prelude::*;

fn coordinates(stage: &Stage, kernel: Kernel, grid: Grid) -> Outcome {
    let count = grid.global.iter().product();
    let out = stage.shared(&vec![u32::MAX; count])?;
    stage.queue.run(Launch(kernel.with(&[&out])?, grid))?;
    let offset = grid.offset.unwrap_or_default();
    let [x, y, z] = [0, 1, 2].map(|d| offset[d]..offset[d] + grid.global[d]);
    let expected = iproduct!(z, y, x).map(|(z, y, x)| (z * 10000 + y * 100 + x) as u32);
    let mut pairs = out.read::<u32>(count).into_iter().zip(expected);
    assert_eq!(pairs.find(|(got, wanted)| got != wanted), None, "{grid:?}");
    Ok(())
}

#[test]
fn each_work_item_of_a_range_runs() {
    run(cpu(), |rig| {
        let stage = rig.stage()?;
        let kernel = stage.kernel_of(&FEATURES, c"coordinates")?;
        for grid in [
            Grid::new(&[1]),
            Grid::new(&[97]),
            Grid::new(&[100_003]),
            Grid::new(&[12, 7]),
            Grid::new(&[12, 7, 5]),
            Grid::new(&[12, 6, 4]).groups_of(&[4, 3, 2]),
            Grid::new(&[5]).from(&[3]),
            Grid::new(&[4, 3, 2]).from(&[1, 20, 7]),
            Grid::new(&[12, 7]),
        ] {
            coordinates(&stage, kernel, grid)?;
        }
        Ok(())
    });
}

#[test]
fn without_the_extension_an_offset_is_an_error_and_zero_is_not() {
    run(cpu().withhold("global-offset"), |rig| {
        let stage = rig.stage()?;
        let kernel = stage.kernel_of(&FEATURES, c"coordinates")?;
        coordinates(&stage, kernel, Grid::new(&[4, 2]).from(&[0, 0]))?;
        let shifted = Launch(kernel, Grid::new(&[4, 2]).from(&[0, 1]));
        refused(stage.queue.post(shifted), Code::Unsupported);
        Ok(())
    });
}

#[test]
fn a_range_that_cannot_run_is_refused() {
    run(null(), |rig| {
        let stage = rig.stage()?;
        let kernel = stage.kernel(c"nothing")?;
        let launch = |grid| stage.queue.post(Launch(kernel, grid));
        let limit: usize = rig.device.info(DEVICE_INFO_MAX_WORK_GROUP_SIZE).get()?;
        for grid in [
            Grid::new(&[10]).groups_of(&[4]),
            Grid::new(&[2 * limit]).groups_of(&[2 * limit]),
            Grid::new(&[limit, 2]).groups_of(&[limit, 2]),
            Grid::new(&[(1 << 32) + 4]).groups_of(&[(1 << 32) + 4]),
        ] {
            refused(launch(grid), Code::InvalidGroupSize);
        }
        for dimensions in [0, 4] {
            let grid = Grid {
                dimensions,
                ..Grid::new(&[1])
            };
            refused(launch(grid), Code::InvalidDimensions);
        }
        assert!(launch(Grid::new(&[1 << 40]).groups_of(&[1])).is_err());
        // The number of work-items may exceed 32 bits, as long as the number of groups does not.
        Ok(launch(Grid::new(&[1 << 33]))?)
    });
}

#[test]
fn an_empty_range_runs_nothing_and_completes() {
    run(cpu(), |rig| {
        let stage = rig.stage()?;
        let value = stage.shared(&[1u32])?;
        let kernel = stage.kernel(c"fold")?.with(&[&value, &1])?;
        stage.queue.submit(kernel.over(0))?.wait()?;
        assert_eq!(value.read::<u32>(1), [1]);
        Ok(())
    });
}

#[test]
fn wrong_and_missing_arguments_are_refused() {
    run(null(), |rig| {
        let stage = rig.stage()?;
        let (kernel, out) = (stage.kernel(c"ramp")?, stage.shared(&[0u32; 4])?);
        // UR 2026.2 sees an argument only at the launch.
        let launch = |()| {
            stage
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
        refused(stage.queue.post(kernel.over(4)), Code::UnsetArgument);
        Ok(stage.queue.run(kernel.with(&[&out, &1])?.over(4))?)
    });
}

#[test]
fn a_launch_keeps_the_values_that_were_set_when_it_was_submitted() {
    run(cpu().on_each_path(), |rig| {
        let stage = rig.stage()?;
        let (kernel, out) = (
            stage.kernel_of(&FEATURES, c"spread")?,
            stage.shared(&[0u32; 80])?,
        );
        // The two differ in their last word only.
        let (first, mut second) = ([3u32; 40], [3u32; 40]);
        second[39] = 4;
        driver::pause();
        stage.queue.post(kernel.with(&[&out, &first])?.over(40))?;
        stage
            .queue
            .post(kernel.with(&[&out.plus(160), &second])?.over(40))?;
        kernel.set(1, [0u32; 40])?;
        driver::resume();
        stage.queue.finish()?;
        assert_eq!(out.read::<u32>(80), [first, second].concat());
        Ok(())
    });
}

#[test]
fn a_pointer_argument_may_change_between_usm_a_buffer_and_null() {
    run(cpu(), |rig| {
        let stage = rig.stage()?;
        let (out, buffer) = (stage.shared(&[0u32])?, stage.context.buffer(4)?);
        let kernel = stage.kernel_of(&FEATURES, c"is_null")?;
        let cases: [(&dyn abi::Argument, u32); 5] = [
            (&out, 1),
            (&Ptr::NULL, 2),
            (&buffer, 1),
            (&Mem::from_bits(0), 2),
            (&out, 1),
        ];
        for (pointer, expected) in cases {
            stage.queue.run(kernel.with(&[&out, pointer])?.over(1))?;
            assert_eq!(out.read::<u32>(1), [expected]);
        }
        Ok(())
    });
}

#[test]
fn local_memory_takes_the_size_that_was_last_set() {
    run(cpu(), |rig| {
        let stage = rig.stage()?;
        let (kernel, out) = (
            stage.kernel_of(&FEATURES, c"group_sums")?,
            stage.shared(&[0u32; 4])?,
        );
        for group in [4, 64] {
            kernel.with(&[&out])?.set_local(1, 4 * group)?;
            stage
                .queue
                .run(Launch(kernel, Grid::new(&[4 * group]).groups_of(&[group])))?;
            let ids = ramp(4 * group, 1, 0);
            let sums: Vec<u32> = ids.chunks(group).map(|ids| ids.iter().sum()).collect();
            assert_eq!(out.read::<u32>(4), sums);
        }
        Ok(())
    });
}

#[test]
fn required_sizes_are_reported_and_obeyed() {
    run(cpu(), |rig| {
        let stage = rig.stage()?;
        let (program, out) = (stage.build(&FEATURES)?, stage.shared(&[0u32; 32])?);
        let kernel = program.kernel(c"fixed_group")?.with(&[&out])?;
        let required = Query::Group(
            kernel,
            rig.device,
            KERNEL_GROUP_INFO_COMPILE_WORK_GROUP_SIZE,
        );
        assert_eq!(required.get::<[usize; 3]>()?, [4, 2, 1]);
        let grid = Grid::new(&[16, 4]);
        stage.queue.run(Launch(kernel, grid))?;
        assert_eq!(out.read::<u32>(3), [4, 2, 1]);
        let other = Launch(kernel, grid.groups_of(&[2, 2]));
        refused(stage.queue.post(other), Code::InvalidGroupSize);

        let kernel = program.kernel(c"fixed_sub_group")?.with(&[&out])?;
        for key in [
            KERNEL_SUB_GROUP_INFO_SUB_GROUP_SIZE_INTEL,
            KERNEL_SUB_GROUP_INFO_MAX_SUB_GROUP_SIZE,
        ] {
            assert_eq!(Query::SubGroup(kernel, rig.device, key).get::<u32>()?, 16);
        }
        stage
            .queue
            .run(Launch(kernel, Grid::new(&[32]).groups_of(&[32])))?;
        assert_eq!(out.read::<u32>(32), ramp(16, 1, 0).repeat(2));
        Ok(())
    });
}

#[test]
fn a_kernel_describes_itself() {
    run(cpu(), |rig| {
        let stage = rig.stage()?;
        let kernel = stage.kernel(c"ramp")?;
        assert_eq!(kernel.info(KERNEL_INFO_FUNCTION_NAME).text()?, "ramp");
        assert_eq!(kernel.info(KERNEL_INFO_NUM_ARGS).get::<u32>()?, 3);
        assert_eq!(
            kernel.info(KERNEL_INFO_CONTEXT).get::<Context>()?,
            stage.context
        );
        kernel.info(KERNEL_INFO_ATTRIBUTES).text()?;

        let group = |key| Query::Group(kernel, rig.device, key);
        let limit: usize = rig.device.info(DEVICE_INFO_MAX_WORK_GROUP_SIZE).get()?;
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

        let sub_group = |key| Query::SubGroup(kernel, rig.device, key).get::<u32>();
        assert_ne!(sub_group(KERNEL_SUB_GROUP_INFO_MAX_NUM_SUB_GROUPS)?, 0);
        assert_eq!(sub_group(KERNEL_SUB_GROUP_INFO_COMPILE_NUM_SUB_GROUPS)?, 0);
        assert_eq!(sub_group(KERNEL_SUB_GROUP_INFO_SUB_GROUP_SIZE_INTEL)?, 0);
        Ok(())
    });
}

#[test]
fn indirect_access_and_the_cache_configuration_reach_the_driver() {
    run(cpu(), |rig| {
        let stage = rig.stage()?;
        let target = stage.allocate(Usm::Device, 4)?;
        let kernel = stage.kernel_of(&FEATURES, c"through_pointer")?;
        kernel.with(&[&stage.shared(&[target.address()])?, &42])?;
        let mut journal = Journal::start();
        // The runtime says this again before each launch.
        for _ in 0..3 {
            kernel.set_exec_info(KERNEL_EXEC_INFO_USM_INDIRECT_ACCESS, Word::raw(1))?;
            let large_slm = KERNEL_CACHE_CONFIG_LARGE_SLM;
            kernel.set_exec_info(KERNEL_EXEC_INFO_CACHE_CONFIG, large_slm)?;
            stage.queue.post(kernel.over(1))?;
        }
        assert_eq!(stage.fetch::<u32>(target, 1)?, [42]);
        assert_eq!(journal.count("zeKernelSetCacheConfig"), 1);
        assert_eq!(ze::indirect_access(kernel.native()?), 0b111);
        Ok(())
    });
}

#[test]
fn a_cooperative_launch_runs_as_many_groups_as_were_suggested() {
    run(cpu(), |rig| {
        let stage = rig.stage()?;
        let kernel = stage.kernel(c"ramp")?;
        let count = 4 * kernel.cooperative_groups(rig.device, 4)? as usize;
        assert_ne!(count, 0);
        let out = stage.shared(&vec![0u32; count])?;
        let mut journal = Journal::start();
        let grid = Grid::new(&[count]).groups_of(&[4]);
        stage
            .queue
            .run(LaunchCooperative(kernel.with(&[&out, &2, &3])?, grid))?;
        assert_eq!(out.read::<u32>(count), ramp(count, 2, 3));
        assert_eq!(
            journal.count("zeCommandListAppendLaunchCooperativeKernel"),
            1
        );
        Ok(())
    });
}

#[test]
fn asking_for_a_cooperative_count_does_not_disturb_the_next_launch() {
    run(cpu(), |rig| {
        let stage = rig.stage()?;
        let kernel = stage.kernel_of(&FEATURES, c"coordinates")?;
        let grid = Grid::new(&[32]).groups_of(&[8]);
        coordinates(&stage, kernel, grid)?;
        kernel.cooperative_groups(rig.device, 2)?;
        coordinates(&stage, kernel, grid)
    });
}

#[test]
fn a_kernel_prints() {
    let reports = run(cpu(), |rig| {
        let stage = rig.stage()?;
        let kernel = stage.kernel_of(&FEATURES, c"say")?.with(&[&1234])?;
        Ok(stage.queue.run(kernel.over(1))?)
    });
    for report in reports {
        assert_eq!(report.stdout.matches("the kernel says 1234\n").count(), 1);
    }
}

#[test]
fn a_released_queue_has_its_list_synchronised_so_that_kernel_output_appears() {
    run(null(), |rig| {
        let stage = rig.stage()?;
        let launch = stage.queue.submit(stage.kernel(c"nothing")?.over(1))?;
        // Intel's driver flushes a kernel's printf output on a synchronisation, but not on a status
        // query.
        eventually("the launch ends", || launch.is_complete().unwrap());
        let mut journal = Journal::start();
        stage.queue.release()?;
        assert!(journal.count("zeCommandListHostSynchronize") > 0);
        Ok(())
    });
}
