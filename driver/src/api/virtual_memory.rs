//! Reserving addresses, and mapping physical memory to them.

use std::ffi::c_void;
use std::ops::Range;

use level_zero_sys::*;

use super::argument::{Address, check_flags};
use super::chain::{Desc, Properties};
use super::external;
use super::output::Out;
use crate::allocator;
use crate::backend::virtual_memory::Access;
use crate::config::Features;
use crate::diagnostic::error::{Result, fail, require, violation};
use crate::diagnostic::kind::ObjectKind;
use crate::driver::{self, Device};
use crate::handle::id::bad_handle;
use crate::handle::table::{Ref, Shared};
use crate::memory::virtual_memory::{self, Physical};
use crate::object::context::Context;

/// In the order of the variants.
const ACCESSES: [(ze_memory_access_attribute_t, Access); 3] = [
    (ZE_MEMORY_ACCESS_ATTRIBUTE_NONE, Access::None),
    (ZE_MEMORY_ACCESS_ATTRIBUTE_READONLY, Access::Read),
    (ZE_MEMORY_ACCESS_ATTRIBUTE_READWRITE, Access::Write),
];

fn access_of(attribute: ze_memory_access_attribute_t) -> Result<Access> {
    let known = ACCESSES.iter().find(|it| it.0 == attribute);
    known.map(|it| it.1).ok_or_else(|| {
        violation!(
            Value,
            ZE_RESULT_ERROR_INVALID_ENUMERATION,
            "{} is no access attribute",
            attribute.0
        )
    })
}

fn page() -> Result<usize> {
    driver::need(Features::VIRTUAL_MEMORY)?;
    Ok(driver::get()?.virtual_memory()?.page_size())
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
    driver::need(Features::VIRTUAL_MEMORY)?;
    let start = start.required()?;
    check_size(size)?;
    check_aligned("address", start)?;
    Ok(start..start.saturating_add(size))
}

pub fn page_size(_: Ref<Context>, _: &Device, size: usize, out: Out<usize>) -> Result {
    let page = page()?;
    if size == 0 {
        fail!(
            ZE_RESULT_ERROR_UNSUPPORTED_SIZE,
            "a size of zero has no pages"
        );
    }
    out.write(page)
}

pub fn reserve(
    context: Ref<Context>,
    Address(hint): Address,
    size: usize,
    out: Out<*mut c_void>,
) -> Result {
    check_size(size)?;
    check_aligned("address", hint)?;
    out.write(virtual_memory::reserve(context.id, hint, size)? as _)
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
    attribute: Out<ze_memory_access_attribute_t>,
    alike: Out<usize>,
) -> Result {
    let (access, length) = virtual_memory::access(context.id, pages(start, size)?)?;
    attribute.write(ACCESSES[access as usize].0)?;
    alike.write(length)
}

pub fn create_physical(
    context: Ref<Context>,
    device: Option<&'static Device>,
    desc: Desc<ze_physical_mem_desc_t>,
    out: Out<ze_physical_mem_handle_t>,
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
        None => return Err(bad_handle(ObjectKind::Device, 0)),
    };
    allocator::free_deferred();
    if let Some(export) = desc.extension::<ze_external_memory_export_desc_t>() {
        external::check_type(export.flags)?;
    }
    let imported = desc.extension().map(|it| external::import(it, desc.size));
    out.write(Physical::create(context.id, device, desc.size, imported.transpose()?)?.raw())
}

pub fn physical_properties(
    context: Ref<Context>,
    physical: Shared<Physical>,
    mut out: Properties<ze_physical_mem_properties_t>,
) -> Result {
    (physical.id).check_context(physical.context.handle(), context.id)?;
    (out.id, out.size) = (physical.id.handle(), physical.size as u64);
    if let Some(mut export) = out.extension::<ze_external_memory_export_fd_t>() {
        export.fd = external::descriptor_of(&physical.resource)?;
    }
    Ok(())
}

pub fn destroy_physical(context: Ref<Context>, physical: Shared<Physical>) -> Result {
    physical
        .id
        .check_context(physical.context.handle(), context.id)?;
    physical.destroy()
}
