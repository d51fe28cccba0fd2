//! A command as it is appended, and as it waits to run.

use std::sync::Arc;

use level_zero_sys::ze_kernel_timestamp_result_t;
use smallvec::SmallVec;
use zepi_findings::Site;

use super::{Condition, Point};
use crate::check::{self, origin::Appended};
use crate::engine::{self, Work};
use crate::error::Result;
use crate::handle::{Hold, Id, Kind, Ref};
use crate::object::driver;
use crate::object::event::Event;
use crate::profile::{
    self,
    ring::{Encoding, Submission},
};

#[derive(Clone, Default)]
pub enum Action {
    /// The command only waits and signals.
    #[default]
    Nothing,
    Engine(Arc<Work>),
    /// A launch whose description nobody needs: on an instant engine, or one that is in flight.
    EmptyLaunch,
    ResetEvent(Ref<Event>),
    /// Stores the time at an address.
    WriteClock(usize),
    /// Stores each event's timestamps at its address.
    WriteTimestamps(Arc<[(Ref<Event>, usize)]>),
}

impl Action {
    pub fn work(&self) -> Option<&Work> {
        match self {
            Self::Engine(work) => Some(work),
            _ => None,
        }
    }

    /// Does what needs no lane or pipe.
    pub(super) fn perform(&self) {
        match self {
            Self::Nothing | Self::Engine(_) | Self::EmptyLaunch => {}
            Self::ResetEvent(event) => event.set(Point::NEVER),
            Self::WriteClock(to) => store(*to, &[profile::global_timestamp(engine::now())]),
            Self::WriteTimestamps(targets) => {
                for (event, to) in targets.iter() {
                    let ze_kernel_timestamp_result_t { global, context } = event.timestamps();
                    let times = [global, context].map(|it| [it.kernelStart, it.kernelEnd]);
                    store(*to, times.as_flattened());
                }
            }
        }
    }
}

fn store(to: usize, numbers: &[u64]) {
    let bytes = SmallVec::<[u8; 32]>::from_iter(numbers.iter().flat_map(|it| it.to_ne_bytes()));
    if let Ok(driver) = driver::get() {
        // SAFETY: the application must keep the target valid until the command is over.
        // It fails only on a device that has faulted, which its other work reports.
        _ = unsafe { driver.engine.write(to, &bytes) };
    }
}

/// How a command is ordered with the others of its stream.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Ordering {
    /// It follows all that is earlier, and precedes all that is later.
    #[default]
    Strict,
    /// Strict, and never held back: it only marks the end of an execution.
    Closing,
    /// It precedes all that is later, but may overtake.
    Gate,
    /// It may overtake, and be overtaken.
    Loose,
}

/// A wait for an event.
#[derive(Clone, Copy)]
pub struct Wait {
    pub event: Ref<Event>,
    /// What a counter-based event stood for when the wait captured it.
    pub captured: Option<Point>,
}

impl Wait {
    /// A wait that follows the event's state.
    pub fn following(event: Ref<Event>) -> Self {
        Self {
            event,
            captured: None,
        }
    }

    /// Later signals of a counter-based event no longer affect the wait.
    pub fn capture(self) -> Self {
        let now = || self.event.is_counter_based().then(|| self.event.point());
        Self {
            captured: self.captured.or_else(now),
            ..self
        }
    }

    pub(super) fn condition(self) -> Condition {
        (self.captured).map_or(Condition::Event(self.event), Condition::Point)
    }

    #[inline]
    pub fn is_over(&self) -> bool {
        self.captured
            .unwrap_or_else(|| self.event.point())
            .is_reached()
    }
}

/// The objects, other than its events, that must outlive a command.
pub type Uses = SmallVec<[Id; 6]>;

/// A command holds nothing until it is submitted, and can be submitted many times.
#[derive(Default)]
pub struct Command {
    pub action: Action,
    pub ordering: Ordering,
    pub waits: SmallVec<[Wait; 1]>,
    pub signal: Option<Ref<Event>>,
    pub uses: Uses,
    /// Kept only for checking.
    pub origin: Option<Arc<Appended>>,
    pub encoding: Encoding,
}

