//! A context's idle Level Zero events, and the event pools from which new ones are created.
//!
//! Invariant: no event in here refers to a command list. See [`EventPool::put`].

use parking_lot::Mutex;
use zepi_loader::{Context, Device, Event, EventKind};

use crate::error::Result;

/// The number of events in one `ze_event_pool`.
const POOL_SIZE: u32 = 256;
/// The most idle events of one kind that a context keeps.
const IDLE_LIMIT: usize = 4096;

pub(crate) struct EventPool {
    kinds: [Mutex<EventsOfKind>; 4],
    devices: Vec<Device>,
    context: Context,
}

#[derive(Default)]
struct EventsOfKind {
    idle: Vec<Event>,
    pool: Option<zepi_loader::EventPool>,
}

impl EventPool {
    pub fn new(context: &Context, devices: Vec<Device>) -> Self {
        Self {
            kinds: Default::default(),
            devices,
            context: context.clone(),
        }
    }

    fn of_kind(&self, kind: EventKind) -> &Mutex<EventsOfKind> {
        &self.kinds[usize::from(kind.counter_based) * 2 + usize::from(kind.timestamps)]
    }

    /// The event may be in either state.
    pub fn take(&self, kind: EventKind) -> Result<Event> {
        let mut events = self.of_kind(kind).lock();
        if let Some(event) = events.idle.pop() {
            return Ok(event);
        }
        loop {
            if let Some(pool) = &mut events.pool
                && let Some(event) = pool.event()?
            {
                return Ok(event);
            }
            let pool = zepi_loader::EventPool::new(&self.context, &self.devices, kind, POOL_SIZE);
            events.pool = Some(pool?);
        }
    }

    /// Keeps `event` for reuse, or destroys it. The list that last signalled it must still exist.
    ///
    /// In Intel's driver an event points to that list until it has been seen to be signalled, or
    /// was reset. Both of those write through the pointer (`Event::unsetCmdQueue`), so the query
    /// here must come before the list is destroyed. Destroying the event does not use the pointer.
    pub fn put(&self, kind: EventKind, event: Event) {
        let mut events = self.of_kind(kind).lock();
        if events.idle.len() < IDLE_LIMIT && matches!(event.is_signalled(), Ok(true)) {
            events.idle.push(event);
        }
    }

    pub fn clear(&self) {
        for events in &self.kinds {
            *events.lock() = EventsOfKind::default();
        }
    }
}
