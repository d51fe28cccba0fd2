//! Contexts.

use std::sync::Arc;

use level_zero_sys::*;

use crate::error::Result;
use crate::owned::Owned;
use crate::{Driver, Native};

/// A context. Clones share the handle, and everything made in it holds a clone.
#[derive(Clone)]
pub struct Context(Arc<Owned<_ze_context_handle_t>>);

impl Context {
    pub fn new(driver: Driver) -> Result<Self> {
        let desc = tagged!(ze_context_desc_t, ZE_STRUCTURE_TYPE_CONTEXT_DESC);
        // SAFETY: the descriptor and the output are live.
        let raw = Owned::create(|out| unsafe {
            call!(zeContextCreate(driver.raw(), &raw const desc, out))
        })?;
        Ok(Self(Arc::new(raw)))
    }

    pub fn adopt(native: Native) -> Self {
        Self(Arc::new(Owned::adopt(native)))
    }

    pub(crate) fn raw(&self) -> ze_context_handle_t {
        self.0.get()
    }

    pub fn native(&self) -> usize {
        self.raw() as usize
    }
}
