//! Knows when the drivers must be left alone: late in the process's exit, and in a forked child.
//!
//! Intel's driver frees its devices in an ELF destructor, and cannot be asked whether it has: even
//! `zeDriverGet` crashes afterwards. The loader opens the drivers, so its own destructor runs before
//! theirs, and from 1.21 on `zelCheckIsLoaderInTearDown` says whether it has run.
//!
//! A forked child shares the parent's connection to the GPU. Intel's driver skips its own teardown
//! there, but obeys every call, so a child's release would take memory from under the parent.

use std::sync::Once;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

/// The loader's `zelCheckIsLoaderInTearDown`, if it has one.
pub(crate) type TeardownCheck = Option<unsafe extern "C" fn() -> bool>;

/// Until this is set, the drivers are usable and a call need test nothing else.
static MAY_BE_UNUSABLE: AtomicBool = AtomicBool::new(false);
static FINALISED: AtomicBool = AtomicBool::new(false);
static FORKED: AtomicBool = AtomicBool::new(false);

extern "C" fn note_exit() {
    MAY_BE_UNUSABLE.store(true, Relaxed);
}

extern "C" fn note_finalised() {
    MAY_BE_UNUSABLE.store(true, Relaxed);
    FINALISED.store(true, Relaxed);
}

extern "C" fn note_fork() {
    MAY_BE_UNUSABLE.store(true, Relaxed);
    FORKED.store(true, Relaxed);
}

/// For a loader with no teardown check. This runs before the ELF destructors of the libraries that
/// were loaded after this one, which the drivers are unless the program initialised them first.
#[used]
#[unsafe(link_section = ".fini_array")]
static FINALISER: extern "C" fn() = note_finalised;

/// Call after the drivers are loaded: exit handlers run newest first.
pub(crate) fn watch() {
    static ONCE: Once = Once::new();
    // SAFETY: a plain function of a library that is never unloaded.
    ONCE.call_once(|| _ = unsafe { libc::atexit(note_exit) });
}

/// Call once the process has a context. A child of one that has only listed devices inherits no object.
pub(crate) fn watch_forks() {
    static ONCE: Once = Once::new();
    // SAFETY: a function of a library that is never unloaded, which only stores to atomics.
    ONCE.call_once(|| _ = unsafe { libc::pthread_atfork(None, None, Some(note_fork)) });
}

pub(crate) fn is_forked() -> bool {
    FORKED.load(Relaxed)
}

#[inline]
pub(crate) fn is_unusable(check: &TeardownCheck) -> bool {
    MAY_BE_UNUSABLE.load(Relaxed) && ask(*check)
}

#[cold]
fn ask(check: TeardownCheck) -> bool {
    // SAFETY: it takes nothing, and is made to be called during exit.
    is_forked() || check.map_or(FINALISED.load(Relaxed), |check| unsafe { check() })
}
