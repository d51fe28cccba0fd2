//! Commands that a device has been given ahead of time.
//!
//! A device with queues of its own runs best when they are full. So under the eager policy, the
//! thread that submits a command puts it straight into a [`Pipe`], if its waits are over or lie
//! earlier in the same pipe. Such a stream is *in flight*. Its commands *land*, and so complete,
//! when some thread asks the pipe and finds them over: see [`super::watcher`].
//!
//! A mark in a pipe costs about as much as a launch, so one is made only where something must be
//! seen to end before later work does.

use std::collections::VecDeque;

use super::state::State;
use super::{Action, Condition, Pending, Point, Route, Wait, check_not_lost, may_fly, worker};
use crate::engine::{Mishap, Pipe, Work};
use crate::object::driver;

/// A pipe is given no more commands than this, so that giving it one never blocks.
const DEPTH: usize = 256;
/// There is a mark after at most so many commands, so that they land while the pipe is busy.
const STRIDE: usize = 64;

pub struct Flight {
    pub route: Route,
    pipe: Box<dyn Pipe>,
    /// So many of the stream's oldest commands are in flight.
    count: usize,
    /// The serial number of the last of them.
    last: u64,
    /// For each mark, oldest first, the serial number that is complete when it passes.
    marks: VecDeque<u64>,
    /// How many commands follow the last mark.
    unmarked: usize,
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
            && self.count < DEPTH
            && (self.is_timed || !command.is_timed())
            && command.waits.iter().all(|wait| self.covers(wait))
    }

    fn add(&mut self, command: &Pending) -> Result<(), Mishap> {
        let (work, is_timed) = (command.action.work(), command.is_timed());
        let is_due = self.is_awaited || self.unmarked >= STRIDE;
        if is_timed || work.is_some() && self.unmarked != 0 && is_due {
            self.mark(is_timed)?;
        }
        (self.count, self.last) = (self.count + 1, command.end.serial());
        if let Some(work) = work {
            // SAFETY: the pending command holds the driver's memory that the work names until it
            // lands. For any other memory, the application promises the same.
            unsafe { self.pipe.push(work) }?;
        }
        self.unmarked += 1;
        self.is_awaited |= command.signal.is_some();
        if is_timed { self.mark(true) } else { Ok(()) }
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

    /// Starts a flight with a stream's first command, which is ready. Returns whether it could.
    pub fn take_off(&mut self, route: Route) -> bool {
        let first = &self.backlogs[route.stream.index()].commands[0];
        if !(may_fly() && first.action.work().is_some_and(|it| can_pipe(route, it))) {
            return false;
        }
        // If there is no pipe, a worker will find out why.
        let Ok(Ok(pipe)) = driver::get().map(|driver| driver.engine.open_pipe(route.device)) else {
            return false;
        };
        let mut flight = Flight {
            route,
            pipe,
            count: 0,
            last: first.end.serial() - 1,
            marks: VecDeque::new(),
            unmarked: 0,
            is_awaited: false,
            is_timed: first.is_timed(),
            time: 0,
        };
        let outcome = flight.add(first);
        self.flights.push(flight);
        self.running += 1;
        self.backlogs[route.stream.index()].is_running = true;
        match outcome {
            Ok(()) => self.feed(self.flights.len() - 1),
            Err(mishap) => self.give_up(&mishap),
        }
        super::watcher::alert(self);
        true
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

    /// After a submission to a stream in flight. Now and then, its old commands land in passing.
    pub fn extend_flight(&mut self, index: usize) {
        self.feed(index);
        let flight = &self.flights[index];
        if flight.last.is_multiple_of(STRIDE as u64) || flight.count >= DEPTH {
            self.land(index, false);
            self.spread_news();
        }
    }

    /// Loses the device. What is in flight is left to land, since it may still use its memory.
    fn give_up(&mut self, mishap: &Mishap) {
        worker::report(mishap, Vec::new());
        super::mark_lost();
        self.has_news = true;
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
            let flight = &mut self.flights[index];
            let landed = flight.count - (flight.last - serial) as usize;
            flight.count -= landed;
            let is_over = flight.count == 0;
            for _ in 0..landed {
                self.backlogs[route.stream.index()].choose_first();
                self.complete(route, times);
            }
            if is_over {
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

    /// Notes that a thread waits for `condition`, which later work must therefore not delay.
    pub fn await_in_flight(&mut self, condition: Condition) {
        let end = condition.end();
        if let Some(flight) = self.flights.iter_mut().find(|it| it.holds(end)) {
            flight.is_awaited |= end.serial() + flight.unmarked as u64 > flight.last;
        }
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
