//! Encodes copies and fills as Level Zero operations.

use std::sync::Arc;

use zepi_loader::{Address, Op, Pitch};

use super::data::Resource;
use super::encoder::{Encoder, Ops};
use super::operand::{Operand, Region};
use crate::error::Result;
use crate::limits;
use crate::memory::Access;
use crate::memory::pitch::volume;

/// Every one-byte pattern, so that a `memset` needs no copy of its pattern.
static BYTES: [u8; 256] = {
    let mut bytes = [0; 256];
    let mut index = 0;
    while index < bytes.len() {
        bytes[index] = index as u8;
        index += 1;
    }
    bytes
};

/// A start address, with the row pitch and the slice pitch in bytes.
type Pitched = (Address, [usize; 2]);

pub(super) fn copy(
    encoder: &mut Encoder,
    to: Region,
    from: Region,
    extent: [usize; 3],
) -> Result<Ops> {
    let source = from.resolve(encoder, extent, Access::Read)?;
    let target = to.resolve(encoder, extent, Access::Write)?;
    if let (Operand::Buffer(_), Operand::Buffer(_), [size, 1, 1]) =
        (to.operand, from.operand, extent)
    {
        ensure!(
            target.get().abs_diff(source.get()) >= size,
            Overlap,
            "the source and the target overlap"
        );
    }
    let mut ops = Ops::new();
    push_copy(&mut ops, (target, to.pitch), (source, from.pitch), extent)?;
    Ok(ops)
}

fn push_copy(ops: &mut Ops, to: Pitched, from: Pitched, extent: [usize; 3]) -> Result<()> {
    let [width, rows, slices] = extent;
    let size = volume(extent)?;
    let tight = |[row, slice]: [usize; 2]| {
        (rows == 1 || row == width) && (slices == 1 || slice == width * rows)
    };
    let narrow = |value: usize| u32::try_from(value).ok();
    let pitched = |(address, [row, slice]): Pitched| {
        Some((
            address,
            Pitch {
                row: narrow(row)?,
                slice: narrow(slice)?,
            },
        ))
    };
    let region = || {
        Some(Op::CopyRegion {
            to: pitched(to)?,
            from: pitched(from)?,
            extent: [narrow(width)?, narrow(rows)?, narrow(slices)?],
        })
    };

    if size == 0 {
    } else if tight(to.1) && tight(from.1) {
        ops.push(Op::Copy {
            to: to.0,
            from: from.0,
            size,
        });
    } else if let Some(op) = region() {
        ops.push(op);
    } else {
        // Level Zero's regions have 32-bit sizes and pitches, so this one is copied row by row.
        limits::ROWS.check(rows * slices)?;
        let at = |(address, [row, slice]): Pitched, y, z| address.plus(y * row + z * slice);
        for z in 0..slices {
            ops.extend((0..rows).map(|y| Op::Copy {
                to: at(to, y, z),
                from: at(from, y, z),
                size: width,
            }));
        }
    }
    Ok(())
}

/// Returns the steps that grow `first` items to `total` by doubling. Each step is the number of
/// items so far, and the number to add.
fn doublings(first: usize, total: usize) -> impl Iterator<Item = (usize, usize)> {
    std::iter::successors(Some(first), |have| have.checked_mul(2))
        .take_while(move |have| *have < total)
        .map(move |have| (have, have.min(total - have)))
}

/// Encodes a fill. The driver can fill only memory that it allocated, with a short, aligned pattern
/// whose size is a power of two. Any other fill, and every row after the first, is done by copying
/// the part that is already filled.
pub(super) fn fill(
    encoder: &mut Encoder,
    to: Region,
    pattern: &[u8],
    extent: [usize; 3],
) -> Result<Ops> {
    let [width, rows, slices] = extent;
    let length = pattern.len();
    limits::VALUE_BYTES.check(length)?;
    ensure!(
        length > 0 && slices == 1,
        InvalidSize,
        "a fill needs a pattern, and has at most two dimensions"
    );
    ensure!(
        width.is_multiple_of(length),
        InvalidSize,
        "{width} bytes are no whole number of {length}-byte patterns"
    );
    let start = to.resolve(encoder, extent, Access::Write)?;
    let mut ops = Ops::new();
    if extent.contains(&0) {
        return Ok(ops);
    }
    let (width, rows) = if to.pitch[0] == width {
        (volume(extent)?, 1)
    } else {
        (width, rows)
    };

    let pattern = if pattern.iter().all(|byte| *byte == pattern[0]) {
        &pattern[..1]
    } else {
        pattern
    };
    let (source, length) = match *pattern {
        [byte] => (Address::new(BYTES[byte.into()..].as_ptr().cast()), 1),
        _ => (retain_copy(encoder, pattern)?, length),
    };
    let driver_memory =
        !matches!(to.operand, Operand::Pointer(_)) || encoder.context.locate(start)?.is_some();
    let longest = encoder.device.compute_queues().maxMemoryFillPatternSize;
    if driver_memory
        && length.is_power_of_two()
        && length <= longest
        && start.get().is_multiple_of(length)
    {
        ops.push(Op::Fill {
            to: start,
            size: width,
            pattern: source,
            pattern_size: length,
        });
    } else {
        ops.push(Op::Copy {
            to: start,
            from: source,
            size: length,
        });
        ops.extend(doublings(length, width).map(|(have, size)| Op::Copy {
            to: start.plus(have),
            from: start,
            size,
        }));
    }
    for (have, add) in doublings(1, rows) {
        push_copy(
            &mut ops,
            (start.plus(have * to.pitch[0]), to.pitch),
            (start, to.pitch),
            [width, add, 1],
        )?;
    }
    Ok(ops)
}

/// Copies `bytes` into host memory that the command retains.
pub(super) fn retain_copy(encoder: &mut Encoder, bytes: &[u8]) -> Result<Address> {
    let mut block = encoder.context.host_block(bytes.len())?;
    block.write(0, bytes);
    let address = block.address();
    encoder.retain(Resource::Shared(Arc::new(block)));
    Ok(address)
}
