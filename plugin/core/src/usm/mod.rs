//! Unified shared memory: allocating, freeing, and finding the allocation of a pointer.
//!
//! Invariant: a free returns at once, and the memory stays valid until the commands that were
//! submitted between its allocation and its free have completed.

pub(crate) mod external;
mod host_import;
pub(crate) mod ipc;
mod peer_access;
pub(crate) mod user_pool;
pub(crate) mod virtual_memory;

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use zepi_handles::{ObjectId, Ref};
use zepi_loader::sys::*;
use zepi_loader::{Address, Allocation, AllocationInfo, MemoryKind, Placement};

use crate::context::Context;
use crate::device::Device;
use crate::diagnostics;
use crate::error::{ErrorKind, Result};
use crate::pool::deferred_free::DeferredFree;
use crate::pool::heap::AllocRequest;
use crate::pool::memory::{Block, FreeOutcome};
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
    /// The memory is not filled with zeros here, whatever its pool's options. With a `queue`, only
    /// commands that follow that queue's earlier ones may use the memory.
    #[inline(always)]
    pub(crate) fn allocate_uninitialised(
        this: &Ref<Self>,
        kind: MemoryKind,
        device: Option<&Ref<Device>>,
        size: usize,
        options: UsmOptions,
        queue: Option<ObjectId>,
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
            is_alone: shared && !device.is_some_and(|it| it.shares_memory_concurrently())
                || this.may_be_opened_by_others(kind),
            pool: options.pool.map(|pool| pool.index).unwrap_or_default(),
            options: options.pool.map(UsmPool::options).unwrap_or_default(),
        };
        let serial = this.next_allocation_serial();
        match this.memory.allocate_from_free(&request, serial, queue) {
            Some(address) => Ok(address),
            None => this.allocate_from_driver(&request, device),
        }
    }

    #[inline(never)]
    fn allocate_from_driver(
        &self,
        request: &AllocRequest,
        device: Option<&Ref<Device>>,
    ) -> Result<Address> {
        self.memory.check_capacity(request)?;
        let block = Self::retry_on_oom(|| self.block(request, device))?;
        self.memory
            .allocate(block, request, self.next_allocation_serial())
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
        let placement = Placement::new(kind, device.map(|device| device.raw));
        let request = AllocRequest {
            is_alone: self.may_be_opened_by_others(kind),
            ..AllocRequest::new(placement, size)
        };
        self.block(&request, device)
    }

    /// An IPC handle opens a whole slab, so a program that uses them gets a slab for each block.
    #[inline]
    fn may_be_opened_by_others(&self, kind: MemoryKind) -> bool {
        kind == MemoryKind::Device && self.has_ipc_handles.load(Relaxed)
    }

    fn block(&self, request: &AllocRequest, device: Option<&Ref<Device>>) -> Result<Block> {
        let (placement, size) = (request.placement, request.size);
        let owner = device.filter(|_| placement.kind == MemoryKind::Device);
        // Host and shared memory is for the kernels of all the context's devices.
        let mut relaxed = false;
        for user in owner.map_or(self.devices(), std::slice::from_ref) {
            relaxed |= user.check_allocation(size)?;
        }
        let mut block = Self::retry_after_trim(|| {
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
            let device_memory = device.unwrap_or(&self.devices()[0]).total_memory();
            self.memory.take(request, device_memory, make, peers)
        });
        if let Err(error) = &mut block
            && match device.filter(|_| error.kind() == ErrorKind::OutOfDeviceMemory) {
                Some(device) => device.can_never_fit(size),
                None => size as u64 > zepi_loader::host_memory(),
            }
        {
            error.mark_as_never_fitting();
        }
        block
    }

    /// Returns at once. The memory stays valid until the commands that may use it have completed.
    #[inline]
    pub fn free(&self, address: Address) -> Result<()> {
        crate::program_order::note_free(address);
        self.free_in_order_of(None, address)
    }

    /// Like [`Self::free`]. If only `queue` may be using the memory, its later commands can reuse it.
    #[inline]
    pub(crate) fn free_in_order_of(&self, queue: Option<ObjectId>, address: Address) -> Result<()> {
        self.watch_new_commands(true);
        // The memory must not be reused before its IPC handles are put back.
        let in_use_through = match self.has_ipc_handles.load(Relaxed) {
            true => u64::MAX,
            false => self.deferred_frees.in_use_through(),
        };
        match self.memory.free(address, in_use_through) {
            FreeOutcome::Done => {}
            FreeOutcome::InUse(block, serial) => self.free_later(block, serial, queue),
            FreeOutcome::Unknown if self.free_external(address)? => {}
            FreeOutcome::Unknown => self.free_later(self.adopt(address)?, 1, None),
        }
        Ok(())
    }

    #[inline(never)]
    fn free_later(&self, block: Block, serial: u64, queue: Option<ObjectId>) {
        if self.has_ipc_handles.load(Relaxed) {
            self.put_ipc_handles_of(block.address());
        }
        if let Some(queue) = queue.filter(|it| self.deferred_frees.is_only_user(*it, serial)) {
            self.memory.reuse_in_order_of(queue, &block);
        }
        (self.deferred_frees).add(serial, Arc::new(DeferredFree::Block(block)));
    }

    /// Takes over what the caller allocated from Level Zero directly.
    #[cold]
    #[allow(unsafe_code)]
    fn adopt(&self, address: Address) -> Result<Block> {
        let found = self.raw.allocation_at(address)?.filter(|found| {
            found.base == address
                && !is_ours(address)
                && self.opened_at(address).is_none()
                && !self.is_reserved(address)
                && !(self.external_allocations.lock().values())
                    .any(|it| it.0.info().base == address)
        });
        let adopted = found.and_then(|found| {
            // SAFETY: the driver has just described the allocation, the caller is giving it up, and
            // nothing of ours owns it.
            self.memory
                .adopt(found, || unsafe { Allocation::adopt(&self.raw, found) })
        });
        adopted.ok_or_else(|| {
            diagnostics::refused(
                diagnostics::Rule::BadFree,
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
