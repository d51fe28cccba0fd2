//! Decides how Intel's driver would encode an appended command, and checks the rules on appending.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU64};

use level_zero_sys::*;

use super::ring::{Dispatch, Encoding};
use super::{Profile, copy, event};
use crate::check;
use crate::engine::Work;
use crate::error::{Result, misuse};
use crate::handle::{Id, Ref};
use crate::object::event::{Event, Parent};
use crate::object::list::{Call, LISTS, List, Order, Setup};
use crate::object::memory::{self, Region};
use crate::object::module::Module;
use crate::schedule::Action;

/// Part of every list. Unused with no profile.
#[derive(Default)]
pub struct ListState {
    pub(super) appends_started: AtomicU64,
    pub(super) appends_finished: AtomicU64,
    /// A barrier or wait was appended since the host last did a copy (`dependenciesPresent`).
    pub(super) has_dependencies: AtomicBool,
}

impl ListState {
    pub fn clear(&self) {
        self.has_dependencies.store(false, SeqCst);
    }
}

/// Marks a list as being appended to, for as long as it lives.
pub struct Appending(Ref<List>);

impl Appending {
    /// `None` with no profile.
    pub fn begin(list: Id) -> Option<Self> {
        let list = super::active().and_then(|_| LISTS.find(list.handle()))?;
        list.profile.appends_started.fetch_add(1, SeqCst);
        Some(Self(list))
    }
}

impl Drop for Appending {
    fn drop(&mut self) {
        self.0.profile.appends_finished.fetch_add(1, SeqCst);
    }
}

fn signal_scope(event: Ref<Event>) -> ze_event_scope_flags_t {
    match event.parent() {
        Ok(Parent::Pool { signal_scope, .. }) => signal_scope,
        _ => 0,
    }
}

/// Whether an in-order list encodes nothing for a barrier (`isSkippingInOrderBarrierAllowed`).
fn skips_barrier(profile: &Profile, list: Id, order: &Order) -> bool {
    let is_own = |event: Ref<Event>| event.profile.lock().list == Some(list);
    let needs_no_write = |event: Ref<Event>| {
        let is_for_host = signal_scope(event) & ZE_EVENT_SCOPE_FLAG_HOST.0 != 0;
        event::uses_counter(event)
            && !event.is_timed()
            && !(profile.host_needs_flush && is_for_host)
    };
    order.events().flatten().all(is_own) && order.signal.is_none_or(needs_no_write)
}

/// Checks the events of an append, and makes the signalled one point into an immediate list.
fn note_events(profile: &Profile, list: Id, setup: &Setup, order: &Order) {
    for event in order.events().flatten() {
        event::check_wait(profile, event, setup);
    }
    if let Some(event) = order.signal {
        event::note_signal(profile, event, setup);
        if setup.runner.is_some() {
            event.profile.lock().list = Some(list);
        }
    }
}

