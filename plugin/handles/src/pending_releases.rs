//! Makes sure that the resources of a completed command are released before a wait for it returns.
//!
//! A thread takes the data of completed commands out of a queue under the queue's lock, and drops
//! it after unlocking. Another thread that waits for the same command then finds the queue empty
//! too early. So each thread registers here while it drops, and the waiter waits for it.

use std::sync::PoisonError;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use crate::primitives::{AtomicUsize, Condvar, Mutex, MutexGuard};

/// The threads that are releasing resources of one queue's commands.
#[derive(Default)]
pub struct PendingReleases {
    state: Mutex<State>,
    /// The length of `State::active`, which lets a waiter skip the lock.
    active: AtomicUsize,
    ended: Condvar,
}

#[derive(Default)]
struct State {
    /// Releases are numbered as they begin, so that a waiter can ignore later ones.
    next_number: u64,
    active: Vec<u64>,
    waiters: usize,
}

/// Ends a release when it is dropped, also by a panic.
pub struct ReleaseGuard<'a> {
    pending_releases: &'a PendingReleases,
    number: u64,
}

impl PendingReleases {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Call this under the queue's lock, and drop the guard after the data that was taken out.
    pub fn begin_release(&self) -> ReleaseGuard<'_> {
        let mut state = self.state();
        let number = state.next_number;
        state.next_number += 1;
        state.active.push(number);
        self.active.store(state.active.len(), Relaxed);
        ReleaseGuard {
            pending_releases: self,
            number,
        }
    }

    pub fn is_releasing(&self) -> bool {
        self.active.load(Acquire) != 0
    }

    /// Waits for the releases that have begun. The caller must have no [`ReleaseGuard`].
    pub fn wait_for_cleanup(&self) {
        if !self.is_releasing() {
            return;
        }
        let mut state = self.state();
        let later = state.next_number;
        state.waiters += 1;
        while state.active.iter().any(|number| *number < later) {
            state = (self.ended.wait(state)).unwrap_or_else(PoisonError::into_inner);
        }
        state.waiters -= 1;
    }
}

impl Drop for ReleaseGuard<'_> {
    fn drop(&mut self) {
        let mut state = self.pending_releases.state();
        state.active.retain(|number| *number != self.number);
        self.pending_releases
            .active
            .store(state.active.len(), Release);
        if state.waiters > 0 {
            self.pending_releases.ended.notify_all();
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::VecDeque;
    use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

    use loom::sync::atomic::AtomicUsize;
    use loom::sync::{Arc, Mutex};
    use loom::thread;

    use super::PendingReleases;

    #[derive(Default)]
    struct Queue {
        /// How many commands the device has completed.
        completed: AtomicUsize,
        in_flight: Mutex<VecDeque<usize>>,
        pending_releases: PendingReleases,
        releases: [AtomicUsize; 3],
    }

    impl Queue {
        /// Takes out one command at a time, so that other threads can get the lock in between.
        fn poll(&self) {
            let completed = self.completed.load(Acquire);
            let mut in_flight = self.in_flight.lock().unwrap();
            let _guard = self.pending_releases.begin_release();
            while let Some(&command) = in_flight.front().filter(|it| **it < completed) {
                in_flight.pop_front();
                drop(in_flight);
                self.releases[command].fetch_add(1, Relaxed);
                in_flight = self.in_flight.lock().unwrap();
            }
            drop(in_flight);
        }

        fn wait(&self, count: usize) -> [usize; 3] {
            self.completed.store(count, Release);
            self.poll();
            self.pending_releases.wait_for_cleanup();
            [0, 1, 2].map(|command| self.releases[command].load(Relaxed))
        }
    }

    #[test]
    fn a_wait_returns_with_its_commands_released_once_whoever_retired_them() {
        let mut model = loom::model::Builder::new();
        model.preemption_bound = Some(3);
        model.check(|| {
            let queue = Arc::new(Queue::default());
            queue.in_flight.lock().unwrap().extend([0, 1]);
            let shared = queue.clone();
            let submitter = thread::spawn(move || {
                shared.poll();
                shared.in_flight.lock().unwrap().push_back(2);
            });
            assert_eq!(queue.wait(2), [1, 1, 0]);
            submitter.join().unwrap();
            assert_eq!(queue.wait(3), [1, 1, 1]);
        });
    }
}
