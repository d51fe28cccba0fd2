//! What each process of a checked program tells `zepi run`, as one line of JSON for each record.

use std::fs::OpenOptions;
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use serde::{Deserialize, Serialize};

use crate::call_stack::Frame;
use crate::rule::Rule;

/// The variable that names the pipe for records.
pub const RECORDS: &str = "ZEPI_CHECK_RECORDS";

/// Identifies a finding. Occurrences that agree in all of this count as one.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Finding {
    pub rule: Rule,
    /// What has broken the rule, such as an entry point or a kernel. It is the same in each run.
    pub subject: String,
    /// Where the program has broken the rule, and then where the other party is.
    pub places: Vec<Frame>,
}

impl Finding {
    pub fn new(rule: Rule, subject: &str, places: impl IntoIterator<Item = Frame>) -> Self {
        Self {
            rule,
            subject: subject.to_owned(),
            places: places.into_iter().collect(),
        }
    }
}

/// How far a process has got with zepi.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Coverage {
    Started,
    Launched,
    /// An instrumented kernel has run.
    Checked,
}

#[derive(Serialize, Deserialize)]
pub enum Record {
    Coverage(Coverage),
    /// The text is empty if the process has sent the finding before.
    Finding {
        finding: Finding,
        count: u64,
        text: String,
    },
}

impl Coverage {
    pub fn report(self) {
        static SENT: AtomicU8 = AtomicU8::new(0);
        if SENT.fetch_max(self as u8 + 1, Relaxed) <= self as u8 {
            Record::Coverage(self).send();
        }
    }
}

impl Record {
    pub(crate) fn send(&self) {
        static PIPE: LazyLock<Option<PathBuf>> = LazyLock::new(|| zepi_settings::path(RECORDS));
        if let (Some(pipe), Ok(line)) = (&*PIPE, serde_json::to_string(self)) {
            // This fails in a process that has outlived `zepi run`.
            _ = append(pipe, (line + "\n").as_bytes());
        }
    }
}

/// Appends to an existing file or pipe, with nothing of another process in between.
pub fn append(path: &Path, bytes: &[u8]) -> io::Result<()> {
    // With a reader of our own, the write cannot raise SIGPIPE.
    let mut file = OpenOptions::new().read(true).append(true).open(path)?;
    // SAFETY: the descriptor is open.
    let lock = |file: &std::fs::File, how| unsafe { libc::flock(file.as_raw_fd(), how) };
    lock(&file, libc::LOCK_EX);
    let outcome = file.write_all(bytes);
    // A child that was forked meanwhile would keep the lock.
    lock(&file, libc::LOCK_UN);
    outcome
}
