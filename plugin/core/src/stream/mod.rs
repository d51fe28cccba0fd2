//! A stream: one sequence of commands that the device runs in order, with their events.
//!
//! This is the only module that gives the device work. Invariant: before the queue is unlocked
//! after an append, [`Stream::in_flight`] has the command's data, which keeps alive all that the
//! device was told to use. That is what makes the `unsafe` calls here sound.

#![allow(unsafe_code)]

mod append;
mod batch;
mod batch_lists;
mod blocking_copies;
mod capture;
pub(crate) mod in_flight;
pub(crate) mod list;
mod recent_slabs;
mod regular_lists;

use std::time::Duration;

use zepi_handles::{ObjectId, Ref};
use zepi_loader::sys::ze_command_queue_priority_t;
use zepi_loader::{CommandList, CommandQueue, Dependencies, EventHandle, EventKind, Op, QueueDesc};

use self::append::append_in_order;
use self::batch_lists::Batches;
use self::in_flight::{InFlight, Retired};
use self::list::{CommandListKind, NativeQueue};
use self::recent_slabs::RecentSlabs;
use crate::command::data::{CommandData, Resource};
use crate::command::encoder::copy_of;
use crate::context::Context;
use crate::device::Device;
use crate::device::platform::Features;
use crate::error::{ErrorKind, Result, report};
use crate::event::cache::{EventCache, PooledEvent, StreamId, StreamInfo};
use crate::event::kind::CommandKind;
use crate::event::{CommandInfo, Event, Origin, Waits};
use crate::pool::lists::ListKind;
use crate::stream::list::ImportedQueue;

/// After this many commands without an event, the next one gets one, so that progress shows.
const PROGRESS_EVENT_PERIOD: u32 = 64;
/// A list reports that it is idle a moment after it has signalled its last event.
const IDLE_DELAY: Duration = Duration::from_micros(50);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum EngineType {
    Compute,
    /// A copy engine, which runs nothing but copies.
    Copy,
    /// The compute engine through a command queue, which can execute a command buffer's list.
    CommandQueue,
    /// The compute engine through an immediate list, which graphs, semaphores and IPC events need.
    ImmediateList,
    /// Only for a stream: it is capturing a graph, so nothing that is appended to it would run.
    None,
}

/// What the streams of one queue have in common.
pub(crate) struct StreamConfig {
    pub queue: ObjectId,
    pub priority: ze_command_queue_priority_t,
    pub compute_index: Option<u32>,
    pub immediate_lists: bool,
    pub is_profiled: bool,
    pub is_traced: bool,
    pub device: Ref<Device>,
    pub context: Ref<Context>,
}

impl StreamConfig {
    fn queue_desc(&self, engine: EngineType) -> QueueDesc {
        let copy_group = (self.device.copy_group).filter(|_| engine == EngineType::Copy);
        QueueDesc {
            device: self.device.raw,
            ordinal: copy_group.unwrap_or(self.device.compute_group),
            index: self.compute_index.filter(|_| copy_group.is_none()),
            priority: self.priority,
        }
    }
}

pub(crate) struct Stream {
    pub id: StreamId,
    pub in_flight: InFlight,
    /// The completion thread polls the queue until the command with this serial has completed.
    pub watch_through: u64,
    /// The context's allocation serial at the newest command, or 0 if a `CommandRange` covers that.
    pub allocation_serial: u64,
    /// The serial of the newest command that has timestamps.
    pub last_timed: u64,
    /// The serial of the newest command that waits on the device for a semaphore, or for a user or
    /// imported event.
    last_user_event_wait: u64,
    /// A caller knows the native handle, and may append to the list whenever it is not in a call of
    /// ours. So every command gets an event, and the completion thread never touches the list.
    has_native_handle: bool,
    is_imported: bool,
    engine: EngineType,
    desc: QueueDesc,
    commands_without_event: u32,
    /// The serial up to which the driver has printed the kernels' `printf` output.
    printed_through: u64,
    /// The wait list of the latest command. It is kept for its capacity.
    wait_handles: Vec<EventHandle>,
    recent_slabs: RecentSlabs,
    events: EventCache,
    timed_events: Option<EventCache>,
    batches: Batches,
    list: CommandListKind,
}

