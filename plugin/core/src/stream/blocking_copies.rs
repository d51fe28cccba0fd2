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

use super::list::CommandListKind;
use super::{Stream, StreamConfig};
use crate::command::encoder::Ops;
use crate::device::product::Product;
use crate::error::Result;
use crate::event::Waits;

/// The largest copy that the driver stages.
const LARGEST_STAGED: usize = 512 << 20;
/// The driver's kernel for a region has one work-item for each byte, and its group size must divide
/// the width. So a copy is split into a multiple of this and the rest.
const GROUP_SIZE: usize = 256;

/// How the driver would carry out a copy.
#[derive(Clone, Copy, PartialEq, Eq)]
enum CopyMethod {
    OnDevice,
    OnCpu,
    StagedRead,
}

/// The kinds are those of the target and the source, and `None` for pageable memory. The limits for
/// the CPU are those of `getTransferThreshold` in Intel's driver.
fn copy_method(
    kinds: (Option<MemoryKind>, Option<MemoryKind>),
    size: usize,
    product: Product,
) -> CopyMethod {
    use MemoryKind::{Device, Host};
    let largest_on_cpu = match kinds {
        (Some(Device), None) => 4 << 20,
        (Some(Device), Some(Host)) => 50 << 10,
        (None, Some(Device)) => 1 << 10,
        (Some(Host), Some(Device)) => 128,
        _ => 0,
    };
    match kinds {
        _ if product.copies_inside_append && size <= largest_on_cpu => CopyMethod::OnCpu,
        (None, Some(_)) if product.stages_reads && size < LARGEST_STAGED => CopyMethod::StagedRead,
        _ => CopyMethod::OnDevice,
    }
}

/// Adds the regions of one row that together do the same as a copy.
fn push_as_regions(ops: &mut Ops, to: Address, from: Address, size: usize) {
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

impl Stream {
    /// Returns operations that do the same as `ops`, and whose appends do not wait for the device,
    /// unless that holds for `ops`. This may add to `waits`.
    pub(super) fn avoid_blocking_copies(
        &mut self,
        config: &StreamConfig,
        ops: &[Op],
        waits: &mut Waits,
    ) -> Result<Option<Ops>> {
        let mut replaced = None;
        for (index, op) in ops.iter().enumerate() {
            if let Op::Copy { to, from, size } = *op
                && self.may_block(config, [to, from], size, (ops.len() == 1).then_some(waits))?
            {
                push_as_regions(
                    replaced.get_or_insert_with(|| ops[..index].into()),
                    to,
                    from,
                    size,
                );
            } else if let Some(replaced) = &mut replaced {
                replaced.push(*op);
            }
        }
        Ok(replaced)
    }

    /// `waits` is given if the copy is its command's only operation.
    fn may_block(
        &mut self,
        config: &StreamConfig,
        [to, from]: [Address; 2],
        size: usize,
        waits: Option<&mut Waits>,
    ) -> Result<bool> {
        let context = &config.context;
        let pooled = self.recent_slabs.kinds(context, [to, from]);
        let has_no_waits = waits.as_ref().is_some_and(|it| it.is_empty());
        // Asking the driver about the source takes longer than asking whether it matters.
        let is_upload = pooled == [Some(MemoryKind::Device), None];
        if is_upload && has_no_waits && self.is_known_idle()? {
            return Ok(false);
        }
        let kind = |pooled: Option<MemoryKind>, address| match pooled {
            None => (context.raw.allocation_at(address)).map(|found| found.map(|it| it.kind)),
            known => Ok(known),
        };
        let kinds = (kind(pooled[0], to)?, kind(pooled[1], from)?);
        Ok(
            match (copy_method(kinds, size, config.device.product), waits) {
                (CopyMethod::OnDevice, _) => false,
                (_, None) => true,
                (CopyMethod::OnCpu, _) => is_upload || !has_no_waits || !self.is_known_idle()?,
                (CopyMethod::StagedRead, Some(waits)) => {
                    if has_no_waits {
                        waits.push(self.append_marker(Waits::new(), None)?);
                    }
                    false
                }
            },
        )
    }

    /// Whether the driver would find nothing to wait for in the list.
    fn is_known_idle(&mut self) -> Result<bool> {
        if self.has_native_handle || !matches!(self.list, CommandListKind::InOrder(_)) {
            return Ok(false);
        }
        self.in_flight.query_events()?;
        Ok(self.in_flight.is_idle())
    }
}
