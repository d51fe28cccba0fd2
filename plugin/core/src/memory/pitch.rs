//! Sizes and offsets of rectangular regions in memory, checked for overflow.
//!
//! An extent is in bytes, rows and slices. A pitch is the distance in bytes between rows and
//! between slices.

use crate::error::{Error, Result};

pub(crate) fn overflow() -> Error {
    error!(InvalidSize, "the region is larger than the address space")
}

pub(crate) fn volume([width, rows, slices]: [usize; 3]) -> Result<usize> {
    width
        .checked_mul(rows)
        .and_then(|area| area.checked_mul(slices))
        .ok_or_else(overflow)
}

/// Returns the byte offset of a point.
pub(crate) fn offset_of([x, y, z]: [usize; 3], [row, slice]: [usize; 2]) -> Result<usize> {
    let sum = || {
        y.checked_mul(row)?
            .checked_add(z.checked_mul(slice)?)?
            .checked_add(x)
    };
    sum().ok_or_else(overflow)
}

/// Replaces zeros by the pitches of tight packing, and checks the others.
pub(crate) fn resolve_pitch(
    [row, slice]: [usize; 2],
    [width, rows, _]: [usize; 3],
) -> Result<[usize; 2]> {
    let row = if row == 0 { width } else { row };
    let tight = volume([row, rows, 1])?;
    let slice = if slice == 0 { tight } else { slice };
    ensure!(
        row >= width,
        InvalidSize,
        "a row pitch of {row} is less than the width, {width}"
    );
    ensure!(
        slice >= tight,
        InvalidSize,
        "a slice pitch of {slice} is less than its rows, {tight}"
    );
    Ok([row, slice])
}

/// Returns the number of bytes from a region's first byte to its last, inclusive.
pub(crate) fn span(extent: [usize; 3], pitch: [usize; 2]) -> Result<usize> {
    if extent.contains(&0) {
        Ok(0)
    } else {
        offset_of([extent[0], extent[1] - 1, extent[2] - 1], pitch)
    }
}
