//! Puts launches, copies and fills on a stream.

use std::ptr::{from_ref, null_mut};
use std::sync::{LazyLock, OnceLock};

use cudarc::driver::sys::{CUDA_MEMCPY2D, CUmemorytype};

use super::api::{Failed, Handle, cu};
use super::download;
use super::gpu::{self, Gpu};
use super::graph::Graph;
use super::kernel_call::KernelCall;
use super::launch::{for_each_call, kernel_of};
use super::memory::{MemoryLocation, location_of};
use super::program::Loaded;
use crate::backend::interface::{DeviceError, Submission};
use crate::backend::work::{Pitched, Work};
use crate::diagnostic::error::Result;

/// A copy from pageable memory blocks its caller. Up to this size, that is quicker than waking a worker.
const SHORT_COPY: usize = 64 << 10;
const MAX_PITCH: usize = i32::MAX as usize;

/// The kernel in `fill.cu` takes this many bytes of a pattern, and writes 16 at a time.
const FILL_PATTERN: usize = 128;
const FILL_GROUP: usize = 256;
const FILL_GROUPS_PER_UNIT: usize = 16;

/// For each GPU, the module and kernel of `fill.cu`, once a fill has needed them.
static FILL_KERNELS: LazyLock<Vec<OnceLock<(Loaded, Handle)>>> =
    LazyLock::new(|| gpu::all().iter().map(|_| OnceLock::new()).collect());

fn fill_kernel(gpu: &'static Gpu) -> Result<Handle, String> {
    let cell = &FILL_KERNELS[gpu.index];
    if let Some((_, function)) = cell.get() {
        return Ok(*function);
    }
    let code = Loaded::compile(gpu, include_str!("fill.cu"), &[])?;
    let function = code.function("fill")?;
    Ok(cell.get_or_init(|| (code, function)).1)
}

fn is_uniform(pattern: &[u8]) -> bool {
    pattern.iter().all(|byte| *byte == pattern[0])
}

/// CUDA can copy many rows in one call if they neither overlap nor lie too far apart.
fn are_regular(to: &Pitched, from: &Pitched, width: usize) -> bool {
    [to, from]
        .iter()
        .all(|it| (width..=MAX_PITCH).contains(&it.row_pitch))
}

pub fn is_on_host(side: &Pitched) -> Result<bool, Failed> {
    location_of(side.address).map(|it| !matches!(it, MemoryLocation::Gpu(_)))
}

/// `None` if [`start`] may wait for long.
pub fn submission_of(gpu: &Gpu, work: &Work) -> Option<Submission> {
    let is_asynchronous = match work {
        Work::Launch(it) => kernel_of(it).is_compiled_for(it),
        Work::Launches(_) => true,
        Work::Copy { to, from, extent } => {
            let locations = [
                location_of(to.address).ok()?,
                location_of(from.address).ok()?,
            ];
            let [width, rows, slices] = *extent;
            let is_plain = locations
                .iter()
                .any(|it| matches!(it, MemoryLocation::Gpu(_)))
                && slices == 1
                && (rows == 1 || are_regular(to, from, width));
            let (submission, largest) = match locations {
                [MemoryLocation::Pageable, _] => (Submission::Staged, download::LARGEST),
                [_, MemoryLocation::Pageable] => (Submission::Short, SHORT_COPY),
                _ => (Submission::Asynchronous, usize::MAX),
            };
            return (is_plain && width * rows <= largest).then_some(submission);
        }
        Work::Fill { pattern, .. } => {
            is_uniform(pattern) || FILL_KERNELS[gpu.index].get().is_some()
        }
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
            Work::Launches(graph) => {
                Ok(cu!(cuGraphLaunch(Graph::inside(graph).executable, stream))?)
            }
            Work::Copy { to, from, extent } => Ok(copy(stream, to, from, *extent)?),
            Work::Fill { to, size, pattern } => fill(gpu, stream, *to, *size, pattern),
            Work::Prefetch { address, size } => {
                // It is a hint, which CUDA takes only for managed memory, and not on every system.
                _ = cu!(cuMemPrefetchAsync(*address, *size, gpu.device, stream));
                Ok(())
            }
            _ => Err("the cuda driver has no images".into()),
        }
    }
}

unsafe fn copy(
    stream: Handle,
    to: &Pitched,
    from: &Pitched,
    extent: [usize; 3],
) -> Result<(), Failed> {
    let [width, rows, slices] = extent;
    if extent.contains(&0) {
        return Ok(());
    }
    // SAFETY: every call stays inside the two regions, for which the caller vouches.
    unsafe {
        for slice in 0..slices {
            let start = |side: &Pitched, row| side.address + side.offset_of([0, row, slice]);
            if rows > 1 && are_regular(to, from, width) {
                let memory_type = |is_host| match is_host {
                    true => CUmemorytype::CU_MEMORYTYPE_HOST,
                    false => CUmemorytype::CU_MEMORYTYPE_UNIFIED,
                };
                let request = CUDA_MEMCPY2D {
                    srcXInBytes: 0,
                    srcY: 0,
                    srcMemoryType: memory_type(is_on_host(from)?),
                    srcHost: start(from, 0) as _,
                    srcDevice: start(from, 0) as _,
                    srcArray: null_mut(),
                    srcPitch: from.row_pitch,
                    dstXInBytes: 0,
                    dstY: 0,
                    dstMemoryType: memory_type(is_on_host(to)?),
                    dstHost: start(to, 0) as _,
                    dstDevice: start(to, 0) as _,
                    dstArray: null_mut(),
                    dstPitch: to.row_pitch,
                    WidthInBytes: width,
                    Height: rows,
                };
                // CUDA may refuse pitches that it did not choose. The rows are then copied one by
                // one.
                if cu!(cuMemcpy2DAsync_v2(&request, stream)).is_ok() {
                    continue;
                }
            }
            for row in 0..rows {
                let (to, from) = (start(to, row), start(from, row));
                cu!(cuMemcpyAsync(to, from, width, stream))?;
            }
        }
    }
    Ok(())
}

unsafe fn fill(
    gpu: &'static Gpu,
    stream: Handle,
    to: usize,
    size: usize,
    pattern: &[u8],
) -> Result<(), DeviceError> {
    if size == 0 {
        return Ok(());
    }
    if is_uniform(pattern) {
        // SAFETY: the caller vouches for the memory.
        return Ok(unsafe { cu!(cuMemsetD8Async(to, pattern[0], size, stream)) }?);
    }
    let function = fill_kernel(gpu)?;
    let rotated: [u8; FILL_PATTERN] =
        std::array::from_fn(|at| pattern[at.wrapping_sub(to) % pattern.len()]);
    let pointers = [
        from_ref(&to).cast(),
        from_ref(&size).cast(),
        rotated.as_ptr(),
    ];
    let most = gpu.properties.compute_units as usize * FILL_GROUPS_PER_UNIT;
    let groups = size.div_ceil(16 * FILL_GROUP).min(most) as u32;
    let call = KernelCall {
        function,
        grid: [groups, 1, 1],
        block: [FILL_GROUP as u32, 1, 1],
        dynamic_shared_size: 0,
        arguments: pointers.as_ptr(),
        extra: 0,
    };
    // SAFETY: these are the kernel's three arguments, and the caller vouches for the memory.
    Ok(unsafe { call.enqueue(stream) }?)
}
