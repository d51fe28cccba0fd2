//! Schedules that hold work back, and reorder it.

use std::collections::HashSet;
use std::ptr::null_mut;

use level_zero_sys::*;

use crate::ordering::digit;
use crate::rig::*;
use crate::ze::{self, call, make, ok};

/// Runs `body` under a schedule that never starts work for its age alone.
fn under(schedule: &str, engine: &str, body: impl FnOnce(&Rig)) -> Option<std::process::Output> {
    let patience = ("ZEPI_SCHEDULE_PATIENCE", "100000000");
    with(
        &[
            ("ZEPI_SCHEDULE", schedule),
            ("ZEPI_DRIVER", engine),
            patience,
        ],
        body,
    )
}

fn unordered(rig: &Rig) -> ze_command_list_handle_t {
    rig.list_with(Default::default())
}

#[test]
fn late_work_starts_only_when_it_is_waited_for() {
    for engine in ["cpu", "null"] {
        under("late", engine, |rig| {
            let (kernel, list, other) = (rig.kernel(c"shaped"), rig.list(), rig.list());
            let [first, second, aside] = [(); 3].map(|()| rig.event());
            launch(other, kernel, aside, &[]);
            launch(list, kernel, first, &[]);
            launch(list, kernel, second, &[]);
            assert!(!is_signalled(first));
            ok!(zeEventHostSynchronize(first, PATIENCE));
            assert_eq!([second, aside].map(is_signalled), [false; 2]);
            finish(list);
            assert_eq!([second, aside].map(is_signalled), [true, false]);
        });
    }
}

#[test]
fn a_wait_reaches_the_work_that_it_depends_on() {
    under("late", "cpu", |rig| {
        let (kernel, number) = (rig.kernel(c"digit"), rig.ints(1));
        let (ordinary, counter) = (rig.event(), rig.counter_event());
        let [first, second, third] = [(); 3].map(|()| rig.list());
        digit(second, kernel, number, 2, counter, &[ordinary]);
        digit(third, kernel, number, 3, NO_EVENT, &[counter]);
        // The wait is in vain, but what it needs stays wanted, even work that is yet to come.
        assert_eq!(
            call!(zeCommandListHostSynchronize(third, 1)),
            ZE_RESULT_NOT_READY
        );
        digit(first, kernel, number, 1, ordinary, &[]);
        eventually(|| number.get() == 123);
    });
}

#[test]
fn late_reverses_a_list_that_is_not_in_order_between_its_barriers() {
    under("late", "cpu", |rig| {
        let kernel = rig.kernel(c"digit");
        for (list, expected) in [(unordered(rig), 32_154), (rig.list(), 12_345)] {
            let number = rig.ints(1);
            for value in 1..=5 {
                digit(list, kernel, number, value, NO_EVENT, &[]);
                if value == 3 {
                    ok!(zeCommandListAppendBarrier(list, NO_EVENT, 0, null_mut()));
                }
            }
            finish(list);
            assert_eq!(number.get(), expected);
        }
    });
}

#[test]
fn a_barrier_with_events_does_not_cover_earlier_work() {
    under("late", "null", |rig| {
        let (list, [launched, mut open, passed]) = (unordered(rig), [(); 3].map(|()| rig.event()));
        ok!(zeEventHostSignal(open));
        launch(list, rig.kernel(c"shaped"), launched, &[]);
        ok!(zeCommandListAppendBarrier(list, passed, 1, &mut open));
        ok!(zeEventHostSynchronize(passed, PATIENCE));
        assert!(!is_signalled(launched));
        assert_eq!(
            call!(zeCommandListHostSynchronize(list, 0)),
            ZE_RESULT_NOT_READY
        );
        finish(list);
        assert!(is_signalled(launched));
    });
}

#[test]
fn polling_makes_progress() {
    for schedule in ["late", "random:1"] {
        under(schedule, "null", |rig| {
            let (kernel, list) = (rig.kernel(c"shaped"), rig.list());
            for event in [rig.event(), rig.counter_event()] {
                launch(list, kernel, event, &[]);
                assert!((0..1000).any(|_| is_signalled(event)));
            }
        });
    }
}

#[test]
fn work_that_nothing_asks_about_starts_in_the_end() {
    with(&[("ZEPI_SCHEDULE", "late")], |rig| {
        let (list, kernel, number) = (rig.list(), rig.kernel(c"digit"), rig.ints(1));
        for expected in [7, 77] {
            digit(list, kernel, number, 7, NO_EVENT, &[]);
            eventually(|| number.get() == expected);
        }
    });
}

#[test]
fn the_last_event_of_a_regular_list_frees_it() {
    under("late", "null", |rig| {
        let (queue, list, event) = (rig.queue(), rig.regular_list(), rig.event());
        let fence = make!(zeFenceCreate(queue, &Default::default()));
        launch(list, rig.kernel(c"shaped"), event, &[]);
        ok!(zeCommandListClose(list));
        assert_eq!(try_execute(queue, list, fence), ZE_RESULT_SUCCESS);
        ok!(zeEventHostSynchronize(event, PATIENCE));
        ok!(zeCommandListReset(list));
        ok!(zeFenceQueryStatus(fence));
    });
}

#[test]
fn seeds_give_different_orders_that_keep_to_events() {
    let orders: HashSet<_> = (1..=4)
        .filter_map(|seed| {
            under(&format!("random:{seed}"), "cpu", |rig| {
                let (list, kernel) = (unordered(rig), rig.kernel(c"digit"));
                let (number, between) = (rig.ints(1), rig.event());
                ze::pause();
                digit(list, kernel, number, 1, between, &[]);
                (2..=6).for_each(|value| digit(list, kernel, number, value, NO_EVENT, &[]));
                digit(list, kernel, number, 7, NO_EVENT, &[between]);
                assert_eq!(
                    call!(zeCommandListHostSynchronize(list, 1)),
                    ZE_RESULT_NOT_READY
                );
                ze::resume();
                finish(list);
                let order = number.get().to_string();
                assert!(
                    order.len() == 7 && order.find('1') < order.find('7'),
                    "{order}"
                );
                eprint!("{order}");
            })
        })
        .map(|output| output.stderr)
        .collect();
    assert!(is_child() || orders.len() > 2, "{orders:?}");
}
