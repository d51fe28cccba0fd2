//! The cuda engine and its flights, over a stand-in for NVIDIA's driver.

use std::ffi::c_void;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::ptr::null_mut;
use std::sync::atomic::Ordering::SeqCst;

use level_zero_sys::*;

use crate::checking::said;
use crate::memory::free_later;
use crate::rig::*;
use crate::rules::has_in_order;
use crate::spirv;
use crate::stand_in::{on_cuda, poke};
use crate::ze::{self, call, make, ok};

const CHECKED: Variables = &[("ZEPI_CHECK", "1")];

fn kernel(rig: &Rig) -> ze_kernel_handle_t {
    let kernel = kernel_of(rig.module(&spirv::hinted()), c"hinted").unwrap();
    set(kernel, 0, null_mut::<c_void>());
    kernel
}

/// With no timestamps, which would have marks of their own.
fn plain_event(rig: &Rig) -> ze_event_handle_t {
    let flags = ZE_EVENT_POOL_FLAG_HOST_VISIBLE.0;
    let desc = ze_event_pool_desc_t {
        flags,
        count: 1,
        ..Default::default()
    };
    let pool = make!(zeEventPoolCreate(rig.context, &desc, 0, null_mut()));
    make!(zeEventCreate(pool, &Default::default()))
}

fn try_shared(rig: &Rig, size: usize) -> Result<*mut c_void, ze_result_t> {
    let (device, host) = (Default::default(), Default::default());
    ze::output(|out| {
        call!(zeMemAllocShared(
            rig.context,
            &device,
            &host,
            size,
            0,
            rig.device,
            out
        ))
    })
}

#[test]
fn launches_reach_the_gpu_as_they_are_appended_and_its_queue_never_fills() {
    on_cuda(&[], |rig, gpu| {
        let (list, kernel) = (rig.list(), kernel(rig));
        gpu.allowed_launches.store(0, SeqCst);
        (0..50).for_each(|_| launch(list, kernel, NO_EVENT, &[]));
        assert_eq!((gpu.launches.load(SeqCst), gpu.marks.load(SeqCst)), (50, 0));
        (50..5000).for_each(|_| launch(list, kernel, NO_EVENT, &[]));
        gpu.allowed_launches.store(-1, SeqCst);
        eventually(|| gpu.launches.load(SeqCst) == 5000);
        finish(list);
        assert!(gpu.marks.load(SeqCst) < 100);
        ok!(zeKernelDestroy(kernel));
    });
}

#[test]
fn a_wait_for_an_event_is_over_before_later_work_is() {
    on_cuda(&[], |rig, gpu| {
        let (list, kernel) = (rig.list(), kernel(rig));
        for make_event in [plain_event, Rig::event, Rig::counter_event] {
            let [first, second] = [make_event(rig), make_event(rig)];
            gpu.allowed_launches.store(0, SeqCst);
            launch(list, kernel, first, &[]);
            launch(list, kernel, second, &[first]);
            assert!(gpu.launches.load(SeqCst) % 2 == 0 && !is_signalled(first));
            gpu.allowed_launches.store(1, SeqCst);
            ok!(zeEventHostSynchronize(first, PATIENCE));
            assert!(!is_signalled(second));
            gpu.allowed_launches.store(1, SeqCst);
            ok!(zeEventHostSynchronize(second, PATIENCE));
        }
    });
}

#[test]
fn a_wait_for_a_list_is_over_before_work_that_is_appended_meanwhile() {
    on_cuda(&[], |rig, gpu| {
        let (list, kernel) = (rig.list(), kernel(rig));
        gpu.allowed_launches.store(0, SeqCst);
        launch(list, kernel, NO_EVENT, &[]);
        assert_eq!(
            call!(zeCommandListHostSynchronize(list, 0)),
            ZE_RESULT_NOT_READY
        );
        launch(list, kernel, NO_EVENT, &[]);
        assert_eq!(gpu.marks.load(SeqCst), 1);
        gpu.allowed_launches.store(-1, SeqCst);
    });
}

