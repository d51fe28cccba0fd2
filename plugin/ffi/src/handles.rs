//! Converts handles to objects and back. A handle that is stale, of another type or not from zepi
//! is an error.

use std::marker::PhantomData;

use zepi_core::*;

use crate::args::{Arg, Array, Out};
use crate::front_end::FrontEnd;

/// An object that callers have handles to.
pub trait HandleType: Object {
    /// The error for an invalid handle of this type.
    const INVALID: ErrorKind;

    /// Runs when the external reference count reaches zero. Commands may still retain the object.
    fn on_last_release(_this: &Ref<Self>) {}
}

macro_rules! handle_types {
    ($($type:ty: $kind:ident $(, $on_last_release:path)?;)*) => {$(
        impl HandleType for $type {
            const INVALID: ErrorKind = ErrorKind::$kind;

            $(#[inline]
            fn on_last_release(this: &Ref<Self>) {
                $on_last_release(this)
            })?
        }
    )*};
}

handle_types! {
    Platform: InvalidPlatform;
    Device: InvalidDevice;
    Context: InvalidContext, Context::on_last_release;
    Queue: InvalidQueue, Queue::on_last_release;
    Event: InvalidEvent, Event::on_last_release;
    Memory: InvalidMemory, Memory::on_last_release;
    Sampler: InvalidSampler, Sampler::on_last_release;
    Program: InvalidProgram, Program::on_last_release;
    Kernel: InvalidKernel, Kernel::on_last_release;
    CommandBuffer: InvalidCommandBuffer, CommandBuffer::on_last_release;
    RecordedCommand: InvalidRecordedCommand;
    Graph: InvalidGraph, Graph::on_last_release;
    ExecutableGraph: InvalidGraph, ExecutableGraph::on_last_release;
    ExternalMemory: InvalidMemory;
    ExternalSemaphore: InvalidValue, ExternalSemaphore::on_last_release;
    UsmPool: InvalidValue;
    PhysicalMemory: InvalidMemory;
}

/// A front end's C type for `T`: its handles are `*mut Opaque`.
pub trait HandleOf<T>: FrontEnd {
    type Opaque;
}

#[macro_export]
macro_rules! handles_of {
    ($front:ty, $($type:ty: $opaque:ty,)*) => {$(
        impl $crate::HandleOf<$type> for $front {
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
    pub fn address(&self) -> usize {
        self.0
    }

    pub fn of(object: &Ref<T>) -> Self {
        Self::new(object.handle())
    }

    #[inline]
    pub fn get(&self) -> Result<Ref<T>> {
        Ref::from_handle(self.0).ok_or_else(|| invalid::<T>(self.0))
    }

    /// Returns the object if the caller has a reference to it. This changes no count.
    #[inline(always)]
    pub fn borrow(&self) -> Option<Borrowed<T>> {
        // SAFETY: the interface requires a caller to keep its reference to an object during a call
        // on it.
        unsafe { Borrowed::from_handle(self.0) }
    }
}

impl<F: HandleOf<T>, T: HandleType> Arg<F> for Handle<T> {
    type Raw = *mut F::Opaque;

    #[inline]
    unsafe fn convert(raw: Self::Raw, _: &str) -> Result<Self> {
        if F::NULL_HANDLE.is_some() && raw.is_null() {
            return Err(bad_argument::<F, T>(0));
        }
        Ok(Self::new(raw as usize))
    }
}

impl<F: HandleOf<T>, T: HandleType> Arg<F> for Ref<T> {
    type Raw = *mut F::Opaque;

    #[inline]
    unsafe fn convert(raw: Self::Raw, _: &str) -> Result<Self> {
        Ref::from_handle(raw as usize).ok_or_else(|| bad_argument::<F, T>(raw as usize))
    }
}

/// Borrowing saves two atomic operations compared with a `Ref`. It is for the entry points that are
/// called at every launch. They refuse an object that the caller has released.
impl<F: HandleOf<T>, T: HandleType> Arg<F> for Borrowed<T> {
    type Raw = *mut F::Opaque;

    #[inline]
    unsafe fn convert(raw: Self::Raw, _: &str) -> Result<Self> {
        // SAFETY: the interface requires a caller to keep its reference to an object during a call
        // on it.
        unsafe { Borrowed::from_handle(raw as usize) }
            .ok_or_else(|| bad_argument::<F, T>(raw as usize))
    }
}

impl<F: HandleOf<T>, T: HandleType> Array<F> for Vec<Ref<T>> {
    type Raw = *const *mut F::Opaque;

    unsafe fn convert(raw: Self::Raw, length: usize, name: &str) -> Result<Self> {
        // SAFETY: the caller's promise.
        let handles = unsafe { <&[_] as Array<F>>::convert(raw, length, name) }?;
        handles
            .iter()
            .map(|handle| Handle::new(*handle as usize).get())
            .collect()
    }
}

impl<Opaque> Out<*mut Opaque> {
    /// Returns a new object to the caller, with an external reference count of one.
    #[inline]
    pub fn put_new<T: HandleType>(self, object: Ref<T>) -> Result<()> {
        self.put(object.into_handle() as _)
    }
}

#[inline(always)]
pub fn retain<T: HandleType>(Handle(handle, _): Handle<T>) -> Result<()> {
    #[cold]
    fn refuse<T: HandleType>(handle: usize, error: RetainError) -> Error {
        match error {
            RetainError::NoSuchObject => invalid::<T>(handle),
            RetainError::TooManyReferences => {
                error!(
                    InvalidOperation,
                    "the {} is retained too many times",
                    T::NAME
                )
            }
        }
    }
    Ref::<T>::retain(handle).map_err(|error| refuse::<T>(handle, error))
}

#[inline(always)]
pub fn release<T: HandleType>(Handle(handle, _): Handle<T>) -> Result<()> {
    #[cold]
    fn refuse<T: HandleType>(handle: usize, error: ReleaseError) -> Error {
        let name = T::NAME;
        let text = format!("the {name} {handle:#x} is released more often than retained");
        let error = match error {
            ReleaseError::NoSuchObject => invalid::<T>(handle),
            ReleaseError::OverReleased => Error::new(T::INVALID, text),
        };
        diagnostics::refused(diagnostics::Rule::DoubleRelease, error)
    }
    let last = Ref::<T>::release(handle).map_err(|error| refuse::<T>(handle, error))?;
    last.inspect(T::on_last_release);
    Ok(())
}
