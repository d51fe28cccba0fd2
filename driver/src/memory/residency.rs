//! Under a profile, device memory is counted against its device only when it is bound: made
//! resident or first used. As in Intel's driver, a lack of memory then fails that call and not the
//! allocation (`Context::makeMemoryResident`).

use std::collections::BTreeMap;

use parking_lot::Mutex;

use super::region::Region;
use crate::diagnostic::error::Result;
use crate::driver;

/// The device blocks that do not count against their device's memory yet, by address.
static UNBOUND: Mutex<BTreeMap<usize, Region>> = Mutex::new(BTreeMap::new());

pub fn add_unbound(block: Region) {
    UNBOUND.lock().insert(block.base, block);
}

/// Forgets a block that is being freed. Returns whether it was never bound.
pub fn take_unbound(block: &Region) -> bool {
    driver::profile().is_some() && UNBOUND.lock().remove(&block.base).is_some()
}

/// Binds the blocks for which `is_needed` is true, or fails at the first that does not fit.
pub fn bind(is_needed: impl Fn(&Region) -> bool) -> Result {
    let (driver, mut unbound) = (driver::get()?, UNBOUND.lock());
    let needed: Vec<_> = unbound.values().copied().filter(is_needed).collect();
    for block in needed {
        driver.charge(block.device, block.size)?;
        unbound.remove(&block.base);
    }
    Ok(())
}
