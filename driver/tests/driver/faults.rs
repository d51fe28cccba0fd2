//! Failures on request.

use std::ptr::null_mut;

use level_zero_sys::*;

use crate::rig::*;
use crate::ze::{self, call, ok};

const NULL: (&str, &str) = ("ZEPI_DRIVER", "null");
const NO_MEMORY: ze_result_t = ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY;

fn allocate(rig: &Rig, size: usize) -> ze_result_t {
    call!(zeMemAllocDevice(
        rig.context,
        &Default::default(),
        size,
        0,
        rig.device,
        &mut null_mut()
    ))
}

#[test]
fn the_variable_fails_the_calls_that_it_names() {
    let faults =
        "zeMemAllocDevice:2:OUT_OF_DEVICE_MEMORY, zeMemAllocDevice:3:ZE_RESULT_ERROR_UNKNOWN";
    with(&[NULL, ("ZEPI_FAIL", faults)], |rig| {
        assert_eq!(
            [(); 4].map(|()| allocate(rig, 8)),
            [
                ZE_RESULT_SUCCESS,
                NO_MEMORY,
                ZE_RESULT_ERROR_UNKNOWN,
                ZE_RESULT_SUCCESS
            ]
        );
        assert_eq!(ze::live(c"memory"), 2);
    });
}

#[test]
fn a_star_counts_the_calls_of_every_function() {
    with(NULL_ENGINE, |rig| {
        ze::fail(c"*", 3, NO_MEMORY);
        rig.list();
        rig.queue();
        assert_eq!(
            [allocate(rig, 8), allocate(rig, 8)],
            [NO_MEMORY, ZE_RESULT_SUCCESS]
        );
    });
}

#[test]
fn memory_runs_out_at_the_limit_of_each_device() {
    with(
        &[NULL, ("ZEPI_MEMORY_LIMIT", "64K"), ("ZEPI_DEVICES", "2")],
        |rig| {
            let block = rig.device_memory(64 << 10);
            assert_eq!(allocate(rig, 1), NO_MEMORY);
            assert_eq!(allocate(&rig.on_device(1), 1), ZE_RESULT_SUCCESS);
            ok!(zeMemFree(rig.context, block));
            assert_eq!(allocate(rig, 100), ZE_RESULT_SUCCESS);

            ze::limit_memory(50);
            assert_eq!(allocate(rig, 1), NO_MEMORY);
            ze::limit_memory(u64::MAX);
            assert_eq!(allocate(rig, 1), ZE_RESULT_SUCCESS);
        },
    );
}

#[test]
fn the_device_is_lost_after_the_chosen_submission() {
    for engine in ["cpu", "null"] {
        with(
            &[("ZEPI_DRIVER", engine), ("ZEPI_LOSE_DEVICE", "2")],
            |rig| {
                let (list, kernel) = (rig.list(), rig.kernel(c"shaped"));
                launch(list, kernel, NO_EVENT, &[]);
                finish(list);
                launch(list, kernel, NO_EVENT, &[]);
                assert_eq!(
                    [
                        call!(zeCommandListHostSynchronize(list, PATIENCE)),
                        try_launch(list, kernel, NO_EVENT, &[])
                    ],
                    [ZE_RESULT_ERROR_DEVICE_LOST; 2]
                );
            },
        );
    }
}

#[test]
fn a_copy_engine_can_be_limited_to_one_byte_patterns() {
    with(&[NULL, ("ZEPI_COPY_PATTERN", "1")], |rig| {
        let list = rig.list_with(ze_command_queue_desc_t {
            ordinal: 1,
            ..Default::default()
        });
        let block = rig.device_memory(8);
        assert_eq!(try_fill(list, block, &[0], 8), ZE_RESULT_SUCCESS);
        refused(
            try_fill(list, block, &[0; 2], 8),
            ZE_RESULT_ERROR_INVALID_SIZE,
            &["up to 1"],
        );
    });
}
