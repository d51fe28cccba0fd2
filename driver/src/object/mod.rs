//! The driver's objects, and the rules on their lifetimes.

pub mod binary;
pub mod context;
pub mod driver;
pub mod event;
pub mod image;
pub mod kernel;
pub mod list;
pub mod memory;
pub mod module;
mod pages;
pub mod queue;

use crate::handle::Kind;

/// How many objects live, for each kind that the application creates and destroys.
pub fn census() -> [(Kind, usize); 12] {
    [
        context::CONTEXTS.census(),
        queue::QUEUES.census(),
        list::LISTS.census(),
        event::FENCES.census(),
        event::POOLS.census(),
        event::EVENTS.census(),
        module::MODULES.census(),
        module::LOGS.census(),
        kernel::KERNELS.census(),
        memory::BLOCKS.census(),
        image::IMAGES.census(),
        image::SAMPLERS.census(),
    ]
}
