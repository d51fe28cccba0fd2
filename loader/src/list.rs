//! Command lists, and the operations that can be appended to them.

use std::ffi::c_void;
use std::ptr;
use std::sync::Arc;
use std::time::Duration;

use level_zero_sys::*;

use crate::api::timeout;
use crate::context::Context;
use crate::device::Device;
use crate::error::{Result, optional};
use crate::host_function::{AppendHostFunction, HostFunction};
use crate::memory::Address;
use crate::owned::{
    EventHandle, GraphHandle, ImageHandle, KernelHandle, ListHandle, Native, Owned, SemaphoreHandle,
};
use crate::queue::QueueDesc;

/// The distance in bytes from one row to the next, and from one slice to the next.
#[derive(Debug, Clone, Copy)]
pub struct Pitch {
    pub row: u32,
    pub slice: u32,
}

/// One `zeCommandListAppend*` call, without its events.
#[derive(Clone, Copy)]
pub enum Op {
    Barrier,
    /// Executes a closed regular list from an immediate one. The driver must have the extension for
    /// appending command lists.
    Execute(ListHandle),
    /// Only for an immediate list.
    ExecuteGraph(GraphHandle),
    CallHost(AppendHostFunction, HostFunction),
    /// Signals an event besides that of the operation.
    Signal(EventHandle),
    /// The number is the value of a timeline semaphore.
    SignalSemaphore(SemaphoreHandle, u64),
    WaitForSemaphore(SemaphoreHandle, u64),
    Launch {
        kernel: KernelHandle,
        groups: [u32; 3],
        cooperative: bool,
    },
    Copy {
        to: Address,
        from: Address,
        size: usize,
    },
    /// `extent` is in bytes, rows and slices.
    CopyRegion {
        to: (Address, Pitch),
        from: (Address, Pitch),
        extent: [u32; 3],
    },
    Fill {
        to: Address,
        size: usize,
        pattern: Address,
        pattern_size: usize,
    },
    /// Writes the device's global timestamp, of 8 bytes.
    WriteTimestamp(Address),
    Prefetch {
        start: Address,
        size: usize,
    },
    Advise {
        device: Device,
        start: Address,
        size: usize,
        advice: ze_memory_advice_t,
    },
    /// In the image operations, each image is paired with the origin of the region. The pixels in
    /// memory are tightly packed, unless there is a pitch, which needs the image copy extension.
    ReadImage {
        to: (Address, Option<Pitch>),
        from: (ImageHandle, [u32; 3]),
        extent: [u32; 3],
    },
    WriteImage {
        to: (ImageHandle, [u32; 3]),
        from: (Address, Option<Pitch>),
        extent: [u32; 3],
    },
    CopyImage {
        to: (ImageHandle, [u32; 3]),
        from: (ImageHandle, [u32; 3]),
        extent: [u32; 3],
    },
}

/// The events that an operation waits for, and the one that it signals.
#[derive(Clone, Copy, Default)]
pub struct Dependencies<'a> {
    pub waits: &'a [EventHandle],
    pub signal: Option<EventHandle>,
}

/// Calls an append function whose last three parameters are the signal event and the wait list.
macro_rules! append {
    ($function:ident($($argument:expr),*), $dependencies:expr) => {{
        let (signal, count, waits) = $dependencies.raw();
        call!($function($($argument,)* signal, count, waits))
    }};
}

impl Dependencies<'_> {
    #[inline(always)]
    fn raw(&self) -> (ze_event_handle_t, u32, *mut ze_event_handle_t) {
        let signal = self.signal.map_or(ptr::null_mut(), EventHandle::raw);
        match self.waits {
            [] => (signal, 0, ptr::null_mut()),
            waits => (signal, waits.len() as u32, waits.as_ptr().cast_mut().cast()),
        }
    }
}

struct RawList {
    raw: Owned<_ze_command_list_handle_t>,
    _context: Context,
}

/// A regular or immediate command list. The methods that call the driver take `&mut self`, since
/// Level Zero does not lock a list.
pub struct CommandList(Arc<RawList>);

