//! Images and samplers, and the translation of an image descriptor for the backend.

use level_zero_sys::*;

use crate::backend::work::{Channels, ImageLayout, Resource};
use crate::diagnostic::error::{Result, fail, failure, require};
use crate::driver::{self, Device};
use crate::handle::id::Id;
use crate::handle::table::{Boxed, table};

table!(IMAGES: Boxed<Image>, Image, _ze_image_handle_t);
table!(SAMPLERS: Boxed<Sampler>, Sampler, _ze_sampler_handle_t);

/// A backend's image or sampler, with the context and device that it was created for.
#[derive(Clone)]
pub struct DeviceResource {
    pub context: Id,
    pub device: &'static Device,
    pub resource: Resource,
}

pub struct Image {
    pub storage: DeviceResource,
    pub layout: ImageLayout,
}

pub struct Sampler(pub DeviceResource);

impl DeviceResource {
    /// Fails unless `device`, in `context`, can use this object, whose id is `id`.
    pub fn check_reachable(&self, id: Id, context: Id, device: &Device) -> Result {
        id.check_context(self.context.handle(), context)?;
        device.check_peer_access(&id, self.device)
    }
}

/// The channels of a format, and the bytes in each.
fn channels(format: &ze_image_format_t) -> Option<(Channels, usize)> {
    let (count, bytes) = match format.layout {
        ZE_IMAGE_FORMAT_LAYOUT_8 => (1, 1),
        ZE_IMAGE_FORMAT_LAYOUT_16 => (1, 2),
        ZE_IMAGE_FORMAT_LAYOUT_32 => (1, 4),
        ZE_IMAGE_FORMAT_LAYOUT_8_8 => (2, 1),
        ZE_IMAGE_FORMAT_LAYOUT_16_16 => (2, 2),
        ZE_IMAGE_FORMAT_LAYOUT_32_32 => (2, 4),
        ZE_IMAGE_FORMAT_LAYOUT_8_8_8_8 => (4, 1),
        ZE_IMAGE_FORMAT_LAYOUT_16_16_16_16 => (4, 2),
        ZE_IMAGE_FORMAT_LAYOUT_32_32_32_32 => (4, 4),
        _ => return None,
    };
    use level_zero_sys::{
        ZE_IMAGE_FORMAT_SWIZZLE_0 as ZERO, ZE_IMAGE_FORMAT_SWIZZLE_1 as ONE,
        ZE_IMAGE_FORMAT_SWIZZLE_A as A, ZE_IMAGE_FORMAT_SWIZZLE_B as B,
        ZE_IMAGE_FORMAT_SWIZZLE_G as G, ZE_IMAGE_FORMAT_SWIZZLE_R as R,
    };
    let is_integer = [ZE_IMAGE_FORMAT_TYPE_UINT, ZE_IMAGE_FORMAT_TYPE_SINT].contains(&format.type_);
    let channels = match (count, [format.x, format.y, format.z, format.w]) {
        // An integer format has no intensity channel. For one, `RRRR` means that the swizzles were
        // left zero.
        (1, [R, R, R, R]) if !is_integer => Channels::Intensity,
        (1, [R, R, R, ONE]) => Channels::Luminance,
        (1, [R, ..]) => Channels::R,
        (1, [ZERO, ZERO, ZERO, R]) => Channels::A,
        (2, [R, G, ..]) => Channels::Rg,
        (2, [R, ZERO, ZERO, G]) => Channels::Ra,
        (4, [R, G, B, A]) => Channels::Rgba,
        (4, [B, G, R, A]) => Channels::Bgra,
        (4, [A, R, G, B]) => Channels::Argb,
        (4, [A, B, G, R]) => Channels::Abgr,
        _ => return None,
    };
    Some((channels, bytes))
}

/// Checks an image's description against the device's limits.
pub fn layout_of(desc: &ze_image_desc_t) -> Result<ImageLayout> {
    let kind = desc.type_.0;
    require!(
        kind <= ZE_IMAGE_TYPE_BUFFER.0,
        Value,
        ZE_RESULT_ERROR_INVALID_ENUMERATION,
        "{kind} is no image type"
    );
    let limits = &driver::get()?.roots()[0].properties.image_limits;
    let ([flat, square, cube], layers) = (limits.sides.map(u64::from), limits.layers.into());
    let [height, depth, levels] = [desc.height, desc.depth, desc.arraylevels].map(u64::from);
    let (extent, most) = match desc.type_ {
        ZE_IMAGE_TYPE_1D => ([desc.width, 1, 1], [flat, 1, 1]),
        ZE_IMAGE_TYPE_1DARRAY => ([desc.width, levels, 1], [flat, layers, 1]),
        ZE_IMAGE_TYPE_2D => ([desc.width, height, 1], [square, square, 1]),
        ZE_IMAGE_TYPE_2DARRAY => ([desc.width, height, levels], [square, square, layers]),
        ZE_IMAGE_TYPE_3D => ([desc.width, height, depth], [cube; 3]),
        _ => ([desc.width, 1, 1], [limits.buffer_pixels, 1, 1]),
    };
    if (0..3).any(|axis| !(1..=most[axis]).contains(&extent[axis])) {
        fail!(
            ZE_RESULT_ERROR_UNSUPPORTED_SIZE,
            "an image of {extent:?} is empty or over {most:?}"
        );
    }
    let channel_type = desc.format.type_;
    let is_plain = channel_type.0 <= ZE_IMAGE_FORMAT_TYPE_FLOAT.0 && desc.miplevels == 0;
    let (channels, channel_bytes) =
        channels(&desc.format).filter(|_| is_plain).ok_or_else(|| {
            failure!(
                ZE_RESULT_ERROR_UNSUPPORTED_IMAGE_FORMAT,
                "the format, or its mipmaps, are not supported"
            )
        })?;
    Ok(ImageLayout {
        kind: desc.type_,
        channels,
        channel_type,
        channel_bytes,
        extent: extent.map(|it| it as usize),
    })
}
