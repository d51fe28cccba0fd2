//! Handles, and the tables of objects behind them.
//!
//! A handle is no address. It packs a kind, a slot and the slot's generation, so a stale, foreign
//! or wrong-type one is told apart without touching freed memory. Slots are never freed, and
//! finding one takes no lock.

mod claim;
pub mod fence;
mod slots;

use std::fmt;
use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, SeqCst};

use parking_lot::Mutex;

use crate::check;
use crate::error::{Error, Result, misuse};
use crate::schedule;

pub use claim::{Claim, Entered, Viewed};
pub use slots::Table;

/// The top byte of a handle. No user address has one of these.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[repr(u8)]
pub enum Kind {
    Driver = 0xE0,
    Device,
    MemoryModule,
    Context,
    Queue,
    List,
    Fence,
    EventPool,
    Event,
    Module,
    BuildLog,
    Kernel,
    Memory,
    Image,
    Sampler,
    Import,
    PhysicalMemory,
    Reservation,
    Mapping,
    IpcHandle,
    Stream,
}

/// In the order of the variants.
const KIND_NAMES: [&str; 21] = [
    "driver",
    "device",
    "memory module",
    "context",
    "queue",
    "list",
    "fence",
    "event pool",
    "event",
    "module",
    "build log",
    "kernel",
    "memory",
    "image",
    "sampler",
    "imported memory",
    "physical memory",
    "reservation",
    "mapping",
    "IPC handle",
    "stream",
];

pub const INDEX_BITS: u32 = 22;
/// Of one kind.
pub const MAX_OBJECTS: usize = 1 << INDEX_BITS;
const GENERATION_SHIFT: u32 = 32;
const KIND_SHIFT: u32 = 56;
/// The bits of a handle that its slot's state repeats while the object lives.
const IDENTITY: u64 = !0 << GENERATION_SHIFT;
const GENERATION: u64 = IDENTITY & !(!0 << KIND_SHIFT);

impl Kind {
    pub fn name(self) -> &'static str {
        KIND_NAMES[self as usize - Self::Driver as usize]
    }

    /// Whether `handle` claims to be of this kind.
    pub fn is_in(self, handle: u64) -> bool {
        handle >> KIND_SHIFT == self as u64
    }

    fn name_in(handle: u64) -> Option<&'static str> {
        let position = ((handle >> KIND_SHIFT) as usize).checked_sub(Self::Driver as usize)?;
        KIND_NAMES.get(position).copied()
    }

    /// The handle of an object that lives as long as the driver.
    pub fn permanent(self, index: usize) -> u64 {
        (self as u64) << KIND_SHIFT | index as u64
    }

    /// The inverse of [`Kind::permanent`], among `count` objects.
    pub fn position(self, handle: u64, count: usize) -> Result<usize> {
        let index = index_of(handle);
        if index < count && self.permanent(index) == handle {
            Ok(index)
        } else {
            Err(self.reject(handle))
        }
    }

    /// Says what is wrong with a handle that names no live object of this kind.
    #[cold]
    pub fn reject(self, handle: u64) -> Error {
        let wanted = self.name();
        let problem = match Self::name_in(handle) {
            _ if handle == 0 => {
                return misuse!(
                    Handle,
                    ZE_RESULT_ERROR_INVALID_NULL_HANDLE,
                    "the {wanted} handle is null"
                );
            }
            Some(found) if found == wanted => "is stale: its object was destroyed".to_owned(),
            Some(found) => format!("has the wrong type: {found}"),
            None => "is no handle of this driver".to_owned(),
        };
        misuse!(
            Handle,
            ZE_RESULT_ERROR_INVALID_ARGUMENT,
            "the {wanted} handle {} {problem}",
            Named(handle)
        )
    }
}

/// A handle in a message, whose finding then tells where the object came from.
pub struct Named(pub u64);

impl fmt::Display for Named {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        check::mention(self.0);
        write!(out, "{:#x}", self.0)
    }
}

static ARGUMENT_DEATHS: AtomicU64 = AtomicU64::new(0);

/// Changes whenever an object is destroyed that a kernel argument could refer to.
#[inline]
pub fn argument_epoch() -> u64 {
    ARGUMENT_DEATHS.load(SeqCst)
}

fn index_of(handle: u64) -> usize {
    (handle & !IDENTITY) as usize
}

/// Names one object of any kind, which may have been destroyed since.
#[derive(Clone, Copy)]
pub struct Id {
    handle: u64,
    /// The slot's state. While the object lives: the handle's identity, over the number of
    /// [`Hold`]s. Afterwards: its generation alone.
    state: &'static AtomicU64,
}

impl Id {
    pub fn handle(self) -> u64 {
        self.handle
    }

    pub fn index(self) -> usize {
        index_of(self.handle)
    }

