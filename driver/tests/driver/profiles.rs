//! What a profile reports, and its behaviours that are no finding.

use std::ffi::{CStr, c_char};
use std::mem::transmute;
use std::ptr::{from_mut, null_mut};

use level_zero_sys::*;

use crate::hazards::{copy_list, event, writer};
use crate::rig::*;
use crate::spirv;
use crate::ze::{self, call, make, ok};

pub const ALL: [&str; 6] = ["dg2", "dg2-lts", "mtl", "lnl", "bmg", "pvc"];

pub fn under_with(profile: &str, engine: &str, more: Variables, body: impl FnOnce(&Rig)) {
    let variables = [("ZEPI_PROFILE", profile), ("ZEPI_DRIVER", engine)];
    with(&[&variables, more].concat(), body);
}

pub fn under(profile: &str, engine: &str, body: impl FnOnce(&Rig)) {
    under_with(profile, engine, &[], body);
}

fn version_string(rig: &Rig) -> String {
    type Function = extern "C" fn(ze_driver_handle_t, *mut c_char, *mut usize) -> ze_result_t;
    let address = rig.function(c"zeIntelGetDriverVersionString").unwrap();
    // SAFETY: that is the function's type in Intel's header.
    let (ask, mut size): (Function, _) = (unsafe { transmute(address) }, 0);
    assert_eq!(ask(rig.driver, null_mut(), &mut size), ZE_RESULT_SUCCESS);
    let mut text = vec![0_u8; size];
    assert_eq!(
        ask(rig.driver, text.as_mut_ptr().cast(), &mut size),
        ZE_RESULT_SUCCESS
    );
    String::from_utf8(text).unwrap()
}

