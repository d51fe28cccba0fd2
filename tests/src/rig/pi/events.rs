//! Events.

use std::ffi::c_void;

use pi_sys::*;

use super::{Context, Event, Handle, Query, Result, list};

type Callback = Box<dyn Fn(Event, i32) + Send>;

impl Context {
    /// An event that belongs to no command. It starts complete.
    pub fn event(self) -> Result<Event> {
        create!(piEventCreate(self.raw()))
    }

    /// An event that stays pending until [`Event::complete`].
    pub fn host_event(self) -> Result<Event> {
        let event = self.event()?;
        event.set_status(PI_EVENT_SUBMITTED.0 as i32)?;
        Ok(event)
    }
}

impl Event {
    pub fn wait(self) -> Result<()> {
        Self::wait_all(&[self])
    }

    pub fn wait_all(events: &[Self]) -> Result<()> {
        let (count, events) = list(events);
        pi!(piEventsWait(count, events))
    }

    pub fn is_complete(self) -> Result<bool> {
        let status: u32 = self.info(PI_EVENT_INFO_COMMAND_EXECUTION_STATUS).get()?;
        assert!(status <= PI_EVENT_QUEUED.0, "status {}", status as i32);
        Ok(status == PI_EVENT_COMPLETE.0)
    }

    pub fn set_status(self, status: i32) -> Result<()> {
        pi!(piEventSetStatus(self.raw(), status))
    }

    pub fn complete(self) -> Result<()> {
        self.set_status(PI_EVENT_COMPLETE.0 as i32)
    }

    /// The callback gets the event and its status.
    pub fn on_completion(self, callback: impl Fn(Event, i32) + Send + 'static) -> Result<()> {
        unsafe extern "C" fn call(event: pi_event, status: i32, user: *mut c_void) {
            // SAFETY: `user` is the box below. It is leaked, so a second call can be counted.
            let callback = unsafe { &*user.cast::<Callback>() };
            callback(Event::from_bits(event.expose_provenance()), status);
        }
        let user = Box::into_raw(Box::new(Box::new(callback) as Callback));
        let when = PI_EVENT_COMPLETE.0 as i32;
        pi!(piEventSetCallback(
            self.raw(),
            when,
            Some(call),
            user.cast()
        ))
    }

    /// When the command started and ended, in nanoseconds on the device's clock.
    pub fn span(self) -> Result<(u64, u64)> {
        Ok((
            Query::Profiling(self, PI_PROFILING_INFO_COMMAND_START).get()?,
            Query::Profiling(self, PI_PROFILING_INFO_COMMAND_END).get()?,
        ))
    }
}
