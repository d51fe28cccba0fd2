//! Unified shared memory: allocating, freeing, and finding the allocation of a pointer.
//!
//! Invariant: a free returns at once, and the memory stays valid until the commands that were
//! submitted before it have completed.

pub(crate) mod ipc;
mod peer_access;
pub(crate) mod user_pool;
pub(crate) mod virtual_memory;

use std::sync::atomic::Ordering::Relaxed;

use zepi_handles::Ref;
use zepi_loader::sys::*;
use zepi_loader::{Address, Allocation, AllocationInfo, MemoryKind, Placement};

use crate::context::Context;
use crate::device::Device;
use crate::diagnostics;
use crate::error::Result;
use crate::pool::deferred_free::DeferredFree;
use crate::pool::free_generation::advance_free_generation;
use crate::pool::memory::{AllocRequest, Block};
use crate::usm::user_pool::UsmPool;

#[derive(Clone, Copy, Default)]
pub struct UsmOptions<'a> {
    /// A power of two, or 0 for the default.
    pub alignment: usize,
    pub pool: Option<&'a UsmPool>,
    pub write_combined: bool,
    pub start_on_device: bool,
    pub start_on_host: bool,
}

pub struct UsmInfo<'a> {
    pub kind: MemoryKind,
    pub base: Address,
    pub size: usize,
    pub device: Option<&'a Ref<Device>>,
    pub pool: Option<Ref<UsmPool>>,
}

/// Returns whether the address is in the memory pool of any context.
fn is_ours(address: Address) -> bool {
    Ref::<Context>::all().any(|context| context.memory.slab_at(address).is_some())
}

impl Context {
    /// The memory is not filled with zeros here, whatever its pool's options.
    #[inline(always)]
    pub(crate) fn allocate_uninitialised(
        this: &Ref<Self>,
        kind: MemoryKind,
        device: Option<&Ref<Device>>,
        size: usize,
        options: UsmOptions,
    ) -> Result<Address> {
        let alignment = options.alignment;
        ensure!(size > 0, InvalidUsmSize, "an allocation cannot be empty");
        ensure!(
            alignment == 0 || alignment.is_power_of_two(),
            InvalidValue,
            "an alignment of {alignment} is no power of two"
        );
        device.map(|device| this.check_device(device)).transpose()?;
        options
            .pool
            .map(|pool| pool.check_context(this))
            .transpose()?;
        let flag = |on: bool, flag: u32| if on { flag } else { 0 };
        let shared = kind == MemoryKind::Shared;
        let placement = Placement {
            host_flags: flag(
                options.write_combined && kind != MemoryKind::Device,
                ZE_HOST_MEM_ALLOC_FLAG_BIAS_WRITE_COMBINED.0,
            ) | flag(
                options.start_on_host && shared,
                ZE_HOST_MEM_ALLOC_FLAG_BIAS_INITIAL_PLACEMENT.0,
            ),
            device_flags: flag(
                options.start_on_device && shared,
                ZE_DEVICE_MEM_ALLOC_FLAG_BIAS_INITIAL_PLACEMENT.0,
            ),
            ..Placement::new(kind, device.map(|device| device.raw))
        };
        let request = AllocRequest {
            placement,
            size,
            alignment,
            // A host access migrates a whole allocation, even while a kernel uses another block of it.
            is_alone: shared && !device.is_some_and(|it| it.shares_memory_concurrently()),
            pool: options.pool.map(|pool| pool.index).unwrap_or_default(),
            options: options.pool.map(UsmPool::options).unwrap_or_default(),
        };
        let capacity = request.options.capacity;
        if capacity.is_none()
            && let Some(address) = this.memory.allocate_idle(request)
        {
            return Ok(address);
        }
        let block = Self::retry_on_oom(|| this.block(request, device))?;
        this.memory.allocate(block, capacity)
    }

    pub(crate) fn host_block(&self, size: usize) -> Result<Block> {
        self.internal_block(MemoryKind::Host, None, size)
    }

    pub(crate) fn device_block(&self, device: &Ref<Device>, size: usize) -> Result<Block> {
        self.internal_block(MemoryKind::Device, Some(device), size)
    }

    fn internal_block(
        &self,
        kind: MemoryKind,
        device: Option<&Ref<Device>>,
        size: usize,
    ) -> Result<Block> {
        let request = AllocRequest {
            placement: Placement::new(kind, device.map(|device| device.raw)),
            size,
            alignment: 0,
            is_alone: false,
            pool: Default::default(),
            options: Default::default(),
        };
        self.block(request, device)
    }

