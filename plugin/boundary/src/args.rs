//! From C arguments to Rust values. A null that the interface forbids is an error here.

use std::ffi::{CStr, c_char, c_void};
use std::fmt::Debug;
use std::ptr::NonNull;

use zepi_core::{Address, Error, Result, ensure, error, limits};

/// A value made from one C argument of front end `F`.
pub trait Arg<F>: Sized {
    type Abi: Copy + Debug;

    /// # Safety
    /// A pointer is null or as the C interface describes it, for as long as the value is used.
    unsafe fn convert(abi: Self::Abi, name: &str) -> Result<Self>;

    /// For the log, after the call.
    ///
    /// # Safety
    /// As for `convert`.
    unsafe fn describe(abi: Self::Abi, _succeeded: bool) -> String {
        format!("{abi:?}")
    }
}

/// A value made from a pointer and a length.
pub trait Array<F>: Sized {
    type Abi: Copy + Debug;

    /// # Safety
    /// The pointer is null or good for `length` items, for as long as the value is used.
    unsafe fn convert(abi: Self::Abi, length: usize, name: &str) -> Result<Self>;
}

/// A value made from three consecutive C arguments.
pub trait Triple<F>: Sized {
    type A: Copy + Debug;
    type B: Copy + Debug;
    type C: Copy + Debug;

    /// # Safety
    /// As for [`Arg::convert`].
    unsafe fn convert(a: Self::A, b: Self::B, c: Self::C) -> Result<Self>;

    /// # Safety
    /// As for [`Arg::describe`].
    unsafe fn describe(a: Self::A, b: Self::B, c: Self::C, _succeeded: bool) -> String {
        format!("{:?}", (a, b, c))
    }
}

#[cold]
fn null(name: &str) -> Error {
    error!(NullPointer, "{name} is null")
}

/// A pointer that may be null.
pub trait Nullable {
    fn is_null(&self) -> bool;
}

impl<T> Nullable for *const T {
    fn is_null(&self) -> bool {
        <*const T>::is_null(*self)
    }
}

impl Nullable for usize {
    fn is_null(&self) -> bool {
        *self == 0
    }
}

impl<T> Nullable for *mut T {
    fn is_null(&self) -> bool {
        <*mut T>::is_null(*self)
    }
}

impl<F, T: Arg<F, Abi: Nullable>> Arg<F> for Option<T> {
    type Abi = T::Abi;

    #[inline]
    unsafe fn convert(abi: T::Abi, name: &str) -> Result<Self> {
        // SAFETY: the caller's promise.
        (!abi.is_null())
            .then(|| unsafe { T::convert(abi, name) })
            .transpose()
    }

    unsafe fn describe(abi: T::Abi, succeeded: bool) -> String {
        // SAFETY: the caller's promise.
        unsafe { T::describe(abi, succeeded) }
    }
}

impl<F, T: Array<F, Abi: Nullable>> Array<F> for Option<T> {
    type Abi = T::Abi;

    #[inline]
    unsafe fn convert(abi: T::Abi, length: usize, name: &str) -> Result<Self> {
        // SAFETY: the caller's promise.
        (!abi.is_null())
            .then(|| unsafe { T::convert(abi, length, name) })
            .transpose()
    }
}

impl<F, T> Arg<F> for &T {
    type Abi = *const T;

    #[inline]
    unsafe fn convert(abi: *const T, name: &str) -> Result<Self> {
        // SAFETY: the caller's promise.
        unsafe { abi.as_ref() }.ok_or_else(|| null(name))
    }
}

impl<F> Arg<F> for &CStr {
    type Abi = *const c_char;

    unsafe fn convert(abi: *const c_char, name: &str) -> Result<Self> {
        // SAFETY: the caller's promise.
        (!abi.is_null())
            .then(|| unsafe { CStr::from_ptr(abi) })
            .ok_or_else(|| null(name))
    }

    unsafe fn describe(abi: *const c_char, _: bool) -> String {
        if abi.is_null() {
            return format!("{abi:?}");
        }
        // SAFETY: the caller's promise.
        format!("{:?}", unsafe { CStr::from_ptr(abi) })
    }
}

/// An input that C declares without `const`.
pub struct In<T>(pub T);

impl<F, T: Copy> Arg<F> for In<T> {
    type Abi = *mut T;

    unsafe fn convert(abi: *mut T, name: &str) -> Result<Self> {
        // SAFETY: the caller's promise.
        unsafe { abi.as_ref() }
            .copied()
            .map(Self)
            .ok_or_else(|| null(name))
    }
}

