//! The background thread that polls for completion when no caller is going to ask.
//!
//! It polls queues that have something to release or to submit, and events that have callbacks. It
//! has to poll, because Level Zero cannot wait for one of several events. It starts when it is
//! first needed, and sleeps without a timeout while it has nothing to watch.
//!
//! Invariant: it never runs a caller's callback, since that may block. After each poll that leaves
//! callbacks due, it starts a thread that runs them and ends.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::io::Write;
use std::ops::Bound;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, OnceLock};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};

use crate::fork::is_forked;

/// The pause between two polls starts at the first of these, and grows by an eighth each time. So
/// the delay with which the thread notices a completion is small beside the time that it took.
const SHORTEST_BACKOFF: Duration = Duration::from_micros(100);
pub(crate) const LONGEST_BACKOFF: Duration = Duration::from_millis(5);

/// A pause is also at least this many times as long as the last poll, up to [`LONGEST_PAUSE`]. So the
/// thread takes a bounded share of a processor, however many objects it watches.
const PAUSE_FACTOR: u32 = 4;
const LONGEST_PAUSE: Duration = Duration::from_millis(50);

/// At exit, deferred commands are given up when none has been appended for this long.
const EXIT_TIMEOUT: Duration = Duration::from_secs(20);
/// How long teardown waits for the work of released queues. What is unfinished then stays alive.
const GRACE: Duration = Duration::from_secs(1);
static AWAITED_AT_EXIT: AtomicUsize = AtomicUsize::new(0);

/// Stands for a deferred command that waits only for devices, and so is appended before the process
/// exits.
pub(crate) struct AwaitedAtExit(());

impl AwaitedAtExit {
    pub fn new() -> Self {
        AWAITED_AT_EXIT.fetch_add(1, Relaxed);
        Self(())
    }
}

impl Drop for AwaitedAtExit {
    fn drop(&mut self) {
        AWAITED_AT_EXIT.fetch_sub(1, Relaxed);
    }
}

/// Polls one object, and keeps it alive while it is watched.
pub(crate) type Poll = Arc<dyn Fn() + Send + Sync>;

#[derive(Clone, Copy)]
pub(crate) enum Watched {
    Queues,
    Events,
    /// Events that have completed, and whose callbacks are due. Polling one runs them.
    Callbacks,
}

struct State {
    /// For each kind of [`Watched`], by the object's handle.
    watched: [BTreeMap<usize, Poll>; 3],
    thread: Option<JoinHandle<()>>,
    callback_threads: Vec<JoinHandle<()>>,
    /// The length of the thread's present pause. It is `Duration::MAX` while nothing is watched.
    backoff: Duration,
    /// Something was added since the thread last polled.
    was_woken: bool,
    stopped: bool,
    exiting: bool,
}

static STATE: Mutex<State> = Mutex::new(State {
    watched: [const { BTreeMap::new() }; 3],
    thread: None,
    callback_threads: Vec::new(),
    backoff: Duration::MAX,
    was_woken: false,
    stopped: false,
    exiting: false,
});
static WAKE: Condvar = Condvar::new();
/// Lets a wait skip the lock.
static WATCHES_EVENTS: AtomicBool = AtomicBool::new(false);

thread_local!(static IS_COMPLETION_THREAD: Cell<bool> = const { Cell::new(false) });

impl State {
    fn is_watching(&self) -> bool {
        self.watched.iter().any(|watched| !watched.is_empty())
    }

    fn update_watches_events(&self) {
        let [_, events, callbacks] = &self.watched;
        WATCHES_EVENTS.store(!(events.is_empty() && callbacks.is_empty()), Relaxed);
    }

    /// If no thread can be started, the next poll tries again.
    fn start_due_callbacks(&mut self) {
        self.callback_threads.retain(|thread| !thread.is_finished());
        if !self.watched[Watched::Callbacks as usize].is_empty() && !self.stopped {
            let builder = thread::Builder::new().name("zepi-callbacks".into());
            let thread = builder.spawn(|| poll_some(Watched::Callbacks, usize::MAX));
            self.callback_threads.extend(thread);
        }
    }

    fn wake(&mut self) {
        self.was_woken = true;
        if self.backoff > 2 * SHORTEST_BACKOFF {
            self.backoff = SHORTEST_BACKOFF;
            WAKE.notify_all();
        }
        if self.thread.is_none() && !self.stopped {
            // If there is no thread, waits and submissions still poll.
            let builder = thread::Builder::new().name("zepi-completion".into());
            self.thread = builder.spawn(run).ok();
        }
    }
}

/// Has the object with this handle polled soon, and then until [`unwatch`]. Returns whether there
/// is a thread to do that.
pub(crate) fn watch(kind: Watched, handle: usize, poll: impl FnOnce() -> Poll) -> bool {
    let mut state = STATE.lock();
    (state.watched[kind as usize].entry(handle)).or_insert_with(poll);
    state.update_watches_events();
    state.wake();
    state.thread.is_some()
}

/// Whether a poll may be the last, since the thread has been stopped.
pub(crate) fn is_stopped() -> bool {
    STATE.lock().stopped
}

/// The caller must have a reference of its own, so that the object is not destroyed under the lock.
pub(crate) fn unwatch(kind: Watched, handle: usize) {
    let mut state = STATE.lock();
    state.watched[kind as usize].remove(&handle);
    state.update_watches_events();
}

