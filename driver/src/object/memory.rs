//! The memory that the driver knows: blocks, module globals, reservations and imported host memory.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, AtomicUsize};
use std::{fmt, mem};

use level_zero_sys::*;
use parking_lot::{Mutex, RwLock};
use smallvec::SmallVec;

use super::driver::{self, Device};
use super::queue::Target;
use super::{context, pages, virtual_memory};
use crate::check::{self, guard};
use crate::engine::{Access, Allocation, Engine, PAGE, Placement, Resource};
use crate::error::{Error, Result, failure, misuse, require};
use crate::handle::{Id, Kind, Table};
use crate::profile::{self, cache, residency};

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
    backing: Mutex<Backing>,
}

/// What is behind a block's addresses.
#[derive(Default)]
enum Backing {
    /// An allocation of the engine.
    #[default]
    Own,
    /// The same, once it has been shared: its physical memory, and the block's offset in that.
    Pinned(Resource, usize),
    /// Another process's memory, which stays open while this is held.
    Opened(#[expect(dead_code)] Resource),
}

/// What a command must hold for one of its accesses.
pub type Owners = SmallVec<[Id; 1]>;

#[derive(Clone, Copy)]
pub struct Region {
    /// What a command that uses the region must hold: a block, module, import, reservation or mapping.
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
            _ if self.is_reservation() => "reserved",
            _ if self.owner.is(Kind::Mapping) => "mapped",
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

/// `why` is empty, or goes on from the sentence.
pub fn no_room(device: Option<&Device>, size: usize, why: &str) -> Error {
    match device {
        Some(device) => failure!(
            ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY,
            "{device} has no room for {size} bytes{why}"
        ),
        None => failure!(
            ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY,
            "the host has no room for {size} bytes{why}"
        ),
    }
}

/// Makes `bytes` known as a block.
fn register(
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
        block
            .device
            .store(device.map_or(NO_DEVICE, |device| device.index), Relaxed);
        block.context.store(context.handle(), Relaxed);
        *block.backing.lock() = backing;
    })?;
    pages::assign(bytes.start..bytes.end + 1, Some(block.id.index()));
    if check::enabled()
        && let Some(region) = block_at(bytes.start)
    {
        check::origin::rename(block.id, &region);
        guard::name(region);
    }
    Ok(())
}

pub fn allocate(
    context: Id,
    kind: ze_memory_type_t,
    device: Option<&Device>,
    size: usize,
    alignment: usize,
) -> Result<usize> {
    let driver = driver::get()?;
    let (engine, no_room) = (&*driver.engine, || no_room(device, size, ""));
    let fits = size as u64 <= driver.capacity(device);
    let request = pages_for(size, alignment, kind, device)
        .filter(|_| fits)
        .ok_or_else(no_room)?;
    let binds_later = profile::active().is_some() && kind == ZE_MEMORY_TYPE_DEVICE;
    driver.charged(device.filter(|_| !binds_later), size, || {
        let base = (check::enabled()
            .then(|| guard::allocate(engine, request.placement, size, alignment)))
        .flatten()
        .or_else(|| engine.allocate(request))
        .ok_or_else(no_room)?;
        register(
            context,
            kind,
            device,
            base..base + size,
            alignment,
            Backing::Own,
        )
        // SAFETY: the pages were just allocated, and nobody has been told of them.
        .inspect_err(|_| unsafe { give_back(engine, base, request) })?;
        if let Some(block) = block_at(base).filter(|_| binds_later) {
            residency::add_unbound(block);
        }
        Ok(base)
    })
}

/// Makes a block of another process's memory, which `view` keeps at `bytes`.
pub fn adopt(context: Id, device: &Device, bytes: Range<usize>, view: Resource) -> Result {
    let backing = Backing::Opened(view);
    register(
        context,
        ZE_MEMORY_TYPE_DEVICE,
        Some(device),
        bytes,
        0,
        backing,
    )
}

/// The physical memory of a block, and its offset there. `pin` finds them the first time.
pub fn pinned(
    region: Region,
    pin: impl FnOnce() -> Result<(Resource, usize)>,
) -> Result<(Resource, usize)> {
    let (_hold, block) = (region.owner.hold()?, BLOCKS.get(region.owner.handle())?);
    let mut backing = block.backing.lock();
    match &*backing {
        Backing::Own => pin().inspect(|(resource, offset)| {
            *backing = Backing::Pinned(resource.clone(), *offset);
        }),
        Backing::Pinned(resource, offset) => Ok((resource.clone(), *offset)),
        Backing::Opened(_) => Err(failure!(
            ZE_RESULT_ERROR_INVALID_ARGUMENT,
            "{region} was opened from an IPC handle, and only its owner can make another"
        )),
    }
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
    let region = block_from(context, address)?;
    require!(
        !region.is_opened(),
        Ipc,
        ZE_RESULT_ERROR_INVALID_ARGUMENT,
        "{region} was opened from an IPC handle, so it is closed and not freed"
    );
    Ok(region)
}

