//! Creating, executing and destroying command lists and queues.

use std::collections::HashSet;
use std::sync::atomic::AtomicUsize;

use level_zero_sys::*;
use smallvec::SmallVec;

use super::append::order;
use super::argument::{Array, Count, Desc, check_enum, check_flags};
use crate::config::Feature;
use crate::error::{Result, require};
use crate::handle::{Id, Ref, Shared};
use crate::object::context::Context;
use crate::object::driver::{self, Device};
use crate::object::event::{Event, Parent};
use crate::object::list::{self, List, Order, Setup};
use crate::object::queue::{QUEUES, Queue, Runner, Target};
use crate::profile::{
    self,
    append::{self, Appending},
    ring::Ring,
};
use crate::schedule::{Route, Stream, Urgency};

fn target(context: Ref<Context>, device: &'static Device, ordinal: u32) -> Result<Target> {
    Ok(Target {
        context: context.id,
        device,
        group: driver::get()?.queue_group(ordinal)?,
    })
}

/// Whether `flags` has `in_order`, which must then be on offer.
fn asks_order(flags: u32, in_order: u32) -> Result<bool> {
    let asks = flags & in_order != 0;
    if asks {
        driver::need(Feature::InOrderLists)?;
    }
    Ok(asks)
}

/// Opens a stream for a queue or an immediate list, which `create` makes.
fn with_runner(
    target: &Target,
    desc: &ze_command_queue_desc_t,
    create: impl FnOnce(Runner, bool) -> Result<Id>,
) -> Result<Id> {
    let in_order = ZE_COMMAND_QUEUE_FLAG_IN_ORDER.0;
    check_flags(
        desc.flags,
        in_order
            | ZE_COMMAND_QUEUE_FLAG_EXPLICIT_ONLY.0
            | ZE_COMMAND_QUEUE_FLAG_COPY_OFFLOAD_HINT.0,
    )?;
    check_enum(
        "queue mode",
        desc.mode.0,
        ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS.0,
    )?;
    check_enum(
        "priority",
        desc.priority.0,
        ZE_COMMAND_QUEUE_PRIORITY_PRIORITY_HIGH.0,
    )?;
    let (index, ordinal) = (desc.index, desc.ordinal);
    require!(
        index < target.group.queues,
        Value,
        ZE_RESULT_ERROR_INVALID_ARGUMENT,
        "queue group {ordinal} has no index {index}"
    );
    let is_in_order = asks_order(desc.flags, in_order)?;
    let urgency = match desc.priority {
        ZE_COMMAND_QUEUE_PRIORITY_PRIORITY_HIGH => Urgency::High,
        ZE_COMMAND_QUEUE_PRIORITY_PRIORITY_LOW => Urgency::Low,
        _ => Urgency::Normal,
    };
    let route = Route {
        stream: Stream::open()?,
        context: target.context,
        device: target.device.root,
        urgency,
    };
    let runner = Runner {
        route,
        index,
        is_synchronous: desc.mode == ZE_COMMAND_QUEUE_MODE_SYNCHRONOUS,
        ring: profile::active().map(|_| Ring::of(target, index, matches!(urgency, Urgency::Low))),
    };
    create(runner, is_in_order).inspect_err(|_| _ = route.stream.close())
}

pub fn create_queue(
    context: Ref<Context>,
    device: &'static Device,
    desc: Desc<ze_command_queue_desc_t>,
    out: &mut ze_command_queue_handle_t,
) -> Result {
    let target = target(context, device, desc.ordinal)?;
    let create = |runner, _| {
        QUEUES.add(Queue {
            target,
            runner,
            fences: AtomicUsize::new(0),
        })
    };
    *out = with_runner(&target, &desc, create)?.raw();
    Ok(())
}

pub fn destroy_queue(queue: Shared<Queue>) -> Result {
    queue.destroy()
}

fn lists_of(
    count: Count,
    lists: &Array<ze_command_list_handle_t>,
) -> Result<SmallVec<[Ref<List>; 4]>> {
    require!(
        count.get() != 0,
        Value,
        ZE_RESULT_ERROR_INVALID_SIZE,
        "there is no list to execute"
    );
    lists.objects(count)?.collect()
}

pub fn execute(
    queue: Shared<Queue>,
    count: Count,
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
    let lists = lists_of(count, &lists)?;
    // An immediate list has no such rule.
    let mut seen = HashSet::new();
    for list in &lists {
        let id = list.id;
        list.setup()?
            .runner
            .map_or_else(|| id.check_unused(&id), |_| Ok(()))?;
        require!(
            lists.len() == 1 || seen.insert(id.handle()),
            InUse,
            ZE_RESULT_ERROR_HANDLE_OBJECT_IN_USE,
            "{id} is to be executed twice at once"
        );
    }
    let order = Order {
        signal: fence,
        ..Order::default()
    };
    list::execute(queue.id, &queue.target, &queue.runner, &lists, &order)
}

