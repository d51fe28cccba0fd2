//! Maps the core's objects and errors to UR's handle types and status codes, and reads UR's `pNext`
//! chains.

use crate::prelude::*;

pub struct Abi;

/// Adds UR's prefix to the name of a constant or a type, for the code in `common`.
macro_rules! abi {
    (type $name:ident) => { pastey::paste!([<ur_ $name _t>]) };
    ($name:ident) => { pastey::paste!([<UR_ $name>]) };
}

pub type RawHandle<T> = *mut <Abi as HandleOf<T>>::Opaque;
pub type Blocking = Flag<bool>;
/// UR declares the source of a rectangular write, and of an image write, without `const`.
pub type RectSrcPtr = DstPtr;

three_sizes! {
    Abi;
    RectOrigin: Value<ur_rect_offset_t> = [x, y, z];
    RectExtent: Value<ur_rect_region_t> = [width, height, depth];
}
pub use self::{RectExtent as ImageExtent, RectOrigin as ImageOrigin};

handles_of! {
    Abi,
    Platform: ur_platform_handle_t_,
    Device: ur_device_handle_t_,
    Context: ur_context_handle_t_,
    Queue: ur_queue_handle_t_,
    Event: ur_event_handle_t_,
    Memory: ur_mem_handle_t_,
    Sampler: ur_sampler_handle_t_,
    Program: ur_program_handle_t_,
    Kernel: ur_kernel_handle_t_,
    CommandBuffer: ur_exp_command_buffer_handle_t_,
    RecordedCommand: ur_exp_command_buffer_command_handle_t_,
    Graph: ur_exp_graph_handle_t_,
    ExecutableGraph: ur_exp_executable_graph_handle_t_,
    ExternalMemory: ur_exp_external_mem_handle_t_,
    ExternalSemaphore: ur_exp_external_semaphore_handle_t_,
    UsmPool: ur_usm_pool_handle_t_,
    PhysicalMemory: ur_physical_mem_handle_t_,
}

front_end! {
    Abi, ur_result_t, UR_RESULT_SUCCESS, null handle: Some(ErrorKind::NullHandle);
    InvalidValue => UR_RESULT_ERROR_INVALID_VALUE,
    NullPointer => UR_RESULT_ERROR_INVALID_NULL_POINTER,
    NullHandle => UR_RESULT_ERROR_INVALID_NULL_HANDLE,
    UnknownValue => UR_RESULT_ERROR_INVALID_ENUMERATION,
    UnknownQuery => UR_RESULT_ERROR_UNSUPPORTED_ENUMERATION,
    InvalidSize => UR_RESULT_ERROR_INVALID_SIZE,
    InvalidUsmSize => UR_RESULT_ERROR_INVALID_USM_SIZE,
    InvalidConstantId => UR_RESULT_ERROR_INVALID_SPEC_ID,
    InvalidQueueOptions => UR_RESULT_ERROR_INVALID_QUEUE_PROPERTIES,
    InvalidOperation => UR_RESULT_ERROR_INVALID_OPERATION,
    InvalidPlatform => UR_RESULT_ERROR_INVALID_PLATFORM,
    InvalidDevice => UR_RESULT_ERROR_INVALID_DEVICE,
    InvalidContext => UR_RESULT_ERROR_INVALID_CONTEXT,
    InvalidQueue => UR_RESULT_ERROR_INVALID_QUEUE,
    InvalidMemory => UR_RESULT_ERROR_INVALID_MEM_OBJECT,
    InvalidBufferSize => UR_RESULT_ERROR_INVALID_BUFFER_SIZE,
    InvalidHostPointer => UR_RESULT_ERROR_INVALID_HOST_PTR,
    InvalidImageSize => UR_RESULT_ERROR_INVALID_IMAGE_SIZE,
    UnsupportedImageFormat => UR_RESULT_ERROR_UNSUPPORTED_IMAGE_FORMAT,
    InvalidSampler => UR_RESULT_ERROR_INVALID_SAMPLER,
    InvalidProgram => UR_RESULT_ERROR_INVALID_PROGRAM,
    NotBuilt => UR_RESULT_ERROR_INVALID_PROGRAM_EXECUTABLE,
    InvalidBinary => UR_RESULT_ERROR_INVALID_BINARY,
    CompileFailed | BuildFailed => UR_RESULT_ERROR_PROGRAM_BUILD_FAILURE,
    LinkFailed => UR_RESULT_ERROR_PROGRAM_LINK_FAILURE,
    InvalidKernel => UR_RESULT_ERROR_INVALID_KERNEL,
    InvalidKernelName => UR_RESULT_ERROR_INVALID_KERNEL_NAME,
    NoFunctionAddress => UR_RESULT_ERROR_FUNCTION_ADDRESS_NOT_AVAILABLE,
    InvalidArgumentIndex => UR_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_INDEX,
    InvalidArgumentSize => UR_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_SIZE,
    UnsetArgument => UR_RESULT_ERROR_INVALID_KERNEL_ARGS,
    InvalidDimensions => UR_RESULT_ERROR_INVALID_WORK_DIMENSION,
    InvalidGroupSize => UR_RESULT_ERROR_INVALID_WORK_GROUP_SIZE,
    InvalidEvent => UR_RESULT_ERROR_INVALID_EVENT,
    InvalidWaitList => UR_RESULT_ERROR_INVALID_EVENT_WAIT_LIST,
    InvalidCommandBuffer => UR_RESULT_ERROR_INVALID_COMMAND_BUFFER_EXP,
    InvalidRecordedCommand => UR_RESULT_ERROR_INVALID_COMMAND_BUFFER_COMMAND_HANDLE_EXP,
    InvalidSyncPoint => UR_RESULT_ERROR_INVALID_COMMAND_BUFFER_SYNC_POINT_WAIT_LIST_EXP,
    InvalidArgument => UR_RESULT_ERROR_INVALID_ARGUMENT,
    InvalidGraph => UR_RESULT_ERROR_INVALID_GRAPH,
    NotCapturable => UR_RESULT_ERROR_GRAPH_CAPTURE_UNSUPPORTED,
    MergesCaptures => UR_RESULT_ERROR_GRAPH_CAPTURE_MERGE_ATTEMPT,
    NotCapturing => UR_RESULT_ERROR_COMMAND_LIST_NOT_CAPTURING,
    CapturedEvent => UR_RESULT_ERROR_GRAPH_INTERNAL_EVENT,
    Overlap => UR_RESULT_ERROR_OVERLAPPING_REGIONS,
    NoProfilingInfo => UR_RESULT_ERROR_PROFILING_INFO_NOT_AVAILABLE,
    PartitionFailed => UR_RESULT_ERROR_DEVICE_PARTITION_FAILED,
    OutOfHostMemory => UR_RESULT_ERROR_OUT_OF_HOST_MEMORY,
    OutOfDeviceMemory => UR_RESULT_ERROR_OUT_OF_DEVICE_MEMORY,
    DeviceLost => UR_RESULT_ERROR_DEVICE_LOST,
    Unsupported => UR_RESULT_ERROR_UNSUPPORTED_FEATURE,
    // Only for this code does the runtime ask for the last error, and put its text in the
    // exception. `INVALID_VALUE` from a launch over a `range` would make it divide by zero.
    InvalidGlobalSize | InvalidOffset | Unknown => UR_RESULT_ERROR_ADAPTER_SPECIFIC,
}

