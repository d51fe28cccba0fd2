//! Turns a launch into the CUDA launches that make it up.

use std::cmp::Reverse;
use std::ptr::{from_ref, null};

use smallvec::SmallVec;
use zepi_translator::{Grid, LOCAL_ALIGNMENT, LOCAL_UNIT};

use super::api::Failed;
use super::kernel_call::KernelCall;
use super::program::CudaKernel;
use crate::backend::interface::DeviceError;
use crate::backend::work::{Argument, Launch};

/// The most groups along each axis of one CUDA launch.
const MAX_GRID: [u32; 3] = [i32::MAX as u32, 65_535, 65_535];

pub fn kernel_of(launch: &Launch) -> &CudaKernel {
    (launch.kernel.downcast_ref()).expect("a process has one backend")
}

/// Returns the index and offset, in [`LOCAL_UNIT`]s, of each local argument, and their end in bytes.
///
/// A size is a multiple of its elements' alignment, so placing the sizes with the most trailing
/// zeros first aligns every argument.
fn lay_out_locals(start: u32, arguments: &[Argument]) -> (SmallVec<[(usize, u32); 4]>, u32) {
    let locals = (arguments.iter().enumerate()).filter_map(|(index, argument)| match argument {
        Argument::Local(size) => Some((index, *size as u32)),
        _ => None,
    });
    let mut locals = SmallVec::<[_; 4]>::from_iter(locals);
    locals.sort_by_key(|(_, size)| Reverse((size | LOCAL_ALIGNMENT).trailing_zeros()));
    let mut end = start / LOCAL_UNIT;
    for (_, place) in &mut locals {
        (*place, end) = (end, end + place.div_ceil(LOCAL_UNIT));
    }
    (locals, end * LOCAL_UNIT)
}

/// Calls `each` for the CUDA launches, in order. Their arguments are valid during that call.
pub fn for_each_call(
    launch: &Launch,
    mut each: impl FnMut(&KernelCall) -> Result<(), Failed>,
) -> Result<(), DeviceError> {
    let kernel = kernel_of(launch);
    let (function, block) = kernel.function_for(launch)?;
    // The first parameter is the translator's hidden `Grid`.
    let mut pointers = SmallVec::<[*const u8; 32]>::from_slice(&[null()]);
    pointers.extend(launch.arguments.iter().map(|argument| match argument {
        Argument::Value(range) => launch.values.as_ptr().wrapping_add(range.start),
        Argument::Pointer(address) => from_ref(address).cast(),
        // Local arguments are set below, and the translator refuses kernels that take objects.
        Argument::Local(_) | Argument::Object(_) => null(),
    }));
    let (locals, dynamic_shared_size) =
        lay_out_locals(kernel.dynamic_local_size, &launch.arguments);
    for (index, offset) in &locals {
        pointers[index + 1] = from_ref(offset).cast();
    }

    let mut grid = Grid {
        offset: launch.offset,
        first_group: [0; 3],
        group_count: launch.group_count,
        group_size: launch.group_size,
    };
    loop {
        pointers[0] = from_ref(&grid).cast();
        let left = [0, 1, 2].map(|axis| grid.group_count[axis] - grid.first_group[axis]);
        each(&KernelCall {
            function,
            grid: [0, 1, 2].map(|axis| left[axis].min(MAX_GRID[axis])),
            block,
            dynamic_shared_size,
            arguments: pointers.as_ptr(),
            extra: 0,
        })?;
        let Some(axis) = (0..3).find(|&axis| left[axis] > MAX_GRID[axis]) else {
            return Ok(());
        };
        grid.first_group[..axis].fill(0);
        grid.first_group[axis] += MAX_GRID[axis];
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn local_arguments_are_aligned_as_their_sizes_are() {
        let sizes = [3, 96, 256, 6];
        let mut arguments = Vec::from(sizes.map(Argument::Local));
        arguments.insert(1, Argument::Pointer(0));
        let (offsets, end) = lay_out_locals(128, &arguments);
        assert_eq!(offsets[..], [(3, 8), (2, 24), (4, 30), (0, 31)]);
        assert_eq!(end, 512);
    }
}
