//! Calls that are right but for one null pointer, which the safe methods cannot express.

use std::ptr::{null, null_mut};

use pi_sys::*;

use super::{Handle, ImageShape, Result};
use crate::rig::Stage;
use crate::rig::kernels::BASIC;

/// Makes each such call, and returns the results.
#[rustfmt::skip] // One call a line.
pub fn calls_with_a_forbidden_null(stage: &Stage) -> Result<Vec<Result<()>>> {
    let built = stage.build(&BASIC)?;
    let (program, kernel) = (built.raw(), built.kernel(c"ramp")?.raw());
    let (idle, event) = (built.kernel(c"nothing")?.raw(), stage.context.event()?.raw());
    let (context, device, queue) = (stage.context.raw(), stage.device.raw(), stage.queue.raw());
    let platform = super::Platform::all()?[0].raw();
    let (buffer, block) = (stage.context.buffer(64)?.raw(), stage.shared(&[0u8; 64])?.raw());
    let ImageShape { format, desc } = ImageShape::rgba8(&[2, 2]);
    let (spirv, flags, mut properties) = (BASIC.spirv(), PI_MEM_FLAGS_ACCESS_RW, [0u64]);
    let (region, one) = (PI_BUFFER_CREATE_TYPE_REGION, [1usize; 3]);
    Ok(vec![
        pi!(piPlatformsGet(1, null_mut(), null_mut())),
        pi!(piDevicesGet(platform, PI_DEVICE_TYPE_ALL, 1, null_mut(), null_mut())),
        pi!(piDeviceGetInfo(device, PI_DEVICE_INFO_NAME, 0, null_mut(), null_mut())),
        pi!(piDevicePartition(device, null(), 0, null_mut(), &mut 0)),
        pi!(piextDeviceSelectBinary(device, null_mut(), 1, &mut 0)),
        pi!(piPluginGetBackendOption(platform, null(), &mut null())),
        pi!(piPluginGetBackendOption(platform, c"-O2".as_ptr(), null_mut())),
        pi!(piPluginGetLastError(null_mut())),
        pi!(piContextCreate(null(), 1, null(), None, null_mut(), &mut null_mut())),
        pi!(piContextCreate(null(), 1, &device, None, null_mut(), null_mut())),
        pi!(piextContextSetExtendedDeleter(context, None, null_mut())),
        pi!(piQueueCreate(context, device, 0, null_mut())),
        pi!(piextQueueCreate(context, device, properties.as_mut_ptr(), null_mut())),
        pi!(piMemBufferCreate(context, flags, 64, null_mut(), null_mut(), null())),
        pi!(piMemBufferPartition(buffer, flags, region, null_mut(), &mut null_mut())),
        pi!(piMemImageCreate(context, flags, &format, &desc, null_mut(), null_mut())),
        pi!(piSamplerCreate(context, properties.as_ptr(), null_mut())),
        pi!(piextUSMHostAlloc(null_mut(), context, null_mut(), 64, 0)),
        pi!(piextUSMDeviceAlloc(null_mut(), context, device, null_mut(), 64, 0)),
        pi!(piextUSMSharedAlloc(null_mut(), context, device, null_mut(), 64, 0)),
        pi!(piProgramCreate(context, null(), spirv.len(), &mut null_mut())),
        pi!(piProgramCreate(context, spirv.as_ptr().cast(), spirv.len(), null_mut())),
        pi!(piKernelCreate(program, null(), &mut null_mut())),
        pi!(piKernelCreate(program, c"ramp".as_ptr(), null_mut())),
        pi!(piKernelSetExecInfo(kernel, PI_USM_INDIRECT_ACCESS, 4, null())),
        pi!(piextKernelSetArgSampler(kernel, 0, null())),
        pi!(piextKernelSuggestMaxCooperativeGroupCount(kernel, 1, 0, null_mut())),
        pi!(piEventCreate(context, null_mut())),
        pi!(piEventsWait(1, null())),
        pi!(piEventSetCallback(event, 0, None, null_mut())),
        pi!(piEnqueueKernelLaunch(queue, idle, 1, null(), null(), one.as_ptr(), 0, null(), null_mut())),
        pi!(piEnqueueMemBufferRead(queue, buffer, 1, 0, 8, null_mut(), 0, null(), null_mut())),
        pi!(piEnqueueMemBufferWrite(queue, buffer, 1, 0, 8, null(), 0, null(), null_mut())),
        pi!(piEnqueueMemBufferFill(queue, buffer, null(), 4, 0, 8, 0, null(), null_mut())),
        pi!(piEnqueueMemBufferMap(queue, buffer, 1, PI_MAP_READ, 0, 8, 0, null(), null_mut(), null_mut())),
        pi!(piextUSMEnqueueMemcpy(queue, 1, null_mut(), block, 8, 0, null(), null_mut())),
        pi!(piextUSMEnqueueMemcpy(queue, 1, block, null(), 8, 0, null(), null_mut())),
        pi!(piextUSMEnqueueMemset(queue, null_mut(), 0, 8, 0, null(), null_mut())),
        pi!(piextCommandBufferCreate(context, device, &Default::default(), null_mut())),
        pi!(piextPlatformGetNativeHandle(platform, null_mut())),
        pi!(piextDeviceGetNativeHandle(device, null_mut())),
        pi!(piextContextGetNativeHandle(context, null_mut())),
        pi!(piextQueueGetNativeHandle(queue, null_mut(), &mut 0)),
        pi!(piextMemGetNativeHandle(buffer, device, null_mut())),
        pi!(piextProgramGetNativeHandle(program, null_mut())),
        pi!(piextKernelGetNativeHandle(kernel, null_mut())),
        pi!(piextEventGetNativeHandle(event, null_mut())),
    ])
}
