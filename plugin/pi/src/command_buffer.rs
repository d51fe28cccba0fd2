//! Command buffers, on which SYCL's graphs run.

use crate::prelude::*;
use crate::transfer::{Extent, Origin, rectangle};

#[entry(piextCommandBufferCreate)]
fn create(
    context: Ref<Context>,
    device: Ref<Device>,
    _desc: *const pi_ext_command_buffer_desc,
    out: Out<pi_ext_command_buffer>,
) -> Result<()> {
    out.give(CommandBuffer::new(
        context,
        device,
        RecordingOptions::default(),
    )?);
    Ok(())
}

#[entry(piextCommandBufferRetain)]
fn graph_retain(graph: Ref<CommandBuffer>) -> Result<()> {
    retain(&graph)
}

#[entry(piextCommandBufferRelease)]
fn graph_release(graph: Handle<CommandBuffer>) -> Result<()> {
    release(graph)
}

#[entry(piextCommandBufferFinalize)]
fn finalize(graph: Ref<CommandBuffer>) -> Result<()> {
    graph.finalize()
}

#[entry(piextEnqueueCommandBuffer)]
fn replay(graph: Ref<CommandBuffer>, queue: Ref<Queue>, order: Enqueue) -> Result<()> {
    order.command_buffer(&queue, &graph)
}

#[entry(piextCommandBufferNDRangeKernel)]
fn launch(
    graph: Ref<CommandBuffer>,
    kernel: Ref<Kernel>,
    dimensions: u32,
    #[len(dimensions.min(3))] offset: Option<&[usize]>,
    #[len(dimensions.min(3))] global: &[usize],
    #[len(dimensions.min(3))] local: Option<&[usize]>,
    order: Record,
) -> Result<()> {
    order.add(
        &graph,
        Command::Launch(KernelLaunch::new(
            &kernel,
            Launch::new(dimensions, offset, global, local, false)?,
        )),
    )
}

#[entry(piextCommandBufferMemcpyUSM)]
fn copy_usm(
    graph: Ref<CommandBuffer>,
    to: Target,
    from: Source,
    size: usize,
    order: Record,
) -> Result<()> {
    order.add(
        &graph,
        Command::linear_copy((Place::Pointer(to.0), 0), (Place::Pointer(from.0), 0), size),
    )
}

#[entry(piextCommandBufferMemBufferCopy)]
fn copy(
    graph: Ref<CommandBuffer>,
    from: Ref<Memory>,
    to: Ref<Memory>,
    from_offset: usize,
    to_offset: usize,
    size: usize,
    order: Record,
) -> Result<()> {
    order.add(
        &graph,
        Command::linear_copy(
            (Place::Buffer(&to), to_offset),
            (Place::Buffer(&from), from_offset),
            size,
        ),
    )
}

#[entry(piextCommandBufferMemBufferRead)]
fn read(
    graph: Ref<CommandBuffer>,
    buffer: Ref<Memory>,
    offset: usize,
    size: usize,
    to: Target,
    order: Record,
) -> Result<()> {
    order.add(
        &graph,
        Command::linear_copy(
            (Place::Pointer(to.0), 0),
            (Place::Buffer(&buffer), offset),
            size,
        ),
    )
}

#[entry(piextCommandBufferMemBufferWrite)]
fn write(
    graph: Ref<CommandBuffer>,
    buffer: Ref<Memory>,
    offset: usize,
    size: usize,
    from: Source,
    order: Record,
) -> Result<()> {
    order.add(
        &graph,
        Command::linear_copy(
            (Place::Buffer(&buffer), offset),
            (Place::Pointer(from.0), 0),
            size,
        ),
    )
}

#[entry(piextCommandBufferMemBufferCopyRect)]
fn copy_rectangle(
    graph: Ref<CommandBuffer>,
    from: Ref<Memory>,
    to: Ref<Memory>,
    from_origin: Origin,
    to_origin: Origin,
    extent: Extent,
    from_row: usize,
    from_slice: usize,
    to_row: usize,
    to_slice: usize,
    order: Record,
) -> Result<()> {
    order.add(
        &graph,
        rectangle(
            (Place::Buffer(&to), to_origin, [to_row, to_slice]),
            (Place::Buffer(&from), from_origin, [from_row, from_slice]),
            extent,
        )?,
    )
}

#[entry(piextCommandBufferMemBufferReadRect)]
fn read_rectangle(
    graph: Ref<CommandBuffer>,
    buffer: Ref<Memory>,
    origin: Origin,
    host_origin: Origin,
    extent: Extent,
    row: usize,
    slice: usize,
    host_row: usize,
    host_slice: usize,
    to: Target,
    order: Record,
) -> Result<()> {
    order.add(
        &graph,
        rectangle(
            (Place::Pointer(to.0), host_origin, [host_row, host_slice]),
            (Place::Buffer(&buffer), origin, [row, slice]),
            extent,
        )?,
    )
}

#[entry(piextCommandBufferMemBufferWriteRect)]
fn write_rectangle(
    graph: Ref<CommandBuffer>,
    buffer: Ref<Memory>,
    origin: Origin,
    host_origin: Origin,
    extent: Extent,
    row: usize,
    slice: usize,
    host_row: usize,
    host_slice: usize,
    from: Source,
    order: Record,
) -> Result<()> {
    order.add(
        &graph,
        rectangle(
            (Place::Buffer(&buffer), origin, [row, slice]),
            (Place::Pointer(from.0), host_origin, [host_row, host_slice]),
            extent,
        )?,
    )
}

#[entry(piextCommandBufferMemBufferFill)]
fn fill(
    graph: Ref<CommandBuffer>,
    buffer: Ref<Memory>,
    #[len(_length)] pattern: Bytes,
    _length: usize,
    offset: usize,
    size: usize,
    order: Record,
) -> Result<()> {
    order.add(
        &graph,
        Command::linear_fill(Place::Buffer(&buffer), offset, size, pattern.0),
    )
}

#[entry(piextCommandBufferFillUSM)]
fn fill_usm(
    graph: Ref<CommandBuffer>,
    to: Target,
    #[len(_length)] pattern: Bytes,
    _length: usize,
    size: usize,
    order: Record,
) -> Result<()> {
    order.add(
        &graph,
        Command::linear_fill(Place::Pointer(to.0), 0, size, pattern.0),
    )
}

#[entry(piextCommandBufferPrefetchUSM)]
fn prefetch(
    graph: Ref<CommandBuffer>,
    start: Source,
    size: usize,
    flags: pi_usm_migration_flags,
    order: Record,
) -> Result<()> {
    order.add(&graph, crate::usm::prefetch(start, size, flags)?)
}

#[entry(piextCommandBufferAdviseUSM)]
fn advise(
    graph: Ref<CommandBuffer>,
    start: Source,
    size: usize,
    value: pi_mem_advice,
    order: Record,
) -> Result<()> {
    order.add(
        &graph,
        Command::Advise {
            start: start.0,
            size,
            advice: crate::usm::advice(value)?.as_slice(),
        },
    )
}
