//! Keeps copies from blocking the thread that enqueues them.
//!
//! Intel's driver completes two kinds of `zeCommandListAppendMemoryCopy` on an immediate list inside
//! the call, after it has waited there for the work that comes before the copy:
//!
//! - On discrete GPUs the CPU does a small copy between host and device memory
//!   (`preferCopyThroughLockedPtr`). That is the quickest way on an idle list. On a busy one we use
//!   `zeCommandListAppendMemoryCopyRegion` with one row, which the device always runs.
//! - From Xe2 on, a copy from USM to pageable memory goes through a staging buffer, unless it has a
//!   wait list (`StagingBufferManager::isValidForStaging`). So we give it one.

use zepi_loader::{Address, MemoryKind, Op, Pitch};

use crate::command::encoder::Ops;
use crate::context::Context;
use crate::device::product::Product;
use crate::error::Result;

/// The largest copy that the driver stages.
const LARGEST_STAGED: usize = 512 << 20;
/// The driver's kernel for a region has one work-item for each byte, and its group size must divide
/// the width. So a copy is split into a multiple of this and the rest.
const GROUP_SIZE: usize = 256;

/// How the driver would carry out a copy.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum CopyMethod {
    OnDevice,
    OnCpu,
    StagedRead,
}

/// The limits for the CPU are those of `getTransferThreshold` in Intel's driver.
pub(super) fn copy_method(context: &Context, op: &Op, product: Product) -> Result<CopyMethod> {
    use MemoryKind::{Device, Host};
    let Op::Copy { to, from, size } = *op else {
        return Ok(CopyMethod::OnDevice);
    };
    let kind = |address| (context.locate(address)).map(|found| found.map(|found| found.kind));
    let kinds = (kind(to)?, kind(from)?);
    let largest_on_cpu = match kinds {
        (Some(Device), None) => 4 << 20,
        (Some(Device), Some(Host)) => 50 << 10,
        (None, Some(Device)) => 1 << 10,
        (Some(Host), Some(Device)) => 128,
        _ => 0,
    };
    Ok(match kinds {
        _ if product.copies_inside_append && size <= largest_on_cpu => CopyMethod::OnCpu,
        (None, Some(_)) if product.stages_reads && size < LARGEST_STAGED => CopyMethod::StagedRead,
        _ => CopyMethod::OnDevice,
    })
}

/// Adds the regions of one row that together do the same as a copy.
pub(super) fn push_as_regions(ops: &mut Ops, to: Address, from: Address, size: usize) {
    let rest = size % GROUP_SIZE;
    let parts = [(0, size - rest), (size - rest, rest)].into_iter();
    ops.extend(parts.filter(|part| part.1 > 0).map(|(offset, width)| {
        let (row, slice) = (width as u32, width as u32);
        Op::CopyRegion {
            to: (to.plus(offset), Pitch { row, slice }),
            from: (from.plus(offset), Pitch { row, slice }),
            extent: [row, 1, 1],
        }
    }));
}
