//! Graphs, which capture what is appended to an immediate list, and their executable instances.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;

use parking_lot::{Mutex, RwLock};

use crate::diagnostic::error::{Result, require};
use crate::driver::QueueScope;
use crate::handle::id::Id;
use crate::handle::table::{Boxed, Shared, table};
use crate::scheduler::command::Command;
use crate::scheduler::lifetime;
use crate::scheduler::replay::Replay;

table!(GRAPHS: Boxed<Graph>, Graph, _ze_graph_handle_t);
table!(EXECUTABLE_GRAPHS: Boxed<ExecutableGraph>, ExecutableGraph, _ze_executable_graph_handle_t);

#[derive(Clone, Copy)]
pub enum Phase {
    New,
    Capturing,
    /// It can run where the list that it was captured from does.
    Captured(QueueScope),
}

pub struct Graph {
    pub context: Id,
    pub phase: Mutex<Phase>,
    pub commands: RwLock<Vec<Command>>,
    instances: AtomicUsize,
}

pub struct ExecutableGraph {
    pub source: Shared<Graph>,
    pub target: QueueScope,
    pub replay: Replay,
}

impl Graph {
    pub fn create(context: Id) -> Result<Shared<Self>> {
        let id = GRAPHS.add(Self {
            context,
            phase: Mutex::new(Phase::New),
            commands: RwLock::default(),
            instances: 0.into(),
        })?;
        GRAPHS.share(id.handle())
    }
}

impl Shared<Graph> {
    pub fn instantiate(&self, target: QueueScope) -> Result<Id> {
        let commands = self.commands.read();
        (commands.iter().flat_map(Command::objects)).try_for_each(Id::check_live)?;
        let source = self.clone();
        let id = EXECUTABLE_GRAPHS.add(ExecutableGraph {
            source,
            target,
            replay: Replay::default(),
        })?;
        self.instances.fetch_add(1, SeqCst);
        Ok(id)
    }

    pub fn destroy(&self) -> Result {
        let (id, count) = (self.id, self.instances.load(SeqCst));
        require!(
            count == 0,
            LiveChildren,
            "{id} still has {count} executable graph(s)"
        );
        require!(
            !matches!(*self.phase.lock(), Phase::Capturing),
            InUse,
            "{id} is still being captured"
        );
        lifetime::destroy_boxed(&GRAPHS, id)
    }
}

impl Shared<ExecutableGraph> {
    pub fn destroy(&self) -> Result {
        lifetime::destroy_boxed(&EXECUTABLE_GRAPHS, self.id)?;
        self.source.instances.fetch_sub(1, SeqCst);
        Ok(())
    }
}
