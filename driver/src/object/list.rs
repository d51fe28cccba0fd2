//! Command lists, immediate and regular.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use level_zero_sys::ze_event_handle_t;
use parking_lot::Mutex;
use smallvec::SmallVec;

use super::event::{EVENTS, Event, nature};
use super::kernel::Settings;
use super::queue::{Batch, Runner, Target};
use super::{context, driver};
use crate::engine::Work;
use crate::error::{Error, Result, misuse, require};
use crate::handle::{Claim, Entered, Id, Ref, Viewed, table};
use crate::profile::append::{self, Appending, ListState};
use crate::schedule::{self, Action, Command, Ordering, Stream, Uses, Wait};

table!(LISTS: List, List, _ze_command_list_handle_t);

#[derive(Clone, Copy)]
pub struct Setup {
    pub target: Target,
    pub is_in_order: bool,
    /// `None` for a regular list.
    pub runner: Option<Runner>,
}

#[derive(Default)]
pub struct List {
    contents: Claim<Contents>,
    /// A copy for the calls that any thread may make while another appends.
    setup: Mutex<Option<Setup>>,
    /// The handle of an immediate list's stream, or zero, so that a wait takes no lock.
    stream: AtomicU64,
    pub profile: ListState,
}

pub struct Contents {
    pub id: Id,
    pub setup: Setup,
    /// The [`Target::key`] of `setup`.
    pub target_key: u64,
    recorded: Vec<Command>,
    is_closed: bool,
}

/// Tells apart the entry points whose commands are alike here, but not in Intel's driver.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Call {
    Barrier,
    Wait,
    /// A copy that is not of a region.
    Copy,
    #[default]
    Other,
}

/// The events of one append.
#[derive(Clone, Copy, Default)]
pub struct Order<'a> {
    pub signal: Option<Ref<Event>>,
    /// Left as handles, so that an append that completes at once copies nothing.
    pub waits: &'a [ze_event_handle_t],
    pub call: Call,
}

impl Order<'_> {
    #[inline]
    pub fn events(&self) -> impl Iterator<Item = Result<Ref<Event>>> {
        self.waits.iter().map(|handle| EVENTS.get(*handle as u64))
    }
}

#[inline(never)]
fn check_contexts(events: &[ze_event_handle_t], context: Id) -> Result {
    (events.iter()).try_for_each(|handle| EVENTS.get(*handle as u64)?.check_context(context))
}

fn are_signalled(events: &[ze_event_handle_t]) -> bool {
    events.iter().all(|handle| {
        EVENTS
            .get(*handle as u64)
            .is_ok_and(|it| it.point().is_reached())
    })
}

impl List {
    pub fn create(setup: Setup) -> Result<Id> {
        let list = LISTS.insert(|_| {})?;
        *list.setup.lock() = Some(setup);
        let stream = setup.runner.map_or(0, |it| it.route.stream.handle());
        list.stream.store(stream, Relaxed);
        list.profile.clear();
        list.contents.fill(Contents {
            id: list.id,
            setup,
            target_key: setup.target.key(),
            recorded: Vec::new(),
            is_closed: false,
        });
        Ok(list.id)
    }
}

impl Ref<List> {
    #[inline]
    pub fn setup(&self) -> Result<Setup> {
        self.setup.lock().ok_or_else(|| self.id.gone())
    }

    /// The stream of an immediate list.
    #[inline]
    pub fn stream(&self) -> Result<Stream> {
        match self.stream.load(Relaxed) {
            0 => Err(not_immediate(self.id)),
            handle => Stream::find(handle),
        }
    }

    /// For the calls that only one thread at a time may make.
    #[inline(always)]
    pub fn enter(&self) -> Result<Entered<'_, Contents>> {
        self.contents.enter(self.id)
    }

    #[inline(always)]
    pub fn enter_seated(&self) -> Option<Entered<'_, Contents>> {
        self.contents.enter_seated()
    }

    /// For executing lists, which many threads may do at once.
    pub fn view(&self) -> Result<Viewed<'_, Contents>> {
        self.contents.view(self.id)
    }

    pub fn destroy(&self) -> Result {
        let runner = self.setup()?.runner;
        self.contents.with_slot(self.id, |contents| {
            LISTS.remove(self.id, &self.id, |list| {
                *contents = None;
                *list.setup.lock() = None;
            })
        })?;
        runner.map_or(Ok(()), |runner| runner.close())
    }
}

