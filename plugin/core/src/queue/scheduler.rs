//! Submission: which lane a command goes to, and what it must wait for there.

use std::sync::atomic::Ordering::Relaxed;

use zepi_handles::Ref;
use zepi_loader::{Dependencies, WaitHandle};

use super::channel::Work;
use super::express::Ready;
use super::lane::{Lane, Role};
use super::ledger::{LaneLedger, Ledger, Position};
use super::{NativeQueue, Order, Queue};
use crate::event::{Gates, Opener};
use crate::hold::{Hold, Holds};
use crate::scratch::Scratch;
use crate::{CommandKind, Event, Kernel, Result, Waits};

/// Lanes of one role over which an out-of-order queue spreads its work. Gates may add more.
pub(super) const SPREAD: usize = 4;

/// A command that is ready to be submitted.
pub(crate) struct Request<'a> {
    pub kind: CommandKind,
    pub role: Role,
    pub order: Order,
    pub wants_event: bool,
    pub waits: Waits,
    pub holds: Holds,
    /// Apart from `holds`, since the ledger often has it already.
    pub kernel: Option<&'a Ref<Kernel>>,
}

impl Request<'_> {
    #[inline]
    pub fn new(kind: CommandKind, wants_event: bool) -> Self {
        Self {
            kind,
            role: Role::Compute,
            order: Order::default(),
            wants_event,
            waits: Waits::new(),
            holds: Holds::new(),
            kernel: None,
        }
    }
}

#[derive(Default)]
pub(super) struct Scheduler {
    pub lanes: Vec<Lane>,
    /// The lane of the latest command.
    pub last: usize,
    /// On an out-of-order queue, what every later command waits for.
    pub barrier: Option<Ref<Event>>,
    pub ready: Ready,
}

impl Scheduler {
    pub fn add_lane(&mut self, lane: Lane, ledger: &mut Ledger) -> usize {
        self.lanes.push(lane);
        // A lane that was closed left its numbering, for the events that name it.
        if ledger.lanes.len() < self.lanes.len() {
            ledger.lanes.push(LaneLedger::new());
        }
        self.lanes.len() - 1
    }

    /// Closes idle lanes that only gates had called for.
    pub fn close_spare_lanes(&mut self, queue: &Queue) {
        while self.lanes.len() > 2 * SPREAD
            && queue.ledger.lock().lanes[self.lanes.len() - 1].is_idle()
        {
            self.lanes
                .pop()
                .into_iter()
                .for_each(|lane| lane.channel.recycle(&queue.context.lists));
        }
    }

    pub fn take_lanes(&mut self) -> impl Iterator<Item = Lane> {
        self.lanes.drain(..)
    }

    pub fn is_gated(&self) -> bool {
        !self.lanes.iter().all(|lane| lane.gates.all_open())
    }

    pub fn expose(&mut self, queue: &Ref<Queue>) -> Result<NativeQueue<usize>> {
        self.rejoin(queue)?;
        queue.exposed.store(true, Relaxed);
        self.survey(queue);
        Ok(self.lanes[0].channel.native())
    }

    /// Orders the first lane after the others, for the sake of whoever else submits to it.
    fn rejoin(&mut self, queue: &Ref<Queue>) -> Result<()> {
        if !queue.options.out_of_order && self.last != 0 {
            self.submit(
                queue,
                Work::MARKER,
                &mut Request::new(CommandKind::Marker, false),
            )?;
        }
        Ok(())
    }

    #[inline]
    pub fn submit(
        &mut self,
        queue: &Ref<Queue>,
        work: Work,
        request: &mut Request,
    ) -> Result<Option<Ref<Event>>> {
        queue.check_not_lost()?;
        let event = match queue.options.out_of_order {
            true => self.submit_out_of_order(queue, work, request),
            false => self.submit_in_order(queue, work, request),
        };
        self.survey(queue);
        event
    }

