//! Handles as plain values, and the list of references that the test owns. The harness releases
//! whatever is still on that list when the test ends.

use std::fmt::Debug;
use std::ptr;
use std::sync::{Arc, Mutex};

use super::Result;
use crate::harness::Ptr;

/// A handle of one type. Its bits may be anything.
pub trait Handle: Copy + Debug {
    fn from_bits(bits: usize) -> Self;
    fn bits(self) -> usize;

    fn raw<T>(self) -> *mut T {
        ptr::with_exposed_provenance_mut(self.bits())
    }
}

/// A handle with a reference count. The harness releases what the test has not, newest first.
pub trait Object: Handle {
    fn retain(self) -> Result<()>;

    /// Calls the release entry point without updating the list of owned references, for a handle
    /// that the test does not own.
    fn release_unheld(self) -> Result<()>;

    fn release(self) -> Result<()> {
        self.abandon();
        self.release_unheld()
    }

    /// Removes one reference from the owned list, so that the harness does not release it.
    fn abandon(self) {
        untrack(self.bits());
    }
}

macro_rules! handles {
    ($($name:ident $(: $how:ident! $($retain:ident)+, $($release:ident)+)?;)*) => {$(
        #[derive(Clone, Copy, Debug, PartialEq, Eq, bytemuck::Pod, bytemuck::Zeroable)]
        #[repr(transparent)]
        pub struct $name(pub(super) usize);

        impl Handle for $name {


            fn from_bits(bits: usize) -> Self {
                Self(bits)
            }

            fn bits(self) -> usize {
                self.0
            }
        }

        $(impl Object for $name {
            fn retain(self) -> Result<()> {
                $how!($($retain(self.raw())),+)?;
                track::<Self>(self.0);
                Ok(())
            }

            fn release_unheld(self) -> Result<()> {
                $how!($($release(self.raw())),+)
            }
        })?
    )*};
}

handles! {
    Platform;
    Device: call! piDeviceRetain urDeviceRetain, piDeviceRelease urDeviceRelease;
    Context: call! piContextRetain urContextRetain, piContextRelease urContextRelease;
    Queue: call! piQueueRetain urQueueRetain, piQueueRelease urQueueRelease;
    Mem: call! piMemRetain urMemRetain, piMemRelease urMemRelease;
    Sampler: call! piSamplerRetain urSamplerRetain, piSamplerRelease urSamplerRelease;
    Program: call! piProgramRetain urProgramRetain, piProgramRelease urProgramRelease;
    Kernel: call! piKernelRetain urKernelRetain, piKernelRelease urKernelRelease;
    Event: call! piEventRetain urEventRetain, piEventRelease urEventRelease;
    Graph: call! piextCommandBufferRetain urCommandBufferRetainExp,
        piextCommandBufferRelease urCommandBufferReleaseExp;
    Adapter: ur! urAdapterRetain, urAdapterRelease;
    Pool: ur! urUSMPoolRetain, urUSMPoolRelease;
    Physical: ur! urPhysicalMemRetain, urPhysicalMemRelease;
    CapturedGraph;
    ExecutableGraph;
}

macro_rules! destroyed_by {
    ($($name:ident: $destroy:ident;)*) => {$(
        impl Object for $name {
            fn retain(self) -> Result<()> {
                unreachable!("a graph has no reference count")
            }

            fn release_unheld(self) -> Result<()> {
                ur!($destroy(self.raw()))
            }
        }
    )*};
}

destroyed_by! {
    CapturedGraph: urGraphDestroyExp;
    ExecutableGraph: urGraphExecutableGraphDestroyExp;
}

type CleanUpFn = Arc<dyn Fn() -> Result<()> + Send + Sync>;

#[derive(Clone)]
enum Cleanup {
    Reference(fn(usize) -> Result<()>),
    Block(Context),
    Other(CleanUpFn),
}

static OWNED_HANDLES: Mutex<Vec<(usize, Cleanup)>> = Mutex::new(Vec::new());

pub(super) fn track<T: Object>(bits: usize) -> T {
    assert!(bits != 0, "the call succeeded but gave no handle");
    let cleanup = Cleanup::Reference(|bits| T::from_bits(bits).release());
    OWNED_HANDLES.lock().unwrap().push((bits, cleanup));
    T::from_bits(bits)
}

pub(super) fn track_block(context: Context, raw: *mut std::ffi::c_void) -> Ptr {
    assert!(!raw.is_null(), "the call succeeded but gave no memory");
    let block = Ptr::from_raw(raw);
    (OWNED_HANDLES.lock().unwrap()).push((block.address(), Cleanup::Block(context)));
    block
}

/// Has the harness call `clean_up` at the end, unless the test releases the object first.
/// `clean_up` must remove `bits` from the owned list.
pub(super) fn track_with(bits: usize, clean_up: impl Fn() -> Result<()> + Send + Sync + 'static) {
    (OWNED_HANDLES.lock().unwrap()).push((bits, Cleanup::Other(Arc::new(clean_up))));
}

/// Memory or a handle whose release takes more arguments than itself.
#[derive(Clone, Copy, Debug)]
pub struct Owned {
    pub ptr: Ptr,
}

pub(super) fn owned(
    raw: *mut std::ffi::c_void,
    release: impl Fn(Ptr) -> Result<()> + Send + Sync + 'static,
) -> Owned {
    let ptr = Ptr::from_raw(raw);
    track_with(ptr.address(), move || release(ptr).map(|()| ptr.abandon()));
    Owned { ptr }
}

impl Owned {
    pub fn release(self) -> Result<()> {
        let all = OWNED_HANDLES.lock().unwrap().clone();
        match all.into_iter().rfind(|it| it.0 == self.ptr.address()) {
            Some((_, Cleanup::Other(release))) => release(),
            _ => panic!("{self:?} was released before"),
        }
    }
}

impl Ptr {
    /// Removes a USM allocation from the owned list, so that the harness does not free it.
    pub fn abandon(self) {
        untrack(self.address());
    }
}

pub(super) fn untrack(bits: usize) {
    let mut owned = OWNED_HANDLES.lock().unwrap();
    if let Some(index) = owned.iter().rposition(|&(held, _)| held == bits) {
        owned.remove(index);
    }
}

/// Releases every reference, and frees every block, that the test still holds.
pub fn release_everything() -> Result<()> {
    loop {
        let newest = OWNED_HANDLES.lock().unwrap().last().cloned();
        match newest {
            Some((bits, Cleanup::Reference(release))) => release(bits)?,
            Some((address, Cleanup::Block(context))) => context.free(Ptr(address))?,
            Some((_, Cleanup::Other(clean_up))) => clean_up()?,
            None => return Ok(()),
        }
    }
}
