//! Events: of commands, of the host, and from outside.

mod callbacks;
mod gates;
mod signals;

use std::sync::Arc;
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::{Acquire, Release};

use parking_lot::Mutex;

use zepi_handles::{Counted, Ref, Weak, object};
use zepi_loader::{EventKind, Native};

use self::callbacks::Callbacks;
pub(crate) use self::gates::{Gate, Gates, Opener};
use self::signals::Recycler;
pub(crate) use self::signals::{Signal, SignalPool, SignalSupply};
use crate::clock::Clock;
use crate::exported::Exported;
use crate::queue::Position;
use crate::scratch::Scratch;
use crate::{CommandKind, Context, Device, Kind, Queue, Result, reaper};

/// The events that a command waits for.
pub type Waits = Scratch<Ref<Event>>;

const PENDING: u8 = 0;
const COMPLETE: u8 = 1;
const LOST: u8 = 2;

pub struct Event {
    signal: Signal,
    origin: Origin,
    kind: CommandKind,
    /// Callers may ask for its times. Under tracing, others have times too.
    profiled: bool,
    /// Moves on from `PENDING` when the command retires. Other events can be reset, so theirs stays.
    outcome: AtomicU8,
    callbacks: Callbacks,
}

object!(Event, "event", Event::last_release);

static EXPORTED: Exported<Event> = Exported::new();

enum Origin {
    Command(Source),
    /// The host signals it, or whoever made it does.
    Outside {
        gate: Mutex<Arc<Gate>>,
        native: Option<Native>,
        /// Known if it is the native handle of one of our commands.
        queue: Option<Weak<Queue>>,
    },
}

/// The command behind an event.
pub(crate) struct Source {
    /// Weak, since the queue holds the event. A queue outlives its unfinished commands.
    pub queue: Weak<Queue>,
    pub position: Position,
    pub gates: Gates,
    pub timing: Option<Timing>,
}

pub(crate) struct Timing {
    clock: &'static Clock,
    submitted: u64,
    /// The signal of the first operation, if the command has several.
    pub first: Option<Box<Signal>>,
}

impl Timing {
    #[inline]
    pub fn new(device: &Device, submitted: u64) -> Self {
        Self {
            clock: device.clock,
            submitted,
            first: None,
        }
    }
}

/// When a command ran, in nanoseconds of its device's clock.
#[derive(Debug, Clone, Copy)]
pub struct Times {
    pub start: u64,
    pub end: u64,
}

impl Event {
    #[inline(always)]
    fn value(signal: Signal, origin: Origin, kind: CommandKind) -> Self {
        Self {
            signal,
            origin,
            kind,
            profiled: false,
            outcome: AtomicU8::new(PENDING),
            callbacks: Callbacks::default(),
        }
    }

    fn outside(signal: Signal, native: Option<Native>) -> Ref<Self> {
        let ours = native.and_then(|native| EXPORTED.find(native.handle()));
        let queue = ours.and_then(|event| Some(event.source()?.queue));
        Ref::new(Self::value(
            signal,
            Origin::Outside {
                gate: Mutex::default(),
                native,
                queue,
            },
            CommandKind::User,
        ))
    }

    /// One hold for the queue, and one for the submitter.
    #[inline(always)]
    pub(crate) fn of_command(
        signal: Signal,
        source: Source,
        kind: CommandKind,
        profiled: bool,
    ) -> (Ref<Self>, Ref<Self>) {
        Ref::new_pair(|| Self {
            profiled,
            ..Self::value(signal, Origin::Command(source), kind)
        })
    }

    /// One hold for the queue, and a count for a caller that `wants` it.
    #[inline(always)]
    pub(crate) fn of_express(
        signal: Signal,
        source: Source,
        kind: CommandKind,
        wants: bool,
    ) -> (Ref<Self>, Option<Counted<Self>>) {
        let profiled = source.timing.is_some();
        Ref::new_counted(
            || Self {
                profiled,
                ..Self::value(signal, Origin::Command(source), kind)
            },
            wants,
        )
    }

    /// Drops `events`, and recycles together the signals of those that end here.
    #[inline]
    pub(crate) fn drop_all(events: impl Iterator<Item = Ref<Self>>) {
        let mut recycler = Recycler::default();
        Ref::drop_all(events, |event| {
            recycler.add(&mut event.signal);
            let Self {
                signal: _,
                origin,
                kind: _,
                profiled: _,
                outcome: _,
                callbacks,
            } = event;
            let bare = matches!(origin, Origin::Command(Source { queue: _, position: _, gates, timing: None }) if gates.is_none());
            !(bare && callbacks.is_none())
        });
    }

