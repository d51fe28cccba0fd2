//! UR's entry points for bindless images. The handle of an image's memory is that of a memory object.

use crate::image::layout;
use crate::prelude::*;

type ImageWord = ur_exp_image_mem_native_handle_t;

fn image_of(word: ImageWord) -> Result<Ref<Memory>> {
    Handle::new(word).get()
}

#[entry(urBindlessImagesImageAllocateExp)]
fn allocate(
    context: Ref<Context>,
    device: Ref<Device>,
    format: &ur_image_format_t,
    desc: &ur_image_desc_t,
    out: Out<ImageWord>,
) -> Result<()> {
    let image = Memory::bindless_image(context, &device, layout(format, desc)?, None)?;
    out.put(image.into_handle())
}

#[entry(urBindlessImagesMapExternalArrayExp)]
fn map_external(
    context: Ref<Context>,
    device: Ref<Device>,
    format: &ur_image_format_t,
    desc: &ur_image_desc_t,
    memory: Ref<ExternalMemory>,
    out: Out<ImageWord>,
) -> Result<()> {
    let image = Memory::bindless_image(context, &device, layout(format, desc)?, Some(&memory))?;
    out.put(image.into_handle())
}

#[entry(urBindlessImagesImageFreeExp)]
fn free(_context: Ref<Context>, _device: Ref<Device>, image: usize) -> Result<()> {
    release(Handle::<Memory>::new(image))
}

/// libsycl frees a mapped external image with this.
#[entry(urBindlessImagesMipmapFreeExp)]
fn free_mipmap(context: Ref<Context>, device: Ref<Device>, image: usize) -> Result<()> {
    free(context, device, image)
}

/// An image can start only where an allocation of the driver does, so the memory gets one.
#[entry(urUSMPitchedAllocExp)]
fn allocate_pitched(
    context: Ref<Context>,
    device: Ref<Device>,
    desc: crate::usm::UsmDesc,
    pool: Option<Ref<UsmPool>>,
    width: usize,
    height: usize,
    pixel: usize,
    out: Out<*mut c_void>,
    out_pitch: Out<usize>,
) -> Result<()> {
    let (pitch, mut desc) = (context.image_pitch(&device, width, height, pixel)?, desc);
    desc.0.alignment = desc.0.alignment.max(64 << 10);
    let (kind, size) = (MemoryKind::Device, pitch.saturating_mul(height));
    crate::usm::allocate(&context, kind, Some(&device), desc, pool, size, out)?;
    out_pitch.put(pitch)
}

pub fn create_handle(
    (context, device): (Ref<Context>, Ref<Device>),
    memory: ImageWord,
    (format, desc): (&ur_image_format_t, &ur_image_desc_t),
    sampler: Option<SamplerOptions>,
    out: Out<ur_exp_image_native_handle_t>,
) -> Result<()> {
    let (memory, layout) = (ImageMemory::of(memory), layout(format, desc)?);
    out.put(Context::create_image_handle(&context, &device, memory, layout, sampler)? as usize)
}

#[entry(urBindlessImagesUnsampledImageCreateExp)]
fn create_unsampled(
    context: Ref<Context>,
    device: Ref<Device>,
    memory: usize,
    format: &ur_image_format_t,
    desc: &ur_image_desc_t,
    out: Out<ur_exp_image_native_handle_t>,
) -> Result<()> {
    create_handle((context, device), memory, (format, desc), None, out)
}

#[entry(urBindlessImagesSampledImageCreateExp)]
fn create_sampled(
    context: Ref<Context>,
    device: Ref<Device>,
    memory: usize,
    format: &ur_image_format_t,
    desc: &ur_image_desc_t,
    sampler: &ur_sampler_desc_t,
    out: Out<ur_exp_image_native_handle_t>,
) -> Result<()> {
    let sampler = Some(crate::sampler::options(sampler)?);
    create_handle((context, device), memory, (format, desc), sampler, out)
}

#[entry(urBindlessImagesUnsampledImageHandleDestroyExp)]
fn destroy_unsampled(context: Ref<Context>, device: Ref<Device>, handle: usize) -> Result<()> {
    context.destroy_image_handle(&device, handle as u64)
}

