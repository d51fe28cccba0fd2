//! An event's callbacks, which run once, with no lock held.

use std::sync::OnceLock;
use std::thread::{self, ThreadId};

use parking_lot::{Condvar, Mutex};
use zepi_handles::Ref;

use crate::{Event, Result, reaper};

type Callback = Box<dyn FnOnce(&Result<()>) + Send>;

/// Few events get a callback, so the rest carry only an empty pointer.
#[derive(Default)]
pub(super) struct Callbacks(OnceLock<Box<(Mutex<State>, Condvar)>>);

#[derive(Default)]
struct State {
    waiting: Vec<Callback>,
    runners: Vec<ThreadId>,
}

impl Callbacks {
    pub fn add(&self, event: &Ref<Event>, callback: Callback) {
        let mut state = self.0.get_or_init(Box::default).0.lock();
        state.waiting.push(callback);
        reaper::watch_event(event);
    }

    #[inline]
    pub fn run(&self, event: &Ref<Event>, outcome: &Result<()>) {
        let Some((state, ended)) = self.0.get().map(Box::as_ref) else {
            return;
        };
        let mut state = state.lock();
        let due = std::mem::take(&mut state.waiting);
        if due.is_empty() {
            return;
        }
        reaper::forget_event(event);
        let me = thread::current().id();
        state.runners.push(me);
        parking_lot::MutexGuard::unlocked(&mut state, || {
            due.into_iter().for_each(|callback| callback(outcome))
        });
        state.runners.retain(|runner| *runner != me);
        ended.notify_all();
    }

    /// Waits for callbacks that another thread is running. A callback may wait on its own event.
    #[inline]
    pub fn wait(&self) {
        if let Some((state, ended)) = self.0.get().map(Box::as_ref) {
            let me = thread::current().id();
            ended.wait_while(&mut state.lock(), |state| {
                !state.runners.is_empty() && !state.runners.contains(&me)
            });
        }
    }
}