/// The block that starts at `address`, if `context` opened it from an IPC handle.
pub fn closable(context: Id, address: usize) -> Result<Region> {
    let region = block_from(context, address)?;
    require!(
        region.is_opened(),
        Ipc,
        ZE_RESULT_ERROR_INVALID_ARGUMENT,
        "{region} was not opened from an IPC handle"
    );
    Ok(region)
}

fn block_from(context: Id, address: usize) -> Result<Region> {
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
        hide(region);
        cache::forget(&region);
        let is_unbound = residency::take_unbound(&region);
        let backing = mem::take(&mut *block.backing.lock());
        if !matches!(backing, Backing::Opened(_))
            && let Some(request) = pages_for(size, block.alignment.load(Relaxed), kind, device)
        {
            // SAFETY: this is the block's one removal, and no pending command holds it.
            unsafe { give_back(&*driver.engine, base, request) };
            driver.refund(device.filter(|_| !is_unbound), size);
        }
    })
}

/// No address finds the block from now on.
pub fn hide(block: Region) {
    pages::assign(block.base..block.base + block.size + 1, None);
}

#[inline(always)]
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

/// The reservation around `address`. Never sleeps, for the fault handler.
pub fn reservation_of_fault(address: usize) -> Option<Region> {
    let region = *OTHERS.try_read()?.range(..=address).next_back()?.1;
    (region.is_reservation() && region.contains(address)).then_some(region)
}

fn with_others<T>(change: impl FnOnce(&mut BTreeMap<usize, Region>) -> T) -> T {
    let mut others = OTHERS.write();
    let value = change(&mut others);
    HAS_OTHERS.store(!others.is_empty(), Release);
    value
}

/// Makes a reservation or a module's global known, so that a command which names it holds its owner.
pub fn add_other(region: Region) {
    with_others(|others| others.insert(region.base, region));
}

pub fn forget_others(owner: Id) {
    with_others(|others| others.retain(|_, region| region.owner != owner));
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

    #[inline]
    pub fn is_reservation(&self) -> bool {
        self.owner.is(Kind::Reservation)
    }

    pub fn is_device_block(&self) -> bool {
        self.owner.is(Kind::Memory) && self.kind == ZE_MEMORY_TYPE_DEVICE
    }

    pub fn is_opened(&self) -> bool {
        let block = BLOCKS.contents(self.owner.index());
        block.is_some_and(|block| matches!(*block.backing.lock(), Backing::Opened(_)))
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
        if self.kind != ZE_MEMORY_TYPE_DEVICE {
            return Ok(());
        }
        let its_context = self.context;
        require!(
            its_context == context.handle(),
            Context,
            ZE_RESULT_ERROR_INVALID_ARGUMENT,
            "{self} belongs to context {its_context:#x}, not to {context}"
        );
        let Some(owner) = self.device else {
            return Ok(());
        };
        require!(
            driver::get()?.reaches(device, owner),
            Device,
            ZE_RESULT_ERROR_INVALID_ARGUMENT,
            "{self} is on {owner}, to which {device} has no peer access"
        );
        Ok(())
    }
}

/// A short cut for a command that will hold nothing: true only if [`check_access`] would pass, with
/// checking off. It knows a device's own blocks, and host memory.
#[inline(always)]
pub fn is_plainly_accessible(target: &Target, address: usize, size: usize) -> bool {
    let Some(block) = pages::find(address).and_then(|index| BLOCKS.at(index)) else {
        return address != 0 && !HAS_OTHERS.load(Acquire);
    };
    let offset = address.wrapping_sub(block.base.load(Relaxed));
    offset.saturating_add(size) <= block.size.load(Relaxed)
        && (block.kind.load(Relaxed) != ZE_MEMORY_TYPE_DEVICE.0
            || block.context.load(Relaxed) == target.context.handle()
                && block.device.load(Relaxed) == target.device.index)
}

/// Checks a command's access to `size` bytes, and returns what it must hold. Memory that the driver
/// does not know is taken for the host's.
#[inline]
pub fn check_access(
    target: &Target,
    address: usize,
    size: usize,
    access: Access,
) -> Result<Owners> {
    if address == 0 {
        return Err(null_address());
    }
    let Some(region) = near(address) else {
        if size != 0 && check::enabled() {
            guard::check_stray(address)?;
        }
        return Ok(Owners::new());
    };
    region.check_reachable(target.context, target.device)?;
    if region.is_reservation() {
        let bytes = address..address.saturating_add(size);
        return virtual_memory::check_access(target, region, bytes, access);
    }
    let fits = address.wrapping_sub(region.base).saturating_add(size) <= region.size;
    // What lies past an import is still the application's memory.
    require!(
        fits || region.kind == ZE_MEMORY_TYPE_UNKNOWN,
        Overrun,
        ZE_RESULT_ERROR_INVALID_SIZE,
        "{size} bytes at {address:#x} run past the end of {region}"
    );
    Ok(Owners::from_buf([region.owner]))
}

#[cold]
pub fn null_address() -> Error {
    misuse!(
        NullPointer,
        ZE_RESULT_ERROR_INVALID_NULL_POINTER,
        "a memory address is null"
    )
}
