//! Bursts of launches are recorded in batches, which no program can tell.

use level_zero_sys::*;
use proptest::prelude::{Strategy, any, prop_oneof};

use crate::prelude::*;
use crate::property::{self, pick};

const RUN_BATCH: &str = "zeCommandListImmediateAppendCommandListsExp";

/// Every launch is recorded, five to a batch.
fn always(driver: Setup) -> Setup {
    driver.set("ZEPI_BATCH", " Always")
}

fn automatic(driver: Setup) -> Setup {
    driver.set("ZEPI_BATCH", "on")
}

fn launch(queue: Queue, kernel: Kernel, count: usize) -> abi::Result<()> {
    (0..count).try_for_each(|_| queue.submit(kernel.over(1))?.release())
}

/// The number of batches in some bursts on a paused device.
fn batches_in(queue: Queue, kernel: Kernel, launches: usize) -> abi::Result<usize> {
    let mut call_log = CallLog::start();
    // The host may be interrupted for so long that a burst ends.
    for _ in 0..5 {
        driver::pause();
        launch(queue, kernel, launches)?;
        driver::resume();
        queue.finish()?;
    }
    Ok(call_log.count(RUN_BATCH))
}

#[test]
fn only_a_long_burst_on_a_busy_device_is_batched() {
    let by_default = |product| null().profile(product).set("ZEPI_BATCH", "auto");
    run(
        [automatic(null()), by_default("dg2"), by_default("bmg")],
        |harness| {
            let fixture = harness.fixture()?;
            let kernel = fixture.kernel(c"nothing")?;
            for queue in [fixture.queue, fixture.out_of_order()?] {
                assert_eq!(batches_in(queue, kernel, 32)?, 0);
                assert!((5..1000).contains(&batches_in(queue, kernel, 1000)?));
                if harness.setup.get("ZEPI_PROFILE").is_none() {
                    let mut call_log = CallLog::start();
                    launch(queue, kernel, 1000)?;
                    assert_eq!(call_log.count(RUN_BATCH), 0, "the device is always idle");
                }
            }
            Ok(())
        },
    );
}

#[test]
fn nothing_is_batched_where_that_is_off_or_would_show() {
    let setups = [
        null().profile("bmg").set("ZEPI_BATCH", "OFF"),
        null().set("ZEPI_BATCH", "auto"),
        always(null()).withhold("append-lists"),
        always(null()).withhold("in-order-lists"),
    ];
    run(setups.into_iter().chain(always(null())), |harness| {
        let fixture = harness.fixture()?;
        let (kernel, exported) = (fixture.kernel(c"nothing")?, fixture.in_order()?);
        exported.native()?;
        let mut queues = vec![
            exported,
            fixture
                .context
                .queue(harness.device, QUEUE_FLAG_PROFILING)?,
        ];
        if harness.setup.get("ZEPI_WITHHOLD").is_some()
            || harness.setup.get("ZEPI_BATCH") != Some(" Always")
        {
            queues.push(fixture.queue);
        }
        for queue in queues {
            assert_eq!(batches_in(queue, kernel, 200)?, 0);
        }
        Ok(())
    });
}

#[test]
fn recorded_work_starts_with_no_further_call() {
    run([always(cpu()), automatic(cpu())], |harness| {
        let fixture = harness.fixture()?;
        for queue in [fixture.queue, fixture.out_of_order()?] {
            let (values, kernel) = (
                fixture.allocate(Usm::Host, 4 * 203)?,
                fixture.kernel(c"ramp")?,
            );
            values.write(&[0u32; 203]);
            driver::pause();
            for index in 0..203 {
                queue.post(kernel.with(&[&values.plus(4 * index), &0, &7])?.over(1))?;
            }
            driver::resume();
            eventually("all have run", || values.read::<u32>(203) == [7; 203]);
        }
        Ok(())
    });
}

/// The completion thread would submit the batch too, a little later. So this asks on which side of
/// the call's return that happened. Intel's adapter has hung on the uses by another queue and engine.
#[test]
fn each_use_of_recorded_work_submits_it_at_once() {
    type Use = fn(Fixture, Event) -> abi::Result<()>;
    const USES: [(&str, Use); 11] = [
        ("a query", |_, event| event.is_complete().map(drop)),
        ("a flush", |it, _| it.queue.flush()),
        ("a free", |it, _| {
            it.context.free(it.allocate(Usm::Device, 64)?)
        }),
        ("a callback", |_, event| event.on_completion(|_, _| {})),
        ("an event's export", |_, event| event.native().map(drop)),
        ("a queue's export", |it, _| it.queue.native().map(drop)),
        ("a release", |it, _| it.queue.release()),
        ("a barrier", |it, _| it.queue.post(Barrier)),
        ("another queue", |it, event| {
            it.in_order()?.post_after(&[event], Marker)
        }),
        ("another context", |it, event| {
            let other = Fixture::on(Context::new(&[it.device])?, it.device)?;
            other.queue.post_after(&[event], Marker)
        }),
        ("a copy engine", |it, _| {
            let [to, from] = [Usm::Host, Usm::Device].map(|kind| it.allocate(kind, 1 << 20));
            it.queue.post(Memcpy(to?, from?, 1 << 20))
        }),
    ];
    run(always(null()), |harness| {
        let fixture = harness.fixture()?;
        let kernel = fixture.kernel(c"nothing")?;
        for (name, make_use) in USES {
            for queue in [fixture.in_order()?, fixture.out_of_order()?] {
                let mut call_log = CallLog::start();
                make_use(Fixture { queue, ..fixture }, queue.submit(kernel.over(1))?)?;
                assert_eq!(call_log.count(RUN_BATCH), 1, "{name}");
            }
        }
        Ok(())
    });
}

