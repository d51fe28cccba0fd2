//! Reserved addresses, physical memory, and the mappings between them.
//!
//! The registry finds the reservation for an address. What is mapped there is looked up for each
//! command, which then retains the mappings that it touches and their physical memory.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use level_zero_sys::*;
use parking_lot::RwLock;

use super::region::{Region, out_of_memory};
use super::registry;
use crate::backend::virtual_memory::{Access, VirtualMemory};
use crate::backend::work::Resource;
use crate::diagnostic::error::{Result, fail, failure, require, violation};
use crate::diagnostic::history;
use crate::diagnostic::kind::ObjectKind;
use crate::driver::{self, Device, QueueScope};
use crate::handle::id::Id;
use crate::handle::table::{Boxed, Shared, Table, table};
use crate::scheduler::command::Uses;
use crate::scheduler::lifetime;

table!(PHYSICALS: Boxed<Physical>, PhysicalMemory, _ze_physical_mem_handle_t);
pub static RESERVATIONS: Table<()> = Table::new(ObjectKind::Reservation);
pub static MAPPINGS: Table<()> = Table::new(ObjectKind::Mapping);

/// The pages that are mapped, by address. Reservations come and go under this lock too.
static PAGES: RwLock<Pages> = RwLock::new(BTreeMap::new());

type Pages = BTreeMap<usize, Page>;

pub struct Physical {
    pub context: Id,
    /// `None` for the host's.
    pub device: Option<&'static Device>,
    pub size: usize,
    pub resource: Resource,
}

/// What one `zeVirtualMemMap` made. It lives until the last of its pages is unmapped.
#[derive(Clone, Copy)]
pub struct Mapping {
    pub region: Region,
    pub physical: Id,
}

struct Page {
    mapping: Arc<Mapping>,
    access: Access,
}

impl Physical {
    pub fn create(
        context: Id,
        device: Option<&'static Device>,
        size: usize,
        imported: Option<Resource>,
    ) -> Result<Id> {
        let (driver, root) = (driver::get()?, device.map(|device| device.root));
        let virtual_memory = driver.virtual_memory()?;
        if size as u64 > driver.capacity(device) {
            return Err(out_of_memory(device, size, ""));
        }
        driver.charge(device, size)?;
        let add = |resource| {
            PHYSICALS.add(Self {
                context,
                device,
                size,
                resource,
            })
        };
        let resource = imported.map_or_else(|| virtual_memory.create(root, size), Ok);
        let resource = resource.map_err(|why| out_of_memory(device, size, &format!(": {why}")));
        resource
            .and_then(add)
            .inspect_err(|_| driver.refund(device, size))
    }
}

impl Shared<Physical> {
    /// A mapping may outlive its memory, but no command can then use it.
    pub fn destroy(&self) -> Result {
        lifetime::destroy_boxed(&PHYSICALS, self.id)?;
        driver::get()?.refund(self.device, self.size);
        Ok(())
    }
}

pub fn reserve(context: Id, hint: usize, size: usize) -> Result<usize> {
    let virtual_memory = driver::get()?.virtual_memory()?;
    let base = virtual_memory.reserve(hint, size).ok_or_else(|| {
        failure!(
            ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY,
            "no {size} bytes of addresses are free"
        )
    })?;
    let reservation = RESERVATIONS.insert(|()| {});
    // SAFETY: the pages were just reserved, and their address has not been returned.
    let reservation =
        reservation.inspect_err(|_| unsafe { virtual_memory.unreserve(base..base + size) })?;
    let region = Region {
        owner: reservation.id,
        base,
        size,
        kind: ZE_MEMORY_TYPE_DEVICE,
        device: None,
        context: context.handle(),
    };
    history::rename(region.owner.handle(), &region);
    registry::add_other(region);
    Ok(base)
}

/// The reservation of `context` that has all of `pages`.
fn reservation_of(context: Id, pages: &Range<usize>) -> Result<Region> {
    let (start, size) = (pages.start, pages.len());
    let region = registry::near(start).filter(Region::is_reservation);
    let region = region.ok_or_else(|| violation!(Mapping, "{start:#x} is not reserved"))?;
    region.owner.check_context(region.context, context)?;
    require!(
        pages.end <= region.base + region.size,
        Mapping,
        "{size} bytes at {start:#x} run past the end of {region}"
    );
    Ok(region)
}

