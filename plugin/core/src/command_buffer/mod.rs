//! Command buffers: commands recorded once in a regular list, and run many times.

mod kept;
mod update;

use parking_lot::{Mutex, MutexGuard};
use zepi_handles::{Ref, object};
use zepi_loader::{CommandList, Dependencies, Op};

use self::update::Script;
pub use self::update::{Leeway, RecordedCommand, Update};
use crate::command::{Emitted, Plan};
use crate::hold::Hold;
use crate::queue::{Request, Role, Work};
use crate::{Access, Command, CommandKind, Context, Device, Event, Memory, Result};

pub struct CommandBuffer {
    body: Body, // Dropped first: the list goes before what it names.
    /// Apart from `body`, since a queue's ledger looks into it.
    holds: Mutex<Vec<Hold>>,
    options: RecordingOptions,
    device: Ref<Device>,
    context: Ref<Context>,
}

enum Body {
    Fixed(Mutex<State>),
    Updatable(Mutex<Script>),
}

#[derive(Debug, Clone, Copy, Default)]
pub struct RecordingOptions {
    /// Each command follows the one before, whatever its sync points.
    pub in_order: bool,
    /// Only reported back: a run has times when its queue has profiling.
    pub profiling: bool,
    pub updatable: bool,
}

object!(CommandBuffer, "command buffer", |this: &Ref<
    CommandBuffer,
>| this
    .context
    .see_out(this, false));

struct State {
    list: CommandList,
    /// The list runs its operations in order by itself.
    in_order: bool,
    phase: Phase,
    /// An update has put another recording in its place.
    superseded: bool,
    /// A command's sync point is its number, from 0.
    commands: u32,
    /// Commands below this number are before the latest barrier.
    behind_barrier: u32,
    /// The list ends with the first steps of a copy or fill that failed. A retry writes over them.
    has_fragment: bool,
    uses: Vec<(Ref<Memory>, Access)>,
    /// Runs of one list may not overlap.
    last_run: Option<Ref<Event>>,
}

#[derive(Debug, PartialEq, Eq)]
enum Phase {
    Recording,
    Finalized,
}

impl State {
    fn expect(&self, phase: Phase) -> Result<()> {
        ensure!(
            self.phase == phase,
            InvalidOperation,
            "the command buffer is {:?}, not {phase:?}",
            self.phase
        );
        Ok(())
    }

    fn barrier(&mut self) -> Result<()> {
        self.list.append(&Op::Barrier, Dependencies::default())?;
        self.behind_barrier = self.commands;
        Ok(())
    }

    fn append(&mut self, ops: &[Op], after: &[u32]) -> Result<()> {
        let dependent =
            self.has_fragment || after.iter().any(|point| *point >= self.behind_barrier);
        for (index, op) in ops.iter().enumerate() {
            if !self.in_order && (dependent || index > 0) {
                self.barrier()?;
            }
            self.list.append(op, Dependencies::default())?;
            self.has_fragment = index + 1 < ops.len();
        }
        self.commands += 1;
        Ok(())
    }
}

impl CommandBuffer {
    pub fn new(
        context: Ref<Context>,
        device: Ref<Device>,
        options: RecordingOptions,
    ) -> Result<Ref<Self>> {
        context.home_of(&device)?;
        let body = if options.updatable {
            let options = RecordingOptions {
                updatable: false,
                ..options
            };
            Body::Updatable(Mutex::new(Script::new(Self::new(
                context.clone(),
                device.clone(),
                options,
            )?)))
        } else {
            let in_order = options.in_order && context.platform().features.in_order_lists;
            Body::Fixed(Mutex::new(State {
                list: CommandList::regular(
                    &context.raw,
                    device.raw,
                    device.compute_group,
                    in_order,
                )?,
                in_order,
                phase: Phase::Recording,
                superseded: false,
                commands: 0,
                behind_barrier: 0,
                has_fragment: false,
                uses: Vec::new(),
                last_run: None,
            }))
        };
        Ok(Ref::new(Self {
            body,
            holds: Mutex::default(),
            options,
            device,
            context,
        }))
    }

    pub fn options(&self) -> RecordingOptions {
        self.options
    }

    fn fixed(&self) -> &Mutex<State> {
        match &self.body {
            Body::Fixed(state) => state,
            Body::Updatable(_) => unreachable!("its script has the recording"),
        }
    }

