//! Virtual memory: reserving addresses, creating physical memory, and mapping it.
//!
//! Like a free, an unmap returns at once and takes effect when the earlier commands have completed.

use zepi_handles::{Ref, object};
use zepi_loader::sys::ZE_EXTERNAL_MEMORY_TYPE_FLAG_OPAQUE_FD;
use zepi_loader::{Access as PageAccess, Address, Descriptor, Reservation, Sharing};

use crate::context::Context;
use crate::device::Device;
use crate::error::Result;

/// An IPC handle of physical memory is this, a [`Descriptor`] and the size.
const MARK: &[u8] = b"ZEPIPHY1";

/// After its last release, its pages stay allocated while any of them is mapped.
pub struct PhysicalMemory {
    raw: zepi_loader::PhysicalMemory,
    is_for_ipc: bool,
    device: Ref<Device>,
    context: Ref<Context>,
    /// The front end's flags, which are only reported back.
    pub flags: u32,
}

object!(PhysicalMemory, "physical memory");

impl PhysicalMemory {
    pub fn new(
        context: Ref<Context>,
        device: Ref<Device>,
        size: usize,
        flags: u32,
        is_for_ipc: bool,
    ) -> Result<Ref<Self>> {
        let sharing = match is_for_ipc {
            true => Sharing::Export(ZE_EXTERNAL_MEMORY_TYPE_FLAG_OPAQUE_FD),
            false => Sharing::None,
        };
        Self::create(context, device, size, flags, sharing)
    }

    pub fn open_ipc_handle(
        context: Ref<Context>,
        device: Ref<Device>,
        handle: &[u8],
        flags: u32,
    ) -> Result<Ref<Self>> {
        let parse = || {
            let (descriptor, size) = handle.strip_prefix(MARK)?.split_first_chunk()?;
            let size = usize::from_le_bytes(size.try_into().ok()?);
            Some((Descriptor::from_bytes(descriptor), size))
        };
        let (descriptor, size) = parse()
            .ok_or_else(|| error!(InvalidValue, "the IPC handle is damaged, or not of zepi"))?;
        let file = (descriptor.fetch()).map_err(|cause| error!(InvalidValue, "{cause}"))?;
        let sharing = Sharing::Import(ZE_EXTERNAL_MEMORY_TYPE_FLAG_OPAQUE_FD, &file);
        Self::create(context, device, size, flags, sharing)
    }

    /// Returns a new handle's bytes, which `keeper` keeps until they are put back.
    pub fn get_ipc_handle(&self, keeper: &Context) -> Result<*const [u8]> {
        ensure!(
            self.is_for_ipc,
            InvalidArgument,
            "the physical memory was not created for IPC"
        );
        let (descriptor, file) = Descriptor::export(self.raw.descriptor()?)?;
        let handle = [MARK, &descriptor.to_bytes(), &self.size().to_le_bytes()].concat();
        Ok(keeper.ipc_handles.lock().keep(handle.into(), Some(file)))
    }

