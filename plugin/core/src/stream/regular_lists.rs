//! Submits a stream's commands through a command queue, in batches.
//!
//! A command is recorded in the open regular list. If the device has nothing else to do, that list
//! is executed at once. Otherwise it stays open for more commands, until it is full or someone
//! calls [`RegularListSubmitter::flush`]. The queue does that before anything waits for one of
//! the commands, and the completion thread does it after a short delay in any case.

use std::collections::VecDeque;

use zepi_loader::{
    CommandList, CommandQueue, Context, Dependencies, Fence, ListHandle, Op, QueueDesc,
};

use super::append::append_in_order;
use crate::error::{Result, report};

/// The most commands in one list.
const BATCH_LIMIT: u32 = 64;
/// The most lists, and the most fences, that are kept for reuse.
const IDLE_LIMIT: usize = 32;

struct OpenList {
    list: CommandList,
    commands: u32,
    /// The list was closed, but the driver then refused to execute it.
    is_closed: bool,
}

/// One call of `zeCommandQueueExecuteCommandLists`.
struct Execution {
    lists: Vec<CommandList>,
    fence: Fence,
}

pub(super) struct RegularListSubmitter {
    open: Option<OpenList>,
    /// Oldest first.
    running: VecDeque<Execution>,
    idle_lists: Vec<CommandList>,
    idle_fences: Vec<Fence>,
    pub queue: CommandQueue,
    desc: QueueDesc,
    context: Context,
}

impl RegularListSubmitter {
    pub fn new(context: &Context, desc: QueueDesc, queue: CommandQueue) -> Self {
        Self {
            open: None,
            running: VecDeque::new(),
            idle_lists: Vec::new(),
            idle_fences: Vec::new(),
            queue,
            desc,
            context: context.clone(),
        }
    }

    /// Whether some commands were recorded and are not executing yet.
    pub fn has_open_list(&self) -> bool {
        self.open.is_some()
    }

    pub fn discard_open_list(&mut self) {
        self.open = None;
    }

    /// Resets the lists that the device has finished, which also unpins the memory that they name.
    pub fn reclaim(&mut self) -> Result<()> {
        while let Some(oldest) = self.running.front()
            && oldest.fence.is_signalled()?
            && let Some(Execution { lists, mut fence }) = self.running.pop_front()
        {
            if self.idle_fences.len() < IDLE_LIMIT {
                fence.reset()?;
                self.idle_fences.push(fence);
            }
            for mut list in lists {
                if self.idle_lists.len() < IDLE_LIMIT {
                    list.reset()?;
                    self.idle_lists.push(list);
                }
            }
        }
        Ok(())
    }

    fn empty_list(&mut self) -> Result<CommandList> {
        let QueueDesc {
            device, ordinal, ..
        } = self.desc;
        let create = || CommandList::regular(&self.context, device, ordinal, false);
        Ok(self.idle_lists.pop().map_or_else(create, Ok)?)
    }

    /// Returns the fence that the execution signals.
    ///
    /// # Safety
    /// The lists, and all that their commands use, stay alive until the device has executed them.
    unsafe fn execute(&mut self, lists: &[ListHandle]) -> Result<Fence> {
        let fence = (self.idle_fences.pop()).map_or_else(|| self.queue.fence(), Ok)?;
        // SAFETY: the caller's promise.
        unsafe { self.queue.execute(lists, &fence) }?;
        Ok(fence)
    }

    /// Executes the open list. If this fails, the list stays, and the next call tries again.
    pub fn flush(&mut self) -> Result<()> {
        let Some(open) = &mut self.open else {
            return Ok(());
        };
        if !open.is_closed {
            open.list.close()?;
            open.is_closed = true;
        }
        let handle = open.list.handle();
        // SAFETY: `running` keeps the list, and `append` was promised the rest.
        let fence = unsafe { self.execute(&[handle]) }?;
        let lists = Vec::from_iter(self.open.take().map(|open| open.list));
        self.running.push_back(Execution { lists, fence });
        Ok(())
    }

    /// Records one command. With `may_batch` false, it is executed before this returns.
    ///
    /// # Safety
    /// As for [`CommandList::append`].
    pub unsafe fn append(
        &mut self,
        ops: &[Op],
        dependencies: Dependencies,
        may_batch: bool,
    ) -> Result<()> {
        self.reclaim()?;
        if let [Op::Execute(recorded), ref after @ ..] = *ops {
            // SAFETY: the caller's promise.
            return unsafe { self.execute_recorded(recorded, after, dependencies) };
        }
        if self.open.as_ref().is_some_and(|open| open.is_closed) {
            self.flush()?;
        }
        let mut open = match self.open.take() {
            Some(open) => open,
            None => OpenList {
                list: self.empty_list()?,
                commands: 0,
                is_closed: false,
            },
        };
        // SAFETY: the caller's promise.
        let mut result = unsafe { append_in_order(&mut open.list, ops, dependencies, true) };
        open.commands += 1;
        let is_first = open.commands == 1;
        let is_due = !may_batch || self.running.is_empty() || open.commands >= BATCH_LIMIT;
        self.open = Some(open);
        if result.is_ok() && is_due {
            match self.flush() {
                Err(error) if is_first => result = Err(error),
                // The list also has commands that were accepted, so it is flushed again later.
                flushed => report(flushed),
            }
        }
        if result.is_err() && is_first {
            self.open = None;
        }
        result
    }

    /// Executes a command buffer's list, between one list that waits and one that runs `after` and signals.
    ///
    /// # Safety
    /// As for [`CommandList::append`].
    unsafe fn execute_recorded(
        &mut self,
        recorded: ListHandle,
        after: &[Op],
        Dependencies { waits, signal }: Dependencies,
    ) -> Result<()> {
        self.flush()?;
        let mut lists = Vec::new();
        let (first, last) = (vec![Op::Barrier], [after, &[Op::Barrier]].concat());
        for (ops, waits, signal) in [(first, waits, None), (last, &[][..], signal)] {
            let (mut list, dependencies) = (self.empty_list()?, Dependencies { waits, signal });
            // SAFETY: the caller's promise.
            unsafe { append_in_order(&mut list, &ops, dependencies, true) }?;
            list.close()?;
            lists.push(list);
        }
        // SAFETY: `running` keeps our two lists, and the caller keeps the rest.
        let fence = unsafe { self.execute(&[lists[0].handle(), recorded, lists[1].handle()]) }?;
        self.running.push_back(Execution { lists, fence });
        Ok(())
    }
}

impl Drop for RegularListSubmitter {
    /// The commands have completed by now, but a fence is signalled just after its last event.
    fn drop(&mut self) {
        for execution in &self.running {
            report(execution.fence.wait());
        }
    }
}
