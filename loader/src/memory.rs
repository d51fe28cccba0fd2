//! Owns USM allocations, and defines the addresses that commands read and write.

use std::ffi::c_void;
use std::os::fd::RawFd;
use std::ptr;

use level_zero_sys::*;

use crate::context::Context;
use crate::device::Device;
use crate::error::{Result, optional};
use crate::external::{Sharing, exported_descriptor};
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

pub fn host_page_size() -> usize {
    // SAFETY: `sysconf` has no preconditions.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
}

/// The bytes of the host's physical memory.
pub fn host_memory() -> u64 {
    // SAFETY: `sysconf` has no preconditions.
    let pages = unsafe { libc::sysconf(libc::_SC_PHYS_PAGES) };
    (pages as u64).saturating_mul(host_page_size() as u64)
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
        Self::with_chain(context, placement, size, alignment, relaxed, ptr::null())
    }

    /// Allocates device memory that can be exported, or imports some.
    pub fn shared_with_others(
        context: &Context,
        device: Device,
        (size, alignment): (usize, usize),
        relaxed: bool,
        sharing: Sharing,
    ) -> Result<Self> {
        let placement = Placement::new(MemoryKind::Device, Some(device));
        sharing.with_chain(|it| Self::with_chain(context, placement, size, alignment, relaxed, it))
    }

    /// Makes whole pages of the program's own memory a host allocation.
    pub fn register(
        context: &Context,
        start: Address,
        size: usize,
        read_only: bool,
    ) -> Result<Self> {
        let desc = tagged!(
            ze_external_memmap_sysmem_ext_desc_t,
            ZE_STRUCTURE_TYPE_EXTERNAL_MEMMAP_SYSMEM_EXT_DESC,
            pSystemMemory: start.as_ptr(),
            size: size as u64,
        );
        let placement = Placement {
            host_flags: u32::from(read_only) * ZE_HOST_MEM_ALLOC_FLAG_MEM_READ_ONLY.0,
            ..Placement::new(MemoryKind::Host, None)
        };
        Self::with_chain(context, placement, size, 1, false, (&raw const desc).cast())
    }

    /// `chain` is null, or live structures that extend the allocation's descriptor.
    fn with_chain(
        context: &Context,
        placement: Placement,
        size: usize,
        alignment: usize,
        relaxed: bool,
        chain: *const c_void,
    ) -> Result<Self> {
        let limits = tagged!(
            ze_relaxed_allocation_limits_exp_desc_t,
            ZE_STRUCTURE_TYPE_RELAXED_ALLOCATION_LIMITS_EXP_DESC,
            pNext: chain,
            flags: ZE_RELAXED_ALLOCATION_LIMITS_EXP_FLAG_MAX_SIZE.0,
        );
        let mut on_host = tagged!(ze_host_mem_alloc_desc_t, ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC, flags: placement.host_flags);
        let mut on_device = tagged!(ze_device_mem_alloc_desc_t, ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC, flags: placement.device_flags);
        let chain = if relaxed {
            (&raw const limits).cast()
        } else {
            chain
        };
        match placement.kind {
            MemoryKind::Host => on_host.pNext = chain,
            _ => on_device.pNext = chain,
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

    /// Returns the file descriptor of exportable memory. It is closed when the memory is freed.
    pub fn descriptor(&self, kind: ze_external_memory_type_flag_t) -> Result<RawFd> {
        exported_descriptor(kind, |chain| {
            let mut properties = tagged!(
                ze_memory_allocation_properties_t,
                ZE_STRUCTURE_TYPE_MEMORY_ALLOCATION_PROPERTIES,
                pNext: chain,
            );
            let (context, base) = (self.context.raw(), self.info.base.as_ptr());
            let (out, no_device) = (&raw mut properties, ptr::null_mut::<ze_device_handle_t>());
            // SAFETY: the allocation, the output and its chain are live.
            unsafe { call!(zeMemGetAllocProperties(context, base, out, no_device)) }
        })
    }

    /// Copies `bytes` to `at`. Panics unless this is a host allocation that contains the whole
    /// range.
    ///
    /// # Safety
    /// No other thread and no device uses that range during the call.
    pub unsafe fn write(&self, at: Address, bytes: &[u8]) {
        self.assert_host_range(at, bytes.len());
        // SAFETY: the range is inside this host allocation, to which no Rust reference exists.
        unsafe { ptr::copy_nonoverlapping(bytes.as_ptr(), at.as_ptr().cast(), bytes.len()) };
    }

    /// The reverse of [`Self::write`].
    ///
    /// # Safety
    /// No other thread and no device writes that range during the call.
    pub unsafe fn read(&self, at: Address, bytes: &mut [u8]) {
        self.assert_host_range(at, bytes.len());
        // SAFETY: the range is inside this host allocation.
        unsafe { ptr::copy_nonoverlapping(at.as_ptr().cast(), bytes.as_mut_ptr(), bytes.len()) };
    }

    fn assert_host_range(&self, at: Address, size: usize) {
        let offset = at.0.wrapping_sub(self.info.base.0);
        assert!(self.info.kind == MemoryKind::Host && offset <= self.info.size);
        assert!(size <= self.info.size - offset);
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
    /// Returns the row pitch in bytes that `device` needs for an image in linear memory.
    pub fn image_pitch(
        &self,
        device: Device,
        [width, height]: [usize; 2],
        pixel: u32,
    ) -> Result<usize> {
        let mut pitch = 0;
        let (context, device, out) = (self.raw(), device.raw(), &raw mut pitch);
        // SAFETY: the output is live.
        unsafe {
            call!(zeMemGetPitchFor2dImage(
                context, device, width, height, pixel, out
            ))
        }?;
        Ok(pitch)
    }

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
