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
    for (index, op) in ops.iter().enumerate() {
        let waits = if index == 0 { dependencies.waits } else { &[] };
        let signal = dependencies.signal.filter(|_| index + 1 == ops.len());
        // A barrier covers all earlier operations only if it has no wait list.
        if needs_barriers && !(matches!(op, Op::Barrier) && waits.is_empty()) {
            // SAFETY: this barrier names no object.
            unsafe { list.append(&Op::Barrier, Dependencies::default()) }?;
        }
        // SAFETY: the caller's promise.
        unsafe { list.append(op, Dependencies { waits, signal }) }?;
    }
    Ok(())
}
