//! Owns Level Zero events and event pools. A pool outlives the events that are created from it.

use std::sync::Arc;
use std::time::Duration;

use level_zero_sys::*;

use crate::api::timeout;
use crate::context::Context;
use crate::device::Device;
use crate::error::Result;
use crate::owned::{EventHandle, Native, Owned, report};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub struct EventKind {
    /// A counter-based event needs no reset, but only an in-order immediate list can signal it.
    pub counter_based: bool,
    pub timestamps: bool,
}

struct Pool {
    raw: Owned<_ze_event_pool_handle_t>,
    _context: Context,
}

/// A Level Zero event pool. It uses each index only once, since two events with the same index
/// would share their state.
pub struct EventPool {
    pool: Arc<Pool>,
    unused: std::ops::Range<u32>,
}

impl EventPool {
    pub fn new(context: &Context, devices: &[Device], kind: EventKind, count: u32) -> Result<Self> {
        let counter = tagged!(
            ze_event_pool_counter_based_exp_desc_t,
            ZE_STRUCTURE_TYPE_COUNTER_BASED_EVENT_POOL_EXP_DESC,
            flags: ZE_EVENT_POOL_COUNTER_BASED_EXP_FLAG_IMMEDIATE.0
                | ZE_EVENT_POOL_COUNTER_BASED_EXP_FLAG_NON_IMMEDIATE.0,
        );
        let mut desc = tagged!(
            ze_event_pool_desc_t,
            ZE_STRUCTURE_TYPE_EVENT_POOL_DESC,
            flags: ZE_EVENT_POOL_FLAG_HOST_VISIBLE.0,
            count: count,
        );
        if kind.counter_based {
            desc.pNext = (&raw const counter).cast();
        }
        if kind.timestamps {
            desc.flags |= ZE_EVENT_POOL_FLAG_KERNEL_TIMESTAMP.0;
        }
        let mut devices: Vec<_> = devices.iter().map(|device| device.raw()).collect();
        let (length, first) = (devices.len() as u32, devices.as_mut_ptr());
        // SAFETY: the descriptor, its chain, the devices and the output are live.
        let raw = Owned::create(|out| unsafe {
            call!(zeEventPoolCreate(
                context.raw(),
                &raw const desc,
                length,
                first,
                out
            ))
        })?;
        Ok(Self {
            pool: Arc::new(Pool {
                raw,
                _context: context.clone(),
            }),
            unused: 0..count,
        })
    }

    /// Creates an event, or returns `None` if all indices of the pool have been used.
    pub fn event(&mut self) -> Result<Option<Event>> {
        let Some(index) = self.unused.next() else {
            return Ok(None);
        };
        let desc = tagged!(
            ze_event_desc_t,
            ZE_STRUCTURE_TYPE_EVENT_DESC,
            index: index,
            signal: ZE_EVENT_SCOPE_FLAG_HOST.0,
        );
        // SAFETY: the descriptor and the output are live; `&mut self` keeps other threads out.
        let raw = Owned::create(|out| unsafe {
            call!(zeEventCreate(self.pool.raw.get(), &raw const desc, out))
        })?;
        Ok(Some(Event {
            raw,
            parent: Parent::Pool(self.pool.clone()),
        }))
    }
}

pub struct Event {
    raw: Owned<_ze_event_handle_t>,
    parent: Parent,
}

#[allow(dead_code, reason = "each is kept for its drop")]
enum Parent {
    Unknown,
    Pool(Arc<Pool>),
    Context(Context),
    /// The event was opened from an IPC handle, so it is closed and not destroyed.
    OtherProcess(Context),
}

pub type IpcEventHandle = [u8; size_of::<ze_ipc_event_counter_based_handle_t>()];

impl Drop for Event {
    fn drop(&mut self) {
        if let Parent::OtherProcess(_) = self.parent {
            self.raw.mark_borrowed();
            // SAFETY: the event is ours, and this is its last use.
            report(unsafe { call!(zeEventCounterBasedCloseIpcHandle(self.raw.get())) });
        }
    }
}

impl Event {
    pub fn adopt(native: Native<Self>) -> Self {
        Self {
            raw: Owned::adopt(native),
            parent: Parent::Unknown,
        }
    }