    /// An event that the host sets. It starts complete.
    pub fn of_host(context: &Ref<Context>) -> Result<Ref<Self>> {
        let signal = SignalSupply::new(context, EventKind::default()).take()?;
        signal.signal()?;
        Ok(Self::outside(signal, None))
    }

    pub fn import(context: &Ref<Context>, native: Native) -> Ref<Self> {
        Self::outside(Signal::import(context, native), Some(native))
    }

    /// An event of `context` that follows `foreign`, since a list can wait only in its own context.
    pub(crate) fn bridge(context: &Ref<Context>, foreign: &Ref<Self>) -> Result<Ref<Self>> {
        let bridge = Self::of_host(context)?;
        Self::set_complete(&bridge, false)?;
        let held = bridge.clone();
        Self::on_complete(foreign, move |_| {
            crate::error::report(Self::set_complete(&held, true))
        })?;
        Ok(bridge)
    }

    pub fn context(&self) -> &Ref<Context> {
        self.signal.context()
    }

    pub fn kind(&self) -> CommandKind {
        self.kind
    }

    /// As [`Self::native`], and an import of the handle will know its queue.
    pub fn export(this: &Ref<Self>) -> usize {
        EXPORTED.note(this.native(), this)
    }

    pub fn native(&self) -> usize {
        self.signal.native()
    }

    pub(crate) fn raw(&self) -> &zepi_loader::Event {
        &self.signal
    }

    #[inline]
    pub(crate) fn source(&self) -> Option<&Source> {
        match &self.origin {
            Origin::Command(source) => Some(source),
            Origin::Outside { .. } => None,
        }
    }

    #[inline]
    pub(crate) fn is_on_lane(&self, queue: &Ref<Queue>, lane: usize) -> bool {
        (self.source()).is_some_and(|source| source.queue.is(queue) && source.position.lane == lane)
    }

    /// The command's queue, while that lives.
    pub fn queue(&self) -> Option<Ref<Queue>> {
        match &self.origin {
            Origin::Command(source) => source.queue.upgrade(),
            Origin::Outside { queue, .. } => queue.as_ref()?.upgrade(),
        }
    }

    /// Whether the command is known to be over, without asking the driver.
    #[inline]
    pub(crate) fn has_retired(&self) -> bool {
        self.outcome.load(Acquire) == COMPLETE
    }

    #[inline]
    pub(crate) fn retire(&self, lost: bool) {
        self.outcome
            .store(if lost { LOST } else { COMPLETE }, Release);
    }

    /// Whether it is from outside, or its command stands behind such an event that is unsignalled.
    #[inline]
    pub(crate) fn may_be_gated(&self) -> bool {
        self.source().is_none_or(|source| !source.gates.all_open())
    }

    /// For an event from outside that is not signalled: what work behind it is waiting at.
    pub(crate) fn closed_gate(&self) -> Result<Option<Arc<Gate>>> {
        let Origin::Outside { gate, .. } = &self.origin else {
            return Ok(None);
        };
        let mut gate = gate.lock();
        if self.signal.is_signalled()? {
            gate.open();
            return Ok(None);
        }
        if gate.is_open() {
            *gate = Arc::default();
        }
        Ok(Some(gate.clone()))
    }

    /// The gate that [`Self::closed_gate`] last gave.
    pub(crate) fn gate(&self) -> Option<Arc<Gate>> {
        match &self.origin {
            Origin::Outside { gate, .. } => Some(gate.lock().clone()),
            Origin::Command(_) => None,
        }
    }

    /// Acts on what the driver said of the event: retires its command, and runs its callbacks.
    fn conclude(this: &Ref<Self>, answer: Result<bool>) -> Result<bool> {
        let queue = (!matches!(answer, Ok(false)) || this.outcome.load(Acquire) == LOST)
            .then(|| this.queue());
        Self::conclude_on(this, queue.flatten().as_ref(), answer)
    }

