//! The lower bound for a plugin: the fewest Level Zero calls that give the device the same work.
//!
//! Each queue is an in-order immediate list with a ring of counter-based events. A kernel's group
//! size is set once, and only arguments that change are sent again. Nothing is pooled or locked.

use std::ffi::CStr;
use std::ops::Range;
use std::ptr::null_mut;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use level_zero_sys::*;
use libloading::Library;

use super::api::{Api, Arguments, Bits, Order, Signature, Usm, WORK_ITEMS};
use super::symbol;

const EVENTS: usize = 4;
const ONE_GROUP: ze_group_count_t = ze_group_count_t {
    groupCountX: 1,
    groupCountY: 1,
    groupCountZ: 1,
};

functions!(Loader {
    zeInit: ze_pfnInit_t,
    zeDriverGet: ze_pfnDriverGet_t,
    zeDeviceGet: ze_pfnDeviceGet_t,
    zeContextCreate: ze_pfnContextCreate_t,
    zeModuleCreate: ze_pfnModuleCreate_t,
    zeKernelCreate: ze_pfnKernelCreate_t,
    zeKernelSetGroupSize: ze_pfnKernelSetGroupSize_t,
    zeKernelSetIndirectAccess: ze_pfnKernelSetIndirectAccess_t,
    zeKernelSetArgumentValue: ze_pfnKernelSetArgumentValue_t,
    zeCommandListCreate: ze_pfnCommandListCreate_t,
    zeCommandListCreateImmediate: ze_pfnCommandListCreateImmediate_t,
    zeCommandListClose: ze_pfnCommandListClose_t,
    zeCommandListDestroy: ze_pfnCommandListDestroy_t,
    zeCommandListHostSynchronize: ze_pfnCommandListHostSynchronize_t,
    zeCommandListAppendLaunchKernel: ze_pfnCommandListAppendLaunchKernel_t,
    zeCommandListAppendMemoryCopy: ze_pfnCommandListAppendMemoryCopy_t,
    zeCommandListImmediateAppendCommandListsExp: ze_pfnCommandListImmediateAppendCommandListsExp_t,
    zeEventPoolCreate: ze_pfnEventPoolCreate_t,
    zeEventPoolDestroy: ze_pfnEventPoolDestroy_t,
    zeEventCreate: ze_pfnEventCreate_t,
    zeEventDestroy: ze_pfnEventDestroy_t,
    zeEventHostSynchronize: ze_pfnEventHostSynchronize_t,
    zeMemAllocDevice: ze_pfnMemAllocDevice_t,
    zeMemAllocHost: ze_pfnMemAllocHost_t,
    zeMemAllocShared: ze_pfnMemAllocShared_t,
    zeMemFree: ze_pfnMemFree_t,
});

/// A descriptor with its `stype`, and zeros in the fields that are not given.
macro_rules! desc {
    ($stype:ident, $type:ident { $($field:ident: $value:expr),* }) => {
        {
            let plain = $type { $($field: $value,)* ..Default::default() };
            $type { stype: $stype, ..plain }
        }
    };
}

pub struct Raw {
    ze: Loader,
    device: Bits,
    context: Bits,
    module: Bits,
}

/// Only one thread uses it at a time.
pub struct Queue {
    list: Bits,
    pool: Bits,
    events: [Bits; EVENTS],
    next: AtomicUsize,
}

impl Queue {
    #[inline(always)]
    fn event(&self) -> Bits {
        let next = self.next.load(Relaxed);
        self.next.store(next + 1, Relaxed);
        self.events[next % EVENTS]
    }
}

