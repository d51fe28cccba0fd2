//! Images.

use crate::Front;
use crate::front::adopted;
use crate::prelude::*;
use crate::transfer::{extent_of, origin_of};

const ORDERS: [(ur_image_channel_order_t, ChannelOrder); 10] = [
    (UR_IMAGE_CHANNEL_ORDER_R, ChannelOrder::R),
    (UR_IMAGE_CHANNEL_ORDER_A, ChannelOrder::A),
    (UR_IMAGE_CHANNEL_ORDER_RG, ChannelOrder::Rg),
    (UR_IMAGE_CHANNEL_ORDER_RA, ChannelOrder::Ra),
    (UR_IMAGE_CHANNEL_ORDER_RGBA, ChannelOrder::Rgba),
    (UR_IMAGE_CHANNEL_ORDER_BGRA, ChannelOrder::Bgra),
    (UR_IMAGE_CHANNEL_ORDER_ARGB, ChannelOrder::Argb),
    (UR_IMAGE_CHANNEL_ORDER_ABGR, ChannelOrder::Abgr),
    (UR_IMAGE_CHANNEL_ORDER_INTENSITY, ChannelOrder::Intensity),
    (UR_IMAGE_CHANNEL_ORDER_LUMINANCE, ChannelOrder::Luminance),
];

const CHANNELS: [(ur_image_channel_type_t, ChannelType); 12] = {
    use ChannelType::*;
    [
        (UR_IMAGE_CHANNEL_TYPE_SNORM_INT8, SignedNormalized(1)),
        (UR_IMAGE_CHANNEL_TYPE_SNORM_INT16, SignedNormalized(2)),
        (UR_IMAGE_CHANNEL_TYPE_UNORM_INT8, UnsignedNormalized(1)),
        (UR_IMAGE_CHANNEL_TYPE_UNORM_INT16, UnsignedNormalized(2)),
        (UR_IMAGE_CHANNEL_TYPE_SIGNED_INT8, Signed(1)),
        (UR_IMAGE_CHANNEL_TYPE_SIGNED_INT16, Signed(2)),
        (UR_IMAGE_CHANNEL_TYPE_SIGNED_INT32, Signed(4)),
        (UR_IMAGE_CHANNEL_TYPE_UNSIGNED_INT8, Unsigned(1)),
        (UR_IMAGE_CHANNEL_TYPE_UNSIGNED_INT16, Unsigned(2)),
        (UR_IMAGE_CHANNEL_TYPE_UNSIGNED_INT32, Unsigned(4)),
        (UR_IMAGE_CHANNEL_TYPE_HALF_FLOAT, Float(2)),
        (UR_IMAGE_CHANNEL_TYPE_FLOAT, Float(4)),
    ]
};

fn layout(format: &ur_image_format_t, desc: &ur_image_desc_t) -> Result<ImageLayout> {
    let known = lookup(&ORDERS, format.channelOrder).zip(lookup(&CHANNELS, format.channelType));
    let (order, channel) =
        known.ok_or_else(|| error!(UnsupportedImageFormat, "{format:x?} is not supported"))?;
    ensure!(
        desc.numMipLevel <= 1 && desc.numSamples <= 1,
        Unsupported,
        "mipmaps and multisampling are not supported"
    );
    let kind = match desc.type_ {
        UR_MEM_TYPE_IMAGE1D => ze::ZE_IMAGE_TYPE_1D,
        UR_MEM_TYPE_IMAGE1D_ARRAY => ze::ZE_IMAGE_TYPE_1DARRAY,
        UR_MEM_TYPE_IMAGE2D => ze::ZE_IMAGE_TYPE_2D,
        UR_MEM_TYPE_IMAGE2D_ARRAY => ze::ZE_IMAGE_TYPE_2DARRAY,
        UR_MEM_TYPE_IMAGE3D => ze::ZE_IMAGE_TYPE_3D,
        UR_MEM_TYPE_IMAGE_CUBEMAP_EXP | UR_MEM_TYPE_IMAGE_GATHER_EXP => {
            return Err(error!(
                Unsupported,
                "cube maps and gather images are not supported"
            ));
        }
        other => return Err(unknown(other)),
    };
    Ok(ImageLayout::new(
        kind,
        ImageFormat { order, channel },
        [desc.width, desc.height, desc.depth],
        desc.arraySize,
    ))
}

fn region(image: &Ref<Memory>, origin: ur_rect_offset_t) -> ImageRegion<'_> {
    ImageRegion {
        image,
        origin: origin_of(origin),
    }
}

