//! UR's entry point for each [`Command`].

use std::ptr::{null, null_mut};

use ur_sys::v2025_3 as old;
use ur_sys::v2026_2::*;

use crate::harness::Command::{self, *};
use crate::harness::abi::commands::sizes;
use crate::harness::abi::{Event, Graph, Handle, Kernel, Queue, Result, list};
use crate::harness::{Abi, BufferOffset, Global, NdRange, Pitched, Rect, current_abi};

fn at(origin: &[usize; 3]) -> ur_rect_offset_t {
    let [x, y, z] = origin.map(|it| it as u64);
    ur_rect_offset_t { x, y, z }
}

fn region(size: &[usize; 3]) -> ur_rect_region_t {
    let [width, height, depth] = size.map(|it| it as u64);
    ur_rect_region_t {
        width,
        height,
        depth,
    }
}

impl Queue {
    #[rustfmt::skip] // One call a line or two, in the order of UR's parameters.
    fn launch(
        self, kernel: Kernel, range: &NdRange, cooperative: bool, waits: &[Event], out: *mut
        ur_event_handle_t,
    ) -> Result<()> {
        let ([offset, global, local], (n, waits)) = (sizes(range), list::<_, usize>(waits));
        if current_abi() == Abi::Ur2025_3 {
            let property = [old::ur_kernel_launch_property_t {
                id: old::UR_KERNEL_LAUNCH_PROPERTY_ID_COOPERATIVE,
                value: old::ur_kernel_launch_property_value_t { cooperative: 1 },
            }];
            let (count, properties) = list(&property[..cooperative.into()]);
            return ur_2025_3!(urEnqueueKernelLaunch(self.raw(), kernel.raw(), range.dimensions,
                offset, global, local, count, properties, n, waits.cast(), out.cast()));
        }
        let property = [desc!(UR_STRUCTURE_TYPE_KERNEL_LAUNCH_EXT_PROPERTIES,
            ur_kernel_launch_ext_properties_t { flags: UR_KERNEL_LAUNCH_FLAG_COOPERATIVE.0 })];
        let (_, properties) = list(&property[..cooperative.into()]);
        kernel.with_kept(|arguments| {
            let (count, arguments) = list(arguments);
            ur!(urEnqueueKernelLaunchWithArgsExp(self.raw(), kernel.raw(), range.dimensions,
                offset, global, local, count, arguments, properties, n, waits.cast(), out))
        })
    }

