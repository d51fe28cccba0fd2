//! Allocates and frees blocks, and counts them against their device's memory.

use level_zero_sys::*;
use parking_lot::Mutex;

use crate::backend::host::PAGE;
use crate::backend::interface::{Allocation, Backend, Placement};
use crate::diagnostic::error::Result;
use crate::diagnostic::history;
use crate::driver::{self, Device};
use crate::handle::id::Id;
use crate::memory::region::{Region, out_of_memory};
use crate::memory::registry::{self, Backing};
use crate::memory::{guard, residency, shadow};
use crate::profile::cache;
use crate::sanitizer::uses;
use crate::scheduler;
use crate::scheduler::lifetime;
use crate::scheduler::stream::SyncPoint;

/// Blocks whose free is deferred, each with the ends of the work that may still use it.
static DEFERRED: Mutex<Vec<(Region, Vec<SyncPoint>)>> = Mutex::new(Vec::new());

/// A GPU has large pages, so a kernel that reads a little past the end of a block seldom faults
/// there. On the host, this much more is mapped for the same effect.
const SLACK: usize = 64 << 10;

/// The pages for a block. They always have a spare byte, so that a pointer just past its end is not
/// taken for a pointer into the next block.
fn pages_for(
    size: usize,
    alignment: usize,
    kind: ze_memory_type_t,
    device: Option<&Device>,
) -> Option<Allocation> {
    let placement = match (kind, device.map(|device| device.root)) {
        (ZE_MEMORY_TYPE_DEVICE, Some(root)) => Placement::Device(root),
        (ZE_MEMORY_TYPE_SHARED, root) => Placement::Shared(root),
        _ => Placement::Host,
    };
    let spare = if driver::is_host() { SLACK } else { 1 };
    let size = size.checked_add(spare)?.checked_next_multiple_of(PAGE)?;
    Some(Allocation {
        placement,
        size,
        alignment: alignment.max(PAGE),
    })
}

pub fn allocate(
    context: Id,
    kind: ze_memory_type_t,
    device: Option<&Device>,
    size: usize,
    alignment: usize,
) -> Result<usize> {
    let driver = driver::get()?;
    let (backend, full) = (&*driver.backend, || out_of_memory(device, size, ""));
    let fits = size as u64 <= driver.capacity(device);
    let request = pages_for(size, alignment, kind, device).filter(|_| fits);
    let request = request.ok_or_else(full)?;
    let binds_later = driver::profile().is_some() && kind == ZE_MEMORY_TYPE_DEVICE;
    let charged = device.filter(|_| !binds_later);
    free_deferred();
    driver.charge(charged, size)?;
    let guarded = || guard::allocate(backend, request.placement, size, alignment);
    let base = zepi_findings::enabled().then(guarded).flatten();
    let is_guarded = base.is_some();
    let base = base.or_else(|| backend.allocate(request)).ok_or_else(full);
    let registered = base.and_then(|base| {
        let bytes = base..base + size;
        registry::register(context, kind, device, bytes, alignment, Backing::Own)
            // SAFETY: the pages were just allocated, and their address has not been returned.
            .inspect_err(|_| unsafe { release(backend, base, request) })?;
        Ok(base)
    });
    let base = registered.inspect_err(|_| driver.refund(charged, size))?;
    if let Some(block) = registry::block_at(base).filter(|_| binds_later) {
        residency::add_unbound(block);
    }
    if let Some(block) = registry::block_at(base).filter(|_| driver::is_sanitizing()) {
        // SAFETY: a guarded block has pages of its own, and its address has not been returned.
        unsafe { shadow::add(block, is_guarded) };
    }
    Ok(base)
}

/// # Safety
/// `base` is a block that [`allocate`] made for `request`, and is not used again.
unsafe fn release(backend: &dyn Backend, base: usize, request: Allocation) {
    // SAFETY: as the caller promises. A block without guards is the backend's whole allocation.
    unsafe {
        if !(zepi_findings::enabled() && guard::free(backend, base)) {
            backend.free(base, request);
        }
    }
}

/// Frees a block, or closes one that was opened from an IPC handle, unless a command uses it.
pub fn free(block: Region) -> Result {
    let driver = driver::get()?;
    registry::remove(block, |alignment| {
        cache::forget(&block);
        if driver::is_sanitizing() {
            uses::forget(&block);
        }
        let is_unbound = residency::take_unbound(&block);
        let request = alignment.and_then(|it| pages_for(block.size, it, block.kind, block.device));
        if let Some(request) = request {
            // SAFETY: this is the block's one removal, and no pending command retains it.
            unsafe { release(&*driver.backend, block.base, request) };
            driver.refund(block.device.filter(|_| !is_unbound), block.size);
        }
    })
}

/// Frees a block once all the work that its context has submitted so far has completed. For the
/// application the block is gone at once, and it is not reported as a leak.
pub fn defer_free(context: Id, block: Region) {
    registry::hide(block);
    history::note_destroyed(block.owner.handle());
    let ends = scheduler::stream_ends(|it| it.context == context);
    DEFERRED.lock().push((block, ends));
    free_deferred();
}

/// Carries out the deferred frees that are due. Call it before taking or counting memory.
pub fn free_deferred() {
    DEFERRED.lock().retain(|(block, ends)| {
        let is_due = ends.iter().all(|end| end.is_reached()) && lifetime::is_unused(block.owner);
        !(is_due && free(*block).is_ok())
    });
}

/// Under a profile, counts the unbound blocks for which `is_needed` is true against their devices.
pub fn make_resident(is_needed: impl Fn(&Region) -> bool) -> Result {
    if driver::profile().is_none() {
        return Ok(());
    }
    free_deferred();
    residency::bind(is_needed)
}
