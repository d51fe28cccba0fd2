//! Keeps small copies from blocking the thread that enqueues them.
//!
//! On discrete GPUs, Intel's driver does a small `zeCommandListAppendMemoryCopy` between host and
//! device memory on the CPU, inside the call. It first waits there for the copy's events and for all
//! earlier work of the list (`preferCopyThroughLockedPtr`). That is the quickest way on an idle list.
//! On a busy one it would make an asynchronous call wait for the device. The driver never does this
//! with `zeCommandListAppendMemoryCopyRegion`, so such a copy becomes a region of one row.

use zepi_loader::{Address, MemoryKind, Op, Pitch};

use crate::command::encoder::Ops;
use crate::context::Context;
use crate::error::Result;

/// The largest size that the driver may copy on the CPU. It applies to pageable memory.
const LARGEST: usize = 4 << 20;
/// The driver's kernel for a region has one work-item for each byte, and its group size must divide
/// the width. So a copy is split into a multiple of this and the rest.
const GROUP_SIZE: usize = 256;

/// Returns whether [`would_run_on_cpu`] can be true. This does not look up any address.
#[inline(always)]
pub(super) fn is_small_copy(op: &Op) -> bool {
    matches!(op, Op::Copy { size, .. } if *size <= LARGEST)
}

/// The limits are those of `getTransferThreshold` in Intel's driver.
fn would_run_on_cpu(context: &Context, to: Address, from: Address, size: usize) -> Result<bool> {
    use MemoryKind::{Device, Host};
    let kind = |address| (context.locate(address)).map(|found| found.map(|found| found.kind));
    let limit = match (kind(to)?, kind(from)?) {
        (Some(Device), None) => LARGEST,
        (Some(Device), Some(Host)) => 50 << 10,
        (None, Some(Device)) => 1 << 10,
        (Some(Host), Some(Device)) => 128,
        _ => 0,
    };
    Ok(size <= limit)
}

/// Returns `ops` with regions in place of the copies that the driver would do on the CPU.
pub(super) fn as_region_copies(context: &Context, ops: &[Op]) -> Result<Ops> {
    let mut replaced = Ops::new();
    for op in ops {
        match *op {
            Op::Copy { to, from, size }
                if is_small_copy(op) && would_run_on_cpu(context, to, from, size)? =>
            {
                let rest = size % GROUP_SIZE;
                let parts = [(0, size - rest), (size - rest, rest)].into_iter();
                replaced.extend(parts.filter(|part| part.1 > 0).map(|(offset, width)| {
                    let (row, slice) = (width as u32, width as u32);
                    Op::CopyRegion {
                        to: (to.plus(offset), Pitch { row, slice }),
                        from: (from.plus(offset), Pitch { row, slice }),
                        extent: [row, 1, 1],
                    }
                }));
            }
            other => replaced.push(other),
        }
    }
    Ok(replaced)
}
