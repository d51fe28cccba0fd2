//! Writes a trace in the JSON form of the Trace Event Format, which Perfetto opens.
//!
//! Each process has one [`Recorder`], and all of them add to one [`TraceFile`].

mod file;
mod names;
mod recorder;
mod shared_file;
mod system;

pub use file::{TraceFile, TraceInUse};
pub use names::Name;
pub use recorder::{FlowId, Recorder, Row, Work, recorder, start};
pub use shared_file::{FileLock, SharedFile};
pub use system::now;
pub use system::spawn_without_signals;

/// The variable that names the file.
pub const VARIABLE: &str = "ZEPI_TRACE";

/// The switch that leaves calls out.
pub const DEVICE_ONLY: &str = "ZEPI_TRACE_DEVICE_ONLY";

/// The categories of events.
pub mod category {
    /// A call of an entry point.
    pub const HOST: &str = "host";
    /// A command, timed by its device.
    pub const DEVICE: &str = "device";
    /// A run of a graph, whose commands lie inside it.
    pub const GRAPH: &str = "graph";
    /// A command that its device did not time.
    pub const UNTIMED: &str = "untimed";
    /// A flow event, which links a call to the command that it submitted.
    pub const SUBMISSION: &str = "submission";
    /// A counter of bytes.
    pub const MEMORY: &str = "memory";
}