#[test]
fn so_is_one_that_began_while_its_work_was_still_gated() {
    on_cuda(&[], |rig, gpu| {
        let (list, kernel, gate) = (rig.list(), kernel(rig), plain_event(rig));
        gpu.allowed_launches.store(0, SeqCst);
        launch(list, kernel, NO_EVENT, &[gate]);
        assert_eq!(
            call!(zeCommandListHostSynchronize(list, 1)),
            ZE_RESULT_NOT_READY
        );
        launch(list, kernel, NO_EVENT, &[]);
        ok!(zeEventHostSignal(gate));
        let seen = (gpu.launches.load(SeqCst), gpu.marks.load(SeqCst));
        gpu.allowed_launches.store(-1, SeqCst);
        assert_eq!(seen, (2, 1));
    });
}

#[test]
fn launches_that_share_their_holds_end_no_earlier_for_it() {
    on_cuda(&[], |rig, gpu| {
        let (list, kernel, event) = (rig.list(), kernel(rig), plain_event(rig));
        let (unnamed, named) = (rig.device_memory(8), rig.device_memory(8));
        gpu.allowed_launches.store(0, SeqCst);
        launch(list, kernel, event, &[]);
        launch(list, kernel, NO_EVENT, &[]);
        assert_eq!(free_later(rig, unnamed), ZE_RESULT_SUCCESS);
        set(kernel, 0, named);
        launch(list, kernel, NO_EVENT, &[]);
        gpu.allowed_launches.store(1, SeqCst);
        ok!(zeEventHostSynchronize(event, PATIENCE));
        rig.device_memory(8);
        assert_eq!(ze::live(c"memory"), 3);
        let in_use = ZE_RESULT_ERROR_HANDLE_OBJECT_IN_USE;
        refused(call!(zeMemFree(rig.context, named)), in_use, &["in use"]);
        gpu.allowed_launches.store(-1, SeqCst);
        finish(list);
        ok!(zeMemFree(rig.context, named));
    });
}

#[test]
fn work_that_waits_is_started_with_no_thread_asking_and_delays_no_other() {
    on_cuda(&[], |rig, gpu| {
        let ([gated, free, follower], kernel) = ([(); 3].map(|()| rig.list()), kernel(rig));
        let [gate, done] = [plain_event(rig), plain_event(rig)];
        launch(gated, kernel, done, &[gate]);
        launch(follower, kernel, NO_EVENT, &[done]);
        launch(free, kernel, NO_EVENT, &[]);
        finish(free);
        assert_eq!(gpu.launches.load(SeqCst), 1);
        ok!(zeEventHostSignal(gate));
        eventually(|| gpu.launches.load(SeqCst) == 3);
    });
}

#[test]
fn a_long_wait_rests() {
    on_cuda(&[], |rig, gpu| {
        let (list, kernel) = (rig.list(), kernel(rig));
        gpu.allowed_launches.store(0, SeqCst);
        launch(list, kernel, NO_EVENT, &[]);
        let result = call!(zeCommandListHostSynchronize(list, 500_000_000));
        gpu.allowed_launches.store(-1, SeqCst);
        assert_eq!(result, ZE_RESULT_NOT_READY);
        // With no rest there would be millions.
        assert!(gpu.queries.load(SeqCst) < 200_000);
    });
}

