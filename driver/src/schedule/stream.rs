//! Streams of commands, and points in them.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Release};

use super::Condition;
use crate::error::Result;
use crate::handle::{INDEX_BITS, Kind, Ref, Table};

static STREAMS: Table<Counters> = Table::new(Kind::Stream);

/// These go on counting when their slot is reused, so a [`Point`] outlives its stream.
#[derive(Default)]
struct Counters {
    submitted: AtomicU64,
    completed: AtomicU64,
}

/// The commands of one immediate list or queue. They run one at a time.
#[derive(Clone, Copy)]
pub struct Stream(Ref<Counters>);

impl Stream {
    pub fn open() -> Result<Self> {
        STREAMS.insert(|_| {}).map(Self)
    }

    #[inline]
    pub fn find(handle: u64) -> Result<Self> {
        STREAMS.get(handle).map(Self)
    }

    pub fn handle(self) -> u64 {
        self.0.id.handle()
    }

    /// Waits for all that has been submitted so far.
    #[inline]
    pub fn synchronize(self, timeout: u64) -> Result {
        let end = self.end();
        if self.0.completed.load(Acquire) >= end.serial() {
            return super::check_not_lost();
        }
        super::wait(Condition::Point(end), timeout)
    }

    /// The stream must be idle.
    pub fn close(self) -> Result {
        STREAMS.remove(self.0.id, &self.0.id, |_| {})
    }

    pub(super) fn index(self) -> usize {
        self.0.id.index()
    }

    #[inline]
    pub fn is_idle(self) -> bool {
        self.0.completed.load(Acquire) == self.0.submitted.load(Acquire)
    }

    /// The end of all that has been submitted.
    pub fn end(self) -> Point {
        Point(self.0.submitted.load(Acquire) << INDEX_BITS | self.index() as u64)
    }

    /// Counts one more command. Only the scheduler, under its lock, writes the counters.
    pub(super) fn count_submitted(self) -> Point {
        self.0
            .submitted
            .store(self.0.submitted.load(Acquire) + 1, Release);
        self.end()
    }

    /// Counts as complete all that is older than the oldest command left, if there is one.
    pub(super) fn complete_before(self, oldest: Option<Point>) {
        let serial = oldest.map_or(self.end().serial(), |end| end.serial() - 1);
        self.0.completed.store(serial, Release);
    }
}

/// The completion of one command and all before it: its serial number, over its stream's index.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Point(pub u64);

impl Point {
    pub const REACHED: Self = Self(0);
    pub const NEVER: Self = Self(u64::MAX);

    pub(super) fn serial(self) -> u64 {
        self.0 >> INDEX_BITS
    }

    /// The index of its stream, if it lies in one.
    pub(super) fn stream(self) -> Option<usize> {
        (self != Self::REACHED && self != Self::NEVER)
            .then_some(self.0 as usize % (1 << INDEX_BITS))
    }

    #[inline]
    pub fn is_reached(self) -> bool {
        match self {
            Self::REACHED => true,
            Self::NEVER => false,
            Self(bits) => STREAMS
                .contents(bits as usize % (1 << INDEX_BITS))
                .is_some_and(|stream| stream.completed.load(Acquire) >= bits >> INDEX_BITS),
        }
    }
}
