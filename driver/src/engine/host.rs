//! The host's memory and clock, for engines whose device is the host.

use std::ops::Range;
use std::ptr;

use super::{Allocation, MemoryTraits, Pitched};

pub const PAGE: usize = 4096;
/// User addresses have no more bits than this.
pub const ADDRESS_BITS: u32 = 47;

/// The one clock behind every timestamp, in nanoseconds.
pub fn now() -> u64 {
    let mut time = libc::timespec {
        tv_sec: 0,
        tv_nsec: 0,
    };
    // SAFETY: the pointer is to a live `timespec`.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC_RAW, &mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

pub fn memory() -> MemoryTraits {
    // SAFETY: `sysconf` has no preconditions.
    let pages = unsafe { libc::sysconf(libc::_SC_PHYS_PAGES) };
    MemoryTraits {
        name: "host memory",
        size: pages.max(1) as u64 * PAGE as u64,
        // The host's memory is not described anywhere, so these are nominal.
        clock_mhz: 1000,
        bus_width: 64,
        has_host_atomics: true,
    }
}

const ANONYMOUS: i32 = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;

/// Maps pages of their own for one allocation, so that a use after free is likely to fault.
pub fn allocate(request: Allocation) -> Option<usize> {
    let access = libc::PROT_READ | libc::PROT_WRITE;
    map_aligned(request.size, request.alignment, access)
}

/// Maps pages that any access faults on.
pub fn reserve(size: usize, alignment: usize) -> Option<usize> {
    map_aligned(size, alignment, libc::PROT_NONE)
}

/// As [`reserve`], but at `address` or not at all.
pub fn reserve_at(address: usize, size: usize) -> Option<usize> {
    if address == 0 || address.checked_add(size)? > 1 << ADDRESS_BITS {
        return None;
    }
    // SAFETY: the address is only a hint, so the new mapping overlaps nothing.
    let start = unsafe { libc::mmap(address as _, size, libc::PROT_NONE, ANONYMOUS, -1, 0) };
    if start != libc::MAP_FAILED && start as usize != address {
        // SAFETY: the mapping is new, and nobody knows of it.
        unsafe { unmap(start as usize, size) };
    }
    (start as usize == address).then_some(address)
}

fn map_aligned(size: usize, alignment: usize, access: i32) -> Option<usize> {
    let padded = size.checked_add(alignment - PAGE)?;
    // SAFETY: a new anonymous mapping overlaps nothing.
    let start = unsafe { libc::mmap(ptr::null_mut(), padded, access, ANONYMOUS, -1, 0) };
    if start == libc::MAP_FAILED {
        return None;
    }
    let start = start as usize;
    let address = start.next_multiple_of(alignment);
    // SAFETY: both ends belong to the new mapping, and nobody knows of them.
    unsafe {
        unmap(start, address - start);
        unmap(address + size, start + padded - address - size);
    }
    Some(address)
}

/// # Safety
/// The pages came from [`allocate`] or [`reserve`], and are not used again.
pub unsafe fn unmap(address: usize, size: usize) {
    if size != 0 {
        // SAFETY: the caller gives the pages up.
        unsafe { libc::munmap(address as *mut _, size) };
    }
}

/// Puts pages that fault in place of these, which lets go of any file behind them.
///
/// # Safety
/// The pages came from [`allocate`] or [`reserve`], and their contents are not used again.
pub unsafe fn seal(pages: Range<usize>) {
    let (start, flags) = (pages.start as *mut _, ANONYMOUS | libc::MAP_FIXED);
    // SAFETY: the caller gives the contents up. If the call fails, the pages only stay readable.
    unsafe { libc::mmap(start, pages.len(), libc::PROT_NONE, flags, -1, 0) };
}

/// # Safety
/// `extent` of `from` is readable, and of `to` writable.
pub unsafe fn copy(to: Pitched, from: Pitched, [width, rows, slices]: [usize; 3]) {
    for slice in 0..slices {
        for row in 0..rows {
            let start = |side: Pitched| side.address + side.offset_of([0, row, slice]);
            // SAFETY: the row lies inside both regions.
            unsafe { ptr::copy(start(from) as *const u8, start(to) as *mut u8, width) };
        }
    }
}

/// # Safety
/// `size` bytes at `to` are writable.
pub unsafe fn fill(to: usize, size: usize, pattern: &[u8]) {
    /// The filled part doubles up to here, and is then repeated from the cache.
    const STRIDE: usize = 16 << 10;
    let to = to as *mut u8;
    let mut filled = pattern.len().min(size);
    // SAFETY: every write ends at or before `size`, and every read is of bytes already filled.
    // A pattern's length is a power of two up to the stride, so repetitions stay in step.
    unsafe {
        ptr::copy_nonoverlapping(pattern.as_ptr(), to, filled);
        while filled < size {
            let step = filled.min(STRIDE.max(pattern.len())).min(size - filled);
            ptr::copy_nonoverlapping(to, to.add(filled), step);
            filled += step;
        }
    }
}
