//! Puts launches, copies and fills on a stream.

use std::cmp::Reverse;
use std::mem::MaybeUninit;
use std::ptr::{from_ref, null_mut};

use cudarc::driver::sys::{CUDA_MEMCPY2D, CUmemorytype};
use smallvec::SmallVec;
use zepi_translator::{Grid, LOCAL_UNIT};

use super::api::{Failed, Handle, cu};
use super::gpu::Gpu;
use super::memory::{Home, home_of};
use super::program::{CudaKernel, LOCAL_ALIGNMENT};
use super::stream::Lent;
use crate::engine::{Argument, Borrowed, Mishap, Pitched, Work, host};

/// The most groups along each axis of one launch.
const MAX_GRID: [u32; 3] = [i32::MAX as u32, 65_535, 65_535];
/// A launch with no more than these allocates nothing.
const FEW_ARGUMENTS: usize = 32;
const MAX_PITCH: usize = i32::MAX as usize;

/// The kernel in `fill.cu` takes this many bytes of a pattern, and writes 16 at a time.
const FILL_PATTERN: usize = 128;
const FILL_GROUP: usize = 256;
const FILL_GROUPS_PER_UNIT: usize = 16;

fn is_uniform(pattern: &[u8]) -> bool {
    pattern.iter().all(|byte| *byte == pattern[0])
}

/// CUDA can take rows at once if they neither overlap nor lie too far apart.
fn are_regular(to: &Pitched, from: &Pitched, width: usize) -> bool {
    [to, from]
        .iter()
        .all(|it| (width..=MAX_PITCH).contains(&it.row_pitch))
}

/// Whether [`start`] returns at once.
pub fn is_quick(gpu: &Gpu, work: &Work) -> bool {
    match work {
        Work::Launch(_) => true,
        Work::Copy { to, from, extent } => {
            let homes = [to, from].map(|it| home_of(it.address).unwrap_or(Home::Pageable));
            let [width, rows, slices] = *extent;
            !homes.contains(&Home::Pageable)
                && homes != [Home::Pinned; 2]
                && slices == 1
                && (rows == 1 || are_regular(to, from, width))
        }
        Work::Fill { pattern, .. } => is_uniform(pattern) || super::get().has_filler(gpu),
        // A prefetch can keep its caller for as long as the pages take to move.
        _ => false,
    }
}

/// # Safety
/// The stream's GPU is entered, and the memory that `work` names stays valid until it is over.
pub unsafe fn start(stream: &mut Lent, work: &Work) -> Result<(), Mishap> {
    // SAFETY: as the caller promises.
    unsafe {
        match work {
            Work::Launch(launch) => launch_kernel(stream, &launch.borrowed()),
            Work::Copy { to, from, extent } => Ok(copy(stream.handle, to, from, *extent)?),
            Work::Fill { to, size, pattern } => fill(stream, *to, *size, pattern),
            Work::Prefetch { address, size } => {
                // It is a hint, which CUDA takes only for managed memory, and not on every system.
                _ = cu!(cuMemPrefetchAsync(
                    *address,
                    *size,
                    stream.gpu.device,
                    stream.handle
                ));
                Ok(())
            }
            _ => Err("the cuda engine has no images".into()),
        }
    }
}

