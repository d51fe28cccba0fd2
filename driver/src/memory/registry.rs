//! Finds the region that an address lies in. Blocks are found through a page table with no lock,
//! and the rarer kinds of region through a sorted map.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, AtomicUsize};

use level_zero_sys::*;
use parking_lot::{Mutex, RwLock};

use super::region::Region;
use super::{guard, pages};
use crate::backend::work::Resource;
use crate::diagnostic::error::{Result, fail, failure, violation};
use crate::diagnostic::history;
use crate::diagnostic::kind::ObjectKind;
use crate::driver::{self, Device};
use crate::handle::id::Id;
use crate::handle::table::Table;
use crate::scheduler::lifetime;

pub static BLOCKS: Table<Block> = Table::new(ObjectKind::Memory);
static IMPORTS: Table<()> = Table::new(ObjectKind::Import);

/// The regions other than blocks and mappings, by their start.
static OTHERS: RwLock<BTreeMap<usize, Region>> = RwLock::new(BTreeMap::new());
/// Lets most look-ups skip the lock on [`OTHERS`].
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
    backing: Mutex<Backing>,
}

/// What is behind a block's addresses.
#[derive(Default)]
pub enum Backing {
    /// An allocation of the backend.
    #[default]
    Own,
    /// The same, after its first IPC export: its physical memory, and the block's offset in that.
    Pinned(Resource, usize),
    /// Another process's memory, which stays mapped until this is dropped.
    Opened(#[expect(dead_code)] Resource),
    /// The same, from a file descriptor. It is freed and not closed.
    Imported(#[expect(dead_code)] Resource),
}

/// Adds a block to the registry.
pub fn register(
    context: Id,
    kind: ze_memory_type_t,
    device: Option<&Device>,
    bytes: Range<usize>,
    alignment: usize,
    backing: Backing,
) -> Result {
    let block = BLOCKS.insert(|block| {
        block.base.store(bytes.start, Relaxed);
        block.size.store(bytes.len(), Relaxed);
        block.alignment.store(alignment, Relaxed);
        block.kind.store(kind.0, Relaxed);
        let device = device.map_or(NO_DEVICE, |device| device.index);
        block.device.store(device, Relaxed);
        block.context.store(context.handle(), Relaxed);
        *block.backing.lock() = backing;
    })?;
    pages::assign(bytes.start..bytes.end + 1, Some(block.id.index()));
    if zepi_findings::enabled()
        && let Some(region) = block_at(bytes.start)
    {
        history::rename(block.id.handle(), &region);
        guard::name(region);
    }
    Ok(())
}

/// The physical memory of a block, and its offset there. The first call gets them from `pin`.
pub fn pinned(
    region: Region,
    pin: impl FnOnce() -> Result<(Resource, usize)>,
) -> Result<(Resource, usize)> {
    let (_guard, block) = (region.owner.retain()?, BLOCKS.get(region.owner.handle())?);
    let mut backing = block.backing.lock();
    match &*backing {
        Backing::Own => pin().inspect(|(resource, offset)| {
            *backing = Backing::Pinned(resource.clone(), *offset);
        }),
        Backing::Pinned(resource, offset) => Ok((resource.clone(), *offset)),
        Backing::Opened(_) | Backing::Imported(_) => Err(failure!(
            ZE_RESULT_ERROR_INVALID_ARGUMENT,
            "{region} is imported, and only its owner can export it"
        )),
    }
}

/// The block of `context` that starts at `address`, which is about to be freed or closed.
pub fn block_from(context: Id, address: usize) -> Result<Region> {
    let region = block_at(address);
    if region.is_none() && zepi_findings::enabled() {
        guard::check_stray(address)?;
    }
    let region = region.filter(|region| region.base == address);
    let region = region
        .ok_or_else(|| violation!(Free, "{address:#x} is not the start of a live memory block"))?;
    region.owner.check_context(region.context, context)?;
    Ok(region)
}

/// Whether a block was opened from an IPC handle.
pub fn is_opened(region: &Region) -> bool {
    let block = BLOCKS.value_at(region.owner.index());
    block.is_some_and(|block| matches!(*block.backing.lock(), Backing::Opened(_)))
}

/// Removes a block unless a pending command uses it. `release` gets the block's alignment, or
/// `None` if the block is imported and so is not ours to free.
pub fn remove(region: Region, release: impl FnOnce(Option<usize>)) -> Result {
    lifetime::destroy(&BLOCKS, region.owner, &region, |block| {
        hide(region);
        let backing = std::mem::take(&mut *block.backing.lock());
        let is_own = matches!(backing, Backing::Own | Backing::Pinned(..));
        release(is_own.then(|| block.alignment.load(Relaxed)));
    })
}

/// Takes the block out of the page table, so that look-ups by address no longer find it.
pub fn hide(block: Region) {
    pages::assign(block.base..block.base + block.size + 1, None);
}

pub fn block_at(address: usize) -> Option<Region> {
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

/// The region that `address` points into. A pointer just past the end of a block also finds it.
pub fn near(address: usize) -> Option<Region> {
    block_at(address).or_else(|| HAS_OTHERS.load(Acquire).then(|| other_at(address))?)
}

fn other_at(address: usize) -> Option<Region> {
    let region = *OTHERS.read().range(..=address).next_back()?.1;
    region.contains(address).then_some(region)
}

/// The reservation around `address`. It does not wait for the lock, which a faulting thread may
/// hold.
pub fn try_reservation_at(address: usize) -> Option<Region> {
    let region = *OTHERS.try_read()?.range(..=address).next_back()?.1;
    (region.is_reservation() && region.contains(address)).then_some(region)
}

fn with_others<T>(change: impl FnOnce(&mut BTreeMap<usize, Region>) -> T) -> T {
    let mut others = OTHERS.write();
    let value = change(&mut others);
    HAS_OTHERS.store(!others.is_empty(), Release);
    value
}

/// Adds a reservation or a module's global, so that a command which uses it retains its owner.
pub fn add_other(region: Region) {
    with_others(|others| others.insert(region.base, region));
}

pub fn forget_others(owner: Id) {
    with_others(|others| others.retain(|_, region| region.owner != owner));
}

/// Registers host memory that the application allocated itself. With a context, it becomes host USM.
pub fn import(base: usize, size: usize, context: Option<Id>) -> Result {
    let end = base.checked_add(size).filter(|_| size != 0);
    let end = end.ok_or_else(|| {
        violation!(
            Value,
            ZE_RESULT_ERROR_INVALID_SIZE,
            "{size} bytes cannot be imported"
        )
    })?;
    with_others(|others| {
        let before = others.range(..end).next_back().map(|entry| *entry.1);
        let overlap = before.filter(|it| it.base + it.size > base);
        if let Some(region) = overlap.or(block_at(base)).or(block_at(end - 1)) {
            fail!(
                ZE_RESULT_ERROR_INVALID_ARGUMENT,
                "the range overlaps {region}"
            );
        }
        let region = Region {
            owner: IMPORTS.insert(|()| {})?.id,
            base,
            size,
            kind: context.map_or(ZE_MEMORY_TYPE_UNKNOWN, |_| ZE_MEMORY_TYPE_HOST),
            device: None,
            context: context.map_or(0, Id::handle),
        };
        others.insert(base, region);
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

/// The host USM of `context` that starts at `address`, if that is the application's own memory.
pub fn registered(context: Id, address: usize) -> Option<Region> {
    near(address).filter(|it| {
        it.owner.is(ObjectKind::Import) && (it.base, it.context) == (address, context.handle())
    })
}

pub fn release_import(region: Region) -> Result {
    lifetime::destroy(&IMPORTS, region.owner, &region, |()| {
        _ = with_others(|others| others.remove(&region.base))
    })
}