/// The event of a command that gets profiling times.
struct TimedEvent {
    signal: PooledEvent,
    start_marker: Option<Ref<Event>>,
}

/// Without a `list`, the events are for regular lists that are not in order.
fn event_cache(
    config: &StreamConfig,
    id: StreamId,
    list: Option<&CommandListKind>,
    timestamps: bool,
) -> EventCache {
    let counter_based = matches!(list, Some(CommandListKind::InOrder(_)))
        && config.device.product.counter_based_events
        && config
            .context
            .platform()
            .has(Features::COUNTER_BASED_EVENTS);
    let stream = StreamInfo {
        _list: list.and_then(CommandListKind::reference),
        id,
        device: config.device.clone(),
        context: config.context.clone(),
    };
    let kind = EventKind {
        counter_based,
        timestamps,
    };
    EventCache::new(stream, kind)
}

impl Stream {
    /// Creates a stream, or one that submits to `native`.
    pub fn new(
        config: &StreamConfig,
        number: u32,
        engine: EngineType,
        native: Option<ImportedQueue>,
    ) -> Result<Self> {
        let needs_immediate = engine == EngineType::ImmediateList;
        let engine = if needs_immediate {
            EngineType::Compute
        } else {
            engine
        };
        let (context, desc) = (&config.context, config.queue_desc(engine));
        let is_imported = native.is_some();
        let list = if let Some(native) = native {
            CommandListKind::import(context, desc, native)
        } else if engine == EngineType::CommandQueue || !(config.immediate_lists || needs_immediate)
        {
            CommandListKind::regular(context, desc, CommandQueue::new(&context.raw, desc)?)
        } else if config.device.has_in_order_lists() {
            let offloads =
                engine == EngineType::Compute && context.platform().has(Features::COPY_OFFLOAD);
            let create = || CommandList::immediate(&context.raw, desc, true, offloads);
            let idle = context.lists.take(ListKind::ImmediateInOrder, desc);
            CommandListKind::InOrder(idle.map_or_else(create, Ok)?)
        } else {
            CommandListKind::Unordered(CommandList::immediate(&context.raw, desc, false, false)?)
        };
        let queue = config.queue;
        let id = StreamId { queue, number };
        Ok(Self {
            id,
            in_flight: InFlight::default(),
            watch_through: 0,
            allocation_serial: 0,
            last_timed: 0,
            last_user_event_wait: 0,
            has_native_handle: is_imported,
            is_imported,
            engine,
            desc,
            commands_without_event: 0,
            printed_through: 0,
            wait_handles: Vec::new(),
            recent_slabs: RecentSlabs::default(),
            events: event_cache(config, id, Some(&list), false),
            timed_events: None,
            batches: Batches::default(),
            list,
        })
    }

    /// Ends an idle stream, and keeps its list for another queue.
    pub fn close(mut self, context: &Context) {
        if self.is_imported {
            return;
        }
        self.print_output();
        (self.batches).reclaim(self.in_flight.completed, context, self.desc);
        if let (CommandListKind::InOrder(list), false) = (self.list, self.has_native_handle) {
            context
                .lists
                .put(ListKind::ImmediateInOrder, self.desc, list);
        }
    }

    #[inline]
    pub fn serves(&self, engine: EngineType) -> bool {
        let means = match self.list {
            CommandListKind::Regular(_) => EngineType::CommandQueue,
            _ => EngineType::ImmediateList,
        };
        self.engine == engine || (self.engine, engine) == (EngineType::Compute, means)
    }

    #[inline]
    pub fn has_native_handle(&self) -> bool {
        self.has_native_handle
    }

    /// Whether an unfinished command waits on the device for a user or imported event.
    pub fn is_blocked_on_user_event(&self) -> bool {
        self.last_user_event_wait > self.in_flight.completed
    }

