//! The calls of libsycl 2025.3 and 2026.2, made directly on an adapter's dispatch tables, without
//! the UR loader.

use std::ffi::{CStr, c_void};
use std::path::Path;
use std::ptr::{null, null_mut};

use ur_sys::v2026_2::*;
use zepi_tests::harness::Abi;

use super::api::{Api, Arguments, Bits, Order, Signature, Usm, WORK_ITEMS, text};
use super::{open, symbol};

const GLOBAL: [usize; 3] = [WORK_ITEMS, 1, 1];

functions!(Common {
    urAdapterGet: ur_pfnAdapterGet_t,
    urPlatformGet: ur_pfnPlatformGet_t,
    urPlatformGetInfo: ur_pfnPlatformGetInfo_t,
    urDeviceGet: ur_pfnDeviceGet_t,
    urDeviceGetInfo: ur_pfnDeviceGetInfo_t,
    urDeviceGetGlobalTimestamps: ur_pfnDeviceGetGlobalTimestamps_t,
    urContextCreate: ur_pfnContextCreate_t,
    urProgramCreateWithIL: ur_pfnProgramCreateWithIL_t,
    urProgramBuild: ur_pfnProgramBuild_t,
    urKernelCreate: ur_pfnKernelCreate_t,
    urKernelSetExecInfo: ur_pfnKernelSetExecInfo_t,
    urKernelGetGroupInfo: ur_pfnKernelGetGroupInfo_t,
    urQueueCreate: ur_pfnQueueCreate_t,
    urQueueRelease: ur_pfnQueueRelease_t,
    urQueueFinish: ur_pfnQueueFinish_t,
    urEnqueueUSMMemcpy: ur_pfnEnqueueUSMMemcpy_t,
    urEventWait: ur_pfnEventWait_t,
    urEventRelease: ur_pfnEventRelease_t,
    urUSMDeviceAlloc: ur_pfnUSMDeviceAlloc_t,
    urUSMHostAlloc: ur_pfnUSMHostAlloc_t,
    urUSMSharedAlloc: ur_pfnUSMSharedAlloc_t,
    urMemBufferCreate: ur_pfnMemBufferCreate_t,
    urUSMFree: ur_pfnUSMFree_t,
    urCommandBufferCreateExp: ur_pfnCommandBufferCreateExp_t,
    urCommandBufferFinalizeExp: ur_pfnCommandBufferFinalizeExp_t,
    urEnqueueCommandBufferExp: ur_pfnEnqueueCommandBufferExp_t,
});

type Unused = *const c_void;
type Sizes = *const usize;

// 2025.3 ships no header of its tables, and so no types for their slots.
functions!(OneByOne {
    urKernelSetArgValue: Option<
        unsafe extern "C" fn(ur_kernel_handle_t, u32, usize, Unused, *const c_void) -> ur_result_t,
    >,
    urKernelSetArgPointer:
        Option<unsafe extern "C" fn(ur_kernel_handle_t, u32, Unused, *const c_void) -> ur_result_t>,
    urKernelSetArgMemObj: Option<
        unsafe extern "C" fn(
            ur_kernel_handle_t,
            u32,
            *const ur_kernel_arg_mem_obj_properties_t,
            ur_mem_handle_t,
        ) -> ur_result_t,
    >,
    urEnqueueKernelLaunch: Option<
        unsafe extern "C" fn(
            ur_queue_handle_t,
            ur_kernel_handle_t,
            u32,
            Sizes,
            Sizes,
            Sizes,
            u32,
            Unused,
            u32,
            *const ur_event_handle_t,
            *mut ur_event_handle_t,
        ) -> ur_result_t,
    >,
    urCommandBufferAppendKernelLaunchExp: ur_pfnCommandBufferAppendKernelLaunchExp_t,
});

functions!(Listed {
    urEnqueueKernelLaunchWithArgsExp: ur_pfnEnqueueKernelLaunchWithArgsExp_t,
    urCommandBufferAppendKernelLaunchWithArgsExp:
        ur_pfnCommandBufferAppendKernelLaunchWithArgsExp_t,
});

/// How a release passes a kernel's arguments.
enum Passing {
    OneByOne(OneByOne),
    Listed(Listed),
}

