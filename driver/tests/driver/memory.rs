//! Allocations, copies, fills and imports.

use std::ffi::c_void;
use std::ptr::{from_ref, null, null_mut};

use level_zero_sys::*;

use crate::rig::*;
use crate::ze::{self, call, make, ok};

#[test]
fn any_address_in_a_block_finds_it() {
    with(NULL_ENGINE, |rig| {
        let host = make!(zeMemAllocHost(
            rig.context,
            &Default::default(),
            8192,
            1 << 16
        ));
        assert_eq!(host as usize % (1 << 16), 0);
        let describe = |address: *mut c_void| {
            let mut facts = ze_memory_allocation_properties_t::default();
            let device = make!(zeMemGetAllocProperties(rig.context, address, &mut facts));
            (facts.type_, device)
        };
        for (block, kind, device) in [
            (host, ZE_MEMORY_TYPE_HOST, null_mut()),
            (rig.device_memory(8192), ZE_MEMORY_TYPE_DEVICE, rig.device),
            (rig.ints(2048).0, ZE_MEMORY_TYPE_SHARED, rig.device),
        ] {
            let (last, mut base) = (block.wrapping_byte_add(8191), null_mut());
            let size: usize = make!(zeMemGetAddressRange(rig.context, last, &mut base));
            assert_eq!((base, size, describe(last)), (block, 8192, (kind, device)));
            assert_eq!(
                describe(last.wrapping_byte_add(1)).0,
                ZE_MEMORY_TYPE_UNKNOWN
            );
            ok!(zeContextMakeMemoryResident(
                rig.context,
                rig.device,
                block,
                8192
            ));
            ok!(zeMemFree(rig.context, block));
            assert_eq!(describe(block).0, ZE_MEMORY_TYPE_UNKNOWN);
        }
    });
}

#[test]
fn a_fill_repeats_its_pattern_exactly() {
    on_cpu(|rig| {
        let (list, block, mut seen) = (rig.list(), rig.device_memory(100_000), vec![9_u8; 100_000]);
        let pattern: Vec<u8> = (1..=128).collect();
        assert_eq!(try_fill(list, block, &[0], 100_000), ZE_RESULT_SUCCESS);
        assert_eq!(try_fill(list, block, &pattern, 99_999), ZE_RESULT_SUCCESS);
        ok!(zeCommandListAppendMemoryPrefetch(list, block, 100_000));
        copy(list, seen.as_mut_ptr().cast(), block, 100_000);
        finish(list);
        assert!(
            seen.into_iter()
                .eq(pattern.into_iter().cycle().take(99_999).chain([0]))
        );
    });
}

#[test]
fn a_region_copy_follows_origins_and_pitches() {
    on_cpu(|rig| {
        let cube: [u8; 64] = std::array::from_fn(|index| index as u8);
        let (list, mut seen) = (rig.list(), [0_u8; 12]);
        let to = ze_copy_region_t {
            originX: 1,
            width: 2,
            height: 2,
            depth: 2,
            ..Default::default()
        };
        let from = ze_copy_region_t {
            originX: 2,
            originY: 1,
            originZ: 2,
            ..to
        };
        let (target, source) = (seen.as_mut_ptr().cast(), cube.as_ptr().cast());
        ok!(zeCommandListAppendMemoryCopyRegion(
            list,
            target,
            &to,
            3,
            6,
            source,
            &from,
            4,
            16,
            NO_EVENT,
            0,
            null_mut()
        ));
        finish(list);
        assert_eq!(seen, [0, 38, 39, 0, 42, 43, 0, 54, 55, 0, 58, 59]);
    });
}

pub fn allocate(rig: &Rig, size: u64, is_relaxed: bool) -> ze_result_t {
    let relaxed = ze_relaxed_allocation_limits_exp_desc_t {
        stype: ZE_STRUCTURE_TYPE_RELAXED_ALLOCATION_LIMITS_EXP_DESC,
        pNext: null(),
        flags: ZE_RELAXED_ALLOCATION_LIMITS_EXP_FLAG_MAX_SIZE.0,
    };
    let chain = if is_relaxed {
        from_ref(&relaxed).cast()
    } else {
        null()
    };
    let desc = ze_device_mem_alloc_desc_t {
        pNext: chain,
        ..Default::default()
    };
    call!(zeMemAllocDevice(
        rig.context,
        &desc,
        size as usize,
        0,
        rig.device,
        &mut null_mut()
    ))
}

