//! A page table that maps an address to the block whose pages it lies in. Reading it takes no lock.

use std::ops::Range;
use std::ptr::null_mut;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};
use std::sync::atomic::{AtomicPtr, AtomicU32};

use crate::backend::host::{ADDRESS_BITS, PAGE};

const PAGES_PER_LEAF: usize = 1 << 18;
const LEAVES: usize = (1 << ADDRESS_BITS) / PAGE / PAGES_PER_LEAF;

/// For each page, its block's index plus one, or zero.
type Leaf = [AtomicU32; PAGES_PER_LEAF];

/// Leaves are allocated on first use, and never freed.
static ROOT: [AtomicPtr<Leaf>; LEAVES] = [const { AtomicPtr::new(null_mut()) }; LEAVES];

fn entry(page: usize) -> Option<&'static AtomicU32> {
    let leaf = ROOT.get(page / PAGES_PER_LEAF)?.load(Acquire);
    // SAFETY: a pointer in the root is null, or to a leaf that lives for ever.
    unsafe { leaf.as_ref() }.map(|leaf| &leaf[page % PAGES_PER_LEAF])
}

fn add_leaf(page: usize) {
    let zeros = Box::into_raw(vec![0_u32; PAGES_PER_LEAF].into_boxed_slice());
    if ROOT[page / PAGES_PER_LEAF]
        .compare_exchange(null_mut(), zeros.cast(), AcqRel, Acquire)
        .is_err()
    {
        // SAFETY: another thread's leaf went in first, so nobody has seen this one.
        drop(unsafe { Box::from_raw(zeros) });
    }
}

/// Gives the pages of `addresses` to a block, or to none.
pub fn assign(addresses: Range<usize>, block: Option<usize>) {
    let value = block.map_or(0, |index| index as u32 + 1);
    for page in addresses.start / PAGE..addresses.end.div_ceil(PAGE) {
        if entry(page).is_none() {
            add_leaf(page);
        }
        if let Some(entry) = entry(page) {
            entry.store(value, Release);
        }
    }
}

/// The index of the block at `address`.
pub fn find(address: usize) -> Option<usize> {
    (entry(address / PAGE)?.load(Acquire) as usize).checked_sub(1)
}