    /// Creates a counter-based event that other processes can open.
    pub fn for_ipc(context: &Context, device: Device) -> Result<Self> {
        let desc = tagged!(
            ze_event_counter_based_desc_t,
            ZE_STRUCTURE_TYPE_EVENT_COUNTER_BASED_DESC,
            flags: ZE_EVENT_COUNTER_BASED_FLAG_IMMEDIATE.0
                | ZE_EVENT_COUNTER_BASED_FLAG_NON_IMMEDIATE.0
                | ZE_EVENT_COUNTER_BASED_FLAG_HOST_VISIBLE.0
                | ZE_EVENT_COUNTER_BASED_FLAG_IPC.0,
            signal: ZE_EVENT_SCOPE_FLAG_HOST.0,
        );
        let (raw, desc) = (context.raw(), &raw const desc);
        // SAFETY: the descriptor and the output are live.
        let create =
            |out| unsafe { call!(zeEventCounterBasedCreate(raw, device.raw(), desc, out)) };
        Ok(Self {
            raw: Owned::create(create)?,
            parent: Parent::Context(context.clone()),
        })
    }

    pub fn ipc_handle(&self) -> Result<IpcEventHandle> {
        let mut handle = ze_ipc_event_counter_based_handle_t::default();
        // SAFETY: the event and the output are live.
        unsafe {
            call!(zeEventCounterBasedGetIpcHandle(
                self.raw.get(),
                &raw mut handle
            ))
        }?;
        Ok(handle.data.map(|byte| byte as u8))
    }

    pub fn open(context: &Context, handle: &IpcEventHandle) -> Result<Self> {
        let data = handle.map(|byte| byte as _);
        let (raw, handle) = (context.raw(), ze_ipc_event_counter_based_handle_t { data });
        // SAFETY: the driver checks the handle, and the output is live.
        let open = |out| unsafe { call!(zeEventCounterBasedOpenIpcHandle(raw, handle, out)) };
        Ok(Self {
            raw: Owned::create(open)?,
            parent: Parent::OtherProcess(context.clone()),
        })
    }

    pub fn native(&self) -> usize {
        self.raw.get() as usize
    }

    #[inline]
    pub fn handle(&self) -> EventHandle {
        self.raw.handle()
    }

    /// Returns whether the event is signalled, without blocking.
    ///
    /// This is a wait with a timeout of zero. On Intel's driver `zeEventQueryStatus` blocks for up
    /// to 5 s if the event records a kernel's timestamps, and never flushes the GPU's cache.
    #[inline]
    pub fn is_signalled(&self) -> Result<bool> {
        self.synchronize(Duration::ZERO)
    }

    /// A hint of the device's progress, for an event without timestamps. Since it flushes no cache,
    /// it costs the device nothing, and does not show that results are visible. An error counts as yes.
    pub fn appears_signalled(&self) -> bool {
        // SAFETY: the event is live, and any thread may query it.
        unsafe { query!(zeEventQueryStatus(self.raw.get())) }.unwrap_or(true)
    }

    /// Returns whether the event was signalled within `limit`. If so, the driver has also printed
    /// the `printf` output of its kernel.
    #[inline]
    pub fn synchronize(&self, limit: Duration) -> Result<bool> {
        // SAFETY: the event is live, and any thread may wait for it.
        unsafe { query!(zeEventHostSynchronize(self.raw.get(), timeout(limit))) }
    }

    pub fn signal(&self) -> Result<()> {
        // SAFETY: the event is live, and any thread may signal it.
        unsafe { call!(zeEventHostSignal(self.raw.get())) }
    }

    pub fn reset(&self) -> Result<()> {
        // SAFETY: the event is live, and any thread may reset it.
        unsafe { call!(zeEventHostReset(self.raw.get())) }
    }

    /// Returns when the command that signalled this event started and ended, in device ticks that
    /// may have wrapped.
    pub fn timestamps(&self) -> Result<(u64, u64)> {
        let mut times = ze_kernel_timestamp_result_t::default();
        // SAFETY: a live event and a live output.
        unsafe { query!(zeEventQueryKernelTimestamp(self.raw.get(), &raw mut times)) }?;
        Ok((times.global.kernelStart, times.global.kernelEnd))
    }
}
