//! OpenCL images and samplers.

use std::ptr::null_mut;

use level_zero_sys::*;
use opencl_sys::*;

use super::runtime::{self, Failed, Owned, cl};
use crate::backend::work::{Channels, ImageLayout};
use crate::diagnostic::error::{Result, failure};

fn format(layout: &ImageLayout) -> Option<cl_image_format> {
    let by_size = match layout.channel_type {
        ZE_IMAGE_FORMAT_TYPE_UINT => {
            [CL_UNSIGNED_INT8, CL_UNSIGNED_INT16, CL_UNSIGNED_INT32].map(Some)
        }
        ZE_IMAGE_FORMAT_TYPE_SINT => [CL_SIGNED_INT8, CL_SIGNED_INT16, CL_SIGNED_INT32].map(Some),
        ZE_IMAGE_FORMAT_TYPE_UNORM => [Some(CL_UNORM_INT8), Some(CL_UNORM_INT16), None],
        ZE_IMAGE_FORMAT_TYPE_SNORM => [Some(CL_SNORM_INT8), Some(CL_SNORM_INT16), None],
        _ => [None, Some(CL_HALF_FLOAT), Some(CL_FLOAT)],
    };
    Some(cl_image_format {
        image_channel_data_type: by_size[layout.channel_bytes.ilog2() as usize]?,
        image_channel_order: match layout.channels {
            Channels::R => CL_R,
            Channels::A => CL_A,
            Channels::Intensity => CL_INTENSITY,
            Channels::Luminance => CL_LUMINANCE,
            Channels::Ra => CL_RA,
            Channels::Rg => CL_RG,
            Channels::Rgba => CL_RGBA,
            Channels::Bgra => CL_BGRA,
            Channels::Argb => CL_ARGB,
            Channels::Abgr => CL_ABGR,
        },
    })
}

pub fn create_image(layout: &ImageLayout) -> Result<Owned> {
    let unsupported = || {
        failure!(
            ZE_RESULT_ERROR_UNSUPPORTED_IMAGE_FORMAT,
            "the OpenCL runtime lacks this format"
        )
    };
    let to_error = |failed: Failed| match failed.status {
        CL_IMAGE_FORMAT_NOT_SUPPORTED | CL_INVALID_IMAGE_FORMAT_DESCRIPTOR => unsupported(),
        _ => failure!(
            ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY,
            "{}",
            String::from(failed)
        ),
    };
    let (context, flags) = (runtime::get().context, CL_MEM_READ_WRITE);
    let format = format(layout).ok_or_else(unsupported)?;
    let [width, height, depth] = layout.extent;
    let (image_type, image_array_size) = match layout.kind {
        ZE_IMAGE_TYPE_1D => (CL_MEM_OBJECT_IMAGE1D, 0),
        ZE_IMAGE_TYPE_1DARRAY => (CL_MEM_OBJECT_IMAGE1D_ARRAY, height),
        ZE_IMAGE_TYPE_2D => (CL_MEM_OBJECT_IMAGE2D, 0),
        ZE_IMAGE_TYPE_2DARRAY => (CL_MEM_OBJECT_IMAGE2D_ARRAY, depth),
        ZE_IMAGE_TYPE_3D => (CL_MEM_OBJECT_IMAGE3D, 0),
        _ => (CL_MEM_OBJECT_IMAGE1D_BUFFER, 0),
    };
    // The image keeps a reference of its own to the buffer.
    let buffer = (layout.kind == ZE_IMAGE_TYPE_BUFFER).then(|| {
        let size = width * layout.pixel_size();
        // SAFETY: no host memory is passed.
        unsafe { cl!(create clCreateBuffer(context, flags, size, null_mut()), clReleaseMemObject) }
    });
    let buffer = buffer.transpose().map_err(to_error)?;
    let desc = cl_image_desc {
        image_type,
        image_width: width,
        image_height: height,
        image_depth: depth,
        image_array_size,
        image_row_pitch: 0,
        image_slice_pitch: 0,
        num_mip_levels: 0,
        num_samples: 0,
        buffer: buffer.as_ref().map_or(null_mut(), |buffer| buffer.raw),
    };
    // SAFETY: the descriptors are live locals, and no host memory is passed.
    let image = unsafe {
        cl!(create clCreateImage(context, flags, &format, &desc, null_mut()), clReleaseMemObject)
    };
    image.map_err(to_error)
}

pub fn create_sampler(desc: &ze_sampler_desc_t) -> Result<Owned> {
    let addressing = match desc.addressMode {
        ZE_SAMPLER_ADDRESS_MODE_REPEAT => CL_ADDRESS_REPEAT,
        ZE_SAMPLER_ADDRESS_MODE_CLAMP => CL_ADDRESS_CLAMP_TO_EDGE,
        ZE_SAMPLER_ADDRESS_MODE_CLAMP_TO_BORDER => CL_ADDRESS_CLAMP,
        ZE_SAMPLER_ADDRESS_MODE_MIRROR => CL_ADDRESS_MIRRORED_REPEAT,
        _ => CL_ADDRESS_NONE,
    };
    let filter = match desc.filterMode {
        ZE_SAMPLER_FILTER_MODE_LINEAR => CL_FILTER_LINEAR,
        _ => CL_FILTER_NEAREST,
    };
    let (context, normalized) = (runtime::get().context, (desc.isNormalized != 0).into());
    // SAFETY: the context is live, and the rest are plain values.
    let sampler = unsafe {
        cl!(create clCreateSampler(context, normalized, addressing, filter), clReleaseSampler)
    };
    let sampler = sampler.map_err(String::from);
    sampler.map_err(|problem| failure!(ZE_RESULT_ERROR_UNSUPPORTED_ENUMERATION, "{problem}"))
}
