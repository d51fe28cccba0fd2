//! The tables of a memory pool: its heaps, their slabs, and the blocks that are in use.
//!
//! Invariant: a block stays in `blocks` while it is a caller's allocation or has a reference. Only
//! then does its memory go back to its slab. Nothing here scans all slabs or all blocks, except for
//! the leak report and a change of peer access.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use rustc_hash::FxHashMap;
use zepi_findings::Backtrace;
use zepi_handles::ObjectId;
use zepi_loader::{Address, Allocation, AllocationInfo, MemoryKind, Placement};

use super::heap::{AllocRequest, Heap, SlabKind};
use super::ranges::{GRANULE, LARGEST, RangeId};
use super::slab::{Evicted, Slab};
use super::stats::{PoolId, PoolStats};

/// Whether a caller knows a block's address, and if so the size that it asked for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum BlockState {
    /// The plugin uses it, or commands may still use it after a free.
    Internal,
    /// It is a caller's USM allocation.
    User(usize),
    /// It is a buffer's memory. The caller has its native handle, and may not free it.
    Exported(usize),
    /// It was freed, and only earlier commands of this in-order queue may still use it.
    FreedIn(ObjectId),
}

pub(super) struct BlockEntry {
    pub state: BlockState,
    /// The number of `Block`s that refer to it.
    pub references: u32,
    /// Says when the program allocated the block: a command with a lower number was submitted
    /// earlier, and does not delay the block's free.
    pub serial: u64,
    pub size: usize,
    pub slab: usize,
    /// Its part of a shared slab.
    range: Option<RangeId>,
}

pub(super) struct SlabEntry {
    pub slab: Arc<Slab>,
    pub info: AllocationInfo,
    pub heap: usize,
    /// Under `--check`, where the slab's only block was allocated, until a leak of it is reported.
    pub stack: Option<Backtrace>,
    kind: SlabKind,
    blocks: usize,
    /// For a shared slab, a bit for each granule, which is set if a block starts there.
    starts: Box<[u64]>,
    /// For an idle shared slab, the free range that covers it.
    range: Option<RangeId>,
    /// It is in its heap's `eviction_order`.
    is_listed: bool,
}

impl SlabEntry {
    #[inline]
    fn toggle_start(&mut self, address: Address) {
        let granule = (address.get() - self.info.base.get()) / GRANULE;
        self.starts[granule / 64] ^= 1 << (granule % 64);
    }

    /// The start of the only block that can contain `address`.
    fn start_before(&self, address: Address) -> Option<Address> {
        if self.kind != SlabKind::Shared {
            return Some(self.info.base);
        }
        let granule = (address.get() - self.info.base.get()) / GRANULE;
        let mut mask = u64::MAX >> (63 - granule % 64);
        let mut words = (0..=granule / 64).rev().take(LARGEST / GRANULE / 64 + 1);
        words.find_map(|word| {
            let bit =
                (self.starts[word] & std::mem::replace(&mut mask, u64::MAX)).checked_ilog2()?;
            Some(self.info.base.plus((word * 64 + bit as usize) * GRANULE))
        })
    }
}

pub(super) struct Slabs {
    pub heaps: Vec<Heap>,
    heap_indices: FxHashMap<(Placement, PoolId), usize>,
    pub entries: ::slab::Slab<SlabEntry>,
    /// Indices into `entries`, by the slab's address.
    by_base: BTreeMap<usize, usize>,
    pub blocks: FxHashMap<Address, BlockEntry>,
    /// The blocks in the state `FreedIn`: their queues, heaps, sizes and addresses.
    freed_in_queues: BTreeSet<(ObjectId, usize, usize, Address)>,
    pub pools: Vec<PoolStats>,
    /// The program can allocate from the driver itself, so no idle memory stays on a device.
    pub has_native_handle: bool,
}

