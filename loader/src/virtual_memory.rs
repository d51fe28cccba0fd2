//! Reserved addresses, physical memory, and the mappings between them.

use std::os::fd::RawFd;
use std::ptr;
use std::sync::Arc;

use level_zero_sys::*;

use crate::context::Context;
use crate::device::Device;
use crate::error::Result;
use crate::external::{Sharing, exported_descriptor};
use crate::memory::Address;
use crate::owned::report;

/// What a device may do with mapped pages.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Access {
    None,
    ReadOnly,
    ReadWrite,
}

impl Access {
    fn raw(self) -> ze_memory_access_attribute_t {
        match self {
            Self::None => ZE_MEMORY_ACCESS_ATTRIBUTE_NONE,
            Self::ReadOnly => ZE_MEMORY_ACCESS_ATTRIBUTE_READONLY,
            Self::ReadWrite => ZE_MEMORY_ACCESS_ATTRIBUTE_READWRITE,
        }
    }
}

impl Context {
    /// Returns the page size for a mapping of `size` bytes on `device`. Addresses, offsets and
    /// sizes must be multiples of it. The error is "unsupported" if the driver has no virtual
    /// memory.
    pub fn virtual_page_size(&self, device: Device, size: usize) -> Result<usize> {
        let mut page = 0;
        // SAFETY: the output is live.
        unsafe {
            call!(zeVirtualMemQueryPageSize(
                self.raw(),
                device.raw(),
                size,
                &raw mut page
            ))
        }?;
        Ok(page)
    }
}

/// Device memory with no address. Clones share it, and each mapping of it retains it.
#[derive(Clone)]
pub struct PhysicalMemory(Arc<Physical>);

struct Physical {
    handle: usize,
    size: usize,
    context: Context,
}

impl PhysicalMemory {
    pub fn new(context: &Context, device: Device, size: usize, sharing: Sharing) -> Result<Self> {
        let mut handle = ptr::null_mut();
        let (raw, out) = (context.raw(), &raw mut handle);
        sharing.with_chain(|chain| {
            let mut desc = tagged!(
                ze_physical_mem_desc_t,
                ZE_STRUCTURE_TYPE_PHYSICAL_MEM_DESC,
                pNext: chain,
                size: size,
            );
            // SAFETY: the descriptor, its chain and the output are live.
            unsafe { call!(zePhysicalMemCreate(raw, device.raw(), &raw mut desc, out)) }
        })?;
        Ok(Self(Arc::new(Physical {
            handle: handle as usize,
            size,
            context: context.clone(),
        })))
    }

    pub fn size(&self) -> usize {
        self.0.size
    }

    /// Returns the file descriptor of exportable memory. It is closed when the memory is freed.
    pub fn descriptor(&self) -> Result<RawFd> {
        exported_descriptor(ZE_EXTERNAL_MEMORY_TYPE_FLAG_OPAQUE_FD, |chain| {
            let mut properties = tagged!(
                ze_physical_mem_properties_t,
                ZE_STRUCTURE_TYPE_PHYSICAL_MEM_PROPERTIES,
                pNext: chain,
            );
            let (context, out) = (self.0.context.raw(), &raw mut properties);
            // SAFETY: the memory, the output and its chain are live.
            unsafe { call!(zePhysicalMemGetProperties(context, self.0.raw(), out)) }
        })
    }
}

impl Physical {
    fn raw(&self) -> ze_physical_mem_handle_t {
        self.handle as _
    }
}

impl Drop for Physical {
    fn drop(&mut self) {
        // SAFETY: the handle is ours, nothing maps it, and this is its last use.
        report(unsafe { call!(zePhysicalMemDestroy(self.context.raw(), self.raw())) });
    }
}

/// A reserved range of virtual addresses. Clones share it, and each mapping in it retains it.
#[derive(Clone)]
pub struct Reservation(Arc<Reserved>);

