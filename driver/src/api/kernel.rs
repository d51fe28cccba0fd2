//! Kernels: their state and their properties.

use std::ffi::{c_char, c_void};
use std::ptr::null_mut;

use level_zero_sys::*;

use super::argument::{Array, FromC, check_flags, text_at};
use super::chain::{Desc, Properties};
use super::output::{Capacity, Out, OutArray};
use crate::config::Features;
use crate::diagnostic::error::{Result, fail, violation};
use crate::driver;
use crate::handle::table::{Ref, Shared};
use crate::object::kernel::Kernel;
use crate::object::module::Module;

pub fn create(
    module: Shared<Module>,
    desc: Desc<ze_kernel_desc_t>,
    out: Out<ze_kernel_handle_t>,
) -> Result {
    let known = ZE_KERNEL_FLAG_FORCE_RESIDENCY.0 | ZE_KERNEL_FLAG_EXPLICIT_RESIDENCY.0;
    check_flags(desc.flags, known)?;
    // SAFETY: the pointer is the caller's.
    let name = unsafe { text_at(desc.pKernelName) };
    let name = name.ok_or_else(|| violation!(NullPointer, "the kernel's name is null"))?;
    out.write(Kernel::create(module, &name.to_string_lossy())?.raw())
}

pub fn destroy(kernel: Ref<Kernel>) -> Result {
    kernel.destroy()
}

pub fn set_argument(kernel: Ref<Kernel>, index: u32, size: usize, value: Array<c_void>) -> Result {
    // SAFETY: `size` is the value's.
    let value = unsafe { value.bytes(size) };
    kernel.write()?.set_argument(index as usize, size, value)
}

pub fn set_group_size(kernel: Ref<Kernel>, x: u32, y: u32, z: u32) -> Result {
    kernel.write()?.set_group_size([x, y, z])
}

pub fn set_global_offset(kernel: Ref<Kernel>, x: u32, y: u32, z: u32) -> Result {
    driver::need(Features::GLOBAL_OFFSET)?;
    kernel.write()?.offset = [x, y, z];
    Ok(())
}

/// This is a hint, which no backend uses.
pub fn set_cache_config(kernel: Ref<Kernel>, flags: ze_cache_config_flags_t) -> Result {
    let known = ZE_CACHE_CONFIG_FLAG_LARGE_SLM.0 | ZE_CACHE_CONFIG_FLAG_LARGE_DATA.0;
    check_flags(flags, known)?;
    kernel.write().map(drop)
}

/// Flags only accumulate, as they do in Intel's driver.
pub fn set_indirect_access(
    kernel: Ref<Kernel>,
    flags: ze_kernel_indirect_access_flags_t,
) -> Result {
    let kinds = ZE_KERNEL_INDIRECT_ACCESS_FLAG_HOST.0
        | ZE_KERNEL_INDIRECT_ACCESS_FLAG_DEVICE.0
        | ZE_KERNEL_INDIRECT_ACCESS_FLAG_SHARED.0;
    check_flags(flags, kinds)?;
    kernel.write()?.indirect_access |= flags;
    Ok(())
}

pub fn indirect_access(kernel: Ref<Kernel>, out: Out<ze_kernel_indirect_access_flags_t>) -> Result {
    out.write(kernel.read()?.indirect_access)
}

pub fn suggest_group_size(
    kernel: Ref<Kernel>,
    x: u32,
    y: u32,
    z: u32,
    out_x: Out<u32>,
    out_y: Out<u32>,
    out_z: Out<u32>,
) -> Result {
    if [x, y, z].contains(&0) {
        fail!(
            ZE_RESULT_ERROR_INVALID_GLOBAL_WIDTH_DIMENSION,
            "the global size is empty"
        );
    }
    let [x, y, z] = kernel.properties()?.suggest_group_size([x, y, z]);
    out_x.write(x).and(out_y.write(y)).and(out_z.write(z))
}

pub fn cooperative_groups(kernel: Ref<Kernel>, out: Out<u32>) -> Result {
    out.write(kernel.properties()?.device().properties.concurrent_groups)
}

pub fn properties(kernel: Ref<Kernel>, mut out: Properties<ze_kernel_properties_t>) -> Result {
    let properties = kernel.properties()?;
    let (signature, attributes) = (&properties.signature, properties.attributes);
    out.numKernelArgs = signature.parameters.len() as u32;
    let required = signature.required_group_size.unwrap_or_default();
    out.requiredGroupSizeX = required[0];
    out.requiredGroupSizeY = required[1];
    out.requiredGroupSizeZ = required[2];

    out.requiredSubgroupSize = signature.required_sub_group_size.unwrap_or(0);
    // For a kernel that uses no sub-groups, OpenCL may report a size that a profile does not have.
    let sizes = &properties.device().properties.sub_group_sizes;
    let sub_group_size = (sizes.iter().copied())
        .min_by_key(|size| size.abs_diff(attributes.sub_group_size))
        .unwrap_or(attributes.sub_group_size);
    out.maxSubgroupSize = sub_group_size;
    out.maxNumSubgroups = attributes.max_group_size.div_ceil(sub_group_size);
    out.localMemSize = attributes.local_memory_size;
    out.privateMemSize = attributes.private_memory_size;

    out.uuid = properties.uuid();
    if let Some(mut preferred) = out.extension::<ze_kernel_preferred_group_size_properties_t>() {
        preferred.preferredMultiple = sub_group_size;
    }
    if let Some(mut most) = out.extension::<ze_kernel_max_group_size_properties_ext_t>() {
        most.maxGroupSize = attributes.max_group_size;
    }
    Ok(())
}

pub fn name(kernel: Ref<Kernel>, size: Capacity<usize>, out: OutArray<c_char>) -> Result {
    size.reply_text(out, &kernel.properties()?.signature.name)
}

/// `out` points to a pointer to the caller's buffer.
pub fn source_attributes(
    kernel: Ref<Kernel>,
    size: Capacity<u32>,
    out: Array<*mut c_char>,
) -> Result {
    let signature = &kernel.properties()?.signature;
    let sizes =
        |name, sizes: Option<[u32; 3]>| sizes.map(|[x, y, z]| format!("{name}({x},{y},{z})"));
    let attributes = [
        sizes("reqd_work_group_size", signature.required_group_size),
        sizes("work_group_size_hint", signature.group_size_hint),
        (signature.required_sub_group_size).map(|it| format!("intel_reqd_sub_group_size({it})")),
    ];
    // SAFETY: `out` is null or points to one pointer, which is null or has `size` as its capacity.
    let out = unsafe { OutArray::from_c(out.items(1).map_or(null_mut(), |it| it[0])) }?;
    let attributes = Vec::from_iter(attributes.into_iter().flatten());
    size.reply_text(out, &attributes.join(" "))
}
