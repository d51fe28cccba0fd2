//! The entry points for platforms, devices, contexts, queues, programs, kernels and native handles
//! that PI and UR share.

use super::references::retain_device;
use crate::prelude::*;

#[entry(piPluginGetBackendOption, urPlatformGetBackendOption)]
fn backend_option(_platform: Ref<Platform>, option: &CStr, out: Out<*const c_char>) -> Result<()> {
    out.put(Platform::backend_option(&option.to_string_lossy())?.as_ptr())
}

/// Writes the sub-devices of `device` to `out`. `by_domain` says whether the caller asked to
/// partition by NUMA or next partitionable affinity domain, which is all that Level Zero supports.
pub fn partition_device(
    device: &Device,
    by_domain: bool,
    out: HandleArrayOut<RawHandle<Device>>,
) -> Result<()> {
    ensure!(
        by_domain,
        InvalidValue,
        "a device can be divided only by NUMA or next partitionable affinity domain"
    );
    ensure!(
        !device.sub_devices().is_empty(),
        PartitionFailed,
        "the device has no sub-devices"
    );
    out.put(device.sub_devices())
        .iter()
        .try_for_each(|part| retain(Handle::of(part)))
}

pub fn import_device(
    platforms: &[Ref<Platform>],
    handle: usize,
    out: Out<RawHandle<Device>>,
) -> Result<()> {
    let device = platforms.iter().find_map(|it| it.find_device(handle));
    let device = device.ok_or_else(|| {
        error!(
            InvalidValue,
            "{handle:#x} is no Level Zero device of the platform"
        )
    })?;
    retain_device(Handle::of(device))?;
    out.put(device.handle() as _)
}

#[entry(piGetDeviceAndHostTimer, urDeviceGetGlobalTimestamps)]
fn timestamps(
    device: Ref<Device>,
    device_time: Option<Out<u64>>,
    host_time: Option<Out<u64>>,
) -> Result<()> {
    let (on_device, on_host) = match device_time {
        Some(_) => device.time()?,
        None => (0, zepi_core::host_time()),
    };
    device_time.map_or(Ok(()), |out| out.put(on_device))?;
    host_time.map_or(Ok(()), |out| out.put(on_host))
}

#[entry(piextEnablePeerAccess, urUsmP2PEnablePeerAccessExp)]
fn enable_peer_access(device: Ref<Device>, peer: Ref<Device>) -> Result<()> {
    Device::set_peer_access(&device, &peer, true)
}

#[entry(piextDisablePeerAccess, urUsmP2PDisablePeerAccessExp)]
fn disable_peer_access(device: Ref<Device>, peer: Ref<Device>) -> Result<()> {
    Device::set_peer_access(&device, &peer, false)
}

#[entry(piextContextSetExtendedDeleter, urContextSetExtendedDeleter)]
unsafe fn set_deleter(context: Ref<Context>, deleter: Callback, data: *mut c_void) -> Result<()> {
    // SAFETY: the caller gave this function to be called with this data.
    context.on_destroy(unsafe { deleter.with(data) });
    Ok(())
}

#[entry(piQueueFinish, urQueueFinish)]
fn finish(queue: Ref<Queue>) -> Result<()> {
    Queue::refuse_in_capture(&queue, &Waits::new(), "waiting for it")?;
    Queue::finish(&queue)
}

#[entry(piQueueFlush, urQueueFlush)]
fn flush(queue: Ref<Queue>) -> Result<()> {
    queue.flush()
}

#[entry(piEnqueueEventsWait, urEnqueueEventsWait)]
fn marker(queue: Ref<Queue>, events: EventArgs) -> Result<()> {
    events.mark(&queue, CommandKind::Marker, false)
}

#[entry(piEnqueueEventsWaitWithBarrier, urEnqueueEventsWaitWithBarrier)]
pub fn barrier(queue: Ref<Queue>, events: EventArgs) -> Result<()> {
    events.mark(&queue, CommandKind::Barrier, false)
}

