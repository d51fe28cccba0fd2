//! The `cuda` driver, and its submission ahead of time, over a mock of NVIDIA's driver.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::sync::atomic::Ordering::SeqCst;

use crate::harness::*;
use crate::mock_cuda::{on_cuda, write_byte};
use crate::spirv;

fn kernel(h: &Harness) -> Kernel {
    let kernel = kernel_of(h.module(&spirv::hinted()), c"hinted").unwrap();
    set(kernel, 0, null_mut::<c_void>());
    kernel
}

#[test]
fn launches_reach_the_gpu_as_they_are_appended_and_its_queue_never_fills() {
    on_cuda(&[], |h, gpu| {
        let (list, kernel) = (h.list(), kernel(h));
        gpu.allowed_launches.store(0, SeqCst);
        (0..50).for_each(|_| launch(list, kernel, NO_EVENT, &[]));
        eventually(|| gpu.launches.load(SeqCst) == 50);
        assert_eq!(gpu.fences.load(SeqCst), 0);
        (50..5000).for_each(|_| launch(list, kernel, NO_EVENT, &[]));
        gpu.allowed_launches.store(-1, SeqCst);
        eventually(|| gpu.launches.load(SeqCst) == 5000);
        finish(list);
        assert!(gpu.fences.load(SeqCst) < 100);
        ok!(zeKernelDestroy(kernel));
    });
}

#[test]
fn a_wait_for_an_event_completes_before_later_work_does() {
    on_cuda(&[], |h, gpu| {
        let (list, kernel) = (h.list(), kernel(h));
        for make_event in [
            |h: &Harness| h.plain_event(false),
            Harness::event,
            Harness::counter_event,
        ] {
            let [first, second] = [make_event(h), make_event(h)];
            gpu.allowed_launches.store(0, SeqCst);
            launch(list, kernel, first, &[]);
            launch(list, kernel, second, &[first]);
            eventually(|| gpu.launches.load(SeqCst) % 2 == 0);
            assert!(!is_signalled(first));
            gpu.allowed_launches.store(1, SeqCst);
            ok!(zeEventHostSynchronize(first, TIMEOUT));
            assert!(!is_signalled(second));
            gpu.allowed_launches.store(1, SeqCst);
            ok!(zeEventHostSynchronize(second, TIMEOUT));
        }
    });
}

#[test]
fn a_wait_for_a_list_completes_before_work_that_is_appended_meanwhile() {
    on_cuda(&[], |h, gpu| {
        let (list, kernel) = (h.list(), kernel(h));
        gpu.allowed_launches.store(0, SeqCst);
        launch(list, kernel, NO_EVENT, &[]);
        assert_eq!(sync_list(list, 0), NOT_READY);
        launch(list, kernel, NO_EVENT, &[]);
        assert_eq!(gpu.fences.load(SeqCst), 1);
        gpu.allowed_launches.store(-1, SeqCst);
    });
}

#[test]
fn a_wait_that_began_while_its_work_was_blocked_does_not_include_later_work() {
    on_cuda(&[], |h, gpu| {
        let (list, kernel, blocker) = (h.list(), kernel(h), h.plain_event(false));
        gpu.allowed_launches.store(0, SeqCst);
        launch(list, kernel, NO_EVENT, &[blocker]);
        assert_eq!(sync_list(list, 1), NOT_READY);
        launch(list, kernel, NO_EVENT, &[]);
        ok!(zeEventHostSignal(blocker));
        let seen = (gpu.launches.load(SeqCst), gpu.fences.load(SeqCst));
        gpu.allowed_launches.store(-1, SeqCst);
        assert_eq!(seen, (2, 1));
    });
}

#[test]
fn later_launches_keep_their_memory_when_an_earlier_one_completes() {
    on_cuda(&[], |h, gpu| {
        let (list, kernel, event) = (h.list(), kernel(h), h.plain_event(false));
        let (unnamed, named) = (h.device_memory(8), h.device_memory(8));
        gpu.allowed_launches.store(0, SeqCst);
        launch(list, kernel, event, &[]);
        launch(list, kernel, NO_EVENT, &[]);
        assert_eq!(h.free_ext(unnamed, true), OK);
        set(kernel, 0, named);
        launch(list, kernel, NO_EVENT, &[]);
        gpu.allowed_launches.store(1, SeqCst);
        ok!(zeEventHostSynchronize(event, TIMEOUT));
        h.device_memory(8);
        assert_eq!(ze::live(c"memory"), 3);

        in_use(h.free(named), "in use");
        gpu.allowed_launches.store(-1, SeqCst);
        finish(list);
        ok!(zeMemFree(h.context, named));
    });
}

