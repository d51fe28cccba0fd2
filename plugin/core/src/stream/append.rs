//! Appends the operations of one command to a list, so that they run in order.

use zepi_loader::{CommandList, Dependencies, Op};

use crate::error::Result;

/// The first operation waits, and the last one signals. A list that may reorder its operations
/// `needs_barriers`, and gets one before each. After an error, earlier operations may be running.
///
/// # Safety
/// As for [`CommandList::append`].
#[inline(always)]
pub(super) unsafe fn append_in_order(
    list: &mut CommandList,
    ops: &[Op],
    dependencies: Dependencies,
    needs_barriers: bool,
) -> Result<()> {
    let Dependencies { mut waits, signal } = dependencies;
    let (last, earlier) = ops.split_last().expect("a command has an operation");
    // SAFETY: the caller's promise.
    unsafe {
        for op in earlier {
            let (waits, signal) = (std::mem::take(&mut waits), None);
            append(list, op, Dependencies { waits, signal }, needs_barriers)?;
        }
        append(list, last, Dependencies { waits, signal }, needs_barriers)
    }
}

/// # Safety
/// As for [`CommandList::append`].
#[inline(always)]
unsafe fn append(
    list: &mut CommandList,
    op: &Op,
    dependencies: Dependencies,
    needs_barrier: bool,
) -> Result<()> {
    // A barrier covers all earlier operations only if it has no wait list.
    if needs_barrier && !(matches!(op, Op::Barrier) && dependencies.waits.is_empty()) {
        // SAFETY: this barrier names no object.
        unsafe { list.append(&Op::Barrier, Dependencies::default()) }?;
    }
    // SAFETY: the caller's promise.
    Ok(unsafe { list.append(op, dependencies) }?)
}
