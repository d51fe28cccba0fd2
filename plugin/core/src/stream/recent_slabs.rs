//! Remembers the slabs of a stream's latest copy, since the next copy often has the same.

use zepi_loader::{Address, AllocationInfo, MemoryKind};

use crate::context::Context;
use crate::pool::free_generation::free_generation;

#[derive(Default)]
pub(super) struct RecentSlabs {
    slabs: [Option<AllocationInfo>; 2],
    free_generation: u64,
}

impl RecentSlabs {
    /// Returns the kinds of a copy's target and source, for each that is in the context's pool.
    #[inline]
    pub fn kinds(&mut self, context: &Context, addresses: [Address; 2]) -> [Option<MemoryKind>; 2] {
        let generation = free_generation();
        if std::mem::replace(&mut self.free_generation, generation) != generation {
            self.slabs = [None; 2];
        }
        [0, 1].map(|side| {
            let (slab, address) = (&mut self.slabs[side], addresses[side]);
            if slab.is_none_or(|it| address.get().wrapping_sub(it.base.get()) >= it.size) {
                *slab = context.memory.slab_at(address);
            }
            slab.map(|it| it.kind)
        })
    }
}
