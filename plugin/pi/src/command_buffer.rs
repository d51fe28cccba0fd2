//! PI's entry points for command buffers, on which SYCL's graphs run.

use crate::prelude::*;
use crate::usm::{advice, prefetch};

#[entry(piextCommandBufferCreate)]
fn create(
    context: Ref<Context>,
    device: Ref<Device>,
    _desc: *const pi_ext_command_buffer_desc,
    out: Out<pi_ext_command_buffer>,
) -> Result<()> {
    out.put_new(CommandBuffer::new(
        context,
        device,
        RecordingOptions::default(),
    )?)
}

#[entry(piextEnqueueCommandBuffer)]
fn enqueue(graph: Ref<CommandBuffer>, queue: Ref<Queue>, events: EventArgs) -> Result<()> {
    events.command_buffer(&queue, &graph)
}

recorders! {
    (piextCommandBufferNDRangeKernel)
    fn launch(
        kernel: Ref<Kernel>,
        dimensions: u32,
        #[len(dimensions.min(3))] offset: Option<&[usize]>,
        #[len(dimensions.min(3))] global: &[usize],
        #[len(dimensions.min(3))] local: Option<&[usize]>,
    ) => Command::Launch(
        KernelLaunch::new(&kernel, &NdRange::new(dimensions, offset, global, local, false)?),
    );

    (piextCommandBufferPrefetchUSM)
    fn record_prefetch(start: SrcPtr, size: usize, flags: pi_usm_migration_flags,)
        => prefetch(start, size, flags)?;

    (piextCommandBufferAdviseUSM)
    fn advise(start: SrcPtr, size: usize, value: pi_mem_advice,)
        => Command::Advise { start: start.0, size, advice: advice(value)?.as_slice() };
}