/// The table that holds an entry point, as its getter spells it.
fn table_of(name: &str) -> Option<String> {
    let tables =
        "Adapter Platform Device Context Program Kernel Queue Enqueue Event Mem USM CommandBuffer";
    let table = (tables.split(' ')).find(|table| name[2..].starts_with(table))?;
    let experimental = if name.ends_with("Exp") { "Exp" } else { "" };
    Some(format!("{table}{experimental}"))
}

/// Returns the address of an entry point. `declared` lists the entry points of each table in the
/// order of their slots.
fn find(adapter: &libloading::Library, declared: &[String], name: &str) -> usize {
    let table = table_of(name).expect("a known table");
    let mut slots = declared
        .iter()
        .filter(|it| table_of(it).as_ref() == Some(&table));
    let slot = slots.position(|it| it == name).expect("a declared name");
    functions!(Getter {
        urGetProcAddrTable: Option<unsafe extern "C" fn(ur_api_version_t, *mut usize) -> ur_result_t>,
    });
    let getter = Getter::new(|_| symbol(adapter, &format!("urGet{table}ProcAddrTable")));
    let mut buffer = [0; 256];
    call!(getter => urGetProcAddrTable(UR_API_VERSION_0_12, buffer.as_mut_ptr()));
    buffer[slot]
}

pub struct Ur {
    common: Common,
    passing: Passing,
    platform: Bits,
    device: Bits,
    context: Bits,
    program: Bits,
}

pub struct Queue {
    handle: Bits,
    is_profiled: bool,
}

pub struct Kernel {
    handle: Bits,
    arguments: Box<Arguments>,
    /// Its numbers point into `arguments`.
    listed: Vec<ur_exp_kernel_arg_properties_t>,
}

// SAFETY: its pointers lead only into its own box, and to device memory.
unsafe impl Send for Kernel {}

impl Kernel {
    #[inline(always)]
    fn list(&mut self, signature: Signature) -> *const ur_exp_kernel_arg_properties_t {
        let (first, memory) = (&mut self.listed[0].value, self.arguments.memory);
        if signature.has_buffer {
            first.memObjTuple = ur_exp_kernel_arg_mem_obj_tuple_t {
                hMem: memory.raw(),
                flags: UR_MEM_FLAG_READ_WRITE.0,
            };
        } else {
            first.pointer = memory.raw();
        }
        self.listed.as_ptr()
    }
}

#[rustfmt::skip] // One call a line or two.
impl OneByOne {
    #[inline(always)]
    fn set(&self, Kernel { handle, arguments, .. }: &Kernel, signature: Signature) {
        if signature.has_buffer {
            let access = ur_kernel_arg_mem_obj_properties_t {
                stype: UR_STRUCTURE_TYPE_KERNEL_ARG_MEM_OBJ_PROPERTIES,
                pNext: null_mut(),
                memoryAccess: UR_MEM_FLAG_READ_WRITE.0,
            };
            call!(self => urKernelSetArgMemObj(handle.raw(), 0, &access, arguments.memory.raw()));
        } else {
            call!(self => urKernelSetArgPointer(handle.raw(), 0, null(), arguments.memory.raw()));
        }
        for index in 1..signature.count {
            call!(self => urKernelSetArgValue(handle.raw(), index, 4, null(),
                arguments.bytes(index).1));
        }
    }
}

#[rustfmt::skip] // As above.
impl Ur {
    pub fn new(abi: Abi, declared: &[String], adapter: &Path, spirv: &[u8]) -> Self {
        let library = open(adapter);
        let find = |name: &str| find(library, declared, name);
        let passing = match abi {
            Abi::Ur2025_3 => Passing::OneByOne(OneByOne::new(find)),
            _ => Passing::Listed(Listed::new(find)),
        };
        let [mut adapter, mut platform, mut device, mut context, mut program] = [Bits::NONE; 5];
        let ur = Common::new(find);
        call!(ur => urAdapterGet(1, adapter.place(), null_mut()));
        call!(ur => urPlatformGet(adapter.raw(), 1, platform.place(), null_mut()));
        call!(ur => urDeviceGet(platform.raw(), UR_DEVICE_TYPE_GPU, 1, device.place(), null_mut()));
        call!(ur => urContextCreate(1, &device.raw(), null(), context.place()));
        call!(ur => urProgramCreateWithIL(
            context.raw(), spirv.as_ptr().cast(), spirv.len(), null(), program.place()));
        call!(ur => urProgramBuild(context.raw(), program.raw(), c"".as_ptr()));
        Self { common: ur, passing, platform, device, context, program }
    }