    /// Gives up all commands, after the device was lost.
    pub fn abandon(&mut self) {
        self.in_flight.complete_through(self.in_flight.submitted);
        self.batches.discard();
        if let CommandListKind::Regular(submitter) = &mut self.list {
            submitter.discard_open_list();
        }
    }

    /// Returns the native handle, after it has given the device all commands so far.
    pub fn export(&mut self) -> Result<NativeQueue> {
        self.last_event()?;
        self.flush()?;
        self.has_native_handle = true;
        Ok(self.list.native())
    }

    /// Appends a command, and returns its event if one of that `kind` is wanted. If this succeeds,
    /// `data` and `waits` have been moved into [`Self::in_flight`].
    #[inline(always)]
    pub fn append(
        &mut self,
        config: &StreamConfig,
        ops: &[Op],
        waits: &mut Waits,
        data: &mut CommandData,
        kind: Option<CommandKind>,
    ) -> Result<Option<Ref<Event>>> {
        let product = config.device.product;
        if ops.iter().any(|op| matches!(op, Op::Copy { .. }))
            && (product.copies_inside_append || product.stages_reads)
            && !matches!(self.list, CommandListKind::Regular(_))
            && let Some(ops) = self.avoid_blocking_copies(config, &copy_of(ops), waits)?
        {
            return self.time_and_append(config, &ops, waits, data, kind);
        }
        self.time_and_append(config, ops, waits, data, kind)
    }

    #[inline(always)]
    fn time_and_append(
        &mut self,
        config: &StreamConfig,
        ops: &[Op],
        waits: &mut Waits,
        data: &mut CommandData,
        kind: Option<CommandKind>,
    ) -> Result<Option<Ref<Event>>> {
        let clock = config.device.clock;
        let follows_other_stream =
            clock.wrap_period().is_some() && clock.note_submitter(std::ptr::from_ref(self).addr());
        let timed = match kind {
            Some(kind)
                if config.is_profiled | config.is_traced || kind == CommandKind::Timestamp =>
            {
                let needs_start =
                    ops.len() > 1 || matches!(ops, [Op::Execute(_) | Op::ExecuteGraph(_)]);
                self.start_timing(config, needs_start, waits, kind, follows_other_stream)?
            }
            _ => None,
        };
        self.append_and_push(ops, waits, data, kind, timed)
    }

    #[inline(always)]
    fn append_and_push(
        &mut self,
        ops: &[Op],
        waits: &mut Waits,
        data: &mut CommandData,
        kind: Option<CommandKind>,
        timed: Option<TimedEvent>,
    ) -> Result<Option<Ref<Event>>> {
        let batch = self.batches.open.as_mut();
        let needs_event = kind.is_some()
            || self.has_native_handle
            || self.commands_without_event >= PROGRESS_EVENT_PERIOD && batch.is_none();
        let unordered_events = (self.batches.unordered_events.as_mut()).filter(|_| batch.is_some());
        let (is_recorded, is_unordered) = (batch.is_some(), unordered_events.is_some());
        let events = unordered_events.unwrap_or(&mut self.events);
        let (signal, start_marker) = match timed {
            Some(it) => (Some(it.signal), it.start_marker),
            None if needs_event => (Some(events.take(self.in_flight.len())?), None),
            None => (None, None),
        };
        let has_waits = !waits.is_empty();
        if has_waits {
            self.wait_handles.clear();
            (self.wait_handles).extend(waits.iter().map(|event| event.raw_handle()));
        }
        let dependencies = Dependencies {
            waits: if has_waits { &self.wait_handles } else { &[] },
            signal: signal.as_ref().map(|signal| signal.handle()),
        };
        // SAFETY: `data` retains what `ops` name (see `Operations`). It goes into `in_flight` below,
        // with the events, and stays there until the driver shows the command to be complete.
        let appended = unsafe {
            match batch {
                Some(list) => append_in_order(list, ops, dependencies, false),
                None => self.list.append(ops, dependencies, !self.has_native_handle),
            }
        };
        if let Err(error) = appended {
            if ops.len() > 1 {
                self.push_partial(waits.clone(), data.clone());
            }
            return Err(error);
        }

        if has_waits {
            self.retain_waits(waits, data);
        }
        if let [Op::WaitForSemaphore(..)] = ops {
            self.last_user_event_wait = self.in_flight.submitted + 1;
        }
        let Some(signal) = signal else {
            self.commands_without_event += 1;
            self.in_flight.push(data);
            return Ok(None);
        };
        self.commands_without_event = 0;
        let serial = self.in_flight.submitted + 1;
        let is_batched = is_recorded || self.list.has_open_list();
        if signal.timing().is_some() {
            self.last_timed = serial;
        }
        let event_kind = kind.unwrap_or(CommandKind::Marker);
        let (ours, callers) = Ref::new_pair(move || {
            let mut command = CommandInfo::new(signal, serial, is_batched);
            (command.start_marker, command.is_unordered) = (start_marker, is_unordered);
            Event::new(Origin::Command(command), event_kind)
        });
        self.in_flight.push_with_event(ours, !is_recorded, data);
        Ok(kind.map(|_| callers))
    }

