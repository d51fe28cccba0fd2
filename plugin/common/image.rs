//! The image formats, image queries and image commands that PI and UR share.

use zepi_core::ChannelType::*;

use crate::prelude::*;

pub const CHANNEL_ORDERS: [(abi!(type image_channel_order), ChannelOrder); 9] = [
    (abi!(IMAGE_CHANNEL_ORDER_R), ChannelOrder::R),
    (abi!(IMAGE_CHANNEL_ORDER_A), ChannelOrder::A),
    (abi!(IMAGE_CHANNEL_ORDER_RG), ChannelOrder::Rg),
    (abi!(IMAGE_CHANNEL_ORDER_RA), ChannelOrder::Ra),
    (abi!(IMAGE_CHANNEL_ORDER_RGB), ChannelOrder::Rgb),
    (abi!(IMAGE_CHANNEL_ORDER_RGBA), ChannelOrder::Rgba),
    (abi!(IMAGE_CHANNEL_ORDER_BGRA), ChannelOrder::Bgra),
    (abi!(IMAGE_CHANNEL_ORDER_ARGB), ChannelOrder::Argb),
    (abi!(IMAGE_CHANNEL_ORDER_ABGR), ChannelOrder::Abgr),
];

pub const CHANNEL_TYPES: [(abi!(type image_channel_type), ChannelType); 12] = [
    (abi!(IMAGE_CHANNEL_TYPE_SNORM_INT8), SignedNormalized(1)),
    (abi!(IMAGE_CHANNEL_TYPE_SNORM_INT16), SignedNormalized(2)),
    (abi!(IMAGE_CHANNEL_TYPE_UNORM_INT8), UnsignedNormalized(1)),
    (abi!(IMAGE_CHANNEL_TYPE_UNORM_INT16), UnsignedNormalized(2)),
    (abi!(IMAGE_CHANNEL_TYPE_SIGNED_INT8), Signed(1)),
    (abi!(IMAGE_CHANNEL_TYPE_SIGNED_INT16), Signed(2)),
    (abi!(IMAGE_CHANNEL_TYPE_SIGNED_INT32), Signed(4)),
    (abi!(IMAGE_CHANNEL_TYPE_UNSIGNED_INT8), Unsigned(1)),
    (abi!(IMAGE_CHANNEL_TYPE_UNSIGNED_INT16), Unsigned(2)),
    (abi!(IMAGE_CHANNEL_TYPE_UNSIGNED_INT32), Unsigned(4)),
    (abi!(IMAGE_CHANNEL_TYPE_HALF_FLOAT), Float(2)),
    (abi!(IMAGE_CHANNEL_TYPE_FLOAT), Float(4)),
];

pub fn image_type(kind: abi!(type mem_type)) -> Result<ze::ze_image_type_t> {
    Ok(match kind {
        abi!(MEM_TYPE_IMAGE1D) => ze::ZE_IMAGE_TYPE_1D,
        abi!(MEM_TYPE_IMAGE1D_ARRAY) => ze::ZE_IMAGE_TYPE_1DARRAY,
        abi!(MEM_TYPE_IMAGE2D) => ze::ZE_IMAGE_TYPE_2D,
        abi!(MEM_TYPE_IMAGE2D_ARRAY) => ze::ZE_IMAGE_TYPE_2DARRAY,
        abi!(MEM_TYPE_IMAGE3D) => ze::ZE_IMAGE_TYPE_3D,
        other => return Err(unknown(other)),
    })
}

pub fn image_info(
    layout: &ImageLayout,
    key: abi!(type image_info),
    info: InfoWriter,
) -> Result<Written> {
    let shape = layout.shape()?;
    info.put(match key {
        abi!(IMAGE_INFO_ELEMENT_SIZE) => layout.format.pixel_size(),
        abi!(IMAGE_INFO_ROW_PITCH) => shape.row_pitch,
        abi!(IMAGE_INFO_SLICE_PITCH) => shape.slice_pitch,
        abi!(IMAGE_INFO_WIDTH) => layout.extent[0],
        abi!(IMAGE_INFO_HEIGHT) => shape.height,
        abi!(IMAGE_INFO_DEPTH) => shape.depth,
        _ => return Err(unknown_query(key)),
    })
}

fn region(image: &Ref<Memory>, ImageOrigin(origin): ImageOrigin) -> ImageRegion<'_> {
    ImageRegion { image, origin }
}

#[entry(piEnqueueMemImageRead, urEnqueueMemImageRead)]
fn read_image(
    queue: Ref<Queue>,
    image: Ref<Memory>,
    blocking: Blocking,
    origin: ImageOrigin,
    extent: ImageExtent,
    row: usize,
    slice: usize,
    to: DstPtr,
    events: EventArgs,
) -> Result<()> {
    let read = Command::ReadImage {
        to: to.0,
        pitch: [row, slice],
        from: region(&image, origin),
        extent: extent.0,
    };
    events.submit(&queue, CommandKind::ImageRead, blocking.0, read)
}

#[entry(piEnqueueMemImageWrite, urEnqueueMemImageWrite)]
fn write_image(
    queue: Ref<Queue>,
    image: Ref<Memory>,
    blocking: Blocking,
    origin: ImageOrigin,
    extent: ImageExtent,
    row: usize,
    slice: usize,
    from: RectSrcPtr,
    events: EventArgs,
) -> Result<()> {
    let write = Command::WriteImage {
        to: region(&image, origin),
        from: from.0,
        pitch: [row, slice],
        extent: extent.0,
    };
    events.submit(&queue, CommandKind::ImageWrite, blocking.0, write)
}

#[entry(piEnqueueMemImageCopy, urEnqueueMemImageCopy)]
fn copy_image(
    queue: Ref<Queue>,
    from: Ref<Memory>,
    to: Ref<Memory>,
    from_origin: ImageOrigin,
    to_origin: ImageOrigin,
    extent: ImageExtent,
    events: EventArgs,
) -> Result<()> {
    let (to, from, extent) = (region(&to, to_origin), region(&from, from_origin), extent.0);
    let copy = Command::CopyImage { to, from, extent };
    events.submit(&queue, CommandKind::ImageCopy, false, copy)
}
