// The ids of a work-item. A work-group is a CUDA block.

// The hidden first argument of every kernel. It must match `Grid` in abi.rs.
struct Grid { u32 offset[3], first_group[3], group_count[3], group_size[3]; };

// Whether the kernel serves any ND-range. Its block is then one-dimensional. Otherwise the global offset
// is zero, and one CUDA launch covers the first axis. The translation defines this function.
constexpr bool is_for_any_range();

template <class Triple> INLINE u32 component(Triple triple, u32 axis) {
  return axis == 0 ? triple.x : axis == 1 ? triple.y : triple.z;
}
INLINE u32 local_size(Grid grid, u32 axis) { return is_for_any_range() ? grid.group_size[axis] : component(blockDim, axis); }
INLINE u32 local_id(Grid grid, u32 axis) {
  if (!is_for_any_range()) return component(threadIdx, axis);
  return threadIdx.x / (axis > 0 ? grid.group_size[0] : 1) / (axis > 1 ? grid.group_size[1] : 1) % grid.group_size[axis];
}
INLINE u32 group_id(Grid grid, u32 axis) { return (is_for_any_range() || axis ? grid.first_group[axis] : 0) + component(blockIdx, axis); }
INLINE u64 global_size(Grid grid, u32 axis) { return u64(grid.group_count[axis]) * local_size(grid, axis); }
INLINE u64 id_without_offset(Grid grid, u32 axis) {
  return u64(group_id(grid, axis)) * local_size(grid, axis) + local_id(grid, axis);
}
INLINE u32 global_offset(Grid grid, u32 axis) { return is_for_any_range() ? grid.offset[axis] : 0; }
INLINE u64 global_id(Grid grid, u32 axis) { return id_without_offset(grid, axis) + global_offset(grid, axis); }
INLINE u64 global_linear_id(Grid grid) {
  return (id_without_offset(grid, 2) * global_size(grid, 1) + id_without_offset(grid, 1)) * global_size(grid, 0) +
         id_without_offset(grid, 0);
}
INLINE u32 linear_id(Grid grid, u32 x, u32 y = 0, u32 z = 0) { return (z * local_size(grid, 1) + y) * local_size(grid, 0) + x; }
INLINE u32 local_linear_id() { return (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x; }
INLINE u32 group_size() { return blockDim.x * blockDim.y * blockDim.z; }

INLINE u32 lane_id() {
  u32 lane;
  asm("mov.u32 %0, %%laneid;" : "=r"(lane));
  __builtin_assume(lane < 32);
  return lane;
}

