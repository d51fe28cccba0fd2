//! Starts a worker process and requests samples from it. `worker/mod.rs` describes the protocol.

use std::ffi::OsString;
use std::fs::File;
use std::io::{BufRead, BufReader, Read, Seek, Write};
use std::os::fd::AsRawFd;
use std::process::{Child, ChildStdout, Stdio};
use std::time::Duration;

use anyhow::{Context, Error, Result, anyhow, ensure};
use wait_timeout::ChildExt;

use crate::run::Run;

/// A worker that is silent for this long is taken to hang.
pub const TIMEOUT: Duration = Duration::from_secs(120);
const SAMPLE_TIMEOUT: Duration = Duration::from_secs(8);

#[derive(Clone, Copy)]
pub struct Sample {
    pub nanoseconds: f64,
    pub operations: f64,
    pub allocations: f64,
}

pub struct WorkerProcess {
    child: Child,
    replies: BufReader<ChildStdout>,
    stderr: File,
    /// Of the worker itself, which may be a child of `child`.
    pub pid: libc::pid_t,
    /// From the start of its `main` to the end of the case's set-up.
    pub set_up_nanoseconds: f64,
}

impl WorkerProcess {
    /// Starts the process, which is not ready until [`Self::ready`].
    pub fn spawn(run: Run, tool: &[OsString]) -> Result<Self> {
        let (mut command, stderr) = (run.command(tool)?, tempfile::tempfile()?);
        (command.stdin(Stdio::piped()).stdout(Stdio::piped())).stderr(stderr.try_clone()?);
        let mut child = (command.spawn())
            .with_context(|| format!("cannot start {}", command.get_program().display()))?;
        Ok(Self {
            replies: BufReader::new(child.stdout.take().expect("it is piped")),
            child,
            stderr,
            pid: 0,
            set_up_nanoseconds: 0.0,
        })
    }

    pub fn ready(mut self, run: Run) -> Result<Self> {
        let line = self.line(TIMEOUT)?;
        let ["ready", pid, set_up, platform] = line.splitn(4, ' ').collect::<Vec<_>>()[..] else {
            return Err(self.failure(&format!("said {line:?}")));
        };
        // The runtime falls back to other backends in silence.
        let expected = run.backend.platform();
        ensure!(
            platform.starts_with(expected) && platform.ends_with("V2") == expected.ends_with("V2"),
            "ran on {platform:?}, not on {expected:?}"
        );
        (self.pid, self.set_up_nanoseconds) = (pid.parse()?, set_up.parse()?);
        Ok(self)
    }

    pub fn start(run: Run, tool: &[OsString]) -> Result<Self> {
        Self::spawn(run, tool)?.ready(run)
    }

    pub fn sample(&mut self, batches: usize) -> Result<Sample> {
        self.sample_within(batches, SAMPLE_TIMEOUT)
    }

    pub fn sample_within(&mut self, batches: usize, timeout: Duration) -> Result<Sample> {
        let requests = self.child.stdin.as_mut().expect("it is piped");
        // A worker that has ended shows in its reply.
        _ = requests.write_all(format!("{batches}\n").as_bytes());
        let line = self.line(timeout)?;
        match Result::<Vec<_>, _>::from_iter(line.split(' ').map(str::parse)).as_deref() {
            Ok(&[nanoseconds, operations, allocations]) => Ok(Sample {
                nanoseconds,
                operations,
                allocations,
            }),
            _ => Err(self.failure(&format!("said {line:?}"))),
        }
    }

    fn line(&mut self, timeout: Duration) -> Result<String> {
        let mut watched = libc::pollfd {
            fd: self.replies.get_ref().as_raw_fd(),
            events: libc::POLLIN,
            revents: 0,
        };
        let milliseconds = timeout.as_millis().try_into().unwrap_or(-1);
        // SAFETY: one whole entry. Nothing is buffered, since each reply is read before the next.
        if unsafe { libc::poll(&mut watched, 1, milliseconds) } == 0 {
            return Err(self.failure(&format!("gave no answer in {timeout:?}")));
        }
        let mut line = String::new();
        match self.replies.read_line(&mut line)? {
            0 => Err(self.failure("ended")),
            _ => Ok(line.trim_end().into()),
        }
    }

    /// What the worker has written to stderr.
    pub fn stderr(&mut self) -> String {
        let mut bytes = Vec::new();
        _ = (self.stderr.rewind()).and_then(|()| self.stderr.read_to_end(&mut bytes));
        String::from_utf8_lossy(&bytes).into_owned()
    }

    fn failure(&mut self, what: &str) -> Error {
        self.stop();
        let status = (self.child.wait()).map_or_else(|it| it.to_string(), |it| it.to_string());
        let stderr = self.stderr();
        let lines = Vec::from_iter(stderr.lines().filter(|line| !line.trim().is_empty()));
        let last = lines[lines.len().saturating_sub(3)..].join(" / ");
        anyhow!("{what} ({status}): {last}")
    }

    /// Closes the worker's input, which tells it to exit, and kills it if it does not.
    fn stop(&mut self) {
        drop(self.child.stdin.take());
        // SIGTERM first: `zepi run` forwards it to the worker, but cannot forward SIGKILL.
        for signal in [libc::SIGTERM, libc::SIGKILL] {
            if let Ok(None) = self.child.wait_timeout(Duration::from_secs(2)) {
                // SAFETY: the child has not been waited for, so the number is still its own.
                unsafe { libc::kill(self.child.id() as libc::pid_t, signal) };
            }
        }
        _ = self.child.wait();
    }
}

impl Drop for WorkerProcess {
    fn drop(&mut self) {
        self.stop();
    }
}
