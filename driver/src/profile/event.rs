//! What Intel's driver remembers about an event, and the harm that can come of it.

use parking_lot::{Mutex, MutexGuard};

use super::Profile;
use super::ring::Submission;
use crate::check;
use crate::error::misuse;
use crate::handle::{Id, Ref};
use crate::object::driver::{self, Device};
use crate::object::event::Event;
use crate::object::list::Setup;

/// Part of every event. Unused with no profile.
#[derive(Default)]
pub struct EventState(Mutex<State>);

#[derive(Default)]
pub(super) struct State {
    /// The immediate list that the event points into (`latestUsedCmdQueue`).
    pub list: Option<Id>,
    /// The device whose list signals it.
    device: Option<&'static Device>,
    /// The latest command submitted to signal it.
    pub signal: Option<Submission>,
    /// The host has signalled it, or seen it signalled (`isAlreadyCompleted`).
    pub is_known_complete: bool,
    /// A query waits for the timestamps (`heapfullCbEventWithProfiling`).
    pub query_blocks: bool,
    /// Whether an ordinary event has been made counter-based. Once false it stays so.
    is_converted: Option<bool>,
}

impl EventState {
    pub fn clear(&self) {
        *self.0.lock() = State::default();
    }

    pub(super) fn lock(&self) -> MutexGuard<'_, State> {
        self.0.lock()
    }
}

/// Whether Intel's driver treats the event as counter-based, asked to or not.
pub(super) fn uses_counter(event: Ref<Event>) -> bool {
    event.is_counter_based() || event.profile.lock().is_converted == Some(true)
}

/// Notes that a list is to signal the event (`handleCounterBasedEventOperations`).
pub(super) fn note_signal(profile: &Profile, event: Ref<Event>, list: &Setup) {
    let mut state = event.profile.lock();
    let converts = !profile.host_needs_flush && list.is_in_order && list.runner.is_some();
    state.is_converted = Some(converts && state.is_converted != Some(false));
    state.device = Some(list.target.device);
    state.query_blocks = false;
}

/// An event that a list resets, or that a regular list waits for, stays an ordinary one.
pub(super) fn keep_ordinary(event: Ref<Event>) {
    event.profile.lock().is_converted = Some(false);
}

pub(super) fn note_submitted(event: Ref<Event>, submission: Submission) {
    let mut state = event.profile.lock();
    state.signal = Some(submission);
    state.is_known_complete = submission.encoding.is_synchronous;
}

/// Notes what the host has learned or decided about the event, in the call `function`. Intel's
/// driver then writes to the list that the event points into, and clears the pointer
/// (`Event::unsetCmdQueue`).
pub fn note_host_access(profile: &Profile, function: &str, event: Ref<Event>, is_complete: bool) {
    let mut state = event.profile.lock();
    (state.is_known_complete, state.query_blocks) = (is_complete, false);
    let list = state.list.take();
    drop(state);
    if let Some(list) = list.filter(|it| profile.event_writes_to_list && !it.is_live()) {
        let (name, event) = (profile.name, event.id);
        let error = misuse!(
            DestroyedList,
            ZE_RESULT_ERROR_INVALID_ARGUMENT,
            "on {name} this writes to the freed memory of {list}, which signalled {event} and was \
             destroyed before the host had seen the event complete or had reset it"
        );
        check::warn(function, error);
    }
}

/// Checks a list's wait for the event. Intel's driver maps the counter of another device, and
/// aborts if it cannot (`getDeviceCounterAllocForResidency`).
pub(super) fn check_wait(profile: &Profile, event: Ref<Event>, list: &Setup) {
    let (owner, is_known_complete) = {
        let state = event.profile.lock();
        (state.device, state.is_known_complete)
    };
    let is_immediate = list.runner.is_some();
    // The wait for an event with timestamps reads those, and not the counter.
    let reads_counter =
        uses_counter(event) && !event.is_timed() && !(is_immediate && is_known_complete);
    let device = list.target.device;
    if let (Some(owner), Ok(driver)) = (owner, driver::get())
        && reads_counter
        && !driver.reaches(device, owner)
    {
        let (name, event) = (profile.name, event.id);
        let error = misuse!(
            PeerEvent,
            ZE_RESULT_ERROR_INVALID_ARGUMENT,
            "on {name} this aborts the process: the counter of {event} is on {owner}, to which \
             {device} has no peer access"
        );
        check::warn("appending a wait", error);
    }
    if !is_immediate && !uses_counter(event) {
        keep_ordinary(event);
    }
}
