//! The two ways to get work to a device: an immediate list, or regular lists on a command queue.

use std::collections::VecDeque;

use parking_lot::Mutex;
use zepi_loader::{
    CommandList, CommandQueue, Context, Dependencies, Engine, Event, Fence, IdleProbe, Native, Op,
};

use super::NativeQueue;
use crate::Result;
use crate::error::report;

/// Idle immediate lists kept by a context, and idle regular ones by a command queue.
const IDLE_LIMIT: usize = 32;

/// What one command asks of the device.
#[derive(Clone, Copy)]
pub(crate) enum Work<'a> {
    /// At least one; they run in turn.
    Ops(&'a [Op<'a>]),
    /// A closed regular list.
    Replay(&'a CommandList),
}

impl Work<'_> {
    pub const MARKER: Work<'static> = Work::Ops(&[Op::Barrier]);

    pub fn has_several_steps(&self) -> bool {
        !matches!(self, Self::Ops([_]))
    }
}

/// A context's idle in-order immediate lists. Making one is slow on real hardware.
#[derive(Default)]
pub(crate) struct ListCache(Mutex<Vec<(Engine, CommandList)>>);

impl ListCache {
    fn take(&self, engine: Engine) -> Option<CommandList> {
        let mut lists = self.0.lock();
        let index = lists.iter().rposition(|(other, _)| *other == engine)?;
        Some(lists.remove(index).1)
    }

    fn put(&self, engine: Engine, list: CommandList) {
        let mut lists = self.0.lock();
        if lists.len() == IDLE_LIMIT {
            lists.remove(0);
        }
        lists.push((engine, list));
    }

    pub fn clear(&self) {
        self.0.lock().clear();
    }
}

/// Runs what it is sent in order, whichever it is.
pub(super) enum Channel {
    InOrder(CommandList, Engine),
    /// An immediate list that may reorder, so each operation follows a barrier.
    Unordered(CommandList),
    Batched(Batcher),
}

impl Channel {
    pub fn immediate(context: &crate::Context, engine: Engine, is_compute: bool) -> Result<Self> {
        if !context.platform().features.in_order_lists {
            return Ok(Self::Unordered(CommandList::immediate(
                &context.raw,
                engine,
                false,
                false,
            )?));
        }
        let offloads = is_compute && context.platform().features.copy_offload;
        let list = context.lists.take(engine).map_or_else(
            || CommandList::immediate(&context.raw, engine, true, offloads),
            Ok,
        )?;
        Ok(Self::InOrder(list, engine))
    }

    pub fn batched(context: &Context, engine: Engine) -> Result<Self> {
        Ok(Self::Batched(Batcher::new(
            context,
            engine,
            CommandQueue::new(context, engine)?,
        )))
    }

    /// Level Zero does not say what `native` feeds, so that is taken to be `engine`.
    pub fn adopt(context: &Context, engine: Engine, native: NativeQueue<Native>) -> Self {
        match native {
            NativeQueue::ImmediateList(list) => Self::Unordered(CommandList::adopt(context, list)),
            NativeQueue::CommandQueue(queue) => Self::Batched(Batcher::new(
                context,
                engine,
                CommandQueue::adopt(context, queue),
            )),
        }
    }

    pub fn native(&self) -> NativeQueue<usize> {
        match self {
            Self::InOrder(list, _) | Self::Unordered(list) => {
                NativeQueue::ImmediateList(list.native())
            }
            Self::Batched(batcher) => NativeQueue::CommandQueue(batcher.queue.native()),
        }
    }

    pub fn idle_probe(&self) -> IdleProbe {
        match self {
            Self::InOrder(list, _) | Self::Unordered(list) => list.idle_probe(),
            Self::Batched(batcher) => batcher.queue.idle_probe(),
        }
    }

    /// `first` is signalled by the first of several steps. After a failure, some may be under way.
    #[inline]
    pub fn send(&mut self, work: Work, order: Dependencies, first: Option<&Event>) -> Result<()> {
        match (self, work) {
            (Self::InOrder(list, _), Work::Ops([op])) => Ok(list.append(op, order)?),
            (Self::InOrder(list, _), Work::Ops(ops)) => append_all(list, ops, order, first, false),
            (Self::Unordered(list), Work::Ops(ops)) => append_all(list, ops, order, first, true),
            (Self::Batched(batcher), work) => batcher.send(work, order, first),
            (Self::InOrder(list, _), Work::Replay(recorded)) if first.is_none() => {
                Ok(list.append(&Op::Run(recorded), order)?)
            }
            // The barrier gives a start to profile. The run is last, so a failure means it was not sent.
            (Self::InOrder(list, _) | Self::Unordered(list), Work::Replay(recorded)) => {
                append_all(list, &[Op::Barrier, Op::Run(recorded)], order, first, true)
            }
        }
    }

