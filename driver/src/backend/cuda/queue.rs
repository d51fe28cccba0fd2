//! The two ways in which work reaches a CUDA stream: submitted ahead, or run by a worker that
//! waits.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use super::api::cu;
use super::download::Download;
use super::gpu::{Gpu, StreamLease};
use super::issuer::{self, Call};
use super::stream::EventType;
use super::{copy, work};
use crate::backend::host;
use crate::backend::interface::{DeviceError, DeviceQueue, FenceId, Submission};
use crate::backend::work::Work;
use crate::diagnostic::error::Result;

/// A worker polls for this long before it sleeps.
const POLLING: Duration = Duration::from_micros(500);
/// The flag of a download shows its end sooner than CUDA does, but only CUDA can show a fault.
const FLAG_POLLS: u32 = 64;

pub struct Queue {
    lease: StreamLease,
    /// The issuer's ticket for the last call.
    ticket: u64,
    /// Oldest first.
    downloads: VecDeque<Download>,
    /// How many more polls look only at the flag of the last call, which is a download.
    flag_polls: u32,
}

impl Queue {
    pub fn open(gpu: &'static Gpu) -> Result<Self, DeviceError> {
        let lease = StreamLease::by(gpu)?;
        Ok(Self {
            lease,
            ticket: 0,
            downloads: VecDeque::new(),
            flag_polls: 0,
        })
    }

    /// Finishes the downloads that have arrived.
    fn finish_downloads(&mut self) {
        while self.downloads.front().is_some_and(Download::has_arrived)
            && let Some(download) = self.downloads.pop_front()
        {
            // SAFETY: the scheduler has not seen it complete, so `submit`'s promise still holds.
            unsafe { download.finish() };
        }
    }

    /// # Safety
    /// As for [`DeviceQueue::submit`].
    unsafe fn issue(&mut self, call: Call) -> Result<(), DeviceError> {
        let (gpu, stream) = (self.lease.gpu, self.lease.stream.handle);
        self.flag_polls = if matches!(call, Call::Download(_)) {
            FLAG_POLLS
        } else {
            0
        };
        // SAFETY: as the caller promises.
        self.ticket = unsafe { issuer::of(gpu).issue(gpu, call, stream) }?;
        Ok(())
    }
}

impl DeviceQueue for Queue {
    unsafe fn submit(&mut self, work: &Work, how: Submission) -> Result<(), DeviceError> {
        self.lease.stream.prints |= work::prints(work);
        let call = match work {
            Work::Launch(launch) => Call::Launch(launch.clone()),
            &Work::Copy {
                to, from, extent, ..
            } if how == Submission::Staged => {
                let download = Download::new(to, from, extent)?;
                let call = Call::Download(Box::new(download.to_buffer));
                self.downloads.push_back(download);
                call
            }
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
        unsafe { self.issue(Call::Record { event, is_timed }) }?;
        self.lease.stream.add_fence(event, kind, self.ticket);
        Ok(event)
    }

    /// Downloads finish, and what kernels have printed is written out, only when their own queue is
    /// polled.
    fn shares_fences(&self) -> bool {
        !self.lease.stream.prints && self.downloads.is_empty()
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
        let time = self.lease.stream.take_reached(last)?;
        self.finish_downloads();
        Ok(time)
    }

    fn is_idle(&mut self) -> Result<bool, DeviceError> {
        if !issuer::of(self.lease.gpu).is_past(self.ticket)? {
            return Ok(false);
        }
        if self.flag_polls > 0 && !self.lease.stream.prints {
            self.flag_polls -= 1;
            self.finish_downloads();
            return Ok(self.downloads.is_empty());
        }
        let _context = self.lease.gpu.enter()?;
        let is_idle = self.lease.stream.query()?;
        self.finish_downloads();
        Ok(is_idle)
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
    if let Work::Copy {
        to, from, extent, ..
    } = *work
        && copy::is_on_host(&to)?
        && copy::is_on_host(&from)?
    {
        // SAFETY: as the caller promises.
        unsafe { host::copy(to, from, extent) };
        return Ok(());
    }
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
