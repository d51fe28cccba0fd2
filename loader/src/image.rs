//! Owns Level Zero images and samplers. Each retains its context.

use std::ffi::c_void;
use std::ptr;

use level_zero_sys::*;

use crate::context::Context;
use crate::device::Device;
use crate::error::Result;
use crate::external::Sharing;
use crate::memory::Address;
use crate::owned::{ImageHandle, Native, Owned};

pub struct Image {
    raw: Owned<_ze_image_handle_t>,
    _context: Context,
}

/// `extent` is in pixels. For an image array, the entry after the image's own dimensions is the
/// number of layers.
#[derive(Clone, Copy)]
pub struct ImageDesc {
    pub kind: ze_image_type_t,
    pub format: ze_image_format_t,
    pub extent: [u32; 3],
}

/// Where the pixels of a bindless image are.
#[derive(Clone, Copy)]
pub enum ImageSource<'a> {
    /// In memory of its own, which may be imported.
    Own(Sharing<'a>),
    /// In those of another image.
    View(&'a Image),
    /// In USM, at the pitch that the device needs.
    Pitched(Address),
}

impl ImageDesc {
    fn raw(self, flags: ze_image_flags_t, chain: *const c_void) -> ze_image_desc_t {
        let [width, second, third] = self.extent;
        let (height, depth, layers) = match self.kind {
            ZE_IMAGE_TYPE_1DARRAY => (1, 1, second),
            ZE_IMAGE_TYPE_2DARRAY => (second, 1, third),
            _ => (second, third, 0),
        };
        tagged!(
            ze_image_desc_t,
            ZE_STRUCTURE_TYPE_IMAGE_DESC,
            pNext: chain,
            flags: flags,
            type_: self.kind,
            format: self.format,
            width: width.into(),
            height: height,
            depth: depth,
            arraylevels: layers,
        )
    }
}

impl Image {
    pub fn new(context: &Context, device: Device, desc: ImageDesc) -> Result<Self> {
        let desc = desc.raw(ZE_IMAGE_FLAG_KERNEL_WRITE.0, ptr::null());
        Self::create(context, device, &desc, None)
    }

    /// The chain of `desc` is live.
    fn create(
        context: &Context,
        device: Device,
        desc: &ze_image_desc_t,
        viewed: Option<&Self>,
    ) -> Result<Self> {
        let (raw, device, desc) = (context.raw(), device.raw(), ptr::from_ref(desc));
        // SAFETY: the descriptor, its chain, the viewed image and the output are live.
        let raw = Owned::create(|out| unsafe {
            match viewed.map(|it| it.raw.get()) {
                Some(viewed) => call!(zeImageViewCreateExt(raw, device, desc, viewed, out)),
                None => call!(zeImageCreate(raw, device, desc, out)),
            }
        })?;
        Ok(Self {
            raw,
            _context: context.clone(),
        })
    }

    /// Creates a resident image that kernels reach by its [`Self::device_offset`].
    ///
    /// # Safety
    /// An image or memory that `source` names outlives the result.
    pub unsafe fn bindless(
        context: &Context,
        device: Device,
        desc: ImageDesc,
        source: ImageSource,
        sampler: Option<SamplerDesc>,
    ) -> Result<Self> {
        let create = |mut chain: *const c_void, viewed| {
            let mut flags = ZE_IMAGE_BINDLESS_EXP_FLAG_BINDLESS.0;
            let sampler = sampler.map(|it| it.raw(chain));
            if let Some(sampler) = &sampler {
                chain = ptr::from_ref(sampler).cast();
                flags |= ZE_IMAGE_BINDLESS_EXP_FLAG_SAMPLED_IMAGE.0;
            }
            let bindless = tagged!(
                ze_image_bindless_exp_desc_t,
                ZE_STRUCTURE_TYPE_BINDLESS_IMAGE_EXP_DESC,
                pNext: chain,
                flags: flags,
            );
            let desc = desc.raw(0, (&raw const bindless).cast());
            Self::create(context, device, &desc, viewed)
        };
        let this = match source {
            ImageSource::Own(sharing) => sharing.with_chain(|chain| create(chain, None)),
            ImageSource::View(image) => create(ptr::null(), Some(image)),
            ImageSource::Pitched(start) => {
                let pitched = tagged!(
                    ze_image_pitched_exp_desc_t,
                    ZE_STRUCTURE_TYPE_PITCHED_IMAGE_EXP_DESC,
                    ptr: start.as_ptr(),
                );
                create((&raw const pitched).cast(), None)
            }
        }?;
        let (context, image) = (context.raw(), this.raw.get());
        // SAFETY: the handles are live.
        unsafe { call!(zeContextMakeImageResident(context, device.raw(), image)) }?;
        Ok(this)
    }

    pub fn device_offset(&self) -> Result<u64> {
        let mut offset = 0;
        // SAFETY: the image and the output are live.
        unsafe { call!(zeImageGetDeviceOffsetExp(self.raw.get(), &raw mut offset)) }?;
        Ok(offset)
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

#[derive(Debug, Clone, Copy)]
pub struct SamplerDesc {
    pub normalized: bool,
    pub addressing: ze_sampler_address_mode_t,
    pub filter: ze_sampler_filter_mode_t,
}

impl SamplerDesc {
    fn raw(self, chain: *const c_void) -> ze_sampler_desc_t {
        tagged!(
            ze_sampler_desc_t,
            ZE_STRUCTURE_TYPE_SAMPLER_DESC,
            pNext: chain,
            addressMode: self.addressing,
            filterMode: self.filter,
            isNormalized: self.normalized.into(),
        )
    }
}

impl Sampler {
    pub fn new(context: &Context, device: Device, desc: SamplerDesc) -> Result<Self> {
        let desc = desc.raw(ptr::null());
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
