//! Device memory that is shared with other processes.
//!
//! On Linux a Level Zero IPC handle starts with a file descriptor of the exporting process. Like
//! Intel's adapters, zepi copies that descriptor into the importing process and writes the copy's
//! number into the handle, because Intel's driver cannot be left to do it:
//!
//! - Before Xe2, and in release 25.18 on every product, the driver treats the number as a
//!   descriptor of the importing process.
//! - From Xe2 on the driver fetches the descriptor itself, unless the number was changed. But it
//!   caches the result by the number, and so opens old memory once the exporter has reused the
//!   number.
//!
//! The exporter keeps a copy too. The driver packs small allocations into pools with one descriptor
//! each, and may close that when any allocation of the pool is freed.

use std::fs::File;
use std::os::fd::{AsRawFd, RawFd};
use std::ptr;

use level_zero_sys::*;

use crate::context::Context;
use crate::descriptor::{Descriptor, DescriptorBytes, is_forbidden};
use crate::device::Device;
use crate::driver::Driver;
use crate::error::{Result, optional};
use crate::memory::Address;
use crate::owned::report;

type DriverHandle = [u8; size_of::<ze_ipc_mem_handle_t>()];

/// Identifies an allocation to another process. It is the driver's handle, followed by a
/// [`Descriptor`].
pub type IpcHandle = [u8; size_of::<DriverHandle>() + size_of::<DescriptorBytes>()];

/// The length in bytes of the older form of Intel's handle, which has no process id.
const HANDLE_WITHOUT_PROCESS: usize = 17;

fn raw(handle: &DriverHandle) -> ze_ipc_mem_handle_t {
    ze_ipc_mem_handle_t {
        data: handle.map(|byte| byte as _),
    }
}

fn descriptor_in(handle: &DriverHandle) -> RawFd {
    RawFd::from_ne_bytes(*handle.first_chunk().expect("the handle is longer"))
}

fn split(handle: &IpcHandle) -> (DriverHandle, Descriptor) {
    let (driver, rest) = handle.split_first_chunk().expect("the handle is longer");
    let descriptor = rest.try_into().expect("the sizes agree");
    (*driver, Descriptor::from_bytes(descriptor))
}

impl Driver {
    /// Whether device allocations can be exported and imported.
    pub fn has_ipc_memory(self) -> Result<bool> {
        let mut properties = tagged!(
            ze_driver_ipc_properties_t,
            ZE_STRUCTURE_TYPE_DRIVER_IPC_PROPERTIES
        );
        // SAFETY: the output is live.
        optional(unsafe { call!(zeDriverGetIpcProperties(self.raw(), &raw mut properties)) })?;
        Ok(properties.flags & ZE_IPC_PROPERTY_FLAG_MEMORY.0 != 0)
    }
}

/// An exported IPC handle. Dropping it calls `zeMemPutIpcHandle`, which must happen before the
/// allocation is freed.
pub struct IpcExport {
    handle: IpcHandle,
    _file: File,
    context: Context,
}

fn put(context: &Context, handle: &DriverHandle) {
    // SAFETY: the driver checks the handle.
    let put = unsafe { call!(zeMemPutIpcHandle(context.raw(), raw(handle))) };
    // A driver that lacks this function releases the handle when the allocation is freed.
    report(optional(put).map(drop));
}

impl IpcExport {
    /// Exports the whole device allocation that starts at `base`.
    pub fn new(context: &Context, base: Address) -> Result<Self> {
        let mut handle = ze_ipc_mem_handle_t::default();
        // SAFETY: the address is only looked up, and the output is live.
        unsafe {
            call!(zeMemGetIpcHandle(
                context.raw(),
                base.as_ptr(),
                &raw mut handle
            ))
        }?;
        let handle = handle.data.map(|byte| byte as u8);
        let (descriptor, file) =
            Descriptor::export(descriptor_in(&handle)).inspect_err(|_| put(context, &handle))?;
        let joined = [&handle[..], &descriptor.to_bytes()].concat();
        Ok(Self {
            handle: joined.try_into().expect("the sizes agree"),
            _file: file,
            context: context.clone(),
        })
    }

    pub fn handle(&self) -> &IpcHandle {
        &self.handle
    }
}

impl Drop for IpcExport {
    fn drop(&mut self) {
        put(&self.context, &split(&self.handle).0);
    }
}

/// Another process's allocation, mapped into this process. It is closed on drop.
///
/// It may lie inside a pool of the driver, and [`Context::allocation_at`] then describes that whole
/// pool.
pub struct IpcImport {
    base: Address,
    context: Context,
}

/// Returns the driver's handle for use in this process, and the files that must stay open until
/// `zeMemOpenIpcHandle` has returned.
fn localise(handle: &IpcHandle) -> Result<(DriverHandle, Vec<File>)> {
    let (mut handle, descriptor) = split(handle);
    let fetched = descriptor.try_fetch().and_then(|file| {
        // The driver uses our descriptor only if its number differs from the exporter's. Of two
        // descriptors, at least one does.
        let other = file.try_clone()?;
        Ok(vec![file, other])
    });
    let cause = match fetched {
        Ok(files) => {
            let mut numbers = files.iter().map(File::as_raw_fd);
            let number = numbers.find(|number| *number != descriptor_in(&handle));
            let number = number.expect("two numbers differ").to_ne_bytes();
            handle[..number.len()].copy_from_slice(&number);
            return Ok((handle, files));
        }
        Err(cause) => cause,
    };
    // If the handle has a process id, the driver has other ways to reach that process, such as a
    // socket.
    if is_forbidden(&cause) && handle[HANDLE_WITHOUT_PROCESS..].iter().any(|it| *it != 0) {
        return Ok((handle, Vec::new()));
    }
    Err(descriptor.cannot_fetch(cause))
}

impl IpcImport {
    pub fn open(context: &Context, device: Device, handle: &IpcHandle) -> Result<Self> {
        let (handle, _files) = localise(handle)?;
        let mut base = ptr::null_mut();
        // SAFETY: the driver checks the handle, and the output is live.
        unsafe {
            call!(zeMemOpenIpcHandle(
                context.raw(),
                device.raw(),
                raw(&handle),
                0,
                &raw mut base
            ))
        }?;
        Ok(Self {
            base: Address::new(base),
            context: context.clone(),
        })
    }

    pub fn base(&self) -> Address {
        self.base
    }
}

impl Drop for IpcImport {
    fn drop(&mut self) {
        // SAFETY: the memory is ours, and this is its last use.
        report(unsafe { call!(zeMemCloseIpcHandle(self.context.raw(), self.base.as_ptr())) });
    }
}
