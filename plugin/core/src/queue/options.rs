//! What a caller says about a queue, and about each command that it enqueues.

use crate::event::Waits;
use crate::event::kind::CommandKind;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub enum Priority {
    Low,
    #[default]
    Normal,
    High,
}

#[derive(Debug, Clone, Copy, Default)]
pub struct QueueOptions {
    pub out_of_order: bool,
    pub profiling: bool,
    /// The front end's own flags, which are only reported back.
    pub flags: u64,
    pub priority: Priority,
    /// Whether to use immediate command lists or regular ones. `None` leaves the choice to us.
    pub immediate: Option<bool>,
    pub compute_index: Option<u32>,
    /// Commands that the releasing thread enqueues later run after this queue's work.
    pub release_orders_later_work: bool,
}

/// How a command is ordered with the others of an out-of-order queue, beyond its wait list.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub struct Order {
    pub after_earlier: bool,
    pub before_later: bool,
}

/// The parameters that all enqueue calls share.
pub struct EnqueueArgs<'a> {
    pub kind: CommandKind,
    /// A successful call empties this.
    pub waits: &'a mut Waits,
    pub order: Order,
    pub wants_event: bool,
    pub blocking: bool,
}

impl<'a> EnqueueArgs<'a> {
    /// Pass this to a function that is not inlined. The compiler then still knows the values that
    /// are constant for a launch.
    #[inline(always)]
    pub(crate) fn reborrow(&mut self) -> EnqueueArgs<'_> {
        EnqueueArgs {
            waits: self.waits,
            ..*self
        }
    }

    /// For a command that does not block, and whose event is wanted.
    pub fn after(waits: &'a mut Waits, kind: CommandKind) -> Self {
        Self {
            kind,
            waits,
            order: Order::default(),
            wants_event: true,
            blocking: false,
        }
    }
}
