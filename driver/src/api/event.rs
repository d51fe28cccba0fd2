//! Event pools, events and fences. Where a fence behaves like an event, one function serves both.

use level_zero_sys::*;

use super::argument::{Array, check_count, check_flags};
use super::chain::Desc;
use super::output::Out;
use crate::config::Features;
use crate::diagnostic::error::{Result, fail, require};
use crate::driver::{self, Device};
use crate::handle::table::{Ref, Shared};
use crate::object::context::Context;
use crate::object::event::{Event, POOLS, Parent, Pool};
use crate::object::queue::Queue;
use crate::profile::event::{forget_event, note_host_access};
use crate::profile::{cache, wait};
use crate::scheduler;
use crate::scheduler::event::EventFlags;
use crate::scheduler::flags::check_not_lost;

fn counter_flags(desc: &ze_event_pool_counter_based_exp_desc_t) -> Result<EventFlags> {
    driver::need(Features::COUNTER_EVENTS)?;
    let immediate = ZE_EVENT_POOL_COUNTER_BASED_EXP_FLAG_IMMEDIATE.0;
    let regular = ZE_EVENT_POOL_COUNTER_BASED_EXP_FLAG_NON_IMMEDIATE.0;
    check_flags(desc.flags, immediate | regular)?;
    let mut flags = EventFlags::empty();
    // With neither flag, the events are for immediate lists.
    flags.set(EventFlags::COUNTER_IMMEDIATE, desc.flags != regular);
    flags.set(EventFlags::COUNTER_REGULAR, desc.flags & regular != 0);
    Ok(flags)
}

pub fn create_pool(
    context: Ref<Context>,
    desc: Desc<ze_event_pool_desc_t>,
    device_count: u32,
    devices: Array<ze_device_handle_t>,
    out: Out<ze_event_pool_handle_t>,
) -> Result {
    let (flags, count) = (desc.flags, desc.count);
    let timed = ZE_EVENT_POOL_FLAG_KERNEL_TIMESTAMP.0;
    let unsupported = ZE_EVENT_POOL_FLAG_IPC.0 | ZE_EVENT_POOL_FLAG_KERNEL_MAPPED_TIMESTAMP.0;
    let known = ZE_EVENT_POOL_FLAG_HOST_VISIBLE.0 | timed | unsupported;
    check_flags(flags, known)?;
    if flags & unsupported != 0 {
        fail!(
            ZE_RESULT_ERROR_UNSUPPORTED_FEATURE,
            "IPC and mapped timestamps are not supported"
        );
    }
    require!(
        count != 0,
        Value,
        ZE_RESULT_ERROR_INVALID_SIZE,
        "a pool needs room for an event"
    );
    check_count(count as usize)?;
    // SAFETY: `device_count` is the array's length.
    unsafe { devices.objects::<&Device>(device_count) }?;
    let mut event_flags = (desc.extension()).map_or(Ok(EventFlags::empty()), counter_flags)?;
    event_flags.set(EventFlags::TIMESTAMPS, flags & timed != 0);
    let pool = Pool {
        context: context.id,
        flags,
        event_flags,
        count,
        taken: Default::default(),
    };
    out.write(POOLS.add(pool)?.raw())
}

pub fn destroy_pool(pool: Shared<Pool>) -> Result {
    pool.destroy()
}

pub fn pool_context(pool: Shared<Pool>, out: Out<ze_context_handle_t>) -> Result {
    out.write(pool.context.raw())
}

pub fn pool_flags(pool: Shared<Pool>, out: Out<ze_event_pool_flags_t>) -> Result {
    out.write(pool.flags)
}

pub fn create(
    pool: Shared<Pool>,
    desc: Desc<ze_event_desc_t>,
    out: Out<ze_event_handle_t>,
) -> Result {
    let scopes =
        ZE_EVENT_SCOPE_FLAG_SUBDEVICE.0 | ZE_EVENT_SCOPE_FLAG_DEVICE.0 | ZE_EVENT_SCOPE_FLAG_HOST.0;
    check_flags(desc.signal | desc.wait, scopes)?;
    out.write(Event::create(pool, &desc)?.raw())
}

pub fn create_fence(
    queue: Shared<Queue>,
    desc: Desc<ze_fence_desc_t>,
    out: Out<ze_fence_handle_t>,
) -> Result {
    check_flags(desc.flags, ZE_FENCE_FLAG_SIGNALED.0)?;
    out.write(Event::create_fence(queue, desc.flags != 0)?.raw())
}

pub fn destroy(event: Ref<Event>) -> Result {
    event.destroy().inspect(|()| forget_event(event.id))
}

pub fn signal(event: Ref<Event>) -> Result {
    event.check_ordinary()?;
    check_not_lost()?;
    if let Some(profile) = driver::profile() {
        note_host_access(profile, "zeEventHostSignal", event, true);
        cache::note_ordinary_signal();
    }
    scheduler::signal_event(event.state());
    Ok(())
}

pub fn synchronize(event: Ref<Event>, timeout: u64) -> Result {
    match driver::profile() {
        Some(profile) => wait::event(profile, event, timeout),
        None => event.wait(timeout),
    }
}

pub fn query(event: Ref<Event>) -> Result {
    match driver::profile() {
        Some(profile) => wait::query(profile, event),
        None => event.wait(0),
    }
}

pub fn reset(event: Ref<Event>) -> Result {
    event.reset()?;
    if let Some(profile) = driver::profile() {
        note_host_access(profile, "zeEventHostReset", event, false);
    }
    Ok(())
}

pub fn timestamps(event: Ref<Event>, out: Out<ze_kernel_timestamp_result_t>) -> Result {
    event.check_timed()?;
    match driver::profile() {
        Some(profile) => wait::query_timestamps(profile, event)?,
        None => event.wait(0)?,
    }
    out.write(event.timestamps())
}

pub fn pool(event: Ref<Event>, out: Out<ze_event_pool_handle_t>) -> Result {
    match event.parent()? {
        Parent::Pool { pool, .. } => out.write(pool.id.raw()),
        Parent::Queue(_) => Ok(()),
    }
}

pub fn signal_scope(event: Ref<Event>, out: Out<ze_event_scope_flags_t>) -> Result {
    match event.parent()? {
        Parent::Pool { signal_scope, .. } => out.write(signal_scope),
        Parent::Queue(_) => Ok(()),
    }
}

pub fn wait_scope(event: Ref<Event>, out: Out<ze_event_scope_flags_t>) -> Result {
    match event.parent()? {
        Parent::Pool { wait_scope, .. } => out.write(wait_scope),
        Parent::Queue(_) => Ok(()),
    }
}
