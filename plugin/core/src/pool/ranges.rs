//! Divides slabs into blocks of any size up to [`LARGEST`], in constant time.
//!
//! A request takes the start of the smallest free range that fits. Invariant: no two free ranges of
//! a slab are adjacent, because a range that is put back is merged with its free neighbours.

use std::num::NonZeroU32;

/// All sizes and offsets are multiples of this, which is the alignment of SYCL's widest vector.
pub(super) const GRANULE: usize = 128;
/// The most that a request's size and alignment may add up to.
pub(super) const LARGEST: usize = 64 << 10;

/// There is a list of free ranges for each size. The last has all ranges of [`LARGEST`] or more.
const LISTS: usize = LARGEST / GRANULE;

/// A range's index, plus 1.
#[derive(Clone, Copy)]
pub(super) struct RangeId(NonZeroU32);

impl RangeId {
    fn index(self) -> usize {
        self.0.get() as usize - 1
    }
}

/// It has 32 bytes. With many blocks, most of a free's time is the cache misses on ranges.
#[derive(Clone, Copy)]
pub(super) struct Range {
    /// The offset in the slab.
    pub start: u32,
    size: u32,
    /// The number that was given to [`Ranges::add_slab`].
    pub slab: u32,
    is_free: bool,
    /// Its neighbours in the slab.
    lower: Option<RangeId>,
    higher: Option<RangeId>,
    /// Its neighbours in the free list, while it is free.
    previous: Option<RangeId>,
    next: Option<RangeId>,
}

pub(super) struct Ranges {
    ranges: ::slab::Slab<Range>,
    first: Box<[Option<RangeId>; LISTS]>,
    /// A bit for each list, which is set unless the list is empty.
    occupied: [u64; LISTS / 64],
}

fn list_of(size: u32) -> usize {
    (size as usize).min(LARGEST) / GRANULE - 1
}

impl Default for Ranges {
    fn default() -> Self {
        Self {
            ranges: ::slab::Slab::new(),
            first: Box::new([None; LISTS]),
            occupied: [0; LISTS / 64],
        }
    }
}

impl Ranges {
    #[inline]
    fn at(&mut self, id: RangeId) -> &mut Range {
        &mut self.ranges[id.index()]
    }

    #[inline]
    fn insert(&mut self, range: Range) -> RangeId {
        RangeId(NonZeroU32::MIN.saturating_add(self.ranges.insert(range) as u32))
    }

    /// Adds a slab that is aligned to [`LARGEST`], and takes its first `taken` bytes.
    pub fn add_slab(&mut self, slab: usize, size: usize, taken: usize) -> RangeId {
        let id = self.insert(Range {
            start: 0,
            size: size as u32,
            slab: slab as u32,
            is_free: false,
            lower: None,
            higher: None,
            previous: None,
            next: None,
        });
        self.shorten(id, taken as u32);
        id
    }

    /// Removes a slab that has become one free range.
    pub fn remove_slab(&mut self, id: RangeId) {
        self.unlist(id);
        self.ranges.remove(id.index());
    }

    /// `size` and `alignment` are multiples of [`GRANULE`].
    #[inline]
    pub fn take(&mut self, size: usize, alignment: usize) -> Option<(RangeId, Range)> {
        let (size, alignment) = (size as u32, alignment as u32);
        let padding = |start: u32| start.wrapping_neg() & (alignment - 1);
        let mut id = self.smallest_of_at_least(size)?;
        if self.at(id).size < size + padding(self.at(id).start) {
            id = self.smallest_of_at_least(size + alignment - GRANULE as u32)?;
        }
        self.unlist(id);
        let skipped = padding(self.at(id).start);
        if skipped > 0 {
            let aligned = self.split(id, skipped);
            self.list(std::mem::replace(&mut id, aligned));
        }
        self.shorten(id, size);
        Some((id, *self.at(id)))
    }

    /// Frees all but the first `size` bytes of an unlisted range.
    #[inline]
    fn shorten(&mut self, id: RangeId, size: u32) {
        if self.at(id).size > size {
            let rest = self.split(id, size);
            self.list(rest);
        }
    }

