//! Images, samplers, and the commands that copy images.

use level_zero_sys::*;

use super::append::check_same_extent;
use super::argument::{Address, check_enum, check_flags};
use super::chain::{Desc, Properties};
use super::output::Out;
use crate::backend::virtual_memory::Access;
use crate::backend::work::{ImageBox, Pitched, Work};
use crate::config::Features;
use crate::diagnostic::error::{Result, require};
use crate::driver::{self, Device, QueueScope};
use crate::handle::table::{Ref, Shared};
use crate::memory::access::check_access;
use crate::object::context::Context;
use crate::object::image::{DeviceResource, IMAGES, Image, SAMPLERS, Sampler, layout_of};
use crate::object::list::{EventArgs, List};
use crate::scheduler::command::{Action, Uses};
use crate::scheduler::lifetime;
use crate::submit;

pub fn properties(
    _: &Device,
    desc: Desc<ze_image_desc_t>,
    mut out: Properties<ze_image_properties_t>,
) -> Result {
    driver::need(Features::IMAGES)?;
    let linear = match layout_of(&desc)?.channel_type {
        ZE_IMAGE_FORMAT_TYPE_UINT | ZE_IMAGE_FORMAT_TYPE_SINT => 0,
        _ => ZE_IMAGE_SAMPLER_FILTER_FLAG_LINEAR.0,
    };
    out.samplerFilterFlags = ZE_IMAGE_SAMPLER_FILTER_FLAG_POINT.0 | linear;
    Ok(())
}

pub fn create(
    context: Ref<Context>,
    device: &'static Device,
    desc: Desc<ze_image_desc_t>,
    out: Out<ze_image_handle_t>,
) -> Result {
    driver::need(Features::IMAGES)?;
    let known = ZE_IMAGE_FLAG_KERNEL_WRITE.0 | ZE_IMAGE_FLAG_BIAS_UNCACHED.0;
    check_flags(desc.flags, known)?;
    let layout = layout_of(&desc)?;
    let resource = driver::get()?.backend.create_image(device.root, &layout)?;
    let storage = DeviceResource {
        context: context.id,
        device,
        resource,
    };
    out.write(IMAGES.add(Image { storage, layout })?.raw())
}

pub fn destroy(image: Shared<Image>) -> Result {
    lifetime::destroy_boxed(&IMAGES, image.id)
}

/// All images are always resident, so making one resident and evicting it are only checked.
pub fn change_residency(context: Ref<Context>, device: &Device, image: Shared<Image>) -> Result {
    image.storage.check_reachable(image.id, context.id, device)
}

pub fn create_sampler(
    context: Ref<Context>,
    device: &'static Device,
    desc: Desc<ze_sampler_desc_t>,
    out: Out<ze_sampler_handle_t>,
) -> Result {
    driver::need(Features::IMAGES)?;
    let (address, filter) = (desc.addressMode.0, desc.filterMode.0);
    check_enum("address mode", address, ZE_SAMPLER_ADDRESS_MODE_MIRROR.0)?;
    check_enum("filter mode", filter, ZE_SAMPLER_FILTER_MODE_LINEAR.0)?;
    let resource = driver::get()?.backend.create_sampler(device.root, &desc)?;
    let storage = DeviceResource {
        context: context.id,
        device,
        resource,
    };
    out.write(SAMPLERS.add(Sampler(storage))?.raw())
}

pub fn destroy_sampler(sampler: Shared<Sampler>) -> Result {
    lifetime::destroy_boxed(&SAMPLERS, sampler.id)
}

/// The part of an image that a command for `target` names. No region means all of it.
fn part_of(
    image: &Shared<Image>,
    region: Option<&ze_image_region_t>,
    target: &QueueScope,
) -> Result<Box<ImageBox>> {
    let (id, storage) = (image.id, &image.storage);
    storage.check_reachable(id, target.context, target.device)?;
    let whole = image.layout.extent;
    let (origin, extent) = region.map_or(([0; 3], whole), |it| {
        let origin = [it.originX, it.originY, it.originZ].map(|it| it as usize);
        let extent = [it.width, it.height.max(1), it.depth.max(1)];
        (origin, extent.map(|it| it as usize))
    });
    require!(
        extent[0] != 0 && (0..3).all(|axis| origin[axis] + extent[axis] <= whole[axis]),
        Region,
        "a region of {extent:?} at {origin:?} is empty or outside {id}, of {whole:?}"
    );
    Ok(Box::new(ImageBox {
        image: storage.resource.clone(),
        origin,
        extent,
        pixel_size: image.layout.pixel_size(),
    }))
}