#[test]
fn work_that_waits_is_started_with_no_thread_asking_and_delays_no_other() {
    on_cuda(&[], |h, gpu| {
        let ([blocked, free, follower], kernel) = ([(); 3].map(|()| h.list()), kernel(h));
        let [blocker, done] = [h.plain_event(false), h.plain_event(false)];
        launch(blocked, kernel, done, &[blocker]);
        launch(follower, kernel, NO_EVENT, &[done]);
        launch(free, kernel, NO_EVENT, &[]);
        finish(free);
        assert_eq!(gpu.launches.load(SeqCst), 1);
        ok!(zeEventHostSignal(blocker));
        eventually(|| gpu.launches.load(SeqCst) == 3);
    });
}

#[test]
fn lists_wait_for_each_other_on_the_gpu_and_complete_in_that_order() {
    on_cuda(&[], |h, gpu| {
        let (lists, kernel) = ([h.list(), h.list()], kernel(h));
        let events = [(); 40].map(|()| h.plain_event(false));
        gpu.allowed_launches.store(0, SeqCst);
        for (index, event) in events.iter().enumerate() {
            launch(
                lists[index % 2],
                kernel,
                *event,
                &events[index.saturating_sub(1)..index],
            );
        }
        eventually(|| gpu.launches.load(SeqCst) == 40);
        assert_eq!(gpu.waits.load(SeqCst), 39);
        gpu.allowed_launches.store(30, SeqCst);
        ok!(zeEventHostSynchronize(events[29], TIMEOUT));
        ok!(zeEventDestroy(events[27]));
        assert!(is_signalled(events[28]) && !is_signalled(events[30]));
        gpu.allowed_launches.store(-1, SeqCst);
        launch(lists[0], kernel, NO_EVENT, &[]);
        lists.into_iter().for_each(finish);
        assert_eq!(gpu.launches.load(SeqCst), 41);
    });
}

#[test]
fn a_wait_for_another_list_does_not_delay_the_completion_of_earlier_work() {
    on_cuda(&[], |h, gpu| {
        let ([own, other], kernel) = ([h.list(), h.list()], kernel(h));
        let [earlier, awaited] = [h.plain_event(false), h.plain_event(false)];
        gpu.allowed_launches.store(0, SeqCst);
        launch(own, kernel, earlier, &[]);
        launch(other, kernel, awaited, &[]);
        launch(own, kernel, NO_EVENT, &[awaited]);
        gpu.allowed_launches.store(1, SeqCst);
        ok!(zeEventHostSynchronize(earlier, TIMEOUT));
        assert!(!is_signalled(awaited));
        gpu.allowed_launches.store(-1, SeqCst);
    });
}

#[test]
fn a_list_that_is_executed_again_runs_as_a_graph_until_it_is_reset() {
    on_cuda(&[], |h, gpu| {
        let (queue, list, kernel) = (h.queue(), h.regular_list(), kernel(h));
        for (round, count) in [(1, 10), (2, 6)] {
            gpu.launches.store(0, SeqCst);
            (0..count).for_each(|_| launch(list, kernel, NO_EVENT, &[]));
            ok!(zeCommandListClose(list));
            for _ in 0..3 {
                ok!(zeCommandQueueExecuteCommandLists(
                    queue,
                    1,
                    &mut { list },
                    null_mut()
                ));
                ok!(zeCommandQueueSynchronize(queue, TIMEOUT));
            }
            assert_eq!(gpu.launches.load(SeqCst), 3 * count);
            assert_eq!(gpu.graph_launches.load(SeqCst), 2 * round);
            ok!(zeCommandListReset(list));
        }
    });
}

#[test]
fn a_kernel_that_runs_again_has_a_graph_for_each_stream_until_it_is_destroyed() {
    for (no_graphs, expected) in [("0", 4), ("1", 0)] {
        on_cuda(&[("MOCK_CUDA_NO_GRAPHS", no_graphs)], |h, gpu| {
            let (lists, module) = ([(); 6].map(|()| h.list()), h.module(&spirv::hinted()));
            let kernel = kernel_of(module, c"hinted").unwrap();
            set(kernel, 0, null_mut::<c_void>());
            gpu.allowed_launches.store(0, SeqCst);
            for count in 1..=3 {
                (lists.iter()).for_each(|it| launch_groups(*it, kernel, &groups(count, 1, 1)));
                eventually(|| gpu.launches.load(SeqCst) == 6 * i64::from(count));
                assert_eq!(gpu.graphs.load(SeqCst), expected * i64::from(count > 1));
            }
            gpu.allowed_launches.store(-1, SeqCst);
            lists.into_iter().for_each(finish);
            assert_eq!(gpu.groups.load(SeqCst), 6 * (1 + 2 + 3));
            ok!(zeKernelDestroy(kernel));
            ok!(zeModuleDestroy(module));
            assert_eq!(gpu.graphs.load(SeqCst), 0);
        });
    }
}

