//! The functions that instrumented kernels call. [`zepi_spirv::checks::Check`] describes them.

use std::cell::Cell;
use std::ptr::{null, null_mut};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, LazyLock};

use parking_lot::Mutex;
use zepi_findings::{Finding, Rule};
use zepi_spirv::checks::{Check, CheckFunctions, Flags, Operation, Site};

use super::launch_state::LaunchState;
use super::party::Run;
use super::table::Table;
use super::worker::{Access, Worker};
use crate::backend::host;
use crate::backend::work::Argument;

pub(super) struct Running<'a> {
    /// No two launches of the process have the same.
    pub serial: u64,
    pub state: LaunchState<'a>,
}

/// The worker of each thread that has taken part in a running launch.
pub(super) struct Assignment {
    pub launch: u64,
    pub thread: libc::pid_t,
    pub run: Arc<Run>,
    pub worker: Box<Worker>,
}

pub(super) static ASSIGNED: Mutex<Vec<Assignment>> = Mutex::new(Vec::new());
pub(super) static IDLE: Mutex<Vec<Box<Worker>>> = Mutex::new(Vec::new());

thread_local! {
    /// The serial of the thread's latest launch, that launch, and the thread's worker in it.
    static CURRENT: Cell<(u64, *const Running<'static>, *mut Worker)> = const { Cell::new((0, null(), null_mut())) };
    static STACK: LazyLock<(usize, usize)> = LazyLock::new(host::stack);
}

pub fn functions() -> CheckFunctions {
    Check::ALL.map(|check| match check {
        Check::Start => start as *const (),
        Check::Local => local as *const (),
        Check::Global => global as *const (),
        Check::Access => access as *const (),
        Check::Copy => copy as *const (),
        Check::Barrier => barrier as *const (),
        Check::Call => call as *const (),
        Check::Enter => enter as *const (),
        Check::Leave => leave as *const (),
    } as u64)
}

/// Whether the thread has run part of a launch that has not ended.
pub fn runs_kernel(thread: libc::pid_t) -> bool {
    ASSIGNED.lock().iter().any(|it| it.thread == thread)
}

/// Reports what a thread has found so far. It is stopped at a fault that no check has explained.
pub fn report_crash(thread: libc::pid_t) {
    if let Some(Assignment { run, worker, .. }) =
        ASSIGNED.lock().iter().rfind(|it| it.thread == thread)
    {
        worker.problems.report(run);
        Finding::new(Rule::BadAddress, &run.name(), None).report(1, || {
            let causes =
                "an overrun of a private array, or a barrier that only some work-items reach";
            format!(
                "{} has crashed, as it may after {causes}{}",
                run.name(),
                run.describe_submission()
            )
        });
    }
}

/// # Safety
/// The thread is running a work-item that has called [`start`].
#[inline(always)]
unsafe fn current<'a>() -> (&'a LaunchState<'a>, &'a mut Worker) {
    let (_, launch, worker) = CURRENT.get();
    // SAFETY: both live until the launch has ended, and only this thread uses the worker until then.
    unsafe { (&(*launch).state, &mut *worker) }
}

#[cold]
fn join(launch: &Running) {
    let (mut assigned, thread) = (ASSIGNED.lock(), host::thread_id());
    let known = assigned
        .iter()
        .position(|it| (it.launch, it.thread) == (launch.serial, thread));
    let index = known.unwrap_or_else(|| {
        let mut worker = IDLE.lock().pop().unwrap_or_else(Worker::new);
        worker.stack = STACK.with(|it| it.0..it.1);
        assigned.push(Assignment {
            launch: launch.serial,
            thread,
            run: launch.state.run.clone(),
            worker,
        });
        assigned.len() - 1
    });
    CURRENT.set((
        launch.serial,
        (&raw const *launch).cast(),
        &raw mut *assigned[index].worker,
    ));
}

