//! The pipe to which every process of a checked program writes its records. Unlike a file, it works
//! on a full disk and under a limit on the size of files.

use std::io::{self, BufRead, BufReader, PipeReader, PipeWriter, Write};
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver};

use anyhow::{Context, Result};
use zepi_findings::{RECORDS, Record};

use crate::environment::inherited;

/// Ends the reading, although a process that outlives the program may have the pipe open. No
/// record contains this byte.
const END: u8 = 0;

pub struct Pipe {
    writer: PipeWriter,
    records: Receiver<Result<Vec<Record>>>,
}

/// If this process is itself being checked, the records are also passed on to the outer `zepi run`.
fn read(reader: PipeReader) -> Result<Vec<Record>> {
    let mut bytes = Vec::new();
    BufReader::new(reader).read_until(END, &mut bytes)?;
    bytes.pop();
    if let Some(outer) = inherited(RECORDS) {
        zepi_findings::append(Path::new(&outer), &bytes)
            .with_context(|| format!("cannot append to {RECORDS}={}", outer.display()))?;
    }
    // A process that is killed while it writes leaves part of a line.
    let lines = bytes.split(|&byte| byte == b'\n');
    Ok(lines.flat_map(serde_json::from_slice).collect())
}

impl Pipe {
    pub fn create() -> Result<Self> {
        let (reader, writer) = io::pipe().context("cannot create the pipe for findings")?;
        let (sender, records) = mpsc::channel();
        zepi_trace::spawn_without_signals("zepi-findings", move || _ = sender.send(read(reader)))?;
        Ok(Self { writer, records })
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

    pub fn close(mut self) -> Result<Vec<Record>> {
        self.writer.write_all(&[END])?;
        drop(self.writer);
        self.records.recv()?
    }
}
