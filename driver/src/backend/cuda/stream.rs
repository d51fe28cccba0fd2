//! A CUDA stream and its fences. A fence is a CUDA event, or the report of the kernel that follows
//! it. Streams and events are never destroyed, but reused. A method that returns a `Result` needs
//! the GPU's context to be current.

use std::collections::VecDeque;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Acquire;

use super::api::{Failed, Handle, cu, cu_get, is_ready};
use crate::backend::host;
use crate::diagnostic::error::Result;

/// The flag for a stream that does not wait for CUDA's default stream.
const NON_BLOCKING: u32 = cudarc::driver::sys::CUstream_flags::CU_STREAM_NON_BLOCKING as u32;

/// The values are the flags of `cuEventCreate`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum EventType {
    Timed = 0,
    Plain = 2,
    /// A thread that waits for it sleeps.
    Blocking = 3,
}

/// What a kernel stores as it starts, and where. The default is nothing.
#[derive(Clone, Copy, Default)]
pub struct Progress {
    pub address: usize,
    pub serial: u64,
}

enum Fence {
    /// The serial number that a kernel reports.
    Report(u64),
    Event(Event),
}

#[derive(Clone, Copy)]
struct Event {
    event: Handle,
    /// The issuer's ticket for the call that records it.
    ticket: u64,
    kind: EventType,
    /// For a timed fence, the host's clock: when it was recorded or, later, when the GPU reached
    /// it.
    time: u64,
}

#[derive(Default)]
pub struct Stream {
    pub handle: Handle,
    /// The fences that have not been seen to be reached, oldest first.
    fences: VecDeque<Fence>,
    /// The latest timed fence that has been reached.
    last_timed: Option<Event>,
    /// Pinned memory to which kernels report.
    reported: Option<&'static AtomicU64>,
    /// The last serial number that a kernel was given to report.
    serial: u64,
    /// By [`EventType`].
    spare_events: [Vec<Handle>; 4],
    /// It was given a kernel that may print.
    pub prints: bool,
}

impl Stream {
    pub fn new(reported: Option<&'static AtomicU64>) -> Result<Self, Failed> {
        // SAFETY: the output is live.
        let handle = unsafe { cu_get!(cuStreamCreate(NON_BLOCKING)) }?;
        Ok(Self {
            handle,
            reported,
            ..Self::default()
        })
    }

    /// Prepares an idle stream for its next user.
    pub fn reset(&mut self) {
        for fence in self
            .fences
            .drain(..)
            .chain(self.last_timed.take().map(Fence::Event))
        {
            if let Fence::Event(it) = fence {
                self.spare_events[it.kind as usize].push(it.event);
            }
        }
        self.prints = false;
    }

    /// Returns an event for [`Stream::add_event`].
    pub fn take_event(&mut self, kind: EventType) -> Result<Handle, Failed> {
        let spare = self.spare_events[kind as usize].pop();
        // SAFETY: the output is live.
        spare.map_or_else(|| unsafe { cu_get!(cuEventCreate(kind as u32)) }, Ok)
    }

    /// Adds a fence, whose event the caller records.
    pub fn add_event(&mut self, event: Handle, kind: EventType, ticket: u64) {
        let time = (kind == EventType::Timed).then(host::now).unwrap_or(0);
        self.fences.push_back(Fence::Event(Event {
            event,
            ticket,
            kind,
            time,
        }));
    }

    /// Adds a fence that the next kernel reports, unless only an event will do.
    pub fn add_report(&mut self) -> Option<Progress> {
        let address = self.reported.filter(|_| !self.prints)?.as_ptr().addr();
        self.serial += 1;
        self.fences.push_back(Fence::Report(self.serial));
        Some(Progress {
            address,
            serial: self.serial,
        })
    }

    /// Removes the oldest fence if a kernel has reported it.
    pub fn take_report(&mut self) -> bool {
        let reported = self.reported.map_or(0, |it| it.load(Acquire));
        let is_reached = matches!(self.fences.front(), Some(Fence::Report(it)) if *it <= reported);
        is_reached.then(|| self.fences.pop_front()).is_some()
    }

    /// The ticket of the oldest fence, if that is an event.
    pub fn oldest_ticket(&self) -> Option<u64> {
        match self.fences.front()? {
            Fence::Event(it) => Some(it.ticket),
            Fence::Report(_) => None,
        }
    }

    /// When the GPU reached a timed fence. The first went into an idle stream, and so was reached
    /// as it was recorded. The GPU's clock gives the time of each later one from the one before.
    fn time_of(&self, fence: &Event) -> Result<u64, Failed> {
        let Some(last) = &self.last_timed else {
            return Ok(fence.time);
        };
        // SAFETY: the output is live, and both events have been reached.
        let milliseconds: f32 = unsafe { cu_get!(cuEventElapsedTime(last.event, fence.event)) }?;
        let time = last.time + (f64::from(milliseconds) * 1e6) as u64;
        Ok(time.max(fence.time).min(host::now()))
    }

    /// Removes the oldest fence if it is an event that the GPU has reached. For a timed one, returns
    /// when it did.
    pub fn take_reached(&mut self) -> Result<Option<u64>, Failed> {
        let Some(&Fence::Event(fence @ Event { event, .. })) = self.fences.front() else {
            return Ok(None);
        };
        // SAFETY: events are never destroyed.
        unsafe {
            if !is_ready(cu!(cuEventQuery(event)))? {
                return Ok(None);
            }
            if self.prints {
                // CUDA writes out what kernels have printed only in a wait.
                cu!(cuEventSynchronize(event))?;
            }
        }
        self.fences.pop_front();
        let (mut spare, mut time) = (Some(fence), 0);
        if fence.kind == EventType::Timed {
            time = self.time_of(&fence)?;
            spare = self.last_timed.replace(Event { time, ..fence });
        }
        spare.inspect(|fence| self.spare_events[fence.kind as usize].push(fence.event));
        Ok(Some(time))
    }

    /// Whether all the work in the stream has completed.
    pub fn query(&self) -> Result<bool, Failed> {
        // SAFETY: streams are never destroyed.
        unsafe {
            let is_idle = is_ready(cu!(cuStreamQuery(self.handle)))?;
            if is_idle && self.prints {
                cu!(cuStreamSynchronize(self.handle))?;
            }
            Ok(is_idle)
        }
    }
}
