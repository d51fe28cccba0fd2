//! Graphs that the driver captures from a queue, and their executable instances.
//!
//! The driver does the capturing, so a graph also gets what a library appends to the queue's native
//! list. `queue/capture.rs` decides which commands are captured.
//!
//! Invariant: a graph retains all that its commands use. An executable graph retains its graph, and
//! each run retains the executable graph, so either may be destroyed while a run is unfinished.

use std::collections::BTreeMap;
use std::ffi::CStr;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use zepi_handles::{Ref, object};
use zepi_loader::Op;

use crate::command::data::{CommandData, Resource};
use crate::command::encoder::Encoder;
use crate::context::Context;
use crate::device::Device;
use crate::error::Result;
use crate::event::{Event, Waits};
use crate::memory::{Access, Memory};
use crate::pending_work::{Retained, Users};

pub struct Graph {
    pub(crate) raw: Mutex<zepi_loader::Graph>, // Dropped before what its commands use.
    pub(crate) contents: Mutex<Contents>,
    destruction_callbacks: Mutex<Vec<Box<dyn FnOnce() + Send>>>,
    number: u64,
    /// This is set when the capture begins. A graph is captured only once.
    pub(crate) device: OnceLock<Ref<Device>>,
    pub(crate) context: Ref<Context>,
}

object!(Graph, "graph");

#[derive(Default)]
pub(crate) struct Contents {
    pub commands: Vec<CommandData>,
    /// Events from outside the capture that its commands wait for. Each run waits for them.
    pub after: Vec<Ref<Event>>,
    pub is_capturing: bool,
}

impl Graph {
    pub fn new(context: Ref<Context>) -> Result<Ref<Self>> {
        static CREATED: AtomicU64 = AtomicU64::new(0);
        ensure!(
            context.devices().iter().any(|it| it.has_graphs()),
            Unsupported,
            "the driver cannot capture graphs"
        );
        Ok(Ref::new(Self {
            raw: Mutex::new(zepi_loader::Graph::new(&context.raw)?),
            contents: Mutex::default(),
            destruction_callbacks: Mutex::default(),
            number: CREATED.fetch_add(1, Relaxed) + 1,
            device: OnceLock::new(),
            context,
        }))
    }

    /// A later graph of the process has a higher number.
    pub fn number(&self) -> u64 {
        self.number
    }

    pub fn native(&self) -> usize {
        self.raw.lock().native()
    }

    pub fn is_empty(&self) -> Result<bool> {
        Ok(self.device.get().is_none() || self.raw.lock().is_empty()?)
    }

    pub fn dump(&self, path: &CStr) -> Result<()> {
        Ok(self.raw.lock().dump(path)?)
    }

    /// Has `callback` run once the graph was destroyed and its last run has completed.
    pub fn on_destroy(&self, callback: impl FnOnce() + Send + 'static) {
        self.destruction_callbacks.lock().push(Box::new(callback));
    }

    #[allow(unsafe_code)]
    pub fn instantiate(this: &Ref<Self>) -> Result<Ref<ExecutableGraph>> {
        let contents = this.contents.lock();
        ensure!(
            this.device.get().is_some() && !contents.is_capturing,
            InvalidArgument,
            "a graph can be instantiated only after its capture has ended"
        );
        let objects = (contents.commands.iter()).flat_map(CommandData::memory_objects);
        let memory_objects = BTreeMap::from_iter(objects.map(|(memory, access)| {
            let key = (memory.handle(), access == Access::Write);
            (key, (memory.clone(), access))
        }));
        drop(contents);
        // SAFETY: `contents` retains what the commands use, and the instance retains the graph.
        let raw = Context::retry_after_trim(|| Ok(unsafe { this.raw.lock().instantiate() }?))?;
        let graph = this.clone();
        Ok(Ref::new(ExecutableGraph {
            instance: Arc::new(Instance { raw, graph }),
            memory_objects: memory_objects.into_values().collect(),
            last_run: Mutex::new(None),
        }))
    }
}

impl Drop for Graph {
    fn drop(&mut self) {
        (self.destruction_callbacks.get_mut().drain(..)).for_each(|callback| callback());
    }
}

struct Instance {
    raw: zepi_loader::ExecutableGraph,
    graph: Ref<Graph>,
}

impl Retained for Instance {
    fn retains(&self, handle: usize) -> bool {
        let commands = &self.graph.contents.lock().commands;
        commands.iter().any(|it| it.is_among(Users::Of(handle)))
    }

    fn is_memory(&self) -> bool {
        false
    }
}

pub struct ExecutableGraph {
    instance: Arc<Instance>,
    memory_objects: Vec<(Ref<Memory>, Access)>,
    /// Runs of one executable graph must not overlap, so each waits for the previous one.
    pub(crate) last_run: Mutex<Option<Ref<Event>>>,
}

object!(ExecutableGraph, "executable graph");

impl ExecutableGraph {
    pub fn native(&self) -> usize {
        self.instance.raw.native()
    }

    /// Returns the operation that runs the graph once. This retains all that it needs in `encoder`.
    pub(crate) fn encode_run(&self, encoder: &mut Encoder, waits: &mut Waits) -> Result<Op> {
        let graph = &self.instance.graph;
        Context::check_same(encoder.context, &graph.context, "graph")?;
        ensure!(
            graph.device.get() == Some(encoder.device),
            InvalidDevice,
            "the graph was captured on another device"
        );
        for (memory, access) in &self.memory_objects {
            encoder.retain(Resource::Memory(memory.clone(), *access));
        }
        encoder.retain(Resource::Shared(self.instance.clone()));
        waits.extend(graph.contents.lock().after.iter().cloned());
        Ok(Op::ExecuteGraph(self.instance.raw.handle()))
    }

    pub fn on_last_release(this: &Ref<Self>) {
        if Arc::strong_count(&this.instance) > 1 {
            this.instance.graph.context.watch_new_commands(false);
        }
    }
}