#[rustfmt::skip] // One call a line or two.
impl Raw {
    pub fn new(loader: &Library, spirv: &[u8]) -> Self {
        let ze = Loader::new(|name| symbol(loader, name));
        let [mut driver, mut device, mut context, mut module] = [Bits::NONE; 4];
        call!(ze => zeInit(ZE_INIT_FLAG_GPU_ONLY.0));
        call!(ze => zeDriverGet(&mut 1, driver.place()));
        call!(ze => zeDeviceGet(driver.raw(), &mut 1, device.place()));
        let desc = desc!(ZE_STRUCTURE_TYPE_CONTEXT_DESC, ze_context_desc_t {});
        call!(ze => zeContextCreate(driver.raw(), &desc, context.place()));
        let desc = desc!(ZE_STRUCTURE_TYPE_MODULE_DESC, ze_module_desc_t {
            format: ZE_MODULE_FORMAT_IL_SPIRV, inputSize: spirv.len(), pInputModule: spirv.as_ptr(),
            pBuildFlags: c"".as_ptr()
        });
        call!(ze => zeModuleCreate(context.raw(), device.raw(), &desc, module.place(), null_mut()));
        Self { ze, device, context, module }
    }

    #[inline(always)]
    fn set_arguments(&self, kernel: Bits, arguments: &Arguments, indices: Range<u32>) {
        for index in indices {
            let (size, value) = arguments.bytes(index);
            call!(self.ze => zeKernelSetArgumentValue(kernel.raw(), index, size, value));
        }
    }
}

#[rustfmt::skip] // As above.
impl Api for Raw {
    type Queue = Queue;
    type Kernel = (Bits, Box<Arguments>);

    fn platform(&self) -> String {
        "Level Zero".into()
    }

    fn queue(&self, order: Order) -> Queue {
        let (context, mut device) = (self.context.raw(), self.device.raw());
        let (mut list, mut pool, mut events) = (Bits::NONE, Bits::NONE, [Bits::NONE; EVENTS]);
        let desc = desc!(ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC, ze_command_queue_desc_t {
            flags: ZE_COMMAND_QUEUE_FLAG_IN_ORDER.0 | ZE_COMMAND_QUEUE_FLAG_COPY_OFFLOAD_HINT.0,
            mode: ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS
        });
        call!(self.ze => zeCommandListCreateImmediate(context, device, &desc, list.place()));

        let counter = desc!(ZE_STRUCTURE_TYPE_COUNTER_BASED_EVENT_POOL_EXP_DESC,
            ze_event_pool_counter_based_exp_desc_t {
                flags: ZE_EVENT_POOL_COUNTER_BASED_EXP_FLAG_IMMEDIATE.0
            });
        let timed = if order == Order::Profiled { ZE_EVENT_POOL_FLAG_KERNEL_TIMESTAMP.0 } else { 0 };
        let desc = desc!(ZE_STRUCTURE_TYPE_EVENT_POOL_DESC, ze_event_pool_desc_t {
            pNext: (&raw const counter).cast(), flags: ZE_EVENT_POOL_FLAG_HOST_VISIBLE.0 | timed,
            count: EVENTS as u32
        });
        call!(self.ze => zeEventPoolCreate(context, &desc, 1, &mut device, pool.place()));
        for (index, event) in (0..).zip(&mut events) {
            let desc = desc!(ZE_STRUCTURE_TYPE_EVENT_DESC,
                ze_event_desc_t { index: index, signal: ZE_EVENT_SCOPE_FLAG_HOST.0 });
            call!(self.ze => zeEventCreate(pool.raw(), &desc, event.place()));
        }
        Queue { list, pool, events, next: AtomicUsize::new(0) }
    }

    fn release_queue(&self, queue: Queue) {
        for event in queue.events {
            call!(self.ze => zeEventDestroy(event.raw()));
        }
        call!(self.ze => zeEventPoolDestroy(queue.pool.raw()));
        call!(self.ze => zeCommandListDestroy(queue.list.raw()));
    }

    fn finish(&self, queue: &Queue) {
        call!(self.ze => zeCommandListHostSynchronize(queue.list.raw(), u64::MAX));
    }

