//! A long wait sleeps, and uses almost no processor time.

use std::mem::MaybeUninit;
use std::thread;
use std::time::Duration;

use crate::prelude::*;

const LONG_WAIT: Duration = Duration::from_secs(1);

/// The processor time that all threads of the process have used so far.
fn cpu_time() -> Duration {
    let mut time = MaybeUninit::uninit();
    // SAFETY: a call that succeeds fills in the time.
    let time = unsafe {
        let status = libc::clock_gettime(libc::CLOCK_PROCESS_CPUTIME_ID, time.as_mut_ptr());
        assert_eq!(status, 0);
        time.assume_init()
    };
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

#[test]
fn long_waits_take_next_to_no_processor_time() {
    run(null().on_each_path(), |harness| {
        let fixture = harness.fixture()?;
        let (kernel, buffer) = (fixture.kernel(c"nothing")?, fixture.context.buffer(64)?);
        let (queues, mut waiters) = ([fixture.queue, fixture.out_of_order()?], Vec::new());
        driver::pause();
        let before = cpu_time();
        for queue in queues {
            let event = queue.submit(kernel.over(1))?;
            waiters.extend([
                thread::spawn(move || event.wait()),
                thread::spawn(move || queue.finish()),
                thread::spawn(move || queue.run(Read(Ptr::zeroed(64), buffer.at(0), 64))),
            ]);
        }
        // A queue that is released with work in flight is left to the plugin's own thread.
        let released = fixture.in_order()?;
        released.post(kernel.over(1))?;
        released.release()?;

        thread::sleep(LONG_WAIT);
        let taken = cpu_time() - before;
        assert!(waiters.iter().all(|waiter| !waiter.is_finished()));
        driver::resume();
        for waiter in waiters {
            waiter.join().unwrap()?;
        }
        assert!(taken < LONG_WAIT / 20, "the process took {taken:?}");
        Ok(())
    });
}
