//! Decides which launches of a queue are recorded in batches, and how many go into each.
//!
//! A batch costs the host a quarter of what its launches would cost one by one. But none of them
//! starts before the batch is submitted. So only a *burst* is batched: launches that follow each
//! other with no other command or wait between them. Its first launches are appended at once. After
//! that, while the device is busy, a batch may have the larger of:
//!
//! - half the launches that the device has yet to finish, so that it has work until the batch comes;
//! - a fortieth of a long burst so far. If kernels are shorter than their submission, the device idles
//!   in any case, and only the last batch ends later than it would have.
//!
//! If the host stops launching without a wait, the completion thread submits the batch.

use std::collections::VecDeque;
use std::mem::replace;

use zepi_loader::host_time;

use crate::event::cache::PooledEvent;
use crate::settings::BatchMode;

/// A smaller batch saves too little, and a larger one nothing more.
const SMALLEST: u32 = 4;
const LARGEST: u32 = 64;
/// The size of each batch in [`BatchMode::Always`].
const FORCED_SIZE: u32 = 5;
/// The number of launches that are appended at once before the next decision.
const DIRECT_RUN: u32 = 16;
/// It is odd, so that decisions do not always follow the queue's polls, after which a device may idle.
const LONGEST_DIRECT_RUN: u32 = 49;
/// The launches before a burst's first decision. A batch has to wake the completion thread.
const SHORTEST_WARM_UP: u32 = 2 * DIRECT_RUN;
const LONGEST_WARM_UP: u32 = 1 << 14;
/// From here on a burst is batched with no backlog, which would hide the waking of that thread.
const LONG_BURST: u32 = 512;
const SHARE_OF_BURST: u32 = 40;
/// The host must be able to fill a batch in this many nanoseconds.
const LONGEST_FILL: u64 = 200_000;
/// The nanoseconds by which a batch may be late before the completion thread submits it.
const SLACK: u64 = 30_000;

/// A burst is divided into *runs*: batches, and rows of launches that are appended at once.
pub(super) struct Batching {
    mode: BatchMode,
    /// The number of launches in the burst.
    burst: u32,
    /// The value of `burst` at which the present run ends.
    run_end: u32,
    /// The present run is a batch.
    is_batch: bool,
    warm_up: u32,
    /// The host's time and `burst` when the latest run began, and the nanoseconds for each launch
    /// in the run before it.
    run_start: (u64, u32),
    pace: u64,
    /// The values of `burst` when the completion thread last looked, and last found a batch overdue.
    last_seen: u32,
    last_overdue: u32,
    /// The end of each recent run, with an event that is signalled after it. Oldest first.
    run_ends: VecDeque<(u32, PooledEvent)>,
}

impl Batching {
    pub fn new(mode: BatchMode) -> Self {
        Self {
            mode,
            burst: 0,
            run_end: 0,
            is_batch: false,
            warm_up: SHORTEST_WARM_UP,
            run_start: (0, 0),
            pace: 0,
            last_seen: 0,
            last_overdue: 0,
            run_ends: VecDeque::new(),
        }
    }

    #[inline]
    pub fn is_on(&self) -> bool {
        self.mode != BatchMode::Off
    }

    pub fn turn_off(&mut self) {
        self.end_burst();
        self.mode = BatchMode::Off;
    }

    /// Whether the latest run is a batch. It may have been submitted.
    #[inline]
    pub fn is_batch(&self) -> bool {
        self.is_batch
    }

    /// Whether the next launch needs [`Self::begin_run`].
    #[inline]
    pub fn is_run_over(&self) -> bool {
        self.burst == self.run_end
    }

    /// Whether the next launch ends the run, and so needs [`Self::end_run`].
    #[inline]
    pub fn is_next_the_last(&self) -> bool {
        self.burst + 1 == self.run_end
    }

    #[inline]
    pub fn count_launch(&mut self) {
        self.burst += 1;
    }

