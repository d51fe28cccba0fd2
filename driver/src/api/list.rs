//! Creating, executing and destroying command lists and queues.

use std::collections::HashSet;

use level_zero_sys::*;

use super::argument::{Array, check_enum, check_flags};
use super::chain::Desc;
use super::output::Out;
use crate::config::Features;
use crate::diagnostic::error::{Result, fail, require};
use crate::driver::{self, Device, QueueScope};
use crate::handle::id::Id;
use crate::handle::table::{Ref, Shared};
use crate::object::context::Context;
use crate::object::event::{Event, Parent};
use crate::object::list::{EventArgs, List, ListDesc};
use crate::object::queue::{QUEUES, Queue, Submitter};
use crate::profile::list::{Appending, forget_list};
use crate::profile::ring::Ring;
use crate::scheduler::stream::{Priority, Stream, StreamInfo};
use crate::scheduler::{lifetime, wait};
use crate::{profile, submit};

fn target(context: Ref<Context>, device: &'static Device, ordinal: u32) -> Result<QueueScope> {
    Ok(QueueScope {
        context: context.id,
        device,
        group: driver::get()?.queue_group(ordinal)?,
    })
}

/// Whether `flags` has the bit `in_order`. That is an error if in-order lists are withheld.
fn asks_order(flags: u32, in_order: u32) -> Result<bool> {
    let asks = flags & in_order != 0;
    if asks {
        driver::need(Features::IN_ORDER_LISTS)?;
    }
    Ok(asks)
}

/// Opens the stream of a queue or an immediate list, and has `create` make the object.
fn with_submitter(
    target: &QueueScope,
    desc: &ze_command_queue_desc_t,
    create: impl FnOnce(Submitter, bool) -> Result<Id>,
) -> Result<Id> {
    let in_order = ZE_COMMAND_QUEUE_FLAG_IN_ORDER.0;
    let hints = ZE_COMMAND_QUEUE_FLAG_EXPLICIT_ONLY.0 | ZE_COMMAND_QUEUE_FLAG_COPY_OFFLOAD_HINT.0;
    check_flags(desc.flags, in_order | hints)?;
    let (mode, priority) = (desc.mode.0, desc.priority.0);
    check_enum("queue mode", mode, ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS.0)?;
    let highest = ZE_COMMAND_QUEUE_PRIORITY_PRIORITY_HIGH;
    check_enum("priority", priority, highest.0)?;
    let (index, ordinal) = (desc.index, desc.ordinal);
    require!(
        index < target.group.queues,
        Value,
        "queue group {ordinal} has no index {index}"
    );
    let is_in_order = asks_order(desc.flags, in_order)?;
    let info = StreamInfo {
        stream: Stream::open()?,
        context: target.context,
        device: target.device.root,
        priority: match desc.priority {
            ZE_COMMAND_QUEUE_PRIORITY_PRIORITY_HIGH => Priority::High,
            ZE_COMMAND_QUEUE_PRIORITY_PRIORITY_LOW => Priority::Low,
            _ => Priority::Normal,
        },
    };
    let submitter = Submitter {
        info,
        index,
        is_synchronous: desc.mode == ZE_COMMAND_QUEUE_MODE_SYNCHRONOUS,
    };
    create(submitter, is_in_order).inspect_err(|_| _ = info.stream.close())
}

pub fn create_queue(
    context: Ref<Context>,
    device: &'static Device,
    desc: Desc<ze_command_queue_desc_t>,
    out: Out<ze_command_queue_handle_t>,
) -> Result {
    let target = target(context, device, desc.ordinal)?;
    let create = |submitter, _| {
        QUEUES.add(Queue {
            target,
            submitter,
            fences: 0.into(),
        })
    };
    out.write(with_submitter(&target, &desc, create)?.raw())
}

pub fn destroy_queue(queue: Shared<Queue>) -> Result {
    queue.destroy()?;
    Ring::forget(&queue.target, &queue.submitter);
    Ok(())
}

fn check_not_empty(count: u32) -> Result {
    require!(
        count != 0,
        Value,
        ZE_RESULT_ERROR_INVALID_SIZE,
        "there is no list to execute"
    );
    Ok(())
}

pub fn execute(
    queue: Shared<Queue>,
    count: u32,
    lists: Array<ze_command_list_handle_t>,
    fence: Option<Ref<Event>>,
) -> Result {
    if let Some(fence) = fence {
        let is_own = matches!(fence.parent()?, Parent::Queue(parent) if parent.id == queue.id);
        require!(
            is_own,
            EventKind,
            ZE_RESULT_ERROR_INVALID_SYNCHRONIZATION_OBJECT,
            "{} is not a fence of {}",
            fence.id,
            queue.id
        );
    }
    check_not_empty(count)?;
    // SAFETY: `count` is the array's length.
    let lists = unsafe { lists.objects::<Ref<List>>(count) }?;
    // A queue may not execute a list that is still pending. An immediate list may.
    let mut seen = HashSet::new();
    for list in &lists {
        let id = list.id;
        if list.desc()?.submitter.is_none() {
            lifetime::check_unused(id, &id)?;
        }
        require!(
            lists.len() == 1 || seen.insert(id.handle()),
            InUse,
            "{id} is to be executed twice at once"
        );
    }
    let events = EventArgs {
        signal: fence,
        ..EventArgs::default()
    };
    submit::execute(queue.id, &queue.target, &queue.submitter, &lists, &events)
}

