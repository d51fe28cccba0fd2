//! Events that no command of ours signals: user events, and imported Level Zero events.

use std::time::Duration;

use parking_lot::{Mutex, RwLock};
use zepi_handles::{ObjectId, Ref};
use zepi_loader::{Event, EventKind, Native};

use crate::context::Context;
use crate::error::Result;

pub(crate) struct ExternalEvent<Signaller> {
    /// This is `Some` until the destructor takes it.
    raw: Option<Event>,
    /// Whether the event is borrowed and was seen signalled after its last release, so that its
    /// owner may have destroyed it. Threads hold the read lock while they query the event.
    returned_to_owner: RwLock<bool>,
    is_imported: bool,
    pub is_borrowed: bool,
    /// For an IPC event, the latest command of this process that signals it. The event points to
    /// that command's list; see `EventPool::put`.
    pub ipc_signaller: Option<Mutex<Option<Signaller>>>,
    /// The event's queue. It is known only if the imported handle is the event of a command that
    /// zepi has enqueued.
    pub queue: Option<ObjectId>,
    pub context: Ref<Context>,
}

impl<Signaller> ExternalEvent<Signaller> {
    /// Creates a user event, which starts signalled.
    pub fn new(context: &Ref<Context>) -> Result<Self> {
        let raw = context.events.take(EventKind::default())?;
        raw.signal()?;
        Ok(Self::wrap(context, raw))
    }

    pub fn import(context: &Ref<Context>, native: Native<Event>, queue: Option<ObjectId>) -> Self {
        let is_borrowed = native.is_borrowed();
        let mut event = Self::wrap(context, Event::adopt(native));
        (event.is_imported, event.is_borrowed, event.queue) = (true, is_borrowed, queue);
        event
    }

    /// Wraps a counter-based event that is shared with other processes.
    pub fn shared(context: &Ref<Context>, raw: Event) -> Self {
        let mut event = Self::wrap(context, raw);
        (event.is_imported, event.ipc_signaller) = (true, Some(Mutex::default()));
        event
    }

    fn wrap(context: &Ref<Context>, raw: Event) -> Self {
        Self {
            raw: Some(raw),
            returned_to_owner: RwLock::new(false),
            is_imported: false,
            is_borrowed: false,
            ipc_signaller: None,
            queue: None,
            context: context.clone(),
        }
    }

    pub fn raw(&self) -> &Event {
        self.raw.as_ref().expect("only the destructor takes it")
    }

    /// Returns whether the event was signalled within `timeout`. If a borrowed event is signalled
    /// and `is_released` is true, zepi never uses its handle after this has returned.
    pub fn synchronize(&self, timeout: Duration, is_released: bool) -> Result<bool> {
        let returned = self.returned_to_owner.read_recursive();
        let signalled = *returned || self.raw().synchronize(timeout)?;
        drop(returned);
        if signalled && is_released && self.is_borrowed {
            *self.returned_to_owner.write() = true;
        }
        Ok(signalled)
    }
}

impl<Signaller> Drop for ExternalEvent<Signaller> {
    fn drop(&mut self) {
        if let Some(raw) = self.raw.take().filter(|_| !self.is_imported) {
            self.context.events.put(EventKind::default(), raw);
        }
    }
}
