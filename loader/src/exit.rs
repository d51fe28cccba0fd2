//! Knows when the process is so far into its exit that the drivers must be left alone.

use std::sync::Once;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::api::Api;

static EXITING: AtomicBool = AtomicBool::new(false);
static FINALISED: AtomicBool = AtomicBool::new(false);

extern "C" fn note_exit() {
    EXITING.store(true, Relaxed);
}

extern "C" fn note_finalised() {
    EXITING.store(true, Relaxed);
    FINALISED.store(true, Relaxed);
}

/// We were loaded before the drivers, so this runs before their own ELF destructors.
#[used]
#[unsafe(link_section = ".fini_array")]
static FINALISER: extern "C" fn() = note_finalised;

/// Call after the drivers are loaded: exit handlers run newest first.
pub(crate) fn watch() {
    static ONCE: Once = Once::new();
    // SAFETY: a plain function of a library that is never unloaded.
    ONCE.call_once(|| _ = unsafe { libc::atexit(note_exit) });
}

#[inline]
pub(crate) fn torn_down(api: &Api) -> bool {
    EXITING.load(Relaxed) && ask(api)
}

#[cold]
fn ask(api: &Api) -> bool {
    match api.zelCheckIsLoaderInTearDown {
        // SAFETY: it takes nothing, and is made to be called during exit.
        Some(check) => unsafe { check() },
        None => FINALISED.load(Relaxed),
    }
}
