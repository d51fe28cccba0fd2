//! Reserved addresses, physical memory, and the mappings between them.
//!
//! [`memory::near`] gives the reservation for an address. What is mapped there is looked up for
//! each command, which then holds the mappings that it touches, and their physical memory.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use level_zero_sys::*;
use parking_lot::RwLock;

use super::context;
use super::driver::{self, Device};
use super::memory::{self, Owners, Region};
use super::queue::Target;
use crate::check;
use crate::engine::{Access, Paging, Resource};
use crate::error::{Result, failure, misuse, require};
use crate::handle::{Boxed, Id, Kind, Shared, Table, table};

table!(PHYSICALS: Boxed<Physical>, PhysicalMemory, _ze_physical_mem_handle_t);
pub static RESERVATIONS: Table<()> = Table::new(Kind::Reservation);
pub static MAPPINGS: Table<()> = Table::new(Kind::Mapping);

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
    pub fn create(context: Id, device: Option<&'static Device>, size: usize) -> Result<Id> {
        let (driver, root) = (driver::get()?, device.map(|device| device.root));
        let paging = driver.paging()?;
        if size as u64 > driver.capacity(device) {
            return Err(memory::no_room(device, size, ""));
        }
        driver.charged(device, size, || {
            let resource = (paging.create(root, size))
                .map_err(|why| memory::no_room(device, size, &format!(": {why}")))?;
            PHYSICALS.add(Self {
                context,
                device,
                size,
                resource,
            })
        })
    }
}

impl Shared<Physical> {
    /// A mapping may outlive its memory, but no command can then use it.
    pub fn destroy(&self) -> Result {
        PHYSICALS.delete(self.id)?;
        driver::get()?.refund(self.device, self.size);
        Ok(())
    }
}

pub fn reserve(context: Id, wish: usize, size: usize) -> Result<usize> {
    let paging = driver::get()?.paging()?;
    let base = paging.reserve(wish, size).ok_or_else(|| {
        failure!(
            ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY,
            "no {size} bytes of addresses are free"
        )
    })?;
    let reservation = RESERVATIONS.insert(|()| {});
    // SAFETY: the pages were just reserved, and nobody has been told of them.
    let reservation =
        reservation.inspect_err(|_| unsafe { paging.unreserve(base..base + size) })?;
    let region = Region {
        owner: reservation.id,
        base,
        size,
        kind: ZE_MEMORY_TYPE_DEVICE,
        device: None,
        context: context.handle(),
    };
    check::origin::rename(region.owner, &region);
    memory::add_other(region);
    Ok(base)
}

/// The reservation of `context` that has all of `pages`.
fn reservation_of(context: Id, pages: &Range<usize>) -> Result<Region> {
    let (start, size) = (pages.start, pages.len());
    let region = memory::near(start).filter(Region::is_reservation);
    let region = region.ok_or_else(|| {
        misuse!(
            Mapping,
            ZE_RESULT_ERROR_INVALID_ARGUMENT,
            "{start:#x} is not reserved"
        )
    })?;
    context::check_same(context, region.owner, region.context)?;
    require!(
        pages.end <= region.base + region.size,
        Mapping,
        ZE_RESULT_ERROR_INVALID_ARGUMENT,
        "{size} bytes at {start:#x} run past the end of {region}"
    );
    Ok(region)
}

/// Unmaps what is left in a reservation, and frees it.
pub fn free(context: Id, pages: Range<usize>) -> Result {
    let (paging, mut mapped) = (driver::get()?.paging()?, PAGES.write());
    let (start, size) = (pages.start, pages.len());
    let region = memory::near(start)
        .filter(|region| region.is_reservation() && (region.base, region.size) == (start, size))
        .ok_or_else(|| {
            misuse!(
                Free,
                ZE_RESULT_ERROR_INVALID_ARGUMENT,
                "{size} bytes at {start:#x} are not one whole live reservation"
            )
        })?;
    context::check_same(context, region.owner, region.context)?;
    region.owner.check_unused(&region)?;
    remove_pages(&mut mapped, paging, pages.clone())?;
    RESERVATIONS.remove(region.owner, &region, |()| {
        memory::forget_others(region.owner);
        // SAFETY: this is the reservation's one removal, and nothing is mapped in it.
        unsafe { paging.unreserve(pages) };
    })
}