#[entry(urBindlessImagesSampledImageHandleDestroyExp)]
fn destroy_sampled(context: Ref<Context>, device: Ref<Device>, handle: usize) -> Result<()> {
    context.destroy_image_handle(&device, handle as u64)
}

/// The caller gives no size for its output. libsycl's is a `size_t` that starts as zero.
#[entry(urBindlessImagesImageGetInfoExp)]
unsafe fn info(
    _context: Ref<Context>,
    image: usize,
    key: ur_image_info_t,
    value: *mut c_void,
    size: *mut usize,
) -> Result<Written> {
    // SAFETY: an output that is not null has room for the answer.
    let info = unsafe { ThreeArgs::<Abi>::convert(usize::MAX, value, size) }?;
    crate::image::info(image_of(image)?, key, info)
}

fn is_supported(
    device: &Device,
    desc: &ur_image_desc_t,
    format: &ur_image_format_t,
    memory: ur_exp_image_mem_type_t,
) -> Result<bool> {
    let is_usm = match memory {
        UR_EXP_IMAGE_MEM_TYPE_USM_POINTER => true,
        UR_EXP_IMAGE_MEM_TYPE_OPAQUE_HANDLE => false,
        other => return Err(unknown(other)),
    };
    let is_array = [UR_MEM_TYPE_IMAGE1D_ARRAY, UR_MEM_TYPE_IMAGE2D_ARRAY].contains(&desc.type_);
    Ok(device.has_bindless_images()
        && !(is_usm && is_array)
        && layout(format, desc).is_ok_and(|it| it.fits(device) && it.format.is_bindless()))
}

#[entry(urBindlessImagesGetImageMemoryHandleTypeSupportExp)]
fn supports_memory(
    context: Ref<Context>,
    device: Ref<Device>,
    desc: &ur_image_desc_t,
    format: &ur_image_format_t,
    memory: ur_exp_image_mem_type_t,
    out: Out<ur_bool_t>,
) -> Result<()> {
    context.check_device(&device)?;
    out.put(is_supported(&device, desc, format, memory)?.into())
}

#[entry(urBindlessImagesGetImageSampledHandleSupportExp)]
fn supports_sampled(
    context: Ref<Context>,
    device: Ref<Device>,
    desc: &ur_image_desc_t,
    format: &ur_image_format_t,
    memory: ur_exp_image_mem_type_t,
    out: Out<ur_bool_t>,
) -> Result<()> {
    supports_memory(context, device, desc, format, memory, out)
}

/// SYCL has no unsampled images in USM.
#[entry(urBindlessImagesGetImageUnsampledHandleSupportExp)]
fn supports_unsampled(
    context: Ref<Context>,
    device: Ref<Device>,
    desc: &ur_image_desc_t,
    format: &ur_image_format_t,
    memory: ur_exp_image_mem_type_t,
    out: Out<ur_bool_t>,
) -> Result<()> {
    match memory {
        UR_EXP_IMAGE_MEM_TYPE_USM_POINTER => out.put(false.into()),
        _ => supports_memory(context, device, desc, format, memory, out),
    }
}

/// The source or the target of a copy. Its pointer is an image's memory, or USM or host memory.
pub type CopySide<'a> = (Address, &'a ur_image_desc_t, &'a ur_image_format_t);

/// The unit of a copy's width and x offsets. It is bytes from runtime 2026.0 on.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Unit {
    Bytes,
    Pixels,
}

/// A side of a copy whose x offset is in pixels.
struct Located {
    pointer: Address,
    image: Option<Ref<Memory>>,
    origin: [usize; 3],
    pitch: [usize; 2],
}

impl Located {
    /// UR counts the layers of a one-dimensional array along z, and the core along y.
    fn axes(&self, [x, y, z]: [usize; 3]) -> [usize; 3] {
        let layout = self.image.as_ref().and_then(|image| image.layout().ok());
        match layout.map(|layout| layout.kind) {
            Some(ze::ZE_IMAGE_TYPE_1DARRAY) => [x, z, y],
            _ => [x, y, z],
        }
    }

