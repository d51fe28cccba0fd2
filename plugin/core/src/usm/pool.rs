//! A context's memory: slabs from the driver, cut into blocks of one size each.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use parking_lot::Mutex;
use zepi_handles::Ref;
use zepi_loader::{Allocation, AllocationInfo, Placement};

use crate::{Address, Device, MemoryKind, Result};

/// The least size and alignment of a block: that of SYCL's widest vector.
const SMALLEST: usize = 128;
/// The least size of a slab, and the alignment of all.
pub(super) const SLAB: usize = 64 << 10;
const LARGEST: usize = 64 << 20;
/// Bytes in wholly idle slabs that a context keeps.
const IDLE_LIMIT: usize = 256 << 20;

/// Blocks that can stand in for each other.
type Class = (Placement, usize);

/// The size of block that serves a request, unless that is not pooled.
fn block_size(size: usize, alignment: usize) -> Option<usize> {
    if size > LARGEST || alignment > SLAB {
        return None;
    }
    let power = size.max(alignment).max(SMALLEST).next_power_of_two();
    // Large blocks come in four sizes to a doubling, so that under a quarter is wasted.
    Some(if power <= SLAB {
        power
    } else {
        size.next_multiple_of(power / 8)
    })
}

struct Slab(Allocation);

impl Drop for Slab {
    fn drop(&mut self) {
        super::forget_addresses();
    }
}

struct Entry {
    slab: Arc<Slab>,
    /// `None` for an allocation that is one block and is not kept.
    class: Option<Class>,
    free: Vec<Address>,
    in_use: usize,
    /// [`State::returns`] when a block last came back.
    last_used: u64,
}

#[derive(Default)]
pub(crate) struct Pool(Mutex<State>);

#[derive(Default)]
struct State {
    slabs: BTreeMap<Address, Entry>,
    /// The slabs that have a free block.
    open: HashMap<Class, BTreeSet<Address>>,
    idle_bytes: usize,
    /// How many blocks have come back.
    returns: u64,
}

/// Memory in use. Dropping it makes it available at once, so commands must hold it.
pub(crate) struct Block {
    address: Address,
    size: usize,
    slab: Arc<Slab>,
    pool: Arc<Pool>,
}

impl State {
    fn take(&mut self, class: Class) -> Option<(Address, Arc<Slab>)> {
        let open = self.open.get_mut(&class)?;
        let entry = self.slabs.get_mut(open.first()?)?;
        let address = entry.free.pop()?;
        if entry.free.is_empty() {
            open.pop_first();
        }
        if entry.in_use == 0 {
            self.idle_bytes -= entry.slab.0.info().size;
        }
        entry.in_use += 1;
        Some((address, entry.slab.clone()))
    }

    /// Enters a slab whose first block is in use.
    fn insert(&mut self, allocation: Allocation, class: Option<Class>) -> Arc<Slab> {
        let AllocationInfo { base, size, .. } = *allocation.info();
        let step = class.map_or(size, |(_, step)| step);
        let free: Vec<_> = (1..size / step)
            .rev()
            .map(|index| base.plus(index * step))
            .collect();
        if let Some(class) = class.filter(|_| !free.is_empty()) {
            self.open.entry(class).or_default().insert(base);
        }
        let slab = Arc::new(Slab(allocation));
        self.slabs.insert(
            base,
            Entry {
                slab: slab.clone(),
                class,
                free,
                in_use: 1,
                last_used: 0,
            },
        );
        slab
    }

    /// Gives the slabs that are to go back to the driver, once the lock is let go.
    fn put(&mut self, base: Address, address: Address) -> Vec<Arc<Slab>> {
        let Some(entry) = self.slabs.get_mut(&base) else {
            return Vec::new();
        };
        let Some(class) = entry.class else {
            return self.remove(base).into_iter().collect();
        };
        self.returns += 1;
        entry.last_used = self.returns;
        entry.in_use -= 1;
        if entry.in_use == 0 {
            self.idle_bytes += entry.slab.0.info().size;
        }
        if entry.free.is_empty() {
            self.open.entry(class).or_default().insert(base);
        }
        entry.free.push(address);
        // Well under the limit, so that the search is seldom made.
        if self.idle_bytes > IDLE_LIMIT {
            self.evict_down_to(IDLE_LIMIT / 4 * 3)
        } else {
            Vec::new()
        }
    }

