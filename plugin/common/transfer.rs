//! The entry points that copy and fill buffers, USM and device globals, in both PI and UR.

use zepi_core::Operand::{Buffer, Global, Pointer};

use crate::prelude::*;

/// The source or destination of a rectangular copy: an operand, an origin, and the row and slice
/// pitches.
type RectArgs<'a> = (Operand<'a>, RectOrigin, usize, usize);

pub fn rectangle<'a>(
    to: RectArgs<'a>,
    from: RectArgs<'a>,
    extent: RectExtent,
) -> Result<Command<'a>> {
    let convert = |(operand, RectOrigin(origin), row, slice)| (operand, origin, [row, slice]);
    Command::rectangle_copy(convert(to), convert(from), extent.0)
}

#[entry(piEnqueueMemBufferRead, urEnqueueMemBufferRead)]
fn read(
    queue: Ref<Queue>,
    from: Ref<Memory>,
    blocking: Blocking,
    offset: usize,
    size: usize,
    to: DstPtr,
    events: EventArgs,
) -> Result<()> {
    let copy = Command::linear_copy((Pointer(to.0), 0), (Buffer(&from), offset), size);
    events.submit(&queue, CommandKind::BufferRead, blocking.0, copy)
}

#[entry(piEnqueueMemBufferWrite, urEnqueueMemBufferWrite)]
fn write(
    queue: Ref<Queue>,
    to: Ref<Memory>,
    blocking: Blocking,
    offset: usize,
    size: usize,
    from: SrcPtr,
    events: EventArgs,
) -> Result<()> {
    let copy = Command::linear_copy((Buffer(&to), offset), (Pointer(from.0), 0), size);
    events.submit(&queue, CommandKind::BufferWrite, blocking.0, copy)
}

#[entry(piEnqueueMemBufferCopy, urEnqueueMemBufferCopy)]
fn copy(
    queue: Ref<Queue>,
    from: Ref<Memory>,
    to: Ref<Memory>,
    from_at: usize,
    to_at: usize,
    size: usize,
    events: EventArgs,
) -> Result<()> {
    let copy = Command::linear_copy((Buffer(&to), to_at), (Buffer(&from), from_at), size);
    events.submit(&queue, CommandKind::BufferCopy, false, copy)
}

#[entry(piEnqueueMemBufferReadRect, urEnqueueMemBufferReadRect)]
fn read_rectangle(
    queue: Ref<Queue>,
    from: Ref<Memory>,
    blocking: Blocking,
    from_at: RectOrigin,
    to_at: RectOrigin,
    extent: RectExtent,
    from_row: usize,
    from_slice: usize,
    to_row: usize,
    to_slice: usize,
    to: DstPtr,
    events: EventArgs,
) -> Result<()> {
    let copy = rectangle(
        (Pointer(to.0), to_at, to_row, to_slice),
        (Buffer(&from), from_at, from_row, from_slice),
        extent,
    )?;
    events.submit(&queue, CommandKind::BufferReadRect, blocking.0, copy)
}

#[entry(piEnqueueMemBufferWriteRect, urEnqueueMemBufferWriteRect)]
fn write_rectangle(
    queue: Ref<Queue>,
    to: Ref<Memory>,
    blocking: Blocking,
    to_at: RectOrigin,
    from_at: RectOrigin,
    extent: RectExtent,
    to_row: usize,
    to_slice: usize,
    from_row: usize,
    from_slice: usize,
    from: RectSrcPtr,
    events: EventArgs,
) -> Result<()> {
    let copy = rectangle(
        (Buffer(&to), to_at, to_row, to_slice),
        (Pointer(from.0), from_at, from_row, from_slice),
        extent,
    )?;
    events.submit(&queue, CommandKind::BufferWriteRect, blocking.0, copy)
}

#[entry(piEnqueueMemBufferCopyRect, urEnqueueMemBufferCopyRect)]
fn copy_rectangle(
    queue: Ref<Queue>,
    from: Ref<Memory>,
    to: Ref<Memory>,
    from_at: RectOrigin,
    to_at: RectOrigin,
    extent: RectExtent,
    from_row: usize,
    from_slice: usize,
    to_row: usize,
    to_slice: usize,
    events: EventArgs,
) -> Result<()> {
    let copy = rectangle(
        (Buffer(&to), to_at, to_row, to_slice),
        (Buffer(&from), from_at, from_row, from_slice),
        extent,
    )?;
    events.submit(&queue, CommandKind::BufferCopyRect, false, copy)
}

#[entry(piEnqueueMemBufferFill, urEnqueueMemBufferFill)]
fn fill(
    queue: Ref<Queue>,
    to: Ref<Memory>,
    #[len(_length)] pattern: Bytes,
    _length: usize,
    offset: usize,
    size: usize,
    events: EventArgs,
) -> Result<()> {
    let fill = Command::linear_fill(Buffer(&to), offset, size, pattern.0);
    events.submit(&queue, CommandKind::BufferFill, false, fill)
}

#[entry(
    piextEnqueueDeviceGlobalVariableRead,
    urEnqueueDeviceGlobalVariableRead
)]
fn read_global(
    queue: Ref<Queue>,
    program: Ref<Program>,
    name: &CStr,
    blocking: Blocking,
    size: usize,
    offset: usize,
    to: DstPtr,
    events: EventArgs,
) -> Result<()> {
    let copy = Command::linear_copy((Pointer(to.0), 0), (Global(&program, name), offset), size);
    events.submit(&queue, CommandKind::GlobalRead, blocking.0, copy)
}

#[entry(piEnqueueMemUnmap, urEnqueueMemUnmap)]
fn unmap(queue: Ref<Queue>, buffer: Ref<Memory>, mapped: DstPtr, events: EventArgs) -> Result<()> {
    events.with(CommandKind::Unmap, false, |args| {
        Memory::unmap(&buffer, &queue, mapped.0, args)
    })
}

#[entry(piextUSMEnqueueMemcpy, urEnqueueUSMMemcpy)]
fn copy_usm(
    queue: Borrowed<Queue>,
    blocking: Blocking,
    to: DstPtr,
    from: SrcPtr,
    size: usize,
    events: EventArgs,
) -> Result<()> {
    let copy = Command::linear_copy((Pointer(to.0), 0), (Pointer(from.0), 0), size);
    events.submit(&queue, CommandKind::UsmCopy, blocking.0, copy)
}

#[entry(piextUSMEnqueueMemcpy2D, urEnqueueUSMMemcpy2D)]
fn copy_2d(
    queue: Ref<Queue>,
    blocking: Blocking,
    to: DstPtr,
    to_pitch: usize,
    from: SrcPtr,
    from_pitch: usize,
    width: usize,
    height: usize,
    events: EventArgs,
) -> Result<()> {
    let copy = Command::copy_2d((to.0, to_pitch), (from.0, from_pitch), width, height)?;
    events.submit(&queue, CommandKind::UsmCopy2d, blocking.0, copy)
}

#[entry(piextUSMEnqueueFill2D, urEnqueueUSMFill2D)]
pub fn fill_2d(
    queue: Ref<Queue>,
    to: DstPtr,
    pitch: usize,
    _length: usize,
    #[len(_length)] pattern: Bytes,
    width: usize,
    height: usize,
    events: EventArgs,
) -> Result<()> {
    let fill = Command::fill_2d((to.0, pitch), pattern.0, width, height)?;
    events.submit(&queue, CommandKind::UsmFill2d, false, fill)
}
