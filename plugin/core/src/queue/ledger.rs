//! The record of a queue's unfinished commands, and of all that they hold.

use std::sync::atomic::Ordering::Relaxed;

use arrayvec::ArrayVec;
use zepi_handles::Ref;
use zepi_sync::Pending;

use super::Queue;
use crate::event::{Gates, Source, Timing};
use crate::hold::Hold;
use crate::{Event, Kernel, Result, reaper};

/// A command's place: its lane, and its number there, from 1.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Position {
    pub lane: usize,
    pub serial: u64,
}

/// How much is taken out of the ledger at a time, to be dropped outside the lock.
const RETIRED_AT_ONCE: usize = 64;

/// A submission looks for finished work this often.
const POLL_PERIOD: u32 = 32;
/// Or as seldom as this while none finishes: Intel's driver yields the processor at each "not ready".
const LONGEST_POLL_PERIOD: u32 = 256;

/// In [`Queue::busy_lanes`], which knows only the first lanes.
#[inline]
fn lane_bit(index: usize) -> u32 {
    if index < 32 { 1 << index } else { 0 }
}

/// What finished commands held.
#[derive(Default)]
pub(super) struct Retired {
    holds: ArrayVec<Hold, RETIRED_AT_ONCE>,
    events: ArrayVec<Ref<Event>, RETIRED_AT_ONCE>,
}

impl Retired {
    #[inline]
    fn is_full(&self) -> bool {
        self.holds.is_full() || self.events.is_full()
    }

    #[inline]
    pub fn let_go(&mut self) {
        self.holds.clear();
        Event::drop_all(std::iter::from_fn(|| self.events.pop()));
    }
}

#[derive(Default)]
pub(super) struct Ledger {
    pub lanes: Vec<LaneLedger>,
    /// Commands since finished ones were last looked for.
    unpolled: u32,
    /// How many more than [`POLL_PERIOD`] to let pass, since looking has lately found nothing.
    patience: u32,
    /// Among the context's busy queues.
    listed: bool,
    /// In the reaper's hands.
    watched: bool,
}

pub(super) struct LaneLedger {
    pub submitted: u64,
    pub completed: u64,
    /// The reaper watches the queue until this command is over.
    pub watch_through: u64,
    /// The commands that have an event, by serial.
    events: Pending<Ref<Event>>,
    /// Their command data, and that of the commands with no event.
    holds: Pending<Hold>,
}

impl LaneLedger {
    /// With room for the launches between two polls, yet small enough for the allocator's quick bins.
    pub fn new() -> Self {
        Self {
            submitted: 0,
            completed: 0,
            watch_through: 0,
            events: Pending::with_capacity(2 * POLL_PERIOD as usize),
            holds: Pending::with_capacity(POLL_PERIOD as usize),
        }
    }

    pub fn is_idle(&self) -> bool {
        self.completed == self.submitted
    }

    /// For the event of the newest command.
    #[inline(always)]
    pub fn source(
        &self,
        queue: &Ref<Queue>,
        lane: usize,
        gates: Gates,
        timing: Option<Timing>,
    ) -> Source {
        let position = Position {
            lane,
            serial: self.submitted,
        };
        Source {
            queue: queue.downgrade(),
            position,
            gates,
            timing,
        }
    }

    /// Gives the newest command its event.
    #[inline(always)]
    pub fn add_event(&mut self, event: Ref<Event>) {
        self.events.push_back((self.submitted, event));
    }

    /// Keeps `hold` until the newest command is over.
    #[inline]
    pub fn add_hold(&mut self, hold: Hold) {
        self.holds.push_back((self.submitted, hold));
    }

    /// Keeps `kernel` until the newest command is over. A run of its launches shares one hold.
    #[inline(always)]
    pub fn add_kernel(&mut self, kernel: &Ref<Kernel>) {
        match self.holds.back_mut() {
            Some((serial, Hold::Kernel(held))) if held == kernel => *serial = self.submitted,
            _ => self.add_hold(Hold::Kernel(kernel.clone())),
        }
    }

    /// The earliest event that shows command `serial` to be over.
    pub fn event_covering(&self, serial: u64) -> Option<&Ref<Event>> {
        let index = self.events.partition_point(|(other, _)| *other < serial);
        self.events.get(index).map(|(_, event)| event)
    }

    /// Whether some unfinished commands have no event at or after them.
    pub fn has_silent_tail(&self) -> bool {
        !self.is_idle()
            && self
                .events
                .back()
                .is_none_or(|(serial, _)| *serial < self.submitted)
    }

    /// Whether the reaper watches for a command whose end no event will show.
    pub fn awaits_silent_work(&self) -> bool {
        self.watch_through > self.completed && self.event_covering(self.watch_through).is_none()
    }

