//! PI's entry points that create, query, import and export queues.

use crate::prelude::*;

const OUT_OF_ORDER: u64 = PI_QUEUE_FLAG_OUT_OF_ORDER_EXEC_MODE_ENABLE;
const PRIORITIES: [(u64, Priority); 3] = [
    (0, Priority::Normal),
    (PI_EXT_ONEAPI_QUEUE_FLAG_PRIORITY_LOW, Priority::Low),
    (PI_EXT_ONEAPI_QUEUE_FLAG_PRIORITY_HIGH, Priority::High),
];
const MODES: [(u64, Option<bool>); 3] = [
    (0, None),
    (PI_EXT_QUEUE_FLAG_SUBMISSION_NO_IMMEDIATE, Some(false)),
    (PI_EXT_QUEUE_FLAG_SUBMISSION_IMMEDIATE, Some(true)),
];

fn options(properties: &[(u64, u64)]) -> Result<QueueOptions> {
    let (mut flags, mut compute_index) = (0, None);
    for &(key, value) in properties {
        match key {
            PI_QUEUE_FLAGS => flags = value,
            PI_QUEUE_COMPUTE_INDEX => {
                compute_index = Some(u32::try_from(value).map_err(|_| unknown(value))?)
            }
            _ => return Err(unknown(key)),
        }
    }
    ensure!(
        flags & (PI_QUEUE_FLAG_ON_DEVICE | PI_QUEUE_FLAG_ON_DEVICE_DEFAULT) == 0,
        Unsupported,
        "Level Zero has no queues on the device"
    );
    let contradiction = || {
        error!(
            InvalidValue,
            "the queue flags {flags:#x} contradict each other"
        )
    };
    let options = QueueOptions {
        out_of_order: flags & OUT_OF_ORDER != 0,
        profiling: flags & PI_QUEUE_FLAG_PROFILING_ENABLE != 0,
        flags,
        priority: lookup(&PRIORITIES, flags & (PRIORITIES[1].0 | PRIORITIES[2].0))
            .ok_or_else(contradiction)?,
        immediate: lookup(&MODES, flags & (MODES[1].0 | MODES[2].0)).ok_or_else(contradiction)?,
        compute_index,
        release_orders_later_work: true,
    };
    let known = OUT_OF_ORDER
        | PI_QUEUE_FLAG_PROFILING_ENABLE
        | PI_EXT_ONEAPI_QUEUE_FLAG_DISCARD_EVENTS
        | PRIORITIES[1].0
        | PRIORITIES[2].0
        | MODES[1].0
        | MODES[2].0;
    if flags & !known == 0 {
        Ok(options)
    } else {
        Err(unknown(flags))
    }
}

#[entry(piQueueCreate)]
fn create_by_flags(
    context: Ref<Context>,
    device: Ref<Device>,
    flags: pi_queue_properties,
    out: Out<pi_queue>,
) -> Result<()> {
    out.put_new(Queue::new(
        context,
        device,
        options(&[(PI_QUEUE_FLAGS, flags)])?,
        None,
    )?)
}

#[entry(piextQueueCreate)]
fn create(
    context: Ref<Context>,
    device: Ref<Device>,
    properties: Pairs<*mut u64>,
    out: Out<pi_queue>,
) -> Result<()> {
    out.put_new(Queue::new(context, device, options(&properties.0)?, None)?)
}

#[entry(piQueueGetInfo)]
fn info(queue: Ref<Queue>, key: pi_queue_info, info: InfoWriter) -> Result<Written> {
    match key {
        PI_QUEUE_INFO_CONTEXT => info.put_handle(queue.context()),
        PI_QUEUE_INFO_DEVICE => info.put_handle(queue.device()),
        PI_QUEUE_INFO_DEVICE_DEFAULT => info.put_handle::<Queue>(None),
        PI_QUEUE_INFO_PROPERTIES => info.put(queue.options().flags),
        PI_QUEUE_INFO_REFERENCE_COUNT => info.put(queue.external_count()),
        PI_QUEUE_INFO_SIZE => Err(error!(
            InvalidQueue,
            "only a queue on the device has a size"
        )),
        PI_EXT_ONEAPI_QUEUE_INFO_EMPTY => info.put::<pi_bool>(Queue::is_idle(&queue)?.into()),
        _ => Err(unknown(key)),
    }
}

#[entry(piextQueueGetNativeHandle)]
fn export(queue: Ref<Queue>, out: Out<pi_native_handle>, is_list: Option<Out<i32>>) -> Result<()> {
    let (handle, list) = match Queue::export(&queue)? {
        NativeQueue::ImmediateList(handle) => (handle, 1),
        NativeQueue::CommandQueue(handle) => (handle, 0),
    };
    out.write(handle);
    is_list.map_or(Ok(()), |out| out.put(list))
}

#[entry(piextQueueCreateWithNativeHandle)]
fn import(
    handle: NativeHandle,
    is_list: i32,
    context: Ref<Context>,
    device: Option<Ref<Device>>,
    transferred: bool,
    properties: Pairs<*mut u64>,
    out: Out<pi_queue>,
) -> Result<()> {
    let device = device.unwrap_or_else(|| context.devices()[0].clone());
    let native = match is_list {
        0 => NativeQueue::CommandQueue(native(handle, transferred)),
        1 => NativeQueue::ImmediateList(native(handle, transferred)),
        other => return Err(unknown(other)),
    };
    out.put_new(Queue::new(
        context,
        device,
        options(&properties.0)?,
        Some(native),
    )?)
}
