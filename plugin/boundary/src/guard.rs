//! Turns errors and panics into status codes, and keeps each thread's last error.

use std::cell::RefCell;
use std::ffi::{CString, c_char};
use std::panic::{AssertUnwindSafe, catch_unwind};

use zepi_core::{Error, Kind, Result};

/// A C interface over the core.
pub trait FrontEnd {
    type Status: Copy + PartialEq;
    const SUCCESS: Self::Status;
    /// The error for a null handle, if that is not the one for any bad handle of its type.
    const NULL_HANDLE: Option<Kind>;

    fn status(kind: Kind) -> Self::Status;

    /// The constant's name in C.
    fn status_name(status: Self::Status) -> &'static str;
}

/// Implements [`FrontEnd`] from a table of the core's kinds of error and the interface's statuses.
#[macro_export]
macro_rules! front_end {
    ($front:ty, $type:ty, $success:ident, null handle: $null:expr; $($($kind:ident)|+ => $status:ident,)*) => {
        impl $crate::FrontEnd for $front {
            type Status = $type;
            const SUCCESS: $type = $success;
            const NULL_HANDLE: Option<Kind> = $null;

            fn status(kind: Kind) -> $type {
                match kind {
                    $($(Kind::$kind)|+ => $status,)*
                }
            }

            fn status_name(status: $type) -> &'static str {
                let names = [$(($status, stringify!($status)),)*];
                $crate::lookup(&names, status).unwrap_or(stringify!($success))
            }
        }
    };
}

thread_local!(static LAST_ERROR: RefCell<Option<(Kind, CString)>> = const { RefCell::new(None) });

/// Runs an entry point's body.
#[inline]
pub fn guard<F: FrontEnd, T>(name: &'static str, body: impl FnOnce() -> Result<T>) -> F::Status {
    let error = match catch_unwind(AssertUnwindSafe(body)) {
        Ok(Ok(_)) => return F::SUCCESS,
        Ok(Err(error)) => error,
        Err(_) => Error::new(Kind::Unknown, "zepi panicked; its message is on stderr"),
    };
    F::status(remember(name, error))
}

#[cold]
fn remember(name: &str, error: Error) -> Kind {
    let text = format!("{name}: {error}");
    tracing::debug!(target: "zepi::api", "{text}");
    let text = CString::new(text.replace('\0', "\\0")).unwrap_or_default();
    let kind = error.reported_kind();
    // While a thread ends there is nowhere left to keep it.
    _ = LAST_ERROR.try_with(|last| last.replace(Some((kind, text))));
    kind
}

/// The whole of an entry point that is not built.
pub fn refuse<F: FrontEnd>(name: &'static str) -> F::Status {
    let refusal = || {
        guard::<F, ()>(name, || {
            Err(Error::new(Kind::Unsupported, "zepi does not support this"))
        })
    };
    crate::logged::<F>(name, &refusal, &|_| Vec::new())
}

/// This thread's last error, or success and no text. The text stays valid until its next.
pub fn last_error<F: FrontEnd>() -> (F::Status, *const c_char) {
    let last = LAST_ERROR.try_with(|last| {
        (last.borrow().as_ref()).map(|(kind, text)| (F::status(*kind), text.as_ptr()))
    });
    // Static destructors run after the main thread's storage is gone. Success here would make the
    // PI runtime take their failed call for a warning.
    let lost = c"zepi keeps no error text while a thread ends; ZEPI_LOG=debug prints it";
    last.unwrap_or(Some((F::status(Kind::Unknown), lost.as_ptr())))
        .unwrap_or((F::SUCCESS, c"".as_ptr()))
}
