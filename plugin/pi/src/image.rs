//! PI's entry points that create, import, query and fill images.

use crate::common::image::{CHANNEL_ORDERS, CHANNEL_TYPES, image_info, image_type};
use crate::prelude::*;

fn layout(format: &pi_image_format, desc: &pi_image_desc) -> Result<ImageLayout> {
    let unsupported = || error!(UnsupportedImageFormat, "{format:x?} is not supported");
    let format = ImageFormat {
        order: lookup(&CHANNEL_ORDERS, format.image_channel_order).ok_or_else(unsupported)?,
        channel: lookup(&CHANNEL_TYPES, format.image_channel_data_type).ok_or_else(unsupported)?,
    };
    ensure!(
        desc.num_mip_levels <= 1 && desc.num_samples <= 1,
        Unsupported,
        "mipmaps and multisampling are not supported"
    );
    let kind = match desc.image_type {
        PI_MEM_TYPE_IMAGE1D_BUFFER | PI_MEM_TYPE_IMAGE_CUBEMAP => {
            return Err(error!(
                Unsupported,
                "images over buffers, and cube maps, are not supported"
            ));
        }
        other => image_type(other)?,
    };
    Ok(ImageLayout::new(
        kind,
        format,
        [desc.image_width, desc.image_height, desc.image_depth],
        desc.image_array_size,
    ))
}

/// An image is never stored in host memory, so the host data is copied even with
/// `PI_MEM_FLAGS_HOST_PTR_USE`.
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
    // SAFETY: with these flags, `host` points to the pixels of the whole image.
    let data = crate::memory::has_data(flags, host)?
        .then(|| unsafe { pixels::<Abi>(host, &layout, pitch) });
    out.put_new(Memory::image(context, layout, data.transpose()?)?)
}

#[entry(piextMemImageCreateWithNativeHandle)]
fn import(
    handle: NativeHandle,
    context: Ref<Context>,
    transferred: bool,
    format: &pi_image_format,
    desc: &pi_image_desc,
    out: Out<pi_mem>,
) -> Result<()> {
    out.put_new(Memory::import_image(
        context,
        layout(format, desc)?,
        native(handle, transferred),
    )?)
}

#[entry(piMemImageGetInfo)]
fn info(image: Ref<Memory>, key: pi_image_info, info: InfoWriter) -> Result<Written> {
    let layout = image.layout()?;
    match key {
        PI_IMAGE_INFO_FORMAT => info.put(pi_image_format {
            image_channel_order: reverse_lookup(&CHANNEL_ORDERS, layout.format.order)?,
            image_channel_data_type: reverse_lookup(&CHANNEL_TYPES, layout.format.channel)?,
        }),
        _ => image_info(layout, key, info),
    }
}

#[entry(piEnqueueMemImageFill)]
fn fill(
    queue: Ref<Queue>,
    image: Ref<Memory>,
    #[len(16)] colour: Bytes,
    #[len(3)] origin: &[usize],
    #[len(3)] extent: &[usize],
    events: EventArgs,
) -> Result<()> {
    let three = |values: &[usize]| [values[0], values[1], values[2]];
    let colour = std::array::from_fn(|index| u32::from_ne_bytes(colour.0.as_chunks().0[index]));
    let (image, origin, extent) = (&image, three(origin), three(extent));
    let to = ImageRegion { image, origin };
    let command = Command::FillImage { to, colour, extent };
    events.submit(&queue, CommandKind::ImageFill, false, command)
}
