//! What every front end needs at the C boundary: argument conversion, handles, replies to
//! queries, the panic guard, the last error, and the log.

mod args;
mod guard;
mod handles;
mod log;
mod reply;

pub use args::{Arg, Array, Bytes, In, Out, Pairs, Source, Target, Triple};
pub use guard::{FrontEnd, guard, last_error};
pub use handles::{Exposes, Handle, HandleType, release, retain};
pub use log::{logged, may_log};
pub use reply::{Answered, Listing, Reply};
