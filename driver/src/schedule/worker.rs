//! The threads that hand ready work to the engine. They start on need and sleep when idle.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use parking_lot::{Condvar, MutexGuard};

use super::spin::Spinner;
use super::state::{Job, State};
use super::{STATE, check_not_lost};
use crate::check::{self, guard, origin::Appended};
use crate::engine::{self, Lane, Mishap};
use crate::error::{misuse, say};
use crate::object::driver;
use crate::profile::cache;

/// So many streams can run at once. A long kernel delays others only past this.
const MAX_WORKERS: usize = 32;
/// A kernel's private memory may live on a worker's stack.
const STACK_SIZE: usize = 64 << 20;
/// At exit: how long ready work may go on, and then how long the commands still running may take.
const EXIT_PATIENCE: [Duration; 2] = [Duration::from_secs(2), Duration::from_secs(10)];

static SPINNER: Spinner = Spinner::new();
static WORK_ARRIVED: Condvar = Condvar::new();
/// Lets a spinning worker see work arrive without taking the lock.
static HAS_WORK: AtomicBool = AtomicBool::new(false);
pub static FINISHED: Condvar = Condvar::new();

pub struct Pool {
    workers: usize,
    asleep: usize,
    busy: usize,
    /// Those that no thread is using.
    lanes: Vec<Box<dyn Lane>>,
}

impl Pool {
    pub const fn new() -> Self {
        Self {
            workers: 0,
            asleep: 0,
            busy: 0,
            lanes: Vec::new(),
        }
    }
}

/// Sees to it that each ready stream has a worker on its way.
pub fn recruit(state: &mut State) {
    let ready = state.ready_count();
    HAS_WORK.store(ready > 0, Relaxed);
    while ready > state.pool.workers - state.pool.asleep - state.pool.busy {
        if state.pool.asleep > 0 {
            if !WORK_ARRIVED.notify_one() {
                // A doze has just ended, and that worker recruits in its turn.
                break;
            }
            state.pool.asleep -= 1;
        } else if state.pool.workers == MAX_WORKERS {
            break;
        } else {
            let thread = std::thread::Builder::new()
                .name("zepi-worker".into())
                .stack_size(STACK_SIZE);
            if let Err(problem) = thread.spawn(serve) {
                if state.pool.workers == 0 {
                    let text = format!("no thread could be started: {problem}");
                    fail(state, &text.into());
                }
                break;
            }
            state.pool.workers += 1;
        }
    }
}

/// Says why the device is about to be lost. `suspects` are the commands that it was running.
pub fn report(mishap: &Mishap, suspects: Vec<Arc<Appended>>) {
    let text = &mishap.text;
    if check_not_lost().is_err() {
        return;
    }
    if mishap.is_bad_access && check::enabled() {
        let mut error = misuse!(
            Overrun,
            ZE_RESULT_ERROR_DEVICE_LOST,
            "the device used an address that it cannot reach ({text})"
        );
        if let Some(detail) = &mut error.detail {
            (detail.site, detail.commands) = (None, suspects);
        }
        check::warn("memory fault", error);
    }
    say(&format!("the device is lost: {text}"));
}

fn fail(state: &mut State, mishap: &Mishap) {
    report(mishap, state.running_commands());
    state.lose_device();
}

fn serve() {
    let mut state = STATE.lock();
    let mut has_spun = false;
    loop {
        if let Some(job) = state.take_job() {
            state.pool.busy += 1;
            recruit(&mut state);
            perform(&mut state, job);
            state.pool.busy -= 1;
            has_spun = false;
            continue;
        }
        HAS_WORK.store(false, Relaxed);
        if has_spun || state.habit.holds() {
            rest(&mut state);
        } else {
            MutexGuard::unlocked(&mut state, || {
                SPINNER.spin(Duration::MAX, || HAS_WORK.load(Relaxed))
            });
            has_spun = true;
        }
    }
}

fn rest(state: &mut MutexGuard<State>) {
    state.pool.asleep += 1;
    let Some(doze) = state.habit.next_doze() else {
        return WORK_ARRIVED.wait(state);
    };
    state.habit.has_dozer = true;
    let is_unrecruited = WORK_ARRIVED.wait_for(state, doze).timed_out();
    state.habit.has_dozer = false;
    if is_unrecruited {
        state.pool.asleep -= 1;
        if state.ready_count() > 0 {
            state.habit.end();
        }
    }
}

/// Runs a job on the calling thread, with the lock let go meanwhile.
pub fn perform(state: &mut MutexGuard<State>, job: Job) {
    let (route, mut lane) = (job.route, state.pool.lanes.pop());
    let outcome = MutexGuard::unlocked(state, || {
        let outcome = catch_unwind(AssertUnwindSafe(|| run(&mut lane, job)));
        outcome.unwrap_or_else(|_| Err("the engine panicked".into()))
    });
    state.pool.lanes.extend(lane);
    if let Err(problem) = &outcome {
        fail(state, problem);
    }
    state.finish_job(route, outcome.unwrap_or_default());
    FINISHED.notify_all();
    super::watcher::alert(state);
}

/// Returns the job's start and end, if they are wanted.
fn run(lane: &mut Option<Box<dyn Lane>>, job: Job) -> Result<[u64; 2], Mishap> {
    let lane = match lane {
        Some(lane) => lane,
        None => lane.insert(
            driver::get()
                .map_err(|_| "there is no engine")?
                .engine
                .open_lane()?,
        ),
    };
    let time = || if job.is_timed { engine::now() } else { 0 };
    let start = time();
    cache::run(job.submission, Some(&job.work), job.origin.as_ref(), || {
        // SAFETY: the pending command holds the driver's memory that the work names until after this
        // returns. For any other memory, the application promises the same.
        unsafe { lane.start(job.route.device, &job.work) }?;
        lane.finish()
    })?;
    Ok([start, time()])
}

/// Brings the engine to rest before the libraries below it are torn down.
///
/// Work that can run is given time to end, since a later destructor may wait for it. If that is not
/// enough, the rest is dropped and the device counts as lost.
pub extern "C" fn drain_at_exit() {
    // A forked child has no workers, and may have been left with the lock taken.
    if driver::is_in_first_process()
        && let Some(mut state) = STATE.try_lock_for(EXIT_PATIENCE[0])
    {
        state.stop_holding_back();
        recruit(&mut state);
        for patience in EXIT_PATIENCE {
            let is_busy = |state: &mut State| state.running + state.ready_count() > 0;
            if FINISHED
                .wait_while_for(&mut state, is_busy, patience)
                .timed_out()
            {
                state.lose_device();
            }
        }
    }
    if let Ok(driver) = driver::get() {
        if driver::is_in_first_process() {
            guard::examine_freed(&*driver.engine);
        }
        driver.engine.close();
    }
}