    pub fn end_run(&mut self, signal: PooledEvent) {
        let is_enough = |(end, _): &(u32, _)| self.burst - end >= 2 * LARGEST;
        while self.run_ends.get(1).is_some_and(is_enough) {
            self.run_ends.pop_front();
        }
        self.run_ends.push_back((self.burst, signal));
    }

    #[inline]
    pub fn end_burst(&mut self) {
        if self.burst >= DIRECT_RUN || self.is_batch {
            self.run_ends.clear();
            self.last_overdue = 0;
            self.shorten_warm_up(64);
        }
        (self.burst, self.is_batch) = (0, false);
        self.run_end = u32::from(self.mode == BatchMode::On) * (self.warm_up - DIRECT_RUN);
    }

    fn shorten_warm_up(&mut self, divisor: u32) {
        self.warm_up = SHORTEST_WARM_UP.max(self.warm_up - self.warm_up / divisor);
    }

    /// Returns whether the next run is a batch. `open` opens one, and says whether it could.
    pub fn begin_run(&mut self, open: impl FnOnce() -> bool) -> bool {
        if self.burst > u32::MAX / 2 || self.burst == 0 {
            self.end_burst();
        }
        let (now, (then, launches)) = (host_time(), self.run_start);
        self.pace = (now - then) / u64::from(self.burst.saturating_sub(launches).max(1));
        self.run_start = (now, self.burst);
        let most = u64::from(LARGEST).min(LONGEST_FILL / self.pace.max(1)) as u32;
        let size = match self.mode {
            BatchMode::Always => FORCED_SIZE,
            _ if self.burst == 0 => return false,
            _ if self.burst < self.warm_up => 0,
            _ if most < SMALLEST => {
                self.end_burst();
                return false;
            }
            _ => self.unfinished().map_or(0, |unfinished| {
                let share = u32::from(self.burst >= LONG_BURST) * self.burst / SHARE_OF_BURST;
                (unfinished / 2).max(share).min(most)
            }),
        };
        self.is_batch = size >= SMALLEST && open();
        let direct = match self.burst < self.warm_up {
            true => DIRECT_RUN,
            false => (self.burst / 4).clamp(DIRECT_RUN, LONGEST_DIRECT_RUN),
        };
        self.run_end = self.burst + if self.is_batch { size } else { direct };
        if size == LARGEST {
            self.shorten_warm_up(16);
        }
        self.is_batch
    }

    /// Returns at least how many launches wait behind the one that the device is at, or `None` if it
    /// has finished the last run.
    fn unfinished(&mut self) -> Option<u32> {
        loop {
            let (end, event) = self.run_ends.front()?;
            // A query that finds an event unsignalled is slow, and this one could change nothing.
            let is_needless = *end == self.burst && self.burst < LONG_BURST;
            if is_needless || !event.appears_signalled() {
                return Some(self.burst - end);
            }
            self.run_ends.pop_front();
        }
    }

    /// For the completion thread: whether the host is taking too long to fill the batch. If so the
    /// run is over, and the caller submits the batch.
    ///
    /// The host may have stopped for good, or only have lost its processor to this very thread. If it
    /// is late so often that the device idles noticeably, later bursts must be longer to be batched.
    pub fn is_overdue(&mut self) -> bool {
        let (start, launches) = self.run_start;
        let pace = self.pace.min(LONGEST_FILL);
        let expected = pace * u64::from(self.burst - launches) * 5 / 4;
        let delay = (host_time() - start).saturating_sub(expected);
        if self.is_run_over() || delay <= SLACK {
            return false;
        }
        let on_time = self
            .burst
            .saturating_sub(replace(&mut self.last_overdue, self.burst));
        if delay * u64::from(SHARE_OF_BURST) > pace * u64::from(on_time)
            && self.unfinished().is_none()
        {
            self.warm_up = LONGEST_WARM_UP.min(4 * self.warm_up);
        }
        self.run_end = self.burst;
        true
    }

    /// For the completion thread: whether a batch is open, or a launch came since it last asked.
    pub fn is_active(&mut self) -> bool {
        let has_moved = replace(&mut self.last_seen, self.burst) != self.burst;
        self.is_batch && (has_moved || !self.is_run_over())
    }
}
