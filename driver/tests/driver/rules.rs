//! Under `ZEPI_CHECK=1`, each rule has a wrong program that is caught under the rule's name.

use std::ptr::null_mut;

use level_zero_sys::*;

use crate::rig::*;
use crate::spirv;
use crate::virtual_memory::Space;
use crate::ze::{self, call, make, ok};

#[allow(dead_code)]
#[path = "../../src/diagnostic/rule.rs"]
mod rule;

pub const CHECKED: Variables = &[("ZEPI_DRIVER", "null"), ("ZEPI_CHECK", "1")];

/// A rule, the words of its one finding in their order, and a program that breaks it.
type Mistake = (&'static str, &'static [&'static str], fn(&Rig));

/// Rules whose wrong programs need a test of their own.
const ELSEWHERE: [&str; 1] = ["leak"];

fn copy_only(rig: &Rig) -> ze_command_list_handle_t {
    rig.list_with(ze_command_queue_desc_t {
        ordinal: 1,
        ..Default::default()
    })
}

fn closed_list(rig: &Rig) -> ze_command_list_handle_t {
    let (list, mut never) = (rig.regular_list(), rig.event());
    ok!(zeCommandListAppendWaitOnEvents(list, 1, &mut never));
    ok!(zeCommandListClose(list));
    list
}

/// Launches a kernel that is given a pointer to shared memory inside a structure.
fn launch_with_hidden_pointer(rig: &Rig, flags: ze_kernel_indirect_access_flag_t) {
    let kernel = rig.kernel(c"record");
    set(kernel, 0, [0, rig.ints(1).0 as u64]);
    ok!(zeKernelSetArgumentValue(kernel, 1, 4, null_mut()));
    set(kernel, 2, rig.ints(1));
    ok!(zeKernelSetIndirectAccess(kernel, flags.0));
    ok!(zeKernelSetIndirectAccess(kernel, 0));
    launch(rig.list(), kernel, NO_EVENT, &[]);
}

fn freed(rig: &Rig) -> *mut std::ffi::c_void {
    let block = rig.device_memory(100);
    ok!(zeMemFree(rig.context, block));
    block
}

const MISTAKES: &[Mistake] = &[
    (
        "in-use",
        &[
            "zeKernelDestroy",
            "(shaped) was created at",
            "kernel_of (",
            "the launch of kernel",
            "(shaped) on list",
            "try_launch (",
        ],
        |rig| {
            let kernel = rig.kernel(c"shaped");
            launch(rig.list(), kernel, NO_EVENT, &[rig.event()]);
            call!(zeKernelDestroy(kernel));
        },
    ),
    (
        "in-use",
        &["zeCommandQueueExecuteCommandLists: list", "pending"],
        |rig| {
            let (queue, list) = (rig.queue(), closed_list(rig));
            assert_eq!(
                [(); 2].map(|()| try_execute(queue, list, null_mut())),
                [ZE_RESULT_SUCCESS, ZE_RESULT_ERROR_HANDLE_OBJECT_IN_USE]
            );
        },
    ),
    ("in-use", &["twice at once"], |rig| {
        let mut lists = [closed_list(rig); 2];
        call!(zeCommandQueueExecuteCommandLists(
            rig.queue(),
            2,
            lists.as_mut_ptr(),
            null_mut()
        ));
    }),
    (
        "live-children",
        &["1 live kernel", "module", "try_module ("],
        |rig| {
            let module = rig.module(&spirv::kernels());
            kernel_of(module, c"digit").unwrap();
            call!(zeModuleDestroy(module));
        },
    ),
    (
        "live-children",
        &["zeContextDestroy", "such as queue"],
        |_| {
            let rig = Rig::new();
            rig.queue();
            ok!(zeContextDestroy(rig.context));
        },
    ),
    (
        "handle",
        &["stale", "was created at", "event (", "and destroyed at"],
        |rig| {
            let event = rig.event();
            ok!(zeEventDestroy(event));
            call!(zeEventHostSignal(event));
        },
    ),
    ("null-pointer", &["zeDeviceGetProperties"], |rig| {
        call!(zeDeviceGetProperties(rig.device, null_mut()));
    }),
    ("value", &["the flags 0x80 are unknown"], |rig| {
        call!(zeKernelSetIndirectAccess(rig.kernel(c"digit"), 0x80));
    }),
    ("context", &["belongs to context"], |rig| {
        call!(zeCommandListAppendSignalEvent(
            Rig::new().list(),
            rig.event()
        ));
    }),
    ("device", &["a copy-only list cannot launch"], |rig| {
        try_launch(copy_only(rig), rig.kernel(c"shaped"), NO_EVENT, &[]);
    }),
    ("threads", &["two threads are in list"], |rig| {
        let list = rig.list_with(ze_command_queue_desc_t {
            mode: ZE_COMMAND_QUEUE_MODE_SYNCHRONOUS,
            ..Default::default()
        }) as usize;
        let gate = rig.event() as usize;
        // Whichever thread is first stays inside its append, until the other has been refused.
        let append = || {
            if call!(zeCommandListAppendWaitOnEvents(
                list as _,
                1,
                &mut (gate as _)
            )) != ZE_RESULT_SUCCESS
            {
                ok!(zeEventHostSignal(gate as _));
            }
        };
        std::thread::scope(|scope| {
            scope.spawn(append);
            append();
        });
    }),
    (
        "kernel-argument",
        &["argument 0", "(digit) is unset"],
        |rig| {
            try_launch(rig.list(), rig.kernel(c"digit"), NO_EVENT, &[]);
        },
    ),
    (
        "indirect-access",
        &["(record) points into shared memory"],
        |rig| {
            launch_with_hidden_pointer(rig, ZE_KERNEL_INDIRECT_ACCESS_FLAG_SHARED);
            launch_with_hidden_pointer(rig, ZE_KERNEL_INDIRECT_ACCESS_FLAG_DEVICE);
        },
    ),
    ("list-state", &["is not closed"], |rig| {
        try_execute(rig.queue(), rig.regular_list(), null_mut());
    }),
    ("event-index", &["already has an event"], |rig| {
        let pool = rig.try_pool(false).unwrap();
        make!(zeEventCreate(pool, &Default::default()));
        call!(zeEventCreate(pool, &Default::default(), &mut null_mut()));
    }),
    ("event-kind", &["counter-based"], |rig| {
        call!(zeEventHostReset(rig.counter_event()));
    }),
    ("fill", &["power of two"], |rig| {
        try_fill(rig.list(), rig.device_memory(9), &[0; 3], 9);
    }),
    ("fill", &["no multiple of the pattern's 8 bytes"], |rig| {
        try_fill(rig.list(), rig.ints(3).at(1).0, &[0; 8], 8);
    }),
    ("region", &["overlap"], |rig| {
        let image = rig.try_image().unwrap();
        call!(zeCommandListAppendImageCopy(
            rig.list(),
            image,
            image,
            NO_EVENT,
            0,
            null_mut()
        ));
    }),
    ("free", &["not the start"], |rig| {
        call!(zeMemFree(rig.context, rig.ints(2).at(1).0));
    }),
    (
        "mapping",
        &["is not mapped", "reserved memory", "created at"],
        |rig| {
            try_fill(rig.list(), Space::new(rig, 1).at(0), &[0], 1);
        },
    ),
    ("ipc", &["was not opened", "allocated at"], |rig| {
        call!(zeMemCloseIpcHandle(rig.context, rig.device_memory(4)));
    }),
    (
        "use-after-free",
        &[
            "zeMemFree",
            "(100 bytes)",
            "allocated at",
            "and freed at",
            "freed (",
        ],
        |rig| {
            call!(zeMemFree(rig.context, freed(rig)));
        },
    ),
    (
        "use-after-free",
        &["zeCommandListAppendMemoryCopy: offset 4"],
        |rig| {
            try_copy(
                rig.list(),
                rig.ints(1).0,
                freed(rig).wrapping_byte_add(4),
                4,
            );
        },
    ),
    ("overrun", &["5 bytes", "past the end"], |rig| {
        try_copy(rig.list(), rig.ints(1).0, rig.ints(2).0, 5);
    }),
    (
        "overrun",
        &["offset 12, outside shared memory", "was written", "ints ("],
        |rig| {
            let ints = rig.ints(3);
            ints.at(3).set(0);
            ok!(zeMemFree(rig.context, ints.0));
        },
    ),
    ("overrun", &["offset -4, outside"], |rig| {
        let ints = rig.ints(3);
        Ints(ints.0.wrapping_byte_sub(4)).set(0);
        ok!(zeMemFree(rig.context, ints.0));
    }),
];

#[track_caller]
pub fn has_in_order(text: &str, words: &[&str]) {
    let rest = (words.iter()).try_fold(text, |rest, word| Some(rest.split_once(word)?.1));
    assert!(rest.is_some(), "{words:?} are not in:\n{text}");
}

#[test]
fn each_mistake_is_one_finding_under_its_rule() {
    with(CHECKED, |rig| {
        for (rule, words, mistake) in MISTAKES {
            mistake(rig);
            let findings = ze::findings();
            let [finding] = &findings[..] else {
                panic!("{rule} {words:?}: not one finding: {findings:?}")
            };
            assert!(finding.starts_with(&format!("{rule}: ")), "{finding}");
            has_in_order(finding, words);
            assert!(!finding.contains("ze_zepi::"), "{finding}");
        }
    });
}

#[test]
fn every_rule_is_tested_and_documented() {
    let mut tested: Vec<_> = MISTAKES
        .iter()
        .map(|it| it.0)
        .chain(ELSEWHERE)
        .chain(crate::hazards::RULES)
        .collect();
    tested.dedup();
    assert_eq!(tested, rule::NAMES);

    let page = include_str!("../../../docs/checking.md");
    let section = page
        .split("\n## ")
        .find(|it| it.starts_with("The driver's rules"));
    let documented: Vec<_> = (section.unwrap().lines())
        .filter_map(|line| line.strip_prefix("| `")?.split('`').next())
        .collect();
    assert_eq!(documented, rule::NAMES);
}
