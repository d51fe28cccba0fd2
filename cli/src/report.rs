//! The pipe to which every process of a checked program writes its findings, so that `zepi run` can
//! count them. Unlike a file, it works on a full disk and under a limit on the size of files.

use std::fs::OpenOptions;
use std::io::{self, BufRead, BufReader, PipeReader, PipeWriter, Write};
use std::os::fd::AsRawFd;
use std::path::PathBuf;
use std::sync::mpsc::{self, Receiver};

use anyhow::{Context, Result};
use zepi_findings::{PREFIX, REPORT};

use crate::environment::inherited;

/// Ends the reading, although a process that outlives the program may have the pipe open. No
/// finding contains this byte.
const END: u8 = 0;

pub struct Report {
    writer: PipeWriter,
    counted: Receiver<Result<usize>>,
}

/// If this process is itself being checked, the findings are also passed on to the outer report.
fn count(reader: PipeReader) -> Result<usize> {
    let mut findings = Vec::new();
    BufReader::new(reader).read_until(END, &mut findings)?;
    findings.pop();
    if let Some(outer) = inherited(REPORT) {
        let file = OpenOptions::new().append(true).open(&outer);
        (file.and_then(|mut file| file.write_all(&findings)))
            .with_context(|| format!("cannot append to {REPORT}={}", outer.display()))?;
    }
    let lines = findings.split(|&byte| byte == b'\n');
    Ok(lines.filter(|it| it.starts_with(PREFIX.as_bytes())).count())
}

impl Report {
    pub fn create() -> Result<Self> {
        let (reader, writer) = io::pipe().context("cannot create the pipe for findings")?;
        let (sender, counted) = mpsc::channel();
        zepi_trace::spawn_without_signals("zepi-findings", move || _ = sender.send(count(reader)))?;
        Ok(Self { writer, counted })
    }

    /// A process opens the pipe by this path, so it may have closed all that it inherited.
    pub fn path(&self) -> PathBuf {
        format!(
            "/proc/{}/fd/{}",
            std::process::id(),
            self.writer.as_raw_fd()
        )
        .into()
    }

    /// Returns the number of findings.
    pub fn close(mut self) -> Result<usize> {
        self.writer.write_all(&[END])?;
        drop(self.writer);
        self.counted.recv()?
    }
}
