//! The error of a failed call, with codes that are the same for PI and UR.

use std::fmt;

use crate::harness::{Abi, current_abi};

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Error {
    pub entry_point: &'static str,
    pub code: Code,
    /// The front end's own number.
    pub raw: i32,
}

impl Error {
    #[cold]
    pub(super) fn new(entry_point: &'static str, raw: i32) -> Self {
        let code = Code::of(raw);
        Self {
            entry_point,
            code,
            raw,
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} returned {} ({:?})",
            self.entry_point, self.raw, self.code
        )
    }
}

impl std::error::Error for Error {}

macro_rules! codes {
    ($($name:ident: [$($pi:ident),*] [$($ur:ident),*];)*) => {
        /// UR has several codes for a wrong value, which are merged here. Its conformance suite
        /// checks them.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Code {
            $($name,)*
            Other,
        }

        impl Code {
            fn of(raw: i32) -> Self {
                let is_pi = current_abi() == Abi::Pi;
                $(
                    let pi: &[i32] = &[$(pi_sys::$pi.0),*];
                    let ur: &[i32] = &[$(ur_sys::v2026_2::$ur.0 as i32),*];
                    if (if is_pi { pi } else { ur }).contains(&raw) {
                        return Self::$name;
                    }
                )*
                Self::Other
            }
        }
    };
}

codes! {
    InvalidValue: [PI_ERROR_INVALID_VALUE] [
        UR_RESULT_ERROR_INVALID_VALUE, UR_RESULT_ERROR_INVALID_NULL_POINTER,
        UR_RESULT_ERROR_INVALID_SIZE, UR_RESULT_ERROR_INVALID_ENUMERATION,
        UR_RESULT_ERROR_UNSUPPORTED_ENUMERATION
    ];
    InvalidOperation: [PI_ERROR_INVALID_OPERATION] [UR_RESULT_ERROR_INVALID_OPERATION];
    NullHandle: [] [UR_RESULT_ERROR_INVALID_NULL_HANDLE];
    InvalidPlatform: [PI_ERROR_INVALID_PLATFORM] [UR_RESULT_ERROR_INVALID_PLATFORM];
    InvalidDevice: [PI_ERROR_INVALID_DEVICE] [UR_RESULT_ERROR_INVALID_DEVICE];
    InvalidContext: [PI_ERROR_INVALID_CONTEXT] [UR_RESULT_ERROR_INVALID_CONTEXT];
    InvalidQueue: [PI_ERROR_INVALID_QUEUE] [UR_RESULT_ERROR_INVALID_QUEUE];
    InvalidMemory: [PI_ERROR_INVALID_MEM_OBJECT] [UR_RESULT_ERROR_INVALID_MEM_OBJECT];
    InvalidSampler: [PI_ERROR_INVALID_SAMPLER] [UR_RESULT_ERROR_INVALID_SAMPLER];
    InvalidProgram: [PI_ERROR_INVALID_PROGRAM] [UR_RESULT_ERROR_INVALID_PROGRAM];
    InvalidKernel: [PI_ERROR_INVALID_KERNEL] [UR_RESULT_ERROR_INVALID_KERNEL];
    InvalidEvent: [PI_ERROR_INVALID_EVENT] [UR_RESULT_ERROR_INVALID_EVENT];
    InvalidGraph: [PI_ERROR_INVALID_COMMAND_BUFFER_KHR] [
        UR_RESULT_ERROR_INVALID_COMMAND_BUFFER_EXP
    ];
    InvalidWaitList: [PI_ERROR_INVALID_EVENT_WAIT_LIST] [UR_RESULT_ERROR_INVALID_EVENT_WAIT_LIST];
    InvalidSyncPoint: [PI_ERROR_INVALID_SYNC_POINT_WAIT_LIST_KHR] [
        UR_RESULT_ERROR_INVALID_COMMAND_BUFFER_SYNC_POINT_WAIT_LIST_EXP,
        UR_RESULT_ERROR_INVALID_COMMAND_BUFFER_SYNC_POINT_EXP
    ];
    InvalidBinary: [PI_ERROR_INVALID_BINARY] [UR_RESULT_ERROR_INVALID_BINARY];
    NotBuilt: [PI_ERROR_INVALID_PROGRAM_EXECUTABLE] [UR_RESULT_ERROR_INVALID_PROGRAM_EXECUTABLE];
    BuildFailed: [PI_ERROR_BUILD_PROGRAM_FAILURE] [UR_RESULT_ERROR_PROGRAM_BUILD_FAILURE];
    LinkFailed: [PI_ERROR_LINK_PROGRAM_FAILURE] [UR_RESULT_ERROR_PROGRAM_LINK_FAILURE];
    InvalidKernelName: [PI_ERROR_INVALID_KERNEL_NAME] [UR_RESULT_ERROR_INVALID_KERNEL_NAME];
    InvalidArgumentIndex: [PI_ERROR_INVALID_ARG_INDEX] [
        UR_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_INDEX
    ];
    UnsetArgument: [PI_ERROR_INVALID_KERNEL_ARGS] [UR_RESULT_ERROR_INVALID_KERNEL_ARGS];
    InvalidDimensions: [PI_ERROR_INVALID_WORK_DIMENSION] [UR_RESULT_ERROR_INVALID_WORK_DIMENSION];
    InvalidGroupSize: [PI_ERROR_INVALID_WORK_GROUP_SIZE] [UR_RESULT_ERROR_INVALID_WORK_GROUP_SIZE];
    NoProfilingInfo: [PI_ERROR_PROFILING_INFO_NOT_AVAILABLE] [
        UR_RESULT_ERROR_PROFILING_INFO_NOT_AVAILABLE
    ];
    OutOfHostMemory: [PI_ERROR_OUT_OF_HOST_MEMORY] [UR_RESULT_ERROR_OUT_OF_HOST_MEMORY];
    OutOfDeviceMemory: [PI_ERROR_OUT_OF_RESOURCES, PI_ERROR_MEM_OBJECT_ALLOCATION_FAILURE] [
        UR_RESULT_ERROR_OUT_OF_DEVICE_MEMORY
    ];
    DeviceLost: [PI_ERROR_DEVICE_NOT_AVAILABLE] [UR_RESULT_ERROR_DEVICE_LOST];
    SeeLastError: [PI_ERROR_PLUGIN_SPECIFIC_ERROR] [UR_RESULT_ERROR_ADAPTER_SPECIFIC];
    NotCapturable: [] [UR_RESULT_ERROR_GRAPH_CAPTURE_UNSUPPORTED];
    CapturedEvent: [] [UR_RESULT_ERROR_GRAPH_INTERNAL_EVENT];
    Unsupported: [PI_ERROR_UNSUPPORTED_FEATURE] [UR_RESULT_ERROR_UNSUPPORTED_FEATURE];
}
