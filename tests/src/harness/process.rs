//! Runs a test body in a process of its own, under a watchdog, and judges how it ended.

use std::fmt::Debug;
use std::io::{Read, Seek};
use std::panic::{self, AssertUnwindSafe, Location};
use std::process::{self, Stdio};
use std::sync::Mutex;
use std::time::Duration;
use std::{env, thread};

use itertools::iproduct;
use wait_timeout::ChildExt;

use super::{Abi, Code, Harness, Setup, abi, driver};
use crate::no_gpu;
use crate::toolchain::output_of;

/// Set in a child: the index of the configuration that it runs.
const CHILD: &str = "ZEPI_TEST_CHILD";
/// Starts the line by which a child shows that it reached its end, and lists what it called.
const FINISHED: &str = "finished; entry points that succeeded:";

/// What Intel's OpenCL runtime prints on a CPU that is newer than it is.
const OPENCL_NOISE: &str = "SYCL CPU RT Warning: Unknown host CPU.\n";

/// What a test body returns, so that it can use `?` on calls that must succeed.
pub type Outcome<T = ()> = Result<T, Stop>;

/// A call that failed, with the place in the test that expected otherwise.
#[derive(Debug)]
pub struct Stop(String);

impl From<abi::Error> for Stop {
    #[track_caller]
    fn from(error: abi::Error) -> Self {
        let (place, text) = (Location::caller(), abi::last_error());
        Self(format!("{place}: {error}; last error: {text:?}"))
    }
}

/// Asserts that a call failed with `code`.
#[track_caller]
pub fn refused<T: Debug>(result: abi::Result<T>, code: Code) {
    match result {
        Ok(value) => panic!("expected {code:?}, got Ok({value:?})"),
        Err(error) => assert!(error.code == code, "expected {code:?}: {error}"),
    }
}

/// What a child printed.
pub struct Report {
    pub setup: Setup,
    pub stdout: String,
    pub stderr: String,
}

/// Runs `body` on each front end, each time in a new process. A test calls this once.
///
/// The core does not know its front end, so as a rule only PI gets each configuration. UR 2026.2
/// gets the first and UR 2025.3 the last. With `ZEPI_TEST_FULL` each front end gets each.
///
/// After the body, the harness releases what the body still holds and tears the plugin down. A finding
/// of the driver, a driver object that is still live, a crash or a hang fails the test.
pub fn run(setups: impl IntoIterator<Item = Setup>, body: fn(&Harness) -> Outcome) -> Vec<Report> {
    let setups = Vec::from_iter(setups);
    let count = setups.len();
    let is_usual = |index: usize| match Abi::ALL[index / count] {
        Abi::Pi => true,
        Abi::Ur2025_3 => index % count == count - 1,
        Abi::Ur2026_2 => index.is_multiple_of(count),
    };
    run_chosen(on_each(Abi::ALL, setups), body, |index| {
        super::scale(is_usual(index), true)
    })
}

/// As [`run`], with each configuration on each of `abis`.
pub fn run_on(
    abis: &[Abi],
    setups: impl IntoIterator<Item = Setup>,
    body: fn(&Harness) -> Outcome,
) -> Vec<Report> {
    run_each(on_each(abis, Vec::from_iter(setups)), body)
}

/// As [`run`], with each configuration on the front end that it names.
pub fn run_each(
    setups: impl IntoIterator<Item = Setup>,
    body: fn(&Harness) -> Outcome,
) -> Vec<Report> {
    run_chosen(Vec::from_iter(setups), body, |_| true)
}

fn on_each(abis: &[Abi], setups: Vec<Setup>) -> Vec<Setup> {
    iproduct!(abis, setups)
        .map(|(&abi, it)| it.on(abi))
        .collect()
}

/// `ZEPI_TEST_FRONT` chooses all the configurations of one front end, in place of the usual ones.
fn run_chosen(
    setups: Vec<Setup>,
    body: fn(&Harness) -> Outcome,
    is_usual: impl Fn(usize) -> bool,
) -> Vec<Report> {
    if let Ok(index) = env::var(CHILD) {
        let index: usize = index.parse().expect("an index");
        be_child(&setups[index], body);
    }
    let only = env::var("ZEPI_TEST_FRONT").ok().map(|it| Abi::named(&it));
    let mut previous = None;
    let (test, mut reports, mut failures) = (this_test(), Vec::new(), String::new());
    for (index, setup) in setups.into_iter().enumerate() {
        if !only.map_or_else(|| is_usual(index), |it| it == setup.abi) {
            continue;
        }
        let is_first = previous.replace(setup.abi) != Some(setup.abi);
        let command = match setup.intel_product() {
            Some(_) if no_gpu::is_missing() => continue,
            Some(product) => {
                let this = env::current_exe().expect("our own path");
                no_gpu::command(product, &setup.abi.installed("lib"), &this).unwrap()
            }
            None => this_executable(wants_valgrind(&test, &setup, is_first)),
        };
        match spawn(command, &test, index) {
            Ok([stdout, stderr]) => reports.push(Report {
                setup,
                stdout,
                stderr,
            }),
            Err(why) => failures += &format!("\n== with {setup} ({CHILD}={index}): {why}"),
        }
    }
    assert!(failures.is_empty(), "{failures}");
    reports
}

