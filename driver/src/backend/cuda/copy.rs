//! Puts a copy on a stream.

use std::ptr::null_mut;

use cudarc::driver::sys::{CUDA_MEMCPY2D, CUmemorytype};

use super::api::{Failed, Handle, cu};
use super::memory::gpu_of;
use crate::backend::work::Pitched;

const MAX_PITCH: usize = i32::MAX as usize;

/// CUDA can copy many rows in one call if they neither overlap nor lie too far apart.
pub fn are_regular(to: &Pitched, from: &Pitched, width: usize) -> bool {
    [to, from]
        .iter()
        .all(|it| (width..=MAX_PITCH).contains(&it.row_pitch))
}

pub fn is_on_host(side: &Pitched) -> Result<bool, Failed> {
    Ok(gpu_of(side.address)?.is_none())
}

/// # Safety
/// The stream's GPU is entered. Both sides stay valid until the copy completes, and one is on a GPU.
pub unsafe fn start(
    stream: Handle,
    to: &Pitched,
    from: &Pitched,
    extent: [usize; 3],
) -> Result<(), Failed> {
    let [width, rows, slices] = extent;
    if extent.contains(&0) {
        return Ok(());
    }
    let memory_type = |side| {
        is_on_host(side).map(|is_host| match is_host {
            true => CUmemorytype::CU_MEMORYTYPE_HOST,
            false => CUmemorytype::CU_MEMORYTYPE_UNIFIED,
        })
    };
    let types_for_2d = match rows > 1 && are_regular(to, from, width) {
        true => Some((memory_type(to)?, memory_type(from)?)),
        false => None,
    };
    // SAFETY: every call stays inside the two regions, for which the caller vouches.
    unsafe {
        for slice in 0..slices {
            let start = |side: &Pitched, row| side.address + side.offset_of([0, row, slice]);
            if let Some((to_type, from_type)) = types_for_2d {
                let request = CUDA_MEMCPY2D {
                    srcXInBytes: 0,
                    srcY: 0,
                    srcMemoryType: from_type,
                    srcHost: start(from, 0) as _,
                    srcDevice: start(from, 0) as _,
                    srcArray: null_mut(),
                    srcPitch: from.row_pitch,
                    dstXInBytes: 0,
                    dstY: 0,
                    dstMemoryType: to_type,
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
