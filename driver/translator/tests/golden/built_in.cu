constexpr bool is_for_any_range() { return false; }
template <u32 W> void s0_36(Grid grid, ptr v37, ptr v38, u32 v39, u8 v40, float v41, Vector<float, 2> v42);
template <u32 W> void s0_36(Grid grid, ptr v37, ptr v38, u32 v39, u8 v40, float v41, Vector<float, 2> v42) {
  Vector<u64, 3> v44;
  Vector<u64, 3> v45;
  u32 v46;
  const Vector<u64, 3> b32 = Vector<u64, 3>{{u64(global_id(grid, 0)), u64(global_id(grid, 1)), u64(global_id(grid, 2))}};
  const Vector<u64, 3> b33 = Vector<u64, 3>{{u64(local_size(grid, 0)), u64(local_size(grid, 1)), u64(local_size(grid, 2))}};
  const u32 b34 = u32(WorkGroup::id() / W);
L43:
  v44 = load<Vector<u64, 3>, 32>(ptr(&b32));
  v45 = load<Vector<u64, 3>, 32>((ptr(ptr(&b33))));
  v46 = load<u32, 4>(ptr(&b34));
  return;
}
extern "C" __global__ void __launch_bounds__(32) kernel0(Grid grid, ptr a37, u32 a38, u32 a39, u8 a40, float a41, Vector<float, 2> a42) {
  s0_36<8>(grid, a37, local_memory + a38 * 16u, a39, a40, a41, a42);
}
// kernels: {"test": Kernel { symbol: "kernel0", local_sizes: LocalSizes { total: 0, dynamic: 0 }, calls_printf: false }}
// globals: {}
// relocations: []
