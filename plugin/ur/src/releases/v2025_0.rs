//! Runtime 2025.0, in which recorded commands have no parameters for events, and a program is made
//! from one binary.

use std::ptr::{null, null_mut};

use ur_sys::v2025_0 as api;

use crate::prelude::*;
use crate::program::Devices;
use crate::release::Release;
use crate::update::Description;

pub const RELEASE: Release = Release {
    layout: ur_sys::layouts::V2025_0,
    native_assert: false,
    drops_dependencies: true,
    entry_points: entry_points! {
        self {
            urDeviceGetInfo urProgramCreateWithBinary urKernelSuggestMaxCooperativeGroupCountExp
            urCommandBufferAppendKernelLaunchExp urCommandBufferUpdateKernelLaunchExp
            urCommandBufferAppendUSMMemcpyExp urCommandBufferAppendUSMFillExp
            urCommandBufferAppendMemBufferCopyExp urCommandBufferAppendMemBufferWriteExp
            urCommandBufferAppendMemBufferReadExp urCommandBufferAppendMemBufferCopyRectExp
            urCommandBufferAppendMemBufferWriteRectExp urCommandBufferAppendMemBufferReadRectExp
            urCommandBufferAppendMemBufferFillExp urCommandBufferAppendUSMPrefetchExp
            urCommandBufferAppendUSMAdviseExp
        }
    },
};

#[entry(urDeviceGetInfo)]
fn device_info(device: Ref<Device>, key: ur_device_info_t, info: InfoWriter) -> Result<Written> {
    match key {
        api::UR_DEVICE_INFO_COMMAND_BUFFER_UPDATE_SUPPORT_EXP => put_bool(info, true),
        _ => super::v2025_1::device_info(device, key, info),
    }
}

#[entry(urProgramCreateWithBinary)]
unsafe fn create_from_binary(
    context: Ref<Context>,
    device: Ref<Device>,
    mut length: usize,
    mut binary: *const u8,
    properties: *const ur_program_properties_t,
    out: Out<ur_program_handle_t>,
) -> Result<()> {
    let (devices, lengths, binaries) = (Devices(vec![device]), &mut length, &mut binary);
    // SAFETY: the binary has that length.
    unsafe {
        crate::program::create_from_binaries(
            context, 1, devices, lengths, binaries, properties, out,
        )
    }
}

#[entry(urKernelSuggestMaxCooperativeGroupCountExp)]
fn cooperative_groups(
    kernel: Ref<Kernel>,
    group_size: usize,
    _local_memory: usize,
    out: Out<u32>,
) -> Result<()> {
    out.put(crate::kernel::max_cooperative_groups(
        &kernel,
        None,
        1,
        &[group_size],
    )?)
}

/// libsycl asks for the command's handle even if the command buffer is not updatable. It gets null then.
#[entry(urCommandBufferAppendKernelLaunchExp)]
fn record_launch(
    graph: Ref<CommandBuffer>,
    kernel: Ref<Kernel>,
    dimensions: u32,
    #[len(dimensions.min(3))] offset: Option<&[usize]>,
    #[len(dimensions.min(3))] global: &[usize],
    #[len(dimensions.min(3))] local: Option<&[usize]>,
    points: SyncPointArgs,
    out: Option<Out<ur_exp_command_buffer_command_handle_t>>,
) -> Result<()> {
    let range = NdRange::new(dimensions, offset, global, local, false)?;
    let command = Command::Launch(KernelLaunch::new(&kernel, &range));
    let options = UpdateOptions {
        dimensions,
        alternatives: Vec::new(),
    };
    let handle = match graph.options().updatable {
        true => points.add_updatable(&graph, command, options)?.handle(),
        false => points.add(&graph, command).map(|()| 0)?,
    };
    out.map_or(Ok(()), |out| out.put(handle as _))
}

