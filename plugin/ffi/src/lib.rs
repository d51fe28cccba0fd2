//! What both front ends need at the C interface: the conversion of arguments, handles, the results
//! of queries, the panic guard, the last error, and the log.
//!
//! Invariant: a handle that is stale or not from zepi, a null that the interface forbids and a
//! short output buffer are errors, and no panic leaves an entry point.

mod args;
mod contents;
mod enqueue;
mod front_end;
mod guard;
mod handles;
mod info;
mod log;
mod values;

pub use args::{
    Arg, Array, Bytes, Callback, DstPtr, Flag, In, Out, Pairs, SrcPtr, ThreeArgs, Value,
};
pub use contents::{device_binaries, host_data, pixels};
pub use enqueue::{EventArgs, SyncPointArgs, wait_for};
pub use front_end::FrontEnd;
pub use guard::{guard, last_error};
pub use handles::{Handle, HandleOf, HandleType, release, retain};
pub use info::{HandleArrayOut, InfoWriter, Written};
pub use log::{logged, may_log, refuse, set_listener_level, set_log_listener};
pub use tracing::Level as LogLevel;
pub use values::{NativeHandle, lookup, native, reverse_lookup, translate, unknown, unknown_query};
