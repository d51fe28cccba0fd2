//! Events: the command that each belongs to, and its status and profiling times.
//!
//! An event retains neither its queue nor the resources of its command. The queue keeps those in a
//! `CommandData`, so a chain of dependent events never keeps old commands alive. Waiting for an
//! event retires commands of its queue, so the waits are in `queue/wait.rs`.

pub(crate) mod cache;
mod external;
pub(crate) mod kind;
mod reusable;
pub(crate) mod timing;

use std::sync::OnceLock;
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::time::Duration;

use once_cell::race::OnceBox;
use parking_lot::Mutex;
use zepi_handles::{Completion, ObjectId, Ref, object};
use zepi_loader::{EventHandle, Native};

use self::cache::{PooledEvent, StreamInfo};
use self::external::ExternalEvent;
use self::kind::CommandKind;
use self::timing::Times;
use crate::context::Context;
use crate::error::{Error, Result};
use crate::native_handle_map::NativeHandleMap;
use crate::reused_vec::ReusedVec;

/// The events that a command waits for.
pub type Waits = ReusedVec<Ref<Event>>;

reused_vec_item!(Ref<Event>);

const PENDING: u8 = 0;
const COMPLETE: u8 = 1;
const LOST: u8 = 2;

pub struct Event {
    pub(crate) origin: Origin,
    kind: CommandKind,
    /// Few events get a callback, so the list is allocated on demand.
    pub(crate) callbacks: OnceBox<Callbacks>,
}

object!(Event, "event");

#[derive(Default)]
pub(crate) struct Callbacks {
    /// These never block, so any thread that sees the event complete runs them.
    pub internal: Completion<Result<()>>,
    /// These may block. They run on a thread that waits for this event, or on one of their own.
    pub of_caller: Completion<Result<()>>,
}

static NATIVE_HANDLES: NativeHandleMap<Event> = NativeHandleMap::new();

pub(crate) enum Origin {
    /// A command that was appended to a command list.
    Command(CommandInfo),
    /// A command that has to wait on the host before it can be appended.
    Deferred(Box<DeferredEvent>),
    External(Box<ExternalEvent<Ref<Event>>>),
    /// A command that went into a graph. Only later commands of that capture can wait for it.
    Captured(Box<CapturedEvent>),
    Reusable(Box<ReusableEvent>),
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Ipc {
    No,
    Created,
    Opened,
}

pub(crate) struct ReusableEvent {
    latest: Mutex<Ref<Event>>,
    ipc: Ipc,
    pub is_profiled: bool,
    pub context: Ref<Context>,
}

pub(crate) struct CapturedEvent {
    pub graph: ObjectId,
    pub queue: ObjectId,
    pub context: Ref<Context>,
}

pub(crate) struct CommandInfo {
    pub signal: PooledEvent,
    /// The command's number in its stream.
    pub serial: u64,
    /// This is `PENDING` until the queue retires the command, and then `COMPLETE` or `LOST`.
    outcome: AtomicU8,
    /// Whether the command was recorded in a regular list, which may not have been executed yet.
    pub is_batched: bool,
    /// Its completion says nothing of the earlier commands of its stream.
    pub is_unordered: bool,
    /// For a command of several operations, a marker that precedes them. The marker's end time is
    /// the command's start time.
    pub start_marker: Option<Ref<Event>>,
}

impl CommandInfo {
    #[inline(always)]
    pub fn new(signal: PooledEvent, serial: u64, is_batched: bool) -> Self {
        Self {
            signal,
            serial,
            outcome: AtomicU8::new(PENDING),
            is_batched,
            is_unordered: false,
            start_marker: None,
        }
    }

    #[inline]
    pub fn stream(&self) -> &StreamInfo {
        self.signal.stream()
    }

    #[inline]
    pub fn retire(&self, device_was_lost: bool) {
        let outcome = if device_was_lost { LOST } else { COMPLETE };
        self.outcome.store(outcome, Release);
    }
}

/// Identifies a deferred command: its queue, and its number among that queue's deferred commands.
pub(crate) type DeferredId = (ObjectId, u64);

pub(crate) struct DeferredEvent {
    pub id: DeferredId,
    /// The event that the command got when it was appended, or the reason why it never will be.
    pub appended: OnceLock<Result<Ref<Event>>>,
    /// Deferred commands that cannot be appended before this one.
    pub dependents: Mutex<Vec<DeferredId>>,
    /// Whether the command depends on a user or imported event, directly or through other deferred
    /// commands.
    pub is_blocked_on_user_event: bool,
    /// The time of submission in nanoseconds of the device's clock, if the command is profiled.
    pub submit_time: Option<u64>,
    pub context: Ref<Context>,
}

#[cold]
fn outside_capture() -> Error {
    error!(
        CapturedEvent,
        "the event's command was captured into a graph, so only that capture can wait for it"
    )
}

fn no_profiling() -> Error {
    error!(
        NoProfilingInfo,
        "the event is not from a queue with profiling"
    )
}

impl Event {
    #[inline(always)]
    pub(crate) fn new(origin: Origin, kind: CommandKind) -> Self {
        Self {
            origin,
            kind,
            callbacks: OnceBox::new(),
        }
    }

    /// Creates an event that the host signals. It starts complete.
    pub fn new_user_event(context: &Ref<Context>) -> Result<Ref<Self>> {
        let origin = Origin::External(Box::new(ExternalEvent::new(context)?));
        Ok(Ref::new(Self::new(origin, CommandKind::User)))
    }

