//! Puts launches, copies and fills on a stream.

use std::cmp::Reverse;

use std::ptr::{from_ref, null, null_mut};
use std::sync::{LazyLock, OnceLock};

use cudarc::driver::sys::{CUDA_MEMCPY2D, CUmemorytype};
use smallvec::SmallVec;
use zepi_translator::{Grid, LOCAL_UNIT};

use super::api::{Failed, Handle, cu};
use super::gpu::{self, Gpu, StreamLease};
use super::memory::{MemoryLocation, location_of};
use super::program::{CudaKernel, LOCAL_ALIGNMENT, Loaded};
use crate::backend::host;
use crate::backend::interface::DeviceError;
use crate::backend::work::{Argument, Launch, Pitched, Work};
use crate::diagnostic::error::Result;

/// The most groups along each axis of one launch.
const MAX_GRID: [u32; 3] = [i32::MAX as u32, 65_535, 65_535];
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

/// Whether [`start`] returns without waiting for anything.
pub fn is_asynchronous(gpu: &Gpu, work: &Work) -> bool {
    match work {
        Work::Launch(_) => true,
        Work::Copy { to, from, extent } => {
            let locations =
                [to, from].map(|it| location_of(it.address).unwrap_or(MemoryLocation::Pageable));
            let [width, rows, slices] = *extent;
            !locations.contains(&MemoryLocation::Pageable)
                && locations != [MemoryLocation::Pinned; 2]
                && slices == 1
                && (rows == 1 || are_regular(to, from, width))
        }
        Work::Fill { pattern, .. } => {
            is_uniform(pattern) || FILL_KERNELS[gpu.index].get().is_some()
        }
        // A prefetch can block its caller for as long as the pages take to move.
        _ => false,
    }
}

/// # Safety
/// The stream's GPU is entered, and the memory that `work` names stays valid until it completes.
pub unsafe fn start(lease: &mut StreamLease, work: &Work) -> Result<(), DeviceError> {
    // SAFETY: as the caller promises.
    unsafe {
        match work {
            Work::Launch(launch) => launch_kernel(lease, launch),
            Work::Copy { to, from, extent } => Ok(copy(lease.stream.handle, to, from, *extent)?),
            Work::Fill { to, size, pattern } => fill(lease, *to, *size, pattern),
            Work::Prefetch { address, size } => {
                // It is a hint, which CUDA takes only for managed memory, and not on every system.
                let (device, stream) = (lease.gpu.device, lease.stream.handle);
                _ = cu!(cuMemPrefetchAsync(*address, *size, device, stream));
                Ok(())
            }
            _ => Err("the cuda driver has no images".into()),
        }
    }
}

/// Returns the index and offset, in [`LOCAL_UNIT`]s, of each local argument, and their total size
/// in bytes.
///
/// A size is a multiple of its elements' alignment, so placing the sizes with the most trailing
/// zeros first aligns every argument.
fn lay_out_locals(arguments: &[Argument]) -> (SmallVec<[(usize, u32); 4]>, u32) {
    let locals = (arguments.iter().enumerate()).filter_map(|(index, argument)| match argument {
        Argument::Local(size) => Some((index, *size as u32)),
        _ => None,
    });
    let mut locals = SmallVec::<[_; 4]>::from_iter(locals);
    locals.sort_by_key(|(_, size)| Reverse((size | LOCAL_ALIGNMENT).trailing_zeros()));
    let mut end = 0;
    for (_, place) in &mut locals {
        (*place, end) = (end, end + place.div_ceil(LOCAL_UNIT));
    }
    (locals, end * LOCAL_UNIT)
}

