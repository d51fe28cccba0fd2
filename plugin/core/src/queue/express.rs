//! The short way for the commonest commands: launches and copies that stand behind no gate, and hold
//! no more than a kernel and a few events.
//!
//! It does what [`Queue::enqueue`] would, without a plan or a request.

use std::sync::atomic::Ordering::Relaxed;

use arrayvec::ArrayVec;
use zepi_handles::{Counted, Ref};
use zepi_loader::{CommandList, Dependencies};

use super::channel::Channel;
use super::scheduler::{SPREAD, Scheduler};
use super::{Queue, Role, succession};
use crate::event::Timing;
use crate::hold::Hold;
use crate::{Address, Arguments, CommandKind, Event, Kernel, Launch, Result, Waits};

const MOST_WAITS: usize = 8;

/// `None` if the command is for [`Queue::enqueue`]; otherwise its event, if that is wanted.
pub type Express = Option<Option<Counted<Event>>>;

/// The lanes that take such a command as it is, as bits.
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
        mut waits: Option<&mut Waits>,
        wants_event: bool,
    ) -> Result<Express> {
        if !this.allows_express() || *kernel.program().context() != this.context {
            return Ok(None);
        }
        if let Some(waits) = &mut waits {
            waits.retain(|event| !event.has_retired());
            let plain =
                |event: &Ref<Event>| *event.context() == this.context && !event.may_be_gated();
            if waits.len() > MOST_WAITS || !waits.iter().all(plain) {
                return Ok(None);
            }
        }
        Self::tidy(this)?;
        let sent = kernel.launch_alone(
            launch,
            &this.device,
            set,
            #[inline(always)]
            |raw, groups| {
                let kind = CommandKind::Launch;
                (this.scheduler.lock()).express(
                    this,
                    kind,
                    Some(kernel),
                    waits,
                    wants_event,
                    #[inline(always)]
                    |list, order| list.launch(raw, groups, launch.cooperative, order),
                )
            },
        );
        Self::settle(this, sent)
    }

    /// Between pointers.
    #[inline(always)]
    pub fn copy(
        this: &Ref<Self>,
        to: Address,
        from: Address,
        size: usize,
        wants_event: bool,
    ) -> Result<Express> {
        if !this.allows_express()
            || size == 0
            || this.context.homes().len() > 1
            || this.may_use_copy_engine([size, 1, 1])
        {
            return Ok(None);
        }
        Self::tidy(this)?;

        let sent = (this.scheduler.lock()).express(
            this,
            CommandKind::UsmCopy,
            None,
            None,
            wants_event,
            #[inline(always)]
            |list, order| list.copy(to, from, size, order),
        );
        Self::settle(this, sent)
    }

    #[inline(always)]
    fn allows_express(&self) -> bool {
        (cfg!(zepi_unobserved) || !self.traced)
            && !succession::is_pending()
            && self.lost.get().is_none()
    }

    #[inline(always)]
    fn settle(this: &Ref<Self>, sent: Result<Express>) -> Result<Express> {
        #[cold]
        fn look_into(this: &Ref<Queue>, sent: Result<Express>) -> Result<Express> {
            Queue::unless_lost(this, sent)
        }
        match sent {
            Ok(sent) if this.lost.get().is_none() => Ok(sent),
            _ => look_into(this, sent),
        }
    }
}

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

    /// A ready lane whose newest command is among `waits`.
    #[inline]
    fn lane_that_ends_with(&self, queue: &Ref<Queue>, waits: &Waits) -> Option<usize> {
        self.lanes_that_end_with(queue, waits)
            .find(|lane| *lane < 32 && self.ready.lanes >> lane & 1 != 0)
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
    fn express(
        &mut self,
        queue: &Ref<Queue>,
        kind: CommandKind,
        kernel: Option<&Ref<Kernel>>,
        mut waits: Option<&mut Waits>,
        wants_event: bool,
        append: impl FnOnce(&mut CommandList, Dependencies) -> zepi_loader::Result<()>,
    ) -> Result<Express> {
        let follows = waits
            .as_ref()
            .and_then(|waits| self.lane_that_ends_with(queue, waits));
        let Some(index) = follows.or_else(
            #[inline(always)]
            || self.ready_lane(queue),
        ) else {
            return Ok(None);
        };
        let lane = &mut self.lanes[index];
        let needs_marker = lane.needs_marker();
        let Channel::InOrder(list, _) = &mut lane.channel else {
            return Ok(None);
        };
        let timed = wants_event && queue.options.profiling;
        let submitted = if timed {
            Some(queue.device.clock.recent()?)
        } else {
            None
        };
        let signal = if wants_event || needs_marker {
            Some(lane.signals.take()?)
        } else {
            None
        };
        let mut handles = ArrayVec::<_, MOST_WAITS>::new();
        if let Some(waits) = &mut waits {
            waits.retain(|event| !event.is_on_lane(queue, index));
            handles.extend(waits.iter().map(|event| event.raw().wait_handle()));
        }
        append(
            list,
            Dependencies {
                waits: &handles,
                signal: signal.as_deref(),
            },
        )?;
        self.last = index;
        lane.count_command(signal.is_some());

        let mut ledger = queue.ledger.lock();
        let entries = ledger.enter(queue, index);
        lane.newest = entries.submitted;
        while let Some(event) = waits.as_mut().and_then(|waits| waits.pop()) {
            entries.add_hold(Hold::Event(event));
        }
        if let Some(kernel) = kernel {
            entries.add_kernel(kernel);
        }
        let mut event = None;
        if let Some(signal) = signal {
            let timing = submitted.map(|ticks| Timing::new(&queue.device, ticks));
            let source = entries.source(queue, index, Default::default(), timing);
            let ours;
            (ours, event) = Event::of_express(signal, source, kind, wants_event);
            entries.add_event(ours);
        }
        ledger.close_entry(queue, false);
        Ok(Some(event))
    }
}
