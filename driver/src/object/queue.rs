//! Command queues, and the [`Submitter`] that they have in common with immediate lists.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;

use crate::diagnostic::error::{Result, require};
use crate::driver::QueueScope;
use crate::handle::table::{Boxed, Shared, table};
use crate::scheduler::lifetime;
use crate::scheduler::stream::StreamInfo;

table!(QUEUES: Boxed<Queue>, Queue, _ze_command_queue_handle_t);

/// Where and how a queue or an immediate list submits its commands.
#[derive(Clone, Copy)]
pub struct Submitter {
    pub info: StreamInfo,
    /// The index within the queue group.
    pub index: u32,
    /// A submission returns only when it has completed.
    pub is_synchronous: bool,
}

pub struct Queue {
    pub target: QueueScope,
    pub submitter: Submitter,
    /// The number of live fences.
    pub fences: AtomicUsize,
}

impl Shared<Queue> {
    pub fn destroy(&self) -> Result {
        let (id, count) = (self.id, self.fences.load(SeqCst));
        lifetime::check_unused(id, &id)?;
        require!(
            count == 0,
            LiveChildren,
            "{id} still has {count} live fence(s)"
        );
        lifetime::destroy_boxed(&QUEUES, id)?;
        self.submitter.info.stream.close()
    }
}
