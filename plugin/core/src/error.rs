//! The core's errors. Each has a kind, which PI and UR map to a status code, and a message for the
//! user.

use std::fmt;

use zepi_loader::sys::*;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ErrorKind {
    InvalidValue,
    NullPointer,
    NullHandle,
    /// A value that is not a member of its enumeration.
    UnknownValue,
    /// A query that zepi does not know or cannot answer.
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
    InvalidArgument,
    InvalidGraph,
    /// A call that cannot be part of a graph was made on a queue that is capturing one.
    NotCapturable,
    MergesCaptures,
    NotCapturing,
    /// An event of a captured command was used outside its capture.
    CapturedEvent,
    Overlap,
    NoProfilingInfo,
    PartitionFailed,
    OutOfHostMemory,
    OutOfDeviceMemory,
    DeviceLost,
    Unsupported,
    /// An error that no PI or UR status code describes. The front ends return the code for which
    /// the SYCL runtime shows the message.
    Unknown,
}

/// An error's kind and message. They are boxed, so that a `Result` on the launch path fits in
/// registers.
#[derive(Debug, Clone)]
pub struct Error(Box<Details>);

#[derive(Debug, Clone)]
struct Details {
    kind: ErrorKind,
    text: String,
    /// Whether `kind` was mapped from a Level Zero result, and `with_kind` has not replaced it.
    is_from_driver: bool,
    /// For a lack of memory: the request would not fit even if all freed memory came back.
    can_never_fit: bool,
}

impl Error {
    #[cold]
    pub fn new(kind: ErrorKind, text: impl fmt::Display) -> Self {
        Self(Box::new(Details {
            kind,
            text: text.to_string(),
            is_from_driver: false,
            can_never_fit: false,
        }))
    }

    /// A clone that is kept out of the caller's code.
    #[cold]
    #[inline(never)]
    pub(crate) fn again(&self) -> Self {
        self.clone()
    }

    pub(crate) fn mark_as_never_fitting(&mut self) {
        self.0.can_never_fit = true;
    }

    /// Whether waiting for freed memory may let the call succeed.
    pub(crate) fn may_pass_with_memory(&self) -> bool {
        self.is_out_of_memory() && !self.0.can_never_fit
    }

    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// Returns the kind whose status code an entry point returns.
    ///
    /// "Invalid value" from the driver is reported as `Unknown`. The value is seldom the caller's.
    /// Also, the SYCL runtime handles that code from a launch by dividing by the group size, which
    /// is zero for a launch over a `range`.
    pub fn reported_kind(&self) -> ErrorKind {
        match self.kind() {
            ErrorKind::InvalidValue if self.0.is_from_driver => ErrorKind::Unknown,
            kind => kind,
        }
    }

    pub fn with_kind(mut self, kind: ErrorKind) -> Self {
        (self.0.kind, self.0.is_from_driver) = (kind, false);
        self
    }

    pub(crate) fn is_out_of_memory(&self) -> bool {
        matches!(
            self.kind(),
            ErrorKind::OutOfHostMemory | ErrorKind::OutOfDeviceMemory
        )
    }
}

impl fmt::Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.0.text)
    }
}

impl std::error::Error for Error {}

impl From<zepi_loader::Error> for Error {
    #[cold]
    fn from(error: zepi_loader::Error) -> Self {
        let kind = match error.result() {
            ZE_RESULT_ERROR_DEVICE_LOST | ZE_RESULT_ERROR_DEVICE_REQUIRES_RESET => {
                ErrorKind::DeviceLost
            }
            ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY => ErrorKind::OutOfHostMemory,
            ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY => ErrorKind::OutOfDeviceMemory,
            ZE_RESULT_ERROR_MODULE_BUILD_FAILURE => ErrorKind::BuildFailed,
            ZE_RESULT_ERROR_MODULE_LINK_FAILURE => ErrorKind::LinkFailed,
            ZE_RESULT_ERROR_INVALID_MODULE_UNLINKED => ErrorKind::NotBuilt,
            ZE_RESULT_ERROR_INVALID_NATIVE_BINARY => ErrorKind::InvalidBinary,
            ZE_RESULT_ERROR_UNSUPPORTED_FEATURE | ZE_RESULT_ERROR_UNSUPPORTED_VERSION => {
                ErrorKind::Unsupported
            }
            ZE_RESULT_ERROR_UNSUPPORTED_SIZE => ErrorKind::InvalidBufferSize,
            ZE_RESULT_ERROR_UNSUPPORTED_IMAGE_FORMAT => ErrorKind::UnsupportedImageFormat,
            ZE_RESULT_ERROR_INVALID_KERNEL_NAME | ZE_RESULT_ERROR_INVALID_FUNCTION_NAME => {
                ErrorKind::InvalidKernelName
            }
            ZE_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_INDEX => ErrorKind::InvalidArgumentIndex,
            ZE_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_SIZE => ErrorKind::InvalidArgumentSize,
            ZE_RESULT_ERROR_INVALID_GRAPH => ErrorKind::InvalidGraph,
            ZE_RESULT_ERROR_OVERLAPPING_REGIONS => ErrorKind::Overlap,
            ZE_RESULT_ERROR_INVALID_ARGUMENT
            | ZE_RESULT_ERROR_INVALID_NULL_HANDLE
            | ZE_RESULT_ERROR_INVALID_NULL_POINTER
            | ZE_RESULT_ERROR_INVALID_SIZE
            | ZE_RESULT_ERROR_INVALID_ENUMERATION
            | ZE_RESULT_ERROR_UNSUPPORTED_ENUMERATION
            | ZE_RESULT_ERROR_UNSUPPORTED_ALIGNMENT
            | ZE_RESULT_ERROR_INVALID_GLOBAL_NAME
            | ZE_RESULT_ERROR_INVALID_KERNEL_ATTRIBUTE_VALUE => ErrorKind::InvalidValue,
            // This includes a group size that the driver refuses. The plugin has checked it against
            // all the limits that the SYCL runtime knows, so with the usual code the runtime would
            // wrongly report non-uniform work-groups.
            _ => ErrorKind::Unknown,
        };
        let mut this = Self::new(kind, error);
        this.0.is_from_driver = true;
        this
    }
}

/// An [`Error`] of the named [`ErrorKind`], with formatted text.
#[macro_export]
macro_rules! error {
    ($kind:ident, $($text:tt)+) => {
        $crate::Error::new($crate::ErrorKind::$kind, format_args!($($text)+))
    };
}

/// Returns an [`error!`] unless the condition holds.
#[macro_export]
macro_rules! ensure {
    ($condition:expr, $kind:ident, $($text:tt)+) => {
        if !$condition {
            return Err($crate::Error::new($crate::ErrorKind::$kind, format_args!($($text)+)));
        }
    };
}

/// Logs a failure that there is no caller to return to.
pub(crate) fn report<T, E: fmt::Display>(result: Result<T, E>) {
    if let Err(error) = result {
        tracing::warn!("{error}");
    }
}

/// Returns the value of `result`. On an error, logs that `what` is left out and returns `None`.
pub(crate) fn or_left_out<T, E: fmt::Display>(what: &str, result: Result<T, E>) -> Option<T> {
    (result.inspect_err(|error| tracing::warn!("{what} is left out: {error}"))).ok()
}
