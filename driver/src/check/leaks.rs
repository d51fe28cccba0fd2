//! Under `ZEPI_CHECK`, lists at exit the objects that were never destroyed.

use std::collections::HashMap;
use std::ffi::{c_int, c_void};
use std::fmt::Write;
use std::ptr::null_mut;

use zepi_findings::{Finding, Owner, Rule};

use crate::diagnostic::history::{self, Origin};
use crate::diagnostic::kind::ObjectKind;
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
    let mut leaks = Vec::from_iter(
        history::live()
            .into_iter()
            .map(|it| (it.created.owner(), it)),
    );
    // What a library keeps also keeps the program's context and queues, and all that those cache.
    let has_library = leaks.iter().any(|it| it.0 == Owner::Library);
    let rule_of = |(owner, leak): &(Owner, Origin)| match owner {
        Owner::Executable if !has_library || leak.kind == ObjectKind::Memory => Rule::Leak,
        _ => Rule::LibraryLeak,
    };
    leaks.retain(|it| zepi_findings::is_selected(rule_of(it)));
    leaks.sort_by_key(rule_of);
    for alike in
        leaks.chunk_by(|one, other| (rule_of(one), one.1.kind) == (rule_of(other), other.1.kind))
    {
        report(rule_of(&alike[0]), alike.iter().map(|it| &it.1).collect());
    }
}

/// Reports the leaks of one kind.
fn report(rule: Rule, leaks: Vec<&Origin>) {
    let mut by_site = HashMap::<_, (usize, usize)>::new();
    for (index, leak) in leaks.iter().enumerate() {
        by_site.entry(&leak.created).or_insert((0, index)).0 += 1;
    }
    let mut places = Vec::from_iter(by_site.into_values());
    places.sort_by_key(|&(count, index)| (std::cmp::Reverse(count), index));

    let kind = leaks[0].kind.name();
    let mut text = format!("at exit: {} {kind} object(s) never destroyed", leaks.len());
    for &(count, index) in places.iter().take(PLACES_SHOWN) {
        let Origin { name, created, .. } = leaks[index];
        let _ = match count - 1 {
            0 => write!(text, "\n{name} was created at:{created}"),
            more => write!(text, "\n{name} and {more} more were created at:{created}"),
        };
    }
    if let more @ 1.. = places.len().saturating_sub(PLACES_SHOWN) {
        let _ = write!(text, "\nthe rest were created at {more} other place(s)");
    }
    Finding::new(rule, kind, leaks[places[0].1].created.place()).report(1, || text);
}
