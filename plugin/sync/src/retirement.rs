//! Letting go of what finished commands held: once, outside the lock, and before a wait returns.

use std::collections::VecDeque;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::time::{Duration, Instant};

use crate::primitives::{AtomicUsize, thread};

/// Items that are each kept until the command with their serial is over. Serials never fall.
pub struct Pending<T>(VecDeque<(u64, T)>);

impl<T> Pending<T> {
    pub fn with_capacity(capacity: usize) -> Self {
        Self(VecDeque::with_capacity(capacity))
    }

    /// Takes out the oldest item, if it is of a command up to `completed`.
    #[inline]
    pub fn take_through(&mut self, completed: u64) -> Option<T> {
        self.0.front().filter(|(serial, _)| *serial <= completed)?;
        self.0.pop_front().map(|(_, item)| item)
    }
}

impl<T> Deref for Pending<T> {
    type Target = VecDeque<(u64, T)>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl<T> DerefMut for Pending<T> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.0
    }
}

/// Counts the threads that have taken items out of a ledger and not yet dropped them.
#[derive(Default)]
pub struct Retirement(AtomicUsize);

impl Retirement {
    /// Empties a locked ledger of what is due, a batch at a time.
    ///
    /// `take` fills the batch and says whether that was all; `let_go` empties it, unlocked.
    #[inline]
    pub fn run<Guard, Batch: Default>(
        &self,
        mut ledger: Guard,
        relock: impl Fn() -> Guard,
        take: impl Fn(&mut Guard, &mut Batch) -> bool,
        let_go: impl Fn(&mut Batch),
    ) {
        // Counted under the lock, so that whoever finds the items gone also finds the count.
        self.0.fetch_add(1, Relaxed);
        let mut batch = Batch::default();
        loop {
            let all = take(&mut ledger, &mut batch);
            drop(ledger);
            let_go(&mut batch);
            if all {
                break;
            }
            ledger = relock();
        }
        self.0.fetch_sub(1, Release);
    }

    /// After one's own [`Self::run`]: waits for items that other threads took first.
    #[inline]
    pub fn let_end(&self) {
        if self.0.load(Acquire) != 0 {
            yield_until(|| self.0.load(Acquire) == 0);
        }
    }
}

/// Waits for another thread's destructors. These can reach a caller's code, hence the limit.
#[cold]
pub fn yield_until(done: impl Fn() -> bool) {
    let start = Instant::now();
    for round in 0.. {
        if done() || (!cfg!(test) && start.elapsed() > Duration::from_millis(250)) {
            break;
        }
        if cfg!(test) || round < 100 {
            thread::yield_now();
        } else {
            std::thread::sleep(Duration::from_micros(100));
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

    use loom::sync::atomic::{AtomicU64, AtomicUsize};
    use loom::sync::{Arc, Mutex};
    use loom::thread;

    use super::{Pending, Retirement};

    struct Queue {
        /// How far the device has got.
        completed: AtomicU64,
        ledger: Mutex<Pending<u64>>,
        retirement: Retirement,
        drops: [AtomicUsize; 3],
    }

    impl Queue {
        fn with_two_commands() -> Arc<Self> {
            let mut ledger = Pending::with_capacity(3);
            ledger.extend([(1, 1), (2, 2)]);
            let (completed, ledger) = (AtomicU64::new(0), Mutex::new(ledger));
            Arc::new(Self {
                completed,
                ledger,
                retirement: Retirement::default(),
                drops: Default::default(),
            })
        }

        /// Batches of one, so that the lock is also let go between them.
        fn poll(&self) {
            let completed = self.completed.load(Acquire);
            let lock = || self.ledger.lock().unwrap();
            self.retirement.run(
                lock(),
                lock,
                |ledger, batch: &mut Vec<u64>| {
                    batch.extend(ledger.take_through(completed));
                    batch.is_empty()
                },
                |batch| {
                    for serial in batch.drain(..) {
                        assert!(serial <= completed, "let go too early");
                        // A destructor may come back for the lock.
                        drop(lock());
                        self.drops[serial as usize - 1].fetch_add(1, Relaxed);
                    }
                },
            );
        }

        fn wait(&self, serial: u64) {
            self.completed.store(serial, Release);
            self.poll();
            self.retirement.let_end();
        }

        fn drops(&self) -> [usize; 3] {
            [0, 1, 2].map(|index| self.drops[index].load(Relaxed))
        }
    }

    #[test]
    fn a_wait_returns_with_its_commands_let_go_once_whoever_retired_them() {
        let mut model = loom::model::Builder::new();
        model.preemption_bound = Some(4);
        model.check(|| {
            let queue = Queue::with_two_commands();
            let shared = queue.clone();
            let submitter = thread::spawn(move || {
                shared.poll();
                shared.ledger.lock().unwrap().push_back((3, 3));
            });
            queue.wait(2);
            assert_eq!(queue.drops(), [1, 1, 0]);
            submitter.join().unwrap();
            queue.wait(3);
            assert_eq!(queue.drops(), [1, 1, 1]);
        });
    }
}
