//! Turns a Rust function into a C entry point.
//!
//! A shim applies the test controls, converts the arguments, catches a panic, and reports an error.
//! Its C signature is that of the table slot that it fills, so the compiler checks each function
//! against the generated declarations.

use std::cell::RefCell;
use std::ffi::{CString, c_char};
use std::panic::{AssertUnwindSafe, catch_unwind};

use level_zero_sys::*;

use super::argument::{FromC, event_args};
use crate::control;
use crate::diagnostic::error::{Error, Result, failure};
use crate::diagnostic::report::report;
use crate::object::list::EventArgs;

/// A type that stands for one entry point's C name.
pub trait Named {
    const NAME: &str;
    /// The position of the argument that the call log shows.
    const LOGGED: usize;
}

/// The type of a table slot that `Body`, which takes `Arguments`, can fill.
pub trait EntryPoint<Body, Arguments> {
    fn shim<N: Named>(body: Body) -> Self;
}

/// The shim for `$body` under the C name `$name`, as whichever slot type is expected.
macro_rules! shim {
    ($name:ident, $body:path $(, log $position:literal)?) => {{
        struct Name;
        impl $crate::api::shim::Named for Name {
            const NAME: &str = stringify!($name);
            const LOGGED: usize = 0 $(+ $position)?;
        }
        $crate::api::shim::EntryPoint::shim::<Name>($body)
    }};
}
pub(super) use shim;

/// An argument as the call log shows it: a handle or pointer as it is, and anything else as zero.
pub trait Logged: Copy {
    fn word(self) -> u64 {
        0
    }
}

impl<T> Logged for *mut T {
    fn word(self) -> u64 {
        self as u64
    }
}

impl<T> Logged for *const T {
    fn word(self) -> u64 {
        self as u64
    }
}

impl Logged for ze_host_function_callback_t {}
impl Logged for u32 {}
impl Logged for u64 {}
impl Logged for usize {}
impl Logged for ze_memory_advice_t {}
impl Logged for ze_memory_access_attribute_t {}
impl Logged for ze_ipc_mem_handle_t {}
impl Logged for zes_uuid_t {}
impl Logged for ze_group_count_t {}
impl Logged for ze_group_size_t {}

/// Implements [`EntryPoint`] for one number of arguments. With a part after the `;`, the last three
/// C arguments become one [`EventArgs`].
macro_rules! entry_point {
    (
        $($value:ident: $raw:ident => $argument:ident),+;
        $($events:ty: $($last:ident: $type:ty),+)?
    ) => {
        impl<Body, $($raw, $argument),+> EntryPoint<Body, (($($argument,)+), $($events,)?)>
            for Option<unsafe extern "C" fn($($raw),+ $($(, $type)+)?) -> ze_result_t>
        where
            $($raw: Logged, $argument: FromC<$raw>,)+
            Body: Fn($($argument),+ $(, $events)?) -> Result + Copy,
        {
            fn shim<N: Named>(_: Body) -> Self {
                unsafe extern "C" fn shim<N: Named, Body, $($raw, $argument),+>(
                    $($value: $raw),+ $($(, $last: $type)+)?
                ) -> ze_result_t
                where
                    $($raw: Logged, $argument: FromC<$raw>,)+
                    Body: Fn($($argument),+ $(, $events)?) -> Result + Copy,
                {
                    const { assert!(size_of::<Body>() == 0) };
                    // SAFETY: `Body` has no size and is `Copy`, and `shim` was given one. The
                    // arguments are the call's own, and the body returns within the call.
                    call(N::NAME, [$($value.word()),+][N::LOGGED], || unsafe {
                        let body: Body = std::mem::zeroed();
                        body($($argument::from_c($value)?),+ $(, event_args($($last),+)?)?)
                    })
                }
                Some(shim::<N, Body, $($raw, $argument),+>)
            }
        }
    };
}

/// Calls [`entry_point`] for each tail of the list.
macro_rules! every_arity {
    () => {};
    ($value:ident $raw:ident $argument:ident $($values:ident $raws:ident $arguments:ident)*) => {
        entry_point!($value: $raw => $argument $(, $values: $raws => $arguments)*;);
        entry_point!($value: $raw => $argument $(, $values: $raws => $arguments)*;
            EventArgs: signal: ze_event_handle_t, count: u32, waits: *mut ze_event_handle_t);
        every_arity!($($values $raws $arguments)*);
    };
}

every_arity!(a Ra A b Rb B c Rc C d Rd D e Re E f Rf F g Rg G h Rh H i Ri I);

/// Calls `body` under the test controls, and turns its outcome or its panic into a result.
fn call(name: &'static str, logged: u64, body: impl FnOnce() -> Result) -> ze_result_t {
    let is_hooked = control::is_hooked();
    let injected = is_hooked.then(|| control::injected_fault(name)).flatten();
    let result = injected.unwrap_or_else(|| match catch_unwind(AssertUnwindSafe(body)) {
        Ok(Ok(())) => ZE_RESULT_SUCCESS,
        Ok(Err(error)) => note_error(name, error),
        Err(_) => note_error(
            name,
            failure!(ZE_RESULT_ERROR_UNKNOWN, "the driver panicked"),
        ),
    });
    if is_hooked {
        control::record_call((name, logged, result));
    }
    result
}

thread_local! {
    static LAST_ERROR: RefCell<CString> = RefCell::default();
}

#[cold]
fn note_error(function: &str, error: Error) -> ze_result_t {
    if let Some(diagnostic) = &error.diagnostic {
        report(function, &error);
        let text = CString::new(format!("{function}: {}", diagnostic.text));
        // A thread that is ending has nowhere to keep the text.
        let _ = LAST_ERROR.try_with(|last| last.replace(text.unwrap_or_default()));
    }
    error.code
}

/// Describes this thread's last error, until its next one.
pub fn last_error() -> *const c_char {
    let text = LAST_ERROR.try_with(|last| last.borrow().as_ptr());
    text.unwrap_or(c"".as_ptr())
}
