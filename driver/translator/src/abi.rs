//! The conventions that the generated kernels and the code that launches them must agree on.

/// The sub-group sizes that a kernel may require.
pub const SUB_GROUP_SIZES: [u32; 3] = [8, 16, DEFAULT_SUB_GROUP_SIZE];
/// The sub-group size of a kernel that requires none: one warp.
pub const DEFAULT_SUB_GROUP_SIZE: u32 = 32;
/// The most work-items in a work-group.
pub const MAX_GROUP_SIZE: u32 = 1024;
/// The alignment of a kernel's dynamic shared memory.
pub const LOCAL_ALIGNMENT: u32 = 128;
/// Offsets into local memory are passed in units of this many bytes. That tells the compiler that
/// they are aligned for its widest loads.
pub const LOCAL_UNIT: u32 = 16;

/// The hidden first argument of every kernel. CUDA limits the height and depth of a grid, so a
/// large ND-range takes several CUDA launches, and this tells each which part of the range it
/// covers.
///
/// The kernel's own arguments follow. A pointer to local memory is passed as a `u32` offset into
/// dynamic shared memory, in [`LOCAL_UNIT`]s.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Grid {
    /// The global offset of the ND-range.
    pub offset: [u32; 3],
    /// The id of the first work-group of this CUDA launch.
    pub first_group: [u32; 3],
    /// The number of work-groups in the whole ND-range.
    pub group_count: [u32; 3],
    pub group_size: [u32; 3],
}
