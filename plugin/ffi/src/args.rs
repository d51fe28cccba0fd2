//! Converts C arguments into Rust values. A null that the interface forbids is an error here.

use std::ffi::{CStr, c_char, c_void};
use std::fmt::Debug;
use std::marker::PhantomData;
use std::ptr::NonNull;

use zepi_core::{Address, Error, Result, error, limits};

/// A value made from one C argument of front end `F`.
pub trait Arg<F>: Sized {
    type Raw: Copy + Debug;

    /// # Safety
    /// A pointer is null or as the C interface describes it, for as long as the value is used.
    unsafe fn convert(raw: Self::Raw, name: &str) -> Result<Self>;

    /// Returns the argument's text for the log, after the call.
    ///
    /// # Safety
    /// As for `convert`.
    unsafe fn describe(raw: Self::Raw, _succeeded: bool) -> String {
        format!("{raw:?}")
    }
}

/// A value made from a pointer and a length.
pub trait Array<F>: Sized {
    type Raw: Copy + Debug;

    /// # Safety
    /// The pointer is null or valid for `length` items, for as long as the value is used.
    unsafe fn convert(raw: Self::Raw, length: usize, name: &str) -> Result<Self>;
}

/// A value made from three consecutive C arguments.
pub trait ThreeArgs<F>: Sized {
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

#[cold]
fn too_long(name: &str, length: usize) -> Error {
    error!(InvalidValue, "{name} cannot be {length} long")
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

impl<F, T: Arg<F, Raw: Nullable>> Arg<F> for Option<T> {
    type Raw = T::Raw;

    #[inline]
    unsafe fn convert(raw: T::Raw, name: &str) -> Result<Self> {
        // SAFETY: the caller's promise.
        (!raw.is_null())
            .then(|| unsafe { T::convert(raw, name) })
            .transpose()
    }

    unsafe fn describe(raw: T::Raw, succeeded: bool) -> String {
        // SAFETY: the caller's promise.
        unsafe { T::describe(raw, succeeded) }
    }
}

impl<F, T: Array<F, Raw: Nullable>> Array<F> for Option<T> {
    type Raw = T::Raw;

    #[inline]
    unsafe fn convert(raw: T::Raw, length: usize, name: &str) -> Result<Self> {
        // SAFETY: the caller's promise.
        (!raw.is_null())
            .then(|| unsafe { T::convert(raw, length, name) })
            .transpose()
    }
}

impl<F, T> Arg<F> for &T {
    type Raw = *const T;

    #[inline]
    unsafe fn convert(raw: *const T, name: &str) -> Result<Self> {
        // SAFETY: the caller's promise.
        unsafe { raw.as_ref() }.ok_or_else(|| null(name))
    }
}

impl<F> Arg<F> for &CStr {
    type Raw = *const c_char;

    unsafe fn convert(raw: *const c_char, name: &str) -> Result<Self> {
        // SAFETY: the caller's promise.
        (!raw.is_null())
            .then(|| unsafe { CStr::from_ptr(raw) })
            .ok_or_else(|| null(name))
    }

    unsafe fn describe(raw: *const c_char, _: bool) -> String {
        if raw.is_null() {
            return format!("{raw:?}");
        }
        // SAFETY: the caller's promise.
        format!("{:?}", unsafe { CStr::from_ptr(raw) })
    }
}

/// An input that C declares without `const`.
pub struct In<T>(pub T);

impl<F, T: Copy> Arg<F> for In<T> {
    type Raw = *mut T;

    unsafe fn convert(raw: *mut T, name: &str) -> Result<Self> {
        // SAFETY: the caller's promise.
        unsafe { raw.as_ref() }
            .copied()
            .map(Self)
            .ok_or_else(|| null(name))
    }
}

/// A parameter that is passed unchanged. It is needed for a type whose name starts with a capital
/// letter, which `#[entry]` would otherwise convert.
pub struct Value<T>(pub T);

impl<F, T: Copy + Debug> Arg<F> for Value<T> {
    type Raw = T;

    unsafe fn convert(raw: T, _: &str) -> Result<Self> {
        Ok(Self(raw))
    }
}

/// A function of the caller's that takes one pointer.
pub struct Callback(pub unsafe extern "C" fn(*mut c_void));

impl Callback {
    /// # Safety
    /// The function may be called once with `data`, on any thread.
    pub unsafe fn with(self, data: *mut c_void) -> impl FnOnce() + Send {
        let data = Address::new(data);
        // SAFETY: the caller's promise.
        move || unsafe { self.0(data.as_ptr()) }
    }
}

impl<F> Arg<F> for Callback {
    type Raw = Option<unsafe extern "C" fn(*mut c_void)>;

    unsafe fn convert(raw: Self::Raw, name: &str) -> Result<Self> {
        raw.map(Self).ok_or_else(|| null(name))
    }
}

/// A boolean whose C type is `T`.
pub struct Flag<T>(pub bool, PhantomData<T>);

impl<F, T: Copy + Debug + Default + PartialEq> Arg<F> for Flag<T> {
    type Raw = T;

    #[inline]
    unsafe fn convert(raw: T, _: &str) -> Result<Self> {
        Ok(Self(raw != T::default(), PhantomData))
    }
}

/// An output parameter.
pub struct Out<T>(NonNull<T>);

impl<T> Out<T> {
    #[inline]
    pub fn write(self, value: T) {
        // SAFETY: the caller of `convert` promised that the pointer is valid.
        unsafe { self.0.write(value) }
    }

    /// # Safety
    /// The caller of the entry point has initialised the output.
    pub(crate) unsafe fn read(&self) -> T {
        // SAFETY: that promise, and that of the caller of `convert`.
        unsafe { self.0.read() }
    }

    /// Writes the result, as the last step of an entry point.
    #[inline]
    pub fn put(self, value: T) -> Result<()> {
        self.write(value);
        Ok(())
    }
}

impl<Opaque> Out<*mut Opaque> {
    #[inline]
    pub(crate) fn untyped(self) -> Out<*mut ()> {
        Out(self.0.cast())
    }
}

impl<F, T: Copy + Debug> Arg<F> for Out<T> {
    type Raw = *mut T;

    #[inline]
    unsafe fn convert(raw: *mut T, name: &str) -> Result<Self> {
        NonNull::new(raw).map(Self).ok_or_else(|| null(name))
    }

    unsafe fn describe(raw: *mut T, succeeded: bool) -> String {
        if !succeeded || raw.is_null() {
            return format!("{raw:?}");
        }
        // SAFETY: the caller's promise; a call that succeeds has written its outputs.
        format!("[{:?}]", unsafe { *raw })
    }
}

/// Memory that a device will read. The caller keeps it valid until its commands have completed.
pub struct SrcPtr(pub Address);

impl<F> Arg<F> for SrcPtr {
    type Raw = *const c_void;

    unsafe fn convert(raw: *const c_void, name: &str) -> Result<Self> {
        (!raw.is_null())
            .then(|| Self(Address::new(raw)))
            .ok_or_else(|| null(name))
    }
}

/// Memory that a device will write.
pub struct DstPtr(pub Address);

impl<F> Arg<F> for DstPtr {
    type Raw = *mut c_void;

    unsafe fn convert(raw: *mut c_void, name: &str) -> Result<Self> {
        // SAFETY: the caller's promise.
        Ok(Self(unsafe { <SrcPtr as Arg<F>>::convert(raw, name) }?.0))
    }
}

/// # Safety
/// As for [`Array::convert`].
#[inline(always)]
unsafe fn slice<'a, T>(start: *const T, length: usize, name: &str) -> Result<&'a [T]> {
    if length == 0 {
        return Ok(&[]);
    }
    if start.is_null() {
        return Err(null(name));
    }
    if length > isize::MAX as usize / size_of::<T>() {
        return Err(too_long(name, length));
    }
    // SAFETY: the caller's promise.
    Ok(unsafe { std::slice::from_raw_parts(start, length) })
}

impl<F, T> Array<F> for &[T] {
    type Raw = *const T;

    #[inline]
    unsafe fn convert(raw: *const T, length: usize, name: &str) -> Result<Self> {
        if length == 0 {
            return Ok(&[]);
        }
        limits::LIST_ITEMS.check(length)?;
        // SAFETY: the caller's promise.
        unsafe { slice(raw, length, name) }
    }
}

/// Bytes that the host reads during the call.
pub struct Bytes<'a>(pub &'a [u8]);

impl<F> Array<F> for Bytes<'_> {
    type Raw = *const c_void;

