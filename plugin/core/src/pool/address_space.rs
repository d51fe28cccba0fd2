//! A context's reservations of virtual addresses, and the mappings in them.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, Weak};

use zepi_loader::{Address, Mapping, Reservation};

use super::deferred_free::DeferredFree;
use crate::error::Result;

#[derive(Default)]
pub(crate) struct AddressSpace {
    pub mappings: BTreeMap<Address, Mapping>,
    pub reservations: BTreeMap<Address, Reservation>,
    /// Mappings that callers have unmapped, and that commands may still retain.
    pub unmapping: Vec<(Range<usize>, Weak<DeferredFree>)>,
}

pub(crate) fn span(start: Address, size: usize) -> Range<usize> {
    start.get()..start.get().saturating_add(size)
}

pub(crate) fn overlap(a: &Range<usize>, b: &Range<usize>) -> bool {
    a.start < b.end && b.start < a.end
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
        let spans = below.map(|(at, mapping)| (*at, span(*at, mapping.size())));
        spans
            .take_while(|(_, other)| other.end > start.get())
            .collect()
    }

    pub fn take_mappings(&mut self, start: Address, size: usize) -> Result<Vec<Arc<DeferredFree>>> {
        let (inside, range) = (self.mappings_in(start, size), span(start, size));
        ensure!(
            (inside.iter()).all(|(_, other)| range.start <= other.start && other.end <= range.end),
            InvalidValue,
            "only whole mappings can be unmapped"
        );
        self.unmapping.retain(|(_, freed)| freed.strong_count() > 0);
        let take = |(at, range)| {
            let freed = Arc::new(DeferredFree::Mapping(self.mappings.remove(&at)?));
            self.unmapping.push((range, Arc::downgrade(&freed)));
            Some(freed)
        };
        Ok(inside.into_iter().filter_map(take).collect())
    }
}
