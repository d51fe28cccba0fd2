//! Images, samplers, and the commands that copy images.

// The specification fixes these functions' arguments.
#![allow(clippy::too_many_arguments)]

use level_zero_sys::*;

use super::append::{Events, Signal, order};
use super::argument::{Address, Count, Desc, Properties, check_enum, check_flags};
use crate::config::Feature;
use crate::engine::{Access, ImageBox, Pitched, Work};
use crate::error::{Result, require};
use crate::handle::{Ref, Shared};
use crate::object::context::Context;
use crate::object::driver::{self, Device};
use crate::object::image::{IMAGES, Image, Placed, SAMPLERS, Sampler, shape_of};
use crate::object::list::{List, Order};
use crate::object::memory::check_access;
use crate::object::queue::Target;

pub fn properties(
    _: &Device,
    desc: Desc<ze_image_desc_t>,
    mut out: Properties<ze_image_properties_t>,
) -> Result {
    driver::need(Feature::Images)?;
    let linear = match shape_of(&desc)?.channel_type {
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
    out: &mut ze_image_handle_t,
) -> Result {
    driver::need(Feature::Images)?;
    check_flags(
        desc.flags,
        ZE_IMAGE_FLAG_KERNEL_WRITE.0 | ZE_IMAGE_FLAG_BIAS_UNCACHED.0,
    )?;
    let shape = shape_of(&desc)?;
    let resource = driver::get()?.engine.create_image(device.root, &shape)?;
    *out = IMAGES
        .add(Image {
            placed: Placed {
                context: context.id,
                device,
                resource,
            },
            shape,
        })?
        .raw();
    Ok(())
}

pub fn destroy(image: Shared<Image>) -> Result {
    IMAGES.delete(image.id)
}

/// All images are always resident, so making one so and evicting it are only checked.
pub fn change_residency(
    context: Ref<Context>,
    device: &'static Device,
    image: Shared<Image>,
) -> Result {
    let target = Target {
        context: context.id,
        device,
        group: driver::get()?.queue_group(0)?,
    };
    image.placed.check_reachable(image.id, &target)
}

pub fn create_sampler(
    context: Ref<Context>,
    device: &'static Device,
    desc: Desc<ze_sampler_desc_t>,
    out: &mut ze_sampler_handle_t,
) -> Result {
    driver::need(Feature::Images)?;
    check_enum(
        "address mode",
        desc.addressMode.0,
        ZE_SAMPLER_ADDRESS_MODE_MIRROR.0,
    )?;
    check_enum(
        "filter mode",
        desc.filterMode.0,
        ZE_SAMPLER_FILTER_MODE_LINEAR.0,
    )?;
    let resource = driver::get()?.engine.create_sampler(device.root, &desc)?;
    *out = SAMPLERS
        .add(Sampler(Placed {
            context: context.id,
            device,
            resource,
        }))?
        .raw();
    Ok(())
}

pub fn destroy_sampler(sampler: Shared<Sampler>) -> Result {
    SAMPLERS.delete(sampler.id)
}

/// The part of an image that a command for `target` names. No region means all of it.
fn part_of(
    image: &Shared<Image>,
    region: Option<&ze_image_region_t>,
    target: &Target,
) -> Result<ImageBox> {
    image.placed.check_reachable(image.id, target)?;
    let whole = image.shape.extent;
    let (origin, extent) = region.map_or(([0; 3], whole), |it| {
        let origin = [it.originX, it.originY, it.originZ].map(|it| it as usize);
        (
            origin,
            [it.width, it.height.max(1), it.depth.max(1)].map(|it| it as usize),
        )
    });
    require!(
        extent[0] != 0 && (0..3).all(|axis| origin[axis] + extent[axis] <= whole[axis]),
        Region,
        ZE_RESULT_ERROR_INVALID_ARGUMENT,
        "a region of {extent:?} at {origin:?} is empty or outside {}, of {whole:?}",
        image.id
    );
    Ok(ImageBox {
        image: image.placed.resource.clone(),
        origin,
        extent,
    })
}

pub fn copy(
    list: Ref<List>,
    to: Shared<Image>,
    from: Shared<Image>,
    signal: Signal,
    count: Count,
    waits: Events,
) -> Result {
    copy_region(list, to, from, None, None, signal, count, waits)
}

pub fn copy_region(
    list: Ref<List>,
    to: Shared<Image>,
    from: Shared<Image>,
    to_region: Option<&ze_image_region_t>,
    from_region: Option<&ze_image_region_t>,
    signal: Signal,
    count: Count,
    waits: Events,
) -> Result {
    let mut list = list.enter()?;
    let ids = [to.id, from.id];
    let [format, other] =
        [to.shape, from.shape].map(|it| (it.channels, it.channel_type, it.channel_bytes));
    require!(
        format == other,
        Region,
        ZE_RESULT_ERROR_INVALID_ARGUMENT,
        "{} and {} differ in format",
        ids[0],
        ids[1]
    );
    let to = part_of(&to, to_region, &list.setup.target)?;
    let from = part_of(&from, from_region, &list.setup.target)?;
    let (extent, other) = (to.extent, from.extent);
    require!(
        extent == other,
        Region,
        ZE_RESULT_ERROR_INVALID_ARGUMENT,
        "the regions differ in size: {extent:?} and {other:?}"
    );
    let are_apart = ids[0] != ids[1]
        || (0..3).any(|axis| to.origin[axis].abs_diff(from.origin[axis]) >= extent[axis]);
    require!(
        are_apart,
        Region,
        ZE_RESULT_ERROR_OVERLAPPING_REGIONS,
        "the regions of {} overlap",
        ids[0]
    );
    list.append_work(&order(signal, count, &waits)?, |uses| {
        uses.extend(ids);
        Work::CopyImage { to, from }
    })
}

/// Appends a copy between an image and memory, which it reads or writes as `access` says. A pitch
/// of zero means tightly packed.
fn transfer(
    list: Ref<List>,
    image: &Shared<Image>,
    region: Option<&ze_image_region_t>,
    Address(address): Address,
    pitches: [u32; 2],
    order: &Order,
    access: Access,
) -> Result {
    let mut list = list.enter()?;
    let part = part_of(image, region, &list.setup.target)?;
    let [width, rows, slices] = part.extent;
    let row = width * image.shape.pixel_size();
    let row_pitch = if pitches[0] == 0 {
        row
    } else {
        pitches[0] as usize
    };
    let slice_pitch = if pitches[1] == 0 || slices == 1 {
        row_pitch * rows
    } else {
        pitches[1] as usize
    };
    require!(
        row_pitch >= row && slice_pitch >= row_pitch * rows,
        Region,
        ZE_RESULT_ERROR_INVALID_ARGUMENT,
        "the pitches {pitches:?} are too small for {rows} rows of {row} bytes"
    );
    let memory = Pitched {
        address,
        row_pitch,
        slice_pitch,
    };
    let owner = check_access(
        &list.setup.target,
        address,
        memory.span([row, rows, slices]),
        access,
    )?;
    list.append_work(order, |uses| {
        uses.extend(owner.into_iter().chain([image.id]));
        match (access, part, memory) {
            (Access::Write, from, to) => Work::ReadImage { to, from },
            (_, to, from) => Work::WriteImage { to, from },
        }
    })
}

pub fn read(
    list: Ref<List>,
    to: Address,
    image: Shared<Image>,
    region: Option<&ze_image_region_t>,
    signal: Signal,
    count: Count,
    waits: Events,
) -> Result {
    read_pitched(list, to, image, region, 0, 0, signal, count, waits)
}

pub fn read_pitched(
    list: Ref<List>,
    to: Address,
    image: Shared<Image>,
    region: Option<&ze_image_region_t>,
    row_pitch: u32,
    slice_pitch: u32,
    signal: Signal,
    count: Count,
    waits: Events,
) -> Result {
    let order = order(signal, count, &waits)?;
    transfer(
        list,
        &image,
        region,
        to,
        [row_pitch, slice_pitch],
        &order,
        Access::Write,
    )
}

pub fn write(
    list: Ref<List>,
    image: Shared<Image>,
    from: Address,
    region: Option<&ze_image_region_t>,
    signal: Signal,
    count: Count,
    waits: Events,
) -> Result {
    write_pitched(list, image, from, region, 0, 0, signal, count, waits)
}

pub fn write_pitched(
    list: Ref<List>,
    image: Shared<Image>,
    from: Address,
    region: Option<&ze_image_region_t>,
    row_pitch: u32,
    slice_pitch: u32,
    signal: Signal,
    count: Count,
    waits: Events,
) -> Result {
    let order = order(signal, count, &waits)?;
    transfer(
        list,
        &image,
        region,
        from,
        [row_pitch, slice_pitch],
        &order,
        Access::Read,
    )
}
