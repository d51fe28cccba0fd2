//! Handles as arguments and results. One that is stale, foreign or of another type is an error.

use std::marker::PhantomData;

use zepi_core::*;

use crate::{Arg, Array, FrontEnd, Out};

/// An object that callers have handles to.
pub trait HandleType: Object {
    /// The error for a bad one.
    const INVALID: Kind;
}

macro_rules! handle_types {
    ($($type:ty: $kind:ident,)*) => {$(
        impl HandleType for $type {
            const INVALID: Kind = Kind::$kind;
        }
    )*};
}

handle_types! {
    Platform: InvalidPlatform,
    Device: InvalidDevice,
    Context: InvalidContext,
    Queue: InvalidQueue,
    Event: InvalidEvent,
    Memory: InvalidMemory,
    Sampler: InvalidSampler,
    Program: InvalidProgram,
    Kernel: InvalidKernel,
    CommandBuffer: InvalidCommandBuffer,
    RecordedCommand: InvalidRecordedCommand,
    UsmPool: InvalidValue,
    PhysicalMemory: InvalidMemory,
}

/// A front end's C type for `T`: its handles are `*mut Opaque`.
pub trait Exposes<T>: FrontEnd {
    type Opaque;
}

#[macro_export]
macro_rules! exposes {
    ($front:ty, $($type:ty: $opaque:ty,)*) => {$(
        impl $crate::Exposes<$type> for $front {
            type Opaque = $opaque;
        }
    )*};
}

#[cold]
fn bad_argument<F: FrontEnd, T: HandleType>(handle: usize) -> Error {
    let null = F::NULL_HANDLE.filter(|_| handle == 0);
    invalid::<T>(handle).with_kind(null.unwrap_or(T::INVALID))
}

#[cold]
fn invalid<T: HandleType>(handle: usize) -> Error {
    Error::new(
        T::INVALID,
        format_args!("{handle:#x} is no live {}", T::NAME),
    )
}

/// A handle that is not looked up yet.
pub struct Handle<T>(usize, PhantomData<T>);

impl<T: HandleType> Handle<T> {
    #[inline]
    pub fn new(address: usize) -> Self {
        Self(address, PhantomData)
    }

    #[inline]
    pub fn get(&self) -> Result<Ref<T>> {
        Ref::from_handle(self.0).ok_or_else(|| invalid::<T>(self.0))
    }
}

impl<F: Exposes<T>, T: HandleType> Arg<F> for Handle<T> {
    type Abi = *mut F::Opaque;

    #[inline]
    unsafe fn convert(abi: Self::Abi, _: &str) -> Result<Self> {
        if F::NULL_HANDLE.is_some() && abi.is_null() {
            return Err(bad_argument::<F, T>(0));
        }
        Ok(Self::new(abi as usize))
    }
}

impl<F: Exposes<T>, T: HandleType> Arg<F> for Ref<T> {
    type Abi = *mut F::Opaque;

    #[inline]
    unsafe fn convert(abi: Self::Abi, _: &str) -> Result<Self> {
        Ref::from_handle(abi as usize).ok_or_else(|| bad_argument::<F, T>(abi as usize))
    }
}

/// For the calls of the launch path, which neither wait nor run a callback.
impl<F: Exposes<T>, T: HandleType> Arg<F> for Lent<T> {
    type Abi = *mut F::Opaque;

    #[inline]
    unsafe fn convert(abi: Self::Abi, _: &str) -> Result<Self> {
        // SAFETY: the interface has a caller keep its count of an object through a call on it.
        unsafe { Lent::from_handle(abi as usize) }.ok_or_else(|| bad_argument::<F, T>(abi as usize))
    }
}

impl<F: Exposes<T>, T: HandleType> Array<F> for Vec<Ref<T>> {
    type Abi = *const *mut F::Opaque;

    unsafe fn convert(abi: Self::Abi, length: usize, name: &str) -> Result<Self> {
        // SAFETY: the caller's promise.
        let handles = unsafe { <&[_] as Array<F>>::convert(abi, length, name) }?;
        handles
            .iter()
            .map(|handle| Handle::new(*handle as usize).get())
            .collect()
    }
}

impl<Opaque> Out<*mut Opaque> {
    /// Hands a new object to the caller, with a count of one.
    #[inline]
    pub fn give<T: HandleType>(self, object: Ref<T>) {
        self.write(object.into_handle() as _);
    }
}

#[inline]
pub fn retain<T: HandleType>(object: &Ref<T>) -> Result<()> {
    ensure!(
        object.retain(),
        InvalidOperation,
        "the {} is retained too many times",
        T::NAME
    );
    Ok(())
}

#[inline]
pub fn release<T: HandleType>(Handle(handle, _): Handle<T>) -> Result<()> {
    let explain = |error| match error {
        ReleaseError::NoSuchObject => invalid::<T>(handle),
        ReleaseError::OverReleased => Error::new(
            T::INVALID,
            format_args!(
                "the {} {handle:#x} is released more often than retained",
                T::NAME
            ),
        ),
    };
    Ref::<T>::release(handle).map_err(|error| misuse::refused("double release", explain(error)))
}
