//! Creates and queries USM allocations, buffers, images and samplers.

use std::ptr::{null, null_mut};

use pi_sys::*;
use ur_sys::v2026_2::*;

use super::constants::*;

use super::handles::{track, track_block, untrack};
use super::{Context, Device, Handle, Mem, Pool, Result, Sampler};
use crate::harness::Ptr;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Usm {
    Host,
    Device,
    Shared,
}

impl Usm {
    pub const ALL: [Self; 3] = [Self::Host, Self::Device, Self::Shared];
}

#[derive(Clone, Copy)]
pub struct ImageShape {
    pub order: Constant,
    pub dimensions: usize,
    pub size: [usize; 3],
    pub row_pitch: usize,
}

impl ImageShape {
    /// Four unsigned bytes a texel, in as many dimensions as `size` has.
    pub fn rgba8(size: &[usize]) -> Self {
        Self {
            order: IMAGE_CHANNEL_ORDER_RGBA,
            dimensions: size.len(),
            size: [0, 1, 2].map(|i| size.get(i).copied().unwrap_or(1)),
            row_pitch: 0,
        }
    }

    fn kind(&self) -> u32 {
        [MEM_TYPE_IMAGE1D, MEM_TYPE_IMAGE2D, MEM_TYPE_IMAGE3D][self.dimensions - 1].int()
    }

    pub(super) fn in_pi(&self) -> (pi_image_format, pi_image_desc) {
        let [image_width, image_height, image_depth] = self.size;
        let format = pi_image_format {
            image_channel_order: _pi_image_channel_order(self.order.int()),
            image_channel_data_type: PI_IMAGE_CHANNEL_TYPE_UNSIGNED_INT8,
        };
        let desc = pi_image_desc {
            image_type: _pi_mem_type(self.kind()),
            image_width,
            image_height,
            image_depth,
            image_row_pitch: self.row_pitch,
            ..Default::default()
        };
        (format, desc)
    }

    pub(super) fn in_ur(&self) -> (ur_image_format_t, ur_image_desc_t) {
        let [width, height, depth] = self.size;
        let format = ur_image_format_t {
            channelOrder: ur_image_channel_order_t(self.order.int()),
            channelType: UR_IMAGE_CHANNEL_TYPE_UNSIGNED_INT8,
        };
        let desc = ur_image_desc_t {
            stype: UR_STRUCTURE_TYPE_IMAGE_DESC,
            type_: ur_mem_type_t(self.kind()),
            width,
            height,
            depth,
            rowPitch: self.row_pitch,
            ..Default::default()
        };
        (format, desc)
    }
}

impl Context {
    /// An alignment of 0 leaves the choice to the front end. Host memory ignores `device`.
    pub fn allocate(self, kind: Usm, device: Device, bytes: usize, align: u32) -> Result<Ptr> {
        self.allocate_in(Pool::NONE, kind, device, bytes, align)
    }

    /// Only UR has pools.
    pub fn allocate_in(
        self,
        pool: Pool,
        kind: Usm,
        device: Device,
        bytes: usize,
        align: u32,
    ) -> Result<Ptr> {
        let desc = desc!(UR_STRUCTURE_TYPE_USM_DESC, ur_usm_desc_t { align });
        let mut out = null_mut();
        match kind {
            Usm::Host => call!(
                piextUSMHostAlloc(&mut out, self.raw(), null_mut(), bytes, align),
                urUSMHostAlloc(self.raw(), &desc, pool.raw(), bytes, &mut out)
            ),
            Usm::Device => call!(
                piextUSMDeviceAlloc(&mut out, self.raw(), device.raw(), null_mut(), bytes, align),
                urUSMDeviceAlloc(self.raw(), device.raw(), &desc, pool.raw(), bytes, &mut out)
            ),
            Usm::Shared => call!(
                piextUSMSharedAlloc(&mut out, self.raw(), device.raw(), null_mut(), bytes, align),
                urUSMSharedAlloc(self.raw(), device.raw(), &desc, pool.raw(), bytes, &mut out)
            ),
        }?;
        Ok(track_block(self, out))
    }

    pub fn free(self, block: Ptr) -> Result<()> {
        call!(
            piextUSMFree(self.raw(), block.raw()),
            urUSMFree(self.raw(), block.raw())
        )?;
        untrack(block.address());
        Ok(())
    }

