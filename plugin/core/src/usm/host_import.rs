//! Registers the program's host memory with the driver, for faster copies.
//!
//! This is only a hint, so a range that cannot be registered is no error. A driver has one registration
//! for all its contexts, so it is released when the last of them has released the range.

use std::collections::BTreeMap;

use parking_lot::Mutex;
use zepi_loader::Address;

use crate::context::Context;
use crate::error::{Error, ErrorKind, Result};
use crate::pool::free_generation::advance_free_generation;

/// How often each range is imported, by its platform's handle and its start.
static IMPORTS: Mutex<BTreeMap<(usize, Address), usize>> = Mutex::new(BTreeMap::new());

impl Context {
    pub fn import_host_memory(&self, start: Address, size: usize) -> Result<()> {
        let (platform, mut imports) = (self.platform(), IMPORTS.lock());
        let key = (platform.handle(), start);
        if let Some(count) = imports.get_mut(&key) {
            *count += 1;
        } else if let Some(extension) = &platform.host_import
            && self.locate(start)?.is_none()
        {
            match extension.import(start, size).map_err(Error::from) {
                Ok(()) => _ = imports.insert(key, 1),
                // It overlaps another import.
                Err(error) if error.kind() == ErrorKind::InvalidValue => {}
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    pub fn release_host_memory(&self, start: Address) -> Result<()> {
        let (platform, mut imports) = (self.platform(), IMPORTS.lock());
        let key = (platform.handle(), start);
        match (imports.get_mut(&key), &platform.host_import) {
            (Some(1), Some(extension)) => {
                advance_free_generation();
                extension.release(start)?;
                imports.remove(&key);
            }
            (Some(count), _) => *count -= 1,
            (None, _) => {}
        }
        Ok(())
    }
}
