//! Any thread may call anything, and no lock is held across a wait or a callback.

use std::sync::{Arc, Barrier as Rendezvous, Mutex, mpsc};
use std::thread;

use crate::prelude::*;

/// Runs `work` on `count` threads that start together.
fn together(count: u32, work: impl Fn(u32) -> Outcome + Sync) -> Outcome {
    let (start, work) = (&Rendezvous::new(count as usize), &work);
    thread::scope(|scope| {
        let spawn = |index| {
            scope.spawn(move || {
                start.wait();
                work(index)
            })
        };
        let threads: Vec<_> = (0..count).map(spawn).collect();
        threads.into_iter().try_for_each(|it| it.join().unwrap())
    })
}

#[test]
fn a_thread_that_waits_stops_no_other_from_submitting_or_asking() {
    run(null().on_each_path(), |harness| {
        let fixture = harness.fixture()?;
        let (kernel, buffer) = (fixture.kernel(c"ramp")?, fixture.context.buffer(64)?);
        kernel.with(&[&buffer, &1, &0])?;
        for queue in [fixture.queue, fixture.out_of_order()?] {
            driver::pause();
            let first = queue.submit(kernel.over(4))?;
            let waiters = [
                blocked(move || queue.finish()),
                blocked(move || first.wait()),
                blocked(move || queue.run(Read(Ptr::zeroed(64), buffer.at(0), 64))),
                blocked(move || queue.map(buffer.at(0), 64, MAP_FLAG_READ).map(drop)),
            ];

            for _ in 0..100 {
                queue.submit_after(&[first], kernel.over(4))?.release()?;
            }
            queue.flush()?;
            assert!(!queue.is_empty()? && !first.is_complete()?);
            fixture.context.free(fixture.allocate(Usm::Device, 64)?)?;
            fixture.in_order()?.release()?;
            assert!(waiters.iter().all(|waiter| !waiter.is_finished()));

            driver::resume();
            for waiter in waiters {
                waiter.join().unwrap()?;
            }
        }
        Ok(())
    });
}

#[test]
fn a_wait_on_an_event_does_not_wait_for_later_work() {
    run(null().on_each_path(), |harness| {
        let fixture = harness.fixture()?;
        let kernel = fixture.kernel(c"nothing")?;
        for queue in [fixture.queue, fixture.out_of_order()?] {
            let user_event = fixture.context.host_event()?;
            driver::pause();
            let first = queue.submit(kernel.over(1))?;
            let later = queue.submit_after(&[user_event], kernel.over(1))?;
            driver::resume();
            first.wait()?;
            assert!(!later.is_complete()?);
            user_event.complete()?;
        }
        Ok(())
    });
}

#[test]
fn a_finish_does_not_retire_work_submitted_while_it_waited() {
    run(null().on_each_path(), |harness| {
        let fixture = harness.fixture()?;
        let (queue, kernel) = (fixture.queue, fixture.kernel(c"nothing")?);
        let user_event = fixture.context.host_event()?;
        driver::pause();
        let first = queue.submit(kernel.over(1))?;
        let finisher = blocked(move || queue.finish());
        let later = queue.submit_after(&[user_event], kernel.over(1))?;
        kernel.release()?;

        driver::resume();
        first.wait()?;
        eventually("a finish covers only what came before it", || {
            finisher.is_finished()
        });
        assert!(!later.is_complete()?);
        // A launch that is deferred until a user event is signalled has a Level Zero kernel of its
        // own.
        assert_eq!(driver::live(Kind::Kernel), 2);
        user_event.complete()?;
        Ok(finisher.join().unwrap()?)
    });
}

