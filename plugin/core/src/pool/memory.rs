//! A context's memory pool. It cuts blocks from slabs, for callers' USM and for the plugin's own use.
//!
//! Invariant: a block is reused only after it was freed and its last [`Block`] was dropped. A
//! command that may use a block keeps a `Block` alive. The exception is a block that was freed in
//! the order of a queue, which later commands of that queue may reuse at once.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicIsize;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;
use zepi_findings::Backtrace;
use zepi_handles::{Object, ObjectId, Ref};
use zepi_loader::{Address, Allocation, AllocationInfo, MemoryKind, Placement};

use super::activity::note_memory_taken;
use super::heap::{AllocRequest, Heap, IDLE_WHILE_GROWING, PAGE, SlabKind};
use super::slab::Slab;
use super::slabs::{BlockState, Slabs};
use super::stats::{PoolId, PoolOptions, PoolStats};
use crate::device::Device;
use crate::diagnostics;
use crate::error::Result;
use crate::pending_work::Retained;

/// For the trace: the bytes of all blocks that the plugin uses itself, or whose free is deferred.
pub(crate) static INTERNAL_BYTES: AtomicIsize = AtomicIsize::new(0);

#[inline]
fn count_internal_bytes(change: isize) {
    if zepi_trace::recorder().is_some() {
        INTERNAL_BYTES.fetch_add(change, Relaxed);
    }
}

pub(crate) struct MemoryPool(Mutex<Slabs>);

/// A reference to memory that no caller owns. Commands that may use the memory must retain it.
pub(crate) struct Block {
    address: Address,
    size: usize,
    pool: Arc<MemoryPool>,
}

pub(crate) enum FreeOutcome {
    /// No allocation of a caller starts at that address.
    Unknown,
    Done,
    /// The block, and the serial number of its allocation.
    InUse(Block, u64),
}

impl Slabs {
    /// Makes the block at `address` a caller's allocation of `size` bytes, and drops `released` of its references.
    #[inline]
    fn start_user_block(&mut self, address: Address, size: usize, serial: u64, released: u32) {
        let block = self.blocks.get_mut(&address).expect("the block is in use");
        (block.state, block.serial) = (BlockState::User(size), serial);
        block.references -= released;
        let heap = &mut self.heaps[self.entries[block.slab].heap];
        heap.used += size;
        self.pools[heap.pool.0].used.add(size);
    }

    #[inline]
    fn has_capacity_for(&self, request: &AllocRequest) -> bool {
        let used = self.pools[request.pool.0].used.now;
        (request.options.capacity).is_none_or(|most| request.size <= most.saturating_sub(used))
    }
}

impl MemoryPool {
    pub fn new() -> Arc<Self> {
        Arc::new(Self(Mutex::new(Slabs::new())))
    }

    /// Wraps a reference that was already counted.
    fn block(self: &Arc<Self>, slabs: &Slabs, address: Address) -> Block {
        let size = slabs.blocks[&address].size;
        count_internal_bytes(size as isize);
        Block {
            address,
            size,
            pool: self.clone(),
        }
    }

