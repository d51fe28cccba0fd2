//! Command queues, which execute regular command lists, and their fences.

use std::sync::Arc;
use std::time::Duration;

use level_zero_sys::*;

use crate::api::timeout;
use crate::context::Context;
use crate::device::Device;
use crate::error::Result;
use crate::owned::{ListHandle, Native, Owned};

/// The engine of a device to which a command queue or an immediate list submits.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct QueueDesc {
    pub device: Device,
    pub ordinal: u32,
    /// The engine's index in its queue group. With `None`, the driver chooses.
    pub index: Option<u32>,
    pub priority: ze_command_queue_priority_t,
}

impl QueueDesc {
    pub(crate) fn raw(self) -> ze_command_queue_desc_t {
        tagged!(
            ze_command_queue_desc_t,
            ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC,
            ordinal: self.ordinal,
            index: self.index.unwrap_or(0),
            flags: self.index.map_or(0, |_| ZE_COMMAND_QUEUE_FLAG_EXPLICIT_ONLY.0),
            mode: ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS,
            priority: self.priority,
        )
    }
}

struct RawQueue {
    raw: Owned<_ze_command_queue_handle_t>,
    _context: Context,
}

pub struct CommandQueue(Arc<RawQueue>);

impl CommandQueue {
    pub fn new(context: &Context, queue: QueueDesc) -> Result<Self> {
        let desc = queue.raw();
        // SAFETY: the descriptor and the output are live.
        let raw = Owned::create(|out| unsafe {
            call!(zeCommandQueueCreate(
                context.raw(),
                queue.device.raw(),
                &raw const desc,
                out
            ))
        })?;
        Ok(Self(Arc::new(RawQueue {
            raw,
            _context: context.clone(),
        })))
    }

    pub fn adopt(context: &Context, native: Native<Self>) -> Self {
        Self(Arc::new(RawQueue {
            raw: Owned::adopt(native),
            _context: context.clone(),
        }))
    }

    pub fn native(&self) -> usize {
        self.0.raw.get() as usize
    }

    /// Returns whether all work on the queue completed within `limit`, whoever submitted it.
    pub fn synchronize(&mut self, limit: Duration) -> Result<bool> {
        // SAFETY: the queue is live.
        unsafe { query!(zeCommandQueueSynchronize(self.0.raw.get(), timeout(limit))) }
    }

    pub fn fence(&self) -> Result<Fence> {
        let desc = tagged!(ze_fence_desc_t, ZE_STRUCTURE_TYPE_FENCE_DESC);
        // SAFETY: the descriptor and the output are live.
        let raw = Owned::create(|out| unsafe {
            call!(zeFenceCreate(self.0.raw.get(), &raw const desc, out))
        })?;
        Ok(Fence {
            raw,
            _queue: self.0.clone(),
        })
    }

    /// Executes closed lists in order, and then signals `fence`, which must belong to this queue.
    ///
    /// # Safety
    /// The lists, and all that their commands use, stay alive until the device has executed them.
    pub unsafe fn execute(&mut self, lists: &[ListHandle], fence: &Fence) -> Result<()> {
        let (count, first) = (lists.len() as u32, lists.as_ptr().cast_mut().cast());
        // SAFETY: the driver only reads the array, and the caller keeps the lists alive.
        unsafe {
            call!(zeCommandQueueExecuteCommandLists(
                self.0.raw.get(),
                count,
                first,
                fence.raw.get()
            ))
        }
    }
}

pub struct Fence {
    raw: Owned<_ze_fence_handle_t>,
    _queue: Arc<RawQueue>,
}

impl Fence {
    pub fn is_signalled(&self) -> Result<bool> {
        // SAFETY: a live fence.
        unsafe { query!(zeFenceQueryStatus(self.raw.get())) }
    }

    pub fn wait(&self) -> Result<()> {
        // SAFETY: a live fence.
        while !unsafe { query!(zeFenceHostSynchronize(self.raw.get(), u64::MAX)) }? {}
        Ok(())
    }

    pub fn reset(&mut self) -> Result<()> {
        // SAFETY: the fence is live, and no other thread uses it.
        unsafe { call!(zeFenceReset(self.raw.get())) }
    }
}
