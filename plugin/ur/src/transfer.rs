//! Copies and fills of buffers and device globals.

use zepi_core::Place::{Buffer, Global, Pointer};

use crate::prelude::*;

pub fn origin_of(origin: ur_rect_offset_t) -> [usize; 3] {
    [origin.x, origin.y, origin.z].map(|n| n as usize)
}

pub fn extent_of(extent: ur_rect_region_t) -> [usize; 3] {
    [extent.width, extent.height, extent.depth].map(|n| n as usize)
}

/// One side of a rectangular copy: a place, an origin, and the row and slice pitches.
type Side<'a> = (Place<'a>, ur_rect_offset_t, usize, usize);

pub fn rectangle<'a>(
    to: Side<'a>,
    from: Side<'a>,
    extent: ur_rect_region_t,
) -> Result<Command<'a>> {
    let corner = |(place, origin, row, slice)| (place, origin_of(origin), [row, slice]);
    Command::rectangle_copy(corner(to), corner(from), extent_of(extent))
}

#[slot(urEnqueueMemBufferRead)]
fn read(
    queue: Ref<Queue>,
    from: Ref<Memory>,
    blocking: bool,
    offset: usize,
    size: usize,
    to: Target,
    order: Enqueue,
) -> Result<()> {
    let copy = Command::linear_copy((Pointer(to.0), 0), (Buffer(&from), offset), size);
    order.submit(&queue, CommandKind::BufferRead, blocking, copy)
}

#[slot(urEnqueueMemBufferWrite)]
fn write(
    queue: Ref<Queue>,
    to: Ref<Memory>,
    blocking: bool,
    offset: usize,
    size: usize,
    from: Source,
    order: Enqueue,
) -> Result<()> {
    let copy = Command::linear_copy((Buffer(&to), offset), (Pointer(from.0), 0), size);
    order.submit(&queue, CommandKind::BufferWrite, blocking, copy)
}

#[slot(urEnqueueMemBufferCopy)]
fn copy(
    queue: Ref<Queue>,
    from: Ref<Memory>,
    to: Ref<Memory>,
    from_at: usize,
    to_at: usize,
    size: usize,
    order: Enqueue,
) -> Result<()> {
    let copy = Command::linear_copy((Buffer(&to), to_at), (Buffer(&from), from_at), size);
    order.submit(&queue, CommandKind::BufferCopy, false, copy)
}

#[slot(urEnqueueMemBufferReadRect)]
fn read_rectangle(
    queue: Ref<Queue>,
    from: Ref<Memory>,
    blocking: bool,
    from_at: ur_rect_offset_t,
    to_at: ur_rect_offset_t,
    extent: ur_rect_region_t,
    from_row: usize,
    from_slice: usize,
    to_row: usize,
    to_slice: usize,
    to: Target,
    order: Enqueue,
) -> Result<()> {
    let copy = rectangle(
        (Pointer(to.0), to_at, to_row, to_slice),
        (Buffer(&from), from_at, from_row, from_slice),
        extent,
    )?;
    order.submit(&queue, CommandKind::BufferReadRect, blocking, copy)
}

#[slot(urEnqueueMemBufferWriteRect)]
fn write_rectangle(
    queue: Ref<Queue>,
    to: Ref<Memory>,
    blocking: bool,
    to_at: ur_rect_offset_t,
    from_at: ur_rect_offset_t,
    extent: ur_rect_region_t,
    to_row: usize,
    to_slice: usize,
    from_row: usize,
    from_slice: usize,
    from: Target,
    order: Enqueue,
) -> Result<()> {
    let copy = rectangle(
        (Buffer(&to), to_at, to_row, to_slice),
        (Pointer(from.0), from_at, from_row, from_slice),
        extent,
    )?;
    order.submit(&queue, CommandKind::BufferWriteRect, blocking, copy)
}

#[slot(urEnqueueMemBufferCopyRect)]
fn copy_rectangle(
    queue: Ref<Queue>,
    from: Ref<Memory>,
    to: Ref<Memory>,
    from_at: ur_rect_offset_t,
    to_at: ur_rect_offset_t,
    extent: ur_rect_region_t,
    from_row: usize,
    from_slice: usize,
    to_row: usize,
    to_slice: usize,
    order: Enqueue,
) -> Result<()> {
    let copy = rectangle(
        (Buffer(&to), to_at, to_row, to_slice),
        (Buffer(&from), from_at, from_row, from_slice),
        extent,
    )?;
    order.submit(&queue, CommandKind::BufferCopyRect, false, copy)
}

#[slot(urEnqueueMemBufferFill)]
fn fill(
    queue: Ref<Queue>,
    to: Ref<Memory>,
    #[len(_length)] pattern: Bytes,
    _length: usize,
    offset: usize,
    size: usize,
    order: Enqueue,
) -> Result<()> {
    let fill = Command::linear_fill(Buffer(&to), offset, size, pattern.0);
    order.submit(&queue, CommandKind::BufferFill, false, fill)
}

#[slot(urEnqueueDeviceGlobalVariableWrite)]
fn write_global(
    queue: Ref<Queue>,
    program: Ref<Program>,
    name: &CStr,
    blocking: bool,
    size: usize,
    offset: usize,
    from: Source,
    order: Enqueue,
) -> Result<()> {
    let copy = Command::linear_copy((Global(&program, name), offset), (Pointer(from.0), 0), size);
    order.submit(&queue, CommandKind::GlobalWrite, blocking, copy)
}

#[slot(urEnqueueDeviceGlobalVariableRead)]
fn read_global(
    queue: Ref<Queue>,
    program: Ref<Program>,
    name: &CStr,
    blocking: bool,
    size: usize,
    offset: usize,
    to: Target,
    order: Enqueue,
) -> Result<()> {
    let copy = Command::linear_copy((Pointer(to.0), 0), (Global(&program, name), offset), size);
    order.submit(&queue, CommandKind::GlobalRead, blocking, copy)
}
