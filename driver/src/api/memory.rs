//! Allocating, freeing, importing and asking about memory.

use std::ffi::c_void;

use level_zero_sys::*;

use super::argument::{Address, Desc, Properties, check_flags};
use crate::config::Feature;
use crate::engine::PAGE;
use crate::error::{Result, failure, misuse, require};
use crate::handle::Ref;
use crate::object::context::Context;
use crate::object::driver::{self, Device, Driver};
use crate::object::memory::{self, Region};
use crate::object::{deferred, virtual_memory};
use crate::profile::{self, residency};
use crate::schedule::{self, Condition};

const MAX_ALIGNMENT: usize = 1 << 30;

type Relaxed = ze_relaxed_allocation_limits_exp_desc_t;

fn is_relaxed(desc: Option<&Relaxed>) -> Result<bool> {
    let Some(desc) = desc else {
        return Ok(false);
    };
    driver::need(Feature::RelaxedLimits)?;
    check_flags(desc.flags, ZE_RELAXED_ALLOCATION_LIMITS_EXP_FLAG_MAX_SIZE.0)?;
    Ok(desc.flags != 0)
}

/// Returns whether the descriptor lifts the limit on size.
fn check_device_desc(desc: &Desc<ze_device_mem_alloc_desc_t>) -> Result<bool> {
    let hints = ZE_DEVICE_MEM_ALLOC_FLAG_BIAS_CACHED.0
        | ZE_DEVICE_MEM_ALLOC_FLAG_BIAS_UNCACHED.0
        | ZE_DEVICE_MEM_ALLOC_FLAG_BIAS_INITIAL_PLACEMENT.0;
    check_flags(desc.flags, hints)?;
    require!(
        desc.ordinal == 0,
        Value,
        ZE_RESULT_ERROR_INVALID_ARGUMENT,
        "the device has no memory {}",
        desc.ordinal
    );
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
        return Err(failure!(
            ZE_RESULT_ERROR_UNSUPPORTED_SIZE,
            "a size of {size} is zero or over {most}"
        ));
    }
    if (alignment != 0 && !alignment.is_power_of_two()) || alignment > MAX_ALIGNMENT {
        return Err(failure!(
            ZE_RESULT_ERROR_UNSUPPORTED_ALIGNMENT,
            "an alignment of {alignment} is no power of two up to {MAX_ALIGNMENT}"
        ));
    }
    Ok(())
}

pub fn allocate_host(
    context: Ref<Context>,
    desc: Desc<ze_host_mem_alloc_desc_t>,
    size: usize,
    alignment: usize,
    out: &mut *mut c_void,
) -> Result {
    check_size(size, alignment, check_host_desc(&desc)?)?;
    *out = memory::allocate(context.id, ZE_MEMORY_TYPE_HOST, None, size, alignment)? as _;
    Ok(())
}

pub fn allocate_device(
    context: Ref<Context>,
    desc: Desc<ze_device_mem_alloc_desc_t>,
    size: usize,
    alignment: usize,
    device: &Device,
    out: &mut *mut c_void,
) -> Result {
    check_size(size, alignment, check_device_desc(&desc)?)?;
    *out = memory::allocate(
        context.id,
        ZE_MEMORY_TYPE_DEVICE,
        Some(device),
        size,
        alignment,
    )? as _;
    Ok(())
}

pub fn allocate_shared(
    context: Ref<Context>,
    device_desc: Desc<ze_device_mem_alloc_desc_t>,
    host_desc: Desc<ze_host_mem_alloc_desc_t>,
    size: usize,
    alignment: usize,
    device: Option<&Device>,
    out: &mut *mut c_void,
) -> Result {
    check_size(
        size,
        alignment,
        check_device_desc(&device_desc)? | check_host_desc(&host_desc)?,
    )?;
    *out = memory::allocate(context.id, ZE_MEMORY_TYPE_SHARED, device, size, alignment)? as _;
    Ok(())
}

pub fn free(context: Ref<Context>, address: Address) -> Result {
    deferred::collect();
    memory::free(memory::freeable(context.id, address.required()?)?)
}