#[test]
fn a_wait_for_a_launch_does_not_wait_for_the_rest_of_its_batch() {
    run(always(cpu()).and_without("counter-events"), |harness| {
        let fixture = harness.fixture()?;
        for queue in [fixture.queue, fixture.out_of_order()?] {
            let flag = fixture.allocate(Usm::Host, 4)?;
            flag.write(&[0u32]);
            let (first, spin) = (fixture.kernel(c"nothing")?, fixture.kernel(c"spin")?);
            let early = queue.submit(first.over(1))?;
            let late = queue.submit(spin.with(&[&flag])?.over(1))?;
            early.wait()?;
            assert!(!late.is_complete()?);
            let kernels = driver::live(Kind::Kernel);
            first.release()?;
            assert_eq!(
                driver::live(Kind::Kernel),
                kernels - 1,
                "the wait has retired it"
            );
            flag.write(&[1u32]);
            late.wait()?;
        }
        Ok(())
    });
}

#[test]
fn a_batch_that_the_driver_refuses_is_reported_and_not_lost() {
    run(always(cpu()), |harness| {
        let fixture = harness.fixture()?;
        let value = fixture.shared(&[0u32])?;
        let kernel = fixture.kernel(c"fold")?;
        for function in ["zeCommandListClose", RUN_BATCH, "zeCommandListReset"] {
            value.write(&[0u32]);
            driver::fail_next(function, ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY);
            let (result, _) = abi::retrying(|| {
                (0..12).try_for_each(|digit| {
                    fixture.queue.post(kernel.with(&[&value, &digit])?.over(1))
                })?;
                fixture.queue.finish()
            });
            result?;
            assert_eq!(value.read::<u32>(1), [folded(0, 0..12)], "{function}");
        }
        Ok(())
    });
}

#[test]
fn a_long_backlog_takes_a_bounded_number_of_lists() {
    run(always(null()), |harness| {
        let fixture = harness.fixture()?;
        driver::pause();
        launch(fixture.queue, fixture.kernel(c"nothing")?, 2000)?;
        assert_eq!(driver::live(Kind::List), 1 + 32);
        Ok(())
    });
}

#[test]
fn a_batch_that_is_open_at_teardown_still_runs() {
    run(always(null()), |harness| {
        let mut call_log = CallLog::start();
        let fixture = harness.fixture()?;
        fixture.queue.post(fixture.kernel(c"nothing")?.over(1))?;
        abi::tear_down()?;
        assert_eq!(call_log.count(RUN_BATCH), 1);
        Ok(())
    });
}

/// Each `u8` selects a queue, or one of the program's values.
#[derive(Clone, Debug)]
enum Step {
    Burst {
        queue: u8,
        value: u8,
        length: u32,
        has_events: bool,
    },
    Copy {
        queue: u8,
        to: u8,
        from: u8,
    },
    Read(u8),
    Query(u8),
    Finish(u8),
    PauseOrResume,
}

fn steps() -> impl Strategy<Value = Step> {
    let (choice, length) = (any::<u8>(), prop_oneof![1..8u32, 30..150u32]);
    prop_oneof![
        6 => (choice, choice, length, any::<bool>())
            .prop_map(|(queue, value, length, has_events)| Step::Burst { queue, value, length, has_events }),
        2 => (choice, choice, choice).prop_map(|(queue, to, from)| Step::Copy { queue, to, from }),
        2 => choice.prop_map(Step::Read),
        1 => choice.prop_map(Step::Query),
        1 => choice.prop_map(Step::Finish),
        2 => proptest::strategy::Just(Step::PauseOrResume),
    ]
}

