//! Maps the core's objects and errors to PI's handle types and status codes.

use crate::prelude::*;

pub struct Abi;

/// Adds PI's prefix to the name of a constant or a type, for the code in `common`.
macro_rules! abi {
    (type $name:ident) => { pastey::paste!([<pi_ $name>]) };
    ($name:ident) => { pastey::paste!([<PI_ $name>]) };
}

pub type RawHandle<T> = *mut <Abi as HandleOf<T>>::Opaque;
pub type Blocking = Flag<pi_bool>;
pub type RectSrcPtr = SrcPtr;

three_sizes! {
    Abi;
    RectOrigin: In<pi_buff_rect_offset_struct> = [x_bytes, y_scalar, z_scalar];
    RectExtent: In<pi_buff_rect_region_struct> = [width_bytes, height_scalar, depth_scalar];
    ImageOrigin: In<pi_image_offset_struct> = [x, y, z];
    ImageExtent: In<pi_image_region_struct> = [width, height, depth];
}

handles_of! {
    Abi,
    Platform: _pi_platform,
    Device: _pi_device,
    Context: _pi_context,
    Queue: _pi_queue,
    Event: _pi_event,
    Memory: _pi_mem,
    Sampler: _pi_sampler,
    Program: _pi_program,
    Kernel: _pi_kernel,
    CommandBuffer: _pi_ext_command_buffer,
}

front_end! {
    Abi, pi_result, PI_SUCCESS, null handle: None;
    InvalidValue | NullPointer | NullHandle | UnknownValue | UnknownQuery | InvalidSize
        | InvalidConstantId | InvalidQueueOptions | InvalidArgument => PI_ERROR_INVALID_VALUE,
    InvalidOperation | InvalidGraph | NotCapturable | MergesCaptures | NotCapturing | CapturedEvent
        => PI_ERROR_INVALID_OPERATION,
    InvalidPlatform => PI_ERROR_INVALID_PLATFORM,
    InvalidDevice => PI_ERROR_INVALID_DEVICE,
    InvalidContext => PI_ERROR_INVALID_CONTEXT,
    InvalidQueue => PI_ERROR_INVALID_QUEUE,
    InvalidMemory => PI_ERROR_INVALID_MEM_OBJECT,
    InvalidBufferSize | InvalidUsmSize => PI_ERROR_INVALID_BUFFER_SIZE,
    InvalidHostPointer => PI_ERROR_INVALID_HOST_PTR,
    InvalidImageSize => PI_ERROR_INVALID_IMAGE_SIZE,
    UnsupportedImageFormat => PI_ERROR_IMAGE_FORMAT_NOT_SUPPORTED,
    InvalidSampler => PI_ERROR_INVALID_SAMPLER,
    InvalidProgram => PI_ERROR_INVALID_PROGRAM,
    NotBuilt => PI_ERROR_INVALID_PROGRAM_EXECUTABLE,
    InvalidBinary => PI_ERROR_INVALID_BINARY,
    CompileFailed => PI_ERROR_COMPILE_PROGRAM_FAILURE,
    BuildFailed => PI_ERROR_BUILD_PROGRAM_FAILURE,
    LinkFailed => PI_ERROR_LINK_PROGRAM_FAILURE,
    InvalidKernel => PI_ERROR_INVALID_KERNEL,
    InvalidKernelName => PI_ERROR_INVALID_KERNEL_NAME,
    NoFunctionAddress => PI_ERROR_FUNCTION_ADDRESS_IS_NOT_AVAILABLE,
    InvalidArgumentIndex => PI_ERROR_INVALID_ARG_INDEX,
    InvalidArgumentSize => PI_ERROR_INVALID_ARG_SIZE,
    UnsetArgument => PI_ERROR_INVALID_KERNEL_ARGS,
    InvalidDimensions => PI_ERROR_INVALID_WORK_DIMENSION,
    InvalidGroupSize => PI_ERROR_INVALID_WORK_GROUP_SIZE,
    InvalidEvent => PI_ERROR_INVALID_EVENT,
    InvalidWaitList => PI_ERROR_INVALID_EVENT_WAIT_LIST,
    InvalidCommandBuffer | InvalidRecordedCommand => PI_ERROR_INVALID_COMMAND_BUFFER_KHR,
    InvalidSyncPoint => PI_ERROR_INVALID_SYNC_POINT_WAIT_LIST_KHR,
    Overlap => PI_ERROR_MEM_COPY_OVERLAP,
    NoProfilingInfo => PI_ERROR_PROFILING_INFO_NOT_AVAILABLE,
    PartitionFailed => PI_ERROR_DEVICE_PARTITION_FAILED,
    OutOfHostMemory => PI_ERROR_OUT_OF_HOST_MEMORY,
    OutOfDeviceMemory => PI_ERROR_OUT_OF_RESOURCES,
    DeviceLost => PI_ERROR_DEVICE_NOT_AVAILABLE,
    Unsupported => PI_ERROR_UNSUPPORTED_FEATURE,
    // Only for this code does the runtime ask for the last error, and put its text in the
    // exception.
    InvalidGlobalSize | InvalidOffset | Unknown => PI_ERROR_PLUGIN_SPECIFIC_ERROR,
}

/// Defines entry points that record a command. All start and end with the same parameters.
macro_rules! recorders {
    ($($names:tt fn $function:ident($($parameters:tt)*) => $command:expr;)*) => {$(
        #[entry $names]
        fn $function(graph: Ref<CommandBuffer>, $($parameters)* points: SyncPointArgs) -> Result<()> {
            points.add(&graph, $command)
        }
    )*};
}
