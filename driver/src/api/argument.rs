//! The types that entry points take. Only a shim makes them, from what the C caller passed.
//!
//! The caller vouches that a pointer which is not null is good for what the specification says, for
//! the length of the call. That is what makes the methods here safe.

use std::ffi::{CStr, c_char, c_void};
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::slice;

use level_zero_sys::*;

use crate::error::{Error, Result, failure, misuse, require};
use crate::handle::{Boxed, Id, Kind, MAX_OBJECTS, Object, Ref, Shared};
use crate::object::driver::{self, Device, Driver};
use crate::object::memory;

/// Converts one argument of an entry point.
pub trait FromC<Raw>: Sized {
    /// # Safety
    /// `raw` is an argument of a call in progress, and the result does not outlive that call.
    unsafe fn from_c(raw: Raw) -> Result<Self>;
}

#[cold]
pub fn null() -> Error {
    misuse!(
        NullPointer,
        ZE_RESULT_ERROR_INVALID_NULL_POINTER,
        "a required pointer is null"
    )
}

/// The error for an array that is too long, or else null.
#[cold]
#[inline(never)]
fn unreadable(count: usize) -> Error {
    check_count(count).err().unwrap_or_else(null)
}

/// Implements [`FromC`] with an expression that may read through the raw argument.
macro_rules! from_c {
    ($([$($generics:tt)*] $target:ty: |$raw:ident: $source:ty| $value:expr;)*) => {$(
        impl<$($generics)*> FromC<$source> for $target {
            #[inline]
            unsafe fn from_c($raw: $source) -> Result<Self> {
                // SAFETY: the C caller vouches for its pointers.
                #[allow(unused_unsafe)]
                unsafe { $value }
            }
        }
    )*};
}

from_c! {
    [T] T: |raw: T| Ok(raw);
    [T] &mut T: |raw: *mut T| raw.as_mut().ok_or_else(null);
    [T] Option<&mut T>: |raw: *mut T| Ok(raw.as_mut());
    [T] &T: |raw: *const T| raw.as_ref().ok_or_else(null);
    [T] Option<&T>: |raw: *const T| Ok(raw.as_ref());
    [] &CStr: |raw: *const c_char| text_at(raw).ok_or_else(null);
    [] Address: |raw: *const c_void| Ok(Address(raw as usize));
    [T] Address: |raw: *mut T| Ok(Address(raw as usize));
    [] Chain<'_>: |raw: *const c_void| Ok(Chain(raw.cast(), PhantomData));
    [] Count: |raw: u32| Ok(Count(raw as usize));
    [] Count: |raw: usize| Ok(Count(raw));
    [T] Array<T>: |raw: *const T| Ok(Array(raw.cast_mut()));
    [T] Array<T>: |raw: *mut T| Ok(Array(raw));
    [N] Capacity<'_, N>: |raw: *mut N| raw.as_mut().map(Capacity).ok_or_else(null);
    [T] Desc<'_, T>: |raw: *const T| raw.as_ref().map(Desc).ok_or_else(null);
    [T] Properties<'_, T>: |raw: *mut T| raw.as_mut().map(Properties).ok_or_else(null);
    [R, T: Object<R>] Ref<T>: |raw: *mut R| T::table().get(raw as u64);
    [R, T: Object<R>] Option<Ref<T>>: |raw: *mut R| {
        if raw.is_null() { Ok(None) } else { T::table().get(raw as u64).map(Some) }
    };
    [] &'static Driver: |raw: ze_driver_handle_t| {
        Kind::Driver.position(raw as u64, 1).and_then(|_| driver::get())
    };
    [] &'static Device: |raw: ze_device_handle_t| device_at(Kind::Device, raw as u64);
    [] Option<&'static Device>: |raw: ze_device_handle_t| {
        if raw.is_null() { Ok(None) } else { device_at(Kind::Device, raw as u64).map(Some) }
    };
}

impl<R, T: Send + Sync + 'static> FromC<*mut R> for Shared<T>
where
    Boxed<T>: Object<R>,
{
    unsafe fn from_c(raw: *mut R) -> Result<Self> {
        Boxed::<T>::table().share(raw as u64)
    }
}

/// The device behind a handle of `kind`.
pub fn device_at(kind: Kind, handle: u64) -> Result<&'static Device> {
    let devices = &driver::get()?.devices;
    Ok(&devices[kind.position(handle, devices.len())?])
}

impl Id {
    /// The handle as C knows it.
    pub fn raw<R>(self) -> *mut R {
        self.handle() as _
    }
}

/// # Safety
/// `text` is null, or a C string that outlives the result.
pub unsafe fn text_at<'a>(text: *const c_char) -> Option<&'a CStr> {
    // SAFETY: not null, so a C string.
    (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) })
}

/// # Safety
/// `first` is null, or points to `count` values that outlive the result.
#[inline]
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
        match self.0 {
            0 => Err(memory::null_address()),
            address => Ok(address),
        }
    }
}

/// The length that the caller gave for an [`Array`].
#[derive(Clone, Copy)]
pub struct Count(usize);

impl Count {
    pub fn get(self) -> usize {
        self.0
    }
}

