//! The types of the outputs of entry points. The caller need not have initialised an output, so
//! none of these lets an entry point read one.

use std::ffi::c_char;
use std::mem::MaybeUninit;

use super::argument::{from_c, null};
use super::chain::Properties;
use crate::diagnostic::error::Result;

/// An output that the caller must pass.
pub struct Out<'a, T>(&'a mut MaybeUninit<T>);

/// An output for which the caller may pass null.
pub type OptionalOut<'a, T> = Option<Out<'a, T>>;

impl<T> Out<'_, T> {
    /// Returns success, so that it can end an entry point.
    pub fn write(self, value: T) -> Result {
        self.0.write(value);
        Ok(())
    }
}

pub fn write_optional<T>(out: OptionalOut<T>, value: T) -> Result {
    out.map_or(Ok(()), |out| out.write(value))
}

/// An output array, which may be null. An entry point has at most one, and one [`Capacity`] for it.
pub struct OutArray<T>(*mut T);

/// On input, the length of the call's [`OutArray`], unless that is null. On output, how many items
/// were written or, if the length was zero, how many there are.
pub struct Capacity<'a, N>(Out<'a, N>);

from_c! {
    [T] OptionalOut<'_, T>: |raw: *mut T| Ok(raw.cast::<MaybeUninit<T>>().as_mut().map(Out));
    [T] Out<'_, T>: |raw: *mut T| OptionalOut::from_c(raw)?.ok_or_else(null);
    [N] Capacity<'_, N>: |raw: *mut N| Out::from_c(raw).map(Capacity);
    [T] OutArray<T>: |raw: *mut T| Ok(OutArray(raw));
}

impl<N: Copy + TryFrom<usize> + TryInto<usize> + Default> Capacity<'_, N> {
    fn get<T>(&self, out: &OutArray<T>) -> usize {
        // SAFETY: a caller that passes an array has set its length.
        let length = (!out.0.is_null()).then(|| unsafe { self.0.0.assume_init() });
        length.map_or(0, |it| it.try_into().unwrap_or(0))
    }

    fn set(&mut self, count: usize) {
        self.0.0.write(N::try_from(count).unwrap_or_default());
    }

    /// Returns how many of `available` items to write, and stores the count for the caller.
    fn count_for<T>(mut self, out: &OutArray<T>, available: usize) -> usize {
        let count = self.get(out).min(available);
        self.set(if count == 0 { available } else { count });
        count
    }

    /// Takes a length of zero to mean `length`.
    ///
    /// # Safety
    /// The specification requires an array that is passed with a length of zero to be that long.
    pub unsafe fn or_assume<T>(mut self, out: &OutArray<T>, length: usize) -> Self {
        if self.get(out) == 0 {
            self.set(length);
        }
        self
    }

    /// Writes as many of `items` as fit.
    pub fn reply<T>(self, out: OutArray<T>, items: impl IntoIterator<Item = T>) -> Result {
        let items = Vec::from_iter(items);
        for (index, item) in (0..self.count_for(&out, items.len())).zip(items) {
            // SAFETY: the index is below the length that the caller stated.
            unsafe { out.0.add(index).write(item) };
        }
        Ok(())
    }

    /// Fills in one structure with `describe` for each of as many of `items` as fit.
    pub fn describe<T, I>(
        self,
        out: OutArray<T>,
        items: &[I],
        describe: impl Fn(&I, Properties<T>),
    ) -> Result {
        for (index, item) in items[..self.count_for(&out, items.len())]
            .iter()
            .enumerate()
        {
            // SAFETY: the index is below the length that the caller stated.
            describe(item, unsafe { Properties::new(out.0.add(index)) }?);
        }
        Ok(())
    }

    /// Writes as much of `text` as fits, and a terminator.
    pub fn reply_text(self, out: OutArray<c_char>, text: &str) -> Result {
        let limit = Some(self.get(&out)).filter(|length| *length != 0);
        let mut letters = vec![0; limit.unwrap_or(usize::MAX).min(text.len() + 1)];
        write_text(&mut letters, text);
        self.reply(out, letters)
    }
}

/// Stores as much of `text` as fits, and a terminator.
pub fn write_text(place: &mut [c_char], text: &str) {
    place.fill(0);
    let length = place.len() - 1;
    (place[..length].iter_mut().zip(text.bytes())).for_each(|(to, letter)| *to = letter as c_char);
}

pub fn flag_if(condition: bool, flag: u32) -> u32 {
    if condition { flag } else { 0 }
}
