//! Submits a [`Command`] to a queue, or records it in a command buffer.

use std::ptr::{self, null, null_mut};

use pi_sys::*;

use super::handles::hold;
use super::{Context, Device, Event, Graph, Handle, Kernel, Queue, Result, list};
use crate::rig::Command::{self, *};
use crate::rig::{Global, Grid, Pitched, Place, Ptr, Rect};

/// PI's offsets and regions are structs of three sizes, which it only reads.
fn triple<T>(sizes: &[usize; 3]) -> *mut T {
    const { assert!(size_of::<T>() == size_of::<[usize; 3]>()) };
    sizes.as_ptr().cast_mut().cast()
}

/// The offset, the global size and the local size.
fn sizes(grid: &Grid) -> [*const usize; 3] {
    let optional = |it: &Option<[usize; 3]>| it.as_ref().map_or(null(), |sizes| sizes.as_ptr());
    [
        optional(&grid.offset),
        grid.global.as_ptr(),
        optional(&grid.local),
    ]
}

impl Queue {
    /// Submits after `waits`, and asks for an event.
    pub fn submit_after(self, waits: &[Event], command: Command) -> Result<Event> {
        let mut out = null_mut();
        self.enqueue(&command, PI_FALSE, waits, &mut out)?;
        Ok(hold(out))
    }

    pub fn submit(self, command: Command) -> Result<Event> {
        self.submit_after(&[], command)
    }

    /// Submits after `waits`, and asks for no event.
    pub fn post_after(self, waits: &[Event], command: Command) -> Result<()> {
        self.enqueue(&command, PI_FALSE, waits, null_mut())
    }

    pub fn post(self, command: Command) -> Result<()> {
        self.post_after(&[], command)
    }

    /// Returns once the command is over: by its blocking flag if it has one, or else by a finish.
    pub fn run(self, command: Command) -> Result<()> {
        self.enqueue(&command, PI_TRUE, &[], null_mut())?;
        match command {
            Read(..) | Write(..) | ReadRect(..) | WriteRect(..) | Memcpy(..) | Memcpy2d(..)
            | ReadImage(..) | WriteImage(..) | ReadGlobal(..) | WriteGlobal(..) => Ok(()),
            _ => self.finish(),
        }
    }

    /// A blocking map with `PI_MAP_*` bits.
    pub fn map(self, Place(buffer, offset): Place, bytes: usize, flags: u64) -> Result<Ptr> {
        let mut out = null_mut();
        pi!(piEnqueueMemBufferMap(
            self.raw(),
            buffer.raw(),
            PI_TRUE,
            flags,
            offset,
            bytes,
            0,
            null(),
            null_mut(),
            &mut out,
        ))?;
        Ok(Ptr::from_raw(out))
    }

    /// A map for reading and writing that returns at once.
    pub fn map_after(self, waits: &[Event], place: Place, bytes: usize) -> Result<(Ptr, Event)> {
        let (Place(buffer, offset), flags) = (place, PI_MAP_READ | PI_MAP_WRITE);
        let ((n, waits), mut event, mut out) = (list(waits), null_mut(), null_mut());
        pi!(piEnqueueMemBufferMap(
            self.raw(),
            buffer.raw(),
            PI_FALSE,
            flags,
            offset,
            bytes,
            n,
            waits,
            &mut event,
            &mut out,
        ))?;
        Ok((Ptr::from_raw(out), hold(event)))
    }

