//! Appending copies, fills and synchronisation to a list.

// The specification fixes these functions' arguments.
#![allow(clippy::too_many_arguments)]

use std::ffi::c_void;

use level_zero_sys::*;

use super::argument::{Address, Array, Count, check_enum};
use crate::check;
use crate::engine::{Access, Pitched, Work};
use crate::error::{Result, misuse, require};
use crate::handle::Ref;
use crate::object::driver::{self, Device};
use crate::object::event::Event;
use crate::object::list::{Call, Contents, List, Order};
use crate::object::memory::{block_at, check_access, is_plainly_accessible};
use crate::schedule::{Action, Point, Uses};

pub type Signal = Option<Ref<Event>>;
pub type Events = Array<ze_event_handle_t>;

/// Gathers the three arguments that end most appends.
#[inline]
pub fn order(signal: Signal, count: Count, waits: &Events) -> Result<Order<'_>> {
    Ok(Order {
        signal,
        waits: waits.items(count)?,
        call: Call::Other,
    })
}

fn copy_between(
    list: &mut Contents,
    to: Pitched,
    from: Pitched,
    extent: [usize; 3],
    order: &Order,
) -> Result {
    let target = &list.setup.target;
    let written = check_access(target, to.address, to.span(extent), Access::Write)?;
    let read = check_access(target, from.address, from.span(extent), Access::Read)?;
    list.append_work(order, |uses| {
        uses.extend(written.into_iter().chain(read));
        Work::Copy { to, from, extent }
    })
}

#[inline(always)]
pub fn copy(
    list: Ref<List>,
    to: Address,
    from: Address,
    size: usize,
    signal: Signal,
    count: Count,
    waits: Events,
) -> Result {
    let order = Order {
        call: Call::Copy,
        ..order(signal, count, &waits)?
    };
    let mut list = list.enter()?;
    if driver::is_instant()
        && is_plainly_accessible(&list.setup.target, to.0, size)
        && is_plainly_accessible(&list.setup.target, from.0, size)
        && list.try_skip(&order)?
    {
        return Ok(());
    }
    let (to, from) = (Pitched::flat(to.0), Pitched::flat(from.0));
    copy_between(&mut list, to, from, [size, 1, 1], &order)
}

/// Where a region starts. A depth of zero means two dimensions.
fn corner(
    base: Address,
    region: &ze_copy_region_t,
    row_pitch: u32,
    slice_pitch: u32,
) -> Result<Pitched> {
    require!(
        base.0 != 0,
        NullPointer,
        ZE_RESULT_ERROR_INVALID_NULL_POINTER,
        "a memory address is null"
    );
    let slice_pitch = if region.depth == 0 {
        0
    } else {
        slice_pitch as usize
    };
    let whole = Pitched {
        address: base.0,
        row_pitch: row_pitch as usize,
        slice_pitch,
    };
    let origin = [region.originX, region.originY, region.originZ].map(|it| it as usize);
    Ok(Pitched {
        address: base.0.saturating_add(whole.offset_of(origin)),
        ..whole
    })
}

pub fn copy_region(
    list: Ref<List>,
    to: Address,
    to_region: &ze_copy_region_t,
    to_row_pitch: u32,
    to_slice_pitch: u32,
    from: Address,
    from_region: &ze_copy_region_t,
    from_row_pitch: u32,
    from_slice_pitch: u32,
    signal: Signal,
    count: Count,
    waits: Events,
) -> Result {
    let [extent, other] = [to_region, from_region]
        .map(|it| [it.width, it.height, it.depth.max(1)].map(|it| it as usize));
    require!(
        extent == other,
        Region,
        ZE_RESULT_ERROR_INVALID_ARGUMENT,
        "the regions differ in size: {extent:?} and {other:?}"
    );
    let to = corner(to, to_region, to_row_pitch, to_slice_pitch)?;
    let from = corner(from, from_region, from_row_pitch, from_slice_pitch)?;
    let order = order(signal, count, &waits)?;
    copy_between(&mut *list.enter()?, to, from, extent, &order)
}

pub fn fill(
    list: Ref<List>,
    Address(to): Address,
    pattern: Array<c_void>,
    pattern_size: Count,
    size: usize,
    signal: Signal,
    count: Count,
    waits: Events,
) -> Result {
    let order = order(signal, count, &waits)?;
    let mut list = list.enter()?;
    let target = &list.setup.target;
    let (length, most) = (pattern_size.get(), target.group.max_fill_pattern);
    require!(
        length.is_power_of_two() && length <= most,
        Fill,
        ZE_RESULT_ERROR_INVALID_SIZE,
        "a fill pattern of {length} bytes is no power of two up to {most}"
    );
    let pattern = pattern.bytes(pattern_size)?;
    let written = check_access(target, to, size, Access::Write)?;
    require!(
        !written.is_empty(),
        Fill,
        ZE_RESULT_ERROR_INVALID_ARGUMENT,
        "{to:#x} is plain host memory, which cannot be filled"
    );
    if check::enabled() && !(to | size).is_multiple_of(length) {
        let error = misuse!(
            Fill,
            ZE_RESULT_ERROR_INVALID_SIZE,
            "the address {to:#x} or the size {size} is no multiple of the pattern's {length} bytes"
        );
        check::warn("zeCommandListAppendMemoryFill", error);
    }
    list.append_work(&order, |uses| {
        uses.extend(written);
        Work::Fill {
            to,
            size,
            pattern: pattern.into(),
        }
    })
}

