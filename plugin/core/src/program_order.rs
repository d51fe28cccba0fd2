//! Under `ZEPI_CHECK`, tells a driver that looks for races how the program has ordered its commands,
//! and which of them it knows to be complete. With any other driver, nothing here has an effect.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use parking_lot::Mutex;
use zepi_handles::{Object, ObjectId, Ref};
use zepi_loader::sys::check::*;
use zepi_loader::{Address, Driver, ProgramOrder};

use crate::error::Result;

static DRIVER: OnceLock<ProgramOrder> = OnceLock::new();
/// The command of the latest event that had each handle.
static EVENTS: Mutex<BTreeMap<usize, (ObjectId, u64)>> = Mutex::new(BTreeMap::new());

pub fn look_in(driver: Driver) -> Result<()> {
    if zepi_findings::enabled()
        && let Some(order) = ProgramOrder::of(driver)?
    {
        DRIVER.get_or_init(|| order);
    }
    Ok(())
}

/// One command of the program, however many operations it takes.
#[derive(Clone, Copy, Default)]
pub struct ProgramCommand(u64);

impl ProgramCommand {
    /// Adds a command of `queue`. `flags` say how it is ordered there.
    pub fn new<'a, Event: Object>(
        queue: usize,
        mut flags: u32,
        waits: impl IntoIterator<Item = &'a Ref<Event>>,
    ) -> Self {
        let Some(driver) = DRIVER.get() else {
            return Self(0);
        };
        let waits = Vec::from_iter(waits.into_iter().map(|it| Self::of(it).0));
        if waits.contains(&0) {
            flags |= ORDER_AFTER_HOST;
        }
        Self(driver.add(queue as u64, flags, &waits))
    }

    fn of<Event: Object>(event: &Ref<Event>) -> Self {
        let known = EVENTS.lock().get(&event.handle()).copied();
        Self(known.filter(|it| it.0 == event.id()).map_or(0, |it| it.1))
    }

    pub fn set_event<Event: Object>(self, event: &Ref<Event>) {
        EVENTS.lock().insert(event.handle(), (event.id(), self.0));
    }

    fn make_current(self) -> Self {
        Self(DRIVER.get().map_or(0, |it| (it.0.set_current)(self.0)))
    }

    /// The command whose [`Self::during`] the calling thread is in.
    pub fn current() -> Self {
        let current = Self(0).make_current();
        current.make_current();
        current
    }

    /// All that `append` gives to the driver is part of this command.
    pub fn during<T>(self, append: impl FnOnce() -> T) -> T {
        let outer = self.make_current();
        let result = append();
        outer.make_current();
        result
    }

    /// The program knows that the command has completed, or can find that out without zepi.
    pub fn note_complete(self) {
        DRIVER.get().inspect(|it| (it.0.note_complete)(self.0));
    }
}

/// Lets the driver run what this thread has just enqueued, so that the findings do not depend on
/// timing. Call it with no lock held.
pub fn let_run() {
    DRIVER.get().inspect(|it| (it.0.run)());
}

#[inline]
pub fn note_complete<Event: Object>(event: &Ref<Event>) {
    if DRIVER.get().is_some() {
        ProgramCommand::of(event).note_complete();
    }
}

/// The program knows that all commands of the queue have completed.
#[inline]
pub fn note_finished(queue: usize) {
    if let Some(driver) = DRIVER.get() {
        ProgramCommand(driver.add(queue as u64, ORDER_AFTER_EARLIER, &[])).note_complete();
    }
}

#[inline]
pub fn note_free(address: Address) {
    DRIVER.get().inspect(|it| (it.0.note_free)(address.get()));
}
