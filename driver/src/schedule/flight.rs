//! Commands that a device has been given ahead of time.
//!
//! A device with queues of its own runs best when they are full. So under the eager policy, the
//! thread that submits a command puts it straight into a [`Pipe`], if its waits are over or lie
//! earlier in the same pipe. Such a stream is *in flight*. Its commands *land*, and so complete,
//! when some thread asks the pipe and finds them over: see [`super::watcher`].
//!
//! A mark in a pipe costs about as much as a launch, so one is made only where something must be
//! seen to end before later work does. Launches that no mark or event parts share one [`Pending`].

use std::collections::VecDeque;

use super::state::State;
use super::{Action, Condition, Pending, Point, Route, Wait, check_not_lost, may_fly, worker};
use crate::engine::{Borrowed, Mishap, Pipe, Work};
use crate::error::Result;
use crate::handle::{Id, Ref};
use crate::object::driver;
use crate::object::event::Event;

/// A pipe is given no more commands than this, so that giving it one never blocks.
const DEPTH: u64 = 256;
/// There is a mark after at most so many commands, so that they land while the pipe is busy.
const STRIDE: u64 = 128;

pub struct Flight {
    pub route: Route,
    pipe: Box<dyn Pipe>,
    /// So many entries of the stream's backlog are in flight.
    count: usize,
    /// The serial numbers of the last command that has landed, and of the last in flight.
    landed: u64,
    last: u64,
    /// For each mark, oldest first, the serial number that is complete when it passes.
    marks: VecDeque<u64>,
    /// How many commands follow the last mark.
    unmarked: u64,
    /// Something waits for one of those, and must not wait for later work.
    is_awaited: bool,
    /// It began with a timed mark, from which the pipe reckons the times of the others.
    is_timed: bool,
    /// When the latest mark passed.
    time: u64,
}

impl Flight {
    fn mark(&mut self, is_timed: bool) -> Result<(), Mishap> {
        self.pipe.mark(is_timed)?;
        self.marks.push_back(self.last);
        (self.unmarked, self.is_awaited) = (0, false);
        Ok(())
    }

    fn holds(&self, point: Point) -> bool {
        point.stream() == Some(self.route.stream.index()) && point.serial() <= self.last
    }

    /// Whether the order of the pipe sees to a wait, if that is not over anyway.
    fn covers(&self, wait: &Wait) -> bool {
        wait.is_over() || {
            let end = wait.condition().end();
            self.holds(end) && !end.is_reached()
        }
    }

    fn admits(&self, command: &Pending) -> bool {
        let is_for_pipe = match &command.action {
            Action::Nothing => true,
            Action::Engine(work) => can_pipe(self.route, work),
            _ => false,
        };
        is_for_pipe
            && self.has_room(command.is_timed())
            && command.waits.iter().all(|wait| self.covers(wait))
    }

    fn has_room(&self, is_timed: bool) -> bool {
        self.last - self.landed < DEPTH && (self.is_timed || !is_timed)
    }

    /// Whether more work must have a mark before it.
    fn is_mark_due(&self) -> bool {
        self.unmarked != 0 && (self.is_awaited || self.unmarked >= STRIDE)
    }

    /// Adds the next command, whose work `start` puts into the pipe.
    #[inline]
    fn add_with(
        &mut self,
        signal: Option<Ref<Event>>,
        start: Option<impl FnOnce(&mut dyn Pipe) -> Result<(), Mishap>>,
    ) -> Result<(), Mishap> {
        let is_timed = signal.is_some_and(|event| event.is_timed());
        let needs_mark = is_timed || start.is_some() && self.is_mark_due();
        let marked = if needs_mark {
            self.mark(is_timed)
        } else {
            Ok(())
        };
        (self.last, self.unmarked) = (self.last + 1, self.unmarked + 1);
        self.is_awaited |= signal.is_some();
        marked?;
        start.map_or(Ok(()), |start| start(&mut *self.pipe))?;
        if is_timed { self.mark(true) } else { Ok(()) }
    }