pub fn put_bool(info: InfoWriter, value: bool) -> Result<Written> {
    info.put::<ur_bool_t>(value.into())
}

/// Returns `flags`, unless one is in `forbidden`, which is one of the header's `*_FLAGS_MASK`.
#[inline]
pub fn check_flags(flags: u32, forbidden: u32) -> Result<u32> {
    match flags & forbidden {
        0 => Ok(flags),
        _ => Err(unknown(flags)),
    }
}

/// Returns the first structure of that type in the chain that starts at `link`.
///
/// # Safety
/// The chain is as the interface describes it, and `T` is the structure that `stype` names.
#[inline]
pub unsafe fn chained<'a, T>(
    mut link: *const c_void,
    stype: ur_structure_type_t,
) -> Result<Option<&'a T>> {
    for length in 1.. {
        // SAFETY: the caller's promise; every structure starts like this one.
        let Some(base) = (unsafe { link.cast::<ur_base_desc_t>().as_ref() }) else {
            break;
        };
        limits::PROPERTIES.check(length)?;
        if base.stype == stype {
            // SAFETY: the caller's promise.
            return Ok(unsafe { link.cast::<T>().as_ref() });
        }
        link = base.pNext;
    }
    Ok(None)
}

/// Wraps a native handle for import. `$properties` is any of UR's native properties structures;
/// without one, the handle is borrowed.
macro_rules! adopted {
    ($handle:expr, $properties:expr) => {
        native(
            $handle,
            $properties.is_some_and(|properties| properties.isNativeHandleOwned),
        )
    };
}

/// Defines entry points that record a command. All start and end with the same parameters. For a
/// launch, its `UpdateOptions` follow the command.
macro_rules! recorders {
    ($($names:tt fn $function:ident($($parameters:tt)*) => $command:expr $(, $update_options:expr)?;)*) => {$(
        #[entry $names]
        unsafe fn $function(
            graph: Ref<CommandBuffer>,
            $($parameters)*
            count: u32,
            after: *const ur_exp_command_buffer_sync_point_t,
            event_count: u32,
            _events: *const ur_event_handle_t,
            point: *mut ur_exp_command_buffer_sync_point_t,
            event: *mut ur_event_handle_t,
            handle: Option<Out<ur_exp_command_buffer_command_handle_t>>,
        ) -> Result<()> {
            ensure!(event_count == 0 && event.is_null(), Unsupported, "a recorded command takes no events");
            // SAFETY: the caller passes `count` sync points, and null or a valid output.
            let points: SyncPointArgs = unsafe { ThreeArgs::<Abi>::convert(count, after, point) }?;
            let Some(handle) = handle else {
                return points.add(&graph, $command);
            };
            let update_options = None$(.or(Some($update_options)))?.unwrap_or_default();
            handle.write(points.add_updatable(&graph, $command, update_options)?.handle() as _);
            Ok(())
        }
    )*};
}