    #[rustfmt::skip] // As above.
    pub(in crate::harness::abi) fn enqueue_in_ur(
        self, it: &Command, block: bool, events: &[Event], out: *mut ur_event_handle_t,
    ) -> Result<()> {
        let (q, (n, waits)) = (self.raw(), list(events));
        match it {
            Launch(kernel, range) => self.launch(*kernel, range, false, events, out),
            LaunchCooperative(kernel, range) => self.launch(*kernel, range, true, events, out),
            Marker => ur!(urEnqueueEventsWait(q, n, waits, out)),
            Barrier => ur!(urEnqueueEventsWaitWithBarrier(q, n, waits, out)),
            BarrierWithProperties => {
                let properties = desc!(UR_STRUCTURE_TYPE_EXP_ENQUEUE_EXT_PROPERTIES,
                    ur_exp_enqueue_ext_properties_t {});
                ur!(urEnqueueEventsWaitWithBarrierExt(q, &properties, n, waits, out))
            }
            Timestamp => ur!(urEnqueueTimestampRecordingExp(q, block, n, waits, out)),

            &Read(to, BufferOffset(from, offset), size) => ur!(urEnqueueMemBufferRead(
                q, from.raw(), block, offset, size, to.raw(), n, waits, out)),
            &Write(BufferOffset(to, offset), from, size) => ur!(urEnqueueMemBufferWrite(
                q, to.raw(), block, offset, size, from.raw(), n, waits, out)),
            &CopyBuffer(to, from, size) => ur!(urEnqueueMemBufferCopy(
                q, from.0.raw(), to.0.raw(), from.1, to.1, size, n, waits, out)),
            &Fill(BufferOffset(to, offset), pattern, size) => ur!(urEnqueueMemBufferFill(
                q, to.raw(), pattern.as_ptr().cast(), pattern.len(), offset, size, n, waits, out)),
            ReadRect(host, buffer, Rect { to, from, size }) => ur!(urEnqueueMemBufferReadRect(
                q, buffer.raw(), block, at(&from.origin), at(&to.origin), region(size),
                from.row, from.slice, to.row, to.slice, host.raw(), n, waits, out)),
            WriteRect(buffer, host, Rect { to, from, size }) => ur!(urEnqueueMemBufferWriteRect(
                q, buffer.raw(), block, at(&to.origin), at(&from.origin), region(size),
                to.row, to.slice, from.row, from.slice, host.raw(), n, waits, out)),
            CopyRect(target, source, Rect { to, from, size }) => ur!(urEnqueueMemBufferCopyRect(
                q, source.raw(), target.raw(), at(&from.origin), at(&to.origin), region(size),
                from.row, from.slice, to.row, to.slice, n, waits, out)),
            Unmap(buffer, at) => ur!(urEnqueueMemUnmap(q, buffer.raw(), at.raw(), n, waits, out)),

            &Memcpy(to, from, size) => ur!(urEnqueueUSMMemcpy(
                q, block, to.raw(), from.raw(), size, n, waits, out)),
            &Memset(to, byte, size) =>
                self.enqueue_in_ur(&FillUsm(to, &[byte], size), block, events, out),
            &FillUsm(to, pattern, size) => ur!(urEnqueueUSMFill(
                q, to.raw(), pattern.len(), pattern.as_ptr().cast(), size, n, waits, out)),
            &Prefetch(at, size) => ur!(urEnqueueUSMPrefetch(q, at.raw(), size, 0, n, waits, out)),
            &Advise(at, size, advice) => ur!(urEnqueueUSMAdvise(
                q, at.raw(), size, advice.int(), out)),
            &Memcpy2d(to, from, [width, height]) => ur!(urEnqueueUSMMemcpy2D(
                q, block, to.0.raw(), to.1, from.0.raw(), from.1, width, height, n, waits, out)),
            &Memset2d(to, byte, size) =>
                self.enqueue_in_ur(&Fill2d(to, &[byte], size), block, events, out),
            &Fill2d(to, pattern, [width, height]) => ur!(urEnqueueUSMFill2D(
                q, to.0.raw(), to.1, pattern.len(), pattern.as_ptr().cast(), width, height,
                n, waits, out)),
            &Free(pool, block) => ur!(urEnqueueUSMFreeExp(
                q, pool.raw(), block.raw(), n, waits, out))
                .inspect(|()| block.abandon()),

            ReadImage(Pitched(to, pitch), image, texels) => ur!(urEnqueueMemImageRead(
                q, image.raw(), block, at(&texels.origin), region(&texels.size), *pitch, 0,
                to.raw(), n, waits, out)),
            WriteImage(image, texels, Pitched(from, pitch)) => ur!(urEnqueueMemImageWrite(
                q, image.raw(), block, at(&texels.origin), region(&texels.size), *pitch, 0,
                from.raw(), n, waits, out)),
            CopyImage(to, origin, from, texels) => ur!(urEnqueueMemImageCopy(
                q, from.raw(), to.raw(), at(&texels.origin), at(origin), region(&texels.size),
                n, waits, out)),

            &ReadGlobal(to, Global(program, name, offset), size) => {
                ur!(urEnqueueDeviceGlobalVariableRead(
                    q, program.raw(), name.as_ptr(), block, size, offset, to.raw(), n, waits, out))
            }
            &WriteGlobal(Global(program, name, offset), from, size) => {
                ur!(urEnqueueDeviceGlobalVariableWrite(
                    q, program.raw(), name.as_ptr(), block, size, offset, from.raw(), n, waits,
                    out))
            }
            EnqueueCommandBuffer(graph) => ur!(urEnqueueCommandBufferExp(q, graph.raw(), n, waits, out)),
            FillImage(..) => unreachable!("UR has no entry point for {it:?}"),
        }
    }
}

