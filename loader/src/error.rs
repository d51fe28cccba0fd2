//! Failures of Level Zero calls.

use std::borrow::Cow;

use level_zero_sys::*;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failed Level Zero or system call. It is boxed, so that a `Result` on the launch path fits in
/// registers.
#[derive(Debug, Clone, thiserror::Error)]
#[error(transparent)]
pub struct Error(Box<Cause>);

#[derive(Debug, Clone, thiserror::Error)]
enum Cause {
    #[error("cannot open the Level Zero loader: {0}")]
    NoLoader(String),
    #[error("{function} returned {}", result_name(*result))]
    Call {
        function: &'static str,
        result: ze_result_t,
    },
    #[error(
        "{0} was not called: this process was forked from one that has a Level Zero context, and \
         cannot use its devices; start the process anew, or fork earlier"
    )]
    Forked(&'static str),
    /// A system call has failed.
    #[error("{0}")]
    System(String),
}

impl Error {
    pub(crate) fn no_loader(why: String) -> Self {
        Self(Box::new(Cause::NoLoader(why)))
    }

    #[cold]
    #[inline(never)]
    pub(crate) fn of_call(function: &'static str, result: ze_result_t) -> Self {
        Self(Box::new(match crate::exit::is_forked() {
            true => Cause::Forked(function),
            false => Cause::Call { function, result },
        }))
    }

    pub(crate) fn of_system(text: String) -> Self {
        Self(Box::new(Cause::System(text)))
    }

    pub fn result(&self) -> ze_result_t {
        match *self.0 {
            Cause::System(_) => ZE_RESULT_ERROR_UNKNOWN,
            Cause::NoLoader(_) | Cause::Forked(_) => ZE_RESULT_ERROR_UNINITIALIZED,
            Cause::Call { result, .. } => result,
        }
    }

    /// Whether the error means that the driver lacks the function. With one driver, the loader then
    /// returns "unsupported feature". With several it returns "uninitialized", or "unsupported
    /// version" for an older driver.
    pub fn is_unsupported(&self) -> bool {
        matches!(
            *self.0,
            Cause::Call {
                result: ZE_RESULT_ERROR_UNSUPPORTED_FEATURE
                    | ZE_RESULT_ERROR_UNINITIALIZED
                    | ZE_RESULT_ERROR_UNSUPPORTED_VERSION,
                ..
            }
        )
    }
}

#[inline]
pub(crate) fn check(function: &'static str, result: ze_result_t) -> Result<bool> {
    match result {
        ZE_RESULT_SUCCESS => Ok(true),
        ZE_RESULT_NOT_READY => Ok(false),
        _ => Err(Error::of_call(function, result)),
    }
}

#[inline]
pub(crate) fn require_ready(function: &'static str, is_ready: Result<bool>) -> Result<()> {
    match is_ready? {
        true => Ok(()),
        false => Err(Error::of_call(function, ZE_RESULT_NOT_READY)),
    }
}

/// Turns an "unsupported" error into `Ok(None)`.
pub(crate) fn optional<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if error.is_unsupported() => Ok(None),
        other => other.map(Some),
    }
}

pub(crate) fn result_name(result: ze_result_t) -> Cow<'static, str> {
    macro_rules! names {
        ($($name:ident)*) => {
            match result {
                $($name => stringify!($name).into(),)*
                other => format!("{:#x}", other.0).into(),
            }
        };
    }
    names! {
        ZE_RESULT_SUCCESS
        ZE_RESULT_NOT_READY
        ZE_RESULT_ERROR_DEVICE_LOST
        ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY
        ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY
        ZE_RESULT_ERROR_MODULE_BUILD_FAILURE
        ZE_RESULT_ERROR_MODULE_LINK_FAILURE
        ZE_RESULT_ERROR_DEVICE_REQUIRES_RESET
        ZE_RESULT_ERROR_DEVICE_IN_LOW_POWER_STATE
        ZE_RESULT_ERROR_INSUFFICIENT_PERMISSIONS
        ZE_RESULT_ERROR_NOT_AVAILABLE
        ZE_RESULT_ERROR_DEPENDENCY_UNAVAILABLE
        ZE_RESULT_ERROR_UNINITIALIZED
        ZE_RESULT_ERROR_UNSUPPORTED_VERSION
        ZE_RESULT_ERROR_UNSUPPORTED_FEATURE
        ZE_RESULT_ERROR_INVALID_ARGUMENT
        ZE_RESULT_ERROR_INVALID_NULL_HANDLE
        ZE_RESULT_ERROR_HANDLE_OBJECT_IN_USE
        ZE_RESULT_ERROR_INVALID_NULL_POINTER
        ZE_RESULT_ERROR_INVALID_SIZE
        ZE_RESULT_ERROR_UNSUPPORTED_SIZE
        ZE_RESULT_ERROR_UNSUPPORTED_ALIGNMENT
        ZE_RESULT_ERROR_INVALID_SYNCHRONIZATION_OBJECT
        ZE_RESULT_ERROR_INVALID_ENUMERATION
        ZE_RESULT_ERROR_UNSUPPORTED_ENUMERATION
        ZE_RESULT_ERROR_UNSUPPORTED_IMAGE_FORMAT
        ZE_RESULT_ERROR_INVALID_NATIVE_BINARY
        ZE_RESULT_ERROR_INVALID_GLOBAL_NAME
        ZE_RESULT_ERROR_INVALID_KERNEL_NAME
        ZE_RESULT_ERROR_INVALID_FUNCTION_NAME
        ZE_RESULT_ERROR_INVALID_GROUP_SIZE_DIMENSION
        ZE_RESULT_ERROR_INVALID_GLOBAL_WIDTH_DIMENSION
        ZE_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_INDEX
        ZE_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_SIZE
        ZE_RESULT_ERROR_INVALID_KERNEL_ATTRIBUTE_VALUE
        ZE_RESULT_ERROR_INVALID_MODULE_UNLINKED
        ZE_RESULT_ERROR_INVALID_COMMAND_LIST_TYPE
        ZE_RESULT_ERROR_OVERLAPPING_REGIONS
        ZE_RESULT_ERROR_INVALID_KERNEL_HANDLE
        ZE_RESULT_ERROR_ADDRESS_NOT_FOUND
        ZE_RESULT_QUERY_TRUE
        ZE_RESULT_QUERY_FALSE
        ZE_RESULT_ERROR_INVALID_GRAPH
        ZE_RESULT_ERROR_UNKNOWN
    }
}
