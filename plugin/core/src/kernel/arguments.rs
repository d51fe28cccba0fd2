//! Caches a kernel's argument values, and tracks which of its Level Zero kernels already have each.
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
use crate::pool::free_generation::free_generation;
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

/// A function that sets the arguments that are passed with a launch. It runs while the kernel is
/// locked for that launch.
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
    pub index: u32,
    pub value: ArgValue,
    /// The value of an `ArgValue::Bytes`. The vector's capacity is reused for later values.
    bytes: Vec<u8>,
    /// The bits of the Level Zero kernels that already have this value. A launch skips those.
    pub sent_to: u64,
    /// The same for a memory object or sampler, which each launch still has to retain.
    pub object_sent_to: u64,
    /// The address range of zepi's allocation that the argument last pointed into. It is cached to
    /// avoid another lookup.
    slab: Range<usize>,
}

#[derive(Clone)]
pub struct ArgCache {
    pub(super) values: Box<[CachedArg]>,
    /// The value of [`free_generation`] when arguments were last sent.
    free_generation: u64,
}

impl ArgCache {
    pub(super) fn new(count: u32) -> Self {
        let unset = |index| CachedArg {
            index,
            ..Default::default()
        };
        Self {
            values: (0..count).map(unset).collect(),
            free_generation: 0,
        }
    }

    /// Fails if [`Self::set`] would, and changes nothing.
    #[inline(always)]
    pub fn check(&self, index: u32, argument: Argument) -> Result<()> {
        match argument {
            _ if index as usize >= self.values.len() => {
                Err(no_such_argument(index, self.values.len()))
            }
            Argument::Bytes(bytes) => check_value_size(bytes.len()),
            Argument::Local(0) => check_value_size(0),
            _ => Ok(()),
        }
    }

    #[inline(always)]
    pub fn set(&mut self, index: u32, argument: Argument) -> Result<()> {
        let count = self.values.len();
        let Some(cached) = self.values.get_mut(index as usize) else {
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

    /// Marks every argument as unsent, so that the next launch sends it again.
    #[cold]
    pub(super) fn invalidate(&mut self) {
        self.values.iter_mut().for_each(CachedArg::invalidate);
    }

    /// If memory was returned to the driver since the last launch, marks the arguments that may be
    /// addresses as unsent, since an address may now belong to another allocation.
    #[inline(always)]
    pub(super) fn invalidate_freed_addresses(&mut self) {
        if self.free_generation != free_generation() {
            self.invalidate_addresses();
        }
    }

    #[cold]
    fn invalidate_addresses(&mut self) {
        self.free_generation = free_generation();
        for cached in &mut self.values {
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
    // SAFETY: PI and UR require the caller to pass an image or a sampler for a parameter of that
    // type, and the launch retains that object.
    Ok(unsafe { kernel.set_argument(index, bytes) }?)
}

#[inline(always)]
fn check_value_size(size: usize) -> Result<()> {
    ensure!(
        size > 0,
        InvalidArgumentSize,
        "an argument cannot have size 0"
    );
    limits::VALUE_BYTES.check(size)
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
            self.value = value;
            self.invalidate();
        }
    }

    #[inline(always)]
    fn invalidate(&mut self) {
        (self.sent_to, self.object_sent_to) = (0, 0);
    }

    #[inline(never)]
    fn store_bytes(&mut self, bytes: &[u8]) -> Result<()> {
        check_value_size(bytes.len())?;
        if self.bytes != bytes {
            bytes.clone_into(&mut self.bytes);
            self.sent_to = 0;
        }
        self.store(ArgValue::Bytes);
        Ok(())
    }

    /// Sends a value that is neither a memory object nor a sampler.
    #[inline(always)]
    pub fn send(&self, kernel: &mut zepi_loader::Kernel) -> Result<()> {
        let index = self.index;
        match self.value {
            ArgValue::Bytes4(bits) => send_bytes(kernel, index, &bits.to_ne_bytes()),
            ArgValue::Bytes8(bits) => send_bytes(kernel, index, &bits.to_ne_bytes()),
            ArgValue::Pointer(address) => send_bytes(kernel, index, &address.to_ne_bytes()),
            ArgValue::Bytes => send_bytes(kernel, index, &self.bytes),
            ArgValue::Size(size) => Ok(kernel.set_empty_argument(index, size)?),
            ArgValue::Unset | ArgValue::Memory(..) | ArgValue::Sampler(_) => Ok(()),
        }
    }

    /// Whether the next launch may skip sending this value again. That is false for a pointer that
    /// zepi did not allocate, since zepi would not learn that it was freed.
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
