//! UR's entry points that create, import, query and wait for events.

use crate::prelude::*;

fn command_type(kind: CommandKind) -> ur_command_t {
    use CommandKind::*;
    match kind {
        User | Marker => UR_COMMAND_EVENTS_WAIT,
        Barrier => UR_COMMAND_EVENTS_WAIT_WITH_BARRIER,
        Launch => UR_COMMAND_KERNEL_LAUNCH,
        BufferRead => UR_COMMAND_MEM_BUFFER_READ,
        BufferWrite => UR_COMMAND_MEM_BUFFER_WRITE,
        BufferCopy => UR_COMMAND_MEM_BUFFER_COPY,
        BufferReadRect => UR_COMMAND_MEM_BUFFER_READ_RECT,
        BufferWriteRect => UR_COMMAND_MEM_BUFFER_WRITE_RECT,
        BufferCopyRect => UR_COMMAND_MEM_BUFFER_COPY_RECT,
        BufferFill => UR_COMMAND_MEM_BUFFER_FILL,
        Map => UR_COMMAND_MEM_BUFFER_MAP,
        Unmap => UR_COMMAND_MEM_UNMAP,
        ImageRead => UR_COMMAND_MEM_IMAGE_READ,
        ImageWrite | ImageFill => UR_COMMAND_MEM_IMAGE_WRITE,
        ImageCopy => UR_COMMAND_MEM_IMAGE_COPY,
        UsmCopy => UR_COMMAND_USM_MEMCPY,
        UsmFill => UR_COMMAND_USM_FILL,
        UsmCopy2d => UR_COMMAND_USM_MEMCPY_2D,
        UsmFill2d => UR_COMMAND_USM_FILL_2D,
        Allocate(MemoryKind::Device) => UR_COMMAND_ENQUEUE_USM_DEVICE_ALLOC_EXP,
        Allocate(MemoryKind::Shared) => UR_COMMAND_ENQUEUE_USM_SHARED_ALLOC_EXP,
        Allocate(MemoryKind::Host) => UR_COMMAND_ENQUEUE_USM_HOST_ALLOC_EXP,
        Free => UR_COMMAND_ENQUEUE_USM_FREE_EXP,
        Timestamp => UR_COMMAND_TIMESTAMP_RECORDING_EXP,
        Prefetch => UR_COMMAND_USM_PREFETCH,
        Advise => UR_COMMAND_USM_ADVISE,
        GlobalRead => UR_COMMAND_DEVICE_GLOBAL_VARIABLE_READ,
        GlobalWrite => UR_COMMAND_DEVICE_GLOBAL_VARIABLE_WRITE,
        EnqueueCommandBuffer => UR_COMMAND_ENQUEUE_COMMAND_BUFFER_EXP,
        EnqueueGraph => UR_COMMAND_ENQUEUE_GRAPH_EXP,
        HostTask => UR_COMMAND_HOST_TASK_EXP,
        Native => UR_COMMAND_ENQUEUE_NATIVE_EXP,
        SignalSemaphore => UR_COMMAND_EXTERNAL_SEMAPHORE_SIGNAL_EXP,
        WaitForSemaphore => UR_COMMAND_EXTERNAL_SEMAPHORE_WAIT_EXP,
    }
}

#[entry(urEventGetInfo)]
fn info(event: Ref<Event>, key: ur_event_info_t, info: InfoWriter) -> Result<Written> {
    let latest = Event::latest(event.clone());
    match key {
        UR_EVENT_INFO_COMMAND_QUEUE => info.put_handle(Queue::of_event(&latest).as_ref()),
        UR_EVENT_INFO_CONTEXT => info.put_handle(event.context()),
        UR_EVENT_INFO_COMMAND_TYPE => info.put(command_type(event.kind())),
        UR_EVENT_INFO_REFERENCE_COUNT => info.put(event.external_count()),
        UR_EVENT_INFO_COMMAND_EXECUTION_STATUS => info.put(match Event::is_complete(&latest)? {
            true => UR_EVENT_STATUS_COMPLETE,
            false => UR_EVENT_STATUS_SUBMITTED,
        }),
        _ => Err(unknown_query(key)),
    }
}

#[entry(urEventGetProfilingInfo)]
fn profiling_info(
    event: Ref<Event>,
    key: ur_profiling_info_t,
    info: InfoWriter,
) -> Result<Written> {
    let event = Event::latest(event);
    info.put::<u64>(match key {
        UR_PROFILING_INFO_COMMAND_QUEUED | UR_PROFILING_INFO_COMMAND_SUBMIT => {
            event.submit_time()?
        }
        // A timestamp command has no duration, so its start time is its end time.
        UR_PROFILING_INFO_COMMAND_START if event.kind() != CommandKind::Timestamp => {
            Event::times(&event)?.start
        }
        UR_PROFILING_INFO_COMMAND_START
        | UR_PROFILING_INFO_COMMAND_END
        | UR_PROFILING_INFO_COMMAND_COMPLETE => Event::times(&event)?.end,
        _ => return Err(unknown_query(key)),
    })
}

#[entry(urEventWait)]
fn wait(_count: u32, #[len(_count)] handles: &[ur_event_handle_t]) -> Result<()> {
    ensure!(!handles.is_empty(), InvalidValue, "the list is empty");
    wait_for(handles)
}

/// Level Zero does not show when a command starts, so a callback for "running" is called when the
/// command completes.
#[entry(urEventSetCallback)]
unsafe fn set_callback(
    event: Ref<Event>,
    stage: ur_execution_info_t,
    callback: ur_event_callback_t,
    data: *mut c_void,
) -> Result<()> {
    let callback = callback.ok_or_else(|| error!(NullPointer, "callback is null"))?;
    let (handle, data) = (event.handle(), data as usize);
    // SAFETY: the caller gave this function to be called with this data.
    let notify = move || unsafe { callback(handle as _, stage, data as _) };
    match stage {
        UR_EXECUTION_INFO_COMPLETE | UR_EXECUTION_INFO_RUNNING => {
            Event::on_complete(&Event::latest(event), move |_| notify())?
        }
        UR_EXECUTION_INFO_SUBMITTED => notify(),
        UR_EXECUTION_INFO_QUEUED => return Err(unknown_query(stage)),
        _ => return Err(unknown(stage)),
    }
    Ok(())
}

#[entry(urEventCreateExp)]
fn create_reusable(
    context: Ref<Context>,
    device: Ref<Device>,
    desc: &ur_exp_event_desc_t,
    out: Out<ur_event_handle_t>,
) -> Result<()> {
    context.check_device(&device)?;
    let flags = check_flags(desc.flags, UR_EXP_EVENT_FLAGS_MASK)?;
    let is_profiled = flags & UR_EXP_EVENT_FLAG_ENABLE_PROFILING.0 != 0;
    if flags & UR_EXP_EVENT_FLAG_IPC_EXP.0 == 0 {
        return out.put_new(Event::new_reusable(&context, is_profiled)?);
    }
    ensure!(!is_profiled, InvalidValue, "an IPC event has no profiling");
    out.put_new(Event::new_for_ipc(&context, &device)?)
}

/// With a null handle, this creates an event that the caller signals through Level Zero. libsycl
/// relies on that.
#[entry(urEventCreateWithNativeHandle)]
fn import(
    handle: Option<NativeHandle>,
    context: Ref<Context>,
    properties: Option<&ur_event_native_properties_t>,
    out: Out<ur_event_handle_t>,
) -> Result<()> {
    out.put_new(match handle {
        Some(handle) => Event::import(&context, adopted!(handle, properties)),
        None => Event::new_user_event(&context)?,
    })
}
