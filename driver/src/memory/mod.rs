//! The memory that the driver knows, and the checks on a command's accesses to it.
//!
//! A *block* is one allocation of `zeMemAlloc*`, or memory opened from an IPC handle. A *region* is
//! any range of addresses with an owner: a block, a module's global, an import, a reservation or a
//! mapping.

pub mod access;
pub mod contents;
pub mod guard;
pub mod ipc;
mod pages;
pub mod region;
pub mod registry;
pub mod residency;
pub mod shadow;
pub mod virtual_memory;
