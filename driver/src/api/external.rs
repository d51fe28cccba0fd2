//! Memory that is shared through a file descriptor, and the application's own pages as USM.

use std::os::fd::RawFd;

use level_zero_sys::*;

use super::chain::Properties;
use crate::backend::host::PAGE;
use crate::backend::work::Resource;
use crate::config::Features;
use crate::diagnostic::error::{Result, failure, require};
use crate::driver::{self, Device};
use crate::handle::id::Id;
use crate::memory::ipc;
use crate::memory::region::Region;
use crate::memory::registry::{self, Backing};

const TYPES: u32 =
    ZE_EXTERNAL_MEMORY_TYPE_FLAG_OPAQUE_FD.0 | ZE_EXTERNAL_MEMORY_TYPE_FLAG_DMA_BUF.0;

pub fn properties(
    _: &Device,
    mut out: Properties<ze_device_external_memory_properties_t>,
) -> Result {
    if driver::get()?.config.offers(Features::EXTERNAL_MEMORY) {
        out.memoryAllocationImportTypes = TYPES;
        out.memoryAllocationExportTypes = TYPES;
    }
    Ok(())
}

/// Both types are a `memfd` here.
pub fn check_type(flags: ze_external_memory_type_flags_t) -> Result {
    driver::need(Features::EXTERNAL_MEMORY)?;
    require!(
        flags != 0 && flags & !TYPES == 0,
        Value,
        ZE_RESULT_ERROR_UNSUPPORTED_ENUMERATION,
        "{flags:#x} is no type of file descriptor"
    );
    Ok(())
}

fn refused(why: String) -> crate::diagnostic::error::Error {
    failure!(
        ZE_RESULT_ERROR_INVALID_ARGUMENT,
        "the memory cannot be shared through a file descriptor: {why}"
    )
}

pub fn import(desc: &ze_external_memory_import_fd_t, size: usize) -> Result<Resource> {
    check_type(desc.flags)?;
    (driver::get()?.virtual_memory()?.import(desc.fd, size)).map_err(refused)
}

pub fn import_block(
    context: Id,
    device: &Device,
    desc: &ze_external_memory_import_fd_t,
    size: usize,
) -> Result<usize> {
    let memory = import(desc, size)?;
    let viewed = driver::get()?.virtual_memory()?.view(&memory, 0..size);
    let (view, base) = viewed.map_err(refused)?;
    let (kind, backing) = (ZE_MEMORY_TYPE_DEVICE, Backing::Imported(view));
    registry::register(context, kind, Some(device), base..base + size, 0, backing)?;
    Ok(base)
}

/// As in Intel's driver, the descriptor is the driver's, and is closed with the memory.
pub fn descriptor_of(memory: &Resource) -> Result<RawFd> {
    driver::need(Features::EXTERNAL_MEMORY)?;
    (driver::get()?.virtual_memory()?.descriptor(memory)).map_err(refused)
}

pub fn export_block(context: Id, block: Option<Region>) -> Result<RawFd> {
    let block = block.filter(|it| it.is_device_block() && it.base.is_multiple_of(PAGE));
    let block = block.ok_or_else(|| refused("it is not exportable device memory".into()))?;
    descriptor_of(&ipc::pin(context, block)?.0)
}

pub fn register(context: Id, desc: &ze_external_memmap_sysmem_ext_desc_t) -> Result<usize> {
    driver::need(Features::REGISTERED_MEMORY)?;
    let (base, size) = (desc.pSystemMemory as usize, desc.size as usize);
    require!(
        base != 0 && (base | size).is_multiple_of(PAGE),
        Value,
        "{size} bytes at {base:#x} are no whole pages"
    );
    registry::import(base, size, Some(context)).map(|()| base)
}
