//! A command as it is appended ([`Command`]), and one submission of it that has not completed
//! ([`Pending`]). Only the latter retains the objects that the command uses.

use std::cell::OnceCell;
use std::sync::Arc;

use smallvec::SmallVec;
use zepi_findings::Backtrace;

use super::event::{EventState, Wait};
use super::stream::SyncPoint;
use crate::backend::host;
use crate::backend::interface::{Backend, DeviceError, Submission};
use crate::backend::work::Work;
use crate::diagnostic::error::Result;
use crate::diagnostic::history::Appended;
use crate::diagnostic::kind::ObjectKind;
use crate::handle::id::{Id, UseGuard};
use crate::handle::table::Ref;
use crate::product::Encoding;
use crate::{clock, driver};

#[derive(Clone, Default)]
pub enum Action {
    /// The command only waits and signals.
    #[default]
    Nothing,
    Run(Work),
    /// A launch on the `null` driver. Nothing reads its arguments, so they are not copied.
    SkippedLaunch,
    ResetEvent(Ref<EventState>),
    /// Stores the global timer at an address.
    WriteClock(usize),
    /// Stores each event's timestamps at its address.
    WriteTimestamps(Arc<[(Ref<EventState>, usize)]>),
}

impl Action {
    pub fn work(&self) -> Option<&Work> {
        match self {
            Self::Run(work) => Some(work),
            _ => None,
        }
    }

    /// Whether it needs a worker or the device. Any other action is done on the spot.
    pub fn takes_time(&self) -> bool {
        let is_call = |work: &Work| matches!(work, Work::HostFunction { .. });
        self.work()
            .is_some_and(|work| is_call(work) || !driver::skips_work())
    }

    pub fn is_launch(&self) -> bool {
        matches!(self, Self::SkippedLaunch | Self::Run(Work::Launch(_)))
    }
}

/// How a command is ordered with the others of its stream.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Ordering {
    /// It follows all earlier commands, and precedes all later ones.
    #[default]
    InOrder,
    /// In order, and never delayed by the schedule. It ends an execution of regular lists.
    Fence,
    /// It precedes all later commands, but may overtake earlier ones.
    Barrier,
    /// It may overtake, and be overtaken.
    Unordered,
}

/// The objects, other than its list and signal event, that must outlive a command.
pub type Uses = SmallVec<[Id; 12]>;

/// A regular list can submit the same command many times.
#[derive(Clone, Default)]
pub struct Command {
    action: Action,
    pub ordering: Ordering,
    pub waits: SmallVec<[Wait; 8]>,
    pub signal: Option<Ref<EventState>>,
    pub uses: Uses,
    /// Only under `ZEPI_CHECK`.
    origin: Option<Arc<Appended>>,
    /// For the sanitizer, the number of the program's command that has appended it, or 0.
    pub part_of: u64,
    pub encoding: Encoding,
}

impl Command {
    pub fn action(&self) -> &Action {
        &self.action
    }

    /// # Safety
    /// All memory that `action` names is valid whenever the command runs. Either an object in
    /// `uses` owns it, or it is the application's own, which the specification makes it keep valid.
    pub unsafe fn set_action(&mut self, action: Action) {
        self.action = action;
    }

    pub fn what(&self) -> &'static str {
        match &self.action {
            Action::Nothing if self.ordering == Ordering::Fence => "execution of lists",
            Action::Nothing => "barrier, wait or signal",
            Action::SkippedLaunch | Action::Run(Work::Launch(_) | Work::Launches(_)) => "launch",
            Action::ResetEvent(_) => "reset of an event",
            Action::WriteClock(_) | Action::WriteTimestamps(_) => "writing of timestamps",
            Action::Run(Work::Fill { .. }) => "fill",
            Action::Run(Work::Prefetch { .. }) => "prefetch",
            Action::Run(Work::HostFunction { .. }) => "host function",
            Action::Run(_) => "copy",
        }
    }

    /// Under `ZEPI_CHECK`, records that the calling thread is appending the command to `list`.
    pub fn note_origin(&mut self, list: Id) {
        self.origin = zepi_findings::enabled().then(|| {
            let kernel = self.uses.iter().find(|id| id.is(ObjectKind::Kernel));
            Arc::new(Appended {
                what: self.what(),
                kernel: kernel.map(|id| id.handle()),
                list: list.handle(),
                stack: Backtrace::here(),
            })
        });
    }

    /// Every object that the command needs.
    pub fn objects(&self) -> impl Iterator<Item = Id> {
        let signal = self.signal.map(|event| event.id);
        self.uses.iter().copied().chain(signal)
    }
}

