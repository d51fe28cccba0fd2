//! Events that a program creates once and signals many times.
//!
//! A reusable event stands for the event of its latest signal. A wait takes that event, so a later
//! signal does not affect it. An IPC event always stands for one counter-based Level Zero event,
//! with which the driver does the same.

use parking_lot::Mutex;
use zepi_handles::Ref;
use zepi_loader::IpcEventHandle;

use super::external::ExternalEvent;
use super::kind::CommandKind;
use super::{Event, Ipc, Origin, ReusableEvent};
use crate::context::Context;
use crate::device::Device;
use crate::error::Result;

impl ReusableEvent {
    /// The event that other processes see, if this is an IPC event.
    pub fn shared(&self) -> Option<Ref<Event>> {
        (self.ipc != Ipc::No).then(|| self.latest.lock().clone())
    }

    pub fn stand_for(&self, event: Ref<Event>) {
        let _dropped_after_unlocking = std::mem::replace(&mut *self.latest.lock(), event);
    }
}

fn check_ipc(device: &Device) -> Result<()> {
    ensure!(
        device.has_ipc_events()?,
        Unsupported,
        "the device cannot share events between processes"
    );
    Ok(())
}

impl Event {
    fn standing_for(latest: Ref<Self>, ipc: Ipc, is_profiled: bool) -> Ref<Self> {
        let origin = Origin::Reusable(Box::new(ReusableEvent {
            context: latest.context().clone(),
            latest: Mutex::new(latest),
            ipc,
            is_profiled,
        }));
        Ref::new(Self::new(origin, CommandKind::Barrier))
    }

    fn of_shared(context: &Ref<Context>, raw: zepi_loader::Event, ipc: Ipc) -> Ref<Self> {
        let origin = Origin::External(Box::new(ExternalEvent::shared(context, raw)));
        Self::standing_for(Ref::new(Self::new(origin, CommandKind::User)), ipc, false)
    }

    /// The event starts complete.
    pub fn new_reusable(context: &Ref<Context>, is_profiled: bool) -> Result<Ref<Self>> {
        let complete = Self::new_user_event(context)?;
        Ok(Self::standing_for(complete, Ipc::No, is_profiled))
    }

    pub fn new_for_ipc(context: &Ref<Context>, device: &Device) -> Result<Ref<Self>> {
        check_ipc(device)?;
        let raw = zepi_loader::Event::for_ipc(&context.raw, device.raw)?;
        Ok(Self::of_shared(context, raw, Ipc::Created))
    }

    pub fn open_ipc_handle(context: &Ref<Context>, handle: &[u8]) -> Result<Ref<Self>> {
        context.devices().iter().try_for_each(|it| check_ipc(it))?;
        let size = handle.len();
        let handle: &IpcEventHandle = (handle.try_into())
            .map_err(|_| error!(InvalidValue, "{size} bytes are no IPC handle of an event"))?;
        let raw = zepi_loader::Event::open(&context.raw, handle)?;
        Ok(Self::of_shared(context, raw, Ipc::Opened))
    }

    /// Returns a new handle's bytes, which the context keeps until they are put back.
    pub fn get_ipc_handle(&self) -> Result<*const [u8]> {
        let reusable = self.reusable()?;
        ensure!(
            reusable.ipc == Ipc::Created,
            InvalidEvent,
            "only an event that was created for IPC has an IPC handle"
        );
        let handle = reusable.latest.lock().raw().ipc_handle()?;
        let mut handles = reusable.context.ipc_handles.lock();
        Ok(handles.keep(handle.into(), None))
    }

    pub(crate) fn reusable(&self) -> Result<&ReusableEvent> {
        match &self.origin {
            Origin::Reusable(reusable) => Ok(reusable),
            _ => Err(error!(InvalidEvent, "the event is not a reusable one")),
        }
    }

    pub fn is_reusable(&self) -> bool {
        matches!(self.origin, Origin::Reusable(_))
    }

    /// Returns the event that a reusable one stands for now, and any other event unchanged. Every
    /// event that a caller waits for or queries goes through this.
    #[inline(always)]
    pub fn latest(this: Ref<Self>) -> Ref<Self> {
        match &this.origin {
            Origin::Reusable(reusable) => reusable.latest.lock().clone(),
            _ => this,
        }
    }
}
