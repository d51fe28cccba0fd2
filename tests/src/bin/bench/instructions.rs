//! Counts the instructions of one operation. Unlike a time, the count does not depend on the
//! machine's load.
//!
//! Only the submitting thread is counted, and only in user space.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::fd::FromRawFd;
use std::process::Command;
use std::sync::Mutex;
use std::thread;

use anyhow::{Context, Result, ensure};
use zepi_tests::harness::Abi;

use crate::backend::Implementation;
use crate::callgrind;
use crate::cases::Kind;
use crate::environment::{Driver, Level};
use crate::measurement::{Measurement, RunResult};
use crate::process::{TIMEOUT, WorkerProcess};
use crate::run::Run;

/// The function of each worker that runs a sample's timed batches.
const COUNTED_FUNCTION: &str = "zepi_bench_batches";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Counter {
    Hardware,
    Callgrind,
}

/// A running count of one thread's instructions. 0 is the calling thread.
fn hardware_counter(thread: libc::pid_t) -> io::Result<File> {
    /// The first version of `perf_event_attr`.
    #[repr(C)]
    struct Attributes {
        kind: u32,
        size: u32,
        config: u64,
        sampling: [u64; 3],
        flags: u64,
        rest: [u64; 2],
    }
    let (hardware, instructions, not_kernel, not_hypervisor) = (0, 1, 1 << 5, 1 << 6);
    let (any_processor, no_group, close_on_exec) = (-1, -1, 8u64);
    let attributes = Attributes {
        kind: hardware,
        size: size_of::<Attributes>() as u32,
        config: instructions,
        sampling: [0; 3],
        flags: not_kernel | not_hypervisor,
        rest: [0; 2],
    };
    let call = libc::SYS_perf_event_open;
    // SAFETY: the attributes state their size, and a descriptor that is returned is ours alone.
    unsafe {
        match libc::syscall(
            call,
            &attributes,
            thread,
            any_processor,
            no_group,
            close_on_exec,
        ) {
            ..0 => Err(io::Error::last_os_error()),
            descriptor => Ok(File::from_raw_fd(descriptor as i32)),
        }
    }
}

/// The instructions of one operation: all of them, and those of the plugin if they are known.
type Count = (f64, Option<f64>);

fn by_hardware(run: Run) -> Result<Count> {
    let mut worker = WorkerProcess::start(run, &[])?;
    worker.sample(20)?;
    let mut counter = hardware_counter(worker.pid)?;
    let mut sample = |batches| -> Result<[f64; 2]> {
        let (operations, mut count) = (worker.sample(batches)?.operations, [0; 8]);
        counter.read_exact(&mut count)?;
        Ok([u64::from_ne_bytes(count) as f64, operations])
    };
    // Subtracting a short sample from a long one cancels the fixed cost of a sample.
    let ([start, _], [short, few], [long, many]) = (sample(1)?, sample(1)?, sample(11)?);
    Ok((((long - short) - (short - start)) / (many - few), None))
}

fn by_callgrind(run: Run) -> Result<Count> {
    let scratch = tempfile::tempdir()?;
    let mut output = OsString::from("--callgrind-out-file=");
    output.push(scratch.path().join("sample"));
    let tool = [
        "valgrind".into(),
        "--tool=callgrind".into(),
        "--compress-strings=no".into(),
        format!("--toggle-collect={COUNTED_FUNCTION}").into(),
        format!("--dump-after={COUNTED_FUNCTION}").into(),
        output,
    ];
    let mut worker = WorkerProcess::start(run, &tool)?;
    worker.sample_within(2, TIMEOUT)?;
    let operations = worker.sample_within(2, TIMEOUT)?.operations;
    let profile =
        fs::read(scratch.path().join("sample.2")).context("callgrind wrote no profile")?;
    let profile = String::from_utf8_lossy(&profile);
    let total = callgrind::total(&profile).context("the profile has no total")?;
    // The profile names a library by its real path.
    let plugin = run.backend.abi.map(|_| run.plugin().canonicalize());
    let plugin = (plugin.transpose()?).map(|path| callgrind::spent_by(&profile, &path));
    ensure!(plugin != Some(0), "the profile does not name the plugin");
    let each = |count: u64| count as f64 / operations;
    Ok((each(total), plugin.map(each)))
}

impl Counter {
    /// Returns the best counter that this machine has, and a line for the user that says which it
    /// is.
    pub fn find(wants_callgrind: bool) -> (Option<Self>, String) {
        let reason = match hardware_counter(0) {
            _ if wants_callgrind => String::new(),
            Err(error) => format!(" There is no hardware counter: {error}."),
            Ok(_) => {
                let line = "Instructions are counted by the processor.";
                return (Some(Self::Hardware), line.into());
            }
        };
        let valgrind = Command::new("valgrind").arg("--version").output();
        let (counter, verdict) = match valgrind.is_ok_and(|it| it.status.success()) {
            true => (Some(Self::Callgrind), "are counted by callgrind"),
            false => (None, "are not counted: valgrind is not installed"),
        };
        let line = format!("Instructions {verdict}.{reason}");
        (counter, line)
    }

    /// Callgrind is slow, so it counts only the main cases and the closest candidates, on `null`.
    fn wants(self, measurement: &Measurement, result: &RunResult) -> bool {
        let backend = result.run.backend;
        if !measurement.case.is_countable() || result.failure.is_some() {
            return false;
        }
        let is_quickest = |abi: Abi| {
            [Implementation::is_stock, |it| it == Implementation::StockV2]
                .into_iter()
                .any(|among| {
                    (measurement.quickest(abi, among))
                        .is_some_and(|it| it.run.backend.name == backend.name)
                })
        };
        let is_compared =
            !backend.implementation.is_stock() || backend.abi.is_some_and(is_quickest);
        let is_central = match measurement.environment.level {
            Level::Abi => {
                measurement.case.kind == Kind::Launch || measurement.case.name == "usm-device"
            }
            Level::Sycl => measurement.case.name == "in-order",
        };
        self == Self::Hardware
            || (measurement.environment.driver == Driver::Null && is_compared && is_central)
    }

    /// Counts the runs in parallel, which does not affect the counts. Returns a message for each
    /// failure.
    pub fn count(self, measurement: &mut Measurement) -> Vec<String> {
        let wanted = Vec::from_iter(
            measurement
                .results
                .iter()
                .map(|it| self.wants(measurement, it)),
        );
        let results = measurement.results.iter_mut().zip(wanted);
        let waiting = Mutex::new(results.filter_map(|(result, wanted)| wanted.then_some(result)));
        let next = || waiting.lock().expect("no panic").next();
        let failures = Mutex::new(Vec::new());
        let work = || {
            while let Some(result) = next() {
                match match self {
                    Self::Hardware => by_hardware(result.run),
                    Self::Callgrind => by_callgrind(result.run),
                } {
                    Ok((all, plugin)) => {
                        (result.instructions, result.plugin_instructions) = (Some(all), plugin)
                    }
                    Err(error) => (failures.lock().expect("no panic"))
                        .push(format!("No count for {}: {error:#}", result.run)),
                }
            }
        };
        let threads = thread::available_parallelism().map_or(1, usize::from);
        thread::scope(|scope| (0..threads).for_each(|_| _ = scope.spawn(work)));
        failures.into_inner().expect("no panic")
    }
}
