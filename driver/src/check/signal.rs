//! The SIGSEGV handler. It turns an access to a guard page, a freed block, an unmapped reservation
//! or a page that the sanitizer or a profile protects into a finding. It passes any other fault on to
//! the previous handler.
//!
//! The handler neither allocates nor takes a lock that the interrupted code could hold. It hands
//! the fault to a thread that was started in advance, and sleeps until that thread has dealt with
//! it.

use std::ffi::{c_int, c_void};
use std::sync::{Condvar, Mutex, OnceLock};
use std::{mem, ptr, thread};

use zepi_findings::Backtrace;

use crate::backend::host;
use crate::diagnostic::error::{Error, Result};
use crate::diagnostic::report::report;
use crate::memory::guard::{self, BadAccess};
use crate::memory::{registry, shadow};
use crate::profile::cache;
use crate::sanitizer::{hooks, uses};
use crate::{driver, scheduler};

/// Unwinding needs no more stack than this.
const ROOM_TO_UNWIND: usize = 64 << 10;
const MAX_FRAMES: usize = 64;
/// The bit of an x86 page fault's error code that marks a write.
const WRITE_FAULT: i64 = 2;

static PREVIOUS: OnceLock<libc::sigaction> = OnceLock::new();

// These are the standard library's, which on Linux are bare futexes and never allocate. Only the
// handler and the reporting thread take them.
/// Lets one faulting thread at a time use the mailbox.
static SENDER: Mutex<()> = Mutex::new(());
static MAILBOX: Mutex<(Option<Access>, Option<Outcome>)> = Mutex::new((None, None));
static MAILBOX_CHANGED: Condvar = Condvar::new();

/// A memory access that faulted.
#[derive(Clone, Copy)]
struct Access {
    address: usize,
    is_write: bool,
    thread: libc::pid_t,
    /// Return addresses, innermost first, padded with zeros.
    frames: Option<[usize; MAX_FRAMES]>,
}

enum Outcome {
    /// The address is in the driver's memory, and the fault must be sent again with its call stack.
    NeedsFrames,
    /// The page is accessible again.
    Retry,
    /// The fault has been reported, and must end the process.
    Fatal,
    /// The address is not in the driver's memory.
    Unrelated,
}

pub fn install() -> Result<(), String> {
    let reporter = thread::Builder::new().name("zepi-faults".into());
    reporter
        .spawn(serve)
        .map_err(|problem| format!("no thread could be started: {problem}"))?;
    // The first call loads the unwinder, which the handler must not have to do.
    backtrace();
    let mut action = *PREVIOUS.get_or_init(host::segv_action);
    action.sa_sigaction = handle as *const () as usize;
    // The previous handler may rely on a stack of its own, and on its mask.
    action.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK | action.sa_flags & libc::SA_NODEFER;
    // SAFETY: the handler stays mapped, since this library is never unloaded.
    unsafe { libc::sigaction(libc::SIGSEGV, &action, ptr::null_mut()) };
    host::FAULT_HANDLER.get_or_init(|| action.sa_sigaction);
    Ok(())
}

fn backtrace() -> [usize; MAX_FRAMES] {
    let mut frames = [0; MAX_FRAMES];
    // SAFETY: the buffer has room for that many pointers.
    unsafe { libc::backtrace(frames.as_mut_ptr().cast(), MAX_FRAMES as c_int) };
    frames
}

unsafe extern "C" fn handle(signal: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
    // SAFETY: the kernel passes both structures to a handler with `SA_SIGINFO`. A positive code
    // means a fault, which has an address, and not a signal that was sent.
    unsafe {
        if (*info).si_code <= 0 {
            return pass_on(signal, info, context);
        }
        let registers = &(*context.cast::<libc::ucontext_t>()).uc_mcontext.gregs;
        let (address, errno) = ((*info).si_addr() as usize, *libc::__errno_location());
        let outcome = if driver::is_in_first_process() {
            let is_write = registers[libc::REG_ERR as usize] & WRITE_FAULT != 0;
            let instruction = registers[libc::REG_RIP as usize] as usize;
            let mut access = Access {
                address,
                is_write,
                thread: host::thread_id(),
                frames: None,
            };
            match ask_reporter(access) {
                Some(Outcome::NeedsFrames) => {
                    access.frames = Some(frames_of_fault(instruction));
                    ask_reporter(access)
                }
                outcome => outcome,
            }
        } else {
            // A forked child has no reporting thread, but may have inherited protected pages.
            (cache::unprotect(address) || shadow::open_after_fork(address))
                .then_some(Outcome::Retry)
        };
        *libc::__errno_location() = errno;
        match outcome {
            Some(Outcome::Retry) => {}
            // The instruction runs again, and ends the process where a debugger would want it to.
            Some(Outcome::Fatal) => _ = libc::signal(signal, libc::SIG_DFL),
            _ => pass_on(signal, info, context),
        }
    }
}

