//! Records commands and memory use for `zepi run --trace`. The crate `zepi-trace` writes the file.
//!
//! Invariant: tracing retires no command and runs no callback. It drops its reference to a retired
//! event before the call that retired it returns, so objects are destroyed when they otherwise
//! would be.

mod clock_sync;
pub(crate) mod graph;
pub(crate) mod label;
mod memory;
mod tracks;

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, Once, OnceLock};
use std::time::Duration;

use parking_lot::{Mutex, ReentrantMutex};
use zepi_handles::Ref;
use zepi_loader::Loader;
use zepi_trace::{Recorder, now, recorder};

use self::memory::Counters;
use crate::error::Result;
use crate::event::{Event, Origin};
use crate::fork::is_forked;
use crate::queue::Queue;
use crate::trace::clock_sync::Clocks;
use crate::trace::graph::GraphTimes;
use crate::trace::label::Label;
use crate::trace::tracks::{TracedCommand, Tracks};

struct Trace {
    /// The commands that are not recorded yet, by queue handle and stream number, in the order in
    /// which they run. A queue's deferred commands have no stream yet, and are in the order in
    /// which they were enqueued.
    streams: BTreeMap<(usize, Option<u32>), VecDeque<TracedCommand>>,
    tracks: Tracks,
    clocks: Clocks,
    counters: Counters,
    /// Whether the trace's own thread may call drivers. This is true from the first command until
    /// exit.
    polled: bool,
}

static TRACE: Mutex<Trace> = Mutex::new(Trace {
    streams: BTreeMap::new(),
    tracks: Tracks::new(),
    clocks: Clocks::new(),
    counters: Counters::new(),
    polled: false,
});

/// Runs when the first command is traced.
static FIRST_COMMAND: Once = Once::new();

/// The trace's thread holds this while it may call drivers. It is reentrant, because a context's
/// deleter may call `exit` on that thread.
static POLLING: ReentrantMutex<()> = ReentrantMutex::new(());

/// Records the completed commands at the start of each stream, and the memory counters.
fn collect(recorder: &Recorder, has_completed: impl Fn(&Ref<Event>) -> Result<bool>) {
    let memory = Counters::read();
    // A context's deleter may call zepi again, so no context may be destroyed under the lock.
    let mut contexts = Vec::new();
    let mut trace = TRACE.lock();
    let Trace {
        streams, clocks, ..
    } = &mut *trace;
    streams.retain(|_, commands| {
        while let Some(command) = commands.front() {
            match has_completed(&command.event) {
                Ok(false) => return true,
                Ok(true) => command.record(recorder, clocks),
                // The command's device is lost, so it will never complete.
                Err(_) => {}
            }
            if contexts.last() != Some(command.event.context()) {
                contexts.push(command.event.context().clone());
            }
            commands.pop_front();
        }
        false
    });
    trace.counters.record(recorder, memory);
    drop(trace);
    drop(contexts);
}

/// Releases the events that wait to be recorded. Call this once recording has stopped, for example
/// because the file has reached its limit.
fn discard_commands() {
    let streams = std::mem::take(&mut TRACE.lock().streams);
    drop(streams);
}

fn ask_drivers() {
    let Some(recorder) = recorder() else {
        return discard_commands();
    };
    collect(recorder, |event| {
        Ok(event.has_retired() || Event::synchronize(event, Duration::ZERO)?)
    });
}

/// Starts the trace, if one is asked for. Returns whether one is being written.
pub fn start() -> bool {
    zepi_trace::start(|| {
        let _polling = POLLING.lock();
        if TRACE.lock().polled {
            ask_drivers();
        }
    });
    recorder().is_some()
}

/// Call this at the end of an entry point. It records the retired commands and the memory counters.
pub fn after_call() {
    if let Some(recorder) = recorder() {
        collect(recorder, |event| Ok(event.has_retired()));
        recorder.write_if_due();
    }
    if recorder().is_none() && FIRST_COMMAND.is_completed() && !is_forked() {
        discard_commands();
    }
}

/// Waits until the trace's thread has finished its present poll, in which it may destroy objects.
pub(crate) fn wait_for_poll() {
    drop(POLLING.lock());
}

extern "C" fn at_exit() {
    if !is_forked() {
        let _polling = POLLING.lock();
        TRACE.lock().polled = false;
        ask_drivers();
    }
}

/// A command that is about to be submitted.
pub(crate) struct Traced {
    recorder: &'static Recorder,
    label: Label,
    submitted: u64,
    commands: Option<Arc<OnceLock<GraphTimes>>>,
}

impl Traced {
    /// For a run of a command buffer, whose encoding sets `commands`.
    pub fn with_commands(self, commands: Option<Arc<OnceLock<GraphTimes>>>) -> Self {
        Self { commands, ..self }
    }
}

/// Call this just before a command is submitted. Returns `None` if it does not go into the trace.
#[cold]
pub(crate) fn begin(label: Option<Label>) -> Option<Traced> {
    let (recorder, label) = (recorder()?, label?);
    FIRST_COMMAND.call_once(|| {
        if let Ok(loader) = Loader::open() {
            TRACE.lock().polled = true;
            loader.at_exit(at_exit);
        }
    });
    let submitted = now();
    Some(Traced {
        recorder,
        label,
        submitted,
        commands: None,
    })
}

/// Tracks a submitted command until its `event` has completed. The caller may hold any lock.
#[cold]
pub(crate) fn follow(queue: &Ref<Queue>, traced: Traced, event: &Ref<Event>) {
    let (stream, serial) = match &event.origin {
        Origin::Command(command) => (Some(command.stream().id.number), command.serial),
        Origin::Deferred(deferred) => (None, deferred.id.1),
        Origin::External(_) | Origin::Captured(_) | Origin::Reusable(_) => return,
    };
    let flow = traced.recorder.submitted(traced.submitted);
    let mut trace = TRACE.lock();
    let command = TracedCommand {
        event: event.clone(),
        serial,
        label: traced.label,
        submitted: traced.submitted,
        commands: traced.commands,
        flow,
        track: trace.tracks.of(queue),
    };
    let commands = trace.streams.entry((queue.handle(), stream)).or_default();
    // Threads that share a queue may get here in a different order than they submitted their
    // commands.
    let earlier = commands.iter().rposition(|it| it.serial < serial);
    commands.insert(earlier.map_or(0, |index| index + 1), command);
}