    /// Returns the free range of which the given one has become part.
    #[inline]
    pub fn put(&mut self, mut id: RangeId) -> RangeId {
        let Range { lower, higher, .. } = *self.at(id);
        if let Some(higher) = higher.filter(|it| self.at(*it).is_free) {
            self.unlist(higher);
            self.merge(id, higher);
        }
        if let Some(lower) = lower.filter(|it| self.at(*it).is_free) {
            self.unlist(lower);
            self.merge(lower, std::mem::replace(&mut id, lower));
        }
        self.list(id);
        id
    }

    #[inline]
    fn smallest_of_at_least(&self, size: u32) -> Option<RangeId> {
        let list = list_of(size);
        let (mut word, mut mask) = (list / 64, u64::MAX << (list % 64));
        while self.occupied.get(word)? & mask == 0 {
            (word, mask) = (word + 1, u64::MAX);
        }
        self.first[word * 64 + (self.occupied[word] & mask).trailing_zeros() as usize]
    }

    /// Cuts an unlisted range after `size` bytes, and returns the higher part.
    #[inline]
    fn split(&mut self, id: RangeId, size: u32) -> RangeId {
        let range = *self.at(id);
        let rest = self.insert(Range {
            start: range.start + size,
            size: range.size - size,
            lower: Some(id),
            ..range
        });
        if let Some(higher) = range.higher {
            self.at(higher).lower = Some(rest);
        }
        let range = self.at(id);
        (range.size, range.higher) = (size, Some(rest));
        rest
    }

    #[inline]
    fn merge(&mut self, id: RangeId, higher: RangeId) {
        let Range { size, higher, .. } = self.ranges.remove(higher.index());
        if let Some(higher) = higher {
            self.at(higher).lower = Some(id);
        }
        let range = self.at(id);
        (range.size, range.higher) = (range.size + size, higher);
    }

    #[inline]
    fn list(&mut self, id: RangeId) {
        let list = list_of(self.at(id).size);
        let next = self.first[list].replace(id);
        if let Some(next) = next {
            self.at(next).previous = Some(id);
        }
        let range = self.at(id);
        (range.is_free, range.previous, range.next) = (true, None, next);
        self.occupied[list / 64] |= 1 << (list % 64);
    }

    #[inline]
    fn unlist(&mut self, id: RangeId) {
        let range = self.at(id);
        range.is_free = false;
        let (list, previous, next) = (list_of(range.size), range.previous, range.next);
        match previous {
            Some(previous) => self.at(previous).next = next,
            None => self.first[list] = next,
        }
        match next {
            Some(next) => self.at(next).previous = previous,
            None if previous.is_none() => self.occupied[list / 64] &= !(1 << (list % 64)),
            None => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::{GRANULE, LARGEST, Ranges};

    const SLAB: usize = 2 * LARGEST;

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn blocks_never_overlap_and_a_request_that_fits_a_gap_is_granted(
            steps in prop::collection::vec((1..200_usize, 0..6_u32, any::<bool>()), 1..200),
        ) {
            let mut ranges = Ranges::default();
            let first = ranges.add_slab(0, SLAB, GRANULE);
            // The ends and ids of the blocks, by their starts.
            let mut blocks = BTreeMap::from([(0, (GRANULE, first))]);
            for (count, shift, frees) in steps {
                if frees && let Some(&start) = blocks.keys().nth(count % blocks.len().max(1)) {
                    let (_, id) = blocks.remove(&start).unwrap();
                    ranges.put(id);
                    continue;
                }
                let (size, alignment) = (count * GRANULE, GRANULE << shift);
                let lows = [0].into_iter().chain(blocks.values().map(|(end, _)| *end));
                let gaps = Vec::from_iter(lows.zip(blocks.keys().copied().chain([SLAB])));
                let Some((id, range)) = ranges.take(size, alignment) else {
                    let needed = size + alignment - GRANULE;
                    prop_assert!(gaps.iter().all(|(low, high)| high - low < needed));
                    continue;
                };
                let (start, end) = (range.start as usize, range.start as usize + size);
                prop_assert_eq!(start % alignment, 0);
                prop_assert!(gaps.iter().any(|(low, high)| *low <= start && end <= *high));
                blocks.insert(start, (end, id));
            }
            blocks.values().for_each(|(_, id)| _ = ranges.put(*id));
            prop_assert_eq!(ranges.ranges.len(), 1);
        }
    }
}
