//! Under `ZEPI_CHECK`, reports the program's mistakes that the plugin sees and the driver does not.

use zepi_findings::{Backtrace, enabled, report};
use zepi_loader::Address;

use crate::error::Error;

/// Reports a release or a free that was refused, and passes the error on.
#[cold]
pub fn refused(rule: &str, error: Error) -> Error {
    if enabled() {
        report(&format!(
            "{rule}: {error}\nthe call came from:{}",
            Backtrace::here()
        ));
    }
    error
}

pub(crate) fn never_freed(address: Address, size: usize, stack: &Backtrace) {
    report(&format!(
        "leak: {size} bytes of USM at {:#x} were never freed\nallocated at:{stack}",
        address.get()
    ));
}
