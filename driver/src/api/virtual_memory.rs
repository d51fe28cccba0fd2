//! Reserving addresses, and mapping physical memory to them.

use std::ffi::c_void;
use std::ops::Range;

use level_zero_sys::*;

use super::argument::{Address, Properties, check_flags};
use crate::config::Feature;
use crate::engine::Access;
use crate::error::{Result, failure, misuse, require};
use crate::handle::{Kind, Ref, Shared};
use crate::object::context::{self, Context};
use crate::object::driver::{self, Device};
use crate::object::virtual_memory::{self, Physical};

/// In the order of the variants.
const ACCESSES: [(ze_memory_access_attribute_t, Access); 3] = [
    (ZE_MEMORY_ACCESS_ATTRIBUTE_NONE, Access::None),
    (ZE_MEMORY_ACCESS_ATTRIBUTE_READONLY, Access::Read),
    (ZE_MEMORY_ACCESS_ATTRIBUTE_READWRITE, Access::Write),
];

fn access_of(attribute: ze_memory_access_attribute_t) -> Result<Access> {
    let known = ACCESSES.iter().find(|it| it.0 == attribute);
    known.map(|it| it.1).ok_or_else(|| {
        misuse!(
            Value,
            ZE_RESULT_ERROR_INVALID_ENUMERATION,
            "{} is no access attribute",
            attribute.0
        )
    })
}

fn page() -> Result<usize> {
    driver::need(Feature::VirtualMemory)?;
    Ok(driver::get()?.paging()?.page_size())
}

fn check_size(size: usize) -> Result {
    let page = page()?;
    require!(
        size != 0 && size.is_multiple_of(page),
        Mapping,
        ZE_RESULT_ERROR_UNSUPPORTED_SIZE,
        "a size of {size} is zero, or no multiple of the page's {page}"
    );
    Ok(())
}

fn check_aligned(what: &str, value: usize) -> Result {
    let page = page()?;
    require!(
        value.is_multiple_of(page),
        Mapping,
        ZE_RESULT_ERROR_UNSUPPORTED_ALIGNMENT,
        "the {what} {value:#x} is no multiple of the page's {page} bytes"
    );
    Ok(())
}

fn pages(start: Address, size: usize) -> Result<Range<usize>> {
    driver::need(Feature::VirtualMemory)?;
    let start = start.required()?;
    check_size(size)?;
    check_aligned("address", start)?;
    Ok(start..start.saturating_add(size))
}

pub fn page_size(_: Ref<Context>, _: &Device, size: usize, out: &mut usize) -> Result {
    let page = page()?;
    if size == 0 {
        return Err(failure!(
            ZE_RESULT_ERROR_UNSUPPORTED_SIZE,
            "a size of zero has no pages"
        ));
    }
    *out = page;
    Ok(())
}

pub fn reserve(
    context: Ref<Context>,
    Address(wish): Address,
    size: usize,
    out: &mut *mut c_void,
) -> Result {
    check_size(size)?;
    check_aligned("address", wish)?;
    *out = virtual_memory::reserve(context.id, wish, size)? as _;
    Ok(())
}

pub fn free(context: Ref<Context>, start: Address, size: usize) -> Result {
    virtual_memory::free(context.id, pages(start, size)?)
}

pub fn map(
    context: Ref<Context>,
    start: Address,
    size: usize,
    physical: Shared<Physical>,
    offset: usize,
    attribute: ze_memory_access_attribute_t,
) -> Result {
    let pages = pages(start, size)?;
    check_aligned("offset", offset)?;
    virtual_memory::map(context.id, pages, &physical, offset, access_of(attribute)?)
}

pub fn unmap(context: Ref<Context>, start: Address, size: usize) -> Result {
    virtual_memory::unmap(context.id, pages(start, size)?)
}

pub fn set_access(
    context: Ref<Context>,
    start: Address,
    size: usize,
    attribute: ze_memory_access_attribute_t,
) -> Result {
    virtual_memory::set_access(context.id, pages(start, size)?, access_of(attribute)?)
}

pub fn access(
    context: Ref<Context>,
    start: Address,
    size: usize,
    attribute: &mut ze_memory_access_attribute_t,
    alike: &mut usize,
) -> Result {
    let access;
    (access, *alike) = virtual_memory::access(context.id, pages(start, size)?)?;
    *attribute = ACCESSES[access as usize].0;
    Ok(())
}

pub fn create_physical(
    context: Ref<Context>,
    device: Option<&'static Device>,
    desc: Properties<ze_physical_mem_desc_t>,
    out: &mut ze_physical_mem_handle_t,
) -> Result {
    check_size(desc.size)?;
    let on_host = ZE_PHYSICAL_MEM_FLAG_ALLOCATE_ON_HOST.0;
    let either = on_host | ZE_PHYSICAL_MEM_FLAG_ALLOCATE_ON_DEVICE.0;
    check_flags(desc.flags, either)?;
    require!(
        desc.flags != either,
        Value,
        ZE_RESULT_ERROR_INVALID_ENUMERATION,
        "memory cannot be on both the device and the host"
    );
    let device = match device {
        _ if desc.flags == on_host => None,
        Some(device) => Some(device),
        None => return Err(Kind::Device.reject(0)),
    };
    *out = Physical::create(context.id, device, desc.size)?.raw();
    Ok(())
}

pub fn destroy_physical(context: Ref<Context>, physical: Shared<Physical>) -> Result {
    context::check_same(context.id, physical.id, physical.context.handle())?;
    physical.destroy()
}