    /// The last unfinished command with a hold that `wanted` picks.
    pub fn last_holder(&self, wanted: impl Fn(&Hold) -> bool) -> Option<u64> {
        self.holds
            .iter()
            .rev()
            .find(|(_, hold)| wanted(hold))
            .map(|(serial, _)| *serial)
    }

    pub fn complete_through(&mut self, serial: u64) {
        self.completed = self.completed.max(serial);
    }

    /// Asks the driver how far the lane has got. The usual answers, all or none, take few calls.
    #[inline]
    pub fn ask_events(&mut self) -> Result<()> {
        if self.is_idle() {
            return Ok(());
        }
        let (mut over, mut unfinished) = (0, self.events.len());
        while over < unfinished {
            let probe = match (over, unfinished == self.events.len()) {
                (_, true) => unfinished - 1,
                (0, false) => 0,
                _ => over.midpoint(unfinished),
            };
            let (serial, event) = &self.events[probe];
            if event.raw().is_signalled()? {
                self.completed = self.completed.max(*serial);
                over = probe + 1;
            } else {
                unfinished = probe;
            }
        }
        Ok(())
    }

    /// Moves what finished commands hold into `retired`, as far as it has room.
    #[inline]
    fn take_finished(&mut self, retired: &mut Retired, lost: bool) {
        while !retired.is_full()
            && let Some(hold) = self.holds.take_through(self.completed)
        {
            retired.holds.push(hold);
        }
        // An event shows as retired only when the command data before it is on its way out.
        while !retired.is_full()
            && let Some(event) = self.events.take_through(self.completed)
        {
            event.retire(lost);
            retired.events.push(event);
        }
    }
}

impl Ledger {
    pub fn is_idle(&self) -> bool {
        self.lanes.iter().all(LaneLedger::is_idle)
    }

    /// Asks the driver how far the lanes have got.
    #[inline]
    pub fn ask_events(&mut self) -> Result<()> {
        let mut moved = false;
        for lane in &mut self.lanes {
            let before = lane.completed;
            lane.ask_events()?;
            moved |= lane.completed > before;
        }
        let longer = (2 * self.patience + POLL_PERIOD).min(LONGEST_POLL_PERIOD - POLL_PERIOD);
        let due = std::mem::take(&mut self.unpolled) >= POLL_PERIOD;
        self.patience = if moved || self.is_idle() {
            0
        } else if due {
            longer
        } else {
            self.patience
        };
        Ok(())
    }

    pub fn is_watched(&self) -> bool {
        self.watched
    }

    /// Counts a command that the device has been given. Its holds follow, then [`Self::close_entry`].
    #[inline(always)]
    pub fn enter(&mut self, queue: &Queue, lane: usize) -> &mut LaneLedger {
        (queue.busy_lanes).store(queue.busy_lanes.load(Relaxed) | lane_bit(lane), Relaxed);
        let entries = &mut self.lanes[lane];
        entries.submitted += 1;
        entries
    }

    #[inline(always)]
    pub fn close_entry(&mut self, queue: &Ref<Queue>, failed: bool) {
        self.list(queue);
        if queue.callers() == 0 || failed {
            self.watch(queue);
        }
        self.unpolled += 1;
        if self.unpolled >= POLL_PERIOD + self.patience || self.watched {
            queue.due.store(true, Relaxed);
        }
    }

    /// Fills `retired`. Says whether that was all, and then ends a watch that is no longer needed.
    #[inline]
    pub fn take_finished(&mut self, queue: &Ref<Queue>, retired: &mut Retired, lost: bool) -> bool {
        let mut busy = 0;
        for (index, lane) in self.lanes.iter_mut().enumerate() {
            lane.take_finished(retired, lost);
            busy |= u32::from(!lane.is_idle()) * lane_bit(index);
        }
        queue.busy_lanes.store(busy, Relaxed);
        let all = !retired.is_full();
        if all
            && self.watched
            && self
                .lanes
                .iter()
                .all(|lane| lane.completed >= lane.watch_through)
        {
            self.watched = false;
            reaper::forget_queue(queue);
        }
        all
    }

    /// Has the reaper see through all that was submitted so far.
    pub fn watch(&mut self, queue: &Ref<Queue>) {
        self.lanes
            .iter_mut()
            .for_each(|lane| lane.watch_through = lane.submitted);
        if !std::mem::replace(&mut self.watched, true) {
            reaper::watch_queue(queue);
        }
    }

    #[inline(always)]
    pub fn list(&mut self, queue: &Ref<Queue>) {
        if !self.listed {
            self.listed = true;
            queue.context.list_busy(queue);
        }
    }

    pub fn unlist(&mut self, queue: &Ref<Queue>) {
        if std::mem::take(&mut self.listed) {
            queue.context.unlist_busy(queue.downgrade());
        }
    }

    /// Says whether the context still lists the queue.
    pub fn unlist_for_drop(&mut self) -> bool {
        debug_assert!(
            self.is_idle(),
            "the reaper holds a queue that has work and no caller"
        );
        self.listed
    }
}