fn this_test() -> String {
    let this = thread::current();
    this.name().expect("a test's thread bears its name").into()
}

/// From inside a body, runs that body once more in another process, where `ZEPI_TEST_PART` is `part`.
pub fn run_part(part: &str) {
    let index = env::var(CHILD).expect("a child").parse().expect("an index");
    let mut command = this_executable(false);
    command.env("ZEPI_TEST_PART", part);
    spawn(command, &this_test(), index).unwrap_or_else(|why| panic!("the other process: {why}"));
}

/// Runs another test of this executable in its first configuration, and returns the entry points
/// that succeeded.
pub fn entry_points_used_by(test: &str) -> Result<Vec<String>, String> {
    let [stdout, _] = spawn(this_executable(false), test, 0)?;
    let list = stdout.lines().find_map(|line| line.strip_prefix(FINISHED));
    Ok(Vec::from_iter(
        list.unwrap_or("").split_whitespace().map(String::from),
    ))
}

fn watchdog_limit() -> Duration {
    let seconds = env::var("ZEPI_TEST_TIMEOUT")
        .map_or(super::scale(180, 3600), |it| it.parse().expect("seconds"));
    Duration::from_secs(seconds)
}

/// `ZEPI_TEST_VALGRIND` puts a test's first configuration on each front end under Valgrind; with
/// `ZEPI_TEST_FULL`, all.
fn wants_valgrind(test: &str, setup: &Setup, is_first: bool) -> bool {
    // The first three would measure Valgrind's own memory or time. The last two fork, which leaks
    // whatever the parent's other threads owned.
    let unfit = [
        "retirement::ten_times_the_launches_hold_no_more_memory",
        "retirement::a_stream_that_never_waits_stays_in_bounded_memory",
        "waiting::long_waits_take_next_to_no_processor_time",
        "exit::a_forked_process_that_releases_everything_never_calls_the_driver",
        "exit::a_forked_process_exits_although_it_has_no_completion_thread",
    ];
    if unfit.contains(&test) {
        return false;
    }
    // The OpenCL runtime is too slow under Valgrind, and is not ours to check.
    let is_null = setup.get("ZEPI_DRIVER") == Some("null");
    env::var_os("ZEPI_TEST_VALGRIND").is_some() && is_null && super::scale(is_first, true)
}

fn this_executable(valgrind: bool) -> process::Command {
    let path = env::current_exe().expect("our own path");
    if !valgrind {
        return process::Command::new(path);
    }
    let mut command = process::Command::new("valgrind");
    command
        .args(["--quiet", "--error-exitcode=99", "--fair-sched=yes"])
        .args(["--read-inline-info=no", "--num-callers=24"])
        .args([
            "--leak-check=full",
            "--show-leak-kinds=definite",
            "--errors-for-leak-kinds=definite",
        ])
        // The executable's own `malloc` counts calls, and passes them to the one that is replaced.
        .arg("--soname-synonyms=somalloc=nouserintercepts")
        .arg(concat!(
            "--suppressions=",
            env!("CARGO_MANIFEST_DIR"),
            "/src/harness/valgrind.supp"
        ))
        .arg(path);
    command
}

/// Returns what the child wrote to stdout and to stderr.
fn spawn(mut command: process::Command, test: &str, index: usize) -> Result<[String; 2], String> {
    let files = [(); 2].map(|()| tempfile::tempfile().expect("a temporary file"));
    let share = |which: usize| Stdio::from(files[which].try_clone().expect("a descriptor"));
    let mut child = command
        .args([
            "--exact",
            test,
            "--include-ignored",
            "--nocapture",
            "--quiet",
        ])
        .env(CHILD, index.to_string())
        .stdin(Stdio::null())
        .stdout(share(0))
        .stderr(share(1))
        .spawn()
        .expect("the test executable starts");
    let status = child.wait_timeout(watchdog_limit()).expect("a child");
    if status.is_none() {
        child.kill().and_then(|()| child.wait()).expect("a child");
    }

    let [stdout, stderr] = files.map(|mut file| {
        let mut bytes = Vec::new();
        (file.rewind().and_then(|()| file.read_to_end(&mut bytes))).expect("the child's output");
        String::from_utf8_lossy(&bytes).replace(OPENCL_NOISE, "")
    });
    let why = match status {
        None => "it hung".to_owned(),
        Some(status) if !status.success() => status.to_string(),
        Some(_) if !stdout.contains(FINISHED) => "it never reached its end".to_owned(),
        Some(_) => return Ok([stdout, stderr]),
    };
    Err(format!("{why}\n{stderr}"))
}

