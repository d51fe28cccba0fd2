//! The commands of an updatable command buffer, and changes to its launches.

use zepi_handles::{ObjectId, Ref, object};

use super::owned_command::OwnedCommand;
use crate::command::Command;
use crate::command::data::CommandData;
use crate::command::encoder::Encoder;
use crate::error::Result;
use crate::kernel::Kernel;
use crate::kernel::arguments::SetArguments;
use crate::kernel::nd_range::NdRange;

/// The handle of one command of an updatable command buffer. The command buffer owns it.
pub struct RecordedCommand {
    pub(super) command_buffer: ObjectId,
    pub(super) sync_point: u32,
}

object!(RecordedCommand, "recorded command");

/// A change to one launch. A field that is `None` leaves that part of the launch unchanged.
pub struct Update<'a> {
    pub command: Ref<RecordedCommand>,
    /// If this differs from the launch's current kernel, the launch takes this kernel's argument
    /// values.
    pub kernel: Option<Ref<Kernel>>,
    pub arguments: SetArguments<'a>,
    pub dimensions: u32,
    pub offset: Option<&'a [usize]>,
    pub global: Option<&'a [usize]>,
    /// If this is `None` and `global` is set, zepi chooses the group size.
    pub local: Option<&'a [usize]>,
}

/// What an update needs to know of a launch, besides the command.
#[derive(Clone, Default)]
pub struct UpdateOptions {
    pub dimensions: u32,
    /// The kernels with which an update may replace the launch's original kernel.
    pub alternatives: Vec<Ref<Kernel>>,
}

#[derive(Clone)]
pub(super) struct UpdatableCommand {
    pub handle: Ref<RecordedCommand>,
    pub command: OwnedCommand,
    /// The sync points that the command waits for.
    pub after: Vec<u32>,
    /// The caller's kernel, of which `command` has a copy.
    original: Option<Ref<Kernel>>,
    options: UpdateOptions,
    /// Keeps a launch's memory objects and samplers alive while there is no recording.
    pub arguments: CommandData,
}

impl Update<'_> {
    /// Returns the command to change, and its index.
    pub(super) fn find_in<'a>(
        &self,
        commands: &'a [UpdatableCommand],
    ) -> Result<(usize, &'a UpdatableCommand)> {
        let index = self.command.sync_point as usize;
        match commands.get(index) {
            Some(command) if command.handle == self.command => Ok((index, command)),
            _ => Err(error!(
                InvalidRecordedCommand,
                "the command is another command buffer's"
            )),
        }
    }
}

impl UpdatableCommand {
    pub fn new(
        given: &Command,
        command: OwnedCommand,
        handle: Ref<RecordedCommand>,
        after: &[u32],
        mut options: UpdateOptions,
    ) -> Self {
        let original = match given {
            Command::Launch(launch) => Some(launch.kernel.clone()),
            _ => None,
        };
        options.alternatives.extend(original.clone());
        Self {
            handle,
            command,
            after: after.into(),
            original,
            options,
            arguments: CommandData::default(),
        }
    }

    /// Fails if an updated launch could not be recorded.
    pub fn check(&mut self, mut encoder: Encoder) -> Result<()> {
        if let Command::Launch(launch) = self.command.command() {
            launch.check(&mut encoder)?;
        }
        self.arguments = encoder.data;
        Ok(())
    }

    pub fn apply(&mut self, update: &Update) -> Result<()> {
        let OwnedCommand::Launch(kernel, range) = &mut self.command else {
            return Err(error!(
                InvalidRecordedCommand,
                "only a launch can be updated"
            ));
        };
        let dimensions = self.options.dimensions;
        let given = NdRange::new(
            update.dimensions,
            update.offset,
            update.global.unwrap_or_default(),
            update.local,
            range.cooperative,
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
                    self.options.alternatives.contains(other),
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
        self.options.dimensions = update.dimensions;
        if update.offset.is_some() {
            range.offset = given.offset;
        }
        if update.global.is_some() {
            range.global = given.global;
        }
        if update.global.or(update.local).is_some() {
            range.local = given.local;
        }
        Ok(())
    }
}
