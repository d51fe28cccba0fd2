//! Unified shared memory: what callers have allocated, and freeing it safely.

mod pool;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Release};

use parking_lot::Mutex;
use zepi_findings::Site;
use zepi_handles::{Object, Ref};
use zepi_loader::sys::*;
use zepi_loader::{Allocation, AllocationInfo, Placement};

pub(crate) use self::pool::{Block, Pool};
use crate::{Address, Context, Device, MemoryKind, Queue, Result, misuse};

static EPOCH: AtomicU64 = AtomicU64::new(0);

/// Changes whenever memory goes back to a driver, after which an address may name something else.
#[inline]
pub(crate) fn epoch() -> u64 {
    EPOCH.load(Acquire)
}

pub(crate) fn forget_addresses() {
    EPOCH.fetch_add(1, Release);
}

#[derive(Debug, Clone, Copy, Default)]
pub struct UsmHints {
    pub write_combined: bool,
    pub start_on_device: bool,
    pub start_on_host: bool,
}

pub struct UsmInfo<'a> {
    pub kind: MemoryKind,
    pub base: Address,
    pub size: usize,
    pub device: Option<&'a Ref<Device>>,
}

#[derive(Default)]
pub(crate) struct Usm {
    live: Mutex<BTreeMap<Address, Live>>,
    pub pool: Arc<Pool>,
}

/// Memory whose address a caller has.
struct Live {
    info: AllocationInfo,
    /// `None` for a buffer's memory, which the caller may not free.
    block: Option<Block>,
    /// Where it was allocated, if checking is on and it has not been reported.
    site: Option<Site>,
}

impl Usm {
    pub fn allocations(&self) -> usize {
        self.live
            .lock()
            .values()
            .filter(|live| live.block.is_some())
            .count()
    }

    /// Reports each allocation once, if checking is on.
    pub fn report_never_freed(&self) {
        for live in self.live.lock().values_mut() {
            if let Some(site) = live.site.take() {
                misuse::never_freed(live.info.base, live.info.size, &site);
            }
        }
    }

    /// Makes a buffer's memory known to queries, since a caller has its address now.
    pub fn lend(&self, block: &Block) {
        self.live.lock().insert(
            block.address(),
            Live {
                info: block.info(),
                block: None,
                site: None,
            },
        );
    }

    pub fn end_loan(&self, block: &Block) {
        self.live.lock().remove(&block.address());
    }
}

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
    /// `alignment` is a power of two, or 0 for the default.
    pub fn allocate(
        &self,
        kind: MemoryKind,
        device: Option<&Ref<Device>>,
        size: usize,
        alignment: usize,
        hints: UsmHints,
    ) -> Result<Address> {
        ensure!(size > 0, InvalidBufferSize, "an allocation cannot be empty");
        ensure!(
            alignment == 0 || alignment.is_power_of_two(),
            InvalidValue,
            "an alignment of {alignment} is no power of two"
        );
        device.map(|device| self.home_of(device)).transpose()?;
        let flag = |on: bool, flag: u32| if on { flag } else { 0 };
        let shared = kind == MemoryKind::Shared;
        let placement = Placement {
            host_flags: flag(
                hints.write_combined && kind != MemoryKind::Device,
                ZE_HOST_MEM_ALLOC_FLAG_BIAS_WRITE_COMBINED.0,
            ) | flag(
                hints.start_on_host && shared,
                ZE_HOST_MEM_ALLOC_FLAG_BIAS_INITIAL_PLACEMENT.0,
            ),
            device_flags: flag(
                hints.start_on_device && shared,
                ZE_DEVICE_MEM_ALLOC_FLAG_BIAS_INITIAL_PLACEMENT.0,
            ),
            ..Placement::new(kind, device.map(|device| device.raw))
        };
        let block = Self::with_room(|| self.block(placement, device, size, alignment))?;
        let address = block.address();
        let site = zepi_findings::enabled().then(Site::here);
        self.usm.live.lock().insert(
            address,
            Live {
                info: block.info(),
                block: Some(block),
                site,
            },
        );
        Ok(address)
    }

    pub(crate) fn host_block(&self, size: usize) -> Result<Block> {
        self.block(Placement::new(MemoryKind::Host, None), None, size, 0)
    }

    pub(crate) fn device_block(&self, device: &Ref<Device>, size: usize) -> Result<Block> {
        self.block(
            Placement::new(MemoryKind::Device, Some(device.raw)),
            Some(device),
            size,
            0,
        )
    }

    fn block(
        &self,
        placement: Placement,
        device: Option<&Ref<Device>>,
        size: usize,
        alignment: usize,
    ) -> Result<Block> {
        let limit = device
            .unwrap_or(&self.devices()[0])
            .properties()
            .core
            .maxMemAllocSize;
        let relaxed = self.platform().features.relaxed_limits;
        ensure!(
            relaxed || size as u64 <= limit,
            InvalidBufferSize,
            "{size} bytes are more than the device's limit of {limit}"
        );
        // A host access migrates a whole allocation, from under a kernel that uses a neighbour.
        let alone = placement.kind == MemoryKind::Shared
            && !device.is_some_and(|device| device.shares_memory_concurrently());
        let alignment = if alone {
            alignment.max(pool::SLAB)
        } else {
            alignment
        };
        let owner = device.filter(|_| placement.kind == MemoryKind::Device);
        Self::with_spare_room(|| {
            let make = |size, alignment| {
                Ok(Allocation::new(
                    &self.raw,
                    placement,
                    size,
                    alignment,
                    relaxed && size as u64 > limit,
                )?)
            };
            let guests = || {
                owner
                    .into_iter()
                    .flat_map(|owner| owner.guests())
                    .filter(|guest| self.covers(guest))
                    .collect()
            };
            self.usm.pool.take(placement, size, alignment, make, guests)
        })
    }

    /// Returns at once. The memory stays until the work submitted so far is over.
    pub fn free(&self, address: Address) -> Result<()> {
        let mut live = self.usm.live.lock();
        let owned = live.get_mut(&address).and_then(|live| live.block.take());
        if owned.is_some() {
            live.remove(&address);
        }
        drop(live);
        let block = owned.map_or_else(|| self.adopt(address), Ok)?;

        let mut queues = self.busy_queues().peekable();
        if queues.peek().is_some() {
            let block = Arc::new(block);
            queues.for_each(|queue| _ = Queue::watch(&queue, Some(&block)));
        }
        Ok(())
    }

    /// Takes over what the caller allocated from Level Zero directly.
    fn adopt(&self, address: Address) -> Result<Block> {
        let found = self
            .raw
            .allocation_at(address)?
            .filter(|found| found.base == address && !is_ours(address));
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
        let before = self
            .usm
            .live
            .lock()
            .range(..=address)
            .next_back()
            .map(|(_, live)| live.info);
        let found = match before.filter(|info| contains(info, address)) {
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
        }))
    }
}