#[test]
fn many_kernels_get_few_graphs_and_leave_room_for_one_that_runs_often() {
    on_cuda(&[], |h, gpu| {
        let (list, module) = (h.list(), h.module(&spirv::hinted()));
        let graphs_after = |kernels, launches| {
            for _ in 0..kernels {
                let kernel = kernel_of(module, c"hinted").unwrap();
                set(kernel, 0, null_mut::<c_void>());
                (0..launches).for_each(|_| launch(list, kernel, NO_EVENT, &[]));
                finish(list);
            }
            gpu.graphs.load(SeqCst)
        };
        assert_eq!(graphs_after(100, 2), 16);
        assert_eq!(graphs_after(1, 3), 17);
        assert_eq!(graphs_after(600, 40), 512);
    });
}

#[test]
fn a_small_copy_to_pageable_memory_follows_a_running_kernel_to_the_gpu() {
    on_cuda(&[], |h, gpu| {
        let (list, kernel, block) = (h.list(), kernel(h), h.device_memory(8));
        let (events, mut read) = ([(); 2].map(|()| h.plain_event(false)), [[0_u8; 8]; 2]);
        let read = &raw mut read;
        gpu.allowed_launches.store(0, SeqCst);
        for (index, event) in events.into_iter().enumerate() {
            let to = read.cast::<c_void>().wrapping_byte_add(8 * index);
            assert_eq!(try_fill(list, block, &[index as u8 + 1], 8), OK);
            launch(list, kernel, NO_EVENT, &[]);
            ok!(zeCommandListAppendMemoryCopy(
                list,
                to,
                block,
                8,
                event,
                0,
                null_mut()
            ));
        }
        eventually(|| gpu.copies.load(SeqCst) == 2);
        for (event, expected) in events.into_iter().zip([[[1; 8], [0; 8]], [[1; 8], [2; 8]]]) {
            gpu.allowed_launches.store(1, SeqCst);
            ok!(zeEventHostSynchronize(event, TIMEOUT));
            // SAFETY: no copy can end while this reads.
            assert_eq!(unsafe { read.read_volatile() }, expected);
        }
        assert_eq!(gpu.blocking_copies.load(SeqCst), 0);
    });
}

#[test]
fn what_follows_a_copy_to_pageable_memory_sees_its_bytes() {
    on_cuda(&[], |h, gpu| {
        let ([first, second], kernel) = ([h.list(), h.list()], kernel(h));
        let [source, target] = [(); 2].map(|()| h.device_memory(4));
        for (byte, reader, reads_on_host) in
            [(1, first, false), (2, second, false), (3, second, true)]
        {
            let (event, mut value) = (h.plain_event(false), 0_u32);
            let pageable = (&raw mut value).cast();
            gpu.allowed_launches.store(0, SeqCst);
            assert_eq!(try_fill(first, source, &[byte], 4), OK);
            launch(first, kernel, NO_EVENT, &[]);
            ok!(zeCommandListAppendMemoryCopy(
                first,
                pageable,
                source,
                4,
                event,
                0,
                null_mut()
            ));
            launch(reader, kernel, NO_EVENT, &[event]);
            if !reads_on_host {
                copy(reader, target, pageable, 4);
            }
            gpu.allowed_launches.store(-1, SeqCst);
            finish(reader);
            let seen = h.read(if reads_on_host { pageable } else { target });
            assert_eq!(seen, u32::from_ne_bytes([byte; 4]));
        }
    });
}

#[test]
fn a_small_region_keeps_its_pitch_in_pageable_memory() {
    on_cuda(&[], |h, _| {
        let (list, block, mut read) = (h.list(), h.device_memory(16), [99_u8; 12]);
        let (numbers, to) = (Vec::from_iter(0..16_u8), read.as_mut_ptr().cast());
        copy(list, block, numbers.as_ptr().cast(), 16);
        let region = &ze_copy_region_t {
            width: 2,
            height: 3,
            ..Default::default()
        };
        append!(zeCommandListAppendMemoryCopyRegion(
            list, to, region, 4, 0, block, region, 5, 0
        ));
        finish(list);
        assert_eq!(read, [0, 1, 99, 99, 5, 6, 99, 99, 10, 11, 99, 99]);
    });
}

