//! A context's reservations of virtual addresses, and the mappings in them.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, Weak};

use zepi_loader::{Address, Mapping, Reservation};

use super::deferred_free::DeferredFree;
use crate::error::Result;

#[derive(Default)]
pub(crate) struct AddressSpace {
    /// Each with its serial number among the context's allocations.
    pub mappings: BTreeMap<Address, (Mapping, u64)>,
    pub reservations: BTreeMap<Address, Reservation>,
    /// Mappings that callers have unmapped, and that commands may still retain.
    unmapping: BTreeMap<Address, (usize, Weak<DeferredFree>)>,
    /// The length of `unmapping` when its dead entries were last removed.
    unmapping_after_sweep: usize,
}

fn span(start: Address, size: usize) -> Range<usize> {
    start.get()..start.get().saturating_add(size)
}

impl AddressSpace {
    pub fn reservation(&self, start: Address, size: usize) -> Result<&Reservation> {
        let before = self.reservations.range(..=start).next_back();
        let found = before.filter(|(_, found)| size > 0 && found.contains(start, size));
        found.map(|(_, found)| found).ok_or_else(|| {
            error!(
                InvalidValue,
                "{size} bytes at {:#x} lie in no reservation",
                start.get()
            )
        })
    }

    /// Returns the mappings that overlap the range, the highest first.
    pub fn mappings_in(&self, start: Address, size: usize) -> Vec<(Address, Range<usize>)> {
        let below = self.mappings.range(..start.plus(size)).rev();
        let spans = below.map(|(at, (mapping, _))| (*at, span(*at, mapping.size())));
        spans
            .take_while(|(_, other)| other.end > start.get())
            .collect()
    }

    /// Returns the unmapped mappings that overlap the range, and that commands still retain.
    pub fn unmapping_in(&mut self, start: Address, size: usize) -> Vec<Weak<DeferredFree>> {
        let below = self.unmapping.range(..start.plus(size)).rev();
        let overlapping = below.take_while(|(at, (size, _))| at.plus(*size) > start);
        let (retained, gone): (Vec<_>, _) = (overlapping
            .map(|(at, (_, freed))| (*at, freed.clone())))
        .partition(|(_, freed)| freed.strong_count() > 0);
        gone.iter()
            .for_each(|(at, _)| _ = self.unmapping.remove(at));
        retained.into_iter().map(|(_, freed)| freed).collect()
    }

    pub fn take_mappings(
        &mut self,
        start: Address,
        size: usize,
    ) -> Result<Vec<(u64, Arc<DeferredFree>)>> {
        let (inside, range) = (self.mappings_in(start, size), span(start, size));
        ensure!(
            (inside.iter()).all(|(_, other)| range.start <= other.start && other.end <= range.end),
            InvalidValue,
            "only whole mappings can be unmapped"
        );
        if self.unmapping.len() >= 2 * self.unmapping_after_sweep {
            self.unmapping
                .retain(|_, (_, freed)| freed.strong_count() > 0);
            self.unmapping_after_sweep = self.unmapping.len();
        }
        let take = |(at, range): (_, Range<_>)| {
            let (mapping, serial) = self.mappings.remove(&at)?;
            let freed = Arc::new(DeferredFree::Mapping(mapping));
            self.unmapping
                .insert(at, (range.len(), Arc::downgrade(&freed)));
            Some((serial, freed))
        };
        Ok(inside.into_iter().filter_map(take).collect())
    }
}
