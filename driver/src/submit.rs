//! The one path by which commands reach the scheduler, for every kind of command and every backend.
//!
//! An entry point checks its own arguments and calls [`append`]. That makes a [`Command`], which a
//! regular list records and an immediate list submits. [`execute`] submits recorded commands.

use smallvec::SmallVec;

use crate::backend::clock_model;
use crate::diagnostic::error::Result;
use crate::driver::QueueScope;
use crate::handle::id::Id;
use crate::handle::table::Ref;
use crate::object::list::{EventArgs, List, ListDesc, ListState};
use crate::object::queue::Submitter;
use crate::profile::append;
use crate::profile::list::Appending;
use crate::profile::ring::Ring;
use crate::scheduler::command::{Action, Command, Ordering, Pending, Uses};
use crate::scheduler::event::Wait;
use crate::scheduler::flags::check_not_lost;
use crate::scheduler::wait;
use crate::{allocator, driver, sanitizer, scheduler};

/// Appends a command to a list. `uses` are the objects that it needs besides its list and events.
///
/// # Safety
/// As for [`Command::set_action`].
pub unsafe fn append(
    list: &mut ListState,
    events: &EventArgs,
    action: Action,
    uses: Uses,
) -> Result {
    list.check_append(events)?;
    let (id, desc) = (list.id, list.desc);
    let _appending = Appending::begin(id);
    let mut command = Command::default();
    // What is captured is encoded later, as for a regular list.
    let submitter = desc.submitter.filter(|_| list.capture.is_none());
    command.encoding = append::encode(id, &ListDesc { submitter, ..desc }, events, &action);
    command.ordering = match action {
        _ if desc.is_in_order => Ordering::InOrder,
        Action::Run(_) | Action::SkippedLaunch => Ordering::Unordered,
        // A barrier that has events to wait for waits for nothing else.
        Action::Nothing if !events.waits.is_empty() => Ordering::Barrier,
        _ => Ordering::InOrder,
    };
    (command.uses, command.signal) = (uses, events.signal.map(|event| event.state()));
    for event in &events.waits {
        // An event that a regular list signals has no value until that list is executed.
        let wait = Wait::Event(event.state());
        (command.waits).push(if event.is_recorded() {
            wait
        } else {
            wait.capture()
        });
        command.uses.push(event.id);
    }
    // SAFETY: as the caller promises.
    unsafe { command.set_action(action) };
    command.note_origin(id);
    // A graph's commands become part of whichever command runs it.
    if driver::is_sanitizing() && list.capture.is_none() {
        command.part_of = sanitizer::command::current();
    }
    let is_recorded = desc.submitter.is_none() || list.capture.is_some();
    match (&list.capture, &desc.submitter) {
        (Some(graph), _) => {
            graph.commands.write().push(command);
            events.signal.inspect(|it| it.set_captured(true));
        }
        (None, Some(submitter)) => {
            submit(id, &desc.target, submitter, std::iter::once((id, &command)))?
        }
        (None, None) => list.recorded.push(command),
    }
    events.signal.inspect(|it| it.set_recorded(is_recorded));
    Ok(())
}

/// Appends a command that only waits and signals.
pub fn append_marker(list: &mut ListState, events: &EventArgs, uses: Uses) -> Result {
    // SAFETY: the action names no memory.
    unsafe { append(list, events, Action::Nothing, uses) }
}

/// Submits regular lists to `owner`, a queue or an immediate list. They run after the waits of
/// `events`, and before its signal.
pub fn execute(
    owner: Id,
    target: &QueueScope,
    submitter: &Submitter,
    lists: &[Ref<List>],
    events: &EventArgs,
) -> Result {
    target.context.check_live()?;
    let states: SmallVec<[_; 4]> = lists.iter().map(|it| it.read()).collect::<Result<_>>()?;
    (states.iter()).try_for_each(|list| list.check_execution(target))?;
    let recordings = states
        .iter()
        .map(|list| (list.id, list.replay.commands(&list.recorded)));
    let recordings: SmallVec<[_; 4]> = recordings.collect();
    execute_recorded(owner, target, submitter, &recordings, events)
}

/// Like [`execute`], for the commands of lists or graphs that may run on `target`.
pub fn execute_recorded(
    owner: Id,
    target: &QueueScope,
    submitter: &Submitter,
    recordings: &[(Id, &[Command])],
    events: &EventArgs,
) -> Result {
    let (mut before, mut after) = (Command::default(), Command::default());
    for event in &events.waits {
        before.waits.push(Wait::Event(event.state()));
        before.uses.push(event.id);
    }
    before.note_origin(owner);
    (after.ordering, after.encoding) = (Ordering::Fence, append::END_OF_EXECUTION);
    after.signal = events.signal.map(|event| event.state());
    // The lists stay in use until the signal, even those that are empty.
    after.uses.extend(recordings.iter().map(|it| it.0));
    after.note_origin(owner);

    let recorded =
        (recordings.iter()).flat_map(|(id, commands)| commands.iter().map(|it| (*id, it)));
    let commands = [(owner, &before)].into_iter().chain(recorded);
    submit(owner, target, submitter, commands.chain([(owner, &after)]))
}

/// Submits all the commands or none. Each comes with the list that it was appended to.
fn submit<'a>(
    owner: Id,
    target: &QueueScope,
    submitter: &Submitter,
    commands: impl Iterator<Item = (Id, &'a Command)> + Clone,
) -> Result {
    let info = submitter.info;
    check_not_lost()?;
    (commands.clone())
        .try_for_each(|(_, command)| command.objects().try_for_each(Id::check_live))?;

    if let Some(model) = driver::get()?.config.clock_model {
        let is_execution = commands.clone().nth(1).is_some();
        clock_model::pay_for_submissions(model, 1 + u64::from(is_execution));
    }
    let mut pending = SmallVec::<[Pending; 1]>::new();
    for (list, command) in commands.skip_while(|it| scheduler::complete_inline(info.stream, it.1)) {
        let owners: &[Id] = match list == owner {
            true => &[info.context, owner],
            false => &[info.context, owner, list],
        };
        let mut submission = Pending::new(command, owners)?;
        if driver::is_sanitizing() {
            submission.runner = sanitizer::command::runner_for(command);
        }
        pending.push(submission);
    }
    if pending.is_empty() {
        return Ok(());
    }
    allocator::make_resident(|block| pending.iter().any(|it| it.retains(block.owner)))?;
    let ring = Ring::of(target, submitter);
    match ring {
        Some(ring) => ring.submit(info, pending.into_vec())?,
        None => scheduler::submit(info, pending)?,
    }
    if submitter.is_synchronous {
        wait::for_stream(info.stream, u64::MAX)?;
        ring.inspect(|ring| ring.flush());
    }
    Ok(())
}
