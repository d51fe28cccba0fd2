//! Failures on request.

use crate::harness::*;

#[test]
fn the_variable_fails_the_calls_that_it_names() {
    let faults =
        "zeMemAllocDevice:2:OUT_OF_DEVICE_MEMORY, zeMemAllocDevice:3:ZE_RESULT_ERROR_UNKNOWN";
    with(&[NULL, ("ZEPI_FAIL", faults)], |h| {
        let results = [(); 4].map(|()| h.allocate(8));
        assert_eq!(results, [OK, NO_MEMORY, ZE_RESULT_ERROR_UNKNOWN, OK]);
        assert_eq!(ze::live(c"memory"), 2);
    });
}

#[test]
fn a_star_counts_the_calls_of_every_function() {
    on_null(|h| {
        ze::fail(c"*", 3, NO_MEMORY);
        h.list();
        h.queue();
        assert_eq!([h.allocate(8), h.allocate(8)], [NO_MEMORY, OK]);
    });
}

#[test]
fn memory_runs_out_at_the_limit_of_each_device() {
    let variables = &[NULL, ("ZEPI_MEMORY_LIMIT", "64K"), TWO_DEVICES];
    with(variables, |h| {
        let block = h.device_memory(64 << 10);
        assert_eq!(h.allocate(1), NO_MEMORY);
        assert_eq!(h.on_device(1).allocate(1), OK);
        ok!(zeMemFree(h.context, block));
        assert_eq!(h.allocate(100), OK);

        ze::limit_memory(50);
        assert_eq!(h.allocate(1), NO_MEMORY);
        ze::limit_memory(u64::MAX);
        assert_eq!(h.allocate(1), OK);
    });
}

#[test]
fn the_device_is_lost_after_the_chosen_submission() {
    for backend in ["cpu", "null"] {
        let variables = &[("ZEPI_DRIVER", backend), ("ZEPI_LOSE_DEVICE", "2")];
        with(variables, |h| {
            let (list, kernel) = (h.list(), h.kernel(c"shaped"));
            launch(list, kernel, NO_EVENT, &[]);
            finish(list);
            launch(list, kernel, NO_EVENT, &[]);
            assert_eq!(sync_list(list, TIMEOUT), LOST);
            assert_eq!(try_launch(list, kernel), LOST);
        });
    }
}

#[test]
fn a_copy_engine_can_be_limited_to_one_byte_patterns() {
    with(&[NULL, ("ZEPI_COPY_PATTERN", "1")], |h| {
        let list = h.copy_list();
        let block = h.device_memory(8);
        assert_eq!(try_fill(list, block, &[0], 8), OK);
        refused(
            try_fill(list, block, &[0; 2], 8),
            ZE_RESULT_ERROR_INVALID_SIZE,
            "up to 1",
        );
    });
}
