//! Says how each kind of work can be submitted, and puts it on a stream.

use level_zero_sys::{
    ZE_MEMORY_TYPE_DEVICE as DEVICE, ZE_MEMORY_TYPE_SHARED as SHARED,
    ZE_MEMORY_TYPE_UNKNOWN as UNKNOWN,
};

use super::api::{Handle, cu};
use super::gpu::Gpu;
use super::graph::Graph;
use super::launch::{for_each_call, kernel_of};
use super::{copy, download, fill};
use crate::backend::interface::{DeviceError, Submission};
use crate::backend::work::Work;

/// A copy from pageable memory blocks its caller. Up to this size, that is quicker than waking a worker.
const SHORT_COPY: usize = 64 << 10;

/// `None` if [`start`] may wait for long.
pub fn submission_of(gpu: &Gpu, work: &Work) -> Option<Submission> {
    let is_asynchronous = match work {
        Work::Launch(it) => kernel_of(it).is_compiled_for(it),
        Work::Launches(_) => true,
        Work::Copy {
            to,
            from,
            extent,
            memory_types,
        } => {
            let [width, rows, slices] = *extent;
            let (submission, largest) = match *memory_types {
                // The application may have allocated it with CUDA.
                [UNKNOWN, DEVICE | SHARED] if copy::is_on_host(to).ok()? => {
                    (Submission::Staged, download::LARGEST)
                }
                [DEVICE | SHARED, UNKNOWN] => (Submission::Short, SHORT_COPY),
                [DEVICE | SHARED, _] | [_, DEVICE | SHARED] => {
                    (Submission::Asynchronous, usize::MAX)
                }
                _ => return None,
            };
            let is_one_call = slices == 1 && (rows == 1 || copy::are_regular(to, from, width));
            return (is_one_call && width * rows <= largest).then_some(submission);
        }
        Work::Fill { pattern, .. } => !fill::needs_compiler(gpu, pattern),
        // A prefetch can block its caller for as long as the pages take to move.
        _ => false,
    };
    is_asynchronous.then_some(Submission::Asynchronous)
}

/// Whether the work has a kernel that may print.
pub fn prints(work: &Work) -> bool {
    match work {
        Work::Launch(launch) => kernel_of(launch).prints,
        Work::Launches(graph) => Graph::inside(graph).prints,
        _ => false,
    }
}

/// # Safety
/// The GPU is entered, and the memory that `work` names stays valid until it completes.
pub unsafe fn start(gpu: &'static Gpu, stream: Handle, work: &Work) -> Result<(), DeviceError> {
    // SAFETY: as the caller promises.
    unsafe {
        match work {
            Work::Launch(launch) => {
                let relauncher = &kernel_of(launch).relauncher;
                for_each_call(launch, |call| relauncher.enqueue(gpu, call, stream))
            }
            Work::Launches(graph) => Ok(Graph::inside(graph).executable.launch(stream)?),
            Work::Copy {
                to, from, extent, ..
            } => Ok(copy::start(stream, to, from, *extent)?),
            Work::Fill { to, size, pattern } => fill::start(gpu, stream, *to, *size, pattern),
            Work::Prefetch { address, size } => {
                // It is a hint, which CUDA takes only for managed memory, and not on every system.
                _ = cu!(cuMemPrefetchAsync(*address, *size, gpu.device, stream));
                Ok(())
            }
            _ => Err("the cuda driver has no images".into()),
        }
    }
}
