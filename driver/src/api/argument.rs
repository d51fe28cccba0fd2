//! The types of the inputs of entry points, and the checks that many of them share.
//!
//! Only a shim can make these types, from what the C caller passed. The caller guarantees that a
//! pointer which is not null is valid for what the specification says, until the call returns.

use std::ffi::{CStr, c_char, c_void};

use std::slice;

use level_zero_sys::*;
use smallvec::SmallVec;

use crate::diagnostic::error::{Error, Result, fail, require, violation};
use crate::diagnostic::kind::ObjectKind;
use crate::driver::{self, Device, Driver};
use crate::handle::id::{bad_handle, index_of};
use crate::handle::table::{Boxed, MAX_OBJECTS, Object, Ref, Shared};
use crate::object::list::{Call, EventArgs};

/// Converts one argument of an entry point.
pub trait FromC<Raw>: Sized {
    /// # Safety
    /// `raw` is an argument of a call in progress, and the result does not outlive that call.
    unsafe fn from_c(raw: Raw) -> Result<Self>;
}

#[cold]
pub fn null() -> Error {
    violation!(NullPointer, "a required pointer is null")
}

/// Implements [`FromC`] with an expression that may read through the raw argument.
macro_rules! from_c {
    ($([$($generics:tt)*] $target:ty: |$raw:ident: $source:ty| $value:expr;)*) => {$(
        impl<$($generics)*> $crate::api::argument::FromC<$source> for $target {
            unsafe fn from_c($raw: $source) -> Result<Self> {
                // SAFETY: the C caller vouches for its pointers.
                #[allow(unused_unsafe)]
                unsafe { $value }
            }
        }
    )*};
}
pub(super) use from_c;

from_c! {
    [T] T: |raw: T| Ok(raw);
    [T] &T: |raw: *const T| raw.as_ref().ok_or_else(null);
    [T] Option<&T>: |raw: *const T| Ok(raw.as_ref());
    [] &CStr: |raw: *const c_char| text_at(raw).ok_or_else(null);
    [] Address: |raw: *const c_void| Ok(Address(raw as usize));
    [T] Address: |raw: *mut T| Ok(Address(raw as usize));
    [T] Array<T>: |raw: *const T| Ok(Array(raw));
    [T] Array<T>: |raw: *mut T| Ok(Array(raw));
    [R, T: Object<R>] Ref<T>: |raw: *mut R| T::table().get(raw as u64);
    [R, T: Object<R>] Option<Ref<T>>: |raw: *mut R| {
        if raw.is_null() { Ok(None) } else { T::table().get(raw as u64).map(Some) }
    };
    [] &'static Driver: |raw: ze_driver_handle_t| {
        permanent_index(ObjectKind::Driver, raw as u64, 1).and_then(|_| driver::get())
    };
    [] &'static Device: |raw: ze_device_handle_t| device_at(ObjectKind::Device, raw as u64);
    [] Option<&'static Device>: |raw: ze_device_handle_t| {
        if raw.is_null() { Ok(None) } else { device_at(ObjectKind::Device, raw as u64).map(Some) }
    };
}

impl<R, T: 'static> FromC<*mut R> for Shared<T>
where
    Boxed<T>: Object<R>,
{
    unsafe fn from_c(raw: *mut R) -> Result<Self> {
        Boxed::<T>::table().share(raw as u64)
    }
}

/// The index in a handle that [`ObjectKind::permanent`] made for one of `count` objects.
fn permanent_index(kind: ObjectKind, handle: u64, count: usize) -> Result<usize> {
    let index = Some(index_of(handle)).filter(|&it| it < count && kind.permanent(it) == handle);
    index.ok_or_else(|| bad_handle(kind, handle))
}

/// The device behind a handle of `kind`.
pub fn device_at(kind: ObjectKind, handle: u64) -> Result<&'static Device> {
    let devices = &driver::get()?.devices;
    Ok(&devices[permanent_index(kind, handle, devices.len())?])
}

