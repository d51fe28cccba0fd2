//! The unfinished commands of one stream, oldest first, each with its [`CommandData`].
//!
//! Invariant: a command stays here until the driver has shown it to be complete. The stream runs
//! its commands in order, so one signalled event also shows that for all earlier commands. The
//! launches of a batch are the exception: only the command that runs the batch is asked about them.

use std::collections::VecDeque;

use arrayvec::ArrayVec;
use zepi_handles::Ref;

use crate::command::data::{CommandData, Resource};
use crate::error::{Result, report};
use crate::event::{Event, Origin};
use crate::pending_work::Users;

pub(crate) struct InFlightCommand {
    /// The command's number in its stream, from 1.
    serial: u64,
    data: CommandData,
    event: Option<Ref<Event>>,
    /// It has an event, and is no launch of a batch.
    shows_progress: bool,
}

impl InFlightCommand {
    fn progress_event(&self) -> Option<&Ref<Event>> {
        self.event.as_ref().filter(|_| self.shows_progress)
    }
}

/// Completed commands on their way out of a queue, to be dropped once the queue is unlocked.
pub(crate) type Retired = ArrayVec<InFlightCommand, 64>;

#[derive(Default)]
pub(crate) struct InFlight {
    commands: VecDeque<InFlightCommand>,
    /// The serial of the newest command.
    pub submitted: u64,
    /// The commands up to this serial are known to be complete.
    pub completed: u64,
}

impl InFlight {
    #[inline]
    pub fn is_idle(&self) -> bool {
        self.completed == self.submitted
    }

    /// The number of records that were not retired yet.
    #[inline]
    pub fn len(&self) -> usize {
        self.commands.len()
    }

    /// Whether every command has also been retired.
    pub fn is_empty(&self) -> bool {
        self.commands.is_empty()
    }

    /// Adds the command that was just appended without an event.
    #[inline(always)]
    pub fn push(&mut self, data: &mut CommandData) {
        self.submitted += 1;
        let serial = self.submitted;
        // Without an event, two commands complete together as far as we can tell. So they share a
        // record if the second retains nothing new.
        if data.resources.is_empty()
            && let Some(last) = self.commands.back_mut()
            && last.event.is_none()
            && last.data.kernel == data.kernel
        {
            last.serial = serial;
            return;
        }
        let data = std::mem::take(data);
        self.commands.push_back(InFlightCommand {
            serial,
            data,
            event: None,
            shows_progress: false,
        });
    }

    /// Adds the command that was just appended, and leaves `data` empty.
    #[inline(always)]
    pub fn push_with_event(
        &mut self,
        event: Ref<Event>,
        shows_progress: bool,
        data: &mut CommandData,
    ) {
        self.submitted += 1;
        self.commands.push_back(InFlightCommand {
            serial: self.submitted,
            data: std::mem::take(data),
            event: Some(event),
            shows_progress,
        });
    }

    /// Retires one command that has completed, whatever the earlier ones are doing.
    pub fn take_one(&mut self, serial: u64) -> Option<InFlightCommand> {
        let index = (self.commands).binary_search_by_key(&serial, |it| it.serial);
        let command = self.commands.remove(index.ok()?)?;
        command.event.as_ref()?.command()?.retire(false);
        Some(command)
    }

    /// Keeps `resource` until the newest command completes.
    pub fn retain(&mut self, resource: Resource) {
        if let Some(last) = self.commands.back_mut() {
            last.data.resources.push(resource);
        }
    }

    /// The index of the first command whose serial is above `serial`.
    fn index_after(&self, serial: u64) -> usize {
        (self.commands).partition_point(|command| command.serial <= serial)
    }

    /// The events of the commands whose serials are above `serial`, oldest first.
    pub fn events_after(&self, serial: u64) -> impl DoubleEndedIterator<Item = &Ref<Event>> {
        let commands = self.commands.range(self.index_after(serial)..);
        commands.filter_map(InFlightCommand::progress_event)
    }

    /// Whether the newest command is unfinished, and no event will show when it completes.
    pub fn ends_without_event(&self) -> bool {
        !self.is_idle() && (self.commands.back()).is_some_and(|last| !last.shows_progress)
    }

    /// The serial of the newest unfinished command among `users`.
    pub fn last_of(&self, users: Users) -> Option<u64> {
        let mut commands = self.commands.iter().rev();
        Some(
            commands
                .find(|command| command.data.is_among(users))?
                .serial,
        )
    }

    pub fn complete_through(&mut self, serial: u64) {
        self.completed = self.completed.max(serial);
    }

    /// Asks the driver how far the stream has got, and returns whether it has moved on.
    ///
    /// Usually all commands have completed, or none. So this queries the newest event, then the
    /// oldest, and only then searches between them.
    pub fn query_events(&mut self) -> Result<bool> {
        if self.is_idle() {
            return Ok(false);
        }
        let before = self.completed;
        let (mut low, mut high) = (self.index_after(before), self.commands.len());
        let mut first_probes = [high - 1, low].into_iter();
        while low < high {
            let probe = (first_probes.next()).unwrap_or(low.midpoint(high));
            let probe = probe.clamp(low, high - 1);
            let mut nearest = (low..=probe).rev().chain(probe + 1..high);
            let with_event = |index: usize| Some((index, self.commands[index].progress_event()?));
            let Some((index, event)) = nearest.find_map(with_event) else {
                break;
            };
            if event.raw().is_signalled()? {
                (self.completed, low) = (self.commands[index].serial, index + 1);
            } else {
                high = index;
            }
        }
        Ok(self.completed > before)
    }

    /// Moves completed commands into `retired`, until that is full.
    ///
    /// If the list `is_imported`, its owner may destroy it while their events still exist. So each
    /// event is queried once here, after which it no longer points to the list (`EventPool::put`).
    #[inline]
    pub fn take_completed(&mut self, retired: &mut Retired, is_lost: bool, is_imported: bool) {
        let count = (self.index_after(self.completed)).min(retired.remaining_capacity());
        let start = retired.len();
        retired.extend(self.commands.drain(..count));
        for command in &retired[start..] {
            if let Some(Origin::Command(info)) = command.event.as_ref().map(|it| &it.origin) {
                if is_imported && !is_lost {
                    report(info.signal.is_signalled());
                }
                info.retire(is_lost);
            }
        }
    }
}
