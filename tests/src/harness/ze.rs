//! Calls Level Zero directly, bypassing the plugin, as a program that uses native handles does.

use std::ffi::CStr;
use std::ptr::{self, null, null_mut};
use std::sync::OnceLock;

use level_zero_sys::*;
use libloading::Library;

use super::Ptr;
use super::driver::Kind;
use crate::toolchain;

fn symbol<F: Copy>(name: &str) -> F {
    static LOADER: OnceLock<Library> = OnceLock::new();
    let loader = LOADER.get_or_init(|| {
        // SAFETY: the official loader, which the plugin has opened already.
        unsafe { Library::new(toolchain::ze_loader()) }.expect("the loader loads")
    });
    // SAFETY: `F` is a function pointer, and the library is never closed.
    *unsafe { loader.get::<F>(name.as_bytes()) }.expect("the loader exports the function")
}

macro_rules! try_ze {
    ($name:ident as $type:ty, $($argument:expr),*) => {{
        let function = symbol::<$type>(stringify!($name)).expect("a function");
        // SAFETY: the type is the function's own, and pointer arguments outlive the call.
        unsafe { function($($argument),*) }
    }};
}

/// Makes a call that must succeed, except for an out-of-memory error that a test has injected.
macro_rules! ze {
    ($name:ident as $type:ty, $($argument:expr),*) => {{
        let mut result = try_ze!($name as $type, $($argument),*);
        if [ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY,
            ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY].contains(&result) {
            result = try_ze!($name as $type, $($argument),*);
        }
        assert_eq!(result, ZE_RESULT_SUCCESS, stringify!($name))
    }};
}

/// Makes a call whose last argument receives a new handle, and returns that.
macro_rules! create {
    ($name:ident as $type:ty, $($argument:expr),*) => {{
        let mut out = null_mut();
        ze!($name as $type, $($argument,)* &mut out);
        out.expose_provenance()
    }};
}

fn raw<T>(handle: usize) -> *mut T {
    ptr::with_exposed_provenance_mut(handle)
}

pub fn init(flags: ze_init_flags_t) {
    ze!(zeInit as ze_pfnInit_t, flags);
}

/// Makes a call that has no effect, and returns its result.
pub fn idle_call(driver: usize) -> ze_result_t {
    let mut version = ZE_API_VERSION_1_0;
    try_ze!(
        zeDriverGetApiVersion as ze_pfnDriverGetApiVersion_t,
        raw(driver),
        &mut version
    )
}

pub fn create_context(driver: usize) -> usize {
    let desc = ze_context_desc_t {
        stype: ZE_STRUCTURE_TYPE_CONTEXT_DESC,
        ..Default::default()
    };
    create!(zeContextCreate as ze_pfnContextCreate_t, raw(driver), &desc)
}

/// A native context and one of its devices.
#[derive(Clone, Copy)]
pub struct Native {
    pub context: usize,
    pub device: usize,
}

fn queue_desc(in_order: bool) -> ze_command_queue_desc_t {
    ze_command_queue_desc_t {
        stype: ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC,
        flags: if in_order {
            ZE_COMMAND_QUEUE_FLAG_IN_ORDER.0
        } else {
            0
        },
        mode: ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS,
        ..Default::default()
    }
}

impl Native {
    pub fn immediate_list(self, in_order: bool) -> usize {
        let (context, device) = (raw(self.context), raw(self.device));
        let desc = queue_desc(in_order);
        create!(
            zeCommandListCreateImmediate as ze_pfnCommandListCreateImmediate_t,
            context,
            device,
            &desc
        )
    }

    pub fn queue(self) -> usize {
        let (context, device) = (raw(self.context), raw(self.device));
        let desc = queue_desc(false);
        create!(
            zeCommandQueueCreate as ze_pfnCommandQueueCreate_t,
            context,
            device,
            &desc
        )
    }

    /// A pool, and its one unsignalled event.
    pub fn event(self) -> (usize, usize) {
        host_event(self.context)
    }

    pub fn module(self, spirv: &[u8]) -> usize {
        let desc = ze_module_desc_t {
            stype: ZE_STRUCTURE_TYPE_MODULE_DESC,
            format: ZE_MODULE_FORMAT_IL_SPIRV,
            inputSize: spirv.len(),
            pInputModule: spirv.as_ptr(),
            pBuildFlags: c"".as_ptr(),
            ..Default::default()
        };
        let (context, device, mut out) = (raw(self.context), raw(self.device), null_mut());
        ze!(
            zeModuleCreate as ze_pfnModuleCreate_t,
            context,
            device,
            &desc,
            &mut out,
            null_mut()
        );
        out.expose_provenance()
    }

    pub fn device_memory(self, bytes: usize) -> Ptr {
        let desc = ze_device_mem_alloc_desc_t {
            stype: ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC,
            ..Default::default()
        };
        let (context, device) = (raw(self.context), raw(self.device));
        Ptr(create!(
            zeMemAllocDevice as ze_pfnMemAllocDevice_t,
            context,
            &desc,
            bytes,
            64,
            device
        ))
    }

    pub fn free(self, block: Ptr) {
        ze!(zeMemFree as ze_pfnMemFree_t, raw(self.context), block.raw());
    }

