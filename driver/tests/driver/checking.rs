//! What `ZEPI_CHECK=1` adds: faults by name, leaks at exit, and builds that may crash.

use std::os::unix::process::ExitStatusExt;
use std::process::Output;
use std::ptr::null_mut;

use level_zero_sys::*;

use crate::rig::*;
use crate::rules::{CHECKED, has_in_order};
use crate::spirv;
use crate::ze::{self, call, ok};

const CHECKED_CPU: Variables = &[("ZEPI_CHECK", "1")];

pub fn said(output: Output) -> String {
    String::from_utf8(output.stderr).unwrap()
}

/// Runs `body`, which must die of a fault. Gives what it said, unless this is that process.
pub fn faults(variables: Variables, body: impl FnOnce(&Rig)) -> Option<String> {
    let output = child_output(variables, || {
        // SAFETY: the request takes one number.
        unsafe { libc::prctl(libc::PR_SET_DUMPABLE, 0) };
        body(&Rig::new());
    })?;
    assert_eq!(output.status.signal(), Some(libc::SIGSEGV), "{output:?}");
    Some(said(output))
}

#[test]
fn a_read_of_freed_memory_is_named() {
    let said = faults(CHECKED, |rig| {
        let ints = rig.ints(10);
        ok!(zeMemFree(rig.context, ints.0));
        // Its address is not given out again.
        (0..100).for_each(|_| _ = rig.ints(10));
        ints.at(2).get();
    });
    let words = [
        "zepi check: use-after-free:",
        "offset 8",
        "(40 bytes) was read",
        "get (",
        "allocated at",
        "ints (",
        "freed at",
    ];
    said.inspect(|said| has_in_order(said, &words));
}

#[test]
fn a_kernel_that_runs_over_is_named() {
    let said = faults(CHECKED_CPU, |rig| {
        let (list, kernel) = (rig.list(), rig.kernel(c"digit"));
        set(kernel, 0, rig.ints(16).at(16));
        set(kernel, 1, 0);
        launch(list, kernel, NO_EVENT, &[]);
        finish(list);
    });
    let words = [
        "zepi check: overrun:",
        "offset 64, outside",
        "allocated at",
        "the launch of kernel",
        "(digit)",
    ];
    said.inspect(|said| has_in_order(said, &words));
}

#[test]
fn another_fault_is_no_finding() {
    let said = faults(CHECKED, |_| _ = Ints(null_mut()).at(1).get());
    said.inspect(|said| assert_eq!(said, ""));
}

#[test]
fn another_fault_goes_to_the_previous_handler() {
    extern "C" fn leave(_: i32) {
        // SAFETY: a handler may call this.
        unsafe { libc::_exit(77) }
    }
    let output = child_output(CHECKED, || {
        // SAFETY: the handler has the right type.
        unsafe { libc::signal(libc::SIGSEGV, leave as *const () as usize) };
        Rig::new();
        Ints(null_mut()).at(1).get();
    });
    output.inspect(|it| assert_eq!(it.status.code(), Some(77), "{it:?}"));
}

#[test]
fn leaks_are_listed_by_kind_and_place() {
    let output = with(CHECKED, |rig| {
        (0..3).for_each(|_| _ = rig.device_memory(8));
        rig.ints(1);
        ok!(zeCommandQueueDestroy(rig.queue()));
    });
    if let Some(said) = output.map(said) {
        let words = [
            "leak: at exit: 1 context",
            "new (",
            "leak: at exit: 4 memory",
            "(8 bytes) and 2 more",
            "device_memory (",
            "(4 bytes) was",
            "ints (",
        ];
        has_in_order(&said, &words);
        assert_eq!(said.matches("zepi check: ").count(), 2, "{said}");
    }
}

#[test]
fn a_correct_program_has_no_finding_however_many_blocks_it_has() {
    let output = with(CHECKED, |rig| {
        // More than can have guards, and more than are remembered.
        let blocks: Vec<_> = (1..20_000).map(|count| rig.ints(count % 20 + 1)).collect();
        blocks
            .iter()
            .for_each(|block| ok!(zeMemFree(rig.context, block.0)));
        for alignment in [0, 256, 1 << 16] {
            let block = ze::make!(zeMemAllocHost(
                rig.context,
                &Default::default(),
                4,
                alignment
            ));
            assert!((block as usize).is_multiple_of(alignment.max(64)));
            Ints(block).set(1);
            ok!(zeMemFree(rig.context, block));
        }
        ok!(zeContextDestroy(rig.context));
    });
    assert_eq!(output.map(said).unwrap_or_default(), "");
}

