//! Encodes reads, writes, copies and fills of images as Level Zero operations.

use zepi_handles::Ref;
use zepi_loader::sys::ZE_IMAGE_TYPE_1DARRAY;
use zepi_loader::{Address, ImageHandle, Op, Pitch};

use super::encoder::{Encoder, Ops};
use super::transfer;
use crate::device::platform::Features;
use crate::error::Result;
use crate::memory::format::ImageLayout;
use crate::memory::{Access, Memory};

/// An image, and the first pixel of a region in it.
#[derive(Clone, Copy)]
pub struct ImageRegion<'a> {
    pub image: &'a Ref<Memory>,
    pub origin: [usize; 3],
}

/// An image region whose bounds were checked. It lies inside the image, so its numbers fit in 32
/// bits.
#[derive(Clone, Copy)]
struct Resolved<'a> {
    raw: ImageHandle,
    layout: &'a ImageLayout,
    origin: [u32; 3],
    extent: [u32; 3],
}

impl<'a> ImageRegion<'a> {
    fn resolve(
        self,
        encoder: &mut Encoder,
        extent: [usize; 3],
        access: Access,
    ) -> Result<Resolved<'a>> {
        let layout = self.image.layout()?;
        let fits = |axis: usize| {
            extent[axis] > 0
                && self.origin[axis]
                    .checked_add(extent[axis])
                    .is_some_and(|end| end <= layout.extent[axis])
        };
        ensure!(
            (0..3).all(fits),
            InvalidSize,
            "{extent:?} pixels at {:?} are no part of an image of {:?}",
            self.origin,
            layout.extent
        );
        encoder.use_memory(self.image.clone(), access)?;
        let raw = Memory::image_on(self.image, encoder.device)?.handle();
        Ok(Resolved {
            raw,
            layout,
            origin: self.origin.map(|n| n as u32),
            extent: extent.map(|n| n as u32),
        })
    }
}

impl Resolved<'_> {
    /// Returns the operations that copy between this region and `memory`. Padded memory is copied
    /// row by row if the driver takes no pitches, and for a one-dimensional array, where the
    /// specification does not say which pitch is that of the layers.
    fn pieces(
        self,
        encoder: &Encoder,
        memory: Address,
        pitch: [usize; 2],
        op: impl Fn((Address, Option<Pitch>), (ImageHandle, [u32; 3]), [u32; 3]) -> Op,
    ) -> Result<Ops> {
        let extent = self.extent.map(|n| n as usize);
        let pitch = self.layout.host_pitch(pitch, extent)?;
        if pitch == self.layout.host_pitch([0; 2], extent)? {
            return Ok([op((memory, None), (self.raw, self.origin), self.extent)].into());
        }
        if let [Ok(row), Ok(slice)] = pitch.map(u32::try_from)
            && encoder.context.platform().has(Features::IMAGE_PITCH)
            && self.layout.kind != ZE_IMAGE_TYPE_1DARRAY
        {
            let memory = (memory, Some(Pitch { row, slice }));
            return Ok([op(memory, (self.raw, self.origin), self.extent)].into());
        }
        let ([x, y, z], [width, rows, slices]) = (self.origin, self.extent);
        crate::limits::ROWS.check(extent[1] * extent[2])?;
        let row = |(row, slice): (u32, u32)| {
            let address = memory.plus(row as usize * pitch[0] + slice as usize * pitch[1]);
            op(
                (address, None),
                (self.raw, [x, y + row, z + slice]),
                [width, 1, 1],
            )
        };
        Ok((0..slices)
            .flat_map(|slice| (0..rows).map(move |row| (row, slice)))
            .map(row)
            .collect())
    }
}

pub(super) fn read(
    encoder: &mut Encoder,
    to: Address,
    pitch: [usize; 2],
    from: ImageRegion,
    extent: [usize; 3],
) -> Result<Ops> {
    from.resolve(encoder, extent, Access::Read)?
        .pieces(encoder, to, pitch, |to, from, extent| Op::ReadImage {
            to,
            from,
            extent,
        })
}

pub(super) fn write(
    encoder: &mut Encoder,
    to: ImageRegion,
    from: Address,
    pitch: [usize; 2],
    extent: [usize; 3],
) -> Result<Ops> {
    to.resolve(encoder, extent, Access::Write)?
        .pieces(encoder, from, pitch, |from, to, extent| Op::WriteImage {
            to,
            from,
            extent,
        })
}

pub(super) fn copy(
    encoder: &mut Encoder,
    to: ImageRegion,
    from: ImageRegion,
    extent: [usize; 3],
) -> Result<Ops> {
    let source = from.resolve(encoder, extent, Access::Read)?;
    let target = to.resolve(encoder, extent, Access::Write)?;
    ensure!(
        source.layout.format == target.layout.format,
        InvalidValue,
        "the images have different formats"
    );
    let apart = (0..3).any(|axis| to.origin[axis].abs_diff(from.origin[axis]) >= extent[axis]);
    ensure!(
        apart || to.image != from.image,
        Overlap,
        "the source and the target overlap"
    );
    Ok([Op::CopyImage {
        to: (target.raw, target.origin),
        from: (source.raw, source.origin),
        extent: target.extent,
    }]
    .into())
}

/// Level Zero has no image fill, so this prepares one slice of pixels in host memory, and copies it
/// to each slice of the region.
pub(super) fn fill(
    encoder: &mut Encoder,
    to: ImageRegion,
    colour: [u32; 4],
    extent: [usize; 3],
) -> Result<Ops> {
    let target = to.resolve(encoder, extent, Access::Write)?;
    let from = transfer::retain_copy(
        encoder,
        &target
            .layout
            .format
            .encode(colour)
            .repeat(extent[0] * extent[1]),
    )?;
    let ([x, y, z], [width, rows, slices]) = (target.origin, target.extent);
    Ok((z..z + slices)
        .map(|z| Op::WriteImage {
            to: (target.raw, [x, y, z]),
            from: (from, None),
            extent: [width, rows, 1],
        })
        .collect())
}
