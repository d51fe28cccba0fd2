//! A kernel's arguments, and which of its Level Zero kernels already have them.
//!
//! Setting an argument only stores it. A launch sends the driver those that have changed. An
//! argument does not keep a memory object or sampler alive: only a launch does.

use std::ops::Range;

use zepi_handles::{Ref, Weak};
use zepi_loader::Address;

use crate::context::Context;
use crate::error::Result;
use crate::limits;
use crate::memory::{Access, Memory};
use crate::sampler::Sampler;

#[derive(Clone, Copy)]
pub enum Argument<'a> {
    Bytes(&'a [u8]),
    /// That many bytes of local memory.
    Local(usize),
    /// `None` is the null pointer.
    Pointer(Option<Address>),
    Memory(&'a Ref<Memory>, Access),
    Sampler(&'a Ref<Sampler>),
}

impl<'a> Argument<'a> {
    /// A missing memory object is passed as the null pointer.
    #[inline]
    pub fn memory(memory: Option<&'a Ref<Memory>>, access: Access) -> Self {
        memory.map_or(Self::Pointer(None), |memory| Self::Memory(memory, access))
    }
}

/// Sets the arguments that come with a launch, while the kernel is locked for that launch.
pub type SetArguments<'a> = &'a dyn Fn(&mut ArgCache) -> Result<()>;

#[derive(Default, Clone, Copy, PartialEq)]
pub(super) enum ArgValue {
    #[default]
    Unset,
    /// Four and eight bytes are the usual sizes, and are quicker to compare as integers.
    Bytes4(u32),
    Bytes8(u64),
    /// Any other size. The value is in [`CachedArg::bytes`].
    Bytes,
    Pointer(usize),
    /// Local memory or a null pointer, for which the driver is given only a size.
    Size(usize),
    Memory(Weak<Memory>, Access),
    Sampler(Weak<Sampler>),
}

#[derive(Clone, Default)]
pub(super) struct CachedArg {
    pub value: ArgValue,
    /// Keeps its capacity from one value to the next.
    bytes: Vec<u8>,
    /// A bit for each of the kernel's `DeviceKernel`s that has this value.
    pub sent_to: u64,
    /// The allocation of ours that the argument last pointed into, to save looking it up again.
    slab: Range<usize>,
}

#[derive(Clone)]
pub struct ArgCache(pub(super) Box<[CachedArg]>);

impl ArgCache {
    pub(super) fn new(count: u32) -> Self {
        Self(vec![CachedArg::default(); count as usize].into())
    }

    #[inline(always)]
    pub fn set(&mut self, index: u32, argument: Argument) -> Result<()> {
        let count = self.0.len();
        let Some(cached) = self.0.get_mut(index as usize) else {
            return Err(no_such_argument(index, count));
        };
        match argument {
            Argument::Bytes(bytes) => match (bytes.try_into(), bytes.try_into()) {
                (Ok(bytes), _) => cached.store(ArgValue::Bytes4(u32::from_ne_bytes(bytes))),
                (_, Ok(bytes)) => cached.store(ArgValue::Bytes8(u64::from_ne_bytes(bytes))),
                _ => cached.store_bytes(bytes)?,
            },
            Argument::Pointer(Some(address)) => cached.store(ArgValue::Pointer(address.get())),
            Argument::Pointer(None) => cached.store(ArgValue::Size(size_of::<usize>())),
            Argument::Local(0) => cached.store_bytes(&[])?,
            Argument::Local(size) => cached.store(ArgValue::Size(size)),
            Argument::Memory(memory, access) => {
                cached.store(ArgValue::Memory(memory.downgrade(), access));
            }
            Argument::Sampler(sampler) => cached.store(ArgValue::Sampler(sampler.downgrade())),
        }
        Ok(())
    }

    /// Has every argument sent again at the next launch.
    #[cold]
    pub(super) fn invalidate(&mut self) {
        self.0.iter_mut().for_each(|cached| cached.sent_to = 0);
    }

    /// Call this after memory went back to the driver: an address may now be another allocation's.
    #[cold]
    pub(super) fn invalidate_addresses(&mut self) {
        for cached in &mut self.0 {
            cached.slab = 0..0;
            if matches!(cached.value, ArgValue::Pointer(_) | ArgValue::Bytes8(_)) {
                cached.sent_to = 0;
            }
        }
    }
}

#[inline(always)]
#[allow(unsafe_code)]
pub(super) fn send_bytes(kernel: &mut zepi_loader::Kernel, index: u32, bytes: &[u8]) -> Result<()> {
    // SAFETY: PI and UR require a caller to set an image or sampler parameter with such an object,
    // and the launch retains that.
    Ok(unsafe { kernel.set_argument(index, bytes) }?)
}

#[cold]
fn no_such_argument(index: u32, count: usize) -> crate::error::Error {
    error!(
        InvalidArgumentIndex,
        "the kernel has {count} arguments, so none with index {index}"
    )
}

impl CachedArg {
    #[inline(always)]
    fn store(&mut self, value: ArgValue) {
        if self.value != value {
            (self.value, self.sent_to) = (value, 0);
        }
    }

    #[inline(never)]
    fn store_bytes(&mut self, bytes: &[u8]) -> Result<()> {
        ensure!(
            !bytes.is_empty(),
            InvalidArgumentSize,
            "an argument cannot have size 0"
        );
        limits::VALUE_BYTES.check(bytes.len())?;
        if self.bytes != bytes {
            bytes.clone_into(&mut self.bytes);
            self.sent_to = 0;
        }
        self.store(ArgValue::Bytes);
        Ok(())
    }

    /// Sends a value that is neither a memory object nor a sampler.
    #[inline(always)]
    pub fn send(&self, kernel: &mut zepi_loader::Kernel, index: u32) -> Result<()> {
        match self.value {
            ArgValue::Bytes4(bits) => send_bytes(kernel, index, &bits.to_ne_bytes()),
            ArgValue::Bytes8(bits) => send_bytes(kernel, index, &bits.to_ne_bytes()),
            ArgValue::Pointer(address) => send_bytes(kernel, index, &address.to_ne_bytes()),
            ArgValue::Bytes => send_bytes(kernel, index, &self.bytes),
            ArgValue::Size(size) => Ok(kernel.set_empty_argument(index, size)?),
            ArgValue::Unset | ArgValue::Memory(..) | ArgValue::Sampler(_) => Ok(()),
        }
    }

    /// Whether the driver can be assumed to still have the value at the next launch. That is false
    /// for a pointer that we did not allocate, since we would not learn that it was freed.
    #[inline(always)]
    pub fn stays_valid(&mut self, context: &Context) -> bool {
        match self.value {
            ArgValue::Pointer(address) if !self.slab.contains(&address) => {
                self.slab = context.memory.slab_range(address).unwrap_or_default();
                !self.slab.is_empty()
            }
            _ => true,
        }
    }
}