pub fn map(
    context: Id,
    pages: Range<usize>,
    physical: &Shared<Physical>,
    offset: usize,
    access: Access,
) -> Result {
    let (paging, mut mapped) = (driver::get()?.paging()?, PAGES.write());
    reservation_of(context, &pages)?;
    context::check_same(context, physical.id, physical.context.handle())?;
    let (id, base, size, room) = (physical.id, pages.start, pages.len(), physical.size);
    require!(
        offset <= room && size <= room - offset,
        Mapping,
        ZE_RESULT_ERROR_INVALID_ARGUMENT,
        "{size} bytes at offset {offset} run past the {room} of {id}"
    );
    if let Some((&address, page)) = mapped.range(pages.clone()).next() {
        let region = page.mapping.region;
        return Err(misuse!(
            Mapping,
            ZE_RESULT_ERROR_INVALID_ARGUMENT,
            "{address:#x} is already part of {region}"
        ));
    }
    // SAFETY: the pages are reserved and not mapped, and lie inside the memory.
    unsafe { paging.map(pages.clone(), &physical.resource, offset, access) }
        .map_err(|why| failure!(ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY, "cannot map: {why}"))?;
    let owner = MAPPINGS.insert(|()| {});
    // SAFETY: the pages were just mapped, and no command can name them yet.
    let owner = owner.inspect_err(|_| unsafe { paging.unmap(pages.clone()) })?;
    let region = Region {
        owner: owner.id,
        base,
        size,
        kind: (physical.device).map_or(ZE_MEMORY_TYPE_HOST, |_| ZE_MEMORY_TYPE_DEVICE),
        device: physical.device,
        context: context.handle(),
    };
    check::origin::rename(region.owner, &region);
    let mapping = Arc::new(Mapping {
        region,
        physical: id,
    });
    for address in pages.step_by(paging.page_size()) {
        let mapping = mapping.clone();
        mapped.insert(address, Page { mapping, access });
    }
    Ok(())
}

/// The first of `pages` that has nothing mapped, or less than `access`.
fn first_lacking(mapped: &Pages, pages: Range<usize>, access: Access) -> Result<Option<usize>> {
    let mut addresses = pages.step_by(driver::get()?.paging()?.page_size());
    Ok(addresses.find(|address| mapped.get(address).is_none_or(|page| page.access < access)))
}

pub fn unmap(context: Id, pages: Range<usize>) -> Result {
    let mut mapped = PAGES.write();
    let reservation = reservation_of(context, &pages)?;
    if let Some(address) = first_lacking(&mapped, pages.clone(), Access::None)? {
        return Err(misuse!(
            Mapping,
            ZE_RESULT_ERROR_INVALID_ARGUMENT,
            "nothing is mapped at {address:#x} of {reservation}"
        ));
    }
    remove_pages(&mut mapped, driver::get()?.paging()?, pages)
}

fn check_unused<'a>(mut pages: impl Iterator<Item = &'a Page>) -> Result {
    pages.try_for_each(|page| {
        let region = page.mapping.region;
        region.owner.check_unused(&region)
    })
}

