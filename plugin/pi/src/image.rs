//! Images.

use crate::Front;
use crate::prelude::*;

const ORDERS: [(pi_image_channel_order, ChannelOrder); 8] = [
    (PI_IMAGE_CHANNEL_ORDER_R, ChannelOrder::R),
    (PI_IMAGE_CHANNEL_ORDER_A, ChannelOrder::A),
    (PI_IMAGE_CHANNEL_ORDER_RG, ChannelOrder::Rg),
    (PI_IMAGE_CHANNEL_ORDER_RA, ChannelOrder::Ra),
    (PI_IMAGE_CHANNEL_ORDER_RGBA, ChannelOrder::Rgba),
    (PI_IMAGE_CHANNEL_ORDER_BGRA, ChannelOrder::Bgra),
    (PI_IMAGE_CHANNEL_ORDER_ARGB, ChannelOrder::Argb),
    (PI_IMAGE_CHANNEL_ORDER_ABGR, ChannelOrder::Abgr),
];

const CHANNELS: [(pi_image_channel_type, ChannelType); 12] = [
    (
        PI_IMAGE_CHANNEL_TYPE_SNORM_INT8,
        ChannelType::SignedNormalized(1),
    ),
    (
        PI_IMAGE_CHANNEL_TYPE_SNORM_INT16,
        ChannelType::SignedNormalized(2),
    ),
    (
        PI_IMAGE_CHANNEL_TYPE_UNORM_INT8,
        ChannelType::UnsignedNormalized(1),
    ),
    (
        PI_IMAGE_CHANNEL_TYPE_UNORM_INT16,
        ChannelType::UnsignedNormalized(2),
    ),
    (PI_IMAGE_CHANNEL_TYPE_SIGNED_INT8, ChannelType::Signed(1)),
    (PI_IMAGE_CHANNEL_TYPE_SIGNED_INT16, ChannelType::Signed(2)),
    (PI_IMAGE_CHANNEL_TYPE_SIGNED_INT32, ChannelType::Signed(4)),
    (
        PI_IMAGE_CHANNEL_TYPE_UNSIGNED_INT8,
        ChannelType::Unsigned(1),
    ),
    (
        PI_IMAGE_CHANNEL_TYPE_UNSIGNED_INT16,
        ChannelType::Unsigned(2),
    ),
    (
        PI_IMAGE_CHANNEL_TYPE_UNSIGNED_INT32,
        ChannelType::Unsigned(4),
    ),
    (PI_IMAGE_CHANNEL_TYPE_HALF_FLOAT, ChannelType::Float(2)),
    (PI_IMAGE_CHANNEL_TYPE_FLOAT, ChannelType::Float(4)),
];

fn layout(format: &pi_image_format, desc: &pi_image_desc) -> Result<ImageLayout> {
    let unsupported = || error!(UnsupportedImageFormat, "{format:x?} is not supported");
    let format = ImageFormat {
        order: lookup(&ORDERS, format.image_channel_order).ok_or_else(unsupported)?,
        channel: lookup(&CHANNELS, format.image_channel_data_type).ok_or_else(unsupported)?,
    };
    ensure!(
        desc.num_mip_levels <= 1 && desc.num_samples <= 1,
        Unsupported,
        "mipmaps and multisampling are not supported"
    );
    let kind = match desc.image_type {
        PI_MEM_TYPE_IMAGE1D => ze::ZE_IMAGE_TYPE_1D,
        PI_MEM_TYPE_IMAGE1D_ARRAY => ze::ZE_IMAGE_TYPE_1DARRAY,
        PI_MEM_TYPE_IMAGE2D => ze::ZE_IMAGE_TYPE_2D,
        PI_MEM_TYPE_IMAGE2D_ARRAY => ze::ZE_IMAGE_TYPE_2DARRAY,
        PI_MEM_TYPE_IMAGE3D => ze::ZE_IMAGE_TYPE_3D,
        PI_MEM_TYPE_IMAGE1D_BUFFER | PI_MEM_TYPE_IMAGE_CUBEMAP => {
            return Err(error!(
                Unsupported,
                "images over buffers, and cube maps, are not supported"
            ));
        }
        other => return Err(unknown(other)),
    };
    Ok(ImageLayout::new(
        kind,
        format,
        [desc.image_width, desc.image_height, desc.image_depth],
        desc.image_array_size,
    ))
}

fn region(image: &Ref<Memory>, In(origin): In<pi_image_offset_struct>) -> ImageRegion<'_> {
    ImageRegion {
        image,
        origin: [origin.x, origin.y, origin.z],
    }
}

fn extent_of(In(extent): In<pi_image_region_struct>) -> [usize; 3] {
    [extent.width, extent.height, extent.depth]
}

