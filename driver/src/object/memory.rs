//! The memory that the driver knows: its own blocks, module globals, and imported host memory.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, AtomicUsize};

use level_zero_sys::*;
use parking_lot::RwLock;

use super::driver::{self, Device};
use super::queue::Target;
use super::{context, pages};
use crate::check::{self, guard};
use crate::engine::{Allocation, Engine, PAGE, Placement};
use crate::error::{Error, Result, failure, misuse, require};
use crate::handle::{Id, Kind, Table};

pub static BLOCKS: Table<Block> = Table::new(Kind::Memory);
static IMPORTS: Table<()> = Table::new(Kind::Import);

/// Regions that are no block, by their start.
static OTHERS: RwLock<BTreeMap<usize, Region>> = RwLock::new(BTreeMap::new());
/// Spares most look-ups the lock on [`OTHERS`].
static HAS_OTHERS: AtomicBool = AtomicBool::new(false);

const NO_DEVICE: usize = usize::MAX;

/// A [`Region`] in a form that can be read with no lock.
#[derive(Default)]
pub struct Block {
    base: AtomicUsize,
    size: AtomicUsize,
    alignment: AtomicUsize,
    kind: AtomicU32,
    device: AtomicUsize,
    context: AtomicU64,
}

#[derive(Clone, Copy)]
pub struct Region {
    /// What a command that uses the region must hold: the block, the module or the import.
    pub owner: Id,
    pub base: usize,
    pub size: usize,
    /// Unknown for imported memory.
    pub kind: ze_memory_type_t,
    pub device: Option<&'static Device>,
    /// The context's handle. Imported memory has none.
    pub context: u64,
}

impl fmt::Display for Region {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let kind = match self.kind {
            ZE_MEMORY_TYPE_HOST => "host",
            ZE_MEMORY_TYPE_DEVICE => "device",
            ZE_MEMORY_TYPE_SHARED => "shared",
            _ => "imported",
        };
        check::mention(self.owner.handle());
        write!(out, "{kind} memory {:#x} ({} bytes)", self.base, self.size)
    }
}

/// The pages for a block. There is always a byte to spare, so that a pointer to its end is not
/// taken for one into the next block.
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
    let size = size.checked_add(1)?.checked_next_multiple_of(PAGE)?;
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
    let no_room = || match device {
        Some(device) => failure!(
            ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY,
            "{device} has no room for {size} bytes"
        ),
        None => failure!(
            ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY,
            "the host has no room for {size} bytes"
        ),
    };
    let fits = size as u64 <= driver.engine.traits().memory_size;
    let request = pages_for(size, alignment, kind, device)
        .filter(|_| fits)
        .ok_or_else(no_room)?;
    if let Some(device) = device {
        driver.reserve_memory(device.root, size as u64)?;
    }
    let engine = &*driver.engine;
    let register = |base| {
        let block = BLOCKS.insert(|block| {
            block.base.store(base, Relaxed);
            block.size.store(size, Relaxed);
            block.alignment.store(alignment, Relaxed);
            block.kind.store(kind.0, Relaxed);
            block
                .device
                .store(device.map_or(NO_DEVICE, |device| device.index), Relaxed);
            block.context.store(context.handle(), Relaxed);
        });
        // SAFETY: the pages were just allocated, and nobody has been told of them.
        let block = block.inspect_err(|_| unsafe { give_back(engine, base, request) })?;
        pages::assign(base..base + size + 1, Some(block.id.index()));
        if check::enabled()
            && let Some(region) = block_at(base)
        {
            check::origin::rename(block.id, &region);
            guard::name(region);
        }
        Ok(base)
    };
    let outcome = (check::enabled()
        .then(|| guard::allocate(engine, request.placement, size, alignment)))
    .flatten()
    .or_else(|| engine.allocate(request))
    .ok_or_else(no_room)
    .and_then(register);
    if let (Err(_), Some(device)) = (&outcome, device) {
        driver.release_memory(device.root, size as u64);
    }
    outcome
}

/// # Safety
/// `base` is a block that [`allocate`] made for `request`, and is not used again.
unsafe fn give_back(engine: &dyn Engine, base: usize, request: Allocation) {
    // SAFETY: as the caller promises. A block without guards is the engine's whole allocation.
    unsafe {
        if !(check::enabled() && guard::free(engine, base)) {
            engine.free(base, request);
        }
    }
}

/// The block that starts at `address`, if `context` may free it.
pub fn freeable(context: Id, address: usize) -> Result<Region> {
    let region = block_at(address);
    if region.is_none() && check::enabled() {
        guard::check_stray(address)?;
    }
    let region = region
        .filter(|region| region.base == address)
        .ok_or_else(|| {
            misuse!(
                Free,
                ZE_RESULT_ERROR_INVALID_ARGUMENT,
                "{address:#x} is not the start of a live memory block"
            )
        })?;
    context::check_same(context, region.owner, region.context)?;
    Ok(region)
}

pub fn free(region: Region) -> Result {
    let driver = driver::get()?;
    let Region {
        owner,
        base,
        size,
        kind,
        device,
        ..
    } = region;
    BLOCKS.remove(owner, &region, |block| {
        if let Some(request) = pages_for(size, block.alignment.load(Relaxed), kind, device) {
            pages::assign(base..base + size + 1, None);
            // SAFETY: this is the block's one removal, and no pending command holds it.
            unsafe { give_back(&*driver.engine, base, request) };
        }
    })?;
    if let Some(device) = device {
        driver.release_memory(device.root, size as u64);
    }
    Ok(())
}

