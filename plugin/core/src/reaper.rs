//! The thread that sees work through when no caller will ask about it again.
//!
//! It watches queues that hold something released, and events that have callbacks. It polls, since
//! Level Zero cannot wait on one of several events, and sleeps for good when it watches nothing.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::ops::Bound;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use zepi_handles::{Object, Ref};
use zepi_sync::yield_until;

use crate::error::report;
use crate::{Event, Queue};

const SHORTEST_NAP: Duration = Duration::from_micros(100);
const LONGEST_NAP: Duration = Duration::from_millis(5);
/// How much of the reaper's work a waiting thread does in passing.
const HELPING: usize = 32;

struct State {
    queues: BTreeMap<usize, Ref<Queue>>,
    events: BTreeMap<usize, Ref<Event>>,
    thread: Option<JoinHandle<()>>,
    /// The thread waits with no time limit.
    asleep: bool,
    /// Something was added since the thread's last pass.
    fresh: bool,
    stopped: bool,
}

static STATE: Mutex<State> = Mutex::new(State {
    queues: BTreeMap::new(),
    events: BTreeMap::new(),
    thread: None,
    asleep: false,
    fresh: false,
    stopped: false,
});
static WAKE: Condvar = Condvar::new();
/// Lets a wait skip the lock.
static WATCHING: AtomicBool = AtomicBool::new(false);
static EXITING: AtomicBool = AtomicBool::new(false);
/// Threads that have a watched queue in their hands.
static VISITORS: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    static VISITING: Cell<bool> = const { Cell::new(false) };
    static IS_REAPER: Cell<bool> = const { Cell::new(false) };
}

fn state() -> MutexGuard<'static, State> {
    STATE.lock().unwrap_or_else(PoisonError::into_inner)
}

impl State {
    fn is_watching(&self) -> bool {
        !(self.queues.is_empty() && self.events.is_empty())
    }

    fn rouse(&mut self) {
        WATCHING.store(true, Relaxed);
        self.fresh = true;
        if std::mem::take(&mut self.asleep) {
            WAKE.notify_all();
        }
        if self.thread.is_none() && !self.stopped {
            // With no thread, waits and submissions still do the work.
            self.thread = thread::Builder::new()
                .name("zepi-reaper".into())
                .spawn(run)
                .ok();
        }
    }
}

pub(crate) fn watch_queue(queue: &Ref<Queue>) {
    let mut state = state();
    state.queues.insert(queue.handle(), queue.clone());
    state.rouse();
}

/// The caller's own hold means that the queue is not destroyed here, under the lock.
pub(crate) fn forget_queue(queue: &Ref<Queue>) {
    let mut state = state();
    state.queues.remove(&queue.handle());
    WATCHING.store(state.is_watching(), Relaxed);
}

pub(crate) fn watch_event(event: &Ref<Event>) {
    let mut state = state();
    state.events.insert(event.handle(), event.clone());
    state.rouse();
}

pub(crate) fn forget_event(event: &Ref<Event>) {
    let mut state = state();
    state.events.remove(&event.handle());
    WATCHING.store(state.is_watching(), Relaxed);
}

fn next<T: Object>(watched: &BTreeMap<usize, Ref<T>>, cursor: &mut usize) -> Option<Ref<T>> {
    let (handle, object) = watched
        .range((Bound::Excluded(*cursor), Bound::Unbounded))
        .next()?;
    *cursor = *handle;
    Some(object.clone())
}

/// Marks a thread that may be about to drop the last hold on a queue.
struct Visit {
    nested: bool,
}

impl Visit {
    fn begin() -> Self {
        VISITORS.fetch_add(1, Acquire);
        Self {
            nested: VISITING.replace(true),
        }
    }
}

impl Drop for Visit {
    fn drop(&mut self) {
        VISITING.set(self.nested);
        VISITORS.fetch_sub(1, Release);
    }
}

fn visit(most: usize) {
    let mut cursor = 0;
    for _ in 0..most {
        let _visit = Visit::begin();
        let Some(queue) = next(&state().queues, &mut cursor) else {
            break;
        };
        report(Queue::poll(&queue));
    }
    let mut cursor = 0;
    for _ in 0..most {
        let Some(event) = next(&state().events, &mut cursor) else {
            break;
        };
        report(Event::is_complete(&event));
    }
}

/// Looks at everything watched. Says whether a queue is still watched.
pub(crate) fn pass() -> bool {
    visit(usize::MAX);
    !state().queues.is_empty()
}

/// Blocks in `wait_for` until that says yes.
///
/// What is awaited may hang on a callback. If no reaper is free to run that, this thread must.
#[inline]
pub(crate) fn wait(
    wait_for: impl Fn(Duration) -> zepi_loader::Result<bool>,
) -> zepi_loader::Result<()> {
    loop {
        let alone = WATCHING.load(Relaxed) && (IS_REAPER.get() || state().thread.is_none());
        if wait_for(if alone { LONGEST_NAP } else { Duration::MAX })? {
            return Ok(());
        }
        visit(usize::MAX);
    }
}

/// After a wait: so that what the wait has seen finish is let go by the time it returns.
#[inline]
pub(crate) fn help() {
    if WATCHING.load(Relaxed) {
        visit(HELPING);
    }
    let_pass_end();
}

/// Waits until no other thread is in the middle of letting go of a watched queue.
#[inline]
pub(crate) fn let_pass_end() {
    if VISITORS.load(Acquire) != 0 && !VISITING.get() {
        yield_until(|| VISITORS.load(Acquire) == 0);
    }
}

fn run() {
    IS_REAPER.set(true);
    let mut nap = SHORTEST_NAP;
    loop {
        let mut state = state();
        if state
            .thread
            .as_ref()
            .is_none_or(|thread| thread.thread().id() != thread::current().id())
        {
            return;
        }
        if !state.is_watching() && !state.fresh {
            state.asleep = true;
            drop(WAKE.wait(state));
            continue;
        }
        nap = if std::mem::take(&mut state.fresh) {
            SHORTEST_NAP
        } else {
            LONGEST_NAP.min(nap * 2)
        };
        drop(WAKE.wait_timeout(state, nap));
        if std::panic::catch_unwind(pass).is_err() {
            tracing::error!("the reaper panicked");
        }
    }
}

/// Ends the thread, and starts no other until [`allow`].
pub(crate) fn stop() {
    let mut state = state();
    state.stopped = true;
    let thread = state.thread.take();
    drop(state);
    WAKE.notify_all();
    // A callback on the reaper itself may be what tears down or exits.
    if let Some(thread) = thread.filter(|_| !IS_REAPER.get()) {
        _ = thread.join();
    }
}

pub(crate) fn stop_for_good() {
    EXITING.store(true, Relaxed);
    stop();
}

pub(crate) fn allow() {
    let mut state = state();
    state.stopped = EXITING.load(Relaxed);
    if state.is_watching() {
        state.rouse();
    }
}