/// Where a result goes.
pub struct Out<T>(NonNull<T>);

impl<T> Out<T> {
    #[inline]
    pub fn write(self, value: T) {
        // SAFETY: promised at conversion.
        unsafe { self.0.write(value) }
    }
}

impl<Opaque> Out<*mut Opaque> {
    #[inline]
    pub(crate) fn untyped(self) -> Out<*mut ()> {
        Out(self.0.cast())
    }
}

impl<F, T: Copy + Debug> Arg<F> for Out<T> {
    type Abi = *mut T;

    #[inline]
    unsafe fn convert(abi: *mut T, name: &str) -> Result<Self> {
        NonNull::new(abi).map(Self).ok_or_else(|| null(name))
    }

    unsafe fn describe(abi: *mut T, succeeded: bool) -> String {
        if !succeeded || abi.is_null() {
            return format!("{abi:?}");
        }
        // SAFETY: the caller's promise; a call that succeeds has written its outputs.
        format!("[{:?}]", unsafe { *abi })
    }
}

/// Memory that a device will read.
pub struct Source(pub Address);

impl<F> Arg<F> for Source {
    type Abi = *const c_void;

    unsafe fn convert(abi: *const c_void, name: &str) -> Result<Self> {
        // SAFETY: the interface has the caller keep such memory until its commands end.
        (!abi.is_null())
            .then(|| Self(unsafe { Address::new(abi) }))
            .ok_or_else(|| null(name))
    }
}

/// Memory that a device will write.
pub struct Target(pub Address);

impl<F> Arg<F> for Target {
    type Abi = *mut c_void;

    unsafe fn convert(abi: *mut c_void, name: &str) -> Result<Self> {
        // SAFETY: the caller's promise.
        Ok(Self(unsafe { <Source as Arg<F>>::convert(abi, name) }?.0))
    }
}

/// # Safety
/// As for [`Array::convert`].
#[inline]
unsafe fn slice<'a, T>(start: *const T, length: usize, name: &str) -> Result<&'a [T]> {
    if length == 0 {
        return Ok(&[]);
    }
    if start.is_null() {
        return Err(null(name));
    }
    ensure!(
        length <= isize::MAX as usize / size_of::<T>(),
        InvalidValue,
        "{name} cannot be {length} long"
    );
    // SAFETY: the caller's promise.
    Ok(unsafe { std::slice::from_raw_parts(start, length) })
}

impl<F, T> Array<F> for &[T] {
    type Abi = *const T;

    #[inline]
    unsafe fn convert(abi: *const T, length: usize, name: &str) -> Result<Self> {
        if length == 0 {
            return Ok(&[]);
        }
        limits::LIST_ITEMS.check(length)?;
        // SAFETY: the caller's promise.
        unsafe { slice(abi, length, name) }
    }
}

/// Bytes that the host reads during the call.
pub struct Bytes<'a>(pub &'a [u8]);

impl<F> Array<F> for Bytes<'_> {
    type Abi = *const c_void;

    #[inline]
    unsafe fn convert(abi: *const c_void, length: usize, name: &str) -> Result<Self> {
        // SAFETY: the caller's promise.
        unsafe { slice(abi.cast(), length, name) }.map(Self)
    }
}

/// A list of keys and values that ends at a zero key. Null is the empty list.
pub struct Pairs<P>(pub Vec<(u64, u64)>, std::marker::PhantomData<P>);

macro_rules! pairs {
    ($($pointer:ty),*) => {$(
        impl<F> Arg<F> for Pairs<$pointer> {
            type Abi = $pointer;

            #[inline]
            unsafe fn convert(abi: $pointer, _: &str) -> Result<Self> {
                if abi.is_null() {
                    return Ok(Self(Vec::new(), Default::default()));
                }
                // SAFETY: the caller's promise; nothing after the zero key is read.
                let word = |index: usize| unsafe { *abi.add(index) } as u64;
                let starts = (0..).step_by(2).take_while(|index| word(*index) != 0);
                let pairs = starts.take(limits::PROPERTIES.0 + 1).map(|index| (word(index), word(index + 1)));
                let pairs: Vec<_> = pairs.collect();
                limits::PROPERTIES.check(pairs.len())?;
                Ok(Self(pairs, Default::default()))
            }
        }
    )*};
}

pairs!(*const u64, *mut u64, *const isize);