    pub fn import(context: &Ref<Context>, native: Native<zepi_loader::Event>) -> Ref<Self> {
        let queue = (NATIVE_HANDLES.find(native.handle())).and_then(|ours| ours.queue_id());
        let origin = Origin::External(Box::new(ExternalEvent::import(context, native, queue)));
        Ref::new(Self::new(origin, CommandKind::User))
    }

    /// Returns the native handle, and remembers it so that an import of it knows its queue.
    pub(crate) fn mark_exported(this: &Ref<Self>) -> usize {
        NATIVE_HANDLES.insert(this.raw().native(), this)
    }

    #[inline]
    pub fn context(&self) -> &Ref<Context> {
        match &self.origin {
            Origin::Command(command) => &command.stream().context,
            Origin::Deferred(deferred) => &deferred.context,
            Origin::External(external) => &external.context,
            Origin::Captured(captured) => &captured.context,
            Origin::Reusable(reusable) => &reusable.context,
        }
    }

    pub fn kind(&self) -> CommandKind {
        self.kind
    }

    #[inline]
    pub(crate) fn queue_id(&self) -> Option<ObjectId> {
        match &self.origin {
            Origin::Command(command) => Some(command.stream().id.queue),
            Origin::Deferred(deferred) => Some(deferred.id.0),
            Origin::External(external) => external.queue,
            Origin::Captured(captured) => Some(captured.queue),
            Origin::Reusable(_) => None,
        }
    }

    /// Returns the event that has a Level Zero event: this one, or the one that a deferred command
    /// got when it was appended. Returns `None` while the command is deferred.
    #[inline]
    pub(crate) fn resolve(this: &Ref<Self>) -> Result<Option<&Ref<Self>>> {
        match &this.origin {
            Origin::Command(_) | Origin::External(_) => Ok(Some(this)),
            Origin::Deferred(deferred) => {
                let appended = deferred.appended.get().map(Result::as_ref);
                appended.transpose().map_err(Clone::clone)
            }
            Origin::Captured(_) => Err(outside_capture()),
            Origin::Reusable(_) => unreachable!("`Event::latest` has replaced it"),
        }
    }

    /// Returns `None` for an external event, and for a command that was not appended.
    #[inline]
    pub(crate) fn command(&self) -> Option<&CommandInfo> {
        match &self.origin {
            Origin::Command(command) => Some(command),
            Origin::Deferred(deferred) => deferred.appended.get()?.as_ref().ok()?.command(),
            _ => None,
        }
    }

    /// Whether this is the event that an IPC event stands for.
    pub(crate) fn is_shared_with_processes(&self) -> bool {
        matches!(&self.origin, Origin::External(it) if it.ipc_signaller.is_some())
    }

    pub(crate) fn note_signaller(&self, signal: Ref<Self>) {
        if let Origin::External(external) = &self.origin
            && let Some(signaller) = &external.ipc_signaller
        {
            let _dropped_after_unlocking = signaller.lock().replace(signal);
        }
    }

    /// # Panics
    /// If the event is that of a deferred command. See [`Self::resolve`].
    #[inline]
    pub(crate) fn raw(&self) -> &zepi_loader::Event {
        match &self.origin {
            Origin::Command(command) => &command.signal,
            Origin::External(external) => external.raw(),
            _ => unreachable!("the event has no Level Zero event"),
        }
    }

    #[inline]
    pub(crate) fn raw_handle(&self) -> EventHandle {
        self.raw().handle()
    }

    /// Whether the event's command is known to have completed. This does not call the driver.
    #[inline]
    pub(crate) fn has_retired(&self) -> bool {
        (self.command()).is_some_and(|command| command.outcome.load(Acquire) == COMPLETE)
    }

    /// Whether this event may stay unsignalled until the program itself signals a user or imported
    /// event.
    pub fn is_blocked_on_user_event(&self) -> bool {
        match &self.origin {
            Origin::Command(_) => false,
            Origin::Deferred(it) => it.is_blocked_on_user_event && it.appended.get().is_none(),
            _ => true,
        }
    }

    /// Asks the driver whether the event is signalled, and waits up to `timeout` for that. This
    /// retires nothing and runs no callback. It returns false at once for a deferred command.
    #[inline]
    pub(crate) fn synchronize(this: &Ref<Self>, timeout: Duration) -> Result<bool> {
        match Self::resolve(this)?.map(|event| &event.origin) {
            Some(Origin::Command(command)) => {
                let signalled = command.signal.synchronize(timeout)?;
                ensure!(
                    command.outcome.load(Acquire) != LOST,
                    DeviceLost,
                    "the device was lost before the command ended"
                );
                Ok(signalled)
            }
            Some(Origin::External(external)) => {
                external.synchronize(timeout, this.external_count() == 0)
            }
            _ => Ok(false),
        }
    }

    /// When the command was enqueued, in nanoseconds of its device's clock.
    pub fn submit_time(&self) -> Result<u64> {
        let time = match &self.origin {
            Origin::Command(command) => (command.signal.timing())
                .and_then(|timing| timing.submit_time())
                .map(|ticks| command.stream().device.clock.nanoseconds(ticks)),
            Origin::Deferred(deferred) => deferred.submit_time,
            _ => None,
        };
        time.ok_or_else(no_profiling)
    }

    /// The times of a command that has completed, also if it was timed only for the trace.
    pub(crate) fn measured_times(&self) -> Result<Times> {
        let command = self.command().ok_or_else(no_profiling)?;
        let timing = command.signal.timing().ok_or_else(no_profiling)?;
        let mut times = timing.times(command.stream().device.clock, command.signal.timestamps()?);
        if let Some(marker) = &command.start_marker {
            times.start = marker.measured_times()?.end.min(times.end);
        }
        Ok(times)
    }
}