#[inline]
fn block_at(address: usize) -> Option<Region> {
    let block = BLOCKS.at(pages::find(address)?)?;
    Some(Region {
        owner: block.id,
        base: block.base.load(Relaxed),
        size: block.size.load(Relaxed),
        kind: ze_memory_type_t(block.kind.load(Relaxed)),
        device: driver::get().ok()?.devices.get(block.device.load(Relaxed)),
        context: block.context.load(Relaxed),
    })
}

/// The region that `address` points into, or, for a block, just past.
#[inline]
pub fn near(address: usize) -> Option<Region> {
    block_at(address).or_else(|| {
        if HAS_OTHERS.load(Acquire) {
            other_at(address)
        } else {
            None
        }
    })
}

fn other_at(address: usize) -> Option<Region> {
    let region = *OTHERS.read().range(..=address).next_back()?.1;
    region.contains(address).then_some(region)
}

fn with_others<T>(change: impl FnOnce(&mut BTreeMap<usize, Region>) -> T) -> T {
    let mut others = OTHERS.write();
    let value = change(&mut others);
    HAS_OTHERS.store(!others.is_empty(), Release);
    value
}

/// Makes a module's global known, so that a copy to or from it holds the module.
pub fn add_global(region: Region) {
    with_others(|others| others.insert(region.base, region));
}

pub fn forget_globals(module: Id) {
    with_others(|others| others.retain(|_, region| region.owner != module));
}

pub fn import(base: usize, size: usize) -> Result {
    let end = base.checked_add(size).filter(|_| size != 0);
    let end = end.ok_or_else(|| {
        misuse!(
            Value,
            ZE_RESULT_ERROR_INVALID_SIZE,
            "{size} bytes cannot be imported"
        )
    })?;
    with_others(|others| {
        let before = others.range(..end).next_back().map(|entry| *entry.1);
        let overlap = before
            .filter(|it| it.base + it.size > base)
            .or(block_at(base))
            .or(block_at(end - 1));
        if let Some(region) = overlap {
            return Err(failure!(
                ZE_RESULT_ERROR_INVALID_ARGUMENT,
                "the range overlaps {region}"
            ));
        }
        let owner = IMPORTS.insert(|()| {})?.id;
        others.insert(
            base,
            Region {
                owner,
                base,
                size,
                kind: ZE_MEMORY_TYPE_UNKNOWN,
                device: None,
                context: 0,
            },
        );
        Ok(())
    })
}

/// The imported region that contains `address`.
pub fn imported(address: usize) -> Result<Region> {
    let region = other_at(address).filter(|region| region.kind == ZE_MEMORY_TYPE_UNKNOWN);
    region.ok_or_else(|| {
        failure!(
            ZE_RESULT_ERROR_INVALID_ARGUMENT,
            "{address:#x} is not imported"
        )
    })
}

pub fn release_import(region: Region) -> Result {
    IMPORTS.remove(region.owner, &region, |()| {
        _ = with_others(|others| others.remove(&region.base))
    })
}

impl Region {
    pub fn contains(&self, address: usize) -> bool {
        address.wrapping_sub(self.base) < self.size
    }

    /// What a kernel needs if it reaches the region other than through a pointer argument.
    pub fn indirect_access_flag(&self) -> ze_kernel_indirect_access_flags_t {
        match self.kind {
            _ if !self.owner.is(Kind::Memory) => 0,
            ZE_MEMORY_TYPE_HOST => ZE_KERNEL_INDIRECT_ACCESS_FLAG_HOST.0,
            ZE_MEMORY_TYPE_DEVICE => ZE_KERNEL_INDIRECT_ACCESS_FLAG_DEVICE.0,
            _ => ZE_KERNEL_INDIRECT_ACCESS_FLAG_SHARED.0,
        }
    }

    /// Refuses device memory that `device`, in `context`, cannot use.
    #[inline]
    pub fn check_reachable(&self, context: Id, device: &Device) -> Result {
        let (ZE_MEMORY_TYPE_DEVICE, Some(owner)) = (self.kind, self.device) else {
            return Ok(());
        };
        let its_context = self.context;
        require!(
            its_context == context.handle(),
            Context,
            ZE_RESULT_ERROR_INVALID_ARGUMENT,
            "{self} belongs to context {its_context:#x}, not to {context}"
        );
        require!(
            driver::get()?.reaches(device, owner),
            Device,
            ZE_RESULT_ERROR_INVALID_ARGUMENT,
            "{self} is on {owner}, to which {device} has no peer access"
        );
        Ok(())
    }
}

/// Checks a command's access to `size` bytes, and returns what it must hold. Memory that the driver
/// does not know is taken for the host's.
#[inline]
pub fn check_access(target: &Target, address: usize, size: usize) -> Result<Option<Id>> {
    if address == 0 {
        return Err(null_address());
    }
    let Some(region) = near(address) else {
        if size != 0 && check::enabled() {
            guard::check_stray(address)?;
        }
        return Ok(None);
    };
    region.check_reachable(target.context, target.device)?;
    let fits = address.wrapping_sub(region.base).saturating_add(size) <= region.size;
    // What lies past an import is still the application's memory.
    require!(
        fits || region.kind == ZE_MEMORY_TYPE_UNKNOWN,
        Overrun,
        ZE_RESULT_ERROR_INVALID_SIZE,
        "{size} bytes at {address:#x} run past the end of {region}"
    );
    Ok(Some(region.owner))
}

#[cold]
fn null_address() -> Error {
    misuse!(
        NullPointer,
        ZE_RESULT_ERROR_INVALID_NULL_POINTER,
        "a memory address is null"
    )
}