impl Command {
    /// Notes, for checking, that the caller is appending the command to `list`.
    pub fn appended_to(mut self, list: Id) -> Self {
        self.origin = check::enabled().then(|| {
            let what = match &self.action {
                Action::Nothing if self.ordering == Ordering::Closing => "execution of lists",
                Action::Nothing => "barrier, wait or signal",
                Action::EmptyLaunch => "launch",
                Action::ResetEvent(_) => "reset of an event",
                Action::WriteClock(_) | Action::WriteTimestamps(_) => "writing of timestamps",
                Action::Engine(work) => match **work {
                    Work::Launch(_) => "launch",
                    Work::Fill { .. } => "fill",
                    Work::Prefetch { .. } => "prefetch",
                    _ => "copy",
                },
            };
            let kernel = self.uses.iter().find(|id| id.is(Kind::Kernel));
            Arc::new(Appended {
                what,
                kernel: kernel.map(|id| id.handle()),
                list: list.handle(),
                site: Site::here(),
            })
        });
        self
    }

    /// Every object that the command needs.
    pub fn objects(&self) -> impl Iterator<Item = Id> {
        let events = self.waits.iter().map(|wait| wait.event).chain(self.signal);
        self.uses
            .iter()
            .copied()
            .chain(events.map(|event| event.id))
    }
}

/// Past so many objects, looking among them costs more than holding one again.
const MOST_SHARED_HOLDS: usize = 24;

/// One submission of a command.
pub struct Pending {
    pub(super) action: Action,
    pub(super) ordering: Ordering,
    /// The waits that have not been seen to end.
    pub(super) waits: SmallVec<[Wait; 1]>,
    pub signal: Option<Ref<Event>>,
    /// Reached when this command is complete.
    pub(super) end: Point,
    /// The same for the first of several launches that it stands for.
    pub(super) first_end: Point,
    /// A thread waits for its end.
    pub(super) is_awaited: bool,
    pub(super) origin: Option<Arc<Appended>>,
    pub encoding: Encoding,
    /// Set by the ring, under a profile.
    pub submission: Option<Submission>,
    holds: SmallVec<[Hold; 6]>,
}

impl Pending {
    /// Holds all that the command uses, and `owners`: its context, list and queue.
    pub fn new(command: &Command, owners: &[Id]) -> Result<Self> {
        let objects = owners.iter().copied().chain(command.objects());
        Ok(Self {
            origin: command.origin.clone(),
            encoding: command.encoding,
            submission: None,
            holds: objects.map(Id::hold).collect::<Result<_>>()?,
            action: command.action.clone(),
            ordering: command.ordering,
            waits: command.waits.clone(),
            signal: command.signal,
            end: Point::NEVER,
            first_end: Point::NEVER,
            is_awaited: false,
        })
    }

    /// Stands for launches that go straight to the device. It holds nothing yet.
    pub(super) fn for_launches() -> Self {
        Self {
            origin: None,
            encoding: Encoding::default(),
            submission: None,
            holds: SmallVec::new(),
            action: Action::EmptyLaunch,
            ordering: Ordering::Strict,
            waits: SmallVec::new(),
            signal: None,
            end: Point::NEVER,
            first_end: Point::NEVER,
            is_awaited: false,
        }
    }

    /// Whether it can stand for one more launch, and so end later.
    pub(super) fn has_room(&self) -> bool {
        self.signal.is_none() && self.holds.len() < MOST_SHARED_HOLDS
    }

    /// Holds each of the objects that it does not hold yet.
    #[inline]
    pub(super) fn hold_too(&mut self, objects: impl Iterator<Item = Id>) -> Result {
        for (index, object) in objects.enumerate() {
            // A launch that is like the first finds each in its own place.
            let is_in_place = self.holds.get(index).is_some_and(|it| it.is_on(object));
            if !is_in_place && !self.holds(object) {
                self.holds.push(object.hold()?);
            }
        }
        Ok(())
    }

    /// Whether it waits for an event that has no captured value.
    pub fn follows_an_event(&self) -> bool {
        self.waits.iter().any(|wait| wait.captured.is_none())
    }

    /// The end of the other streams' commands that it follows in its ring.
    pub(super) fn predecessor(&self) -> Point {
        self.submission.map_or(Point::REACHED, |it| it.predecessor)
    }

    pub fn holds(&self, object: Id) -> bool {
        self.holds.iter().any(|hold| hold.is_on(object))
    }

    pub(super) fn is_timed(&self) -> bool {
        self.signal.is_some_and(|event| event.is_timed())
    }
}
