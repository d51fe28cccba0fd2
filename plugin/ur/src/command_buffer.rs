//! UR's entry points for command buffers, on which SYCL's graphs run. A recorded command can
//! neither wait for events nor signal one.

use crate::launch::KernelArgs;
use crate::prelude::*;
use crate::update::Alternatives;
use crate::usm::{advice, prefetch};

#[entry(urCommandBufferCreateExp)]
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
    out.put_new(CommandBuffer::new(context, device, options)?)
}

#[entry(urCommandBufferGetInfoExp)]
fn info(
    graph: Ref<CommandBuffer>,
    key: ur_exp_command_buffer_info_t,
    info: InfoWriter,
) -> Result<Written> {
    match key {
        UR_EXP_COMMAND_BUFFER_INFO_REFERENCE_COUNT => info.put(graph.external_count()),
        UR_EXP_COMMAND_BUFFER_INFO_DESCRIPTOR => info.put(ur_exp_command_buffer_desc_t {
            stype: UR_STRUCTURE_TYPE_EXP_COMMAND_BUFFER_DESC,
            isUpdatable: graph.options().updatable.into(),
            isInOrder: graph.options().in_order.into(),
            enableProfiling: graph.options().profiling.into(),
            ..Default::default()
        }),
        _ => Err(unknown_query(key)),
    }
}

#[entry(urEnqueueCommandBufferExp)]
fn enqueue(queue: Ref<Queue>, graph: Ref<CommandBuffer>, events: EventArgs) -> Result<()> {
    events.command_buffer(&queue, &graph)
}

#[entry(urCommandBufferGetNativeHandleExp)]
fn export(graph: Ref<CommandBuffer>, out: Out<ur_native_handle_t>) -> Result<()> {
    out.put(graph.export()?)
}

/// The child is for backends that record native commands in a graph of their own.
#[entry(urCommandBufferAppendNativeCommandExp)]
unsafe fn record_native(
    graph: Ref<CommandBuffer>,
    append: Callback,
    data: *mut c_void,
    _child: Option<Ref<CommandBuffer>>,
    points: SyncPointArgs,
) -> Result<()> {
    // SAFETY: the caller gave this function to be called with this data.
    points.add_native(&graph, unsafe { append.with(data) })
}

recorders! {
    (urCommandBufferAppendKernelLaunchExp)
    fn launch(
        kernel: Ref<Kernel>,
        dimensions: u32,
        #[len(dimensions.min(3))] offset: Option<&[usize]>,
        #[len(dimensions.min(3))] global: &[usize],
        #[len(dimensions.min(3))] local: Option<&[usize]>,
        _alternative_count: u32, #[len(_alternative_count)] alternatives: Alternatives,
    ) => Command::Launch(KernelLaunch::new(&kernel, &NdRange::new(dimensions, offset, global, local, false)?)),
        alternatives.update_options(&kernel, dimensions)?;

    (urCommandBufferAppendKernelLaunchWithArgsExp)
    fn launch_with_arguments(
        kernel: Ref<Kernel>,
        dimensions: u32,
        #[len(dimensions.min(3))] offset: Option<&[usize]>,
        #[len(dimensions.min(3))] global: &[usize],
        #[len(dimensions.min(3))] local: Option<&[usize]>,
        _argument_count: u32, #[len(_argument_count)] arguments: KernelArgs,
        _alternative_count: u32, #[len(_alternative_count)] alternatives: Alternatives,
    ) => Command::Launch(
        KernelLaunch::new(&kernel, &NdRange::new(dimensions, offset, global, local, false)?)
            .with_arguments(&|cache| arguments.set(cache)),
    ), alternatives.update_options(&kernel, dimensions)?;

    (urCommandBufferAppendUSMPrefetchExp)
    fn record_prefetch(
        start: SrcPtr, size: usize, flags: ur_usm_migration_flags_t,
    ) => prefetch(start, size, flags)?;

    (urCommandBufferAppendUSMAdviseExp)
    fn advise(start: SrcPtr, size: usize, flags: ur_usm_advice_flags_t,)
        => Command::Advise { start: start.0, size, advice: &advice(flags)? };
}