/// Unmaps what is left in a reservation, and frees it.
pub fn free(context: Id, pages: Range<usize>) -> Result {
    let (virtual_memory, mut mapped) = (driver::get()?.virtual_memory()?, PAGES.write());
    let (start, size) = (pages.start, pages.len());
    let region = registry::near(start)
        .filter(|region| region.is_reservation() && (region.base, region.size) == (start, size))
        .ok_or_else(|| {
            violation!(
                Free,
                "{size} bytes at {start:#x} are not one whole live reservation"
            )
        })?;
    region.owner.check_context(region.context, context)?;
    lifetime::check_unused(region.owner, &region)?;
    remove_pages(&mut mapped, virtual_memory, pages.clone())?;
    lifetime::destroy(&RESERVATIONS, region.owner, &region, |()| {
        registry::forget_others(region.owner);
        // SAFETY: this is the reservation's one removal, and nothing is mapped in it.
        unsafe { virtual_memory.unreserve(pages) };
    })
}

pub fn map(
    context: Id,
    pages: Range<usize>,
    physical: &Shared<Physical>,
    offset: usize,
    access: Access,
) -> Result {
    let (virtual_memory, mut mapped) = (driver::get()?.virtual_memory()?, PAGES.write());
    reservation_of(context, &pages)?;
    physical
        .id
        .check_context(physical.context.handle(), context)?;
    let (id, base, size, capacity) = (physical.id, pages.start, pages.len(), physical.size);
    require!(
        offset <= capacity && size <= capacity - offset,
        Mapping,
        "{size} bytes at offset {offset} run past the {capacity} of {id}"
    );
    if let Some((&address, page)) = mapped.range(pages.clone()).next() {
        let region = page.mapping.region;
        return Err(violation!(
            Mapping,
            "{address:#x} is already part of {region}"
        ));
    }
    // SAFETY: the pages are reserved and not mapped, and lie inside the memory.
    unsafe { virtual_memory.map(pages.clone(), &physical.resource, offset, access) }
        .map_err(|why| failure!(ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY, "cannot map: {why}"))?;
    let owner = MAPPINGS.insert(|()| {});
    // SAFETY: the pages were just mapped, and no command can name them yet.
    let owner = owner.inspect_err(|_| unsafe { virtual_memory.unmap(pages.clone()) })?;
    let region = Region {
        owner: owner.id,
        base,
        size,
        kind: (physical.device).map_or(ZE_MEMORY_TYPE_HOST, |_| ZE_MEMORY_TYPE_DEVICE),
        device: physical.device,
        context: context.handle(),
    };
    history::rename(region.owner.handle(), &region);
    let mapping = Arc::new(Mapping {
        region,
        physical: id,
    });
    for address in pages.step_by(virtual_memory.page_size()) {
        let mapping = mapping.clone();
        mapped.insert(address, Page { mapping, access });
    }
    Ok(())
}

/// The first of `pages` that is not mapped, or allows less than `access`.
fn first_lacking(mapped: &Pages, pages: Range<usize>, access: Access) -> Result<Option<usize>> {
    let mut addresses = pages.step_by(driver::get()?.virtual_memory()?.page_size());
    Ok(addresses.find(|address| mapped.get(address).is_none_or(|page| page.access < access)))
}

pub fn unmap(context: Id, pages: Range<usize>) -> Result {
    let mut mapped = PAGES.write();
    let reservation = reservation_of(context, &pages)?;
    if let Some(address) = first_lacking(&mapped, pages.clone(), Access::None)? {
        return Err(violation!(
            Mapping,
            "nothing is mapped at {address:#x} of {reservation}"
        ));
    }
    remove_pages(&mut mapped, driver::get()?.virtual_memory()?, pages)
}

fn check_unused<'a>(mut pages: impl Iterator<Item = &'a Page>) -> Result {
    pages.try_for_each(|page| {
        let region = page.mapping.region;
        lifetime::check_unused(region.owner, &region)
    })
}