    /// Takes out idle slabs, those unused for longest first.
    fn evict_down_to(&mut self, bytes: usize) -> Vec<Arc<Slab>> {
        let idle = self.slabs.iter().filter(|(_, entry)| entry.in_use == 0);
        let mut idle: Vec<_> = idle.map(|(base, entry)| (entry.last_used, *base)).collect();
        idle.sort_unstable();
        let evict = |(_, base)| {
            let slab = (self.idle_bytes > bytes).then(|| self.remove(base))??;
            self.idle_bytes -= slab.0.info().size;
            Some(slab)
        };
        idle.into_iter().map_while(evict).collect()
    }

    fn remove(&mut self, base: Address) -> Option<Arc<Slab>> {
        let entry = self.slabs.remove(&base)?;
        if let Some(open) = entry.class.and_then(|class| self.open.get_mut(&class)) {
            open.remove(&base);
        }
        Some(entry.slab)
    }
}

impl Pool {
    /// `make` allocates a slab, by size and alignment; it is made resident on the `guests`.
    pub fn take(
        self: &Arc<Self>,
        placement: Placement,
        size: usize,
        alignment: usize,
        make: impl FnOnce(usize, usize) -> Result<Allocation>,
        guests: impl FnOnce() -> Vec<Ref<Device>>,
    ) -> Result<Block> {
        // A checking driver can guard only the blocks that it sees.
        let class = block_size(size, alignment)
            .filter(|_| !zepi_findings::enabled())
            .map(|step| (placement, step));
        if let Some((address, slab)) = class.and_then(|class| self.0.lock().take(class)) {
            return Ok(Block {
                address,
                size,
                slab,
                pool: self.clone(),
            });
        }
        let allocation = match class {
            Some((_, step)) => make(step.max(SLAB), SLAB)?,
            None => make(size, alignment.max(SMALLEST))?,
        };
        let slab = self.0.lock().insert(allocation, class);
        let block = Block {
            address: slab.0.info().base,
            size,
            slab,
            pool: self.clone(),
        };
        // Asked only now, so that a guest added meanwhile is seen by one side or the other.
        for guest in guests() {
            block.slab.0.set_resident(guest.raw, true)?;
        }
        Ok(block)
    }

    /// Makes a block of someone else's allocation at `base`, unless another thread just did.
    pub fn adopt(
        self: &Arc<Self>,
        base: Address,
        adopt: impl FnOnce() -> Allocation,
    ) -> Option<Block> {
        let mut state = self.0.lock();
        let slab = (!state.slabs.contains_key(&base)).then(|| state.insert(adopt(), None))?;
        Some(Block {
            address: base,
            size: slab.0.info().size,
            slab,
            pool: self.clone(),
        })
    }

    pub fn slab_at(&self, address: Address) -> Option<AllocationInfo> {
        let state = self.0.lock();
        let info = *state.slabs.range(..=address).next_back()?.1.slab.0.info();
        super::contains(&info, address).then_some(info)
    }

    /// Gives the idle slabs back to the driver, and counts them.
    pub fn trim(&self) -> usize {
        let slabs = self.0.lock().evict_down_to(0);
        slabs.len()
    }

    /// Makes `owner`'s device memory resident on `guest`, or evicts it.
    pub fn set_resident(&self, owner: &Device, guest: &Device, resident: bool) -> Result<()> {
        let owned = |slab: &Arc<Slab>| {
            slab.0.info().kind == MemoryKind::Device && slab.0.info().device == Some(owner.raw)
        };
        let slabs: Vec<_> = self
            .0
            .lock()
            .slabs
            .values()
            .map(|entry| entry.slab.clone())
            .filter(owned)
            .collect();
        Ok(slabs
            .iter()
            .try_for_each(|slab| slab.0.set_resident(guest.raw, resident))?)
    }
}

impl Block {
    pub fn address(&self) -> Address {
        self.address
    }

    pub fn info(&self) -> AllocationInfo {
        AllocationInfo {
            base: self.address,
            size: self.size,
            ..*self.slab.0.info()
        }
    }

    /// For a host block that no command uses yet.
    pub fn write(&self, offset: usize, bytes: &[u8]) {
        assert!(offset + bytes.len() <= self.size);
        self.slab.0.write(self.address.plus(offset), bytes);
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        let evicted = self
            .pool
            .0
            .lock()
            .put(self.slab.0.info().base, self.address);
        drop(evicted);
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
