//! Launches a kernel that has run before as a CUDA graph of one node.
//!
//! To update that node and launch the graph takes CUDA about half as long as `cuLaunchKernel` does,
//! and about as long if the grid has changed. But creating the graph takes as long as thirty
//! launches, and it occupies about 120 KB of the GPU's memory.

use std::ptr::from_ref;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;
use smallvec::SmallVec;

use super::api::{Failed, Handle, cu};
use super::gpu::Gpu;
use super::kernel_call::KernelCall;
use super::kernel_graph::{Executable, KernelGraph};

/// A kernel has graphs for at most this many streams.
const MAX_STREAMS: usize = 4;
const MAX_GRAPHS: usize = 512;
/// A kernel needs one more launch to get a graph for each so many that exist. That keeps room for
/// the kernels that run most often.
const GRAPHS_PER_LAUNCH: usize = 16;

/// How many graphs exist, of all kernels.
static GRAPHS: AtomicUsize = AtomicUsize::new(0);

struct OneNode {
    executable: Executable,
    /// CUDA needs the graph that an executable came from in order to update it.
    graph: KernelGraph,
}

impl OneNode {
    /// # Safety
    /// As for [`KernelCall::enqueue`].
    unsafe fn of(gpu: &'static Gpu, call: &KernelCall) -> Result<Self, Failed> {
        let mut graph = KernelGraph::new(gpu)?;
        // SAFETY: as the caller promises.
        unsafe { graph.push(call) }?;
        let executable = graph.instantiate()?;
        GRAPHS.fetch_add(1, Relaxed);
        Ok(Self { executable, graph })
    }

    /// # Safety
    /// As for [`KernelCall::enqueue`].
    unsafe fn launch(&self, call: &KernelCall, stream: Handle) -> Result<(), Failed> {
        let (executable, node) = (self.executable.handle, self.graph.last_node);
        let call = from_ref(call).cast();
        // SAFETY: as the caller promises. An update leaves the launches before it as they were.
        unsafe {
            cu!(cuGraphExecKernelNodeSetParams(executable, node, call))?;
            self.executable.launch(stream)
        }
    }
}

impl Drop for OneNode {
    fn drop(&mut self) {
        GRAPHS.fetch_sub(1, Relaxed);
    }
}

/// Streams share no graph, because CUDA runs the launches of one graph one after another.
struct Entry {
    stream: Handle,
    function: Handle,
    plain_launches: usize,
    graph: Option<OneNode>,
}

impl Entry {
    fn is_graph_due(&self) -> bool {
        let limit = MAX_GRAPHS.min(self.plain_launches * GRAPHS_PER_LAUNCH);
        self.graph.is_none() && GRAPHS.load(Relaxed) < limit
    }
}

/// The graphs of one kernel. They must be dropped before its module is unloaded.
#[derive(Default)]
pub struct Relauncher(Mutex<SmallVec<[Entry; 1]>>);

impl Relauncher {
    /// # Safety
    /// As for [`KernelCall::enqueue`].
    pub unsafe fn enqueue(
        &self,
        gpu: &'static Gpu,
        call: &KernelCall,
        stream: Handle,
    ) -> Result<(), Failed> {
        let (mut entries, function) = (self.0.lock(), call.function);
        let is_same = |it: &&mut Entry| (it.stream, it.function) == (stream, function);
        // SAFETY: as the caller promises.
        unsafe {
            if let Some(entry) = entries.iter_mut().find(is_same) {
                if entry.is_graph_due() {
                    // If there is no memory for a graph, a plain launch may still succeed.
                    entry.graph = OneNode::of(gpu, call).ok();
                }
                match &entry.graph {
                    Some(graph) => return graph.launch(call, stream),
                    None => entry.plain_launches += 1,
                }
            } else if entries.len() < MAX_STREAMS {
                entries.push(Entry {
                    stream,
                    function,
                    plain_launches: 1,
                    graph: None,
                });
            }
            drop(entries);
            call.enqueue(stream)
        }
    }
}
