//! Errors: a kind for the front end to map, and a sentence for the user.

use std::fmt;

use zepi_loader::sys::*;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    InvalidValue,
    NullPointer,
    NullHandle,
    /// A value that is not of its enumeration.
    UnknownValue,
    /// A query that has no answer.
    UnknownQuery,
    /// A buffer or a range that is too short, too long or empty.
    InvalidSize,
    InvalidUsmSize,
    InvalidConstantId,
    InvalidQueueOptions,
    InvalidOperation,
    InvalidPlatform,
    InvalidDevice,
    InvalidContext,
    InvalidQueue,
    InvalidMemory,
    InvalidBufferSize,
    InvalidHostPointer,
    InvalidImageSize,
    UnsupportedImageFormat,
    InvalidSampler,
    InvalidProgram,
    NotBuilt,
    InvalidBinary,
    CompileFailed,
    BuildFailed,
    LinkFailed,
    InvalidKernel,
    InvalidKernelName,
    NoFunctionAddress,
    InvalidArgumentIndex,
    InvalidArgumentSize,
    UnsetArgument,
    InvalidDimensions,
    InvalidGroupSize,
    InvalidGlobalSize,
    InvalidOffset,
    InvalidEvent,
    InvalidWaitList,
    InvalidCommandBuffer,
    InvalidRecordedCommand,
    InvalidSyncPoint,
    Overlap,
    NoProfilingInfo,
    PartitionFailed,
    OutOfHostMemory,
    OutOfDeviceMemory,
    DeviceLost,
    Unsupported,
    Uninitialized,
    Unknown,
}

/// Boxed, so that a `Result` on the launch path fits in registers.
#[derive(Debug, Clone)]
pub struct Error(Box<(Kind, String)>);

impl Error {
    #[cold]
    pub fn new(kind: Kind, text: impl fmt::Display) -> Self {
        Self(Box::new((kind, text.to_string())))
    }

    pub fn kind(&self) -> Kind {
        self.0.0
    }

    pub fn with_kind(mut self, kind: Kind) -> Self {
        self.0.0 = kind;
        self
    }

    pub(crate) fn is_out_of_memory(&self) -> bool {
        matches!(self.kind(), Kind::OutOfHostMemory | Kind::OutOfDeviceMemory)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.0.1)
    }
}

impl std::error::Error for Error {}

impl From<zepi_loader::Error> for Error {
    #[cold]
    fn from(error: zepi_loader::Error) -> Self {
        let kind = match error.result() {
            ZE_RESULT_ERROR_DEVICE_LOST | ZE_RESULT_ERROR_DEVICE_REQUIRES_RESET => Kind::DeviceLost,
            ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY => Kind::OutOfHostMemory,
            ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY => Kind::OutOfDeviceMemory,
            ZE_RESULT_ERROR_MODULE_BUILD_FAILURE => Kind::BuildFailed,
            ZE_RESULT_ERROR_MODULE_LINK_FAILURE => Kind::LinkFailed,
            ZE_RESULT_ERROR_INVALID_MODULE_UNLINKED => Kind::NotBuilt,
            ZE_RESULT_ERROR_INVALID_NATIVE_BINARY => Kind::InvalidBinary,
            ZE_RESULT_ERROR_UNINITIALIZED => Kind::Uninitialized,
            ZE_RESULT_ERROR_UNSUPPORTED_FEATURE => Kind::Unsupported,
            ZE_RESULT_ERROR_UNSUPPORTED_SIZE => Kind::InvalidBufferSize,
            ZE_RESULT_ERROR_UNSUPPORTED_IMAGE_FORMAT => Kind::UnsupportedImageFormat,
            ZE_RESULT_ERROR_INVALID_KERNEL_NAME | ZE_RESULT_ERROR_INVALID_FUNCTION_NAME => {
                Kind::InvalidKernelName
            }
            ZE_RESULT_ERROR_INVALID_GROUP_SIZE_DIMENSION => Kind::InvalidGroupSize,
            ZE_RESULT_ERROR_INVALID_GLOBAL_WIDTH_DIMENSION => Kind::InvalidGlobalSize,
            ZE_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_INDEX => Kind::InvalidArgumentIndex,
            ZE_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_SIZE => Kind::InvalidArgumentSize,
            ZE_RESULT_ERROR_INVALID_SYNCHRONIZATION_OBJECT => Kind::InvalidEvent,
            ZE_RESULT_ERROR_OVERLAPPING_REGIONS => Kind::Overlap,
            ZE_RESULT_ERROR_HANDLE_OBJECT_IN_USE | ZE_RESULT_ERROR_INVALID_COMMAND_LIST_TYPE => {
                Kind::InvalidOperation
            }
            ZE_RESULT_ERROR_INVALID_ARGUMENT
            | ZE_RESULT_ERROR_INVALID_NULL_HANDLE
            | ZE_RESULT_ERROR_INVALID_NULL_POINTER
            | ZE_RESULT_ERROR_INVALID_SIZE
            | ZE_RESULT_ERROR_INVALID_ENUMERATION
            | ZE_RESULT_ERROR_UNSUPPORTED_ENUMERATION
            | ZE_RESULT_ERROR_UNSUPPORTED_ALIGNMENT
            | ZE_RESULT_ERROR_INVALID_GLOBAL_NAME
            | ZE_RESULT_ERROR_INVALID_KERNEL_ATTRIBUTE_VALUE => Kind::InvalidValue,
            _ => Kind::Unknown,
        };
        Self::new(kind, error)
    }
}

/// An [`Error`] of the named [`Kind`], with formatted text.
#[macro_export]
macro_rules! error {
    ($kind:ident, $($text:tt)+) => {
        $crate::Error::new($crate::Kind::$kind, format_args!($($text)+))
    };
}

/// Returns an [`error!`] unless the condition holds.
#[macro_export]
macro_rules! ensure {
    ($condition:expr, $kind:ident, $($text:tt)+) => {
        if !$condition {
            return Err($crate::Error::new($crate::Kind::$kind, format_args!($($text)+)));
        }
    };
}

/// Logs a failure that there is no caller to return to.
pub(crate) fn report<T, E: fmt::Display>(result: Result<T, E>) {
    if let Err(error) = result {
        tracing::warn!("{error}");
    }
}

/// The value, or `None` after logging why `what` is left out.
pub(crate) fn or_left_out<T, E: fmt::Display>(what: &str, result: Result<T, E>) -> Option<T> {
    (result.inspect_err(|error| tracing::warn!("{what} is left out: {error}"))).ok()
}
