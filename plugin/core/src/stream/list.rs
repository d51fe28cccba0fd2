//! The kinds of Level Zero object through which a stream can submit its commands.

use std::time::Duration;

use zepi_loader::{CommandList, CommandQueue, Dependencies, ListReference, Native, Op, QueueDesc};

use super::append::append_in_order;
use super::regular_lists::RegularListSubmitter;
use crate::command::encoder::copy_of;
use crate::context::Context;
use crate::error::Result;

/// A queue's native handle is of one of these two types.
#[derive(Debug, Clone, Copy)]
pub enum NativeQueue<List = usize, Queue = usize> {
    ImmediateList(List),
    CommandQueue(Queue),
}

pub type ImportedQueue = NativeQueue<Native<CommandList>, Native<CommandQueue>>;

/// Whichever it is, it runs commands in the order in which they were appended.
pub(super) enum CommandListKind {
    InOrder(CommandList),
    /// An immediate list that may reorder its operations, so each of them follows a barrier.
    Unordered(CommandList),
    Regular(Box<RegularListSubmitter>),
}

impl CommandListKind {
    pub fn regular(context: &Context, desc: QueueDesc, queue: CommandQueue) -> Self {
        let submitter = RegularListSubmitter::new(&context.raw, desc, queue);
        Self::Regular(Box::new(submitter))
    }

    /// Level Zero does not say which engine `native` submits to, so that is taken to be `desc`.
    pub fn import(context: &Context, desc: QueueDesc, native: ImportedQueue) -> Self {
        match native {
            NativeQueue::ImmediateList(list) => {
                Self::Unordered(CommandList::adopt(&context.raw, list))
            }
            NativeQueue::CommandQueue(queue) => {
                Self::regular(context, desc, CommandQueue::adopt(&context.raw, queue))
            }
        }
    }

    pub fn native(&self) -> NativeQueue {
        match self {
            Self::InOrder(list) | Self::Unordered(list) => {
                NativeQueue::ImmediateList(list.native())
            }
            Self::Regular(submitter) => NativeQueue::CommandQueue(submitter.queue.native()),
        }
    }

    pub fn immediate(&mut self) -> &mut CommandList {
        match self {
            Self::InOrder(list) | Self::Unordered(list) => list,
            Self::Regular(_) => unreachable!("the stream serves `EngineType::ImmediateList`"),
        }
    }

    /// Returns `None` for regular lists, to which an event does not point.
    pub fn reference(&self) -> Option<ListReference> {
        match self {
            Self::InOrder(list) | Self::Unordered(list) => Some(list.reference()),
            Self::Regular(_) => None,
        }
    }

    /// # Safety
    /// As for [`CommandList::append`].
    #[inline(always)]
    pub unsafe fn append(
        &mut self,
        ops: &[Op],
        dependencies: Dependencies,
        may_batch: bool,
    ) -> Result<()> {
        let needs_barriers = matches!(self, Self::Unordered(_));
        // SAFETY: the caller's promise.
        unsafe {
            match self {
                Self::InOrder(list) | Self::Unordered(list) => {
                    append_in_order(list, ops, dependencies, needs_barriers)
                }
                Self::Regular(submitter) => {
                    let Dependencies { waits, signal } = dependencies;
                    submitter.append(&copy_of(ops), Dependencies { waits, signal }, may_batch)
                }
            }
        }
    }

    #[inline]
    pub fn has_open_list(&self) -> bool {
        matches!(self, Self::Regular(submitter) if submitter.has_open_list())
    }

    /// Gives the device the commands that were only recorded so far.
    pub fn flush(&mut self) -> Result<()> {
        match self {
            Self::Regular(submitter) => submitter.flush(),
            _ => Ok(()),
        }
    }

    /// Returns whether all work completed within `timeout`, also that which others have submitted.
    pub fn synchronize(&mut self, timeout: Duration) -> Result<bool> {
        match self {
            Self::InOrder(list) | Self::Unordered(list) => Ok(list.synchronize(timeout)?),
            Self::Regular(submitter) => {
                submitter.flush()?;
                let is_idle = submitter.queue.synchronize(timeout)?;
                submitter.reclaim().map(|()| is_idle)
            }
        }
    }
}