#[cold]
fn not_immediate(list: Id) -> Error {
    misuse!(
        ListState,
        ZE_RESULT_ERROR_INVALID_ARGUMENT,
        "{list} is not an immediate list"
    )
}

impl Setup {
    pub fn runner(&self, list: Id) -> Result<Runner> {
        self.runner.ok_or_else(|| not_immediate(list))
    }
}

impl Contents {
    pub fn close(&mut self) {
        self.is_closed = self.setup.runner.is_none();
    }

    pub fn reset(&mut self) -> Result {
        self.id.check_unused(&self.id)?;
        self.recorded.clear();
        self.is_closed = false;
        Ok(())
    }

    /// Checks what every append must satisfy.
    #[inline(always)]
    pub fn check(&self, order: &Order) -> Result {
        let Self { id, setup, .. } = self;
        require!(
            !self.is_closed,
            ListState,
            ZE_RESULT_ERROR_INVALID_ARGUMENT,
            "{id} is closed"
        );
        let context = setup.target.context;
        context.check_live()?;
        if !order.waits.is_empty() {
            check_contexts(order.waits, context)?;
        }
        let Some(signal) = order.signal else {
            return Ok(());
        };
        signal.check_context(context)?;
        if signal.is_counter_based() {
            let is_immediate = setup.runner.is_some();
            let nature = if is_immediate {
                nature::COUNTS_IMMEDIATE
            } else {
                nature::COUNTS_REGULAR
            };
            let event = signal.id;
            require!(
                setup.is_in_order,
                EventKind,
                ZE_RESULT_ERROR_INVALID_ARGUMENT,
                "{event} is counter-based, and {id} is not in order"
            );
            require!(
                signal.has(nature),
                EventKind,
                ZE_RESULT_ERROR_INVALID_ARGUMENT,
                "{event} is counter-based, and not for {} lists",
                if is_immediate { "immediate" } else { "regular" }
            );
        }
        Ok(())
    }

    /// Appends a command that only waits and signals.
    #[inline]
    pub fn append_marker(&mut self, order: &Order) -> Result {
        if self.try_skip(order)? {
            Ok(())
        } else {
            self.append(order, Action::Nothing, Uses::new())
        }
    }

    /// Appends work for the engine. `describe` is not called if the work is over at once.
    #[inline(always)]
    pub fn append_work(
        &mut self,
        order: &Order,
        describe: impl FnOnce(&mut Uses) -> Work,
    ) -> Result {
        self.append_action(order, |uses| Action::Engine(Arc::new(describe(uses))))
    }

    /// The same, for any action that takes no time on an instant engine.
    #[inline(always)]
    pub fn append_action(
        &mut self,
        order: &Order,
        describe: impl FnOnce(&mut Uses) -> Action,
    ) -> Result {
        if driver::is_instant() && self.try_skip(order)? {
            return Ok(());
        }
        self.append_described(*order, describe)
    }

    #[inline(never)]
    fn append_described(
        &mut self,
        order: Order,
        describe: impl FnOnce(&mut Uses) -> Action,
    ) -> Result {
        let mut uses = Uses::new();
        let action = describe(&mut uses);
        self.append(&order, action, uses)
    }

    /// A short cut to [`Contents::try_skip`] for a command with no waits, which never says why not.
    #[inline(always)]
    pub fn skip_if_plain(&self, signal: Option<Ref<Event>>) -> bool {
        let (Some(runner), context) = (&self.setup.runner, self.setup.target.context) else {
            return false;
        };
        let suits = |event: Ref<Event>| {
            event.is_in(context)
                && (self.setup.is_in_order && event.has(nature::COUNTS_IMMEDIATE)
                    || !event.is_counter_based())
        };
        if !(context.is_live() && signal.is_none_or(suits) && runner.try_skip(signal)) {
            return false;
        }
        if let Some(event) = signal {
            event.set_recorded(false);
        }
        true
    }

    /// Completes a command that takes no time, if it could start now. Returns whether it did.
    #[inline(always)]
    pub fn try_skip(&self, order: &Order) -> Result<bool> {
        self.check(order)?;
        let Some(runner) = &self.setup.runner else {
            return Ok(false);
        };
        if !(order.waits.is_empty() || are_signalled(order.waits)) || !runner.try_skip(order.signal)
        {
            return Ok(false);
        }
        if let Some(event) = order.signal {
            event.set_recorded(false);
        }
        Ok(true)
    }

