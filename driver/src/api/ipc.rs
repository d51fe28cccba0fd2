//! Handles that let another process use device memory.

use std::ffi::c_void;

use level_zero_sys::*;

use super::argument::{Address, check_flags};
use super::chain::Properties;
use super::output::{Out, flag_if};
use crate::allocator;
use crate::config::Features;
use crate::diagnostic::error::{Result, require};
use crate::driver::{self, Device, Driver};
use crate::handle::table::Ref;
use crate::memory::{ipc, registry};
use crate::object::context::Context;

fn bytes(handle: ze_ipc_mem_handle_t) -> ipc::Bytes {
    handle.data.map(|byte| byte as u8)
}

pub fn properties(driver: &Driver, mut out: Properties<ze_driver_ipc_properties_t>) -> Result {
    let is_offered = driver.config.offers(Features::IPC_MEMORY) && driver.virtual_memory().is_ok();
    out.flags = flag_if(is_offered, ZE_IPC_PROPERTY_FLAG_MEMORY.0);
    Ok(())
}

pub fn get(context: Ref<Context>, address: Address, out: Out<ze_ipc_mem_handle_t>) -> Result {
    driver::need(Features::IPC_MEMORY)?;
    let data = ipc::get(context.id, address.required()?)?.map(|byte| byte as _);
    out.write(ze_ipc_mem_handle_t { data })
}

pub fn put(context: Ref<Context>, handle: ze_ipc_mem_handle_t) -> Result {
    driver::need(Features::IPC_MEMORY)?;
    ipc::put(context.id, &bytes(handle))
}

pub fn open(
    context: Ref<Context>,
    device: &Device,
    handle: ze_ipc_mem_handle_t,
    flags: ze_ipc_memory_flags_t,
    out: Out<*mut c_void>,
) -> Result {
    driver::need(Features::IPC_MEMORY)?;
    let known = ZE_IPC_MEMORY_FLAG_BIAS_CACHED.0 | ZE_IPC_MEMORY_FLAG_BIAS_UNCACHED.0;
    check_flags(flags, known)?;
    out.write(ipc::open(context.id, device, &bytes(handle))? as _)
}

pub fn close(context: Ref<Context>, address: Address) -> Result {
    driver::need(Features::IPC_MEMORY)?;
    let block = registry::block_from(context.id, address.required()?)?;
    require!(
        registry::is_opened(&block),
        Ipc,
        "{block} was not opened from an IPC handle"
    );
    allocator::free(block)
}
