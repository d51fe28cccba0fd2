//! Decides when each command runs.
//!
//! Every immediate list and command queue is a [`Stream`]. The command at the head of a stream is
//! ready once the events that it waits for are signalled. Ready work goes to a pool of worker
//! threads or, on a GPU, straight into a queue of the device. A stream that is blocked costs no
//! thread, and delays no other stream unless a profile puts both in one ring. One lock guards all
//! of this.
//!
//! Under a `ZEPI_SCHEDULE` other than `eager`, ready work is delayed until it is *demanded*: by a
//! host thread that waits for it, by another demanded command, at random, or because of its age.

mod async_submission;
pub mod command;
pub mod event;
pub mod flags;
pub mod lifetime;
mod pending;
mod policy;
pub mod replay;
mod spin;
mod state;
pub mod stream;
mod threads;
pub mod wait;

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

use self::command::{Action, Command, Pending};
use self::event::{EventState, Wait};
use self::flags::{SchedulerFlags, check_not_lost};
use self::state::{FINISHED, State};
use self::stream::{Stream, StreamInfo, SyncPoint};
use self::threads::{SCHEDULER, with_state};
use crate::backend::host;
use crate::config::Schedule;
use crate::diagnostic::error::Result;
use crate::diagnostic::history::Appended;
use crate::fault;
use crate::handle::id::Id;
use crate::handle::table::Ref;

/// At exit, the work is given up when no command has completed for this long.
const EXIT_TIMEOUT: Duration = Duration::from_secs(20);

/// Call before any submission.
pub fn set_schedule(schedule: Schedule, max_delay: Duration) {
    let mut scheduler = SCHEDULER.lock();
    (scheduler.state.policy, scheduler.max_delay) = (schedule.into(), max_delay);
    flags::set(SchedulerFlags::DELAYS, !scheduler.state.policy.is_eager());
}

/// From now on, every command is queued and runs by itself, so that checks see each one.
pub fn observe_every_command() {
    flags::set(SchedulerFlags::OBSERVED, true);
}

/// Completes a command at once if it takes no time and could start now. Returns whether it did.
///
/// This takes no lock, so that threads which submit to the `null` driver do not slow each other.
pub fn complete_inline(stream: Stream, command: &Command) -> bool {
    let takes_no_time = match command.action() {
        Action::Nothing | Action::SkippedLaunch | Action::ResetEvent(_) => true,
        action @ Action::Run(_) => !action.takes_time(),
        Action::WriteClock(_) | Action::WriteTimestamps(_) => false,
    };
    let is_ready = stream.is_idle() && command.waits.iter().all(Wait::is_complete);
    if !(takes_no_time && is_ready && flags::get().is_empty()) {
        return false;
    }
    if let Action::ResetEvent(event) = command.action() {
        event.set(SyncPoint::NEVER);
    }
    command.signal.inspect(|event| signal_event(*event));
    true
}

/// Adds commands to a stream, with no other thread's commands in between.
pub fn submit(info: StreamInfo, commands: impl IntoIterator<Item = Pending>) -> Result {
    let mut scheduler = SCHEDULER.lock();
    check_not_lost()?;
    scheduler.state.submit(info, commands);
    if fault::is_last_submission() {
        scheduler.state.lose_device();
    }
    scheduler.start_timer();
    scheduler.wake_threads();
    Ok(())
}

/// Signals an event from outside the scheduler's lock.
pub fn signal_event(event: Ref<EventState>) {
    if event.is_timed() {
        event.set_times([host::now(); 2]);
    }
    // A waiter announces itself and then reads the event, so one of the two sees the other.
    event.set(SyncPoint::REACHED);
    // Those who wait for a counter-based event have captured an earlier value.
    if !event.is_counter_based() && (event.id.is_retained() || event.has_waiters()) {
        reschedule();
    }
}

/// Looks again at every stream and thread that waits.
pub fn reschedule() {
    with_state(State::reschedule);
}

pub fn set_paused(is_paused: bool) {
    with_state(|state| {
        flags::set(SchedulerFlags::PAUSED, is_paused);
        state.reschedule();
    });
}

pub fn lose_device() {
    with_state(State::lose_device);
}

/// The commands that workers are running, for the report of a memory fault.
pub fn running_commands() -> Vec<Arc<Appended>> {
    // A command that writes timestamps runs under the lock, and may be the one that faulted.
    let scheduler = SCHEDULER.try_lock_for(Duration::from_secs(1));
    scheduler.map_or_else(Vec::new, |it| it.state.running_commands())
}

/// The end of the work submitted so far on each busy stream for which `filter` is true.
pub fn stream_ends(filter: impl Fn(&StreamInfo) -> bool) -> Vec<SyncPoint> {
    SCHEDULER.lock().state.ends(filter)
}

/// Calls `act` while no command of `context` runs. Waits only for commands that have started.
pub fn quiesce<T>(context: Id, act: impl FnOnce() -> T) -> T {
    static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
    let (_guard, mut scheduler) = (ONE_AT_A_TIME.lock(), SCHEDULER.lock());
    flags::set(SchedulerFlags::QUIESCING, true);
    FINISHED.wait_while(&mut scheduler, |it| it.state.is_running_in(context));
    drop(scheduler);
    let value = act();
    flags::set(SchedulerFlags::QUIESCING, false);
    reschedule();
    value
}

/// Runs all work that can run. If a command seems not to end, this drops the rest and returns why.
/// The device then counts as lost.
pub fn drain_at_exit() -> Result<(), String> {
    let Some(mut scheduler) = SCHEDULER.try_lock_for(EXIT_TIMEOUT) else {
        return Ok(());
    };
    scheduler.state.stop_delaying();
    scheduler.wake_threads();
    while scheduler.state.running + scheduler.state.ready_count() > 0 {
        if FINISHED.wait_for(&mut scheduler, EXIT_TIMEOUT).timed_out() {
            scheduler.state.lose_device();
            return Err(format!(
                "unfinished work was dropped at exit, because no command completed within {EXIT_TIMEOUT:?}"
            ));
        }
    }
    Ok(())
}
