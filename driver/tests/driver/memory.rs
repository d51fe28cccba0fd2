//! Allocations, copies, fills and imports.

use std::mem::transmute;

use crate::harness::*;

#[test]
fn any_address_in_a_block_finds_it() {
    on_null(|h| {
        let host = h.try_host_memory(8192, 1 << 16).unwrap();
        assert_eq!(host as usize % (1 << 16), 0);
        let describe = |address| h.memory_type(address);
        for (block, kind, device) in [
            (host, ZE_MEMORY_TYPE_HOST, null_mut()),
            (h.device_memory(8192), ZE_MEMORY_TYPE_DEVICE, h.device),
            (h.ints(2048).0, ZE_MEMORY_TYPE_SHARED, h.device),
        ] {
            let (last, mut base) = (block.wrapping_byte_add(8191), null_mut());
            let size: usize = make!(zeMemGetAddressRange(h.context, last, &mut base));
            assert_eq!((base, size, describe(last)), (block, 8192, (kind, device)));
            assert_eq!(
                describe(last.wrapping_byte_add(1)).0,
                ZE_MEMORY_TYPE_UNKNOWN
            );
            assert_eq!(h.make_resident(block, 8192), OK);
            ok!(zeMemFree(h.context, block));
            assert_eq!(describe(block).0, ZE_MEMORY_TYPE_UNKNOWN);
        }
    });
}

#[test]
fn a_fill_repeats_its_pattern_exactly() {
    on_cpu(|h| {
        let (list, block, mut seen) = (h.list(), h.device_memory(100_000), vec![9_u8; 100_000]);
        let pattern: Vec<u8> = (1..=128).collect();
        assert_eq!(try_fill(list, block, &[0], 100_000), OK);
        assert_eq!(try_fill(list, block, &pattern, 99_999), OK);
        ok!(zeCommandListAppendMemoryPrefetch(list, block, 100_000));
        copy(list, seen.as_mut_ptr().cast(), block, 100_000);
        finish(list);
        let expected = pattern.into_iter().cycle().take(99_999).chain([0]);
        assert!(seen.into_iter().eq(expected));
    });
}

#[test]
fn a_region_copy_follows_origins_and_pitches() {
    on_cpu(|h| {
        let cube: [u8; 64] = std::array::from_fn(|index| index as u8);
        let (list, mut seen) = (h.list(), [0_u8; 12]);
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
        append!(zeCommandListAppendMemoryCopyRegion(
            list, target, &to, 3, 6, source, &from, 4, 16
        ));
        finish(list);
        assert_eq!(seen, [0, 38, 39, 0, 42, 43, 0, 54, 55, 0, 58, 59]);
    });
}

#[test]
fn sysman_counts_memory_and_only_relaxed_limits_reach_all_of_it() {
    on_null(|h| {
        ok!(zesInit(0));
        let driver = all!(zesDriverGet())[0];
        let device = all!(zesDeviceGet(driver))[0];
        let properties: zes_device_properties_t = make!(zesDeviceGetProperties(device));
        assert_eq!(properties.core.uuid.id, h.properties().uuid.id);
        let free = |device| {
            let module = all!(zesDeviceEnumMemoryModules(device))[0];
            let state: zes_mem_state_t = make!(zesMemoryGetState(module));
            state.free
        };
        let (total, limit) = (free(device), h.properties().maxMemAllocSize);
        let block = h.device_memory(1 << 20);
        assert_eq!([free(device), free(h.device)], [total - (1 << 20); 2]);
        assert_eq!(
            h.allocate(limit as usize + 1),
            ZE_RESULT_ERROR_UNSUPPORTED_SIZE
        );
        assert_eq!(h.try_device_memory(total as usize, true), Err(NO_MEMORY));
        ok!(zeMemFree(h.context, block));
        assert_eq!(free(device), total);
        let size = total.min(limit + 1) as usize;
        assert!(h.try_device_memory(size, true).is_ok());
    });
}

#[test]
fn a_blocking_free_waits_for_pending_work() {
    on_cpu(|h| {
        let (list, block, blocker) = (h.list(), h.ints(1), h.event());
        let seen = h.ints(1);
        block.set(6);
        append!(
            zeCommandListAppendMemoryCopy(list, seen.0, block.0, 4),
            NO_EVENT,
            [blocker]
        );
        let blocker = blocker as usize;
        std::thread::spawn(move || {
            assert_eq!(sync_event(blocker as _, 20_000_000), NOT_READY);
            ok!(zeEventHostSignal(blocker as _));
        });
        assert_eq!(h.free_ext(block.0, false), OK);
        assert_eq!(seen.get(), 6);
    });
}

#[test]
fn imported_memory_can_be_filled_until_it_is_released() {
    type Import = extern "C" fn(ze_driver_handle_t, *mut u8, usize) -> ze_result_t;
    type Base = extern "C" fn(ze_driver_handle_t, *mut u8, &mut *mut u8) -> ze_result_t;
    type Release = extern "C" fn(ze_driver_handle_t, *mut u8) -> ze_result_t;
    on_cpu(|h| {
        let address = |name| h.function(name).unwrap();
        // SAFETY: these are the types of the functions with those names.
        let (import, base_of, release) = unsafe {
            (
                transmute::<*mut c_void, Import>(address(c"zexDriverImportExternalPointer")),
                transmute::<*mut c_void, Base>(address(c"zexDriverGetHostPointerBaseAddress")),
                transmute::<*mut c_void, Release>(address(c"zexDriverReleaseImportedPointer")),
            )
        };
        let (list, mut bytes, mut base) = (h.list(), [0_u8; 4], null_mut());
        let start = bytes.as_mut_ptr();
        assert_eq!(import(h.driver, start, 4), OK);
        assert_eq!(base_of(h.driver, start.wrapping_add(3), &mut base), OK);
        assert_eq!(base, start);
        ze::pause();
        assert_eq!(try_fill(list, start.cast(), &[1, 2], 4), OK);
        in_use(release(h.driver, start), "imported memory");
        ze::resume();
        finish(list);
        assert_eq!(release(h.driver, start), OK);
        assert_eq!(base_of(h.driver, start, &mut base), INVALID);
        assert_eq!(bytes, [1, 2, 1, 2]);
    });
}

#[test]
fn a_deferred_free_returns_at_once_and_frees_after_pending_work() {
    on_cpu(|h| {
        let (list, [used, unnamed, seen]) = (h.list(), [(); 3].map(|()| h.ints(1)));
        used.set(6);
        ze::limit_memory(12);
        ze::pause();
        copy(list, seen.0, used.0, 4);
        for block in [used, unnamed] {
            assert_eq!(h.free_ext(block.0, true), OK);
        }
        let twice = h.free_ext(used.0, true);
        invalid(twice, "not the start");
        assert_eq!(h.allocate(4), NO_MEMORY);
        ze::resume();
        finish(list);
        assert_eq!((seen.get(), h.allocate(8)), (6, OK));
    });
}

#[test]
fn a_read_a_little_past_a_block_does_not_fault() {
    on_cpu(|h| {
        let block = h.try_shared(4095).unwrap();
        // SAFETY: the driver maps 64 KiB past each block, which this test is about.
        let past = unsafe { block.cast::<u8>().add(60 << 10).read_volatile() };
        assert_eq!(past, 0);
    });
}
