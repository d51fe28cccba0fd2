//! The driver's objects, and the rules on their lifetimes.

pub mod binary;
mod builder;
pub mod context;
pub mod deferred;
pub mod driver;
pub mod event;
pub mod image;
pub mod ipc;
pub mod kernel;
pub mod list;
pub mod memory;
pub mod module;
mod pages;
pub mod queue;
mod settings;
pub mod virtual_memory;

use crate::handle::{Boxed, Id, Kind, Table};

/// The live objects that were created in a context, other than its memory.
pub fn children_of(context: Id) -> Vec<Id> {
    fn boxed<T: Send + Sync>(
        table: &'static Table<Boxed<T>>,
        context_of: fn(&T) -> Id,
    ) -> impl Iterator<Item = (Id, Id)> {
        table
            .live()
            .filter_map(move |it| Some((it.id, context_of(&*it.get(it.id).ok()?))))
    }
    let lists = list::LISTS
        .live()
        .filter_map(|it| Some((it.id, it.setup().ok()?.target.context)));
    boxed(&module::MODULES, |it| it.context)
        .chain(boxed(&queue::QUEUES, |it| it.target.context))
        .chain(boxed(&event::POOLS, |it| it.context))
        .chain(boxed(&image::IMAGES, |it| it.placed.context))
        .chain(boxed(&image::SAMPLERS, |it| it.0.context))
        .chain(lists)
        .filter_map(|(child, parent)| (parent == context).then_some(child))
        .collect()
}

/// How many objects live, for each kind that the application creates and destroys.
pub fn census() -> [(Kind, usize); 16] {
    deferred::collect();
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
        virtual_memory::PHYSICALS.census(),
        virtual_memory::RESERVATIONS.census(),
        virtual_memory::MAPPINGS.census(),
        ipc::HANDLES.census(),
    ]
}
