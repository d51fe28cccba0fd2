//! Runs a hidden subcommand of zepi in a child process, for work that may crash, hang or load
//! libraries that cannot be unloaded.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Read, Seek};
use std::os::fd::FromRawFd;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::OnceLock;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use crate::environment::Environment;
use crate::installation;

/// Starts the description of a child that was killed at the time limit.
pub const HUNG: &str = "gave no answer";

static LIMIT: OnceLock<Duration> = OnceLock::new();

/// From now on, a child that takes longer is killed.
pub fn limit_to(limit: Duration) {
    _ = LIMIT.set(limit);
}

pub struct Ended {
    /// The exit code, or else a description of the signal or timeout that ended the child.
    pub code: Result<i32, String>,
    pub printed: String,
    /// Its standard error.
    pub said: String,
}

pub fn run(environment: &Environment, arguments: &[&OsStr]) -> Result<Ended> {
    let mut command = Command::new(installation::executable()?);
    // The user set these for the program, so a child gets them only if `environment` sets them.
    for name in ["ZEPI_LOG", "ZEPI_FAIL", "ZEPI_TRACE"] {
        command.env_remove(name);
    }
    environment.apply(command.args(arguments));
    capture(&mut command).context("cannot start zepi to check the set-up")
}

fn capture(command: &mut Command) -> io::Result<Ended> {
    // Unlike a pipe, a file needs no reader while the child runs.
    let (out, errors) = (memory_file()?, memory_file()?);
    let mut child = (command.stdin(Stdio::null()))
        .stdout(out.try_clone()?)
        .stderr(errors.try_clone()?)
        .spawn()?;
    let status = match LIMIT.get() {
        Some(&limit) => wait_within(&mut child, limit)?
            .ok_or_else(|| format!("{HUNG} in {} s", limit.as_secs())),
        None => Ok(child.wait()?),
    };
    Ok(Ended {
        code: status.and_then(|it| it.code().ok_or_else(|| format!("ended with {it}"))),
        printed: text_of(out)?,
        said: text_of(errors)?,
    })
}

fn wait_within(child: &mut Child, limit: Duration) -> io::Result<Option<ExitStatus>> {
    let start = Instant::now();
    while start.elapsed() < limit {
        if let Some(status) = child.try_wait()? {
            return Ok(Some(status));
        }
        thread::sleep(Duration::from_millis(2));
    }
    // Do not wait for the killed child: if it is stuck in a GPU's kernel driver, it may never exit.
    child.kill().map(|()| None)
}

fn memory_file() -> io::Result<File> {
    // SAFETY: the name is a C string, and a new descriptor has no other owner.
    unsafe {
        match libc::memfd_create(c"zepi-output".as_ptr(), libc::MFD_CLOEXEC) {
            ..0 => Err(io::Error::last_os_error()),
            descriptor => Ok(File::from_raw_fd(descriptor)),
        }
    }
}

fn text_of(mut file: File) -> io::Result<String> {
    let mut bytes = Vec::new();
    file.rewind().and_then(|()| file.read_to_end(&mut bytes))?;
    Ok(String::from_utf8_lossy(&bytes).trim().to_owned())
}