/// An image is never stored in host memory, so data that it is to use is copied.
#[entry(piMemImageCreate)]
unsafe fn create(
    context: Ref<Context>,
    flags: pi_mem_flags,
    format: &pi_image_format,
    desc: &pi_image_desc,
    host: *mut c_void,
    out: Out<pi_mem>,
) -> Result<()> {
    let layout = layout(format, desc)?;
    let pitch = [desc.image_row_pitch, desc.image_slice_pitch];
    // SAFETY: with these flags `host` has the whole image.
    let data = crate::memory::has_data(flags, host)?
        .then(|| unsafe { pixels::<Front>(host, &layout, pitch) });
    out.give(Memory::image(context, layout, data.transpose()?)?);
    Ok(())
}

#[entry(piextMemImageCreateWithNativeHandle)]
fn import(
    handle: Foreign,
    context: Ref<Context>,
    transferred: bool,
    format: &pi_image_format,
    desc: &pi_image_desc,
    out: Out<pi_mem>,
) -> Result<()> {
    out.give(Memory::import_image(
        context,
        layout(format, desc)?,
        native(handle, transferred),
    )?);
    Ok(())
}

#[entry(piMemImageGetInfo)]
fn info(image: Ref<Memory>, key: pi_image_info, reply: Reply) -> Result<Answered> {
    let layout = image.layout()?;
    let shape = layout.shape()?;
    match key {
        PI_IMAGE_INFO_FORMAT => reply.put(pi_image_format {
            image_channel_order: reverse_lookup(&ORDERS, layout.format.order)?,
            image_channel_data_type: reverse_lookup(&CHANNELS, layout.format.channel)?,
        }),
        PI_IMAGE_INFO_ELEMENT_SIZE => reply.put(layout.format.pixel_size()),
        PI_IMAGE_INFO_ROW_PITCH => reply.put(shape.row_pitch),
        PI_IMAGE_INFO_SLICE_PITCH => reply.put(shape.slice_pitch),
        PI_IMAGE_INFO_WIDTH => reply.put(layout.extent[0]),
        PI_IMAGE_INFO_HEIGHT => reply.put(shape.height),
        PI_IMAGE_INFO_DEPTH => reply.put(shape.depth),
        _ => Err(unknown(key)),
    }
}

#[entry(piEnqueueMemImageRead)]
fn read(
    queue: Ref<Queue>,
    image: Ref<Memory>,
    blocking: pi_bool,
    origin: In<pi_image_offset_struct>,
    extent: In<pi_image_region_struct>,
    row: usize,
    slice: usize,
    to: Target,
    order: Enqueue,
) -> Result<()> {
    let command = Command::ReadImage {
        to: to.0,
        pitch: [row, slice],
        from: region(&image, origin),
        extent: extent_of(extent),
    };
    order.submit(
        &queue,
        CommandKind::ImageRead,
        blocking != PI_FALSE,
        command,
    )
}

#[entry(piEnqueueMemImageWrite)]
fn write(
    queue: Ref<Queue>,
    image: Ref<Memory>,
    blocking: pi_bool,
    origin: In<pi_image_offset_struct>,
    extent: In<pi_image_region_struct>,
    row: usize,
    slice: usize,
    from: Source,
    order: Enqueue,
) -> Result<()> {
    let command = Command::WriteImage {
        to: region(&image, origin),
        from: from.0,
        pitch: [row, slice],
        extent: extent_of(extent),
    };
    order.submit(
        &queue,
        CommandKind::ImageWrite,
        blocking != PI_FALSE,
        command,
    )
}

#[entry(piEnqueueMemImageCopy)]
fn copy(
    queue: Ref<Queue>,
    from: Ref<Memory>,
    to: Ref<Memory>,
    from_origin: In<pi_image_offset_struct>,
    to_origin: In<pi_image_offset_struct>,
    extent: In<pi_image_region_struct>,
    order: Enqueue,
) -> Result<()> {
    let command = Command::CopyImage {
        to: region(&to, to_origin),
        from: region(&from, from_origin),
        extent: extent_of(extent),
    };
    order.submit(&queue, CommandKind::ImageCopy, false, command)
}

#[entry(piEnqueueMemImageFill)]
fn fill(
    queue: Ref<Queue>,
    image: Ref<Memory>,
    #[len(16)] colour: Bytes,
    #[len(3)] origin: &[usize],
    #[len(3)] extent: &[usize],
    order: Enqueue,
) -> Result<()> {
    let three = |values: &[usize]| [values[0], values[1], values[2]];
    let colour = std::array::from_fn(|index| u32::from_ne_bytes(colour.0.as_chunks().0[index]));
    let command = Command::FillImage {
        to: ImageRegion {
            image: &image,
            origin: three(origin),
        },
        colour,
        extent: three(extent),
    };
    order.submit(&queue, CommandKind::ImageFill, false, command)
}
