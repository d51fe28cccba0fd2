//! Host waits and queries, with the flushes and the hazards that they have in Intel's driver.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use level_zero_sys::*;
use parking_lot::Mutex;

use super::cache;
use super::event::{self, model};
use super::list::list_model;
use super::ring::{Ring, TaskCountUpdate};
use crate::diagnostic::error::{Error, Result};
use crate::diagnostic::kind::ObjectKind;
use crate::diagnostic::report::warning;
use crate::handle::table::Ref;
use crate::object::event::Event;
use crate::object::list::List;
use crate::product::Profile;
use crate::scheduler;
use crate::scheduler::flags::check_not_lost;
use crate::scheduler::stream::SyncPoint;
use crate::scheduler::wait;

/// The pageable addresses that were staged since the host last waited. A second copy with one of
/// them is not staged (`StagingBufferManager::registerHostPtr`).
pub(super) static STAGED: Mutex<BTreeSet<usize>> = Mutex::new(BTreeSet::new());

fn forget_staged() {
    STAGED.lock().clear();
}

/// Like [`SyncPoint::is_reached`], but first lets the scheduler finish what it is doing. A command
/// may complete together with one that the caller has already seen complete.
pub(super) fn is_reached(point: impl Fn() -> SyncPoint) -> bool {
    point().is_reached() || {
        scheduler::reschedule();
        point().is_reached()
    }
}

/// Waits for `point` for what is left of a `timeout` that began at `start`.
fn wait_on(point: SyncPoint, start: Instant, timeout: u64) -> Result {
    if is_reached(|| point) {
        return check_not_lost();
    }
    let left = match timeout {
        u64::MAX => timeout,
        _ => (Duration::from_nanos(timeout).saturating_sub(start.elapsed())).as_nanos() as u64,
    };
    wait::for_point(point, left)
}

/// The host has seen the event signalled, and may now go on to use the results.
fn note_success(profile: &Profile, function: &str, event: Ref<Event>) {
    event::note_host_access(profile, function, event, true);
    forget_staged();
    let signal = model(event.id).signal;
    signal.inspect(|(it, _)| cache::note_host_saw(it.serial));
}

/// The flush that a host wait for the event adds at the end of its ring, if it adds one.
fn update_for(profile: &Profile, event: Ref<Event>) -> Option<(&'static Ring, TaskCountUpdate)> {
    let adds = profile.host_needs_flush && !profile.counter_events_flush;
    let (_, key) = model(event.id).signal?;
    let ring = Ring::find(key)?;
    (adds && event.is_counter_based()).then(|| (ring, ring.update_at_end()))
}

/// Has the effect on the cache of a host wait for the event.
pub(super) fn flush_for(profile: &Profile, event: Ref<Event>) {
    update_for(profile, event).inspect(|(ring, update)| cache::flush(ring.engine, update.serial));
}

/// `zeEventHostSynchronize` and `zeFenceHostSynchronize`.
pub fn event(profile: &Profile, event: Ref<Event>, timeout: u64) -> Result {
    const FUNCTION: &str = "zeEventHostSynchronize";
    let (start, update) = (Instant::now(), update_for(profile, event));
    event.wait(timeout)?;
    if let Some((ring, update)) = update {
        // Intel's driver waits for its flush with no time limit.
        match wait_on(update.point, start, timeout) {
            Err(error) if error.code == ZE_RESULT_NOT_READY => {
                let (name, event) = (profile.name, event.id);
                warning!(
                    FUNCTION,
                    BlockingQuery,
                    "on {name} this blocks past its timeout: {event} is counter-based, so the \
                     call also waits for all later work on the event's engine"
                );
            }
            outcome => outcome?,
        }
        cache::flush(ring.engine, update.serial);
    }
    note_success(profile, FUNCTION, event);
    Ok(())
}

fn poll(profile: &Profile, function: &str, event: Ref<Event>) -> Result {
    let outcome = event.wait(0);
    let is_unfinished = (outcome.as_ref()).is_err_and(|it| it.code == ZE_RESULT_NOT_READY);
    // Clearing the flag gives a polling loop only one finding.
    if is_unfinished && std::mem::take(&mut model(event.id).query_blocks) {
        let (name, event) = (profile.name, event.id);
        warning!(
            function,
            BlockingQuery,
            "on {name} this blocks for up to 5 s: {event} has timestamps, and its kernel is \
             unfinished"
        );
    }
    outcome
}

/// `zeEventQueryStatus` and `zeFenceQueryStatus`. They flush nothing.
pub fn query(profile: &Profile, event: Ref<Event>) -> Result {
    const FUNCTION: &str = "zeEventQueryStatus";
    if event.id.is(ObjectKind::Event) && check_not_lost().is_err() {
        // Intel's query only reads memory, so it never learns of the loss. Dropped commands count
        // as complete here, so a counter does not show that the event was signalled.
        let is_signalled = model(event.id).is_known_complete || event.point() == SyncPoint::REACHED;
        return is_signalled.then_some(()).ok_or(Error::NOT_READY);
    }
    poll(profile, FUNCTION, event)?;
    note_success(profile, FUNCTION, event);
    Ok(())
}

/// The check of `zeEventQueryKernelTimestamp` that the event is signalled.
pub fn query_timestamps(profile: &Profile, event: Ref<Event>) -> Result {
    const FUNCTION: &str = "zeEventQueryKernelTimestamp";
    poll(profile, FUNCTION, event)?;
    // For a counter-based event it reads the timestamps with no query of the status.
    if !event::uses_counter(event) {
        note_success(profile, FUNCTION, event);
    }
    Ok(())
}

/// `zeCommandListHostSynchronize`.
pub fn list(profile: &Profile, list: Ref<List>, timeout: u64) -> Result {
    let (start, desc) = (Instant::now(), list.desc()?);
    let submitter = desc.immediate(list.id)?;
    let (stream, finished) = (submitter.info.stream, list_model(list.id).appends_finished);
    let update = Ring::of(&desc.target, &submitter).and_then(|ring| {
        let update = ring.update_for(stream, desc.is_in_order, profile.host_needs_flush)?;
        Some((ring, update))
    });
    wait::for_stream(stream, timeout)?;
    if let Some((ring, update)) = update {
        wait_on(update.point, start, timeout)?;
        cache::flush(ring.engine, update.serial);
        cache::note_host_saw(update.serial);
    }
    forget_staged();
    // A wait that succeeds frees the list's fill patterns and printf records, with no lock.
    if list_model(list.id).appends_started != finished {
        let (name, list) = (profile.name, list.id);
        warning!(
            "zeCommandListHostSynchronize",
            WaitDuringAppend,
            "another thread appended to {list} during this call, which on {name} can corrupt the \
             list"
        );
    }
    Ok(())
}
