//! The extension by which a checking driver learns how the program has ordered its commands.

use level_zero_sys::check::{PROGRAM_ORDER_NAME, ProgramOrderTable};

use crate::driver::Driver;
use crate::error::Result;

#[derive(Clone, Copy)]
pub struct ProgramOrder(pub &'static ProgramOrderTable);

impl ProgramOrder {
    /// Returns `None` if the driver lacks the extension.
    pub fn of(driver: Driver) -> Result<Option<Self>> {
        let table = driver.extension_function(PROGRAM_ORDER_NAME)?;
        // SAFETY: under this name a driver gives a table that is never changed or unloaded.
        Ok(table.map(|it| Self(unsafe { &*it.cast() })))
    }

    pub fn add(self, queue: u64, flags: u32, waits: &[u64]) -> u64 {
        // SAFETY: the pointer and the count are of one slice.
        unsafe { (self.0.add)(queue, flags, waits.as_ptr(), waits.len()) }
    }
}