#[test]
fn a_kernels_name_stays_text() {
    let output = with(CHECKED, |rig| {
        let mut code = spirv::kernels();
        let at = code.windows(5).position(|it| it == b"digit").unwrap();
        code[at..at + 5].copy_from_slice(b"d\n\x1b{}");
        let kernel = kernel_of(rig.module(&code), c"d\n\x1b{}").unwrap();
        refused(
            try_launch(rig.list(), kernel, NO_EVENT, &[]),
            ZE_RESULT_ERROR_INVALID_ARGUMENT,
            &[r"(d\n\u{1b}{}) is unset", r"(d\n\u{1b}{}) was created"],
        );
    });
    assert!(!output.map(said).unwrap_or_default().contains('\x1b'));
}

#[test]
fn counts_and_sizes_past_the_limits_are_refused_unread() {
    with(NULL_ENGINE, |rig| {
        let (mut event, byte) = (rig.event(), 0);
        let pool = ze_event_pool_desc_t {
            count: u32::MAX,
            ..Default::default()
        };
        let module = ze_module_desc_t {
            inputSize: (1 << 30) + 1,
            pInputModule: &byte,
            ..Default::default()
        };
        let results = [
            call!(zeCommandListAppendWaitOnEvents(
                rig.list(),
                u32::MAX,
                &mut event
            )),
            call!(zeEventPoolCreate(
                rig.context,
                &pool,
                0,
                null_mut(),
                &mut null_mut()
            )),
            call!(zeModuleCreate(
                rig.context,
                rig.device,
                &module,
                &mut null_mut(),
                null_mut()
            )),
        ];
        assert_eq!(results, [ZE_RESULT_ERROR_INVALID_SIZE; 3]);
        assert_eq!(
            call!(zeMemAllocHost(
                rig.context,
                &Default::default(),
                1,
                1 << 31,
                &mut null_mut()
            )),
            ZE_RESULT_ERROR_UNSUPPORTED_ALIGNMENT
        );
    });
}

#[test]
fn an_isolated_build_works_and_survives_a_crash_of_the_compiler() {
    with(CHECKED_CPU, |rig| {
        assert_eq!(rig.result_of(rig.module(&spirv::exporter()), c"own"), 8);
        let (result, log) = rig
            .try_module(&spirv::senseless(), Default::default())
            .unwrap_err();
        assert_eq!(result, ZE_RESULT_ERROR_MODULE_BUILD_FAILURE);
        assert!(log.contains("the compiler crashed"), "{log}");
    });
}

#[test]
#[ignore = "starts a compiler for each of 120 modules"]
fn no_flipped_bit_ends_a_process_whose_builds_are_isolated() {
    let output = with(&[("ZEPI_ISOLATE_BUILDS", "1")], |rig| {
        let (good, mut random) = (spirv::kernels(), fastrand::Rng::with_seed(1));
        let logs = (0..120).filter_map(|_| {
            let mut code = good.clone();
            code[random.usize(..good.len())] ^= 1 << random.u32(..8);
            Some(rig.try_module(&code, Default::default()).err()?.1)
        });
        let (crashed, refused): (Vec<_>, Vec<_>) = logs.partition(|log| log.contains("crashed"));
        eprintln!(
            "{} refused, {} crashed the compiler",
            refused.len(),
            crashed.len()
        );
        assert!(!refused.is_empty());
    });
    eprint!("{}", output.map(said).unwrap_or_default());
}

#[test]
fn a_forked_child_exits_without_a_word() {
    for variables in [CHECKED, CHECKED_CPU] {
        let output = with(variables, |rig| {
            let (list, kernel) = (rig.list(), rig.kernel(c"shaped"));
            launch(list, kernel, NO_EVENT, &[]);
            finish(list);
            launch(list, kernel, NO_EVENT, &[rig.event()]);
            let mut status = -1;
            // SAFETY: the child only exits, or is ended by its alarm.
            unsafe {
                match libc::fork() {
                    0 => {
                        libc::alarm(60);
                        libc::exit(0)
                    }
                    child => libc::waitpid(child, &mut status, 0),
                };
            }
            assert_eq!(status, 0);
            eprint!("the child is gone");
        });
        (output.map(said)).inspect(|said| assert!(said.starts_with("the child is gone"), "{said}"));
    }
}
