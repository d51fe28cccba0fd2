//! The streams of one queue: which one a command goes to, and what it must wait for there.
//!
//! An in-order queue has one stream for each type of engine that it needs. When it changes streams, the
//! command waits for the last event of the previous one. An out-of-order queue spreads its
//! commands over several compute streams.

use zepi_handles::Ref;
use zepi_loader::{Graph, Op};

use super::batching::Batching;
use super::options::EnqueueArgs;
use crate::command::data::CommandData;
use crate::error::{Result, report};
use crate::event::cache::StreamId;
use crate::event::kind::CommandKind;
use crate::event::{Event, Waits};
use crate::settings::BatchMode;
use crate::stream::list::{ImportedQueue, NativeQueue};
use crate::stream::{EngineType, Stream, StreamConfig};

const MAX_COMPUTE_STREAMS: usize = 4;

pub(super) struct StreamSet {
    pub streams: Vec<Stream>,
    /// The index of the stream that got the latest command.
    last: usize,
    /// The number of streams that were ever opened.
    opened: u32,
    is_in_order: bool,
    /// On an out-of-order queue, the barrier that every later command waits for.
    barrier: Option<Ref<Event>>,
    /// A batch is open only on the stream that got the latest command.
    pub batching: Batching,
    pub config: StreamConfig,
}

/// Where a command may go.
#[derive(Clone, Copy)]
pub(super) struct Placement {
    pub engine: EngineType,
    /// The command was deferred, so any thread may be submitting it, at any time.
    pub was_deferred: bool,
}

impl StreamSet {
    pub fn new(config: StreamConfig, is_in_order: bool, batch_mode: BatchMode) -> Self {
        Self {
            streams: Vec::new(),
            last: 0,
            opened: 0,
            is_in_order,
            barrier: None,
            batching: Batching::new(batch_mode),
            config,
        }
    }

    /// Adds a stream, and returns its index.
    #[cold]
    pub fn open(&mut self, engine: EngineType, native: Option<ImportedQueue>) -> Result<usize> {
        (self.streams).push(Stream::new(&self.config, self.opened, engine, native)?);
        self.opened += 1;
        Ok(self.streams.len() - 1)
    }

    /// Removes all streams. Another one is opened if the queue is used again.
    pub fn take_streams(&mut self) -> Vec<Stream> {
        (self.last, self.barrier) = (0, None);
        self.batching.end_burst();
        std::mem::take(&mut self.streams)
    }

    pub fn find(&mut self, id: StreamId) -> Option<&mut Stream> {
        self.streams.iter_mut().find(|stream| stream.id == id)
    }

    pub fn is_idle(&self) -> bool {
        self.streams.iter().all(|stream| stream.in_flight.is_idle())
    }

    /// Gives the device all commands that were only recorded so far.
    pub fn flush(&mut self) -> Result<()> {
        self.streams.iter_mut().try_for_each(Stream::flush)
    }

    /// Call this for any wait, and before any command but a launch of the burst.
    #[inline(always)]
    pub fn end_burst(&mut self) -> Result<()> {
        self.batching.end_burst();
        (self.streams.get_mut(self.last)).map_or(Ok(()), Stream::flush_batch)
    }

    /// Asks the driver how far the streams have got, and returns whether one has moved on.
    pub fn query_events(&mut self) -> Result<bool> {
        let mut streams = self.streams.iter_mut();
        streams.try_fold(false, |moved, it| Ok(it.in_flight.query_events()? | moved))
    }

    /// Returns the native handle of a compute stream. On an in-order queue, whatever is appended
    /// to that runs after the commands so far.
    pub fn export(&mut self) -> Result<NativeQueue> {
        self.end_burst()?;
        self.batching.turn_off();
        let find = |fits: fn(&Stream) -> bool| self.streams.iter().position(fits);
        let index = match find(Stream::has_native_handle).or(find(Stream::is_capturing)) {
            Some(index) => index,
            None => self.first_serving(EngineType::Compute, |_| true)?,
        };
        let native = self.streams[index].export()?;
        self.return_to_native_stream()?;
        Ok(native)
    }