    fn add(&mut self, command: &Pending) -> Result<(), Mishap> {
        self.count += 1;
        // SAFETY: the pending command holds the driver's memory that the work names until it
        // lands. For any other memory, the application promises the same.
        let start =
            (command.action.work()).map(|work| |pipe: &mut dyn Pipe| unsafe { pipe.push(work) });
        self.add_with(command.signal, start)?;
        self.is_awaited |= command.is_awaited && self.unmarked != 0;
        Ok(())
    }

    /// The next serial number that is newly complete, with the start and end of its command.
    fn next_landing(&mut self, asks_for_all: bool) -> Result<Option<(u64, [u64; 2])>, Mishap> {
        if self.marks.is_empty() {
            let is_over = asks_for_all && self.pipe.is_empty()?;
            return Ok(is_over.then_some((self.last, [0; 2])));
        }
        let Some(time) = self.pipe.pass_mark()? else {
            return Ok(None);
        };
        let times = [std::mem::replace(&mut self.time, time), time];
        Ok(self.marks.pop_front().map(|serial| (serial, times)))
    }
}

fn can_pipe(route: Route, work: &Work) -> bool {
    driver::get().is_ok_and(|driver| driver.engine.can_pipe(route.device, work))
}

impl State {
    pub fn flight_of(&self, stream: usize) -> Option<usize> {
        (self.flights.iter()).position(|it| it.route.stream.index() == stream)
    }

    /// Starts a flight that has nothing in it yet. If there is no pipe, a worker will find out why.
    fn open_flight(&mut self, route: Route, landed: u64, is_timed: bool) -> Option<usize> {
        self.flights.push(Flight {
            route,
            pipe: driver::get().ok()?.engine.open_pipe(route.device).ok()?,
            count: 0,
            landed,
            last: landed,
            marks: VecDeque::new(),
            unmarked: 0,
            is_awaited: false,
            is_timed,
            time: 0,
        });
        self.running += 1;
        self.backlogs[route.stream.index()].is_running = true;
        Some(self.flights.len() - 1)
    }

    /// Starts a flight with a stream's first command, which is ready. Returns whether it could.
    pub fn take_off(&mut self, route: Route) -> bool {
        let first = &self.backlogs[route.stream.index()].commands[0];
        if !(may_fly() && first.action.work().is_some_and(|it| can_pipe(route, it))) {
            return false;
        }
        let Some(index) = self.open_flight(route, first.end.serial() - 1, first.is_timed()) else {
            return false;
        };
        match self.flights[index].add(&self.backlogs[route.stream.index()].commands[0]) {
            Ok(()) => self.feed(index),
            Err(mishap) => self.give_up(&mishap),
        }
        super::watcher::alert(self);
        true
    }

    /// As a submission and a [`State::feed`] would, but with no copy of the launch, and with no
    /// hold that the launches just before it have.
    #[inline]
    pub fn launch_at_once(
        &mut self,
        route: &Route,
        launch: &Borrowed,
        uses: &[Id],
        signal: Option<Ref<Event>>,
    ) -> Result<bool> {
        let (stream, is_timed) = (route.stream.index(), signal.is_some_and(|it| it.is_timed()));
        let length = self.open(route).commands.len();
        let flight = self.flight_of(stream);
        let shares = match flight.map(|index| &self.flights[index]) {
            None if length == 0 => false,
            Some(it) if it.count == length && it.has_room(is_timed) => {
                it.unmarked != 0 && !it.is_mark_due() && !is_timed
            }
            _ => return Ok(false),
        };
        let objects = uses.iter().copied().chain(signal.map(|event| event.id));
        let commands = &mut self.backlogs[stream].commands;
        match commands.back_mut().filter(|last| shares && last.has_room()) {
            Some(last) => last.hold_too(objects)?,
            None => {
                commands.push_back(Pending::for_launches());
                let outcome = commands[length].hold_too(objects);
                outcome.inspect_err(|_| commands.truncate(length))?;
            }
        }
        let landed = route.stream.end().serial();
        let Some(index) = flight.or_else(|| self.open_flight(*route, landed, is_timed)) else {
            self.backlogs[stream].commands.clear();
            return Ok(false);
        };
        let (flight, commands) = (
            &mut self.flights[index],
            &mut self.backlogs[stream].commands,
        );
        flight.count = commands.len();
        let last = &mut commands[flight.count - 1];
        (last.end, last.signal) = (route.stream.count_submitted(), signal);
        if last.first_end == Point::NEVER {
            last.first_end = last.end;
        }
        if let Some(event) = signal {
            event.expect_signal(last.end);
        }
        // SAFETY: the kernel and the driver's memory are held until the launch lands.
        let start = |pipe: &mut dyn Pipe| unsafe { pipe.launch(launch) };
        if let Err(mishap) = flight.add_with(signal, Some(start)) {
            self.give_up(&mishap);
        }
        self.land_in_passing(index);
        Ok(true)
    }

