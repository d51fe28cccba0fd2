//! Turns a fault in a guard page, a freed block, a reservation or a page with stale data into a
//! finding, and passes on others.

use std::ffi::{c_int, c_void};
use std::sync::{Once, OnceLock};
use std::{mem, ptr, thread};

use zepi_findings::Site;

use super::guard::Hit;
use crate::error::Error;
use crate::profile::cache::HostAccess;
use crate::schedule;

/// Unwinding needs no more stack than this.
const ROOM_TO_UNWIND: usize = 64 << 10;
/// The bit of an x86 page fault's error code that marks a write.
const WRITE_FAULT: i64 = 2;

static PREVIOUS: OnceLock<libc::sigaction> = OnceLock::new();

pub fn install() {
    // SAFETY: a zeroed `sigaction` is valid, and the handler stays mapped, since this library is
    // never unloaded.
    unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        libc::sigaction(libc::SIGSEGV, ptr::null(), &mut action);
        PREVIOUS.get_or_init(|| action);
        action.sa_sigaction = handle as *const () as usize;
        // The previous handler may rely on a stack of its own, and on its mask.
        action.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK | action.sa_flags & libc::SA_NODEFER;
        libc::sigaction(libc::SIGSEGV, &action, ptr::null_mut());
    }
}

/// False once the program has put a handler of its own in place of ours.
pub fn is_installed() -> bool {
    // SAFETY: a zeroed `sigaction` is valid, and with no new action the call only fills it in.
    unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        libc::sigaction(libc::SIGSEGV, ptr::null(), &mut action);
        action.sa_sigaction == handle as *const () as usize
    }
}

unsafe extern "C" fn handle(signal: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
    // SAFETY: the kernel passes a handler with `SA_SIGINFO` both structures. A positive code says
    // that this is a fault, which has an address.
    unsafe {
        let is_fault = (*info).si_code > 0;
        let registers = &(*context.cast::<libc::ucontext_t>()).uc_mcontext.gregs;
        let instruction = registers[libc::REG_RIP as usize] as usize;
        let address = is_fault.then(|| (*info).si_addr() as usize);
        let errno = *libc::__errno_location();
        if let Some(access) = address.and_then(HostAccess::of_fault) {
            if access.is_stale() {
                report(instruction, move || access.error());
            }
            // The instruction runs again, and now succeeds.
            *libc::__errno_location() = errno;
            return;
        }
        let hit = address.map(Hit::of_fault);
        let Some(hit) = hit.flatten() else {
            return pass_on(signal, info, context);
        };
        let is_write = registers[libc::REG_ERR as usize] & WRITE_FAULT != 0;
        // A kernel faults on many threads at once. The others wait here for the first's report.
        static REPORT: Once = Once::new();
        let describe = move || {
            let mut error = hit.error(if is_write { "was written" } else { "was read" });
            error.detail.as_mut()?.commands = schedule::running();
            Some(error)
        };
        REPORT.call_once(|| report(instruction, describe));
        // The instruction runs again, and ends the process where a debugger would want it to.
        libc::signal(signal, libc::SIG_DFL);
    }
}

/// The fault was in an access to a block, so this thread is inside no allocator, and the calls here
/// are safe although they are not so in every handler.
fn report(instruction: usize, describe: impl FnOnce() -> Option<Error> + Send + 'static) {
    let site = if has_room_to_unwind() {
        Site::here()
    } else {
        Site::of_instruction(instruction)
    };
    let write = move || {
        let Some(mut error) = describe() else { return };
        if let Some(detail) = &mut error.detail {
            detail.site = Some(site).filter(Site::has_frames);
        }
        super::warn("memory fault", error);
    };
    // Looking up names takes more stack than a handler may have.
    if let Ok(reporter) = thread::Builder::new().spawn(write) {
        let _ = reporter.join();
    }
}

fn has_room_to_unwind() -> bool {
    // SAFETY: a zeroed `stack_t` is valid, and with no new stack the call only fills it in.
    let stack = unsafe {
        let mut stack: libc::stack_t = mem::zeroed();
        libc::sigaltstack(ptr::null(), &mut stack);
        stack
    };
    stack.ss_flags & libc::SS_ONSTACK == 0 || stack.ss_size >= ROOM_TO_UNWIND
}

/// Does what would have been done without our handler.
///
/// # Safety
/// The arguments are those of a signal that is being handled.
unsafe fn pass_on(signal: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
    type Plain = unsafe extern "C" fn(c_int);
    type Detailed = unsafe extern "C" fn(c_int, *mut libc::siginfo_t, *mut c_void);
    let Some(previous) = PREVIOUS.get() else {
        return;
    };
    // SAFETY: a handler has the type that its flags say.
    unsafe {
        if previous.sa_flags & libc::SA_RESETHAND != 0 {
            libc::signal(signal, libc::SIG_DFL);
        }
        match (previous.sa_sigaction, (*info).si_code > 0) {
            (libc::SIG_IGN, false) => {}
            (libc::SIG_DFL | libc::SIG_IGN, is_fault) => {
                libc::signal(signal, libc::SIG_DFL);
                // A fault comes again by itself.
                if !is_fault {
                    libc::raise(signal);
                }
            }
            (handler, _) if previous.sa_flags & libc::SA_SIGINFO != 0 => {
                mem::transmute::<usize, Detailed>(handler)(signal, info, context);
            }
            (handler, _) => mem::transmute::<usize, Plain>(handler)(signal),
        }
    }
}
