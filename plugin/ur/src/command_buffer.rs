//! Command buffers, on which SYCL's graphs run. Their commands take no events.

use zepi_core::Place::{Buffer, Pointer};

use crate::Front;
use crate::launch::Given;
use crate::prelude::*;
use crate::transfer::rectangle;
use crate::update::Alternatives;
use crate::usm::{advice, prefetch};

#[slot(urCommandBufferCreateExp)]
fn create(
    context: Ref<Context>,
    device: Ref<Device>,
    desc: &ur_exp_command_buffer_desc_t,
    out: Out<ur_exp_command_buffer_handle_t>,
) -> Result<()> {
    let options = RecordingOptions {
        in_order: desc.isInOrder != 0,
        profiling: desc.enableProfiling != 0,
        updatable: desc.isUpdatable != 0,
    };
    out.give(CommandBuffer::new(context, device, options)?);
    Ok(())
}

#[slot(urCommandBufferGetInfoExp)]
fn info(
    graph: Ref<CommandBuffer>,
    key: ur_exp_command_buffer_info_t,
    reply: Reply,
) -> Result<Answered> {
    match key {
        UR_EXP_COMMAND_BUFFER_INFO_REFERENCE_COUNT => reply.put(graph.callers()),
        UR_EXP_COMMAND_BUFFER_INFO_DESCRIPTOR => reply.put(ur_exp_command_buffer_desc_t {
            stype: UR_STRUCTURE_TYPE_EXP_COMMAND_BUFFER_DESC,
            isUpdatable: graph.options().updatable.into(),
            isInOrder: graph.options().in_order.into(),
            enableProfiling: graph.options().profiling.into(),
            ..Default::default()
        }),
        _ => Err(unanswered(key)),
    }
}

#[slot(urCommandBufferRetainExp)]
fn graph_retain(graph: Ref<CommandBuffer>) -> Result<()> {
    retain(&graph)
}

#[slot(urCommandBufferReleaseExp)]
fn graph_release(graph: Handle<CommandBuffer>) -> Result<()> {
    release(graph)
}

#[slot(urCommandBufferFinalizeExp)]
fn finalize(graph: Ref<CommandBuffer>) -> Result<()> {
    graph.finalize()
}

#[slot(urEnqueueCommandBufferExp)]
fn replay(queue: Ref<Queue>, graph: Ref<CommandBuffer>, order: Enqueue) -> Result<()> {
    order.command_buffer(&queue, &graph)
}

/// Writes entry points that record a command. All start and end with the same parameters.
/// A launch says, after its command, what an update needs to know of it.
macro_rules! recorders {
    ($($slot:ident: fn $function:ident($($parameters:tt)*) => $command:expr $(, $leeway:expr)?;)*) => {$(
        #[slot($slot)]
        unsafe fn $function(
            graph: Ref<CommandBuffer>,
            $($parameters)*
            count: u32,
            after: *const ur_exp_command_buffer_sync_point_t,
            event_count: u32,
            _events: *const ur_event_handle_t,
            point: *mut ur_exp_command_buffer_sync_point_t,
            event: *mut ur_event_handle_t,
            handle: Option<Out<ur_exp_command_buffer_command_handle_t>>,
        ) -> Result<()> {
            ensure!(event_count == 0 && event.is_null(), Unsupported, "a recorded command takes no events");
            // SAFETY: the caller's sync points.
            let order: Record = unsafe { Triple::<Front>::convert(count, after, point) }?;
            let Some(handle) = handle else {
                return order.add(&graph, $command);
            };
            let leeway = None$(.or(Some($leeway)))?.unwrap_or_default();
            handle.write(order.add_named(&graph, $command, leeway)?.handle() as _);
            Ok(())
        }
    )*};
}

