//! UR's entry points for queues, and for barriers, timestamps, host tasks and native commands.

use crate::prelude::*;
use crate::release::served_release;

/// # Safety
/// `chain` is null or a valid `pNext` chain.
unsafe fn options(chain: *const c_void) -> Result<QueueOptions> {
    // SAFETY: the caller's promise.
    let (properties, index) = unsafe {
        (
            chained::<ur_queue_properties_t>(chain, UR_STRUCTURE_TYPE_QUEUE_PROPERTIES)?,
            chained::<ur_queue_index_properties_t>(
                chain,
                UR_STRUCTURE_TYPE_QUEUE_INDEX_PROPERTIES,
            )?,
        )
    };
    options_of(properties.map_or(0, |properties| properties.flags), index)
}

fn options_of(
    flags: ur_queue_flags_t,
    index: Option<&ur_queue_index_properties_t>,
) -> Result<QueueOptions> {
    check_flags(flags, UR_QUEUE_FLAGS_MASK)?;
    let has = |flag: ur_queue_flag_t| flags & flag.0 != 0;
    let either = |yes, no| {
        ensure!(
            !(has(yes) && has(no)),
            InvalidQueueOptions,
            "the queue flags {flags:#x} contradict each other"
        );
        Ok((has(yes) || has(no)).then_some(has(yes)))
    };
    ensure!(
        !has(UR_QUEUE_FLAG_ON_DEVICE) && !has(UR_QUEUE_FLAG_ON_DEVICE_DEFAULT),
        InvalidQueueOptions,
        "Level Zero has no queues on the device"
    );
    Ok(QueueOptions {
        out_of_order: has(UR_QUEUE_FLAG_OUT_OF_ORDER_EXEC_MODE_ENABLE),
        profiling: has(UR_QUEUE_FLAG_PROFILING_ENABLE),
        flags: flags.into(),
        priority: match either(UR_QUEUE_FLAG_PRIORITY_HIGH, UR_QUEUE_FLAG_PRIORITY_LOW)? {
            Some(true) => Priority::High,
            Some(false) => Priority::Low,
            None => Priority::Normal,
        },
        immediate: either(
            UR_QUEUE_FLAG_SUBMISSION_IMMEDIATE,
            UR_QUEUE_FLAG_SUBMISSION_BATCHED,
        )?,
        compute_index: index.map(|index| index.computeIndex),
        release_orders_later_work: served_release().is_some_and(|it| it.drops_dependencies),
    })
}

#[entry(urQueueCreate)]
unsafe fn create(
    context: Ref<Context>,
    device: Ref<Device>,
    properties: Option<&ur_queue_properties_t>,
    out: Out<ur_queue_handle_t>,
) -> Result<()> {
    let properties = properties.copied().unwrap_or_default();
    // SAFETY: the caller passes a valid `pNext` chain.
    let index = unsafe { chained(properties.pNext, UR_STRUCTURE_TYPE_QUEUE_INDEX_PROPERTIES) }?;
    out.put_new(Queue::new(
        context,
        device,
        options_of(properties.flags, index)?,
        None,
    )?)
}

#[entry(urQueueGetInfo)]
fn info(queue: Ref<Queue>, key: ur_queue_info_t, info: InfoWriter) -> Result<Written> {
    match key {
        UR_QUEUE_INFO_CONTEXT => info.put_handle(queue.context()),
        UR_QUEUE_INFO_DEVICE => info.put_handle(queue.device()),
        UR_QUEUE_INFO_FLAGS => info.put(queue.options().flags as ur_queue_flags_t),
        UR_QUEUE_INFO_REFERENCE_COUNT => info.put(queue.external_count()),
        UR_QUEUE_INFO_EMPTY => put_bool(info, Queue::is_idle(&queue)?),
        _ => Err(unknown_query(key)),
    }
}

/// If `desc` has a `pNativeData`, this writes an `int32_t` there: 1 if the handle is an immediate
/// list, and 0 if it is a command queue.
#[entry(urQueueGetNativeHandle)]
unsafe fn export(
    queue: Ref<Queue>,
    desc: Option<In<ur_queue_native_desc_t>>,
    out: Out<ur_native_handle_t>,
) -> Result<()> {
    let (handle, is_list) = match Queue::export(&queue)? {
        NativeQueue::ImmediateList(handle) => (handle, 1),
        NativeQueue::CommandQueue(handle) => (handle, 0),
    };
    out.write(handle);
    // SAFETY: `pNativeData` is null or points to an `int32_t`.
    if let Some(data) = desc.and_then(|In(desc)| unsafe { desc.pNativeData.cast::<i32>().as_mut() })
    {
        *data = is_list;
    }
    Ok(())
}

