//! Submits a [`Command`] to a queue, or records it in a command buffer.

use std::ptr::{null, null_mut};

use pi_sys::*;
use ur_sys::v2026_2::*;

use super::constants::*;

use super::arguments::Value;
use super::handles::track;
use super::{Context, Device, Event, Graph, Handle, Kernel, Object, Queue, Result, list};
use crate::harness::Command::{self, *};
use crate::harness::{Abi, BufferOffset, NdRange, Ptr, current_abi};

/// The offset, the global size and the local size.
#[inline]
pub(super) fn sizes(range: &NdRange) -> [*const usize; 3] {
    let optional = |it: &Option<[usize; 3]>| it.as_ref().map_or(null(), |sizes| sizes.as_ptr());
    [
        optional(&range.offset),
        range.global.as_ptr(),
        optional(&range.local),
    ]
}

impl Queue {
    /// Submits after `waits`, and asks for an event.
    pub fn submit_after(self, waits: &[Event], command: Command) -> Result<Event> {
        let mut out = 0;
        self.enqueue(&command, false, waits, &mut out)?;
        Ok(track(out))
    }

    pub fn submit(self, command: Command) -> Result<Event> {
        self.submit_after(&[], command)
    }

    /// Submits after `waits`, and asks for no event.
    pub fn post_after(self, waits: &[Event], command: Command) -> Result<()> {
        self.enqueue(&command, false, waits, null_mut())
    }

    pub fn post(self, command: Command) -> Result<()> {
        self.post_after(&[], command)
    }

    /// Returns once the command has completed. Uses its blocking flag if it has one, and otherwise
    /// finishes the queue.
    pub fn run(self, command: Command) -> Result<()> {
        self.enqueue(&command, true, &[], null_mut())?;
        match command {
            Read(..) | Write(..) | ReadRect(..) | WriteRect(..) | Memcpy(..) | Memcpy2d(..)
            | ReadImage(..) | WriteImage(..) | ReadGlobal(..) | WriteGlobal(..) => Ok(()),
            _ => self.finish(),
        }
    }

    /// A blocking map.
    pub fn map(self, place: BufferOffset, bytes: usize, flags: Constant) -> Result<Ptr> {
        self.enqueue_map(place, bytes, flags, &[], null_mut())
    }

    /// A map for reading and writing that returns at once.
    pub fn map_after(
        self,
        waits: &[Event],
        place: BufferOffset,
        bytes: usize,
    ) -> Result<(Ptr, Event)> {
        let (flags, mut event) = (MAP_FLAG_READ | MAP_FLAG_WRITE, 0);
        let mapped = self.enqueue_map(place, bytes, flags, waits, &mut event)?;
        Ok((mapped, track(event)))
    }

    /// Blocks unless it is asked for an event.
    #[rustfmt::skip] // In the order of the parameters.
    fn enqueue_map(
        self, BufferOffset(buffer, offset): BufferOffset, bytes: usize, flags: Constant, waits: &[Event], event: *mut
        usize,
    ) -> Result<Ptr> {
        let ((n, waits), block, mut out) = (list::<_, usize>(waits), event.is_null(), null_mut());
        call!(
            piEnqueueMemBufferMap(self.raw(), buffer.raw(), block.into(), flags.value(),
                offset, bytes, n, waits.cast(), event.cast(), &mut out),
            urEnqueueMemBufferMap(self.raw(), buffer.raw(), block, flags.int(),
                offset, bytes, n, waits.cast(), event.cast(), &mut out),
        )?;
        Ok(Ptr::from_raw(out))
    }

    fn enqueue(self, it: &Command, block: bool, waits: &[Event], out: *mut usize) -> Result<()> {
        match current_abi() {
            Abi::Pi => self.enqueue_in_pi(it, block, waits, out.cast()),
            _ => self.enqueue_in_ur(it, block, waits, out.cast()),
        }
    }
}

impl Context {
    /// An empty command buffer.
    pub fn graph(self, device: Device) -> Result<Graph> {
        let pi = pi_ext_command_buffer_desc::default();
        let ur = desc!(
            UR_STRUCTURE_TYPE_EXP_COMMAND_BUFFER_DESC,
            ur_exp_command_buffer_desc_t {}
        );
        create!(
            piextCommandBufferCreate(self.raw(), device.raw(), &pi),
            urCommandBufferCreateExp(self.raw(), device.raw(), &ur)
        )
    }
}

impl Graph {
    pub fn finalise(self) -> Result<()> {
        call!(
            piextCommandBufferFinalize(self.raw()),
            urCommandBufferFinalizeExp(self.raw())
        )
    }

    /// Records a command after the sync points `after`, and returns its own.
    pub fn record(self, after: &[u32], command: Command) -> Result<u32> {
        match current_abi() {
            Abi::Pi => self.record_in_pi(after, command),
            _ => self.record_in_ur(after, command),
        }
    }
}

/// Launches the kernel `ramp` repeatedly, with the calls that the SYCL runtime makes.
///
/// The harness does not track these events, so any time and allocations measured are the plugin's.
#[derive(Clone, Copy)]
pub struct LaunchLoop<Out = Ptr> {
    pub queue: Queue,
    pub kernel: Kernel,
    /// A pointer or a buffer.
    pub out: Out,
    /// Whether each launch asks for an event, which is released at once.
    pub events: bool,
}

impl LaunchLoop {
    pub const WORK_ITEMS: usize = 64;
}

impl<Out: super::Argument> LaunchLoop<Out> {
    /// Sets all three arguments each time. Only the last changes, to each of `values` in turn.
    #[rustfmt::skip] // In the order of the parameters.
    pub fn launch(&self, values: std::ops::Range<u32>) -> Result<()> {
        let (q, kernel, abi) = (self.queue, self.kernel, current_abi());
        let (offset, global, mut event) = ([0; 3], [<LaunchLoop>::WORK_ITEMS, 1, 1], Event::from_bits(0));
        let (offset, global) = (offset.as_ptr(), global.as_ptr());
        for value in values {
            let arguments = [self.out.value(), Value::Number(1), Value::Number(value)];
            let out = if self.events { &raw mut event } else { null_mut() };
            let set = || (0..).zip(&arguments).try_for_each(|(i, it)| kernel.set_value(i, it));
            match abi {
                Abi::Pi => set().and_then(|()| pi!(piEnqueueKernelLaunch(
                    q.raw(), kernel.raw(), 1, offset, global, null(), 0, null(), out.cast()))),
                Abi::Ur2025_3 => set().and_then(|()| ur_2025_3!(urEnqueueKernelLaunch(
                    q.raw(), kernel.raw(), 1, offset, global, null(), 0, null(), 0, null(),
                    out.cast()))),
                Abi::Ur2026_2 => {
                    let listed = [0, 1, 2].map(|i| arguments[i].listed(i as u32));
                    ur!(urEnqueueKernelLaunchWithArgsExp(q.raw(), kernel.raw(), 1, offset, global,
                        null(), 3, listed.as_ptr(), null(), 0, null(), out.cast()))
                }
            }?;
            if self.events {
                event.release_unheld()?;
            }
        }
        Ok(())
    }
}