    #[rustfmt::skip] // One call a line or two, in the order of PI's parameters.
    fn enqueue(self, it: &Command, block: u32, waits: &[Event], out: *mut pi_event) -> Result<()> {
        let (q, (n, waits)) = (self.raw(), list(waits));
        match it {
            Launch(kernel, grid) => {
                let [offset, global, local] = sizes(grid);
                pi!(piEnqueueKernelLaunch(
                    q, kernel.raw(), grid.dimensions, offset, global, local, n, waits, out))
            }
            LaunchCooperative(kernel, grid) => {
                let [offset, global, local] = sizes(grid);
                pi!(piextEnqueueCooperativeKernelLaunch(
                    q, kernel.raw(), grid.dimensions, offset, global, local, n, waits, out))
            }
            Marker => pi!(piEnqueueEventsWait(q, n, waits, out)),
            Barrier => pi!(piEnqueueEventsWaitWithBarrier(q, n, waits, out)),

            &Read(to, Place(from, offset), size) => pi!(piEnqueueMemBufferRead(
                q, from.raw(), block, offset, size, to.raw(), n, waits, out)),
            &Write(Place(to, offset), from, size) => pi!(piEnqueueMemBufferWrite(
                q, to.raw(), block, offset, size, from.raw(), n, waits, out)),
            &CopyBuffer(to, from, size) => pi!(piEnqueueMemBufferCopy(
                q, from.0.raw(), to.0.raw(), from.1, to.1, size, n, waits, out)),
            &Fill(Place(to, offset), pattern, size) => pi!(piEnqueueMemBufferFill(
                q, to.raw(), pattern.as_ptr().cast(), pattern.len(), offset, size, n, waits, out)),
            ReadRect(host, buffer, Rect { to, from, size }) => pi!(piEnqueueMemBufferReadRect(
                q, buffer.raw(), block, triple(&from.origin), triple(&to.origin), triple(size),
                from.row, from.slice, to.row, to.slice, host.raw(), n, waits, out)),
            WriteRect(buffer, host, Rect { to, from, size }) => pi!(piEnqueueMemBufferWriteRect(
                q, buffer.raw(), block, triple(&to.origin), triple(&from.origin), triple(size),
                to.row, to.slice, from.row, from.slice, host.raw(), n, waits, out)),
            CopyRect(target, source, Rect { to, from, size }) => pi!(piEnqueueMemBufferCopyRect(
                q, source.raw(), target.raw(), triple(&from.origin), triple(&to.origin),
                triple(size), from.row, from.slice, to.row, to.slice, n, waits, out)),
            Unmap(buffer, at) => pi!(piEnqueueMemUnmap(q, buffer.raw(), at.raw(), n, waits, out)),

            &Memcpy(to, from, size) => pi!(piextUSMEnqueueMemcpy(
                q, block, to.raw(), from.raw(), size, n, waits, out)),
            &Memset(to, value, size) => pi!(piextUSMEnqueueMemset(
                q, to.raw(), value.into(), size, n, waits, out)),
            &Prefetch(at, size) => pi!(piextUSMEnqueuePrefetch(
                q, at.raw(), size, _pi_usm_migration_flags(0), n, waits, out)),
            &Advise(at, size, advice) => pi!(piextUSMEnqueueMemAdvise(
                q, at.raw(), size, _pi_mem_advice(advice), out)),
            &Memcpy2d(to, from, [width, height]) => pi!(piextUSMEnqueueMemcpy2D(
                q, block, to.0.raw(), to.1, from.0.raw(), from.1, width, height, n, waits, out)),
            &Memset2d(to, value, [width, height]) => pi!(piextUSMEnqueueMemset2D(
                q, to.0.raw(), to.1, value.into(), width, height, n, waits, out)),
            &Fill2d(to, pattern, [width, height]) => pi!(piextUSMEnqueueFill2D(
                q, to.0.raw(), to.1, pattern.len(), pattern.as_ptr().cast(), width, height,
                n, waits, out)),

            ReadImage(Pitched(to, pitch), image, texels) => pi!(piEnqueueMemImageRead(
                q, image.raw(), block, triple(&texels.origin), triple(&texels.size), *pitch, 0,
                to.raw(), n, waits, out)),
            WriteImage(image, texels, Pitched(from, pitch)) => pi!(piEnqueueMemImageWrite(
                q, image.raw(), block, triple(&texels.origin), triple(&texels.size), *pitch, 0,
                from.raw(), n, waits, out)),
            CopyImage(to, origin, from, texels) => pi!(piEnqueueMemImageCopy(
                q, from.raw(), to.raw(), triple(&texels.origin), triple(origin),
                triple(&texels.size), n, waits, out)),
            FillImage(image, texels, colour) => pi!(piEnqueueMemImageFill(
                q, image.raw(), colour.as_ptr().cast(), texels.origin.as_ptr(),
                texels.size.as_ptr(), n, waits, out)),

            &ReadGlobal(to, Global(program, name, offset), size) => {
                pi!(piextEnqueueDeviceGlobalVariableRead(
                    q, program.raw(), name.as_ptr(), block, size, offset, to.raw(), n, waits, out))
            }
            &WriteGlobal(Global(program, name, offset), from, size) => {
                pi!(piextEnqueueDeviceGlobalVariableWrite(
                    q, program.raw(), name.as_ptr(), block, size, offset, from.raw(), n, waits, out))
            }
            Replay(graph) => pi!(piextEnqueueCommandBuffer(graph.raw(), q, n, waits, out)),
            FillUsm(..) => unreachable!("a queue has no entry point for {it:?}"),
        }
    }
}

impl Context {
    /// An empty command buffer.
    pub fn graph(self, device: Device) -> Result<Graph> {
        let desc = pi_ext_command_buffer_desc::default();
        create!(piextCommandBufferCreate(self.raw(), device.raw(), &desc))
    }
}

