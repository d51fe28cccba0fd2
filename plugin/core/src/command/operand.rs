//! The source or destination of a copy or fill, and the check of its bounds.

use std::ffi::CStr;
use std::sync::Arc;

use zepi_handles::Ref;
use zepi_loader::{Address, MemoryKind};

use super::data::Resource;
use super::encoder::Encoder;
use crate::context::Context;
use crate::device::Device;
use crate::error::Result;
use crate::memory::pitch::{offset_of, overflow, resolve_pitch, span};
use crate::memory::{Access, Memory};
use crate::pool::memory::Block;
use crate::program::Program;

#[derive(Clone, Copy)]
pub enum Operand<'a> {
    /// USM, or plain host memory.
    Pointer(Address),
    Buffer(&'a Ref<Memory>),
    /// A device global, by its program and name. Each device has its own instance.
    Global(&'a Ref<Program>, &'a CStr),
    Staging(Staging<'a>),
}

/// Host memory that zepi has allocated for a transfer. The command retains it.
#[derive(Clone, Copy)]
pub struct Staging<'a>(pub(crate) &'a Arc<Block>);

/// The type of memory that an operand is in.
pub(crate) enum MemoryType<'a> {
    Host,
    Shared,
    /// Memory of that device. `None` means the device that runs the command.
    Device(Option<&'a Ref<Device>>),
}

impl Operand<'_> {
    pub(crate) fn memory_type<'c>(&self, context: &'c Context) -> Result<MemoryType<'c>> {
        Ok(match self {
            Self::Buffer(_) | Self::Global(..) => MemoryType::Device(None),
            Self::Staging(_) => MemoryType::Host,
            Self::Pointer(address) => match context.locate(*address)? {
                Some(found) if found.kind == MemoryKind::Device => {
                    MemoryType::Device(context.owner_of(&found))
                }
                Some(found) if found.kind == MemoryKind::Shared => MemoryType::Shared,
                _ => MemoryType::Host,
            },
        })
    }
}

#[derive(Clone, Copy)]
pub struct Region<'a> {
    pub(crate) operand: Operand<'a>,
    pub(crate) offset: usize,
    /// The row pitch and the slice pitch, in bytes.
    pub(crate) pitch: [usize; 2],
}

impl<'a> Region<'a> {
    /// Creates a region of one row that starts at the byte `offset`.
    pub fn linear(operand: Operand<'a>, offset: usize) -> Self {
        Self {
            operand,
            offset,
            pitch: [0; 2],
        }
    }

    /// A pitch of zero means tightly packed.
    pub fn rectangle(
        operand: Operand<'a>,
        origin: [usize; 3],
        pitch: [usize; 2],
        extent: [usize; 3],
    ) -> Result<Self> {
        let pitch = resolve_pitch(pitch, extent)?;
        Ok(Self {
            operand,
            offset: offset_of(origin, pitch)?,
            pitch,
        })
    }

    pub(super) fn rows((start, pitch): (Address, usize), extent: [usize; 3]) -> Result<Self> {
        ensure!(
            pitch >= extent[0],
            InvalidSize,
            "a pitch of {pitch} is less than the width, {}",
            extent[0]
        );
        Self::rectangle(Operand::Pointer(start), [0; 3], [pitch, 0], extent)
    }

    /// Checks the bounds, retains the operand in `encoder`, and returns the address of the region's
    /// first byte.
    pub(super) fn resolve(
        &self,
        encoder: &mut Encoder,
        extent: [usize; 3],
        access: Access,
    ) -> Result<Address> {
        let end = span(extent, self.pitch)?
            .checked_add(self.offset)
            .ok_or_else(overflow)?;
        let base = match self.operand {
            Operand::Pointer(address) => address,
            Operand::Buffer(buffer) => {
                let size = buffer.buffer_size()?;
                ensure!(
                    end <= size,
                    InvalidSize,
                    "bytes {}..{end} are past the end of a buffer of {size}",
                    self.offset
                );
                encoder.use_memory(buffer.clone(), access)?;
                Memory::address_on(buffer, encoder.device)?
            }
            Operand::Global(program, name) => {
                Context::check_same(encoder.context, program.context(), "program")?;
                let (address, size) = program.global(encoder.device, name)?;
                ensure!(
                    end <= size,
                    InvalidValue,
                    "bytes {}..{end} are past the end of {name:?}, which has {size}",
                    self.offset
                );
                encoder.retain(Resource::Program(program.clone()));
                address
            }
            Operand::Staging(Staging(block)) => {
                encoder.retain(Resource::Shared(block.clone()));
                block.address()
            }
        };
        Ok(base.plus(self.offset))
    }
}
