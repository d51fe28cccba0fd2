//! Under `ZEPI_CHECK=1`, each rule has a wrong program that is caught under the rule's name.

use zepi_findings::Rule;

use crate::harness::*;
use crate::spirv;
use crate::virtual_memory::Reservation;

pub const CHECKED: Variables = &[NULL, CHECK];

/// A rule, the words of its one finding in their order, and a program that breaks it.
type Mistake = (&'static str, &'static str, fn(&Harness));

/// Rules whose wrong programs need a test of their own.
const ELSEWHERE: [&str; 1] = ["leak"];

fn closed_list(h: &Harness) -> List {
    let (list, never) = (h.regular_list(), h.event());
    wait_on(list, never);
    ok!(zeCommandListClose(list));
    list
}

/// Launches a kernel that is given a pointer to shared memory inside a structure.
fn launch_with_hidden_pointer(h: &Harness, flags: ze_kernel_indirect_access_flag_t) {
    let kernel = h.kernel(c"record");
    set(kernel, 0, [0, h.ints(1).0 as u64]);
    ok!(zeKernelSetArgumentValue(kernel, 1, 4, null_mut()));
    set(kernel, 2, h.ints(1));
    ok!(zeKernelSetIndirectAccess(kernel, flags.0));
    ok!(zeKernelSetIndirectAccess(kernel, 0));
    launch(h.list(), kernel, NO_EVENT, &[]);
}

fn freed(h: &Harness) -> *mut std::ffi::c_void {
    let block = h.device_memory(100);
    ok!(zeMemFree(h.context, block));
    block
}