impl Graph {
    pub fn finalise(self) -> Result<()> {
        pi!(piextCommandBufferFinalize(self.raw()))
    }

    /// Records a command after the sync points `after`, and returns its own.
    #[rustfmt::skip] // As above.
    pub fn record(self, after: &[u32], command: Command) -> Result<u32> {
        let (g, (n, after), mut point) = (self.raw(), list(after), u32::MAX);
        let out = &raw mut point;
        match &command {
            Launch(kernel, grid) => {
                let [offset, global, local] = sizes(grid);
                pi!(piextCommandBufferNDRangeKernel(
                    g, kernel.raw(), grid.dimensions, offset, global, local, n, after, out))
            }
            &Read(to, Place(from, offset), size) => pi!(piextCommandBufferMemBufferRead(
                g, from.raw(), offset, size, to.raw(), n, after, out)),
            &Write(Place(to, offset), from, size) => pi!(piextCommandBufferMemBufferWrite(
                g, to.raw(), offset, size, from.raw(), n, after, out)),
            &CopyBuffer(to, from, size) => pi!(piextCommandBufferMemBufferCopy(
                g, from.0.raw(), to.0.raw(), from.1, to.1, size, n, after, out)),
            &Fill(Place(to, offset), pattern, size) => pi!(piextCommandBufferMemBufferFill(
                g, to.raw(), pattern.as_ptr().cast(), pattern.len(), offset, size, n, after, out)),
            ReadRect(host, buffer, Rect { to, from, size }) => {
                pi!(piextCommandBufferMemBufferReadRect(
                    g, buffer.raw(), triple(&from.origin), triple(&to.origin), triple(size),
                    from.row, from.slice, to.row, to.slice, host.raw(), n, after, out))
            }
            WriteRect(buffer, host, Rect { to, from, size }) => {
                pi!(piextCommandBufferMemBufferWriteRect(
                    g, buffer.raw(), triple(&to.origin), triple(&from.origin), triple(size),
                    to.row, to.slice, from.row, from.slice, host.raw(), n, after, out))
            }
            CopyRect(target, source, Rect { to, from, size }) => {
                pi!(piextCommandBufferMemBufferCopyRect(
                    g, source.raw(), target.raw(), triple(&from.origin), triple(&to.origin),
                    triple(size), from.row, from.slice, to.row, to.slice, n, after, out))
            }
            &Memcpy(to, from, size) => pi!(piextCommandBufferMemcpyUSM(
                g, to.raw(), from.raw(), size, n, after, out)),
            &FillUsm(to, pattern, size) => pi!(piextCommandBufferFillUSM(
                g, to.raw(), pattern.as_ptr().cast(), pattern.len(), size, n, after, out)),
            &Prefetch(at, size) => pi!(piextCommandBufferPrefetchUSM(
                g, at.raw(), size, _pi_usm_migration_flags(0), n, after, out)),
            &Advise(at, size, advice) => pi!(piextCommandBufferAdviseUSM(
                g, at.raw(), size, _pi_mem_advice(advice), n, after, out)),
            _ => unreachable!("a command buffer has no entry point for {command:?}"),
        }?;
        Ok(point)
    }
}

/// Launches of the kernel `ramp` with the calls that the SYCL runtime makes for each.
///
/// It bypasses the rig's ledger, so that the time and the allocations are the plugin's.
#[derive(Clone, Copy)]
pub struct Stream {
    pub queue: Queue,
    pub kernel: Kernel,
    pub out: Ptr,
    /// Whether each launch asks for an event, which is released at once.
    pub events: bool,
}

impl Stream {
    pub const WORK_ITEMS: usize = 64;

    /// Sets all three arguments each time. Only the last changes, to each of `values` in turn.
    pub fn launch(&self, values: std::ops::Range<u32>) -> Result<()> {
        let (queue, kernel) = (self.queue.raw(), self.kernel.raw());
        let (offset, global) = ([0; 3], [Self::WORK_ITEMS, 1, 1]);
        let mut event = null_mut();
        for value in values {
            self.kernel.set(0, self.out)?;
            self.kernel.set(1, 1)?;
            self.kernel.set(2, value)?;
            let out = if self.events {
                ptr::from_mut(&mut event)
            } else {
                null_mut()
            };
            let (offset, global) = (offset.as_ptr(), global.as_ptr());
            pi!(piEnqueueKernelLaunch(
                queue,
                kernel,
                1,
                offset,
                global,
                null(),
                0,
                null(),
                out
            ))?;
            if self.events {
                pi!(piEventRelease(event))?;
            }
        }
        Ok(())
    }
}
