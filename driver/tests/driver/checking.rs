//! What `ZEPI_CHECK=1` adds: faults by name, leaks at exit, and builds that may crash.

use std::os::unix::process::ExitStatusExt;

use crate::harness::*;
use crate::rules::CHECKED;
use crate::spirv;

/// Runs `body` in a child process, which must die of SIGSEGV. Returns its stderr, or `None` in the
/// child.
pub fn faults(variables: Variables, body: impl FnOnce(&Harness)) -> Option<String> {
    let output = child_output(variables, || {
        // SAFETY: the request takes one number.
        unsafe { libc::prctl(libc::PR_SET_DUMPABLE, 0) };
        body(&Harness::new());
    })?;
    assert_eq!(output.status.signal(), Some(libc::SIGSEGV), "{output:?}");
    Some(stderr(output))
}

#[test]
fn a_read_of_freed_memory_is_named() {
    let said = faults(CHECKED, |h| {
        let ints = h.ints(10);
        ok!(zeMemFree(h.context, ints.0));
        // Its address is not given out again.
        (0..100).for_each(|_| _ = h.ints(10));
        ints.at(2).get();
    });
    let words = "zepi check: use-after-free: ... offset 8 ... (40 bytes) was read ... get ( ... \
             allocated at ... ints ( ... freed at";
    said.inspect(|said| has_in_order(said, words));
}

#[test]
fn a_kernel_that_runs_over_is_named() {
    let output = with(&[CHECK], |h| {
        let (list, kernel) = (h.list(), h.kernel(c"digit"));
        set(kernel, 0, h.ints(16).at(16));
        set(kernel, 1, 0);
        launch(list, kernel, NO_EVENT, &[]);
        finish(list);
    });
    let words = "zepi check: overrun: kernel digit reads 4 bytes at offset 64 ... \
             the launch was submitted at ... allocated at";
    (output.map(stderr)).inspect(|said| has_in_order(said, words));
}

/// Makes the calling thread, and only it, unable to start another.
fn forbid_new_threads() {
    let step = |code: u32, jt, k| libc::sock_filter {
        code: code as u16,
        jt,
        jf: 0,
        k,
    };
    let mut steps = [
        step(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0),
        step(libc::BPF_JMP | libc::BPF_JEQ, 2, libc::SYS_clone as u32),
        step(libc::BPF_JMP | libc::BPF_JEQ, 1, libc::SYS_clone3 as u32),
        step(libc::BPF_RET, 0, libc::SECCOMP_RET_ALLOW),
        step(libc::BPF_RET, 0, libc::SECCOMP_RET_ERRNO | 1),
    ];
    let (len, filter) = (steps.len() as u16, steps.as_mut_ptr());
    let program = libc::sock_fprog { len, filter };
    // SAFETY: the program is a live local, which the kernel copies.
    unsafe {
        libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
        libc::prctl(libc::PR_SET_SECCOMP, libc::SECCOMP_MODE_FILTER, &program);
    }
    assert!(std::thread::Builder::new().spawn(|| {}).is_err());
}

#[test]
fn the_fault_handler_needs_no_new_thread() {
    let said = faults(CHECKED, |h| {
        let ints = h.ints(10);
        ok!(zeMemFree(h.context, ints.0));
        forbid_new_threads();
        ints.get();
    });
    said.inspect(|said| has_in_order(said, "use-after-free ... was read ... get ("));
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
        Harness::new();
        Ints(null_mut()).at(1).get();
    });
    output.inspect(|it| assert_eq!(it.status.code(), Some(77), "{it:?}"));
}

#[test]
fn leaks_are_listed_by_kind_and_place() {
    let output = with(CHECKED, |h| {
        (0..3).for_each(|_| _ = h.device_memory(8));
        h.ints(1);
        ok!(zeCommandQueueDestroy(h.queue()));
    });
    if let Some(said) = output.map(stderr) {
        let words = "leak: at exit: 1 context ... new ( ... leak: at exit: 4 memory ... \
             (8 bytes) and 2 more ... device_memory ( ... (4 bytes) was ... ints (";
        has_in_order(&said, words);
        assert_eq!(said.matches("zepi check: ").count(), 2, "{said}");
    }
}

