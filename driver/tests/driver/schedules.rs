//! Schedules that delay work and reorder it.

use std::collections::HashSet;

use crate::harness::*;

/// Runs `body` under a schedule that never starts work for its age alone.
fn under(
    schedule: &str,
    backend: &str,
    body: impl FnOnce(&Harness),
) -> Option<std::process::Output> {
    let max_delay = ("ZEPI_SCHEDULE_PATIENCE", "100000000");
    let variables = [
        ("ZEPI_SCHEDULE", schedule),
        ("ZEPI_DRIVER", backend),
        max_delay,
    ];
    with(&variables, body)
}

#[test]
fn late_work_starts_only_when_it_is_waited_for() {
    for backend in ["cpu", "null"] {
        under("late", backend, |h| {
            let (kernel, list, other) = (h.kernel(c"shaped"), h.list(), h.list());
            let [first, second, aside] = [(); 3].map(|()| h.event());
            launch(other, kernel, aside, &[]);
            launch(list, kernel, first, &[]);
            launch(list, kernel, second, &[]);
            assert!(!is_signalled(first));
            ok!(zeEventHostSynchronize(first, TIMEOUT));
            assert_eq!([second, aside].map(is_signalled), [false; 2]);
            finish(list);
            assert_eq!([second, aside].map(is_signalled), [true, false]);
        });
    }
}

#[test]
fn a_wait_reaches_the_work_that_it_depends_on() {
    under("late", "cpu", |h| {
        let (kernel, number) = (h.kernel(c"digit"), h.ints(1));
        let (ordinary, counter) = (h.event(), h.counter_event());
        let [first, second, third] = [(); 3].map(|()| h.list());
        digit(second, kernel, number, 2, counter, &[ordinary]);
        digit(third, kernel, number, 3, NO_EVENT, &[counter]);
        // The wait times out, but what it needs stays demanded, even work that is yet to be
        // submitted.
        assert_eq!(sync_list(third, 1), NOT_READY);
        digit(first, kernel, number, 1, ordinary, &[]);
        eventually(|| number.get() == 123);
    });
}

#[test]
fn late_reverses_a_list_that_is_not_in_order_between_its_barriers() {
    under("late", "cpu", |h| {
        let kernel = h.kernel(c"digit");
        for (list, expected) in [(h.unordered_list(), 32_154), (h.list(), 12_345)] {
            let number = h.ints(1);
            for value in 1..=5 {
                digit(list, kernel, number, value, NO_EVENT, &[]);
                if value == 3 {
                    barrier(list, NO_EVENT, &[]);
                }
            }
            finish(list);
            assert_eq!(number.get(), expected);
        }
    });
}

#[test]
fn a_barrier_with_events_does_not_cover_earlier_work() {
    under("late", "null", |h| {
        let (list, [launched, open, passed]) = (h.unordered_list(), [(); 3].map(|()| h.event()));
        ok!(zeEventHostSignal(open));
        launch(list, h.kernel(c"shaped"), launched, &[]);
        barrier(list, passed, &[open]);
        ok!(zeEventHostSynchronize(passed, TIMEOUT));
        assert!(!is_signalled(launched));
        assert_eq!(sync_list(list, 0), NOT_READY);
        finish(list);
        assert!(is_signalled(launched));
    });
}

#[test]
fn polling_makes_progress() {
    for schedule in ["late", "random:1"] {
        under(schedule, "null", |h| {
            let (kernel, list) = (h.kernel(c"shaped"), h.list());
            for event in [h.event(), h.counter_event()] {
                launch(list, kernel, event, &[]);
                assert!((0..1000).any(|_| is_signalled(event)));
            }
        });
    }
}

#[test]
fn work_that_nothing_asks_about_starts_in_the_end() {
    with(&[("ZEPI_SCHEDULE", "late")], |h| {
        let (list, kernel, number) = (h.list(), h.kernel(c"digit"), h.ints(1));
        for expected in [7, 77] {
            digit(list, kernel, number, 7, NO_EVENT, &[]);
            eventually(|| number.get() == expected);
        }
    });
}

#[test]
fn the_last_event_of_a_regular_list_frees_it() {
    under("late", "null", |h| {
        let (queue, list, event) = (h.queue(), h.regular_list(), h.event());
        let fence = make!(zeFenceCreate(queue, &Default::default()));
        launch(list, h.kernel(c"shaped"), event, &[]);
        ok!(zeCommandListClose(list));
        assert_eq!(try_execute(queue, list, fence), OK);
        ok!(zeEventHostSynchronize(event, TIMEOUT));
        ok!(zeCommandListReset(list));
        ok!(zeFenceQueryStatus(fence));
    });
}

#[test]
fn seeds_give_different_orders_that_keep_to_events() {
    let orders: HashSet<_> = (1..=4)
        .filter_map(|seed| {
            under(&format!("random:{seed}"), "cpu", |h| {
                let (list, kernel) = (h.unordered_list(), h.kernel(c"digit"));
                let (number, between) = (h.ints(1), h.event());
                ze::pause();
                digit(list, kernel, number, 1, between, &[]);
                (2..=6).for_each(|value| digit(list, kernel, number, value, NO_EVENT, &[]));
                digit(list, kernel, number, 7, NO_EVENT, &[between]);
                assert_eq!(sync_list(list, 1), NOT_READY);
                ze::resume();
                finish(list);
                let order = number.get().to_string();
                assert_eq!(order.len(), 7);
                assert!(order.find('1') < order.find('7'), "{order}");
                eprint!("{order}");
            })
        })
        .map(|output| output.stderr)
        .collect();
    assert!(is_child() || orders.len() > 2, "{orders:?}");
}
