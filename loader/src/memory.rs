//! Owns USM allocations, and defines the addresses that commands read and write.

use std::ffi::c_void;
use std::ptr;

use level_zero_sys::*;

use crate::context::Context;
use crate::device::Device;
use crate::error::{Result, optional};
use crate::owned::{Native, report};

/// An address of host or device memory. It keeps nothing alive, so the functions that let a device
/// use it are `unsafe`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Address(usize);

impl Address {
    pub fn new(pointer: *const c_void) -> Self {
        Self(pointer.expose_provenance())
    }

    pub fn get(self) -> usize {
        self.0
    }

    pub fn as_ptr(self) -> *mut c_void {
        self.0 as _
    }

    /// Device addresses may have their top bits set, so this wraps like a pointer.
    pub fn plus(self, bytes: usize) -> Self {
        Self(self.0.wrapping_add(bytes))
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum MemoryKind {
    Host,
    Device,
    Shared,
}

/// The kind and device of an allocation, and the flags that it is allocated with.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Placement {
    pub kind: MemoryKind,
    pub device: Option<Device>,
    /// `ZE_HOST_MEM_ALLOC_FLAG_*`
    pub host_flags: u32,
    /// `ZE_DEVICE_MEM_ALLOC_FLAG_*`
    pub device_flags: u32,
}

impl Placement {
    pub fn new(kind: MemoryKind, device: Option<Device>) -> Self {
        Self {
            kind,
            device,
            host_flags: 0,
            device_flags: 0,
        }
    }
}

#[derive(Debug, Clone, Copy)]
pub struct AllocationInfo {
    pub kind: MemoryKind,
    pub device: Option<Device>,
    pub base: Address,
    pub size: usize,
}

impl AllocationInfo {
    pub fn contains(&self, address: Address) -> bool {
        address.0.wrapping_sub(self.base.0) < self.size
    }
}

/// The bytes of the host's physical memory.
pub fn host_memory() -> u64 {
    // SAFETY: `sysconf` has no preconditions.
    let [pages, size] =
        [libc::_SC_PHYS_PAGES, libc::_SC_PAGESIZE].map(|it| unsafe { libc::sysconf(it) });
    (pages as u64).saturating_mul(size as u64)
}

/// One allocation of the driver, freed on drop.
pub struct Allocation {
    info: AllocationInfo,
    context: Context,
}

impl Allocation {
    /// With `relaxed`, `size` may exceed the device's `maxMemAllocSize`.
    pub fn new(
        context: &Context,
        placement: Placement,
        size: usize,
        alignment: usize,
        relaxed: bool,
    ) -> Result<Self> {
        let limits = tagged!(
            ze_relaxed_allocation_limits_exp_desc_t,
            ZE_STRUCTURE_TYPE_RELAXED_ALLOCATION_LIMITS_EXP_DESC,
            flags: ZE_RELAXED_ALLOCATION_LIMITS_EXP_FLAG_MAX_SIZE.0,
        );
        let mut on_host = tagged!(ze_host_mem_alloc_desc_t, ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC, flags: placement.host_flags);
        let mut on_device = tagged!(ze_device_mem_alloc_desc_t, ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC, flags: placement.device_flags);
        match placement.kind {
            _ if !relaxed => {}
            MemoryKind::Host => on_host.pNext = (&raw const limits).cast(),
            _ => on_device.pNext = (&raw const limits).cast(),
        }
        let (on_host, on_device) = (&raw const on_host, &raw const on_device);
        let device = placement.device.map_or(ptr::null_mut(), Device::raw);
        let mut base = ptr::null_mut();
        let (raw, out) = (context.raw(), &raw mut base);
        // SAFETY: the descriptors, their chain and the output are live.
        unsafe {
            match placement.kind {
                MemoryKind::Host => call!(zeMemAllocHost(raw, on_host, size, alignment, out)),
                MemoryKind::Device => call!(zeMemAllocDevice(
                    raw, on_device, size, alignment, device, out
                )),
                MemoryKind::Shared => call!(zeMemAllocShared(
                    raw, on_device, on_host, size, alignment, device, out
                )),
            }
        }?;
        let info = AllocationInfo {
            kind: placement.kind,
            device: placement.device,
            base: Address(base as usize),
            size,
        };
        Ok(Self {
            info,
            context: context.clone(),
        })
    }