    fn create(
        context: Ref<Context>,
        device: Ref<Device>,
        size: usize,
        flags: u32,
        sharing: Sharing,
    ) -> Result<Ref<Self>> {
        let is_for_ipc = !matches!(sharing, Sharing::None);
        ensure!(
            !is_for_ipc || device.exports_physical_memory(),
            Unsupported,
            "the driver cannot share physical memory between processes"
        );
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
                sharing,
            )?)
        };
        let raw = match device.can_never_fit(size) {
            true => Context::retry_after_trim(make),
            false => Context::retry_on_oom(|| Context::retry_after_trim(make)),
        }?;
        Ok(Ref::new(Self {
            raw,
            is_for_ipc,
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

fn check_pages(page: usize, numbers: &[usize]) -> Result<()> {
    ensure!(
        numbers.iter().all(|number| number.is_multiple_of(page)),
        InvalidValue,
        "addresses, sizes and offsets must be multiples of the page's {page} bytes"
    );
    Ok(())
}

impl Context {
    /// Returns the number of which addresses and sizes must be multiples, on one device or on all.
    pub fn page_size(&self, device: Option<&Ref<Device>>, size: usize) -> Result<usize> {
        let devices = device.map_or(self.devices(), std::slice::from_ref);
        devices.iter().try_fold(1, |page, device| {
            self.root_index(device)?;
            Ok(page.max(self.raw.virtual_page_size(device.raw, size.max(1))?))
        })
    }

    /// Whether `address` lies in a reservation, which the driver may describe as an allocation.
    pub(super) fn is_reserved(&self, address: Address) -> bool {
        self.address_space.lock().reservation(address, 1).is_ok()
    }

    /// Starts at `hint` if that is free and not zero.
    pub fn reserve_addresses(&self, hint: usize, size: usize) -> Result<Address> {
        ensure!(size > 0, InvalidSize, "a reservation cannot be empty");
        let reservation = Reservation::new(&self.raw, hint, size)?;
        let base = reservation.base();
        self.address_space
            .lock()
            .reservations
            .insert(base, reservation);
        Ok(base)
    }

    /// Frees a reservation, and unmaps all that is mapped in it. Returns at once, like a free.
    pub fn free_addresses(&self, start: Address, size: usize) -> Result<()> {
        let mut space = self.address_space.lock();
        let found = space.reservation(start, size)?;
        ensure!(
            (found.base(), found.size()) == (start, size),
            InvalidValue,
            "only a whole reservation can be freed"
        );
        let mappings = space.take_mappings(start, size)?;
        // Each mapping retains its reservation.
        let reservation = space.reservations.remove(&start);
        drop(space);
        mappings
            .into_iter()
            .for_each(|(serial, mapping)| self.defer_free(serial, mapping));
        drop(reservation);
        Ok(())
    }

    /// First waits for the commands that still retain an earlier mapping of these addresses.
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
        // Freed memory waits for one range of commands after the other, so this can take rounds.
        loop {
            let in_the_way = self.address_space.lock().unmapping_in(start, size);
            if in_the_way.is_empty() {
                break;
            }
            for freed in in_the_way {
                (self.queues().iter()).try_for_each(|it| it.wait_for(freed.as_ptr().addr()))?;
            }
        }

        let mut space = self.address_space.lock();
        let reservation = space.reservation(start, size)?;
        ensure!(
            space.mappings_in(start, size).is_empty(),
            InvalidValue,
            "some of {size} bytes at {:#x} are mapped already",
            start.get()
        );
        let mapping = reservation.map(start, size, &memory.raw, offset, access)?;
        space
            .mappings
            .insert(start, (mapping, self.next_allocation_serial()));
        Ok(())
    }

    /// Returns at once. The pages stay mapped until the commands submitted so far have completed.
    pub fn unmap(&self, start: Address, size: usize) -> Result<()> {
        let mut space = self.address_space.lock();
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
            .for_each(|(serial, mapping)| self.defer_free(serial, mapping));
        Ok(())
    }

    /// Taking access away waits for the work submitted so far, which may need it.
    pub fn set_page_access(&self, start: Address, size: usize, access: PageAccess) -> Result<()> {
        let reservation = self.address_space.lock().reservation(start, size)?.clone();
        check_pages(self.page_size(None, 1)?, &[start.get(), size])?;
        let had = reservation.access(start, size)?;
        if access != PageAccess::ReadWrite
            && had != (PageAccess::None, size)
            && had != (access, size)
        {
            (self.queues().iter()).try_for_each(|queue| queue.finish())?;
        }
        Ok(reservation.set_access(start, size, access)?)
    }

    /// Returns the access mode at `start`.
    pub fn page_access(&self, start: Address, size: usize) -> Result<PageAccess> {
        let space = self.address_space.lock();
        let reservation = space.reservation(start, size)?;
        if space.mappings_in(start, 1).is_empty() {
            return Ok(PageAccess::None);
        }
        check_pages(self.page_size(None, 1)?, &[start.get(), size])?;
        Ok(reservation.access(start, size)?.0)
    }
}
