//! Buffers the trace events of one process, and writes them to the trace file.

use std::cell::Cell;
use std::fmt::{self, Display};
use std::io::{self, Write};
use std::path::Path;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};
use std::sync::{Mutex, MutexGuard, Once, OnceLock, PoisonError};
use std::time::Duration;
use std::{env, mem, process, thread};

use crate::category::{HOST, MEMORY, SUBMISSION};
use crate::file::TraceFile;
use crate::names::Name;
use crate::system::{self, now};
use crate::{DEVICE_ONLY, VARIABLE};

/// The interval at which the trace's thread writes the buffered events.
const PERIOD: Duration = Duration::from_millis(20);
/// After a write, `write_if_due` does nothing for this many times as long as the write took.
const PAUSE_FACTOR: u64 = 50;
/// A thread that finds this many bytes of events unwritten writes them itself.
const MAX_UNWRITTEN: usize = 1 << 20;
/// The id of the first row. Viewers show rows as threads, so their ids are larger than any thread
/// id of Linux.
const FIRST_ROW: u32 = 5_000_000;
/// The distance between the ids of two queues' first rows. Viewers sort by id, so the ids in
/// between are kept for further rows of the same queue.
const ROW_STEP: u32 = 10;

static RECORDER: OnceLock<Recorder> = OnceLock::new();
/// Whether recording has stopped. It stops when a write fails, and in a forked child, where the
/// locks may be held by threads that do not exist.
static STOPPED: AtomicBool = AtomicBool::new(false);

/// Starts recording if `ZEPI_TRACE` is set. Only the first call has an effect.
///
/// `poll` runs before each periodic write, and after the last.
pub fn start(poll: fn()) {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        let Some(path) = zepi_settings::path(VARIABLE) else {
            return;
        };
        match TraceFile::join(path.as_ref()) {
            Ok(file) => RECORDER.get_or_init(|| Recorder::new(file)).run(poll),
            Err(error) => complain("there is no trace", path.as_ref(), &error),
        }
    });
}

/// The recorder, while this process is being traced.
#[inline]
pub fn recorder() -> Option<&'static Recorder> {
    RECORDER.get().filter(|_| !STOPPED.load(Relaxed))
}

fn complain(outcome: &str, path: &Path, error: &io::Error) {
    let line = format!("zepi: {outcome}: cannot write to {VARIABLE}={path:?}: {error}\n");
    _ = io::stderr().write_all(line.as_bytes());
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// One row in the trace viewer. The commands in a row do not overlap.
#[derive(Clone, Copy)]
pub struct Row(u32);

/// The id of a flow event, which links a call to the command that it submitted.
#[derive(Clone, Copy)]
pub struct FlowId(u64);

/// A command that has completed. Its times are nanoseconds of the clock of [`now`].
pub struct Work<'a> {
    pub name: &'a Name,
    pub start: u64,
    pub end: u64,
    pub category: &'static str,
    /// The event's `args`, formatted as the members of a JSON object.
    pub details: &'a dyn Display,
}

/// A number of nanoseconds. `Display` prints it in microseconds, the unit of the trace format.
struct Micros(u64);

impl Display for Micros {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{:03}", self.0 / 1000, self.0 % 1000)
    }
}

/// A call that has not returned.
struct Call {
    thread: u32,
    name: &'static str,
    start: u64,
    /// Whether a begin event (`B`) was already recorded for the call.
    announced: bool,
}

#[derive(Default)]
struct Unwritten {
    lines: Vec<u8>,
    calls: Vec<Call>,
}

pub struct Recorder {
    /// This lock is held throughout a write, and is taken before `unwritten`.
    file: Mutex<TraceFile>,
    unwritten: Mutex<Unwritten>,
    process: u32,
    /// Whether the trace has calls and flow events.
    has_calls: bool,
    /// The offset that converts a time of [`now`] into the time since the trace's origin.
    shift: i64,
    rows: AtomicU32,
    flows: AtomicU64,
    /// The time from which `write_if_due` writes again.
    next_write: AtomicU64,
    /// Whether each event is written at once, because the process is exiting or the trace's thread
    /// could not start.
    writes_through: AtomicBool,
}

