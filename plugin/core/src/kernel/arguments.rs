//! A kernel's arguments, and sending the driver those that it does not have.

use std::ffi::CStr;
use std::ops::Range;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use zepi_handles::{Ref, Weak};

use crate::command::Plan;
use crate::hold::Hold;
use crate::{Access, Address, Context, Memory, Result, Sampler, limits};

const POINTER: usize = size_of::<usize>();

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
    /// No memory object is the null pointer.
    #[inline]
    pub fn memory(memory: Option<&'a Ref<Memory>>, access: Access) -> Self {
        memory.map_or(Self::Pointer(None), |memory| Self::Memory(memory, access))
    }
}

/// A small argument's value, which can be compared without the kernel's lock.
///
/// A reading that is torn overlaps another thread's write, which may then count as the later one.
#[derive(Default)]
pub(super) struct Echo {
    /// 0 matches nothing.
    form: AtomicU64,
    word: AtomicU64,
}

impl Echo {
    #[inline(always)]
    fn of(argument: Argument) -> (u64, u64) {
        match argument {
            Argument::Bytes(bytes) => match (bytes.try_into(), bytes.try_into()) {
                (Ok(bytes), _) => (4, u32::from_ne_bytes(bytes).into()),
                (_, Ok(bytes)) => (8, u64::from_ne_bytes(bytes)),
                _ => (0, 0),
            },
            Argument::Pointer(address) => (1, address.map_or(0, Address::get) as u64),
            Argument::Local(size) => (2, size as u64),
            Argument::Memory(..) | Argument::Sampler(_) => (0, 0),
        }
    }

    #[inline(always)]
    pub fn is(&self, argument: Argument) -> bool {
        let (form, word) = Self::of(argument);
        form != 0 && self.word.load(Relaxed) == word && self.form.load(Relaxed) == form
    }
}

/// A set of arguments. The last bit stands for all from there on.
pub(super) type Mask = u64;
pub(super) const LAST_BIT: usize = Mask::BITS as usize - 1;

#[derive(Clone)]
pub(super) struct Slots {
    pub all: Box<[Slot]>,
    /// Those that the next launch must look at.
    pub unsettled: Mask,
    /// How many are memory objects or samplers, which a launch must hold.
    pub objects: usize,
}

/// A kernel's arguments, while the kernel is locked.
pub struct Arguments<'a> {
    pub(super) slots: &'a mut Slots,
    pub(super) echoes: &'a [Echo],
    pub(super) name: &'a CStr,
}

impl Arguments<'_> {
    #[inline(always)]
    pub fn set(&mut self, index: u32, value: Argument) -> Result<()> {
        let index = index as usize;
        let (Some(echo), Some(slot)) = (self.echoes.get(index), self.slots.all.get_mut(index))
        else {
            return Err(no_such_argument(self.name, self.echoes.len(), index));
        };
        if echo.is(value) {
            return Ok(());
        }
        let was_object = slot.is_object();
        slot.set(value)?;
        self.slots.objects =
            self.slots.objects + usize::from(slot.is_object()) - usize::from(was_object);
        self.slots.unsettled |= 1 << index.min(LAST_BIT);
        let (form, word) = Echo::of(value);
        echo.form.store(form, Relaxed);
        echo.word.store(word, Relaxed);
        Ok(())
    }
}

#[cold]
fn no_such_argument(kernel: &CStr, count: usize, index: usize) -> crate::Error {
    error!(
        InvalidArgumentIndex,
        "{kernel:?} has {count} arguments, so none with index {index}"
    )
}

/// An argument holds nothing: only a launch does.
#[derive(Default, Clone, Copy, PartialEq)]
enum Value {
    #[default]
    Unset,
    /// The usual sizes, which compare without a call.
    Bytes4([u8; 4]),
    Bytes8([u8; 8]),
    /// Any other size, in [`Slot::bytes`].
    Bytes,
    /// Local memory, or a null pointer: the driver is given only a size.
    Empty(usize),
    Pointer(Address),
    Memory(Weak<Memory>, Access),
    Sampler(Weak<Sampler>),
}

#[derive(Clone, Default)]
pub(super) struct Slot {
    value: Value,
    /// Its room is kept from one value to the next.
    bytes: Vec<u8>,
    /// Counts changes. It is 0 only while unset.
    version: u64,
}

/// What one Level Zero kernel has for one argument.
#[derive(Clone, Default)]
pub(super) struct Sent {
    /// 0 if unknown.
    version: u64,
    /// The slab of ours that the argument last pointed into, which saves looking it up again.
    slab: Range<usize>,
}

impl Sent {
    /// Memory went back to the driver, so any address may now mean another allocation.
    pub fn forget_addresses(&mut self, slot: &Slot) {
        self.slab = 0..0;
        if matches!(slot.value, Value::Pointer(_) | Value::Bytes8(_)) {
            self.version = 0;
        }
    }
}