#[entry(urCommandBufferUpdateKernelLaunchExp)]
unsafe fn update(
    command: Ref<RecordedCommand>,
    desc: &api::ur_exp_command_buffer_update_kernel_launch_desc_t,
) -> Result<()> {
    let (list, count) = (desc.pNewValueArgList, desc.numNewValueArgs as usize);
    // SAFETY: the list is as long as its count says.
    let values: &[_] = unsafe { Array::<Abi>::convert(list, count, "the values") }?;
    let values =
        Vec::from_iter(
            values
                .iter()
                .map(|it| ur_exp_command_buffer_update_value_arg_desc_t {
                    argIndex: it.argIndex,
                    argSize: it.argSize as usize,
                    pNewValueArg: it.pNewValueArg,
                    ..Default::default()
                }),
        );
    let converted = Description {
        pNewValueArgList: values.as_ptr(),
        ..description!(command, desc)
    };
    // SAFETY: the interface requires the description's lists and values to be valid.
    unsafe { crate::update::update(CommandBuffer::of_command(&command)?, 1, &[converted]) }
}

/// Defines entry points that call the later ones of the same names with no events.
macro_rules! without_events {
    ($($module:ident::$name:ident($($parameter:ident: $type:ty,)*);)*) => {$(
        #[allow(non_snake_case)]
        unsafe extern "C" fn $name(
            graph: ur_exp_command_buffer_handle_t,
            $($parameter: $type,)*
            count: u32,
            after: *const ur_exp_command_buffer_sync_point_t,
            point: *mut ur_exp_command_buffer_sync_point_t,
        ) -> ur_result_t {
            // SAFETY: the caller follows the C interface, and the added parameters are optional.
            unsafe {
                crate::$module::$name(
                    graph, $($parameter,)* count, after, 0, null(), point, null_mut(), null_mut(),
                )
            }
        }
    )*};
}

without_events! {
    common::urCommandBufferAppendUSMMemcpyExp(
        to: *mut c_void, from: *const c_void, size: usize,
    );
    common::urCommandBufferAppendUSMFillExp(
        to: *mut c_void, pattern: *const c_void, length: usize, size: usize,
    );
    common::urCommandBufferAppendMemBufferCopyExp(
        from: ur_mem_handle_t, to: ur_mem_handle_t, from_at: usize, to_at: usize, size: usize,
    );
    common::urCommandBufferAppendMemBufferWriteExp(
        to: ur_mem_handle_t, offset: usize, size: usize, from: *const c_void,
    );
    common::urCommandBufferAppendMemBufferReadExp(
        from: ur_mem_handle_t, offset: usize, size: usize, to: *mut c_void,
    );
    common::urCommandBufferAppendMemBufferCopyRectExp(
        from: ur_mem_handle_t, to: ur_mem_handle_t, from_at: ur_rect_offset_t,
        to_at: ur_rect_offset_t, extent: ur_rect_region_t, from_row: usize, from_slice: usize,
        to_row: usize, to_slice: usize,
    );
    common::urCommandBufferAppendMemBufferWriteRectExp(
        to: ur_mem_handle_t, to_at: ur_rect_offset_t, from_at: ur_rect_offset_t,
        extent: ur_rect_region_t, to_row: usize, to_slice: usize, from_row: usize,
        from_slice: usize, from: *mut c_void,
    );
    common::urCommandBufferAppendMemBufferReadRectExp(
        from: ur_mem_handle_t, from_at: ur_rect_offset_t, to_at: ur_rect_offset_t,
        extent: ur_rect_region_t, from_row: usize, from_slice: usize, to_row: usize,
        to_slice: usize, to: *mut c_void,
    );
    common::urCommandBufferAppendMemBufferFillExp(
        to: ur_mem_handle_t, pattern: *const c_void, length: usize, offset: usize, size: usize,
    );
    command_buffer::urCommandBufferAppendUSMPrefetchExp(
        start: *const c_void, size: usize, flags: ur_usm_migration_flags_t,
    );
    command_buffer::urCommandBufferAppendUSMAdviseExp(
        start: *const c_void, size: usize, flags: ur_usm_advice_flags_t,
    );
}
