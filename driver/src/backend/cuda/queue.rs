//! The two ways in which work reaches a CUDA stream: submitted ahead, or run by a worker that
//! waits.

use std::time::{Duration, Instant};

use super::api::cu;
use super::gpu::{Gpu, StreamLease};
use super::stream::EventType;
use super::work;
use crate::backend::interface::{DeviceError, DeviceQueue};
use crate::backend::work::Work;
use crate::diagnostic::error::Result;

/// A worker polls for this long before it sleeps.
const POLLING: Duration = Duration::from_micros(500);

impl DeviceQueue for StreamLease {
    unsafe fn submit(&mut self, work: &Work) -> Result<(), DeviceError> {
        let _context = self.gpu.enter()?;
        // SAFETY: the caller vouches for the memory.
        unsafe { work::start(self, work) }
    }

    fn add_fence(&mut self, is_timed: bool) -> Result<(), DeviceError> {
        let _context = self.gpu.enter()?;
        self.stream.record(if is_timed {
            EventType::Timed
        } else {
            EventType::Plain
        })?;
        Ok(())
    }

    fn take_fence(&mut self) -> Result<Option<u64>, DeviceError> {
        let _context = self.gpu.enter()?;
        Ok(self.stream.take_reached()?)
    }

    fn is_idle(&mut self) -> Result<bool, DeviceError> {
        let _context = self.gpu.enter()?;
        Ok(self.stream.query()?)
    }
}

/// Runs work and waits for it. This is for work that may block its caller, and for all work while
/// the driver checks or delays commands.
///
/// # Safety
/// The memory that `work` names stays valid until this returns.
pub unsafe fn run(gpu: &'static Gpu, work: &Work) -> Result<(), DeviceError> {
    let (mut lease, _context) = (StreamLease::by(gpu)?, gpu.enter()?);
    // SAFETY: as the caller promises.
    unsafe { work::start(&mut lease, work) }?;
    let start = Instant::now();
    while !lease.stream.query()? {
        if start.elapsed() > POLLING {
            let event = lease.stream.record(EventType::Blocking)?;
            // SAFETY: events are never destroyed.
            return Ok(unsafe { cu!(cuEventSynchronize(event)) }?);
        }
    }
    Ok(())
}
