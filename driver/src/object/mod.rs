//! The objects that the application creates in a context, and the rules on their lifetimes.

pub mod binary;
pub mod builder;
pub mod context;
pub mod event;
pub mod graph;
pub mod image;
pub mod kernel;
pub mod kernel_properties;
pub mod kernel_state;
pub mod list;
pub mod module;
pub mod queue;

use crate::diagnostic::kind::ObjectKind;
use crate::handle::id::Id;
use crate::handle::table::{Boxed, Table};
use crate::memory::{ipc, registry, virtual_memory};

/// The live objects that were created in a context, other than its memory.
pub fn children_of(context: Id) -> Vec<Id> {
    fn boxed<T>(
        table: &'static Table<Boxed<T>>,
        context_of: fn(&T) -> Id,
    ) -> impl Iterator<Item = (Id, Id)> {
        (table.live()).filter_map(move |it| Some((it.id, context_of(it.lock().as_ref()?))))
    }
    let lists = list::LISTS
        .live()
        .filter_map(|it| Some((it.id, it.desc().ok()?.target.context)));
    boxed(&module::MODULES, |it| it.context)
        .chain(boxed(&queue::QUEUES, |it| it.target.context))
        .chain(boxed(&event::POOLS, |it| it.context))
        .chain(boxed(&image::IMAGES, |it| it.storage.context))
        .chain(boxed(&image::SAMPLERS, |it| it.0.context))
        .chain(boxed(&graph::GRAPHS, |it| it.context))
        .chain(lists)
        .filter_map(|(child, parent)| (parent == context).then_some(child))
        .collect()
}

/// How many objects live, for each kind that the application creates and destroys.
pub fn live_counts() -> [(ObjectKind, usize); 18] {
    [
        context::CONTEXTS.live_count(),
        queue::QUEUES.live_count(),
        list::LISTS.live_count(),
        event::FENCES.live_count(),
        event::POOLS.live_count(),
        event::EVENTS.live_count(),
        module::MODULES.live_count(),
        module::LOGS.live_count(),
        kernel::KERNELS.live_count(),
        registry::BLOCKS.live_count(),
        image::IMAGES.live_count(),
        image::SAMPLERS.live_count(),
        virtual_memory::PHYSICALS.live_count(),
        virtual_memory::RESERVATIONS.live_count(),
        virtual_memory::MAPPINGS.live_count(),
        ipc::HANDLES.live_count(),
        graph::GRAPHS.live_count(),
        graph::EXECUTABLE_GRAPHS.live_count(),
    ]
}
