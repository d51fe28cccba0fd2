//! Command buffers: commands that are recorded once in a regular list, and run many times.
//!
//! Level Zero's mutable lists are optional, and may not change while they run. So an updatable
//! command buffer keeps its commands, and the first run after an update records all of them in
//! a new list. So a series of updates costs one recording, and its arguments need only be valid when
//! the series has ended.

mod owned_command;
pub(crate) mod recording;
pub(crate) mod update;

use std::collections::BTreeMap;
use std::sync::OnceLock;

use parking_lot::Mutex;
use zepi_handles::{Ref, object};

use self::owned_command::OwnedCommand;
use self::recording::Recording;
use self::update::{RecordedCommand, UpdatableCommand, Update, UpdateOptions};
use crate::command::Command;
use crate::command::encoder::{Encoder, Operations};
use crate::context::Context;
use crate::device::Device;
use crate::error::Result;
use crate::event::Event;
use crate::trace::graph::GraphTimes;

pub struct CommandBuffer {
    state: Mutex<State>,
    options: RecordingOptions,
    device: Ref<Device>,
    context: Ref<Context>,
}

#[derive(Debug, Clone, Copy, Default)]
pub struct RecordingOptions {
    /// Whether each command runs after the previous one, regardless of its sync points.
    pub in_order: bool,
    /// This is only reported by queries. A run has profiling times if its queue has profiling.
    pub profiling: bool,
    pub updatable: bool,
}

object!(CommandBuffer, "command buffer");

struct State {
    /// This is `None` from an update until the next run.
    recording: Option<Recording>,
    /// The commands, kept so that an update can record them again. This is empty unless the command
    /// buffer is updatable.
    commands: Vec<UpdatableCommand>,
    /// The event of the latest run. Runs of one command buffer must not overlap, so each waits for
    /// the previous one.
    last_run: Option<Ref<Event>>,
    /// Whether the latest run used `recording`, and not a recording that an update has replaced.
    recording_has_run: bool,
}

impl State {
    /// Only a finalized command buffer can be without a recording.
    fn open_recording(&mut self) -> Result<&mut Recording> {
        let finalized = || error!(InvalidOperation, "the command buffer is already finalized");
        self.recording.as_mut().ok_or_else(finalized)
    }
}

impl CommandBuffer {
    pub fn new(
        context: Ref<Context>,
        device: Ref<Device>,
        options: RecordingOptions,
    ) -> Result<Ref<Self>> {
        context.check_device(&device)?;
        Ok(Ref::new(Self {
            state: Mutex::new(State {
                recording: Some(Recording::new(&context, &device, options.in_order)?),
                commands: Vec::new(),
                last_run: None,
                recording_has_run: false,
            }),
            options,
            device,
            context,
        }))
    }

    pub fn options(&self) -> RecordingOptions {
        self.options
    }

