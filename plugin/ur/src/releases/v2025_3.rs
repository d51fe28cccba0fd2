//! Runtime 2025.3, which passes the properties of a launch as a list, and builds with no flags.

use ur_sys::v2025_3 as api;

use crate::bindless::{Unit, copy_between};
use crate::launch::unsupported_property;
use crate::prelude::*;
use crate::program::{Devices, compile_for, link_for};
use crate::release::Release;

pub const RELEASE: Release = Release {
    layout: ur_sys::layouts::V2025_3,
    native_assert: false,
    drops_dependencies: false,
    entry_points: entry_points! {
        self {
            urEnqueueKernelLaunch urProgramBuildExp urProgramCompileExp urProgramLinkExp
            urBindlessImagesImageCopyExp
        }
    },
};

#[entry(urEnqueueKernelLaunch)]
fn launch(
    queue: Borrowed<Queue>,
    kernel: Borrowed<Kernel>,
    dimensions: u32,
    #[len(dimensions.min(3))] offset: Option<&[usize]>,
    #[len(dimensions.min(3))] global: &[usize],
    #[len(dimensions.min(3))] local: Option<&[usize]>,
    _count: u32,
    #[len(_count)] properties: &[api::ur_kernel_launch_property_t],
    events: EventArgs,
) -> Result<()> {
    let mut cooperative = false;
    for property in properties {
        match property.id {
            api::UR_KERNEL_LAUNCH_PROPERTY_ID_IGNORE
            | api::UR_KERNEL_LAUNCH_PROPERTY_ID_OPPORTUNISTIC_QUEUE_SERIALIZE => {}
            api::UR_KERNEL_LAUNCH_PROPERTY_ID_COOPERATIVE => {
                // SAFETY: the id says that this member is set.
                cooperative = unsafe { property.value.cooperative } != 0
            }
            api::UR_KERNEL_LAUNCH_PROPERTY_ID_CLUSTER_DIMENSION
            | api::UR_KERNEL_LAUNCH_PROPERTY_ID_WORK_GROUP_MEMORY => {
                return Err(unsupported_property());
            }
            other => return Err(unknown(other)),
        }
    }
    let launch = NdRange::new(dimensions, offset, global, local, cooperative)?;
    events.launch(&queue, &KernelLaunch::new(&kernel, &launch))
}

#[entry(urProgramBuildExp)]
fn build(
    program: Ref<Program>,
    _count: u32,
    #[len(_count)] devices: Devices,
    options: Option<&CStr>,
) -> Result<()> {
    program.build(&devices.0, options.unwrap_or_default(), Imports::Resolve)
}

#[entry(urProgramCompileExp)]
fn compile(
    program: Ref<Program>,
    _count: u32,
    #[len(_count)] devices: Devices,
    options: Option<&CStr>,
) -> Result<()> {
    compile_for(&program, &devices.0, options)
}

#[entry(urProgramLinkExp)]
fn link(
    context: Ref<Context>,
    _count: u32,
    #[len(_count)] devices: Devices,
    _input_count: u32,
    #[len(_input_count)] inputs: Vec<Ref<Program>>,
    options: Option<&CStr>,
    out: Out<ur_program_handle_t>,
) -> Result<()> {
    link_for(
        context,
        &devices.0,
        &inputs,
        (options, Imports::Resolve),
        out,
    )
}

#[entry(urBindlessImagesImageCopyExp)]
fn copy_image(
    queue: Ref<Queue>,
    from: SrcPtr,
    to: DstPtr,
    from_desc: &ur_image_desc_t,
    to_desc: &ur_image_desc_t,
    from_format: &ur_image_format_t,
    to_format: &ur_image_format_t,
    region: In<ur_exp_image_copy_region_t>,
    flags: ur_exp_image_copy_flags_t,
    events: EventArgs,
) -> Result<()> {
    check_flags(flags, UR_EXP_IMAGE_COPY_FLAGS_MASK)?;
    let sides = [(from.0, from_desc, from_format), (to.0, to_desc, to_format)];
    copy_between(&queue, sides, region.0, Unit::Pixels, events)
}
