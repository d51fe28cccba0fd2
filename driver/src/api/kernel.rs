//! Kernels: their state and their properties.

use std::ffi::{c_char, c_void};

use level_zero_sys::*;

use super::argument::{Array, Capacity, Count, Desc, FromC, Properties, check_flags, text_at};
use crate::config::Feature;
use crate::error::{Result, failure, misuse};
use crate::handle::{Ref, Shared};
use crate::object::driver;
use crate::object::kernel::{KERNELS, Kernel};
use crate::object::module::Module;

pub fn create(
    module: Shared<Module>,
    desc: Desc<ze_kernel_desc_t>,
    out: &mut ze_kernel_handle_t,
) -> Result {
    check_flags(
        desc.flags,
        ZE_KERNEL_FLAG_FORCE_RESIDENCY.0 | ZE_KERNEL_FLAG_EXPLICIT_RESIDENCY.0,
    )?;
    // SAFETY: the pointer is the caller's.
    let name = unsafe { text_at(desc.pKernelName) };
    let name = name.ok_or_else(|| {
        misuse!(
            NullPointer,
            ZE_RESULT_ERROR_INVALID_NULL_POINTER,
            "the kernel's name is null"
        )
    })?;
    *out = Kernel::create(module, &name.to_string_lossy())?.raw();
    Ok(())
}

pub fn destroy(kernel: Ref<Kernel>) -> Result {
    kernel.destroy()
}

/// Takes its handle as it came, so that the steady case makes no call and prepares no error.
#[inline(always)]
pub fn set_argument(
    kernel: ze_kernel_handle_t,
    index: u32,
    size: Count,
    value: Array<c_void>,
) -> Result {
    if let Some(bytes) = value.bytes_unless_null(size)
        && let Some(kernel) = KERNELS.find(kernel as u64)
        && let Some(mut settings) = kernel.enter_seated()
        && settings.renew_if_usual(index as usize, bytes)
    {
        return Ok(());
    }
    set_any_argument(kernel, index, size, value)
}

#[inline(never)]
fn set_any_argument(
    kernel: ze_kernel_handle_t,
    index: u32,
    size: Count,
    value: Array<c_void>,
) -> Result {
    let kernel = KERNELS.get(kernel as u64)?;
    let value = value.bytes_unless_null(size);
    kernel.enter()?.set_argument(index, size.get(), value)
}

#[inline(always)]
pub fn set_group_size(kernel: Ref<Kernel>, x: u32, y: u32, z: u32) -> Result {
    kernel.enter()?.set_group_size([x, y, z])
}

pub fn set_global_offset(kernel: Ref<Kernel>, x: u32, y: u32, z: u32) -> Result {
    driver::need(Feature::GlobalOffset)?;
    kernel.enter()?.offset = [x, y, z];
    Ok(())
}

/// A hint for which no engine has a use.
pub fn set_cache_config(kernel: Ref<Kernel>, flags: ze_cache_config_flags_t) -> Result {
    check_flags(
        flags,
        ZE_CACHE_CONFIG_FLAG_LARGE_SLM.0 | ZE_CACHE_CONFIG_FLAG_LARGE_DATA.0,
    )?;
    kernel.enter().map(drop)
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
    kernel.enter()?.indirect_access |= flags;
    Ok(())
}

pub fn indirect_access(kernel: Ref<Kernel>, out: &mut ze_kernel_indirect_access_flags_t) -> Result {
    *out = kernel.view()?.indirect_access;
    Ok(())
}

pub fn suggest_group_size(
    kernel: Ref<Kernel>,
    x: u32,
    y: u32,
    z: u32,
    out_x: &mut u32,
    out_y: &mut u32,
    out_z: &mut u32,
) -> Result {
    if [x, y, z].contains(&0) {
        return Err(failure!(
            ZE_RESULT_ERROR_INVALID_GLOBAL_WIDTH_DIMENSION,
            "the global size is empty"
        ));
    }
    [*out_x, *out_y, *out_z] = kernel.suggest_group_size([x, y, z]);
    Ok(())
}

pub fn cooperative_groups(kernel: Ref<Kernel>, out: &mut u32) -> Result {
    *out = kernel.facts()?.device().traits.concurrent_groups;
    Ok(())
}

pub fn properties(kernel: Ref<Kernel>, mut out: Properties<ze_kernel_properties_t>) -> Result {
    let facts = kernel.facts()?;
    let (signature, traits) = (&facts.signature, facts.traits);
    out.numKernelArgs = signature.parameters.len() as u32;
    [
        out.requiredGroupSizeX,
        out.requiredGroupSizeY,
        out.requiredGroupSizeZ,
    ] = signature.required_group_size.unwrap_or_default();
    out.requiredNumSubGroups = 0;
    out.requiredSubgroupSize = signature.required_sub_group_size.unwrap_or(0);
    out.maxSubgroupSize = traits.sub_group_size;
    out.maxNumSubgroups = traits.max_group_size.div_ceil(traits.sub_group_size);
    out.localMemSize = traits.local_memory_size;
    out.privateMemSize = traits.private_memory_size;
    out.spillMemSize = 0;
    out.uuid = facts.uuid();
    if let Some(preferred) = out.extension::<ze_kernel_preferred_group_size_properties_t>() {
        preferred.preferredMultiple = traits.sub_group_size;
    }
    if let Some(most) = out.extension::<ze_kernel_max_group_size_properties_ext_t>() {
        most.maxGroupSize = traits.max_group_size;
    }
    Ok(())
}

pub fn name(kernel: Ref<Kernel>, size: Capacity<usize>, out: Array<c_char>) -> Result {
    size.reply_text(out, &kernel.facts()?.signature.name)
}

/// `out` points to a pointer to the caller's buffer.
pub fn source_attributes(
    kernel: Ref<Kernel>,
    size: Capacity<u32>,
    out: Option<&mut *mut c_char>,
) -> Result {
    let signature = &kernel.facts()?.signature;
    let sizes =
        |name, sizes: Option<[u32; 3]>| sizes.map(|[x, y, z]| format!("{name}({x},{y},{z})"));
    let attributes = [
        sizes("reqd_work_group_size", signature.required_group_size),
        sizes("work_group_size_hint", signature.group_size_hint),
        signature
            .required_sub_group_size
            .map(|size| format!("intel_reqd_sub_group_size({size})")),
    ];
    // SAFETY: the buffer is the caller's, and `size` is its capacity.
    let out = unsafe { Array::from_c(out.map(|buffer| *buffer).unwrap_or_default()) }?;
    size.reply_text(
        out,
        &attributes
            .into_iter()
            .flatten()
            .collect::<Vec<_>>()
            .join(" "),
    )
}
