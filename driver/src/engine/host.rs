//! The host's memory and clock, for engines whose device is the host.

use std::ops::Range;
use std::ptr;

use super::{Allocation, Pitched};

pub const PAGE: usize = 4096;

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

pub fn memory_size() -> u64 {
    // SAFETY: `sysconf` has no preconditions.
    let pages = unsafe { libc::sysconf(libc::_SC_PHYS_PAGES) };
    pages.max(1) as u64 * PAGE as u64
}

/// Maps pages of their own for one allocation, so that a use after free is likely to fault.
pub fn allocate(
    Allocation {
        size, alignment, ..
    }: Allocation,
) -> Option<usize> {
    let padded = size.checked_add(alignment - PAGE)?;
    let access = libc::PROT_READ | libc::PROT_WRITE;
    let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
    // SAFETY: a new anonymous mapping overlaps nothing.
    let start = unsafe { libc::mmap(ptr::null_mut(), padded, access, flags, -1, 0) };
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
/// The pages came from [`allocate`], and are not used again.
pub unsafe fn unmap(address: usize, size: usize) {
    if size != 0 {
        // SAFETY: the caller gives the pages up.
        unsafe { libc::munmap(address as *mut _, size) };
    }
}

/// # Safety
/// The pages came from [`allocate`], and are not used again.
pub unsafe fn seal(pages: Range<usize>) {
    let start = pages.start as *mut _;
    // SAFETY: the caller gives the contents up. If either call fails, the pages only stay readable.
    unsafe {
        libc::mprotect(start, pages.len(), libc::PROT_NONE);
        libc::madvise(start, pages.len(), libc::MADV_DONTNEED);
    }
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
    // A pattern's length is a power of two below the stride, so repetitions stay in step.
    unsafe {
        ptr::copy_nonoverlapping(pattern.as_ptr(), to, filled);
        while filled < size {
            let step = filled.min(STRIDE).min(size - filled);
            ptr::copy_nonoverlapping(to, to.add(filled), step);
            filled += step;
        }
    }
}
