//! Command buffers whose launches can change after they are finalised.
//!
//! Level Zero's mutable lists are optional, and may not change while they run. So the commands are
//! kept, and an update records them afresh. A run under way holds the recording that it was given.

use zepi_handles::{Ref, object};

use super::kept::Kept;
use super::{CommandBuffer, Phase};
use crate::{Command, Kernel, Launch, Result, SetArguments};

/// Names one command of an updatable command buffer, which owns it.
pub struct RecordedCommand {
    sync_point: u32,
}

object!(RecordedCommand, "recorded command");

/// A change to one launch. What is `None` stays as it was.
pub struct Update<'a> {
    pub command: Ref<RecordedCommand>,
    /// Another kernel than the present one brings its own arguments.
    pub kernel: Option<Ref<Kernel>>,
    pub arguments: SetArguments<'a>,
    pub dimensions: u32,
    pub offset: Option<&'a [usize]>,
    pub global: Option<&'a [usize]>,
    /// A new global size without this leaves the group size to us.
    pub local: Option<&'a [usize]>,
}

/// What an update needs to know of a launch, besides the command.
#[derive(Clone, Default)]
pub struct Leeway {
    pub dimensions: u32,
    /// The kernels that may take the place of the first.
    pub alternatives: Vec<Ref<Kernel>>,
}

pub(super) struct Script {
    /// A command buffer that is not updatable, with all the steps in it.
    pub recording: Ref<CommandBuffer>,
    steps: Vec<Step>,
}

#[derive(Clone)]
struct Step {
    name: Ref<RecordedCommand>,
    command: Kept,
    after: Vec<u32>,
    /// The caller's kernel that the kept one is a copy of.
    original: Option<Ref<Kernel>>,
    leeway: Leeway,
}

impl Script {
    pub fn new(recording: Ref<CommandBuffer>) -> Self {
        Self {
            recording,
            steps: Vec::new(),
        }
    }

    pub fn record(
        &mut self,
        command: &Command,
        after: &[u32],
        mut leeway: Leeway,
    ) -> Result<(u32, Ref<RecordedCommand>)> {
        let original = match command {
            Command::Launch(kernel, ..) => Some((*kernel).clone()),
            _ => None,
        };
        leeway.alternatives.extend(original.clone());
        let command = Kept::new(command)?;
        let sync_point = self.recording.record(&command.command(), after)?;
        let name = Ref::new(RecordedCommand { sync_point });
        self.steps.push(Step {
            name: name.clone(),
            command,
            after: after.into(),
            original,
            leeway,
        });
        Ok((sync_point, name))
    }

    /// Makes all the changes, or none. Gives the script as it was, to be dropped outside any lock.
    pub fn update(&mut self, updates: &[Update]) -> Result<Self> {
        let old = &self.recording;
        old.fixed().lock().expect(Phase::Finalized)?;
        let mut steps = self.steps.clone();
        for update in updates {
            let step = steps
                .get_mut(update.command.sync_point as usize)
                .filter(|step| step.name == update.command);
            step.ok_or_else(|| {
                error!(
                    InvalidRecordedCommand,
                    "the command is another command buffer's"
                )
            })?
            .apply(update)?;
        }
        let recording = CommandBuffer::new(old.context.clone(), old.device.clone(), old.options)?;
        for step in &steps {
            recording.record(&step.command.command(), &step.after)?;
        }
        recording.finalize()?;
        let last_run = {
            let mut state = old.fixed().lock();
            state.superseded = true;
            state.last_run.clone()
        };
        recording.fixed().lock().last_run = last_run;
        Ok(std::mem::replace(self, Self { recording, steps }))
    }
}

impl Step {
    fn apply(&mut self, update: &Update) -> Result<()> {
        let Kept::Launch(kernel, launch) = &mut self.command else {
            return Err(error!(
                InvalidRecordedCommand,
                "only a launch can be updated"
            ));
        };
        let dimensions = self.leeway.dimensions;
        let given = Launch::new(
            update.dimensions,
            update.offset,
            update.global.unwrap_or_default(),
            update.local,
            launch.cooperative,
        )?;
        ensure!(
            update.dimensions == dimensions || update.global.is_some() && update.offset.is_some(),
            InvalidValue,
            "going from {dimensions} to {} dimensions takes a global size and an offset",
            update.dimensions
        );
        let source = match &update.kernel {
            Some(other) if update.kernel != self.original => {
                ensure!(
                    self.leeway.alternatives.contains(other),
                    InvalidValue,
                    "{:?} was not named as an alternative when the launch was recorded",
                    other.name()
                );
                self.original = Some(other.clone());
                other
            }
            _ => &*kernel,
        };
        *kernel = source.duplicate(Some(update.arguments))?;
        self.leeway.dimensions = update.dimensions;
        if update.offset.is_some() {
            launch.offset = given.offset;
        }
        if update.global.is_some() {
            launch.global = given.global;
        }
        if update.global.or(update.local).is_some() {
            launch.local = given.local;
        }
        Ok(())
    }
}