#[test]
fn a_long_wait_sleeps_between_polls() {
    on_cuda(&[], |h, gpu| {
        let (list, kernel) = (h.list(), kernel(h));
        gpu.allowed_launches.store(0, SeqCst);
        launch(list, kernel, NO_EVENT, &[]);
        let result = sync_list(list, 500_000_000);
        gpu.allowed_launches.store(-1, SeqCst);
        assert_eq!(result, NOT_READY);
        // With no sleep there would be millions.
        assert!(gpu.queries.load(SeqCst) < 200_000);
    });
}

#[test]
fn timestamps_lie_in_order_between_the_append_and_the_wait() {
    on_cuda(&[], |h, _| {
        let (list, kernel, events) = (h.list(), kernel(h), [h.event(), h.event()]);
        let now = || make!(zeDeviceGetGlobalTimestamps(h.device, &mut 0));
        let mut times = vec![now()];
        launch(list, kernel, NO_EVENT, &[]);
        events
            .iter()
            .for_each(|event| launch(list, kernel, *event, &[]));
        finish(list);
        for event in events {
            let span = make!(zeEventQueryKernelTimestamp(event)).global;
            times.extend([span.kernelStart, span.kernelEnd]);
        }
        times.push(now());
        assert!(times.is_sorted(), "{times:?}");
    });
}

#[test]
fn only_cuda_touches_device_memory() {
    for variables in [&[][..], &[CHECK]] {
        on_cuda(variables, |h, _| {
            let (list, [one, other]) = (h.list(), [(); 2].map(|()| h.device_memory(64)));
            let numbers = Vec::from_iter(0..16_u32);
            copy(list, one, numbers.as_ptr().cast(), 64);
            assert_eq!(try_fill(list, other, &[7, 7], 64), OK);
            let region = &ze_copy_region_t {
                width: 4,
                height: 2,
                ..Default::default()
            };
            append!(zeCommandListAppendMemoryCopyRegion(
                list, other, region, 8, 0, one, region, 20, 0
            ));
            append!(zeCommandListAppendWriteGlobalTimestamp(list, one.cast()));
            finish(list);
            let read = [0, 4, 8].map(|at| h.read(other.wrapping_byte_add(at)));
            assert_eq!(read, [0, 0x0707_0707, 5]);
            assert_ne!([h.read(one), h.read(one.wrapping_byte_add(4))], [0, 1]);
            ok!(zeMemFree(h.context, one));
        });
    }
}

#[test]
fn managed_memory_is_not_promised_beyond_what_is_free() {
    on_cuda(&[], |h, gpu| {
        let full = Err(NO_MEMORY);
        gpu.others_memory.store(200 << 20, SeqCst);
        let first = h.try_shared(200 << 20).unwrap();
        assert_eq!(h.try_shared(200 << 20), full);
        assert_eq!(h.try_device_memory(200 << 20, false), full);
        ok!(zeMemFree(h.context, first));
        gpu.others_memory.store(400 << 20, SeqCst);
        assert_eq!(h.try_shared(200 << 20), full);
        assert!(h.try_shared(100 << 20).is_ok());
    });
}

#[test]
fn a_large_block_counts_as_the_whole_pages_that_it_takes() {
    on_cuda(&[], |h, _| {
        let blocks = std::iter::from_fn(|| h.try_shared(2 << 20).ok());
        assert_eq!(blocks.count(), 512 / 4);
    });
}

#[test]
fn a_free_does_not_wait_for_a_busy_gpu() {
    on_cuda(&[], |h, gpu| {
        let (list, kernel, block) = (h.list(), kernel(h), h.device_memory(100));
        gpu.allowed_launches.store(0, SeqCst);
        launch(list, kernel, NO_EVENT, &[]);
        ok!(zeMemFree(h.context, block));
        gpu.allowed_launches.store(-1, SeqCst);
        finish(list);
        assert_eq!(h.device_memory(100).addr() % 4096, 0);
        assert_eq!(gpu.frees.load(SeqCst), 1);
        assert_eq!(gpu.frees_while_busy.load(SeqCst), 0);
    });
}

#[test]
fn a_launch_may_exceed_cudas_grid_and_the_depth_of_its_blocks() {
    on_cuda(&[], |h, gpu| {
        let (list, kernel) = (h.list(), kernel(h));
        launch_groups(list, kernel, &groups(3, 70_000, 131_071));
        finish(list);
        assert_eq!(gpu.groups.load(SeqCst), 3 * 70_000 * 131_071);
        ok!(zeKernelSetGroupSize(kernel, 1, 1, 128));
        launch(list, kernel, NO_EVENT, &[]);
        finish(list);
        assert_eq!(gpu.groups.load(SeqCst), 3 * 70_000 * 131_071 + 1);
    });
}