pub fn copy(list: Ref<List>, to: Shared<Image>, from: Shared<Image>, events: EventArgs) -> Result {
    copy_region(list, to, from, None, None, events)
}

pub fn copy_region(
    list: Ref<List>,
    to: Shared<Image>,
    from: Shared<Image>,
    to_region: Option<&ze_image_region_t>,
    from_region: Option<&ze_image_region_t>,
    events: EventArgs,
) -> Result {
    let mut list = list.write()?;
    let (id, other_id) = (to.id, from.id);
    let [format, other] =
        [to.layout, from.layout].map(|it| (it.channels, it.channel_type, it.channel_bytes));
    require!(
        format == other,
        Region,
        "{id} and {other_id} differ in format"
    );
    let to = part_of(&to, to_region, &list.desc.target)?;
    let from = part_of(&from, from_region, &list.desc.target)?;
    check_same_extent(to.extent, from.extent)?;
    let is_apart = |axis: usize| to.origin[axis].abs_diff(from.origin[axis]) >= to.extent[axis];
    require!(
        id != other_id || (0..3).any(is_apart),
        Region,
        ZE_RESULT_ERROR_OVERLAPPING_REGIONS,
        "the regions of {id} overlap"
    );
    let action = Action::Run(Work::CopyImage { to, from });
    // SAFETY: the action names no memory.
    unsafe {
        submit::append(
            &mut list,
            &events,
            action,
            Uses::from_slice(&[id, other_id]),
        )
    }
}

/// Appends a copy between an image and memory, which it reads or writes as `access` says. A pitch
/// of zero means tightly packed.
fn transfer(
    list: Ref<List>,
    image: &Shared<Image>,
    region: Option<&ze_image_region_t>,
    Address(address): Address,
    pitches: [u32; 2],
    events: EventArgs,
    access: Access,
) -> Result {
    let mut list = list.write()?;
    let part = part_of(image, region, &list.desc.target)?;
    let [width, rows, slices] = part.extent;
    let row = width * image.layout.pixel_size();
    let given = |index: usize| Some(pitches[index] as usize).filter(|pitch| *pitch != 0);
    let row_pitch = given(0).unwrap_or(row);
    let slice_pitch = given(1).filter(|_| slices > 1).unwrap_or(row_pitch * rows);
    require!(
        row_pitch >= row && slice_pitch >= row_pitch * rows,
        Region,
        "the pitches {pitches:?} are too small for {rows} rows of {row} bytes"
    );
    let memory = Pitched {
        address,
        row_pitch,
        slice_pitch,
    };
    let (size, mut uses) = (
        memory.span([row, rows, slices]),
        Uses::from_slice(&[image.id]),
    );
    check_access(&list.desc.target, address, size, access, &mut uses)?;
    let work = match (access, part, memory) {
        (Access::Write, from, to) => Work::ReadImage { to, from },
        (_, to, from) => Work::WriteImage { to, from },
    };
    // SAFETY: `check_access` has passed.
    unsafe { submit::append(&mut list, &events, Action::Run(work), uses) }
}

pub fn read(
    list: Ref<List>,
    to: Address,
    image: Shared<Image>,
    region: Option<&ze_image_region_t>,
    events: EventArgs,
) -> Result {
    read_pitched(list, to, image, region, 0, 0, events)
}

pub fn read_pitched(
    list: Ref<List>,
    to: Address,
    image: Shared<Image>,
    region: Option<&ze_image_region_t>,
    row_pitch: u32,
    slice_pitch: u32,
    events: EventArgs,
) -> Result {
    let pitches = [row_pitch, slice_pitch];
    transfer(list, &image, region, to, pitches, events, Access::Write)
}

pub fn write(
    list: Ref<List>,
    image: Shared<Image>,
    from: Address,
    region: Option<&ze_image_region_t>,
    events: EventArgs,
) -> Result {
    write_pitched(list, image, from, region, 0, 0, events)
}

pub fn write_pitched(
    list: Ref<List>,
    image: Shared<Image>,
    from: Address,
    region: Option<&ze_image_region_t>,
    row_pitch: u32,
    slice_pitch: u32,
    events: EventArgs,
) -> Result {
    let pitches = [row_pitch, slice_pitch];
    transfer(list, &image, region, from, pitches, events, Access::Read)
}