fn be_child(setup: &Setup, body: fn(&Harness) -> Outcome) -> ! {
    // Registered before any library is loaded, so it runs after all of their handlers.
    // SAFETY: the handler is a function of this executable.
    unsafe { libc::atexit(run_exit_hook) };
    let outcome = panic::catch_unwind(AssertUnwindSafe(|| {
        // SAFETY: the only other thread is libtest's main thread, which is waiting for this one.
        let harness = unsafe { Harness::open(setup) };
        if setup.get("ZEPI_TEST_REFUSED").is_some() {
            assert!(harness.is_err(), "the front end served its caller");
            return Ok(());
        }
        let harness = harness?;
        body(&harness)?;
        harness.tear_down()?;
        assert_eq!(driver::all_live(), [], "live after teardown");
        Outcome::Ok(())
    }));
    match outcome {
        Ok(Ok(())) => exit_now(),
        Ok(Err(Stop(why))) => eprintln!("{why}"),
        Err(_already_printed) => {}
    }
    give_up()
}

/// Ends a failed child without exit handlers, which could hang on whatever went wrong.
fn give_up() -> ! {
    for finding in driver::findings() {
        eprintln!("the driver found: {finding}");
    }
    // SAFETY: `_exit` has no preconditions.
    unsafe { libc::_exit(1) }
}

/// Ends the child as a program does by calling `exit`: nothing is released or torn down first.
pub fn exit_now() -> ! {
    assert_eq!(driver::findings(), [""; 0], "the driver's findings");
    println!("\n{FINISHED} {}", abi::succeeded().join(" "));
    process::exit(0)
}

type Hook = Box<dyn FnOnce() -> Outcome + Send>;
static EXIT_HOOK: Mutex<Option<Hook>> = Mutex::new(None);

/// Runs `hook` during `exit`, after the exit handlers of the plugin, the loader and the driver.
pub fn at_exit(hook: impl FnOnce() -> Outcome + Send + 'static) {
    *EXIT_HOOK.lock().unwrap() = Some(Box::new(hook));
}

extern "C" fn run_exit_hook() {
    run_hook(&EXIT_HOOK);
}

fn run_hook(hook: &Mutex<Option<Hook>>) {
    let hook = hook.lock().unwrap().take();
    if let Some(Err(Stop(why))) = hook.map(|hook| hook()) {
        eprintln!("{why}");
        give_up();
    }
}

/// Runs `hook` during `exit`, from a destructor of a library that was opened with `dlopen`.
///
/// Such destructors run after all exit handlers, among those of the driver and the loader.
pub fn at_unload(hook: impl FnOnce() -> Outcome + Send + 'static) {
    static UNLOAD_HOOK: Mutex<Option<Hook>> = Mutex::new(None);
    extern "C" fn run_unload_hook() {
        run_hook(&UNLOAD_HOOK);
    }
    *UNLOAD_HOOK.lock().unwrap() = Some(Box::new(hook));

    let folder = tempfile::tempdir().expect("a temporary folder");
    let source =
        "void (*hook)(void); __attribute__((destructor)) static void end(void) { hook(); }";
    std::fs::write(folder.path().join("late.c"), source).expect("the source is written");
    let mut compiler = process::Command::new("cc");
    output_of(
        compiler
            .current_dir(&folder)
            .args(["-shared", "-fPIC", "late.c", "-o", "late.so"]),
    );
    // SAFETY: the library is the one above, with a variable of this type. It is never closed.
    unsafe {
        let library =
            libloading::Library::new(folder.path().join("late.so")).expect("the library loads");
        let slot = library
            .get::<*mut extern "C" fn()>(b"hook")
            .expect("its variable");
        slot.write(run_unload_hook);
        std::mem::forget(library);
    }
}

/// Forks, has the new process call `exit(0)`, and returns how it ended.
pub fn fork_and_exit() -> process::ExitStatus {
    let mut status = 0;
    // SAFETY: the new process runs only exit handlers, which is what is being tested. The alarm
    // ends it if they hang, since the watchdog knows nothing of it.
    unsafe {
        let child = libc::fork();
        if child == 0 {
            libc::alarm(20);
            libc::exit(0);
        }
        assert_eq!(libc::waitpid(child, &mut status, 0), child);
    }
    std::os::unix::process::ExitStatusExt::from_raw(status)
}
