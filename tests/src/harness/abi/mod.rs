//! Wraps every entry point of PI and UR. A method makes the call that the loaded ABI has for its
//! purpose, and adds no checks of its own.

/// Calls an entry point with the signature that a module of [`calls`] gives it.
macro_rules! enter {
    ($module:ident::$name:ident($($argument:expr),*)) => {{
        // SAFETY: each method passes pointers that are null or cover what the call touches, for
        // as long as it does. Handles may be anything, since the front ends promise to check them.
        unsafe { $crate::harness::abi::calls::$module::$name($($argument),*) }
    }};
}

macro_rules! pi {
    ($name:ident($($argument:expr),* $(,)?)) => { enter!(pi::$name($($argument),*)) };
}

/// Calls an entry point that only 2026.2 has, or that is the same in both releases.
macro_rules! ur {
    ($name:ident($($argument:expr),* $(,)?)) => { enter!(ur_2026_2::$name($($argument),*)) };
}

macro_rules! ur_2025_3 {
    ($name:ident($($argument:expr),* $(,)?)) => { enter!(ur_2025_3::$name($($argument),*)) };
}

/// Makes the first call on PI and the second on UR.
macro_rules! call {
    ($pi:ident $pi_arguments:tt, $ur:ident $ur_arguments:tt $(,)?) => {
        match $crate::harness::current_abi() {
            $crate::harness::Abi::Pi => pi!($pi $pi_arguments),
            _ => ur!($ur $ur_arguments),
        }
    };
}

/// Calls an entry point whose last argument receives a new handle, and adds that to the owned list.
macro_rules! create {
    ($abi:ident! $name:ident($($argument:expr),* $(,)?)) => {{
        let mut out = 0usize;
        let result = $abi!($name($($argument,)* (&raw mut out).cast()));
        result.map(|()| $crate::harness::abi::handles::track(out))
    }};
    ($pi:ident $pi_arguments:tt, $ur:ident $ur_arguments:tt $(,)?) => {
        match $crate::harness::current_abi() {
            $crate::harness::Abi::Pi => create!(pi! $pi $pi_arguments),
            _ => create!(ur! $ur $ur_arguments),
        }
    };
}

/// A UR struct with its `stype`, and zeros in the fields that are not given.
macro_rules! desc {
    ($stype:ident, $type:ident { $($field:ident $(: $value:expr)?),* $(,)? }) => {{
        let plain = $type { $($field $(: $value)?,)* ..Default::default() };
        $type { stype: $stype, ..plain }
    }};
}

pub mod constants;
pub mod pi;
pub mod ur;

mod arguments;
mod calls;
mod commands;
mod error;
mod events;
mod handles;
mod intercept;
mod invalid_calls;
mod memory;
mod native;
mod platform;
mod programs;
mod query;

use std::path::Path;

use super::{Abi, current_abi};

pub use arguments::Argument;
pub use calls::{call_with_zeros, entry_points, succeeded};
pub use commands::LaunchLoop;
pub use error::{Code, Error, Result};
pub use handles::*;
pub use intercept::retrying;
pub use invalid_calls::{InvalidCall, InvalidHandles, with_invalid_calls};
pub use memory::{ImageShape, Usm};
pub use native::{NativeQueue, Ownership};
pub use query::Query;

/// Opens the PI plugin at `path`, or the loader that opens the UR adapter.
pub(super) fn load(abi: Abi, path: &Path) {
    abi.choose();
    match abi {
        Abi::Pi => pi::load(path),
        _ => ur::load(path),
    }
}

pub fn initialise() -> Result<()> {
    match current_abi() {
        Abi::Pi => pi::initialise_as(c"15.47").map(drop),
        _ => ur::initialise(),
    }
}

pub fn tear_down() -> Result<()> {
    match current_abi() {
        Abi::Pi => pi::tear_down(),
        _ => ur::tear_down(),
    }
}

/// This thread's last-error text.
pub fn last_error() -> String {
    let text = match current_abi() {
        Abi::Pi => pi::last_error(),
        _ => ur::last_error(),
    };
    // SAFETY: the front end keeps the string until this thread's next error.
    unsafe { string(text) }
}

/// # Safety
///
/// `text` must be null or a C string.
unsafe fn string(text: *const std::ffi::c_char) -> String {
    if text.is_null() {
        return String::new();
    }
    // SAFETY: the caller's promise.
    let text = unsafe { std::ffi::CStr::from_ptr(text) };
    text.to_string_lossy().into_owned()
}

/// The count and the pointer by which a call takes a list. An empty list is a null pointer.
fn list<T, Raw>(items: &[T]) -> (u32, *const Raw) {
    const { assert!(size_of::<T>() == size_of::<Raw>()) };
    match items {
        [] => (0, std::ptr::null()),
        _ => (items.len() as u32, items.as_ptr().cast()),
    }
}
