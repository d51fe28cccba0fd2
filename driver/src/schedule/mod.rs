//! Decides when each command runs.
//!
//! Every immediate list and queue is a [`Stream`]. The command at a stream's head is ready once its
//! waits are over. Ready work goes to a pool of workers, so a stream that is stalled costs no
//! thread, and delays no other unless a profile puts them in one ring. All of it happens under one lock. A command that needs no engine and
//! has nothing to wait for never comes here: see [`can_skip`]. A thread that waits may act as a
//! worker: see [`takeover`]. A device with queues of its own needs none for most work: see [`flight`].
//!
//! A [`Policy`] other than eager holds ready work back until it is *wanted*: by a host thread, by a
//! wanted command, by chance, or for its age.

mod backlog;
mod command;
mod flight;
mod policy;
mod spin;
mod stack;
mod state;
mod stream;
mod takeover;
mod timer;
mod watcher;
mod worker;

use std::sync::Arc;
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};

use crate::check::{self, origin::Appended};
use crate::engine::Borrowed;
use crate::error::{Error, Result};
use crate::fault;
use crate::handle::{Id, Ref};
use crate::object::driver;
use crate::object::event::Event;
use spin::Spinner;
use state::{Sleeper, State};

pub use command::{Action, Command, Ordering, Pending, Uses, Wait};
pub use policy::Policy;
pub use stream::{Point, Stream};
pub use worker::drain_at_exit;

static STATE: Mutex<State> = Mutex::new(State::new());

/// Why a command may not go straight to completion. Written under the lock, and read without it.
static HALTS: AtomicU8 = AtomicU8::new(0);
const PAUSED: u8 = 1;
const LOST: u8 = 2;
/// Commands may start, but each must pass through the scheduler.
const WATCHED: u8 = 4;
/// Ready work may be held back, so a thread that waits must say what for.
const HOLDS_BACK: u8 = 8;
/// A pause of the driver's own: see [`while_still`].
const STILL: u8 = 16;

static HOST_SPINNER: Spinner = Spinner::new();

fn is_halted() -> bool {
    HALTS.load(SeqCst) & (PAUSED | LOST | STILL) != 0
}

/// Whether work may be given to a device ahead of time. Checks, schedules and pauses need each
/// command to run by itself.
#[inline]
fn may_fly() -> bool {
    HALTS.load(SeqCst) == 0 && !driver::is_host()
}

/// Sets the policy, before any submission. `patience` bounds how long work is held back.
pub fn adopt(policy: Policy, patience: Duration) {
    if !policy.is_eager() {
        let mut state = STATE.lock();
        (state.policy, state.timer.period) = (policy, patience / 2);
        HALTS.fetch_or(HOLDS_BACK, SeqCst);
    }
}

fn holds_back() -> bool {
    HALTS.load(SeqCst) & HOLDS_BACK != 0
}

/// Ends the skipping of commands, for good.
pub fn see_every_command() {
    HALTS.fetch_or(WATCHED, SeqCst);
}

#[inline]
pub fn check_not_lost() -> Result {
    if HALTS.load(SeqCst) & LOST == 0 {
        Ok(())
    } else {
        Err(Error::DEVICE_LOST)
    }
}

/// Whether a command with nothing to wait for could start on `stream` this instant. If it also
/// takes no time, the caller may complete it by itself, with no lock and no holds.
#[inline]
pub fn can_skip(stream: Stream) -> bool {
    HALTS.load(SeqCst) == 0 && stream.is_idle()
}

/// Where and how urgently a stream's work runs.
#[derive(Clone, Copy)]
pub struct Route {
    pub stream: Stream,
    pub context: Id,
    /// The number of the root device.
    pub device: usize,
    pub urgency: Urgency,
}

/// Orders ready work when there is more of it than there are workers.
#[derive(Clone, Copy)]
pub enum Urgency {
    High,
    Normal,
    Low,
}

/// Adds commands to a stream, with no other thread's in between.
pub fn submit(route: Route, commands: impl IntoIterator<Item = Pending>) -> Result {
    let mut state = STATE.lock();
    check_not_lost()?;
    state.submit(route, commands);
    if !state.policy.is_eager() {
        timer::wind(&mut state);
    }
    if fault::is_last_submission() {
        state.lose_device();
    }
    takeover::after_submission(&mut state, route);
    watcher::alert(&mut state);
    Ok(())
}

/// Submits a launch that has no waits, if its device can be given it now. Returns whether it did.
#[inline]
pub fn launch_at_once(
    route: &Route,
    launch: &Borrowed,
    uses: &[Id],
    signal: Option<Ref<Event>>,
) -> Result<bool> {
    let mut state = STATE.lock();
    let flights = state.flights.len();
    if !may_fly() || !state.launch_at_once(route, launch, uses, signal)? {
        return Ok(false);
    }
    // A launch that joins a flight changes nothing for the watcher.
    if state.flights.len() != flights {
        watcher::alert(&mut state);
    }
    Ok(true)
}

