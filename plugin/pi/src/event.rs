//! PI's entry points that create, import, query and wait for events.

use crate::prelude::*;

#[allow(
    non_camel_case_types,
    reason = "so that `#[entry]` passes it unchanged"
)]
type event_callback = Option<unsafe extern "C" fn(pi_event, i32, *mut c_void)>;

fn command_type(kind: CommandKind) -> pi_command_type {
    match kind {
        CommandKind::User => PI_COMMAND_TYPE_USER,
        CommandKind::Marker
        | CommandKind::Advise
        | CommandKind::Allocate(_)
        | CommandKind::Free
        | CommandKind::HostTask
        | CommandKind::Native
        | CommandKind::SignalSemaphore
        | CommandKind::WaitForSemaphore
        | CommandKind::Timestamp => PI_COMMAND_TYPE_MARKER,
        CommandKind::Barrier => PI_COMMAND_TYPE_BARRIER,
        CommandKind::Launch => PI_COMMAND_TYPE_NDRANGE_KERNEL,
        CommandKind::BufferRead => PI_COMMAND_TYPE_MEM_BUFFER_READ,
        CommandKind::BufferWrite => PI_COMMAND_TYPE_MEM_BUFFER_WRITE,
        CommandKind::BufferCopy => PI_COMMAND_TYPE_MEM_BUFFER_COPY,
        CommandKind::BufferReadRect => PI_COMMAND_TYPE_MEM_BUFFER_READ_RECT,
        CommandKind::BufferWriteRect => PI_COMMAND_TYPE_MEM_BUFFER_WRITE_RECT,
        CommandKind::BufferCopyRect => PI_COMMAND_TYPE_MEM_BUFFER_COPY_RECT,
        CommandKind::BufferFill => PI_COMMAND_TYPE_MEM_BUFFER_FILL,
        CommandKind::Map => PI_COMMAND_TYPE_MEM_BUFFER_MAP,
        CommandKind::Unmap => PI_COMMAND_TYPE_MEM_BUFFER_UNMAP,
        CommandKind::ImageRead => PI_COMMAND_TYPE_IMAGE_READ,
        CommandKind::ImageWrite => PI_COMMAND_TYPE_IMAGE_WRITE,
        CommandKind::ImageCopy => PI_COMMAND_TYPE_IMAGE_COPY,
        CommandKind::ImageFill => PI_COMMAND_TYPE_FILL_IMAGE,
        CommandKind::UsmCopy | CommandKind::UsmCopy2d => PI_COMMAND_TYPE_SVM_MEMCPY,
        CommandKind::UsmFill | CommandKind::UsmFill2d => PI_COMMAND_TYPE_SVM_MEMFILL,
        CommandKind::Prefetch => PI_COMMAND_TYPE_MIGRATE_MEM_OBJECTS,
        CommandKind::GlobalRead => PI_COMMAND_TYPE_DEVICE_GLOBAL_VARIABLE_READ,
        CommandKind::GlobalWrite => PI_COMMAND_TYPE_DEVICE_GLOBAL_VARIABLE_WRITE,
        CommandKind::EnqueueCommandBuffer | CommandKind::EnqueueGraph => {
            PI_COMMAND_TYPE_EXT_COMMAND_BUFFER
        }
    }
}

/// Returns true for `PI_EVENT_COMPLETE`, and false for an earlier status.
fn means_complete(status: i32) -> Result<bool> {
    match _pi_event_status(status as u32) {
        PI_EVENT_COMPLETE => Ok(true),
        PI_EVENT_RUNNING | PI_EVENT_SUBMITTED | PI_EVENT_QUEUED => Ok(false),
        _ => Err(unknown(status)),
    }
}

/// Creates a user event. It starts complete, and `piEventSetStatus` can make it pending.
#[entry(piEventCreate)]
fn create(context: Ref<Context>, out: Out<pi_event>) -> Result<()> {
    out.put_new(Event::new_user_event(&context)?)
}

#[entry(piEventSetStatus)]
fn set_status(event: Ref<Event>, status: i32) -> Result<()> {
    Event::set_complete(&event, means_complete(status)?)
}

#[entry(piEventGetInfo)]
fn info(event: Ref<Event>, key: pi_event_info, info: InfoWriter) -> Result<Written> {
    match key {
        PI_EVENT_INFO_COMMAND_QUEUE => info.put_handle(Queue::of_event(&event).as_ref()),
        PI_EVENT_INFO_CONTEXT => info.put_handle(event.context()),
        PI_EVENT_INFO_COMMAND_TYPE => info.put(command_type(event.kind())),
        PI_EVENT_INFO_REFERENCE_COUNT => info.put(event.external_count()),
        PI_EVENT_INFO_COMMAND_EXECUTION_STATUS => info.put(if Event::is_complete(&event)? {
            PI_EVENT_COMPLETE
        } else {
            PI_EVENT_SUBMITTED
        }),
        _ => Err(unknown(key)),
    }
}

#[entry(piEventGetProfilingInfo)]
fn profiling_info(event: Ref<Event>, key: pi_profiling_info, info: InfoWriter) -> Result<Written> {
    info.put::<u64>(match key {
        PI_PROFILING_INFO_COMMAND_QUEUED | PI_PROFILING_INFO_COMMAND_SUBMIT => {
            event.submit_time()?
        }
        PI_PROFILING_INFO_COMMAND_START => Event::times(&event)?.start,
        PI_PROFILING_INFO_COMMAND_END => Event::times(&event)?.end,
        _ => return Err(unknown(key)),
    })
}

#[entry(piEventsWait)]
fn wait(_count: u32, #[len(_count)] handles: &[pi_event]) -> Result<()> {
    wait_for(handles)
}

/// Level Zero does not show when a command starts, so a callback for "running" is called when the
/// command completes.
#[entry(piEventSetCallback)]
unsafe fn set_callback(
    event: Ref<Event>,
    stage: i32,
    callback: event_callback,
    data: *mut c_void,
) -> Result<()> {
    let callback = callback.ok_or_else(|| error!(InvalidValue, "callback is null"))?;
    let (handle, data) = (event.handle(), data as usize);
    let notify = move |outcome: &Result<()>| {
        let status = outcome
            .as_ref()
            .map_or_else(|error| Abi::status(error.kind()).0, |()| stage);
        // SAFETY: the caller gave this function to be called with this data.
        unsafe { callback(handle as _, status, data as _) }
    };
    if means_complete(stage)? || stage as u32 == PI_EVENT_RUNNING.0 {
        return Event::on_complete(&event, notify);
    }
    notify(&Ok(()));
    Ok(())
}

#[entry(piextEventCreateWithNativeHandle)]
fn import(
    handle: NativeHandle,
    context: Ref<Context>,
    transferred: bool,
    out: Out<pi_event>,
) -> Result<()> {
    out.put_new(Event::import(&context, native(handle, transferred)))
}