    /// Until [`Self::end_capture`], one stream captures its operations and serves no engine. It is
    /// the one with the native handle, if that is an immediate list.
    pub fn begin_capture(&mut self, graph: &mut Graph) -> Result<()> {
        self.end_burst()?;
        let index = self.first_serving(EngineType::ImmediateList, |_| true)?;
        self.streams[index].begin_capture(graph)
    }

    fn capturing_stream(&mut self) -> Result<&mut Stream> {
        let found = self.streams.iter_mut().find(|it| it.is_capturing());
        found.ok_or_else(|| error!(NotCapturing, "the queue's capture has ended"))
    }

    pub fn capture(&mut self, ops: &[Op]) -> Result<()> {
        self.capturing_stream()?.capture(ops)
    }

    pub fn end_capture(&mut self, graph: &mut Graph) -> Result<()> {
        self.capturing_stream()?.end_capture(graph)?;
        report(self.return_to_native_stream());
        Ok(())
    }

    /// On an in-order queue, makes the stream with the native handle wait for the latest command.
    #[cold]
    fn return_to_native_stream(&mut self) -> Result<()> {
        let native =
            (self.streams.iter()).position(|it| it.has_native_handle() && !it.is_capturing());
        let Some(index) = native.filter(|index| self.is_in_order && *index != self.last) else {
            return Ok(());
        };
        let waits = &mut Waits::from_iter(self.streams[self.last].last_event()?);
        self.streams[self.last].flush()?;
        let data = &mut CommandData::default();
        self.streams[index].append(&self.config, &[Op::Barrier], waits, data, None)?;
        self.last = index;
        Ok(())
    }

    /// Appends a command to a stream. All of `args.waits` are events that a device can wait for.
    #[inline(always)]
    pub fn submit(
        &mut self,
        ops: &[Op],
        args: &mut EnqueueArgs,
        data: &mut CommandData,
        placement: Placement,
    ) -> Result<Option<Ref<Event>>> {
        let is_launch = matches!(
            ops,
            [Op::Launch {
                cooperative: false,
                ..
            }]
        );
        let mut is_in_burst = is_launch && !placement.was_deferred && self.batching.is_on();
        is_in_burst &= self.is_in_order || args.waits.is_empty();
        if !is_in_burst {
            self.end_burst()?;
        }
        let index = match self.streams.get(self.last) {
            Some(last) if self.is_in_order && last.serves(placement.engine) => self.last,
            Some(last) if last.has_open_batch() => self.last,
            _ if self.is_in_order => self.change_stream(placement.engine, args.waits)?,
            _ => self.choose_stream(args.reborrow(), placement)?,
        };
        if !args.waits.is_empty() {
            is_in_burst &= self.is_in_order;
            self.prepare_waits(index, args.waits)?;
            is_in_burst &= args.waits.is_empty();
            if !is_in_burst {
                self.end_burst()?;
            }
        }
        let ends_run = is_in_burst && self.continue_burst(index)?;
        let is_barrier = args.order.before_later && !self.is_in_order;
        let stream = &mut self.streams[index];
        let needs_event = args.wants_event || is_barrier || ends_run && !stream.has_open_batch();
        // A deferred command has a `CommandRange` of its own.
        if !placement.was_deferred {
            stream.allocation_serial = self.config.context.allocation_serial();
        }
        let kind: Option<CommandKind> = needs_event.then_some(args.kind);
        let event = stream.append(&self.config, ops, args.waits, data, kind)?;
        self.last = index;
        if is_in_burst {
            self.batching.count_launch();
        }
        if ends_run {
            self.end_run();
        }
        if is_barrier {
            self.barrier.clone_from(&event);
        }
        if placement.engine != EngineType::Compute {
            report(self.return_to_native_stream());
        }
        Ok(event.filter(|_| args.wants_event || is_barrier))
    }

    /// Prepares for a launch on that stream, and returns whether it is the last of its run.
    #[inline(always)]
    fn continue_burst(&mut self, index: usize) -> Result<bool> {
        let was_flushed = self.batching.is_batch() && !self.streams[index].has_open_batch();
        if self.batching.is_run_over() || was_flushed {
            self.begin_run(index)?;
        }
        Ok(self.batching.is_next_the_last())
    }

