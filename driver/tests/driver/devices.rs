//! The variables, and the devices that they make.

use std::ffi::c_char;
use std::ptr::null_mut;

use level_zero_sys::*;

use crate::rig::*;
use crate::ze::{self, call, make, ok};
use crate::{memory, modules};

fn text(letters: &[c_char]) -> String {
    letters
        .iter()
        .take_while(|letter| **letter != 0)
        .map(|letter| *letter as u8 as char)
        .collect()
}

#[test]
fn a_wrong_variable_is_named_and_fails_initialisation() {
    let cases: [(Variables, &str); 16] = [
        (
            &[("ZEPI_DRIVER_VERSION", "1.256.0")],
            "`1.256.0`, which is not a version",
        ),
        (
            &[("ZEPI_SCHEDULE", "random:x")],
            "ZEPI_SCHEDULE has the value `random:x`",
        ),
        (&[("ZEPI_FAIL", "zeMemFree")], "function:N:RESULT"),
        (
            &[("ZEPI_FAIL", "zeMemFre:1:UNKNOWN")],
            "no function \"zeMemFre\"",
        ),
        (&[("ZEPI_FAIL", "*:0:UNKNOWN")], "\"0\" is no number"),
        (&[("ZEPI_FAIL", "*:1:SUCCESS")], "\"SUCCESS\" is none of"),
        (
            &[("ZEPI_MEMORY_LIMIT", "99999999999G")],
            "ZEPI_MEMORY_LIMIT",
        ),
        (&[("ZEPI_LOSE_DEVICE", "0")], "ZEPI_LOSE_DEVICE"),
        (&[("ZEPI_COPY_PATTERN", "3")], "ZEPI_COPY_PATTERN"),
        (
            &[("ZEPI_DRIVER", "fast")],
            "ZEPI_DRIVER has the value `fast`",
        ),
        (&[("ZEPI_DEVICES", "17")], "ZEPI_DEVICES has the value `17`"),
        (&[("ZEPI_SUBDEVICES", "-1")], "ZEPI_SUBDEVICES"),
        (&[("ZEPI_DEVICE_TYPE", "fpga")], "ZEPI_DEVICE_TYPE"),
        (&[("ZEPI_TIMESTAMP_BITS", "0")], "ZEPI_TIMESTAMP_BITS"),
        (&[("ZEPI_WITHHOLD", "images,luck")], "`luck`"),
        (
            &[("OCL_ICD_VENDORS", "/dev/null"), ("OCL_ICD_FILENAMES", "")],
            "no OpenCL CPU runtime",
        ),
    ];
    for (variables, words) in cases {
        if let Some(output) = in_child(variables, || {
            assert_ne!(call!(zeInit(0)), ZE_RESULT_SUCCESS)
        }) {
            let printed = String::from_utf8(output.stderr).unwrap();
            assert!(
                printed.contains(words) && printed.lines().count() == 1,
                "{printed}"
            );
        }
    }
}

#[test]
fn the_device_says_what_it_is() {
    let cases: [(Variables, _, _); 2] = [
        (&[("ZEPI_DRIVER", "auto")], "cpu engine", ZE_DEVICE_TYPE_GPU),
        (
            &[("ZEPI_DRIVER", "null"), ("ZEPI_DEVICE_TYPE", "cpu")],
            "null engine",
            ZE_DEVICE_TYPE_CPU,
        ),
    ];
    for (variables, name, kind) in cases {
        with(variables, |rig| {
            let it = rig.properties();
            assert!(text(&it.name).contains(name));
            assert_eq!(
                (it.type_, it.vendorId, it.timerResolution),
                (kind, 0x8086, 1)
            );
            let counts = [
                it.coreClockRate,
                it.numThreadsPerEU,
                it.numEUsPerSubslice,
                it.numSlices,
                it.physicalEUSimdWidth,
            ];
            assert!(!counts.contains(&0), "{counts:?}");
            let mut newer = ze_device_properties_t {
                stype: ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES_1_2,
                ..Default::default()
            };
            ok!(zeDeviceGetProperties(rig.device, &mut newer));
            assert_eq!(newer.timerResolution, 1_000_000_000);
        });
    }
}

#[test]
fn odd_devices_differ_and_kernels_stay_on_their_own() {
    with(&[("ZEPI_DEVICES", "2")], |even| {
        let odd = even.on_device(1);
        assert_ne!(even.properties().deviceId, odd.properties().deviceId);
        let widen = |rig: &Rig| call!(zeKernelSetGroupSize(rig.kernel(c"ids"), 512, 1, 1));
        assert_eq!(
            [widen(even), widen(&odd)],
            [
                ZE_RESULT_SUCCESS,
                ZE_RESULT_ERROR_INVALID_GROUP_SIZE_DIMENSION
            ]
        );
        let kernel = even.kernel(c"shaped");
        launch(even.list(), kernel, NO_EVENT, &[]);
        let launched = try_launch(odd.list(), kernel, NO_EVENT, &[]);
        refused(
            launched,
            ZE_RESULT_ERROR_INVALID_ARGUMENT,
            &["is for device 0", "device 1"],
        );
    });
}

