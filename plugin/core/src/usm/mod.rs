//! Unified shared memory: what callers have allocated, and freeing it safely.

mod account;
mod ipc;
mod pool;
mod slabs;
mod virtual_memory;

use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};

use parking_lot::Mutex;
use zepi_handles::{Object, Ref};
use zepi_loader::sys::*;
use zepi_loader::{Allocation, AllocationInfo, Placement};

pub use self::account::{Account, Gauge, PoolOptions, UsmPool};
pub use self::ipc::IPC_HANDLE_SIZE;
use self::pool::Wanted;
pub(crate) use self::pool::{Block, Pool};
pub use self::virtual_memory::PhysicalMemory;
use crate::pending_work::Retained;
use crate::{Address, Command, Context, Device, MemoryKind, Place, Queue, Result, misuse};

static EPOCH: AtomicU64 = AtomicU64::new(0);

/// Changes whenever memory goes back to a driver, after which an address may name something else.
#[inline]
pub(crate) fn epoch() -> u64 {
    EPOCH.load(Acquire)
}

pub(crate) fn forget_addresses() {
    EPOCH.fetch_add(1, Release);
}

/// Memory that the caller has freed, and that commands keep alive until they complete.
#[allow(dead_code, reason = "each is kept for its drop")]
pub(crate) enum Freed {
    Block(Block),
    Mapping(zepi_loader::Mapping),
    Import(zepi_loader::IpcImport),
}

impl Retained for Freed {
    fn is_memory(&self) -> bool {
        true
    }
}

impl Retained for Block {
    fn is_memory(&self) -> bool {
        true
    }
}

impl Drop for Freed {
    /// A block goes back to its slab, which invalidates addresses when it is freed itself.
    fn drop(&mut self) {
        if !matches!(self, Self::Block(_)) {
            forget_addresses();
        }
    }
}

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

#[derive(Default)]
pub(crate) struct Usm {
    shares: Mutex<ipc::Shares>, // Dropped first: an offer goes before its memory.
    /// Spares most frees the look at `shares`.
    has_shares: AtomicBool,
    space: Mutex<virtual_memory::AddressSpace>,
    device_pools: Mutex<Vec<account::DevicePools>>,
    pub pool: Arc<Pool>,
}

#[inline]
fn contains(info: &AllocationInfo, address: Address) -> bool {
    address.get().wrapping_sub(info.base.get()) < info.size
}

/// Whether any context's pool has that address.
fn is_ours(address: Address) -> bool {
    Context::table()
        .live()
        .any(|context| context.usm.pool.slab_at(address).is_some())
}

impl Context {
    #[inline(always)]
    pub fn allocate(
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
        // A host access migrates a whole allocation, from under a kernel that uses a neighbour.
        let alone = shared && !device.is_some_and(|device| device.shares_memory_concurrently());
        let wanted = Wanted {
            placement,
            size,
            alignment: if alone {
                alignment.max(slabs::SLAB)
            } else {
                alignment
            },
            pool: options.pool,
        };
        let rules = options.pool.map(UsmPool::options).unwrap_or_default();
        if !rules.zeroed
            && rules.capacity.is_none()
            && let Some(address) = this.usm.pool.hand_over_idle(wanted)
        {
            return Ok(address);
        }
        Self::allocate_slowly(this, wanted, device, rules)
    }

    #[inline(never)]
    fn allocate_slowly(
        this: &Ref<Self>,
        wanted: Wanted,
        device: Option<&Ref<Device>>,
        rules: PoolOptions,
    ) -> Result<Address> {
        let block = Self::with_room(|| this.block(wanted, device))?;
        let address = this.usm.pool.hand_over(block, rules.capacity)?;
        if rules.zeroed {
            let zeros = Command::linear_fill(Place::Pointer(address), 0, wanted.size, &[0]);
            Queue::run_blocking(this, device.unwrap_or(&this.devices()[0]), &zeros)
                .inspect_err(|_| crate::error::report(this.free(address)))?;
        }
        Ok(address)
    }

    pub(crate) fn host_block(&self, size: usize) -> Result<Block> {
        self.own_block(MemoryKind::Host, None, size)
    }

    pub(crate) fn device_block(&self, device: &Ref<Device>, size: usize) -> Result<Block> {
        self.own_block(MemoryKind::Device, Some(device), size)
    }