    /// Returns a block. If that needs a new slab, `make` allocates it by size and alignment, and it
    /// is made resident on the `peers`. `device_memory` sets the scale of what is kept for reuse.
    pub fn take(
        self: &Arc<Self>,
        request: &AllocRequest,
        device_memory: u64,
        make: impl Fn(usize, usize) -> Result<Allocation>,
        peers: impl FnOnce() -> Vec<Ref<Device>>,
    ) -> Result<Block> {
        let mut slabs = self.0.lock();
        let heap = slabs.heap_index(request.placement, request.pool);
        if let Some(address) = slabs.take(heap, request) {
            return Ok(self.block(&slabs, address));
        }
        slabs.heaps[heap].set_device_memory(device_memory);
        let size = slabs.heaps[heap].slab_size(request);
        let evicted = slabs.evict(heap, |it, pool| {
            it.idle > IDLE_WHILE_GROWING.max(pool.threshold)
        });
        drop((slabs, evicted));

        let (least, alignment) = match request.slab_kind() {
            SlabKind::Shared => (PAGE, PAGE),
            SlabKind::Single => (request.size, PAGE),
            SlabKind::Unpooled => (request.size, request.alignment()),
        };
        let allocation = match make(size, alignment) {
            Err(error) if error.is_out_of_memory() && least < size => make(least, alignment),
            other => other,
        }?;
        let mut slabs = self.0.lock();
        let address = slabs.insert(allocation, request);
        note_memory_taken();
        let block = self.block(&slabs, address);
        drop(slabs);
        // The slab is in the pool by now. So if another thread enables peer access meanwhile, either
        // it finds the slab, or we find the peer.
        let resident =
            (peers().iter()).try_for_each(|peer| block.slab().0.set_resident(peer.raw, true));
        if let Err(error) = resident {
            // A later allocation must not get this slab, which a peer cannot reach.
            drop(block);
            self.trim_pool(request.pool, 0);
            return Err(error.into());
        }
        Ok(block)
    }

    /// Makes a caller's allocation from the pool's free memory, if that has a block for it. With a
    /// `queue`, it may also be a block that was freed in that queue's order.
    #[inline]
    pub fn allocate_from_free(
        &self,
        request: &AllocRequest,
        serial: u64,
        queue: Option<ObjectId>,
    ) -> Option<Address> {
        let mut slabs = self.0.lock();
        if !slabs.has_capacity_for(request) {
            return None;
        }
        let heap = slabs.heap_index(request.placement, request.pool);
        let address = queue.and_then(|queue| slabs.take_freed_in(queue, heap, request.size));
        let address = address.or_else(|| slabs.take(heap, request))?;
        slabs.start_user_block(address, request.size, serial, 1);
        Some(address)
    }

    /// Fails if `request` would take its pool past its capacity.
    pub fn check_capacity(&self, request: &AllocRequest) -> Result<()> {
        check_capacity(&self.0.lock(), request)
    }

    /// Makes `block`, which was taken for `request`, a caller's allocation.
    pub fn allocate(&self, block: Block, request: &AllocRequest, serial: u64) -> Result<Address> {
        let stack = zepi_findings::enabled().then(Backtrace::here);
        let mut slabs = self.0.lock();
        check_capacity(&slabs, request)?;
        slabs.start_user_block(block.address, block.size, serial, 0);
        let slab = slabs.blocks[&block.address].slab;
        slabs.entries[slab].stack = stack;
        drop(slabs);
        Ok(block.address)
    }

    /// Ends the caller's allocation at `address`. Its memory is available again at once, unless its
    /// serial number is at most `in_use_through`.
    #[inline]
    pub fn free(self: &Arc<Self>, address: Address, in_use_through: u64) -> FreeOutcome {
        let mut guard = self.0.lock();
        let slabs = &mut *guard;
        let Some(block) = slabs.blocks.get_mut(&address) else {
            return FreeOutcome::Unknown;
        };
        let BlockState::User(size) = block.state else {
            return FreeOutcome::Unknown;
        };
        block.state = BlockState::Internal;
        let heap = &mut slabs.heaps[slabs.entries[block.slab].heap];
        heap.used -= size;
        slabs.pools[heap.pool.0].used.now -= size;
        let serial = block.serial;
        if serial <= in_use_through {
            block.references += 1;
            return FreeOutcome::InUse(self.block(slabs, address), serial);
        }
        if block.references == 0 {
            let evicted = slabs.put(address);
            drop((guard, evicted));
        }
        FreeOutcome::Done
    }