#[test]
fn a_correct_program_has_no_finding_however_many_blocks_it_has() {
    let output = with(CHECKED, |h| {
        // More than can have guards, and more than are remembered.
        let blocks: Vec<_> = (1..20_000).map(|count| h.ints(count % 20 + 1)).collect();
        (blocks.iter()).for_each(|block| ok!(zeMemFree(h.context, block.0)));
        for alignment in [0, 256, 1 << 16] {
            let block = h.try_host_memory(4, alignment).unwrap();
            assert!((block as usize).is_multiple_of(alignment.max(64)));
            Ints(block).set(1);
            ok!(zeMemFree(h.context, block));
        }
        ok!(zeContextDestroy(h.context));
    });
    assert_eq!(output.map(stderr).unwrap_or_default(), "");
}

#[test]
fn a_kernels_name_stays_text() {
    let output = with(CHECKED, |h| {
        let mut code = spirv::kernels();
        let at = code.windows(5).position(|it| it == b"digit").unwrap();
        code[at..at + 5].copy_from_slice(b"d\n\x1b{}");
        let kernel = kernel_of(h.module(&code), c"d\n\x1b{}").unwrap();
        invalid(
            try_launch(h.list(), kernel),
            r"(d\n\u{1b}{}) is unset ... (d\n\u{1b}{}) was created",
        );
    });
    assert!(!output.map(stderr).unwrap_or_default().contains('\x1b'));
}

#[test]
fn counts_and_sizes_past_the_limits_are_refused_unread() {
    on_null(|h| {
        let (mut event, byte) = (h.event(), 0);
        let pool = ze_event_pool_desc_t {
            count: u32::MAX,
            ..Default::default()
        };
        let module = ze_module_desc_t {
            inputSize: (1 << 30) + 1,
            pInputModule: &byte,
            ..Default::default()
        };
        let (list, context, device) = (h.list(), h.context, h.device);
        let too_large = Some(ZE_RESULT_ERROR_INVALID_SIZE);
        let waited = call!(zeCommandListAppendWaitOnEvents(list, u32::MAX, &mut event));
        let pool = try_make!(zeEventPoolCreate(context, &pool, 0, null_mut()));
        let built =
            ze::output(|out| call!(zeModuleCreate(context, device, &module, out, null_mut())));
        assert_eq!([Some(waited), pool.err(), built.err()], [too_large; 3]);
        let aligned = h.try_host_memory(1, 1 << 31);
        assert_eq!(aligned, Err(ZE_RESULT_ERROR_UNSUPPORTED_ALIGNMENT));
    });
}

#[test]
fn an_isolated_build_works_and_survives_a_crash_of_the_compiler() {
    with(&[], |h| {
        assert_eq!(h.result_of(h.module(&spirv::exporter()), c"own"), 8);
        let log = h.build_log(&spirv::senseless());
        assert!(log.contains("the compiler crashed"), "{log}");
    });
}

#[test]
fn no_flipped_bit_ends_the_process() {
    let output = with(&[], |h| {
        let (good, mut random) = (spirv::kernels(), fastrand::Rng::with_seed(1));
        let logs = (0..120).filter_map(|_| {
            let mut code = good.clone();
            code[random.usize(..good.len())] ^= 1 << random.u32(..8);
            Some(h.try_module(&code, Default::default()).err()?.1)
        });
        let (crashed, refused): (Vec<_>, Vec<_>) = logs.partition(|log| log.contains("crashed"));
        let (refused, crashed) = (refused.len(), crashed.len());
        eprintln!("{refused} refused, {crashed} crashed the compiler");
        assert_ne!(refused, 0);
    });
    eprint!("{}", output.map(stderr).unwrap_or_default());
}

/// The wait status of a forked child that calls `body` and exits.
pub fn status_of_fork(body: impl FnOnce()) -> i32 {
    let mut status = -1;
    // SAFETY: the child takes no lock before it exits, or is ended by its alarm.
    unsafe {
        match libc::fork() {
            0 => {
                libc::alarm(60);
                body();
                libc::exit(0)
            }
            child => libc::waitpid(child, &mut status, 0),
        }
    };
    status
}

#[test]
fn a_forked_child_exits_without_a_word() {
    for variables in [&[NULL, CHECK][..], &[CHECK]] {
        let output = with(variables, |h| {
            let (list, kernel) = (h.list(), h.kernel(c"shaped"));
            launch(list, kernel, NO_EVENT, &[]);
            finish(list);
            launch(list, kernel, NO_EVENT, &[h.event()]);
            assert_eq!(status_of_fork(|| {}), 0);
            eprint!("the child is gone");
        });
        (output.map(stderr))
            .inspect(|said| assert!(said.starts_with("the child is gone"), "{said}"));
    }
}
