//! Who lands commands in flight: a thread that waits for them, and else a thread of ours.
//!
//! Both poll, since a device cannot wait on one of several pipes.

use std::thread;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, MutexGuard};

use super::state::State;
use super::{Condition, STATE, check_not_lost, worker};

/// A thread that waits polls without rest for this long.
const POLLING: Duration = Duration::from_millis(5);
/// While something needs a landing, the watcher polls without rest for this long after the last.
const EAGERNESS: Duration = Duration::from_micros(200);
/// After that, each rests between polls for this part of the time that has passed, within bounds.
const REST_SHARE: u32 = 256;
const SHORTEST_REST: Duration = Duration::from_micros(20);
/// Also the watcher's rest while nothing needs it.
const LONGEST_REST: Duration = Duration::from_millis(1);
/// It sleeps for good after so many such rests with no flight. Until then, a flight need not wake it.
const IDLE_RESTS: u32 = 100;

static ALARM: Condvar = Condvar::new();

#[derive(Clone, Copy, PartialEq, Eq)]
enum Mood {
    Unstarted,
    Asleep,
    /// It looks now and then.
    Resting,
    Attentive,
}

/// Threads that poll for their own sake, and the watcher's own state.
pub struct Watch {
    mood: Mood,
    pollers: usize,
    /// Counts completions, so that the watcher sees progress that others make too.
    pub landings: u64,
}

impl Watch {
    pub const fn new() -> Self {
        Self {
            mood: Mood::Unstarted,
            pollers: 0,
            landings: 0,
        }
    }
}

fn is_needed(state: &State) -> bool {
    !state.flights.is_empty() && state.watch.pollers == 0 && state.needs_landing()
}

/// Sees to it that what is in flight will land, and soon if something needs that.
#[inline]
pub fn alert(state: &mut State) {
    match state.watch.mood {
        _ if state.flights.is_empty() => return,
        Mood::Attentive => return,
        Mood::Resting if !is_needed(state) => return,
        Mood::Resting | Mood::Asleep => _ = ALARM.notify_one(),
        Mood::Unstarted => {
            if let Err(problem) = thread::Builder::new()
                .name("zepi-watcher".into())
                .spawn(watch)
            {
                let text = format!("no thread could be started: {problem}");
                worker::report(&text.into(), Vec::new());
                return state.note_loss();
            }
        }
    }
    state.watch.mood = Mood::Attentive;
}

fn watch() {
    let mut state = STATE.lock();
    let (mut idle_rests, mut seen, mut since) = (0, 0, Instant::now());
    loop {
        // While other threads land commands, asking too would only be in their way.
        if state.watch.pollers == 0 && (seen == state.watch.landings || state.needs_landing()) {
            state.land_all();
        }
        let has_progress = std::mem::replace(&mut seen, state.watch.landings) != seen;
        if has_progress {
            since = Instant::now();
        }
        idle_rests = if has_progress || !state.flights.is_empty() {
            0
        } else {
            idle_rests + 1
        };
        if is_needed(&state) {
            state.watch.mood = Mood::Attentive;
            let quiet = since.elapsed();
            if quiet < EAGERNESS {
                MutexGuard::unlocked_fair(&mut state, pause);
            } else {
                ALARM.wait_for(&mut state, rest_after(quiet));
            }
        } else if idle_rests < IDLE_RESTS {
            state.watch.mood = Mood::Resting;
            ALARM.wait_for(&mut state, LONGEST_REST);
            since = Instant::now();
        } else {
            state.watch.mood = Mood::Asleep;
            ALARM.wait(&mut state);
            (idle_rests, since) = (0, Instant::now());
        }
    }
}

/// Leaves the lock to others for a moment.
fn pause() {
    (0..8).for_each(|_| std::hint::spin_loop());
}

fn rest_after(time: Duration) -> Duration {
    (time / REST_SHARE).clamp(SHORTEST_REST, LONGEST_REST)
}

/// Lands commands until `condition` is met, there is no flight, or `limit` has passed.
///
/// The thread keeps to this even in a long wait: to be woken by the watcher would take it twice as
/// long as to wake by itself.
pub fn poll_until(state: &mut MutexGuard<State>, condition: Condition, limit: Duration) {
    let mut start = None;
    state.watch.pollers += 1;
    loop {
        state.land_for(condition);
        if condition.is_met() || state.flights.is_empty() || check_not_lost().is_err() {
            break;
        }
        let now = Instant::now();
        let waited = now - *start.get_or_insert(now);
        if waited >= limit {
            break;
        } else if waited < POLLING {
            MutexGuard::unlocked_fair(state, pause);
            continue;
        }
        state.watch.pollers -= 1;
        alert(state);
        MutexGuard::unlocked(state, || {
            thread::sleep(rest_after(waited).min(limit - waited))
        });
        state.watch.pollers += 1;
    }
    state.watch.pollers -= 1;
    alert(state);
}