    fn own_block(
        &self,
        kind: MemoryKind,
        device: Option<&Ref<Device>>,
        size: usize,
    ) -> Result<Block> {
        let wanted = Wanted {
            placement: Placement::new(kind, device.map(|device| device.raw)),
            size,
            alignment: 0,
            pool: None,
        };
        self.block(wanted, device)
    }

    fn block(&self, wanted: Wanted, device: Option<&Ref<Device>>) -> Result<Block> {
        let Wanted {
            placement, size, ..
        } = wanted;
        let owner = device.filter(|_| placement.kind == MemoryKind::Device);
        // Host and shared memory is for the kernels of all the context's devices.
        let mut relaxed = false;
        for user in owner.map_or(self.devices(), std::slice::from_ref) {
            relaxed |= user.check_allocation(size)?;
        }
        Self::with_spare_room(|| {
            let make = |size, alignment| {
                let allocation = Allocation::new(&self.raw, placement, size, alignment, relaxed)?;
                // Intel's driver otherwise binds device memory at its first use, so that a lack of
                // memory would fail some later launch.
                if let Some(owner) = owner {
                    allocation.set_resident(owner.raw, true)?;
                }
                Ok(allocation)
            };
            let guests = || {
                owner
                    .into_iter()
                    .flat_map(|owner| owner.guests())
                    .filter(|guest| self.covers(guest))
                    .collect()
            };
            self.usm.pool.take(wanted, make, guests)
        })
    }

    /// Returns at once. The memory stays until the work submitted so far is over.
    #[inline(always)]
    pub fn free(&self, address: Address) -> Result<()> {
        if !self.has_active_queues()
            && !self.usm.has_shares.load(Relaxed)
            && self.usm.pool.free_now(address)
        {
            return Ok(());
        }
        self.free_later(address)
    }

    #[inline(never)]
    fn free_later(&self, address: Address) -> Result<()> {
        let block = (self.usm.pool.take_back(address)).map_or_else(|| self.adopt(address), Ok)?;
        if self.usm.has_shares.load(Relaxed) {
            self.withdraw_offers_of(address);
        }
        self.keep_for_work(Freed::Block(block));
        Ok(())
    }

    /// Lets go of `freed` when the work submitted so far is over.
    fn keep_for_work(&self, freed: impl Into<Arc<Freed>>) {
        let freed: Arc<dyn Retained> = freed.into();
        for queue in self.active_queues() {
            queue.retain_until_complete(Some(&freed));
        }
    }

    /// Copies between any two pointers, outside of all queues, and waits for that.
    pub fn copy_now(this: &Ref<Self>, to: Address, from: Address, size: usize) -> Result<()> {
        let owner = |address| {
            Ok::<_, crate::Error>(
                this.locate(address)?
                    .and_then(|found| this.owner_of(&found)),
            )
        };
        let device = (owner(to)?.or(owner(from)?)).filter(|device| this.covers(device));
        let copy = Command::linear_copy((Place::Pointer(to), 0), (Place::Pointer(from), 0), size);
        Queue::run_blocking(this, device.unwrap_or(&this.devices()[0]), &copy)
    }

    /// Takes over what the caller allocated from Level Zero directly.
    fn adopt(&self, address: Address) -> Result<Block> {
        let found = self.raw.allocation_at(address)?.filter(|found| {
            found.base == address
                && !is_ours(address)
                && self.opened_at(address).is_none()
                && !self.is_reserved(address)
        });
        let adopted = found.and_then(|found| {
            self.usm
                .pool
                .adopt(address, || Allocation::adopt(&self.raw, found))
        });
        adopted.ok_or_else(|| {
            misuse::refused(
                "bad free",
                error!(
                    InvalidValue,
                    "{:#x} is not the start of a live allocation of this context",
                    address.get()
                ),
            )
        })
    }

    /// The driver's allocation that holds `address`, whoever made it.
    pub(crate) fn locate(&self, address: Address) -> Result<Option<AllocationInfo>> {
        match self.usm.pool.slab_at(address) {
            Some(slab) => Ok(Some(slab)),
            None => Ok(self.raw.allocation_at(address)?),
        }
    }

    pub(crate) fn owner_of(&self, allocation: &AllocationInfo) -> Option<&Ref<Device>> {
        self.platform().find_device(allocation.device?.native())
    }

    /// The caller's allocation that holds `address`.
    pub fn usm_info(&self, address: Address) -> Result<Option<UsmInfo<'_>>> {
        let (known, pool) = self.usm.pool.known_at(address).unzip();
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
            pool: pool.flatten().and_then(|pool| pool.upgrade()),
        }))
    }
}
