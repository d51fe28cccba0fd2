//! The regular lists in which a stream records its batches. `batch.rs` fills and runs them.

use std::collections::VecDeque;

use zepi_loader::{CommandList, QueueDesc};

use crate::context::Context;
use crate::event::cache::EventCache;
use crate::pool::lists::ListKind;

#[derive(Default)]
pub(super) struct Batches {
    /// The list in which launches are being recorded.
    pub open: Option<CommandList>,
    /// A list that the driver has not accepted yet, and whether it is closed.
    pub full: Option<(CommandList, bool)>,
    /// Each list with the serial of the command that runs it, oldest first.
    pub running: VecDeque<(u64, CommandList)>,
    /// On an out-of-order queue the launches of a batch may overlap, as they would on several
    /// streams. Only an in-order list can signal counter-based events, so they have ordinary ones.
    pub unordered_events: Option<EventCache>,
}

impl Batches {
    #[inline]
    pub fn holds_launches(&self) -> bool {
        self.open.is_some() || self.full.is_some()
    }

    pub fn discard(&mut self) {
        (self.open, self.full) = (None, None);
    }

    /// Gives the lists that have run to the context.
    pub fn reclaim(&mut self, completed: u64, context: &Context, desc: QueueDesc) {
        let kind = self.kind();
        let finished = self.running.partition_point(|it| it.0 <= completed);
        for (_, list) in self.running.drain(..finished) {
            context.lists.put(kind, desc, list);
        }
    }

    pub fn kind(&self) -> ListKind {
        match self.unordered_events {
            Some(_) => ListKind::Regular,
            None => ListKind::RegularInOrder,
        }
    }
}