    fn block(&self, request: AllocRequest, device: Option<&Ref<Device>>) -> Result<Block> {
        let AllocRequest {
            placement, size, ..
        } = request;
        let owner = device.filter(|_| placement.kind == MemoryKind::Device);
        // Host and shared memory is for the kernels of all the context's devices.
        let mut relaxed = false;
        for user in owner.map_or(self.devices(), std::slice::from_ref) {
            relaxed |= user.check_allocation(size)?;
        }
        Self::retry_after_trim(|| {
            let make = |size, alignment| {
                let allocation = Allocation::new(&self.raw, placement, size, alignment, relaxed)?;
                // Intel's driver otherwise binds device memory at its first use, so that a lack of
                // memory would fail some later launch.
                if let Some(owner) = owner {
                    allocation.set_resident(owner.raw, true)?;
                }
                Ok(allocation)
            };
            let peers = || {
                owner
                    .into_iter()
                    .flat_map(|owner| owner.peers.lock().clone())
                    .filter(|peer| self.contains(peer))
                    .collect()
            };
            self.memory.take(request, make, peers)
        })
    }

    /// Returns at once. The memory stays valid until the commands submitted so far have completed.
    #[inline(always)]
    pub fn free(&self, address: Address) -> Result<()> {
        if !self.has_active_queues()
            && !self.has_ipc_handles.load(Relaxed)
            && self.memory.free_now(address)
        {
            return Ok(());
        }
        self.free_later(address)
    }

    #[inline(never)]
    fn free_later(&self, address: Address) -> Result<()> {
        let block = (self.memory.free(address)).map_or_else(|| self.adopt(address), Ok)?;
        if self.has_ipc_handles.load(Relaxed) {
            self.put_ipc_handles_of(address);
        }
        self.defer_free(DeferredFree::Block(block));
        Ok(())
    }

    /// Registers host memory for faster copies, where the driver can.
    pub fn import_host_memory(&self, start: Address, size: usize) -> Result<()> {
        match &self.platform().host_import {
            Some(extension) if self.locate(start)?.is_none() => Ok(extension.import(start, size)?),
            _ => Ok(()),
        }
    }

    /// USM needs no import, and so no release either.
    pub fn release_host_memory(&self, start: Address) -> Result<()> {
        match &self.platform().host_import {
            Some(extension) if self.memory.slab_at(start).is_none() => {
                advance_free_generation();
                Ok(extension.release(start)?)
            }
            _ => Ok(()),
        }
    }

    /// Takes over what the caller allocated from Level Zero directly.
    #[allow(unsafe_code)]
    fn adopt(&self, address: Address) -> Result<Block> {
        let found = self.raw.allocation_at(address)?.filter(|found| {
            found.base == address
                && !is_ours(address)
                && self.opened_at(address).is_none()
                && !self.is_reserved(address)
        });
        let adopted = found.and_then(|found| {
            // SAFETY: the driver has just described the allocation, the caller is giving it up, and
            // nothing of ours owns it.
            self.memory
                .adopt(address, || unsafe { Allocation::adopt(&self.raw, found) })
        });
        adopted.ok_or_else(|| {
            diagnostics::refused(
                "bad free",
                error!(
                    InvalidValue,
                    "{:#x} is not the start of a live allocation of this context",
                    address.get()
                ),
            )
        })
    }

    /// Returns the driver's allocation that contains `address`, whoever made it.
    pub(crate) fn locate(&self, address: Address) -> Result<Option<AllocationInfo>> {
        match self.memory.slab_at(address) {
            Some(slab) => Ok(Some(slab)),
            None => Ok(self.raw.allocation_at(address)?),
        }
    }

    pub(crate) fn owner_of(&self, allocation: &AllocationInfo) -> Option<&Ref<Device>> {
        self.platform().find_device(allocation.device?.native())
    }

    /// Returns the caller's allocation that contains `address`.
    pub fn usm_info(&self, address: Address) -> Result<Option<UsmInfo<'_>>> {
        let (known, pool) = self.memory.known_at(address).unzip();
        let found = match known.or_else(|| self.opened_at(address)) {
            // The driver would also describe a freed block's slab, or another context's.
            None => self
                .raw
                .allocation_at(address)?
                .filter(|_| !is_ours(address)),
            found => found,
        };
        Ok(found.map(|found| UsmInfo {
            kind: found.kind,
            base: found.base,
            size: found.size,
            device: self.owner_of(&found),
            pool: pool.flatten().and_then(Ref::from_id),
        }))
    }
}
