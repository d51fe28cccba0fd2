//! Teardown and process exit neither crash, hang nor print anything, whatever work is in flight.

use std::cell::Cell;
use std::thread;

use zepi_tests::toolchain::{built, installed, output_of};

use crate::prelude::*;

fn on_both_drivers() -> Vec<Setup> {
    vec![null(), cpu(), cpu().regular_lists()]
}

/// For an exit that races with other threads, and so can go wrong only now and then.
fn many_times() -> Vec<Setup> {
    let setups = on_both_drivers().into_iter().cycle();
    setups.take(scale(3, 200)).collect()
}

/// Leaves launches in flight, some on a released queue, so that the completion thread is running too.
fn busy(harness: &Harness) -> Outcome<(Fixture, Kernel)> {
    let fixture = harness.fixture()?;
    let block = fixture.shared(&[0u32; 1024])?;
    let kernel = fixture.kernel(c"fold")?.with(&[&block, &1])?;
    let released = fixture.in_order()?;
    driver::pause();
    for _ in 0..50 {
        fixture.queue.post(kernel.over(1024))?;
        released.post(kernel.over(1024))?;
    }
    released.release()?;
    Ok((fixture, kernel))
}

fn thread_count() -> usize {
    std::fs::read_dir("/proc/self/task").unwrap().count()
}

#[test]
fn initialising_again_after_a_teardown_works() {
    all_silent(run(cpu(), |harness| {
        for round in 1..=3 {
            harness.tear_down()?;
            assert_eq!(driver::all_live(), []);
            let fixture = Harness::initialise(&harness.setup)?.fixture()?;
            let out = fixture.shared(&[0u32; 8])?;
            let kernel = fixture.kernel(c"ramp")?.with(&[&out, &round, &0])?;
            fixture.queue.run(kernel.over(8))?;
            assert_eq!(out.read::<u32>(8), ramp(8, round, 0));

            // The completion thread starts again too.
            driver::pause();
            fixture.queue.post(kernel.over(8))?;
            kernel.release()?;
            fixture.queue.release()?;
            driver::resume();
            eventually("the module goes", || driver::live(Kind::Module) == 0);
        }
        Ok(())
    }));
}

#[test]
fn the_completion_thread_starts_on_need_and_teardown_joins_it() {
    run(null().set("ZEPI_BATCH", "auto"), |harness| {
        let fixture = harness.fixture()?;
        let kernel = fixture.kernel(c"nothing")?;
        // After this, the driver has started all the threads that it needs for a paused command
        // list.
        driver::pause();
        fixture.queue.post(kernel.over(1))?;
        driver::resume();
        fixture.queue.finish()?;
        let before = thread_count();

        driver::pause();
        fixture.queue.post(kernel.over(1))?;
        fixture.queue.release()?;
        assert_eq!(thread_count(), before + 1);
        harness.tear_down()?;
        eventually("the thread is gone", || thread_count() <= before);
        Ok(abi::initialise()?)
    });
}

#[test]
fn exit_is_quiet_with_work_running() {
    all_silent(run(many_times(), |harness| {
        busy(harness)?;
        driver::resume();
        exit_now()
    }));
}

#[test]
fn exit_does_not_wait_for_work_that_can_never_run() {
    all_silent(run(on_both_drivers(), |harness| {
        busy(harness)?;
        exit_now()
    }));
}

#[test]
fn teardown_does_not_wait_for_a_host_event_that_nobody_will_set() {
    run(null(), |harness| {
        let fixture = harness.fixture()?;
        fixture
            .queue
            .post_after(&[fixture.context.host_event()?], Barrier)?;
        harness.tear_down()?;
        exit_now()
    });
}

#[test]
fn exit_is_quiet_with_calls_from_a_static_destructor() {
    all_silent(run(many_times(), |harness| {
        let (fixture, _) = busy(harness)?;
        driver::resume();
        at_exit(move || {
            assert_eq!(fixture.context.references()?, 1);
            fixture.queue.finish()?;
            abi::release_everything()?;
            Ok(abi::tear_down()?)
        });
        exit_now()
    }));
}

#[test]
fn exit_is_quiet_with_calls_from_the_destructor_of_an_opened_library() {
    let reports = run(many_times(), |harness| {
        let (fixture, kernel) = busy(harness)?;
        at_unload(move || {
            // The driver may be gone by now, and then an error is the right answer.
            let _ = (fixture.queue.post(kernel.over(1)), fixture.queue.finish());
            abi::release_everything()?;
            abi::tear_down()?;
            println!("the destructor ended");
            Ok(())
        });
        driver::resume();
        exit_now()
    });
    assert!(
        reports
            .iter()
            .all(|it| it.stdout.contains("the destructor ended"))
    );
    all_silent(reports);
}