    fn script(&self) -> Result<MutexGuard<'_, Script>> {
        match &self.body {
            Body::Updatable(script) => Ok(script.lock()),
            Body::Fixed(_) => Err(error!(
                InvalidOperation,
                "the command buffer was not made updatable"
            )),
        }
    }

    /// As [`Self::record`], and gives a name for updates too.
    pub fn record_named(
        &self,
        command: &Command,
        after: &[u32],
        leeway: Leeway,
    ) -> Result<(u32, Ref<RecordedCommand>)> {
        self.script()?.record(command, after, leeway)
    }

    /// Makes all the changes, or none. Runs that were enqueued before go on as they were.
    pub fn update(&self, updates: &[Update]) -> Result<()> {
        let outdated = self.script()?.update(updates);
        outdated.map(drop)
    }

    /// Records `command` to run after those sync points, and gives its own.
    pub fn record(&self, command: &Command, after: &[u32]) -> Result<u32> {
        if self.options.updatable {
            return Ok(self.record_named(command, after, Leeway::default())?.0);
        }
        ensure!(
            !matches!(command, Command::Replay(_)),
            InvalidOperation,
            "command buffers do not nest"
        );
        let mut plan = Plan::new(
            &self.context,
            &self.device,
            Request::new(CommandKind::Replay, false),
        );
        plan.recording = true;
        let mut state = self.fixed().lock();
        state.expect(Phase::Recording)?;
        if let Some(unknown) = after.iter().find(|point| **point >= state.commands) {
            return Err(error!(
                InvalidSyncPoint,
                "the command buffer has no sync point {unknown}"
            ));
        }
        let previous = state
            .commands
            .checked_sub(1)
            .filter(|_| self.options.in_order);
        let after = previous.as_ref().map_or(after, std::slice::from_ref);
        let recorded = command.lower(&mut plan, |_, work| match work {
            Work::Ops(ops) => state.append(ops, after).map(|()| None),
            Work::Replay(_) => unreachable!("refused above"),
        });
        if !state.has_fragment {
            recorded.as_ref().map_err(Clone::clone)?;
        }
        self.holds.lock().extend(
            std::iter::from_fn(|| plan.request.holds.pop())
                .chain(plan.request.kernel.cloned().map(Hold::Kernel)),
        );
        while let Some(used) = plan.uses.pop() {
            if !state.uses.contains(&used) {
                state.uses.push(used);
            }
        }
        recorded.map(|_| state.commands - 1)
    }

    pub fn finalize(&self) -> Result<()> {
        if self.options.updatable {
            return self.script()?.recording.finalize();
        }
        let mut state = self.fixed().lock();
        state.expect(Phase::Recording)?;
        if !state.in_order || state.commands == 0 {
            state.barrier()?;
        }
        state.list.close()?;
        state.phase = Phase::Finalized;
        Ok(())
    }

    pub(crate) fn replay(
        this: &Ref<Self>,
        plan: &mut Plan,
        emit: impl FnOnce(&mut Plan, Work) -> Emitted,
    ) -> Emitted {
        plan.check_context(&this.context, "command buffer")?;
        ensure!(
            *plan.device == this.device,
            InvalidDevice,
            "the command buffer was recorded for another device"
        );
        let named = this;
        let latest;
        let this = if this.options.updatable {
            plan.hold(Hold::CommandBuffer(this.clone()));
            latest = this.script()?.recording.clone();
            &latest
        } else {
            this
        };
        let mut state = this.fixed().lock();
        state.expect(Phase::Finalized)?;
        // A command queue may not be given a list that the device still has.
        while plan.request.role == Role::Regular
            && let Some(run) = state.last_run.clone().filter(|run| !run.has_retired())
        {
            MutexGuard::unlocked(&mut state, || Event::wait(&run))?;
        }
        if state.superseded {
            drop(state);
            return Self::replay(named, plan, emit);
        }
        for (memory, access) in &state.uses {
            plan.use_memory(memory.clone(), *access)?;
        }
        plan.hold(Hold::CommandBuffer(this.clone()));
        plan.request.waits.extend(state.last_run.clone());
        plan.request.wants_event = true;
        state.last_run = emit(plan, Work::Replay(&state.list))?;
        Ok(state.last_run.clone())
    }

    pub(crate) fn keeps(&self, handle: usize) -> bool {
        self.holds.lock().iter().any(|hold| hold.keeps(handle))
    }
}
