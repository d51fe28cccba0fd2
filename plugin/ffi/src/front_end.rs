//! The trait by which a front end (PI or UR) maps the core's errors to its status codes.

use zepi_core::ErrorKind;

/// PI or UR.
pub trait FrontEnd {
    type Status: Copy + PartialEq;
    const SUCCESS: Self::Status;
    /// The error for a null handle. With `None`, a null handle gets the same error as any other
    /// invalid handle of its type.
    const NULL_HANDLE: Option<ErrorKind>;

    fn status(kind: ErrorKind) -> Self::Status;

    /// Returns the name of the C constant for `status`.
    fn status_name(status: Self::Status) -> &'static str;
}

/// Implements [`FrontEnd`] from a table of the core's kinds of error and the interface's statuses.
#[macro_export]
macro_rules! front_end {
    ($front:ty, $type:ty, $success:ident, null handle: $null:expr; $($($kind:ident)|+ => $status:ident,)*) => {
        impl $crate::FrontEnd for $front {
            type Status = $type;
            const SUCCESS: $type = $success;
            const NULL_HANDLE: Option<ErrorKind> = $null;

            fn status(kind: ErrorKind) -> $type {
                match kind {
                    $($(ErrorKind::$kind)|+ => $status,)*
                }
            }

            fn status_name(status: $type) -> &'static str {
                let names = [$(($status, stringify!($status)),)*];
                $crate::lookup(&names, status).unwrap_or(stringify!($success))
            }
        }
    };
}
