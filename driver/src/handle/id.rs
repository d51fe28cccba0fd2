//! The identity of an object, and the count of pending commands that keeps it from being destroyed.

use std::fmt;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, SeqCst};

use crate::diagnostic::error::{Error, Result, note_named, require, violation};
use crate::diagnostic::kind::ObjectKind;

pub const GENERATION_SHIFT: u32 = 32;
/// The kind and generation in a handle. The bits below them are the index of its slot.
pub const IDENTITY: u64 = !0 << GENERATION_SHIFT;

pub fn index_of(handle: u64) -> usize {
    (handle & !IDENTITY) as usize
}

/// The error for a handle that names no live object of `kind`.
#[cold]
pub fn bad_handle(kind: ObjectKind, handle: u64) -> Error {
    let kind = kind.name();
    if handle == 0 {
        return violation!(
            Handle,
            ZE_RESULT_ERROR_INVALID_NULL_HANDLE,
            "the {kind} handle is null"
        );
    }
    let problem = match ObjectKind::name_in(handle) {
        Some(found) if found == kind => "is stale: its object was destroyed".to_owned(),
        Some(found) => format!("has the wrong type: {found}"),
        None => "is no handle of this driver".to_owned(),
    };
    violation!(Handle, "the {kind} handle {} {problem}", Named(handle))
}

/// Displays a handle, and has the finding show where its object was created.
struct Named(u64);

impl fmt::Display for Named {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        note_named(self.0);
        write!(out, "{:#x}", self.0)
    }
}

/// Names one object of any kind, which may have been destroyed since.
#[derive(Clone, Copy)]
pub struct Id {
    pub(super) handle: u64,
    /// The state of the object's slot. While the object lives, this is the [`IDENTITY`] bits of its
    /// handle plus the number of its [`UseGuard`]s. Afterwards it is the generation alone.
    pub(super) state: &'static AtomicU64,
}

impl Id {
    pub fn handle(self) -> u64 {
        self.handle
    }

    /// The handle as a C pointer.
    pub fn raw<R>(self) -> *mut R {
        self.handle as _
    }

    pub fn index(self) -> usize {
        index_of(self.handle)
    }

    pub fn is(self, kind: ObjectKind) -> bool {
        kind.is_in(self.handle)
    }

    fn matches(self, state: u64) -> bool {
        (state ^ self.handle) & IDENTITY == 0
    }

    pub fn is_live(self) -> bool {
        self.matches(self.state.load(Acquire))
    }

    pub fn check_live(self) -> Result {
        self.is_live().then_some(()).ok_or_else(|| self.destroyed())
    }

    /// The error for a use of the object after it was destroyed.
    #[cold]
    pub fn destroyed(self) -> Error {
        violation!(Handle, "{self} is needed, but was destroyed")
    }

    /// Fails unless `actual`, the handle of the context that this object belongs to, is `context`.
    pub fn check_context(self, actual: u64, context: Id) -> Result {
        require!(
            actual == context.handle,
            Context,
            "{self} belongs to context {actual:#x}, not to {context}"
        );
        Ok(())
    }

    /// Keeps the object from being destroyed until the guard is dropped.
    pub fn retain(self) -> Result<UseGuard> {
        let add = |state| self.matches(state).then_some(state + 1);
        match self.state.fetch_update(SeqCst, SeqCst, add) {
            Ok(_) => Ok(UseGuard(self.state)),
            Err(_) => Err(self.destroyed()),
        }
    }

    pub fn is_retained(self) -> bool {
        self.state.load(SeqCst) & !IDENTITY != 0
    }
}

impl PartialEq for Id {
    fn eq(&self, other: &Self) -> bool {
        self.handle == other.handle
    }
}

impl fmt::Display for Id {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let kind = ObjectKind::name_in(self.handle).unwrap_or_default();
        write!(out, "{kind} {}", Named(self.handle))
    }
}

/// One pending command's use of one object.
pub struct UseGuard(&'static AtomicU64);

impl UseGuard {
    pub fn is_for(&self, id: Id) -> bool {
        std::ptr::eq(self.0, id.state)
    }
}

impl Drop for UseGuard {
    fn drop(&mut self) {
        self.0.fetch_sub(1, SeqCst);
    }
}
