//! Writes to device globals.

use crate::prelude::*;

/// Whether `from` holds the address of a device allocation, which is how libsycl sets up a global.
///
/// # Safety
/// `from` has eight bytes.
unsafe fn holds_device_pointer(context: &Context, from: Address) -> Result<bool> {
    if context.usm_info(from)?.is_some() {
        return Ok(false);
    }
    // SAFETY: the caller's promise, and it is plain host memory. The value is only looked up.
    let value = unsafe { Address::new(from.as_ptr().cast::<*const c_void>().read_unaligned()) };
    Ok(!value.as_ptr().is_null()
        && context
            .usm_info(value)?
            .is_some_and(|found| found.kind == MemoryKind::Device && found.base == value))
}

/// libsycl 2024.2 releases an event twice if it finds only some of a module's globals set up. So
/// such a write, made once for each global, ends together with the queue's earlier work.
#[entry(piextEnqueueDeviceGlobalVariableWrite)]
unsafe fn write_global(
    queue: Ref<Queue>,
    program: Ref<Program>,
    name: &CStr,
    blocking: pi_bool,
    size: usize,
    offset: usize,
    from: SrcPtr,
    events: EventArgs,
) -> Result<()> {
    let copy = Command::linear_copy(
        (Operand::Global(&program, name), offset),
        (Operand::Pointer(from.0), 0),
        size,
    );
    // SAFETY: the size is that of the caller's data.
    let sets_up = (size, offset) == (size_of::<usize>(), 0)
        && !events.has_waits()
        && unsafe { holds_device_pointer(queue.context(), from.0) }?;
    events.with(CommandKind::GlobalWrite, blocking != PI_FALSE, |args| {
        let event = Queue::enqueue(&queue, &copy, args)?;
        if sets_up && !queue.is_blocked_on_user_event() {
            Queue::finish(&queue)?;
        }
        Ok(event)
    })
}
