//! Writes the trace file that all processes of a program share.
//!
//! It is a JSON array with one event on each line. A writer takes a lock and writes its lines over
//! the closing bracket, followed by a new one. So the file is valid JSON between any two writes.
//! The first line has a fixed length, and contains the time that counts as zero and the number of
//! processes so far.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::{self, Path, PathBuf};
use std::sync::LazyLock;

use zepi_settings::Setting;

use crate::shared_file::{FileLock, SharedFile, open};
use crate::system;

const MARK: &str = r#"[{"ph":"M","name":"zepi_trace","pid":0,"args":{"version":1,"origin_ns":"#;
const END: &[u8] = b"]\n";

const LIMIT_VARIABLE: &str = "ZEPI_TRACE_LIMIT";
const DEFAULT_LIMIT: u64 = 1 << 30;

#[derive(Clone, Copy)]
struct Header {
    /// The time that counts as zero in the trace, in nanoseconds since 1970.
    origin: u64,
    processes: u32,
}

impl Header {
    fn new() -> Self {
        Self {
            origin: system::wall_clock(),
            processes: 0,
        }
    }

    fn line(self) -> String {
        let Self { origin, processes } = self;
        format!("{MARK}{origin:20},\"processes\":{processes:10}}}}}\n")
    }

    fn parse(line: &[u8]) -> Option<Self> {
        let numbers = str::from_utf8(line).ok()?.strip_prefix(MARK)?;
        let (origin, processes) = (numbers.strip_suffix("}}\n")?).split_once(",\"processes\":")?;
        Some(Self {
            origin: origin.trim().parse().ok()?,
            processes: processes.trim().parse().ok()?,
        })
    }
}

/// Fails if the file may not have `size` bytes.
fn check_size(size: u64) -> io::Result<()> {
    static LIMIT: LazyLock<Setting<u64>> = LazyLock::new(|| zepi_settings::size(LIMIT_VARIABLE));
    let ours = LIMIT
        .clone()
        .map_err(io::Error::other)?
        .unwrap_or(DEFAULT_LIMIT);
    let (limit, source) = (ours, LIMIT_VARIABLE).min((system::file_size_limit(), "ulimit -f"));
    match size <= limit {
        true => Ok(()),
        false => Err(io::Error::other(format!(
            "it would pass its limit of {limit} bytes, which {source} sets"
        ))),
    }
}

impl FileLock<'_> {
    /// Reads the header. Returns `None` for an empty file.
    fn header(&self) -> io::Result<Option<Header>> {
        if self.0.metadata()?.len() == 0 {
            return Ok(None);
        }
        let mut line = Header::new().line().into_bytes();
        let foreign = || io::Error::other("it holds something other than a trace of zepi's");
        match self.0.read_exact_at(&mut line, 0) {
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => Err(foreign()),
            read => read.and_then(|()| Header::parse(&line).map(Some).ok_or_else(foreign)),
        }
    }

    fn start_over(&self) -> io::Result<Header> {
        let header = Header::new();
        check_size((header.line().len() + END.len()) as u64)?;
        self.0.set_len(0)?;
        (self
            .0
            .write_all_at(&[header.line().as_bytes(), END].concat(), 0))
        .inspect_err(|_| _ = self.0.set_len(0))?;
        Ok(header)
    }

    /// Returns the offset at which the last complete event ends. If a killed writer has left a
    /// partial event after it, that is removed.
    fn end_of_events(&self) -> io::Result<u64> {
        let mut end = self.0.metadata()?.len();
        let mut last = [0; 3];
        self.0.read_exact_at(&mut last, end.saturating_sub(3))?;
        if last.strip_suffix(END) == Some(b"\n") {
            return Ok(end - END.len() as u64);
        }
        while end > 0 {
            self.0.read_exact_at(&mut last[..1], end - 1)?;
            if last[0] == b'\n' {
                break;
            }
            end -= 1;
        }
        self.close_at(end)?;
        Ok(end)
    }

    fn close_at(&self, end: u64) -> io::Result<()> {
        self.0.set_len(end)?;
        self.0.write_all_at(END, end)
    }
}

/// One process's access to a trace. It opens the file for each write, since the program might close
/// a descriptor that stayed open.
pub struct TraceFile {
    path: PathBuf,
    header: Header,
}