/// # Safety
/// As for [`start`].
unsafe fn launch_kernel(lease: &mut StreamLease, launch: &Launch) -> Result<(), DeviceError> {
    let kernel = launch.kernel.downcast_ref::<CudaKernel>();
    let kernel = kernel.ok_or("a kernel of another backend")?;
    lease.stream.prints |= kernel.prints;
    // The first parameter is the translator's hidden `Grid`.
    let mut pointers = SmallVec::<[*const u8; 32]>::from_slice(&[null()]);
    pointers.extend(launch.arguments.iter().map(|argument| match argument {
        Argument::Value(range) => launch.values.as_ptr().wrapping_add(range.start),
        Argument::Pointer(address) => from_ref(address).cast(),
        // Local arguments are set below, and the translator refuses kernels that take objects.
        Argument::Local(_) | Argument::Object(_) => null(),
    }));
    let (locals, local_size) = lay_out_locals(&launch.arguments);
    for (index, offset) in &locals {
        pointers[index + 1] = from_ref(offset).cast();
    }

    let (count, size) = (launch.group_count, launch.group_size);
    let mut grid = Grid {
        offset: launch.offset,
        first_group: [0; 3],
        group_count: count,
    };
    loop {
        pointers[0] = from_ref(&grid).cast();
        let left = [0, 1, 2].map(|axis| count[axis] - grid.first_group[axis]);
        let groups = [0, 1, 2].map(|axis| left[axis].min(MAX_GRID[axis]));

        // SAFETY: there is a pointer for each parameter, to as many bytes as it takes.
        unsafe {
            enqueue(
                lease,
                kernel.function,
                [groups, size],
                local_size,
                &pointers,
            )
        }?;
        let Some(axis) = (0..3).find(|&axis| left[axis] > MAX_GRID[axis]) else {
            return Ok(());
        };
        grid.first_group[..axis].fill(0);
        grid.first_group[axis] += MAX_GRID[axis];
    }
}

/// # Safety
/// `arguments` has a pointer to the value of each of the function's parameters.
unsafe fn enqueue(
    lease: &StreamLease,
    function: Handle,
    [[x, y, z], [width, height, depth]]: [[u32; 3]; 2],
    local_size: u32,
    arguments: &[*const u8],
) -> Result<(), Failed> {
    let (stream, arguments) = (lease.stream.handle, arguments.as_ptr());
    // SAFETY: as the caller promises.
    unsafe {
        cu!(cuLaunchKernel(
            function, x, y, z, width, height, depth, local_size, stream, arguments, 0
        ))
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
    let is_hosts =
        |side: &Pitched| location_of(side.address).map(|it| !matches!(it, MemoryLocation::Gpu(_)));
    let (is_to_host, is_from_host) = (is_hosts(to)?, is_hosts(from)?);
    // SAFETY: every call stays inside the two regions, for which the caller vouches. A copy within
    // the host's memory is not asynchronous, so it has the stream to itself.
    unsafe {
        if is_to_host && is_from_host {
            host::copy(*to, *from, extent);
            return Ok(());
        }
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
                    srcMemoryType: memory_type(is_from_host),
                    srcHost: start(from, 0) as _,
                    srcDevice: start(from, 0) as _,
                    srcArray: null_mut(),
                    srcPitch: from.row_pitch,
                    dstXInBytes: 0,
                    dstY: 0,
                    dstMemoryType: memory_type(is_to_host),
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
    lease: &StreamLease,
    to: usize,
    size: usize,
    pattern: &[u8],
) -> Result<(), DeviceError> {
    if size == 0 {
        return Ok(());
    }
    if is_uniform(pattern) {
        // SAFETY: the caller vouches for the memory.
        return Ok(unsafe { cu!(cuMemsetD8Async(to, pattern[0], size, lease.stream.handle)) }?);
    }
    let function = fill_kernel(lease.gpu)?;
    let rotated: [u8; FILL_PATTERN] =
        std::array::from_fn(|at| pattern[at.wrapping_sub(to) % pattern.len()]);
    let pointers = [
        from_ref(&to).cast(),
        from_ref(&size).cast(),
        rotated.as_ptr(),
    ];
    let most = lease.gpu.properties.compute_units as usize * FILL_GROUPS_PER_UNIT;
    let groups = size.div_ceil(16 * FILL_GROUP).min(most) as u32;
    // SAFETY: these are the kernel's three arguments, and the caller vouches for the memory.
    Ok(unsafe {
        enqueue(
            lease,
            function,
            [[groups, 1, 1], [FILL_GROUP as u32, 1, 1]],
            0,
            &pointers,
        )
    }?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn local_arguments_are_aligned_as_their_sizes_are() {
        let sizes = [3, 96, 256, 6];
        let mut arguments = Vec::from(sizes.map(Argument::Local));
        arguments.insert(1, Argument::Pointer(0));
        let (offsets, total) = lay_out_locals(&arguments);
        assert_eq!(offsets[..], [(3, 0), (2, 16), (4, 22), (0, 23)]);
        assert_eq!(total, 384);
    }
}