impl Graph {
    #[rustfmt::skip] // As above.
    pub(in crate::harness::abi) fn record_in_ur(self, after: &[u32], command: Command) -> Result<u32> {
        let ((n, after), mut point) = (list(after), u32::MAX);
        let out = &raw mut point;
        // These entry points all end with the same parameters. None is given events, or asked for
        // an event or a command handle.
        macro_rules! append {
            ($name:ident($($argument:expr),*)) => {
                ur!($name(
                    self.raw(), $($argument,)* n, after, 0, null(), out, null_mut(), null_mut()))
            };
        }
        match &command {
            Launch(kernel, range) => kernel.with_kept(|arguments| {
                let ([offset, global, local], dimensions) = (sizes(range), range.dimensions);
                match list(arguments) {
                    (0, _) => append!(urCommandBufferAppendKernelLaunchExp(
                        kernel.raw(), dimensions, offset, global, local, 0, null_mut())),
                    (count, arguments) => append!(urCommandBufferAppendKernelLaunchWithArgsExp(
                        kernel.raw(), dimensions, offset, global, local, count, arguments, 0,
                        null_mut())),
                }
            }),
            &Read(to, BufferOffset(from, offset), size) => append!(urCommandBufferAppendMemBufferReadExp(
                from.raw(), offset, size, to.raw())),
            &Write(BufferOffset(to, offset), from, size) => append!(urCommandBufferAppendMemBufferWriteExp(
                to.raw(), offset, size, from.raw())),
            &CopyBuffer(to, from, size) => append!(urCommandBufferAppendMemBufferCopyExp(
                from.0.raw(), to.0.raw(), from.1, to.1, size)),
            &Fill(BufferOffset(to, offset), pattern, size) => append!(
                urCommandBufferAppendMemBufferFillExp(
                to.raw(), pattern.as_ptr().cast(), pattern.len(), offset, size)),
            ReadRect(host, buffer, Rect { to, from, size }) => {
                append!(urCommandBufferAppendMemBufferReadRectExp(
                    buffer.raw(), at(&from.origin), at(&to.origin), region(size),
                    from.row, from.slice, to.row, to.slice, host.raw()))
            }
            WriteRect(buffer, host, Rect { to, from, size }) => {
                append!(urCommandBufferAppendMemBufferWriteRectExp(
                    buffer.raw(), at(&to.origin), at(&from.origin), region(size),
                    to.row, to.slice, from.row, from.slice, host.raw()))
            }
            CopyRect(target, source, Rect { to, from, size }) => {
                append!(urCommandBufferAppendMemBufferCopyRectExp(
                    source.raw(), target.raw(), at(&from.origin), at(&to.origin), region(size),
                    from.row, from.slice, to.row, to.slice))
            }
            &Memcpy(to, from, size) => append!(urCommandBufferAppendUSMMemcpyExp(
                to.raw(), from.raw(), size)),
            &FillUsm(to, pattern, size) => append!(urCommandBufferAppendUSMFillExp(
                to.raw(), pattern.as_ptr().cast(), pattern.len(), size)),
            &Prefetch(at, size) => append!(urCommandBufferAppendUSMPrefetchExp(at.raw(), size, 0)),
            &Advise(at, size, advice) => append!(urCommandBufferAppendUSMAdviseExp(
                at.raw(), size, advice.int())),
            _ => unreachable!("a command buffer has no entry point for {command:?}"),
        }?;
        Ok(point)
    }
}
