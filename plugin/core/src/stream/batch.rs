//! Records launches in a regular list, which the stream's immediate list then runs as one command.
//!
//! `queue/batching.rs` decides when. Invariant: while a batch is open, its launches are the stream's
//! newest commands. The command that runs the list has an event, so a list is reset only after the
//! device has left it: the event of its last launch would not show that.

use std::collections::VecDeque;

use zepi_loader::{CommandList, Op, QueueDesc};

use super::{Stream, StreamConfig, event_cache};
use crate::command::data::CommandData;
use crate::context::Context;
use crate::error::Result;
use crate::event::Waits;
use crate::event::cache::EventCache;
use crate::event::kind::CommandKind;
use crate::pool::lists::ListKind;

/// The most lists of one stream that are unfinished. Each takes over 1 MiB in Intel's driver.
const RUNNING_LIMIT: usize = 32;

#[derive(Default)]
pub(super) struct Batches {
    /// The list in which launches are being recorded.
    pub open: Option<CommandList>,
    /// A list that the driver has not accepted yet, and whether it is closed.
    full: Option<(CommandList, bool)>,
    /// Each list with the serial of the command that runs it, oldest first.
    running: VecDeque<(u64, CommandList)>,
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

    fn kind(&self) -> ListKind {
        match self.unordered_events {
            Some(_) => ListKind::Regular,
            None => ListKind::RegularInOrder,
        }
    }
}

impl Stream {
    #[inline]
    pub fn has_open_batch(&self) -> bool {
        self.batches.open.is_some()
    }

    /// Has [`Self::append`] record launches until [`Self::flush`], and returns whether it will. The
    /// caller flushes before it appends anything else.
    pub fn open_batch(&mut self, config: &StreamConfig, is_in_order: bool) -> Result<bool> {
        let (context, desc, batches) = (&config.context, self.desc, &mut self.batches);
        if !is_in_order && batches.unordered_events.is_none() {
            batches.unordered_events = Some(event_cache(config, self.id, None, false));
        }
        batches.reclaim(self.in_flight.completed, context, desc);
        if batches.running.len() >= RUNNING_LIMIT {
            return Ok(false);
        }
        batches.open = Some(match context.lists.take(batches.kind(), desc) {
            Some(mut list) => list.reset().map(|()| list)?,
            None => CommandList::regular(&context.raw, desc.device, desc.ordinal, is_in_order)?,
        });
        Ok(true)
    }

    /// Runs the recorded launches. If this fails, they stay, and the next call tries again.
    #[inline(never)]
    pub(super) fn submit_batch(&mut self) -> Result<()> {
        let batches = &mut self.batches;
        if let Some(list) = batches.open.take() {
            batches.full = Some((list, false));
        }
        let Some((list, is_closed)) = &mut batches.full else {
            return Ok(());
        };
        if !*is_closed {
            list.close()?;
            *is_closed = true;
        }
        let (run, data) = (Op::Execute(list.handle()), &mut CommandData::default());
        self.append_and_push(
            &[run],
            &mut Waits::new(),
            data,
            Some(CommandKind::Marker),
            None,
        )?;
        let list = self
            .batches
            .full
            .take()
            .map(|(list, _)| (self.in_flight.submitted, list));
        self.batches.running.extend(list);
        Ok(())
    }
}