    /// Adds to a flight what may follow it.
    pub fn feed(&mut self, index: usize) {
        let flight = &mut self.flights[index];
        let commands = &self.backlogs[flight.route.stream.index()].commands;
        while let Some(next) = commands.get(flight.count)
            && may_fly()
            && flight.admits(next)
        {
            if let Err(mishap) = flight.add(next) {
                return self.give_up(&mishap);
            }
        }
    }

    /// Now and then, a thread that submits lands the old commands of its stream.
    pub fn land_in_passing(&mut self, index: usize) {
        let Flight { last, landed, .. } = self.flights[index];
        if last.is_multiple_of(STRIDE) && last - landed > STRIDE {
            self.land(index, false);
            self.spread_news();
            worker::recruit(self);
            super::watcher::alert(self);
        }
    }

    /// Loses the device. What is in flight is left to land, since it may still use its memory.
    fn give_up(&mut self, mishap: &Mishap) {
        worker::report(mishap, Vec::new());
        self.note_loss();
        super::watcher::alert(self);
    }

    /// Completes what a pipe has finished. Only `asks_for_all` looks past the last mark.
    fn land(&mut self, index: usize, asks_for_all: bool) {
        let route = self.flights[index].route;
        loop {
            let landing = self.flights[index].next_landing(asks_for_all);
            let (serial, times) = match landing {
                Ok(Some(landing)) => landing,
                Ok(None) => return self.feed(index),
                Err(mishap) => {
                    // CUDA has stopped all work by the time that it reports a fault.
                    self.give_up(&mishap);
                    (self.flights[index].last, [0; 2])
                }
            };
            self.flights[index].landed = serial;
            while let backlog = &mut self.backlogs[route.stream.index()]
                && (backlog.commands.front()).is_some_and(|it| it.end.serial() <= serial)
            {
                backlog.choose_first();
                self.flights[index].count -= 1;
                self.complete(route, times);
            }
            if self.flights[index].count == 0 {
                self.flights.swap_remove(index);
                self.running -= 1;
                self.backlogs[route.stream.index()].is_running = false;
                worker::FINISHED.notify_all();
                return self.advance(route);
            }
        }
    }

    /// Completes all that any pipe has finished, and starts what has waited for that.
    pub fn land_all(&mut self) {
        if self.flights.is_empty() {
            return;
        }
        // A flight that ends gives its place to a later one.
        for index in (0..self.flights.len()).rev() {
            self.land(index, true);
        }
        self.spread_news();
        worker::recruit(self);
    }

    /// Lands what a thread waits for, and sees to it that later work will not delay that.
    pub fn land_for(&mut self, condition: Condition) {
        let end = condition.end();
        let Some(index) = self.flights.iter().position(|it| it.holds(end)) else {
            return self.land_all();
        };
        let flight = &mut self.flights[index];
        let is_unmarked = end.serial() + flight.unmarked > flight.last;
        flight.is_awaited |= is_unmarked;
        if self.needs_landing() {
            return self.land_all();
        }
        self.land(index, is_unmarked);
        self.spread_news();
        worker::recruit(self);
    }

    /// Whether a command or a thread is held up until something lands.
    pub fn needs_landing(&self) -> bool {
        let has_more =
            |it: &Flight| self.backlogs[it.route.stream.index()].commands.len() > it.count;
        !self.sleepers.is_empty()
            || !self.stalled.is_empty()
            || self.flights.iter().any(has_more)
            || check_not_lost().is_err()
    }
}
