//! A context's memory pool. It cuts blocks from slabs, for callers' USM and for the plugin's own use.
//!
//! Invariant: a block is reused only after its [`Block`] was dropped, or the caller freed it while no
//! queue had work. A command that uses a block keeps the `Block` alive.

use std::sync::Arc;
use std::sync::atomic::AtomicIsize;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;
use zepi_findings::Backtrace;
use zepi_handles::{Object, ObjectId, Ref};
use zepi_loader::{Address, Allocation, AllocationInfo, MemoryKind, Placement};

use crate::device::Device;
use crate::diagnostics;
use crate::error::Result;
use crate::pending_work::Retained;
use crate::pool::slabs::{BlockState, SLAB, SizeClass, Slab, Slabs};
use crate::pool::stats::{PoolId, PoolOptions, PoolStats};

/// For the trace: the bytes of all blocks that the plugin uses itself, or whose free is deferred.
pub(crate) static INTERNAL_BYTES: AtomicIsize = AtomicIsize::new(0);

#[inline]
fn count_internal_bytes(change: isize) {
    if zepi_trace::recorder().is_some() {
        INTERNAL_BYTES.fetch_add(change, Relaxed);
    }
}

/// The least size and alignment of a block: that of SYCL's widest vector.
const SMALLEST: usize = 128;
const LARGEST: usize = 64 << 20;

/// Returns the size of the block for a request, or `None` if such a request is not pooled.
#[inline]
fn block_size(size: usize, alignment: usize) -> Option<usize> {
    if size > LARGEST || alignment > SLAB {
        return None;
    }
    let power = size.max(alignment).max(SMALLEST).next_power_of_two();
    // Between two powers of two there are four sizes of large block, so under a quarter is wasted.
    Some(if power <= SLAB {
        power
    } else {
        size.next_multiple_of(power / 8)
    })
}

#[derive(Clone, Copy)]
pub(crate) struct AllocRequest {
    pub placement: Placement,
    pub size: usize,
    pub alignment: usize,
    /// The block must not share a slab with others.
    pub is_alone: bool,
    pub pool: PoolId,
    pub options: PoolOptions,
}

impl AllocRequest {
    #[inline(always)]
    fn alignment(&self) -> usize {
        (self.alignment).max(if self.is_alone { SLAB } else { SMALLEST })
    }

    /// Returns `None` if the request gets an allocation of its own, which is not kept for reuse.
    #[inline(always)]
    fn class(&self) -> Option<SizeClass> {
        // Under `--check` the driver has to see each block, to catch an access beside it.
        let pooled = !zepi_findings::enabled()
            && (self.options.largest_pooled).is_none_or(|most| self.size <= most);
        Some(SizeClass {
            placement: self.placement,
            size: block_size(self.size, self.alignment()).filter(|_| pooled)?,
            pool: self.pool,
        })
    }
}

#[derive(Default)]
pub(crate) struct MemoryPool(Mutex<Slabs>);

/// Memory that the plugin uses. Dropping it makes it available at once, so commands must retain it.
pub(crate) struct Block {
    address: Address,
    size: usize,
    slab: Arc<Slab>,
    /// `None` once the block has become a caller's allocation.
    pool: Option<Arc<MemoryPool>>,
}

impl MemoryPool {
    fn block(self: &Arc<Self>, address: Address, size: usize, slab: Arc<Slab>) -> Block {
        count_internal_bytes(size as isize);
        Block {
            address,
            size,
            slab,
            pool: Some(self.clone()),
        }
    }

    /// Returns a block. If that needs a new slab, `make` allocates it by size and alignment, and it is
    /// made resident on the `peers`.
    pub fn take(
        self: &Arc<Self>,
        request: AllocRequest,
        make: impl FnOnce(usize, usize) -> Result<Allocation>,
        peers: impl FnOnce() -> Vec<Ref<Device>>,
    ) -> Result<Block> {
        let class = request.class();
        if let Some(class) = &class
            && let Some((address, entry, _)) = self.0.lock().take(class)
        {
            return Ok(self.block(address, request.size, entry.slab.clone()));
        }
        let allocation = match class {
            Some(class) => make(class.size.max(SLAB), SLAB)?,
            None => make(request.size, request.alignment())?,
        };
        let slab = self.0.lock().insert(allocation, class, request.pool);
        let block = self.block(slab.0.info().base, request.size, slab);
        // The slab is in the pool by now. So if another thread enables peer access meanwhile, either
        // it finds the slab, or we find the peer.
        let resident =
            (peers().iter()).try_for_each(|peer| block.slab.0.set_resident(peer.raw, true));
        if let Err(error) = resident {
            // A later allocation must not get this slab, which a peer cannot reach.
            drop(block);
            self.trim_pool(request.pool, 0);
            return Err(error.into());
        }
        Ok(block)
    }