pub fn free_with_policy(
    context: Ref<Context>,
    desc: Desc<ze_memory_free_ext_desc_t>,
    address: Address,
) -> Result {
    let blocking = ZE_DRIVER_MEMORY_FREE_POLICY_EXT_FLAG_BLOCKING_FREE.0;
    let deferring = ZE_DRIVER_MEMORY_FREE_POLICY_EXT_FLAG_DEFER_FREE.0;
    check_flags(desc.freePolicy, blocking | deferring)?;
    let region = memory::freeable(context.id, address.required()?)?;
    if desc.freePolicy & blocking != 0 {
        // Any kernel may reach the block through a pointer that it was not passed.
        for end in schedule::ends_in(context.id) {
            // On a lost device, memory can still be freed.
            let _ = schedule::wait(Condition::Point(end), u64::MAX);
        }
    } else if desc.freePolicy == deferring {
        driver::need(Feature::DeferredFree)?;
        deferred::free(context.id, region);
        return Ok(());
    }
    memory::free(region)
}

/// The memory of `context` that contains `address`.
fn region_in(context: Ref<Context>, Address(address): Address) -> Option<Region> {
    let region = match memory::near(address)? {
        region if region.is_reservation() => virtual_memory::mapping_at(address)?.region,
        region => region,
    };
    (region.contains(address) && region.context == context.id.handle()).then_some(region)
}

pub fn properties(
    context: Ref<Context>,
    address: Address,
    mut out: Properties<ze_memory_allocation_properties_t>,
    device: Option<&mut ze_device_handle_t>,
) -> Result {
    let region = region_in(context, address);
    out.type_ = region.map_or(ZE_MEMORY_TYPE_UNKNOWN, |region| region.kind);
    out.id = region.map_or(0, |region| region.owner.handle());
    out.pageSize = PAGE as u64;
    if let Some(device) = device {
        *device = region
            .and_then(|region| region.device)
            .map(Device::handle)
            .unwrap_or_default();
    }
    Ok(())
}

pub fn address_range(
    context: Ref<Context>,
    address: Address,
    base: Option<&mut *mut c_void>,
    size: Option<&mut usize>,
) -> Result {
    let region = region_in(context, address).ok_or_else(|| {
        failure!(
            ZE_RESULT_ERROR_ADDRESS_NOT_FOUND,
            "{:#x} is in no allocation of {}",
            address.0,
            context.id
        )
    })?;
    if let Some(base) = base {
        *base = region.base as _;
    }
    if let Some(size) = size {
        *size = region.size;
    }
    Ok(())
}

fn reachable(context: Ref<Context>, device: &Device, Address(address): Address) -> Result<Region> {
    let region = memory::near(address).ok_or_else(|| {
        misuse!(
            Value,
            ZE_RESULT_ERROR_INVALID_ARGUMENT,
            "{address:#x} is in no live memory block"
        )
    })?;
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
    residency::bind(|block| block.owner == region.owner)
}

/// Evicts nothing. Intel's driver looks for the memory on the device's own card only.
pub fn evict(context: Ref<Context>, device: &Device, address: Address, _size: usize) -> Result {
    let region = reachable(context, device, address)?;
    let is_on_peer =
        region.is_device_block() && region.device.is_some_and(|it| it.root != device.root);
    if is_on_peer && profile::active().is_some() {
        return Err(failure!(
            ZE_RESULT_ERROR_INVALID_ARGUMENT,
            "{region} is not on {device}"
        ));
    }
    Ok(())
}

pub fn import(_: &Driver, address: Address, size: usize) -> Result {
    memory::import(address.required()?, size)
}

pub fn release_import(_: &Driver, address: Address) -> Result {
    memory::release_import(memory::imported(address.0)?)
}

pub fn import_base(_: &Driver, address: Address, out: Option<&mut *mut c_void>) -> Result {
    let region = memory::imported(address.0)?;
    if let Some(out) = out {
        *out = region.base as _;
    }
    Ok(())
}
