//! Host waits and queries, with the flushes and the hazards that they have in Intel's driver.

use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use level_zero_sys::*;

use super::ring::{Ring, TaskCountUpdate};
use super::{Profile, cache, copy, event};
use crate::check;
use crate::error::{Error, Result, misuse};
use crate::handle::{Kind, Ref};
use crate::object::event::Event;
use crate::object::list::List;
use crate::schedule::{self, Condition, Point};

/// As [`Point::is_reached`], but also true for a command that completes along with one whose
/// completion the caller has already seen.
pub(super) fn is_reached(point: impl Fn() -> Point) -> bool {
    point().is_reached() || {
        schedule::poke();
        point().is_reached()
    }
}

/// Waits for `point` for what is left of a `timeout` that began at `start`.
fn wait_on(point: Point, start: Instant, timeout: u64) -> Result {
    if is_reached(|| point) {
        return schedule::check_not_lost();
    }
    let left = match timeout {
        u64::MAX => timeout,
        _ => (Duration::from_nanos(timeout).saturating_sub(start.elapsed())).as_nanos() as u64,
    };
    schedule::wait(Condition::Point(point), left)
}

/// The host has seen the event signalled, and may now go on to use the results.
fn note_success(profile: &Profile, function: &str, event: Ref<Event>) {
    event::note_host_access(profile, function, event, true);
    copy::forget_staged();
    let signal = event.profile.lock().signal;
    signal.inspect(|it| cache::note_host_saw(it.serial));
}

/// The flush that a host wait for the event adds at the end of its ring, if it adds one.
fn update_for(profile: &Profile, event: Ref<Event>) -> Option<(&'static Ring, TaskCountUpdate)> {
    let adds = profile.host_needs_flush && !profile.counter_events_flush;
    let ring = event.profile.lock().signal?.ring;
    (adds && event.is_counter_based()).then(|| (ring, ring.update_at_end()))
}

/// Has the effect on the cache of a host wait for the event.
pub(super) fn flush_for(profile: &Profile, event: Ref<Event>) {
    update_for(profile, event).inspect(|(ring, update)| cache::flush(ring, update.serial));
}

/// `zeEventHostSynchronize` and `zeFenceHostSynchronize`.
pub fn event(profile: &Profile, event: Ref<Event>, timeout: u64) -> Result {
    const FUNCTION: &str = "zeEventHostSynchronize";
    let (start, update) = (Instant::now(), update_for(profile, event));
    event.wait(timeout)?;
    if let Some((ring, update)) = update {
        // Intel's driver waits for its flush with no time limit.
        match wait_on(update.point, start, timeout) {
            Err(error) if error.code() == ZE_RESULT_NOT_READY => {
                let (name, event) = (profile.name, event.id);
                let error = misuse!(
                    BlockingQuery,
                    ZE_RESULT_NOT_READY,
                    "on {name} this blocks past its timeout: {event} is counter-based, so the \
                     call also waits for all later work on the event's engine"
                );
                check::warn(FUNCTION, error);
            }
            outcome => outcome?,
        }
        cache::flush(ring, update.serial);
    }
    note_success(profile, FUNCTION, event);
    Ok(())
}

fn poll(profile: &Profile, function: &str, event: Ref<Event>) -> Result {
    let outcome = event.wait(0);
    let is_unfinished = (outcome.as_ref()).is_err_and(|it| it.code() == ZE_RESULT_NOT_READY);
    // Taking the flag makes a polling loop one finding.
    if is_unfinished && std::mem::take(&mut event.profile.lock().query_blocks) {
        let (name, event) = (profile.name, event.id);
        let error = misuse!(
            BlockingQuery,
            ZE_RESULT_NOT_READY,
            "on {name} this blocks for up to 5 s: {event} has timestamps, and its kernel is \
             unfinished"
        );
        check::warn(function, error);
    }
    outcome
}

/// `zeEventQueryStatus` and `zeFenceQueryStatus`. They flush nothing.
pub fn query(profile: &Profile, event: Ref<Event>) -> Result {
    const FUNCTION: &str = "zeEventQueryStatus";
    if event.id.is(Kind::Event) && schedule::check_not_lost().is_err() {
        // The query only reads memory, so it never learns of the loss. The commands that were
        // dropped count as complete here, which makes a counter no evidence.
        let is_signalled =
            event.profile.lock().is_known_complete || event.point() == Point::REACHED;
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
    let (start, setup) = (Instant::now(), list.setup()?);
    let runner = setup.runner(list.id)?;
    let (stream, finished) = (
        runner.route.stream,
        list.profile.appends_finished.load(SeqCst),
    );
    let update = runner.ring.and_then(|ring| {
        let update = ring.update_for(stream, setup.is_in_order, profile.host_needs_flush)?;
        Some((ring, update))
    });
    stream.synchronize(timeout)?;
    if let Some((ring, update)) = update {
        wait_on(update.point, start, timeout)?;
        cache::flush(ring, update.serial);
        cache::note_host_saw(update.serial);
    }
    copy::forget_staged();
    // A wait that succeeds frees the list's fill patterns and printf records, with no lock.
    if list.profile.appends_started.load(SeqCst) != finished {
        let (name, list) = (profile.name, list.id);
        let error = misuse!(
            WaitDuringAppend,
            ZE_RESULT_ERROR_HANDLE_OBJECT_IN_USE,
            "another thread appended to {list} during this call, which on {name} can corrupt the \
             list"
        );
        check::warn("zeCommandListHostSynchronize", error);
    }
    Ok(())
}