    #[inline(always)]
    fn ask_for_required_size(&self, kernel: Bits) {
        let mut required = [0usize; 3];
        call!(self.common => urKernelGetGroupInfo(kernel.raw(), self.device.raw(),
            UR_KERNEL_GROUP_INFO_COMPILE_WORK_GROUP_SIZE, 24, required.as_mut_ptr().cast(),
                null_mut()));
    }
}

#[rustfmt::skip] // As above.
impl Api for Ur {
    type Queue = Queue;
    type Kernel = Kernel;

    fn platform(&self) -> String {
        text(|size, to| call!(self.common => urPlatformGetInfo(
            self.platform.raw(), UR_PLATFORM_INFO_NAME, size, to, null_mut())))
    }

    fn queue(&self, order: Order) -> Queue {
        let flags = match order {
            Order::In | Order::Eventless => 0,
            Order::Out => UR_QUEUE_FLAG_OUT_OF_ORDER_EXEC_MODE_ENABLE.0,
            Order::Profiled => UR_QUEUE_FLAG_PROFILING_ENABLE.0,
        };
        let properties =
            ur_queue_properties_t { stype: UR_STRUCTURE_TYPE_QUEUE_PROPERTIES, pNext: null_mut(),
                flags };
        let mut handle = Bits::NONE;
        call!(self.common => urQueueCreate(self.context.raw(), self.device.raw(), &properties,
            handle.place()));
        Queue { handle, is_profiled: order == Order::Profiled }
    }

    fn release_queue(&self, queue: Queue) {
        call!(self.common => urQueueRelease(queue.handle.raw()));
    }

    fn finish(&self, queue: &Queue) {
        call!(self.common => urQueueFinish(queue.handle.raw()));
    }

    fn kernel(&self, name: &CStr, signature: Signature, arguments: Box<Arguments>) -> Kernel {
        let (mut handle, yes) = (Bits::NONE, true);
        call!(self.common => urKernelCreate(self.program.raw(), name.as_ptr(), handle.place()));
        call!(self.common => urKernelSetExecInfo(
            handle.raw(), UR_KERNEL_EXEC_INFO_USM_INDIRECT_ACCESS, 1, null(), (&raw const yes).cast()));
        let listed = (0..signature.count).map(|index| {
            let (size, value) = arguments.bytes(index);
            ur_exp_kernel_arg_properties_t {
                stype: UR_STRUCTURE_TYPE_EXP_KERNEL_ARG_PROPERTIES,
                pNext: null_mut(),
                type_: match index {
                    0 if signature.has_buffer => UR_EXP_KERNEL_ARG_TYPE_MEM_OBJ,
                    0 => UR_EXP_KERNEL_ARG_TYPE_POINTER,
                    _ => UR_EXP_KERNEL_ARG_TYPE_VALUE,
                },
                index,
                size,
                value: ur_exp_kernel_arg_value_t { value },
            }
        });
        Kernel { handle, listed: listed.collect(), arguments }
    }

    fn arguments(kernel: &mut Kernel) -> &mut Arguments {
        &mut kernel.arguments
    }

