//! The two ways in which work reaches a CUDA stream: submitted ahead, or run by a worker that
//! waits.

use std::time::{Duration, Instant};

use super::api::cu;
use super::gpu::{Gpu, StreamLease};
use super::issuer::{self, Call};
use super::stream::EventType;
use super::work;
use crate::backend::interface::{DeviceError, DeviceQueue, FenceId};
use crate::backend::work::Work;
use crate::diagnostic::error::Result;

/// A worker polls for this long before it sleeps.
const POLLING: Duration = Duration::from_micros(500);

pub struct Queue {
    lease: StreamLease,
    /// The issuer's ticket for the last call.
    ticket: u64,
}

impl Queue {
    pub fn open(gpu: &'static Gpu) -> Result<Self, DeviceError> {
        let lease = StreamLease::by(gpu)?;
        Ok(Self { lease, ticket: 0 })
    }

    /// # Safety
    /// As for [`DeviceQueue::submit`].
    unsafe fn issue(&mut self, call: Call) -> Result<(), DeviceError> {
        let (gpu, stream) = (self.lease.gpu, self.lease.stream.handle);
        // SAFETY: as the caller promises.
        self.ticket = unsafe { issuer::of(gpu).issue(gpu, call, stream) }?;
        Ok(())
    }
}

impl DeviceQueue for Queue {
    unsafe fn submit(&mut self, work: &Work) -> Result<(), DeviceError> {
        self.lease.stream.prints |= work::prints(work);
        let call = match work {
            Work::Launch(launch) => Call::Launch(launch.clone()),
            other => Call::Start(Box::new(other.clone())),
        };
        // SAFETY: the caller vouches for the memory.
        unsafe { self.issue(call) }
    }

    fn add_fence(&mut self, is_timed: bool) -> Result<FenceId, DeviceError> {
        let kind = if is_timed {
            EventType::Timed
        } else {
            EventType::Plain
        };
        let event = self
            .lease
            .gpu
            .enter()
            .and_then(|_context| self.lease.stream.take_event(kind))?;
        // SAFETY: the call names no memory.
        unsafe { self.issue(Call::Record(event)) }?;
        self.lease.stream.add_fence(event, kind, self.ticket);
        Ok(event)
    }

    /// What kernels have printed is written out only when their own stream is polled.
    fn shares_fences(&self) -> bool {
        !self.lease.stream.prints
    }

    fn wait_for(&mut self, fence: FenceId) -> Result<(), DeviceError> {
        // SAFETY: the call names no memory.
        unsafe { self.issue(Call::WaitFor(fence)) }
    }

    fn take_fences(&mut self, last: usize) -> Result<Option<u64>, DeviceError> {
        if !issuer::of(self.lease.gpu).is_past(self.lease.stream.ticket_of(last))? {
            return Ok(None);
        }
        let _context = self.lease.gpu.enter()?;
        Ok(self.lease.stream.take_reached(last)?)
    }

    fn is_idle(&mut self) -> Result<bool, DeviceError> {
        if !issuer::of(self.lease.gpu).is_past(self.ticket)? {
            return Ok(false);
        }
        let _context = self.lease.gpu.enter()?;
        Ok(self.lease.stream.query()?)
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        issuer::of(self.lease.gpu).end_burst();
    }
}

/// Runs work and waits for it. This is for work that may block its caller, and for all work while
/// the driver checks or delays commands.
///
/// # Safety
/// The memory that `work` names stays valid until this returns.
pub unsafe fn run(gpu: &'static Gpu, work: &Work) -> Result<(), DeviceError> {
    let (mut lease, _context) = (StreamLease::by(gpu)?, gpu.enter()?);
    let stream = &mut lease.stream;
    stream.prints = work::prints(work);
    // SAFETY: as the caller promises.
    unsafe { work::start(gpu, stream.handle, work) }?;
    let start = Instant::now();
    while !stream.query()? {
        if start.elapsed() > POLLING {
            let event = stream.take_event(EventType::Blocking)?;
            stream.add_fence(event, EventType::Blocking, 0);
            // SAFETY: streams and events are never destroyed.
            unsafe {
                cu!(cuEventRecord(event, stream.handle))
                    .and_then(|()| cu!(cuEventSynchronize(event)))
            }?;
            break;
        }
    }
    Ok(())
}
