//! The two ways in which work reaches a CUDA stream: submitted ahead, or run by a worker that
//! waits.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use super::api::cu;
use super::download::Download;
use super::gpu::{Gpu, StreamLease};
use super::issuer::{self, Call};
use super::stream::EventType;
use super::work;
use crate::backend::host;
use crate::backend::interface::{DeviceError, DeviceQueue, FenceId, Submission};
use crate::backend::work::Work;
use crate::diagnostic::error::Result;

/// A worker polls for this long before it sleeps.
const POLLING: Duration = Duration::from_micros(500);

pub struct Queue {
    lease: StreamLease,
    /// The issuer's ticket for the last call.
    ticket: u64,
    /// How many fences have been added, and how many taken.
    fences: (usize, usize),
    /// Oldest first, each with the number of fences that were added before it.
    downloads: VecDeque<(usize, Download)>,
}

impl Queue {
    pub fn open(gpu: &'static Gpu) -> Result<Self, DeviceError> {
        let lease = StreamLease::by(gpu)?;
        Ok(Self {
            lease,
            ticket: 0,
            fences: (0, 0),
            downloads: VecDeque::new(),
        })
    }

    /// Finishes the downloads before the fence with this number, which the GPU has reached. The
    /// first fence is number 1.
    fn finish_downloads(&mut self, fence: usize) {
        let count = self.downloads.partition_point(|it| it.0 < fence);
        for (_, download) in self.downloads.drain(..count) {
            // SAFETY: the scheduler has not seen it complete, so `submit`'s promise still holds.
            unsafe { download.finish() };
        }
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
    unsafe fn submit(&mut self, work: &Work, how: Submission) -> Result<(), DeviceError> {
        self.lease.stream.prints |= work::prints(work);
        let call = match work {
            Work::Launch(launch) => Call::Launch(launch.clone()),
            &Work::Copy { to, from, extent } if how == Submission::Staged => {
                let (download, work) = Download::new(to, from, extent)?;
                self.downloads.push_back((self.fences.0, download));
                Call::Start(Box::new(work))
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
        unsafe { self.issue(Call::Record(event)) }?;
        self.lease.stream.add_fence(event, kind, self.ticket);
        self.fences.0 += 1;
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
        if time.is_some() {
            self.fences.1 += last + 1;
            self.finish_downloads(self.fences.1);
        }
        Ok(time)
    }

    fn is_idle(&mut self) -> Result<bool, DeviceError> {
        if !issuer::of(self.lease.gpu).is_past(self.ticket)? {
            return Ok(false);
        }
        let _context = self.lease.gpu.enter()?;
        let is_idle = self.lease.stream.query()?;
        if is_idle {
            self.finish_downloads(usize::MAX);
        }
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
    if let Work::Copy { to, from, extent } = *work
        && work::is_on_host(&to)?
        && work::is_on_host(&from)?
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
