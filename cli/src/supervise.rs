//! Runs a program as a child process, forwards signals to it and copies its exit status, so that
//! the caller sees nearly the same as when running it directly.

use std::ffi::c_int;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitCode, ExitStatus};
use std::{io, mem, ptr};

use libc::{SIGALRM, SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};

const PASSED_ON: [c_int; 7] = [SIGALRM, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2];

fn set_of(signals: impl IntoIterator<Item = c_int>) -> libc::sigset_t {
    // SAFETY: a set is plain data, and these calls only write it.
    unsafe {
        let mut set = mem::zeroed();
        libc::sigemptyset(&mut set);
        for signal in signals {
            libc::sigaddset(&mut set, signal);
        }
        set
    }
}

/// Runs `program` until it exits, and forwards this process's signals to it. They stay blocked here
/// afterwards.
///
/// The signals are blocked and not caught, so the program inherits the caller's signal mask and
/// ignored signals, as under `nohup`.
pub fn run(program: &mut Command) -> io::Result<ExitStatus> {
    let (awaited, mut mask) = (set_of(PASSED_ON.into_iter().chain([SIGCHLD])), set_of([]));
    // SAFETY: any other thread blocks all signals, the sets are valid, and between fork and exec the child
    // makes only system calls.
    unsafe {
        libc::sigprocmask(libc::SIG_BLOCK, &awaited, &mut mask);
        let on_child = libc::signal(SIGCHLD, libc::SIG_DFL);
        program.pre_exec(move || {
            libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
            libc::signal(SIGCHLD, on_child);
            libc::sigprocmask(libc::SIG_SETMASK, &mask, ptr::null_mut());
            Ok(())
        });
    }
    let mut child = program.spawn()?;
    let id = child.id() as libc::pid_t;
    loop {
        if let Some(status) = child.try_wait()? {
            return Ok(status);
        }
        // SAFETY: `siginfo_t` is plain data, and the child has not been waited for.
        unsafe {
            let mut info: libc::siginfo_t = mem::zeroed();
            let signal = libc::sigwaitinfo(&awaited, &mut info);
            // The terminal sends Ctrl-C and Ctrl-\ to the whole process group, so the program
            // already has them.
            let is_typed = [SIGINT, SIGQUIT].contains(&signal) && info.si_code == libc::SI_KERNEL;
            if PASSED_ON.contains(&signal) && !is_typed && info.si_pid() != id {
                libc::kill(id, signal);
            }
        }
    }
}

/// Ends as the program did: dies of the same signal, or returns the same status.
pub fn imitate(status: ExitStatus) -> ExitCode {
    let Some(signal) = status.signal() else {
        return ExitCode::from(status.code().unwrap_or(1) as u8);
    };
    // A core dump of zepi could overwrite the program's.
    forbid_core_dump();
    // SAFETY: these only change how this process, which is done, takes one signal.
    unsafe {
        libc::signal(signal, libc::SIG_DFL);
        libc::sigprocmask(libc::SIG_UNBLOCK, &set_of([signal]), ptr::null_mut());
        libc::raise(signal);
    }
    ExitCode::from(128 + signal as u8)
}

pub fn forbid_core_dump() {
    // SAFETY: the request takes one number.
    unsafe { libc::prctl(libc::PR_SET_DUMPABLE, 0) };
}
