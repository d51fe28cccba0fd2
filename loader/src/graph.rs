//! Graphs of the record and replay extension, which capture what is appended to an immediate list.

use std::ffi::CStr;
use std::ptr;
use std::sync::Arc;

use level_zero_sys::*;

use crate::api::Loader;
use crate::context::Context;
use crate::error::{Error, Result};
use crate::list::CommandList;
use crate::owned::{GraphHandle, report};

struct RawGraph {
    handle: usize,
    _context: Context,
}

/// The methods take `&mut self`, since Level Zero does not lock a graph.
pub struct Graph(Arc<RawGraph>);

/// It retains the graph that it was instantiated from.
pub struct ExecutableGraph {
    handle: usize,
    _source: Arc<RawGraph>,
}

impl RawGraph {
    fn raw(&self) -> ze_graph_handle_t {
        self.handle as _
    }
}

const NO_CHAIN: *const std::ffi::c_void = ptr::null();

/// Reads the result of a function that answers a question. Intel's driver 26.27 still answers with
/// the values of its experimental extension (`zex_graph.h`).
fn answer(result: Error) -> Result<bool> {
    match result.result() {
        ZE_RESULT_QUERY_TRUE | _ze_result_t(0x7fff_0000) => Ok(true),
        ZE_RESULT_QUERY_FALSE | _ze_result_t(0x7fff_0001) => Ok(false),
        _ => Err(result),
    }
}

impl Graph {
    /// Whether the Level Zero loader is recent enough to have the functions.
    pub fn is_known_to_loader() -> bool {
        Loader::usable().is_some_and(|loader| loader.api.zeGraphCreateExt.is_some())
    }

    pub fn new(context: &Context) -> Result<Self> {
        let mut handle = ptr::null_mut();
        let (raw, out) = (context.raw(), &raw mut handle);
        // SAFETY: the output is live.
        unsafe { call!(zeGraphCreateExt(raw, NO_CHAIN, out)) }?;
        let (handle, _context) = (handle as usize, context.clone());
        Ok(Self(Arc::new(RawGraph { handle, _context })))
    }

    pub fn native(&self) -> usize {
        self.0.handle
    }

    /// From now on, what is appended to the immediate `list` goes into this graph and does not run.
    ///
    /// # Safety
    /// The graph stays alive until [`Self::end_capture`].
    pub unsafe fn begin_capture(&mut self, list: &mut CommandList) -> Result<()> {
        let (list, graph) = (list.handle().raw(), self.0.raw());
        // SAFETY: no other thread uses the list or the graph.
        unsafe { call!(zeCommandListBeginCaptureIntoGraphExt(list, graph, NO_CHAIN)) }
    }

    pub fn end_capture(&mut self, list: &mut CommandList) -> Result<()> {
        let mut same = ptr::null_mut();
        let (list, out) = (list.handle().raw(), &raw mut same);
        // SAFETY: no other thread uses the list or the graph, and the output is live.
        unsafe { call!(zeCommandListEndGraphCaptureExt(list, NO_CHAIN, out)) }
    }

    pub fn is_empty(&mut self) -> Result<bool> {
        let graph = self.0.raw();
        // SAFETY: no other thread uses the graph.
        unsafe { call!(zeGraphIsEmptyExt(graph)) }.map_or_else(answer, |()| Ok(true))
    }

    /// Writes the graph to a file, in Graphviz's format.
    pub fn dump(&mut self, path: &CStr) -> Result<()> {
        let (graph, path) = (self.0.raw(), path.as_ptr());
        // SAFETY: no other thread uses the graph, and the path is a C string.
        unsafe { call!(zeGraphDumpContentsExt(graph, path, NO_CHAIN)) }
    }

    /// # Safety
    /// All that the captured operations name is alive.
    pub unsafe fn instantiate(&mut self) -> Result<ExecutableGraph> {
        let mut handle = ptr::null_mut();
        let (graph, out) = (self.0.raw(), &raw mut handle);
        // SAFETY: the caller's promise, and the output is live.
        unsafe { call!(zeGraphInstantiateExt(graph, NO_CHAIN, out)) }?;
        let (handle, _source) = (handle as usize, self.0.clone());
        Ok(ExecutableGraph { handle, _source })
    }
}

impl Drop for RawGraph {
    fn drop(&mut self) {
        // SAFETY: the handle is ours, and this is its last use.
        report(unsafe { call!(zeGraphDestroyExt(self.raw())) });
    }
}

impl ExecutableGraph {
    pub fn native(&self) -> usize {
        self.handle
    }

    pub fn handle(&self) -> GraphHandle {
        GraphHandle::new(self.handle as _)
    }
}

impl Drop for ExecutableGraph {
    fn drop(&mut self) {
        let graph = self.handle().raw();
        // SAFETY: the handle is ours, and this is its last use.
        report(unsafe { call!(zeExecutableGraphDestroyExt(graph)) });
    }
}