/// With no descriptor, the handle is taken to be an immediate list.
#[entry(urQueueCreateWithNativeHandle)]
unsafe fn import(
    handle: NativeHandle,
    context: Ref<Context>,
    device: Option<Ref<Device>>,
    properties: Option<&ur_queue_native_properties_t>,
    out: Out<ur_queue_handle_t>,
) -> Result<()> {
    let chain = properties.map_or(std::ptr::null(), |properties| properties.pNext.cast_const());
    // SAFETY: the caller passes a valid chain, in which `pNativeData` is null or points to an
    // `int32_t`.
    let (options, is_list) = unsafe {
        let desc = chained::<ur_queue_native_desc_t>(chain, UR_STRUCTURE_TYPE_QUEUE_NATIVE_DESC)?;
        (
            options(chain)?,
            desc.and_then(|desc| desc.pNativeData.cast::<i32>().as_ref()),
        )
    };
    let native = match is_list {
        Some(0) => NativeQueue::CommandQueue(adopted!(handle, properties)),
        Some(1) | None => NativeQueue::ImmediateList(adopted!(handle, properties)),
        Some(other) => return Err(unknown(other)),
    };
    let device = device.unwrap_or_else(|| context.devices()[0].clone());
    out.put_new(Queue::new(context, device, options, Some(native))?)
}

/// The only flag, for low-power events, is a hint. It is ignored, as by Intel's adapter v2.
pub fn check_barrier(properties: Option<&ur_exp_enqueue_ext_properties_t>) -> Result<()> {
    let flags = properties.map_or(0, |properties| properties.flags);
    check_flags(flags, UR_EXP_ENQUEUE_EXT_FLAGS_MASK).map(drop)
}

/// If the output holds a reusable event, the barrier signals that.
#[entry(urEnqueueEventsWaitWithBarrierExt)]
unsafe fn barrier(
    queue: Ref<Queue>,
    properties: Option<&ur_exp_enqueue_ext_properties_t>,
    events: EventArgs,
) -> Result<()> {
    check_barrier(properties)?;
    // SAFETY: from runtime 2026.2 on, the output is also an input.
    match unsafe { events.reusable_event() } {
        Some(reusable) => events.signal(&queue, &reusable),
        None => crate::common::barrier(queue, events),
    }
}

#[entry(urEnqueueHostTaskExp)]
unsafe fn host_task(
    queue: Ref<Queue>,
    function: Callback,
    data: *mut c_void,
    properties: Option<&ur_exp_host_task_properties_t>,
    events: EventArgs,
) -> Result<()> {
    let flags = properties.map_or(0, |properties| properties.flags);
    check_flags(flags, UR_EXP_HOST_TASK_FLAGS_MASK)?;
    let (function, data) = (function.0, Address::new(data));
    let task = Command::HostTask(HostFunction { function, data });
    events.submit(&queue, CommandKind::HostTask, false, task)
}

#[entry(urEnqueueNativeCommandExp)]
unsafe fn native_command(
    queue: Ref<Queue>,
    append: ur_exp_enqueue_native_command_function_t,
    data: *mut c_void,
    _count: u32,
    #[len(_count)] objects: Vec<Ref<Memory>>,
    properties: Option<&ur_exp_enqueue_native_command_properties_t>,
    events: EventArgs,
) -> Result<()> {
    let append = append.ok_or_else(|| error!(NullPointer, "append is null"))?;
    let flags = properties.map_or(0, |properties| properties.flags);
    check_flags(flags, UR_EXP_ENQUEUE_NATIVE_COMMAND_FLAGS_MASK)?;
    // SAFETY: the caller gave this function to be called with this data.
    let append = || unsafe { append(queue.handle() as _, data) };
    events.with(CommandKind::Native, false, |args| {
        Queue::enqueue_native(&queue, &objects, args, append)
    })
}

#[entry(urEnqueueTimestampRecordingExp)]
fn timestamp(queue: Ref<Queue>, blocking: bool, events: EventArgs) -> Result<()> {
    ensure!(
        events.wants_event(),
        NullPointer,
        "a timestamp has no event to go to"
    );
    events.mark(&queue, CommandKind::Timestamp, blocking)
}
