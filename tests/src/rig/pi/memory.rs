//! USM, buffers, images and samplers.

use std::ptr::{null, null_mut};

use pi_sys::*;

use super::handles::{hold, hold_block, strike};
use super::{Context, Device, Handle, Mem, Result, Sampler};
use crate::rig::Ptr;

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
    pub format: pi_image_format,
    pub desc: pi_image_desc,
}

impl ImageShape {
    /// Four unsigned bytes a texel, in as many dimensions as `size` has.
    pub fn rgba8(size: &[usize]) -> Self {
        let kinds = [
            PI_MEM_TYPE_IMAGE1D,
            PI_MEM_TYPE_IMAGE2D,
            PI_MEM_TYPE_IMAGE3D,
        ];
        let extent = |i: usize| size.get(i).copied().unwrap_or(1);
        Self {
            format: pi_image_format {
                image_channel_order: PI_IMAGE_CHANNEL_ORDER_RGBA,
                image_channel_data_type: PI_IMAGE_CHANNEL_TYPE_UNSIGNED_INT8,
            },
            desc: pi_image_desc {
                image_type: kinds[size.len() - 1],
                image_width: extent(0),
                image_height: extent(1),
                image_depth: extent(2),
                ..Default::default()
            },
        }
    }
}

impl Context {
    /// An alignment of 0 leaves the choice to the plugin. Host memory ignores `device`.
    pub fn allocate(self, kind: Usm, device: Device, bytes: usize, align: u32) -> Result<Ptr> {
        let (context, device, none) = (self.raw(), device.raw(), null_mut());
        let mut out = null_mut();
        match kind {
            Usm::Host => pi!(piextUSMHostAlloc(&mut out, context, none, bytes, align)),
            Usm::Device => pi!(piextUSMDeviceAlloc(
                &mut out, context, device, none, bytes, align
            )),
            Usm::Shared => pi!(piextUSMSharedAlloc(
                &mut out, context, device, none, bytes, align
            )),
        }?;
        assert!(!out.is_null(), "the call succeeded but gave no memory");
        hold_block(self, Ptr::from_raw(out));
        Ok(Ptr::from_raw(out))
    }

    pub fn free(self, block: Ptr) -> Result<()> {
        pi!(piextUSMFree(self.raw(), block.raw()))?;
        strike(block.address());
        Ok(())
    }

    pub fn import_host(self, block: Ptr, bytes: usize) -> Result<()> {
        pi!(piextUSMImport(block.raw(), bytes, self.raw()))
    }

    pub fn release_host(self, block: Ptr) -> Result<()> {
        pi!(piextUSMRelease(block.raw(), self.raw()))
    }

    /// A buffer with no first contents.
    pub fn buffer(self, bytes: usize) -> Result<Mem> {
        self.buffer_over(Ptr::NULL, bytes, 0)
    }

    /// `flags` are `PI_MEM_FLAGS_HOST_PTR_*` bits.
    pub fn buffer_over(self, host: Ptr, bytes: usize, flags: u64) -> Result<Mem> {
        let (flags, mut out) = (flags | PI_MEM_FLAGS_ACCESS_RW, null_mut());
        pi!(piMemBufferCreate(
            self.raw(),
            flags,
            bytes,
            host.raw(),
            &mut out,
            null()
        ))?;
        Ok(hold(out))
    }

    /// An image that starts as a copy of `host`, unless that is null.
    pub fn image(self, shape: ImageShape, host: Ptr) -> Result<Mem> {
        let flags = match host {
            Ptr::NULL => PI_MEM_FLAGS_ACCESS_RW,
            _ => PI_MEM_FLAGS_ACCESS_RW | PI_MEM_FLAGS_HOST_PTR_COPY,
        };
        create!(piMemImageCreate(
            self.raw(),
            flags,
            &shape.format,
            &shape.desc,
            host.raw()
        ))
    }

    pub fn sampler(
        self,
        normalised: bool,
        addressing: pi_sampler_addressing_mode,
        filter: pi_sampler_filter_mode,
    ) -> Result<Sampler> {
        let pairs = [
            [PI_SAMPLER_PROPERTIES_NORMALIZED_COORDS, normalised.into()],
            [PI_SAMPLER_PROPERTIES_ADDRESSING_MODE, addressing.0.into()],
            [PI_SAMPLER_PROPERTIES_FILTER_MODE, filter.0.into()],
            [0, 0],
        ];
        create!(piSamplerCreate(self.raw(), pairs.as_flattened().as_ptr()))
    }

    /// A sampler that repeats the nearest texel at the edges.
    pub fn edge_sampler(self) -> Result<Sampler> {
        let addressing = PI_SAMPLER_ADDRESSING_MODE_CLAMP_TO_EDGE;
        self.sampler(false, addressing, PI_SAMPLER_FILTER_MODE_NEAREST)
    }
}

impl Mem {
    pub fn sub_buffer(self, origin: usize, size: usize) -> Result<Mem> {
        let mut region = pi_buffer_region_struct { origin, size };
        let (flags, kind) = (PI_MEM_FLAGS_ACCESS_RW, PI_BUFFER_CREATE_TYPE_REGION);
        create!(piMemBufferPartition(
            self.raw(),
            flags,
            kind,
            (&raw mut region).cast()
        ))
    }
}
