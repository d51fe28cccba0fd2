//! Decides how Intel's driver would encode an appended command, and checks the rules on appending.

use std::collections::BTreeSet;

use level_zero_sys::*;
use parking_lot::Mutex;

use super::copy;
use super::event::{self, is_known_complete, model};
use super::list::list_model;
use crate::backend::work::Work;
use crate::diagnostic::report::warning;
use crate::driver;
use crate::handle::id::Id;
use crate::handle::table::Ref;
use crate::memory::registry;
use crate::object::event::{Event, Parent};
use crate::object::kernel_state::KernelState;
use crate::object::list::{Call, EventArgs, List, ListDesc};
use crate::product::{Dispatch, Encoding, Profile};
use crate::scheduler::command::Action;
use crate::scheduler::lifetime;

fn signal_scope(event: Ref<Event>) -> ze_event_scope_flags_t {
    match event.parent() {
        Ok(Parent::Pool { signal_scope, .. }) => signal_scope,
        _ => 0,
    }
}

/// Whether an in-order list encodes nothing for a barrier (`isSkippingInOrderBarrierAllowed`).
fn skips_barrier(profile: &Profile, list: Id, events: &EventArgs) -> bool {
    let is_own = |event: Ref<Event>| model(event.id).list == Some(list);
    let needs_no_write = |event: Ref<Event>| {
        let is_for_host = signal_scope(event) & ZE_EVENT_SCOPE_FLAG_HOST.0 != 0;
        event::uses_counter(event)
            && !event.is_timed()
            && !(profile.host_needs_flush && is_for_host)
    };
    events.waits.iter().copied().all(is_own) && events.signal.is_none_or(needs_no_write)
}

/// Checks the events of an append. On an immediate list, records the list in the signalled event,
/// as Intel's driver does.
fn note_events(profile: &Profile, list: Id, desc: &ListDesc, events: &EventArgs) {
    for event in events.waits.iter().copied() {
        event::check_wait(profile, event, desc);
    }
    if let Some(event) = events.signal {
        event::note_signal(profile, event, desc);
        if desc.submitter.is_some() {
            model(event.id).list = Some(list);
        }
    }
}

/// Checks one append, which has passed the checks that need no profile.
pub fn encode(list: Id, desc: &ListDesc, events: &EventArgs, action: &Action) -> Encoding {
    let Some(profile) = driver::profile() else {
        return Encoding::default();
    };
    let work = action.work();
    let transfer = copy::classify(profile, list, desc, events, work);
    if transfer == copy::Transfer::OnHost {
        if let Some(event) = events.signal {
            event::note_signal(profile, event, desc);
            event::note_host_access(profile, copy::FUNCTION, event, true);
        }
        return Encoding {
            dispatch: Dispatch::Host,
            is_synchronous: true,
            ..Encoding::default()
        };
    }

    let stalls = match events.call {
        Call::Barrier if desc.is_in_order => !skips_barrier(profile, list, events),
        Call::Barrier => true,
        // A wait that the host knows to have completed is left out, unless it may have to flush.
        Call::Wait => profile.host_needs_flush || !events.waits.iter().all(is_known_complete),
        _ => false,
    };
    list_model(list).has_dependencies |= stalls;
    note_events(profile, list, desc, events);
    if let Action::ResetEvent(event) = action {
        event::keep_ordinary(event.id);
        let mut state = model(event.id);
        state.is_known_complete = false;
        state.list = desc.submitter.map(|_| list).or(state.list);
    }

    let is_launch = action.is_launch();
    let is_pageable = |address| registry::near(address).is_none();
    let uses_pageable = match work {
        Some(Work::Copy { to, from, .. }) => is_pageable(to.address) || is_pageable(from.address),
        Some(Work::ReadImage { to: side, .. } | Work::WriteImage { from: side, .. }) => {
            is_pageable(side.address)
        }
        _ => false,
    };
    // A compute list copies and fills with kernels of the driver's own.
    let is_built_in = matches!(work, Some(Work::Copy { .. } | Work::Fill { .. }))
        && desc.target.group.runs_kernels
        && !profile.offloads_copies;
    let mut signal_flushes = false;
    if let Some(event) = events.signal {
        let has_timestamps = event.is_timed();
        let query_blocks = profile.timestamp_query_blocks
            && (is_launch || is_built_in)
            && has_timestamps
            && event::uses_counter(event);
        model(event.id).query_blocks = query_blocks;
        // With no kernel to write them, timestamps are written after a flush.
        let is_timed_marker = has_timestamps && matches!(action, Action::Nothing);
        signal_flushes = signal_scope(event) != 0
            && (!event.is_counter_based() || profile.counter_events_flush || is_timed_marker);
    }

    let may_be_passed = match events.call {
        Call::Barrier => desc.is_in_order,
        Call::Wait => !stalls,
        _ => desc.is_in_order || is_launch || work.is_some(),
    };
    let is_relaxed = profile.has_relaxed_ordering && desc.submitter.is_some() && may_be_passed;
    Encoding {
        dispatch: match is_relaxed {
            true => Dispatch::Relaxed,
            false => Dispatch::InOrder,
        },
        flushes: signal_flushes || uses_pageable,
        updates_task_count: uses_pageable,
        is_synchronous: transfer == copy::Transfer::StagedRead,
    }
}

/// The encoding of the command that ends an execution of regular lists.
pub const END_OF_EXECUTION: Encoding = Encoding {
    dispatch: Dispatch::InOrder,
    flushes: true,
    updates_task_count: true,
    is_synchronous: false,
};

/// Checks that regular lists are appended to the immediate list `owner`. Each append rewrites the
/// jump at a list's end, by which its pending run returns (`programLastCommandListReturnBbStart`).
pub fn check_lists(owner: Id, desc: &ListDesc, lists: &[Ref<List>], events: &EventArgs) {
    let Some(profile) = driver::profile() else {
        return;
    };
    for (index, Ref { id: list, .. }) in lists.iter().enumerate() {
        let is_repeated = lists[..index].iter().any(|earlier| earlier.id == *list);
        if is_repeated || !lifetime::is_unused(*list) {
            let name = profile.name;
            warning!(
                "zeCommandListImmediateAppendCommandListsExp",
                PendingList,
                "{list} is appended while its previous run is unfinished, which on {name} can \
                 lose work or hang the device"
            );
        }
    }
    note_events(profile, owner, desc, events);
}

/// Checks the blocks that a launch passes to a kernel. Each pair is reported only once.
pub fn check_arguments(kernel: &KernelState) {
    const FLAG: &str = "greater-than-4GB-buffer-required";
    static REPORTED: Mutex<BTreeSet<[u64; 2]>> = Mutex::new(BTreeSet::new());
    let Some(Profile { name, .. }) = driver::profile().filter(|it| it.has_32_bit_offsets) else {
        return;
    };
    for block in kernel
        .regions()
        .filter(|it| it.size > 4 << 30 && !it.is_reservation())
    {
        let pair = [kernel.properties.id, block.owner].map(Id::handle);
        if !kernel.properties.module.has_flag(FLAG) && REPORTED.lock().insert(pair) {
            warning!(
                "zeCommandListAppendLaunchKernel",
                LargeBuffer,
                "on {name} a kernel cannot address all of {block} unless its module is built \
                 with -ze-opt-{FLAG}"
            );
        }
    }
}