/// Lets a profile's cache model see a command run and complete.
pub trait Observer: Send + Sync {
    /// Calls `run` exactly once.
    fn around(&self, work: Option<&Work>, origin: Option<&Arc<Appended>>, run: &mut dyn FnMut());

    /// Called when the command has completed, before any other thread can learn of that.
    fn complete(&self, signals_ordinary_event: bool);
}

/// Runs a command's work in place of the backend.
pub trait Runner: Send + Sync {
    /// # Safety
    /// As for [`Backend::run`].
    unsafe fn run(
        &self,
        backend: &dyn Backend,
        device: usize,
        work: &Work,
        origin: Option<&Arc<Appended>>,
    ) -> Result<(), DeviceError>;
}

pub struct Pending {
    pub(super) action: Action,
    pub(super) ordering: Ordering,
    /// The waits that have not been seen to complete.
    pub(super) waits: SmallVec<[Wait; 1]>,
    pub signal: Option<Ref<EventState>>,
    /// Reached when this command has completed.
    pub(super) end: SyncPoint,
    /// A host thread waits for `end`.
    pub(super) is_awaited: bool,
    /// What the backend has said of its work.
    pub(super) submission: OnceCell<Option<Submission>>,
    pub(super) origin: Option<Arc<Appended>>,
    pub encoding: Encoding,
    pub observer: Option<Arc<dyn Observer>>,
    pub runner: Option<Arc<dyn Runner>>,
    /// Counts the submissions of all streams.
    pub(super) number: u64,
    retained: SmallVec<[UseGuard; 6]>,
}

impl Pending {
    /// Retains all that the command uses, and `owners`: its context, list and queue.
    pub fn new(command: &Command, owners: &[Id]) -> Result<Self> {
        let mut retained = SmallVec::new();
        for object in owners.iter().copied().chain(command.objects()) {
            retained.push(object.retain()?);
        }
        Ok(Self {
            retained,
            action: command.action.clone(),
            ordering: command.ordering,
            waits: SmallVec::from_slice(&command.waits),
            signal: command.signal,
            end: SyncPoint::NEVER,
            is_awaited: false,
            submission: OnceCell::new(),
            origin: command.origin.clone(),
            encoding: command.encoding,
            observer: None,
            runner: None,
            number: 0,
        })
    }

    /// Makes the command wait also for a point in another stream.
    pub fn wait_for(&mut self, point: SyncPoint) {
        self.waits.push(Wait::Point(point));
    }

    pub fn retains(&self, object: Id) -> bool {
        self.retained.iter().any(|it| it.is_for(object))
    }

    pub(super) fn is_timed(&self) -> bool {
        self.signal.is_some_and(|event| event.is_timed())
    }

    /// Carries out an action that takes no worker. Work for the backend is skipped.
    pub(super) fn perform(&self) {
        let store = |to: usize, numbers: &[u64]| {
            let bytes = Vec::from_iter(numbers.iter().flat_map(|it| it.to_ne_bytes()));
            // SAFETY: `Command::set_action` requires the address to be valid while this runs. The
            // write fails only on a device that has faulted, which its other work reports.
            _ = driver::get().map(|driver| unsafe { driver.backend.write(to, &bytes) });
        };
        let mut run = || match &self.action {
            Action::Nothing | Action::Run(_) | Action::SkippedLaunch => {}
            Action::ResetEvent(event) => event.set(SyncPoint::NEVER),
            Action::WriteClock(to) => store(*to, &[clock::global_timestamp(host::now())]),
            Action::WriteTimestamps(targets) => {
                for (event, to) in targets.iter() {
                    let span = event.timestamps().global;
                    // The global and the context timestamps are the same.
                    store(*to, [[span.kernelStart, span.kernelEnd]; 2].as_flattened());
                }
            }
        };
        match &self.observer {
            Some(observer) => observer.around(self.action.work(), self.origin.as_ref(), &mut run),
            None => run(),
        }
    }
}
