//! UR's entry points that share memory and events with other processes through IPC handles.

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

fn put_handle(bytes: *const [u8], handle: Out<*mut c_void>, size: Out<usize>) -> Result<()> {
    handle.write(bytes.cast_mut().cast());
    size.put(bytes.len())
}

#[entry(urIPCGetEventHandleExp)]
fn get_event(event: Ref<Event>, handle: Out<*mut c_void>, size: Out<usize>) -> Result<()> {
    put_handle(event.get_ipc_handle()?, handle, size)
}

#[entry(urIPCPutEventHandleExp)]
fn put_event(context: Ref<Context>, handle: DstPtr) -> Result<()> {
    put(context, handle)
}

#[entry(urIPCOpenEventHandleExp)]
fn open_event(
    context: Ref<Context>,
    #[len(_size)] handle: Bytes,
    _size: usize,
    out: Out<ur_event_handle_t>,
) -> Result<()> {
    out.put_new(Event::open_ipc_handle(&context, handle.0)?)
}

#[entry(urIPCGetPhysMemHandleExp)]
fn get_physical(
    context: Ref<Context>,
    memory: Ref<PhysicalMemory>,
    handle: Out<*mut c_void>,
    size: Out<usize>,
) -> Result<()> {
    put_handle(memory.get_ipc_handle(&context)?, handle, size)
}

#[entry(urIPCPutPhysMemHandleExp)]
fn put_physical(context: Ref<Context>, handle: SrcPtr) -> Result<()> {
    put(context, DstPtr(handle.0))
}

#[entry(urIPCOpenPhysMemHandleExp)]
fn open_physical(
    context: Ref<Context>,
    device: Ref<Device>,
    #[len(_size)] handle: Bytes,
    _size: usize,
    out: Out<ur_physical_mem_handle_t>,
) -> Result<()> {
    let flags = UR_PHYSICAL_MEM_FLAG_ENABLE_IPC.0;
    out.put_new(PhysicalMemory::open_ipc_handle(
        context, device, handle.0, flags,
    )?)
}

#[entry(urIPCClosePhysMemHandleExp)]
fn close_physical(_context: Ref<Context>, memory: Handle<PhysicalMemory>) -> Result<()> {
    release(memory)
}
