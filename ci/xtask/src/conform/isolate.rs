//! Runs a test executable in its own process group and temporary folder, with a time limit. No
//! process of that group outlives the run.

use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use wait_timeout::ChildExt;

use super::backend::Backend;
use super::framework::{self, REPORT};

const OUTPUT: &str = "output.log";

/// The dynamic linker adds each process's id to this name.
const LINKER_LOG: &str = "linker.log";

/// How often the output is read for signs of progress.
const POLL: Duration = Duration::from_millis(500);

/// The exit status of a test process, and the files that it wrote.
pub struct ProcessOutput {
    /// `None` if it ran out of time.
    pub status: Option<ExitStatus>,
    pub output: String,
    pub report: String,
    pub linker_log: String,
}

impl ProcessOutput {
    /// Returns the exit status and the last line of output, for a message.
    pub fn ending(&self) -> String {
        let status = self
            .status
            .map_or("out of time".into(), |status| status.to_string());
        format!(
            "{status}; {}",
            self.output.trim().lines().last().unwrap_or("no output")
        )
    }
}

/// Runs a program until it exits or has spent `limit` in any one of its `tests`, and then kills
/// whatever is left of its process group.
pub fn isolate(
    path: &Path,
    arguments: &[String],
    backend: &Backend,
    tests: usize,
    limit: Duration,
) -> Result<ProcessOutput> {
    let scratch = tempfile::tempdir()?;
    let folder = scratch.path();
    // Not a pipe: a leftover grandchild could keep a pipe open and block the reader.
    let output = File::create(folder.join(OUTPUT))?;
    let mut command = Command::new(path);
    (command.args(arguments).current_dir(folder).process_group(0))
        .env_clear()
        .envs(&backend.environment)
        .env("LD_DEBUG", "files")
        .env("LD_DEBUG_OUTPUT", folder.join(LINKER_LOG))
        .stdin(Stdio::null())
        .stdout(output.try_clone()?)
        .stderr(output);
    // Ctrl-C does not reach another process group, so the test is made to die with us.
    // SAFETY: `prctl` is a plain system call, which is safe between fork and exec.
    unsafe {
        command.pre_exec(|| {
            libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
            Ok(())
        })
    };
    let mut child =
        (command.spawn()).with_context(|| format!("cannot start {}", path.display()))?;
    let text =
        |path: PathBuf| String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).into_owned();
    let (mut started, mut since) = (1, Instant::now());
    let status = loop {
        let status = child.wait_timeout(limit.min(POLL))?;
        let now_started = framework::started(&text(folder.join(OUTPUT))).count();
        if now_started.min(tests) > started {
            (started, since) = (now_started, Instant::now());
        }
        if status.is_some() || since.elapsed() >= limit {
            break status;
        }
    };
    // SAFETY: no pointers are passed. The group is the one made for this child.
    unsafe { libc::killpg(child.id() as libc::pid_t, libc::SIGKILL) };
    child.wait()?;

    let linker_logs = (fs::read_dir(folder)?.flatten())
        .filter(|file| file.file_name().to_string_lossy().starts_with(LINKER_LOG));
    Ok(ProcessOutput {
        status,
        output: text(folder.join(OUTPUT)),
        report: text(folder.join(REPORT)),
        linker_log: linker_logs.map(|file| text(file.path())).collect(),
    })
}
