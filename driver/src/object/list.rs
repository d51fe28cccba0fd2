//! Command lists, immediate and regular, and the rules on what may be appended to one.

use parking_lot::Mutex;
use smallvec::SmallVec;

use super::event::Event;
use super::graph::Graph;
use super::queue::Submitter;
use crate::diagnostic::error::{Result, fail, require, violation};
use crate::driver::QueueScope;
use crate::handle::id::Id;
use crate::handle::table::{Ref, Shared, table};
use crate::handle::try_lock::{ReadGuard, TryLock, WriteGuard};
use crate::scheduler::command::Command;
use crate::scheduler::event::EventFlags;
use crate::scheduler::lifetime;
use crate::scheduler::replay::Replay;

table!(LISTS: List, List, _ze_command_list_handle_t);

/// What a list was created with.
#[derive(Clone, Copy)]
pub struct ListDesc {
    pub target: QueueScope,
    pub is_in_order: bool,
    /// `None` for a regular list.
    pub submitter: Option<Submitter>,
}

#[derive(Default)]
pub struct List {
    state: TryLock<ListState>,
    /// Copies for the calls that any thread may make while another appends.
    desc: Mutex<Option<ListDesc>>,
    capture: Mutex<Option<Shared<Graph>>>,
}

pub struct ListState {
    pub id: Id,
    pub desc: ListDesc,
    /// The commands of a regular list.
    pub recorded: Vec<Command>,
    pub replay: Replay,
    /// The graph into which an immediate list is capturing.
    pub capture: Option<Shared<Graph>>,
    is_closed: bool,
}

/// Tells apart the entry points whose commands are alike here, but not in Intel's driver.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Call {
    Barrier,
    Wait,
    /// `zeCommandListAppendMemoryCopy`.
    Copy,
    #[default]
    Other,
}

/// The event that an appended command signals, and the events that it waits for.
#[derive(Default)]
pub struct EventArgs {
    pub signal: Option<Ref<Event>>,
    pub waits: SmallVec<[Ref<Event>; 8]>,
    pub call: Call,
}

impl List {
    pub fn create(desc: ListDesc) -> Result<Id> {
        let list = LISTS.insert(|list| *list.desc.lock() = Some(desc))?;
        list.state.fill(ListState {
            id: list.id,
            desc,
            recorded: Vec::new(),
            replay: Replay::default(),
            capture: None,
            is_closed: false,
        });
        Ok(list.id)
    }
}

impl Ref<List> {
    pub fn desc(&self) -> Result<ListDesc> {
        self.desc.lock().ok_or_else(|| self.id.destroyed())
    }

    /// Locks the list for a call that changes it.
    pub fn write(&self) -> Result<WriteGuard<'_, ListState>> {
        self.state.write(self.id)
    }

    /// Locks the list for an execution, which many threads may do at once.
    pub fn read(&self) -> Result<ReadGuard<'_, ListState>> {
        self.state.read(self.id)
    }

    pub fn captured_graph(&self) -> Option<Shared<Graph>> {
        self.capture.lock().clone()
    }

    pub fn set_captured_graph(
        &self,
        mut state: WriteGuard<ListState>,
        graph: Option<Shared<Graph>>,
    ) {
        self.capture.lock().clone_from(&graph);
        state.capture = graph;
    }

    pub fn destroy(&self) -> Result {
        let id = self.id;
        require!(
            self.captured_graph().is_none(),
            InUse,
            "{id} is still capturing a graph"
        );
        let (desc, mut state) = (self.desc()?, self.state.write_slot(self.id)?);
        lifetime::destroy(&LISTS, self.id, &self.id, |list| {
            *state = None;
            *list.desc.lock() = None;
        })?;
        desc.submitter.map_or(Ok(()), |it| it.info.stream.close())
    }
}

impl ListDesc {
    /// Fails for a regular list.
    pub fn immediate(&self, list: Id) -> Result<Submitter> {
        (self.submitter).ok_or_else(|| violation!(ListState, "{list} is not an immediate list"))
    }
}

impl ListState {
    pub fn close(&mut self) {
        self.is_closed = self.desc.submitter.is_none();
    }

    pub fn reset(&mut self) -> Result {
        lifetime::check_unused(self.id, &self.id)?;
        self.recorded.clear();
        self.replay = Replay::default();
        self.is_closed = false;
        Ok(())
    }

    /// Checks what every append must satisfy.
    pub fn check_append(&self, events: &EventArgs) -> Result {
        let (id, context) = (self.id, self.desc.target.context);
        require!(!self.is_closed, ListState, "{id} is closed");
        context.check_live()?;
        (events.waits.iter().chain(&events.signal)).try_for_each(|it| it.check_context(context))?;
        if self.capture.is_none() && events.waits.iter().any(|it| it.is_captured()) {
            fail!(
                ZE_RESULT_ERROR_UNSUPPORTED_FEATURE,
                "{id} waits for a captured event, and a capture cannot fork"
            );
        }
        let Some(signal) = events.signal.filter(|it| it.is_counter_based()) else {
            return Ok(());
        };
        let event = signal.id;
        let (flag, kind) = match self.desc.submitter {
            Some(_) => (EventFlags::COUNTER_IMMEDIATE, "immediate"),
            None => (EventFlags::COUNTER_REGULAR, "regular"),
        };
        require!(
            self.desc.is_in_order,
            EventKind,
            "{event} is counter-based, and {id} is not in order"
        );
        require!(
            signal.has(flag),
            EventKind,
            "{event} is counter-based, and not for {kind} lists"
        );
        Ok(())
    }

    /// Checks that a queue or immediate list for `target` may execute this list.
    pub fn check_execution(&self, target: &QueueScope) -> Result {
        let id = self.id;
        require!(
            self.desc.submitter.is_none(),
            ListState,
            ZE_RESULT_ERROR_INVALID_COMMAND_LIST_TYPE,
            "{id} is an immediate list"
        );
        require!(self.is_closed, ListState, "{id} is not closed");
        target.check_can_execute(id, &self.desc.target)
    }
}

impl QueueScope {
    /// Checks that the list or graph `id`, which was recorded for `own`, can run here.
    pub fn check_can_execute(&self, id: Id, own: &Self) -> Result {
        id.check_context(own.context.handle(), self.context)?;
        let (device, actual) = (own.device, self.device);
        require!(
            device.contains(actual),
            Device,
            "{id} is for {device}, not for {actual}"
        );
        let (ordinal, actual) = (own.group.ordinal, self.group.ordinal);
        require!(
            ordinal == actual,
            Device,
            ZE_RESULT_ERROR_INVALID_COMMAND_LIST_TYPE,
            "{id} is for queue group {ordinal}, not {actual}"
        );
        Ok(())
    }
}