    #[inline]
    unsafe fn convert(raw: *const c_void, length: usize, name: &str) -> Result<Self> {
        // SAFETY: the caller's promise.
        unsafe { slice(raw.cast(), length, name) }.map(Self)
    }
}

/// A C list of keys and values that ends at a zero key. A null pointer is an empty list.
pub struct Pairs<P>(pub Vec<(u64, u64)>, PhantomData<P>);

macro_rules! pairs {
    ($($pointer:ty),*) => {$(
        impl<F> Arg<F> for Pairs<$pointer> {
            type Raw = $pointer;

            #[inline]
            unsafe fn convert(raw: $pointer, _: &str) -> Result<Self> {
                if raw.is_null() {
                    return Ok(Self(Vec::new(), Default::default()));
                }
                // SAFETY: the caller's promise; nothing after the zero key is read.
                let word = |index: usize| unsafe { *raw.add(index) } as u64;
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

/// Defines argument types that turn a C structure of three sizes into an array.
#[macro_export]
macro_rules! three_sizes {
    ($abi:ty; $($name:ident: $inner:ty = [$($field:ident),*];)*) => {$(
        pub struct $name(pub [usize; 3]);

        impl $crate::Arg<$abi> for $name {
            type Raw = <$inner as $crate::Arg<$abi>>::Raw;

            unsafe fn convert(raw: Self::Raw, name: &str) -> Result<Self> {
                // SAFETY: the caller's promise.
                let sizes = unsafe { <$inner as $crate::Arg<$abi>>::convert(raw, name) }?.0;
                Ok(Self([$(sizes.$field as usize),*]))
            }
        }
    )*};
}
