//! The scheduler's lock, and its threads. Each starts when it is first needed.
//!
//! | Thread | Job |
//! |---|---|
//! | Workers | Run ready commands on the backend, one at a time each |
//! | Poller | Completes commands in device queues while no host thread is waiting for them |
//! | Timer | Starts delayed work in the end, for a program that waits without calling the driver |
//!
//! Whoever changes the [`State`] calls [`Scheduler::wake_threads`] before it releases the lock.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::LazyLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex, MutexGuard};

use super::spin::Spinner;
use super::state::{Job, State};
use crate::backend::host;
use crate::backend::interface::{DeviceError, run_work};
use crate::diagnostic::error::Result;
use crate::driver;

/// This many streams can run at once. A long kernel delays others only past this.
const MAX_WORKERS: usize = 32;
/// A kernel's private memory may live on a worker's stack.
const WORKER_STACK: usize = 64 << 20;
/// While something is blocked on it, the poller spins for this long after the last completion.
const POLLER_SPIN: Duration = Duration::from_micros(200);
const MIN_BACKOFF: Duration = Duration::from_micros(20);
/// Also the poller's period while nothing is blocked on it.
const MAX_BACKOFF: Duration = Duration::from_millis(1);
/// After this many periods with nothing to poll, the poller sleeps until it is woken. Until then,
/// a submission need not pay for waking it.
const IDLE_PERIODS: u32 = 100;

pub static SCHEDULER: LazyLock<Mutex<Scheduler>> = LazyLock::new(Mutex::default);
static WORK_ARRIVED: Condvar = Condvar::new();
/// Lets a spinning worker see work arrive without taking the lock.
static HAS_WORK: AtomicBool = AtomicBool::new(false);
static POLLER_NEEDED: Condvar = Condvar::new();

#[derive(Clone, Copy, Default)]
enum PollerState {
    #[default]
    Unstarted,
    Asleep,
    /// It polls once in [`MAX_BACKOFF`].
    Periodic,
    /// It polls as often as it can.
    Active,
}

#[derive(Default)]
pub struct Scheduler {
    pub state: State,
    workers: usize,
    sleeping_workers: usize,
    busy_workers: usize,
    poller: PollerState,
    /// Host threads that are polling device queues for their own waits.
    pub polling_waiters: usize,
    /// Delayed work starts after at least half of this, and at most all of it.
    pub max_delay: Duration,
    has_timer: bool,
}

/// Changes the state under the lock, and wakes the threads that the change has made work for.
pub fn with_state(change: impl FnOnce(&mut State)) {
    let mut scheduler = SCHEDULER.lock();
    change(&mut scheduler.state);
    scheduler.wake_threads();
}

fn spawn(name: &str, stack: usize, body: fn()) -> Result<(), DeviceError> {
    let builder = thread::Builder::new().name(name.into()).stack_size(stack);
    let outcome = builder.spawn(body).map(drop);
    outcome.map_err(|problem| format!("no thread could be started: {problem}").into())
}

impl Scheduler {
    pub fn wake_threads(&mut self) {
        self.wake_workers();
        self.wake_poller();
    }

    /// Makes sure that a worker is on its way for each ready stream.
    fn wake_workers(&mut self) {
        let ready = self.state.ready_count();
        HAS_WORK.store(ready > 0, Relaxed);
        while ready > self.workers - self.sleeping_workers - self.busy_workers {
            if self.sleeping_workers > 0 {
                WORK_ARRIVED.notify_one();
                self.sleeping_workers -= 1;
            } else if self.workers == MAX_WORKERS {
                return;
            } else if let Err(error) = spawn("zepi-worker", WORKER_STACK, run_worker) {
                if self.workers == 0 {
                    self.state.note_error(error);
                    self.state.propagate();
                }
                return;
            } else {
                self.workers += 1;
            }
        }
    }

    fn is_blocked_on_poller(&self) -> bool {
        !self.state.submissions.is_empty()
            && self.polling_waiters == 0
            && self.state.needs_polling()
    }

    /// Makes sure that every device queue will be polled, and soon if something is blocked on it.
    fn wake_poller(&mut self) {
        match self.poller {
            _ if self.state.submissions.is_empty() => return,
            PollerState::Active => return,
            PollerState::Periodic if !self.is_blocked_on_poller() => return,
            PollerState::Periodic | PollerState::Asleep => _ = POLLER_NEEDED.notify_one(),
            PollerState::Unstarted => {
                if let Err(error) = spawn("zepi-poller", 2 << 20, run_poller) {
                    return self.state.note_error(error);
                }
            }
        }
        self.poller = PollerState::Active;
    }

