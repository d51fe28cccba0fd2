//! Device memory that is shared with other processes.

use crate::Front;
use crate::prelude::*;

#[slot(urIPCGetMemHandleExp)]
fn offer(
    context: Ref<Context>,
    pointer: Target,
    handle: Option<Out<*mut c_void>>,
    size: Option<Out<usize>>,
) -> Result<()> {
    ensure!(
        handle.is_some() || size.is_some(),
        NullPointer,
        "the handle has nowhere to go"
    );
    if let Some(handle) = handle {
        handle.write(context.offer_memory(pointer.0)?.cast_mut().cast());
    }
    size.into_iter()
        .for_each(|size| size.write(IPC_HANDLE_SIZE));
    Ok(())
}

#[slot(urIPCPutMemHandleExp)]
fn withdraw(context: Ref<Context>, handle: Target) -> Result<()> {
    context.withdraw_offer(handle.0.as_ptr().cast())
}

#[slot(urIPCOpenMemHandleExp)]
unsafe fn open(
    context: Ref<Context>,
    device: Ref<Device>,
    handle: *mut c_void,
    size: usize,
    out: Out<*mut c_void>,
) -> Result<()> {
    // SAFETY: the handle is null, or as long as the size says.
    let Bytes(handle) = unsafe { Array::<Front>::convert(handle.cast_const(), size, "handle") }?;
    out.write(context.open_offer(&device, handle)?.as_ptr());
    Ok(())
}

#[slot(urIPCCloseMemHandleExp)]
fn close(context: Ref<Context>, pointer: Target) -> Result<()> {
    context.close_offer(pointer.0)
}
