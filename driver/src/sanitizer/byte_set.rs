//! A set of the bytes of one page.

use std::ops::Range;

use crate::backend::host::PAGE;
use crate::memory::contents::words;

pub type Bits = [u64; PAGE / 64];

/// `None` is the whole page, which is common and takes no memory.
#[derive(Clone)]
pub struct ByteSet(Option<Box<Bits>>);

impl ByteSet {
    pub const ALL: Self = Self(None);

    pub fn new(bits: Bits) -> Self {
        Self((bits != [u64::MAX; PAGE / 64]).then(|| Box::new(bits)))
    }

    pub fn of(offsets: Range<usize>) -> Self {
        let mut bits = [0; PAGE / 64];
        words(offsets).for_each(|(index, mask)| bits[index] = mask);
        Self::new(bits)
    }

    fn bits(&self) -> &Bits {
        self.0.as_deref().unwrap_or(&[u64::MAX; PAGE / 64])
    }

    pub fn contains(&self, offset: usize) -> bool {
        self.bits()[offset / 64] >> (offset % 64) & 1 != 0
    }

    /// The lowest offset that is in both.
    pub fn first_in(&self, other: &Self) -> Option<usize> {
        let common = self
            .bits()
            .iter()
            .zip(other.bits())
            .map(|(one, other)| one & other);
        let (index, word) = common.enumerate().find(|it| it.1 != 0)?;
        Some(index * 64 + word.trailing_zeros() as usize)
    }

    pub fn add(&mut self, other: &Self) {
        *self = Self::new(std::array::from_fn(|it| self.bits()[it] | other.bits()[it]));
    }

    /// Returns whether any byte is left. If none is, the set is unchanged.
    pub fn remove(&mut self, other: &Self) -> bool {
        let rest: Bits = std::array::from_fn(|it| self.bits()[it] & !other.bits()[it]);
        let has_rest = rest != [0; PAGE / 64];
        if has_rest {
            *self = Self::new(rest);
        }
        has_rest
    }
}
