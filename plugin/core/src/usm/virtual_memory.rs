//! Reserved addresses, physical memory, and mapping the one at the other.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, Weak};

use zepi_handles::{Ref, object};
use zepi_loader::{Access as PageAccess, Mapping, Reservation};

use crate::pending_work::Users;
use crate::usm::Freed;
use crate::{Address, Context, Device, Result};

/// Its pages stay while any of them is mapped.
pub struct PhysicalMemory {
    raw: zepi_loader::PhysicalMemory,
    device: Ref<Device>,
    context: Ref<Context>,
    /// The front end's own, only reported back.
    pub flags: u32,
}

object!(PhysicalMemory, "physical memory");

impl PhysicalMemory {
    pub fn new(
        context: Ref<Context>,
        device: Ref<Device>,
        size: usize,
        flags: u32,
    ) -> Result<Ref<Self>> {
        let page = context.page_size(Some(&device), size)?;
        ensure!(
            size > 0 && size.is_multiple_of(page),
            InvalidSize,
            "{size} bytes are no whole number of {page}-byte pages"
        );
        let make = || {
            Ok(zepi_loader::PhysicalMemory::new(
                &context.raw,
                device.raw,
                size,
            )?)
        };
        let raw = Context::with_room(|| Context::with_spare_room(make))?;
        Ok(Ref::new(Self {
            raw,
            device,
            context,
            flags,
        }))
    }

    pub fn size(&self) -> usize {
        self.raw.size()
    }

    pub fn device(&self) -> &Ref<Device> {
        &self.device
    }

    pub fn context(&self) -> &Ref<Context> {
        &self.context
    }
}

#[derive(Default)]
pub(super) struct AddressSpace {
    mappings: BTreeMap<Address, Mapping>,
    reservations: BTreeMap<Address, Reservation>,
    /// Mappings that callers have ended, and that commands may still hold.
    leaving: Vec<(Range<usize>, Weak<Freed>)>,
}

fn span(start: Address, size: usize) -> Range<usize> {
    start.get()..start.get().saturating_add(size)
}

fn overlap(a: &Range<usize>, b: &Range<usize>) -> bool {
    a.start < b.end && b.start < a.end
}

fn check_pages(page: usize, numbers: &[usize]) -> Result<()> {
    ensure!(
        numbers.iter().all(|number| number.is_multiple_of(page)),
        InvalidValue,
        "addresses, sizes and offsets must be multiples of the page's {page} bytes"
    );
    Ok(())
}

impl AddressSpace {
    fn reservation(&self, start: Address, size: usize) -> Result<&Reservation> {
        let before = self.reservations.range(..=start).next_back();
        let found = before.filter(|(_, found)| size > 0 && found.covers(start, size));
        found.map(|(_, found)| found).ok_or_else(|| {
            error!(
                InvalidValue,
                "{size} bytes at {:#x} lie in no reservation",
                start.get()
            )
        })
    }

    /// The mappings that reach into the range, in order.
    fn mappings_in(&self, start: Address, size: usize) -> Vec<(Address, Range<usize>)> {
        let below = self.mappings.range(..start.plus(size)).rev();
        let spans = below.map(|(at, mapping)| (*at, span(*at, mapping.size())));
        spans
            .take_while(|(_, other)| other.end > start.get())
            .collect()
    }

    fn take_mappings(&mut self, start: Address, size: usize) -> Result<Vec<Arc<Freed>>> {
        let (inside, range) = (self.mappings_in(start, size), span(start, size));
        ensure!(
            (inside.iter()).all(|(_, other)| range.start <= other.start && other.end <= range.end),
            InvalidValue,
            "only whole mappings can be unmapped"
        );
        self.leaving.retain(|(_, freed)| freed.strong_count() > 0);
        let take = |(at, range)| {
            let freed = Arc::new(Freed::Mapping(self.mappings.remove(&at)?));
            self.leaving.push((range, Arc::downgrade(&freed)));
            Some(freed)
        };
        Ok(inside.into_iter().filter_map(take).collect())
    }
}

impl Context {
    /// What addresses and sizes must be multiples of, on one device or on all.
    pub fn page_size(&self, device: Option<&Ref<Device>>, size: usize) -> Result<usize> {
        let devices = device.map_or(self.devices(), std::slice::from_ref);
        devices.iter().try_fold(1, |page, device| {
            self.home_of(device)?;
            Ok(page.max(self.raw.virtual_page_size(device.raw, size.max(1))?))
        })
    }

