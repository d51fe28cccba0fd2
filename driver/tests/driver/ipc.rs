//! Device memory that two processes share.

use std::process::Command;
use std::{env, thread};

use crate::harness::*;
use crate::virtual_memory::Reservation;

/// Set for the second process: the handle's bytes, with commas.
const HANDLE: &str = "ZEPI_TEST_IPC_HANDLE";

fn handle_of(h: &Harness, address: *mut c_void) -> ze_ipc_mem_handle_t {
    make!(zeMemGetIpcHandle(h.context, address))
}

fn open(h: &Harness, handle: ze_ipc_mem_handle_t) -> ZeResult<*mut c_void> {
    try_make!(zeMemOpenIpcHandle(h.context, h.device, handle, 0))
}

fn add_digit(h: &Harness, address: *mut c_void, value: u32) {
    let (list, kernel) = (h.list(), h.kernel(c"digit"));
    digit(list, kernel, Ints(address), value, NO_EVENT, &[]);
    finish(list);
}

#[test]
fn two_processes_see_each_others_kernels() {
    const INTS: usize = 3001;
    let second = |h: &Harness, text: String| {
        let bytes: Vec<_> = text.split(',').map(|it| it.parse().unwrap()).collect();
        let data = bytes.try_into().unwrap();
        let (block, mut base) = (open(h, ze_ipc_mem_handle_t { data }).unwrap(), null_mut());
        let last = Ints(block).at(INTS - 1).0;
        let size: usize = make!(zeMemGetAddressRange(h.context, last, &mut base));
        assert_eq!((base, size), (block, INTS * 4));
        add_digit(h, last, 3);
        ok!(zeMemCloseIpcHandle(h.context, block));
    };
    let first = |h: &Harness| {
        let block = h.device_memory(INTS * 4);
        let last = Ints(block).at(INTS - 1).0;
        add_digit(h, last, 1);
        let handle = handle_of(h, block);
        add_digit(h, last, 2);
        let output = Command::new(env::current_exe().unwrap())
            .args(env::args_os().skip(1))
            .env(HANDLE, handle.data.map(|it| it.to_string()).join(","))
            .output()
            .unwrap();
        assert!(output.status.success(), "{output:?}");
        assert_eq!(h.read(last), 123);
        ok!(zeMemPutIpcHandle(h.context, handle));
        ok!(zeMemFree(h.context, block));
    };
    for check in ["0", "1"] {
        let variables = [("ZEPI_CHECK", check)];
        with(&variables, |h| match env::var(HANDLE) {
            Ok(text) => second(h, text),
            Err(_) => first(h),
        });
    }
}

#[test]
fn getting_a_handle_loses_no_write_of_work_in_flight() {
    const WORDS: usize = 4096;
    on_cpu(|h| {
        let (list, kernel) = (h.list(), h.kernel(c"constant"));
        let block = Ints(h.device_memory(WORDS * 4096));
        let mut seen = vec![0_u32; WORDS * 1024];
        ze::pause();
        // Backwards, so that the writes meet a move that goes forwards.
        for index in (0..WORDS).rev() {
            set(kernel, 0, block.at(index * 1024));
            launch(list, kernel, NO_EVENT, &[]);
        }
        ze::resume();
        eventually(|| block.at((WORDS - 1) * 1024).get() != 0);
        let opened = open(h, handle_of(h, block.0)).unwrap();
        copy(list, seen.as_mut_ptr().cast(), opened, WORDS * 4096);
        finish(list);
        assert_eq!(seen.iter().filter(|it| **it == 5).count(), WORDS);
    });
}

#[test]
fn getting_a_handle_waits_for_a_running_kernel_and_for_no_blocked_one() {
    on_cpu(|h| {
        let (list, kernel, flags) = (h.list(), h.kernel(c"spin"), h.ints(2));
        let (block, blocker) = (h.device_memory(4) as usize, h.event());
        set(kernel, 0, flags);
        set(kernel, 1, flags.at(1));
        launch(list, kernel, NO_EVENT, &[]);
        launch(list, kernel, NO_EVENT, &[blocker]);
        eventually(|| flags.get() != 0);
        thread::scope(|scope| {
            let getter = scope.spawn(|| _ = handle_of(h, block as _));
            let waited = sync_event(blocker, 50_000_000);
            let is_early = getter.is_finished();
            flags.at(1).set(1);
            assert_eq!((waited, is_early), (NOT_READY, false));
        });
        ok!(zeEventHostSignal(blocker));
        finish(list);
    });
}

#[test]
fn memory_lasts_until_its_handles_are_put_back_and_closed() {
    on_cpu(|h| {
        let (block, other) = (h.device_memory(4), Harness::new());
        add_digit(h, block, 7);
        let [handle, again] = [(); 2].map(|()| handle_of(h, block));
        ok!(zeMemFree(h.context, block));
        ok!(zeMemPutIpcHandle(h.context, again));
        let [one, two] = [(); 2].map(|()| open(&other, handle).unwrap());
        ok!(zeMemPutIpcHandle(h.context, handle));
        assert_eq!(open(&other, handle), Err(INVALID));
        assert_ne!(one, two);
        add_digit(&other, one, 8);
        ok!(zeMemCloseIpcHandle(other.context, one));
        assert_eq!(other.read(two), 78);
        ok!(zeMemCloseIpcHandle(other.context, two));
        assert_eq!(ze::live(c"IPC handle"), 0);
    });
}

#[test]
fn physical_memory_is_shared_by_its_handle_or_a_mapping() {
    on_cpu(|h| {
        let space = Reservation::new(h, 1);
        let memory = space.back(0, 1);
        for (pointer, digit) in [(memory.cast(), 1), (space.at(0), 2)] {
            add_digit(h, open(h, handle_of(h, pointer)).unwrap(), digit);
        }
        assert_eq!(h.read(space.at(0)), 12);
    });
}

#[test]
fn invalid_uses_of_handles_are_named() {
    let variables = [NULL, TWO_DEVICES, ("ZEPI_WITHHOLD", "peer-access")];
    with(&variables, |h| {
        let (context, block) = (h.context, h.device_memory(8));
        let shared = try_make!(zeMemGetIpcHandle(context, h.ints(1).0)).unwrap_err();
        invalid(shared, "no live device memory");
        let handle = handle_of(h, block);
        // The first four bytes are a file descriptor, which an importer may replace.
        for index in 4..handle.data.len() {
            let mut scrambled = handle;
            scrambled.data[index] ^= 1;
            invalid(open(h, scrambled).unwrap_err(), "no IPC handle");
        }
        let remote = open(&h.on_device(1), handle).unwrap_err();
        invalid(remote, "no peer access");

        let (opened, list) = (open(h, handle).unwrap(), h.list());
        invalid(h.free(opened), "closed and not freed");
        invalid(call!(zeMemCloseIpcHandle(context, block)), "not opened");
        refused(
            try_copy(list, opened, block, 9),
            ZE_RESULT_ERROR_INVALID_SIZE,
            "past the end",
        );
        ze::pause();
        copy(list, opened, block, 8);
        let closed = call!(zeMemCloseIpcHandle(context, opened));
        in_use(closed, "pending");
        ze::resume();
        ok!(zeMemPutIpcHandle(context, handle));
        invalid(
            call!(zeMemPutIpcHandle(context, handle)),
            "already put back",
        );
    });
}
