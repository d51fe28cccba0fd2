//! What the scheduler's lock guards: each stream's backlog, and who waits.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use parking_lot::Condvar;

use super::backlog::{Backlog, Next};
use super::flight::Flight;
use super::takeover::Habit;
use super::timer::Timer;
use super::watcher::Watch;
use super::worker::Pool;
use super::{
    Action, Condition, HALTS, LOST, Pending, Point, Policy, Route, check_not_lost, is_halted,
};
use crate::check::origin::Appended;
use crate::engine::{self, Work};
use crate::handle::Id;
use crate::object::driver;
use crate::profile::{cache, ring::Submission};

pub struct Sleeper {
    pub condition: Condition,
    pub alarm: Arc<Condvar>,
}

/// A command that a worker or a waiter has taken on.
pub struct Job {
    pub route: Route,
    pub work: Arc<Work>,
    pub is_timed: bool,
    pub submission: Option<Submission>,
    pub origin: Option<Arc<Appended>>,
}

/// A stream with a backlog is in exactly one of four places: stalled, ready, with a worker, or in
/// flight.
pub struct State {
    /// By stream index.
    pub(super) backlogs: Vec<Backlog>,
    /// Streams whose next command waits for an event, for the end of a pause, or to be wanted.
    pub(super) stalled: Vec<Route>,
    /// Streams whose next command waits only for a worker, by urgency.
    ready: [VecDeque<Route>; 3],
    /// An event was signalled, or work came to be wanted, since
    /// the stalled streams were last looked at.
    has_news: bool,
    pub flights: Vec<Flight>,
    pub watch: Watch,
    /// Streams that are with a worker or in flight.
    pub running: usize,
    pub sleepers: Vec<Sleeper>,
    pub pool: Pool,
    pub habit: Habit,
    pub policy: Policy,
    pub timer: Timer,
}

impl State {
    pub const fn new() -> Self {
        Self {
            backlogs: Vec::new(),
            stalled: Vec::new(),
            ready: [const { VecDeque::new() }; 3],
            has_news: false,
            flights: Vec::new(),
            watch: Watch::new(),
            running: 0,
            sleepers: Vec::new(),
            pool: Pool::new(),
            habit: Habit::new(),
            policy: Policy::Eager,
            timer: Timer {
                period: Duration::ZERO,
                is_running: false,
            },
        }
    }

    fn backlog(&mut self, route: Route) -> &mut Backlog {
        &mut self.backlogs[route.stream.index()]
    }

    /// The backlog of a stream that is about to be given commands.
    pub(super) fn open(&mut self, route: &Route) -> &mut Backlog {
        let index = route.stream.index();
        if self.backlogs.len() <= index {
            self.backlogs.resize_with(index + 1, Backlog::default);
        }
        let backlog = &mut self.backlogs[index];
        (backlog.context, backlog.device) = (Some(route.context), route.device);
        backlog
    }

    pub fn submit(&mut self, route: Route, commands: impl IntoIterator<Item = Pending>) {
        let backlog = self.open(&route);
        let was_idle = backlog.commands.is_empty();
        for mut command in commands {
            command
                .waits
                .iter_mut()
                .for_each(|wait| *wait = wait.capture());
            command.end = route.stream.count_submitted();
            command.first_end = command.end;
            if let Some(event) = command.signal {
                event.expect_signal(command.end);
            }
            backlog.commands.push_back(command);
        }
        if was_idle {
            self.advance(route);
        } else if let Some(flight) = self.flight_of(route.stream.index()) {
            self.feed(flight);
            self.land_in_passing(flight);
        }
        if !self.policy.is_eager() {
            self.after_held_submission();
        } else if was_idle {
            self.spread_news();
        }
    }

    /// The new commands may signal what a stream or a thread already waits for.
    fn after_held_submission(&mut self) {
        for index in 0..self.sleepers.len() {
            self.want(self.sleepers[index].condition);
        }
        if !self.stalled.is_empty() && self.policy.starts_unasked() {
            let route = self.stalled[self.policy.pick(self.stalled.len())];
            self.want(Condition::Point(route.stream.end()));
        }
        self.retry_stalled();
    }

    /// Lets the work start that `condition` depends on, at the next [`State::spread_news`].
    pub fn want(&mut self, condition: Condition) {
        let (end, want): (_, fn(&mut Backlog, Point) -> bool) = match condition {
            Condition::Point(point) => (point, Backlog::want_all),
            Condition::Event(event) => (event.signaller(), Backlog::want_one),
        };
        if let Some(backlog) = end.stream().and_then(|it| self.backlogs.get_mut(it)) {
            self.has_news |= want(backlog, end);
        }
    }

    /// Wants the commands that the previous call saw. Returns whether any command is left.
    pub fn age(&mut self) -> bool {
        self.backlogs.iter_mut().for_each(Backlog::age);
        self.retry_stalled();
        self.backlogs.iter().any(|it| !it.commands.is_empty())
    }

    pub fn stop_holding_back(&mut self) {
        self.policy = Policy::Eager;
        self.retry_stalled();
    }