const MISTAKES: &[Mistake] = &[
    (
        "in-use",
        "zeKernelDestroy ... (shaped) was created at ... kernel_of ( ... \
             the launch of kernel ... (shaped) on list ... launch (",
        |h| {
            let kernel = h.kernel(c"shaped");
            launch(h.list(), kernel, NO_EVENT, &[h.event()]);
            call!(zeKernelDestroy(kernel));
        },
    ),
    (
        "in-use",
        "zeCommandQueueExecuteCommandLists: list ... pending",
        |h| {
            let (queue, list) = (h.queue(), closed_list(h));
            assert_eq!(
                [(); 2].map(|()| try_execute(queue, list, null_mut())),
                [OK, IN_USE]
            );
        },
    ),
    ("in-use", "twice at once", |h| {
        let mut lists = [closed_list(h); 2];
        let (queue, lists, fence) = (h.queue(), lists.as_mut_ptr(), null_mut());
        call!(zeCommandQueueExecuteCommandLists(queue, 2, lists, fence));
    }),
    (
        "live-children",
        "1 live kernel ... module ... try_module (",
        |h| {
            let module = h.module(&spirv::kernels());
            kernel_of(module, c"digit").unwrap();
            call!(zeModuleDestroy(module));
        },
    ),
    (
        "live-children",
        "zeContextDestroy ... such as queue",
        |_| {
            let h = Harness::new();
            h.queue();
            ok!(zeContextDestroy(h.context));
        },
    ),
    (
        "handle",
        "stale ... was created at ... event ( ... and destroyed at",
        |h| {
            let event = h.event();
            ok!(zeEventDestroy(event));
            call!(zeEventHostSignal(event));
        },
    ),
    ("null-pointer", "zeDeviceGetProperties", |h| {
        call!(zeDeviceGetProperties(h.device, null_mut()));
    }),
    ("value", "the flags 0x80 are unknown", |h| {
        call!(zeKernelSetIndirectAccess(h.kernel(c"digit"), 0x80));
    }),
    ("context", "belongs to context", |h| {
        try_signal(Harness::new().list(), h.event());
    }),
    ("device", "a copy-only list cannot launch", |h| {
        try_launch(h.copy_list(), h.kernel(c"shaped"));
    }),
    ("threads", "two threads are in list", |h| {
        let list = h.synchronous_list() as usize;
        let blocker = h.event() as usize;
        // Whichever thread is first stays inside its append, until the other has been refused.
        let append = || {
            if try_wait_on(list as _, blocker as _) != OK {
                ok!(zeEventHostSignal(blocker as _));
            }
        };
        std::thread::scope(|scope| {
            scope.spawn(append);
            append();
        });
    }),
    ("kernel-argument", "argument 0 ... (digit) is unset", |h| {
        try_launch(h.list(), h.kernel(c"digit"));
    }),
    (
        "indirect-access",
        "(record) points into shared memory",
        |h| {
            launch_with_hidden_pointer(h, ZE_KERNEL_INDIRECT_ACCESS_FLAG_SHARED);
            launch_with_hidden_pointer(h, ZE_KERNEL_INDIRECT_ACCESS_FLAG_DEVICE);
        },
    ),
    ("list-state", "is not closed", |h| {
        try_execute(h.queue(), h.regular_list(), null_mut());
    }),
    ("event-index", "already has an event", |h| {
        let pool = h.try_pool(false, true).unwrap();
        make!(zeEventCreate(pool, &Default::default()));
        call!(zeEventCreate(pool, &Default::default(), &mut null_mut()));
    }),
    ("event-kind", "counter-based", |h| {
        call!(zeEventHostReset(h.counter_event()));
    }),
    ("fill", "power of two", |h| {
        try_fill(h.list(), h.device_memory(9), &[0; 3], 9);
    }),
    ("fill", "no multiple of the pattern's 8 bytes", |h| {
        try_fill(h.list(), h.ints(3).at(1).0, &[0; 8], 8);
    }),
    ("region", "overlap", |h| {
        let image = h.try_image().unwrap();
        try_append!(zeCommandListAppendImageCopy(h.list(), image, image));
    }),
    ("free", "not the start", |h| {
        h.free(h.ints(2).at(1).0);
    }),
    (
        "mapping",
        "is not mapped ... reserved memory ... created at",
        |h| {
            try_fill(h.list(), Reservation::new(h, 1).at(0), &[0], 1);
        },
    ),
    ("ipc", "was not opened ... allocated at", |h| {
        call!(zeMemCloseIpcHandle(h.context, h.device_memory(4)));
    }),
    (
        "use-after-free",
        "zeMemFree ... (100 bytes) ... allocated at ... and freed at ... freed (",
        |h| {
            h.free(freed(h));
        },
    ),
    (
        "use-after-free",
        "zeCommandListAppendMemoryCopy: offset 4",
        |h| {
            let from = freed(h).wrapping_byte_add(4);
            try_copy(h.list(), h.ints(1).0, from, 4);
        },
    ),
    ("overrun", "5 bytes ... past the end", |h| {
        try_copy(h.list(), h.ints(1).0, h.ints(2).0, 5);
    }),
    (
        "overrun",
        "offset 12, outside shared memory ... was written ... ints (",
        |h| {
            let ints = h.ints(3);
            ints.at(3).set(0);
            ok!(zeMemFree(h.context, ints.0));
        },
    ),
    ("overrun", "offset -4, outside", |h| {
        let ints = h.ints(3);
        Ints(ints.0.wrapping_byte_sub(4)).set(0);
        ok!(zeMemFree(h.context, ints.0));
    }),
];

#[test]
fn each_mistake_is_one_finding_under_its_rule() {
    with(CHECKED, |h| {
        for (rule, words, mistake) in MISTAKES {
            mistake(h);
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
    let here = MISTAKES.iter().map(|it| it.0);
    let mut tested = Vec::from_iter(here.chain(ELSEWHERE).chain(crate::hazards::RULES));
    tested.dedup();
    let names = Vec::from_iter(Rule::ALL.iter().map(|it| it.name()));
    // The rules before it are tested with SYCL programs, or with the plugin or the command.
    assert_eq!(tested, names[Rule::InUse as usize..]);

    let page = include_str!("../../../docs/checking.md");
    let documented = page
        .lines()
        .filter_map(|line| line.strip_prefix("| `")?.split_once("` | "));
    let documented = documented
        .map(|it| it.0)
        .filter(|it| !it.starts_with("--") && !["eager", "late", "random:SEED"].contains(it));
    assert_eq!(Vec::from_iter(documented), names);
}
