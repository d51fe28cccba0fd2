//! The slabs of a memory pool. A slab is one allocation of the driver, cut into blocks of one size.

use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use zepi_findings::Backtrace;
use zepi_loader::{Address, Allocation, AllocationInfo, Placement};

use super::stats::{PoolId, PoolStats};
use crate::pool::free_generation::advance_free_generation;

/// The least size of a slab, and the alignment of all.
pub(super) const SLAB: usize = 64 << 10;

/// Blocks of one size class are interchangeable.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct SizeClass {
    pub placement: Placement,
    pub size: usize,
    pub pool: PoolId,
}

pub(super) struct Slab(pub Allocation);

impl Drop for Slab {
    fn drop(&mut self) {
        advance_free_generation();
    }
}

/// Whether a caller knows a block's address, and if so the size that it asked for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum BlockState {
    /// It is free, or the plugin uses it.
    Internal,
    /// It is a caller's USM allocation.
    User(usize),
    /// It is a buffer's memory. The caller has its native handle, and may not free it.
    Exported(usize),
}

pub(super) struct Entry {
    pub slab: Arc<Slab>,
    pub info: AllocationInfo,
    pub pool: PoolId,
    /// Under `--check`, where the slab's only block was allocated, until a leak of it is reported.
    pub stack: Option<Backtrace>,
    /// `None` for a slab that is one block, and is freed with it.
    class: Option<SizeClass>,
    /// Turns an offset into a block's index. A slab with several has blocks of a power of two.
    shift: u32,
    states: Box<[BlockState]>,
    free: Vec<Address>,
    /// The slab is in [`Slabs::open`].
    listed: bool,
    /// The value of [`Slabs::returns`] when one of its blocks was last freed.
    last_used: u64,
}

impl Entry {
    /// Returns the start and the state of the block that contains `address`.
    #[inline(always)]
    pub fn block_at(&mut self, address: Address) -> (Address, &mut BlockState) {
        let index = (address.get() - self.info.base.get()) >> self.shift;
        (
            self.info.base.plus(index << self.shift),
            &mut self.states[index],
        )
    }

    pub fn owned_blocks(&self) -> impl Iterator<Item = usize> {
        self.states.iter().filter_map(|state| match state {
            BlockState::User(size) => Some(*size),
            _ => None,
        })
    }

    #[inline]
    fn is_idle(&self) -> bool {
        self.free.len() == self.states.len()
    }
}

/// Slabs that were removed from the pool, to be freed once it is unlocked.
pub(super) type Evicted = Vec<Arc<Slab>>;

pub(super) struct Slabs {
    entries: slab::Slab<Entry>,
    /// Indices into `entries`, by the slab's address.
    by_base: FxHashMap<usize, usize>,
    /// The same in order, to find an address beyond a slab's first 64 KiB.
    in_order: BTreeMap<usize, usize>,
    /// The slabs that have a free block.
    open: FxHashMap<SizeClass, Vec<usize>>,
    /// The index of the slab from which a block was last taken. Another slab may have it by now.
    latest: usize,
    pub pools: Vec<PoolStats>,
    /// The number of blocks that were ever freed.
    returns: u64,
}

impl Default for Slabs {
    fn default() -> Self {
        Self {
            entries: slab::Slab::new(),
            by_base: FxHashMap::default(),
            in_order: BTreeMap::new(),
            latest: 0,
            open: FxHashMap::default(),
            pools: vec![PoolStats::default()],
            returns: 0,
        }
    }
}

impl Slabs {
    pub fn entries(&mut self) -> impl Iterator<Item = &mut Entry> {
        self.entries.iter_mut().map(|(_, entry)| entry)
    }

    /// Returns the slab that contains `address`, and the figures of its pool.
    #[inline(always)]
    pub fn at(&mut self, address: Address) -> Option<(&mut Entry, &mut PoolStats)> {
        self.at_number(address.get())
    }

    #[inline(always)]
    pub fn at_number(&mut self, address: usize) -> Option<(&mut Entry, &mut PoolStats)> {
        self.get(self.index_at(address)?)
    }

    #[inline(always)]
    pub fn get(&mut self, index: usize) -> Option<(&mut Entry, &mut PoolStats)> {
        let entry = self.entries.get_mut(index)?;
        let stats = &mut self.pools[entry.pool.0];
        Some((entry, stats))
    }

    #[inline(always)]
    pub fn index_at(&self, address: usize) -> Option<usize> {
        let holds = |index: &usize| {
            (self.entries.get(*index))
                .is_some_and(|entry| address.wrapping_sub(entry.info.base.get()) < entry.info.size)
        };
        // What is freed or copied is often what was last allocated.
        if holds(&self.latest) {
            return Some(self.latest);
        }
        let near = self.by_base.get(&(address & !(SLAB - 1))).copied();
        near.filter(holds)
            .or_else(|| self.search(address).filter(holds))
    }

