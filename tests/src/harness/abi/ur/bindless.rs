//! Bindless images.

use std::ptr::{null, null_mut, with_exposed_provenance_mut};

use ur_sys::v2026_2::*;

use crate::harness::abi::handles::{Owned, owned, track_block};
use crate::harness::abi::{Event, Handle, ImageShape, Result};
use crate::harness::{Abi, Fixture, Ptr, current_abi};

/// One side of a copy: an image's memory or linear memory, its shape, and an origin in pixels.
#[derive(Clone, Copy)]
pub struct Pixels(pub Ptr, pub ImageShape, pub [u64; 3]);

#[rustfmt::skip] // One call a line or two, in the order of UR's parameters.
impl Fixture {
    pub fn image_memory(self, shape: ImageShape) -> Result<Owned> {
        let (Self { context, device, .. }, (format, desc), mut out) = (self, shape.in_ur(), 0);
        ur!(urBindlessImagesImageAllocateExp(context.raw(), device.raw(), &format, &desc, &mut out))?;
        Ok(owned(with_exposed_provenance_mut(out), move |it| {
            ur!(urBindlessImagesImageFreeExp(context.raw(), device.raw(), it.address()))
        }))
    }

    pub fn map_image(self, memory: Owned, shape: ImageShape) -> Result<Owned> {
        let (Self { context, device, .. }, (format, desc), mut out) = (self, shape.in_ur(), 0);
        ur!(urBindlessImagesMapExternalArrayExp(
            context.raw(), device.raw(), &format, &desc, memory.ptr.raw().cast(), &mut out))?;
        Ok(owned(with_exposed_provenance_mut(out), move |it| {
            ur!(urBindlessImagesMipmapFreeExp(context.raw(), device.raw(), it.address()))
        }))
    }

    /// Returns USM for an image of four bytes a pixel, and its pitch.
    pub fn pitched(self, [width, height]: [usize; 2]) -> Result<(Ptr, usize)> {
        let (mut out, mut pitch) = (null_mut(), 0);
        ur!(urUSMPitchedAllocExp(self.context.raw(), self.device.raw(), null(), null_mut(),
            4 * width, height, 4, &mut out, &mut pitch))?;
        Ok((track_block(self.context, out), pitch))
    }

    pub fn unsampled(self, memory: Ptr, shape: ImageShape) -> Result<Owned> {
        let (Self { context, device, .. }, (format, desc), mut out) = (self, shape.in_ur(), 0);
        ur!(urBindlessImagesUnsampledImageCreateExp(
            context.raw(), device.raw(), memory.address(), &format, &desc, &mut out))?;
        Ok(owned(with_exposed_provenance_mut(out), move |it| {
            ur!(urBindlessImagesUnsampledImageHandleDestroyExp(
                context.raw(), device.raw(), it.address()))
        }))
    }

    pub fn sampled(self, memory: Ptr, shape: ImageShape) -> Result<Owned> {
        let (Self { context, device, .. }, (format, desc), mut out) = (self, shape.in_ur(), 0);
        let sampler = desc!(UR_STRUCTURE_TYPE_SAMPLER_DESC, ur_sampler_desc_t {
            normalizedCoords: true,
            addressingMode: UR_SAMPLER_ADDRESSING_MODE_REPEAT,
            filterMode: UR_SAMPLER_FILTER_MODE_LINEAR,
        });
        ur!(urBindlessImagesSampledImageCreateExp(
            context.raw(), device.raw(), memory.address(), &format, &desc, &sampler, &mut out))?;
        Ok(owned(with_exposed_provenance_mut(out), move |it| {
            ur!(urBindlessImagesSampledImageHandleDestroyExp(context.raw(), device.raw(), it.address()))
        }))
    }

    pub fn image_width(self, memory: Ptr) -> Result<usize> {
        let mut out = 0usize;
        ur!(urBindlessImagesImageGetInfoExp(self.context.raw(), memory.address(),
            UR_IMAGE_INFO_WIDTH, (&raw mut out).cast(), null_mut()))?;
        Ok(out)
    }

    /// Whether such an image can be allocated, and whether it can have each kind of handle.
    pub fn supports_image(self, shape: ImageShape, kind: ur_exp_image_mem_type_t) -> Result<[bool; 3]> {
        let (c, d, (format, desc)) = (self.context.raw(), self.device.raw(), shape.in_ur());
        let mut out = [0; 3];
        ur!(urBindlessImagesGetImageMemoryHandleTypeSupportExp(c, d, &desc, &format, kind, &mut out[0]))?;
        ur!(urBindlessImagesGetImageSampledHandleSupportExp(c, d, &desc, &format, kind, &mut out[1]))?;
        ur!(urBindlessImagesGetImageUnsampledHandleSupportExp(c, d, &desc, &format, kind, &mut out[2]))?;
        Ok(out.map(|it| it != 0))
    }

    /// `extent` is in pixels. Linear memory is on the host.
    pub fn copy_pixels(
        self, to: Pixels, from: Pixels, [width, height, depth]: [u64; 3],
        types: ur_exp_image_copy_input_types_t,
    ) -> Result<Event> {
        let unit = if current_abi() == Abi::Ur2025_3 { 1 } else { 4 };
        let at = |[x, y, z]: [u64; 3]| ur_rect_offset_t { x: unit * x, y, z };
        let mut region = desc!(UR_STRUCTURE_TYPE_EXP_IMAGE_COPY_REGION, ur_exp_image_copy_region_t {
            srcOffset: at(from.2),
            dstOffset: at(to.2),
            copyExtent: ur_rect_region_t { width: unit * width, height, depth },
        });
        let flags = match types {
            UR_EXP_IMAGE_COPY_INPUT_TYPES_MEM_TO_IMAGE => UR_EXP_IMAGE_COPY_FLAG_HOST_TO_DEVICE.0,
            UR_EXP_IMAGE_COPY_INPUT_TYPES_IMAGE_TO_MEM => UR_EXP_IMAGE_COPY_FLAG_DEVICE_TO_HOST.0,
            _ => UR_EXP_IMAGE_COPY_FLAG_DEVICE_TO_DEVICE.0,
        };
        let ((format, source), (_, target), q) = (from.1.in_ur(), to.1.in_ur(), self.queue.raw());
        if current_abi() == Abi::Ur2025_3 {
            return create!(ur_2025_3! urBindlessImagesImageCopyExp(q, from.0.raw(), to.0.raw(),
                &source, &target, &format, &format, &mut region, flags, 0, null()));
        }
        create!(ur! urBindlessImagesImageCopyExp(q, from.0.raw(), to.0.raw(),
            &source, &target, &format, &format, &mut region, flags, types, 0, null()))
    }
}
