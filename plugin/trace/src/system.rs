//! The system calls that the trace needs: clocks, threads, exit and fork handlers, and file locks.

use std::ffi::{CStr, c_int};
use std::fs::File;
use std::os::fd::AsRawFd;
use std::time::{SystemTime, UNIX_EPOCH};
use std::{io, mem, ptr, thread};

/// Nanoseconds of `CLOCK_MONOTONIC`, in which the recorder takes all times.
pub fn now() -> u64 {
    let mut now = libc::timespec {
        tv_sec: 0,
        tv_nsec: 0,
    };
    // SAFETY: the output is live.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &raw mut now) };
    now.tv_sec as u64 * 1_000_000_000 + now.tv_nsec as u64
}

/// Nanoseconds since 1970.
pub fn wall_clock() -> u64 {
    let since = SystemTime::now().duration_since(UNIX_EPOCH);
    since.unwrap_or_default().as_nanos() as u64
}

/// This thread's id and name.
pub fn this_thread() -> (u32, String) {
    let mut name = [0u8; 16];
    // SAFETY: a name has at most 16 bytes, and `gettid` takes nothing.
    let id = unsafe {
        libc::prctl(libc::PR_GET_NAME, name.as_mut_ptr());
        libc::syscall(libc::SYS_gettid)
    };
    (id as u32, text(&name))
}

pub fn host_name() -> String {
    let mut name = [0u8; 256];
    // SAFETY: the length passed is that of the buffer.
    unsafe { libc::gethostname(name.as_mut_ptr().cast(), name.len()) };
    text(&name)
}

fn text(bytes: &[u8]) -> String {
    let text = CStr::from_bytes_until_nul(bytes).unwrap_or_default();
    text.to_string_lossy().into_owned()
}

/// Starts a thread with all signals blocked, so that it receives none of the program's.
pub fn spawn_without_signals(name: &str, body: impl FnOnce() + Send + 'static) -> io::Result<()> {
    // SAFETY: signal sets are plain data, and this thread's mask is restored afterwards.
    unsafe {
        let (mut all, mut own) = (mem::zeroed(), mem::zeroed());
        libc::sigfillset(&mut all);
        libc::pthread_sigmask(libc::SIG_SETMASK, &all, &mut own);
        let spawned = thread::Builder::new().name(name.into()).spawn(body);
        libc::pthread_sigmask(libc::SIG_SETMASK, &own, ptr::null_mut());
        spawned.map(drop)
    }
}

/// The size past which a write to a file would kill the process (`ulimit -f`).
pub fn file_size_limit() -> u64 {
    let mut limit = libc::rlimit {
        rlim_cur: u64::MAX,
        rlim_max: u64::MAX,
    };
    // SAFETY: the output is live.
    unsafe { libc::getrlimit(libc::RLIMIT_FSIZE, &raw mut limit) };
    limit.rlim_cur
}

pub fn at_exit(handler: extern "C" fn()) {
    // SAFETY: `handler` is in a library that is never unloaded.
    unsafe { libc::atexit(handler) };
}

pub fn in_forked_child(handler: extern "C" fn()) {
    // SAFETY: `handler` is in a library that is never unloaded.
    unsafe { libc::pthread_atfork(None, None, Some(handler)) };
}

#[derive(Clone, Copy)]
pub enum Lock {
    None,
    Shared,
    Sole,
}

/// Waits for a lock on one byte. The lock belongs to the open file description, not to the process.
pub fn lock(file: &File, byte: i64, lock: Lock) -> io::Result<()> {
    control(file, libc::F_OFD_SETLKW, byte, lock).map(drop)
}

/// Whether another open file description of the file has a lock on that byte.
pub fn is_locked(file: &File, byte: i64) -> io::Result<bool> {
    let found = control(file, libc::F_OFD_GETLK, byte, Lock::Sole)?;
    Ok(c_int::from(found.l_type) != libc::F_UNLCK)
}

fn control(file: &File, request: c_int, byte: i64, lock: Lock) -> io::Result<libc::flock> {
    let mut range = libc::flock {
        l_type: match lock {
            Lock::None => libc::F_UNLCK,
            Lock::Shared => libc::F_RDLCK,
            Lock::Sole => libc::F_WRLCK,
        } as i16,
        l_whence: libc::SEEK_SET as i16,
        l_start: byte,
        l_len: 1,
        l_pid: 0,
    };
    // SAFETY: the file is open, and both requests take one `flock`.
    while unsafe { libc::fcntl(file.as_raw_fd(), request, &raw mut range) } != 0 {
        let error = io::Error::last_os_error();
        if error.kind() != io::ErrorKind::Interrupted {
            return Err(error);
        }
    }
    Ok(range)
}