/// The offset of each local argument by its index, in units, and their total size in bytes.
///
/// A size is a multiple of its elements' alignment, so going by that aligns each.
#[inline(never)]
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
pub unsafe fn launch_kernel(stream: &mut Lent, launch: &Borrowed) -> Result<(), Mishap> {
    let kernel = launch.kernel.downcast_ref::<CudaKernel>();
    let kernel = kernel.ok_or("a kernel of another engine")?;
    stream.prints |= kernel.prints;
    let (mut few, mut many) = ([MaybeUninit::uninit(); FEW_ARGUMENTS], Vec::new());
    let pointers = few.get_mut(..=launch.arguments.len()).unwrap_or_else(|| {
        many.resize(launch.arguments.len() + 1, MaybeUninit::uninit());
        &mut many
    });
    let mut has_locals = false;
    for (pointer, argument) in pointers[1..].iter_mut().zip(launch.arguments) {
        pointer.write(match argument {
            Argument::Value(range) => launch.values.as_ptr().wrapping_add(range.start),
            Argument::Pointer(address) => from_ref(address).cast(),
            // The translator refuses kernels that take objects.
            Argument::Local(_) | Argument::Object(_) => {
                has_locals = true;
                std::ptr::null()
            }
        });
    }
    let (locals, local_size) = match has_locals {
        true => lay_out_locals(launch.arguments),
        false => Default::default(),
    };
    for (index, offset) in &locals {
        pointers[index + 1].write(from_ref(offset).cast());
    }

    let (count, [width, height, depth]) = (launch.group_count, launch.group_size);
    let mut grid = Grid {
        offset: launch.offset,
        first_group: [0; 3],
        group_count: count,
    };
    loop {
        pointers[0].write(from_ref(&grid).cast());
        let left = [0, 1, 2].map(|axis| count[axis] - grid.first_group[axis]);
        let [x, y, z] = [0, 1, 2].map(|axis| left[axis].min(MAX_GRID[axis]));
        let (function, arguments) = (kernel.function, pointers.as_ptr().cast());
        // SAFETY: there is a pointer for each parameter, to as many bytes as it takes.
        unsafe {
            cu!(cuLaunchKernel(
                function,
                x,
                y,
                z,
                width,
                height,
                depth,
                local_size,
                stream.handle,
                arguments,
                0
            ))
        }?;
        let Some(axis) = (0..3).find(|&axis| left[axis] > MAX_GRID[axis]) else {
            return Ok(());
        };
        grid.first_group[..axis].fill(0);
        grid.first_group[axis] += MAX_GRID[axis];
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
    let is_hosts = |side: &Pitched| home_of(side.address).map(|it| !matches!(it, Home::Gpu(_)));
    let (is_to_host, is_from_host) = (is_hosts(to)?, is_hosts(from)?);
    // SAFETY: every call stays inside the two regions, for which the caller vouches. A copy within
    // the host's memory is not quick, so it has the stream to itself.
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
                // CUDA may refuse pitches that it did not choose.
                if cu!(cuMemcpy2DAsync_v2(&request, stream)).is_ok() {
                    continue;
                }
            }
            for row in 0..rows {
                cu!(cuMemcpyAsync(
                    start(to, row),
                    start(from, row),
                    width,
                    stream
                ))?;
            }
        }
    }
    Ok(())
}

unsafe fn fill(stream: &Lent, to: usize, size: usize, pattern: &[u8]) -> Result<(), Mishap> {
    if size == 0 {
        return Ok(());
    }
    if is_uniform(pattern) {
        // SAFETY: the caller vouches for the memory.
        return Ok(unsafe { cu!(cuMemsetD8Async(to, pattern[0], size, stream.handle)) }?);
    }
    let function = super::get().filler(stream.gpu)?;
    let turned: [u8; FILL_PATTERN] =
        std::array::from_fn(|at| pattern[at.wrapping_sub(to) % pattern.len()]);
    let pointers = [
        from_ref(&to).cast(),
        from_ref(&size).cast(),
        turned.as_ptr(),
    ];
    let most = stream.gpu.traits.compute_units as usize * FILL_GROUPS_PER_UNIT;
    let (groups, items) = (
        size.div_ceil(16 * FILL_GROUP).min(most) as u32,
        FILL_GROUP as u32,
    );
    // SAFETY: these are the kernel's three arguments, and the caller vouches for the memory.
    Ok(unsafe {
        cu!(cuLaunchKernel(
            function,
            groups,
            1,
            1,
            items,
            1,
            1,
            0,
            stream.handle,
            pointers.as_ptr(),
            0
        ))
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
