//! Appending copies, fills, barriers and event operations to a command list.

// The specification fixes these functions' arguments.
#![allow(clippy::too_many_arguments)]

use std::ffi::c_void;

use level_zero_sys::*;

use super::argument::{Address, Array, check_enum, null};
use super::chain::Chain;
use crate::backend::virtual_memory::Access;
use crate::backend::work::{Pitched, Work};
use crate::config::Features;
use crate::diagnostic::error::{Result, require};
use crate::diagnostic::report::warning;
use crate::driver::{self, Device};
use crate::handle::table::Ref;
use crate::memory::access::check_access;
use crate::memory::registry;
use crate::object::event::Event;
use crate::object::list::{Call, EventArgs, List};
use crate::scheduler::command::{Action, Uses};
use crate::submit;

fn copy_between(
    list: Ref<List>,
    to: Pitched,
    from: Pitched,
    extent: [usize; 3],
    events: &EventArgs,
) -> Result {
    let (mut list, mut uses) = (list.write()?, Uses::new());
    let mut check = |side: Pitched, access| {
        check_access(
            &list.desc.target,
            side.address,
            side.span(extent),
            access,
            &mut uses,
        )
    };
    let memory_types = [check(to, Access::Write)?, check(from, Access::Read)?];
    let action = Action::Run(Work::Copy {
        to,
        from,
        extent,
        memory_types,
    });
    // SAFETY: `check_access` has passed for both sides.
    unsafe { submit::append(&mut list, events, action, uses) }
}

pub fn copy(
    list: Ref<List>,
    to: Address,
    from: Address,
    size: usize,
    mut events: EventArgs,
) -> Result {
    let (to, from) = (Pitched::flat(to.0), Pitched::flat(from.0));
    events.call = Call::Copy;
    copy_between(list, to, from, [size, 1, 1], &events)
}

/// The first byte of a region, with its pitches. A depth of zero means two dimensions.
fn start_of(base: Address, region: &ze_copy_region_t, pitches: [u32; 2]) -> Result<Pitched> {
    let mut side = Pitched {
        address: base.required()?,
        row_pitch: pitches[0] as usize,
        slice_pitch: if region.depth == 0 {
            0
        } else {
            pitches[1] as usize
        },
    };
    let origin = [region.originX, region.originY, region.originZ].map(|it| it as usize);
    side.address = side.address.saturating_add(side.offset_of(origin));
    Ok(side)
}

pub fn check_same_extent(extent: [usize; 3], other: [usize; 3]) -> Result {
    require!(
        extent == other,
        Region,
        "the regions differ in size: {extent:?} and {other:?}"
    );
    Ok(())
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
    events: EventArgs,
) -> Result {
    let [extent, other] = [to_region, from_region]
        .map(|it| [it.width, it.height, it.depth.max(1)].map(|it| it as usize));
    check_same_extent(extent, other)?;
    let to = start_of(to, to_region, [to_row_pitch, to_slice_pitch])?;
    let from = start_of(from, from_region, [from_row_pitch, from_slice_pitch])?;
    copy_between(list, to, from, extent, &events)
}

pub fn fill(
    list: Ref<List>,
    Address(to): Address,
    pattern: Array<c_void>,
    length: usize,
    size: usize,
    events: EventArgs,
) -> Result {
    let (mut list, mut uses) = (list.write()?, Uses::new());
    let most = list.desc.target.group.max_fill_pattern;
    require!(
        length.is_power_of_two() && length <= most,
        Fill,
        ZE_RESULT_ERROR_INVALID_SIZE,
        "a fill pattern of {length} bytes is no power of two up to {most}"
    );
    // SAFETY: `length` is the pattern's.
    let pattern = unsafe { pattern.bytes(length) }.ok_or_else(null)?.into();
    check_access(&list.desc.target, to, size, Access::Write, &mut uses)?;
    require!(
        !uses.is_empty(),
        Fill,
        "{to:#x} is plain host memory, which cannot be filled"
    );
    if zepi_findings::enabled() && !(to | size).is_multiple_of(length) {
        warning!(
            "zeCommandListAppendMemoryFill",
            Fill,
            "the address {to:#x} or the size {size} is no multiple of the pattern's {length} bytes"
        );
    }
    let action = Action::Run(Work::Fill { to, size, pattern });
    // SAFETY: `check_access` has passed.
    unsafe { submit::append(&mut list, &events, action, uses) }
}

fn marker(call: Call, list: Ref<List>, mut events: EventArgs) -> Result {
    events.call = call;
    submit::append_marker(&mut *list.write()?, &events, Uses::new())
}

pub fn barrier(list: Ref<List>, events: EventArgs) -> Result {
    marker(Call::Barrier, list, events)
}

