//! What a command keeps alive until the device has finished it: its command data.

use std::any::Any;
use std::sync::Arc;

use smallvec::SmallVec;
use zepi_handles::Ref;

use crate::event::Opener;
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
    /// Memory that was freed while the command was unfinished, or that it uses as scratch.
    Block(#[allow(dead_code, reason = "held for its drop")] Arc<Block>),
    Gate(#[allow(dead_code, reason = "held for its drop")] Opener),
    Other(#[allow(dead_code, reason = "held for its drop")] Box<dyn Any + Send + Sync>),
}

/// Room for any usual command without allocating.
pub(crate) type Holds = SmallVec<[Hold; 32]>;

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
            Self::Block(_) | Self::Gate(_) | Self::Other(_) => false,
        }
    }

    /// Whether letting go of this gives memory back.
    pub fn is_released_memory(&self) -> bool {
        match self {
            Self::Block(_) => true,
            Self::Memory(memory) => memory.callers() == 0,
            _ => false,
        }
    }
}
