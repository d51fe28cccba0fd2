//! Runs work: copies and fills on the calling thread, the rest on an OpenCL queue.

use std::ffi::c_void;
use std::ptr::{null, null_mut};

use opencl_sys::*;

use super::program::CpuKernel;
use super::runtime::{Owned, Runtime, check, cl};
use crate::engine::{Argument, ImageBox, Lane, Launch, Mishap, Pitched, Resource, Work, host};

pub struct CpuLane {
    runtime: &'static Runtime,
    /// Spreads a launch over the runtime's threads.
    spreading: Option<Owned>,
    /// Runs a command on this thread, which spares a launch of one group two thread switches.
    direct: Option<Owned>,
    /// The queue that has unfinished work.
    busy: Option<cl_command_queue>,
}

// SAFETY: `busy` is one of the lane's own queues, which any thread may use.
unsafe impl Send for CpuLane {}

fn object(resource: &Resource) -> *mut c_void {
    resource
        .downcast_ref::<Owned>()
        .map_or(null_mut(), |owned| owned.raw)
}

impl CpuLane {
    pub fn new(runtime: &'static Runtime) -> Self {
        Self {
            runtime,
            spreading: None,
            direct: None,
            busy: None,
        }
    }

    /// A queue for the next command, with all earlier work on the other one finished.
    fn queue(&mut self, direct: bool) -> Result<cl_command_queue, String> {
        let runtime = self.runtime;
        runtime.check_open()?;
        let create = |flags| {
            let properties = [CL_QUEUE_PROPERTIES.into(), flags, 0];
            // SAFETY: the list of properties ends with zero.
            runtime.own(
                "clCreateCommandQueueWithProperties",
                runtime.table.clReleaseCommandQueue,
                |status| unsafe {
                    cl!(
                        runtime,
                        clCreateCommandQueueWithProperties(
                            runtime.context,
                            runtime.device,
                            properties.as_ptr(),
                            status
                        )
                    )
                },
            )
        };
        let queue = match (direct, &self.direct, &self.spreading) {
            (true, Some(queue), _) | (false, _, Some(queue)) => queue.raw,
            (true, None, _) => {
                let queue =
                    create(CL_QUEUE_THREAD_LOCAL_EXEC_ENABLE_INTEL).or_else(|_| create(0))?;
                self.direct.insert(queue).raw
            }
            (false, _, None) => self.spreading.insert(create(0)?).raw,
        };
        if self.busy != Some(queue) {
            self.drain()?;
        }
        Ok(*self.busy.insert(queue))
    }

    fn drain(&mut self) -> Result<(), String> {
        let Some(queue) = self.busy.take() else {
            return Ok(());
        };
        // SAFETY: the queue is one of this lane's.
        check(unsafe { cl!(self.runtime, clFinish(queue)) }, "clFinish")
    }

    fn launch(&mut self, launch: &Launch) -> Result<(), String> {
        let (runtime, queue) = (self.runtime, self.queue(launch.group_count == [1; 3])?);
        let kernel = launch
            .kernel
            .downcast_ref::<CpuKernel>()
            .ok_or("a kernel of another engine")?;
        let instance = kernel.take()?;
        for (index, argument) in (0..).zip(&launch.arguments) {
            self.set_argument(&instance, index, argument, &launch.values)?;
        }
        let local = launch.group_size.map(|size| size as usize);
        let global = [0, 1, 2].map(|axis| local[axis] * launch.group_count[axis] as usize);
        let offset = launch.offset.map(|offset| offset as usize);
        let [offset, global, local] = [&offset, &global, &local].map(|sizes| sizes.as_ptr());
        // SAFETY: each array has three entries. The runtime copies the arguments before returning.
        let status = unsafe {
            cl!(
                runtime,
                clEnqueueNDRangeKernel(
                    queue,
                    instance.raw,
                    3,
                    offset,
                    global,
                    local,
                    0,
                    null(),
                    null_mut()
                )
            )
        };
        kernel.put_back(instance);
        check(status, "clEnqueueNDRangeKernel")
    }

    fn set_argument(
        &self,
        kernel: &Owned,
        index: u32,
        argument: &Argument,
        values: &[u8],
    ) -> Result<(), String> {
        let handle;
        let (size, value) = match argument {
            Argument::Pointer(address) => {
                // SAFETY: no other thread has this instance, and the address is only stored.
                let status =
                    unsafe { (self.runtime.set_pointer)(kernel.raw, index, *address as _) };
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
        check(
            unsafe { cl!(self.runtime, clSetKernelArg(kernel.raw, index, size, value)) },
            "clSetKernelArg",
        )
    }

    /// # Safety
    /// `memory` has room for the box, and stays valid until the lane has finished.
    unsafe fn transfer(
        &mut self,
        part: &ImageBox,
        memory: &Pitched,
        to_image: bool,
    ) -> Result<(), String> {
        let (runtime, queue, image) = (self.runtime, self.queue(false)?, object(&part.image));
        let (origin, extent) = (part.origin.as_ptr(), part.extent.as_ptr());
        let (row, data) = (memory.row_pitch, memory.address as *mut c_void);
        // OpenCL wants no slice pitch for a flat image.
        let slice = if part.extent[2] > 1 {
            memory.slice_pitch
        } else {
            0
        };
        // SAFETY: the arrays have three entries, and the caller vouches for the memory.
        let status = unsafe {
            if to_image {
                cl!(
                    runtime,
                    clEnqueueWriteImage(
                        queue,
                        image,
                        CL_FALSE,
                        origin,
                        extent,
                        row,
                        slice,
                        data,
                        0,
                        null(),
                        null_mut()
                    )
                )
            } else {
                cl!(
                    runtime,
                    clEnqueueReadImage(
                        queue,
                        image,
                        CL_FALSE,
                        origin,
                        extent,
                        row,
                        slice,
                        data,
                        0,
                        null(),
                        null_mut()
                    )
                )
            }
        };
        check(status, "a copy between an image and memory")
    }

    fn copy_image(&mut self, to: &ImageBox, from: &ImageBox) -> Result<(), String> {
        let (runtime, queue) = (self.runtime, self.queue(false)?);
        let (source, target) = (object(&from.image), object(&to.image));
        let [start, end, extent] = [&from.origin, &to.origin, &to.extent].map(|it| it.as_ptr());
        // SAFETY: the images are live, and the arrays have three entries.
        let status = unsafe {
            cl!(
                runtime,
                clEnqueueCopyImage(
                    queue,
                    source,
                    target,
                    start,
                    end,
                    extent,
                    0,
                    null(),
                    null_mut()
                )
            )
        };
        check(status, "clEnqueueCopyImage")
    }
}

impl Lane for CpuLane {
    unsafe fn start(&mut self, _device: usize, work: &Work) -> Result<(), Mishap> {
        // SAFETY: the caller vouches for the memory that the work names.
        let outcome = unsafe {
            match work {
                Work::Launch(launch) => self.launch(launch),
                Work::Copy { to, from, extent } => {
                    self.drain().map(|()| host::copy(*to, *from, *extent))
                }
                Work::Fill { to, size, pattern } => {
                    self.drain().map(|()| host::fill(*to, *size, pattern))
                }
                Work::ReadImage { to, from } => self.transfer(from, to, false),
                Work::WriteImage { to, from } => self.transfer(to, from, true),
                Work::CopyImage { to, from } => self.copy_image(to, from),
                Work::Prefetch { .. } => Ok(()),
            }
        };
        Ok(outcome?)
    }

    fn finish(&mut self) -> Result<(), Mishap> {
        Ok(self.drain()?)
    }
}
