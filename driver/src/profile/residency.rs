//! Intel's driver binds device memory when it is made resident or first used, so a lack of memory
//! fails that call and not the allocation (`Context::makeMemoryResident`).

use std::collections::BTreeMap;

use parking_lot::Mutex;

use crate::error::Result;
use crate::object::memory::Region;
use crate::object::{deferred, driver};

/// The device blocks that do not count against their device's memory yet, by address.
static UNBOUND: Mutex<BTreeMap<usize, Region>> = Mutex::new(BTreeMap::new());

pub fn add_unbound(block: Region) {
    UNBOUND.lock().insert(block.base, block);
}

/// Forgets a block that is being freed. Returns whether it was never bound.
pub fn take_unbound(block: &Region) -> bool {
    super::active().is_some() && UNBOUND.lock().remove(&block.base).is_some()
}

/// Binds the blocks for which `is_needed` is true, or fails at the first that does not fit.
pub fn bind(is_needed: impl Fn(&Region) -> bool) -> Result {
    if super::active().is_none() {
        return Ok(());
    }
    deferred::collect();
    let (driver, mut unbound) = (driver::get()?, UNBOUND.lock());
    let needed: Vec<_> = unbound.values().copied().filter(is_needed).collect();
    for block in needed {
        if let Some(device) = block.device {
            driver.charge(device, block.size as u64)?;
        }
        unbound.remove(&block.base);
    }
    Ok(())
}
