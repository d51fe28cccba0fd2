//! Streams of commands, and points in them. Commands are numbered from 1 in each stream, and a
//! stream counts how many have been submitted and how many have completed.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Release};

use crate::diagnostic::error::Result;
use crate::diagnostic::kind::ObjectKind;
use crate::handle::id::Id;
use crate::handle::table::{INDEX_BITS, Ref, Table};

static STREAMS: Table<Counters> = Table::new(ObjectKind::Stream);

/// These go on counting when their slot is reused, so a [`SyncPoint`] outlives its stream.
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

    pub fn handle(self) -> u64 {
        self.0.id.handle()
    }

    /// The stream must be idle.
    pub fn close(self) -> Result {
        // No command retains a stream.
        STREAMS.remove(self.0.id, || Ok(()), |_| {})
    }

    pub(super) fn index(self) -> usize {
        self.0.id.index()
    }

    pub fn is_idle(self) -> bool {
        self.0.completed.load(Acquire) == self.0.submitted.load(Acquire)
    }

    /// The end of all that has been submitted.
    pub fn end(self) -> SyncPoint {
        SyncPoint(self.0.submitted.load(Acquire) << INDEX_BITS | self.index() as u64)
    }

    /// Counts one more command. Only the scheduler, under its lock, writes the counters.
    pub(super) fn count_submitted(self) -> SyncPoint {
        self.0
            .submitted
            .store(self.0.submitted.load(Acquire) + 1, Release);
        self.end()
    }

    /// Counts as complete all that is older than the oldest command left, if there is one.
    pub(super) fn complete_before(self, oldest: Option<SyncPoint>) {
        let serial = oldest.map_or(self.end().serial(), |end| end.serial() - 1);
        self.0.completed.store(serial, Release);
    }
}

/// The completion of one command and all before it in its stream. The high bits are the command's
/// serial number, and the low bits the index of the stream.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct SyncPoint(pub u64);

impl SyncPoint {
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

    pub fn is_reached(self) -> bool {
        match self.stream().and_then(|index| STREAMS.value_at(index)) {
            Some(stream) => stream.completed.load(Acquire) >= self.serial(),
            None => self == Self::REACHED,
        }
    }
}

/// A stream, with where and how urgently its commands run.
#[derive(Clone, Copy)]
pub struct StreamInfo {
    pub stream: Stream,
    pub context: Id,
    /// The index of the root device.
    pub device: usize,
    pub priority: Priority,
}

/// Orders ready streams when there are more of them than workers.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Priority {
    High,
    Normal,
    Low,
}
