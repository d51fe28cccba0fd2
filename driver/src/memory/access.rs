//! Checks the memory that a copy, fill or other command names, as the command is appended.

use level_zero_sys::*;

use super::{guard, registry, virtual_memory};
use crate::backend::virtual_memory::Access;
use crate::diagnostic::error::{Result, require};
use crate::driver::QueueScope;
use crate::scheduler::command::Uses;

/// Checks an access to `size` bytes at `address`, and adds the objects that own them to `uses`.
/// Returns the type of the memory. Memory that the driver does not know is taken to be the host's.
pub fn check_access(
    target: &QueueScope,
    address: usize,
    size: usize,
    access: Access,
    uses: &mut Uses,
) -> Result<ze_memory_type_t> {
    require!(address != 0, NullPointer, "a memory address is null");
    let Some(region) = registry::near(address) else {
        if size != 0 && zepi_findings::enabled() {
            guard::check_stray(address)?;
        }
        return Ok(ZE_MEMORY_TYPE_UNKNOWN);
    };
    region.check_reachable(target.context, target.device)?;
    if region.is_reservation() && size != 0 {
        let bytes = address..address.saturating_add(size);
        virtual_memory::check_mapped(target, region, bytes, access, uses)?;
        return Ok(region.kind);
    }
    let fits = address.wrapping_sub(region.base).saturating_add(size) <= region.size;
    // What lies past an import is still the application's memory.
    let is_allowed = fits || region.kind == ZE_MEMORY_TYPE_UNKNOWN;
    require!(
        is_allowed,
        Overrun,
        "{size} bytes at {address:#x} run past the end of {region}"
    );
    uses.push(region.owner);
    Ok(region.kind)
}
