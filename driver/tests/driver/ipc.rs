//! Device memory that two processes share.

use std::ffi::c_void;
use std::process::Command;
use std::ptr::null_mut;
use std::{env, thread};

use level_zero_sys::*;

use crate::rig::*;
use crate::virtual_memory::Space;
use crate::ze::{self, call, make, ok};

/// Set for the second process: the handle's bytes, with commas.
const HANDLE: &str = "ZEPI_TEST_IPC_HANDLE";
const INVALID: ze_result_t = ZE_RESULT_ERROR_INVALID_ARGUMENT;

fn handle_of(rig: &Rig, address: *mut c_void) -> ze_ipc_mem_handle_t {
    make!(zeMemGetIpcHandle(rig.context, address))
}

fn open(rig: &Rig, handle: ze_ipc_mem_handle_t) -> Result<*mut c_void, ze_result_t> {
    ze::output(|out| call!(zeMemOpenIpcHandle(rig.context, rig.device, handle, 0, out)))
}

fn add_digit(rig: &Rig, address: *mut c_void, digit: u32) {
    let (list, kernel) = (rig.list(), rig.kernel(c"digit"));
    set(kernel, 0, address);
    set(kernel, 1, digit);
    launch(list, kernel, NO_EVENT, &[]);
    finish(list);
}

#[test]
fn two_processes_see_each_others_kernels() {
    const INTS: usize = 3001;
    let second = |rig: &Rig, text: String| {
        let bytes: Vec<_> = text.split(',').map(|it| it.parse().unwrap()).collect();
        let data = bytes.try_into().unwrap();
        let (block, mut base) = (open(rig, ze_ipc_mem_handle_t { data }).unwrap(), null_mut());
        let last = Ints(block).at(INTS - 1).0;
        let size: usize = make!(zeMemGetAddressRange(rig.context, last, &mut base));
        assert_eq!((base, size), (block, INTS * 4));
        add_digit(rig, last, 3);
        ok!(zeMemCloseIpcHandle(rig.context, block));
    };
    let first = |rig: &Rig| {
        let block = rig.device_memory(INTS * 4);
        let last = Ints(block).at(INTS - 1).0;
        add_digit(rig, last, 1);
        let handle = handle_of(rig, block);
        add_digit(rig, last, 2);
        let output = Command::new(env::current_exe().unwrap())
            .args(env::args_os().skip(1))
            .env(HANDLE, handle.data.map(|it| it.to_string()).join(","))
            .output()
            .unwrap();
        assert!(output.status.success(), "{output:?}");
        assert_eq!(rig.read(last), 123);
        ok!(zeMemPutIpcHandle(rig.context, handle));
        ok!(zeMemFree(rig.context, block));
    };
    for check in ["0", "1"] {
        let variables = [("ZEPI_CHECK", check), ("ZEPI_ISOLATE_BUILDS", "0")];
        with(&variables, |rig| match env::var(HANDLE) {
            Ok(text) => second(rig, text),
            Err(_) => first(rig),
        });
    }
}

#[test]
fn getting_a_handle_loses_no_write_of_work_in_flight() {
    const WORDS: usize = 4096;
    on_cpu(|rig| {
        let (list, kernel) = (rig.list(), rig.kernel(c"constant"));
        let (block, mut seen) = (
            Ints(rig.device_memory(WORDS * 4096)),
            vec![0_u32; WORDS * 1024],
        );
        ze::pause();
        // Backwards, so that the writes meet a move that goes forwards.
        for index in (0..WORDS).rev() {
            set(kernel, 0, block.at(index * 1024));
            launch(list, kernel, NO_EVENT, &[]);
        }
        ze::resume();
        eventually(|| block.at((WORDS - 1) * 1024).get() != 0);
        let opened = open(rig, handle_of(rig, block.0)).unwrap();
        copy(list, seen.as_mut_ptr().cast(), opened, WORDS * 4096);
        finish(list);
        assert_eq!(seen.iter().filter(|it| **it == 5).count(), WORDS);
    });
}