    /// Gives a launch straight to the device, if it has nothing to wait for. Returns whether it did.
    #[inline(never)]
    pub fn try_launch_at_once(
        &self,
        kernel: &Settings,
        groups: [u32; 3],
        order: &Order,
    ) -> Result<bool> {
        self.check(order)?;
        let runner = self.setup.runner.as_ref().filter(|it| !it.is_synchronous);
        let Some(Runner { route, .. }) = runner.filter(|_| are_signalled(order.waits)) else {
            return Ok(false);
        };
        let mut uses = Uses::new();
        uses.push(route.context);
        uses.push(self.id);
        kernel.list_uses(&mut uses);
        let is_launched = kernel.lend_launch(groups, |launch| {
            schedule::launch_at_once(route, launch, &uses, order.signal)
        })?;
        if let Some(event) = order.signal.filter(|_| is_launched) {
            event.set_recorded(false);
        }
        Ok(is_launched)
    }

    pub fn append(&mut self, order: &Order, action: Action, uses: Uses) -> Result {
        self.check(order)?;
        let _appending = Appending::begin(self.id);
        let encoding = append::encode(self.id, &self.setup, order, &action)?;
        // An event that a regular list signals has no value until that list is executed.
        let waits = order.events().map(|event| {
            let wait = Wait::following(event?);
            Ok(if wait.event.is_recorded() {
                wait
            } else {
                wait.capture()
            })
        });
        let ordering = match action {
            _ if self.setup.is_in_order => Ordering::Strict,
            Action::Engine(_) | Action::EmptyLaunch => Ordering::Loose,
            // A barrier that has events to wait for waits for nothing else.
            Action::Nothing if !order.waits.is_empty() => Ordering::Gate,
            _ => Ordering::Strict,
        };
        let command = Command {
            action,
            ordering,
            uses,
            waits: waits.collect::<Result<_>>()?,
            signal: order.signal,
            origin: None,
            encoding,
        }
        .appended_to(self.id);
        match &self.setup.runner {
            Some(runner) => runner.submit(self.id, &[(self.id, &[command])])?,
            None => self.recorded.push(command),
        }
        if let Some(event) = order.signal {
            event.set_recorded(self.setup.runner.is_none());
        }
        Ok(())
    }

    /// The recorded commands, if a queue or immediate list made for `target` may execute them.
    fn batch_for(&self, target: &Target) -> Result<Batch<'_>> {
        let (id, own) = (self.id, &self.setup.target);
        require!(
            self.setup.runner.is_none(),
            ListState,
            ZE_RESULT_ERROR_INVALID_COMMAND_LIST_TYPE,
            "{id} is an immediate list"
        );
        require!(
            self.is_closed,
            ListState,
            ZE_RESULT_ERROR_INVALID_ARGUMENT,
            "{id} is not closed"
        );
        context::check_same(target.context, id, own.context.handle())?;
        require!(
            own.device.covers(target.device),
            Device,
            ZE_RESULT_ERROR_INVALID_ARGUMENT,
            "{id} is for {}, not for {}",
            own.device,
            target.device
        );
        let (ordinal, wanted) = (own.group.ordinal, target.group.ordinal);
        require!(
            ordinal == wanted,
            Device,
            ZE_RESULT_ERROR_INVALID_COMMAND_LIST_TYPE,
            "{id} is for queue group {ordinal}, not {wanted}"
        );
        Ok((id, &self.recorded))
    }
}

/// Submits regular lists to `owner`, a queue or an immediate list: after `order`'s waits, and
/// before its signal.
pub fn execute(
    owner: Id,
    target: &Target,
    runner: &Runner,
    lists: &[Ref<List>],
    order: &Order,
) -> Result {
    target.context.check_live()?;
    let views = lists
        .iter()
        .map(Ref::<List>::view)
        .collect::<Result<SmallVec<[_; 4]>>>()?;
    let before = [Command {
        waits: order
            .events()
            .map(|event| event.map(Wait::following))
            .collect::<Result<_>>()?,
        ..Command::default()
    }
    .appended_to(owner)];
    // The lists stay in use until the signal, even those with nothing in them.
    let uses = lists.iter().map(|list| list.id).collect();
    let after = [Command {
        signal: order.signal,
        ordering: Ordering::Closing,
        encoding: append::END_OF_EXECUTION,
        uses,
        ..Command::default()
    }
    .appended_to(owner)];

    let mut batches = SmallVec::<[Batch; 6]>::new();
    batches.push((owner, &before));
    for view in &views {
        batches.push(view.batch_for(target)?);
    }
    batches.push((owner, &after));
    runner.submit(owner, &batches)
}
