//! Knows which bytes of a block or local array nothing has written.
//!
//! Each byte has a bit, which kernels and copies set. Some memory can also be written unseen: by the
//! host, or by a built-in function. That memory starts with a known pattern, and a byte of it is
//! unwritten only while it still has the pattern.

use std::alloc::{Layout, alloc_zeroed};
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};

/// As a `double`, and each half as a `float`, it is a NaN.
const PATTERN: u64 = 0x7FF6_D3A9_7FB1_C5E7;
const BITS: usize = 64;

pub struct Contents {
    /// A bit for each byte, from the aligned address at or before the first.
    written: Box<[AtomicU64]>,
    start: usize,
    bytes: Range<usize>,
    /// All bytes before this address are written.
    written_up_to: AtomicUsize,
    has_pattern: bool,
}

/// Returns zeros that take no memory until they are written.
///
/// # Safety
/// Zeros are a valid `T`.
pub unsafe fn zeros<T>(count: usize) -> Option<Box<[T]>> {
    let layout = Layout::array::<T>(count).ok().filter(|it| it.size() != 0)?;
    // SAFETY: the layout is the slice's, and the caller vouches for the values.
    unsafe {
        let start = std::ptr::NonNull::new(alloc_zeroed(layout))?
            .cast()
            .as_ptr();
        Some(Box::from_raw(std::ptr::slice_from_raw_parts_mut(
            start, count,
        )))
    }
}

/// Splits bit positions into the index of each word and a mask.
#[inline(always)]
pub fn words(bits: Range<usize>) -> impl Iterator<Item = (usize, u64)> {
    (bits.start / BITS..bits.end.div_ceil(BITS)).map(move |index| {
        let low = bits.start.saturating_sub(index * BITS);
        let spare = ((index + 1) * BITS).saturating_sub(bits.end);
        (index, u64::MAX << low & u64::MAX >> spare)
    })
}

/// # Safety
/// The aligned word around `address` is readable.
#[inline(always)]
unsafe fn has_pattern_at(address: usize) -> bool {
    // SAFETY: as the caller promises.
    unsafe { ((address & !7) as *const u64).read_volatile() == PATTERN }
}

impl Contents {
    /// All of the memory counts as written.
    pub fn written(bytes: Range<usize>) -> Self {
        Self {
            written: Box::default(),
            start: bytes.start / BITS * BITS,
            written_up_to: AtomicUsize::new(bytes.end),
            bytes,
            has_pattern: false,
        }
    }

    /// With `has_pattern`, call [`Self::reset`] next.
    pub fn unwritten(bytes: Range<usize>, has_pattern: bool) -> Self {
        let mut this = Self::written(bytes);
        // SAFETY: zero is an integer.
        if let Some(written) = unsafe { zeros((this.bytes.end - this.start).div_ceil(BITS)) } {
            (this.written, this.has_pattern) = (written, has_pattern);
            *this.written_up_to.get_mut() = this.bytes.start;
        }
        this
    }

    /// Makes all bytes unwritten, and gives the pattern to those in whole words.
    ///
    /// # Safety
    /// The bytes are writable at `offset` from their addresses.
    pub unsafe fn reset(&self, offset: usize) {
        self.written.iter().for_each(|it| it.store(0, Relaxed));
        let bytes = &self.bytes;
        for word in bytes.start.div_ceil(8)..bytes.end / 8 {
            // SAFETY: as the caller promises.
            unsafe { ((word * 8).wrapping_add(offset) as *mut u64).write(PATTERN) };
        }
    }

    pub fn mark_all_written(&self) {
        self.written_up_to.store(self.bytes.end, Relaxed);
    }

    /// Whether some bytes may be unwritten. All calls together look at each byte once.
    pub fn has_gaps(&self) -> bool {
        let from = self.written_up_to.load(Relaxed);
        let gap = self
            .masks(from..self.bytes.end)
            .position(|(word, mask)| word.load(Relaxed) & mask != mask);
        let reached = gap.map_or(self.bytes.end, |index| (from / BITS + index) * BITS);
        self.written_up_to.fetch_max(reached, Relaxed) < self.bytes.end && reached < self.bytes.end
    }

    #[inline(always)]
    fn masks(&self, bytes: Range<usize>) -> impl Iterator<Item = (&AtomicU64, u64)> {
        let bits = words(bytes.start - self.start..bytes.end - self.start);
        bits.map_while(|(index, mask)| Some((self.written.get(index)?, mask)))
    }

    #[inline(always)]
    pub fn set_written(&self, bytes: Range<usize>, is_written: bool) {
        for (word, mask) in self.masks(bytes) {
            match is_written {
                true if word.load(Relaxed) & mask == mask => {}
                true => _ = word.fetch_or(mask, Relaxed),
                false => _ = word.fetch_and(!mask, Relaxed),
            }
        }
    }

    /// Whether nothing has written any of the bytes.
    ///
    /// # Safety
    /// They are some of this memory's, which is readable at `offset` from its addresses.
    #[inline(always)]
    pub unsafe fn is_unwritten(&self, bytes: Range<usize>, offset: usize) -> bool {
        // SAFETY: as the caller promises.
        let is_intact = |address: usize| unsafe { has_pattern_at(address.wrapping_add(offset)) };
        if self.has_pattern && !is_intact(bytes.start) {
            return false;
        }
        // One or two written bytes may equal the pattern's by chance, as the last of an array.
        let before = bytes
            .start
            .saturating_sub(if bytes.len() < 4 { 8 } else { 0 });
        bytes.start >= self.written_up_to.load(Relaxed)
            && self
                .masks(bytes.clone())
                .all(|(word, mask)| word.load(Relaxed) & mask == 0)
            && (!self.has_pattern
                || (before.max(self.bytes.start)..bytes.end)
                    .step_by(8)
                    .all(is_intact))
    }

    /// Returns the unwritten ones among the bytes.
    ///
    /// # Safety
    /// As for [`Self::is_unwritten`].
    pub unsafe fn gaps(&self, bytes: Range<usize>, offset: usize) -> Vec<Range<usize>> {
        let mut gaps = Vec::<Range<usize>>::new();
        let mut at = bytes.start.max(self.written_up_to.load(Relaxed));
        while at < bytes.end {
            let word = at..(at + 1).next_multiple_of(8).min(bytes.end);
            at = word.end;
            // SAFETY: as the caller promises.
            if unsafe { self.is_unwritten(word.clone(), offset) } {
                match gaps.last_mut() {
                    Some(last) if last.end == word.start => last.end = word.end,
                    _ => gaps.push(word),
                }
            }
        }
        gaps
    }
}
