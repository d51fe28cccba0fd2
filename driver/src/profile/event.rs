//! What Intel's driver remembers about an event, and the harm that can come of it.

use std::collections::BTreeMap;

use parking_lot::{MappedMutexGuard, Mutex, MutexGuard};

use super::cache::Submission;
use crate::diagnostic::report::warning;
use crate::driver::{self, Device};
use crate::handle::id::Id;
use crate::handle::table::Ref;
use crate::object::event::Event;
use crate::object::list::ListDesc;
use crate::product::Profile;

/// Names a ring: the device index, group ordinal and queue index, and whether it is for low
/// priority.
pub type RingKey = (usize, u32, u32, bool);

/// By the handle of the event or fence.
static MODELS: Mutex<BTreeMap<u64, EventModel>> = Mutex::new(BTreeMap::new());

#[derive(Default)]
pub(super) struct EventModel {
    /// The immediate list that the event points into (`latestUsedCmdQueue`).
    pub list: Option<Id>,
    /// The device whose list signals it.
    device: Option<&'static Device>,
    /// The latest command submitted to signal it, and the ring that it went to.
    pub signal: Option<(Submission, RingKey)>,
    /// The host has signalled it, or seen it signalled (`isAlreadyCompleted`).
    pub is_known_complete: bool,
    /// A query waits for the timestamps (`heapfullCbEventWithProfiling`).
    pub query_blocks: bool,
    /// Whether an ordinary event has been made counter-based. Once false it stays so.
    is_converted: Option<bool>,
}

/// One lock guards the models of all events, so the guard must be dropped before the next call.
pub(super) fn model(event: Id) -> MappedMutexGuard<'static, EventModel> {
    MutexGuard::map(MODELS.lock(), |all| all.entry(event.handle()).or_default())
}

/// Call when an event or fence has been destroyed.
pub fn forget_event(event: Id) {
    driver::profile().inspect(|_| _ = MODELS.lock().remove(&event.handle()));
}

pub(super) fn is_known_complete(event: &Ref<Event>) -> bool {
    model(event.id).is_known_complete
}

/// Whether Intel's driver treats the event as counter-based, asked to or not.
pub(super) fn uses_counter(event: Ref<Event>) -> bool {
    event.is_counter_based() || model(event.id).is_converted == Some(true)
}

/// Notes that a list is to signal the event (`handleCounterBasedEventOperations`).
pub(super) fn note_signal(profile: &Profile, event: Ref<Event>, list: &ListDesc) {
    let mut state = model(event.id);
    let converts = !profile.host_needs_flush && list.is_in_order && list.submitter.is_some();
    state.is_converted = Some(converts && state.is_converted != Some(false));
    state.device = Some(list.target.device);
    state.query_blocks = false;
}

/// An event that a list resets, or that a regular list waits for, stays an ordinary one.
pub(super) fn keep_ordinary(event: Id) {
    model(event).is_converted = Some(false);
}

pub(super) fn note_submitted(event: Id, submission: Submission, ring: RingKey) {
    let mut state = model(event);
    state.signal = Some((submission, ring));
    state.is_known_complete = submission.encoding.is_synchronous;
}

/// Notes what the host has learned or decided about the event, in the call `function`. Intel's
/// driver then writes to the list that the event points into, and clears the pointer
/// (`Event::unsetCmdQueue`).
pub fn note_host_access(profile: &Profile, function: &str, event: Ref<Event>, is_complete: bool) {
    let mut state = model(event.id);
    (state.is_known_complete, state.query_blocks) = (is_complete, false);
    let list = state.list.take();
    drop(state);
    if let Some(list) = list.filter(|it| profile.event_writes_to_list && !it.is_live()) {
        let (name, event) = (profile.name, event.id);
        warning!(
            function,
            DestroyedList,
            "on {name} this writes to the freed memory of {list}, which signalled {event} and was \
             destroyed before the host had seen the event complete or had reset it"
        );
    }
}

/// Checks a list's wait for the event. Intel's driver maps the counter of another device, and
/// aborts if it cannot (`getDeviceCounterAllocForResidency`).
pub(super) fn check_wait(profile: &Profile, event: Ref<Event>, list: &ListDesc) {
    let owner = model(event.id).device;
    let is_immediate = list.submitter.is_some();
    // The wait for an event with timestamps reads those, and not the counter.
    let reads_counter =
        uses_counter(event) && !event.is_timed() && !(is_immediate && is_known_complete(&event));
    let device = list.target.device;
    if let (Some(owner), Ok(driver)) = (owner, driver::get())
        && reads_counter
        && !driver.can_access(device, owner)
    {
        let (name, event) = (profile.name, event.id);
        warning!(
            "appending a wait",
            PeerEvent,
            "on {name} this aborts the process: the counter of {event} is on {owner}, to which \
             {device} has no peer access"
        );
    }
    if !is_immediate && !uses_counter(event) {
        keep_ordinary(event.id);
    }
}