    /// Completes a stream's commands until one needs a worker or cannot start.
    pub(super) fn advance(&mut self, route: Route) {
        loop {
            let backlog = &mut self.backlogs[route.stream.index()];
            if backlog.commands.is_empty() || check_not_lost().is_err() {
                // A lost device drops its commands unrun.
                backlog.clear();
                return route.stream.complete_before(None);
            }
            if matches!(backlog.choose(&mut self.policy), Next::Blocked) && !self.policy.is_eager()
            {
                let predecessor = backlog.commands[0].predecessor();
                for wait in backlog.commands[0].waits.clone() {
                    self.want(wait.condition());
                }
                self.want(Condition::Point(predecessor));
            }
            let Some(next) = self.backlog(route).chosen().filter(|_| !is_halted()) else {
                return self.stalled.push(route);
            };
            if matches!(next.action, Action::Engine(_)) && !driver::is_instant() {
                if !self.take_off(route) {
                    self.ready[route.urgency as usize].push_back(route);
                }
                return;
            }
            let time = if next.is_timed() { engine::now() } else { 0 };
            let (action, origin) = (&next.action, next.origin.as_ref());
            cache::run(next.submission, action.work(), origin, || action.perform());
            self.complete(route, [time; 2]);
        }
    }

    pub(super) fn complete(&mut self, route: Route, times: [u64; 2]) {
        let backlog = self.backlog(route);
        let Some(command) = backlog.remove_chosen() else {
            return;
        };
        if let Some(submission) = command.submission {
            cache::complete(
                submission,
                command.signal.is_some_and(|it| !it.is_counter_based()),
            );
        }
        // A counter-based event that has been signalled again since belongs to that later command.
        let signal = command
            .signal
            .filter(|it| !it.is_counter_based() || it.point() == command.end);
        if let Some(event) = signal {
            event.stamp(times);
        }
        let oldest = backlog.commands.front().map(|it| it.first_end);
        route.stream.complete_before(oldest);
        if let Some(event) = signal.filter(|event| !event.is_counter_based()) {
            event.set(Point::REACHED);
        }
        self.has_news |= command.signal.is_some() || command.submission.is_some();
        self.watch.landings += 1;
    }

    pub fn spread_news(&mut self) {
        while std::mem::take(&mut self.has_news) {
            for route in std::mem::take(&mut self.stalled) {
                self.advance(route);
            }
            (0..self.flights.len()).for_each(|flight| self.feed(flight));
        }
        let is_lost = check_not_lost().is_err();
        self.sleepers.retain(|sleeper| {
            let wakes = is_lost || sleeper.condition.is_met();
            if wakes {
                sleeper.alarm.notify_one();
            }
            !wakes
        });
    }

    pub fn retry_stalled(&mut self) {
        self.has_news = true;
        self.spread_news();
    }

    /// The streams that wait are dropped at the next [`State::spread_news`].
    pub(super) fn note_loss(&mut self) {
        HALTS.fetch_or(LOST, SeqCst);
        self.stalled
            .extend(self.ready.iter_mut().flat_map(|ready| ready.drain(..)));
        self.has_news = true;
    }

    pub fn lose_device(&mut self) {
        self.note_loss();
        self.spread_news();
    }

    /// Notes that a thread waits for a command, which may yet join a flight.
    pub fn note_waiter(&mut self, condition: Condition) {
        let end = condition.end();
        if let Some(backlog) = end.stream().and_then(|it| self.backlogs.get_mut(it))
            && let Some(command) = backlog.ending_at(end)
        {
            command.is_awaited = true;
        }
    }

    pub fn ready_count(&self) -> usize {
        self.ready.iter().map(VecDeque::len).sum()
    }

    /// How many unfinished commands a stream has.
    pub fn length(&mut self, route: Route) -> usize {
        self.backlog(route).commands.len()
    }

    pub fn take_job(&mut self) -> Option<Job> {
        loop {
            let route = self.ready.iter_mut().find_map(VecDeque::pop_front)?;
            if let Some(job) = self.start(route) {
                return Some(job);
            }
        }
    }

    /// The next command of the stream that `end` lies in, if it is ready and `end` depends on it.
    pub fn take_job_before(&mut self, end: Point) -> Option<Job> {
        let stream = end.stream().filter(|_| !end.is_reached())?;
        let route = self.ready.iter_mut().find_map(|ready| {
            ready.remove(ready.iter().position(|it| it.stream.index() == stream)?)
        })?;
        self.start(route)
    }

    /// Takes on the command of a stream that was ready, unless all work has been halted since.
    fn start(&mut self, route: Route) -> Option<Job> {
        let next = self.backlog(route).chosen().filter(|_| !is_halted());
        let Some((Action::Engine(work), next)) = next.map(|it| (&it.action, it)) else {
            self.stalled.push(route);
            return None;
        };
        let job = Job {
            route,
            work: work.clone(),
            is_timed: next.is_timed(),
            submission: next.submission,
            origin: next.origin.clone(),
        };
        self.running += 1;
        self.backlog(route).is_running = true;
        Some(job)
    }

    /// `times` are the job's start and end.
    pub fn finish_job(&mut self, route: Route, times: [u64; 2]) {
        self.running -= 1;
        self.backlog(route).is_running = false;
        self.complete(route, times);
        self.advance(route);
        self.spread_news();
    }

    pub fn user_of(&self, object: Id) -> Option<Arc<Appended>> {
        let commands = self.backlogs.iter().flat_map(|it| &it.commands);
        commands
            .filter(|it| it.holds(object))
            .find_map(|it| it.origin.clone())
    }

    pub fn running_commands(&self) -> Vec<Arc<Appended>> {
        let busy = self.backlogs.iter().filter(|it| it.is_running);
        busy.filter_map(|it| it.chosen()?.origin.clone()).collect()
    }

    pub fn is_running_in(&self, context: Id) -> bool {
        (self.backlogs.iter()).any(|it| it.is_running && it.context == Some(context))
    }

    pub fn ends(&self, counts: impl Fn(&Backlog) -> bool) -> Vec<Point> {
        (self.backlogs.iter().filter(|backlog| counts(backlog)))
            .filter_map(|backlog| Some(backlog.commands.back()?.end))
            .collect()
    }
}
