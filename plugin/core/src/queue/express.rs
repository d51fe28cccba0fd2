//! The short way for the commonest command: a launch that waits for nothing and holds only its kernel.
//!
//! It does what [`Queue::enqueue`] would, without a plan or a request.

use std::sync::atomic::Ordering::Relaxed;

use zepi_handles::{Counted, Ref};
use zepi_loader::{Dependencies, Op};

use super::channel::Channel;
use super::scheduler::{SPREAD, Scheduler};
use super::{Queue, Request, Role, Work, succession};
use crate::event::Timing;
use crate::{Arguments, CommandKind, Event, Kernel, Launch, Result};

/// What became of a launch.
pub enum Express {
    /// With its event, if that is wanted.
    Sent(Option<Counted<Event>>),
    /// It is for [`Queue::enqueue`].
    Declined,
}

/// The lanes that take such a launch as it is, as bits.
#[derive(Default, Clone, Copy)]
pub(super) struct Ready {
    lanes: u32,
    /// No lane is to be opened when these are busy.
    enough: bool,
}

impl Queue {
    /// `set` gives arguments, as in [`crate::Command::Launch`].
    #[inline(always)]
    pub fn launch(
        this: &Ref<Self>,
        kernel: &Ref<Kernel>,
        launch: &Launch,
        set: impl Fn(&mut Arguments) -> Result<()>,
        wants_event: bool,
    ) -> Result<Express> {
        if (!cfg!(zepi_unobserved) && this.traced)
            || succession::is_pending()
            || *kernel.program().context() != this.context
        {
            return Ok(Express::Declined);
        }
        Self::tidy(this)?;
        let sent = kernel.launch_alone(launch, &this.device, set, |raw, groups| {
            let op = (raw, groups, launch.cooperative);
            this.scheduler.lock().launch(this, kernel, op, wants_event)
        });
        match sent {
            Ok(sent) => Ok(sent.map_or(Express::Declined, Express::Sent)),
            Err(error) => Self::unless_lost(this, Err(error)),
        }
    }
}

/// A kernel that has its state, the number of groups, and whether they cooperate.
type Prepared<'a> = (&'a zepi_loader::Kernel, [u32; 3], bool);

impl Scheduler {
    /// Call after anything else has changed the lanes, their gates or the barrier.
    pub fn survey(&mut self, queue: &Queue) {
        let in_order = !queue.options.out_of_order;
        let obstacle = queue.is_exposed() || self.barrier.is_some() || (in_order && self.last != 0);
        let lanes = self
            .lanes
            .iter()
            .take(if in_order { 1 } else { 2 * SPREAD });
        let ready = lanes.enumerate().filter(|(_, lane)| {
            !obstacle
                && lane.role == Role::Compute
                && matches!(lane.channel, Channel::InOrder(..))
                && lane.gates.all_open()
        });
        let (lanes, count) = ready.fold((0, 0), |(bits, count), (index, _)| {
            (bits | 1 << index, count + 1)
        });
        self.ready = Ready {
            lanes,
            enough: count >= if in_order { 1 } else { SPREAD },
        };
    }

    /// An idle lane, or else the next in turn.
    #[inline(always)]
    fn ready_lane(&self, queue: &Queue) -> Option<usize> {
        let Ready { lanes, enough } = self.ready;
        let first = |bits: u32| Some(bits.trailing_zeros() as usize);
        match lanes & !queue.busy_lanes.load(Relaxed) {
            _ if lanes == 1 && enough => Some(0),
            0 if !enough => None,
            0 => match lanes & (!1_u32).wrapping_shl(self.last as u32) {
                0 => first(lanes),
                later => first(later),
            },
            idle => first(idle),
        }
    }

    #[inline(always)]
    fn launch(
        &mut self,
        queue: &Ref<Queue>,
        kernel: &Ref<Kernel>,
        op: Prepared,
        wants_event: bool,
    ) -> Result<Option<Counted<Event>>> {
        let index = self
            .ready_lane(queue)
            .filter(|_| queue.lost.get().is_none());
        let found = index.and_then(|index| Some((index, self.lanes.get_mut(index)?)));
        let Some((index, lane)) = found else {
            return self.launch_in_full(queue, kernel, op, wants_event);
        };
        let signal = (wants_event || lane.needs_marker())
            .then(|| lane.signals.take())
            .transpose()?;
        let timing = (wants_event && queue.options.profiling)
            .then(|| Timing::begin(&queue.device))
            .transpose()?;
        let Channel::InOrder(list, _) = &mut lane.channel else {
            unreachable!("a ready lane has an in-order list");
        };
        let order = Dependencies {
            waits: &[],
            signal: signal.as_deref(),
        };
        list.launch(op.0, op.1, op.2, order)?;
        self.last = index;
        lane.count_command(signal.is_some());

        let mut ledger = queue.ledger.lock();
        let entries = ledger.enter(queue, index);
        entries.add_kernel(kernel);
        let event = signal.and_then(|signal| {
            let source = entries.source(queue, index, Default::default(), timing);
            let (ours, theirs) = Event::of_launch(signal, source, wants_event);
            entries.add_event(ours);
            theirs
        });
        ledger.close_entry(queue, false);
        Ok(event)
    }

    #[inline(never)]
    fn launch_in_full(
        &mut self,
        queue: &Ref<Queue>,
        held: &Ref<Kernel>,
        (kernel, groups, cooperative): Prepared,
        wants_event: bool,
    ) -> Result<Option<Counted<Event>>> {
        let mut request = Request::new(CommandKind::Launch, wants_event);
        request.kernel = Some(held);
        let event = self.submit(
            queue,
            Work::Ops(&[Op::Launch {
                kernel,
                groups,
                cooperative,
            }]),
            &mut request,
        )?;
        Ok(event.filter(|_| wants_event).map(Counted::from))
    }
}
