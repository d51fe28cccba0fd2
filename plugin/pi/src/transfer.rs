//! Copies and fills of buffers and device globals.

use crate::prelude::*;

pub type Origin = In<pi_buff_rect_offset_struct>;
pub type Extent = In<pi_buff_rect_region_struct>;

/// One side of a rectangular copy: a place, an origin, and the row and slice pitches.
pub type Side<'a> = (Place<'a>, Origin, [usize; 2]);

pub fn rectangle<'a>(to: Side<'a>, from: Side<'a>, In(extent): Extent) -> Result<Command<'a>> {
    let extent = [
        extent.width_bytes,
        extent.height_scalar,
        extent.depth_scalar,
    ];
    let corner = |(place, In(origin), pitch): Side<'a>| {
        (
            place,
            [origin.x_bytes, origin.y_scalar, origin.z_scalar],
            pitch,
        )
    };
    Command::rectangle_copy(corner(to), corner(from), extent)
}

#[entry(piEnqueueMemBufferRead)]
fn read(
    queue: Ref<Queue>,
    buffer: Ref<Memory>,
    blocking: pi_bool,
    offset: usize,
    size: usize,
    to: Target,
    order: Enqueue,
) -> Result<()> {
    let copy = Command::linear_copy(
        (Place::Pointer(to.0), 0),
        (Place::Buffer(&buffer), offset),
        size,
    );
    order.submit(&queue, CommandKind::BufferRead, blocking != PI_FALSE, copy)
}

#[entry(piEnqueueMemBufferWrite)]
fn write(
    queue: Ref<Queue>,
    buffer: Ref<Memory>,
    blocking: pi_bool,
    offset: usize,
    size: usize,
    from: Source,
    order: Enqueue,
) -> Result<()> {
    let copy = Command::linear_copy(
        (Place::Buffer(&buffer), offset),
        (Place::Pointer(from.0), 0),
        size,
    );
    order.submit(&queue, CommandKind::BufferWrite, blocking != PI_FALSE, copy)
}

#[entry(piEnqueueMemBufferCopy)]
fn copy(
    queue: Ref<Queue>,
    from: Ref<Memory>,
    to: Ref<Memory>,
    from_offset: usize,
    to_offset: usize,
    size: usize,
    order: Enqueue,
) -> Result<()> {
    let copy = Command::linear_copy(
        (Place::Buffer(&to), to_offset),
        (Place::Buffer(&from), from_offset),
        size,
    );
    order.submit(&queue, CommandKind::BufferCopy, false, copy)
}

#[entry(piEnqueueMemBufferReadRect)]
fn read_rectangle(
    queue: Ref<Queue>,
    buffer: Ref<Memory>,
    blocking: pi_bool,
    origin: Origin,
    host_origin: Origin,
    extent: Extent,
    row: usize,
    slice: usize,
    host_row: usize,
    host_slice: usize,
    to: Target,
    order: Enqueue,
) -> Result<()> {
    let copy = rectangle(
        (Place::Pointer(to.0), host_origin, [host_row, host_slice]),
        (Place::Buffer(&buffer), origin, [row, slice]),
        extent,
    )?;
    order.submit(
        &queue,
        CommandKind::BufferReadRect,
        blocking != PI_FALSE,
        copy,
    )
}

#[entry(piEnqueueMemBufferWriteRect)]
fn write_rectangle(
    queue: Ref<Queue>,
    buffer: Ref<Memory>,
    blocking: pi_bool,
    origin: Origin,
    host_origin: Origin,
    extent: Extent,
    row: usize,
    slice: usize,
    host_row: usize,
    host_slice: usize,
    from: Source,
    order: Enqueue,
) -> Result<()> {
    let copy = rectangle(
        (Place::Buffer(&buffer), origin, [row, slice]),
        (Place::Pointer(from.0), host_origin, [host_row, host_slice]),
        extent,
    )?;
    order.submit(
        &queue,
        CommandKind::BufferWriteRect,
        blocking != PI_FALSE,
        copy,
    )
}

#[entry(piEnqueueMemBufferCopyRect)]
fn copy_rectangle(
    queue: Ref<Queue>,
    from: Ref<Memory>,
    to: Ref<Memory>,
    from_origin: Origin,
    to_origin: Origin,
    extent: Extent,
    from_row: usize,
    from_slice: usize,
    to_row: usize,
    to_slice: usize,
    order: Enqueue,
) -> Result<()> {
    let copy = rectangle(
        (Place::Buffer(&to), to_origin, [to_row, to_slice]),
        (Place::Buffer(&from), from_origin, [from_row, from_slice]),
        extent,
    )?;
    order.submit(&queue, CommandKind::BufferCopyRect, false, copy)
}

#[entry(piEnqueueMemBufferFill)]
fn fill(
    queue: Ref<Queue>,
    buffer: Ref<Memory>,
    #[len(_length)] pattern: Bytes,
    _length: usize,
    offset: usize,
    size: usize,
    order: Enqueue,
) -> Result<()> {
    order.submit(
        &queue,
        CommandKind::BufferFill,
        false,
        Command::linear_fill(Place::Buffer(&buffer), offset, size, pattern.0),
    )
}

/// Whether `from` holds the address of a device allocation, which is how libsycl sets up a global.
///
/// # Safety
/// `from` has eight bytes.
unsafe fn holds_device_pointer(context: &Context, from: Address) -> Result<bool> {
    if context.usm_info(from)?.is_some() {
        return Ok(false);
    }
    // SAFETY: the caller's promise, and it is plain host memory. The value is only looked up.
    let value = unsafe { Address::new(from.as_ptr().cast::<*const c_void>().read_unaligned()) };
    Ok(!value.as_ptr().is_null()
        && context
            .usm_info(value)?
            .is_some_and(|found| found.kind == MemoryKind::Device && found.base == value))
}

/// libsycl 2024.2 releases an event twice if it finds only some of a module's globals set up. So
/// such a write, made once for each global, ends together with the queue's earlier work.
#[entry(piextEnqueueDeviceGlobalVariableWrite)]
unsafe fn write_global(
    queue: Ref<Queue>,
    program: Ref<Program>,
    name: &CStr,
    blocking: pi_bool,
    size: usize,
    offset: usize,
    from: Source,
    order: Enqueue,
) -> Result<()> {
    let copy = Command::linear_copy(
        (Place::Global(&program, name), offset),
        (Place::Pointer(from.0), 0),
        size,
    );
    // SAFETY: the size is that of the caller's data.
    let sets_up = (size, offset) == (size_of::<usize>(), 0)
        && !order.has_waits()
        && unsafe { holds_device_pointer(queue.context(), from.0) }?;
    order.with(
        CommandKind::GlobalWrite,
        blocking != PI_FALSE,
        |submission| {
            let event = Queue::enqueue(&queue, &copy, submission)?;
            if sets_up && !queue.is_blocked_on_user_event() {
                Queue::finish(&queue)?;
            }
            Ok(event)
        },
    )
}

#[entry(piextEnqueueDeviceGlobalVariableRead)]
fn read_global(
    queue: Ref<Queue>,
    program: Ref<Program>,
    name: &CStr,
    blocking: pi_bool,
    size: usize,
    offset: usize,
    to: Target,
    order: Enqueue,
) -> Result<()> {
    let copy = Command::linear_copy(
        (Place::Pointer(to.0), 0),
        (Place::Global(&program, name), offset),
        size,
    );
    order.submit(&queue, CommandKind::GlobalRead, blocking != PI_FALSE, copy)
}