#[test]
fn releases_after_a_teardown_do_no_harm() {
    all_silent(run(on_both_drivers(), |harness| {
        let (fixture, kernel) = busy(harness)?;
        driver::resume();
        abi::tear_down()?;
        // A static destructor may come this late. Either answer will do.
        let _ = (
            kernel.release(),
            fixture.queue.release(),
            fixture.context.release(),
        );
        exit_now()
    }));
}

#[test]
fn a_thread_local_destructor_may_call_in() {
    struct Late(Fixture, Kernel);

    impl Drop for Late {
        fn drop(&mut self) {
            let Self(fixture, kernel) = *self;
            fixture
                .queue
                .submit(kernel.over(1))
                .unwrap()
                .wait()
                .unwrap();
            kernel.release().unwrap();
            refused(kernel.release(), Code::InvalidKernel);
            abi::last_error();
        }
    }

    thread_local!(static LATE: Cell<Option<Late>> = const { Cell::new(None) });

    all_silent(run(null(), |harness| {
        let fixture = harness.fixture()?;
        let kernel = fixture.kernel(c"nothing")?;
        let worker = thread::spawn(move || {
            // Made before any of the plugin's thread-local state, so destroyed after it.
            LATE.set(Some(Late(fixture, kernel)));
            refused(Kernel::from_bits(8).retain(), Code::InvalidKernel);
            fixture.queue.run(kernel.over(1))
        });
        worker.join().unwrap()?;
        assert_eq!(driver::live(Kind::Module), 0);
        Ok(())
    }));
}

#[test]
fn closing_a_front_end_or_the_driver_leaves_it_mapped() {
    for name in [
        "libpi_level_zero.so",
        "libur_adapter_zepi.so",
        "libze_zepi.so",
    ] {
        let mut readelf =
            std::process::Command::new(installed("bin/x86_64-conda-linux-gnu-readelf"));
        let dynamic_section = output_of(readelf.arg("--dynamic").arg(built(name)));
        assert!(dynamic_section.contains("NODELETE"), "{name}");
    }
}

/// On a GPU, the child's calls would act on the parent's objects.
#[test]
fn a_forked_process_that_releases_everything_never_calls_the_driver() {
    all_silent(run(null(), |harness| {
        let fixture = harness.fixture()?;
        let kernel = fixture.kernel(c"nothing")?;
        fixture.queue.run(kernel.over(1))?;
        let parent = std::process::id();
        at_exit(move || {
            if std::process::id() != parent {
                let mut call_log = CallLog::start();
                refused(fixture.queue.post(kernel.over(1)), Code::SeeLastError);
                abi::release_everything()?;
                assert_eq!(call_log.count("ze"), 0, "{:?}", call_log.calls());
            }
            Ok(())
        });
        let status = fork_and_exit();
        assert!(status.success(), "{status}");
        Ok(fixture.queue.run(kernel.over(1))?)
    }));
}

#[test]
fn a_forked_process_exits_although_it_has_no_completion_thread() {
    all_silent(run(null(), |harness| {
        busy(harness)?;
        for _ in 0..10 {
            let status = fork_and_exit();
            assert!(status.success(), "{status}");
        }
        Ok(())
    }));
}

/// Each run of a command buffer stays on the host until the one before it has completed.
#[test]
fn deferred_commands_still_run_at_exit() {
    for report in run(cpu(), |harness| {
        let fixture = harness.fixture()?;
        let graph = fixture.context.graph(fixture.device)?;
        graph.record(
            &[],
            fixture.kernel_of(&FEATURES, c"say")?.with(&[&7])?.over(1),
        )?;
        graph.finalise()?;
        driver::pause();
        (0..50).try_for_each(|_| fixture.queue.post(EnqueueCommandBuffer(graph)))?;
        driver::resume();
        exit_now()
    }) {
        assert_eq!(report.stdout.matches("the kernel says 7").count(), 50);
    }
}

#[test]
fn work_that_takes_seconds_still_runs_at_exit() {
    let reports = run_on(&[Abi::Pi], cpu(), |harness| {
        let fixture = harness.fixture()?;
        let flag = fixture.shared(&[0u32])?;
        fixture
            .queue
            .post(fixture.kernel(c"spin")?.with(&[&flag])?.over(1))?;
        fixture
            .queue
            .post(fixture.kernel_of(&FEATURES, c"say")?.with(&[&7])?.over(1))?;
        thread::spawn(move || {
            thread::sleep(std::time::Duration::from_secs(3));
            flag.write(&[1u32]);
        });
        exit_now()
    });
    assert!(reports[0].stdout.contains("the kernel says 7"));
    all_silent(reports);
}
