//! The calls of libsycl 2024.2, on the table that `piPluginInit` fills.

use std::ffi::CStr;
use std::path::Path;
use std::ptr::{null, null_mut};

use pi_sys::*;

use super::api::{Api, Arguments, Bits, Order, Signature, Usm, WORK_ITEMS, text};
use super::{open, symbol};

macro_rules! pi {
    ($self:ident.$name:ident($($argument:expr),* $(,)?)) => {
        call!($self.table.$name.unwrap_unchecked(), $name($($argument),*))
    };
}

const OFFSET: [usize; 3] = [0; 3];
const GLOBAL: [usize; 3] = [WORK_ITEMS, 1, 1];

pub struct Pi {
    /// No slot is empty.
    table: _pi_plugin_FunctionPointers,
    platform: Bits,
    device: Bits,
    context: Bits,
    program: Bits,
}

impl Pi {
    #[rustfmt::skip] // One call a line or two.
    pub fn new(plugin: &Path, spirv: &[u8]) -> Self {
        let mut filled = pi_plugin::default();
        for (i, &byte) in b"15.47".iter().enumerate() {
            (filled.PiVersion[i], filled.PluginVersion[i]) = (byte as _, byte as _);
        }
        functions!(Exports {
            piPluginInit: Option<unsafe extern "C" fn(*mut pi_plugin) -> pi_result>,
        });
        let library = open(plugin);
        let exports = Exports::new(|name| symbol(library, name));
        call!(exports => piPluginInit(&mut filled));
        const SLOTS: usize = size_of::<_pi_plugin_FunctionPointers>() / size_of::<usize>();
        // SAFETY: the table is a C struct of that many function pointers.
        let slots: [usize; SLOTS] = unsafe { std::mem::transmute(filled.PiFunctionTable) };
        assert!(!slots.contains(&0), "the plugin left a slot empty");

        let [platform, device, context, program] = [Bits::NONE; 4];
        let mut it = Self { table: filled.PiFunctionTable, platform, device, context, program };
        pi!(it.piPlatformsGet(0, null_mut(), &mut 0));
        pi!(it.piPlatformsGet(1, it.platform.place(), null_mut()));
        pi!(it.piDevicesGet(it.platform.raw(), PI_DEVICE_TYPE_GPU, 1, it.device.place(), null_mut()));
        pi!(it.piContextCreate(null(), 1, &it.device.raw(), None, null_mut(), it.context.place()));
        pi!(it.piProgramCreate(it.context.raw(), spirv.as_ptr().cast(), spirv.len(),
            it.program.place()));
        pi!(it.piProgramBuild(it.program.raw(), 1, &it.device.raw(), c"".as_ptr(), None, null_mut()));
        it
    }

    #[inline(always)]
    fn set_arguments(&self, (kernel, arguments): &(Bits, Box<Arguments>), signature: Signature) {
        if signature.has_buffer {
            let access = pi_mem_obj_property {
                type_: PI_KERNEL_ARG_MEM_OBJ_ACCESS,
                pNext: null_mut(),
                mem_access: PI_ACCESS_READ_WRITE.0,
            };
            pi!(self.piextKernelSetArgMemObj(kernel.raw(), 0, &access, &arguments.memory.raw()));
        } else {
            pi!(self.piextKernelSetArgPointer(kernel.raw(), 0, 8, arguments.bytes(0).1));
        }
        for index in 1..signature.count {
            pi!(self.piKernelSetArg(kernel.raw(), index, 4, arguments.bytes(index).1));
        }
    }
}

#[rustfmt::skip] // One call a line or two.
impl Api for Pi {
    type Queue = Bits;
    type Kernel = (Bits, Box<Arguments>);

    fn platform(&self) -> String {
        text(|size, to| pi!(self.piPlatformGetInfo(
            self.platform.raw(), PI_PLATFORM_INFO_NAME, size, to, null_mut())))
    }

    fn queue(&self, order: Order) -> Bits {
        let flags = match order {
            Order::In => 0,
            Order::Out => PI_QUEUE_FLAG_OUT_OF_ORDER_EXEC_MODE_ENABLE,
            Order::Eventless => PI_EXT_ONEAPI_QUEUE_FLAG_DISCARD_EVENTS,
            Order::Profiled => PI_QUEUE_FLAG_PROFILING_ENABLE,
        };
        let (mut properties, mut queue) = ([PI_QUEUE_FLAGS, flags, 0, 0, 0], Bits::NONE);
        pi!(self.piextQueueCreate(
            self.context.raw(), self.device.raw(), properties.as_mut_ptr(), queue.place()));
        queue
    }

    fn release_queue(&self, queue: Bits) {
        pi!(self.piQueueRelease(queue.raw()));
    }

    fn finish(&self, queue: &Bits) {
        pi!(self.piQueueFinish(queue.raw()));
    }