/// Looks again at everything that waits, after the host has signalled an event.
pub fn poke() {
    let mut state = STATE.lock();
    state.retry_stalled();
    worker::recruit(&mut state);
    watcher::alert(&mut state);
}

/// Returns once every completion that could have been seen has let go of what it held. Gives the
/// origin of a command that still holds `object`.
pub fn settle(object: Id) -> Option<Arc<Appended>> {
    let mut state = STATE.lock();
    state.land_all();
    // A lost device reports nothing more, so its users cannot wait for the last commands.
    while check_not_lost().is_err() && state.running > 0 {
        worker::FINISHED.wait_for(&mut state, Duration::from_millis(10));
        state.land_all();
    }
    check::enabled().then(|| state.user_of(object)).flatten()
}

/// The origins of the commands that workers are running, for a report of a fault.
pub fn running() -> Vec<Arc<Appended>> {
    // A command that needs no engine runs, and so may fault, under the lock.
    let state = STATE.try_lock_for(Duration::from_secs(1));
    state
        .map(|state| state.running_commands())
        .unwrap_or_default()
}

/// The end of the work so far on each busy stream of a context.
pub fn ends_in(context: Id) -> Vec<Point> {
    STATE.lock().ends(|it| it.context == Some(context))
}

/// The same for a root device.
pub fn ends_on(device: usize) -> Vec<Point> {
    STATE.lock().ends(|it| it.device == device)
}

/// Calls `act` while no command of `context` runs. Waits only for those that have started.
pub fn while_still<T>(context: Id, act: impl FnOnce() -> T) -> T {
    static TURN: Mutex<()> = Mutex::new(());
    let _turn = TURN.lock();
    let mut state = STATE.lock();
    HALTS.fetch_or(STILL, SeqCst);
    worker::FINISHED.wait_while(&mut state, |state| state.is_running_in(context));
    drop(state);
    let value = act();
    HALTS.fetch_and(!STILL, SeqCst);
    poke();
    value
}

pub fn pause() {
    let _state = STATE.lock();
    HALTS.fetch_or(PAUSED, SeqCst);
}

pub fn resume() {
    HALTS.fetch_and(!PAUSED, SeqCst);
    poke();
}

pub fn lose_device() {
    STATE.lock().lose_device();
}

/// What a host thread waits for.
#[derive(Clone, Copy)]
pub enum Condition {
    Point(Point),
    /// An ordinary event or a fence is signalled.
    Event(Ref<Event>),
}

impl Condition {
    /// The end of the command that is expected to meet it.
    fn end(self) -> Point {
        match self {
            Self::Point(point) => point,
            Self::Event(event) => event.signaller(),
        }
    }

    #[inline]
    fn is_met(self) -> bool {
        match self {
            Self::Point(point) => point.is_reached(),
            Self::Event(event) => event.point().is_reached(),
        }
    }
}

/// Waits for at most `timeout` nanoseconds; `u64::MAX` is for ever.
#[inline]
pub fn wait(condition: Condition, timeout: u64) -> Result {
    let is_met = condition.is_met();
    // Asked second, because the commands that a lost device drops count as completed.
    check_not_lost()?;
    match timeout {
        _ if is_met => Ok(()),
        0 => poll(condition),
        _ => block(condition, timeout),
    }
}

fn poll(condition: Condition) -> Result {
    if holds_back() {
        let mut state = STATE.lock();
        if state.policy.heeds_poll() {
            demand(&mut state, condition);
        }
    } else if !driver::is_host() {
        watcher::poll_until(&mut STATE.lock(), condition, Duration::ZERO);
        if condition.is_met() {
            return check_not_lost();
        }
    }
    Err(Error::NOT_READY)
}

fn demand(state: &mut State, condition: Condition) {
    state.want(condition);
    state.spread_news();
    worker::recruit(state);
}

fn block(condition: Condition, timeout: u64) -> Result {
    let (start, limit) = (Instant::now(), Duration::from_nanos(timeout));
    if !holds_back() {
        let mut state = STATE.lock();
        if !driver::is_host() {
            state.note_waiter(condition);
        }
        takeover::before_wait(&mut state, condition, timeout);
        if !state.flights.is_empty() {
            watcher::poll_until(&mut state, condition, limit);
        }
        drop(state);
        if condition.is_met() || HOST_SPINNER.spin(limit, || condition.is_met()) {
            return check_not_lost();
        }
    }
    let mut state = STATE.lock();
    if holds_back() {
        demand(&mut state, condition);
    }
    if condition.is_met() || check_not_lost().is_err() {
        return check_not_lost();
    }
    let alarm = Arc::new(Condvar::new());
    state.sleepers.push(Sleeper {
        condition,
        alarm: alarm.clone(),
    });
    watcher::alert(&mut state);
    if timeout == u64::MAX {
        alarm.wait(&mut state);
    } else if alarm.wait_until(&mut state, start + limit).timed_out() {
        state
            .sleepers
            .retain(|sleeper| !Arc::ptr_eq(&sleeper.alarm, &alarm));
        drop(state);
        return wait(condition, 0);
    }
    check_not_lost()
}
