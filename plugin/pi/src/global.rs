//! PI's entry point that writes to a device global, with a workaround for libsycl 2024.2.

use crate::prelude::*;

/// Whether `from` points to the base address of a device allocation. libsycl initialises a device
/// global by writing such an address to it.
///
/// # Safety
/// `from` points to eight bytes.
unsafe fn holds_device_pointer(context: &Context, from: Address) -> Result<bool> {
    if context.usm_info(from)?.is_some() {
        return Ok(false);
    }
    // SAFETY: the caller's promise, and `from` is plain host memory. The value is only looked up.
    let value = unsafe { Address::new(from.as_ptr().cast::<*const c_void>().read_unaligned()) };
    Ok(!value.as_ptr().is_null()
        && context
            .usm_info(value)?
            .is_some_and(|found| found.kind == MemoryKind::Device && found.base == value))
}

/// libsycl 2024.2 releases an event twice if it finds only some of a module's device globals
/// initialised. So a write that initialises one, which happens once for each global, also waits for
/// the queue to finish, unless the queue is blocked on a user event. Such a global has its initial
/// value after the pointer, which tells it from a caller's global that is itself a pointer.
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
    // SAFETY: `from` points to `size` bytes, and `size` is eight here.
    let sets_up = (size, offset) == (size_of::<usize>(), 0)
        && !events.has_waits()
        && program.global(queue.device(), name)?.1 > size
        && unsafe { holds_device_pointer(queue.context(), from.0) }?;
    events.with(CommandKind::GlobalWrite, blocking != PI_FALSE, |args| {
        let event = Queue::enqueue(&queue, &copy, args)?;
        if sets_up && !queue.is_blocked_on_user_event() {
            Queue::finish(&queue)?;
        }
        Ok(event)
    })
}