#[test]
fn threads_share_an_in_order_queue_without_losing_a_launch() {
    run(cpu().on_each_path(), |harness| {
        let fixture = harness.fixture()?;
        let (program, value) = (fixture.build(&BASIC)?, fixture.shared(&[1u32; 8])?);
        together(8, |index| {
            let kernel = program.kernel(c"fold")?.with(&[&value, &7])?;
            for launch in 0..100 {
                match (launch + index) % 10 {
                    0 => fixture.queue.run(kernel.over(8))?,
                    1 => fixture.queue.submit(kernel.over(8))?.wait()?,
                    _ => fixture.queue.post(kernel.over(8))?,
                }
            }
            Ok(kernel.release()?)
        })?;
        fixture.queue.finish()?;
        assert_eq!(value.read::<u32>(8), [folded(1, [7; 800]); 8]);
        Ok(())
    });
}

#[test]
fn threads_launch_one_kernel_on_their_own_queues_with_their_own_sizes() {
    run(null().on_each_path(), |harness| {
        let fixture = harness.fixture()?;
        let kernel = fixture.kernel(c"nothing")?;
        let mut call_log = CallLog::start();
        // The driver reports two threads inside one kernel or list.
        together(8, |index| {
            let queue = fixture.in_order()?;
            let range = NdRange::new(&[256]).groups_of(&[1 << (index % 4)]);
            (0..500).try_for_each(|_| queue.post(Launch(kernel, range)))?;
            Ok(queue.finish()?)
        })?;
        assert_eq!(call_log.count("zeCommandListAppendLaunchKernel"), 4000);
        Ok(())
    });
}

#[test]
fn queues_events_and_blocks_come_and_go_on_many_threads() {
    run(null().on_each_path(), |harness| {
        let fixture = harness.fixture()?;
        let (program, shared) = (fixture.build(&BASIC)?, fixture.out_of_order()?);
        together(6, |_| {
            for round in 0..300 {
                let (queue, block) = (fixture.in_order()?, fixture.allocate(Usm::Device, 512)?);
                let kernel = program.kernel(c"fold")?.with(&[&block, &round])?;
                let first = queue.submit(kernel.over(4))?;
                let second = shared.submit_after(&[first], kernel.over(4))?;
                fixture.context.free(block)?;
                queue.release()?;
                kernel.release()?;
                first.release()?;
                if round % 7 == 0 {
                    second.wait()?;
                }
                second.release()?;
            }
            Ok(())
        })?;
        shared.finish()?;
        eventually("every kernel goes", || driver::live(Kind::Kernel) == 0);
        Ok(())
    });
}

#[test]
fn a_callback_may_call_back_in() {
    run(null().on_each_path(), |harness| {
        let fixture = harness.fixture()?;
        let (queue, kernel) = (fixture.queue, fixture.kernel(c"nothing")?);
        let (sender, receiver) = mpsc::channel();
        driver::pause();
        let launch = queue.submit(kernel.over(1))?;
        launch.on_completion(move |event, _| {
            let reenter = || {
                event.wait()?;
                queue.submit_after(&[event], kernel.over(1))?.release()?;
                fixture.context.free(fixture.allocate(Usm::Host, 64)?)?;
                queue.finish()?;
                event.is_complete()
            };
            sender.send(reenter()).unwrap();
        })?;
        driver::resume();
        launch.wait()?;
        assert_eq!(receiver.try_recv(), Ok(Ok(true)));
        Ok(())
    });
}

#[test]
fn a_wait_outlasts_a_callback_that_another_thread_is_running() {
    run(null(), |harness| {
        let fixture = harness.fixture()?;
        let (kernel, meeting) = (fixture.kernel(c"nothing")?, Arc::new(Rendezvous::new(2)));
        driver::pause();
        let (launch, inside) = (fixture.queue.submit(kernel.over(1))?, meeting.clone());
        launch.on_completion(move |_, _| {
            inside.wait();
            inside.wait();
        })?;
        driver::resume();

        meeting.wait();
        let waiter = blocked(move || launch.wait());
        // The running callback blocks no other call.
        fixture.queue.run(kernel.over(1))?;
        assert!(!waiter.is_finished());
        meeting.wait();
        Ok(waiter.join().unwrap()?)
    });
}