impl Slot {
    #[inline(always)]
    pub fn set(&mut self, argument: Argument) -> Result<()> {
        match argument {
            Argument::Bytes([]) | Argument::Local(0) => {
                return Err(error!(
                    InvalidArgumentSize,
                    "an argument cannot have size 0"
                ));
            }
            Argument::Bytes(bytes) => match (bytes.try_into(), bytes.try_into()) {
                (Ok(bytes), _) => self.assign(Value::Bytes4(bytes)),
                (_, Ok(bytes)) => self.assign(Value::Bytes8(bytes)),
                _ => self.set_bytes(bytes)?,
            },
            Argument::Local(size) => self.assign(Value::Empty(size)),
            Argument::Pointer(None) => self.assign(Value::Empty(POINTER)),
            Argument::Pointer(Some(address)) => self.assign(Value::Pointer(address)),
            Argument::Memory(memory, access) => {
                self.assign(Value::Memory(memory.downgrade(), access))
            }
            Argument::Sampler(sampler) => self.assign(Value::Sampler(sampler.downgrade())),
        }
        Ok(())
    }

    #[inline(always)]
    fn assign(&mut self, value: Value) {
        // The echo has shown a small value to be new.
        let small = !matches!(value, Value::Bytes | Value::Memory(..) | Value::Sampler(_));
        if small || value != self.value {
            self.value = value;
            self.version += 1;
        }
    }

    fn set_bytes(&mut self, bytes: &[u8]) -> Result<()> {
        limits::VALUE_BYTES.check(bytes.len())?;
        if self.bytes != bytes {
            bytes.clone_into(&mut self.bytes);
            self.version += 1;
        }
        self.assign(Value::Bytes);
        Ok(())
    }

    #[inline(always)]
    pub fn is_object(&self) -> bool {
        matches!(self.value, Value::Memory(..) | Value::Sampler(_))
    }

    /// Whether the kernel has the value, and is known to keep it.
    #[inline(always)]
    pub fn is_sent(&self, sent: &Sent) -> bool {
        sent.version == self.version && !self.is_unset()
    }

    #[inline(always)]
    pub fn is_unset(&self) -> bool {
        self.version == 0
    }

    /// Enters the object in `plan`, and sends it unless the kernel has it.
    #[inline(never)]
    pub fn send_object(
        &self,
        kernel: &mut zepi_loader::Kernel,
        index: u32,
        sent: &mut Sent,
        plan: &mut Plan,
    ) -> Result<()> {
        let changed = sent.version != self.version;
        let mut send_word = |word: usize| kernel.set_argument(index, &word.to_ne_bytes());
        match &self.value {
            Value::Memory(memory, access) => {
                let memory = memory.upgrade().ok_or_else(|| {
                    error!(
                        InvalidMemory,
                        "argument {index} is a memory object that was released"
                    )
                })?;
                plan.use_memory(memory.clone(), *access)?;
                if changed {
                    send_word(Memory::native_on(&memory, plan.device)?)?;
                }
            }
            Value::Sampler(sampler) => {
                let sampler = sampler.upgrade().ok_or_else(|| {
                    error!(
                        InvalidSampler,
                        "argument {index} is a sampler that was released"
                    )
                })?;
                plan.check_context(sampler.context(), "sampler")?;
                if changed {
                    send_word(sampler.native_on(plan.device)?)?;
                }
                plan.hold(Hold::Sampler(sampler));
            }
            _ => {}
        }
        sent.version = self.version;
        Ok(())
    }

    /// For an argument that is no object.
    #[inline(always)]
    pub fn send(
        &self,
        kernel: &mut zepi_loader::Kernel,
        index: u32,
        sent: &mut Sent,
        context: &Context,
    ) -> Result<()> {
        match &self.value {
            Value::Pointer(address) => {
                kernel.set_argument(index, &address.get().to_ne_bytes())?;
                if !sent.slab.contains(&address.get()) {
                    // We would not hear of a foreign pointer being freed, so it is never remembered.
                    let Some(slab) = context.usm.pool.slab_at(*address) else {
                        sent.version = 0;
                        return Ok(());
                    };
                    sent.slab = slab.base.get()..slab.base.plus(slab.size).get();
                }
            }
            Value::Bytes4(bytes) => kernel.set_argument(index, bytes)?,
            Value::Bytes8(bytes) => kernel.set_argument(index, bytes)?,
            Value::Bytes => kernel.set_argument(index, &self.bytes)?,
            Value::Empty(size) => kernel.set_empty_argument(index, *size)?,
            Value::Unset | Value::Memory(..) | Value::Sampler(_) => {}
        }
        sent.version = self.version;
        Ok(())
    }
}
