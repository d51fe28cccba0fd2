//! Finding out what a queue has finished, waiting for it, and letting go of what it held.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use zepi_handles::{Object, Ref};
use zepi_sync::QuickGuard;

use super::Queue;
use super::channel::Channel;
use super::ledger::{Ledger, Position, Retired};
use crate::hold::{Freed, Hold};
use crate::{Device, Error, Event, Kind, Result, Waits, reaper};

impl Queue {
    /// Lets go of what the commands that `ledger` shows as over hold, outside the lock.
    fn retire<'a>(this: &'a Ref<Self>, ledger: QuickGuard<'a, Ledger>) {
        let lost = this.lost.get().is_some();
        let take = |ledger: &mut QuickGuard<Ledger>, retired: &mut Retired| {
            ledger.take_finished(this, retired, lost)
        };
        this.retirement
            .run(ledger, || this.ledger.lock(), take, Retired::let_go);
    }

    pub(crate) fn retire_through(this: &Ref<Self>, position: Position) {
        let mut ledger = this.ledger.lock();
        ledger.lanes[position.lane].complete_through(position.serial);
        // What the command waited for on other lanes is over too. An error shows at the next poll.
        for (index, lane) in ledger.lanes.iter_mut().enumerate() {
            if index != position.lane {
                _ = lane.ask_events();
            }
        }
        Self::retire(this, ledger);
    }

    /// A lost device runs nothing more, so everything can go; but no event counts as complete.
    pub(crate) fn lose(this: &Ref<Self>, cause: &Error) {
        let mut ledger = this.ledger.lock();
        this.lost.get_or_init(|| cause.clone());
        ledger
            .lanes
            .iter_mut()
            .for_each(|lane| lane.complete_through(lane.submitted));
        Self::retire(this, ledger);
    }

    #[inline]
    pub(super) fn unless_lost<T>(this: &Ref<Self>, result: Result<T>) -> Result<T> {
        let result = result.and_then(|value| this.check_not_lost().map(|()| value));
        result.inspect_err(|error| {
            if error.kind() == Kind::DeviceLost {
                Self::lose(this, error);
            }
        })
    }

    /// Before a submission: retires finished work now and then, or always while some is awaited.
    #[inline]
    pub(super) fn tidy(this: &Ref<Self>) -> Result<()> {
        if !this.due.load(Relaxed) {
            return Ok(());
        }
        this.due.store(false, Relaxed);
        Self::look(this, false)
    }

    /// Retires all that is over, without waiting.
    pub(crate) fn poll(this: &Ref<Self>) -> Result<()> {
        Self::look(this, true)
    }

    #[inline(never)]
    fn look(this: &Ref<Self>, thoroughly: bool) -> Result<()> {
        if this.options.profiling || this.traced {
            Self::unless_lost(this, Self::note_idle_lists(this))?;
        }
        let mut ledger = this.ledger.lock();
        let mut result = ledger.ask_events();
        if result.is_ok()
            && (thoroughly || ledger.is_watched())
            && ledger.lanes.iter().any(|lane| lane.has_silent_tail())
        {
            result = QuickGuard::unlocked(&mut ledger, || Self::ask_lists(this, !thoroughly));
        }
        Self::retire(this, ledger);
        Self::unless_lost(this, result)
    }

    /// Spares idle lanes the query of an event with timestamps, in which Intel's driver may wait for those.
    fn note_idle_lists(this: &Ref<Self>) -> Result<()> {
        let Some(scheduler) = this.scheduler.try_lock() else {
            return Ok(());
        };
        for (lane, entries) in scheduler.lanes.iter().zip(&mut this.ledger.lock().lanes) {
            if let (Channel::InOrder(list, _), false) =
                (&lane.channel, entries.is_idle() || this.is_exposed())
            {
                match list.idle_probe().is_idle_within(Duration::ZERO) {
                    Ok(true) => entries.complete_through(entries.submitted),
                    Err(error) if !error.is_unsupported() => return Err(error.into()),
                    _ => {}
                }
            }
        }
        Ok(())
    }

    /// Asks the lists themselves about commands that have no event.
    fn ask_lists(this: &Ref<Self>, submitting: bool) -> Result<()> {
        // If a submission is under way, its list is not idle.
        let Some(mut scheduler) = this.scheduler.try_lock() else {
            return Ok(());
        };
        for lane in 0..scheduler.lanes.len() {
            let ledger = this.ledger.lock();
            let entries = &ledger.lanes[lane];
            let (silent, serial, awaited) = (
                entries.has_silent_tail(),
                entries.submitted,
                entries.awaits_silent_work(),
            );
            drop(ledger);
            if !silent {
                continue;
            }
            match scheduler.lanes[lane]
                .channel
                .idle_probe()
                .is_idle_within(Duration::ZERO)
            {
                Ok(true) => this.ledger.lock().lanes[lane].complete_through(serial),
                // The command about to follow would hide the end of what is awaited.
                Ok(false) if submitting && awaited => drop(scheduler.tail(this, lane)?),
                Ok(false) => {}
                Err(error) if error.is_unsupported() => drop(scheduler.tail(this, lane)?),
                Err(error) => return Err(error.into()),
            }
        }
        Ok(())
    }

    /// Counts what others may have submitted to an exposed lane as one command with no event.
    fn count_foreign_work(&self, ledger: &mut Ledger) {
        if self.is_exposed() && !self.given_back.load(Relaxed) {
            ledger.lanes[0].submitted += 1;
        }
    }

    pub fn is_idle(this: &Ref<Self>) -> Result<bool> {
        this.count_foreign_work(&mut this.ledger.lock());
        Self::poll(this)?;
        Ok(this.ledger.lock().is_idle())
    }

    /// Has the work so far seen through unasked, and `freed` kept until then. Says if there is any.
    pub(crate) fn watch(this: &Ref<Self>, freed: Option<&Arc<Freed>>) -> bool {
        let mut ledger = this.ledger.lock();
        this.count_foreign_work(&mut ledger);
        if ledger.is_idle() {
            ledger.unlist(this);
            return false;
        }
        for lane in ledger.lanes.iter_mut().filter(|lane| !lane.is_idle()) {
            freed
                .into_iter()
                .for_each(|freed| lane.add_hold(Hold::Freed(freed.clone())));
        }
        ledger.watch(this);
        this.due.store(true, Relaxed);
        true
    }

    /// Waits for everything submitted before this call.
    pub fn finish(this: &Ref<Self>) -> Result<()> {
        let result = Self::wait_for_lanes(this);
        let result = Self::unless_lost(this, result);
        this.retirement.let_end();
        reaper::help();
        result
    }

    /// Waits for everything that was submitted to `device`, through any queue.
    pub fn finish_all_of(device: &Device) -> Result<()> {
        let mut queues = Self::table()
            .live()
            .filter(|queue| device.covers(&queue.device));
        queues.try_for_each(|queue| Self::finish(&queue))
    }

    fn wait_for_lanes(this: &Ref<Self>) -> Result<()> {
        let mut tails = Waits::new();
        let mut scheduler = this.scheduler.lock();
        let exposed = this.is_exposed();
        for lane in usize::from(exposed)..scheduler.lanes.len() {
            tails.extend(scheduler.tail(this, lane)?);
        }
        drop(scheduler);
        if exposed {
            Self::wait_for_exposed_lane(this)?;
        }
        tails.iter().try_for_each(Event::wait)?;
        this.flush_output();
        this.scheduler
            .try_lock()
            .into_iter()
            .for_each(|mut scheduler| scheduler.close_spare_lanes(this));
        Ok(())
    }

    /// Asks the list, and appends nothing: its other user may be appending now.
    fn wait_for_exposed_lane(this: &Ref<Self>) -> Result<()> {
        let scheduler = this.scheduler.lock();
        let mut ledger = this.ledger.lock();
        this.count_foreign_work(&mut ledger);
        if ledger.lanes[0].is_idle() {
            return Ok(());
        }
        let (probe, serial) = (
            scheduler.lanes[0].channel.idle_probe(),
            ledger.lanes[0].submitted,
        );
        drop((ledger, scheduler));
        match reaper::wait(|patience| probe.is_idle_within(patience)) {
            Ok(()) => Self::retire_through(this, Position { lane: 0, serial }),
            Err(error) if error.is_unsupported() => {
                let tail = this.scheduler.lock().tail(this, 0)?;
                tail.iter().try_for_each(Event::wait)?;
            }
            Err(error) => return Err(error.into()),
        }
        Ok(())
    }

    /// A driver prints what kernels wrote when their list is synchronised.
    pub(super) fn flush_output(&self) {
        for lane in self
            .scheduler
            .try_lock()
            .iter_mut()
            .flat_map(|scheduler| &mut scheduler.lanes)
        {
            if lane.unflushed {
                crate::error::report(lane.channel.reclaim());
                lane.unflushed = !lane
                    .channel
                    .idle_probe()
                    .is_idle_within(Duration::ZERO)
                    .unwrap_or(true);
            }
        }
    }

    /// Waits until no unfinished command has a hold that `wanted` picks. Says whether one had.
    pub(crate) fn wait_for_holders(
        this: &Ref<Self>,
        wanted: impl Fn(&Hold) -> bool,
    ) -> Result<bool> {
        let lanes = this.ledger.lock().lanes.len();
        let mut waited = false;
        for lane in 0..lanes {
            let ledger = this.ledger.lock();
            let Some(serial) = ledger.lanes[lane].last_holder(&wanted) else {
                continue;
            };
            let mut event = ledger.lanes[lane].event_covering(serial).cloned();
            drop(ledger);
            if event.is_none() && lane == 0 && this.is_exposed() {
                Self::wait_for_exposed_lane(this)?;
            } else if event.is_none() {
                event = this.scheduler.lock().tail(this, lane)?;
            }
            event.iter().try_for_each(Event::wait)?;
            waited = true;
        }
        this.retirement.let_end();
        Ok(waited)
    }
}
