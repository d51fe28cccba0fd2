//! Caches the Level Zero events of one stream, so that its commands can reuse them.
//!
//! Each stream has its own cache, so threads that have their own queues share no lock. An event
//! that is in use refers to its cache, which identifies its stream and context.

use std::ops::Deref;
use std::sync::Arc;

use parking_lot::Mutex;
use zepi_handles::{ObjectId, Ref};
use zepi_loader::{Event, EventKind, ListReference};

use crate::context::Context;
use crate::device::Device;
use crate::error::Result;

/// The most events that [`Shared::returned`] keeps. Further ones go to the context's pool.
const RETURNED_LIMIT: usize = 128;

/// Identifies a stream. A queue never gives two of its streams the same number.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct StreamId {
    pub queue: ObjectId,
    pub number: u32,
}

/// What the events of one stream have in common.
pub(crate) struct StreamInfo {
    /// Intel's driver writes into the list that signalled an event, when that event is first
    /// queried or reset. So the list must outlive the events; see `EventPool::put`.
    pub _list: Option<ListReference>,
    pub id: StreamId,
    pub device: Ref<Device>,
    pub context: Ref<Context>,
}

struct Shared {
    /// Events that are no longer in use. This is `None` once the stream is gone.
    returned: Mutex<Option<Entries>>,
    kind: EventKind,
    stream: StreamInfo,
}

/// An event with a reference to its cache. It keeps the reference while it is idle, so that taking
/// it from the cache changes no reference count.
struct Entry {
    event: Event,
    cache: Arc<Shared>,
}

#[allow(clippy::vec_box, reason = "a launch then moves one word")]
type Entries = Vec<Box<Entry>>;

impl Entry {
    #[cold]
    fn return_to_context(self) {
        (self.cache.stream.context.events).put(self.cache.kind, self.event);
    }
}

pub(crate) struct EventCache {
    /// Idle events that the stream can take without a lock.
    ready: Entries,
    shared: Arc<Shared>,
}

impl EventCache {
    pub fn new(stream: StreamInfo, kind: EventKind) -> Self {
        let returned = Mutex::new(Some(Entries::with_capacity(RETURNED_LIMIT)));
        Self {
            ready: Entries::with_capacity(RETURNED_LIMIT),
            shared: Arc::new(Shared {
                returned,
                kind,
                stream,
            }),
        }
    }

    /// Returns an event that a command can signal.
    #[inline(always)]
    pub fn take(&mut self) -> Result<PooledEvent> {
        let event = PooledEvent(Some(match self.ready.pop() {
            Some(entry) => entry,
            None => self.refill()?,
        }));
        if !self.shared.kind.counter_based {
            event.reset()?;
        }
        Ok(event)
    }

    #[inline(never)]
    fn refill(&mut self) -> Result<Box<Entry>> {
        if let Some(returned) = self.shared.returned.lock().as_mut() {
            std::mem::swap(&mut self.ready, returned);
        }
        if let Some(entry) = self.ready.pop() {
            return Ok(entry);
        }
        let cache = self.shared.clone();
        let event = cache.stream.context.events.take(cache.kind)?;
        Ok(Box::new(Entry { event, cache }))
    }
}

impl Drop for EventCache {
    /// Idle entries and `Shared` refer to each other, so this breaks the reference cycle.
    fn drop(&mut self) {
        let returned = self.shared.returned.lock().take();
        let idle = self.ready.drain(..).chain(returned.into_iter().flatten());
        idle.for_each(|entry| entry.return_to_context());
    }
}

/// A Level Zero event that is in use. Dropping it returns it to its cache.
pub(crate) struct PooledEvent(Option<Box<Entry>>);

impl PooledEvent {
    #[inline]
    fn entry(&self) -> &Entry {
        self.0.as_ref().expect("only the destructor takes it")
    }

    #[inline]
    pub fn stream(&self) -> &StreamInfo {
        &self.entry().cache.stream
    }
}

impl Deref for PooledEvent {
    type Target = Event;

    #[inline]
    fn deref(&self) -> &Event {
        &self.entry().event
    }
}

impl Drop for PooledEvent {
    #[inline]
    fn drop(&mut self) {
        let Some(entry) = self.0.take() else { return };
        let cache = entry.cache.clone();
        if let Some(returned) = cache.returned.lock().as_mut()
            && returned.len() < RETURNED_LIMIT
        {
            return returned.push(entry);
        }
        entry.return_to_context();
    }
}