    #[inline]
    fn submit_in_order(
        &mut self,
        queue: &Ref<Queue>,
        work: Work,
        request: &mut Request,
    ) -> Result<Option<Ref<Event>>> {
        let lane = match self.lanes.iter().position(|lane| lane.serves(request.role)) {
            Some(lane) => lane,
            None => self.open_lane(queue, request.role)?,
        };
        if lane != self.last {
            request.waits.extend(self.tail(queue, self.last)?);
        }
        let gates = gather_gates(request)?;
        let event = self.send(queue, lane, work, request, &gates)?;
        self.last = lane;
        if lane != 0 && queue.is_exposed() {
            crate::error::report(self.rejoin(queue));
        }
        Ok(event)
    }

    fn submit_out_of_order(
        &mut self,
        queue: &Ref<Queue>,
        work: Work,
        request: &mut Request,
    ) -> Result<Option<Ref<Event>>> {
        self.barrier.take_if(|barrier| barrier.has_retired());
        request.waits.extend(self.barrier.clone());
        if request.order.after_earlier {
            // It goes to the first lane, which needs no event to be ordered after itself.
            for lane in 1..self.lanes.len() {
                request.waits.extend(self.tail(queue, lane)?);
            }
        }
        let gates = gather_gates(request)?;
        let lane = if request.order.after_earlier {
            0
        } else {
            self.choose(queue, request, &gates)?
        };
        request.wants_event |= request.order.before_later;
        let event = self.send(queue, lane, work, request, &gates)?;
        self.last = lane;
        if request.order.before_later {
            self.barrier.clone_from(&event);
        }
        Ok(event)
    }

    /// Straight after a command that it waits for, a command costs no wait and delays nothing.
    #[inline]
    pub fn lanes_that_end_with(
        &self,
        queue: &Ref<Queue>,
        waits: &Waits,
    ) -> impl Iterator<Item = usize> {
        let sources = waits.iter().filter_map(|event| event.source());
        let positions =
            (sources.filter(|source| source.queue.is(queue))).map(|source| source.position);
        let is_newest =
            |at: &Position| (self.lanes.get(at.lane)).is_some_and(|lane| lane.newest == at.serial);
        positions.filter(is_newest).map(|at| at.lane)
    }

    /// A lane on which the command stands behind no gate but its own.
    fn choose(&mut self, queue: &Ref<Queue>, request: &Request, gates: &Gates) -> Result<usize> {
        let fits = |index: &usize| {
            self.lanes
                .get(*index)
                .is_some_and(|lane| lane.serves(request.role) && lane.gates.within(gates))
        };
        let count = self.lanes.len();
        let ledger = queue.ledger.lock();
        let follows = self.lanes_that_end_with(queue, &request.waits).find(fits);
        let native = Some(0).filter(|first| queue.is_exposed() && fits(first));
        let found = native.or(follows).or_else(|| {
            (0..count)
                .filter(fits)
                .find(|index| ledger.lanes[*index].is_idle())
        });
        drop(ledger);

        let spread = if request.role == Role::Compute {
            SPREAD
        } else {
            1
        };
        let in_turn = || {
            (1..=count)
                .map(|step| (self.last + step) % count)
                .find(fits)
        };
        match found.or_else(|| in_turn().filter(|_| (0..count).filter(fits).count() >= spread)) {
            Some(lane) => Ok(lane),
            None => self.open_lane(queue, request.role),
        }
    }

    #[cold]
    fn open_lane(&mut self, queue: &Queue, role: Role) -> Result<usize> {
        let lane = Lane::new(queue, role)?;
        Ok(self.add_lane(lane, &mut queue.ledger.lock()))
    }

    /// An event that follows everything on the lane; `None` if there is nothing to follow.
    pub fn tail(&mut self, queue: &Ref<Queue>, lane: usize) -> Result<Option<Ref<Event>>> {
        if lane != 0 || !queue.is_exposed() {
            let ledger = &queue.ledger.lock().lanes[lane];
            if ledger.is_idle() {
                return Ok(None);
            }
            if let Some(event) = ledger.event_covering(ledger.submitted) {
                return Ok(Some(event.clone()));
            }
        }
        self.send(
            queue,
            lane,
            Work::MARKER,
            &mut Request::new(CommandKind::Marker, true),
            &Gates::default(),
        )
    }