pub fn synchronize_queue(queue: Shared<Queue>, timeout: u64) -> Result {
    wait::for_stream(queue.submitter.info.stream, timeout)
}

pub fn queue_ordinal(queue: Shared<Queue>, out: Out<u32>) -> Result {
    out.write(queue.target.group.ordinal)
}

pub fn queue_index(queue: Shared<Queue>, out: Out<u32>) -> Result {
    out.write(queue.submitter.index)
}

pub fn create(
    context: Ref<Context>,
    device: &'static Device,
    desc: Desc<ze_command_list_desc_t>,
    out: Out<ze_command_list_handle_t>,
) -> Result {
    let hints = ZE_COMMAND_LIST_FLAG_RELAXED_ORDERING.0
        | ZE_COMMAND_LIST_FLAG_MAXIMIZE_THROUGHPUT.0
        | ZE_COMMAND_LIST_FLAG_EXPLICIT_ONLY.0
        | ZE_COMMAND_LIST_FLAG_EXP_CLONEABLE.0
        | ZE_COMMAND_LIST_FLAG_COPY_OFFLOAD_HINT.0;
    check_flags(desc.flags, hints | ZE_COMMAND_LIST_FLAG_IN_ORDER.0)?;
    let target = target(context, device, desc.commandQueueGroupOrdinal)?;
    let is_in_order = asks_order(desc.flags, ZE_COMMAND_LIST_FLAG_IN_ORDER.0)?;
    let desc = ListDesc {
        target,
        is_in_order,
        submitter: None,
    };
    out.write(List::create(desc)?.raw())
}

pub fn create_immediate(
    context: Ref<Context>,
    device: &'static Device,
    desc: Desc<ze_command_queue_desc_t>,
    out: Out<ze_command_list_handle_t>,
) -> Result {
    let target = target(context, device, desc.ordinal)?;
    let create = |submitter, is_in_order| {
        List::create(ListDesc {
            target,
            is_in_order,
            submitter: Some(submitter),
        })
    };
    out.write(with_submitter(&target, &desc, create)?.raw())
}

pub fn destroy(list: Ref<List>) -> Result {
    let desc = list.desc()?;
    list.destroy()?;
    forget_list(list.id);
    (desc.submitter).inspect(|it| Ring::forget(&desc.target, it));
    Ok(())
}

pub fn close(list: Ref<List>) -> Result {
    list.write()?.close();
    Ok(())
}

pub fn reset(list: Ref<List>) -> Result {
    list.write()?.reset()
}

fn refuse_in_capture(list: Ref<List>, what: &str) -> Result {
    if list.captured_graph().is_some() {
        fail!(
            ZE_RESULT_ERROR_UNSUPPORTED_FEATURE,
            "{what} cannot be captured"
        );
    }
    Ok(())
}

pub fn synchronize(list: Ref<List>, timeout: u64) -> Result {
    refuse_in_capture(list, "a wait for the list")?;
    match driver::profile() {
        Some(profile) => profile::wait::list(profile, list, timeout),
        None => wait::for_stream(list.desc()?.immediate(list.id)?.info.stream, timeout),
    }
}

pub fn append_lists(
    list: Ref<List>,
    count: u32,
    lists: Array<ze_command_list_handle_t>,
    events: EventArgs,
) -> Result {
    driver::need(Features::APPEND_LISTS)?;
    refuse_in_capture(list, "an execution of lists")?;
    let state = list.read()?;
    state.check_append(&events)?;
    let submitter = state.desc.immediate(list.id)?;
    check_not_empty(count)?;
    // SAFETY: `count` is the array's length.
    let lists = unsafe { lists.objects(count) }?;
    let _appending = Appending::begin(list.id);
    profile::append::check_lists(list.id, &state.desc, &lists, &events);
    submit::execute(list.id, &state.desc.target, &submitter, &lists, &events)?;
    events.signal.inspect(|event| event.set_recorded(false));
    Ok(())
}

pub fn device(list: Ref<List>, out: Out<ze_device_handle_t>) -> Result {
    out.write(list.desc()?.target.device.handle())
}

pub fn context(list: Ref<List>, out: Out<ze_context_handle_t>) -> Result {
    out.write(list.desc()?.target.context.raw())
}

pub fn ordinal(list: Ref<List>, out: Out<u32>) -> Result {
    out.write(list.desc()?.target.group.ordinal)
}

pub fn index(list: Ref<List>, out: Out<u32>) -> Result {
    out.write(list.desc()?.immediate(list.id)?.index)
}

pub fn is_immediate(list: Ref<List>, out: Out<ze_bool_t>) -> Result {
    out.write(list.desc()?.submitter.is_some().into())
}