impl TraceFile {
    /// Adds this process to the trace at `path`, or begins one.
    pub fn join(path: &Path) -> io::Result<Self> {
        let path = path::absolute(path)?;
        let file = open(&path, true)?;
        let lock = FileLock::take(&file)?;
        let mut header = lock.header()?.map_or_else(|| lock.start_over(), Ok)?;
        header.processes = header.processes.saturating_add(1);
        check_size(header.line().len() as u64)?;
        file.write_all_at(header.line().as_bytes(), 0)?;
        Ok(Self { path, header })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Returns this process's number in the trace, from 1. A process id is not used, since it can
    /// repeat between machines and over time.
    pub fn process(&self) -> u32 {
        self.header.processes
    }

    /// The time that counts as zero, in nanoseconds since 1970.
    pub fn origin(&self) -> u64 {
        self.header.origin
    }

    /// Appends all of `lines`, or nothing on an error. Each line starts with a comma.
    pub fn append(&self, lines: &[u8]) -> io::Result<()> {
        let file = open(&self.path, false)?;
        let lock = FileLock::take(&file)?;
        if lock.header()?.map(|header| header.origin) != Some(self.header.origin) {
            return Err(io::Error::other("another trace has replaced it"));
        }
        check_size(file.metadata()?.len() + lines.len() as u64)?;
        let end = lock.end_of_events()?;
        (file.write_all_at(&[lines, END].concat(), end)).inspect_err(|_| _ = lock.close_at(end))
    }
}

/// Marks a trace as in use by one `zepi` command, so that no other empties it while the traced
/// program runs.
pub struct TraceInUse(SharedFile);

impl TraceInUse {
    /// Makes `path` an empty trace, unless another `TraceInUse` has it in use.
    pub fn begin(path: &Path) -> io::Result<Self> {
        let prepare = |lock: &FileLock, is_first| match lock.header()?.is_none() || is_first {
            true => lock.start_over().map(drop),
            false => Ok(()),
        };
        SharedFile::begin(path, prepare).map(Self)
    }

    /// Removes any partial event from the file. Returns it, if no other `TraceInUse` remains.
    pub fn end(self) -> io::Result<Option<File>> {
        self.0.end(|lock| {
            (lock.header()?).ok_or_else(|| io::Error::other("something has emptied it"))?;
            lock.end_of_events().map(drop)
        })
    }
}

#[cfg(test)]
mod tests {
    use std::{fs, thread};

    use serde_json::Value;
    use tempfile::NamedTempFile;

    use super::{TraceFile, TraceInUse};

    fn events(file: &NamedTempFile) -> Vec<Value> {
        let all: Vec<Value> = serde_json::from_slice(&fs::read(file).unwrap()).unwrap();
        all[1..].to_vec()
    }

    #[test]
    fn writers_at_the_same_time_lose_nothing_and_get_a_number_each() {
        let file = NamedTempFile::new().unwrap();
        let write = || {
            let trace = TraceFile::join(file.path()).unwrap();
            let line = format!(",{{\"pid\":{}}}\n", trace.process());
            (0..200).for_each(|_| trace.append(line.as_bytes()).unwrap());
        };
        thread::scope(|scope| (0..4).for_each(|_| _ = scope.spawn(write)));
        let events = events(&file);
        let count = |pid| events.iter().filter(|event| event["pid"] == pid).count();
        assert_eq!([1, 2, 3, 4].map(count), [200; 4]);
    }

    #[test]
    fn a_write_that_was_cut_short_anywhere_is_mended() {
        let torn = b",{\"torn\":[1]}\n]\n";
        for kept in 0..torn.len() {
            let file = NamedTempFile::new().unwrap();
            let trace = TraceFile::join(file.path()).unwrap();
            let whole = fs::read(&file).unwrap();
            fs::write(&file, [&whole[..whole.len() - 2], &torn[..kept]].concat()).unwrap();
            trace.append(b",{\"next\":1}\n").unwrap();
            let events = events(&file);
            assert_eq!(events.len(), if kept < torn.len() - 2 { 1 } else { 2 });
            assert_eq!(events.last().unwrap()["next"], 1);
        }
    }

    #[test]
    fn a_file_that_is_no_trace_is_left_alone() {
        for text in ["results".to_owned(), "results\n".repeat(100)] {
            let file = NamedTempFile::new().unwrap();
            fs::write(&file, &text).unwrap();
            assert!(TraceFile::join(file.path()).is_err());
            assert!(TraceInUse::begin(file.path()).is_err());
            assert_eq!(fs::read_to_string(&file).unwrap(), text);
        }
    }

    #[test]
    fn only_the_first_watch_empties_a_trace_and_only_the_last_reads_it() {
        let file = NamedTempFile::new().unwrap();
        let stale = TraceFile::join(file.path()).unwrap();
        stale.append(b",{\"run\":1}\n").unwrap();

        let first = TraceInUse::begin(file.path()).unwrap();
        assert!(stale.append(b",{\"run\":1}\n").is_err());
        let trace = TraceFile::join(file.path()).unwrap();
        trace.append(b",{\"run\":2}\n").unwrap();
        let second = TraceInUse::begin(file.path()).unwrap();

        assert!(first.end().unwrap().is_none());
        assert!(second.end().unwrap().is_some());
        assert_eq!(events(&file), [serde_json::json!({"run": 2})]);
    }
}