    #[inline(never)]
    fn search(&self, address: usize) -> Option<usize> {
        Some(*self.in_order.range(..=address).next_back()?.1)
    }

    #[inline(always)]
    pub fn take(&mut self, class: &SizeClass) -> Option<(Address, &mut Entry, &mut PoolStats)> {
        let serves = |entry: &Entry| entry.class.as_ref() == Some(class) && !entry.free.is_empty();
        if !self.entries.get(self.latest).is_some_and(serves) {
            self.latest = self.find_open(class)?;
        }
        let entry = self.entries.get_mut(self.latest)?;
        let stats = &mut self.pools[entry.pool.0];
        if entry.is_idle() {
            stats.idle -= entry.info.size;
        }
        Some((entry.free.pop()?, entry, stats))
    }

    /// A slab that has no free block left is removed from [`Self::open`] only here.
    #[inline(never)]
    fn find_open(&mut self, class: &SizeClass) -> Option<usize> {
        let open = self.open.get_mut(class)?;
        loop {
            let entry = &mut self.entries[*open.last()?];
            if !entry.free.is_empty() {
                return open.last().copied();
            }
            entry.listed = false;
            open.pop();
        }
    }

    /// Adds a slab whose first block is in use.
    pub fn insert(
        &mut self,
        allocation: Allocation,
        class: Option<SizeClass>,
        pool: PoolId,
    ) -> Arc<Slab> {
        let info = *allocation.info();
        let step = class.map_or(info.size, |class| class.size);
        let count = info.size / step;
        let mut free = Vec::with_capacity(count);
        free.extend((1..count).rev().map(|index| info.base.plus(index * step)));
        if let Some(class) = class.filter(|_| count > 1) {
            self.open
                .entry(class)
                .or_default()
                .push(self.entries.vacant_key());
        }
        self.pools[pool.0].reserved.add(info.size);
        let slab = Arc::new(Slab(allocation));
        let entry = Entry {
            slab: slab.clone(),
            info,
            pool,
            stack: None,
            class,
            shift: step.next_power_of_two().trailing_zeros(),
            states: vec![BlockState::Internal; count].into(),
            free,
            listed: count > 1,
            last_used: 0,
        };
        let index = self.entries.insert(entry);
        self.in_order.insert(info.base.get(), index);
        self.by_base.insert(info.base.get(), index);
        slab
    }

    /// Frees a block of the slab with that index. Returns the slabs that the pool no longer keeps.
    #[inline(always)]
    pub fn put(&mut self, index: usize, address: Address) -> Option<Evicted> {
        let entry = self.entries.get_mut(index)?;
        self.returns += 1;
        entry.last_used = self.returns;
        entry.free.push(address);
        let stats = &mut self.pools[entry.pool.0];
        if entry.is_idle() {
            stats.idle += entry.info.size;
        }
        (!entry.listed || stats.surplus_down_to().is_some()).then(|| self.list_or_evict(index))
    }

    #[inline(never)]
    fn list_or_evict(&mut self, index: usize) -> Evicted {
        let entry = &mut self.entries[index];
        let Some(class) = entry.class else {
            return vec![self.remove(index)];
        };
        if !std::mem::replace(&mut entry.listed, true) {
            self.open.entry(class).or_default().push(index);
        }
        match self.pools[class.pool.0].surplus_down_to() {
            Some(bytes) => self.evict(class.pool, |stats| stats.idle > bytes),
            None => Evicted::new(),
        }
    }

    /// Removes a pool's idle slabs while it has `too_much`, the least recently used first.
    #[inline(never)]
    pub fn evict(&mut self, id: PoolId, too_much: impl Fn(&PoolStats) -> bool) -> Evicted {
        let idle = (self.entries.iter()).filter(|(_, entry)| entry.pool == id && entry.is_idle());
        let mut idle: Vec<_> = idle
            .map(|(index, entry)| (entry.last_used, index))
            .collect();
        idle.sort_unstable();
        let evict = |(_, index)| too_much(&self.pools[id.0]).then(|| self.remove(index));
        let evicted = idle.into_iter().map_while(evict).collect();
        self.open.retain(|_, indices| {
            indices.retain(|index| self.entries.contains(*index));
            !indices.is_empty()
        });
        evicted
    }

    /// Removes a slab that has no block in use.
    fn remove(&mut self, index: usize) -> Arc<Slab> {
        let Entry {
            slab, info, pool, ..
        } = self.entries.remove(index);
        self.by_base.remove(&info.base.get());
        self.in_order.remove(&info.base.get());
        let stats = &mut self.pools[pool.0];
        stats.reserved.now -= info.size;
        stats.idle -= info.size;
        slab
    }
}
