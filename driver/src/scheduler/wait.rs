//! Host waits. Every timeout is in nanoseconds: zero makes a query, and `u64::MAX` waits for ever.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::thread;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, MutexGuard};

use super::event::{EventState, Wait};
use super::flags::{self, SchedulerFlags, check_not_lost};
use super::spin::Spinner;
use super::state::FINISHED;
use super::stream::{Stream, SyncPoint};
use super::threads::{SCHEDULER, Scheduler, backoff, with_state, yield_lock};
use crate::diagnostic::error::{Error, Result};
use crate::driver;
use crate::handle::table::Ref;

/// A thread that waits for a GPU polls it without sleeping for this long.
const BUSY_POLLING: Duration = Duration::from_millis(5);

/// Waits for all that has been submitted to the stream so far.
pub fn for_stream(stream: Stream, timeout: u64) -> Result {
    for_point(stream.end(), timeout)
}

pub fn for_point(point: SyncPoint, timeout: u64) -> Result {
    until(Wait::Point(point), timeout)
}

pub fn for_event(event: Ref<EventState>, timeout: u64) -> Result {
    let wait = Wait::Event(event).capture();
    if wait.is_complete() {
        return check_not_lost();
    }
    if timeout == 0 {
        return until(wait, 0);
    }
    event.waiters.fetch_add(1, SeqCst);
    let outcome = until(wait, timeout);
    event.waiters.fetch_sub(1, SeqCst);
    outcome
}

/// Waits while `is_wanted` and some command is running. It demands no delayed work.
pub fn while_busy(is_wanted: impl Fn() -> bool) {
    static SPINNER: Spinner = Spinner::new();
    if delays_work() || !is_wanted() || SPINNER.spin(Duration::MAX, || !is_wanted()) {
        return;
    }
    let mut scheduler = SCHEDULER.lock();
    while is_wanted() && scheduler.state.running + scheduler.state.ready_count() > 0 {
        FINISHED.wait_for(&mut scheduler, Duration::from_millis(1));
    }
}

fn until(wait: Wait, timeout: u64) -> Result {
    let is_complete = wait.is_complete();
    // Asked second, because the commands that a lost device drops count as completed.
    check_not_lost()?;
    match timeout {
        _ if is_complete => Ok(()),
        0 => query(wait),
        _ => block(wait, timeout),
    }
}

fn delays_work() -> bool {
    flags::get().contains(SchedulerFlags::DELAYS)
}

fn query(wait: Wait) -> Result {
    if delays_work() {
        with_state(|state| {
            if state.policy.starts_on_poll() {
                state.demand(wait);
                state.propagate();
            }
        });
    } else if driver::has_device_queues() {
        poll_device(&mut SCHEDULER.lock(), wait, Duration::ZERO);
        if wait.is_complete() {
            return check_not_lost();
        }
    }
    Err(Error::NOT_READY)
}

fn block(wait: Wait, timeout: u64) -> Result {
    static SPINNER: Spinner = Spinner::new();
    let (start, limit) = (Instant::now(), Duration::from_nanos(timeout));
    if !delays_work() {
        if driver::has_device_queues() {
            let mut scheduler = SCHEDULER.lock();
            scheduler.state.note_waiter(wait);
            poll_device(&mut scheduler, wait, limit);
        }
        if wait.is_complete() || SPINNER.spin(limit, || wait.is_complete()) {
            return check_not_lost();
        }
    }
    let (mut scheduler, condvar) = (SCHEDULER.lock(), Arc::new(Condvar::new()));
    if delays_work() {
        scheduler.state.demand(wait);
        scheduler.state.propagate();
        scheduler.wake_threads();
    }
    if wait.is_complete() || check_not_lost().is_err() {
        return check_not_lost();
    }
    scheduler.state.sleepers.push((wait, condvar.clone()));
    scheduler.wake_threads();
    if timeout == u64::MAX {
        condvar.wait(&mut scheduler);
    } else if condvar
        .wait_until(&mut scheduler, start + limit)
        .timed_out()
    {
        (scheduler.state.sleepers).retain(|it| !Arc::ptr_eq(&it.1, &condvar));
        drop(scheduler);
        return until(wait, 0);
    }
    check_not_lost()
}

/// Polls the device queues until `wait` completes, all of them are empty, or `limit` has passed.
///
/// A thread does this even in a long wait, because being woken by the poller takes twice as long as
/// waking from its own sleep.
fn poll_device(scheduler: &mut MutexGuard<Scheduler>, wait: Wait, limit: Duration) {
    let start = Instant::now();
    scheduler.polling_waiters += 1;
    loop {
        scheduler.state.poll_for(wait);
        let (waited, is_idle) = (start.elapsed(), scheduler.state.submissions.is_empty());
        if wait.is_complete() || is_idle || check_not_lost().is_err() || waited >= limit {
            break;
        }
        if waited < BUSY_POLLING {
            scheduler.wake_threads();
            yield_lock(scheduler);
            continue;
        }
        scheduler.polling_waiters -= 1;
        scheduler.wake_threads();
        let time = backoff(waited).min(limit - waited);
        MutexGuard::unlocked(scheduler, || thread::sleep(time));
        scheduler.polling_waiters += 1;
    }
    scheduler.polling_waiters -= 1;
    scheduler.wake_threads();
}