#[test]
fn sysman_counts_memory_and_only_relaxed_limits_reach_all_of_it() {
    with(NULL_ENGINE, |rig| {
        ok!(zesInit(0));
        let driver = all(null_mut(), |count, out| call!(zesDriverGet(count, out)))[0];
        let device = all(null_mut(), |count, out| {
            call!(zesDeviceGet(driver, count, out))
        })[0];
        let facts: zes_device_properties_t = make!(zesDeviceGetProperties(device));
        assert_eq!(facts.core.uuid.id, rig.properties().uuid.id);
        let free = |device| {
            let module = all(null_mut(), |count, out| {
                call!(zesDeviceEnumMemoryModules(device, count, out))
            })[0];
            let state: zes_mem_state_t = make!(zesMemoryGetState(module));
            state.free
        };
        let (total, limit) = (free(device), rig.properties().maxMemAllocSize);
        let block = rig.device_memory(1 << 20);
        assert_eq!([free(device), free(rig.device)], [total - (1 << 20); 2]);
        assert_eq!(
            allocate(rig, limit + 1, false),
            ZE_RESULT_ERROR_UNSUPPORTED_SIZE
        );
        assert_eq!(
            allocate(rig, total, true),
            ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY
        );
        ok!(zeMemFree(rig.context, block));
        assert_eq!(free(device), total);
        assert_eq!(allocate(rig, total.min(limit + 1), true), ZE_RESULT_SUCCESS);
    });
}

#[test]
fn a_blocking_free_waits_for_pending_work() {
    on_cpu(|rig| {
        let (list, block, mut gate) = (rig.list(), rig.ints(1), rig.event());
        let seen = rig.ints(1);
        block.set(6);
        ok!(zeCommandListAppendMemoryCopy(
            list, seen.0, block.0, 4, NO_EVENT, 1, &mut gate
        ));
        let gate = gate as usize;
        std::thread::spawn(move || {
            assert_eq!(
                call!(zeEventHostSynchronize(gate as _, 20_000_000)),
                ZE_RESULT_NOT_READY
            );
            ok!(zeEventHostSignal(gate as _));
        });
        let policy = ZE_DRIVER_MEMORY_FREE_POLICY_EXT_FLAG_BLOCKING_FREE.0;
        ok!(zeMemFreeExt(
            rig.context,
            &ze_memory_free_ext_desc_t {
                freePolicy: policy,
                ..Default::default()
            },
            block.0
        ));
        assert_eq!(seen.get(), 6);
    });
}

#[test]
fn imported_memory_can_be_filled_until_it_is_released() {
    type Import = extern "C" fn(ze_driver_handle_t, *mut u8, usize) -> ze_result_t;
    type Base = extern "C" fn(ze_driver_handle_t, *mut u8, &mut *mut u8) -> ze_result_t;
    type Release = extern "C" fn(ze_driver_handle_t, *mut u8) -> ze_result_t;
    on_cpu(|rig| {
        let names = [
            c"zexDriverImportExternalPointer",
            c"zexDriverGetHostPointerBaseAddress",
            c"zexDriverReleaseImportedPointer",
        ];
        let [import, base_of, release] = names.map(|name| rig.function(name).unwrap());
        // SAFETY: these are the types of the functions with those names.
        let (import, base_of, release) = unsafe {
            use std::mem::transmute;
            (
                transmute::<*mut c_void, Import>(import),
                transmute::<*mut c_void, Base>(base_of),
                transmute::<*mut c_void, Release>(release),
            )
        };
        let (list, mut bytes, mut base) = (rig.list(), [0_u8; 4], null_mut());
        let start = bytes.as_mut_ptr();
        assert_eq!(import(rig.driver, start, 4), ZE_RESULT_SUCCESS);
        assert_eq!(
            (base_of(rig.driver, start.wrapping_add(3), &mut base), base),
            (ZE_RESULT_SUCCESS, start)
        );
        ze::pause();
        assert_eq!(try_fill(list, start.cast(), &[1, 2], 4), ZE_RESULT_SUCCESS);
        refused(
            release(rig.driver, start),
            ZE_RESULT_ERROR_HANDLE_OBJECT_IN_USE,
            &["imported memory"],
        );
        ze::resume();
        finish(list);
        assert_eq!(release(rig.driver, start), ZE_RESULT_SUCCESS);
        assert_eq!(
            base_of(rig.driver, start, &mut base),
            ZE_RESULT_ERROR_INVALID_ARGUMENT
        );
        assert_eq!(bytes, [1, 2, 1, 2]);
    });
}

pub fn free_later(rig: &Rig, block: *mut c_void) -> ze_result_t {
    let desc = ze_memory_free_ext_desc_t {
        freePolicy: ZE_DRIVER_MEMORY_FREE_POLICY_EXT_FLAG_DEFER_FREE.0,
        ..Default::default()
    };
    call!(zeMemFreeExt(rig.context, &desc, block))
}

#[test]
fn a_deferred_free_returns_at_once_and_frees_after_pending_work() {
    on_cpu(|rig| {
        let (list, [used, unnamed, seen]) = (rig.list(), [(); 3].map(|()| rig.ints(1)));
        used.set(6);
        ze::limit_memory(12);
        ze::pause();
        copy(list, seen.0, used.0, 4);
        for block in [used, unnamed] {
            assert_eq!(free_later(rig, block.0), ZE_RESULT_SUCCESS);
        }
        let twice = free_later(rig, used.0);
        refused(twice, ZE_RESULT_ERROR_INVALID_ARGUMENT, &["not the start"]);
        assert_eq!(
            allocate(rig, 4, false),
            ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY
        );
        ze::resume();
        finish(list);
        assert_eq!(
            (seen.get(), allocate(rig, 8, false)),
            (6, ZE_RESULT_SUCCESS)
        );
    });
}