/// Checks one append, which has passed the checks that need no profile.
pub fn encode(list: Id, setup: &Setup, order: &Order, action: &Action) -> Result<Encoding> {
    let Some(profile) = super::active() else {
        return Ok(Encoding::default());
    };
    let (list, work) = (LISTS.get(list.handle())?, action.work());
    let transfer = copy::classify(profile, list, setup, order, work);
    if transfer == copy::Transfer::OnHost {
        if let Some(event) = order.signal {
            event::note_signal(profile, event, setup);
            event::note_host_access(profile, copy::FUNCTION, event, true);
        }
        return Ok(Encoding {
            dispatch: Dispatch::Host,
            is_synchronous: true,
            ..Encoding::default()
        });
    }

    let stalls = match order.call {
        Call::Barrier if setup.is_in_order => !skips_barrier(profile, list.id, order),
        Call::Barrier => true,
        // A wait that the host knows to be over is left out, unless it may have to flush.
        Call::Wait => {
            let is_pending = |event: Ref<Event>| !event.profile.lock().is_known_complete;
            profile.host_needs_flush || order.events().flatten().any(is_pending)
        }
        _ => false,
    };
    list.profile.has_dependencies.fetch_or(stalls, SeqCst);
    note_events(profile, list.id, setup, order);
    if let Action::ResetEvent(event) = action {
        event::keep_ordinary(*event);
        let mut state = event.profile.lock();
        state.is_known_complete = false;
        state.list = setup.runner.map(|_| list.id).or(state.list);
    }

    let is_launch = matches!(action, Action::EmptyLaunch) || matches!(work, Some(Work::Launch(_)));
    let is_pageable = |address| memory::near(address).is_none();
    let uses_pageable = match work {
        Some(Work::Copy { to, from, .. }) => is_pageable(to.address) || is_pageable(from.address),
        Some(Work::ReadImage { to: side, .. } | Work::WriteImage { from: side, .. }) => {
            is_pageable(side.address)
        }
        _ => false,
    };
    // A compute list copies and fills with kernels of the driver's own.
    let is_built_in = matches!(work, Some(Work::Copy { .. } | Work::Fill { .. }))
        && setup.target.group.runs_kernels
        && !profile.offloads_copies;
    let mut signal_flushes = false;
    if let Some(event) = order.signal {
        let has_timestamps = event.is_timed();
        let query_blocks = profile.timestamp_query_blocks
            && (is_launch || is_built_in)
            && has_timestamps
            && event::uses_counter(event);
        event.profile.lock().query_blocks = query_blocks;
        // With no kernel to write them, timestamps are written after a flush.
        let is_timed_marker = has_timestamps && matches!(action, Action::Nothing);
        signal_flushes = signal_scope(event) != 0
            && (!event.is_counter_based() || profile.counter_events_flush || is_timed_marker);
    }

    let may_be_passed = match order.call {
        Call::Barrier => setup.is_in_order,
        Call::Wait => !stalls,
        _ => setup.is_in_order || is_launch || work.is_some(),
    };
    let is_relaxed = profile.has_relaxed_ordering && setup.runner.is_some() && may_be_passed;
    Ok(Encoding {
        dispatch: match is_relaxed {
            true => Dispatch::Relaxed,
            false => Dispatch::InOrder,
        },
        flushes: signal_flushes || uses_pageable,
        updates_task_count: uses_pageable,
        is_synchronous: transfer == copy::Transfer::StagedRead,
    })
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
pub fn check_lists(owner: Id, setup: &Setup, lists: &[Ref<List>], order: &Order) {
    let Some(profile) = super::active() else {
        return;
    };
    for (index, Ref { id: list, .. }) in lists.iter().enumerate() {
        let is_repeated = lists[..index].iter().any(|earlier| earlier.id == *list);
        if is_repeated || !list.is_unused() {
            let name = profile.name;
            let error = misuse!(
                PendingList,
                ZE_RESULT_ERROR_HANDLE_OBJECT_IN_USE,
                "{list} is appended while its previous run is unfinished, which on {name} can \
                 lose work or hang the device"
            );
            check::warn("zeCommandListImmediateAppendCommandListsExp", error);
        }
    }
    note_events(profile, owner, setup, order);
}

/// Checks a block that is passed to a kernel of `module`.
pub fn check_argument(module: &Module, block: &Region) {
    const FLAG: &str = "greater-than-4GB-buffer-required";
    if let Some(profile) = super::active().filter(|it| it.has_32_bit_offsets)
        && block.size > 4 << 30
        && !block.is_reservation()
        && !module.has_flag(FLAG)
    {
        let name = profile.name;
        let error = misuse!(
            LargeBuffer,
            ZE_RESULT_ERROR_UNSUPPORTED_SIZE,
            "on {name} a kernel cannot address all of {block} unless its module is built with \
             -ze-opt-{FLAG}"
        );
        check::warn("zeCommandListAppendLaunchKernel", error);
    }
}
