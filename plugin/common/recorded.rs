//! Records copies and fills in a command buffer. Each front end's `abi.rs` defines `recorders!`,
//! which adds the parameters that all of its recording entry points have.

use zepi_core::Operand::{Buffer, Pointer};

use super::transfer::rectangle;
use crate::prelude::*;

recorders! {
    (piextCommandBufferMemcpyUSM, urCommandBufferAppendUSMMemcpyExp)
    fn record_copy_usm(to: DstPtr, from: SrcPtr, size: usize,)
        => Command::linear_copy((Pointer(to.0), 0), (Pointer(from.0), 0), size);

    (piextCommandBufferFillUSM, urCommandBufferAppendUSMFillExp)
    fn record_fill_usm(
        to: DstPtr, #[len(_length)] pattern: Bytes, _length: usize, size: usize,
    ) => Command::linear_fill(Pointer(to.0), 0, size, pattern.0);

    (piextCommandBufferMemBufferCopy, urCommandBufferAppendMemBufferCopyExp)
    fn record_copy(
        from: Ref<Memory>, to: Ref<Memory>, from_at: usize, to_at: usize, size: usize,
    ) => Command::linear_copy((Buffer(&to), to_at), (Buffer(&from), from_at), size);

    (piextCommandBufferMemBufferWrite, urCommandBufferAppendMemBufferWriteExp)
    fn record_write(
        to: Ref<Memory>, offset: usize, size: usize, from: SrcPtr,
    ) => Command::linear_copy((Buffer(&to), offset), (Pointer(from.0), 0), size);

    (piextCommandBufferMemBufferRead, urCommandBufferAppendMemBufferReadExp)
    fn record_read(
        from: Ref<Memory>, offset: usize, size: usize, to: DstPtr,
    ) => Command::linear_copy((Pointer(to.0), 0), (Buffer(&from), offset), size);

    (piextCommandBufferMemBufferCopyRect, urCommandBufferAppendMemBufferCopyRectExp)
    fn record_copy_rectangle(
        from: Ref<Memory>, to: Ref<Memory>,
        from_at: RectOrigin, to_at: RectOrigin, extent: RectExtent,
        from_row: usize, from_slice: usize, to_row: usize, to_slice: usize,
    ) => rectangle(
        (Buffer(&to), to_at, to_row, to_slice),
        (Buffer(&from), from_at, from_row, from_slice),
        extent,
    )?;

    (piextCommandBufferMemBufferWriteRect, urCommandBufferAppendMemBufferWriteRectExp)
    fn record_write_rectangle(
        to: Ref<Memory>, to_at: RectOrigin, from_at: RectOrigin, extent: RectExtent,
        to_row: usize, to_slice: usize, from_row: usize, from_slice: usize, from: RectSrcPtr,
    ) => rectangle(
        (Buffer(&to), to_at, to_row, to_slice),
        (Pointer(from.0), from_at, from_row, from_slice),
        extent,
    )?;

    (piextCommandBufferMemBufferReadRect, urCommandBufferAppendMemBufferReadRectExp)
    fn record_read_rectangle(
        from: Ref<Memory>, from_at: RectOrigin, to_at: RectOrigin, extent: RectExtent,
        from_row: usize, from_slice: usize, to_row: usize, to_slice: usize, to: DstPtr,
    ) => rectangle(
        (Pointer(to.0), to_at, to_row, to_slice),
        (Buffer(&from), from_at, from_row, from_slice),
        extent,
    )?;

    (piextCommandBufferMemBufferFill, urCommandBufferAppendMemBufferFillExp)
    fn record_fill(
        to: Ref<Memory>, #[len(_length)] pattern: Bytes, _length: usize, offset: usize, size: usize,
    ) => Command::linear_fill(Buffer(&to), offset, size, pattern.0);
}