/// Polls up to `limit` watched objects of one kind, with no lock held.
fn poll_some(kind: Watched, limit: usize) {
    let mut cursor = 0;
    for _ in 0..limit {
        let state = STATE.lock();
        let later = (Bound::Excluded(cursor), Bound::Unbounded);
        let Some((handle, poll)) = state.watched[kind as usize].range(later).next() else {
            break;
        };
        let poll = poll.clone();
        cursor = *handle;
        drop(state);
        poll();
    }
}

fn poll_devices() {
    poll_some(Watched::Queues, usize::MAX);
    poll_some(Watched::Events, usize::MAX);
}

/// Does the work of the completion thread, and runs the callbacks that are due.
pub(crate) fn poll_all() {
    poll_devices();
    poll_some(Watched::Callbacks, usize::MAX);
}

/// Call this after a wait. It polls a few other events, for which deferred commands may be waiting.
#[inline]
pub(crate) fn poll_some_events() {
    if WATCHES_EVENTS.load(Relaxed) {
        poll_some(Watched::Events, 32);
    }
}

/// Calls `wait_for` with a timeout until it returns true.
///
/// What is awaited may depend on a callback. If the completion thread cannot run that, because it
/// was stopped or because it is the calling thread, the caller polls between short waits.
#[inline]
pub(crate) fn wait<E>(wait_for: impl Fn(Duration) -> Result<bool, E>) -> Result<(), E> {
    loop {
        let must_poll = WATCHES_EVENTS.load(Relaxed)
            && (IS_COMPLETION_THREAD.get() || STATE.lock().thread.is_none());
        if wait_for(if must_poll {
            LONGEST_BACKOFF
        } else {
            Duration::MAX
        })? {
            return Ok(());
        }
        poll_all();
    }
}

fn run() {
    IS_COMPLETION_THREAD.set(true);
    let me = thread::current().id();
    let mut poll_time = Duration::ZERO;
    let mut state = STATE.lock();
    while (state.thread.as_ref()).is_some_and(|thread| thread.thread().id() == me) {
        let backoff = match std::mem::take(&mut state.was_woken) {
            true => SHORTEST_BACKOFF,
            false if state.is_watching() => state.backoff.min(LONGEST_BACKOFF * 8 / 9) * 9 / 8,
            false => Duration::MAX,
        };
        state.backoff = backoff;
        let pause = backoff.max(LONGEST_PAUSE.min(poll_time * PAUSE_FACTOR));
        if WAKE.wait_for(&mut state, pause).timed_out() {
            drop(state);
            let start = Instant::now();
            if std::panic::catch_unwind(poll_devices).is_err() {
                tracing::error!("the completion thread panicked");
            }
            poll_time = start.elapsed();
            state = STATE.lock();
            state.start_due_callbacks();
        }
    }
}

/// Ends the thread. No other starts until [`allow`], or ever if the process is `exiting`.
pub(crate) fn stop(exiting: bool) {
    let mut state = STATE.lock();
    state.stopped = true;
    state.exiting |= exiting;
    let mut threads = std::mem::take(&mut state.callback_threads);
    threads.extend(state.thread.take());
    drop(state);
    WAKE.notify_all();
    // A callback that tears down or exits is running on one of these threads itself.
    threads.retain(|it| it.thread().id() != thread::current().id());
    threads.into_iter().for_each(|thread| _ = thread.join());
}

/// Submits the commands that the completion thread would have submitted.
fn submit_remaining_commands() {
    let (mut remaining, mut since) = (usize::MAX, Instant::now());
    while remaining > 0 {
        poll_devices();
        match AWAITED_AT_EXIT.load(Relaxed) {
            now if now < remaining => (remaining, since) = (now, Instant::now()),
            _ if since.elapsed() < EXIT_TIMEOUT => thread::sleep(SHORTEST_BACKOFF),
            _ => {
                let problem = format!(
                    "zepi: {remaining} command(s) were dropped at exit, because the work before \
                     them did not complete within {EXIT_TIMEOUT:?}\n"
                );
                _ = std::io::stderr().write_all(problem.as_bytes());
                return;
            }
        }
    }
}

/// Calls `poll` until no queue is watched, for at most [`GRACE`]. An exit spends that only once.
fn wait_for_watched_queues(poll: fn()) {
    static START_OF_EXIT: OnceLock<Instant> = OnceLock::new();
    let start = match STATE.lock().exiting {
        true => *START_OF_EXIT.get_or_init(Instant::now),
        false => Instant::now(),
    };
    loop {
        poll();
        if STATE.lock().watched[Watched::Queues as usize].is_empty() || start.elapsed() > GRACE {
            return;
        }
        thread::sleep(2 * SHORTEST_BACKOFF);
    }
}

/// Gives the work of released queues time to complete. The thread has been stopped.
pub(crate) fn finish_watching() {
    wait_for_watched_queues(poll_all);
}

/// No thread of ours may be inside a driver while that shuts down.
pub(crate) fn stop_at_exit(loader: &zepi_loader::Loader) {
    extern "C" fn at_exit() {
        if !is_forked() {
            stop(true);
            submit_remaining_commands();
            // If the program loaded Level Zero itself, teardown comes after the driver has shut down.
            wait_for_watched_queues(poll_devices);
        }
    }
    if !is_forked() {
        loader.at_exit(at_exit);
    }
}

/// Lets the thread start again after [`stop`].
pub(crate) fn allow() {
    let mut state = STATE.lock();
    state.stopped = state.exiting;
    if state.is_watching() {
        state.wake();
    }
}
