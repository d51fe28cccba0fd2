//! Runs an instrumented kernel, reports what it did wrong, and notes which bytes it has used.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;
use zepi_findings::Coverage;

use super::hooks::{ASSIGNED, IDLE, Running};
use super::launch_state::LaunchState;
use super::party::Run;
use super::problem::Problems;
use super::record::Record;
use super::table::Table;
use super::uses::{USES, Use};
use crate::backend::interface::DeviceError;
use crate::backend::work::{Argument, Launch, Work};

static TABLES: Mutex<Vec<Box<Table>>> = Mutex::new(Vec::new());

/// `execute` runs work on the backend. `is_awaited` says whether the program still cannot have
/// seen any result.
pub(super) fn run(
    run: &Arc<Run>,
    launch: &Launch,
    device: usize,
    execute: impl FnOnce(&Work) -> Result<(), DeviceError>,
    is_awaited: impl FnOnce() -> bool,
) -> Result<(), DeviceError> {
    static SERIAL: AtomicU64 = AtomicU64::new(1);
    Coverage::Checked.report();
    let mut table = TABLES.lock().pop().unwrap_or_else(Table::new);
    let running = Running {
        serial: SERIAL.fetch_add(1, Relaxed),
        state: LaunchState {
            run,
            arguments: &launch.arguments,
            device,
            table: &table,
            sites: Mutex::default(),
            has_observed: false.into(),
            is_waiting: false.into(),
        },
    };
    table
        .launch
        .store((&raw const running).cast_mut().cast(), Relaxed);
    let values = [
        &launch.values[..],
        &(&raw const *table as usize).to_ne_bytes(),
    ]
    .concat();
    let mut extended = launch.clone();
    (extended.arguments).push(Argument::Value(launch.values.len()..values.len()));
    extended.values = values.into();
    let outcome = execute(&Work::Launch(Arc::new(extended)));

    let assigned = Vec::from_iter(
        ASSIGNED
            .lock()
            .extract_if(.., |it| it.launch == running.serial),
    );
    let (mut workers, mut problems) = (
        Vec::from_iter(assigned.into_iter().map(|it| it.worker)),
        Problems::default(),
    );
    for worker in &mut workers {
        worker.group.start(None, 0, &mut worker.problems);
        problems.take_from(&mut worker.problems);
        worker.clear();
    }
    problems.report(run);
    if run.command != 0 {
        let is_local = |page| workers.iter().any(|it| it.areas.is_local(page));
        note_uses(&running.state, is_local, is_awaited);
    }
    IDLE.lock().append(&mut workers);
    drop(running);
    table.clear();
    TABLES.lock().push(table);
    outcome
}

fn note_uses(
    launch: &LaunchState,
    is_local: impl Fn(usize) -> bool,
    is_awaited: impl FnOnce() -> bool,
) {
    let mut uses = Vec::new();
    launch.table.for_each_use(|page, is_write, record, bytes| {
        if !is_local(page) {
            let (run, party) = (launch.run.clone(), launch.party(record, is_write));
            uses.push((
                page,
                Use {
                    run,
                    party,
                    is_atomic: record.is_atomic(),
                    bytes,
                },
            ));
        }
    });
    let find = |address, is_write| {
        let record = Record(launch.table.get(address, is_write)?.load(Relaxed));
        launch.party(record, is_write).work_item
    };
    let has_atomics = uses.iter().any(|it| it.1.is_atomic);
    let mut all = USES.lock();
    // The host may have polled a flag while the kernel ran, and so know that the rest is done.
    if has_atomics && !is_awaited() {
        all.note_complete(launch.run.command);
    }
    all.add(launch.run, uses, launch.has_observed.load(Relaxed), find);
}
