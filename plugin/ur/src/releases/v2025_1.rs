//! Runtime 2025.1, which finds features by the names of extensions, and updates one recorded
//! command at a time.

use ur_sys::v2025_1 as api;

use crate::prelude::*;
use crate::release::Release;
use crate::update::Description;

pub const RELEASE: Release = Release {
    layout: ur_sys::layouts::V2025_1,
    native_assert: false,
    drops_dependencies: false,
    entry_points: entry_points! {
        self {
            urDeviceGetInfo urKernelSuggestMaxCooperativeGroupCountExp urCommandBufferEnqueueExp
            urCommandBufferRetainCommandExp urCommandBufferReleaseCommandExp
            urCommandBufferUpdateKernelLaunchExp
        }
    },
};

#[entry(urDeviceGetInfo)]
pub fn device_info(
    device: Ref<Device>,
    key: ur_device_info_t,
    info: InfoWriter,
) -> Result<Written> {
    match key {
        UR_DEVICE_INFO_EXTENSIONS => {
            let mut names = device.extensions();
            names.extend([
                "ur_exp_command_buffer",
                "ur_exp_multi_device_compile",
                "ur_exp_usm_p2p",
            ]);
            info.put_text(names.join(" "))
        }
        // This asks for mathematical functions of that type, which no Intel GPU has.
        api::UR_DEVICE_INFO_BFLOAT16 => put_bool(info, false),
        _ => super::v2025_2::device_info(device, key, info),
    }
}

#[entry(urKernelSuggestMaxCooperativeGroupCountExp)]
fn cooperative_groups(
    kernel: Ref<Kernel>,
    dimensions: u32,
    #[len(dimensions.min(3))] local: &[usize],
    _local_memory: usize,
    out: Out<u32>,
) -> Result<()> {
    out.put(crate::kernel::max_cooperative_groups(
        &kernel, None, dimensions, local,
    )?)
}

#[entry(urCommandBufferEnqueueExp)]
fn enqueue(graph: Ref<CommandBuffer>, queue: Ref<Queue>, events: EventArgs) -> Result<()> {
    events.command_buffer(&queue, &graph)
}

/// A command lives as long as its command buffer, as in later releases, so it has no count.
#[entry(urCommandBufferRetainCommandExp)]
fn retain_command(_command: Ref<RecordedCommand>) -> Result<()> {
    Ok(())
}

/// libsycl releases commands after their command buffer, so the handle may be stale.
#[entry(urCommandBufferReleaseCommandExp)]
fn release_command(command: ur_exp_command_buffer_command_handle_t) -> Result<()> {
    ensure!(!command.is_null(), NullHandle, "command is null");
    Ok(())
}

/// Converts the fields that the description of an update has in this release and earlier ones.
macro_rules! description {
    ($command:expr, $desc:expr) => {
        Description {
            stype: $desc.stype,
            hCommand: $command.handle() as _,
            pNext: $desc.pNext,
            numNewMemObjArgs: $desc.numNewMemObjArgs,
            numNewPointerArgs: $desc.numNewPointerArgs,
            numNewValueArgs: $desc.numNewValueArgs,
            newWorkDim: $desc.newWorkDim,
            pNewMemObjArgList: $desc.pNewMemObjArgList,
            pNewPointerArgList: $desc.pNewPointerArgList,
            pNewGlobalWorkOffset: $desc.pNewGlobalWorkOffset,
            pNewGlobalWorkSize: $desc.pNewGlobalWorkSize,
            pNewLocalWorkSize: $desc.pNewLocalWorkSize,
            ..Default::default()
        }
    };
}

#[entry(urCommandBufferUpdateKernelLaunchExp)]
unsafe fn update(
    command: Ref<RecordedCommand>,
    desc: &api::ur_exp_command_buffer_update_kernel_launch_desc_t,
) -> Result<()> {
    let converted = Description {
        hNewKernel: desc.hNewKernel,
        pNewValueArgList: desc.pNewValueArgList,
        ..description!(command, desc)
    };
    // SAFETY: the interface requires the description's lists and values to be valid.
    unsafe { crate::update::update(CommandBuffer::of_command(&command)?, 1, &[converted]) }
}
