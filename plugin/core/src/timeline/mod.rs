//! The device's side of a trace: commands from their submission to their end, and live memory.
//!
//! It only looks on. It retires nothing and runs no event's callback. An event that has retired is
//! let go before the call that retired it returns, so objects die about when they would without it.

mod label;
mod memory;
mod placing;

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, Once};
use std::time::Duration;

use parking_lot::{Mutex, ReentrantMutex};
use zepi_handles::Ref;
use zepi_loader::Loader;
use zepi_trace::{Arrow, Recorder, now, recorder};

pub(crate) use self::label::{Details, Label};
use self::memory::Counters;
pub(crate) use self::memory::count_own_bytes;
use self::placing::{Clocks, Track, Tracks};
use crate::event::Origin;
use crate::lifecycle::is_forked;
use crate::{Event, Queue, Result};

/// A command whose end has not been seen.
struct Unfinished {
    event: Ref<Event>,
    serial: u64,
    label: Label,
    submitted: u64,
    arrow: Arrow,
    track: Arc<Mutex<Track>>,
}

struct Timeline {
    /// By queue and stream, each in the order in which it runs. A queue's deferred commands have no
    /// stream yet, and are in the order in which they were enqueued.
    lanes: BTreeMap<(usize, Option<u32>), VecDeque<Unfinished>>,
    tracks: Tracks,
    clocks: Clocks,
    counters: Counters,
    /// From the first command until exit, the trace's own thread may call drivers.
    polled: bool,
}

static TIMELINE: Mutex<Timeline> = Mutex::new(Timeline {
    lanes: BTreeMap::new(),
    tracks: Tracks::new(),
    clocks: Clocks::new(),
    counters: Counters::new(),
    polled: false,
});

/// Held by the trace's own thread while it may call drivers. A deleter may exit on that thread.
static POLLING: ReentrantMutex<()> = ReentrantMutex::new(());

/// Records the commands whose events `is_over` picks, as far as each lane has got, and memory.
fn collect(recorder: &Recorder, is_over: impl Fn(&Ref<Event>) -> Result<bool>) {
    let memory = Counters::read();
    // A context's deleter may call back in, so none may end under the lock.
    let mut contexts = Vec::new();
    let mut timeline = TIMELINE.lock();
    let Timeline { lanes, clocks, .. } = &mut *timeline;
    lanes.retain(|_, commands| {
        while let Some(command) = commands.front() {
            match is_over(&command.event) {
                Ok(false) => return true,
                Ok(true) => clocks.place(recorder, command),
                // Its device is lost, so it never ends.
                Err(_) => {}
            }
            if contexts.last() != Some(command.event.context()) {
                contexts.push(command.event.context().clone());
            }
            commands.pop_front();
        }
        false
    });
    timeline.counters.record(recorder, memory);
    drop(timeline);
    drop(contexts);
}

fn ask_drivers() {
    let Some(recorder) = recorder() else {
        // The trace has ended early.
        let lanes = std::mem::take(&mut TIMELINE.lock().lanes);
        return drop(lanes);
    };
    collect(recorder, |event| {
        Ok(event.has_retired() || Event::synchronize(event, Duration::ZERO)?)
    });
}

/// Starts the trace, if one is asked for. Says whether one is being written.
pub fn start() -> bool {
    zepi_trace::start(|| {
        let _polling = POLLING.lock();
        if TIMELINE.lock().polled {
            ask_drivers();
        }
    });
    recorder().is_some()
}

/// Records what the call that is returning has seen end, and how it has changed memory.
pub fn after_call() {
    if let Some(recorder) = recorder() {
        collect(recorder, |event| Ok(event.has_retired()));
    }
}

/// Waits until the trace's own thread is not in the middle of letting go of an object.
pub(crate) fn let_poll_end() {
    drop(POLLING.lock());
}

extern "C" fn at_exit() {
    if !is_forked() {
        let _polling = POLLING.lock();
        TIMELINE.lock().polled = false;
        ask_drivers();
    }
}

/// A command that is about to be submitted.
pub(crate) struct Traced {
    recorder: &'static Recorder,
    label: Label,
    submitted: u64,
}

/// Call this just before a command is submitted. Returns `None` if it does not go into the trace.
#[cold]
pub(crate) fn begin(label: Option<Label>) -> Option<Traced> {
    let (recorder, label) = (recorder()?, label?);
    static EXIT: Once = Once::new();
    EXIT.call_once(|| {
        if let Ok(loader) = Loader::open() {
            TIMELINE.lock().polled = true;
            loader.at_exit(at_exit);
        }
    });
    let submitted = now();
    Some(Traced {
        recorder,
        label,
        submitted,
    })
}

/// Follows a submitted command until its `event` has completed. The caller may hold any lock.
#[cold]
pub(crate) fn follow(queue: &Ref<Queue>, traced: Traced, event: &Ref<Event>) {
    let (stream, serial) = match &event.origin {
        Origin::Command(command) => (Some(command.stream().id.number), command.serial),
        Origin::Deferred(deferred) => (None, deferred.id.1),
        Origin::External(_) => return,
    };
    let arrow = traced.recorder.submitted(traced.submitted);
    let mut timeline = TIMELINE.lock();
    let command = Unfinished {
        event: event.clone(),
        serial,
        label: traced.label,
        submitted: traced.submitted,
        arrow,
        track: timeline.tracks.of(queue),
    };
    let commands = timeline.lanes.entry((queue.handle(), stream)).or_default();
    // Threads that share a queue can get here in another order than that of their commands.
    let earlier = commands.iter().rposition(|it| it.serial < serial);
    commands.insert(earlier.map_or(0, |index| index + 1), command);
}
