//! Turns errors and panics into status codes, and keeps each thread's last error.

use std::any::Any;
use std::cell::RefCell;
use std::ffi::{CString, c_char};
use std::panic::{AssertUnwindSafe, catch_unwind};

use zepi_core::{Error, ErrorKind, Result};

use crate::front_end::FrontEnd;

thread_local!(static LAST_ERROR: RefCell<Option<(ErrorKind, CString)>> = const { RefCell::new(None) });

/// Runs an entry point's body, and returns its status.
#[inline(always)]
pub fn guard<F: FrontEnd, T>(name: &'static str, body: impl FnOnce() -> Result<T>) -> F::Status {
    match catch_unwind(AssertUnwindSafe(body)) {
        Ok(Ok(_)) => F::SUCCESS,
        Ok(Err(error)) => fail::<F>(error, name),
        Err(panic) => fail::<F>(panicked(panic), name),
    }
}

#[cold]
fn panicked(_: Box<dyn Any + Send>) -> Error {
    Error::new(
        ErrorKind::Unknown,
        "zepi panicked; its message is on stderr",
    )
}

/// Makes `error` the thread's last error, and returns its status.
#[cold]
fn fail<F: FrontEnd>(error: Error, name: &str) -> F::Status {
    let text = format!("{name}: {error}");
    tracing::debug!(target: "zepi::api", "{text}");
    let text = CString::new(text.replace('\0', "\\0")).unwrap_or_default();
    let kind = error.reported_kind();
    // This fails once the thread's local variables have been destroyed.
    _ = LAST_ERROR.try_with(|last| last.replace(Some((kind, text))));
    F::status(kind)
}

/// Returns this thread's last error, or success and no text. The text is valid until the next
/// error.
pub fn last_error<F: FrontEnd>() -> (F::Status, *const c_char) {
    let last = LAST_ERROR.try_with(|last| {
        (last.borrow().as_ref()).map(|(kind, text)| (F::status(*kind), text.as_ptr()))
    });
    // Static destructors run after the main thread's local variables are destroyed. Returning
    // success here would make the PI runtime treat their failed call as a warning.
    let lost = c"zepi keeps no error text while a thread ends; ZEPI_LOG=debug prints it";
    last.unwrap_or(Some((F::status(ErrorKind::Unknown), lost.as_ptr())))
        .unwrap_or((F::SUCCESS, c"".as_ptr()))
}
