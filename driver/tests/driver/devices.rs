//! The variables, and the devices that they make.

use crate::harness::*;
use crate::launch::launch_with;
use crate::modules::link_statically;

/// Checks that initialisation fails, and prints one line that contains `words`.
pub fn fails_to_start(variables: Variables, words: &str) {
    let output = in_child(variables, || assert_ne!(call!(zeInit(0)), OK));
    if let Some(printed) = output.map(stderr) {
        assert!(printed.contains(words), "{printed}");
        assert_eq!(printed.lines().count(), 1, "{printed}");
    }
}

/// oneDPL's radix sort launches no work-group on a GPU with fewer.
#[test]
fn a_gpu_has_at_least_eight_vector_engines() {
    with(&[("ZEPI_SUBDEVICES", "16")], |h| {
        let part = all!(zeDeviceGetSubDevices(h.device))[0];
        assert!(make!(zeDeviceGetProperties(part)).numEUsPerSubslice >= 8);
    });
}

#[test]
fn a_wrong_variable_is_named_and_fails_initialisation() {
    for (name, value, words) in [
        ("ZEPI_DRIVER_VERSION", "1.256.0", ", which is not a version"),
        ("ZEPI_SCHEDULE", "random:x", ""),
        (
            "ZEPI_FAIL",
            "zeMemFree",
            ", but it is not of the form function:N:RESULT",
        ),
        (
            "ZEPI_FAIL",
            "zeMemFre:1:UNKNOWN",
            ", but the driver has no function \"zeMemFre\"",
        ),
        ("ZEPI_FAIL", "*:0:UNKNOWN", ", but \"0\" is no number"),
        ("ZEPI_FAIL", "*:1:SUCCESS", ", but \"SUCCESS\" is none of"),
        ("ZEPI_MEMORY_LIMIT", "99999999999G", ""),
        ("ZEPI_LOSE_DEVICE", "0", ""),
        ("ZEPI_COPY_PATTERN", "3", ""),
        ("ZEPI_DRIVER", "fast", ""),
        ("ZEPI_DEVICES", "17", ""),
        ("ZEPI_SUBDEVICES", "-1", ""),
        ("ZEPI_DEVICE_TYPE", "fpga", ""),
        ("ZEPI_TIMESTAMP_BITS", "0", ""),
        ("ZEPI_CHECK", "maybe", ""),
        ("ZE_AFFINITY_MASK", "first", ", which is not a list"),
    ] {
        let words = format!("{name} has the value `{value}`{words}");
        fails_to_start(&[(name, value)], &words);
    }
    fails_to_start(&[("ZEPI_WITHHOLD", "images,luck")], "`luck`");
    fails_to_start(&[NULL, ("ZE_AFFINITY_MASK", "1")], "hides every device");
    let no_runtime = [("OCL_ICD_VENDORS", "/dev/null"), ("OCL_ICD_FILENAMES", "")];
    fails_to_start(&no_runtime, "no OpenCL CPU runtime");
}

#[test]
fn letter_case_and_spaces_do_not_matter_in_a_variable() {
    let variables = [
        ("ZEPI_CHECK", "true"),
        ("ZEPI_DRIVER", " CPU"),
        ("ZEPI_SCHEDULE", "Late"),
        ("ZEPI_SCHEDULE_PATIENCE", " 100000000\r"),
        ("ZEPI_WITHHOLD", "Sysman , IMAGES"),
        ("ZEPI_FAIL", "ZEMEMALLOCDEVICE : 1 : out_of_device_memory"),
    ];
    with(&variables, |h| {
        assert!(text(&h.properties().name).contains("cpu"));
        assert_eq!([h.allocate(8), h.allocate(8)], [NO_MEMORY, OK]);
        assert_eq!(h.try_image(), Err(ZE_RESULT_ERROR_UNSUPPORTED_FEATURE));
        let (list, event) = (h.list(), h.event());
        barrier(list, event, &[]);
        in_use(call!(zeEventDestroy(event)), "in-use:  ... created at");
    });
}