    /// Returns a reference that keeps the caller's allocation around `address` from being reused.
    pub fn share(self: &Arc<Self>, address: Address) -> Option<Block> {
        let mut slabs = self.0.lock();
        let (base, block) = slabs.block_before(address)?;
        let is_inside = matches!(block.state, BlockState::User(it) if address < base.plus(it));
        slabs
            .blocks
            .get_mut(&base)
            .filter(|_| is_inside)?
            .references += 1;
        Some(self.block(&slabs, base))
    }

    /// Lets later commands of `queue` reuse a freed block that no other queue can be using.
    pub fn reuse_in_order_of(&self, queue: ObjectId, block: &Block) {
        self.0.lock().note_freed_in(queue, block.address);
    }

    /// Takes over an allocation that the caller made through Level Zero, unless another thread just did.
    pub fn adopt(
        self: &Arc<Self>,
        info: AllocationInfo,
        adopt: impl FnOnce() -> Allocation,
    ) -> Option<Block> {
        let request = AllocRequest {
            options: PoolOptions {
                largest_pooled: Some(0),
                ..PoolOptions::default()
            },
            ..AllocRequest::new(Placement::new(info.kind, info.device), info.size)
        };
        let mut slabs = self.0.lock();
        let is_new = slabs.at(info.base.get()).is_none();
        let address = is_new.then(|| slabs.insert(adopt(), &request))?;
        Some(self.block(&slabs, address))
    }

    /// Makes a buffer's memory known to USM queries while a caller has its native handle.
    pub fn set_exported(&self, block: &Block, exported: bool) {
        if let Some(entry) = self.0.lock().blocks.get_mut(&block.address) {
            entry.state = match exported {
                true => BlockState::Exported(block.size),
                false => BlockState::Internal,
            };
        }
    }

    /// Returns the caller's allocation that contains `address`, and its pool.
    pub fn known_at(&self, address: Address) -> Option<(AllocationInfo, Option<ObjectId>)> {
        let slabs = self.0.lock();
        let (base, block) = slabs.block_before(address)?;
        let (BlockState::User(size) | BlockState::Exported(size)) = block.state else {
            return None;
        };
        let slab = &slabs.entries[block.slab];
        let info = AllocationInfo {
            base,
            size,
            ..slab.info
        };
        let pool = slabs.pools[slabs.heaps[slab.heap].pool.0].pool;
        info.contains(address).then_some((info, pool))
    }

    pub fn slab_at(&self, address: Address) -> Option<AllocationInfo> {
        self.0.lock().at(address.get()).map(|entry| entry.info)
    }

    /// Returns the addresses of the slab that contains `address`.
    pub fn slab_range(&self, address: usize) -> Option<Range<usize>> {
        let info = self.0.lock().at(address)?.info;
        Some(info.base.get()..info.base.plus(info.size).get())
    }

    /// How many blocks callers have yet to free.
    pub fn allocations(&self) -> usize {
        let slabs = self.0.lock();
        let blocks = slabs.blocks.values();
        blocks
            .filter(|it| matches!(it.state, BlockState::User(_)))
            .count()
    }

    /// Under `--check`, reports each allocation that was not freed, once.
    pub fn report_never_freed(&self) {
        let mut leaks = Vec::new();
        let mut guard = self.0.lock();
        let slabs = &mut *guard;
        for (address, block) in &slabs.blocks {
            if let BlockState::User(size) = block.state {
                let stack = slabs.entries[block.slab].stack.take();
                leaks.extend(stack.map(|stack| (*address, size, stack)));
            }
        }
        drop(guard);
        leaks.sort_by_key(|(address, ..)| *address);
        for (address, size, stack) in leaks {
            diagnostics::never_freed(address, size, &stack);
        }
    }

    /// Returns the bytes that callers have allocated, and those allocated from the driver.
    pub fn totals(&self) -> (usize, usize) {
        (self.0.lock().pools.iter()).fold((0, 0), |(used, reserved), stats| {
            (used + stats.used.now, reserved + stats.reserved.now)
        })
    }

