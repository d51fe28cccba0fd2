//! Handles as plain values, and the list of references that the test owns. The harness releases
//! whatever is still on that list when the test ends.

use std::fmt::Debug;
use std::ptr;
use std::sync::{Arc, Mutex};

use super::Result;
use crate::rig::Ptr;

/// A handle of one type. Its bits may be anything.
pub trait Handle: Copy + Debug {
    fn from_bits(bits: usize) -> Self;
    fn bits(self) -> usize;

    fn raw<T>(self) -> *mut T {
        ptr::with_exposed_provenance_mut(self.bits())
    }
}

/// A handle with a reference count. The rig releases what the test has not, newest first.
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
        strike(self.bits());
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
                hold::<Self>(self.0);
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
}

type Settle = Arc<dyn Fn() -> Result<()> + Send + Sync>;

#[derive(Clone)]
enum Debt {
    Reference(fn(usize) -> Result<()>),
    Block(Context),
    Other(Settle),
}

static LEDGER: Mutex<Vec<(usize, Debt)>> = Mutex::new(Vec::new());

pub(super) fn hold<T: Object>(bits: usize) -> T {
    assert!(bits != 0, "the call succeeded but gave no handle");
    let debt = Debt::Reference(|bits| T::from_bits(bits).release());
    LEDGER.lock().unwrap().push((bits, debt));
    T::from_bits(bits)
}

pub(super) fn hold_block(context: Context, raw: *mut std::ffi::c_void) -> Ptr {
    assert!(!raw.is_null(), "the call succeeded but gave no memory");
    let block = Ptr::from_raw(raw);
    (LEDGER.lock().unwrap()).push((block.address(), Debt::Block(context)));
    block
}

/// Has the harness call `clean_up` at the end, unless the test releases the object first.
/// `clean_up` must remove `bits` from the owned list.
pub(super) fn owe(bits: usize, settle: impl Fn() -> Result<()> + Send + Sync + 'static) {
    (LEDGER.lock().unwrap()).push((bits, Debt::Other(Arc::new(settle))));
}

impl Ptr {
    /// Removes a USM allocation from the owned list, so that the harness does not free it.
    pub fn abandon(self) {
        strike(self.address());
    }
}

pub(super) fn strike(bits: usize) {
    let mut ledger = LEDGER.lock().unwrap();
    if let Some(index) = ledger.iter().rposition(|&(held, _)| held == bits) {
        ledger.remove(index);
    }
}

/// Releases every reference, and frees every block, that the test still holds.
pub fn release_everything() -> Result<()> {
    loop {
        let newest = LEDGER.lock().unwrap().last().cloned();
        match newest {
            Some((bits, Debt::Reference(release))) => release(bits)?,
            Some((address, Debt::Block(context))) => context.free(Ptr(address))?,
            Some((_, Debt::Other(settle))) => settle()?,
            None => return Ok(()),
        }
    }
}