#[test]
fn the_device_says_what_it_is() {
    let default = [("ZEPI_DRIVER", "auto")];
    let cpu = [NULL, ("ZEPI_DEVICE_TYPE", "cpu")];
    for (variables, name, kind) in [
        (&default[..], "cpu engine", ZE_DEVICE_TYPE_GPU),
        (&cpu, "null engine", ZE_DEVICE_TYPE_CPU),
    ] {
        with(variables, |h| {
            let it = h.properties();
            assert!(text(&it.name).contains(name));
            assert_eq!(it.type_, kind);
            assert_eq!((it.vendorId, it.timerResolution), (0x8086, 1));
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
            ok!(zeDeviceGetProperties(h.device, &mut newer));
            assert_eq!(newer.timerResolution, 1_000_000_000);
        });
    }
}

#[test]
fn odd_devices_differ_and_kernels_stay_on_their_own() {
    with(&[TWO_DEVICES], |even| {
        let odd = even.on_device(1);
        assert_ne!(even.properties().deviceId, odd.properties().deviceId);
        let widen = |h: &Harness| call!(zeKernelSetGroupSize(h.kernel(c"ids"), 512, 1, 1));
        assert_eq!(widen(even), OK);
        assert_eq!(widen(&odd), ZE_RESULT_ERROR_INVALID_GROUP_SIZE_DIMENSION);
        let kernel = even.kernel(c"shaped");
        launch(even.list(), kernel, NO_EVENT, &[]);
        let launched = try_launch(odd.list(), kernel);
        invalid(launched, "is for device 0 ... device 1");
    });
}

#[test]
fn another_devices_memory_needs_peer_access() {
    for withheld in ["", "peer-access"] {
        let variables = &[NULL, TWO_DEVICES, ("ZEPI_WITHHOLD", withheld)];
        with(variables, |h| {
            let peer = h.on_device(1);
            let (list, kernel, remote) = (h.list(), h.kernel(c"ids"), peer.device_memory(4));
            let can_access: ze_bool_t = make!(zeDeviceCanAccessPeer(h.device, peer.device));
            assert_eq!(can_access != 0, withheld.is_empty());
            let check = |result| match can_access {
                0 => invalid(result, "no peer access"),
                _ => assert_eq!(result, OK),
            };
            set(kernel, 0, h.device_memory(4));
            launch(list, kernel, NO_EVENT, &[]);
            set(kernel, 0, remote);
            check(try_launch(list, kernel));
            check(try_copy(list, h.device_memory(4), remote, 4));
            check(try_fill(list, remote, &[0], 4));
        });
    }
}

#[test]
fn a_sub_device_runs_its_roots_kernels() {
    with(&[TWO_DEVICES, ("ZEPI_SUBDEVICES", "3")], |h| {
        let root = h.on_device(1);
        let parts_of = |device| all!(zeDeviceGetSubDevices(device));
        let part = Harness {
            device: parts_of(root.device)[2],
            ..root
        };
        assert_eq!((h.devices().len(), parts_of(root.device).len()), (2, 3));
        assert_eq!(parts_of(part.device), []);
        assert_eq!(part.properties().flags, ZE_DEVICE_PROPERTY_FLAG_SUBDEVICE.0);
        assert_eq!(part.properties().subdeviceId, 2);
        assert_eq!(root.device, make!(zeDeviceGetRootDevice(part.device)));
        assert_eq!(
            part.result_of(root.module(&crate::spirv::kernels()), c"constant"),
            5
        );
    });
}

