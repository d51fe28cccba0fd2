//! Turns errors and panics into status codes, and keeps each thread's last error.

use std::cell::RefCell;
use std::ffi::{CString, c_char};
use std::panic::{AssertUnwindSafe, catch_unwind};

use zepi_core::{Error, Kind, Result};

/// A C interface over the core.
pub trait FrontEnd {
    type Status: Copy + PartialEq;
    const SUCCESS: Self::Status;

    fn status(kind: Kind) -> Self::Status;

    /// The constant's name in C.
    fn status_name(status: Self::Status) -> &'static str;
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
    // While a thread ends there is nowhere left to keep it.
    _ = LAST_ERROR.try_with(|last| last.replace(Some((error.kind(), text))));
    error.kind()
}

/// This thread's last error. The text stays valid until its next.
pub fn last_error() -> Option<(Kind, *const c_char)> {
    LAST_ERROR
        .try_with(|last| {
            last.borrow()
                .as_ref()
                .map(|(kind, text)| (*kind, text.as_ptr()))
        })
        .ok()?
}