    fn kernel(&self, name: &CStr, _: Signature, arguments: Box<Arguments>) -> Self::Kernel {
        let (mut kernel, yes) = (Bits::NONE, 1u32);
        pi!(self.piKernelCreate(self.program.raw(), name.as_ptr(), kernel.place()));
        pi!(self.piKernelSetExecInfo(kernel.raw(), PI_USM_INDIRECT_ACCESS, 4, (&raw const yes).cast()));
        (kernel, arguments)
    }

    fn arguments(kernel: &mut Self::Kernel) -> &mut Arguments {
        &mut kernel.1
    }

    #[inline(always)]
    fn launch(
        &self, on: &Bits, kernel: &mut Self::Kernel, signature: Signature, after: Bits, wanted: bool,
    ) -> Bits {
        let (handle, (count, waits), mut event) = (kernel.0.raw(), after.list(), Bits::NONE);
        let mut answer = [0usize; 3];
        let answer = answer.as_mut_ptr().cast();
        pi!(self.piDeviceGetInfo(
            self.device.raw(), PI_EXT_ONEAPI_DEVICE_INFO_MAX_WORK_GROUPS_3D, 24, answer, null_mut()));
        if after != Bits::NONE {
            pi!(self.piEventGetInfo(after.raw(), PI_EVENT_INFO_COMMAND_EXECUTION_STATUS, 4,
                answer, null_mut()));
        }
        pi!(self.piKernelRetain(handle));
        pi!(self.piProgramRetain(self.program.raw()));
        self.set_arguments(kernel, signature);
        pi!(self.piKernelGetGroupInfo(handle, self.device.raw(),
            PI_KERNEL_GROUP_INFO_COMPILE_WORK_GROUP_SIZE, 24, answer, null_mut()));
        pi!(self.piEnqueueKernelLaunch(on.raw(), handle, 1, OFFSET.as_ptr(), GLOBAL.as_ptr(), null(),
            count, waits, event.place_if(wanted)));
        pi!(self.piKernelRelease(handle));
        pi!(self.piProgramRelease(self.program.raw()));
        event
    }

    fn copy(&self, on: &Bits, to: Bits, from: Bits, bytes: usize) -> Bits {
        let mut event = Bits::NONE;
        pi!(self.piextUSMEnqueueMemcpy(on.raw(), 0, to.raw(), from.raw(), bytes, 0, null(),
            event.place()));
        event
    }

    fn wait(&self, event: Bits) {
        pi!(self.piEventsWait(1, &event.raw()));
    }

    fn release(&self, event: Bits) {
        pi!(self.piEventRelease(event.raw()));
    }

    fn allocate(&self, kind: Usm, bytes: usize) -> Bits {
        let (context, device, mut block) = (self.context.raw(), self.device.raw(), Bits::NONE);
        match kind {
            Usm::Device => pi!(self.piextUSMDeviceAlloc(block.place(), context, device,
                null_mut(), bytes, 0)),
            Usm::Host => pi!(self.piextUSMHostAlloc(block.place(), context, null_mut(), bytes, 0)),
            Usm::Shared => pi!(self.piextUSMSharedAlloc(block.place(), context, device,
                null_mut(), bytes, 0)),
        }
        block
    }

    fn free(&self, block: Bits) {
        pi!(self.piextUSMFree(self.context.raw(), block.raw()));
    }

    fn buffer(&self, bytes: usize) -> Bits {
        let mut buffer = Bits::NONE;
        pi!(self.piMemBufferCreate(
            self.context.raw(), PI_MEM_FLAGS_ACCESS_RW, bytes, null_mut(), buffer.place(), null()));
        buffer
    }

    fn graph(&self, kernel: &mut Self::Kernel, signature: Signature, launches: u32) -> Bits {
        let (desc, mut graph, mut point) = (pi_ext_command_buffer_desc::default(), Bits::NONE, 0);
        pi!(self.piextCommandBufferCreate(self.context.raw(), self.device.raw(), &desc, graph.place()));
        self.set_arguments(kernel, signature);
        for launch in 0..launches {
            let last = point;
            let (count, after) = if launch == 0 { (0, null()) } else { (1, &raw const last) };
            pi!(self.piextCommandBufferNDRangeKernel(graph.raw(), kernel.0.raw(), 1, OFFSET.as_ptr(),
                GLOBAL.as_ptr(), null(), count, after, &mut point));
        }
        pi!(self.piextCommandBufferFinalize(graph.raw()));
        graph
    }

    fn replay(&self, on: &Bits, graph: Bits) -> Bits {
        let mut event = Bits::NONE;
        pi!(self.piextEnqueueCommandBuffer(graph.raw(), on.raw(), 0, null(), event.place()));
        event
    }
}
