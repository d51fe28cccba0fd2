//! Runs each command under the sanitizer, as part of the program's command that has appended it.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};

use super::byte_set::ByteSet;
use super::launch;
use super::launch_state::WAITING;
use super::party::{Party, Run};
use super::uses::{USES, Use};
use crate::backend::host::PAGE;
use crate::backend::interface::{Backend, DeviceError, run_work};
use crate::backend::work::{Pitched, Work};
use crate::diagnostic::history::Appended;
use crate::memory::shadow;
use crate::scheduler::command::{Action, Command, Runner};

thread_local! {
    /// The program's command for which this thread is appending, or 0.
    pub(super) static CURRENT: Cell<u64> = const { Cell::new(0) };
    /// The latest work that this thread has submitted for such a command.
    pub(super) static SUBMITTED: RefCell<Weak<Checked>> = const { RefCell::new(Weak::new()) };
}

pub fn current() -> u64 {
    CURRENT.get()
}

/// One submission of some work. It is dropped when that has completed.
pub(super) struct Checked {
    command: u64,
    /// The program's call that has submitted it has not returned.
    pub is_awaited: AtomicBool,
}

/// Returns what has to run a command that is being submitted.
pub fn runner_for(command: &Command) -> Option<Arc<dyn Runner>> {
    // The scheduler writes these through the program's own mapping.
    let open = |address| _ = shadow::at(address).inspect(|it| it.open());
    match command.action() {
        Action::WriteClock(to) => open(*to),
        Action::WriteTimestamps(targets) => targets.iter().for_each(|it| open(it.1)),
        _ => {}
    }
    command.action().work()?;
    let command = Some(command.part_of)
        .filter(|it| *it != 0)
        .unwrap_or(current());
    let is_current = command != 0 && command == current();
    let checked = Arc::new(Checked {
        command,
        is_awaited: is_current.into(),
    });
    if command != 0 {
        USES.lock().order.set_pending(command, true);
    }
    if is_current {
        _ = SUBMITTED.try_with(|it| it.replace(Arc::downgrade(&checked)));
    }
    Some(checked)
}

impl Drop for Checked {
    fn drop(&mut self) {
        if self.command != 0 {
            let mut uses = USES.lock();
            uses.order.set_pending(self.command, false);
            uses.forget_complete();
        }
    }
}

fn rows(side: Pitched, [width, rows, slices]: [usize; 3]) -> impl Iterator<Item = Range<usize>> {
    let starts = (0..slices)
        .flat_map(move |slice| (0..rows).map(move |row| side.offset_of([0, row, slice])));
    starts.map(move |start| side.address + start..side.address + start + width)
}

/// The bytes of a copy's or fill's source or target.
type Side = (Pitched, [usize; 3]);

/// Makes the target as written as the source is, and notes the use of both.
fn note_transfer(run: &Arc<Run>, from: Option<Side>, to: Option<Side>) {
    if let Some((to, extent)) = to
        && let Some(target) = shadow::at(to.address).filter(|it| it.contents.has_gaps())
    {
        let source = from
            .and_then(|it| shadow::at(it.0.address))
            .filter(|it| it.contents.has_gaps());
        for (row, from) in rows(to, extent).zip(rows(from.map_or(to, |it| it.0), extent)) {
            // SAFETY: the append has checked that the rows lie in their blocks.
            let gaps =
                (source.as_ref()).map(|it| unsafe { it.contents.gaps(from.clone(), it.offset()) });
            target.contents.set_written(row.clone(), true);
            for gap in gaps.into_iter().flatten() {
                let start = gap.start - from.start + row.start;
                target.contents.set_written(start..start + gap.len(), false);
            }
        }
    }
    if run.command == 0 {
        return;
    }
    let mut pages = BTreeMap::<(usize, bool), ByteSet>::new();
    for (is_write, (side, extent)) in [(false, from), (true, to)]
        .into_iter()
        .filter_map(|it| Some((it.0, it.1?)))
    {
        for row in rows(side, extent).filter(|it| !it.is_empty()) {
            for page in (row.start / PAGE * PAGE..row.end).step_by(PAGE) {
                let bytes = ByteSet::of(row.start.saturating_sub(page)..PAGE.min(row.end - page));
                pages
                    .entry((page, is_write))
                    .and_modify(|it| it.add(&bytes))
                    .or_insert(bytes);
            }
        }
    }
    let uses = pages.into_iter().map(|((page, is_write), bytes)| {
        let party = Party {
            is_write,
            ..Party::default()
        };
        (
            page,
            Use {
                run: run.clone(),
                party,
                is_atomic: false,
                bytes,
            },
        )
    });
    let uses = uses.collect();
    USES.lock().add(run, uses, false, |_, _| None);
}

impl Runner for Checked {
    unsafe fn run(
        &self,
        backend: &dyn Backend,
        device: usize,
        work: &Work,
        origin: Option<&Arc<Appended>>,
    ) -> Result<(), DeviceError> {
        // SAFETY: the caller vouches for the memory, and its second mapping lives as long.
        let execute = |work: &Work| unsafe { run_work(backend, device, work) };
        let mut run = Run {
            command: self.command,
            origin: origin.cloned(),
            kernel: None,
            group_size: [1; 3],
            group_count: [1; 3],
        };
        let mut work = work.clone();
        let translate = |side: &mut Pitched, extent| {
            let original = *side;
            side.address = shadow::translate(side.address);
            Some((original, extent))
        };
        let (from, to) = match &mut work {
            Work::Launch(launch) => {
                let Some(kernel) = backend.checked_kernel(&launch.kernel) else {
                    shadow::open_all();
                    return while_waiting(|| execute(&work));
                };
                (run.kernel, run.group_size, run.group_count) =
                    (Some(kernel), launch.group_size, launch.group_count);
                let is_awaited = || self.is_awaited.load(Relaxed);
                return launch::run(&Arc::new(run), launch, device, execute, is_awaited);
            }
            Work::HostFunction { .. } => {
                USES.lock().note_complete(self.command);
                return while_waiting(|| execute(&work));
            }
            Work::Copy {
                to, from, extent, ..
            } => (translate(from, *extent), translate(to, *extent)),
            Work::Fill { to, size, .. } => {
                let target = (Pitched::flat(*to), [*size, 1, 1]);
                *to = shadow::translate(*to);
                (None, Some(target))
            }
            Work::ReadImage { to, from } => (None, translate(to, from.extent_in_bytes())),
            Work::WriteImage { to, from } => (translate(from, to.extent_in_bytes()), None),
            Work::CopyImage { .. } | Work::Prefetch { .. } | Work::Launches(_) => (None, None),
        };
        execute(&work)?;
        note_transfer(&Arc::new(run), from, to);
        Ok(())
    }
}

/// Runs code that may wait for the program, unseen.
fn while_waiting<T>(run: impl FnOnce() -> T) -> T {
    WAITING.fetch_add(1, Relaxed);
    let result = run();
    WAITING.fetch_sub(1, Relaxed);
    result
}
