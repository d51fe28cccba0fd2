//! What every front end needs at the C boundary: argument conversion, handles, replies to
//! queries, the panic guard, the last error, and the log.

mod args;
mod contents;
mod devices;
mod enqueue;
mod guard;
mod handles;
mod log;
mod reply;
mod values;

pub use args::{Arg, Array, Bytes, In, Out, Pairs, Source, Target, Triple};
pub use contents::{device_binaries, host_data, pixels};
pub use devices::{import_device, partition_device, read_clocks, release_device, retain_device};
pub use enqueue::{Enqueue, Record, wait_for};
pub use guard::{FrontEnd, guard, last_error, refuse};
pub use handles::{Exposes, Handle, HandleType, release, retain};
pub use log::{logged, may_log, set_listener_level, set_log_listener};
pub use reply::{Answered, Listing, Reply};
pub use tracing::Level as LogLevel;
pub use values::{Foreign, lookup, native, reverse_lookup, translate, unknown};