#[test]
fn getting_a_handle_waits_for_a_running_kernel_and_for_no_blocked_one() {
    on_cpu(|rig| {
        let (list, kernel, flags) = (rig.list(), rig.kernel(c"spin"), rig.ints(2));
        let (block, gate) = (rig.device_memory(4) as usize, rig.event());
        set(kernel, 0, flags);
        set(kernel, 1, flags.at(1));
        launch(list, kernel, NO_EVENT, &[]);
        launch(list, kernel, NO_EVENT, &[gate]);
        eventually(|| flags.get() != 0);
        thread::scope(|scope| {
            let getter = scope.spawn(|| _ = handle_of(rig, block as _));
            let waited = call!(zeEventHostSynchronize(gate, 50_000_000));
            let is_early = getter.is_finished();
            flags.at(1).set(1);
            assert_eq!((waited, is_early), (ZE_RESULT_NOT_READY, false));
        });
        ok!(zeEventHostSignal(gate));
        finish(list);
    });
}

#[test]
fn memory_lasts_until_its_handles_are_put_back_and_closed() {
    on_cpu(|rig| {
        let (block, other) = (rig.device_memory(4), Rig::new());
        add_digit(rig, block, 7);
        let [handle, again] = [(); 2].map(|()| handle_of(rig, block));
        ok!(zeMemFree(rig.context, block));
        ok!(zeMemPutIpcHandle(rig.context, again));
        let [one, two] = [(); 2].map(|()| open(&other, handle).unwrap());
        ok!(zeMemPutIpcHandle(rig.context, handle));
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
    on_cpu(|rig| {
        let space = Space::new(rig, 1);
        let memory = space.back(0, 1);
        for (pointer, digit) in [(memory.cast(), 1), (space.at(0), 2)] {
            add_digit(rig, open(rig, handle_of(rig, pointer)).unwrap(), digit);
        }
        assert_eq!(rig.read(space.at(0)), 12);
    });
}

#[test]
fn misuse_of_handles_is_named() {
    let variables = [
        NULL_ENGINE[0],
        ("ZEPI_DEVICES", "2"),
        ("ZEPI_WITHHOLD", "peer-access"),
    ];
    with(&variables, |rig| {
        let (context, block) = (rig.context, rig.device_memory(8));
        let shared = call!(zeMemGetIpcHandle(
            context,
            rig.ints(1).0,
            &mut Default::default()
        ));
        refused(shared, INVALID, &["no live device memory"]);
        let handle = handle_of(rig, block);
        // The first four bytes are a file descriptor, which an importer may replace.
        for index in 4..handle.data.len() {
            let mut scrambled = handle;
            scrambled.data[index] ^= 1;
            refused(
                open(rig, scrambled).unwrap_err(),
                INVALID,
                &["no IPC handle"],
            );
        }
        let remote = open(&rig.on_device(1), handle).unwrap_err();
        refused(remote, INVALID, &["no peer access"]);

        let (opened, list) = (open(rig, handle).unwrap(), rig.list());
        refused(
            call!(zeMemFree(context, opened)),
            INVALID,
            &["closed and not freed"],
        );
        refused(
            call!(zeMemCloseIpcHandle(context, block)),
            INVALID,
            &["not opened"],
        );
        refused(
            try_copy(list, opened, block, 9),
            ZE_RESULT_ERROR_INVALID_SIZE,
            &["past the end"],
        );
        ze::pause();
        copy(list, opened, block, 8);
        let closed = call!(zeMemCloseIpcHandle(context, opened));
        refused(closed, ZE_RESULT_ERROR_HANDLE_OBJECT_IN_USE, &["pending"]);
        ze::resume();
        ok!(zeMemPutIpcHandle(context, handle));
        refused(
            call!(zeMemPutIpcHandle(context, handle)),
            INVALID,
            &["already put back"],
        );
    });
}