unsafe extern "C" fn start(table: &Table, group: u64) -> u64 {
    // SAFETY: the table names its launch for as long as the kernel runs.
    let launch: &Running = unsafe { &*table.launch.load(Relaxed).cast() };
    if CURRENT.get().0 != launch.serial {
        join(launch);
    }
    // SAFETY: the thread has joined the launch.
    let (launch, worker) = unsafe { current() };
    if worker.group.id != Some(group) {
        (worker.group).start(Some(group), launch.group_size(), &mut worker.problems);
        worker.areas.start_work_group();
    }
    0
}

unsafe extern "C" fn local(key: u64, size: usize) -> usize {
    // SAFETY: a kernel calls `start` first.
    let (launch, worker) = unsafe { current() };
    // The index of an argument may equal the site of a variable.
    let unique = key << 1 | u64::from(size == 0);
    worker
        .areas
        .local(unique, || match launch.arguments.get(key as usize) {
            Some(Argument::Local(given)) if size == 0 => *given,
            _ => size,
        })
}

unsafe extern "C" fn global(address: usize, size: usize) -> u64 {
    // SAFETY: a kernel calls `start` first.
    unsafe { current() }.1.areas.add_variable(address, size);
    0
}

unsafe extern "C" fn access(
    address: usize,
    operation: Operation,
    item: usize,
    base: usize,
    value: u64,
) -> usize {
    // SAFETY: a kernel calls `start` first.
    let (launch, worker) = unsafe { current() };
    let access = Access {
        address,
        size: operation.size(),
        operation,
        item,
        base,
        value,
    };
    // The compiler specialises the check for the commonest accesses.
    let like = |size, flags: Flags| {
        let fixed = Flags::READS | Flags::WRITES | Flags::ATOMIC | Flags::OBSERVES;
        let known = Operation::new(Site(0), size, flags).0;
        let mask = Operation::new(Site(0), Operation::MAX_SIZE, fixed).0;
        let (address, operation) = (address & !3, Operation(operation.0 & !mask | known));
        (access.operation.0 & mask == known && address == access.address).then_some(Access {
            address,
            size,
            operation,
            ..access
        })
    };
    if let Some(access) = like(4, Flags::READS) {
        worker.check(launch, access)
    } else if let Some(access) = like(4, Flags::WRITES) {
        worker.check(launch, access)
    } else if let Some(access) = like(8, Flags::READS) {
        worker.check(launch, access)
    } else if let Some(access) = like(8, Flags::WRITES) {
        worker.check(launch, access)
    } else {
        worker.check(launch, access)
    }
}

unsafe extern "C" fn copy(
    address: usize,
    operation: Operation,
    item: usize,
    from: usize,
    size: usize,
) -> u64 {
    let to = Access {
        address,
        size,
        operation,
        item,
        base: address,
        value: 0,
    };
    if size != 0 {
        // SAFETY: a kernel calls `start` first, and would have made this copy itself.
        unsafe {
            let (launch, worker) = current();
            worker.copy(launch, to, from);
        }
    }
    0
}

unsafe extern "C" fn barrier(scope: u64, operation: Operation, item: usize, sub_group: u64) -> u64 {
    // SAFETY: a kernel calls `start` first.
    let (_, worker) = unsafe { current() };
    let sites = worker.sites(operation, item);
    (worker.group).arrive(
        item,
        sites,
        scope as u32,
        sub_group as u16,
        &mut worker.problems,
    );
    0
}

unsafe extern "C" fn enter(operation: Operation, item: usize) -> u64 {
    // SAFETY: a kernel calls `start` first.
    let (_, worker) = unsafe { current() };
    worker.group.items[item].entered = worker.sites(operation, item);
    0
}

unsafe extern "C" fn leave(operation: Operation, item: usize) -> u64 {
    // SAFETY: a kernel calls `start` first.
    let (_, worker) = unsafe { current() };
    (worker.group).leave(item, operation.site(), &mut worker.problems);
    0
}

unsafe extern "C" fn call(site: u64, item: usize) -> u64 {
    // SAFETY: a kernel calls `start` first.
    unsafe { current() }.1.group.items[item].caller = Site(site as u32);
    0
}
