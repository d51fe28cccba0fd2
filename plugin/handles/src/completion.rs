//! An event's callbacks: each runs once, with no lock held, and before a wait on the event returns.

use std::sync::PoisonError;

use crate::primitives::thread::{self, ThreadId};
use crate::primitives::{Condvar, Mutex, MutexGuard};

type Callback<T> = Box<dyn FnOnce(&T) + Send>;

/// The callbacks of one event, which are given its outcome `T`.
///
/// A thread that sees the event complete calls [`Self::run`], and one that waited then calls
/// [`Self::wait`]. A thread that adds a callback must query the event afterwards, since it may have
/// completed already.
pub struct Completion<T> {
    state: Mutex<State<T>>,
    ended: Condvar,
}

struct State<T> {
    waiting: Vec<Callback<T>>,
    runners: Vec<ThreadId>,
}

impl<T> Default for Completion<T> {
    fn default() -> Self {
        Self {
            state: Mutex::new(State {
                waiting: Vec::new(),
                runners: Vec::new(),
            }),
            ended: Condvar::new(),
        }
    }
}

impl<T> Completion<T> {
    fn state(&self) -> MutexGuard<'_, State<T>> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// `added` runs under the lock, so it is ordered with `taken` of [`Self::run`].
    pub fn add(&self, callback: impl FnOnce(&T) + Send + 'static, added: impl FnOnce()) {
        let mut state = self.state();
        state.waiting.push(Box::new(callback));
        added();
    }

    /// Runs the callbacks that no other thread has taken. If there are any, it first calls `taken`
    /// under the lock.
    pub fn run(&self, outcome: &T, taken: impl FnOnce()) {
        let mut state = self.state();
        let due = std::mem::take(&mut state.waiting);
        if due.is_empty() {
            return;
        }
        taken();
        let me = thread::current().id();
        state.runners.push(me);
        drop(state);
        due.into_iter().for_each(|callback| callback(outcome));
        let mut state = self.state();
        if let Some(index) = state.runners.iter().position(|runner| *runner == me) {
            state.runners.swap_remove(index);
        }
        self.ended.notify_all();
    }

    /// Waits for callbacks that another thread is running. A callback may wait on its own event.
    pub fn wait(&self) {
        let mut state = self.state();
        while !state.runners.is_empty() && !state.runners.contains(&thread::current().id()) {
            state = self
                .ended
                .wait(state)
                .unwrap_or_else(PoisonError::into_inner);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::Ordering::{Relaxed, SeqCst};

    use loom::sync::Arc;
    use loom::sync::atomic::{AtomicBool, AtomicUsize};
    use loom::thread;

    use super::Completion;

    #[derive(Default)]
    struct Event {
        signalled: AtomicBool,
        callbacks: Completion<()>,
        runs: AtomicUsize,
    }

    impl Event {
        fn poll(&self) {
            if self.signalled.load(SeqCst) {
                self.callbacks.run(&(), || {});
            }
        }

        fn finish_and_wait(&self) {
            self.signalled.store(true, SeqCst);
            self.poll();
            self.callbacks.wait();
        }
    }

    /// The callback calls back in, as it may.
    fn add(event: &Arc<Event>) {
        let held = event.clone();
        let callback = move |_: &()| {
            held.finish_and_wait();
            held.runs.fetch_add(1, Relaxed);
        };
        event.callbacks.add(callback, || {});
        event.poll();
    }

    #[test]
    fn a_callback_has_run_once_when_a_wait_returns_whoever_ran_it() {
        loom::model(|| {
            let event = Arc::new(Event::default());
            add(&event);
            let polled = event.clone();
            let completion_thread = thread::spawn(move || polled.poll());
            event.finish_and_wait();
            assert_eq!(event.runs.load(Relaxed), 1);
            completion_thread.join().unwrap();
            assert_eq!(event.runs.load(Relaxed), 1);
        });
    }

    #[test]
    fn a_callback_added_as_the_event_completes_is_not_lost() {
        loom::model(|| {
            let event = Arc::new(Event::default());
            let awaited = event.clone();
            let waiter = thread::spawn(move || awaited.finish_and_wait());
            add(&event);
            waiter.join().unwrap();
            assert_eq!(event.runs.load(Relaxed), 1);
        });
    }
}
