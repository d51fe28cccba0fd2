//! Command queues, and what they share with immediate lists.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;

use super::driver::{self, Device, QueueGroup};
use super::event::Event;
use crate::error::{Result, require};
use crate::handle::{Boxed, INDEX_BITS, Id, Ref, Shared, fence, table};
use crate::profile::ring::Ring;
use crate::schedule::{self, Action, Command, Pending, Route, Wait};

table!(QUEUES: Boxed<Queue>, Queue, _ze_command_queue_handle_t);

/// What a list or queue was created for.
#[derive(Clone, Copy)]
pub struct Target {
    pub context: Id,
    pub device: &'static Device,
    pub group: &'static QueueGroup,
}

impl Target {
    /// Equal for two targets only if they take the same kernels and arguments. Never zero.
    pub fn key(&self) -> u64 {
        // There are fewer than 512 devices, so this fits between a handle's index and generation.
        let rest = (self.device.index as u64) << 1 | u64::from(self.group.runs_kernels);
        self.context.handle() | rest << INDEX_BITS
    }
}

/// The part of a queue or an immediate list that runs commands.
#[derive(Clone, Copy)]
pub struct Runner {
    pub route: Route,
    /// The index within the queue group.
    pub index: u32,
    /// A submission returns only when it is complete.
    pub is_synchronous: bool,
    /// `None` with no profile.
    pub ring: Option<&'static Ring>,
}

pub struct Queue {
    pub target: Target,
    pub runner: Runner,
    pub fences: AtomicUsize,
}

/// Commands, with the list that they came from.
pub type Batch<'a> = (Id, &'a [Command]);

impl Runner {
    /// Its stream must be idle.
    pub fn close(&self) -> Result {
        self.ring.inspect(|ring| ring.forget(self.route.stream));
        self.route.stream.close()
    }

    /// Completes a command that takes no time and has nothing to wait for, if no other stands
    /// before it. Returns whether it did.
    #[inline(always)]
    pub fn try_skip(&self, signal: Option<Ref<Event>>) -> bool {
        if !schedule::can_skip(self.route.stream) {
            return false;
        }
        if let Some(event) = signal {
            event.signal();
        }
        true
    }

    /// Submits all the commands, or none. `owner` is the queue or the immediate list.
    pub fn submit(&self, owner: Id, batches: &[Batch]) -> Result {
        schedule::check_not_lost()?;
        let commands = batches
            .iter()
            .flat_map(|(list, commands)| commands.iter().map(|it| (*list, it)));
        commands
            .clone()
            .try_for_each(|(_, command)| command.objects().try_for_each(Id::check_live))?;

        let is_instant = driver::is_instant();
        let mut rest = commands.skip_while(|(_, command)| {
            let takes_no_time = match command.action {
                Action::Nothing | Action::EmptyLaunch => true,
                Action::Engine(_) => is_instant,
                _ => false,
            };
            takes_no_time
                && command.waits.iter().all(Wait::is_over)
                && self.try_skip(command.signal)
        });
        let hold = |(list, command)| Pending::new(command, &[self.route.context, owner, list]);
        let Some(first) = rest.next().map(hold).transpose()? else {
            return Ok(());
        };
        let others = rest.map(hold).collect::<Result<Vec<_>>>()?;
        if first.follows_an_event() || others.iter().any(Pending::follows_an_event) {
            // Whoever signals one of the events from now on sees that it is held.
            fence::heavy();
        }
        let commands = std::iter::once(first).chain(others);
        match self.ring {
            Some(ring) => ring.submit(self.route, commands.collect())?,
            None => schedule::submit(self.route, commands)?,
        }
        if self.is_synchronous {
            self.route.stream.synchronize(u64::MAX)?;
            self.ring.inspect(|ring| ring.flush());
        }
        Ok(())
    }
}

impl Shared<Queue> {
    pub fn destroy(&self) -> Result {
        let (id, count) = (self.id, self.fences.load(SeqCst));
        id.check_unused(&id)?;
        require!(
            count == 0,
            LiveChildren,
            ZE_RESULT_ERROR_HANDLE_OBJECT_IN_USE,
            "{id} still has {count} live fence(s)"
        );
        QUEUES.delete(id)?;
        self.runner.close()
    }
}
