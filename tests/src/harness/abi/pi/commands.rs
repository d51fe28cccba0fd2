//! PI's entry point for each [`Command`].

use pi_sys::*;

use crate::harness::Command::{self, *};
use crate::harness::abi::commands::sizes;
use crate::harness::abi::{Event, Graph, Handle, Queue, Result, list};
use crate::harness::{BufferOffset, Global, Pitched, Rect};

/// PI's offsets and regions are structs of three sizes, which it only reads.
fn triple<T>(sizes: &[usize; 3]) -> *mut T {
    const { assert!(size_of::<T>() == size_of::<[usize; 3]>()) };
    sizes.as_ptr().cast_mut().cast()
}

impl Queue {
    #[rustfmt::skip] // One call a line or two, in the order of PI's parameters.
    pub(in crate::harness::abi) fn enqueue_in_pi(
        self, it: &Command, block: bool, waits: &[Event], out: *mut pi_event,
    ) -> Result<()> {
        let (q, (n, waits), block) = (self.raw(), list(waits), block.into());
        match it {
            Launch(kernel, range) => {
                let [offset, global, local] = sizes(range);
                pi!(piEnqueueKernelLaunch(
                    q, kernel.raw(), range.dimensions, offset, global, local, n, waits, out))
            }
            LaunchCooperative(kernel, range) => {
                let [offset, global, local] = sizes(range);
                pi!(piextEnqueueCooperativeKernelLaunch(
                    q, kernel.raw(), range.dimensions, offset, global, local, n, waits, out))
            }
            Marker => pi!(piEnqueueEventsWait(q, n, waits, out)),
            Barrier => pi!(piEnqueueEventsWaitWithBarrier(q, n, waits, out)),

            &Read(to, BufferOffset(from, offset), size) => pi!(piEnqueueMemBufferRead(
                q, from.raw(), block, offset, size, to.raw(), n, waits, out)),
            &Write(BufferOffset(to, offset), from, size) => pi!(piEnqueueMemBufferWrite(
                q, to.raw(), block, offset, size, from.raw(), n, waits, out)),
            &CopyBuffer(to, from, size) => pi!(piEnqueueMemBufferCopy(
                q, from.0.raw(), to.0.raw(), from.1, to.1, size, n, waits, out)),
            &Fill(BufferOffset(to, offset), pattern, size) => pi!(piEnqueueMemBufferFill(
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
                q, at.raw(), size, _pi_mem_advice(advice.int()), out)),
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
                    q, program.raw(), name.as_ptr(), block, size, offset, from.raw(), n, waits,
                    out))
            }
            EnqueueCommandBuffer(graph) => pi!(piextEnqueueCommandBuffer(graph.raw(), q, n, waits, out)),
            FillUsm(..) | BarrierWithProperties | Timestamp | Free(..) => {
                unreachable!("PI has no entry point for {it:?}")
            }
        }
    }
}

impl Graph {
    #[rustfmt::skip] // As above.
    pub(in crate::harness::abi) fn record_in_pi(self, after: &[u32], command: Command) -> Result<u32> {
        let (g, (n, after), mut point) = (self.raw(), list(after), u32::MAX);
        let out = &raw mut point;
        match &command {
            Launch(kernel, range) => {
                let [offset, global, local] = sizes(range);
                pi!(piextCommandBufferNDRangeKernel(
                    g, kernel.raw(), range.dimensions, offset, global, local, n, after, out))
            }
            &Read(to, BufferOffset(from, offset), size) => pi!(piextCommandBufferMemBufferRead(
                g, from.raw(), offset, size, to.raw(), n, after, out)),
            &Write(BufferOffset(to, offset), from, size) => pi!(piextCommandBufferMemBufferWrite(
                g, to.raw(), offset, size, from.raw(), n, after, out)),
            &CopyBuffer(to, from, size) => pi!(piextCommandBufferMemBufferCopy(
                g, from.0.raw(), to.0.raw(), from.1, to.1, size, n, after, out)),
            &Fill(BufferOffset(to, offset), pattern, size) => pi!(piextCommandBufferMemBufferFill(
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
                g, at.raw(), size, _pi_mem_advice(advice.int()), n, after, out)),
            _ => unreachable!("a command buffer has no entry point for {command:?}"),
        }?;
        Ok(point)
    }
}
