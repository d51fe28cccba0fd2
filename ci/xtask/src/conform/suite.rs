//! One test executable. Each test gets a process, a folder and a time limit of its own.

use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use wait_timeout::ChildExt;

use super::backend::Backend;
use super::framework::{Framework, REPORT};
use super::outcome::{Outcome, TestResult};

const OUTPUT: &str = "output.log";

/// The dynamic linker adds each process's id to this name.
const LINKER_LOG: &str = "linker.log";

pub struct Suite {
    pub name: String,
    pub tests: Vec<String>,
    path: PathBuf,
    framework: Framework,
}

/// What a process left behind.
struct Remains {
    /// `None` if it ran out of time.
    status: Option<ExitStatus>,
    output: String,
    report: String,
    linker_log: String,
}

impl Suite {
    /// Lists the tests. Some suites need a device even for that, so each backend gets a try.
    pub fn open(path: &Path, backends: &[Backend], limit: Duration) -> Result<Self> {
        let mut suite = Err(anyhow!("there is no backend"));
        for backend in backends {
            suite = suite.or_else(|_| Self::list(path, backend, limit));
        }
        suite
    }

    fn list(path: &Path, backend: &Backend, limit: Duration) -> Result<Self> {
        let help = confine(path, &["--help".into()], backend, limit)?;
        let framework = Framework::from_help(&help.output).with_context(|| {
            format!(
                "its --help is not GoogleTest's or Catch2's: {}",
                help.ending()
            )
        })?;
        let listing = confine(path, &framework.listing_arguments(), backend, limit)?;
        let tests = (framework.tests(&listing.report))
            .with_context(|| format!("it does not list its tests: {}", listing.ending()))?;
        Ok(Self {
            name: path.file_name().unwrap_or_default().display().to_string(),
            tests,
            path: path.into(),
            framework,
        })
    }

    /// A line that changes when the executable does.
    pub fn identity(&self) -> Result<String> {
        let file = self.path.metadata()?;
        Ok(format!(
            "{:?} {} {}.{}",
            self.path,
            file.len(),
            file.mtime(),
            file.mtime_nsec()
        ))
    }

    /// Runs one test, and gives its result and its log.
    pub fn run(
        &self,
        test: &str,
        backend: &Backend,
        limit: Duration,
    ) -> Result<(TestResult, String)> {
        let arguments = self.framework.running_arguments(test);
        let remains = confine(&self.path, &arguments, backend, limit)?;
        let plugins = backend.plugins_in(&remains.linker_log);
        let outcome = match (remains.status, self.framework.outcome(&remains.report)) {
            _ if plugins.iter().any(|&kind| kind != backend.kind) => Outcome::WrongBackend,
            (None, _) => Outcome::TimedOut,
            (Some(status), _) if status.code().is_none() => Outcome::Crashed,
            (Some(status), Some(Outcome::Passed)) if !status.success() => Outcome::Failed,
            (Some(_), verdict) => verdict.unwrap_or(Outcome::Crashed),
        };
        let log = format!(
            "{:?} {arguments:?}\n{}\nplugins: {plugins:?}\n\n{}\n{}",
            self.path,
            remains.ending(),
            remains.output,
            remains.report
        );
        let proven = plugins.contains(&backend.kind);
        Ok((TestResult { outcome, proven }, log))
    }
}

impl Remains {
    /// How the process ended, with its last words.
    fn ending(&self) -> String {
        let status = self
            .status
            .map_or("out of time".into(), |status| status.to_string());
        format!(
            "{status}; {}",
            self.output.trim().lines().last().unwrap_or("no output")
        )
    }
}

/// Runs a program to its end or to the limit, and leaves none of its processes behind.
fn confine(
    path: &Path,
    arguments: &[String],
    backend: &Backend,
    limit: Duration,
) -> Result<Remains> {
    let scratch = tempfile::tempdir()?;
    let folder = scratch.path();
    // A file, unlike a pipe, cannot be held open against us by a stray grandchild.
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
    let status = child.wait_timeout(limit)?;
    // SAFETY: no pointers are passed. The group is the one made for this child.
    unsafe { libc::killpg(child.id() as libc::pid_t, libc::SIGKILL) };
    child.wait()?;

    let text =
        |path: PathBuf| String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).into_owned();
    let linker_logs = (fs::read_dir(folder)?.flatten())
        .filter(|file| file.file_name().to_string_lossy().starts_with(LINKER_LOG));
    Ok(Remains {
        status,
        output: text(folder.join(OUTPUT)),
        report: text(folder.join(REPORT)),
        linker_log: linker_logs.map(|file| text(file.path())).collect(),
    })
}
