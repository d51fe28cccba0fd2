//! A heap: the slabs of one pool that have the same kind, device and flags.
//!
//! This decides how large a new slab is, and how much idle memory is kept. Blocks under 64 KiB
//! share slabs. A larger block has a slab to itself, so that freeing it gives all its memory back.

use std::collections::{BTreeSet, VecDeque};

use zepi_loader::Placement;

use super::ranges::{GRANULE, LARGEST, Ranges};
use super::stats::{PoolId, PoolOptions};

/// The alignment of a slab that is kept for reuse. It is the page size of Intel's discrete GPUs.
pub(super) const PAGE: usize = 64 << 10;
const LARGEST_SHARED_SLAB: usize = 1 << 20;

/// A heap keeps this much idle memory, but no more than a sixteenth of the device's memory.
const IDLE_LIMIT: usize = 64 << 20;
/// Before a heap grows, it frees its idle slabs down to this, so that they add little to its peak.
pub(super) const IDLE_WHILE_GROWING: usize = 8 << 20;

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

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum SlabKind {
    /// It is divided into blocks.
    Shared,
    /// It has one block, and is kept for reuse when that is freed.
    Single,
    /// It has one block, and is freed with it.
    Unpooled,
}

impl AllocRequest {
    pub fn new(placement: Placement, size: usize) -> Self {
        Self {
            placement,
            size,
            alignment: 0,
            is_alone: false,
            pool: PoolId::default(),
            options: PoolOptions::default(),
        }
    }

    #[inline]
    pub(super) fn alignment(&self) -> usize {
        (self.alignment).max(if self.is_alone { PAGE } else { GRANULE })
    }

    #[inline]
    pub(super) fn slab_kind(&self) -> SlabKind {
        // Under `--check` the driver has to see each block, to catch an access beside it.
        if zepi_findings::enabled()
            || self.alignment > PAGE
            || (self.options.largest_pooled).is_some_and(|most| self.size > most)
        {
            SlabKind::Unpooled
        } else if self.size <= LARGEST - self.alignment() {
            SlabKind::Shared
        } else {
            SlabKind::Single
        }
    }
}

pub(super) struct Heap {
    pub placement: Placement,
    pub pool: PoolId,
    /// The free parts of the shared slabs.
    pub ranges: Ranges,
    /// The idle slabs of the kind `Single`: their sizes, and their indices.
    pub idle_single: BTreeSet<(usize, usize)>,
    /// All idle slabs in the order in which they are freed, and some that are in use again.
    pub eviction_order: VecDeque<usize>,
    /// The bytes of the slabs that have no block in use.
    pub idle: usize,
    pub idle_limit: usize,
    /// The bytes that callers have allocated and not freed.
    pub used: usize,
    pub shared_bytes: usize,
    /// The bytes by which the `Single` slabs in use are larger than their blocks.
    pub padding: usize,
}

impl Heap {
    pub fn new(placement: Placement, pool: PoolId) -> Self {
        Self {
            placement,
            pool,
            ranges: Ranges::default(),
            idle_single: BTreeSet::new(),
            eviction_order: VecDeque::new(),
            idle: 0,
            idle_limit: 0,
            used: 0,
            shared_bytes: 0,
            padding: 0,
        }
    }

    pub fn set_device_memory(&mut self, bytes: u64) {
        self.idle_limit = IDLE_LIMIT.min(bytes as usize / 16);
    }

    /// Whether a `Single` slab of `slab_size` may have a block of `size`. Padding lets a slab serve
    /// requests of similar sizes. All of it together stays under 1% of the device's memory.
    #[inline]
    pub fn allows_padding(&self, size: usize, slab_size: usize) -> bool {
        let padding = slab_size - size;
        padding == 0
            || padding <= PAGE.max(size / 2) && self.padding + padding <= self.idle_limit / 8
    }

    /// The size of a new slab for `request`, unless memory is short.
    pub fn slab_size(&self, request: &AllocRequest) -> usize {
        let size = request.size;
        match request.slab_kind() {
            // Slabs grow with the heap, and leave under a page over if all blocks have this size.
            SlabKind::Shared => {
                let size = size.next_multiple_of(GRANULE);
                let most = (self.shared_bytes / 4).clamp(PAGE, LARGEST_SHARED_SLAB);
                (most / size * size).next_multiple_of(PAGE)
            }
            SlabKind::Single if size <= self.idle_limit => {
                let rounded = size.next_multiple_of(PAGE.max(size.next_power_of_two() / 16));
                match self.allows_padding(size, rounded) {
                    true => rounded,
                    false => size,
                }
            }
            _ => size,
        }
    }
}
