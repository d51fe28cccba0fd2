//! Caches the Level Zero events of one stream, so that its commands can reuse them.
//!
//! Each stream has its own cache, so threads that have their own queues share no lock. An event
//! that is in use refers to its cache, which identifies its stream and context.

use std::collections::VecDeque;
use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::Ordering::Acquire;
use std::sync::atomic::fence;

use zepi_handles::{ObjectId, Ref};
use zepi_loader::{Event, EventKind, ListReference};

use super::timing::Timing;
use crate::context::Context;
use crate::device::Device;
use crate::error::Result;

/// The most events that a cache has, beyond one for each unfinished command of its stream.
const SPARE_LIMIT: usize = 256;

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

/// A Level Zero event of a stream. It is in use while anything but the cache has a reference to it.
pub(crate) struct CachedEvent {
    /// Only the destructor takes it.
    event: Option<Event>,
    kind: EventKind,
    timing: Timing,
    stream: Arc<StreamInfo>,
}

pub(crate) type PooledEvent = Arc<CachedEvent>;

impl CachedEvent {
    #[inline]
    pub fn stream(&self) -> &StreamInfo {
        &self.stream
    }

    /// What is known of the times of the command that signals the event, if it has timestamps.
    #[inline]
    pub fn timing(&self) -> Option<&Timing> {
        self.kind.timestamps.then_some(&self.timing)
    }
}

impl Deref for CachedEvent {
    type Target = Event;

    #[inline]
    fn deref(&self) -> &Event {
        self.event.as_ref().expect("only the destructor takes it")
    }
}

impl Drop for CachedEvent {
    fn drop(&mut self) {
        if let Some(event) = self.event.take() {
            self.stream.context.events.put(self.kind, event);
        }
    }
}

pub(crate) struct EventCache {
    /// The events are taken in turn, so the next one is the most likely to be out of use.
    events: VecDeque<PooledEvent>,
    next: usize,
    kind: EventKind,
    stream: Arc<StreamInfo>,
}

impl EventCache {
    pub fn new(stream: StreamInfo, kind: EventKind) -> Self {
        Self {
            events: VecDeque::new(),
            next: 0,
            kind,
            stream: Arc::new(stream),
        }
    }

    /// Returns an event that a command can signal. The stream has `unfinished` other commands.
    #[inline(always)]
    pub fn take(&mut self, unfinished: usize) -> Result<PooledEvent> {
        let event = match self.events.get(self.next) {
            Some(event) if Arc::strong_count(event) == 1 => event.clone(),
            _ => self.find_or_add(unfinished)?,
        };
        // Orders the reuse after whatever the thread that dropped the last reference did with it.
        fence(Acquire);
        self.next += 1;
        if !self.kind.counter_based {
            event.reset()?;
        }
        Ok(event)
    }

    /// Returns an event that is out of use, and sets `next` to its index.
    #[inline(never)]
    fn find_or_add(&mut self, unfinished: usize) -> Result<PooledEvent> {
        if self.next >= self.events.len() {
            self.next = 0;
        }
        if let Some(event) = (self.events.get(self.next)).filter(|it| Arc::strong_count(it) == 1) {
            return Ok(event.clone());
        }
        let event = Arc::new(CachedEvent {
            event: Some(self.stream.context.events.take(self.kind)?),
            kind: self.kind,
            timing: Timing::default(),
            stream: self.stream.clone(),
        });
        self.events.rotate_left(self.next);
        if self.events.len() >= unfinished + SPARE_LIMIT {
            // The oldest event's command has completed, so a caller is keeping that event.
            self.events.pop_front();
        }
        self.next = self.events.len();
        self.events.push_back(event.clone());
        Ok(event)
    }

    /// Call this when the stream is idle. The surplus events go to the context's pool.
    pub fn trim(&mut self) {
        self.events.truncate(SPARE_LIMIT);
    }
}