recorders! {
    urCommandBufferAppendKernelLaunchExp: fn launch(
        kernel: Ref<Kernel>,
        dimensions: u32,
        #[len(dimensions.min(3))] offset: Option<&[usize]>,
        #[len(dimensions.min(3))] global: &[usize],
        #[len(dimensions.min(3))] local: Option<&[usize]>,
        _alternative_count: u32, #[len(_alternative_count)] alternatives: Alternatives,
    ) => Command::Launch(KernelLaunch::new(&kernel, Launch::new(dimensions, offset, global, local, false)?)),
        alternatives.leeway(&kernel, dimensions)?;

    urCommandBufferAppendKernelLaunchWithArgsExp: fn launch_with_arguments(
        kernel: Ref<Kernel>,
        dimensions: u32,
        #[len(dimensions.min(3))] offset: Option<&[usize]>,
        #[len(dimensions.min(3))] global: &[usize],
        #[len(dimensions.min(3))] local: Option<&[usize]>,
        _argument_count: u32, #[len(_argument_count)] arguments: Given,
        _alternative_count: u32, #[len(_alternative_count)] alternatives: Alternatives,
    ) => Command::Launch(
        KernelLaunch::new(&kernel, Launch::new(dimensions, offset, global, local, false)?)
            .with_arguments(&|cache| arguments.set(cache)),
    ), alternatives.leeway(&kernel, dimensions)?;

    urCommandBufferAppendUSMMemcpyExp: fn copy_usm(to: Target, from: Source, size: usize,)
        => Command::linear_copy((Pointer(to.0), 0), (Pointer(from.0), 0), size);

    urCommandBufferAppendUSMFillExp: fn fill_usm(
        to: Target, #[len(_length)] pattern: Bytes, _length: usize, size: usize,
    ) => Command::linear_fill(Pointer(to.0), 0, size, pattern.0);

    urCommandBufferAppendMemBufferCopyExp: fn copy(
        from: Ref<Memory>, to: Ref<Memory>, from_at: usize, to_at: usize, size: usize,
    ) => Command::linear_copy((Buffer(&to), to_at), (Buffer(&from), from_at), size);

    urCommandBufferAppendMemBufferWriteExp: fn write(
        to: Ref<Memory>, offset: usize, size: usize, from: Source,
    ) => Command::linear_copy((Buffer(&to), offset), (Pointer(from.0), 0), size);

    urCommandBufferAppendMemBufferReadExp: fn read(
        from: Ref<Memory>, offset: usize, size: usize, to: Target,
    ) => Command::linear_copy((Pointer(to.0), 0), (Buffer(&from), offset), size);

    urCommandBufferAppendMemBufferCopyRectExp: fn copy_rectangle(
        from: Ref<Memory>, to: Ref<Memory>,
        from_at: ur_rect_offset_t, to_at: ur_rect_offset_t, extent: ur_rect_region_t,
        from_row: usize, from_slice: usize, to_row: usize, to_slice: usize,
    ) => rectangle(
        (Buffer(&to), to_at, to_row, to_slice),
        (Buffer(&from), from_at, from_row, from_slice),
        extent,
    )?;

    urCommandBufferAppendMemBufferWriteRectExp: fn write_rectangle(
        to: Ref<Memory>, to_at: ur_rect_offset_t, from_at: ur_rect_offset_t, extent: ur_rect_region_t,
        to_row: usize, to_slice: usize, from_row: usize, from_slice: usize, from: Target,
    ) => rectangle(
        (Buffer(&to), to_at, to_row, to_slice),
        (Pointer(from.0), from_at, from_row, from_slice),
        extent,
    )?;

    urCommandBufferAppendMemBufferReadRectExp: fn read_rectangle(
        from: Ref<Memory>, from_at: ur_rect_offset_t, to_at: ur_rect_offset_t, extent: ur_rect_region_t,
        from_row: usize, from_slice: usize, to_row: usize, to_slice: usize, to: Target,
    ) => rectangle(
        (Pointer(to.0), to_at, to_row, to_slice),
        (Buffer(&from), from_at, from_row, from_slice),
        extent,
    )?;

    urCommandBufferAppendMemBufferFillExp: fn fill(
        to: Ref<Memory>, #[len(_length)] pattern: Bytes, _length: usize, offset: usize, size: usize,
    ) => Command::linear_fill(Buffer(&to), offset, size, pattern.0);

    urCommandBufferAppendUSMPrefetchExp: fn record_prefetch(
        start: Source, size: usize, flags: ur_usm_migration_flags_t,
    ) => prefetch(start, size, flags)?;

    urCommandBufferAppendUSMAdviseExp: fn advise(start: Source, size: usize, flags: ur_usm_advice_flags_t,)
        => Command::Advise { start: start.0, size, advice: &advice(flags)? };
}
