//! The ownership of Level Zero handles: those that we create, and those that a caller gives us.

use std::marker::PhantomData;
use std::ptr;
use std::sync::{Mutex, MutexGuard, PoisonError};

use level_zero_sys::*;

use crate::error::{Error, Result};
use crate::{exit, wrapping};

/// Whether we destroy a handle that a caller gives us.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Ownership {
    Transferred,
    Borrowed,
}

/// A Level Zero handle that someone else made, for the wrapper `T` to adopt.
///
/// It cannot be copied, so a transferred handle gets one owner:
///
/// ```compile_fail,E0382
/// use zepi_loader::{Event, Native};
/// fn twice(native: Native<Event>) -> [Event; 2] {
///     [Event::adopt(native), Event::adopt(native)]
/// }
/// ```
pub struct Native<T> {
    handle: usize,
    ownership: Ownership,
    wrapper: PhantomData<fn() -> T>,
}

impl<T> Native<T> {
    /// # Safety
    /// `handle` is a live handle of the type that `T` wraps. If it is transferred, nothing else
    /// will destroy it. If it is borrowed, it stays live while it is used.
    pub unsafe fn new(handle: usize, ownership: Ownership) -> Self {
        let wrapper = PhantomData;
        Self {
            handle,
            ownership,
            wrapper,
        }
    }

    pub fn handle(&self) -> usize {
        self.handle
    }

    pub fn is_borrowed(&self) -> bool {
        self.ownership == Ownership::Borrowed
    }
}

pub(crate) trait Destroy {
    /// # Safety
    /// `handle` is live, and is not used again.
    unsafe fn destroy(handle: *mut Self) -> Result<()>;

    /// Returns the lock for this type of handle; see [`exclusive`].
    fn lock() -> &'static Mutex<()>;
}

/// Serialises the creation and destruction of objects of type `T`, if the loader wraps handles (see
/// `wrapping.rs`). A build does not take this lock, since it may last for minutes.
fn exclusive<T: Destroy>() -> Option<MutexGuard<'static, ()>> {
    // In a forked child, the thread that holds the lock may not exist, and no call reaches the
    // loader anyway.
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
    _ze_external_semaphore_ext_handle_t: zeDeviceReleaseExternalSemaphoreExt,
}

/// A copy of a handle, by which a command refers to an object. It keeps nothing alive, so the
/// functions that pass one to the driver are `unsafe`.
#[repr(transparent)]
pub struct Handle<T>(usize, PhantomData<fn() -> T>);

pub type EventHandle = Handle<_ze_event_handle_t>;
pub type GraphHandle = Handle<_ze_executable_graph_handle_t>;
pub type SemaphoreHandle = Handle<_ze_external_semaphore_ext_handle_t>;
pub type ImageHandle = Handle<_ze_image_handle_t>;
pub type KernelHandle = Handle<_ze_kernel_handle_t>;
pub type ListHandle = Handle<_ze_command_list_handle_t>;

impl<T> Handle<T> {
    #[inline]
    pub(crate) fn new(raw: *mut T) -> Self {
        Self(raw as usize, PhantomData)
    }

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
    /// Calls a function that creates a handle. The output starts as null, since Intel's driver
    /// reads it on failure.
    pub fn create(make: impl FnOnce(*mut *mut T) -> Result<()>) -> Result<Self> {
        let mut handle = ptr::null_mut();
        let _exclusive = exclusive::<T>();
        make(&raw mut handle)?;
        Ok(Self {
            handle,
            ownership: Ownership::Transferred,
        })
    }

    /// Takes ownership of a handle that a call has written, even if the call failed. Returns `None`
    /// for null.
    pub fn left_by_call(handle: *mut T) -> Option<Self> {
        (!handle.is_null()).then(|| Self {
            handle,
            ownership: Ownership::Transferred,
        })
    }

    pub fn adopt<Wrapper>(native: Native<Wrapper>) -> Self {
        Self {
            handle: native.handle as *mut T,
            ownership: native.ownership,
        }
    }

    /// Gives up ownership, so that dropping `self` does not destroy the handle.
    pub fn mark_borrowed(&mut self) {
        self.ownership = Ownership::Borrowed;
    }

    #[inline]
    pub fn get(&self) -> *mut T {
        self.handle
    }

    #[inline]
    pub fn handle(&self) -> Handle<T> {
        Handle::new(self.handle)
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

/// Logs a destructor's failure, which it cannot return.
pub(crate) fn report(result: Result<(), Error>) {
    if let Err(error) = result {
        tracing::warn!(target: "zepi::ze", "{error}");
    }
}
