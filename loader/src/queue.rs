//! Command queues and fences, and asking a list or queue whether it is idle.

use std::sync::Arc;
use std::time::Duration;

use level_zero_sys::*;

use crate::error::Result;
use crate::list::RawList;
use crate::owned::Owned;
use crate::{CommandList, Context, Device, Native};

/// The part of a device that a queue or immediate list feeds.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Engine {
    pub device: Device,
    pub ordinal: u32,
    /// `None` leaves the choice to the driver.
    pub index: Option<u32>,
    pub priority: ze_command_queue_priority_t,
}

impl Engine {
    pub(crate) fn desc(self) -> ze_command_queue_desc_t {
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
    pub fn new(context: &Context, engine: Engine) -> Result<Self> {
        let desc = engine.desc();
        // SAFETY: the descriptor and the output are live.
        let raw = Owned::create(|out| unsafe {
            call!(zeCommandQueueCreate(
                context.raw(),
                engine.device.raw(),
                &raw const desc,
                out
            ))
        })?;
        Ok(Self(Arc::new(RawQueue {
            raw,
            _context: context.clone(),
        })))
    }

    pub fn adopt(context: &Context, native: Native) -> Self {
        Self(Arc::new(RawQueue {
            raw: Owned::adopt(native),
            _context: context.clone(),
        }))
    }

    pub fn native(&self) -> usize {
        self.0.raw.get() as usize
    }

    pub fn idle_probe(&self) -> IdleProbe {
        IdleProbe(Probed::Queue(self.0.clone()))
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

    /// Executes closed lists in turn. `fence` must be this queue's.
    pub fn execute(&mut self, lists: &[&CommandList], fence: &Fence) -> Result<()> {
        let mut handles: Vec<_> = lists.iter().map(|list| list.0.raw.get()).collect();
        let (count, first) = (handles.len() as u32, handles.as_mut_ptr());
        // SAFETY: the array is as long as the count says, and the handles are live.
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
        // SAFETY: a live fence that no other thread has.
        unsafe { call!(zeFenceReset(self.raw.get())) }
    }
}

#[derive(Clone)]
enum Probed {
    List(Arc<RawList>),
    Queue(Arc<RawQueue>),
}

/// Asks an immediate list or a command queue about all its work, whoever submitted it.
#[derive(Clone)]
pub struct IdleProbe(Probed);

impl IdleProbe {
    pub(crate) fn of_list(list: Arc<RawList>) -> Self {
        Self(Probed::List(list))
    }

    /// Whether it was idle within `patience`. This also flushes what kernels printed.
    pub fn is_idle_within(&self, patience: Duration) -> Result<bool> {
        let nanoseconds = crate::api::timeout(patience);
        // SAFETY: live handles; any thread may call these.
        unsafe {
            match &self.0 {
                Probed::List(list) => {
                    query!(zeCommandListHostSynchronize(list.raw.get(), nanoseconds))
                }
                Probed::Queue(queue) => {
                    query!(zeCommandQueueSynchronize(queue.raw.get(), nanoseconds))
                }
            }
        }
    }
}