    /// The bytes of device memory that callers have allocated on `device`.
    pub fn used_on(&self, device: &Device) -> usize {
        let placement = Placement::new(MemoryKind::Device, Some(device.raw));
        let slabs = self.0.lock();
        let heaps = slabs.heaps.iter().filter(|it| it.placement == placement);
        heaps.map(|heap| heap.used).sum()
    }

    /// Frees idle slabs of each heap while it has `too_much`. Returns whether there were any.
    fn evict(&self, too_much: impl Fn(&Heap, &PoolStats) -> bool) -> bool {
        let mut slabs = self.0.lock();
        let heaps = 0..slabs.heaps.len();
        let evicted = Vec::from_iter(heaps.flat_map(|heap| slabs.evict(heap, &too_much)));
        drop(slabs);
        !evicted.is_empty()
    }

    /// Frees the slabs that have no block in use, and returns whether there were any.
    pub fn trim(&self) -> bool {
        self.evict(|_, _| true)
    }

    /// Frees the idle slabs on devices, except for what a pool's release threshold keeps.
    pub fn trim_devices(&self) {
        self.evict(|heap, pool| {
            heap.placement.kind != MemoryKind::Host && heap.idle > pool.threshold
        });
    }

    pub fn trim_pool(&self, id: PoolId, keep: usize) {
        self.evict(|heap, pool| heap.pool == id && pool.reserved.now > keep);
    }

    /// The program may allocate through the context's native handle from now on. The driver would
    /// not ask us to make space for that, so the pool stops keeping idle memory on devices.
    pub fn note_native_handle(&self) {
        if !std::mem::replace(&mut self.0.lock().has_native_handle, true) {
            self.trim_devices();
        }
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
        let slabs: Vec<_> = (self.0.lock().entries.iter())
            .map(|(_, entry)| entry)
            .filter(|it| (it.info.kind, it.info.device) == (MemoryKind::Device, Some(owner.raw)))
            .map(|entry| entry.slab.clone())
            .collect();
        Ok((slabs.iter()).try_for_each(|slab| slab.0.set_resident(peer.raw, resident))?)
    }
}

fn check_capacity(slabs: &Slabs, request: &AllocRequest) -> Result<()> {
    ensure!(
        slabs.has_capacity_for(request),
        OutOfDeviceMemory,
        "the pool has {} of its {} bytes in use, so {} more do not fit",
        slabs.pools[request.pool.0].used.now,
        request.options.capacity.unwrap_or(0),
        request.size
    );
    Ok(())
}

impl Block {
    pub fn address(&self) -> Address {
        self.address
    }

    fn slab(&self) -> Arc<Slab> {
        let slabs = self.pool.0.lock();
        slabs.entries[slabs.blocks[&self.address].slab].slab.clone()
    }

    /// Copies `bytes` into a block of host memory.
    #[allow(unsafe_code)]
    pub fn write(&mut self, offset: usize, bytes: &[u8]) {
        assert!(offset + bytes.len() <= self.size);
        // SAFETY: a command that uses the block shares it, so `&mut self` shows that none does.
        unsafe { self.slab().0.write(self.address.plus(offset), bytes) };
    }

    /// Copies the start of a block of host memory into `bytes`.
    ///
    /// # Safety
    /// Every command that writes the block has completed.
    #[allow(unsafe_code)]
    pub unsafe fn read(&self, bytes: &mut [u8]) {
        assert!(bytes.len() <= self.size);
        // SAFETY: as the caller promises.
        unsafe { self.slab().0.read(self.address, bytes) };
    }
}

impl Retained for Block {
    fn is_memory(&self) -> bool {
        true
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        count_internal_bytes(-(self.size as isize));
        let mut slabs = self.pool.0.lock();
        let block = (slabs.blocks.get_mut(&self.address)).expect("the block is in use");
        block.references -= 1;
        if block.references == 0 && !matches!(block.state, BlockState::User(_)) {
            let evicted = slabs.put(self.address);
            drop((slabs, evicted));
        }
    }
}
