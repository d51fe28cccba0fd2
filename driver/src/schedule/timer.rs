//! Starts held-back work in the end, for a program that waits without telling the driver, as by
//! watching shared memory.

use std::thread;
use std::time::Duration;

use super::state::State;
use super::{STATE, worker};

pub struct Timer {
    /// Work is held back for between one and two periods.
    pub period: Duration,
    pub is_running: bool,
}

/// Starts the timer's thread if there is none. It ends when no command is left.
pub fn wind(state: &mut State) {
    if std::mem::replace(&mut state.timer.is_running, true) {
        return;
    }
    let period = state.timer.period;
    let thread = thread::Builder::new().name("zepi-timer".into());
    if thread.spawn(move || tick(period)).is_err() {
        state.stop_holding_back();
    }
}

fn tick(period: Duration) {
    loop {
        thread::sleep(period);
        let mut state = STATE.lock();
        state.timer.is_running = state.age();
        worker::recruit(&mut state);
        if !state.timer.is_running {
            return;
        }
    }
}