#[entry(piextCommandBufferFinalize, urCommandBufferFinalizeExp)]
fn finalize(buffer: Ref<CommandBuffer>) -> Result<()> {
    buffer.finalize()
}

#[entry(piKernelCreate, urKernelCreate)]
fn create_kernel(program: Ref<Program>, name: &CStr, out: Out<RawHandle<Kernel>>) -> Result<()> {
    out.put_new(Kernel::new(program, name)?)
}

#[entry(piextGetGlobalVariablePointer, urProgramGetGlobalVariablePointer)]
fn global_pointer(
    device: Ref<Device>,
    program: Ref<Program>,
    name: &CStr,
    size: Option<Out<usize>>,
    out: Out<*mut c_void>,
) -> Result<()> {
    let (address, bytes) = program.global(&device, name)?;
    size.map_or(Ok(()), |size| size.put(bytes))?;
    out.put(address.as_ptr())
}

#[entry(piProgramGetBuildInfo, urProgramGetBuildInfo)]
fn build_info(
    program: Ref<Program>,
    _device: Ref<Device>,
    key: Value<abi!(type program_build_info)>,
    info: InfoWriter,
) -> Result<Written> {
    match key.0 {
        abi!(PROGRAM_BUILD_INFO_LOG) => info.put_text(program.log()),
        abi!(PROGRAM_BUILD_INFO_OPTIONS) => info.put_text(program.options().as_bytes()),
        abi!(PROGRAM_BUILD_INFO_STATUS) => info.put(match program.status() {
            BuildStatus::Created => abi!(PROGRAM_BUILD_STATUS_NONE),
            BuildStatus::Compiled | BuildStatus::Built => abi!(PROGRAM_BUILD_STATUS_SUCCESS),
            BuildStatus::Failed => abi!(PROGRAM_BUILD_STATUS_ERROR),
        }),
        abi!(PROGRAM_BUILD_INFO_BINARY_TYPE) => info.put(match program.status() {
            BuildStatus::Created | BuildStatus::Failed => abi!(PROGRAM_BINARY_TYPE_NONE),
            BuildStatus::Compiled => abi!(PROGRAM_BINARY_TYPE_COMPILED_OBJECT),
            BuildStatus::Built => abi!(PROGRAM_BINARY_TYPE_EXECUTABLE),
        }),
        key => Err(unknown_query(key)),
    }
}

#[entry(piextPlatformGetNativeHandle, urPlatformGetNativeHandle)]
fn export_platform(platform: Ref<Platform>, out: Out<usize>) -> Result<()> {
    out.put(platform.native())
}

#[entry(piextDeviceGetNativeHandle, urDeviceGetNativeHandle)]
fn export_device(device: Ref<Device>, out: Out<usize>) -> Result<()> {
    out.put(device.native())
}

#[entry(piextContextGetNativeHandle, urContextGetNativeHandle)]
fn export_context(context: Ref<Context>, out: Out<usize>) -> Result<()> {
    out.put(context.export())
}

#[entry(piextEventGetNativeHandle, urEventGetNativeHandle)]
fn export_event(event: Ref<Event>, out: Out<usize>) -> Result<()> {
    out.put(Event::export(&Event::latest(event))?)
}

#[entry(piextMemGetNativeHandle, urMemGetNativeHandle)]
fn export_memory(memory: Ref<Memory>, device: Option<Ref<Device>>, out: Out<usize>) -> Result<()> {
    out.put(Memory::export(&memory, device.as_ref())?)
}

#[entry(piextProgramGetNativeHandle, urProgramGetNativeHandle)]
fn export_program(program: Ref<Program>, out: Out<usize>) -> Result<()> {
    out.put(program.native()?)
}

#[entry(piextKernelGetNativeHandle, urKernelGetNativeHandle)]
fn export_kernel(kernel: Ref<Kernel>, out: Out<usize>) -> Result<()> {
    out.put(Kernel::export(&kernel))
}