    /// Frees the regular lists that have run, but for a few.
    pub fn reclaim(&mut self) -> Result<()> {
        match self {
            Self::Batched(batcher) => batcher.reclaim(),
            _ => Ok(()),
        }
    }

    /// Keeps an idle list of ours for the next queue.
    pub fn recycle(self, cache: &ListCache) {
        if let Self::InOrder(list, engine) = self {
            cache.put(engine, list);
        }
    }
}

fn append_all(
    list: &mut CommandList,
    ops: &[Op],
    order: Dependencies,
    first: Option<&Event>,
    barriers: bool,
) -> Result<()> {
    for (index, op) in ops.iter().enumerate() {
        let step = Dependencies {
            waits: if index == 0 { order.waits } else { &[] },
            signal: if index + 1 == ops.len() {
                order.signal
            } else {
                first.filter(|_| index == 0)
            },
        };
        // Only a barrier with no wait list covers all that came before.
        if barriers && !(matches!(op, Op::Barrier) && step.waits.is_empty()) {
            list.append(&Op::Barrier, Dependencies::default())?;
        }
        list.append(op, step)?;
    }
    Ok(())
}

/// Records each command in a regular list and executes it at once, so no work sits unsent.
pub(super) struct Batcher {
    /// Oldest first.
    running: VecDeque<Batch>,
    idle: Vec<Batch>,
    queue: CommandQueue,
    engine: Engine,
    context: Context,
}

struct Batch {
    list: CommandList,
    /// Follows a replayed list, to signal its end.
    after: Option<CommandList>,
    fence: Fence,
}

impl Batcher {
    fn new(context: &Context, engine: Engine, queue: CommandQueue) -> Self {
        Self {
            running: VecDeque::new(),
            idle: Vec::new(),
            queue,
            engine,
            context: context.clone(),
        }
    }

    fn new_list(&self) -> Result<CommandList> {
        Ok(CommandList::regular(
            &self.context,
            self.engine.device,
            self.engine.ordinal,
            false,
        )?)
    }

    fn reclaim(&mut self) -> Result<()> {
        while self
            .running
            .front()
            .map(|batch| batch.fence.is_signalled())
            .transpose()?
            == Some(true)
        {
            self.idle.extend(
                self.running
                    .pop_front()
                    .filter(|_| self.idle.len() < IDLE_LIMIT),
            );
        }
        Ok(())
    }

    fn blank_batch(&mut self) -> Result<Batch> {
        self.reclaim()?;
        let Some(mut batch) = self.idle.pop() else {
            return Ok(Batch {
                list: self.new_list()?,
                after: None,
                fence: self.queue.fence()?,
            });
        };
        batch.fence.reset()?;
        batch.list.reset()?;
        batch.after.as_mut().map(CommandList::reset).transpose()?;
        Ok(batch)
    }

    fn send(&mut self, work: Work, order: Dependencies, first: Option<&Event>) -> Result<()> {
        let mut batch = self.blank_batch()?;
        match work {
            Work::Ops(ops) => {
                append_all(&mut batch.list, ops, order, first, true)?;
                batch.list.close()?;
                self.queue.execute(&[&batch.list], &batch.fence)?;
            }
            Work::Replay(recorded) => {
                append_all(
                    &mut batch.list,
                    &[Op::Barrier],
                    Dependencies {
                        signal: first,
                        ..order
                    },
                    None,
                    true,
                )?;
                batch.list.close()?;
                let mut after = batch.after.take().map_or_else(|| self.new_list(), Ok)?;
                after.append(
                    &Op::Barrier,
                    Dependencies {
                        waits: &[],
                        ..order
                    },
                )?;
                after.close()?;
                self.queue
                    .execute(&[&batch.list, recorded, &after], &batch.fence)?;
                batch.after = Some(after);
            }
        }
        self.running.push_back(batch);
        Ok(())
    }
}

impl Drop for Batcher {
    /// The commands are over by now, but a fence follows its list's last event by a moment.
    fn drop(&mut self) {
        self.running
            .iter()
            .for_each(|batch| report(batch.fence.wait()));
    }
}
