//! Owns Level Zero contexts. A context outlives all objects that are created in it.

use std::sync::Arc;

use level_zero_sys::*;

use crate::driver::Driver;
use crate::error::Result;
use crate::owned::{Native, Owned};
use crate::{exit, wrapping};

/// A context. Clones share the handle, and everything created in it retains it.
#[derive(Clone)]
pub struct Context(Arc<Owned<_ze_context_handle_t>>);

impl Context {
    pub fn new(driver: Driver) -> Result<Self> {
        let desc = tagged!(ze_context_desc_t, ZE_STRUCTURE_TYPE_CONTEXT_DESC);
        // SAFETY: the descriptor and the output are live.
        let raw = Owned::create(|out| unsafe {
            call!(zeContextCreate(driver.raw(), &raw const desc, out))
        })?;
        Ok(Self::of(raw))
    }

    pub fn adopt(native: Native<Self>) -> Self {
        Self::of(Owned::adopt(native))
    }

    fn of(raw: Owned<_ze_context_handle_t>) -> Self {
        exit::watch_forks();
        wrapping::examine(raw.get());
        Self(Arc::new(raw))
    }

    pub(crate) fn raw(&self) -> ze_context_handle_t {
        self.0.get()
    }

    pub fn native(&self) -> usize {
        self.raw() as usize
    }
}
