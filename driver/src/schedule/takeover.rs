//! Lets a thread that waits run the commands that it waits for.
//!
//! That spares a launch with a wait two hand-offs between threads. While a program keeps to that
//! habit, a lone command is left for its waiter, and no worker is woken. One worker dozes meanwhile,
//! and starts the command if no waiter comes, which ends the habit.

use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use parking_lot::MutexGuard;

use super::state::State;
use super::{Condition, HALTS, Route, stack, worker};
use crate::object::driver;

/// A wait that comes this soon after its submission had nothing to gain from a worker.
const PROMPT: Duration = Duration::from_micros(20);
/// How long a command may be left for a waiter.
const DOZE: Duration = Duration::from_micros(200);
/// A worker goes to sleep after so many dozes with no submission.
const DOZES: u32 = 8;
/// Intel's OpenCL runtime lets a kernel take 4 MiB of the stack that it finds.
const STACK_NEEDED: usize = 6 << 20;

pub struct Habit {
    /// The last wait came promptly, and could run its commands.
    holds: bool,
    submitted: Option<Instant>,
    dozes_left: u32,
    pub has_dozer: bool,
}

impl Habit {
    pub const fn new() -> Self {
        Self {
            holds: false,
            submitted: None,
            dozes_left: 0,
            has_dozer: false,
        }
    }

    pub fn holds(&self) -> bool {
        self.holds
    }

    pub fn end(&mut self) {
        self.holds = false;
    }

    /// How long an idle worker is to doze. `None` if it may sleep.
    pub fn next_doze(&mut self) -> Option<Duration> {
        if !self.holds || self.has_dozer {
            return None;
        }
        self.dozes_left = self.dozes_left.checked_sub(1)?;
        Some(DOZE)
    }
}

/// Checks, schedules, pauses and faults leave all work to the workers.
fn is_allowed() -> bool {
    HALTS.load(SeqCst) == 0 && !driver::is_instant()
}

/// Finds a worker for what was just submitted, unless a waiter is expected to run it.
pub fn after_submission(state: &mut State, route: Route) {
    if !is_allowed() {
        return worker::recruit(state);
    }
    let is_lone = state.running == 0 && state.ready_count() == 1 && state.length(route) == 1;
    state.habit.holds &= is_lone;
    state.habit.dozes_left = DOZES;
    if !(state.habit.holds && state.habit.has_dozer) {
        worker::recruit(state);
    }
    state.habit.submitted = is_lone.then(Instant::now);
}

/// Runs the commands that `condition` depends on, while they are ready and no worker has them. A
/// wait with a time limit runs none, since a command cannot be interrupted.
pub fn before_wait(state: &mut MutexGuard<State>, condition: Condition, timeout: u64) {
    let may_run = timeout == u64::MAX && is_allowed() && stack::room() >= STACK_NEEDED;
    if let Some(submitted) = state.habit.submitted.take() {
        state.habit.holds = may_run && submitted.elapsed() < PROMPT;
    }
    let end = condition.end();
    while may_run
        && !condition.is_met()
        && let Some(job) = state.take_job_before(end)
    {
        worker::recruit(state);
        worker::perform(state, job);
    }
    worker::recruit(state);
}
