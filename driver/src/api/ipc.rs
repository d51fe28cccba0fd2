//! Handles that let another process use device memory.

use std::ffi::c_void;

use level_zero_sys::*;

use super::argument::{Address, Properties, check_flags};
use crate::config::Feature;
use crate::error::Result;
use crate::handle::Ref;
use crate::object::context::Context;
use crate::object::driver::{self, Device, Driver};
use crate::object::{ipc, memory};

fn bytes(handle: ze_ipc_mem_handle_t) -> ipc::Bytes {
    handle.data.map(|byte| byte as u8)
}

pub fn properties(driver: &Driver, mut out: Properties<ze_driver_ipc_properties_t>) -> Result {
    let is_offered = driver.config.offers(Feature::IpcMemory) && driver.paging().is_ok();
    out.flags = if is_offered {
        ZE_IPC_PROPERTY_FLAG_MEMORY.0
    } else {
        0
    };
    Ok(())
}

pub fn get(context: Ref<Context>, address: Address, out: &mut ze_ipc_mem_handle_t) -> Result {
    driver::need(Feature::IpcMemory)?;
    out.data = ipc::get(context.id, address.required()?)?.map(|byte| byte as _);
    Ok(())
}

pub fn put(context: Ref<Context>, handle: ze_ipc_mem_handle_t) -> Result {
    driver::need(Feature::IpcMemory)?;
    ipc::put(context.id, &bytes(handle))
}

pub fn open(
    context: Ref<Context>,
    device: &Device,
    handle: ze_ipc_mem_handle_t,
    flags: ze_ipc_memory_flags_t,
    out: &mut *mut c_void,
) -> Result {
    driver::need(Feature::IpcMemory)?;
    check_flags(
        flags,
        ZE_IPC_MEMORY_FLAG_BIAS_CACHED.0 | ZE_IPC_MEMORY_FLAG_BIAS_UNCACHED.0,
    )?;
    *out = ipc::open(context.id, device, &bytes(handle))? as _;
    Ok(())
}

pub fn close(context: Ref<Context>, address: Address) -> Result {
    driver::need(Feature::IpcMemory)?;
    memory::free(memory::closable(context.id, address.required()?)?)
}
