//! A CUDA stream, and the CUDA events that serve as fences in it. Neither is ever destroyed: both
//! are reused. The caller of every method must have entered the GPU's context.

use std::collections::VecDeque;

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

struct Fence {
    event: Handle,
    /// The issuer's ticket for the call that records the event.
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
    last_timed: Option<Fence>,
    /// By [`EventType`].
    spare_events: [Vec<Handle>; 4],
    /// It was given a kernel that may print.
    pub prints: bool,
}

impl Stream {
    pub fn new() -> Result<Self, Failed> {
        // SAFETY: the output is live.
        let handle = unsafe { cu_get!(cuStreamCreate(NON_BLOCKING)) }?;
        Ok(Self {
            handle,
            ..Self::default()
        })
    }

    /// Prepares an idle stream for its next user.
    pub fn reset(&mut self) {
        for fence in self.fences.drain(..).chain(self.last_timed.take()) {
            self.spare_events[fence.kind as usize].push(fence.event);
        }
        self.prints = false;
    }

    /// Returns an event for [`Stream::add_fence`].
    pub fn take_event(&mut self, kind: EventType) -> Result<Handle, Failed> {
        let spare = self.spare_events[kind as usize].pop();
        // SAFETY: the output is live.
        spare.map_or_else(|| unsafe { cu_get!(cuEventCreate(kind as u32)) }, Ok)
    }

    /// The caller records the event.
    pub fn add_fence(&mut self, event: Handle, kind: EventType, ticket: u64) {
        let time = (kind == EventType::Timed).then(host::now).unwrap_or(0);
        self.fences.push_back(Fence {
            event,
            ticket,
            kind,
            time,
        });
    }

    pub fn ticket_of(&self, fence: usize) -> u64 {
        self.fences[fence].ticket
    }

    /// When the GPU reached a timed fence. The first went into an idle stream, and so was reached
    /// as it was recorded. The GPU's clock gives the time of each later one from the one before.
    fn time_of(&self, fence: &Fence) -> Result<u64, Failed> {
        let Some(last) = &self.last_timed else {
            return Ok(fence.time);
        };
        // SAFETY: the output is live, and both events have been reached.
        let milliseconds: f32 = unsafe { cu_get!(cuEventElapsedTime(last.event, fence.event)) }?;
        let time = last.time + (f64::from(milliseconds) * 1e6) as u64;
        Ok(time.max(fence.time).min(host::now()))
    }

    /// As `DeviceQueue::take_fences`.
    pub fn take_reached(&mut self, last: usize) -> Result<Option<u64>, Failed> {
        let event = self.fences[last].event;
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
        for fence in self.fences.drain(..last) {
            self.spare_events[fence.kind as usize].push(fence.event);
        }
        let (mut spare, mut time) = (self.fences.pop_front(), 0);
        if let Some(fence) = spare.take_if(|fence| fence.kind == EventType::Timed) {
            time = self.time_of(&fence)?;
            spare = self.last_timed.replace(Fence { time, ..fence });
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