#[test]
fn a_fault_loses_the_device_and_releases_what_was_in_flight() {
    let plain = "the device is lost ... CUDA error 700";
    let checked = "overrun: memory fault ... CUDA error 700 ... launch of kernel ... hinted";
    for (variables, words) in [(&[][..], plain), (&[CHECK], checked)] {
        let output = on_cuda(variables, |h, gpu| {
            let (list, kernel) = (h.list(), kernel(h));
            let block = h.device_memory(8);
            gpu.allowed_launches.store(0, SeqCst);
            (0..3).for_each(|_| launch(list, kernel, NO_EVENT, &[]));
            gpu.fault.store(700, SeqCst);
            let result = sync_list(list, TIMEOUT);
            assert_eq!(result, LOST);
            ok!(zeKernelDestroy(kernel));
            ok!(zeMemFree(h.context, block));
            assert_eq!(ze::findings().len(), variables.len());
        });
        output.map(stderr).inspect(|said| has_in_order(said, words));
    }
}

#[test]
fn checking_sees_writes_outside_a_block_and_after_its_end() {
    let output = on_cuda(&[CHECK], |h, _| {
        let [overrun, freed] = [(); 2].map(|()| h.device_memory(4096));
        write_byte(overrun.wrapping_byte_add(4100));
        ok!(zeMemFree(h.context, overrun));
        ok!(zeMemFree(h.context, freed));
        write_byte(freed.wrapping_byte_add(8));
        assert_eq!(ze::findings().len(), 1);
    });
    let words = "overrun: on freeing ... offset 4100 ... use-after-free: at exit ... \
             offset 8";
    output.map(stderr).inspect(|said| has_in_order(said, words));
}

#[test]
fn each_gpu_is_a_device_whose_context_is_made_on_need() {
    let variables = [("MOCK_CUDA_GPUS", "3"), ("ZEPI_DEVICES", "1")];
    on_cuda(&variables, |h, gpu| {
        let devices = h.devices();
        let reach = |it: &_| make!(zeDeviceCanAccessPeer(devices[0], *it));
        assert_eq!(Vec::from_iter(devices.iter().map(reach)), [1, 1, 0]);
        assert_eq!(gpu.contexts.load(SeqCst), 0);
        for index in [1, 0] {
            let (h, value) = (h.on_device(index), 7_u32);
            let (list, block) = (h.list(), h.device_memory(4));
            copy(list, block, (&raw const value).cast(), 4);
            launch(list, kernel(&h), NO_EVENT, &[]);
            finish(list);
            assert_eq!(h.on_device(1).read(block), 7);
        }
        assert_eq!(gpu.contexts.load(SeqCst), 2);
        assert_eq!(gpu.peer_grants.load(SeqCst), 2);
        assert_ne!(h.properties().name, h.on_device(1).properties().name);
    });
}

#[test]
fn what_the_cuda_driver_lacks_is_refused_by_name() {
    on_cuda(&[], |h, _| {
        assert_eq!(
            make!(zeDeviceGetImageProperties(h.device)).maxImageDims2D,
            0
        );
        assert_eq!(h.try_image(), Err(ZE_RESULT_ERROR_UNSUPPORTED_FEATURE));
        let log = h.build_log(&spirv::kernels());
        assert!(
            log.contains("OpTypeImage") || log.contains("OpTypeSampler"),
            "{log}"
        );
    });
}

#[test]
fn a_module_is_compiled_once_and_again_if_its_entry_is_damaged() {
    const CACHE: &str = concat!(env!("CARGO_TARGET_TMPDIR"), "/cuda-cache-of-one");
    let start = || on_cuda(&[("ZEPI_CACHE", CACHE)], |h, _| _ = kernel(h));
    let entry = || {
        let entries = fs::read_dir(format!("{CACHE}/cuda-modules")).unwrap();
        let [entry] = &entries.map(|it| it.unwrap().path()).collect::<Vec<_>>()[..] else {
            panic!("there should be one entry");
        };
        let inode = entry.metadata().unwrap().ino();
        (entry.clone(), inode, fs::read(entry).unwrap())
    };
    if !is_child() {
        _ = fs::remove_dir_all(CACHE);
    }
    if start().is_none() {
        return;
    }
    let first = entry();
    start();
    assert_eq!(entry(), first);
    fs::write(&first.0, &first.2[..first.2.len() - 9]).unwrap();
    start();
    assert_eq!(entry().2, first.2);
}