    fn kernel(&self, name: &CStr, signature: Signature, arguments: Box<Arguments>) -> Self::Kernel {
        let desc = desc!(ZE_STRUCTURE_TYPE_KERNEL_DESC,
            ze_kernel_desc_t { pKernelName: name.as_ptr() });
        let mut kernel = Bits::NONE;
        call!(self.ze => zeKernelCreate(self.module.raw(), &desc, kernel.place()));
        call!(self.ze => zeKernelSetGroupSize(kernel.raw(), WORK_ITEMS as u32, 1, 1));
        // libsycl has every plugin do this.
        let all = ZE_KERNEL_INDIRECT_ACCESS_FLAG_HOST.0 | ZE_KERNEL_INDIRECT_ACCESS_FLAG_DEVICE.0
            | ZE_KERNEL_INDIRECT_ACCESS_FLAG_SHARED.0;
        call!(self.ze => zeKernelSetIndirectAccess(kernel.raw(), all));
        self.set_arguments(kernel, &arguments, 0..signature.count);
        (kernel, arguments)
    }

    fn arguments(kernel: &mut Self::Kernel) -> &mut Arguments {
        &mut kernel.1
    }

    #[inline(always)]
    fn launch(
        &self, on: &Queue, (kernel, arguments): &mut Self::Kernel, signature: Signature, after: Bits,
            wanted: bool,
    ) -> Bits {
        let (event, (count, waits)) = (if wanted { on.event() } else { Bits::NONE }, after.list());
        self.set_arguments(*kernel, arguments, signature.first_changing..signature.count);
        call!(self.ze => zeCommandListAppendLaunchKernel(
            on.list.raw(), kernel.raw(), &ONE_GROUP, event.raw(), count, waits));
        event
    }

    fn copy(&self, on: &Queue, to: Bits, from: Bits, bytes: usize) -> Bits {
        let event = on.event();
        call!(self.ze => zeCommandListAppendMemoryCopy(
            on.list.raw(), to.raw(), from.raw(), bytes, event.raw(), 0, null_mut()));
        event
    }

    fn wait(&self, event: Bits) {
        call!(self.ze => zeEventHostSynchronize(event.raw(), u64::MAX));
    }

    fn release(&self, _: Bits) {}

    fn allocate(&self, kind: Usm, bytes: usize) -> Bits {
        let there = desc!(ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC, ze_device_mem_alloc_desc_t {});
        let here = desc!(ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC, ze_host_mem_alloc_desc_t {});
        let (context, device, mut block) = (self.context.raw(), self.device.raw(), Bits::NONE);
        let to = block.place();
        match kind {
            Usm::Device => call!(self.ze => zeMemAllocDevice(context, &there, bytes, 0, device, to)),
            Usm::Host => call!(self.ze => zeMemAllocHost(context, &here, bytes, 0, to)),
            Usm::Shared => call!(self.ze => zeMemAllocShared(context, &there, &here, bytes, 0,
                device, to)),
        }
        block
    }

    fn free(&self, block: Bits) {
        call!(self.ze => zeMemFree(self.context.raw(), block.raw()));
    }

    /// Level Zero has no buffers. A plugin passes the device memory that is behind one.
    fn buffer(&self, bytes: usize) -> Bits {
        self.allocate(Usm::Device, bytes)
    }

    fn graph(&self, (kernel, _): &mut Self::Kernel, _: Signature, launches: u32) -> Bits {
        let desc = desc!(ZE_STRUCTURE_TYPE_COMMAND_LIST_DESC,
            ze_command_list_desc_t { flags: ZE_COMMAND_LIST_FLAG_IN_ORDER.0 });
        let mut list = Bits::NONE;
        call!(self.ze => zeCommandListCreate(self.context.raw(), self.device.raw(), &desc,
            list.place()));
        for _ in 0..launches {
            call!(self.ze => zeCommandListAppendLaunchKernel(
                list.raw(), kernel.raw(), &ONE_GROUP, null_mut(), 0, null_mut()));
        }
        call!(self.ze => zeCommandListClose(list.raw()));
        list
    }

    fn replay(&self, on: &Queue, graph: Bits) -> Bits {
        let event = on.event();
        call!(self.ze => zeCommandListImmediateAppendCommandListsExp(
            on.list.raw(), 1, &mut graph.raw(), event.raw(), 0, null_mut()));
        event
    }
}
