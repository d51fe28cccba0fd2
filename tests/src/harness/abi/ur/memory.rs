//! The memory features that only UR has: pools, asynchronous USM, virtual memory and IPC.

use std::ptr::{self, null, null_mut};

use ur_sys::v2026_2::*;

use crate::harness::Ptr;
use crate::harness::abi::*;

#[derive(Clone, Copy, Default)]
pub struct PoolShape {
    /// `UR_USM_POOL_FLAG_*` bits.
    pub flags: u32,
    /// The largest block that is pooled, and the least that is taken from the driver at a time.
    pub limits: Option<[usize; 2]>,
}

impl PoolShape {
    fn described<T>(self, call: impl FnOnce(&mut ur_usm_pool_desc_t) -> T) -> T {
        let limits = self.limits.map(|[most, least]| {
            desc!(
                UR_STRUCTURE_TYPE_USM_POOL_LIMITS_DESC,
                ur_usm_pool_limits_desc_t {
                    maxPoolableSize: most,
                    minDriverAllocSize: least
                }
            )
        });
        let next = limits
            .as_ref()
            .map_or(null(), |it| ptr::from_ref(it).cast());
        call(&mut ur_usm_pool_desc_t {
            stype: UR_STRUCTURE_TYPE_USM_POOL_DESC,
            pNext: next,
            flags: self.flags,
        })
    }
}

impl Context {
    pub fn pool(self, shape: PoolShape) -> Result<Pool> {
        shape.described(|desc| create!(ur! urUSMPoolCreate(self.raw(), desc)))
    }

    /// A pool for asynchronous allocations, which [`Context::destroy_pool`] ends.
    pub fn device_pool(self, device: Device, shape: PoolShape) -> Result<Pool> {
        let mut out = Pool::NONE;
        let to = (&raw mut out).cast();
        shape.described(|desc| ur!(urUSMPoolCreateExp(self.raw(), device.raw(), desc, to)))?;
        track_with(out.bits(), move || self.destroy_pool(device, out));
        Ok(out)
    }

    pub fn destroy_pool(self, device: Device, pool: Pool) -> Result<()> {
        ur!(urUSMPoolDestroyExp(self.raw(), device.raw(), pool.raw()))?;
        untrack(pool.bits());
        Ok(())
    }

    pub fn default_pool(self, device: Device) -> Result<Pool> {
        let mut out = Pool::NONE;
        ur!(urUSMPoolGetDefaultDevicePoolExp(
            self.raw(),
            device.raw(),
            (&raw mut out).cast()
        ))?;
        Ok(out)
    }

    /// The pool of the asynchronous allocations that name none.
    pub fn current_pool(self, device: Device) -> Result<Pool> {
        let mut out = Pool::NONE;
        ur!(urUSMPoolGetDevicePoolExp(
            self.raw(),
            device.raw(),
            (&raw mut out).cast()
        ))?;
        Ok(out)
    }

    pub fn set_current_pool(self, device: Device, pool: Pool) -> Result<()> {
        ur!(urUSMPoolSetDevicePoolExp(
            self.raw(),
            device.raw(),
            pool.raw()
        ))
    }

    pub fn trim(self, device: Device, pool: Pool, keep: usize) -> Result<()> {
        ur!(urUSMPoolTrimToExp(
            self.raw(),
            device.raw(),
            pool.raw(),
            keep
        ))
    }
}

impl Pool {
    pub const NONE: Self = Self(0);

    /// One of the sizes that the experimental query reports.
    pub fn figure(self, key: ur_usm_pool_info_t) -> Result<usize> {
        let mut out = usize::MAX;
        ur!(urUSMPoolGetInfoExp(
            self.raw(),
            key,
            (&raw mut out).cast(),
            null_mut()
        ))?;
        Ok(out)
    }

    pub fn set_figure(self, key: ur_usm_pool_info_t, mut value: usize) -> Result<()> {
        ur!(urUSMPoolSetInfoExp(
            self.raw(),
            key,
            (&raw mut value).cast(),
            8
        ))
    }
}

impl Queue {
    /// Allocates in queue order. Returns the allocation, and the event after which it may be used.
    #[rustfmt::skip] // In the order of the parameters.
    pub fn allocate(
        self, context: Context, waits: &[Event], pool: Pool, kind: Usm, bytes: usize,
    ) -> Result<(Ptr, Event)> {
        let (q, pool, (n, waits)) = (self.raw(), pool.raw(), list(waits));
        let (mut out, mut event) = (null_mut(), 0usize);
        let (to, done) = (&raw mut out, (&raw mut event).cast());
        match kind {
            Usm::Host => ur!(urEnqueueUSMHostAllocExp(q, pool, bytes, null(), n, waits, to, done)),
            Usm::Device => ur!(urEnqueueUSMDeviceAllocExp(
                q, pool, bytes, null(), n, waits, to, done)),
            Usm::Shared => ur!(urEnqueueUSMSharedAllocExp(
                q, pool, bytes, null(), n, waits, to, done)),
        }?;
        Ok((track_block(context, out), track(event)))
    }
}

