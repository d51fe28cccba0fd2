//! The exported `urGet*ProcAddrTable` functions. Each fills one dispatch table, in the layout of
//! the release that calls it.

use std::collections::BTreeSet;
use std::io::Write;
use std::sync::{Mutex, PoisonError};

use crate::fingerprint::Library;
use crate::prelude::*;
use crate::release::{Release, SERVED};
use crate::releases::{RELEASES, function};

const FORCE: &str = "ZEPI_UR_RUNTIME";

fn supported() -> String {
    RELEASES.map(|release| release.layout.name).join(", ")
}

fn recognise(caller: &Library, version: ur_api_version_t) -> Result<&'static Release, String> {
    if let Some(forced) = zepi_settings::text(FORCE) {
        let found = RELEASES
            .into_iter()
            .find(|release| release.layout.name == forced);
        return found.ok_or_else(|| {
            format!(
                "{FORCE}={forced:?} is no runtime that zepi supports: those are {}",
                supported()
            )
        });
    }
    let known = caller.entry_points();
    let matches = |release: &&Release| {
        let layout = &release.layout;
        layout.version == version && BTreeSet::from_iter(layout.entry_points()) == known
    };
    RELEASES.into_iter().find(matches).ok_or_else(|| {
        let path = Some(caller.path.clone()).filter(|path| !path.as_os_str().is_empty());
        let path = path
            .or_else(|| std::env::current_exe().ok())
            .unwrap_or_default();
        format!(
            "{path:?} is no SYCL runtime that zepi supports: those are {}. \
             If it has the same interface as one of them, name that in {FORCE}",
            supported()
        )
    })
}

fn serve(release: &'static Release) -> Result<&'static Release, String> {
    let first = *SERVED.get_or_init(|| {
        let slots = release.layout.tables.iter().flat_map(|(_, slots)| *slots);
        let flat: Vec<_> = slots.map(|name| function(release, name)).collect();
        set_dispatch_table(flat.leak().as_ptr() as usize);
        release
    });
    match first.layout.name == release.layout.name {
        true => Ok(release),
        false => Err(format!(
            "runtime {} is refused, since this process has runtime {} already",
            release.layout.name, first.layout.name
        )),
    }
}

/// Returns the release of the calling library. It is detected once, so a refusal is printed once.
///
/// # Safety
/// The code at `return_address` is running.
unsafe fn release_of(return_address: usize, version: ur_api_version_t) -> Option<&'static Release> {
    type DetectedVersions = Vec<((usize, ur_api_version_t), Option<&'static Release>)>;
    static STATE: Mutex<DetectedVersions> = Mutex::new(Vec::new());
    // SAFETY: a library whose code is running stays loaded.
    let caller = unsafe { Library::at(return_address) };
    let detected = &mut *STATE.lock().unwrap_or_else(PoisonError::into_inner);
    lookup(detected, (caller.base, version)).unwrap_or_else(|| {
        let release = recognise(&caller, version).and_then(serve);
        let release = release
            .inspect_err(|why| _ = writeln!(std::io::stderr(), "zepi: {why}"))
            .ok();
        detected.push(((caller.base, version), release));
        release
    })
}

/// # Safety
/// `table` is null, or the caller's table of that name.
unsafe fn fill(
    name: &str,
    version: ur_api_version_t,
    table: *mut *const (),
    return_address: usize,
) -> ur_result_t {
    if table.is_null() {
        return UR_RESULT_ERROR_INVALID_NULL_POINTER;
    }
    // SAFETY: the address is that of our caller.
    let release = std::panic::catch_unwind(|| unsafe { release_of(return_address, version) });
    let release = release.ok().flatten();
    let Some((release, slots)) = release.zip(release.and_then(|it| lookup(it.layout.tables, name)))
    else {
        return UR_RESULT_ERROR_UNSUPPORTED_VERSION;
    };
    for (index, slot) in slots.iter().enumerate() {
        // SAFETY: the caller's release has that many slots.
        unsafe { table.add(index).write(function(release, slot)) };
    }
    UR_RESULT_SUCCESS
}

macro_rules! getters {
    ($($getter:ident $table:ident)*) => {$(
        /// Fills the table. It passes its return address to `fill`, which uses that to find the
        /// calling library.
        #[unsafe(naked)]
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $getter(_version: ur_api_version_t, _table: *mut *const ()) -> ur_result_t {
            unsafe extern "C" fn called(version: ur_api_version_t, table: *mut *const (), from: usize) -> ur_result_t {
                // SAFETY: the caller follows the C interface.
                unsafe { fill(stringify!($table), version, table, from) }
            }
            std::arch::naked_asm!("mov rdx, [rsp]", "jmp {}", sym called)
        }
    )*};
}

getters! {
    urGetAdapterProcAddrTable Adapter
    urGetGlobalProcAddrTable Global
    urGetPlatformProcAddrTable Platform
    urGetContextProcAddrTable Context
    urGetEventProcAddrTable Event
    urGetEventExpProcAddrTable EventExp
    urGetProgramProcAddrTable Program
    urGetProgramExpProcAddrTable ProgramExp
    urGetKernelProcAddrTable Kernel
    urGetKernelExpProcAddrTable KernelExp
    urGetQueueProcAddrTable Queue
    urGetQueueExpProcAddrTable QueueExp
    urGetSamplerProcAddrTable Sampler
    urGetMemProcAddrTable Mem
    urGetPhysicalMemProcAddrTable PhysicalMem
    urGetEnqueueProcAddrTable Enqueue
    urGetEnqueueExpProcAddrTable EnqueueExp
    urGetUSMProcAddrTable USM
    urGetUSMExpProcAddrTable USMExp
    urGetBindlessImagesExpProcAddrTable BindlessImagesExp
    urGetCommandBufferExpProcAddrTable CommandBufferExp
    urGetGraphExpProcAddrTable GraphExp
    urGetIPCExpProcAddrTable IPCExp
    urGetMemoryExportExpProcAddrTable MemoryExportExp
    urGetTensorMapExpProcAddrTable TensorMapExp
    urGetUsmP2PExpProcAddrTable UsmP2PExp
    urGetVirtualMemProcAddrTable VirtualMem
    urGetDeviceProcAddrTable Device
    urGetDeviceExpProcAddrTable DeviceExp
}