    #[inline(always)]
    fn conclude_on(
        this: &Ref<Self>,
        queue: Option<&Ref<Queue>>,
        answer: Result<bool>,
    ) -> Result<bool> {
        let answer = match answer {
            Ok(_) if this.outcome.load(Acquire) == LOST => Err(error!(
                DeviceLost,
                "the device was lost before the command ended"
            )),
            other => other,
        };
        let lost = answer
            .as_ref()
            .err()
            .filter(|error| error.kind() == Kind::DeviceLost);
        if lost.is_none() && !matches!(answer, Ok(true)) {
            return answer;
        }
        match &this.origin {
            Origin::Command(source) => match (queue, lost) {
                (Some(queue), Some(cause)) => Queue::lose(queue, cause),
                (Some(queue), None) => Queue::retire_through(queue, source.position),
                (None, _) => {}
            },
            Origin::Outside { gate, .. } => gate.lock().open(),
        }
        this.callbacks
            .run(this, &answer.as_ref().map(drop).map_err(Clone::clone));
        answer
    }

    pub fn is_complete(this: &Ref<Self>) -> Result<bool> {
        let answer = if this.has_retired() {
            Ok(true)
        } else {
            this.signal.is_signalled().map_err(Into::into)
        };
        Self::conclude(this, answer)
    }

    /// Waits for this event alone. Afterwards its callbacks have run and its command holds nothing.
    #[inline]
    pub fn wait(this: &Ref<Self>) -> Result<()> {
        // Even a finished command is waited on, since that is what flushes its `printf`.
        let waited = reaper::wait(|patience| this.signal.is_signalled_within(patience));
        let queue = this.queue();
        let result = Self::conclude_on(
            this,
            queue.as_ref(),
            waited.map(|()| true).map_err(Into::into),
        );
        if let Some(queue) = queue {
            queue.retirement.let_end();
        }
        this.callbacks.wait();
        reaper::help();
        result.map(drop)
    }

    /// Runs `callback` when the event completes or its device is lost; at once if it has.
    pub fn on_complete(
        this: &Ref<Self>,
        callback: impl FnOnce(&Result<()>) + Send + 'static,
    ) -> Result<()> {
        if Self::is_complete(this)? {
            callback(&Ok(()));
        } else {
            this.callbacks.add(this, callback);
            // It may have completed meanwhile, unseen by a wait that has returned.
            crate::error::report(Self::is_complete(this));
        }
        Ok(())
    }

    /// Completes an event of the host, or makes it pending again.
    pub fn set_complete(this: &Ref<Self>, complete: bool) -> Result<()> {
        ensure!(
            this.source().is_none(),
            InvalidEvent,
            "only a command's device can set its event"
        );
        if !complete {
            return Ok(this.signal.reset()?);
        }
        this.signal.signal()?;
        Self::conclude(this, Ok(true)).map(drop)
    }

    fn timing(&self, for_caller: bool) -> Result<&Timing> {
        let timing = self.source().and_then(|source| source.timing.as_ref());
        timing
            .filter(|_| self.profiled || !for_caller)
            .ok_or_else(|| {
                error!(
                    NoProfilingInfo,
                    "the event is not from a queue with profiling"
                )
            })
    }

    /// When the command was submitted, in nanoseconds of its device's clock.
    pub fn submit_time(&self) -> Result<u64> {
        self.timing(true)
            .map(|timing| timing.clock.nanoseconds(timing.submitted))
    }

    pub fn times(this: &Ref<Self>) -> Result<Times> {
        this.timing(true)?;
        ensure!(
            Self::is_complete(this)?,
            NoProfilingInfo,
            "the command has not ended"
        );
        Self::measured_times(this)
    }

    /// Of a command that is known to be over; also if it is timed only for the trace.
    pub(crate) fn measured_times(this: &Ref<Self>) -> Result<Times> {
        let timing = this.timing(false)?;
        let (mut start, end) = this.signal.timestamps()?;
        if let Some(first) = &timing.first {
            start = first.timestamps()?.0;
        }
        let clock = timing.clock;
        let start = clock.after(timing.submitted, start);
        Ok(Times {
            start: clock.nanoseconds(start),
            end: clock.nanoseconds(clock.after(start, end)),
        })
    }

    /// Waiting for the commands behind an unsignalled event could wait for this very thread.
    #[inline]
    fn last_release(this: &Ref<Self>) {
        if let Origin::Outside {
            native: Some(native),
            ..
        } = &this.origin
            && native.is_borrowed()
            && Self::is_complete(this).unwrap_or(false)
        {
            this.context().see_out(this, true);
        }
    }
}