/// An array whose length is another argument. It may be null.
pub struct Array<T>(*mut T);

impl<T> Array<T> {
    pub fn is_null(&self) -> bool {
        self.0.is_null()
    }

    /// For an array whose length the specification ties to an object, and no argument gives.
    #[inline]
    pub fn implied_items(&self, count: usize) -> Result<&[T]> {
        self.items(Count(count))
    }

    #[inline]
    pub fn items(&self, count: Count) -> Result<&[T]> {
        match count.0 {
            0 => Ok(&[]),
            count if self.0.is_null() || count > MAX_OBJECTS => Err(unreadable(count)),
            // SAFETY: the caller gave both the pointer and the count.
            count => Ok(unsafe { slice::from_raw_parts(self.0, count) }),
        }
    }
}

impl Array<c_void> {
    #[inline(always)]
    pub fn bytes_unless_null(&self, count: Count) -> Option<&[u8]> {
        // SAFETY: the caller gave both the pointer and the count.
        (!self.is_null()).then(|| unsafe { slice::from_raw_parts(self.0.cast(), count.0) })
    }

    #[inline]
    pub fn bytes(&self, count: Count) -> Result<&[u8]> {
        // SAFETY: the caller gave both the pointer and the count.
        unsafe { slice_at(self.0.cast(), count.0) }
    }
}

impl<R> Array<*mut R> {
    /// Looks up each handle.
    #[inline]
    pub fn objects<T: FromC<*mut R> + 'static>(
        &self,
        count: Count,
    ) -> Result<impl Iterator<Item = Result<T>>> {
        // SAFETY: the handles are the caller's, and what they convert to borrows nothing.
        Ok(self
            .items(count)?
            .iter()
            .map(|&handle| unsafe { T::from_c(handle) }))
    }
}

/// The room in an output [`Array`]. It returns how much was written, or how much there is.
pub struct Capacity<'a, N>(&'a mut N);

impl<N: Copy + TryFrom<usize> + Default> Capacity<'_, N>
where
    usize: TryFrom<N>,
{
    /// How many of `available` items to write, after telling the caller so.
    fn agree<T>(self, out: &Array<T>, available: usize) -> usize {
        let room = if out.is_null() {
            0
        } else {
            usize::try_from(*self.0).unwrap_or(0)
        };
        let reported = if room == 0 {
            available
        } else {
            room.min(available)
        };
        *self.0 = N::try_from(reported).unwrap_or_default();
        room.min(available)
    }

    /// For calls whose specification lets a caller pass a buffer without stating its size.
    pub fn or_assume(self, room: usize) -> Self {
        if usize::try_from(*self.0).is_ok_and(|stated| stated == 0) {
            *self.0 = N::try_from(room).unwrap_or_default();
        }
        self
    }

    /// Answers with as many of `items` as there is room for.
    pub fn reply<T: Copy>(self, out: Array<T>, items: &[T]) -> Result {
        for (index, item) in items[..self.agree(&out, items.len())].iter().enumerate() {
            // SAFETY: the index is below the room that the caller stated.
            unsafe { out.0.add(index).write(*item) };
        }
        Ok(())
    }

    /// Answers with one structure for each of `items`, filled in by `describe`.
    pub fn describe<T, I>(
        self,
        out: Array<T>,
        items: &[I],
        describe: impl Fn(&I, Properties<T>),
    ) -> Result {
        for (index, item) in items[..self.agree(&out, items.len())].iter().enumerate() {
            // SAFETY: the index is below the room that the caller stated.
            describe(item, Properties(unsafe { &mut *out.0.add(index) }));
        }
        Ok(())
    }

    /// Answers with as much of `text` as there is room for, and a terminator.
    pub fn reply_text(self, out: Array<c_char>, text: &str) -> Result {
        let count = self.agree(&out, text.len() + 1);
        if count > 0 {
            // SAFETY: the count is within the room that the caller stated.
            write_text(unsafe { slice::from_raw_parts_mut(out.0, count) }, text);
        }
        Ok(())
    }
}

/// Stores as much of `text` as fits, and a terminator.
pub fn write_text(place: &mut [c_char], text: &str) {
    let letters = text
        .bytes()
        .take(place.len() - 1)
        .chain(std::iter::repeat(0));
    place
        .iter_mut()
        .zip(letters)
        .for_each(|(place, letter)| *place = letter as c_char);
}

/// Refuses more items, in an array or a pool, than there can be objects of one kind.
pub fn check_count(count: usize) -> Result {
    if count > MAX_OBJECTS {
        return Err(failure!(
            ZE_RESULT_ERROR_INVALID_SIZE,
            "a count of {count} is over the limit of {MAX_OBJECTS}"
        ));
    }
    Ok(())
}

