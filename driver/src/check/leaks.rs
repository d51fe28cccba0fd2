//! Under `ZEPI_CHECK`, lists at exit the objects that were never destroyed.

use std::collections::HashMap;
use std::ffi::{c_int, c_void};
use std::fmt::Write;
use std::ptr::null_mut;

use crate::diagnostic::history::{self, Origin};
use crate::diagnostic::rule::Rule;
use crate::driver;

/// A finding shows no more places of creation than this.
const PLACES_SHOWN: usize = 3;

unsafe extern "C" {
    fn __cxa_atexit(
        handler: extern "C" fn(*mut c_void),
        argument: *mut c_void,
        library: *mut c_void,
    ) -> c_int;
}

#[used]
#[unsafe(link_section = ".fini_array")]
static FINALISER: extern "C" fn() = list_last;

/// The SYCL runtime releases its objects in an ELF destructor, which may come after ours. An exit
/// handler that is registered now, and belongs to no library, runs after every one of them.
extern "C" fn list_last() {
    if driver::is_in_first_process() && zepi_findings::enabled() {
        // SAFETY: the handler stays mapped, since this library is never unloaded.
        unsafe { __cxa_atexit(list, null_mut(), null_mut()) };
    }
}

extern "C" fn list(_: *mut c_void) {
    for leaks in history::live().chunk_by(|one, other| one.kind == other.kind) {
        zepi_findings::report(&describe(leaks));
    }
}

fn describe(leaks: &[Origin]) -> String {
    let mut by_site = HashMap::<_, (usize, &Origin)>::new();
    for leak in leaks {
        by_site.entry(&leak.created).or_insert((0, leak)).0 += 1;
    }
    let mut places: Vec<_> = by_site.into_values().collect();
    places.sort_by_key(|(count, leak)| (std::cmp::Reverse(*count), &leak.name));

    let (rule, kind) = (Rule::Leak.name(), leaks[0].kind.name());
    let mut text = format!(
        "{rule}: at exit: {} {kind} object(s) never destroyed",
        leaks.len()
    );
    for (count, Origin { name, created, .. }) in places.iter().take(PLACES_SHOWN) {
        let _ = match count - 1 {
            0 => write!(text, "\n{name} was created at:{created}"),
            more => write!(text, "\n{name} and {more} more were created at:{created}"),
        };
    }
    if let more @ 1.. = places.len().saturating_sub(PLACES_SHOWN) {
        let _ = write!(text, "\nthe rest were created at {more} other place(s)");
    }
    text
}