#[test]
fn another_devices_memory_needs_peer_access() {
    for withheld in ["", "peer-access"] {
        with(
            &[
                NULL_ENGINE[0],
                ("ZEPI_DEVICES", "2"),
                ("ZEPI_WITHHOLD", withheld),
            ],
            |rig| {
                let peer = rig.on_device(1);
                let (list, kernel, remote) =
                    (rig.list(), rig.kernel(c"ids"), peer.device_memory(4));
                let can_access: ze_bool_t = make!(zeDeviceCanAccessPeer(rig.device, peer.device));
                assert_eq!(can_access != 0, withheld.is_empty());
                let check = |result| match can_access {
                    0 => refused(
                        result,
                        ZE_RESULT_ERROR_INVALID_ARGUMENT,
                        &["no peer access"],
                    ),
                    _ => assert_eq!(result, ZE_RESULT_SUCCESS),
                };
                set(kernel, 0, rig.device_memory(4));
                launch(list, kernel, NO_EVENT, &[]);
                set(kernel, 0, remote);
                check(try_launch(list, kernel, NO_EVENT, &[]));
                check(try_copy(list, rig.device_memory(4), remote, 4));
                check(try_fill(list, remote, &[0], 4));
            },
        );
    }
}

#[test]
fn a_sub_device_runs_its_roots_kernels() {
    with(&[("ZEPI_DEVICES", "2"), ("ZEPI_SUBDEVICES", "3")], |rig| {
        let root = rig.on_device(1);
        let parts_of = |device| {
            all(null_mut(), |count, out| {
                call!(zeDeviceGetSubDevices(device, count, out))
            })
        };
        let part = Rig {
            device: parts_of(root.device)[2],
            ..root
        };
        assert_eq!(
            [
                rig.devices().len(),
                parts_of(root.device).len(),
                parts_of(part.device).len()
            ],
            [2, 3, 0]
        );
        assert_eq!(
            (part.properties().flags, part.properties().subdeviceId),
            (ZE_DEVICE_PROPERTY_FLAG_SUBDEVICE.0, 2)
        );
        assert_eq!(root.device, make!(zeDeviceGetRootDevice(part.device)));
        assert_eq!(
            part.result_of(root.module(&crate::spirv::kernels()), c"constant"),
            5
        );
    });
}

/// Uses a feature, and says whether that worked and whether the feature is advertised.
fn probe(rig: &Rig, feature: &str) -> [bool; 2] {
    let extensions = all(Default::default(), |count, out| {
        call!(zeDriverGetExtensionProperties(rig.driver, count, out))
    });
    let lists = |word: &str| extensions.iter().any(|it| text(&it.name).contains(word));
    let works = |result| result == ZE_RESULT_SUCCESS;
    let creates = |desc| {
        works(call!(zeCommandListCreateImmediate(
            rig.context,
            rig.device,
            &desc,
            &mut null_mut()
        )))
    };
    match feature {
        "counter-events" => [rig.try_pool(true).is_ok(), lists("counter_based")],
        "in-order-lists" => {
            let mut version = ZE_API_VERSION_1_0;
            ok!(zeDriverGetApiVersion(rig.driver, &mut version));
            let desc = ze_command_queue_desc_t {
                flags: ZE_COMMAND_QUEUE_FLAG_IN_ORDER.0,
                ..Default::default()
            };
            [creates(desc), version.0 >= ZE_API_VERSION_1_9.0]
        }
        "copy-engine" => {
            let groups = all(Default::default(), |count, out| {
                call!(zeDeviceGetCommandQueueGroupProperties(
                    rig.device, count, out
                ))
            });
            let created = creates(ze_command_queue_desc_t {
                ordinal: 1,
                ..Default::default()
            });
            assert_eq!(ze::findings().is_empty(), created);
            [created, groups.len() == 2]
        }
        "images" => {
            let limits: ze_device_image_properties_t =
                make!(zeDeviceGetImageProperties(rig.device));
            [rig.try_image().is_ok(), limits.maxImageDims1D != 0]
        }
        "global-offset" => [
            works(call!(zeKernelSetGlobalOffsetExp(
                rig.kernel(c"ids"),
                1,
                0,
                0
            ))),
            lists("global_offset"),
        ],
        "module-program" => [
            modules::link_statically(rig).is_ok(),
            lists("module_program"),
        ],
        "relaxed-limits" => [works(memory::allocate(rig, 8, true)), lists("relaxed")],
        "sysman" => [
            works(call!(zesDeviceEnumMemoryModules(
                rig.device,
                &mut 0,
                null_mut()
            ))),
            works(call!(zesInit(0))),
        ],
        "host-import" => [
            c"zexDriverImportExternalPointer",
            c"zexDriverReleaseImportedPointer",
        ]
        .map(|it| rig.function(it).is_ok()),
        "virtual-memory" => {
            let (context, start) = (rig.context, std::ptr::null());
            [
                call!(zeVirtualMemReserve(
                    context,
                    start,
                    1 << 21,
                    &mut null_mut()
                )),
                call!(zeVirtualMemQueryPageSize(context, rig.device, 1, &mut 0)),
            ]
            .map(works)
        }
        "ipc-memory" => {
            let ipc: ze_driver_ipc_properties_t = make!(zeDriverGetIpcProperties(rig.driver));
            let block = rig.device_memory(4);
            let result = call!(zeMemGetIpcHandle(
                rig.context,
                block,
                &mut Default::default()
            ));
            [works(result), ipc.flags == ZE_IPC_PROPERTY_FLAG_MEMORY.0]
        }
        "launch-with-arguments" => {
            let mut version = ZE_API_VERSION_1_0;
            ok!(zeDriverGetApiVersion(rig.driver, &mut version));
            let result =
                crate::launch::launch_with(rig.list(), rig.kernel(c"shaped"), [16, 2], &[]);
            [works(result), version.0 >= ZE_API_VERSION_1_14.0]
        }
        "deferred-free" => {
            let mut free = ze_driver_memory_free_ext_properties_t {
                stype: ZE_STRUCTURE_TYPE_DRIVER_MEMORY_FREE_EXT_PROPERTIES,
                ..Default::default()
            };
            let mut properties = ze_driver_properties_t {
                pNext: (&raw mut free).cast(),
                ..Default::default()
            };
            ok!(zeDriverGetProperties(rig.driver, &mut properties));
            [
                works(memory::free_later(rig, rig.device_memory(4))),
                free.freePolicies & ZE_DRIVER_MEMORY_FREE_POLICY_EXT_FLAG_DEFER_FREE.0 != 0,
            ]
        }
        _ => {
            let mut list = rig.regular_list();
            ok!(zeCommandListClose(list));
            let result = call!(zeCommandListImmediateAppendCommandListsExp(
                rig.list(),
                1,
                &mut list,
                NO_EVENT,
                0,
                null_mut()
            ));
            [works(result), lists("command_list_append")]
        }
    }
}

