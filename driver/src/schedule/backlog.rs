//! The unfinished commands of one stream, and the choice of the next.

use std::collections::{BTreeSet, VecDeque};

use super::{Ordering, Pending, Point, Policy};
use crate::handle::Id;

/// An empty backlog keeps room for no more commands than this.
const KEPT_CAPACITY: usize = 64;
/// A command overtakes fewer than this many others.
const WINDOW: usize = 64;

#[derive(Default)]
pub struct Backlog {
    /// In the order of submission.
    pub commands: VecDeque<Pending>,
    pub context: Option<Id>,
    /// The number of the root device.
    pub device: usize,
    /// The position of the command that is ready or running, if one is.
    chosen: Option<usize>,
    pub is_running: bool,
    /// Every command up to this serial number is wanted.
    wanted: u64,
    /// Commands that are wanted for their signal. Those before them run only if they must.
    aims: BTreeSet<u64>,
    /// The last serial number that the previous [`Backlog::age`] saw.
    aged: u64,
}

/// What a stream with a backlog can do.
pub enum Next {
    /// The command is [`Backlog::chosen`].
    Start,
    /// Its first command is wanted, and waits for events or for its ring.
    Blocked,
    /// Nothing wants its commands yet.
    Dormant,
}

impl Backlog {
    pub fn choose(&mut self, policy: &mut Policy) -> Next {
        self.chosen = None;
        let (horizon, window) = match policy {
            Policy::Eager => (u64::MAX, 1),
            _ => (self.wanted.max(*self.aims.last().unwrap_or(&0)), WINDOW),
        };
        // Commands start in order, so one can overtake only those that could have started.
        let mut count = 0;
        for command in self.commands.iter_mut().take(window) {
            let is_wanted = command.end.serial() <= horizon;
            let may_start = match command.ordering {
                Ordering::Closing => count == 0,
                Ordering::Strict => count == 0 && is_wanted,
                Ordering::Gate | Ordering::Loose => is_wanted,
            };
            if !may_start {
                break;
            }
            command.waits.retain(|wait| !wait.is_over());
            let is_ready = command.waits.is_empty() && command.predecessor().is_reached();
            match (is_ready, count) {
                (true, _) => count += 1,
                (false, 0) => return Next::Blocked,
                (false, _) => break,
            }
            if command.ordering != Ordering::Loose {
                break;
            }
        }
        if count == 0 {
            return Next::Dormant;
        }
        self.chosen = Some(policy.pick(count));
        Next::Start
    }

    pub fn choose_first(&mut self) {
        self.chosen = Some(0);
    }

    pub fn chosen(&self) -> Option<&Pending> {
        self.commands.get(self.chosen?)
    }

    pub fn remove_chosen(&mut self) -> Option<Pending> {
        let command = self.commands.remove(self.chosen.take()?)?;
        self.aims.remove(&command.end.serial());
        Some(command)
    }

    pub fn clear(&mut self) {
        self.commands.clear();
        self.commands.shrink_to(KEPT_CAPACITY);
        self.aims.clear();
        self.chosen = None;
    }

    /// Wants every command up to `end`. Returns whether that is news.
    pub fn want_all(&mut self, end: Point) -> bool {
        let is_news = end.serial() > self.wanted;
        self.wanted = self.wanted.max(end.serial());
        is_news
    }

    /// Wants the one command that ends at `end`. Returns whether that is news.
    pub fn want_one(&mut self, end: Point) -> bool {
        self.ending_at(end).is_some() && self.aims.insert(end.serial())
    }

    pub fn ending_at(&mut self, end: Point) -> Option<&mut Pending> {
        let found = (self.commands).binary_search_by_key(&end.serial(), |it| it.end.serial());
        self.commands.get_mut(found.ok()?)
    }

    /// Wants the commands that were already here at the previous call.
    pub fn age(&mut self) {
        self.wanted = self.wanted.max(self.aged);
        self.aged = self.commands.back().map_or(0, |last| last.end.serial());
    }
}