    /// Starts the timer if the schedule delays work. The timer ends when no command is left.
    pub fn start_timer(&mut self) {
        if !self.state.policy.is_eager() && !self.has_timer {
            self.has_timer = spawn("zepi-timer", 2 << 20, run_timer).is_ok();
            if !self.has_timer {
                self.state.stop_delaying();
            }
        }
    }
}

fn run_worker() {
    static SPINNER: Spinner = Spinner::new();
    let (mut scheduler, mut has_spun) = (SCHEDULER.lock(), false);
    loop {
        if let Some(job) = scheduler.state.take_job() {
            scheduler.busy_workers += 1;
            scheduler.wake_workers();
            let info = job.info;
            let outcome = MutexGuard::unlocked(&mut scheduler, || {
                let outcome = catch_unwind(AssertUnwindSafe(|| run_job(job)));
                outcome.unwrap_or_else(|_| Err("the backend panicked".into()))
            });
            scheduler.state.finish_job(info, outcome);
            scheduler.busy_workers -= 1;
            scheduler.wake_threads();
            has_spun = false;
            continue;
        }
        HAS_WORK.store(false, Relaxed);
        if std::mem::replace(&mut has_spun, true) {
            scheduler.sleeping_workers += 1;
            WORK_ARRIVED.wait(&mut scheduler);
        } else {
            let has_work = || HAS_WORK.load(Relaxed);
            MutexGuard::unlocked(&mut scheduler, || SPINNER.spin(Duration::MAX, has_work));
        }
    }
}

/// Returns the job's start and end, or zeros if its event has no timestamps.
fn run_job(job: Job) -> Result<[u64; 2], DeviceError> {
    let backend = &driver::get().map_err(|_| "there is no backend")?.backend;
    let time = || if job.is_timed { host::now() } else { 0 };
    let (start, mut outcome) = (time(), Ok(()));
    // SAFETY: the command stays pending until after this returns, and `Command::set_action`
    // requires its memory to be valid for that long.
    let mut run = || unsafe {
        outcome = match &job.runner {
            Some(runner) => runner.run(&**backend, job.info.device, &job.work, job.origin.as_ref()),
            None => run_work(&**backend, job.info.device, &job.work),
        }
    };
    match &job.observer {
        Some(observer) => observer.around(Some(&job.work), job.origin.as_ref(), &mut run),
        None => run(),
    }
    outcome.map(|()| [start, time()])
}

/// It has to poll, since CUDA cannot wait for the first of several streams.
fn run_poller() {
    let mut scheduler = SCHEDULER.lock();
    let (mut idle_periods, mut seen, mut since) = (0, 0, Instant::now());
    loop {
        // While other threads complete commands, polling too would only get in their way.
        let is_useful = seen == scheduler.state.completions || scheduler.state.needs_polling();
        if is_useful && scheduler.polling_waiters == 0 {
            scheduler.state.poll_all();
            scheduler.wake_workers();
        }
        idle_periods += 1;
        if seen != scheduler.state.completions {
            (seen, since, idle_periods) = (scheduler.state.completions, Instant::now(), 0);
        } else if !scheduler.state.submissions.is_empty() {
            idle_periods = 0;
        }
        if scheduler.is_blocked_on_poller() {
            scheduler.poller = PollerState::Active;
            match since.elapsed() {
                quiet if quiet < POLLER_SPIN => yield_lock(&mut scheduler),
                quiet => _ = POLLER_NEEDED.wait_for(&mut scheduler, backoff(quiet)),
            }
            continue;
        }
        if idle_periods < IDLE_PERIODS {
            scheduler.poller = PollerState::Periodic;
            POLLER_NEEDED.wait_for(&mut scheduler, MAX_BACKOFF);
        } else {
            (scheduler.poller, idle_periods) = (PollerState::Asleep, 0);
            POLLER_NEEDED.wait(&mut scheduler);
        }
        since = Instant::now();
    }
}

/// Lets other threads take the lock between two polls.
pub fn yield_lock(scheduler: &mut MutexGuard<Scheduler>) {
    MutexGuard::unlocked_fair(scheduler, || (0..4).for_each(|_| std::hint::spin_loop()));
}

/// How long to sleep between two polls, after polling in vain for `waited`.
pub fn backoff(waited: Duration) -> Duration {
    (waited / 256).clamp(MIN_BACKOFF, MAX_BACKOFF)
}

fn run_timer() {
    let mut scheduler = SCHEDULER.lock();
    let period = scheduler.max_delay / 2;
    while scheduler.has_timer {
        MutexGuard::unlocked(&mut scheduler, || thread::sleep(period));
        scheduler.has_timer = scheduler.state.age();
        scheduler.wake_threads();
    }
}
