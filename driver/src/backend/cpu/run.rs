//! Runs work and waits for it: copies and fills on the calling thread, the rest on an OpenCL queue.

use std::ffi::c_void;
use std::ptr::{null, null_mut};

use opencl_sys::*;
use parking_lot::Mutex;

use super::program::CpuKernel;
use super::runtime::{self, Failed, Owned, check, cl};
use crate::backend::host;
use crate::backend::work::{Argument, ImageBox, Launch, Pitched, Resource, Work};
use crate::diagnostic::error::Result;

/// Queues that no thread is using: ordinary ones, and ones that run a command on the calling
/// thread.
static IDLE_QUEUES: [Mutex<Vec<Owned>>; 2] = [const { Mutex::new(Vec::new()) }; 2];

/// # Safety
/// The memory that `work` names stays valid until this returns.
pub unsafe fn run(work: &Work) -> Result<(), Failed> {
    // SAFETY: as the caller promises. `with_queue` returns only when the work has completed.
    unsafe {
        match work {
            // Running one group on this thread saves two thread switches.
            Work::Launch(it) => with_queue(it.group_count == [1; 3], |queue| launch(queue, it))?,
            Work::Copy {
                to, from, extent, ..
            } => host::copy(*to, *from, *extent),
            Work::Fill { to, size, pattern } => host::fill(*to, *size, pattern),
            Work::ReadImage { to, from } => with_queue(false, |it| transfer(it, from, to, false))?,
            Work::WriteImage { to, from } => with_queue(false, |it| transfer(it, to, from, true))?,
            Work::CopyImage { to, from } => with_queue(false, |it| copy_image(it, to, from))?,
            Work::Launches(_) | Work::Prefetch { .. } | Work::HostFunction { .. } => {}
        }
    }
    Ok(())
}

fn with_queue(
    is_inline: bool,
    enqueue: impl FnOnce(cl_command_queue) -> Result<(), Failed>,
) -> Result<(), Failed> {
    let (runtime, idle) = (runtime::get(), &IDLE_QUEUES[usize::from(is_inline)]);
    runtime.check_open()?;
    let create = |flags| {
        let (context, device) = (runtime.context, runtime.device);
        let list = [CL_QUEUE_PROPERTIES.into(), flags, 0];
        // SAFETY: the list of properties ends with zero.
        unsafe {
            cl!(create clCreateCommandQueueWithProperties(context, device, list.as_ptr()),
                clReleaseCommandQueue)
        }
    };
    let reused = idle.lock().pop();
    let queue = match reused {
        Some(queue) => queue,
        None if is_inline => {
            create(CL_QUEUE_THREAD_LOCAL_EXEC_ENABLE_INTEL).or_else(|_| create(0))?
        }
        None => create(0)?,
    };
    enqueue(queue.raw)?;
    // SAFETY: the queue is live.
    unsafe { cl!(check clFinish(queue.raw)) }?;
    idle.lock().push(queue);
    Ok(())
}

fn object(resource: &Resource) -> *mut c_void {
    (resource.downcast_ref::<Owned>()).map_or(null_mut(), |owned| owned.raw)
}

/// # Safety
/// The memory that the kernel uses stays valid until the queue has finished.
unsafe fn launch(queue: cl_command_queue, launch: &Launch) -> Result<(), Failed> {
    let kernel: &CpuKernel = launch
        .kernel
        .downcast_ref()
        .expect("a kernel of this backend");
    let instance = kernel.take()?;
    for (index, argument) in (0..).zip(&launch.arguments) {
        set_argument(&instance, index, argument, &launch.values)?;
    }
    let (local, offset) = match kernel.is_flat {
        true => zepi_spirv::passes::flat_launch(launch.group_size, launch.offset),
        false => (launch.group_size, launch.offset.map(u64::from)),
    };
    let local = local.map(|size| size as usize);
    let global = [0, 1, 2].map(|axis| local[axis] * launch.group_count[axis] as usize);
    let offset = offset.map(|offset| offset as usize);
    let [offset, global, local] = [&offset, &global, &local].map(|sizes| sizes.as_ptr());
    // SAFETY: each array has three entries. The runtime copies the arguments before returning.
    let outcome = unsafe {
        cl!(enqueue clEnqueueNDRangeKernel(queue, instance.raw, 3, offset, global, local))
    };
    kernel.put_back(instance);
    outcome
}

fn set_argument(
    kernel: &Owned,
    index: u32,
    argument: &Argument,
    values: &[u8],
) -> Result<(), Failed> {
    let handle;
    let (size, value) = match argument {
        Argument::Pointer(address) => {
            // SAFETY: no other thread has this instance, and the address is only stored.
            let status = unsafe { (runtime::get().set_pointer)(kernel.raw, index, *address as _) };
            return check(status, "clSetKernelArgMemPointerINTEL");
        }
        Argument::Value(range) => (range.len(), values[range.clone()].as_ptr().cast()),
        Argument::Local(size) => ((*size).max(1), null()),
        Argument::Object(resource) => {
            handle = resource.as_ref().map_or(null_mut(), object);
            (size_of_val(&handle), (&raw const handle).cast())
        }
    };
    // SAFETY: no other thread has this instance, and `value` is null or has `size` bytes.
    unsafe { cl!(check clSetKernelArg(kernel.raw, index, size, value)) }
}

/// # Safety
/// `memory` is large enough for `part`, and stays valid until the queue has finished.
unsafe fn transfer(
    queue: cl_command_queue,
    part: &ImageBox,
    memory: &Pitched,
    is_write: bool,
) -> Result<(), Failed> {
    let (image, at, size) = (
        object(&part.image),
        part.origin.as_ptr(),
        part.extent.as_ptr(),
    );
    let (row, data) = (memory.row_pitch, memory.address as *mut c_void);
    // OpenCL wants no slice pitch for an image with one slice.
    let slice = memory.slice_pitch * usize::from(part.extent[2] > 1);
    // SAFETY: the arrays have three entries, and the caller vouches for the memory.
    unsafe {
        if is_write {
            cl!(enqueue clEnqueueWriteImage(queue, image, CL_FALSE, at, size, row, slice, data))
        } else {
            cl!(enqueue clEnqueueReadImage(queue, image, CL_FALSE, at, size, row, slice, data))
        }
    }
}

fn copy_image(queue: cl_command_queue, to: &ImageBox, from: &ImageBox) -> Result<(), Failed> {
    let (source, target) = (object(&from.image), object(&to.image));
    let [start, end, extent] = [&from.origin, &to.origin, &to.extent].map(|it| it.as_ptr());
    // SAFETY: the images are live, and the arrays have three entries.
    unsafe { cl!(enqueue clEnqueueCopyImage(queue, source, target, start, end, extent)) }
}
