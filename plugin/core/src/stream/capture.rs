//! Captures a stream's operations into a graph.

use zepi_loader::{Dependencies, Graph, Op};

use super::{EngineType, Stream};
use crate::error::Result;

impl Stream {
    pub fn is_capturing(&self) -> bool {
        self.engine == EngineType::None
    }

    /// The caller keeps `graph` until it has called [`Self::end_capture`].
    pub fn begin_capture(&mut self, graph: &mut Graph) -> Result<()> {
        // No marker can be appended during the capture, so the work so far needs an event now.
        self.last_event_of_all()?;
        self.flush()?;
        // SAFETY: the queue's `Capture` retains the graph.
        unsafe { graph.begin_capture(self.list.immediate()) }?;
        self.engine = EngineType::None;
        Ok(())
    }

    /// The caller moves the data of the command into the graph, also if this fails.
    pub fn capture(&mut self, ops: &[Op]) -> Result<()> {
        // SAFETY: the operations run only through an instance of the graph, which retains that.
        unsafe { self.list.append(ops, Dependencies::default(), false) }
    }

    pub fn end_capture(&mut self, graph: &mut Graph) -> Result<()> {
        graph.end_capture(self.list.immediate())?;
        self.engine = EngineType::Compute;
        Ok(())
    }
}