fn remove_pages(mapped: &mut Pages, paging: &dyn Paging, pages: Range<usize>) -> Result {
    check_unused(mapped.range(pages.clone()).map(|entry| entry.1))?;
    let addresses: Vec<_> = mapped.range(pages).map(|entry| *entry.0).collect();
    let size = paging.page_size();
    for run in addresses.chunk_by(|one, next| one + size == *next) {
        // SAFETY: the pages are mapped, and no pending command holds their mappings.
        unsafe { paging.unmap(run[0]..run[0] + run.len() * size) };
    }
    let removed = addresses.iter().filter_map(|it| mapped.remove(it));
    // Each is tried, even after one that another thread's command has taken hold of meanwhile.
    let ended = removed.filter_map(|page| Arc::into_inner(page.mapping));
    ended
        .map(|Mapping { region, .. }| MAPPINGS.remove(region.owner, &region, |()| {}))
        .fold(Ok(()), Result::and)
}

pub fn set_access(context: Id, pages: Range<usize>, access: Access) -> Result {
    let (paging, mut mapped) = (driver::get()?.paging()?, PAGES.write());
    reservation_of(context, &pages)?;
    if let Some(address) = first_lacking(&mapped, pages.clone(), Access::None)? {
        return Err(failure!(
            ZE_RESULT_ERROR_INVALID_ARGUMENT,
            "nothing is mapped at {address:#x}, so it has no access to change"
        ));
    }
    let concerned = mapped.range(pages.clone()).map(|entry| entry.1);
    check_unused(concerned.filter(|page| page.access > access))?;
    // SAFETY: the pages are mapped, and no pending command holds one that loses some access.
    unsafe { paging.protect(pages.clone(), access) }.map_err(|why| {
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

/// The access at the start of `pages`, and for how many bytes of them it holds.
pub fn access(context: Id, pages: Range<usize>) -> Result<(Access, usize)> {
    let (size, mapped) = (driver::get()?.paging()?.page_size(), PAGES.read());
    reservation_of(context, &pages)?;
    let access_at = |address| mapped.get(&address).map_or(Access::None, |it| it.access);
    let first = access_at(pages.start);
    let change = if first == Access::None {
        // A reservation may be vast, so only the pages that are mapped are looked at.
        let mut entries = mapped.range(pages.clone());
        entries.find_map(|(address, page)| (page.access != first).then_some(*address))
    } else {
        (pages.clone().step_by(size)).find(|address| access_at(*address) != first)
    };
    Ok((first, change.unwrap_or(pages.end) - pages.start))
}

/// What is mapped at a reserved address.
pub fn mapping_at(address: usize) -> Option<Mapping> {
    let size = driver::get().ok()?.paging().ok()?.page_size();
    Some(*PAGES.read().get(&(address / size * size))?.mapping)
}

impl Mapping {
    pub fn check_usable(&self, target: &Target) -> Result {
        self.physical.check_live()?;
        self.region.check_reachable(target.context, target.device)
    }

    pub fn owners(self) -> [Id; 2] {
        [self.region.owner, self.physical]
    }
}

/// As [`memory::check_access`], for bytes that start in `reservation`. They may go on into the next.
#[cold]
pub fn check_access(
    target: &Target,
    reservation: Region,
    bytes: Range<usize>,
    access: Access,
) -> Result<Owners> {
    let (size, mapped) = (driver::get()?.paging()?.page_size(), PAGES.read());
    let mut owners = Owners::new();
    if bytes.is_empty() {
        owners.push(reservation.owner);
        return Ok(owners);
    }
    let (start, count) = (bytes.start, bytes.len());
    let pages = start / size * size..bytes.end;
    if let Some(address) = first_lacking(&mapped, pages.clone(), access)? {
        let state = match mapped.get(&address).map(|page| page.access) {
            None => "is not mapped",
            Some(Access::None) => "allows no access",
            Some(_) => "is read-only",
        };
        return Err(misuse!(
            Mapping,
            ZE_RESULT_ERROR_INVALID_ARGUMENT,
            "{count} bytes at {start:#x} of {reservation} touch the page at {address:#x}, which {state}"
        ));
    }
    for (_, Page { mapping, .. }) in mapped.range(pages) {
        if !owners.ends_with(&mapping.owners()) {
            mapping.check_usable(target)?;
            owners.extend(mapping.owners());
        }
    }
    Ok(owners)
}
