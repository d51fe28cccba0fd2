//! Tracks which devices have a valid copy of a memory object. `enqueue/migration.rs` copies the
//! contents between them.
//!
//! Invariant: a copy that is marked valid has the latest contents once its `migration_event` and
//! all the `writers` have completed.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};

use zepi_handles::{ObjectId, Ref};
use zepi_loader::Address;

use crate::error::Result;
use crate::event::{Event, Origin, Waits};
use crate::pool::memory::Block;

/// The source from which a device's copy is filled. `Borrowed` is the caller's host memory or
/// another device's copy, and `Staged` is host memory that zepi has allocated.
#[derive(Clone)]
pub(crate) enum Initial {
    Borrowed(Address),
    Staged(Arc<Block>),
}

/// What the migrations of one memory object have in common. Each waits for the one before it, so
/// they can share these. None is kept alive once the migrations have completed.
#[derive(Default)]
pub(crate) struct MigrationResources {
    /// The internal queue for each device, by the device's handle.
    pub queues: BTreeMap<usize, ObjectId>,
    pub staging: Weak<Block>,
}

pub(super) struct Coherence {
    /// One for each root device of the context.
    copies: Vec<DeviceCopy>,
    /// The contents that the object was created with, until some device has them.
    initial: Option<Initial>,
    /// Unfinished commands that write the valid copy.
    writers: Vec<Ref<Event>>,
}

#[derive(Clone, Default)]
struct DeviceCopy {
    is_valid: bool,
    /// The event of the latest migration to this copy.
    migration_event: Option<Ref<Event>>,
}

impl Coherence {
    pub fn new(devices: usize, initial: Option<Initial>) -> Self {
        Self {
            copies: vec![DeviceCopy::default(); devices],
            initial,
            writers: Vec::new(),
        }
    }

    /// The index of a device that has a valid copy.
    pub fn first_valid(&self) -> Option<usize> {
        self.copies.iter().position(|copy| copy.is_valid)
    }

    /// Makes the copy of the device with `index` valid. If it is not, this calls `migrate` with the
    /// index of a valid copy, the initial contents, and the events to wait for. Returns the event
    /// of the latest migration to the copy, unless that is known to have completed.
    pub fn make_valid(
        &mut self,
        index: usize,
        migrate: impl FnOnce(Option<usize>, Option<&Initial>, Waits) -> Result<Option<Ref<Event>>>,
    ) -> Result<Option<Ref<Event>>> {
        if !self.copies[index].is_valid {
            let moves = self.copies.iter().flat_map(|copy| &copy.migration_event);
            let waits = self.writers.iter().chain(moves);
            // A command that was never appended has written nothing, and has reported its error.
            let waits = waits.filter(|event| Event::resolve(event).is_ok()).cloned();
            self.copies[index] = DeviceCopy {
                migration_event: migrate(
                    self.first_valid(),
                    self.initial.as_ref(),
                    waits.collect(),
                )?,
                is_valid: true,
            };
            self.initial = None;
            // Later migrations wait for this one, and so for these.
            self.writers.clear();
        }
        let event = &mut self.copies[index].migration_event;
        event.take_if(|event| event.has_retired());
        Ok(event.clone())
    }

    /// Makes the copy of the device with `index` the only valid one. `writer` is the event of the
    /// writing command, or `None` if the caller may write through a native handle.
    pub fn note_write(&mut self, index: usize, writer: Option<&Ref<Event>>) {
        for (other, copy) in self.copies.iter_mut().enumerate() {
            copy.is_valid = other == index;
        }
        // A stream runs in order, so only its latest writer needs to be remembered.
        let stream = |event: &Ref<Event>| match &event.origin {
            Origin::Command(command) => Some(command.stream().id),
            _ => None,
        };
        let latest = writer.and_then(stream);
        (self.writers).pop_if(|it| latest.is_some() && stream(it) == latest);
        if self.writers.len() == self.writers.capacity() {
            self.writers.retain(|it| !it.has_retired());
            self.writers.reserve(self.writers.len());
        }
        self.writers.extend(writer.cloned());
    }
}