#[inline]
fn marker(call: Call, list: Ref<List>, signal: Signal, count: Count, waits: Events) -> Result {
    list.enter()?.append_marker(&Order {
        call,
        ..order(signal, count, &waits)?
    })
}

pub fn barrier(list: Ref<List>, signal: Signal, count: Count, waits: Events) -> Result {
    marker(Call::Barrier, list, signal, count, waits)
}

pub fn ranges_barrier(
    list: Ref<List>,
    range_count: Count,
    sizes: Array<usize>,
    ranges: Array<*const c_void>,
    signal: Signal,
    count: Count,
    waits: Events,
) -> Result {
    let target = list.setup()?.target;
    for (&address, &size) in ranges
        .items(range_count)?
        .iter()
        .zip(sizes.items(range_count)?)
    {
        check_access(&target, address as usize, size, Access::None)?;
    }
    marker(Call::Other, list, signal, count, waits)
}

pub fn signal_event(list: Ref<List>, event: Ref<Event>) -> Result {
    list.enter()?.append_marker(&Order {
        signal: Some(event),
        ..Order::default()
    })
}

pub fn wait_on_events(list: Ref<List>, count: Count, waits: Events) -> Result {
    marker(Call::Wait, list, None, count, waits)
}

pub fn reset_event(list: Ref<List>, event: Ref<Event>) -> Result {
    let (mut list, order) = (list.enter()?, Order::default());
    event.check_context(list.setup.target.context)?;
    event.check_ordinary()?;
    if list.try_skip(&order)? {
        event.set(Point::NEVER);
        return Ok(());
    }
    list.append(
        &order,
        Action::ResetEvent(event),
        Uses::from_slice(&[event.id]),
    )
}

pub fn prefetch(list: Ref<List>, address: Address, size: usize) -> Result {
    let is_shared = || block_at(address.0).is_some_and(|it| it.kind == ZE_MEMORY_TYPE_SHARED);
    if driver::is_host() || !is_shared() || size == 0 {
        return pass_hint(list, address, size);
    }
    let (mut list, Address(address)) = (list.enter()?, address);
    let owner = check_access(&list.setup.target, address, size, Access::None)?;
    list.append_work(&Order::default(), |uses| {
        uses.extend(owner);
        Work::Prefetch { address, size }
    })
}

/// A hint that moves nothing still takes its turn.
fn pass_hint(list: Ref<List>, address: Address, size: usize) -> Result {
    let (mut list, order) = (list.enter()?, Order::default());
    let owner = check_access(&list.setup.target, address.0, size, Access::None)?;
    if list.try_skip(&order)? {
        Ok(())
    } else {
        list.append(&order, Action::Nothing, owner.into_iter().collect())
    }
}

pub fn advise(
    list: Ref<List>,
    _: &Device,
    address: Address,
    size: usize,
    advice: ze_memory_advice_t,
) -> Result {
    check_enum(
        "memory advice",
        advice.0,
        ZE_MEMORY_ADVICE_CLEAR_SYSTEM_MEMORY_PREFERRED_LOCATION.0,
    )?;
    pass_hint(list, address, size)
}

pub fn write_clock(
    list: Ref<List>,
    Address(to): Address,
    signal: Signal,
    count: Count,
    waits: Events,
) -> Result {
    let mut list = list.enter()?;
    let written = check_access(&list.setup.target, to, size_of::<u64>(), Access::Write)?;
    list.append(
        &order(signal, count, &waits)?,
        Action::WriteClock(to),
        written.into_iter().collect(),
    )
}

pub fn write_timestamps(
    list: Ref<List>,
    event_count: Count,
    events: Events,
    Address(base): Address,
    offsets: Array<usize>,
    signal: Signal,
    count: Count,
    waits: Events,
) -> Result {
    const SIZE: usize = size_of::<ze_kernel_timestamp_result_t>();
    let mut list = list.enter()?;
    let target = &list.setup.target;
    check_access(target, base, 0, Access::None)?;
    let offsets = if offsets.is_null() {
        &[]
    } else {
        offsets.items(event_count)?
    };
    let (mut targets, mut uses) = (Vec::new(), Uses::new());
    for (index, event) in events.objects::<Ref<Event>>(event_count)?.enumerate() {
        let (event, to) = (
            event?,
            base.saturating_add(offsets.get(index).copied().unwrap_or(index * SIZE)),
        );
        event.check_context(target.context)?;
        event.check_timed()?;
        uses.extend(
            check_access(target, to, SIZE, Access::Write)?
                .into_iter()
                .chain([event.id]),
        );
        targets.push((event, to));
    }
    list.append(
        &order(signal, count, &waits)?,
        Action::WriteTimestamps(targets.into()),
        uses,
    )
}