#[test]
fn a_withheld_feature_is_hidden_and_refused() {
    let features = "counter-events in-order-lists copy-engine images global-offset module-program \
                    relaxed-limits sysman host-import append-lists virtual-memory ipc-memory \
                    launch-with-arguments deferred-free";
    with(NULL_ENGINE, |rig| {
        features
            .split(' ')
            .for_each(|it| assert_eq!(probe(rig, it), [true; 2], "{it}"))
    });
    for feature in features.split(' ') {
        with(&[NULL_ENGINE[0], ("ZEPI_WITHHOLD", feature)], |rig| {
            assert_eq!(probe(rig, feature), [false; 2])
        });
    }
}

#[test]
fn concurrent_access_to_shared_memory_can_be_withheld() {
    for (withheld, expected) in [("", true), ("concurrent-shared", false)] {
        with(
            &[("ZEPI_DRIVER", "null"), ("ZEPI_WITHHOLD", withheld)],
            |rig| {
                let access: ze_device_memory_access_properties_t =
                    make!(zeDeviceGetMemoryAccessProperties(rig.device));
                let is_concurrent = |flags| flags & ZE_MEMORY_ACCESS_CAP_FLAG_CONCURRENT.0 != 0;
                assert_eq!(
                    is_concurrent(access.sharedSingleDeviceAllocCapabilities),
                    expected
                );
                assert!(is_concurrent(access.hostAllocCapabilities));
            },
        );
    }
}

#[test]
fn the_driver_version_can_be_chosen() {
    with(
        &[NULL_ENGINE[0], ("ZEPI_DRIVER_VERSION", "1.14.36035")],
        |rig| {
            let properties: ze_driver_properties_t = make!(zeDriverGetProperties(rig.driver));
            assert_eq!(properties.driverVersion, 0x010E_8CC3);
        },
    );
}

#[test]
fn synchronising_a_device_waits_for_all_of_its_lists_and_no_others() {
    let late = [
        ("ZEPI_SCHEDULE", "late"),
        ("ZEPI_SCHEDULE_PATIENCE", "100000"),
    ];
    with(&[late[0], late[1], ("ZEPI_DEVICES", "2")], |rig| {
        let (ints, mut never) = (rig.ints(3), rig.event());
        ints.set(9);
        ok!(zeCommandListAppendWaitOnEvents(
            rig.on_device(1).list(),
            1,
            &mut never
        ));
        (1..3).for_each(|index| copy(rig.list(), ints.at(index).0, ints.0, 4));
        ok!(zeDeviceSynchronize(rig.device));
        assert_eq!(ints.first(3), [9; 3]);
    });
}
