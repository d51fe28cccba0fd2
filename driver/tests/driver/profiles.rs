//! What a profile reports, and its behaviours that are no finding.

use std::mem::transmute;
use std::ptr::from_mut;

use crate::devices::fails_to_start;
use crate::harness::*;
use crate::hazards::writer;

pub const ALL: [&str; 6] = ["dg2", "dg2-lts", "mtl", "lnl", "bmg", "pvc"];

pub fn under_with(profile: &str, backend: &str, more: Variables, body: impl FnOnce(&Harness)) {
    let variables = [("ZEPI_PROFILE", profile), ("ZEPI_DRIVER", backend)];
    with(&[&variables, more].concat(), body);
}

pub fn under(profile: &str, backend: &str, body: impl FnOnce(&Harness)) {
    under_with(profile, backend, &[], body);
}

fn version_string(h: &Harness) -> String {
    type Function = extern "C" fn(ze_driver_handle_t, *mut c_char, *mut usize) -> ze_result_t;
    let address = h.function(c"zeIntelGetDriverVersionString").unwrap();
    // SAFETY: that is the function's type in Intel's header.
    let ask = unsafe { transmute::<*mut c_void, Function>(address) };
    let mut size = 0;
    assert_eq!(ask(h.driver, null_mut(), &mut size), OK);
    let mut text = vec![0_u8; size];
    assert_eq!(ask(h.driver, text.as_mut_ptr().cast(), &mut size), OK);
    String::from_utf8(text).unwrap()
}

/// One line with what programs choose their code by.
fn summary(h: &Harness) -> String {
    let mut ip = ze_device_ip_version_ext_t {
        stype: ZE_STRUCTURE_TYPE_DEVICE_IP_VERSION_EXT,
        ..Default::default()
    };
    let mut device = ze_device_properties_t {
        pNext: from_mut(&mut ip).cast(),
        ..Default::default()
    };
    ok!(zeDeviceGetProperties(h.device, &mut device));
    let mut api = ZE_API_VERSION_1_0;
    ok!(zeDriverGetApiVersion(h.driver, &mut api));
    let compute = make!(zeDeviceGetComputeProperties(h.device));
    let groups = h.queue_groups();
    format!(
        "api 1.{} driver {} {:#x} ip {:#x} flags {} bits {}/{} local {} sub-groups {:?} fp64 {} \
         images {} fills {:?}",
        api.0 & 0xFFFF,
        version_string(h),
        make!(zeDriverGetProperties(h.driver)).driverVersion,
        ip.ipVersion,
        device.flags,
        device.timestampValidBits,
        device.kernelTimestampValidBits,
        compute.maxSharedLocalMemory >> 10,
        &compute.subGroupSizes[..compute.numSubGroupSizes as usize],
        make!(zeDeviceGetModuleProperties(h.device)).fp64flags != 0,
        h.try_image().is_ok(),
        Vec::from_iter(groups.iter().map(|it| it.maxMemoryFillPatternSize as isize)),
    )
}

/// The figures are those of Intel's driver 26.27, run with no GPU, but for the versions of 25.18.
#[test]
fn each_profile_reports_its_product() {
    let products = [
        "api 1.15 driver 1.15.39122 0x10398d2 ip 0x30dc008 flags 0 bits 36/32 local 64 \
         sub-groups [8, 16, 32] fp64 false images true fills [-1, 16]",
        "api 1.6 driver 1.6.33578 0x103832a ip 0x30dc008 flags 0 bits 36/32 local 64 \
         sub-groups [8, 16, 32] fp64 false images true fills [-1, 16]",
        "api 1.15 driver 1.15.39122 0x10398d2 ip 0x3118004 flags 1 bits 36/32 local 64 \
         sub-groups [8, 16, 32] fp64 true images true fills [-1, -1, 16]",
        "api 1.15 driver 1.15.39122 0x10398d2 ip 0x5010004 flags 9 bits 64/64 local 128 \
         sub-groups [16, 32] fp64 true images true fills [-1, 1]",
        "api 1.15 driver 1.15.39122 0x10398d2 ip 0x5004000 flags 8 bits 64/64 local 128 \
         sub-groups [16, 32] fp64 true images true fills [-1, 1]",
        "api 1.15 driver 1.15.39122 0x10398d2 ip 0x30f0007 flags 0 bits 36/32 local 128 \
         sub-groups [16, 32] fp64 true images false fills [-1, 1, 1]",
    ];
    for (profile, product) in ALL.into_iter().zip(products) {
        under(profile, "null", |h| {
            assert_eq!(summary(h), product);
            let name = format!("zepi null engine (runs nothing) imitating {profile}");
            assert_eq!(text(&h.properties().name), name);
        });
    }
}

#[test]
fn the_other_variables_override_a_profile() {
    let variables = [
        ("ZEPI_TIMESTAMP_BITS", "20"),
        ("ZEPI_WITHHOLD", "copy-engine,images"),
        ("ZEPI_DRIVER_VERSION", "1.14.36035"),
    ];
    under_with(" BMG", "null", &variables, |h| {
        assert_eq!(
            summary(h),
            "api 1.15 driver 1.14.36035 0x1038cc3 ip 0x5004000 flags 8 bits 64/20 local 128 \
             sub-groups [16, 32] fp64 true images false fills [-1]"
        );
    });
}

#[test]
fn a_wrong_profile_or_one_on_cuda_is_named() {
    let names = "not one of: dg2, dg2-lts, mtl, lnl, bmg, pvc";
    fails_to_start(&[("ZEPI_PROFILE", "arc")], names);
    let on_cuda = [("ZEPI_PROFILE", "bmg"), ("ZEPI_DRIVER", "cuda")];
    fails_to_start(&on_cuda, "ZEPI_PROFILE=bmg needs the cpu or null driver");
}

