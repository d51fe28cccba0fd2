//! Owns Level Zero images and samplers. Each retains its context.

use level_zero_sys::*;

use crate::context::Context;
use crate::device::Device;
use crate::error::Result;
use crate::owned::{ImageHandle, Native, Owned};

pub struct Image {
    raw: Owned<_ze_image_handle_t>,
    _context: Context,
}

impl Image {
    /// `extent` is in pixels. For an image array, the entry after the image's own dimensions is the
    /// number of layers.
    pub fn new(
        context: &Context,
        device: Device,
        kind: ze_image_type_t,
        format: ze_image_format_t,
        extent: [u32; 3],
    ) -> Result<Self> {
        let [width, second, third] = extent;
        let (height, depth, layers) = match kind {
            ZE_IMAGE_TYPE_1DARRAY => (1, 1, second),
            ZE_IMAGE_TYPE_2DARRAY => (second, 1, third),
            _ => (second, third, 0),
        };
        let desc = tagged!(
            ze_image_desc_t,
            ZE_STRUCTURE_TYPE_IMAGE_DESC,
            flags: ZE_IMAGE_FLAG_KERNEL_WRITE.0,
            type_: kind,
            format: format,
            width: width.into(),
            height: height,
            depth: depth,
            arraylevels: layers,
        );
        // SAFETY: the descriptor and the output are live.
        let raw = Owned::create(|out| unsafe {
            call!(zeImageCreate(
                context.raw(),
                device.raw(),
                &raw const desc,
                out
            ))
        })?;
        Ok(Self {
            raw,
            _context: context.clone(),
        })
    }

    pub fn adopt(context: &Context, native: Native<Self>) -> Self {
        Self {
            raw: Owned::adopt(native),
            _context: context.clone(),
        }
    }

    pub fn handle(&self) -> ImageHandle {
        self.raw.handle()
    }

    pub fn native(&self) -> usize {
        self.raw.get() as usize
    }
}

pub struct Sampler {
    raw: Owned<_ze_sampler_handle_t>,
    _context: Context,
}

impl Sampler {
    pub fn new(
        context: &Context,
        device: Device,
        addressing: ze_sampler_address_mode_t,
        filter: ze_sampler_filter_mode_t,
        normalized: bool,
    ) -> Result<Self> {
        let desc = tagged!(
            ze_sampler_desc_t,
            ZE_STRUCTURE_TYPE_SAMPLER_DESC,
            addressMode: addressing,
            filterMode: filter,
            isNormalized: normalized.into(),
        );
        // SAFETY: the descriptor and the output are live.
        let raw = Owned::create(|out| unsafe {
            call!(zeSamplerCreate(
                context.raw(),
                device.raw(),
                &raw const desc,
                out
            ))
        })?;
        Ok(Self {
            raw,
            _context: context.clone(),
        })
    }

    pub fn adopt(context: &Context, native: Native<Self>) -> Self {
        Self {
            raw: Owned::adopt(native),
            _context: context.clone(),
        }
    }

    pub fn native(&self) -> usize {
        self.raw.get() as usize
    }
}
