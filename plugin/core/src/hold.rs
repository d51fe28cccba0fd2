//! What a command keeps alive until the device has finished it: its command data.

use std::sync::Arc;

use zepi_handles::Ref;

use crate::event::{Opener, Timing};
use crate::scratch::Scratch;
use crate::usm::Block;
use crate::{CommandBuffer, Event, Kernel, Memory, Program, Sampler};

pub(crate) enum Hold {
    Kernel(Ref<Kernel>),
    Program(Ref<Program>),
    Memory(Ref<Memory>),
    Sampler(Ref<Sampler>),
    CommandBuffer(Ref<CommandBuffer>),
    /// An event that the command waits on. An event owns no command data, so nothing chains.
    Event(Ref<Event>),
    /// Memory that was given up while the command was unfinished.
    Freed(Arc<Freed>),
    /// Memory that it uses as scratch.
    Block(#[allow(dead_code, reason = "held for its drop")] Arc<Block>),
    Gate(#[allow(dead_code, reason = "held for its drop")] Opener),
    /// The first signal of a command that failed part of the way.
    Timing(#[allow(dead_code, reason = "held for its drop")] Box<Option<Timing>>),
}

#[allow(dead_code, reason = "each is held for its drop")]
pub(crate) enum Freed {
    Block(Block),
    Mapping(zepi_loader::Mapping),
    Import(zepi_loader::IpcImport),
}

impl Drop for Freed {
    /// A block's slab sees to this itself.
    fn drop(&mut self) {
        if !matches!(self, Self::Block(_)) {
            crate::usm::forget_addresses();
        }
    }
}

pub(crate) type Holds = Scratch<Hold>;

impl Hold {
    /// Whether this may keep the object with that handle alive.
    pub fn keeps(&self, handle: usize) -> bool {
        match self {
            Self::Kernel(kernel) => {
                kernel.handle() == handle || kernel.program().handle() == handle
            }
            Self::Program(program) => program.handle() == handle,
            Self::Memory(memory) => {
                memory.handle() == handle || Memory::whole(memory).0.handle() == handle
            }
            Self::Sampler(sampler) => sampler.handle() == handle,
            Self::Event(event) => event.handle() == handle,
            Self::CommandBuffer(buffer) => buffer.handle() == handle || buffer.keeps(handle),
            Self::Freed(_) | Self::Block(_) | Self::Gate(_) | Self::Timing(_) => false,
        }
    }

    /// Whether letting go of this gives memory back.
    pub fn is_released_memory(&self) -> bool {
        match self {
            Self::Freed(_) | Self::Block(_) => true,
            Self::Memory(memory) => memory.callers() == 0,
            _ => false,
        }
    }
}
