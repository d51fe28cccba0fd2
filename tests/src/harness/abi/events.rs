//! Creates, queries and waits for events.

use std::ffi::c_void;

use pi_sys::*;
use ur_sys::v2026_2::*;

use super::constants::*;
use super::{Context, Event, Handle, Ownership, Query, Result, list};
use crate::harness::{Abi, current_abi, ze};

type Callback = Box<dyn Fn(Event, bool) + Send>;

impl Context {
    /// An event that belongs to no command. It starts complete.
    pub fn event(self) -> Result<Event> {
        if current_abi() == Abi::Pi {
            return create!(pi! piEventCreate(self.raw()));
        }
        let event = self.host_event()?;
        event.complete().map(|()| event)
    }

    /// A user event, which stays pending until [`Event::complete`]. UR has no user events, so there
    /// it is an imported Level Zero event.
    pub fn host_event(self) -> Result<Event> {
        if current_abi() == Abi::Pi {
            let event = self.event()?;
            return event
                .set_status(PI_EVENT_SUBMITTED.0 as i32)
                .map(|()| event);
        }
        let (pool, native) = ze::host_event(self.native()?);
        self.on_destruction(move || ze::discard_pool(pool))?;
        let event = self.import_event(native, Ownership::Transferred);
        event.inspect_err(|_| ze::destroy(crate::harness::driver::Kind::Event, native))
    }
}

impl Event {
    pub fn wait(self) -> Result<()> {
        Self::wait_all(&[self])
    }

    pub fn wait_all(events: &[Self]) -> Result<()> {
        let (count, events) = list::<_, usize>(events);
        call!(
            piEventsWait(count, events.cast()),
            urEventWait(count, events.cast())
        )
    }

    pub fn is_complete(self) -> Result<bool> {
        // PI and UR use the same numbers: 0 is complete, then running, submitted and queued.
        let status: u32 = self.info(EVENT_INFO_COMMAND_EXECUTION_STATUS).get()?;
        assert!(status <= 3, "status {}", status as i32);
        Ok(status == 0)
    }

    /// Signals an event from [`Context::host_event`].
    pub fn complete(self) -> Result<()> {
        match current_abi() {
            Abi::Pi => self.set_status(PI_EVENT_COMPLETE.0 as i32),
            _ => self.native().map(ze::signal),
        }
    }

    /// The callback gets the event, and whether it was told that the event is complete.
    pub fn on_completion(self, callback: impl Fn(Event, bool) + Send + 'static) -> Result<()> {
        unsafe extern "C" fn on_pi(event: pi_event, status: i32, user: *mut c_void) {
            // SAFETY: `user` is the box below. It is leaked, so a second call can be counted.
            let callback = unsafe { &*user.cast::<Callback>() };
            assert!(status <= 0, "status {status}");
            callback(Event::from_bits(event.expose_provenance()), status == 0);
        }
        unsafe extern "C" fn on_ur(
            event: ur_event_handle_t,
            status: ur_execution_info_t,
            user: *mut c_void,
        ) {
            // SAFETY: as above.
            let callback = unsafe { &*user.cast::<Callback>() };
            callback(
                Event::from_bits(event.expose_provenance()),
                status == UR_EXECUTION_INFO_COMPLETE,
            );
        }
        let user = Box::into_raw(Box::new(Box::new(callback) as Callback)).cast();
        call!(
            piEventSetCallback(self.raw(), PI_EVENT_COMPLETE.0 as i32, Some(on_pi), user),
            urEventSetCallback(self.raw(), UR_EXECUTION_INFO_COMPLETE, Some(on_ur), user),
        )
    }

    /// When the command started and ended, in nanoseconds on the device's clock.
    pub fn span(self) -> Result<(u64, u64)> {
        Ok((
            Query::Profiling(self, PROFILING_INFO_COMMAND_START).get()?,
            Query::Profiling(self, PROFILING_INFO_COMMAND_END).get()?,
        ))
    }
}
