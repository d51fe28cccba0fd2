//! Drives a plugin through its C ABI, over this project's driver.
//!
//! The plugin and the driver read their variables once and keep process-wide state, so [`run`]
//! gives each test body a process of its own. There the plugin is global, and handles are plain
//! values with methods. Only [`pi`] calls PI, so a second front end can serve the same bodies.
//!
//! Misuse is part of what is tested, so the rig lets a body pass stale handles and wrong ranges.
//! What a mistake can damage is that one process.

pub mod driver;
pub mod heap;
pub mod kernels;
pub mod pi;
pub mod tour;
pub mod ze;

mod command;
mod process;
mod ptr;
mod setup;
mod stage;
mod threads;

pub use command::{Command, Global, Grid, Pitched, Place, Rect, Side, Texels};
pub use pi::{
    Context, Device, Event, Graph, ImageShape, Kernel, Mem, Object, Ownership, Platform, Program,
    Query, Queue, Sampler, Usm,
};
pub use process::{
    Outcome, Report, at_exit, at_unload, entry_points_used_by, exit_now, fork_and_exit, refused,
    run,
};
pub use ptr::Ptr;
pub use setup::{Setup, cpu, null, scale};
pub use stage::{Rig, Stage};
pub use threads::{blocked, eventually};