    /// Whether `address` lies in a reservation, which the driver may describe as an allocation.
    pub(super) fn is_reserved(&self, address: Address) -> bool {
        self.usm.space.lock().reservation(address, 1).is_ok()
    }

    /// Starts at `wish` if that is free and not zero.
    pub fn reserve_addresses(&self, wish: usize, size: usize) -> Result<Address> {
        ensure!(size > 0, InvalidSize, "a reservation cannot be empty");
        let reservation = Reservation::new(&self.raw, wish, size)?;
        let base = reservation.base();
        self.usm.space.lock().reservations.insert(base, reservation);
        Ok(base)
    }

    /// Ends the mappings in it too. Returns at once, like a free.
    pub fn free_addresses(&self, start: Address, size: usize) -> Result<()> {
        let mut space = self.usm.space.lock();
        let found = space.reservation(start, size)?;
        ensure!(
            (found.base(), found.size()) == (start, size),
            InvalidValue,
            "only a whole reservation can be freed"
        );
        let mappings = space.take_mappings(start, size)?;
        // Each mapping holds its reservation.
        let reservation = space.reservations.remove(&start);
        drop(space);
        mappings
            .into_iter()
            .for_each(|mapping| self.keep_for_work(mapping));
        drop(reservation);
        Ok(())
    }

    /// Waits for the commands that still hold an earlier mapping of these addresses.
    pub fn map(
        &self,
        start: Address,
        size: usize,
        memory: &PhysicalMemory,
        offset: usize,
        access: PageAccess,
    ) -> Result<()> {
        ensure!(
            std::ptr::eq(&*memory.context, self),
            InvalidContext,
            "the physical memory belongs to another context"
        );
        ensure!(
            offset <= memory.size() && size <= memory.size() - offset,
            InvalidValue,
            "{size} bytes at {offset} are no part of physical memory of {}",
            memory.size()
        );
        let page = self.page_size(Some(&memory.device), size)?;
        check_pages(page, &[start.get(), size, offset])?;
        let in_the_way: Vec<_> = (self.usm.space.lock().leaving.iter())
            .filter(|(other, _)| overlap(other, &span(start, size)))
            .map(|(_, freed)| freed.clone())
            .collect();
        for freed in in_the_way {
            for queue in self.active_queues() {
                queue.wait_for(Users::Of(freed.as_ptr() as usize))?;
            }
        }

        let mut space = self.usm.space.lock();
        let reservation = space.reservation(start, size)?;
        ensure!(
            space.mappings_in(start, size).is_empty(),
            InvalidValue,
            "some of {size} bytes at {:#x} are mapped already",
            start.get()
        );
        let mapping = reservation.map(start, size, &memory.raw, offset, access)?;
        space.mappings.insert(start, mapping);
        Ok(())
    }

    /// Returns at once. The pages stay until the work submitted so far is over.
    pub fn unmap(&self, start: Address, size: usize) -> Result<()> {
        let mut space = self.usm.space.lock();
        space.reservation(start, size)?;
        let mappings = space.take_mappings(start, size)?;
        drop(space);
        ensure!(
            !mappings.is_empty(),
            InvalidValue,
            "nothing is mapped at {:#x}",
            start.get()
        );
        mappings
            .into_iter()
            .for_each(|mapping| self.keep_for_work(mapping));
        Ok(())
    }

    /// Taking access away waits for the work submitted so far, which may need it.
    pub fn set_page_access(&self, start: Address, size: usize, access: PageAccess) -> Result<()> {
        let reservation = self.usm.space.lock().reservation(start, size)?.clone();
        check_pages(self.page_size(None, 1)?, &[start.get(), size])?;
        let had = reservation.access(start, size)?;
        if access != PageAccess::ReadWrite
            && had != (PageAccess::None, size)
            && had != (access, size)
        {
            (self.active_queues().iter()).try_for_each(|queue| queue.finish())?;
        }
        Ok(reservation.set_access(start, size, access)?)
    }

    /// The access at `start`.
    pub fn page_access(&self, start: Address, size: usize) -> Result<PageAccess> {
        let space = self.usm.space.lock();
        let reservation = space.reservation(start, size)?;
        if space.mappings_in(start, 1).is_empty() {
            return Ok(PageAccess::None);
        }
        check_pages(self.page_size(None, 1)?, &[start.get(), size])?;
        Ok(reservation.access(start, size)?.0)
    }
}
