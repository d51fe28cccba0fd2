//! Moves the contents of memory objects to the device that is about to use them.
//!
//! Each move is a copy on an internal queue, and the command waits for its event. With several
//! devices, the context's `migration` lock is held from the decision to move until the command has
//! been submitted, so that no other command moves the object in between.

use std::sync::Arc;

use parking_lot::MutexGuard;
use zepi_handles::Ref;
use zepi_loader::Op;

use crate::command::data::{CommandData, Resource};
use crate::command::encoder::Operations;
use crate::device::Device;
use crate::error::{Result, report};
use crate::event::kind::CommandKind;
use crate::event::{Event, Waits};
use crate::memory::coherence::Initial;
use crate::memory::{Access, Memory};
use crate::pool::memory::Block;
use crate::queue::Queue;
use crate::queue::options::EnqueueArgs;
use crate::reused_vec::ReusedVec;
use crate::stream::EngineType;
use crate::trace::label::{Details, Label};
use crate::trace::{self};

/// The memory objects that a command is about to write, in a context with several devices.
pub(super) struct Migration<'a> {
    _lock: Option<MutexGuard<'a, ()>>,
    written: ReusedVec<Ref<Memory>>,
}

reused_vec_item!(Ref<Memory>);

/// Starts to move the command's memory objects to the queue's device, and adds those moves to the
/// command's waits.
#[inline(never)]
pub(super) fn begin<'a>(
    queue: &'a Queue,
    data: &CommandData,
    waits: &mut Waits,
) -> Result<Migration<'a>> {
    let context = queue.context();
    let lock = (context.root_devices().len() > 1).then(|| context.migration.lock());
    let mut written = ReusedVec::new();
    for (memory, access) in data
        .memory_objects()
        .filter(|it| !it.0.needs_no_migration())
    {
        waits.extend(migrate_to(memory, queue.device())?);
        if access == Access::Write && lock.is_some() {
            written.push(memory.clone());
        }
    }
    Ok(Migration {
        _lock: lock,
        written,
    })
}

impl Migration<'_> {
    /// Whether [`Self::end`] needs the command's event.
    pub fn needs_event(&self) -> bool {
        !self.written.is_empty()
    }

    /// Records that `device` will have the only valid copy once the command with `event` has run.
    pub fn end(self, device: &Device, event: Option<&Ref<Event>>) {
        for memory in self.written.iter() {
            memory.note_write(device, event);
        }
    }
}

/// Starts to move the contents to `device` if they are not there. Returns the event of a move into
/// the device's copy that may be unfinished.
fn migrate_to(memory: &Ref<Memory>, device: &Device) -> Result<Option<Ref<Event>>> {
    let memory = Memory::root_buffer(memory).0;
    memory.make_valid_on(device, |to, from, initial, waits| match (from, initial) {
        (Some(from), _) if memory.layout().is_err() && to.can_access_peer(from)? => {
            let direct = Initial::Borrowed(Memory::address_on(memory, from)?);
            copy(memory, to, Direction::ToDevice, &direct, waits)
        }
        (Some(from), _) => {
            let staging = Initial::Staged(staging_for(memory)?);
            let staged = copy(memory, from, Direction::FromDevice, &staging, waits)?;
            copy(
                memory,
                to,
                Direction::ToDevice,
                &staging,
                staged.into_iter().collect(),
            )
        }
        (None, Some(initial)) => copy(memory, to, Direction::ToDevice, initial, waits),
        (None, None) => Ok(None),
    })
}

fn staging_for(memory: &Memory) -> Result<Arc<Block>> {
    let existing = memory.migration_resources.lock().staging.upgrade();
    let block = existing.map_or_else(
        || memory.context().host_block(memory.size()).map(Arc::new),
        Ok,
    )?;
    memory.migration_resources.lock().staging = Arc::downgrade(&block);
    Ok(block)
}

/// Memory objects do not share a queue, so that one which waits for a writer delays no other.
fn queue_for(memory: &Memory, device: &Ref<Device>) -> Result<Ref<Queue>> {
    let known = memory
        .migration_resources
        .lock()
        .queues
        .get(&device.handle())
        .copied();
    let queue = (known.and_then(Ref::from_id))
        .map_or_else(|| Queue::internal(memory.context(), device), Ok)?;
    (memory.migration_resources.lock().queues).insert(device.handle(), queue.id());
    Ok(queue)
}

#[derive(Clone, Copy)]
enum Direction {
    ToDevice,
    FromDevice,
}

/// Copies the whole object between its storage on `device` and `other`.
fn copy(
    memory: &Ref<Memory>,
    device: &Ref<Device>,
    direction: Direction,
    other: &Initial,
    mut waits: Waits,
) -> Result<Option<Ref<Event>>> {
    let mut data = CommandData::default();
    (data.resources).push(Resource::Memory(memory.clone(), Access::Write));
    let other = match other {
        Initial::Borrowed(address) => *address,
        Initial::Staged(block) => {
            data.resources.push(Resource::Shared(block.clone()));
            block.address()
        }
    };
    let size = memory.size();
    let op = if let Ok(layout) = memory.layout() {
        let image = (Memory::image_on(memory, device)?.handle(), [0; 3]);
        let extent = layout.extent.map(|n| n as u32);
        match direction {
            Direction::ToDevice => Op::WriteImage {
                to: image,
                from: (other, None),
                extent,
            },
            Direction::FromDevice => Op::ReadImage {
                to: (other, None),
                from: image,
                extent,
            },
        }
    } else {
        let (to, from) = match (direction, Memory::address_on(memory, device)?) {
            (Direction::ToDevice, buffer) => (buffer, other),
            (Direction::FromDevice, buffer) => (other, buffer),
        };
        Op::Copy { to, from, size }
    };
    let name = match direction {
        Direction::ToDevice => "move buffer to device",
        Direction::FromDevice => "move buffer from device",
    };
    let queue = queue_for(memory, device)?;
    let traced =
        (queue.is_traced).then(|| trace::begin(Some(Label::new(name, Details::Bytes(size)))));
    let args = &mut EnqueueArgs::after(&mut waits, CommandKind::BufferCopy);
    let event = Queue::submit(
        &queue,
        Operations::new(&[op]),
        EngineType::Compute,
        args,
        &mut data,
    )?;
    if let Some((traced, event)) = traced.flatten().zip(event.as_ref()) {
        trace::follow(&queue, traced, event);
    }
    Ok(event)
}

impl Memory {
    /// Waits until `device` has the only valid copy.
    fn move_to(this: &Ref<Self>, device: &Device) -> Result<()> {
        if this.needs_no_migration() {
            return Ok(());
        }
        let lock = this.context().migration.lock();
        let moved = migrate_to(this, device)?;
        this.note_write(device, None);
        drop(lock);
        moved.iter().try_for_each(Event::wait)
    }

    /// Returns the address or image handle on `device`, or else on a device that has the contents.
    /// The caller may write through it.
    pub fn export(this: &Ref<Self>, device: Option<&Ref<Device>>) -> Result<usize> {
        let device = device.unwrap_or_else(|| this.device_with_contents());
        let native = Self::mark_exported(this, device)?;
        Self::move_to(this, device).map(|()| native)
    }

    /// A borrowed allocation goes back to its owner with the latest contents, and with no work on it.
    pub fn on_last_release(this: &Ref<Self>) {
        let owner = this.device_of_borrowed_storage();
        if let Some(device) = owner {
            report(Self::move_to(this, device));
        }
        this.context().on_last_release_of(this, owner.is_some());
    }
}
