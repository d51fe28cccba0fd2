//! UR's entry points that share device memory with other processes through IPC handles.

use crate::prelude::*;

#[entry(urIPCGetMemHandleExp)]
fn get(
    context: Ref<Context>,
    pointer: DstPtr,
    handle: Option<Out<*mut c_void>>,
    size: Option<Out<usize>>,
) -> Result<()> {
    ensure!(
        handle.is_some() || size.is_some(),
        NullPointer,
        "the handle has nowhere to go"
    );
    if let Some(handle) = handle {
        handle.write(context.get_ipc_handle(pointer.0)?.cast_mut().cast());
    }
    size.into_iter()
        .for_each(|size| size.write(IPC_HANDLE_SIZE));
    Ok(())
}

#[entry(urIPCPutMemHandleExp)]
fn put(context: Ref<Context>, handle: DstPtr) -> Result<()> {
    context.put_ipc_handle(handle.0.as_ptr().cast())
}

#[entry(urIPCOpenMemHandleExp)]
unsafe fn open(
    context: Ref<Context>,
    device: Ref<Device>,
    handle: *mut c_void,
    size: usize,
    out: Out<*mut c_void>,
) -> Result<()> {
    // SAFETY: the handle is null, or as long as the size says.
    let Bytes(handle) = unsafe { Array::<Abi>::convert(handle.cast_const(), size, "handle") }?;
    out.put(context.open_ipc_handle(&device, handle)?.as_ptr())
}

#[entry(urIPCCloseMemHandleExp)]
fn close(context: Ref<Context>, pointer: DstPtr) -> Result<()> {
    context.close_ipc_handle(pointer.0)
}
