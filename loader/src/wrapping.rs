//! Detects whether the Level Zero loader wraps handles, since it has two bugs when it does.
//!
//! With several drivers installed, as on a laptop with an NPU, the loader returns its own wrapper
//! objects instead of the handles of a driver that lacks the DDI handles extension. Then:
//!
//! - The loader does not wrap the log of a failed `zeModuleCreate`, but unwraps it in any later
//!   call, and crashes. That is so in loaders 1.16 to 1.33.
//! - The loader finds a wrapper by the driver's handle, and frees it only after the driver has
//!   destroyed the object. A thread that creates an object at the same address meanwhile gets the
//!   wrapper that is about to be freed.

use std::ffi::c_void;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use level_zero_sys::*;

static SEEN: AtomicBool = AtomicBool::new(false);

/// Checks whether the loader has wrapped `context`. Call this for each context, before any object
/// is created in it.
pub(crate) fn examine(context: ze_context_handle_t) {
    let outer: *mut c_void = context.cast();
    let mut inner = outer;
    // SAFETY: a live context and a live output. A failure leaves the output as it is.
    _ = unsafe {
        call!(zelLoaderTranslateHandle(
            ZEL_HANDLE_CONTEXT,
            outer,
            &raw mut inner
        ))
    };
    SEEN.fetch_or(inner != outer, Relaxed);
}

/// Whether the loader has wrapped any context so far.
pub(crate) fn is_on() -> bool {
    SEEN.load(Relaxed)
}