/// # Safety
/// `text` is null, or a C string that outlives the result.
pub unsafe fn text_at<'a>(text: *const c_char) -> Option<&'a CStr> {
    // SAFETY: not null, so a C string.
    (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) })
}

/// # Safety
/// `first` is null, or points to `count` values that outlive the result.
pub unsafe fn slice_at<'a, T>(first: *const T, count: usize) -> Result<&'a [T]> {
    match count {
        0 => Ok(&[]),
        _ if first.is_null() => Err(null()),
        // SAFETY: not null, so `count` values.
        _ => Ok(unsafe { slice::from_raw_parts(first, count) }),
    }
}

/// A pointer that the call does not read through.
#[derive(Clone, Copy)]
pub struct Address(pub usize);

impl Address {
    /// Refuses a null.
    pub fn required(self) -> Result<usize> {
        require!(self.0 != 0, NullPointer, "a memory address is null");
        Ok(self.0)
    }
}

/// An input array, whose length another argument or an object gives. It may be null.
pub struct Array<T>(*const T);

impl<T> Array<T> {
    pub fn is_null(&self) -> bool {
        self.0.is_null()
    }

    /// # Safety
    /// `count` is the length that the specification gives this array.
    pub unsafe fn items(&self, count: usize) -> Result<&[T]> {
        check_count(count)?;
        // SAFETY: the C caller vouches for that many items.
        unsafe { slice_at(self.0, count) }
    }
}

impl Array<c_void> {
    /// `None` if the pointer is null.
    ///
    /// # Safety
    /// As for [`Array::items`].
    pub unsafe fn bytes(&self, size: usize) -> Option<&[u8]> {
        // SAFETY: the C caller vouches for that many bytes.
        (!self.is_null()).then(|| unsafe { slice::from_raw_parts(self.0.cast(), size) })
    }
}

impl<R> Array<*mut R> {
    /// Looks up each handle in the array.
    ///
    /// # Safety
    /// As for [`Array::items`].
    pub unsafe fn objects<T: FromC<*mut R> + 'static>(
        &self,
        count: u32,
    ) -> Result<SmallVec<[T; 8]>> {
        // SAFETY: as the caller promises. The handles are the C caller's, and `T` borrows nothing.
        unsafe {
            self.items(count as usize)?
                .iter()
                .map(|&it| T::from_c(it))
                .collect()
        }
    }
}

/// Converts the three arguments that end most appends.
///
/// # Safety
/// They are those arguments of a call in progress.
pub unsafe fn event_args(
    signal: ze_event_handle_t,
    count: u32,
    waits: *mut ze_event_handle_t,
) -> Result<EventArgs> {
    // SAFETY: as the caller promises.
    let (signal, waits) = unsafe { (FromC::from_c(signal)?, Array(waits).objects(count)?) };
    Ok(EventArgs {
        signal,
        waits,
        call: Call::Other,
    })
}

/// Refuses more items, in an array or a pool, than there can be objects of one kind.
pub fn check_count(count: usize) -> Result {
    if count > MAX_OBJECTS {
        fail!(
            ZE_RESULT_ERROR_INVALID_SIZE,
            "a count of {count} is over the limit of {MAX_OBJECTS}"
        );
    }
    Ok(())
}

/// Refuses flags other than `known`.
pub fn check_flags(flags: u32, known: u32) -> Result {
    let unknown = flags & !known;
    require!(
        unknown == 0,
        Value,
        ZE_RESULT_ERROR_INVALID_ENUMERATION,
        "the flags {unknown:#x} are unknown"
    );
    Ok(())
}

/// Refuses a value past the `last` of its enumeration.
pub fn check_enum(what: &str, value: u32, last: u32) -> Result {
    require!(
        value <= last,
        Value,
        ZE_RESULT_ERROR_INVALID_ENUMERATION,
        "{value} is no {what}"
    );
    Ok(())
}