fn remove_pages(
    mapped: &mut Pages,
    virtual_memory: &dyn VirtualMemory,
    pages: Range<usize>,
) -> Result {
    check_unused(mapped.range(pages.clone()).map(|entry| entry.1))?;
    let addresses: Vec<_> = mapped.range(pages).map(|entry| *entry.0).collect();
    let size = virtual_memory.page_size();
    for run in addresses.chunk_by(|one, next| one + size == *next) {
        // SAFETY: the pages are mapped, and no pending command retains their mappings.
        unsafe { virtual_memory.unmap(run[0]..run[0] + run.len() * size) };
    }
    let removed = addresses.iter().filter_map(|it| mapped.remove(it));
    // Every mapping is tried, even after one fails because another thread's command has just
    // retained it.
    let ended = removed.filter_map(|page| Arc::into_inner(page.mapping));
    let destroy = |it: Mapping| lifetime::destroy(&MAPPINGS, it.region.owner, &it.region, |()| {});
    ended.map(destroy).fold(Ok(()), Result::and)
}

pub fn set_access(context: Id, pages: Range<usize>, access: Access) -> Result {
    let (virtual_memory, mut mapped) = (driver::get()?.virtual_memory()?, PAGES.write());
    reservation_of(context, &pages)?;
    if let Some(address) = first_lacking(&mapped, pages.clone(), Access::None)? {
        fail!(
            ZE_RESULT_ERROR_INVALID_ARGUMENT,
            "nothing is mapped at {address:#x}, so it has no access to change"
        );
    }
    let concerned = mapped.range(pages.clone()).map(|entry| entry.1);
    check_unused(concerned.filter(|page| page.access > access))?;
    // SAFETY: the pages are mapped, and no pending command uses one that loses access.
    unsafe { virtual_memory.protect(pages.clone(), access) }.map_err(|why| {
        failure!(
            ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY,
            "cannot change the access: {why}"
        )
    })?;
    for (_, page) in mapped.range_mut(pages) {
        page.access = access;
    }
    Ok(())
}

/// The access at the start of `pages`, and for how many bytes it stays the same.
pub fn access(context: Id, pages: Range<usize>) -> Result<(Access, usize)> {
    let (size, mapped) = (driver::get()?.virtual_memory()?.page_size(), PAGES.read());
    reservation_of(context, &pages)?;
    let access_at = |address| mapped.get(&address).map_or(Access::None, |it| it.access);
    let first = access_at(pages.start);
    let change = if first == Access::None {
        // A reservation may be huge, so only the pages that are mapped are looked at.
        let mut entries = mapped.range(pages.clone());
        entries.find_map(|(address, page)| (page.access != first).then_some(*address))
    } else {
        (pages.clone().step_by(size)).find(|address| access_at(*address) != first)
    };
    Ok((first, change.unwrap_or(pages.end) - pages.start))
}

/// What is mapped at a reserved address.
pub fn mapping_at(address: usize) -> Option<Mapping> {
    let size = driver::get().ok()?.virtual_memory().ok()?.page_size();
    Some(*PAGES.read().get(&(address / size * size))?.mapping)
}

impl Mapping {
    pub fn check_usable(&self, target: &QueueScope) -> Result {
        self.physical.check_live()?;
        self.region.check_reachable(target.context, target.device)
    }

    pub fn owners(self) -> [Id; 2] {
        [self.region.owner, self.physical]
    }
}

/// Checks a command's access to bytes that start in `reservation`, and may go on into the next one.
/// Adds their mappings and physical memory to `owners`.
pub fn check_mapped(
    target: &QueueScope,
    reservation: Region,
    bytes: Range<usize>,
    access: Access,
    owners: &mut Uses,
) -> Result {
    let (size, mapped) = (driver::get()?.virtual_memory()?.page_size(), PAGES.read());

    let (start, count) = (bytes.start, bytes.len());
    let pages = start / size * size..bytes.end;
    if let Some(address) = first_lacking(&mapped, pages.clone(), access)? {
        let state = match mapped.get(&address).map(|page| page.access) {
            None => "is not mapped",
            Some(Access::None) => "allows no access",
            Some(_) => "is read-only",
        };
        return Err(violation!(
            Mapping,
            "{count} bytes at {start:#x} of {reservation} touch the page at {address:#x}, \
             which {state}"
        ));
    }
    for (_, Page { mapping, .. }) in mapped.range(pages) {
        if !owners.ends_with(&mapping.owners()) {
            mapping.check_usable(target)?;
            owners.extend(mapping.owners());
        }
    }
    Ok(())
}
