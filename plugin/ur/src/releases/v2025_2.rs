//! Runtime 2025.2, in which cooperative launches have their own entry points.

use ur_sys::v2025_2 as api;

use crate::prelude::*;
use crate::release::Release;

pub const RELEASE: Release = Release {
    layout: ur_sys::layouts::V2025_2,
    native_assert: false,
    drops_dependencies: false,
    entry_points: entry_points! {
        self {
            urPlatformGet urDeviceGetInfo urVirtualMemGranularityGetInfo urUSMPoolSetThresholdExp
            urEnqueueKernelLaunch urEnqueueCooperativeKernelLaunchExp
            urKernelSuggestMaxCooperativeGroupCountExp urBindlessImagesSampledImageCreateExp
        }
    },
};

/// The list cannot be checked: a loader with several adapters passes its own handle in it.
#[entry(urPlatformGet)]
fn platforms(
    _adapters: *mut ur_adapter_handle_t,
    count: u32,
    out: HandleArrayOut<ur_platform_handle_t>,
) -> Result<()> {
    ensure!(count > 0, InvalidSize, "the list of adapters is empty");
    out.put(Platform::all());
    Ok(())
}

#[entry(urDeviceGetInfo)]
pub fn device_info(
    device: Ref<Device>,
    key: ur_device_info_t,
    info: InfoWriter,
) -> Result<Written> {
    match key {
        api::UR_DEVICE_INFO_CLUSTER_LAUNCH_EXP
        | api::UR_DEVICE_INFO_LAUNCH_PROPERTIES_SUPPORT_EXP => put_bool(info, false),
        api::UR_DEVICE_INFO_COOPERATIVE_KERNEL_SUPPORT_EXP => {
            put_bool(info, device.has_cooperative_launches())
        }
        _ => crate::device_info::info(device, key, info),
    }
}

#[entry(urVirtualMemGranularityGetInfo)]
fn granularity(
    context: Ref<Context>,
    device: Option<Ref<Device>>,
    key: ur_virtual_mem_granularity_info_t,
    info: InfoWriter,
) -> Result<Written> {
    crate::virtual_memory::granularity(context, device, 1, key, info)
}

#[entry(urUSMPoolSetThresholdExp)]
fn set_threshold(
    _context: Ref<Context>,
    _device: Ref<Device>,
    pool: Ref<UsmPool>,
    bytes: usize,
) -> Result<()> {
    pool.stats(|stats| stats.threshold = bytes)
}

#[entry(urEnqueueKernelLaunch)]
fn launch(
    queue: Borrowed<Queue>,
    kernel: Borrowed<Kernel>,
    dimensions: u32,
    #[len(dimensions.min(3))] offset: Option<&[usize]>,
    #[len(dimensions.min(3))] global: &[usize],
    #[len(dimensions.min(3))] local: Option<&[usize]>,
    events: EventArgs,
) -> Result<()> {
    let launch = NdRange::new(dimensions, offset, global, local, false)?;
    events.launch(&queue, &KernelLaunch::new(&kernel, &launch))
}

#[entry(urEnqueueCooperativeKernelLaunchExp)]
fn launch_cooperative(
    queue: Borrowed<Queue>,
    kernel: Borrowed<Kernel>,
    dimensions: u32,
    #[len(dimensions.min(3))] offset: Option<&[usize]>,
    #[len(dimensions.min(3))] global: &[usize],
    #[len(dimensions.min(3))] local: Option<&[usize]>,
    events: EventArgs,
) -> Result<()> {
    let launch = NdRange::new(dimensions, offset, global, local, true)?;
    events.launch(&queue, &KernelLaunch::new(&kernel, &launch))
}

#[entry(urKernelSuggestMaxCooperativeGroupCountExp)]
fn cooperative_groups(
    kernel: Ref<Kernel>,
    device: Ref<Device>,
    dimensions: u32,
    #[len(dimensions.min(3))] local: &[usize],
    _local_memory: usize,
    out: Out<u32>,
) -> Result<()> {
    out.put(crate::kernel::max_cooperative_groups(
        &kernel,
        Some(&device),
        dimensions,
        local,
    )?)
}

#[entry(urBindlessImagesSampledImageCreateExp)]
fn create_sampled_image(
    context: Ref<Context>,
    device: Ref<Device>,
    memory: usize,
    format: &ur_image_format_t,
    desc: &ur_image_desc_t,
    sampler: Ref<Sampler>,
    out: Out<ur_exp_image_native_handle_t>,
) -> Result<()> {
    let options = Some(sampler.options()?);
    crate::bindless::create_handle((context, device), memory, (format, desc), options, out)
}