    /// Makes an idle block a caller's allocation, if there is one of the right size class.
    #[inline(always)]
    pub fn allocate_idle(&self, request: AllocRequest) -> Option<Address> {
        let class = request.class()?;
        let mut slabs = self.0.lock();
        let (address, entry, stats) = slabs.take(&class)?;
        *entry.block_at(address).1 = BlockState::User(request.size);
        stats.used.add(request.size);
        Some(address)
    }

    /// Makes `block` a caller's allocation, unless its pool would then use more than `capacity`.
    pub fn allocate(&self, mut block: Block, capacity: Option<usize>) -> Result<Address> {
        let stack = zepi_findings::enabled().then(Backtrace::here);
        if let Some((entry, stats)) = self.0.lock().at(block.address) {
            let (used, most) = (stats.used.now, capacity.unwrap_or(usize::MAX));
            ensure!(
                used + block.size <= most,
                OutOfDeviceMemory,
                "the pool has {used} of its {most} bytes in use, and no room for {}",
                block.size
            );
            *entry.block_at(block.address).1 = BlockState::User(block.size);
            entry.stack = stack;
            stats.used.add(block.size);
        }
        block.pool = None;
        count_internal_bytes(-(block.size as isize));
        Ok(block.address)
    }

    /// Ends a caller's ownership of the block at `address`. Returns its slab's index and its size.
    #[inline(always)]
    fn end_user_block(slabs: &mut Slabs, address: Address) -> Option<(usize, usize)> {
        let index = slabs.index_at(address.get())?;
        let (entry, stats) = slabs.get(index)?;
        let (start, state) = entry.block_at(address);
        let (BlockState::User(size), true) = (*state, start == address) else {
            return None;
        };
        *state = BlockState::Internal;
        stats.used.now -= size;
        Some((index, size))
    }

    /// Turns the caller's allocation at `address` back into a block, if there is one.
    pub fn free(self: &Arc<Self>, address: Address) -> Option<Block> {
        let mut slabs = self.0.lock();
        let (_, size) = Self::end_user_block(&mut slabs, address)?;
        Some(self.block(address, size, slabs.at(address)?.0.slab.clone()))
    }

    /// Like dropping the result of [`Self::free`]. Returns whether there was such an allocation.
    #[inline(always)]
    pub fn free_now(&self, address: Address) -> bool {
        let mut slabs = self.0.lock();
        let evicted =
            Self::end_user_block(&mut slabs, address).map(|(index, _)| slabs.put(index, address));
        drop(slabs);
        evicted.is_some()
    }

    /// Takes over an allocation that the caller made through Level Zero, unless another thread just did.
    pub fn adopt(
        self: &Arc<Self>,
        base: Address,
        adopt: impl FnOnce() -> Allocation,
    ) -> Option<Block> {
        let mut slabs = self.0.lock();
        let slab =
            (slabs.at(base).is_none()).then(|| slabs.insert(adopt(), None, PoolId::default()))?;
        Some(self.block(base, slab.0.info().size, slab))
    }

    /// Makes a buffer's memory known to USM queries while a caller has its native handle.
    pub fn set_exported(&self, block: &Block, exported: bool) {
        if let Some((entry, _)) = self.0.lock().at(block.address) {
            *entry.block_at(block.address).1 = match exported {
                true => BlockState::Exported(block.size),
                false => BlockState::Internal,
            };
        }
    }

    /// Returns the caller's allocation that contains `address`, and its pool.
    pub fn known_at(&self, address: Address) -> Option<(AllocationInfo, Option<ObjectId>)> {
        let mut slabs = self.0.lock();
        let (entry, stats) = slabs.at(address)?;
        let (base, &mut (BlockState::User(size) | BlockState::Exported(size))) =
            entry.block_at(address)
        else {
            return None;
        };
        let info = AllocationInfo {
            base,
            size,
            ..entry.info
        };
        info.contains(address).then_some((info, stats.pool))
    }

    pub fn slab_at(&self, address: Address) -> Option<AllocationInfo> {
        self.0.lock().at(address).map(|(entry, _)| entry.info)
    }

