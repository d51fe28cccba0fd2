//! Refuses to destroy or reset an object that a pending command uses.
//!
//! An application can see a command complete just before the command releases its objects. So an
//! object counts as in use only if it is still retained after all completions have been processed.

use std::fmt::Display;
use std::sync::Arc;
use std::time::Duration;

use super::flags::check_not_lost;
use super::state::FINISHED;
use super::threads::SCHEDULER;
use crate::diagnostic::error::{Result, violation};
use crate::diagnostic::history::Appended;
use crate::handle::id::Id;
use crate::handle::table::{Boxed, Table};

/// Returns once every command that has completed has released its objects. Under `ZEPI_CHECK`, the
/// result is a command that still retains `object`.
fn drain_completions(object: Id) -> Option<Arc<Appended>> {
    let mut scheduler = SCHEDULER.lock();
    scheduler.state.poll_all();
    // On a lost device the application cannot wait for the commands that are still running.
    while check_not_lost().is_err() && scheduler.state.running > 0 {
        FINISHED.wait_for(&mut scheduler, Duration::from_millis(10));
        scheduler.state.poll_all();
    }
    scheduler.wake_threads();
    zepi_findings::enabled().then(|| scheduler.state.user_of(object))?
}

pub fn is_unused(object: Id) -> bool {
    object.is_retained().then(|| drain_completions(object));
    !object.is_retained()
}

/// Fails if a pending command uses the object. `name` is what the error calls it.
pub fn check_unused(object: Id, name: &dyn Display) -> Result {
    let user = object.is_retained().then(|| drain_completions(object));
    let Some(user) = user.filter(|_| object.is_retained()) else {
        return Ok(());
    };
    let error = violation!(InUse, "{name} is in use by a pending command");
    Err(error.with(|it| it.commands.extend(user)))
}

/// Destroys an object unless a pending command uses it. `clear` runs before its slot is reused.
pub fn destroy<T: Default>(
    table: &Table<T>,
    object: Id,
    name: &dyn Display,
    clear: impl FnOnce(&T),
) -> Result {
    table.remove(object, || check_unused(object, name), clear)
}

pub fn destroy_boxed<T>(table: &Table<Boxed<T>>, object: Id) -> Result {
    destroy(table, object, &object, |slot| {
        let _dropped_after_unlocking = slot.lock().take();
    })
}
