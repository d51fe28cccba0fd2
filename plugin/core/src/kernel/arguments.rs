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

/// A value of one word: one of the usual sizes of bytes, a pointer, or only a size.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Small {
    form: Form,
    word: u64,
}

#[derive(Clone, Copy, PartialEq)]
enum Form {
    Bytes4 = 4,
    Bytes8 = 8,
    Pointer,
    /// Local memory, or a null pointer: the driver is given only a size.
    Empty,
}

impl Small {
    #[inline(always)]
    pub fn of(argument: Argument) -> Option<Self> {
        let (form, word) = match argument {
            Argument::Bytes(bytes) => match (bytes.try_into(), bytes.try_into()) {
                (Ok(bytes), _) => (Form::Bytes4, u32::from_le_bytes(bytes).into()),
                (_, Ok(bytes)) => (Form::Bytes8, u64::from_le_bytes(bytes)),
                _ => return None,
            },
            Argument::Pointer(Some(address)) => (Form::Pointer, address.get() as u64),
            Argument::Pointer(None) => (Form::Empty, POINTER as u64),
            Argument::Local(size @ 1..) => (Form::Empty, size as u64),
            _ => return None,
        };
        Some(Self { form, word })
    }
}

/// An argument's small value, where it can be compared without the kernel's lock.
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
    pub fn is(&self, value: Small) -> bool {
        self.word.load(Relaxed) == value.word && self.form.load(Relaxed) == value.form as u64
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

impl Slots {
    /// For a value that `echo` has shown to be new. Declines a slot that has an object.
    #[inline(always)]
    pub fn set_small(&mut self, index: usize, echo: &Echo, value: Small) -> bool {
        let Some(slot) = self.all.get_mut(index).filter(|slot| !slot.is_object()) else {
            return false;
        };
        slot.value = Value::Small(value);
        slot.version += 1;
        self.unsettled |= 1 << index.min(LAST_BIT);
        echo.form.store(value.form as u64, Relaxed);
        echo.word.store(value.word, Relaxed);
        true
    }
}

impl Arguments<'_> {
    #[inline(always)]
    pub fn set(&mut self, index: u32, value: Argument) -> Result<()> {
        let index = index as usize;
        match (self.echoes.get(index), Small::of(value)) {
            (Some(echo), Some(small))
                if echo.is(small) || self.slots.set_small(index, echo, small) =>
            {
                Ok(())
            }
            _ => self.set_any(index, value),
        }
    }

    #[inline(never)]
    fn set_any(&mut self, index: usize, value: Argument) -> Result<()> {
        let (name, count) = (self.name, self.echoes.len());
        ensure!(
            index < count,
            InvalidArgumentIndex,
            "{name:?} has {count} arguments, so none with index {index}"
        );
        let slot = &mut self.slots.all[index];
        let (was_object, version) = (slot.is_object(), slot.version);
        slot.set(value)?;
        self.slots.objects =
            self.slots.objects + usize::from(slot.is_object()) - usize::from(was_object);
        self.slots.unsettled |= Mask::from(slot.version != version) << index.min(LAST_BIT);
        self.echoes[index].form.store(0, Relaxed);
        Ok(())
    }
}

/// An argument holds nothing: only a launch does.
#[derive(Default, Clone, Copy, PartialEq)]
enum Value {
    #[default]
    Unset,
    Small(Small),
    /// Any other size, in [`Slot::bytes`].
    Bytes,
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
    /// We would not hear of a foreign pointer being freed, so such a one is never remembered.
    #[inline(never)]
    fn locate(&mut self, pointer: usize, context: &Context) {
        match context.usm.pool.slab_range(pointer) {
            Some(slab) => self.slab = slab,
            None => self.version = 0,
        }
    }

    /// Memory went back to the driver, so any address may now mean another allocation.
    pub fn forget_addresses(&mut self, slot: &Slot) {
        self.slab = 0..0;
        if matches!(
            slot.value,
            Value::Small(Small {
                form: Form::Pointer | Form::Bytes8,
                ..
            })
        ) {
            self.version = 0;
        }
    }
}

impl Slot {
    fn set(&mut self, argument: Argument) -> Result<()> {
        let value = match (Small::of(argument), argument) {
            (Some(small), _) => Value::Small(small),
            (_, Argument::Bytes(bytes @ [_, ..])) => {
                limits::VALUE_BYTES.check(bytes.len())?;
                if self.bytes != bytes {
                    bytes.clone_into(&mut self.bytes);
                    self.version += 1;
                }
                Value::Bytes
            }
            (_, Argument::Memory(memory, access)) => Value::Memory(memory.downgrade(), access),
            (_, Argument::Sampler(sampler)) => Value::Sampler(sampler.downgrade()),
            _ => {
                return Err(error!(
                    InvalidArgumentSize,
                    "an argument cannot have size 0"
                ));
            }
        };
        if value != self.value {
            self.value = value;
            self.version += 1;
        }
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
        let Value::Small(Small { form, word }) = self.value else {
            return self.send_bytes(kernel, index, sent);
        };
        match form {
            Form::Empty => kernel.set_empty_argument(index, word as usize)?,
            _ => kernel.set_argument(index, &word.to_le_bytes()[..POINTER.min(form as usize)])?,
        }
        sent.version = self.version;
        if form == Form::Pointer && !sent.slab.contains(&(word as usize)) {
            sent.locate(word as usize, context);
        }
        Ok(())
    }

    #[inline(never)]
    fn send_bytes(
        &self,
        kernel: &mut zepi_loader::Kernel,
        index: u32,
        sent: &mut Sent,
    ) -> Result<()> {
        if self.value == Value::Bytes {
            kernel.set_argument(index, &self.bytes)?;
        }
        sent.version = self.version;
        Ok(())
    }
}