/// Keeps a list from being destroyed, and gives no access to it.
pub struct ListReference(#[allow(dead_code, reason = "kept for its drop")] Arc<RawList>);

fn image_region([x, y, z]: [u32; 3], [width, height, depth]: [u32; 3]) -> ze_image_region_t {
    ze_image_region_t {
        originX: x,
        originY: y,
        originZ: z,
        width,
        height,
        depth,
    }
}

impl CommandList {
    fn new(context: &Context, raw: Owned<_ze_command_list_handle_t>) -> Self {
        let _context = context.clone();
        Self(Arc::new(RawList { raw, _context }))
    }

    /// Creates a list that submits each operation as it is appended. With `offloads_copies`, the
    /// driver may run the list's copies on a copy engine.
    pub fn immediate(
        context: &Context,
        queue: QueueDesc,
        in_order: bool,
        offloads_copies: bool,
    ) -> Result<Self> {
        let (mut desc, device) = (queue.raw(), queue.device.raw());
        desc.flags |= u32::from(in_order) * ZE_COMMAND_QUEUE_FLAG_IN_ORDER.0;
        desc.flags |= u32::from(offloads_copies) * ZE_COMMAND_QUEUE_FLAG_COPY_OFFLOAD_HINT.0;
        let (raw, desc) = (context.raw(), &raw const desc);
        // SAFETY: the descriptor and the output are live.
        let create = |out| unsafe { call!(zeCommandListCreateImmediate(raw, device, desc, out)) };
        Ok(Self::new(context, Owned::create(create)?))
    }

    /// Creates a list that records operations, for an engine of queue group `ordinal` to execute.
    pub fn regular(
        context: &Context,
        device: Device,
        ordinal: u32,
        in_order: bool,
    ) -> Result<Self> {
        let desc = tagged!(
            ze_command_list_desc_t,
            ZE_STRUCTURE_TYPE_COMMAND_LIST_DESC,
            commandQueueGroupOrdinal: ordinal,
            flags: u32::from(in_order) * ZE_COMMAND_LIST_FLAG_IN_ORDER.0,
        );
        let (raw, desc) = (context.raw(), &raw const desc);
        // SAFETY: the descriptor and the output are live.
        let create = |out| unsafe { call!(zeCommandListCreate(raw, device.raw(), desc, out)) };
        Ok(Self::new(context, Owned::create(create)?))
    }

    pub fn adopt(context: &Context, native: Native<Self>) -> Self {
        Self::new(context, Owned::adopt(native))
    }

    pub fn native(&self) -> usize {
        self.0.raw.get() as usize
    }

    pub fn handle(&self) -> ListHandle {
        self.0.raw.handle()
    }

    pub fn reference(&self) -> ListReference {
        ListReference(self.0.clone())
    }

    pub fn close(&mut self) -> Result<()> {
        // SAFETY: the list is live, and no other thread uses it.
        unsafe { call!(zeCommandListClose(self.0.raw.get())) }
    }

    pub fn reset(&mut self) -> Result<()> {
        // SAFETY: the list is live, and no other thread uses it.
        unsafe { call!(zeCommandListReset(self.0.raw.get())) }
    }

    /// Returns whether all work of an immediate list completed within `limit`, whoever appended it.
    /// If so, the driver has also printed its kernels' `printf` output.
    ///
    /// This must not overlap an append: Intel's driver frees the list's fill patterns here, and
    /// takes no lock.
    pub fn synchronize(&mut self, limit: Duration) -> Result<bool> {
        let list = self.0.raw.get();
        // SAFETY: the list is live, and no other thread uses it.
        unsafe { query!(zeCommandListHostSynchronize(list, timeout(limit))) }
    }

    /// # Safety
    /// The objects, events and memory that `op` and `dependencies` name stay alive until the device
    /// has executed the operation. So does the memory that a launched kernel uses.
    #[inline(always)]
    pub unsafe fn append(&mut self, op: &Op, dependencies: Dependencies) -> Result<()> {
        let list = self.0.raw.get();
        // SAFETY: no other thread uses the list, and the structures that are passed by address live
        // through the call. The caller keeps everything else alive.
        unsafe {
            match *op {
                Op::Barrier => append!(zeCommandListAppendBarrier(list), dependencies),
                Op::Execute(recorded) => {
                    let lists = &mut recorded.raw();
                    let lists = ptr::from_mut(lists);
                    append!(
                        zeCommandListImmediateAppendCommandListsExp(list, 1, lists),
                        dependencies
                    )
                }
                Op::ExecuteGraph(graph) => append!(
                    zeCommandListAppendGraphExt(list, graph.raw(), ptr::null::<c_void>()),
                    dependencies
                ),
                Op::CallHost(append, function) => {
                    let (signal, count, waits) = dependencies.raw();
                    append.call(list, function, signal, count, waits)
                }
                Op::Signal(event) => {
                    append!(zeCommandListAppendBarrier(list), dependencies)?;
                    call!(zeCommandListAppendSignalEvent(list, event.raw()))
                }
                Op::SignalSemaphore(semaphore, value) => {
                    let mut value = tagged!(
                        ze_external_semaphore_signal_params_ext_t,
                        ZE_STRUCTURE_TYPE_EXTERNAL_SEMAPHORE_SIGNAL_PARAMS_EXT,
                        value: value,
                    );
                    let mut semaphore = semaphore.raw();
                    let (semaphore, value) = (&raw mut semaphore, &raw mut value);
                    append!(
                        zeCommandListAppendSignalExternalSemaphoreExt(list, 1, semaphore, value),
                        dependencies
                    )
                }
                Op::WaitForSemaphore(semaphore, value) => {
                    let mut value = tagged!(
                        ze_external_semaphore_wait_params_ext_t,
                        ZE_STRUCTURE_TYPE_EXTERNAL_SEMAPHORE_WAIT_PARAMS_EXT,
                        value: value,
                    );
                    let mut semaphore = semaphore.raw();
                    let (semaphore, value) = (&raw mut semaphore, &raw mut value);
                    append!(
                        zeCommandListAppendWaitExternalSemaphoreExt(list, 1, semaphore, value),
                        dependencies
                    )
                }
                Op::Launch {
                    kernel,
                    groups: [x, y, z],
                    cooperative,
                } => {
                    let groups = ze_group_count_t {
                        groupCountX: x,
                        groupCountY: y,
                        groupCountZ: z,
                    };
                    let (kernel, groups) = (kernel.raw(), &groups);
                    match cooperative {
                        true => append!(
                            zeCommandListAppendLaunchCooperativeKernel(list, kernel, groups),
                            dependencies
                        ),
                        false => append!(
                            zeCommandListAppendLaunchKernel(list, kernel, groups),
                            dependencies
                        ),
                    }
                }
                Op::Copy { to, from, size } => append!(
                    zeCommandListAppendMemoryCopy(list, to.as_ptr(), from.as_ptr(), size),
                    dependencies
                ),
                Op::CopyRegion {
                    to: (to, to_pitch),
                    from: (from, from_pitch),
                    extent: [width, height, depth],
                } => {
                    let region = ze_copy_region_t {
                        width,
                        height,
                        depth,
                        ..Default::default()
                    };
                    append!(
                        zeCommandListAppendMemoryCopyRegion(
                            list,
                            to.as_ptr(),
                            &region,
                            to_pitch.row,
                            to_pitch.slice,
                            from.as_ptr(),
                            &region,
                            from_pitch.row,
                            from_pitch.slice
                        ),
                        dependencies
                    )
                }
                Op::Fill {
                    to,
                    size,
                    pattern,
                    pattern_size,
                } => {
                    let (to, pattern): (_, *const c_void) = (to.as_ptr(), pattern.as_ptr());
                    append!(
                        zeCommandListAppendMemoryFill(list, to, pattern, pattern_size, size),
                        dependencies
                    )
                }
                // A prefetch or advice takes no events, so a barrier after it waits for
                // `dependencies` and signals the event.
                Op::WriteTimestamp(to) => append!(
                    zeCommandListAppendWriteGlobalTimestamp(list, to.as_ptr().cast::<u64>()),
                    dependencies
                ),
                Op::Prefetch { start, size } => {
                    let start = start.as_ptr();
                    optional(call!(zeCommandListAppendMemoryPrefetch(list, start, size)))?;
                    append!(zeCommandListAppendBarrier(list), dependencies)
                }
                Op::Advise {
                    device,
                    start,
                    size,
                    advice,
                } => {
                    let (device, start) = (device.raw(), start.as_ptr());
                    optional(call!(zeCommandListAppendMemAdvise(
                        list, device, start, size, advice
                    )))?;
                    append!(zeCommandListAppendBarrier(list), dependencies)
                }
                Op::ReadImage { to, from, extent } => {
                    let (image, region) = (from.0.raw(), image_region(from.1, extent));
                    match (to.0.as_ptr(), to.1) {
                        (to, None) => append!(
                            zeCommandListAppendImageCopyToMemory(list, to, image, &region),
                            dependencies
                        ),
                        (to, Some(Pitch { row, slice })) => append!(
                            zeCommandListAppendImageCopyToMemoryExt(
                                list, to, image, &region, row, slice
                            ),
                            dependencies
                        ),
                    }
                }
                Op::WriteImage { to, from, extent } => {
                    let (image, region) = (to.0.raw(), image_region(to.1, extent));
                    match (from.0.as_ptr(), from.1) {
                        (from, None) => append!(
                            zeCommandListAppendImageCopyFromMemory(list, image, from, &region),
                            dependencies
                        ),
                        (from, Some(Pitch { row, slice })) => append!(
                            zeCommandListAppendImageCopyFromMemoryExt(
                                list, image, from, &region, row, slice
                            ),
                            dependencies
                        ),
                    }
                }
                Op::CopyImage { to, from, extent } => {
                    let [written, read] = [to.1, from.1].map(|at| image_region(at, extent));
                    let (to, from) = (to.0.raw(), from.0.raw());
                    append!(
                        zeCommandListAppendImageCopyRegion(list, to, from, &written, &read),
                        dependencies
                    )
                }
            }
        }
    }
}
