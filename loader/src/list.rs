//! Command lists, and the operations that can be appended to them.

use std::ffi::c_void;
use std::ptr;
use std::sync::Arc;

use level_zero_sys::*;

use crate::error::Result;
use crate::owned::Owned;
use crate::{
    Address, Context, Device, Engine, Event, IdleProbe, Image, Kernel, Native, WaitHandle,
};

/// Bytes from one row to the next, and from one slice to the next.
#[derive(Debug, Clone, Copy)]
pub struct Pitch {
    pub row: u32,
    pub slice: u32,
}

/// One operation of a device.
#[derive(Clone, Copy)]
pub enum Op<'a> {
    Barrier,
    /// Runs a closed regular list from an immediate one, which needs that extension.
    Run(&'a CommandList),
    Launch {
        kernel: &'a Kernel,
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
    /// In memory, the pixels of an image operation are packed tightly.
    ReadImage {
        to: Address,
        from: (&'a Image, [u32; 3]),
        extent: [u32; 3],
    },
    WriteImage {
        to: (&'a Image, [u32; 3]),
        from: Address,
        extent: [u32; 3],
    },
    CopyImage {
        to: (&'a Image, [u32; 3]),
        from: (&'a Image, [u32; 3]),
        extent: [u32; 3],
    },
}

/// What an operation waits for, and what it signals.
#[derive(Clone, Copy, Default)]
pub struct Dependencies<'a> {
    pub waits: &'a [WaitHandle],
    pub signal: Option<&'a Event>,
}

impl Dependencies<'_> {
    /// The last three arguments of an append.
    #[inline(always)]
    fn raw(self) -> (ze_event_handle_t, u32, *mut ze_event_handle_t) {
        let waits = match self.waits {
            [] => ptr::null_mut(),
            waits => waits.as_ptr().cast_mut().cast(),
        };
        (
            Event::raw_or_null(self.signal),
            self.waits.len() as u32,
            waits,
        )
    }
}

pub(crate) struct RawList {
    pub raw: Owned<_ze_command_list_handle_t>,
    _context: Context,
}

pub struct CommandList(pub(crate) Arc<RawList>);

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
        Self(Arc::new(RawList {
            raw,
            _context: context.clone(),
        }))
    }

    /// A list that sends each operation to the device as it is appended. With `offloads_copies`, the
    /// driver may have a copy engine do its copies.
    pub fn immediate(
        context: &Context,
        engine: Engine,
        in_order: bool,
        offloads_copies: bool,
    ) -> Result<Self> {
        let mut desc = engine.desc();
        if in_order {
            desc.flags |= ZE_COMMAND_QUEUE_FLAG_IN_ORDER.0;
        }
        if offloads_copies {
            desc.flags |= ZE_COMMAND_QUEUE_FLAG_COPY_OFFLOAD_HINT.0;
        }
        // SAFETY: the descriptor and the output are live.
        let raw = Owned::create(|out| unsafe {
            call!(zeCommandListCreateImmediate(
                context.raw(),
                engine.device.raw(),
                &raw const desc,
                out
            ))
        })?;
        Ok(Self::new(context, raw))
    }

    /// A list that records, for a command queue of the same group to execute.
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
        // SAFETY: the descriptor and the output are live.
        let raw = Owned::create(|out| unsafe {
            call!(zeCommandListCreate(
                context.raw(),
                device.raw(),
                &raw const desc,
                out
            ))
        })?;
        Ok(Self::new(context, raw))
    }

    pub fn adopt(context: &Context, native: Native) -> Self {
        Self::new(context, Owned::adopt(native))
    }

    pub fn native(&self) -> usize {
        self.0.raw.get() as usize
    }

    /// For an immediate list.
    pub fn idle_probe(&self) -> IdleProbe {
        IdleProbe::of_list(self.0.clone())
    }

    pub fn close(&mut self) -> Result<()> {
        // SAFETY: a live list that no other thread has.
        unsafe { call!(zeCommandListClose(self.0.raw.get())) }
    }

    pub fn reset(&mut self) -> Result<()> {
        // SAFETY: a live list that no other thread has.
        unsafe { call!(zeCommandListReset(self.0.raw.get())) }
    }

    /// [`Op::Launch`].
    #[inline(always)]
    pub fn launch(
        &mut self,
        kernel: &Kernel,
        [x, y, z]: [u32; 3],
        cooperative: bool,
        order: Dependencies,
    ) -> Result<()> {
        let (list, kernel, (signal, count, waits)) =
            (self.0.raw.get(), kernel.raw.get(), order.raw());
        let groups = ze_group_count_t {
            groupCountX: x,
            groupCountY: y,
            groupCountZ: z,
        };
        // SAFETY: as in `append`.
        unsafe {
            if cooperative {
                call!(zeCommandListAppendLaunchCooperativeKernel(
                    list, kernel, &groups, signal, count, waits
                ))
            } else {
                call!(zeCommandListAppendLaunchKernel(
                    list, kernel, &groups, signal, count, waits
                ))
            }
        }
    }

    /// [`Op::Copy`].
    #[inline(always)]
    pub fn copy(
        &mut self,
        to: Address,
        from: Address,
        size: usize,
        order: Dependencies,
    ) -> Result<()> {
        let (list, (signal, count, waits)) = (self.0.raw.get(), order.raw());
        let (to, from) = (to.as_ptr(), from.as_ptr());
        // SAFETY: as in `append`.
        unsafe {
            call!(zeCommandListAppendMemoryCopy(
                list, to, from, size, signal, count, waits
            ))
        }
    }

    pub fn append(&mut self, op: &Op, order: Dependencies) -> Result<()> {
        let (list, (signal, count, waits)) = (self.0.raw.get(), order.raw());
        // SAFETY: no other thread has the list, and descriptors live through the call. That the
        // memory and objects outlive the command is this crate's one condition.
        unsafe {
            match *op {
                Op::Barrier => call!(zeCommandListAppendBarrier(list, signal, count, waits)),
                Op::Run(recorded) => {
                    let mut recorded = recorded.0.raw.get();
                    call!(zeCommandListImmediateAppendCommandListsExp(
                        list,
                        1,
                        &raw mut recorded,
                        signal,
                        count,
                        waits
                    ))
                }
                Op::Launch {
                    kernel,
                    groups,
                    cooperative,
                } => self.launch(kernel, groups, cooperative, order),
                Op::Copy { to, from, size } => self.copy(to, from, size, order),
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
                    call!(zeCommandListAppendMemoryCopyRegion(
                        list,
                        to.as_ptr(),
                        &region,
                        to_pitch.row,
                        to_pitch.slice,
                        from.as_ptr(),
                        &region,
                        from_pitch.row,
                        from_pitch.slice,
                        signal,
                        count,
                        waits,
                    ))
                }
                Op::Fill {
                    to,
                    size,
                    pattern,
                    pattern_size,
                } => {
                    let pattern: *const c_void = pattern.as_ptr();
                    call!(zeCommandListAppendMemoryFill(
                        list,
                        to.as_ptr(),
                        pattern,
                        pattern_size,
                        size,
                        signal,
                        count,
                        waits
                    ))
                }
                Op::Prefetch { start, size } => self.hint(order, || {
                    call!(zeCommandListAppendMemoryPrefetch(
                        list,
                        start.as_ptr(),
                        size
                    ))
                }),
                Op::Advise {
                    device,
                    start,
                    size,
                    advice,
                } => self.hint(order, || {
                    call!(zeCommandListAppendMemAdvise(
                        list,
                        device.raw(),
                        start.as_ptr(),
                        size,
                        advice
                    ))
                }),
                Op::ReadImage {
                    to,
                    from: (image, origin),
                    extent,
                } => {
                    let region = image_region(origin, extent);
                    call!(zeCommandListAppendImageCopyToMemory(
                        list,
                        to.as_ptr(),
                        image.raw.get(),
                        &region,
                        signal,
                        count,
                        waits
                    ))
                }
                Op::WriteImage {
                    to: (image, origin),
                    from,
                    extent,
                } => {
                    let region = image_region(origin, extent);
                    call!(zeCommandListAppendImageCopyFromMemory(
                        list,
                        image.raw.get(),
                        from.as_ptr(),
                        &region,
                        signal,
                        count,
                        waits
                    ))
                }
                Op::CopyImage {
                    to: (to, to_origin),
                    from: (from, from_origin),
                    extent,
                } => {
                    let (written, read) = (
                        image_region(to_origin, extent),
                        image_region(from_origin, extent),
                    );
                    call!(zeCommandListAppendImageCopyRegion(
                        list,
                        to.raw.get(),
                        from.raw.get(),
                        &written,
                        &read,
                        signal,
                        count,
                        waits
                    ))
                }
            }
        }
    }

    /// A hint takes no events and changes no data, so a barrier after it carries `order`.
    fn hint(&mut self, order: Dependencies, append: impl FnOnce() -> Result<()>) -> Result<()> {
        crate::error::optional(append())?;
        self.append(&Op::Barrier, order)
    }
}