/// One line with what programs choose their code by.
fn summary(rig: &Rig) -> String {
    let mut ip = ze_device_ip_version_ext_t {
        stype: ZE_STRUCTURE_TYPE_DEVICE_IP_VERSION_EXT,
        ..Default::default()
    };
    let mut device = ze_device_properties_t {
        pNext: from_mut(&mut ip).cast(),
        ..Default::default()
    };
    ok!(zeDeviceGetProperties(rig.device, &mut device));
    let mut api = ZE_API_VERSION_1_0;
    ok!(zeDriverGetApiVersion(rig.driver, &mut api));
    let compute = make!(zeDeviceGetComputeProperties(rig.device));
    let groups = all(
        ze_command_queue_group_properties_t::default(),
        |count, out| {
            call!(zeDeviceGetCommandQueueGroupProperties(
                rig.device, count, out
            ))
        },
    );
    format!(
        "api 1.{} driver {} {:#x} ip {:#x} flags {} bits {}/{} local {} sub-groups {:?} fp64 {} \
         images {} fills {:?}",
        api.0 & 0xFFFF,
        version_string(rig),
        make!(zeDriverGetProperties(rig.driver)).driverVersion,
        ip.ipVersion,
        device.flags,
        device.timestampValidBits,
        device.kernelTimestampValidBits,
        compute.maxSharedLocalMemory >> 10,
        &compute.subGroupSizes[..compute.numSubGroupSizes as usize],
        make!(zeDeviceGetModuleProperties(rig.device)).fp64flags != 0,
        rig.try_image().is_ok(),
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
        under(profile, "null", |rig| {
            assert_eq!(summary(rig), product);
            let name = rig.properties().name.map(|letter| letter as u8);
            assert_eq!(
                CStr::from_bytes_until_nul(&name).unwrap().to_str().unwrap(),
                format!("zepi null engine (runs nothing) imitating {profile}")
            );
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
    under_with(" BMG", "null", &variables, |rig| {
        assert_eq!(
            summary(rig),
            "api 1.15 driver 1.14.36035 0x1038cc3 ip 0x5004000 flags 8 bits 64/20 local 128 \
             sub-groups [16, 32] fp64 true images false fills [-1]"
        );
    });
}

#[test]
fn a_wrong_profile_or_one_on_cuda_is_named() {
    let cases = [
        ("arc", "cpu", "one of: dg2, dg2-lts, mtl, lnl, bmg, pvc"),
        (
            "bmg",
            "cuda",
            "ZEPI_PROFILE=bmg needs the cpu or null driver",
        ),
    ];
    for (profile, engine, words) in cases {
        let variables = [("ZEPI_PROFILE", profile), ("ZEPI_DRIVER", engine)];
        let output = in_child(&variables, || {
            assert_ne!(call!(zeInit(0)), ZE_RESULT_SUCCESS)
        });
        output.inspect(|it| assert!(String::from_utf8_lossy(&it.stderr).contains(words)));
    }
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
        under_with(
            "pvc",
            "null",
            &[("ZE_FLAT_DEVICE_HIERARCHY", hierarchy)],
            |rig| {
                let tiles = all(null_mut(), |count, out| {
                    call!(zeDeviceGetSubDevices(rig.device, count, out))
                });
                assert_eq!((rig.devices().len(), tiles.len()), (devices, parts));
                assert_eq!(
                    !make!(zeDeviceGetRootDevice(rig.device)).is_null(),
                    has_root
                );
                assert_eq!(
                    rig.properties().flags & ZE_DEVICE_PROPERTY_FLAG_SUBDEVICE.0 != 0,
                    has_root
                );

                ok!(zesInit(0));
                let sysman = all(null_mut(), |count, out| call!(zesDriverGet(count, out)))[0];
                let cards = all(null_mut(), |count, out| {
                    call!(zesDeviceGet(sysman, count, out))
                });
                assert_eq!(cards.len(), 1);
                let uuid = zes_uuid_t {
                    id: rig.on_device(devices - 1).properties().uuid.id,
                };
                let (mut card, mut is_tile, mut tile) = (null_mut(), 0, 0);
                ok!(zesDriverGetDeviceByUuidExp(
                    sysman,
                    uuid,
                    &mut card,
                    &mut is_tile,
                    &mut tile
                ));
                assert_eq!(
                    (card, is_tile != 0, tile as usize),
                    (cards[0], parts == 0, devices - 1)
                );
            },
        );
    }
}

#[test]
fn a_blocked_command_blocks_the_other_lists_of_its_engine() {
    for profile in ALL {
        for schedule in ["eager", "late"] {
            under_with(profile, "null", &[("ZEPI_SCHEDULE", schedule)], |rig| {
                let (kernel, mut gate) = (rig.kernel(c"shaped"), event(rig, false));
                let passes = |list| {
                    let done = event(rig, false);
                    ok!(zeCommandListAppendBarrier(list, done, 0, null_mut()));
                    // On null, work that is wanted and can run is complete when the wait begins.
                    (
                        call!(zeEventHostSynchronize(done, 1)) == ZE_RESULT_SUCCESS,
                        done,
                    )
                };
                launch(rig.list(), kernel, NO_EVENT, &[gate]);
                assert_eq!(passes(rig.list()).0, profile == "pvc");
                assert!(passes(copy_list(rig)).0);

                ok!(zeCommandListAppendWaitOnEvents(rig.list(), 1, &mut gate));
                let (has_passed, done) = passes(rig.list());
                assert!(!has_passed);
                ok!(zeEventHostSignal(gate));
                ok!(zeEventHostSynchronize(done, PATIENCE));
            });
        }
    }
}

#[test]
fn timestamps_count_ticks_of_the_products_timer() {
    under("dg2", "null", |rig| {
        let clocks = || {
            let (mut host, mut device) = (0, 0);
            ok!(zeDeviceGetGlobalTimestamps(
                rig.device,
                &mut host,
                &mut device
            ));
            assert_eq!(
                u128::from(device) % (1 << 36),
                u128::from(host) * 12_000_048 / 1_000_000_000 % (1 << 36)
            );
            device as u32
        };
        let (list, done, before) = (rig.list(), rig.event(), clocks());
        launch(list, rig.kernel(c"shaped"), done, &[]);
        finish(list);
        let end = make!(zeEventQueryKernelTimestamp(done)).global.kernelEnd;
        let since = |ticks: u32| ticks.wrapping_sub(before);
        assert!(since(end.try_into().unwrap()) <= since(clocks()));
        assert_eq!(rig.properties().timerResolution, 83);
    });
}

#[test]
fn memory_runs_out_when_it_is_made_resident_or_first_used() {
    under_with("bmg", "null", &[("ZEPI_MEMORY_LIMIT", "1M")], |rig| {
        let [first, second] = [0; 2].map(|_| rig.device_memory(600 << 10));
        let make_resident = |block| {
            call!(zeContextMakeMemoryResident(
                rig.context,
                rig.device,
                block,
                1
            ))
        };
        let (list, kernel) = (rig.list(), writer(rig, second));
        assert_eq!(make_resident(first), ZE_RESULT_SUCCESS);
        assert_eq!(make_resident(second), ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY);
        assert_eq!(
            try_launch(list, kernel, NO_EVENT, &[]),
            ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY
        );
        ok!(zeMemFree(rig.context, first));
        launch(list, kernel, NO_EVENT, &[]);
        assert_eq!(
            make_resident(rig.device_memory(600 << 10)),
            ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY
        );
    });
}

#[test]
fn a_peers_memory_cannot_be_evicted() {
    under_with("bmg", "null", &[("ZEPI_DEVICES", "2")], |rig| {
        let (block, peer) = (rig.device_memory(4), rig.devices()[1]);
        ok!(zeContextMakeMemoryResident(rig.context, peer, block, 4));
        assert_eq!(
            call!(zeContextEvictMemory(rig.context, peer, block, 4)),
            ZE_RESULT_ERROR_INVALID_ARGUMENT
        );
        ok!(zeContextEvictMemory(rig.context, rig.device, block, 4));
    });
}

#[test]
fn only_a_wait_notices_a_lost_device() {
    under("bmg", "null", |rig| {
        let events = [true, false].map(|kind| event(rig, kind));
        ze::pause();
        for event in events {
            launch(rig.list(), rig.kernel(c"shaped"), event, &[]);
        }
        ze::lose_device();
        for event in events {
            assert!(!is_signalled(event));
            assert_eq!(
                call!(zeEventHostSynchronize(event, PATIENCE)),
                ZE_RESULT_ERROR_DEVICE_LOST
            );
        }
    });
}

#[test]
fn an_unknown_global_is_unsupported_unless_globals_are_exported() {
    under("bmg", "null", |rig| {
        let cases = [
            (c"", ZE_RESULT_ERROR_UNSUPPORTED_FEATURE),
            (
                c"-ze-take-global-address",
                ZE_RESULT_ERROR_INVALID_GLOBAL_NAME,
            ),
        ];
        for (flags, result) in cases {
            let desc = ze_module_desc_t {
                pBuildFlags: flags.as_ptr(),
                ..Default::default()
            };
            let module = rig.try_module(&spirv::kernels(), desc).unwrap();
            let name = c"missing".as_ptr();
            assert_eq!(
                call!(zeModuleGetGlobalPointer(
                    module,
                    name,
                    null_mut(),
                    null_mut()
                )),
                result
            );
        }
    });
}
