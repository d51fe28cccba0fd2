//! The functions of [`ProgramOrderTable`]. In a forked child they do nothing.

use std::cell::RefCell;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use level_zero_sys::check::ProgramOrderTable;

use super::command::{CURRENT, SUBMITTED};
use super::launch_state::WAITING;
use super::uses::USES;
use crate::memory::registry;
use crate::{driver, scheduler};

/// A submission waits no longer for its command, which may be spinning on plain memory.
const LONGEST_WAIT: Duration = Duration::from_secs(10);

pub static TABLE: ProgramOrderTable = ProgramOrderTable {
    add,
    set_current,
    run,
    note_complete,
    note_free,
};

unsafe extern "C" fn add(queue: u64, flags: u32, waits: *const u64, count: usize) -> u64 {
    // SAFETY: the caller passes that many commands.
    let waits = unsafe { std::slice::from_raw_parts(waits, count) };
    match driver::is_in_first_process() {
        true => USES.lock().order.add(queue, flags, waits),
        false => 0,
    }
}

extern "C" fn set_current(command: u64) -> u64 {
    CURRENT.replace(command)
}

/// Only once a command has run is it known which pages the host must not touch.
extern "C" fn run() {
    let (submitted, start) = (
        SUBMITTED.try_with(RefCell::take).unwrap_or_default(),
        Instant::now(),
    );
    scheduler::wait::while_busy(|| {
        submitted.strong_count() > 0 && WAITING.load(Relaxed) == 0 && start.elapsed() < LONGEST_WAIT
    });
    submitted
        .upgrade()
        .inspect(|it| it.is_awaited.store(false, Relaxed));
}

extern "C" fn note_complete(command: u64) {
    if driver::is_in_first_process() {
        USES.lock().note_complete(command);
    }
}

extern "C" fn note_free(address: usize) {
    let block = registry::block_at(address).filter(|it| it.base == address);
    if let Some(block) = block.filter(|_| driver::is_in_first_process()) {
        USES.lock().note_free(&block);
    }
}
