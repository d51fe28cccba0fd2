//! The memory that a copy or fill names.

use std::ffi::CStr;
use std::sync::Arc;

use zepi_handles::Ref;

use super::data::Resource;
use super::encoder::Encoder;
use crate::usm::Block;
use crate::{Access, Address, Context, Device, Memory, MemoryKind, Program, Result};

#[derive(Clone, Copy)]
pub enum Place<'a> {
    /// USM, or plain host memory.
    Pointer(Address),
    Buffer(&'a Ref<Memory>),
    /// A device global, by name. Each device has its own.
    Global(&'a Ref<Program>, &'a CStr),
    Staging(Staging<'a>),
}

/// Host memory of ours, which the command holds.
#[derive(Clone, Copy)]
pub struct Staging<'a>(pub(crate) &'a Arc<Block>);

/// Where a place's bytes are.
pub(crate) enum Side<'a> {
    Host,
    Shared,
    /// `None` stands for the device that runs the command.
    Device(Option<&'a Ref<Device>>),
}

impl Place<'_> {
    pub(crate) fn side<'c>(&self, context: &'c Context) -> Result<Side<'c>> {
        Ok(match self {
            Self::Buffer(_) | Self::Global(..) => Side::Device(None),
            Self::Staging(_) => Side::Host,
            Self::Pointer(address) => match context.locate(*address)? {
                Some(found) if found.kind == MemoryKind::Device => {
                    Side::Device(context.owner_of(&found))
                }
                Some(found) if found.kind == MemoryKind::Shared => Side::Shared,
                _ => Side::Host,
            },
        })
    }
}

#[derive(Clone, Copy)]
pub struct Region<'a> {
    pub(crate) place: Place<'a>,
    pub(crate) offset: usize,
    /// Bytes between rows, and between slices.
    pub(crate) pitch: [usize; 2],
}

fn overflow() -> crate::Error {
    error!(InvalidSize, "the region is larger than the address space")
}

pub(crate) fn volume([width, rows, slices]: [usize; 3]) -> Result<usize> {
    width
        .checked_mul(rows)
        .and_then(|area| area.checked_mul(slices))
        .ok_or_else(overflow)
}

/// The byte offset of a point.
fn offset_of([x, y, z]: [usize; 3], [row, slice]: [usize; 2]) -> Result<usize> {
    let sum = || {
        y.checked_mul(row)?
            .checked_add(z.checked_mul(slice)?)?
            .checked_add(x)
    };
    sum().ok_or_else(overflow)
}

/// Replaces zeros by the pitches of tight packing, and checks the others.
pub(crate) fn resolve_pitch(
    [row, slice]: [usize; 2],
    [width, rows, _]: [usize; 3],
) -> Result<[usize; 2]> {
    let row = if row == 0 { width } else { row };
    let tight = volume([row, rows, 1])?;
    let slice = if slice == 0 { tight } else { slice };
    ensure!(
        row >= width,
        InvalidSize,
        "a row pitch of {row} is less than the width, {width}"
    );
    ensure!(
        slice >= tight,
        InvalidSize,
        "a slice pitch of {slice} is less than its rows, {tight}"
    );
    Ok([row, slice])
}

/// Bytes from a region's first to just past its last.
pub(crate) fn span(extent: [usize; 3], pitch: [usize; 2]) -> Result<usize> {
    if extent.contains(&0) {
        Ok(0)
    } else {
        offset_of([extent[0], extent[1] - 1, extent[2] - 1], pitch)
    }
}

impl<'a> Region<'a> {
    /// For an extent of one row.
    pub fn linear(place: Place<'a>, offset: usize) -> Self {
        Self {
            place,
            offset,
            pitch: [0; 2],
        }
    }

    /// A pitch of zero means tightly packed.
    pub fn rectangle(
        place: Place<'a>,
        origin: [usize; 3],
        pitch: [usize; 2],
        extent: [usize; 3],
    ) -> Result<Self> {
        let pitch = resolve_pitch(pitch, extent)?;
        Ok(Self {
            place,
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
        Self::rectangle(Place::Pointer(start), [0; 3], [pitch, 0], extent)
    }

    /// Checks the bounds, enters the place in `encoder`, and gives the first byte.
    pub(super) fn resolve(
        &self,
        encoder: &mut Encoder,
        extent: [usize; 3],
        access: Access,
    ) -> Result<Address> {
        let end = span(extent, self.pitch)?
            .checked_add(self.offset)
            .ok_or_else(overflow)?;
        let base = match self.place {
            Place::Pointer(address) => address,
            Place::Buffer(buffer) => {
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
            Place::Global(program, name) => {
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
            Place::Staging(Staging(block)) => {
                encoder.retain(Resource::Shared(block.clone()));
                block.address()
            }
        };
        Ok(base.plus(self.offset))
    }
}
