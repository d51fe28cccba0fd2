//! UR's entry points that create, import and query images.

use crate::common::image::{CHANNEL_ORDERS, CHANNEL_TYPES, image_info, image_type};
use crate::prelude::*;

/// The channel orders that PI lacks, or spells otherwise.
const MORE_ORDERS: [(ur_image_channel_order_t, ChannelOrder); 5] = [
    (UR_IMAGE_CHANNEL_ORDER_RX, ChannelOrder::Rx),
    (UR_IMAGE_CHANNEL_ORDER_RGX, ChannelOrder::Rgx),
    (UR_IMAGE_CHANNEL_ORDER_RGBX, ChannelOrder::Rgbx),
    (UR_IMAGE_CHANNEL_ORDER_INTENSITY, ChannelOrder::Intensity),
    (UR_IMAGE_CHANNEL_ORDER_LUMINANCE, ChannelOrder::Luminance),
];

pub fn pixel_format(format: &ur_image_format_t) -> Result<ImageFormat> {
    let known = lookup(
        &[&CHANNEL_ORDERS[..], &MORE_ORDERS].concat(),
        format.channelOrder,
    )
    .zip(lookup(&CHANNEL_TYPES, format.channelType));
    let (order, channel) =
        known.ok_or_else(|| error!(UnsupportedImageFormat, "{format:x?} is not supported"))?;
    Ok(ImageFormat { order, channel })
}

pub fn layout(format: &ur_image_format_t, desc: &ur_image_desc_t) -> Result<ImageLayout> {
    let format = pixel_format(format)?;
    ensure!(
        desc.numMipLevel <= 1 && desc.numSamples <= 1,
        Unsupported,
        "mipmaps and multisampling are not supported"
    );
    let kind = match desc.type_ {
        UR_MEM_TYPE_IMAGE_CUBEMAP_EXP | UR_MEM_TYPE_IMAGE_GATHER_EXP => {
            return Err(error!(
                Unsupported,
                "cube maps and gather images are not supported"
            ));
        }
        other => image_type(other)?,
    };
    Ok(ImageLayout::new(
        kind,
        format,
        [desc.width, desc.height, desc.depth],
        desc.arraySize,
    ))
}

/// An image is never stored in host memory, so the host data is copied even with
/// `UR_MEM_FLAG_USE_HOST_POINTER`.
#[entry(urMemImageCreate)]
unsafe fn create(
    context: Ref<Context>,
    flags: ur_mem_flags_t,
    format: &ur_image_format_t,
    desc: &ur_image_desc_t,
    host: *mut c_void,
    out: Out<ur_mem_handle_t>,
) -> Result<()> {
    let (layout, pitch) = (layout(format, desc)?, [desc.rowPitch, desc.slicePitch]);
    // SAFETY: with these flags, `host` points to the pixels of the whole image.
    let data = crate::memory::has_data(flags, host)?
        .then(|| unsafe { pixels::<Abi>(host, &layout, pitch) });
    out.put_new(Memory::image(context, layout, data.transpose()?)?)
}

#[entry(urMemImageCreateWithNativeHandle)]
fn import(
    handle: NativeHandle,
    context: Ref<Context>,
    format: &ur_image_format_t,
    desc: &ur_image_desc_t,
    properties: Option<&ur_mem_native_properties_t>,
    out: Out<ur_mem_handle_t>,
) -> Result<()> {
    out.put_new(Memory::import_image(
        context,
        layout(format, desc)?,
        adopted!(handle, properties),
    )?)
}

#[entry(urMemImageGetInfo)]
pub fn info(image: Ref<Memory>, key: ur_image_info_t, info: InfoWriter) -> Result<Written> {
    let layout = image.layout()?;
    let (format, shape) = (layout.format, layout.shape()?);
    match key {
        UR_IMAGE_INFO_FORMAT => info.put(ur_image_format_t {
            channelOrder: reverse_lookup(
                &[&CHANNEL_ORDERS[..], &MORE_ORDERS].concat(),
                format.order,
            )?,
            channelType: reverse_lookup(&CHANNEL_TYPES, format.channel)?,
        }),
        UR_IMAGE_INFO_ARRAY_SIZE => info.put(shape.layers),
        UR_IMAGE_INFO_NUM_MIP_LEVELS | UR_IMAGE_INFO_NUM_SAMPLES => info.put::<u32>(0),
        _ => image_info(layout, key, info),
    }
}