    pub fn is(self, kind: Kind) -> bool {
        kind.is_in(self.handle)
    }

    fn owns(self, state: u64) -> bool {
        (state ^ self.handle) & IDENTITY == 0
    }

    pub fn is_live(self) -> bool {
        self.owns(self.state.load(Acquire))
    }

    pub fn check_live(self) -> Result {
        if self.is_live() {
            Ok(())
        } else {
            Err(self.gone())
        }
    }

    #[cold]
    pub fn gone(self) -> Error {
        misuse!(
            Handle,
            ZE_RESULT_ERROR_INVALID_ARGUMENT,
            "{self} is needed, but was destroyed"
        )
    }

    /// Keeps the object from being destroyed, for a pending command.
    pub fn hold(self) -> Result<Hold> {
        self.state
            .fetch_update(SeqCst, SeqCst, |state| {
                self.owns(state).then_some(state + 1)
            })
            .map(|_| Hold(self.state))
            .map_err(|_| self.gone())
    }

    pub fn is_held(self) -> bool {
        self.state.load(SeqCst) & !IDENTITY != 0
    }

    /// As [`Id::check_unused`], for a caller that has broken no rule if the object is in use.
    pub fn is_unused(self) -> bool {
        if self.is_held() {
            schedule::settle(self);
        }
        !self.is_held()
    }

    /// Refuses an object that a pending command uses. `name` is for the message.
    #[inline]
    pub fn check_unused(self, name: &dyn fmt::Display) -> Result {
        if self.is_held() {
            self.check_settled(name)
        } else {
            Ok(())
        }
    }

    #[cold]
    fn check_settled(self, name: &dyn fmt::Display) -> Result {
        // The caller may have seen a completion whose holds are still being let go.
        let user = schedule::settle(self);
        if !self.is_held() {
            return Ok(());
        }
        let mut error = misuse!(
            InUse,
            ZE_RESULT_ERROR_HANDLE_OBJECT_IN_USE,
            "{name} is in use by a pending command"
        );
        if let Some(detail) = &mut error.detail {
            detail.commands.extend(user);
        }
        Err(error)
    }
}

impl PartialEq for Id {
    fn eq(&self, other: &Self) -> bool {
        self.handle == other.handle
    }
}

impl fmt::Display for Id {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(
            out,
            "{} {}",
            Kind::name_in(self.handle).unwrap_or_default(),
            Named(self.handle)
        )
    }
}

/// One pending command's use of one object.
pub struct Hold(&'static AtomicU64);

impl Hold {
    pub fn is_on(&self, id: Id) -> bool {
        std::ptr::eq(self.0, id.state)
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        self.0.fetch_sub(1, SeqCst);
    }
}

/// An object that lives in its slot. Should it be destroyed meanwhile, the slot is still there.
pub struct Ref<T: 'static> {
    pub id: Id,
    value: &'static T,
}

impl<T> Clone for Ref<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Ref<T> {}

impl<T> Deref for Ref<T> {
    type Target = T;
    fn deref(&self) -> &T {
        self.value
    }
}

/// The slot of an object that is off the launch path, and so can live on the heap.
pub struct Boxed<T>(Mutex<Option<Arc<T>>>);

impl<T> Default for Boxed<T> {
    fn default() -> Self {
        Self(Mutex::new(None))
    }
}

impl<T> Boxed<T> {
    pub fn get(&self, id: Id) -> Result<Arc<T>> {
        self.0.lock().clone().ok_or_else(|| id.gone())
    }

    pub fn set(&self, value: Option<Arc<T>>) {
        let _dropped_unlocked = std::mem::replace(&mut *self.0.lock(), value);
    }
}

/// An object from a [`Boxed`] slot.
pub struct Shared<T> {
    pub id: Id,
    pub value: Arc<T>,
}

impl<T> Clone for Shared<T> {
    fn clone(&self) -> Self {
        Self {
            id: self.id,
            value: self.value.clone(),
        }
    }
}

impl<T> Deref for Shared<T> {
    type Target = T;
    fn deref(&self) -> &T {
        &self.value
    }
}

/// Objects that C knows by a `*mut Raw`.
pub trait Object<Raw>: Sized + Sync + 'static {
    fn table() -> &'static Table<Self>;
}

/// Declares the table for one C handle type.
macro_rules! table {
    ($name:ident: $stored:ty, $kind:ident, $raw:ident) => {
        pub static $name: $crate::handle::Table<$stored> =
            $crate::handle::Table::new($crate::handle::Kind::$kind);

        impl $crate::handle::Object<::level_zero_sys::$raw> for $stored {
            fn table() -> &'static $crate::handle::Table<Self> {
                &$name
            }
        }
    };
}
pub(crate) use table;