    /// A two-dimensional image of four unsigned bytes a texel.
    pub fn image(self, width: u64, height: u32) -> usize {
        let desc = ze_image_desc_t {
            stype: ZE_STRUCTURE_TYPE_IMAGE_DESC,
            flags: ZE_IMAGE_FLAG_KERNEL_WRITE.0,
            type_: ZE_IMAGE_TYPE_2D,
            format: ze_image_format_t {
                layout: ZE_IMAGE_FORMAT_LAYOUT_8_8_8_8,
                type_: ZE_IMAGE_FORMAT_TYPE_UINT,
                x: ZE_IMAGE_FORMAT_SWIZZLE_R,
                y: ZE_IMAGE_FORMAT_SWIZZLE_G,
                z: ZE_IMAGE_FORMAT_SWIZZLE_B,
                w: ZE_IMAGE_FORMAT_SWIZZLE_A,
            },
            width,
            height,
            depth: 1,
            ..Default::default()
        };
        let (context, device) = (raw(self.context), raw(self.device));
        create!(zeImageCreate as ze_pfnImageCreate_t, context, device, &desc)
    }
}

/// A pool, and its one unsignalled event.
pub fn host_event(context: usize) -> (usize, usize) {
    let desc = ze_event_pool_desc_t {
        stype: ZE_STRUCTURE_TYPE_EVENT_POOL_DESC,
        flags: ZE_EVENT_POOL_FLAG_HOST_VISIBLE.0,
        count: 1,
        ..Default::default()
    };
    let pool = create!(
        zeEventPoolCreate as ze_pfnEventPoolCreate_t,
        raw(context),
        &desc,
        0,
        null_mut()
    );
    let desc = ze_event_desc_t {
        stype: ZE_STRUCTURE_TYPE_EVENT_DESC,
        signal: ZE_EVENT_SCOPE_FLAG_HOST.0,
        ..Default::default()
    };
    (
        pool,
        create!(zeEventCreate as ze_pfnEventCreate_t, raw(pool), &desc),
    )
}

/// Tries to destroy an event pool. If the driver refuses, it records a finding and the pool stays
/// live.
pub fn discard_pool(pool: usize) {
    try_ze!(zeEventPoolDestroy as ze_pfnEventPoolDestroy_t, raw(pool));
}

/// The address that a buffer's native handle stands for.
pub fn memory(handle: usize) -> Ptr {
    Ptr(handle)
}

pub fn create_kernel(module: usize, name: &CStr) -> usize {
    let desc = ze_kernel_desc_t {
        stype: ZE_STRUCTURE_TYPE_KERNEL_DESC,
        pNext: null(),
        flags: 0,
        pKernelName: name.as_ptr(),
    };
    create!(zeKernelCreate as ze_pfnKernelCreate_t, raw(module), &desc)
}

pub fn set_argument(kernel: usize, index: u32, value: u32) {
    let value = (&raw const value).cast();
    ze!(
        zeKernelSetArgumentValue as ze_pfnKernelSetArgumentValue_t,
        raw(kernel),
        index,
        4,
        value
    );
}

pub fn set_group_size(kernel: usize, size: u32) {
    ze!(
        zeKernelSetGroupSize as ze_pfnKernelSetGroupSize_t,
        raw(kernel),
        size,
        1,
        1
    );
}

/// The `ZE_KERNEL_INDIRECT_ACCESS_FLAG_*` bits that are set on a kernel.
pub fn indirect_access(kernel: usize) -> u32 {
    let mut flags = 0;
    ze!(
        zeKernelGetIndirectAccess as ze_pfnKernelGetIndirectAccess_t,
        raw(kernel),
        &mut flags
    );
    flags
}

pub fn append_copy(list: usize, to: Ptr, from: Ptr, bytes: usize) {
    ze!(
        zeCommandListAppendMemoryCopy as ze_pfnCommandListAppendMemoryCopy_t,
        raw(list),
        to.raw(),
        from.raw(),
        bytes,
        null_mut(),
        0,
        null_mut()
    );
}

/// The index of the queue group that a list submits to.
pub fn ordinal(list: usize) -> u32 {
    let mut ordinal = u32::MAX;
    ze!(
        zeCommandListGetOrdinal as ze_pfnCommandListGetOrdinal_t,
        raw(list),
        &mut ordinal
    );
    ordinal
}

pub fn signal(event: usize) {
    ze!(zeEventHostSignal as ze_pfnEventHostSignal_t, raw(event));
}

pub fn is_signalled(event: usize) -> bool {
    let status = try_ze!(zeEventQueryStatus as ze_pfnEventQueryStatus_t, raw(event));
    assert!([ZE_RESULT_SUCCESS, ZE_RESULT_NOT_READY].contains(&status));
    status == ZE_RESULT_SUCCESS
}

pub fn destroy(kind: Kind, handle: usize) {
    match kind {
        Kind::Context => ze!(zeContextDestroy as ze_pfnContextDestroy_t, raw(handle)),
        Kind::Queue => ze!(
            zeCommandQueueDestroy as ze_pfnCommandQueueDestroy_t,
            raw(handle)
        ),
        Kind::List => ze!(
            zeCommandListDestroy as ze_pfnCommandListDestroy_t,
            raw(handle)
        ),
        Kind::EventPool => ze!(zeEventPoolDestroy as ze_pfnEventPoolDestroy_t, raw(handle)),
        Kind::Event => ze!(zeEventDestroy as ze_pfnEventDestroy_t, raw(handle)),
        Kind::Module => ze!(zeModuleDestroy as ze_pfnModuleDestroy_t, raw(handle)),
        Kind::Kernel => ze!(zeKernelDestroy as ze_pfnKernelDestroy_t, raw(handle)),
        Kind::Image => ze!(zeImageDestroy as ze_pfnImageDestroy_t, raw(handle)),
        _ => unreachable!("the tests make no {kind:?} that they destroy this way"),
    }
}
