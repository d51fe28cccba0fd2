//! A pair of memory fences, of which the frequent side may cost nothing.
//!
//! If one thread stores, calls [`light`] and loads, and another stores, calls [`heavy`] and loads,
//! at least one of them sees the other's store. After [`make_uneven`], the heavy side has the
//! kernel put a fence into every running thread, which takes microseconds.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, compiler_fence, fence};

static IS_UNEVEN: AtomicBool = AtomicBool::new(false);

fn membarrier(command: libc::c_int) -> bool {
    // SAFETY: the call takes no pointer.
    unsafe { libc::syscall(libc::SYS_membarrier, command, 0, 0) == 0 }
}

/// Call before any object exists. Where the kernel refuses, both sides stay plain fences.
pub fn make_uneven() {
    let works = membarrier(libc::MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED)
        && membarrier(libc::MEMBARRIER_CMD_PRIVATE_EXPEDITED);
    IS_UNEVEN.store(works, Relaxed);
}

#[inline]
pub fn is_uneven() -> bool {
    IS_UNEVEN.load(Relaxed)
}

#[inline]
pub fn light() {
    if is_uneven() {
        compiler_fence(SeqCst);
    } else {
        fence(SeqCst);
    }
}

pub fn heavy() {
    fence(SeqCst);
    if is_uneven() && !membarrier(libc::MEMBARRIER_CMD_PRIVATE_EXPEDITED) {
        crate::error::say("the process has lost the membarrier system call");
        std::process::abort();
    }
}