    fn encoder(&self) -> Encoder<'_> {
        Encoder::new(&self.context, &self.device)
    }

    fn check_updatable(&self) -> Result<()> {
        ensure!(
            self.options.updatable,
            InvalidOperation,
            "the command buffer was not made updatable"
        );
        Ok(())
    }

    /// Records `command` to run after the sync points in `after`, and returns its own sync point.
    pub fn record(this: &Ref<Self>, command: &Command, after: &[u32]) -> Result<u32> {
        if this.options.updatable {
            return Ok((Self::record_updatable(this, command, after, UpdateOptions::default()))?.0);
        }
        this.state
            .lock()
            .open_recording()?
            .record(command, this.encoder(), after)
    }

    /// Like [`Self::record`], and also returns the handle by which an update names the command.
    pub fn record_updatable(
        this: &Ref<Self>,
        command: &Command,
        after: &[u32],
        options: UpdateOptions,
    ) -> Result<(u32, Ref<RecordedCommand>)> {
        this.check_updatable()?;
        let owned = OwnedCommand::new(command)?;
        let mut state = this.state.lock();
        let recording = state.open_recording()?;
        let sync_point = recording.record(&owned.command(), this.encoder(), after)?;
        let handle = Ref::new(RecordedCommand {
            command_buffer: this.id(),
            sync_point,
        });
        let mut updatable = UpdatableCommand::new(command, owned, handle.clone(), after, options);
        updatable.arguments = recording.latest_data();
        state.commands.push(updatable);
        Ok((sync_point, handle))
    }

    /// Returns the list's native handle. An update would lose what the caller appends to that.
    pub fn export(&self) -> Result<usize> {
        ensure!(
            !self.options.updatable,
            Unsupported,
            "an updatable command buffer has no native handle, and takes no native commands"
        );
        Ok(self.state.lock().open_recording()?.native())
    }

    /// Calls `append`, which appends to the native list. What it appends runs after the sync points
    /// in `after`, and before the one that this returns.
    pub fn record_native(this: &Ref<Self>, after: &[u32], append: impl FnOnce()) -> Result<u32> {
        this.export()?;
        let start = Self::record(this, &Command::Marker, after)?;
        append();
        Self::record(this, &Command::Marker, &[start])
    }

    pub fn of_command(command: &RecordedCommand) -> Result<Ref<Self>> {
        Ref::from_id(command.command_buffer)
            .ok_or_else(|| error!(InvalidRecordedCommand, "its command buffer was released"))
    }

    pub fn finalize(&self) -> Result<()> {
        self.state.lock().open_recording()?.finalize()
    }

    /// Applies all of `updates`, or none if one fails. Runs that are already enqueued are not
    /// affected.
    pub fn update(&self, updates: &[Update]) -> Result<()> {
        self.check_updatable()?;
        let mut state = self.state.lock();
        (state.recording.iter()).try_for_each(|it| it.expect_finalized(true))?;
        let mut changed = BTreeMap::new();
        for update in updates {
            let (index, current) = update.find_in(&state.commands)?;
            (changed.entry(index).or_insert_with(|| current.clone())).apply(update)?;
        }
        for command in changed.values_mut() {
            command.check(self.encoder())?;
        }
        for (index, command) in &mut changed {
            std::mem::swap(&mut state.commands[*index], command);
        }
        let replaced = state.recording.take();
        drop(state);
        if replaced.as_ref().is_some_and(Recording::is_in_use) {
            self.context.watch_new_commands(false);
        }
        Ok(())
    }

    fn record_all(&self, commands: &[UpdatableCommand]) -> Result<Recording> {
        let mut recording = Recording::new(&self.context, &self.device, self.options.in_order)?;
        for it in commands {
            recording.record(&it.command.command(), self.encoder(), &it.after)?;
        }
        recording.finalize().map(|()| recording)
    }

    /// Encodes one run of the command buffer. `submit` is passed the previous run's event, if there
    /// is one. It must make the new run wait for that event, and return the new run's event.
    /// `times` receives what the trace needs.
    pub(crate) fn encode_run(
        &self,
        encoder: &mut Encoder,
        times: Option<&OnceLock<GraphTimes>>,
        submit: impl FnOnce(&mut Encoder, Operations, Option<Ref<Event>>) -> Result<Option<Ref<Event>>>,
    ) -> Result<Option<Ref<Event>>> {
        Context::check_same(encoder.context, &self.context, "command buffer")?;
        ensure!(
            *encoder.device == self.device,
            InvalidDevice,
            "the command buffer was recorded for another device"
        );
        let state = &mut *self.state.lock();
        let recording = match &state.recording {
            Some(recording) => recording,
            None => {
                state.recording_has_run = false;
                state.recording.insert(self.record_all(&state.commands)?)
            }
        };
        let (ops, run_times) = recording.encode_run(encoder)?;
        if let (Some(times), Some(run_times)) = (times, run_times) {
            _ = times.set(run_times);
        }
        // If the previous run could not be appended, its error was already reported, so this run
        // does not depend on it.
        let last_run = (state.last_run.as_ref()).filter(|run| Event::resolve(run).is_ok());
        // Intel's driver patches a regular list on the CPU each time that it is submitted
        // (`programLastCommandListReturnBbStart`). A run that is still pending would then jump back
        // to the wrong address, so the list is not submitted again until that run has completed.
        let operations = Operations {
            append_after: last_run.filter(|_| state.recording_has_run),
            ..Operations::new(&ops)
        };
        let run = submit(encoder, operations, last_run.cloned())?;
        (state.last_run, state.recording_has_run) = (run.clone(), true);
        Ok(run)
    }

    pub fn on_last_release(this: &Ref<Self>) {
        if (this.state.lock().recording.as_ref()).is_some_and(Recording::is_in_use) {
            this.context.watch_new_commands(false);
        }
    }
}