impl Recorder {
    fn new(file: TraceFile) -> Self {
        // Another machine's clock may be behind the one that set the origin.
        let age = system::wall_clock().saturating_sub(file.origin());
        let device_only = zepi_settings::switch(DEVICE_ONLY).unwrap_or_else(|problem| {
            _ = writeln!(io::stderr(), "zepi: {problem}");
            None
        });
        Self {
            has_calls: device_only != Some(true),
            shift: age as i64 - now() as i64,
            process: file.process(),
            file: Mutex::new(file),
            unwritten: Mutex::default(),
            rows: AtomicU32::new(FIRST_ROW),
            flows: AtomicU64::new(0),
            next_write: AtomicU64::new(0),
            writes_through: AtomicBool::new(false),
        }
    }

    fn run(&'static self, poll: fn()) {
        extern "C" fn stop() {
            STOPPED.store(true, Relaxed);
        }
        extern "C" fn write_through() {
            if let Some(recorder) = recorder() {
                recorder.writes_through.store(true, Relaxed);
                recorder.write();
            }
        }
        system::in_forked_child(stop);
        system::at_exit(write_through);
        self.label("process_name", 0, &process_name());
        self.write();
        let spawned = system::spawn_without_signals("zepi-trace", move || {
            while !STOPPED.load(Relaxed) && !self.writes_through.load(Relaxed) {
                thread::sleep(PERIOD);
                poll();
                self.announce_calls();
                self.write();
            }
            poll();
        });
        if spawned.is_err() {
            write_through();
        }
    }

    fn write(&self) {
        let file = lock(&self.file);
        let lines = mem::take(&mut lock(&self.unwritten).lines);
        if lines.is_empty() || STOPPED.load(Relaxed) {
            return;
        }
        let start = now();
        // This keeps other threads from blocking in `write_if_due` during this write.
        self.next_write.store(u64::MAX, Relaxed);
        if let Err(error) = file.append(&lines) {
            STOPPED.store(true, Relaxed);
            complain("the trace ends here", file.path(), &error);
        }
        let end = now();
        self.next_write
            .store(end + (end - start) * PAUSE_FACTOR, Relaxed);
    }

    /// Writes the buffered events unless the last write was too recent (see `PAUSE_FACTOR`), so that a
    /// crash loses few events.
    pub fn write_if_due(&self) {
        if now() >= self.next_write.load(Relaxed) {
            self.write();
        }
    }

    fn time(&self, time: u64) -> Micros {
        Micros(time.saturating_add_signed(self.shift))
    }

    fn line(&self, lines: &mut Vec<u8>, phase: char, thread: u32, rest: fmt::Arguments) {
        let process = self.process;
        _ = writeln!(
            lines,
            r#",{{"ph":"{phase}","pid":{process},"tid":{thread},{rest}}}"#
        );
    }

    fn record(&self, add: impl FnOnce(&mut Unwritten)) {
        let mut unwritten = lock(&self.unwritten);
        add(&mut unwritten);
        let due = unwritten.lines.len() >= MAX_UNWRITTEN || self.writes_through.load(Relaxed);
        drop(unwritten);
        if due {
            self.write();
        }
    }

    fn event(&self, phase: char, thread: u32, rest: fmt::Arguments) {
        self.record(|unwritten| self.line(&mut unwritten.lines, phase, thread, rest));
    }

