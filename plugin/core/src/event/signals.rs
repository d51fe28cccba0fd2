//! Level Zero events, which are made in pools and used again.

use std::ops::Deref;
use std::sync::Arc;

use parking_lot::Mutex;
use zepi_handles::Ref;
use zepi_loader::{Device, Event as RawEvent, EventKind, EventPool, Native};

use crate::{Context, Result};

const POOL_SIZE: u32 = 256;
/// Idle events kept by one list, and of one kind by a context.
const LIST_LIMIT: usize = 256;
const CONTEXT_LIMIT: usize = 4096;

/// A context's idle events.
pub(crate) struct SignalPool {
    stores: [Mutex<Store>; 4],
    devices: Vec<Device>,
    context: zepi_loader::Context,
}

#[derive(Default)]
struct Store {
    idle: Vec<RawEvent>,
    pool: Option<EventPool>,
}

impl SignalPool {
    pub fn new(context: &zepi_loader::Context, devices: Vec<Device>) -> Self {
        Self {
            stores: Default::default(),
            devices,
            context: context.clone(),
        }
    }

    fn store(&self, kind: EventKind) -> &Mutex<Store> {
        &self.stores[usize::from(kind.counter_based) * 2 + usize::from(kind.timestamps)]
    }

    fn take(&self, kind: EventKind) -> Result<RawEvent> {
        let mut store = self.store(kind).lock();
        if let Some(event) = store.idle.pop() {
            return Ok(event);
        }
        loop {
            if let Some(event) = store
                .pool
                .as_mut()
                .map(EventPool::event)
                .transpose()?
                .flatten()
            {
                return Ok(event);
            }
            store.pool = Some(EventPool::new(
                &self.context,
                &self.devices,
                kind,
                POOL_SIZE,
            )?);
        }
    }

    fn put(&self, kind: EventKind, events: impl IntoIterator<Item = RawEvent>) {
        let mut store = self.store(kind).lock();
        let room = CONTEXT_LIMIT.saturating_sub(store.idle.len());
        store.idle.extend(events.into_iter().take(room));
    }

    pub fn clear(&self) {
        self.stores
            .iter()
            .for_each(|store| *store.lock() = Store::default());
    }
}

/// Where one list's events return to, so that threads with queues of their own share no lock.
struct Returns {
    events: Mutex<Vec<RawEvent>>,
    /// `None` for an imported event, which is never used again.
    kind: Option<EventKind>,
    context: Ref<Context>,
}

impl Returns {
    fn new(context: &Ref<Context>, kind: Option<EventKind>) -> Arc<Self> {
        Arc::new(Self {
            events: Mutex::default(),
            kind,
            context: context.clone(),
        })
    }
}

impl Drop for Returns {
    fn drop(&mut self) {
        if let Some(kind) = self.kind {
            self.context
                .signals
                .put(kind, self.events.get_mut().drain(..));
        }
    }
}

/// One list's source of events.
pub(crate) struct SignalSupply {
    ready: Vec<RawEvent>,
    kind: EventKind,
    returns: Arc<Returns>,
}

impl SignalSupply {
    pub fn new(context: &Ref<Context>, kind: EventKind) -> Self {
        Self {
            ready: Vec::new(),
            kind,
            returns: Returns::new(context, Some(kind)),
        }
    }

    /// An event that a command can signal.
    #[inline]
    pub fn take(&mut self) -> Result<Signal> {
        if self.ready.is_empty() {
            std::mem::swap(&mut self.ready, &mut self.returns.events.lock());
        }
        let event = match self.ready.pop() {
            Some(event) => event,
            None => self.returns.context.signals.take(self.kind)?,
        };
        if !self.kind.counter_based {
            event.reset()?;
        }
        Ok(Signal {
            event: Some(event),
            returns: self.returns.clone(),
        })
    }
}

impl Drop for SignalSupply {
    fn drop(&mut self) {
        self.returns
            .context
            .signals
            .put(self.kind, self.ready.drain(..));
    }
}

/// A Level Zero event in use. Dropping it makes it available again.
pub(crate) struct Signal {
    event: Option<RawEvent>,
    returns: Arc<Returns>,
}

impl Signal {
    pub fn import(context: &Ref<Context>, native: Native) -> Self {
        Self {
            event: Some(RawEvent::adopt(native)),
            returns: Returns::new(context, None),
        }
    }

    pub fn context(&self) -> &Ref<Context> {
        &self.returns.context
    }
}

impl Deref for Signal {
    type Target = RawEvent;

    #[inline]
    fn deref(&self) -> &RawEvent {
        self.event.as_ref().expect("present until drop")
    }
}

impl Drop for Signal {
    #[inline]
    fn drop(&mut self) {
        let Some(kind) = self.returns.kind else {
            return;
        };
        let mut returned = self.returns.events.lock();
        if returned.len() < LIST_LIMIT {
            returned.extend(self.event.take());
        } else {
            drop(returned);
            self.returns.context.signals.put(kind, self.event.take());
        }
    }
}
