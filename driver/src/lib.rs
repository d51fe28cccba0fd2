//! A strict Level Zero driver for machines with no Intel GPU.
//!
//! | Module | Job |
//! |---|---|
//! | `api` | The C entry points, and the checks on their arguments |
//! | `object` | Devices, lists, events, memory, modules and kernels |
//! | `schedule` | Decides when each command runs, and tells waiters |
//! | `engine` | Runs commands |
//! | `handle` | Finds objects, and keeps those in use from being destroyed |
//! | `check` | Reports broken rules, and guards memory |
//! | `profile` | Imitates an Intel GPU and its driver |
//! | `control` | Lets tests pause, watch and break the driver |
//! | `fault` | Failures on request |
//!
//! Lock order: a list, a kernel, a module's linkage, the mapped pages, the IPC offers, the deferred
//! frees, a block's backing, a ring, the scheduler. Every other lock is a leaf.

mod api;
mod check;
mod config;
mod control;
mod engine;
mod error;
mod fault;
mod handle;
mod object;
mod profile;
mod schedule;