struct Reserved {
    base: Address,
    size: usize,
    context: Context,
}

impl Reservation {
    /// Reserves `size` bytes. They start at `hint` if that address is free and not zero; otherwise
    /// the driver chooses.
    pub fn new(context: &Context, hint: usize, size: usize) -> Result<Self> {
        let (hint, mut base) = (ptr::without_provenance(hint), ptr::null_mut());
        // SAFETY: the hint is not dereferenced, and the output is live.
        unsafe {
            call!(zeVirtualMemReserve(
                context.raw(),
                hint,
                size,
                &raw mut base
            ))
        }?;
        Ok(Self(Arc::new(Reserved {
            base: Address::new(base),
            size,
            context: context.clone(),
        })))
    }

    pub fn base(&self) -> Address {
        self.0.base
    }

    pub fn size(&self) -> usize {
        self.0.size
    }

    /// Whether all of the `size` bytes at `start` lie inside the reservation.
    pub fn contains(&self, start: Address, size: usize) -> bool {
        let offset = start.get().wrapping_sub(self.0.base.get());
        offset < self.0.size && size <= self.0.size - offset
    }

    /// Maps `size` bytes of `memory`, from `offset` on, at `start`.
    pub fn map(
        &self,
        start: Address,
        size: usize,
        memory: &PhysicalMemory,
        offset: usize,
        access: Access,
    ) -> Result<Mapping> {
        assert!(self.contains(start, size));
        // SAFETY: the handles are live, and the range is ours.
        unsafe {
            call!(zeVirtualMemMap(
                self.0.context.raw(),
                start.as_ptr(),
                size,
                memory.0.raw(),
                offset,
                access.raw()
            ))
        }?;
        Ok(Mapping {
            start,
            size,
            _memory: memory.clone(),
            reservation: self.clone(),
        })
    }

    pub fn set_access(&self, start: Address, size: usize, access: Access) -> Result<()> {
        assert!(self.contains(start, size));
        // SAFETY: the range is ours.
        unsafe {
            call!(zeVirtualMemSetAccessAttribute(
                self.0.context.raw(),
                start.as_ptr(),
                size,
                access.raw()
            ))
        }
    }

    /// Returns the access mode at `start`, and how many of the `size` bytes have that mode.
    pub fn access(&self, start: Address, size: usize) -> Result<(Access, usize)> {
        let (mut access, mut alike) = (ZE_MEMORY_ACCESS_ATTRIBUTE_NONE, 0);
        // SAFETY: the range is only looked up, and the outputs are live.
        unsafe {
            call!(zeVirtualMemGetAccessAttribute(
                self.0.context.raw(),
                start.as_ptr(),
                size,
                &raw mut access,
                &raw mut alike
            ))
        }?;
        let access = match access {
            ZE_MEMORY_ACCESS_ATTRIBUTE_READONLY => Access::ReadOnly,
            ZE_MEMORY_ACCESS_ATTRIBUTE_READWRITE => Access::ReadWrite,
            _ => Access::None,
        };
        Ok((access, alike))
    }
}

impl Drop for Reserved {
    fn drop(&mut self) {
        let (context, base) = (self.context.raw(), self.base.as_ptr());
        // SAFETY: the range is ours, nothing is mapped in it, and this is its last use.
        report(unsafe { call!(zeVirtualMemFree(context, base, self.size)) });
    }
}

/// Physical memory at reserved addresses, unmapped on drop.
pub struct Mapping {
    start: Address,
    size: usize,
    _memory: PhysicalMemory,
    reservation: Reservation,
}

impl Mapping {
    pub fn size(&self) -> usize {
        self.size
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        let (context, start) = (self.reservation.0.context.raw(), self.start.as_ptr());
        // SAFETY: the mapping is ours, and this is its last use.
        report(unsafe { call!(zeVirtualMemUnmap(context, start, self.size)) });
    }
}