/// Uses a feature, and says whether that worked and whether the feature is advertised.
fn probe(h: &Harness, feature: &str) -> [bool; 2] {
    let (context, device, driver) = (h.context, h.device, h.driver);
    let extensions: Vec<ze_driver_extension_properties_t> =
        all!(zeDriverGetExtensionProperties(driver));
    let lists = |word: &str| extensions.iter().any(|it| text(&it.name).contains(word));
    let mut version = ZE_API_VERSION_1_0;
    ok!(zeDriverGetApiVersion(driver, &mut version));
    match feature {
        "counter-events" => [h.try_pool(true, true).is_ok(), lists("counter_based")],
        "in-order-lists" => [
            h.try_list(0, IN_ORDER, ASYNC).is_ok(),
            version.0 >= ZE_API_VERSION_1_9.0,
        ],
        "copy-engine" => {
            let created = h.try_list(1, 0, ASYNC).is_ok();
            assert_eq!(ze::findings().is_empty(), created);
            [created, h.queue_groups().len() == 2]
        }
        "images" => {
            let limits = make!(zeDeviceGetImageProperties(device));
            [h.try_image().is_ok(), limits.maxImageDims1D != 0]
        }
        "global-offset" => {
            let result = call!(zeKernelSetGlobalOffsetExp(h.kernel(c"ids"), 1, 0, 0));
            [result == OK, lists("global_offset")]
        }
        "module-program" => [link_statically(h).is_ok(), lists("module_program")],
        "relaxed-limits" => [h.try_device_memory(8, true).is_ok(), lists("relaxed")],
        "sysman" => {
            let result = call!(zesDeviceEnumMemoryModules(device, &mut 0, null_mut()));
            [result == OK, call!(zesInit(0)) == OK]
        }
        "host-import" => [
            h.function(c"zexDriverImportExternalPointer").is_ok(),
            h.function(c"zexDriverReleaseImportedPointer").is_ok(),
        ],
        "virtual-memory" => [
            try_make!(zeVirtualMemReserve(context, null(), 1 << 21)).is_ok(),
            try_make!(zeVirtualMemQueryPageSize(context, device, 1)).is_ok(),
        ],
        "ipc-memory" => {
            let ipc = make!(zeDriverGetIpcProperties(driver));
            let handle = try_make!(zeMemGetIpcHandle(context, h.device_memory(4)));
            [handle.is_ok(), ipc.flags == ZE_IPC_PROPERTY_FLAG_MEMORY.0]
        }
        "launch-with-arguments" => {
            let result = launch_with(h.list(), h.kernel(c"shaped"), [16, 2], &[]);
            [result == OK, version.0 >= ZE_API_VERSION_1_14.0]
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
            ok!(zeDriverGetProperties(driver, &mut properties));
            let flag = free.freePolicies & ZE_DRIVER_MEMORY_FREE_POLICY_EXT_FLAG_DEFER_FREE.0;
            [h.free_ext(h.device_memory(4), true) == OK, flag != 0]
        }
        _ => {
            let list = h.regular_list();
            ok!(zeCommandListClose(list));
            let result = try_append_list(h.list(), list, NO_EVENT, &[]);
            [result == OK, lists("command_list_append")]
        }
    }
}

#[test]
fn a_withheld_feature_is_hidden_and_refused() {
    let features = "counter-events in-order-lists copy-engine images global-offset module-program \
                    relaxed-limits sysman host-import append-lists virtual-memory ipc-memory \
                    launch-with-arguments deferred-free";
    on_null(|h| (features.split(' ')).for_each(|it| assert_eq!(probe(h, it), [true; 2], "{it}")));
    for feature in features.split(' ') {
        with(&[NULL, ("ZEPI_WITHHOLD", feature)], |h| {
            assert_eq!(probe(h, feature), [false; 2])
        });
    }
}

#[test]
fn concurrent_access_to_shared_memory_can_be_withheld() {
    for (withheld, expected) in [("", true), ("concurrent-shared", false)] {
        let variables = &[NULL, ("ZEPI_WITHHOLD", withheld)];
        with(variables, |h| {
            let access = make!(zeDeviceGetMemoryAccessProperties(h.device));
            let is_concurrent = |flags| flags & ZE_MEMORY_ACCESS_CAP_FLAG_CONCURRENT.0 != 0;
            let shared = access.sharedSingleDeviceAllocCapabilities;
            assert_eq!(is_concurrent(shared), expected);
            assert!(is_concurrent(access.hostAllocCapabilities));
        });
    }
}

#[test]
fn the_driver_version_can_be_chosen() {
    let variables = &[NULL, ("ZEPI_DRIVER_VERSION", "1.14.36035")];
    with(variables, |h| {
        let properties = make!(zeDriverGetProperties(h.driver));
        assert_eq!(properties.driverVersion, 0x010E_8CC3);
    });
}

#[test]
fn synchronising_a_device_waits_for_all_of_its_lists_and_no_others() {
    let max_delay = ("ZEPI_SCHEDULE_PATIENCE", "100000");
    with(&[("ZEPI_SCHEDULE", "late"), max_delay, TWO_DEVICES], |h| {
        let (ints, never) = (h.ints(3), h.event());
        ints.set(9);
        wait_on(h.on_device(1).list(), never);
        (1..3).for_each(|index| copy(h.list(), ints.at(index).0, ints.0, 4));
        ok!(zeDeviceSynchronize(h.device));
        assert_eq!(ints.first(3), [9; 3]);
    });
}
