//! Turns a Rust function into a C entry point.
//!
//! A shim applies the test controls, converts the arguments, catches a panic, and reports an error.
//! Its C signature is that of the table slot that it fills, so the compiler checks each function
//! against the generated declarations.

use std::cell::RefCell;
use std::ffi::{CStr, CString, c_char};
use std::panic::{AssertUnwindSafe, catch_unwind};

use level_zero_sys::*;

use super::argument::FromC;
use crate::error::{Error, Result, failure};
use crate::{check, control};

/// A type that stands for one entry point's C name.
pub trait Named {
    const NAME: &CStr;
    /// Which of the handles and pointers among the arguments goes into the journal.
    const JOURNALED: usize;
}

/// The type of a table slot that `Body`, which takes `Arguments`, can fill.
pub trait Slot<Body, Arguments> {
    fn shim<N: Named>(body: Body) -> Self;
}

/// The shim for `$body` under the C name `$name`, as whichever slot type is expected.
macro_rules! shim {
    ($name:ident, $body:path $(, journal $position:literal)?) => {{
        struct Name;
        impl $crate::api::shim::Named for Name {
            const NAME: &std::ffi::CStr =
                $crate::api::shim::c_name(concat!(stringify!($name), "\0"));
            const JOURNALED: usize = 0 $(+ $position)?;
        }
        $crate::api::shim::Slot::shim::<Name>($body)
    }};
}
pub(super) use shim;

pub const fn c_name(name: &str) -> &CStr {
    match CStr::from_bytes_with_nul(name.as_bytes()) {
        Ok(name) => name,
        Err(_) => panic!("a name ends with its only NUL"),
    }
}

/// An argument as the journal shows it: a handle or pointer as it is, and a number as zero.
pub trait Journaled: Copy {
    fn word(self) -> u64 {
        0
    }
}

impl<T> Journaled for *mut T {
    fn word(self) -> u64 {
        self as u64
    }
}

impl<T> Journaled for *const T {
    fn word(self) -> u64 {
        self as u64
    }
}

impl Journaled for u32 {}
impl Journaled for u64 {}
impl Journaled for usize {}
impl Journaled for ze_memory_advice_t {}
impl Journaled for ze_memory_access_attribute_t {}
impl Journaled for ze_ipc_mem_handle_t {}
impl Journaled for zes_uuid_t {}
impl Journaled for ze_group_count_t {}
impl Journaled for ze_group_size_t {}

macro_rules! slots {
    ($(($($value:ident: $raw:ident => $argument:ident),+))*) => {$(
        impl<Body, $($raw: Journaled, $argument: FromC<$raw>),+> Slot<Body, ($($argument,)+)>
            for Option<unsafe extern "C" fn($($raw),+) -> ze_result_t>
        where
            Body: Fn($($argument),+) -> Result + Copy,
        {
            fn shim<N: Named>(_: Body) -> Self {
                #[inline(never)]
                unsafe extern "C" fn run<N: Named, Body, $($raw, $argument: FromC<$raw>),+>(
                    $($value: $raw),+
                ) -> ze_result_t
                where
                    Body: Fn($($argument),+) -> Result + Copy,
                {
                    const { assert!(size_of::<Body>() == 0) };
                    // SAFETY: `Body` has no size and is `Copy`, and `Slot::shim` was given one.
                    let body: Body = unsafe { std::mem::zeroed() };
                    // SAFETY: these are the call's own arguments, and the body returns within it.
                    guard(N::NAME, || unsafe { body($($argument::from_c($value)?),+) })
                }

                unsafe extern "C" fn shim<N: Named, Body, $($raw, $argument),+>(
                    $($value: $raw),+
                ) -> ze_result_t
                where
                    $($raw: Journaled, $argument: FromC<$raw>,)+
                    Body: Fn($($argument),+) -> Result + Copy,
                {
                    let run = run::<N, Body, $($raw, $argument),+>;
                    // SAFETY: the arguments are passed on as they came.
                    unsafe {
                        if !control::is_hooked() {
                            return run($($value),+);
                        }
                        let handle = [$($value.word()),+][N::JOURNALED];
                        hooked(N::NAME, handle, move || run($($value),+))
                    }
                }
                Some(shim::<N, Body, $($raw, $argument),+>)
            }
        }
    )*};
}

/// Calls [`slots`] for each tail of the list.
macro_rules! every_arity {
    () => {};
    ($value:ident $raw:ident $argument:ident $($values:ident $raws:ident $arguments:ident)*) => {
        slots!(($value: $raw => $argument $(, $values: $raws => $arguments)*));
        every_arity!($($values $raws $arguments)*);
    };
}

every_arity!(a Ra A b Rb B c Rc C d Rd D e Re E f Rf F g Rg G h Rh H i Ri I j Rj J k Rk K l Rl L);

/// Makes a call under the test controls.
#[cold]
#[inline(never)]
fn hooked(name: &'static CStr, handle: u64, run: impl FnOnce() -> ze_result_t) -> ze_result_t {
    let result = control::injected_fault(name).unwrap_or_else(run);
    control::record_call(name, handle, result);
    result
}

/// Turns a body's outcome, or its panic, into a result.
#[inline(always)]
fn guard(name: &CStr, body: impl FnOnce() -> Result) -> ze_result_t {
    match catch_unwind(AssertUnwindSafe(body)) {
        Ok(Ok(())) => ZE_RESULT_SUCCESS,
        Ok(Err(error)) => report(name, error),
        Err(_) => report(
            name,
            failure!(ZE_RESULT_ERROR_UNKNOWN, "the driver panicked"),
        ),
    }
}

thread_local! {
    static LAST_ERROR: RefCell<CString> = RefCell::default();
}

#[cold]
fn report(function: &CStr, error: Error) -> ze_result_t {
    let Some(detail) = &error.detail else {
        return error.code();
    };
    let function = function.to_string_lossy();
    check::report(&function, detail);
    let text = format!("{function}: {}", detail.text);
    // A thread that is ending has nowhere to keep the text.
    let _ = LAST_ERROR.try_with(|last| last.replace(CString::new(text).unwrap_or_default()));
    error.code()
}

/// Describes this thread's last error, until its next one.
pub fn last_error() -> *const c_char {
    LAST_ERROR
        .try_with(|last| last.borrow().as_ptr())
        .unwrap_or(c"".as_ptr())
}
