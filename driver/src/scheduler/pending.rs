//! The unfinished commands of one stream, and the choice of which of them runs next.

use std::collections::{BTreeSet, VecDeque};

use super::command::{Ordering, Pending};
use super::event::Wait;
use super::policy::Policy;
use super::stream::{StreamInfo, SyncPoint};

/// An empty stream keeps capacity for no more commands than this.
const KEPT_CAPACITY: usize = 64;
/// A command overtakes fewer than this many others.
const WINDOW: usize = 64;

#[derive(Default)]
pub struct PendingCommands {
    /// In the order of submission.
    pub commands: VecDeque<Pending>,
    /// `None` until the first submission.
    pub info: Option<StreamInfo>,
    /// The position of the command that is ready or running, if there is one.
    pub chosen: Option<usize>,
    pub is_running: bool,
    /// Every command up to this serial number is demanded.
    demanded: u64,
    /// Commands that are demanded only for their signal. Earlier ones run only if the order
    /// requires it.
    demanded_signals: BTreeSet<u64>,
    /// The last serial number that the previous [`PendingCommands::age`] saw.
    aged: u64,
}

impl PendingCommands {
    /// Chooses the next command, if one can start. Returns true if none can because the first
    /// command, which is demanded, still has something to wait for.
    pub fn choose(&mut self, policy: &mut Policy) -> bool {
        self.chosen = None;
        let last_signal = self.demanded_signals.last().copied().unwrap_or(0);
        let (last_demanded, window) = match policy {
            Policy::Eager => (u64::MAX, 1),
            _ => (self.demanded.max(last_signal), WINDOW),
        };
        // Commands start in order, so one can overtake only those that could have started.
        let mut count = 0;
        for command in self.commands.iter_mut().take(window) {
            let is_demanded = command.end.serial() <= last_demanded;
            let may_start = match command.ordering {
                Ordering::Fence => count == 0,
                Ordering::InOrder => count == 0 && is_demanded,
                Ordering::Barrier | Ordering::Unordered => is_demanded,
            };
            if !may_start {
                break;
            }
            command.waits.retain(|wait| !wait.is_complete());
            match (command.waits.is_empty(), count) {
                (true, _) => count += 1,
                (false, 0) => return true,
                (false, _) => break,
            }
            if command.ordering != Ordering::Unordered {
                break;
            }
        }
        self.chosen = (count != 0).then(|| policy.pick(count));
        false
    }

    pub fn chosen(&self) -> Option<&Pending> {
        self.commands.get(self.chosen?)
    }

    pub fn remove_chosen(&mut self) -> Option<Pending> {
        let command = self.commands.remove(self.chosen.take()?)?;
        self.demanded_signals.remove(&command.end.serial());
        Some(command)
    }

    pub fn clear(&mut self) {
        self.commands.clear();
        self.commands.shrink_to(KEPT_CAPACITY);
        self.demanded_signals.clear();
        self.chosen = None;
    }

    /// Demands what `wait` needs of this stream. Returns whether that was not demanded before.
    pub fn demand(&mut self, wait: Wait) -> bool {
        let (end, before) = (wait.end(), self.demanded);
        if let Wait::Event(_) = wait {
            return self.ending_at(end).is_some() && self.demanded_signals.insert(end.serial());
        }
        self.demanded = before.max(end.serial());
        self.demanded != before
    }

    pub fn ending_at(&mut self, end: SyncPoint) -> Option<&mut Pending> {
        let found = (self.commands).binary_search_by_key(&end.serial(), |it| it.end.serial());
        self.commands.get_mut(found.ok()?)
    }

    /// Demands the commands that were already here at the previous call.
    pub fn age(&mut self) {
        self.demanded = self.demanded.max(self.aged);
        self.aged = self.commands.back().map_or(0, |last| last.end.serial());
    }
}