/// An image is never stored in host memory, so data that it is to use is copied.
#[slot(urMemImageCreate)]
unsafe fn create(
    context: Ref<Context>,
    flags: ur_mem_flags_t,
    format: &ur_image_format_t,
    desc: &ur_image_desc_t,
    host: *mut c_void,
    out: Out<ur_mem_handle_t>,
) -> Result<()> {
    let (layout, pitch) = (layout(format, desc)?, [desc.rowPitch, desc.slicePitch]);
    // SAFETY: with these flags `host` has the whole image.
    let data = crate::memory::has_data(flags, host)?
        .then(|| unsafe { pixels::<Front>(host, &layout, pitch) });
    out.give(Memory::image(context, layout, data.transpose()?)?);
    Ok(())
}

#[slot(urMemImageCreateWithNativeHandle)]
fn import(
    handle: Foreign,
    context: Ref<Context>,
    format: &ur_image_format_t,
    desc: &ur_image_desc_t,
    properties: Option<&ur_mem_native_properties_t>,
    out: Out<ur_mem_handle_t>,
) -> Result<()> {
    out.give(Memory::import_image(
        context,
        layout(format, desc)?,
        adopted!(handle, properties),
    )?);
    Ok(())
}

#[slot(urMemImageGetInfo)]
fn info(image: Ref<Memory>, key: ur_image_info_t, reply: Reply) -> Result<Answered> {
    let layout = image.layout()?;
    let (format, shape) = (layout.format, layout.shape()?);
    match key {
        UR_IMAGE_INFO_FORMAT => reply.put(ur_image_format_t {
            channelOrder: reverse_lookup(&ORDERS, format.order)?,
            channelType: reverse_lookup(&CHANNELS, format.channel)?,
        }),
        UR_IMAGE_INFO_ELEMENT_SIZE => reply.put(format.pixel_size()),
        UR_IMAGE_INFO_ROW_PITCH => reply.put(shape.row_pitch),
        UR_IMAGE_INFO_SLICE_PITCH => reply.put(shape.slice_pitch),
        UR_IMAGE_INFO_WIDTH => reply.put(layout.extent[0]),
        UR_IMAGE_INFO_HEIGHT => reply.put(shape.height),
        UR_IMAGE_INFO_DEPTH => reply.put(shape.depth),
        UR_IMAGE_INFO_ARRAY_SIZE => reply.put(shape.layers),
        UR_IMAGE_INFO_NUM_MIP_LEVELS | UR_IMAGE_INFO_NUM_SAMPLES => reply.put::<u32>(0),
        _ => Err(unanswered(key)),
    }
}

#[slot(urEnqueueMemImageRead)]
fn read(
    queue: Ref<Queue>,
    image: Ref<Memory>,
    blocking: bool,
    origin: ur_rect_offset_t,
    extent: ur_rect_region_t,
    row: usize,
    slice: usize,
    to: Target,
    order: Enqueue,
) -> Result<()> {
    let (from, extent) = (region(&image, origin), extent_of(extent));
    order.submit(
        &queue,
        CommandKind::ImageRead,
        blocking,
        Command::ReadImage {
            to: to.0,
            pitch: [row, slice],
            from,
            extent,
        },
    )
}

#[slot(urEnqueueMemImageWrite)]
fn write(
    queue: Ref<Queue>,
    image: Ref<Memory>,
    blocking: bool,
    origin: ur_rect_offset_t,
    extent: ur_rect_region_t,
    row: usize,
    slice: usize,
    from: Target,
    order: Enqueue,
) -> Result<()> {
    let (to, extent) = (region(&image, origin), extent_of(extent));
    order.submit(
        &queue,
        CommandKind::ImageWrite,
        blocking,
        Command::WriteImage {
            to,
            from: from.0,
            pitch: [row, slice],
            extent,
        },
    )
}

#[slot(urEnqueueMemImageCopy)]
fn copy(
    queue: Ref<Queue>,
    from: Ref<Memory>,
    to: Ref<Memory>,
    from_origin: ur_rect_offset_t,
    to_origin: ur_rect_offset_t,
    extent: ur_rect_region_t,
    order: Enqueue,
) -> Result<()> {
    let (to, from, extent) = (
        region(&to, to_origin),
        region(&from, from_origin),
        extent_of(extent),
    );
    order.submit(
        &queue,
        CommandKind::ImageCopy,
        false,
        Command::CopyImage { to, from, extent },
    )
}