    /// Gives the command to the driver, and moves what it holds into the ledger.
    #[inline]
    fn send(
        &mut self,
        queue: &Ref<Queue>,
        index: usize,
        work: Work,
        request: &mut Request,
        gates: &Gates,
    ) -> Result<Option<Ref<Event>>> {
        if !gates.within(&self.lanes[index].gates) && self.lanes[index].unsignalled > 0 {
            // Otherwise the end of the earlier commands would not show until the gate opens.
            self.tail(queue, index)?;
        }
        let lane = &mut self.lanes[index];
        let mut handles = Scratch::<WaitHandle>::new();
        if !request.waits.is_empty() {
            request
                .waits
                .retain(|event| !event.is_on_lane(queue, index));
            handles.extend(request.waits.iter().map(|event| event.raw().wait_handle()));
        }
        let signalled = request.wants_event || lane.needs_marker();
        let profiled = queue.options.profiling || request.kind == CommandKind::Timestamp;
        let (mut signal, mut timing) = (None, None);
        if request.wants_event && (profiled || queue.traced) {
            match lane.timed_signal(queue, work.has_several_steps()) {
                Ok(timed) => (signal, timing) = (Some(timed.0), Some(timed.1)),
                Err(error) if profiled => return Err(error),
                // The trace then makes do with the host's times.
                Err(_) => {}
            }
        }
        if signalled && signal.is_none() {
            signal = Some(lane.signals.take()?);
        }

        let first = timing
            .as_ref()
            .and_then(|timing| Some(&***timing.first.as_ref()?));
        let sent = lane.channel.send(
            work,
            Dependencies {
                waits: &handles,
                signal: signal.as_deref(),
            },
            first,
        );
        if sent.is_err() && !work.has_several_steps() {
            return sent.map(|()| None);
        }
        // From here on the device may be at work, even if a later step failed.
        lane.gates.merge(gates);
        lane.count_command(signal.is_some() && sent.is_ok());

        let mut ledger = queue.ledger.lock();
        let entries = ledger.enter(queue, index);
        lane.newest = entries.submitted;
        while let Some(hold) = request.holds.pop() {
            entries.add_hold(hold);
        }
        while let Some(event) = request.waits.pop() {
            if let Some(gate) = event.gate() {
                entries.add_hold(Hold::Gate(Opener(gate)));
            }
            entries.add_hold(Hold::Event(event));
        }
        if let Some(gate) = lane.gates.collapse() {
            entries.add_hold(Hold::Gate(Opener(gate)));
        }
        if let Some(kernel) = request.kernel {
            entries.add_kernel(kernel);
        }
        let mut event = None;
        if sent.is_err() {
            entries.add_hold(Hold::Timing(Box::new(timing)));
        } else if let Some(signal) = signal {
            let source = entries.source(queue, index, lane.gates.clone(), timing);
            let (ours, theirs) = Event::of_command(signal, source, request.kind, profiled);
            event = request.wants_event.then_some(theirs);
            entries.add_event(ours);
        }
        ledger.close_entry(queue, sent.is_err());
        sent.map(|()| event)
    }
}

/// Drops the waits that are over, and finds the gates behind which the rest stand.
#[inline]
fn gather_gates(request: &mut Request) -> Result<Gates> {
    let mut gates = Gates::default();
    for index in (0..request.waits.len()).rev() {
        let event = &request.waits[index];
        let pending = match event.source() {
            Some(_) if event.has_retired() => false,
            Some(source) => {
                gates.merge(&source.gates);
                true
            }
            None => event
                .closed_gate()?
                .map(|gate| gates.merge(&Gates::of(gate)))
                .is_some(),
        };
        if !pending {
            request.waits.swap_remove(index);
        }
    }
    Ok(gates)
}
