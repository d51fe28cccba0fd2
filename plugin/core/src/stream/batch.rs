//! Records launches in a regular list, which the stream's immediate list then runs as one command.
//!
//! `queue/batching.rs` decides when. Invariant: while a batch is open, its launches are the stream's
//! newest commands. The command that runs the list has an event, so a list is reset only after the
//! device has left it: the event of its last launch would not show that.

use zepi_loader::{CommandList, Op};

use super::{Stream, StreamConfig, event_cache};
use crate::command::data::CommandData;
use crate::error::Result;
use crate::event::Waits;
use crate::event::kind::CommandKind;

/// The most lists of one stream that are unfinished. Each takes over 1 MiB in Intel's driver.
const RUNNING_LIMIT: usize = 32;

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
