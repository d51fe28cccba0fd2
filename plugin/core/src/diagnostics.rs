//! Under `ZEPI_CHECK`, reports the program's mistakes that the plugin sees and the driver does not.

pub use zepi_findings::Rule;
use zepi_findings::{Backtrace, Finding, Owner, enabled};
use zepi_loader::Address;

use crate::error::Error;

/// Reports a release or a free that was refused, and passes the error on.
#[cold]
pub fn refused(rule: Rule, error: Error) -> Error {
    if enabled() {
        let stack = Backtrace::here();
        Finding::new(rule, "", stack.place())
            .report(1, || format!("{error}\nthe call came from:{stack}"));
    }
    error
}

pub(crate) fn never_freed(address: Address, size: usize, stack: &Backtrace) {
    let rule = match stack.owner() {
        Owner::Executable => Rule::Leak,
        Owner::Library | Owner::Runtime => Rule::LibraryLeak,
    };
    if zepi_findings::is_selected(rule) {
        Finding::new(rule, "USM", stack.place()).report(1, || {
            format!(
                "{size} bytes of USM at {:#x} were never freed\nallocated at:{stack}",
                address.get()
            )
        });
    }
}
