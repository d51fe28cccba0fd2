//! Memory and semaphores that are shared with another API or process through a file descriptor.

use std::ffi::c_void;
use std::fs::File;
use std::os::fd::{AsRawFd, RawFd};
use std::ptr;

use level_zero_sys::*;

use crate::context::Context;
use crate::device::Device;
use crate::error::Result;
use crate::owned::{Owned, SemaphoreHandle};

/// How memory that is about to be created is shared.
#[derive(Clone, Copy, Default)]
pub enum Sharing<'a> {
    #[default]
    None,
    /// It can be exported as a file descriptor of that type.
    Export(ze_external_memory_type_flag_t),
    /// It is the memory behind a file descriptor of that type.
    Import(ze_external_memory_type_flag_t, &'a File),
}

impl Sharing<'_> {
    /// Calls `create` with the structure to put in its descriptor's chain, or with null.
    pub(crate) fn with_chain<T>(self, create: impl FnOnce(*const c_void) -> T) -> T {
        match self {
            Self::None => create(ptr::null()),
            Self::Export(kind) => {
                let desc = tagged!(
                    ze_external_memory_export_desc_t,
                    ZE_STRUCTURE_TYPE_EXTERNAL_MEMORY_EXPORT_DESC,
                    flags: kind.0,
                );
                create((&raw const desc).cast())
            }
            Self::Import(kind, file) => {
                let desc = tagged!(
                    ze_external_memory_import_fd_t,
                    ZE_STRUCTURE_TYPE_EXTERNAL_MEMORY_IMPORT_FD,
                    flags: kind.0,
                    fd: file.as_raw_fd(),
                );
                create((&raw const desc).cast())
            }
        }
    }
}

/// Returns the file descriptor that `query` writes into the chain that it is given. Intel's driver
/// keeps that descriptor, and closes it when the memory is freed (`peekInternalHandle`).
pub(crate) fn exported_descriptor(
    kind: ze_external_memory_type_flag_t,
    query: impl FnOnce(*mut c_void) -> Result<()>,
) -> Result<RawFd> {
    let mut export = tagged!(
        ze_external_memory_export_fd_t,
        ZE_STRUCTURE_TYPE_EXTERNAL_MEMORY_EXPORT_FD,
        flags: kind.0,
        fd: -1,
    );
    query((&raw mut export).cast()).map(|()| export.fd)
}

pub struct Semaphore {
    raw: Owned<_ze_external_semaphore_ext_handle_t>,
    _context: Context,
}

impl Semaphore {
    pub fn import(
        context: &Context,
        device: Device,
        kind: ze_external_semaphore_ext_flag_t,
        descriptor: RawFd,
    ) -> Result<Self> {
        let file = tagged!(
            ze_external_semaphore_fd_ext_desc_t,
            ZE_STRUCTURE_TYPE_EXTERNAL_SEMAPHORE_FD_EXT_DESC,
            fd: descriptor,
        );
        let desc = tagged!(
            ze_external_semaphore_ext_desc_t,
            ZE_STRUCTURE_TYPE_EXTERNAL_SEMAPHORE_EXT_DESC,
            pNext: (&raw const file).cast(),
            flags: kind.0,
        );
        let (device, desc) = (device.raw(), &raw const desc);
        // SAFETY: the descriptor, its chain and the output are live. The driver checks the file.
        let import = |out| unsafe { call!(zeDeviceImportExternalSemaphoreExt(device, desc, out)) };
        Ok(Self {
            raw: Owned::create(import)?,
            _context: context.clone(),
        })
    }

    pub fn handle(&self) -> SemaphoreHandle {
        self.raw.handle()
    }
}
