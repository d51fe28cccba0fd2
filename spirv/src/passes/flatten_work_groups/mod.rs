//! Makes sub-groups span the rows of a work-group, as they do on a GPU.
//!
//! The CPU runtime starts a new sub-group at each row, so a work-group of 1 × 16 has 16 sub-groups
//! of one work-item. SYCL allows that, but code for GPUs, such as Kokkos' reductions over teams,
//! computes a work-item's linear id from its sub-group's id and then reads the wrong local memory.
//!
//! So a kernel that can tell the difference is launched with each work-group as a single row, and
//! this pass has it compute the ids and sizes that it would have seen. The true shape of the
//! work-group reaches it in the upper halves of the global offset: see [`flat_launch`].
//!
//! Invariant: a rewritten function behaves as before in an ordinary launch, since other kernels may
//! call it too.

mod choose;
mod rewrite;

use crate::module::Module;

/// Returns the names of the kernels that must be launched as [`flat_launch`] says, once the module
/// has been prepared for the CPU. Pass the module as it was before.
pub fn flat_kernels(module: &Module) -> Vec<String> {
    choose::choose(module).kernels.into_values().collect()
}

/// Returns the work-group size and the global offset with which to launch a flattened kernel. The
/// number of work-groups stays. An offset's upper half is the true size XOR the launched size, so
/// it is zero in an ordinary launch.
pub fn flat_launch(group_size: [u32; 3], offset: [u32; 3]) -> ([u32; 3], [u64; 3]) {
    let row = [group_size.iter().product(), 1, 1];
    let pack =
        |axis: usize| u64::from(group_size[axis] ^ row[axis]) << 32 | u64::from(offset[axis]);
    (row, [0, 1, 2].map(pack))
}

pub(super) fn run(module: &mut Module) {
    let chosen = choose::choose(module);
    if !chosen.kernels.is_empty() {
        rewrite::rewrite(module, &chosen);
    }
}