pub fn synchronize_queue(queue: Shared<Queue>, timeout: u64) -> Result {
    queue.runner.route.stream.synchronize(timeout)
}

pub fn queue_ordinal(queue: Shared<Queue>, out: &mut u32) -> Result {
    *out = queue.target.group.ordinal;
    Ok(())
}

pub fn queue_index(queue: Shared<Queue>, out: &mut u32) -> Result {
    *out = queue.runner.index;
    Ok(())
}

pub fn create(
    context: Ref<Context>,
    device: &'static Device,
    desc: Desc<ze_command_list_desc_t>,
    out: &mut ze_command_list_handle_t,
) -> Result {
    let hints = ZE_COMMAND_LIST_FLAG_RELAXED_ORDERING.0
        | ZE_COMMAND_LIST_FLAG_MAXIMIZE_THROUGHPUT.0
        | ZE_COMMAND_LIST_FLAG_EXPLICIT_ONLY.0
        | ZE_COMMAND_LIST_FLAG_EXP_CLONEABLE.0
        | ZE_COMMAND_LIST_FLAG_COPY_OFFLOAD_HINT.0;
    check_flags(desc.flags, hints | ZE_COMMAND_LIST_FLAG_IN_ORDER.0)?;
    let target = target(context, device, desc.commandQueueGroupOrdinal)?;
    let is_in_order = asks_order(desc.flags, ZE_COMMAND_LIST_FLAG_IN_ORDER.0)?;
    *out = List::create(Setup {
        target,
        is_in_order,
        runner: None,
    })?
    .raw();
    Ok(())
}

pub fn create_immediate(
    context: Ref<Context>,
    device: &'static Device,
    desc: Desc<ze_command_queue_desc_t>,
    out: &mut ze_command_list_handle_t,
) -> Result {
    let target = target(context, device, desc.ordinal)?;
    let create = |runner, is_in_order| {
        List::create(Setup {
            target,
            is_in_order,
            runner: Some(runner),
        })
    };
    *out = with_runner(&target, &desc, create)?.raw();
    Ok(())
}

pub fn destroy(list: Ref<List>) -> Result {
    list.destroy()
}

pub fn close(list: Ref<List>) -> Result {
    list.enter()?.close();
    Ok(())
}

pub fn reset(list: Ref<List>) -> Result {
    list.enter()?.reset()
}

#[inline(always)]
pub fn synchronize(list: Ref<List>, timeout: u64) -> Result {
    match profile::active() {
        Some(profile) => profile::wait::list(profile, list, timeout),
        None => list.stream()?.synchronize(timeout),
    }
}

pub fn append_lists(
    list: Ref<List>,
    count: Count,
    lists: Array<ze_command_list_handle_t>,
    signal: Option<Ref<Event>>,
    wait_count: Count,
    waits: Array<ze_event_handle_t>,
) -> Result {
    driver::need(Feature::AppendLists)?;
    let order = order(signal, wait_count, &waits)?;
    let contents = list.view()?;
    contents.check(&order)?;
    let runner = contents.setup.runner(list.id)?;
    let (lists, _appending) = (lists_of(count, &lists)?, Appending::begin(list.id));
    append::check_lists(list.id, &contents.setup, &lists, &order);
    list::execute(list.id, &contents.setup.target, &runner, &lists, &order)?;
    if let Some(event) = signal {
        event.set_recorded(false);
    }
    Ok(())
}

pub fn device(list: Ref<List>, out: &mut ze_device_handle_t) -> Result {
    *out = list.setup()?.target.device.handle();
    Ok(())
}

pub fn context(list: Ref<List>, out: &mut ze_context_handle_t) -> Result {
    *out = list.setup()?.target.context.raw();
    Ok(())
}

pub fn ordinal(list: Ref<List>, out: &mut u32) -> Result {
    *out = list.setup()?.target.group.ordinal;
    Ok(())
}

pub fn index(list: Ref<List>, out: &mut u32) -> Result {
    *out = list.setup()?.runner(list.id)?.index;
    Ok(())
}

pub fn is_immediate(list: Ref<List>, out: &mut ze_bool_t) -> Result {
    *out = list.setup()?.runner.is_some().into();
    Ok(())
}