    fn label(&self, what: &str, thread: u32, name: &str) {
        let name = Name::new(name);
        self.event(
            'M',
            thread,
            format_args!(r#""name":"{what}","args":{{"name":{name}}}"#),
        );
    }

    fn this_thread(&self) -> u32 {
        // `ID` has no destructor, so calls from other thread-local destructors can use it too.
        thread_local!(static ID: Cell<u32> = const { Cell::new(0) });
        if ID.get() == 0 {
            let (id, name) = system::this_thread();
            ID.set(id);
            self.label("thread_name", id, &name);
        }
        ID.get()
    }

    /// Records that this thread enters the function `name`, which is a C identifier.
    pub fn begin_call(&self, name: &'static str) {
        if !self.has_calls {
            return;
        }
        let thread = self.this_thread();
        lock(&self.unwritten).calls.push(Call {
            thread,
            name,
            start: now(),
            announced: false,
        });
    }

    /// Records that this thread's innermost call returns. `error` is a C identifier.
    pub fn end_call(&self, error: Option<&str>) {
        if !self.has_calls {
            return;
        }
        let (end, thread) = (now(), self.this_thread());
        let error = error.map(|error| format!(r#","args":{{"error":"{error}"}}"#));
        let error = error.unwrap_or_default();
        self.record(|Unwritten { lines, calls }| {
            let Some(index) = calls.iter().rposition(|call| call.thread == thread) else {
                return;
            };
            let call = calls.remove(index);
            let (name, ts, dur) = (call.name, self.time(call.start), Micros(end - call.start));
            if call.announced {
                let ts = self.time(end);
                self.line(
                    lines,
                    'E',
                    thread,
                    format_args!(r#""cat":"{HOST}","name":"{name}","ts":{ts}{error}"#),
                );
            } else {
                self.line(
                    lines,
                    'X',
                    thread,
                    format_args!(r#""cat":"{HOST}","name":"{name}","ts":{ts},"dur":{dur}{error}"#),
                );
            }
        });
    }

    /// Records a begin event for each call in progress, so that a call that never returns still
    /// appears in the trace.
    fn announce_calls(&self) {
        self.record(|Unwritten { lines, calls }| {
            for call in calls.iter_mut().filter(|call| !call.announced) {
                call.announced = true;
                let (name, ts) = (call.name, self.time(call.start));
                self.line(
                    lines,
                    'B',
                    call.thread,
                    format_args!(r#""cat":"{HOST}","name":"{name}","ts":{ts}"#),
                );
            }
        });
    }

    /// Adds a row. `after` is the newest row of the same queue; the new row directly follows it if
    /// an id is free there.
    pub fn add_row(&self, name: &str, after: Option<Row>) -> Row {
        let next = after.map(|Row(row)| row + 1);
        let row = (next.filter(|row| !row.is_multiple_of(ROW_STEP)))
            .unwrap_or_else(|| self.rows.fetch_add(ROW_STEP, Relaxed));
        self.label("thread_name", row, name);
        Row(row)
    }

    /// Starts a flow event in the call that this thread was in at `time`.
    pub fn submitted(&self, time: u64) -> FlowId {
        let id = (u64::from(self.process) << 40) + self.flows.fetch_add(1, Relaxed);
        let ts = self.time(time);
        if self.has_calls {
            self.event(
                's',
                self.this_thread(),
                format_args!(r#""cat":"{SUBMISSION}","name":"submit","id":"{id:#x}","ts":{ts}"#),
            );
        }
        FlowId(id)
    }

    pub fn work(&self, Row(row): Row, flow: Option<FlowId>, work: Work) {
        let Work { name, details, .. } = work;
        let cat = work.category;
        let (ts, dur) = (self.time(work.start), Micros(work.end - work.start));
        self.record(|Unwritten { lines, .. }| {
            self.line(
                lines,
                'X',
                row,
                format_args!(
                    r#""cat":"{cat}","name":{name},"ts":{ts},"dur":{dur},"args":{{{details}}}"#
                ),
            );
            let Some(FlowId(id)) = flow.filter(|_| self.has_calls) else {
                return;
            };
            self.line(
                lines,
                'f',
                row,
                format_args!(
                    r#""cat":"{SUBMISSION}","name":"submit","id":"{id:#x}","ts":{ts},"bp":"e""#
                ),
            );
        });
    }

    /// Sets a counter, whose `name` needs no escaping.
    pub fn memory(&self, name: &'static str, bytes: usize) {
        let ts = self.time(now());
        self.event(
            'C',
            0,
            format_args!(
                r#""cat":"{MEMORY}","name":"{name}","ts":{ts},"args":{{"bytes":{bytes}}}"#
            ),
        );
    }
}

fn process_name() -> String {
    let command = env::args_os().next().unwrap_or_default();
    let program = Path::new(&command).file_name().unwrap_or_default();
    let rank = zepi_settings::mpi_rank();
    format!(
        "{} ({}pid {} on {})",
        program.to_string_lossy(),
        rank.map(|rank| format!("rank {rank}, "))
            .unwrap_or_default(),
        process::id(),
        system::host_name()
    )
}