pub fn ranges_barrier(
    list: Ref<List>,
    count: u32,
    sizes: Array<usize>,
    starts: Array<*const c_void>,
    events: EventArgs,
) -> Result {
    let (target, count, mut uses) = (list.desc()?.target, count as usize, Uses::new());
    // SAFETY: `count` is the length of both arrays.
    let (starts, sizes) = unsafe { (starts.items(count)?, sizes.items(count)?) };
    for (&start, &size) in starts.iter().zip(sizes) {
        check_access(&target, start as usize, size, Access::None, &mut uses)?;
    }
    marker(Call::Other, list, events)
}

pub fn signal_event(list: Ref<List>, event: Ref<Event>) -> Result {
    let events = EventArgs {
        signal: Some(event),
        ..EventArgs::default()
    };
    marker(Call::Other, list, events)
}

pub fn wait_on_events(list: Ref<List>, count: u32, waits: Array<ze_event_handle_t>) -> Result {
    let events = EventArgs {
        // SAFETY: `count` is the array's length.
        waits: unsafe { waits.objects(count) }?,
        ..EventArgs::default()
    };
    marker(Call::Wait, list, events)
}

pub fn reset_event(list: Ref<List>, event: Ref<Event>) -> Result {
    let (mut list, uses) = (list.write()?, Uses::from_slice(&[event.id]));
    event.check_context(list.desc.target.context)?;
    event.check_ordinary()?;
    let action = Action::ResetEvent(event.state());
    // SAFETY: the action names no memory.
    unsafe { submit::append(&mut list, &EventArgs::default(), action, uses) }
}

/// Appends a prefetch or an advice. One that has no effect is still ordered with other commands.
fn hint(list: Ref<List>, Address(address): Address, size: usize, moves: bool) -> Result {
    let (mut list, mut uses) = (list.write()?, Uses::new());
    check_access(&list.desc.target, address, size, Access::None, &mut uses)?;
    let action = match moves {
        true => Action::Run(Work::Prefetch { address, size }),
        false => Action::Nothing,
    };
    // SAFETY: `check_access` has passed.
    unsafe { submit::append(&mut list, &EventArgs::default(), action, uses) }
}

pub fn prefetch(list: Ref<List>, address: Address, size: usize) -> Result {
    let block = registry::block_at(address.0).filter(|_| !driver::is_host() && size != 0);
    let moves = block.is_some_and(|it| it.kind == ZE_MEMORY_TYPE_SHARED);
    hint(list, address, size, moves)
}

pub fn advise(
    list: Ref<List>,
    _: &Device,
    address: Address,
    size: usize,
    advice: ze_memory_advice_t,
) -> Result {
    let last = ZE_MEMORY_ADVICE_CLEAR_SYSTEM_MEMORY_PREFERRED_LOCATION;
    check_enum("memory advice", advice.0, last.0)?;
    hint(list, address, size, false)
}

pub fn host_function(
    list: Ref<List>,
    function: ze_host_function_callback_t,
    Address(data): Address,
    _: Chain,
    events: EventArgs,
) -> Result {
    driver::need(Features::HOST_FUNCTIONS)?;
    let function = function.ok_or_else(null)?;
    let action = Action::Run(Work::HostFunction { function, data });
    // SAFETY: the application keeps the function's data valid.
    unsafe { submit::append(&mut *list.write()?, &events, action, Uses::new()) }
}

pub fn write_clock(list: Ref<List>, Address(to): Address, events: EventArgs) -> Result {
    let (mut list, mut uses, size) = (list.write()?, Uses::new(), size_of::<u64>());
    check_access(&list.desc.target, to, size, Access::Write, &mut uses)?;
    // SAFETY: `check_access` has passed.
    unsafe { submit::append(&mut list, &events, Action::WriteClock(to), uses) }
}

pub fn write_timestamps(
    list: Ref<List>,
    count: u32,
    sources: Array<ze_event_handle_t>,
    Address(base): Address,
    offsets: Array<usize>,
    events: EventArgs,
) -> Result {
    const SIZE: usize = size_of::<ze_kernel_timestamp_result_t>();
    let (mut list, mut uses, mut targets) = (list.write()?, Uses::new(), Vec::new());
    let target = &list.desc.target;
    check_access(target, base, 0, Access::None, &mut Uses::new())?;
    // SAFETY: `count` is the length of both arrays. That of the offsets may be null.
    let (sources, offsets) = unsafe {
        let sources = sources.objects::<Ref<Event>>(count)?;
        (sources, offsets.items(count as usize).unwrap_or_default())
    };
    for (index, event) in sources.into_iter().enumerate() {
        let to = base.saturating_add(offsets.get(index).copied().unwrap_or(index * SIZE));
        event.check_context(target.context)?;
        event.check_timed()?;
        check_access(target, to, SIZE, Access::Write, &mut uses)?;
        uses.push(event.id);
        targets.push((event.state(), to));
    }
    let action = Action::WriteTimestamps(targets.into());
    // SAFETY: `check_access` has passed for each address.
    unsafe { submit::append(&mut list, &events, action, uses) }
}