    #[inline(always)]
    fn launch(&self, on: &Queue, kernel: &mut Kernel, signature: Signature, after: Bits, wanted: bool) -> Bits {
        let (queue, handle, (count, waits)) = (on.handle.raw(), kernel.handle, after.list());
        let (mut event, mut most_groups) = (Bits::NONE, [0usize; 3]);
        call!(self.common => urDeviceGetInfo(
            self.device.raw(), UR_DEVICE_INFO_MAX_WORK_GROUPS_3D, 24,
                most_groups.as_mut_ptr().cast(), null_mut()));
        if on.is_profiled {
            call!(self.common => urDeviceGetGlobalTimestamps(self.device.raw(), null_mut(), &mut 0));
        }
        match &self.passing {
            Passing::OneByOne(ur) => {
                ur.set(kernel, signature);
                self.ask_for_required_size(handle);
                call!(ur => urEnqueueKernelLaunch(queue, handle.raw(), 1, null(), GLOBAL.as_ptr(),
                    null(),
                    0, null(), count, waits, event.place_if(wanted)));
            }
            Passing::Listed(ur) => {
                self.ask_for_required_size(handle);
                call!(ur => urEnqueueKernelLaunchWithArgsExp(queue, handle.raw(), 1, null(),
                    GLOBAL.as_ptr(),
                    null(), signature.count, kernel.list(signature), null(), count, waits, event.place_if(wanted)));
            }
        }
        event
    }

    fn copy(&self, on: &Queue, to: Bits, from: Bits, bytes: usize) -> Bits {
        let mut event = Bits::NONE;
        call!(self.common => urEnqueueUSMMemcpy(
            on.handle.raw(), false, to.raw(), from.raw(), bytes, 0, null(), event.place()));
        event
    }

    fn wait(&self, event: Bits) {
        call!(self.common => urEventWait(1, &event.raw()));
    }

    fn release(&self, event: Bits) {
        call!(self.common => urEventRelease(event.raw()));
    }

    fn allocate(&self, kind: Usm, bytes: usize) -> Bits {
        let desc = ur_usm_desc_t { stype: UR_STRUCTURE_TYPE_USM_DESC, ..Default::default() };
        let (context, device, mut block) = (self.context.raw(), self.device.raw(), Bits::NONE);
        let (ur, pool, to) = (&self.common, null_mut(), block.place());
        match kind {
            Usm::Device => call!(ur => urUSMDeviceAlloc(context, device, &desc, pool, bytes, to)),
            Usm::Host => call!(ur => urUSMHostAlloc(context, &desc, pool, bytes, to)),
            Usm::Shared => call!(ur => urUSMSharedAlloc(context, device, &desc, pool, bytes, to)),
        }
        block
    }

    fn free(&self, block: Bits) {
        call!(self.common => urUSMFree(self.context.raw(), block.raw()));
    }

    fn buffer(&self, bytes: usize) -> Bits {
        let mut buffer = Bits::NONE;
        call!(self.common => urMemBufferCreate(
            self.context.raw(), UR_MEM_FLAG_READ_WRITE.0, bytes, null(), buffer.place()));
        buffer
    }

    fn graph(&self, kernel: &mut Kernel, signature: Signature, launches: u32) -> Bits {
        let desc = ur_exp_command_buffer_desc_t {
            stype: UR_STRUCTURE_TYPE_EXP_COMMAND_BUFFER_DESC, isInOrder: 1, ..Default::default()
        };
        let (mut graph, handle) = (Bits::NONE, kernel.handle.raw());
        call!(self.common => urCommandBufferCreateExp(self.context.raw(), self.device.raw(),
            &desc, graph.place()));
        for _ in 0..launches {
            match &self.passing {
                Passing::OneByOne(ur) => {
                    ur.set(kernel, signature);
                    call!(ur => urCommandBufferAppendKernelLaunchExp(graph.raw(), handle, 1,
                        [0; 3].as_ptr(),
                        GLOBAL.as_ptr(), null(), 0, null_mut(), 0, null(), 0, null(), &mut 0,
                            null_mut(),
                        null_mut()));
                }
                Passing::Listed(ur) => call!(ur => urCommandBufferAppendKernelLaunchWithArgsExp(graph.raw(),
                    handle, 1, [0; 3].as_ptr(), GLOBAL.as_ptr(), null(), signature.count, kernel.list(signature),
                    0, null_mut(), 0, null(), 0, null(), &mut 0, null_mut(), null_mut())),
            }
        }
        call!(self.common => urCommandBufferFinalizeExp(graph.raw()));
        graph
    }

    fn replay(&self, on: &Queue, graph: Bits) -> Bits {
        let mut event = Bits::NONE;
        call!(self.common => urEnqueueCommandBufferExp(on.handle.raw(), graph.raw(), 0, null(),
            event.place()));
        event
    }
}
