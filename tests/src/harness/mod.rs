//! The harness that tests the PI plugin and the UR adapter through their C ABIs, on zepi's driver.
//!
//! The plugin and the driver read their variables once and keep process-wide state, so [`run`]
//! gives each test body a process of its own. There the plugin is global, and handles are plain
//! values with methods. Only the module [`abi`] names entry points, so the same body runs on each
//! [`Abi`].
//!
//! Tests of invalid calls need to pass stale handles and wrong ranges, so the methods are not
//! marked `unsafe` and check nothing. A mistake can damage only that test's process.

pub mod abi;
pub mod coverage;
pub mod driver;
pub mod heap;
pub mod kernels;
pub mod ze;

mod abi_kind;
mod command;
mod fixture;
mod process;
mod ptr;
mod setup;
mod threads;

pub use abi::constants::*;
pub use abi::{
    Adapter, Code, Context, Device, Event, Graph, ImageShape, Kernel, Mem, Object, Ownership,
    Physical, Platform, Pool, Program, Query, Queue, Sampler, Usm,
};
pub use abi_kind::{Abi, current_abi};
pub use command::{BufferOffset, Command, Global, NdRange, Pitched, Rect, RectOperand, Texels};
pub use fixture::{Fixture, Harness};
pub use process::{
    Outcome, Report, at_exit, at_unload, entry_points_used_by, exit_now, fork_and_exit, refused,
    run, run_each, run_on, run_part,
};
pub use ptr::Ptr;
pub use setup::{Setup, cpu, intel, null, scale};
pub use threads::{blocked, eventually};