impl Slabs {
    pub fn new() -> Self {
        Self {
            heaps: Vec::new(),
            heap_indices: FxHashMap::default(),
            entries: ::slab::Slab::new(),
            by_base: BTreeMap::new(),
            blocks: FxHashMap::default(),
            freed_in_queues: BTreeSet::new(),
            pools: vec![PoolStats::default()],
            has_native_handle: false,
        }
    }

    #[inline]
    pub fn heap_index(&mut self, placement: Placement, pool: PoolId) -> usize {
        *(self.heap_indices.entry((placement, pool))).or_insert_with(|| {
            self.heaps.push(Heap::new(placement, pool));
            self.heaps.len() - 1
        })
    }

    /// Returns the slab that contains `address`.
    pub fn at(&self, address: usize) -> Option<&SlabEntry> {
        let entry = &self.entries[*self.by_base.range(..=address).next_back()?.1];
        (address - entry.info.base.get() < entry.info.size).then_some(entry)
    }

    /// Returns the last block that starts at or before `address` in its slab, with that start.
    pub fn block_before(&self, address: Address) -> Option<(Address, &BlockEntry)> {
        let start = self.at(address.get())?.start_before(address)?;
        Some((start, self.blocks.get(&start)?))
    }

    /// Takes a block with one reference from the heap's free memory, if that has one.
    #[inline]
    pub fn take(&mut self, heap: usize, request: &AllocRequest) -> Option<Address> {
        let (heap, size) = (&mut self.heaps[heap], request.size);
        let (slab, offset, range) = match request.slab_kind() {
            SlabKind::Shared => {
                let rounded = size.next_multiple_of(GRANULE);
                let (id, range) = heap.ranges.take(rounded, request.alignment())?;
                (range.slab as usize, range.start as usize, Some(id))
            }
            SlabKind::Single => {
                let smallest = heap.idle_single.range((size, 0)..).next();
                let found = *smallest.filter(|it| heap.allows_padding(size, it.0))?;
                heap.idle_single.remove(&found);
                (found.1, 0, None)
            }
            SlabKind::Unpooled => return None,
        };
        Some(self.add_block(slab, offset, size, range))
    }

    #[inline]
    fn add_block(
        &mut self,
        slab: usize,
        offset: usize,
        size: usize,
        range: Option<RangeId>,
    ) -> Address {
        let entry = &mut self.entries[slab];
        let (heap, address) = (&mut self.heaps[entry.heap], entry.info.base.plus(offset));
        if entry.blocks == 0 {
            heap.idle -= entry.info.size;
        }
        entry.blocks += 1;
        match entry.kind {
            SlabKind::Shared => entry.toggle_start(address),
            _ => heap.padding += entry.info.size - size,
        }
        let block = BlockEntry {
            state: BlockState::Internal,
            references: 1,
            serial: 0,
            size,
            slab,
            range,
        };
        self.blocks.insert(address, block);
        address
    }

    /// Adds a slab that was allocated for `request`, and takes that block with one reference.
    pub fn insert(&mut self, allocation: Allocation, request: &AllocRequest) -> Address {
        let (info, kind) = (*allocation.info(), request.slab_kind());
        let (index, heap_index) = (
            self.entries.vacant_key(),
            self.heap_index(request.placement, request.pool),
        );
        let heap = &mut self.heaps[heap_index];
        let (mut range, mut granules) = (None, 0);
        if kind == SlabKind::Shared {
            granules = info.size / GRANULE;
            heap.shared_bytes += info.size;
            let size = request.size.next_multiple_of(GRANULE);
            range = Some(heap.ranges.add_slab(index, info.size, size));
        }
        heap.idle += info.size;
        self.pools[request.pool.0].reserved.add(info.size);
        self.by_base.insert(info.base.get(), index);
        self.entries.insert(SlabEntry {
            slab: Arc::new(Slab(allocation)),
            info,
            heap: heap_index,
            stack: None,
            kind,
            blocks: 0,
            starts: vec![0; granules.div_ceil(64)].into(),
            range,
            is_listed: false,
        });
        self.add_block(index, 0, request.size, range)
    }

