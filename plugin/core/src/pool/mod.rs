//! What a context keeps for its queues and its USM: memory, and idle Level Zero objects for reuse.
//!
//! These modules know only the loader's objects and devices, and nothing of contexts or queues.

pub(crate) mod activity;
pub(crate) mod address_space;
pub(crate) mod deferred_free;
pub(crate) mod events;
pub(crate) mod free_generation;
pub(crate) mod heap;
pub(crate) mod ipc_handles;
pub(crate) mod lists;
pub(crate) mod memory;
mod ranges;
pub(crate) mod slab;
mod slabs;
pub(crate) mod stats;
