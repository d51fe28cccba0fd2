//! Handles as plain values, and the ledger of references that the test still has to give back.

use std::fmt::Debug;
use std::ptr;
use std::sync::Mutex;

use pi_sys::*;

use super::Result;
use crate::rig::Ptr;

/// A handle of one type. Its bits may be anything.
pub trait Handle: Copy + Debug {
    type Pointee;

    fn from_bits(bits: usize) -> Self;
    fn bits(self) -> usize;

    fn raw(self) -> *mut Self::Pointee {
        ptr::with_exposed_provenance_mut(self.bits())
    }
}

/// A handle with a reference count. The rig releases what the test has not, newest first.
pub trait Object: Handle {
    fn retain(self) -> Result<()>;

    /// The entry point alone, for bits on which the test has no reference of this type.
    fn release_unheld(self) -> Result<()>;

    fn release(self) -> Result<()> {
        self.abandon();
        self.release_unheld()
    }

    /// Takes one reference off the ledger, so that the rig does not release it.
    fn abandon(self) {
        strike(self.bits());
    }
}

macro_rules! handles {
    ($($name:ident: $pointee:ident $(, $retain:ident, $release:ident)?;)*) => {$(
        #[derive(Clone, Copy, Debug, PartialEq, Eq, bytemuck::Pod, bytemuck::Zeroable)]
        #[repr(transparent)]
        pub struct $name(usize);

        impl Handle for $name {
            type Pointee = $pointee;

            fn from_bits(bits: usize) -> Self {
                Self(bits)
            }

            fn bits(self) -> usize {
                self.0
            }
        }

        $(impl Object for $name {
            fn retain(self) -> Result<()> {
                pi!($retain(self.raw()))?;
                hold::<Self>(self.raw());
                Ok(())
            }

            fn release_unheld(self) -> Result<()> {
                pi!($release(self.raw()))
            }
        })?
    )*};
}

handles! {
    Platform: _pi_platform;
    Device: _pi_device, piDeviceRetain, piDeviceRelease;
    Context: _pi_context, piContextRetain, piContextRelease;
    Queue: _pi_queue, piQueueRetain, piQueueRelease;
    Mem: _pi_mem, piMemRetain, piMemRelease;
    Sampler: _pi_sampler, piSamplerRetain, piSamplerRelease;
    Program: _pi_program, piProgramRetain, piProgramRelease;
    Kernel: _pi_kernel, piKernelRetain, piKernelRelease;
    Event: _pi_event, piEventRetain, piEventRelease;
    Graph: _pi_ext_command_buffer, piextCommandBufferRetain, piextCommandBufferRelease;
}

#[derive(Clone, Copy)]
enum Debt {
    Reference(fn(usize) -> Result<()>),
    Block(Context),
}

static LEDGER: Mutex<Vec<(usize, Debt)>> = Mutex::new(Vec::new());

pub(super) fn hold<T: Object>(raw: *mut T::Pointee) -> T {
    assert!(!raw.is_null(), "the call succeeded but gave no handle");
    let bits = raw.expose_provenance();
    let debt = Debt::Reference(|bits| T::from_bits(bits).release());
    LEDGER.lock().unwrap().push((bits, debt));
    T::from_bits(bits)
}

pub(super) fn hold_block(context: Context, block: Ptr) {
    (LEDGER.lock().unwrap()).push((block.address(), Debt::Block(context)));
}

impl Ptr {
    /// Takes a block of USM off the ledger, so that the rig does not free it.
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
        let newest = LEDGER.lock().unwrap().last().copied();
        match newest {
            Some((bits, Debt::Reference(release))) => release(bits)?,
            Some((address, Debt::Block(context))) => context.free(Ptr(address))?,
            None => return Ok(()),
        }
    }
}