    pub fn import_host(self, block: Ptr, bytes: usize) -> Result<()> {
        call!(
            piextUSMImport(block.raw(), bytes, self.raw()),
            urUSMImportExp(self.raw(), block.raw(), bytes)
        )
    }

    pub fn release_host(self, block: Ptr) -> Result<()> {
        call!(
            piextUSMRelease(block.raw(), self.raw()),
            urUSMReleaseExp(self.raw(), block.raw())
        )
    }

    /// A buffer with no initial contents.
    pub fn buffer(self, bytes: usize) -> Result<Mem> {
        self.buffer_over(Ptr::NULL, bytes, NO_FLAGS)
    }

    /// `flags` say whether `host` is copied or used as the buffer's memory.
    pub fn buffer_over(self, host: Ptr, bytes: usize, flags: Constant) -> Result<Mem> {
        let (flags, mut out) = (flags | MEM_FLAG_READ_WRITE, 0usize);
        let properties = desc!(
            UR_STRUCTURE_TYPE_BUFFER_PROPERTIES,
            ur_buffer_properties_t { pHost: host.raw() }
        );
        let to = &raw mut out;
        call!(
            piMemBufferCreate(
                self.raw(),
                flags.value(),
                bytes,
                host.raw(),
                to.cast(),
                null()
            ),
            urMemBufferCreate(self.raw(), flags.int(), bytes, &properties, to.cast())
        )?;
        Ok(track(out))
    }

    /// An image that starts as a copy of `host`, unless that is null.
    pub fn image(self, shape: ImageShape, host: Ptr) -> Result<Mem> {
        let flags = match host {
            Ptr::NULL => MEM_FLAG_READ_WRITE,
            _ => MEM_FLAG_READ_WRITE | MEM_FLAG_ALLOC_COPY_HOST_POINTER,
        };
        let (pi, ur) = (shape.in_pi(), shape.in_ur());
        create!(
            piMemImageCreate(self.raw(), flags.value(), &pi.0, &pi.1, host.raw()),
            urMemImageCreate(self.raw(), flags.int(), &ur.0, &ur.1, host.raw())
        )
    }

    pub fn sampler(
        self,
        normalised: bool,
        addressing: Constant,
        filter: Constant,
    ) -> Result<Sampler> {
        let desc = ur_sampler_desc_t {
            stype: UR_STRUCTURE_TYPE_SAMPLER_DESC,
            pNext: null(),
            normalizedCoords: normalised,
            addressingMode: ur_sampler_addressing_mode_t(addressing.int()),
            filterMode: ur_sampler_filter_mode_t(filter.int()),
        };
        let pairs = [
            [PI_SAMPLER_PROPERTIES_NORMALIZED_COORDS, normalised.into()],
            [PI_SAMPLER_PROPERTIES_ADDRESSING_MODE, addressing.value()],
            [PI_SAMPLER_PROPERTIES_FILTER_MODE, filter.value()],
            [0, 0],
        ];
        create!(
            piSamplerCreate(self.raw(), pairs.as_flattened().as_ptr()),
            urSamplerCreate(self.raw(), &desc)
        )
    }

    /// A sampler that repeats the nearest texel at the edges.
    pub fn edge_sampler(self) -> Result<Sampler> {
        let addressing = SAMPLER_ADDRESSING_MODE_CLAMP_TO_EDGE;
        self.sampler(false, addressing, SAMPLER_FILTER_MODE_NEAREST)
    }
}

impl Mem {
    pub fn sub_buffer(self, origin: usize, size: usize) -> Result<Mem> {
        let mut region = pi_buffer_region_struct { origin, size };
        let (flags, ur) = (
            MEM_FLAG_READ_WRITE,
            desc!(
                UR_STRUCTURE_TYPE_BUFFER_REGION,
                ur_buffer_region_t { origin, size }
            ),
        );
        create!(
            piMemBufferPartition(
                self.raw(),
                flags.value(),
                PI_BUFFER_CREATE_TYPE_REGION,
                (&raw mut region).cast()
            ),
            urMemBufferPartition(self.raw(), flags.int(), UR_BUFFER_CREATE_TYPE_REGION, &ur)
        )
    }
}