    #[inline(never)]
    fn retain_waits(&mut self, waits: &mut Waits, data: &mut CommandData) {
        while let Some(event) = waits.pop() {
            if matches!(event.origin, Origin::External(_)) {
                self.last_user_event_wait = self.in_flight.submitted + 1;
            }
            data.resources.push(Resource::Event(event));
        }
    }

    /// A command of several operations has failed, and the device may be running the first ones.
    #[cold]
    fn push_partial(&mut self, mut waits: Waits, mut data: CommandData) {
        self.retain_waits(&mut waits, &mut data);
        self.in_flight.push(&mut data);
        self.watch_through = self.in_flight.submitted;
    }

    /// Takes an event with timestamps for the command that is about to be appended. Returns `None`
    /// if that fails and only the trace wanted times: it then uses the host's. A command of several
    /// operations `needs_start`: a marker before them, whose end is its start.
    #[inline(never)]
    fn start_timing(
        &mut self,
        config: &StreamConfig,
        needs_start: bool,
        waits: &Waits,
        kind: CommandKind,
        follows_other_stream: bool,
    ) -> Result<Option<TimedEvent>> {
        let is_profiled = config.is_profiled || kind == CommandKind::Timestamp;
        let clock = config.device.clock;
        let mut start = || {
            let submitted = match kind {
                CommandKind::Launch => clock.recent()?,
                _ => clock.read()?.0,
            };
            // To unwrap its start, we must see when a command stops waiting. The event of the command
            // before it shows that, unless something else may hold it up. Then a marker has to.
            let may_wait_unseen = clock.wrap_period().is_some()
                && (follows_other_stream || !waits.is_empty() || {
                    self.in_flight.query_events()?;
                    self.in_flight.is_idle() || self.in_flight.ends_without_event()
                });
            let mut start_marker = None;
            if needs_start || may_wait_unseen {
                let timed = needs_start.then(|| self.timed_event(config, submitted, false));
                let marker = self.append_marker(waits.clone(), timed.transpose()?)?;
                start_marker = needs_start.then_some(marker);
            }
            let timed = self.timed_event(config, submitted, is_profiled)?;
            Ok(TimedEvent {
                start_marker,
                ..timed
            })
        };
        match start() {
            Err(_) if !is_profiled => Ok(None),
            timed => timed.map(Some),
        }
    }

    fn timed_event(
        &mut self,
        config: &StreamConfig,
        submitted: u64,
        is_profiled: bool,
    ) -> Result<TimedEvent> {
        let create = || event_cache(config, self.id, Some(&self.list), true);
        let signal = (self.timed_events.get_or_insert_with(create)).take(self.in_flight.len())?;
        (signal.timing()).inspect(|timing| timing.reset(submitted, is_profiled));
        Ok(TimedEvent {
            signal,
            start_marker: None,
        })
    }

