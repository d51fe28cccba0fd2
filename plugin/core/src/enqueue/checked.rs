//! Submits a command under `ZEPI_CHECK`, with its place in the program's order.

use zepi_findings::Coverage;
use zepi_handles::Ref;
use zepi_loader::Op;
use zepi_loader::sys::check::*;

use crate::command::data::CommandData;
use crate::command::encoder::Operations;
use crate::error::Result;
use crate::event::Event;
use crate::program_order::ProgramCommand;
use crate::queue::Queue;
use crate::queue::options::EnqueueArgs;
use crate::stream::EngineType;

/// Like [`Queue::submit`].
#[cold]
#[inline(never)]
pub(super) fn submit(
    queue: &Ref<Queue>,
    operations: Operations,
    engine: EngineType,
    mut args: EnqueueArgs,
    data: &mut CommandData,
) -> Result<Option<Ref<Event>>> {
    let has = |is_it: fn(&Op) -> bool| operations.ops.iter().any(is_it);
    if has(|it| matches!(it, Op::Launch { .. })) {
        Coverage::Launched.report();
    }
    let is_in_order = !queue.options().out_of_order;
    // Through a native handle, a semaphore or an IPC event, the program can wait without zepi.
    let is_exposed = queue.has_native_handle()
        || engine == EngineType::ImmediateList && !has(|it| matches!(it, Op::ExecuteGraph(_)));
    let flags = [
        (is_in_order || args.order.after_earlier, ORDER_AFTER_EARLIER),
        (is_in_order || args.order.before_later, ORDER_BEFORE_LATER),
        (is_exposed, ORDER_AFTER_HOST),
    ];
    let flags = flags.iter().filter(|it| it.0).map(|it| it.1).sum();
    let waits = args.waits.iter().chain(operations.append_after);
    let command = ProgramCommand::new(queue.handle(), flags, waits);
    let event = command.during(|| Queue::submit(queue, operations, engine, &mut args, data))?;
    event.as_ref().inspect(|it| command.set_event(it));
    if is_exposed {
        command.note_complete();
    }
    Ok(event)
}