#[test]
fn each_thread_has_its_own_last_error() {
    run(null(), |harness| {
        let fixture = harness.fixture()?;
        let lost = level_zero_sys::ZE_RESULT_ERROR_INVALID_ARGUMENT;
        driver::fail_next("zeSamplerCreate", lost);
        assert!(fixture.context.edge_sampler().is_err());
        let elsewhere = thread::spawn(move || {
            let before = abi::last_error();
            refused(Kernel::from_bits(8).retain(), Code::InvalidKernel);
            before
        });
        assert_eq!(elsewhere.join().unwrap(), "");
        assert!(abi::last_error().contains("zeSamplerCreate"));
        Ok(())
    });
}

#[test]
fn sixteen_threads_share_one_kernel_with_their_own_arguments() {
    run([cpu(), cpu().regular_lists()], |harness| {
        let fixture = harness.fixture()?;
        // Arguments and the launch are separate calls before UR 2026.2, so the runtime locks around
        // them.
        let kernel = Mutex::new(fixture.kernel(c"fold")?);
        together(16, |index| {
            let queue = if index % 2 == 0 {
                fixture.queue
            } else {
                fixture.in_order()?
            };
            let count = 1 + index as usize;
            let values = fixture.shared(&vec![index; count])?;
            for digit in index..index + 50 {
                let kernel = kernel.lock().unwrap();
                queue.post(kernel.with(&[&values, &digit])?.over(count))?;
            }
            queue.finish()?;
            assert_eq!(
                values.read::<u32>(count),
                vec![folded(index, index..index + 50); count]
            );
            Ok(())
        })
    });
}

#[test]
fn queues_come_and_go_during_a_fence_over_all_of_them() {
    run(null().on_each_path(), |harness| {
        let fixture = harness.fixture()?;
        let (kernel, block) = (
            fixture.kernel(c"nothing")?,
            fixture.allocate(Usm::Device, 100 << 20)?,
        );
        driver::pause();
        let earlier = (0..8)
            .map(|_| fixture.in_order())
            .collect::<Result<Vec<_>, _>>()?;
        for queue in &earlier {
            queue.post(kernel.over(1))?;
        }
        // The free covers all queues, and an allocation that needs its memory waits for it.
        fixture.context.free(block)?;
        driver::limit_memory(150 << 20);
        let mut call_log = CallLog::start();
        let fence = blocked(move || fixture.allocate(Usm::Device, 100 << 20));

        together(8, |index| {
            earlier[index as usize].release()?;
            for _ in 0..50 {
                let queue = fixture.out_of_order()?;
                queue.submit(kernel.over(1))?.release()?;
                queue.release()?;
            }
            Ok(())
        })?;
        assert!(!fence.is_finished());
        assert_eq!(call_log.times_destroyed(block.address()), 0);
        driver::resume();
        fence.join().unwrap()?;
        Ok(())
    });
}

#[test]
fn a_callback_that_blocks_delays_no_other_callback_command_or_wait() {
    run(null(), |harness| {
        let fixture = harness.fixture()?;
        let (other, user_event) = (harness.fixture()?, fixture.context.host_event()?);
        let ((entered, has_entered), (resume, resumed)) = (mpsc::channel(), mpsc::channel::<()>());
        driver::pause();
        let slow = fixture.queue.submit(Barrier)?;
        slow.on_completion(move |_, _| _ = (entered.send(()), resumed.recv()))?;
        driver::resume();
        // This wait may be the first to see that the event has completed.
        let waiter = thread::spawn(move || other.queue.run(Barrier));
        has_entered.recv().unwrap();
        eventually("the unrelated wait returns", || waiter.is_finished());

        let (sender, called) = mpsc::channel();
        let deferred = other.queue.submit_after(&[user_event], Barrier)?;
        deferred.on_completion(move |_, _| _ = sender.send(()))?;
        ze::signal(user_event.native()?);
        eventually("the other callback runs", || called.try_recv().is_ok());
        drop(resume);
        Ok(slow.wait()?)
    });
}