    /// Appends a barrier, and returns its event.
    #[inline(never)]
    fn append_marker(&mut self, mut waits: Waits, timed: Option<TimedEvent>) -> Result<Ref<Event>> {
        self.flush_batch()?;
        let (data, kind) = (&mut CommandData::default(), Some(CommandKind::Marker));
        let event = self.append_and_push(&[Op::Barrier], &mut waits, data, kind, timed)?;
        Ok(event.expect("an event was asked for"))
    }

    /// Returns an event that is signalled after all our commands so far, unless they are complete.
    pub fn last_event(&mut self) -> Result<Option<Ref<Event>>> {
        self.flush_batch()?;
        if self.in_flight.ends_without_event() && !self.has_native_handle {
            return self.append_marker(Waits::new(), None).map(Some);
        }
        let mut unfinished = self.in_flight.events_after(self.in_flight.completed);
        Ok(unfinished.next_back().cloned())
    }

    /// Like [`Self::last_event`], and covers the work that was appended through the native handle.
    /// Only a caller's thread may call this.
    pub fn last_event_of_all(&mut self) -> Result<Option<Ref<Event>>> {
        match self.has_native_handle && !self.is_capturing() {
            true => self.append_marker(Waits::new(), None).map(Some),
            false => self.last_event(),
        }
    }

    /// Asks the list itself about work that no event of ours covers: commands without an event, and
    /// whatever was appended through the native handle. Only a caller's thread may call this.
    pub fn query_list(&mut self) -> Result<()> {
        if self.is_capturing() {
            return Ok(());
        }
        if self.has_native_handle {
            self.in_flight.push(&mut CommandData::default());
        }
        if self.in_flight.ends_without_event() {
            match self.list.synchronize(Duration::ZERO) {
                Ok(true) => self.in_flight.complete_through(self.in_flight.submitted),
                Err(error) if error.kind() == ErrorKind::Unsupported => {
                    self.last_event_of_all()?;
                }
                other => drop(other?),
            }
        }
        Ok(())
    }

    #[inline]
    pub fn has_open_list(&self) -> bool {
        self.list.has_open_list() || self.batches.holds_launches()
    }

    #[inline]
    pub fn flush_batch(&mut self) -> Result<()> {
        match self.batches.holds_launches() {
            true => self.submit_batch(),
            false => Ok(()),
        }
    }

    /// Gives the device the commands that were only recorded so far.
    pub fn flush(&mut self) -> Result<()> {
        self.flush_batch()?;
        self.list.flush()
    }

    /// Has the driver print the `printf` output of completed kernels that had no event to wait for.
    pub fn print_output(&mut self) {
        if self.in_flight.is_idle()
            && self.printed_through < self.in_flight.submitted
            && !self.is_capturing()
        {
            match self.list.synchronize(IDLE_DELAY) {
                Ok(false) => return,
                Err(error) if error.kind() == ErrorKind::Unsupported => {}
                other => report(other),
            }
            self.printed_through = self.in_flight.submitted;
        }
    }

    /// Call this when the queue was finished. It frees what a burst of commands needed.
    pub fn trim(&mut self, context: &Context) {
        self.events.trim();
        self.timed_events.iter_mut().for_each(EventCache::trim);
        (self.batches.unordered_events.iter_mut()).for_each(EventCache::trim);
        (self.batches).reclaim(self.in_flight.completed, context, self.desc);
    }

    #[inline]
    pub fn take_completed(&mut self, retired: &mut Retired, is_lost: bool) {
        (self.in_flight).take_completed(retired, is_lost, self.is_imported);
    }

    /// Records that the unfinished commands were seen to be so at `time`. See `event/timing.rs`.
    pub fn note_unfinished(&self, time: u64) {
        let unfinished = self.in_flight.events_after(self.in_flight.completed);
        for (index, event) in unfinished.enumerate() {
            if let Some(timing) = event.command().and_then(|it| it.signal.timing()) {
                timing.note_unfinished(time, index == 0);
            }
        }
    }
}