    #[inline(never)]
    fn begin_run(&mut self, index: usize) -> Result<()> {
        self.streams[self.last].flush_batch()?;
        if !self.batching.is_run_over() {
            self.batching.end_burst();
        }
        // Without a list, the launch is appended at once.
        let open = || {
            self.streams[index]
                .open_batch(&self.config, self.is_in_order)
                .unwrap_or(false)
        };
        if self.batching.begin_run(open) {
            self.last = index;
        }
        Ok(())
    }

    /// If a batch cannot be submitted, the next command or wait tries again, and reports the error.
    #[inline(never)]
    pub fn end_run(&mut self) {
        if let Ok(Some(event)) = self.streams[self.last].last_event()
            && let Some(command) = event.command()
        {
            self.batching.end_run(command.signal.clone());
        }
    }

    /// Drops the waits that the order of the stream implies, and flushes the streams that have to
    /// signal the others.
    fn prepare_waits(&mut self, index: usize, waits: &mut Waits) -> Result<()> {
        let target = self.streams[index].id;
        waits.retain(|event| event.command().is_none_or(|it| it.stream().id != target));
        for command in waits.iter().filter_map(|event| event.command()) {
            if command.is_batched {
                self.find(command.stream().id)
                    .map(Stream::flush)
                    .transpose()?;
            }
        }
        Ok(())
    }

    fn first_serving(
        &mut self,
        engine: EngineType,
        fits: impl Fn(&Stream) -> bool,
    ) -> Result<usize> {
        let found = (self.streams.iter()).position(|stream| stream.serves(engine) && fits(stream));
        found.map_or_else(|| self.open(engine, None), Ok)
    }

    /// For an in-order queue whose latest stream cannot run the command.
    #[cold]
    fn change_stream(&mut self, engine: EngineType, waits: &mut Waits) -> Result<usize> {
        if let Some(last) = self.streams.get_mut(self.last) {
            waits.extend(last.last_event_of_all()?);
        }
        self.first_serving(engine, |_| true)
    }

    /// For an out-of-order queue. This adds the queue's barrier to the command's waits.
    #[inline(never)]
    fn choose_stream(&mut self, args: EnqueueArgs, placement: Placement) -> Result<usize> {
        self.barrier.take_if(|barrier| barrier.has_retired());
        if let Some(barrier) = &self.barrier {
            args.waits.push(barrier.clone());
        }
        let engine = placement.engine;
        // A caller may be appending to a native list while a deferred command is submitted.
        let is_allowed = |stream: &Stream| !(placement.was_deferred && stream.has_native_handle());
        if args.order.after_earlier {
            let index = self.first_serving(engine, is_allowed)?;
            for (_, other) in (self.streams.iter_mut().enumerate()).filter(|it| it.0 != index) {
                args.waits.extend(other.last_event()?);
            }
            return Ok(index);
        }
        // Directly after a command that it waits for, a command needs no wait and delays nothing.
        let ends_with_dependency = |stream: &Stream| {
            let mut commands = args.waits.iter().filter_map(|event| event.command());
            commands
                .any(|it| it.serial == stream.in_flight.submitted && it.stream().id == stream.id)
        };
        let (mut idle, mut next, mut first, mut count) = (None, None, None, 0);
        for (index, stream) in self.streams.iter().enumerate() {
            if !(stream.serves(engine) && is_allowed(stream)) {
                continue;
            }
            if stream.has_native_handle() || ends_with_dependency(stream) {
                return Ok(index);
            }
            idle = idle.or(stream.in_flight.is_idle().then_some(index));
            next = next.or((index > self.last).then_some(index));
            (first, count) = (first.or(Some(index)), count + 1);
        }
        let may_open = engine == EngineType::Compute && count < MAX_COMPUTE_STREAMS;
        match idle.or(next.or(first).filter(|_| !may_open)) {
            Some(index) => Ok(index),
            None => self.open(engine, None),
        }
    }
}
