//! Handles that destroy themselves, and handles that come from outside.

use std::marker::PhantomData;
use std::ptr;
use std::sync::{Mutex, MutexGuard, PoisonError};

use level_zero_sys::*;

use crate::error::{Error, Result};
use crate::{exit, wrapping};

/// Who destroys a handle that comes from outside.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[repr(usize)] // Events are moved on the launch path, and whole words move fastest.
pub enum Ownership {
    Transferred,
    Borrowed,
}

/// A Level Zero handle that someone else made.
#[derive(Debug, Clone, Copy)]
pub struct Native {
    handle: usize,
    ownership: Ownership,
}

impl Native {
    /// # Safety
    /// `handle` is a live handle of the type that it will be adopted as. If it is borrowed, it
    /// stays live while it is used.
    pub unsafe fn new(handle: usize, ownership: Ownership) -> Self {
        Self { handle, ownership }
    }

    pub fn handle(&self) -> usize {
        self.handle
    }

    pub fn is_borrowed(&self) -> bool {
        self.ownership == Ownership::Borrowed
    }

    /// The same handle, for looking at before ownership is taken.
    pub fn borrowed(self) -> Self {
        Self {
            ownership: Ownership::Borrowed,
            ..self
        }
    }
}

pub(crate) trait Destroy {
    /// # Safety
    /// `handle` is live, and is not used again.
    unsafe fn destroy(handle: *mut Self) -> Result<()>;

    /// One for each type of handle; see [`exclusive`].
    fn lock() -> &'static Mutex<()>;
}

/// While the loader wraps handles, no object may be created beside the destruction of one of its
/// type. A build does not take this lock, since it may last for minutes.
fn exclusive<T: Destroy>() -> Option<MutexGuard<'static, ()>> {
    // In a forked child the lock's holder may be gone, and no call reaches the loader anyway.
    (wrapping::is_on() && !exit::is_forked())
        .then(|| T::lock().lock().unwrap_or_else(PoisonError::into_inner))
}

macro_rules! destroyed_by {
    ($($type:ty: $function:ident,)*) => {$(
        impl Destroy for $type {
            unsafe fn destroy(handle: *mut Self) -> Result<()> {
                // SAFETY: the caller's promise.
                unsafe { call!($function(handle)) }
            }

            fn lock() -> &'static Mutex<()> {
                static LOCK: Mutex<()> = Mutex::new(());
                &LOCK
            }
        }
    )*};
}

destroyed_by! {
    _ze_context_handle_t: zeContextDestroy,
    _ze_command_queue_handle_t: zeCommandQueueDestroy,
    _ze_command_list_handle_t: zeCommandListDestroy,
    _ze_fence_handle_t: zeFenceDestroy,
    _ze_event_pool_handle_t: zeEventPoolDestroy,
    _ze_event_handle_t: zeEventDestroy,
    _ze_image_handle_t: zeImageDestroy,
    _ze_sampler_handle_t: zeSamplerDestroy,
    _ze_module_handle_t: zeModuleDestroy,
    _ze_module_build_log_handle_t: zeModuleBuildLogDestroy,
    _ze_kernel_handle_t: zeKernelDestroy,
}

/// A copy of a handle, by which a command names an object. It keeps nothing alive, so the functions
/// that pass one to the driver are `unsafe`.
#[repr(transparent)]
pub struct Handle<T>(usize, PhantomData<fn() -> T>);

pub type EventHandle = Handle<_ze_event_handle_t>;
pub type ImageHandle = Handle<_ze_image_handle_t>;
pub type KernelHandle = Handle<_ze_kernel_handle_t>;
pub type ListHandle = Handle<_ze_command_list_handle_t>;

impl<T> Handle<T> {
    #[inline]
    pub(crate) fn raw(self) -> *mut T {
        self.0 as _
    }
}

impl<T> Clone for Handle<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Handle<T> {}

/// A live handle, destroyed on drop unless it is borrowed.
pub(crate) struct Owned<T: Destroy> {
    handle: *mut T,
    ownership: Ownership,
}

// SAFETY: Level Zero objects belong to no thread. The wrappers ask for `&mut` where a function
// may not be called from two threads at once.
unsafe impl<T: Destroy> Send for Owned<T> {}
// SAFETY: as above.
unsafe impl<T: Destroy> Sync for Owned<T> {}

impl<T: Destroy> Owned<T> {
    /// Runs a creating call. The output starts as null, since Intel's driver reads it on failure.
    pub fn create(make: impl FnOnce(*mut *mut T) -> Result<()>) -> Result<Self> {
        let mut handle = ptr::null_mut();
        let _exclusive = exclusive::<T>();
        make(&raw mut handle)?;
        Ok(Self {
            handle,
            ownership: Ownership::Transferred,
        })
    }

    /// Takes over a handle that a call may have left behind, whatever its result.
    pub fn left_by_call(handle: *mut T) -> Option<Self> {
        (!handle.is_null()).then(|| Self {
            handle,
            ownership: Ownership::Transferred,
        })
    }

    pub fn adopt(native: Native) -> Self {
        Self {
            handle: native.handle as *mut T,
            ownership: native.ownership,
        }
    }

    #[inline]
    pub fn get(&self) -> *mut T {
        self.handle
    }

    #[inline]
    pub fn handle(&self) -> Handle<T> {
        Handle(self.handle as usize, PhantomData)
    }
}

impl<T: Destroy> Drop for Owned<T> {
    fn drop(&mut self) {
        if self.ownership == Ownership::Transferred {
            let _exclusive = exclusive::<T>();
            // SAFETY: the handle is ours, and this is its last use.
            report(unsafe { T::destroy(self.handle) });
        }
    }
}

/// A destructor has no one to tell of a failure but the log.
pub(crate) fn report(result: Result<(), Error>) {
    if let Err(error) = result {
        tracing::warn!(target: "zepi::ze", "{error}");
    }
}