fn frames_of_fault(instruction: usize) -> [usize; MAX_FRAMES] {
    if has_room_to_unwind() {
        return backtrace();
    }
    // A return address lies just past its instruction.
    std::array::from_fn(|index| if index == 0 { instruction + 1 } else { 0 })
}

fn ask_reporter(access: Access) -> Option<Outcome> {
    let (_sender, mut mailbox) = (SENDER.lock(), MAILBOX.lock().ok()?);
    mailbox.0 = Some(access);
    MAILBOX_CHANGED.notify_all();
    let answered = MAILBOX_CHANGED.wait_while(mailbox, |it| it.1.is_none());
    answered.ok()?.1.take()
}

/// The reporting thread.
fn serve() -> Option<()> {
    // SAFETY: the set is filled before it is used. With all signals blocked, the application's
    // handlers never run on this thread, and a fault on it ends the process and does not hang it.
    unsafe {
        let mut all = mem::zeroed();
        libc::sigfillset(&mut all);
        libc::pthread_sigmask(libc::SIG_BLOCK, &all, ptr::null_mut());
    }
    let (mut mailbox, mut has_reported) = (MAILBOX.lock().ok()?, false);
    loop {
        mailbox = MAILBOX_CHANGED
            .wait_while(mailbox, |it| it.0.is_none())
            .ok()?;
        mailbox.1 = Some(examine(&mailbox.0.take()?, &mut has_reported));
        MAILBOX_CHANGED.notify_all();
    }
}

/// Allocates only once the address is known to be in the driver's memory. The faulting thread was
/// then using that memory, so it does not hold the allocator's lock.
fn examine(access: &Access, has_reported: &mut bool) -> Outcome {
    let address = access.address;
    let bad = guard::find_fault(address).or_else(|| {
        let region = registry::try_reservation_at(address)?;
        Some(BadAccess::new(region, false, address))
    });
    let block = shadow::at(address).filter(|it| it.covers(address) && !cache::may_protect(address));
    if let Some(block) = block.as_ref().filter(|_| hooks::runs_kernel(access.thread)) {
        // The access is a built-in function's, which is not instrumented.
        block.open();
        return Outcome::Retry;
    }
    let frames = match access.frames {
        Some(frames) => frames,
        None if bad.is_some() || block.is_some() || cache::may_protect(address) => {
            return Outcome::NeedsFrames;
        }
        None => {
            hooks::report_crash(access.thread);
            return Outcome::Unrelated;
        }
    };
    let stack = Backtrace::of_frames(frames.into_iter().take_while(|it| *it != 0));
    if let Some(block) = block {
        uses::check_host_access(&block, address, access.is_write, &stack);
        return Outcome::Retry;
    }
    let report_at_fault = |error: Error| {
        let stack = Some(stack.clone()).filter(Backtrace::has_frames);
        report("memory fault", &error.with(|it| it.stack = stack));
    };
    if cache::may_protect(address) {
        cache::take_stale_access(address).map(report_at_fault);
        return Outcome::Retry;
    }
    let Some(bad) = bad else {
        return Outcome::Unrelated;
    };
    // A kernel faults on many threads at once, and only the first is reported.
    if !mem::replace(has_reported, true) {
        let verb = if access.is_write {
            "was written"
        } else {
            "was read"
        };
        report_at_fault(
            bad.error(verb)
                .with(|it| it.commands = scheduler::running_commands()),
        );
    }
    Outcome::Fatal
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
