//! Allocating, freeing, importing and querying memory.

use std::ffi::c_void;

use level_zero_sys::*;

use super::argument::{Address, check_flags};
use super::chain::{Desc, Properties};
use super::external;
use super::output::{OptionalOut, Out, write_optional};
use crate::backend::host::PAGE;
use crate::config::Features;
use crate::diagnostic::error::{Result, fail, require, violation};
use crate::driver::{self, Device, Driver};
use crate::handle::table::Ref;
use crate::memory::region::Region;
use crate::memory::{registry, virtual_memory};
use crate::object::context::Context;
use crate::scheduler::wait;
use crate::{allocator, scheduler};

const MAX_ALIGNMENT: usize = 1 << 30;

type Relaxed = ze_relaxed_allocation_limits_exp_desc_t;

fn is_relaxed(desc: Option<&Relaxed>) -> Result<bool> {
    let Some(desc) = desc else {
        return Ok(false);
    };
    driver::need(Features::RELAXED_LIMITS)?;
    check_flags(desc.flags, ZE_RELAXED_ALLOCATION_LIMITS_EXP_FLAG_MAX_SIZE.0)?;
    Ok(desc.flags != 0)
}

/// Returns whether the descriptor lifts the limit on size.
fn check_device_desc(desc: &Desc<ze_device_mem_alloc_desc_t>) -> Result<bool> {
    let hints = ZE_DEVICE_MEM_ALLOC_FLAG_BIAS_CACHED.0
        | ZE_DEVICE_MEM_ALLOC_FLAG_BIAS_UNCACHED.0
        | ZE_DEVICE_MEM_ALLOC_FLAG_BIAS_INITIAL_PLACEMENT.0;
    check_flags(desc.flags, hints)?;
    let ordinal = desc.ordinal;
    require!(ordinal == 0, Value, "the device has no memory {ordinal}");
    is_relaxed(desc.extension())
}

/// Returns whether the descriptor lifts the limit on size.
fn check_host_desc(desc: &Desc<ze_host_mem_alloc_desc_t>) -> Result<bool> {
    let hints = ZE_HOST_MEM_ALLOC_FLAG_BIAS_CACHED.0
        | ZE_HOST_MEM_ALLOC_FLAG_BIAS_UNCACHED.0
        | ZE_HOST_MEM_ALLOC_FLAG_BIAS_WRITE_COMBINED.0
        | ZE_HOST_MEM_ALLOC_FLAG_BIAS_INITIAL_PLACEMENT.0
        | ZE_HOST_MEM_ALLOC_FLAG_MEM_READ_ONLY.0;
    check_flags(desc.flags, hints)?;
    is_relaxed(desc.extension())
}

fn check_size(size: usize, alignment: usize, is_relaxed: bool) -> Result {
    let most = if is_relaxed {
        u64::MAX
    } else {
        let driver = driver::get()?;
        (driver.listed().iter()).fold(0, |most, it| driver.max_allocation(it).max(most))
    };
    if !(1..=most).contains(&(size as u64)) {
        fail!(
            ZE_RESULT_ERROR_UNSUPPORTED_SIZE,
            "a size of {size} is zero or over {most}"
        );
    }
    if (alignment != 0 && !alignment.is_power_of_two()) || alignment > MAX_ALIGNMENT {
        fail!(
            ZE_RESULT_ERROR_UNSUPPORTED_ALIGNMENT,
            "an alignment of {alignment} is no power of two up to {MAX_ALIGNMENT}"
        );
    }
    Ok(())
}

pub fn allocate_host(
    context: Ref<Context>,
    desc: Desc<ze_host_mem_alloc_desc_t>,
    size: usize,
    alignment: usize,
    out: Out<*mut c_void>,
) -> Result {
    check_size(size, alignment, check_host_desc(&desc)?)?;
    if let Some(pages) = desc.extension() {
        return out.write(external::register(context.id, pages)? as _);
    }
    out.write(allocator::allocate(context.id, ZE_MEMORY_TYPE_HOST, None, size, alignment)? as _)
}

pub fn allocate_device(
    context: Ref<Context>,
    desc: Desc<ze_device_mem_alloc_desc_t>,
    size: usize,
    alignment: usize,
    device: &Device,
    out: Out<*mut c_void>,
) -> Result {
    check_size(size, alignment, check_device_desc(&desc)?)?;
    if let Some(file) = desc.extension() {
        return out.write(external::import_block(context.id, device, file, size)? as _);
    }
    // Exported memory starts at the start of its file.
    let alignment = match desc.extension::<ze_external_memory_export_desc_t>() {
        Some(export) => external::check_type(export.flags).map(|()| alignment.max(PAGE))?,
        None => alignment,
    };
    let (kind, device) = (ZE_MEMORY_TYPE_DEVICE, Some(device));
    out.write(allocator::allocate(context.id, kind, device, size, alignment)? as _)
}

pub fn allocate_shared(
    context: Ref<Context>,
    device_desc: Desc<ze_device_mem_alloc_desc_t>,
    host_desc: Desc<ze_host_mem_alloc_desc_t>,
    size: usize,
    alignment: usize,
    device: Option<&Device>,
    out: Out<*mut c_void>,
) -> Result {
    let is_relaxed = check_device_desc(&device_desc)? | check_host_desc(&host_desc)?;
    check_size(size, alignment, is_relaxed)?;
    out.write(allocator::allocate(context.id, ZE_MEMORY_TYPE_SHARED, device, size, alignment)? as _)
}

