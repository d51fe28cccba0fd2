//! Event pools, events and fences. Where a fence acts as an event does, one function serves both.

use level_zero_sys::*;

use super::argument::{Array, Count, Desc, check_count, check_flags};
use crate::config::Feature;
use crate::error::{Result, failure, require};
use crate::handle::{Ref, Shared};
use crate::object::context::Context;
use crate::object::driver::{self, Device};
use crate::object::event::{Event, POOLS, Parent, Pool, nature};
use crate::object::queue::Queue;
use crate::profile::{self, cache, event::note_host_access, wait};
use crate::schedule;

fn counter_nature(desc: &ze_event_pool_counter_based_exp_desc_t) -> Result<u8> {
    driver::need(Feature::CounterEvents)?;
    let immediate = ZE_EVENT_POOL_COUNTER_BASED_EXP_FLAG_IMMEDIATE.0;
    let regular = ZE_EVENT_POOL_COUNTER_BASED_EXP_FLAG_NON_IMMEDIATE.0;
    check_flags(desc.flags, immediate | regular)?;
    Ok(
        match (desc.flags & immediate != 0, desc.flags & regular != 0) {
            (true, true) => nature::COUNTS_IMMEDIATE | nature::COUNTS_REGULAR,
            (false, true) => nature::COUNTS_REGULAR,
            (_, false) => nature::COUNTS_IMMEDIATE,
        },
    )
}

pub fn create_pool(
    context: Ref<Context>,
    desc: Desc<ze_event_pool_desc_t>,
    device_count: Count,
    devices: Array<ze_device_handle_t>,
    out: &mut ze_event_pool_handle_t,
) -> Result {
    let (flags, count) = (desc.flags, desc.count);
    let timed = ZE_EVENT_POOL_FLAG_KERNEL_TIMESTAMP.0;
    let unsupported = ZE_EVENT_POOL_FLAG_IPC.0 | ZE_EVENT_POOL_FLAG_KERNEL_MAPPED_TIMESTAMP.0;
    check_flags(
        flags,
        ZE_EVENT_POOL_FLAG_HOST_VISIBLE.0 | timed | unsupported,
    )?;
    if flags & unsupported != 0 {
        return Err(failure!(
            ZE_RESULT_ERROR_UNSUPPORTED_FEATURE,
            "IPC and mapped timestamps are not supported"
        ));
    }
    require!(
        count != 0,
        Value,
        ZE_RESULT_ERROR_INVALID_SIZE,
        "a pool needs room for an event"
    );
    check_count(count as usize)?;
    devices
        .objects::<&Device>(device_count)?
        .try_for_each(|device| device.map(drop))?;
    let counting = desc.extension().map_or(Ok(0), counter_nature)?;
    let nature = counting | if flags & timed == 0 { 0 } else { nature::TIMED };
    *out = POOLS
        .add(Pool {
            context: context.id,
            flags,
            nature,
            count,
            taken: Default::default(),
        })?
        .raw();
    Ok(())
}

pub fn destroy_pool(pool: Shared<Pool>) -> Result {
    pool.destroy()
}

pub fn pool_context(pool: Shared<Pool>, out: &mut ze_context_handle_t) -> Result {
    *out = pool.context.raw();
    Ok(())
}

pub fn pool_flags(pool: Shared<Pool>, out: &mut ze_event_pool_flags_t) -> Result {
    *out = pool.flags;
    Ok(())
}

pub fn create(
    pool: Shared<Pool>,
    desc: Desc<ze_event_desc_t>,
    out: &mut ze_event_handle_t,
) -> Result {
    let scopes =
        ZE_EVENT_SCOPE_FLAG_SUBDEVICE.0 | ZE_EVENT_SCOPE_FLAG_DEVICE.0 | ZE_EVENT_SCOPE_FLAG_HOST.0;
    check_flags(desc.signal | desc.wait, scopes)?;
    *out = Event::create(pool, &desc)?.raw();
    Ok(())
}

pub fn create_fence(
    queue: Shared<Queue>,
    desc: Desc<ze_fence_desc_t>,
    out: &mut ze_fence_handle_t,
) -> Result {
    check_flags(desc.flags, ZE_FENCE_FLAG_SIGNALED.0)?;
    *out = Event::create_fence(queue, desc.flags != 0)?.raw();
    Ok(())
}

pub fn destroy(event: Ref<Event>) -> Result {
    event.destroy()
}

pub fn signal(event: Ref<Event>) -> Result {
    event.check_ordinary()?;
    schedule::check_not_lost()?;
    if let Some(profile) = profile::active() {
        note_host_access(profile, "zeEventHostSignal", event, true);
        cache::note_ordinary_signal();
    }
    event.signal();
    Ok(())
}

#[inline(always)]
pub fn synchronize(event: Ref<Event>, timeout: u64) -> Result {
    match profile::active() {
        Some(profile) => wait::event(profile, event, timeout),
        None => event.wait(timeout),
    }
}

#[inline(always)]
pub fn query(event: Ref<Event>) -> Result {
    match profile::active() {
        Some(profile) => wait::query(profile, event),
        None => event.wait(0),
    }
}

#[inline(always)]
pub fn reset(event: Ref<Event>) -> Result {
    event.reset()?;
    if let Some(profile) = profile::active() {
        note_host_access(profile, "zeEventHostReset", event, false);
    }
    Ok(())
}

pub fn timestamps(event: Ref<Event>, out: &mut ze_kernel_timestamp_result_t) -> Result {
    event.check_timed()?;
    match profile::active() {
        Some(profile) => wait::query_timestamps(profile, event)?,
        None => event.wait(0)?,
    }
    *out = event.timestamps();
    Ok(())
}

pub fn pool(event: Ref<Event>, out: &mut ze_event_pool_handle_t) -> Result {
    if let Parent::Pool { pool, .. } = event.parent()? {
        *out = pool.id.raw();
    }
    Ok(())
}

pub fn signal_scope(event: Ref<Event>, out: &mut ze_event_scope_flags_t) -> Result {
    if let Parent::Pool { signal_scope, .. } = event.parent()? {
        *out = signal_scope;
    }
    Ok(())
}

pub fn wait_scope(event: Ref<Event>, out: &mut ze_event_scope_flags_t) -> Result {
    if let Parent::Pool { wait_scope, .. } = event.parent()? {
        *out = wait_scope;
    }
    Ok(())
}