/// Refuses flags other than `known`.
pub fn check_flags(flags: u32, known: u32) -> Result {
    require!(
        flags & !known == 0,
        Value,
        ZE_RESULT_ERROR_INVALID_ENUMERATION,
        "the flags {:#x} are unknown",
        flags & !known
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

/// A structure that may be chained to another through `pNext`.
pub trait Extension {
    const TYPES: &[u32];
}

macro_rules! extensions {
    ($($structure:ty: $($tag:ident)|+,)*) => {$(
        impl Extension for $structure {
            const TYPES: &[u32] = &[$($tag.0),+];
        }
    )*};
}

extensions! {
    ze_command_list_append_launch_kernel_param_cooperative_desc_t:
        ZE_STRUCTURE_TYPE_COMMAND_LIST_APPEND_PARAM_COOPERATIVE_DESC,
    ze_device_cache_line_size_ext_t: ZE_STRUCTURE_TYPE_DEVICE_CACHELINE_SIZE_EXT,
    ze_device_ip_version_ext_t: ZE_STRUCTURE_TYPE_DEVICE_IP_VERSION_EXT,
    ze_device_memory_ext_properties_t: ZE_STRUCTURE_TYPE_DEVICE_MEMORY_EXT_PROPERTIES,
    ze_driver_memory_free_ext_properties_t: ZE_STRUCTURE_TYPE_DRIVER_MEMORY_FREE_EXT_PROPERTIES,
    ze_eu_count_ext_t: ZE_STRUCTURE_TYPE_EU_COUNT_EXT,
    ze_event_pool_counter_based_exp_desc_t: ZE_STRUCTURE_TYPE_COUNTER_BASED_EVENT_POOL_EXP_DESC,
    ze_kernel_max_group_size_properties_ext_t:
        ZE_STRUCTURE_TYPE_KERNEL_MAX_GROUP_SIZE_EXT_PROPERTIES,
    ze_kernel_preferred_group_size_properties_t:
        ZE_STRUCTURE_TYPE_KERNEL_PREFERRED_GROUP_SIZE_PROPERTIES,
    ze_module_program_exp_desc_t: ZE_STRUCTURE_TYPE_MODULE_PROGRAM_EXP_DESC,
    ze_relaxed_allocation_limits_exp_desc_t: ZE_STRUCTURE_TYPE_RELAXED_ALLOCATION_LIMITS_EXP_DESC
        | ZE_STRUCTURE_TYPE_RELAXED_ALLOCATION_LIMITS_EXT_DESC,
    zes_device_ext_properties_t: ZES_STRUCTURE_TYPE_DEVICE_EXT_PROPERTIES,
}

/// # Safety
/// `head`, and each structure in its chain, starts with `stype` and `pNext`.
unsafe fn find<E: Extension>(head: *const ze_base_desc_t) -> *mut E {
    // SAFETY: as the caller promises.
    unsafe {
        let mut next = (*head).pNext.cast::<ze_base_desc_t>();
        while !next.is_null() && !E::TYPES.contains(&(*next).stype.0) {
            next = (*next).pNext.cast();
        }
        next.cast_mut().cast()
    }
}

/// Input structures that are linked through `pNext`, and passed with no head. There may be none.
pub struct Chain<'a>(*const ze_base_desc_t, PhantomData<&'a ze_base_desc_t>);

/// One structure of a [`Chain`].
#[derive(Clone, Copy)]
pub struct Link<'a>(*const ze_base_desc_t, PhantomData<&'a ze_base_desc_t>);

impl<'a> Iterator for Chain<'a> {
    type Item = Link<'a>;

    #[inline]
    fn next(&mut self) -> Option<Link<'a>> {
        let link = Link(self.0, PhantomData);
        // SAFETY: the chain is the caller's.
        self.0 = unsafe { self.0.as_ref() }?.pNext.cast();
        Some(link)
    }
}

impl<'a> Link<'a> {
    pub fn stype(self) -> u32 {
        // SAFETY: the chain is the caller's, and a link is never null.
        unsafe { (*self.0).stype.0 }
    }

    pub fn cast<E: Extension>(self) -> Option<&'a E> {
        // SAFETY: each `stype` in the chain tells the truth.
        (E::TYPES.contains(&self.stype())).then(|| unsafe { &*self.0.cast() })
    }
}

/// An input structure that starts with `stype` and `pNext`.
pub struct Desc<'a, T>(&'a T);

impl<T> Desc<'_, T> {
    pub fn extension<E: Extension>(&self) -> Option<&E> {
        // SAFETY: the chain is the caller's, and each `stype` in it tells the truth.
        unsafe { find::<E>(std::ptr::from_ref(self.0).cast()).as_ref() }
    }
}

impl<T> Deref for Desc<'_, T> {
    type Target = T;
    fn deref(&self) -> &T {
        self.0
    }
}

/// An output structure that starts with `stype` and `pNext`.
pub struct Properties<'a, T>(&'a mut T);

impl<T> Properties<'_, T> {
    pub fn extension<E: Extension>(&mut self) -> Option<&mut E> {
        // SAFETY: the chain is the caller's, and each `stype` in it tells the truth.
        unsafe { find::<E>(std::ptr::from_ref(self.0).cast()).as_mut() }
    }
}

impl<T> Deref for Properties<'_, T> {
    type Target = T;
    fn deref(&self) -> &T {
        self.0
    }
}

impl<T> DerefMut for Properties<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        self.0
    }
}
