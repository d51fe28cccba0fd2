//! Runtime 2025.3, which passes the properties of a launch as a list, and builds with no flags.

use ur_sys::v2025_3 as api;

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
    program.build(&devices.0, options.unwrap_or_default())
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
    link_for(context, &devices.0, &inputs, options, out)
}