    pub fn note_freed_in(&mut self, queue: ObjectId, address: Address) {
        let block = self.blocks.get_mut(&address).expect("the block is in use");
        let slab = &self.entries[block.slab];
        if slab.kind != SlabKind::Unpooled {
            block.state = BlockState::FreedIn(queue);
            (self.freed_in_queues).insert((queue, slab.heap, block.size, address));
        }
    }

    /// Adds a reference to a block of about `size` bytes that was freed in the order of `queue`.
    pub fn take_freed_in(&mut self, queue: ObjectId, heap: usize, size: usize) -> Option<Address> {
        let key = |size| (queue, heap, size, Address::new(std::ptr::null()));
        let too_large = size.saturating_add(size / 8 + 1);
        let found = *self
            .freed_in_queues
            .range(key(size)..key(too_large))
            .next()?;
        self.freed_in_queues.remove(&found);
        self.blocks.get_mut(&found.3)?.references += 1;
        Some(found.3)
    }

    /// Gives a block's memory back to its slab. Returns the slabs that the pool no longer keeps.
    #[inline]
    pub fn put(&mut self, address: Address) -> Vec<Evicted> {
        let block = self.blocks.remove(&address).expect("the block is in use");
        let entry = &mut self.entries[block.slab];
        let (index, size) = (entry.heap, entry.info.size);
        let heap = &mut self.heaps[index];
        if let BlockState::FreedIn(queue) = block.state {
            (self.freed_in_queues).remove(&(queue, index, block.size, address));
        }
        if let Some(range) = block.range {
            entry.toggle_start(address);
            entry.range = Some(heap.ranges.put(range));
        } else {
            heap.padding -= size - block.size;
        }
        entry.blocks -= 1;
        if entry.blocks > 0 {
            return Vec::new();
        }
        heap.idle += size;
        let on_device = heap.placement.kind != MemoryKind::Host;
        let limit = match &self.pools[heap.pool.0] {
            pool if pool.closed => 0,
            pool if self.has_native_handle && on_device => pool.threshold,
            pool => pool.threshold.max(heap.idle_limit),
        };
        if !entry.is_listed {
            if entry.kind == SlabKind::Unpooled || size > limit {
                return vec![self.remove(block.slab)];
            }
            entry.is_listed = true;
            heap.eviction_order.push_back(block.slab);
        }
        if entry.kind == SlabKind::Single {
            heap.idle_single.insert((size, block.slab));
        }
        match heap.idle > limit {
            true => self.evict(index, |heap, _| heap.idle > limit),
            false => Vec::new(),
        }
    }

    /// Removes a heap's idle slabs while it has `too_much`.
    #[inline(never)]
    pub fn evict(
        &mut self,
        heap: usize,
        too_much: impl Fn(&Heap, &PoolStats) -> bool,
    ) -> Vec<Evicted> {
        let mut evicted = Vec::new();
        while too_much(&self.heaps[heap], &self.pools[self.heaps[heap].pool.0])
            && let Some(index) = self.heaps[heap].eviction_order.pop_front()
        {
            self.entries[index].is_listed = false;
            if self.entries[index].blocks == 0 {
                evicted.push(self.remove(index));
            }
        }
        evicted
    }

    /// Removes a slab that has no block in use, and is not in its heap's `eviction_order`.
    #[inline(never)]
    fn remove(&mut self, index: usize) -> Evicted {
        let entry = self.entries.remove(index);
        let (heap, size) = (&mut self.heaps[entry.heap], entry.info.size);
        if let Some(range) = entry.range {
            heap.ranges.remove_slab(range);
            heap.shared_bytes -= size;
        }
        heap.idle_single.remove(&(size, index));
        heap.idle -= size;
        self.pools[heap.pool.0].reserved.now -= size;
        self.by_base.remove(&entry.info.base.get());
        Evicted::new(entry.slab)
    }
}
