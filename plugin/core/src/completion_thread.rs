//! The background thread that polls for completion when no caller is going to ask.
//!
//! It polls queues that have something to release or to submit, and events that have callbacks. It
//! has to poll, because Level Zero cannot wait for one of several events. It starts when it is
//! first needed, and sleeps without a timeout while it has nothing to watch.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::ops::Bound;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use parking_lot::{Condvar, Mutex};

use crate::fork::is_forked;

/// The pause between two polls starts at the first of these, and grows by an eighth each time. So
/// the delay with which the thread notices a completion is small beside the time that it took.
const SHORTEST_BACKOFF: Duration = Duration::from_micros(100);
pub(crate) const LONGEST_BACKOFF: Duration = Duration::from_millis(5);

/// Polls one object, and keeps it alive while it is watched.
pub(crate) type Poll = Arc<dyn Fn() + Send + Sync>;

#[derive(Clone, Copy)]
pub(crate) enum Watched {
    Queues,
    Events,
}

struct State {
    /// For each kind of [`Watched`], by the object's handle.
    watched: [BTreeMap<usize, Poll>; 2],
    thread: Option<JoinHandle<()>>,
    /// The length of the thread's present pause. It is `Duration::MAX` while nothing is watched.
    backoff: Duration,
    /// Something was added since the thread last polled.
    was_woken: bool,
    stopped: bool,
    exiting: bool,
}

static STATE: Mutex<State> = Mutex::new(State {
    watched: [BTreeMap::new(), BTreeMap::new()],
    thread: None,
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
    WATCHES_EVENTS.store(!state.watched[Watched::Events as usize].is_empty(), Relaxed);
    state.wake();
    state.thread.is_some()
}

/// The caller must have a reference of its own, so that the object is not destroyed under the lock.
pub(crate) fn unwatch(kind: Watched, handle: usize) {
    let mut state = STATE.lock();
    state.watched[kind as usize].remove(&handle);
    WATCHES_EVENTS.store(!state.watched[Watched::Events as usize].is_empty(), Relaxed);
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

/// Polls everything that is watched. Returns whether a queue is still watched.
pub(crate) fn poll_all() -> bool {
    poll_some(Watched::Queues, usize::MAX);
    poll_some(Watched::Events, usize::MAX);
    !STATE.lock().watched[Watched::Queues as usize].is_empty()
}

/// Call this after a wait. It runs the callbacks of a few other events that have completed too.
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
    let mut state = STATE.lock();
    while (state.thread.as_ref()).is_some_and(|thread| thread.thread().id() == me) {
        let backoff = match std::mem::take(&mut state.was_woken) {
            true => SHORTEST_BACKOFF,
            false if state.is_watching() => state.backoff.min(LONGEST_BACKOFF * 8 / 9) * 9 / 8,
            false => Duration::MAX,
        };
        state.backoff = backoff;
        if WAKE.wait_for(&mut state, backoff).timed_out() {
            drop(state);
            if std::panic::catch_unwind(poll_all).is_err() {
                tracing::error!("the completion thread panicked");
            }
            state = STATE.lock();
        }
    }
}

/// Ends the thread. No other starts until [`allow`], or ever if the process is `exiting`.
pub(crate) fn stop(exiting: bool) {
    let mut state = STATE.lock();
    state.stopped = true;
    state.exiting |= exiting;
    let thread = state.thread.take();
    drop(state);
    WAKE.notify_all();
    // A callback that tears down or exits may be running on the completion thread itself.
    if let Some(thread) = thread.filter(|_| !IS_COMPLETION_THREAD.get()) {
        _ = thread.join();
    }
}

/// No thread of ours may be inside a driver while that shuts down. A last poll submits the commands
/// that the thread would have submitted next.
pub(crate) fn stop_at_exit(loader: &zepi_loader::Loader) {
    extern "C" fn at_exit() {
        if !is_forked() {
            stop(true);
            poll_some(Watched::Queues, usize::MAX);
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