/// Runs a program whose commands depend on all earlier ones that use the same values, and checks
/// each read against the sequential result.
fn run_program(fixture: Fixture, kernel: Kernel, program: Vec<Step>) -> Outcome {
    const WIDTH: usize = 150;
    let queues = [fixture.queue, fixture.in_order()?, fixture.out_of_order()?];
    let blocks = [(); 3].map(|()| fixture.allocate(Usm::Host, 4 * WIDTH).unwrap());
    blocks.iter().for_each(|block| block.write(&[1u32; WIDTH]));
    let (mut expected, mut users) = ([[1u32; WIDTH]; 3], [const { Vec::<Event>::new() }; 3]);
    let (index, mut is_paused) = (|choice: u8| usize::from(choice) % 3, false);
    for step in program.into_iter().chain([0, 1, 2].map(Step::Read)) {
        match step {
            Step::Burst {
                queue,
                value,
                length,
                has_events,
            } => {
                let (is_in_order, queue, value) =
                    (index(queue) < 2, queues[index(queue)], index(value));
                // Out of order, each launch has an element of its own, and follows a barrier.
                queue.post_after(&std::mem::take(&mut users[value]), Barrier)?;
                if !is_paused && length % 2 == 0 {
                    queue.finish()?;
                }
                for digit in 0..length {
                    let element = if is_in_order { 0 } else { digit as usize };
                    expected[value][element] = folded(expected[value][element], [digit]);
                    let command = kernel
                        .with(&[&blocks[value].plus(4 * element), &digit])?
                        .over(1);
                    match has_events {
                        true => users[value].push(queue.submit(command)?),
                        false => queue.post(command)?,
                    }
                }
                if !has_events {
                    users[value].push(queue.submit(Marker)?);
                }
            }
            Step::Copy { queue, to, from } if index(to) != index(from) => {
                let (to, from) = (index(to), index(from));
                let copy = Memcpy(blocks[to], blocks[from], 4 * WIDTH);
                let done = queues[index(queue)]
                    .submit_after(&[&users[to][..], &users[from]].concat(), copy)?;
                (expected[to], users[to], users[from]) = (expected[from], vec![done], vec![done]);
            }
            Step::Copy { .. } => {}
            Step::Query(value) => {
                _ = pick(&users[index(value)], value)
                    .map(Event::is_complete)
                    .transpose()?
            }
            Step::PauseOrResume if !is_paused => (is_paused, ()) = (true, driver::pause()),
            waiting => {
                (is_paused, ()) = (false, driver::resume());
                if let Step::Finish(queue) = waiting {
                    queues[index(queue)].finish()?;
                } else if let Step::Read(value) = waiting {
                    users[index(value)]
                        .iter()
                        .rev()
                        .try_for_each(|event| event.wait())?;
                    assert_eq!(
                        blocks[index(value)].read::<u32>(WIDTH),
                        expected[index(value)]
                    );
                }
            }
        }
    }
    Ok(())
}

#[test]
fn random_programs_give_the_same_values_with_and_without_batching() {
    let setups = [
        always(cpu()),
        cpu().set("ZEPI_BATCH", "off"),
        always(cpu()).set("ZEPI_SCHEDULE", "random:1"),
        always(cpu()).profile("dg2").set("ZEPI_SCHEDULE", "late"),
        automatic(cpu()).profile("bmg"),
        automatic(cpu()),
    ];
    run(setups, |harness| {
        property::check(scale(12, 300), property::sequence(steps(), 24), |program| {
            let fixture = harness.fixture()?;
            run_program(fixture, fixture.kernel(c"fold")?, program)
        });
        Ok(())
    });
}

#[test]
fn intels_driver_accepts_batches() {
    let setups = ["dg2", "lnl", "bmg", "pvc"].map(|it| always(intel(it)).set("ZEPI_LOG", "trace"));
    let reports = run_on(&[Abi::Ur2026_2], setups, |harness| {
        let fixture = harness.fixture()?;
        let (queues, kernel) = (
            [fixture.queue, fixture.out_of_order()?],
            fixture.kernel(c"nothing")?,
        );
        for queue in queues.repeat(2) {
            launch(queue, kernel, 200)?;
            queue.finish()?;
        }
        Ok(())
    });
    for Report { setup, stderr, .. } in reports {
        assert!(stderr.contains(RUN_BATCH), "{setup}");
        let mut calls = stderr.lines().filter(|it| it.contains("zeCommandList"));
        assert_eq!(
            calls.find(|it| it.contains("ZE_RESULT_ERROR")),
            None,
            "{setup}"
        );
    }
}

#[test]
fn on_the_clock_model_kernels_take_their_time_in_turn() {
    run(
        automatic(null()).set("ZEPI_CLOCK_MODEL", "0, 3000000, 20000"),
        |harness| {
            let fixture = harness.fixture()?;
            let kernel = fixture.kernel(c"nothing")?;
            let start = std::time::Instant::now();
            for queue in [fixture.queue, fixture.out_of_order()?] {
                (0..100).try_for_each(|_| {
                    queue.post(Launch(kernel, NdRange::new(&[5]).groups_of(&[1])))
                })?;
            }
            fixture.queue.submit(kernel.over(1))?.wait()?;
            assert!(start.elapsed().as_millis() >= 3 + 10);
            Ok(())
        },
    );
}
