//! Detects when the drivers must not be called: late in the process's exit, and in a forked child.
//!
//! Intel's driver frees its devices in an ELF destructor, and cannot be asked whether it has: even
//! `zeDriverGet` crashes afterwards. The loader opens the drivers, so its own destructor runs
//! before theirs, and from 1.21 on `zelCheckIsLoaderInTearDown` says whether it has run.
//!
//! A forked child shares the parent's connection to the GPU. Intel's driver skips its own teardown
//! there, but executes every call, so a release in the child would free the parent's memory.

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

/// Marks the drivers as unusable, for a loader with no teardown check. It runs before the ELF
/// destructors of libraries that were loaded after this one. That includes the drivers, unless the
/// program initialised them first.
#[used]
#[unsafe(link_section = ".fini_array")]
static FINALISER: extern "C" fn() = note_finalised;

/// Registers the exit handler. Call this after the drivers are loaded: exit handlers run newest
/// first, so ours then runs before theirs.
pub(crate) fn watch() {
    static ONCE: Once = Once::new();
    // SAFETY: `note_exit` is in a library that is never unloaded.
    ONCE.call_once(|| _ = unsafe { libc::atexit(note_exit) });
}

/// Registers the fork handler. Call this once the process has a context. Before that, a child
/// inherits no Level Zero object, and may use the drivers.
pub(crate) fn watch_forks() {
    static ONCE: Once = Once::new();
    // SAFETY: `note_fork` only stores to atomics, and is in a library that is never unloaded.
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
    // SAFETY: the function has no parameters, and is meant to be called during exit.
    is_forked() || check.map_or(FINALISED.load(Relaxed), |check| unsafe { check() })
}
