//! How PI spells the core's handles and errors.

use crate::prelude::*;

pub struct Front;

macro_rules! expose {
    ($($type:ty: $opaque:ty,)*) => {$(
        impl Exposes<$type> for Front {
            type Opaque = $opaque;
        }
    )*};
}

expose! {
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

macro_rules! statuses {
    ($($kind:ident => $status:ident,)*) => {
        impl FrontEnd for Front {
            type Status = pi_result;
            const SUCCESS: pi_result = PI_SUCCESS;

            fn status(kind: Kind) -> pi_result {
                match kind {
                    $(Kind::$kind => $status,)*
                }
            }

            fn status_name(status: pi_result) -> &'static str {
                match status {
                    $($status => stringify!($status),)*
                    _ => "PI_SUCCESS",
                }
            }
        }
    };
}

statuses! {
    InvalidValue => PI_ERROR_INVALID_VALUE,
    InvalidOperation => PI_ERROR_INVALID_OPERATION,
    InvalidPlatform => PI_ERROR_INVALID_PLATFORM,
    InvalidDevice => PI_ERROR_INVALID_DEVICE,
    InvalidContext => PI_ERROR_INVALID_CONTEXT,
    InvalidQueue => PI_ERROR_INVALID_QUEUE,
    InvalidMemory => PI_ERROR_INVALID_MEM_OBJECT,
    InvalidBufferSize => PI_ERROR_INVALID_BUFFER_SIZE,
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
    InvalidGlobalSize => PI_ERROR_INVALID_GLOBAL_WORK_SIZE,
    InvalidOffset => PI_ERROR_INVALID_GLOBAL_OFFSET,
    InvalidEvent => PI_ERROR_INVALID_EVENT,
    InvalidWaitList => PI_ERROR_INVALID_EVENT_WAIT_LIST,
    InvalidCommandBuffer => PI_ERROR_INVALID_COMMAND_BUFFER_KHR,
    InvalidSyncPoint => PI_ERROR_INVALID_SYNC_POINT_WAIT_LIST_KHR,
    Overlap => PI_ERROR_MEM_COPY_OVERLAP,
    NoProfilingInfo => PI_ERROR_PROFILING_INFO_NOT_AVAILABLE,
    PartitionFailed => PI_ERROR_DEVICE_PARTITION_FAILED,
    OutOfHostMemory => PI_ERROR_OUT_OF_HOST_MEMORY,
    OutOfDeviceMemory => PI_ERROR_OUT_OF_RESOURCES,
    DeviceLost => PI_ERROR_DEVICE_NOT_AVAILABLE,
    Unsupported => PI_ERROR_UNSUPPORTED_FEATURE,
    Uninitialized => PI_ERROR_UNINITIALIZED,
    Unknown => PI_ERROR_UNKNOWN,
}

/// The error for an enum value, flag or property that we do not know.
pub fn unknown(value: impl std::fmt::Debug) -> Error {
    error!(InvalidValue, "unknown value {value:x?} (hexadecimal)")
}

/// The value beside `key` in a table of PI's names and the core's.
pub fn lookup<K: PartialEq, V: Copy>(table: &[(K, V)], key: K) -> Option<V> {
    table
        .iter()
        .find(|(other, _)| *other == key)
        .map(|(_, value)| *value)
}

pub fn reverse_lookup<K: Copy, V: PartialEq>(table: &[(K, V)], value: V) -> Result<K> {
    let found = table
        .iter()
        .find(|(_, other)| *other == value)
        .map(|(key, _)| *key);
    found.ok_or_else(|| error!(Unknown, "PI has no name for the value"))
}

/// A Level Zero handle from the caller.
pub struct Foreign(usize);

impl Arg<Front> for Foreign {
    type Abi = pi_native_handle;

    unsafe fn convert(handle: pi_native_handle, name: &str) -> Result<Self> {
        ensure!(handle != 0, InvalidValue, "{name} is null");
        Ok(Self(handle))
    }
}

pub fn native(Foreign(handle): Foreign, transferred: bool) -> Native {
    // SAFETY: a `Foreign` comes only from an entry point's caller, whom PI asks for a live handle.
    unsafe {
        Native::new(
            handle,
            if transferred {
                Ownership::Transferred
            } else {
                Ownership::Borrowed
            },
        )
    }
}