    /// Takes over an allocation that someone else made in `context`.
    ///
    /// # Safety
    /// `info` describes a live allocation, which nothing else will free.
    pub unsafe fn adopt(context: &Context, info: AllocationInfo) -> Self {
        Self {
            info,
            context: context.clone(),
        }
    }

    pub fn info(&self) -> &AllocationInfo {
        &self.info
    }

    /// Copies `bytes` to `at`. Panics unless this is a host allocation that contains the whole
    /// range.
    ///
    /// # Safety
    /// No other thread and no device uses that range during the call.
    pub unsafe fn write(&self, at: Address, bytes: &[u8]) {
        let offset = at.0.wrapping_sub(self.info.base.0);
        assert!(self.info.kind == MemoryKind::Host && offset <= self.info.size);
        assert!(bytes.len() <= self.info.size - offset);
        // SAFETY: the range is inside this host allocation, to which no Rust reference exists.
        unsafe { ptr::copy_nonoverlapping(bytes.as_ptr(), at.as_ptr().cast(), bytes.len()) };
    }

    /// Makes the allocation resident on `device`, or evicts it if `resident` is false and the
    /// driver supports that.
    pub fn set_resident(&self, device: Device, resident: bool) -> Result<()> {
        let (context, device) = (self.context.raw(), device.raw());
        let (base, size) = (self.info.base.as_ptr(), self.info.size);
        // SAFETY: the range is this live allocation.
        let result = unsafe {
            match resident {
                true => call!(zeContextMakeMemoryResident(context, device, base, size)),
                false => call!(zeContextEvictMemory(context, device, base, size)),
            }
        };
        match result {
            // Intel's driver fails to evict a peer device's memory, which then stays resident until
            // it is freed.
            Err(error) if !resident && error.result() == ZE_RESULT_ERROR_INVALID_ARGUMENT => Ok(()),
            other => optional(other).map(drop),
        }
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        // SAFETY: the allocation is ours, and this is its last use.
        report(unsafe { call!(zeMemFree(self.context.raw(), self.info.base.as_ptr())) });
    }
}

impl Native<Allocation> {
    /// The native handle of a buffer is its address.
    pub fn address(&self) -> Address {
        Address(self.handle())
    }
}

impl Context {
    /// Returns the allocation that contains `address`, if the driver knows one.
    pub fn allocation_at(&self, address: Address) -> Result<Option<AllocationInfo>> {
        let mut properties = tagged!(
            ze_memory_allocation_properties_t,
            ZE_STRUCTURE_TYPE_MEMORY_ALLOCATION_PROPERTIES
        );
        let mut device = ptr::null_mut();
        // SAFETY: the address is only looked up, and the outputs are live.
        unsafe {
            call!(zeMemGetAllocProperties(
                self.raw(),
                address.as_ptr(),
                &raw mut properties,
                &raw mut device
            ))
        }?;
        let kind = match properties.type_ {
            ZE_MEMORY_TYPE_HOST => MemoryKind::Host,
            ZE_MEMORY_TYPE_DEVICE => MemoryKind::Device,
            ZE_MEMORY_TYPE_SHARED => MemoryKind::Shared,
            _ => return Ok(None),
        };
        let (mut base, mut size) = (ptr::null_mut(), 0);
        // SAFETY: as above.
        unsafe {
            call!(zeMemGetAddressRange(
                self.raw(),
                address.as_ptr(),
                &raw mut base,
                &raw mut size
            ))
        }?;
        let device = (!device.is_null()).then(|| Device::new(device));
        Ok(Some(AllocationInfo {
            kind,
            device,
            base: Address(base as usize),
            size,
        }))
    }
}
