//! Device, pinned and managed memory.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::{AcqRel, Acquire};

use cudarc::driver::sys::CUmemorytype_enum::CU_MEMORYTYPE_HOST;
use cudarc::driver::sys::CUpointer_attribute::*;
use cudarc::driver::sys::{CU_MEMHOSTALLOC_DEVICEMAP, CU_MEMHOSTALLOC_PORTABLE, CUmemAttach_flags};
use parking_lot::Mutex;

use super::api::{Failed, cu, cu_get};
use super::gpu::{self, DeferredFree, Gpu, StreamLease};
use crate::backend::interface::{Allocation, DeviceError, Placement};
use crate::diagnostic::error::Result;

/// All of CUDA's allocations have this alignment.
const GIVEN_ALIGNMENT: usize = 256;
/// CUDA gives a large block whole pages of this size, so that is what it is counted as.
const LARGE_PAGE: usize = 2 << 20;
/// Pinned for every GPU, and mapped for them.
const PORTABLE_AND_MAPPED: u32 = CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP;
const ATTACH_GLOBAL: u32 = CUmemAttach_flags::CU_MEM_ATTACH_GLOBAL as u32;

/// For each address that the backend returned: the GPU, and the start and size of CUDA's
/// allocation.
static BLOCKS: Mutex<BTreeMap<usize, (&'static Gpu, usize, usize)>> = Mutex::new(BTreeMap::new());

pub fn allocate(request: Allocation) -> Option<usize> {
    let gpus = gpu::all();
    let gpu = match request.placement {
        Placement::Device(index) | Placement::Shared(Some(index)) => &gpus[index],
        _ => gpu::any(),
    };
    let size = (request.size).checked_add(request.alignment - GIVEN_ALIGNMENT)?;
    let size = match size > LARGE_PAGE / 2 && request.placement != Placement::Host {
        true => size.checked_next_multiple_of(LARGE_PAGE)?,
        false => size,
    };
    let _context = gpu.enter().ok()?;
    let base = gpu.retry_on_oom(|| take(gpu, request.placement, size))?;
    let address = base.next_multiple_of(request.alignment);
    BLOCKS.lock().insert(address, (gpu, base, size));
    Some(address)
}

fn take(gpu: &Gpu, placement: Placement, size: usize) -> Option<usize> {
    if placement == Placement::Host {
        // SAFETY: the output is live.
        return unsafe { cu_get!(cuMemHostAlloc(size, PORTABLE_AND_MAPPED)) }.ok();
    }
    // Managed memory takes no space until it is touched, so CUDA grants any amount of it, and a GPU
    // that is overcommitted can hang. It is counted here as if it were all in use.
    gpu.count_taken(size)?;
    // SAFETY: the outputs are live.
    let base = unsafe {
        match placement {
            Placement::Device(_) => cu_get!(cuMemAlloc_v2(size)).ok(),
            _ if gpu::free_memory().is_ok_and(|free| size <= free) => {
                cu_get!(cuMemAllocManaged(size, ATTACH_GLOBAL)).ok()
            }
            _ => None,
        }
    };
    if base.is_none() {
        gpu.taken.fetch_sub(size, AcqRel);
    }
    base
}

/// # Safety
/// `address` came from [`allocate`] for `placement`, and is not used again.
pub unsafe fn free(address: usize, placement: Placement) {
    let Some((gpu, base, size)) = BLOCKS.lock().remove(&address) else {
        return;
    };
    let item = match placement {
        Placement::Host => DeferredFree::HostMemory(base),
        _ => DeferredFree::Memory { base, size },
    };
    gpu.discard(item, size);
}

/// What could still be allocated on a GPU.
pub fn available(gpu: &Gpu) -> Option<usize> {
    let _context = gpu.enter().ok()?;
    gpu.free_deferred_if_idle();
    let uncounted = (gpu.first_free.get()?).saturating_sub(gpu.taken.load(Acquire));
    Some(gpu::free_memory().ok()?.min(uncounted))
}

/// The GPU whose device or managed memory an address lies in, according to CUDA.
pub fn gpu_of(address: usize) -> Result<Option<usize>, Failed> {
    let keys = [
        CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
        CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
    ];
    let (mut kind, mut ordinal) = (0_u32, 0_u32);
    let outputs = [&raw mut kind, &raw mut ordinal];
    let (keys, outputs) = (keys.as_ptr(), outputs.as_ptr().cast());
    // SAFETY: there is an output of the right size for each key. An unknown address leaves zero.
    unsafe { cu!(cuPointerGetAttributes(2, keys, outputs, address)) }?;
    Ok((kind > CU_MEMORYTYPE_HOST as u32).then_some(ordinal as usize))
}

/// Copies and waits. `other` is the end that may be on a GPU, and the opposite end is the driver's
/// own memory.
///
/// # Safety
/// `size` bytes are readable at `from`, and writable at `to`.
pub unsafe fn copy_now(
    to: usize,
    from: usize,
    size: usize,
    other: usize,
) -> Result<(), DeviceError> {
    let Some(index) = gpu_of(other)? else {
        // SAFETY: both ends are the host's, as the caller promises them.
        unsafe { std::ptr::copy(from as *const u8, to as *mut u8, size) };
        return Ok(());
    };
    let gpus = gpu::all();
    let gpu = gpus.get(index).unwrap_or(&gpus[0]);
    let _context = gpu.enter()?;
    let lease = StreamLease::by(gpu)?;
    // SAFETY: as the caller promises, and the copy completes before this returns.
    unsafe {
        cu!(cuMemcpyAsync(to, from, size, lease.stream.handle))?;
        Ok(cu!(cuStreamSynchronize(lease.stream.handle))?)
    }
}