    fn region(&self) -> Option<ImageRegion<'_>> {
        let (image, origin) = (self.image.as_ref()?, self.axes(self.origin));
        Some(ImageRegion { image, origin })
    }

    fn rectangle(&self, pixel: usize) -> RectOperand<'_> {
        let [x, y, z] = self.origin;
        let origin = [x.saturating_mul(pixel), y, z];
        (Operand::Pointer(self.pointer), origin, self.pitch)
    }

    fn start(&self, pixel: usize) -> Address {
        let ([x, y, z], [row, slice]) = (self.origin, self.pitch);
        let steps = [(x, pixel), (y, row), (z, slice)];
        (steps.iter()).fold(self.pointer, |at, (n, size)| at.plus(n.wrapping_mul(*size)))
    }
}

pub fn copy_between(
    queue: &Ref<Queue>,
    [from, to]: [CopySide; 2],
    region: ur_exp_image_copy_region_t,
    unit: Unit,
    events: EventArgs,
) -> Result<()> {
    let pixel = crate::image::pixel_format(from.2)?.pixel_size();
    let in_pixels = |[x, y, z]: [u64; 3]| {
        let per_pixel = if unit == Unit::Bytes { pixel } else { 1 };
        ensure!(
            (x as usize).is_multiple_of(per_pixel),
            InvalidValue,
            "{x} bytes are no whole number of pixels of {pixel}"
        );
        Ok([x as usize / per_pixel, y as usize, z as usize])
    };
    let ur_rect_region_t {
        width,
        height,
        depth,
    } = region.copyExtent;
    let extent = in_pixels([width, height.max(1), depth.max(1)])?;
    let locate = |(pointer, desc, _): CopySide, offset: ur_rect_offset_t| {
        // The runtimes that count in pixels may give only the width of host memory.
        let width = desc.width.max(extent[0]).saturating_mul(pixel);
        let row = match desc.rowPitch {
            0 if unit == Unit::Pixels => width,
            given => given.max(extent[0].saturating_mul(pixel)),
        };
        Ok::<_, Error>(Located {
            pointer,
            image: Ref::from_handle(pointer.get()),
            origin: in_pixels([offset.x, offset.y, offset.z])?,
            pitch: [row, row.saturating_mul(desc.height.max(extent[1]))],
        })
    };
    let (from, to) = (
        locate(from, region.srcOffset)?,
        locate(to, region.dstOffset)?,
    );
    let (kind, command) = match (to.region(), from.region()) {
        (Some(target), Some(source)) => (
            CommandKind::ImageCopy,
            Command::CopyImage {
                to: target,
                from: source,
                extent: from.axes(extent),
            },
        ),
        (Some(target), None) => (
            CommandKind::ImageWrite,
            Command::WriteImage {
                to: target,
                from: from.start(pixel),
                pitch: from.pitch,
                extent: to.axes(extent),
            },
        ),
        (None, Some(source)) => (
            CommandKind::ImageRead,
            Command::ReadImage {
                to: to.start(pixel),
                pitch: to.pitch,
                from: source,
                extent: from.axes(extent),
            },
        ),
        (None, None) => {
            let extent = [extent[0].saturating_mul(pixel), extent[1], extent[2]];
            let copy = Command::rectangle_copy(to.rectangle(pixel), from.rectangle(pixel), extent)?;
            (CommandKind::ImageCopy, copy)
        }
    };
    events.submit(queue, kind, false, command)
}

/// The flags and input types say nothing that the two pointers do not.
#[entry(urBindlessImagesImageCopyExp)]
fn copy(
    queue: Ref<Queue>,
    from: SrcPtr,
    to: DstPtr,
    from_desc: &ur_image_desc_t,
    to_desc: &ur_image_desc_t,
    from_format: &ur_image_format_t,
    to_format: &ur_image_format_t,
    region: In<ur_exp_image_copy_region_t>,
    flags: ur_exp_image_copy_flags_t,
    _types: ur_exp_image_copy_input_types_t,
    events: EventArgs,
) -> Result<()> {
    check_flags(flags, UR_EXP_IMAGE_COPY_FLAGS_MASK)?;
    let sides = [(from.0, from_desc, from_format), (to.0, to_desc, to_format)];
    copy_between(&queue, sides, region.0, Unit::Bytes, events)
}