#[test]
fn timestamps_lie_in_order_between_the_append_and_the_wait() {
    on_cuda(&[], |rig, _| {
        let (list, kernel, events) = (rig.list(), kernel(rig), [rig.event(), rig.event()]);
        let now = || make!(zeDeviceGetGlobalTimestamps(rig.device, &mut 0));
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
    for variables in [&[], CHECKED] {
        on_cuda(variables, |rig, _| {
            let (list, [one, other]) = (rig.list(), [(); 2].map(|()| rig.device_memory(64)));
            let numbers = Vec::from_iter(0..16_u32);
            copy(list, one, numbers.as_ptr().cast(), 64);
            assert_eq!(try_fill(list, other, &[7, 7], 64), ZE_RESULT_SUCCESS);
            let region = &ze_copy_region_t {
                width: 4,
                height: 2,
                ..Default::default()
            };
            ok!(zeCommandListAppendMemoryCopyRegion(
                list,
                other,
                region,
                8,
                0,
                one,
                region,
                20,
                0,
                NO_EVENT,
                0,
                null_mut()
            ));
            ok!(zeCommandListAppendWriteGlobalTimestamp(
                list,
                one.cast(),
                NO_EVENT,
                0,
                null_mut()
            ));
            finish(list);
            let read = [0, 4, 8].map(|at| rig.read(other.wrapping_byte_add(at)));
            assert_eq!(read, [0, 0x0707_0707, 5]);
            assert_ne!([rig.read(one), rig.read(one.wrapping_byte_add(4))], [0, 1]);
            ok!(zeMemFree(rig.context, one));
        });
    }
}

#[test]
fn managed_memory_is_not_promised_beyond_what_is_free() {
    on_cuda(&[], |rig, gpu| {
        let full = Err(ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY);
        gpu.others_memory.store(200 << 20, SeqCst);
        let first = try_shared(rig, 200 << 20).unwrap();
        assert_eq!(try_shared(rig, 200 << 20), full);
        let desc = Default::default();
        let device = |out| {
            call!(zeMemAllocDevice(
                rig.context,
                &desc,
                200 << 20,
                0,
                rig.device,
                out
            ))
        };
        assert_eq!(ze::output(device), full);
        ok!(zeMemFree(rig.context, first));
        gpu.others_memory.store(400 << 20, SeqCst);
        assert_eq!(try_shared(rig, 200 << 20), full);
        assert!(try_shared(rig, 100 << 20).is_ok());
    });
}

#[test]
fn a_large_block_counts_as_the_whole_pages_that_it_takes() {
    on_cuda(&[], |rig, _| {
        let blocks = std::iter::from_fn(|| try_shared(rig, 2 << 20).ok());
        assert_eq!(blocks.count(), 512 / 4);
    });
}

#[test]
fn a_free_does_not_wait_for_a_busy_gpu() {
    on_cuda(&[], |rig, gpu| {
        let (list, kernel, block) = (rig.list(), kernel(rig), rig.device_memory(100));
        gpu.allowed_launches.store(0, SeqCst);
        launch(list, kernel, NO_EVENT, &[]);
        ok!(zeMemFree(rig.context, block));
        gpu.allowed_launches.store(-1, SeqCst);
        finish(list);
        assert_eq!(rig.device_memory(100).addr() % 4096, 0);
        assert_eq!(
            (gpu.frees.load(SeqCst), gpu.frees_while_busy.load(SeqCst)),
            (1, 0)
        );
    });
}

#[test]
fn a_launch_beyond_cudas_grid_is_made_in_parts() {
    on_cuda(&[], |rig, gpu| {
        let (list, kernel) = (rig.list(), kernel(rig));
        let groups = ze_group_count_t {
            groupCountX: 3,
            groupCountY: 70_000,
            groupCountZ: 131_071,
        };
        launch_groups(list, kernel, &groups);
        finish(list);
        assert_eq!(gpu.groups.load(SeqCst), 3 * 70_000 * 131_071);
        let too_deep = call!(zeKernelSetGroupSize(kernel, 1, 1, 128));
        assert_eq!(too_deep, ZE_RESULT_ERROR_INVALID_GROUP_SIZE_DIMENSION);
        assert_eq!(
            make!(zeKernelSuggestGroupSize(kernel, 1, 1, 512, &mut 0, &mut 0)),
            64
        );
    });
}

#[test]
fn a_fault_loses_the_device_and_lets_go_of_what_was_in_flight() {
    for (variables, words) in [
        (&[][..], &["the device is lost", "CUDA error 700"][..]),
        (
            CHECKED,
            &[
                "overrun: memory fault",
                "CUDA error 700",
                "launch of kernel",
                "hinted",
            ],
        ),
    ] {
        let output = on_cuda(variables, |rig, gpu| {
            let (list, kernel) = (rig.list(), kernel(rig));
            let block = rig.device_memory(8);
            gpu.allowed_launches.store(0, SeqCst);
            (0..3).for_each(|_| launch(list, kernel, NO_EVENT, &[]));
            gpu.fault.store(700, SeqCst);
            let result = call!(zeCommandListHostSynchronize(list, PATIENCE));
            assert_eq!(result, ZE_RESULT_ERROR_DEVICE_LOST);
            ok!(zeKernelDestroy(kernel));
            ok!(zeMemFree(rig.context, block));
            assert_eq!(ze::findings().len(), variables.len());
        });
        output.map(said).inspect(|said| has_in_order(said, words));
    }
}

#[test]
fn checking_sees_writes_outside_a_block_and_after_its_end() {
    let output = on_cuda(CHECKED, |rig, _| {
        let [overrun, freed] = [(); 2].map(|()| rig.device_memory(4096));
        poke(overrun.wrapping_byte_add(4100));
        ok!(zeMemFree(rig.context, overrun));
        ok!(zeMemFree(rig.context, freed));
        poke(freed.wrapping_byte_add(8));
        assert_eq!(ze::findings().len(), 1);
    });
    let words = [
        "overrun: on freeing",
        "offset 4100",
        "use-after-free: at exit",
        "offset 8",
    ];
    output.map(said).inspect(|said| has_in_order(said, &words));
}

#[test]
fn each_gpu_is_a_device_whose_context_is_made_on_need() {
    on_cuda(
        &[("STAND_IN_GPUS", "3"), ("ZEPI_DEVICES", "1")],
        |rig, gpu| {
            let devices = rig.devices();
            let reach = |it: &_| make!(zeDeviceCanAccessPeer(devices[0], *it));
            assert_eq!(Vec::from_iter(devices.iter().map(reach)), [1, 1, 0]);
            assert_eq!(gpu.contexts.load(SeqCst), 0);
            for index in [1, 0] {
                let (rig, value) = (rig.on_device(index), 7_u32);
                let (list, block) = (rig.list(), rig.device_memory(4));
                copy(list, block, (&raw const value).cast(), 4);
                launch(list, kernel(&rig), NO_EVENT, &[]);
                finish(list);
                assert_eq!(rig.on_device(1).read(block), 7);
            }
            assert_eq!(
                (gpu.contexts.load(SeqCst), gpu.peer_grants.load(SeqCst)),
                (2, 2)
            );
            assert_ne!(rig.properties().name, rig.on_device(1).properties().name);
        },
    );
}

#[test]
fn what_the_engine_lacks_is_refused_by_name() {
    on_cuda(&[], |rig, _| {
        assert_eq!(
            make!(zeDeviceGetImageProperties(rig.device)).maxImageDims2D,
            0
        );
        assert_eq!(rig.try_image(), Err(ZE_RESULT_ERROR_UNSUPPORTED_FEATURE));
        let (code, log) = rig
            .try_module(&spirv::kernels(), Default::default())
            .unwrap_err();
        assert_eq!(code, ZE_RESULT_ERROR_MODULE_BUILD_FAILURE);
        assert!(
            log.contains("OpTypeImage") || log.contains("OpTypeSampler"),
            "{log}"
        );
    });
}

#[test]
fn a_module_is_compiled_once_and_again_if_its_entry_is_damaged() {
    const CACHE: &str = concat!(env!("CARGO_TARGET_TMPDIR"), "/cuda-cache-of-one");
    let start = || on_cuda(&[("ZEPI_CACHE", CACHE)], |rig, _| _ = kernel(rig));
    let entry = || {
        let entries = fs::read_dir(format!("{CACHE}/cuda-modules")).unwrap();
        let [entry] = &entries.map(|it| it.unwrap().path()).collect::<Vec<_>>()[..] else {
            panic!("there should be one entry");
        };
        (
            entry.clone(),
            entry.metadata().unwrap().ino(),
            fs::read(entry).unwrap(),
        )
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