    /// Returns the addresses of the slab that contains `address`.
    pub fn slab_range(&self, address: usize) -> Option<std::ops::Range<usize>> {
        let info = self.0.lock().at_number(address)?.0.info;
        Some(info.base.get()..info.base.plus(info.size).get())
    }

    /// How many blocks callers have yet to free.
    pub fn allocations(&self) -> usize {
        let mut slabs = self.0.lock();
        slabs
            .entries()
            .map(|entry| entry.owned_blocks().count())
            .sum()
    }

    /// Under `--check`, reports each allocation that was not freed, once.
    pub fn report_never_freed(&self) {
        let mut leaks = Vec::new();
        for entry in self.0.lock().entries() {
            let size = entry.owned_blocks().next();
            leaks.extend(
                size.zip(entry.stack.take())
                    .map(|leak| (entry.info.base, leak)),
            );
        }
        leaks.sort_by_key(|(address, _)| *address);
        for (address, (size, stack)) in leaks {
            diagnostics::never_freed(address, size, &stack);
        }
    }

    /// Returns the bytes that callers have allocated, and those allocated from the driver.
    pub fn totals(&self) -> (usize, usize) {
        (self.0.lock().pools.iter()).fold((0, 0), |(used, reserved), stats| {
            (used + stats.used.now, reserved + stats.reserved.now)
        })
    }

    /// Frees the slabs that have no block in use, and returns their number.
    pub fn trim(&self) -> usize {
        let pools = self.0.lock().pools.len();
        (0..pools).map(|id| self.trim_pool(PoolId(id), 0)).sum()
    }

    pub fn trim_pool(&self, id: PoolId, keep: usize) -> usize {
        let evicted = self.0.lock().evict(id, |stats| stats.reserved.now > keep);
        evicted.len()
    }

    pub fn add_pool<T: Object>(&self, make: impl FnOnce(PoolId) -> Ref<T>) -> Ref<T> {
        let pools = &mut self.0.lock().pools;
        let unused = (pools.iter()).position(|stats| stats.closed && stats.reserved.now == 0);
        let index = unused.unwrap_or_else(|| {
            pools.push(PoolStats::default());
            pools.len() - 1
        });
        let pool = make(PoolId(index));
        pools[index] = PoolStats {
            pool: Some(pool.id()),
            ..PoolStats::default()
        };
        pool
    }

    pub fn with_stats<T>(&self, id: PoolId, action: impl FnOnce(&mut PoolStats) -> T) -> T {
        action(&mut self.0.lock().pools[id.0])
    }

    /// Makes `owner`'s device memory resident on `peer`, or evicts it.
    pub fn set_resident(&self, owner: &Device, peer: &Device, resident: bool) -> Result<()> {
        let slabs: Vec<_> = (self.0.lock().entries())
            .filter(|entry| {
                (entry.info.kind, entry.info.device) == (MemoryKind::Device, Some(owner.raw))
            })
            .map(|entry| entry.slab.clone())
            .collect();
        Ok(slabs
            .iter()
            .try_for_each(|slab| slab.0.set_resident(peer.raw, resident))?)
    }
}

impl Block {
    pub fn address(&self) -> Address {
        self.address
    }

    /// Copies `bytes` into a block of host memory.
    #[allow(unsafe_code)]
    pub fn write(&mut self, offset: usize, bytes: &[u8]) {
        assert!(offset + bytes.len() <= self.size);
        // SAFETY: a command that uses the block shares it, so `&mut self` shows that none does.
        unsafe { self.slab.0.write(self.address.plus(offset), bytes) };
    }
}

impl Retained for Block {
    fn is_memory(&self) -> bool {
        true
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        if let Some(pool) = &self.pool {
            count_internal_bytes(-(self.size as isize));
            let mut slabs = pool.0.lock();
            let evicted = (slabs.index_at(self.address.get()))
                .and_then(|index| slabs.put(index, self.address));
            drop(slabs);
            drop(evicted);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{LARGEST, SLAB, block_size};

    #[test]
    fn a_block_fits_its_request_and_wastes_little() {
        assert_eq!(block_size(1, 0), Some(128));
        assert_eq!(block_size(100, 4096), Some(4096));
        assert_eq!(block_size(SLAB + 1, 0), Some(SLAB + SLAB / 4));
        assert_eq!(block_size(LARGEST, 0), Some(LARGEST));
        assert_eq!(block_size(LARGEST + 1, 0), None);
        assert_eq!(block_size(1, 2 * SLAB), None);
    }
}