#[test]
fn tiles_follow_the_hierarchy_and_sysman_lists_cards() {
    // The number of devices and of the first's sub-devices, and whether that has a root.
    let hierarchies = [
        ("", 2, 0, false),
        ("COMBINED", 2, 0, true),
        ("COMPOSITE", 1, 2, false),
    ];
    for (hierarchy, devices, parts, has_root) in hierarchies {
        let variables = [("ZE_FLAT_DEVICE_HIERARCHY", hierarchy)];
        under_with("pvc", "null", &variables, |h| {
            let tiles = all!(zeDeviceGetSubDevices(h.device));
            assert_eq!((h.devices().len(), tiles.len()), (devices, parts));
            let root = make!(zeDeviceGetRootDevice(h.device));
            let flag = h.properties().flags & ZE_DEVICE_PROPERTY_FLAG_SUBDEVICE.0;
            assert_eq!([!root.is_null(), flag != 0], [has_root; 2]);

            ok!(zesInit(0));
            let sysman = all!(zesDriverGet())[0];
            let cards = all!(zesDeviceGet(sysman));
            assert_eq!(cards.len(), 1);
            let uuid = zes_uuid_t {
                id: h.on_device(devices - 1).properties().uuid.id,
            };
            let (mut card, mut is_tile) = (null_mut(), 0);
            let tile = make!(zesDriverGetDeviceByUuidExp(
                sysman,
                uuid,
                &mut card,
                &mut is_tile
            ));
            assert_eq!(
                (card, is_tile != 0, tile as usize),
                (cards[0], parts == 0, devices - 1)
            );
        });
    }
}

#[test]
fn a_blocked_command_blocks_the_other_lists_of_its_engine() {
    for profile in ALL {
        for schedule in ["eager", "late"] {
            under_with(profile, "null", &[("ZEPI_SCHEDULE", schedule)], |h| {
                let (kernel, blocker) = (h.kernel(c"shaped"), h.plain_event(false));
                let passes = |list| {
                    let done = h.plain_event(false);
                    barrier(list, done, &[]);
                    // On null, work that is demanded and can run is complete when the wait begins.
                    (sync_event(done, 1) == OK, done)
                };
                launch(h.list(), kernel, NO_EVENT, &[blocker]);
                assert_eq!(passes(h.list()).0, profile == "pvc");
                assert!(passes(h.copy_list()).0);

                wait_on(h.list(), blocker);
                let (has_passed, done) = passes(h.list());
                assert!(!has_passed);
                ok!(zeEventHostSignal(blocker));
                ok!(zeEventHostSynchronize(done, TIMEOUT));
            });
        }
    }
}

#[test]
fn timestamps_count_ticks_of_the_products_timer() {
    under("dg2", "null", |h| {
        let clocks = || {
            let mut host = 0;
            let device = make!(zeDeviceGetGlobalTimestamps(h.device, &mut host));
            let ticks = u128::from(host) * 12_000_048 / 1_000_000_000;
            assert_eq!(u128::from(device) % (1 << 36), ticks % (1 << 36));
            device as u32
        };
        let (list, done, before) = (h.list(), h.event(), clocks());
        launch(list, h.kernel(c"shaped"), done, &[]);
        finish(list);
        let end = make!(zeEventQueryKernelTimestamp(done)).global.kernelEnd;
        let since = |ticks: u32| ticks.wrapping_sub(before);
        assert!(since(end.try_into().unwrap()) <= since(clocks()));
        assert_eq!(h.properties().timerResolution, 83);
    });
}

#[test]
fn memory_runs_out_when_it_is_made_resident_or_first_used() {
    under_with("bmg", "null", &[("ZEPI_MEMORY_LIMIT", "1M")], |h| {
        let [first, second] = [0; 2].map(|_| h.device_memory(600 << 10));
        let make_resident = |block| h.make_resident(block, 1);
        let (list, kernel) = (h.list(), writer(h, second));
        assert_eq!(make_resident(first), OK);
        assert_eq!(make_resident(second), NO_MEMORY);
        assert_eq!(try_launch(list, kernel), NO_MEMORY);
        ok!(zeMemFree(h.context, first));
        launch(list, kernel, NO_EVENT, &[]);
        assert_eq!(make_resident(h.device_memory(600 << 10)), NO_MEMORY);
    });
}

#[test]
fn a_peers_memory_cannot_be_evicted() {
    under_with("bmg", "null", &[TWO_DEVICES], |h| {
        let (block, peer) = (h.device_memory(4), h.devices()[1]);
        ok!(zeContextMakeMemoryResident(h.context, peer, block, 4));
        assert_eq!(
            call!(zeContextEvictMemory(h.context, peer, block, 4)),
            INVALID
        );
        ok!(zeContextEvictMemory(h.context, h.device, block, 4));
    });
}

#[test]
fn only_a_wait_notices_a_lost_device() {
    under("bmg", "null", |h| {
        let events = [true, false].map(|kind| h.plain_event(kind));
        ze::pause();
        for event in events {
            launch(h.list(), h.kernel(c"shaped"), event, &[]);
        }
        ze::lose_device();
        for event in events {
            assert!(!is_signalled(event));
            assert_eq!(sync_event(event, TIMEOUT), LOST);
        }
    });
}

#[test]
fn an_unknown_global_is_unsupported_unless_globals_are_exported() {
    under("bmg", "null", |h| {
        let error = |flags| global(h.module_with_flags(flags), c"missing").unwrap_err();
        assert_eq!(error(c""), ZE_RESULT_ERROR_UNSUPPORTED_FEATURE);
        let exported = error(c"-ze-take-global-address");
        assert_eq!(exported, ZE_RESULT_ERROR_INVALID_GLOBAL_NAME);
    });
}