/// Virtual memory. A reservation and its mapping have the same address, so the owned list keys a
/// reservation by its start plus 1, and a mapping by its start plus 2.
impl Context {
    #[rustfmt::skip] // In the order of the parameters.
    pub fn page_size(self, device: Device) -> Result<usize> {
        let (key, mut out) = (UR_VIRTUAL_MEM_GRANULARITY_INFO_MINIMUM, 0usize);
        ur!(urVirtualMemGranularityGetInfo(
            self.raw(), device.raw(), 1, key, 8, (&raw mut out).cast(), null_mut()))?;
        Ok(out)
    }

    pub fn physical(self, device: Device, bytes: usize) -> Result<Physical> {
        create!(ur! urPhysicalMemCreate(self.raw(), device.raw(), bytes, null()))
    }

    pub fn reserve(self, bytes: usize) -> Result<Ptr> {
        let mut out = null_mut();
        ur!(urVirtualMemReserve(self.raw(), null(), bytes, &mut out))?;
        let start = Ptr::from_raw(out);
        track_with(start.address() + 1, move || self.unreserve(start, bytes));
        Ok(start)
    }

    pub fn unreserve(self, start: Ptr, bytes: usize) -> Result<()> {
        ur!(urVirtualMemFree(self.raw(), start.raw(), bytes))?;
        untrack(start.address() + 1);
        Ok(())
    }

    /// Maps for reading and writing.
    pub fn map(self, start: Ptr, bytes: usize, memory: Physical, offset: usize) -> Result<()> {
        let access = UR_VIRTUAL_MEM_ACCESS_FLAG_READ_WRITE.0;
        ur!(urVirtualMemMap(
            self.raw(),
            start.raw(),
            bytes,
            memory.raw(),
            offset,
            access
        ))?;
        track_with(start.address() + 2, move || self.unmap(start, bytes));
        Ok(())
    }

    pub fn unmap(self, start: Ptr, bytes: usize) -> Result<()> {
        ur!(urVirtualMemUnmap(self.raw(), start.raw(), bytes))?;
        untrack(start.address() + 2);
        Ok(())
    }

    pub fn access(self, start: Ptr, bytes: usize) -> Result<ur_virtual_mem_access_flag_t> {
        let (key, mut out) = (UR_VIRTUAL_MEM_INFO_ACCESS_MODE, u32::MAX);
        ur!(urVirtualMemGetInfo(
            self.raw(),
            start.raw(),
            bytes,
            key,
            4,
            (&raw mut out).cast(),
            null_mut()
        ))?;
        Ok(ur_virtual_mem_access_flag_t(out))
    }

    pub fn set_access(
        self,
        start: Ptr,
        bytes: usize,
        to: ur_virtual_mem_access_flag_t,
    ) -> Result<()> {
        ur!(urVirtualMemSetAccess(self.raw(), start.raw(), bytes, to.0))
    }
}

/// An IPC memory handle: the address and the length of its bytes, which the adapter owns.
#[derive(Clone, Copy, Debug)]
pub struct IpcHandle(Ptr, usize);

impl IpcHandle {
    /// Removes the handle from the owned list, so that the harness does not put it back.
    pub fn abandon(self) {
        self.0.abandon();
    }

    pub fn bytes(self) -> Vec<u8> {
        self.0.read(self.1)
    }
}

/// Memory that processes share. 2026.2 only.
impl Context {
    pub fn share(self, block: Ptr) -> Result<IpcHandle> {
        let (mut data, mut size) = (null_mut(), 0);
        ur!(urIPCGetMemHandleExp(
            self.raw(),
            block.raw(),
            &mut data,
            &mut size
        ))?;
        let handle = IpcHandle(Ptr::from_raw(data), size);
        track_with(handle.0.address(), move || self.unshare(handle));
        Ok(handle)
    }

    pub fn unshare(self, IpcHandle(data, _): IpcHandle) -> Result<()> {
        ur!(urIPCPutMemHandleExp(self.raw(), data.raw()))?;
        untrack(data.address());
        Ok(())
    }

    pub fn open_shared(self, device: Device, handle: &[u8]) -> Result<Ptr> {
        let (data, mut out) = (handle.as_ptr().cast_mut().cast(), null_mut());
        ur!(urIPCOpenMemHandleExp(
            self.raw(),
            device.raw(),
            data,
            handle.len(),
            &mut out
        ))?;
        let block = Ptr::from_raw(out);
        track_with(block.address() + 1, move || self.close_shared(block));
        Ok(block)
    }

    pub fn close_shared(self, block: Ptr) -> Result<()> {
        ur!(urIPCCloseMemHandleExp(self.raw(), block.raw()))?;
        untrack(block.address() + 1);
        Ok(())
    }
}
