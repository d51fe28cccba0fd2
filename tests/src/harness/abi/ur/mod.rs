//! Loads and tears down a UR adapter, and wraps the entry points that only UR has.
//!
//! Every call goes through the UR loader that the release ships. With a single adapter that loader
//! does not look at arguments, so stale and null handles reach the adapter unchanged.

pub(super) mod commands;
pub(super) mod invalid_calls;
pub mod tables;

mod adapter;
mod bindless;
mod capture;
mod memory;
mod sharing;
mod update;

use std::ffi::c_char;
use std::path::Path;
use std::ptr::{null, null_mut};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use libloading::Library;

use super::{Adapter, Error, Handle, Result, calls};

pub use bindless::Pixels;
pub use memory::{IpcHandle, PoolShape};
pub use update::{Change, Recorded};

static ADAPTER: AtomicUsize = AtomicUsize::new(0);
static HELD: AtomicBool = AtomicBool::new(false);

/// Opens a library and never closes it.
fn open(path: &Path) -> &'static Library {
    // SAFETY: a library of a SYCL runtime, or an adapter, which is made to be opened this way.
    let library = unsafe { Library::new(path) }.unwrap_or_else(|error| panic!("{error}"));
    Box::leak(Box::new(library))
}

/// What `dlsym` finds in a library, or 0.
fn symbol(library: &Library, name: &str) -> usize {
    // SAFETY: the address is only read as a number.
    unsafe { library.get::<usize>(name.as_bytes()) }.map_or(0, |address| *address)
}

pub(super) fn load(loader: &Path) {
    let loader = open(loader);
    for entry in [calls::ur_2025_3::ALL, calls::ur_2026_2::ALL].concat() {
        entry.address.store(symbol(loader, entry.name), Relaxed);
    }
}

/// The adapter that the harness uses: the first, if the loader has several.
pub fn adapter() -> Adapter {
    Adapter::from_bits(ADAPTER.load(Relaxed))
}

/// Takes the harness's one reference to the adapter, unless it already has it.
pub(super) fn initialise() -> Result<()> {
    if HELD.load(Relaxed) {
        return Ok(());
    }
    if ADAPTER.load(Relaxed) == 0 {
        ur!(urLoaderInit(0, null_mut()))?;
    }
    let mut out = 0usize;
    ur!(urAdapterGet(1, (&raw mut out).cast(), null_mut()))?;
    if out == 0 {
        let uninitialised = ur_sys::v2026_2::UR_RESULT_ERROR_UNINITIALIZED;
        return Err(Error::new("urAdapterGet", uninitialised.0 as i32));
    }
    ADAPTER.store(out, Relaxed);
    HELD.store(true, Relaxed);
    Ok(())
}

/// The adapter tears down at its last release.
pub(super) fn tear_down() -> Result<()> {
    initialise()?;
    HELD.store(false, Relaxed);
    ur!(urAdapterRelease(adapter().raw()))
}

pub(super) fn last_error() -> *const c_char {
    let (mut text, mut code) = (null(), 0);
    if ADAPTER.load(Relaxed) != 0 {
        _ = ur!(urAdapterGetLastError(adapter().raw(), &mut text, &mut code));
    }
    text
}
