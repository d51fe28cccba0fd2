//! How much of the calling thread's stack is free.

use std::cell::Cell;
use std::mem::MaybeUninit;
use std::ptr::null_mut;

thread_local! {
    /// The stack's lowest address and its size.
    static BOUNDS: Cell<Option<(usize, usize)>> = const { Cell::new(None) };
}

/// Zero if that cannot be told, as on the stack of a coroutine.
pub fn room() -> usize {
    let (bottom, size) = BOUNDS.get().unwrap_or_else(bounds);
    BOUNDS.set(Some((bottom, size)));
    let room = (&raw const bottom).addr().wrapping_sub(bottom);
    if room < size { room } else { 0 }
}

fn bounds() -> (usize, usize) {
    let (mut attributes, mut bottom, mut size) = (MaybeUninit::uninit(), null_mut(), 0);
    // SAFETY: the attributes are read, and destroyed, only once they have been filled in.
    unsafe {
        if libc::pthread_getattr_np(libc::pthread_self(), attributes.as_mut_ptr()) == 0 {
            libc::pthread_attr_getstack(attributes.as_ptr(), &mut bottom, &mut size);
            libc::pthread_attr_destroy(attributes.as_mut_ptr());
        }
    }
    (bottom.addr(), size)
}