fn freeable(context: Ref<Context>, address: Address) -> Result<Region> {
    let block = registry::block_from(context.id, address.required()?)?;
    require!(
        !registry::is_opened(&block),
        Ipc,
        "{block} was opened from an IPC handle, so it is closed and not freed"
    );
    Ok(block)
}

pub fn free(context: Ref<Context>, address: Address) -> Result {
    allocator::free_deferred();
    match registry::registered(context.id, address.0) {
        Some(pages) => registry::release_import(pages),
        None => allocator::free(freeable(context, address)?),
    }
}

pub fn free_with_policy(
    context: Ref<Context>,
    desc: Desc<ze_memory_free_ext_desc_t>,
    address: Address,
) -> Result {
    let blocking = ZE_DRIVER_MEMORY_FREE_POLICY_EXT_FLAG_BLOCKING_FREE.0;
    let deferring = ZE_DRIVER_MEMORY_FREE_POLICY_EXT_FLAG_DEFER_FREE.0;
    check_flags(desc.freePolicy, blocking | deferring)?;
    let region = freeable(context, address)?;
    if desc.freePolicy & blocking != 0 {
        // Any kernel may reach the block through a pointer that it was not passed.
        for end in scheduler::stream_ends(|it| it.context == context.id) {
            // On a lost device, memory can still be freed.
            let _ = wait::for_point(end, u64::MAX);
        }
    } else if desc.freePolicy == deferring {
        driver::need(Features::DEFERRED_FREE)?;
        allocator::defer_free(context.id, region);
        return Ok(());
    }
    allocator::free(region)
}

/// The memory of `context` that contains `address`.
fn region_in(context: Ref<Context>, Address(address): Address) -> Option<Region> {
    let region = match registry::near(address)? {
        region if region.is_reservation() => virtual_memory::mapping_at(address)?.region,
        region => region,
    };
    (region.contains(address) && region.context == context.id.handle()).then_some(region)
}

pub fn properties(
    context: Ref<Context>,
    address: Address,
    mut out: Properties<ze_memory_allocation_properties_t>,
    device: OptionalOut<ze_device_handle_t>,
) -> Result {
    let region = region_in(context, address);
    out.type_ = region.map_or(ZE_MEMORY_TYPE_UNKNOWN, |region| region.kind);
    out.id = region.map_or(0, |region| region.owner.handle());
    out.pageSize = PAGE as u64;
    if let Some(mut export) = out.extension::<ze_external_memory_export_fd_t>() {
        export.fd = external::export_block(context.id, region)?;
    }
    let handle = region.and_then(|region| region.device).map(Device::handle);
    write_optional(device, handle.unwrap_or_default())
}

pub fn address_range(
    context: Ref<Context>,
    address: Address,
    base: OptionalOut<*mut c_void>,
    size: OptionalOut<usize>,
) -> Result {
    let Some(region) = region_in(context, address) else {
        let (address, context) = (address.0, context.id);
        fail!(
            ZE_RESULT_ERROR_ADDRESS_NOT_FOUND,
            "{address:#x} is in no allocation of {context}"
        );
    };
    write_optional(base, region.base as _)?;
    write_optional(size, region.size)
}

fn reachable(context: Ref<Context>, device: &Device, Address(address): Address) -> Result<Region> {
    let region = registry::near(address);
    let region =
        region.ok_or_else(|| violation!(Value, "{address:#x} is in no live memory block"))?;
    region.check_reachable(context.id, device)?;
    Ok(region)
}

/// With no profile all memory is always resident, so this is only checked.
pub fn make_resident(
    context: Ref<Context>,
    device: &Device,
    address: Address,
    _size: usize,
) -> Result {
    let region = reachable(context, device, address)?;
    crate::memory::shadow::of(&region).inspect(|it| it.set_resident(device, true));
    allocator::make_resident(|block| block.owner == region.owner)
}

/// Evicts nothing. Intel's driver looks for the memory on the device's own card only.
pub fn evict(context: Ref<Context>, device: &Device, address: Address, _size: usize) -> Result {
    let region = reachable(context, device, address)?;
    crate::memory::shadow::of(&region).inspect(|it| it.set_resident(device, false));
    let is_on_peer =
        region.is_device_block() && region.device.is_some_and(|it| it.root != device.root);
    if is_on_peer && driver::profile().is_some() {
        fail!(
            ZE_RESULT_ERROR_INVALID_ARGUMENT,
            "{region} is not on {device}"
        );
    }
    Ok(())
}

pub fn import(_: &Driver, address: Address, size: usize) -> Result {
    registry::import(address.required()?, size, None)
}

pub fn release_import(_: &Driver, address: Address) -> Result {
    registry::release_import(registry::imported(address.0)?)
}

pub fn import_base(_: &Driver, address: Address, out: OptionalOut<*mut c_void>) -> Result {
    write_optional(out, registry::imported(address.0)?.base as _)
}
