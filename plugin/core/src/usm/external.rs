//! USM whose memory is not the pool's: registered host memory, and device memory that is shared
//! with another API or process through a file descriptor. It is freed like any other USM.

use std::fs::File;
use std::os::fd::RawFd;

use zepi_handles::{Ref, object};
use zepi_loader::sys::ze_external_memory_type_flag_t;
use zepi_loader::{Address, Allocation, MemoryKind, Sharing};

use crate::context::Context;
use crate::device::Device;
use crate::device::platform::Features;
use crate::error::Result;
use crate::pool::deferred_free::DeferredFree;

pub type HandleType = ze_external_memory_type_flag_t;

/// Memory of another API or process, which can be mapped as USM or as an image.
pub struct ExternalMemory {
    /// A copy, so that the caller may close its own descriptor.
    file: File,
    handle_type: HandleType,
    size: usize,
}

object!(ExternalMemory, "external memory");

impl ExternalMemory {
    pub fn import(
        device: &Device,
        handle_type: HandleType,
        descriptor: RawFd,
        size: usize,
    ) -> Result<Ref<Self>> {
        ensure!(
            device.imports_memory(),
            Unsupported,
            "the device cannot import memory"
        );
        Ok(Ref::new(Self {
            file: zepi_loader::duplicate(descriptor)?,
            handle_type,
            size,
        }))
    }

    pub(crate) fn sharing(&self) -> Sharing<'_> {
        Sharing::Import(self.handle_type, &self.file)
    }
}

impl Context {
    fn keep_external(&self, address: Address, allocation: Allocation) -> Address {
        let entry = (allocation, self.next_allocation_serial());
        self.external_allocations.lock().insert(address, entry);
        address
    }

    fn allocate_shared_with_others(
        &self,
        device: &Ref<Device>,
        (size, alignment): (usize, usize),
        sharing: Sharing,
    ) -> Result<Allocation> {
        self.check_device(device)?;
        ensure!(size > 0, InvalidUsmSize, "an allocation cannot be empty");
        let (raw, relaxed) = (&self.raw, device.check_allocation(size)?);
        Self::retry_after_trim(|| {
            let layout = (size, alignment);
            let made = Allocation::shared_with_others(raw, device.raw, layout, relaxed, sharing)?;
            made.set_resident(device.raw, true)?;
            Ok(made)
        })
    }

    pub fn allocate_exportable(
        &self,
        device: &Ref<Device>,
        layout: (usize, usize),
        handle_type: HandleType,
    ) -> Result<Address> {
        ensure!(
            device.exports_memory(),
            Unsupported,
            "the device cannot export memory"
        );
        let made =
            self.allocate_shared_with_others(device, layout, Sharing::Export(handle_type))?;
        Ok(self.keep_external(made.info().base, made))
    }

    /// The descriptor stays open until the memory is freed.
    pub fn export_memory(&self, address: Address, handle_type: HandleType) -> Result<RawFd> {
        let allocations = self.external_allocations.lock();
        let found = allocations.get(&address);
        let (allocation, _) = found.ok_or_else(|| {
            let address = address.get();
            error!(InvalidValue, "no exportable memory starts at {address:#x}")
        })?;
        Ok(allocation.descriptor(handle_type)?)
    }

    /// Makes `size` bytes of `memory`, from `offset` on, device USM.
    pub fn map_external(
        &self,
        device: &Ref<Device>,
        memory: &ExternalMemory,
        offset: usize,
        size: usize,
    ) -> Result<Address> {
        ensure!(
            size > 0 && offset < memory.size && size <= memory.size - offset,
            InvalidBufferSize,
            "{size} bytes at {offset} are no part of external memory of {}",
            memory.size
        );
        let made =
            self.allocate_shared_with_others(device, (offset + size, 0), memory.sharing())?;
        Ok(self.keep_external(made.info().base.plus(offset), made))
    }

    pub fn register_host_memory(&self, start: Address, size: usize, read_only: bool) -> Result<()> {
        ensure!(
            self.platform().has(Features::REGISTERED_MEMORY),
            Unsupported,
            "the driver cannot register host memory"
        );
        let (first, page) = (start.get(), zepi_loader::host_page_size());
        let end = first.checked_add(size).filter(|_| size > 0);
        let end = end.filter(|end| (first | end).is_multiple_of(page));
        let end = end.ok_or_else(|| {
            error!(
                InvalidValue,
                "{size} bytes at {first:#x} are no whole pages of {page} bytes"
            )
        })?;
        let allocations = self.external_allocations.lock();
        let before = allocations.range(..start.plus(size)).next_back();
        let overlaps = before.is_some_and(|(base, it)| base.get() + it.0.info().size > first);
        drop(allocations);
        ensure!(
            !overlaps && self.locate(start)?.is_none(),
            InvalidValue,
            "some of {first:#x} to {end:#x} is USM already"
        );
        let registered = Allocation::register(&self.raw, start, size, read_only)?;
        self.keep_external(start, registered);
        Ok(())
    }

    pub fn unregister_host_memory(&self, start: Address) -> Result<()> {
        let allocations = self.external_allocations.lock();
        let kind = allocations.get(&start).map(|it| it.0.info().kind);
        drop(allocations);
        ensure!(
            kind == Some(MemoryKind::Host),
            InvalidValue,
            "no registered memory starts at {:#x}",
            start.get()
        );
        self.free(start)
    }

    /// Returns whether one of these allocations started at `address`.
    #[cold]
    pub(super) fn free_external(&self, address: Address) -> Result<bool> {
        let Some((allocation, serial)) = self.external_allocations.lock().remove(&address) else {
            return Ok(false);
        };
        // The program may unmap its own pages next, or register them again.
        let is_registered = allocation.info().kind == MemoryKind::Host;
        let finish = || self.queues().iter().try_for_each(|queue| queue.finish());
        let finished = if is_registered { finish() } else { Ok(()) };
        let freed = DeferredFree::Other(Box::new(allocation));
        if !(is_registered && finished.is_ok()) {
            self.defer_free(serial, freed);
        }
        finished.map(|()| true)
    }
}
