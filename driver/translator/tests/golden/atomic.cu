constexpr bool is_for_any_range() { return false; }
template <u32 W> void s0_30(Grid grid, ptr v31, ptr v32, u32 v33, u8 v34, float v35, Vector<float, 2> v36);
template <u32 W> void s0_30(Grid grid, ptr v31, ptr v32, u32 v33, u8 v34, float v35, Vector<float, 2> v36) {
  u32 v38;
  u32 v39;
  u32 v40;
  u32 v41;
  u32 v42;
  u32 v43;
  ptr v44;
  float v45;
  bool v46;
L37:
  v38 = atomic_load<u32>(v31, u32(1ull), u32(8ull));
  atomic_store(v31, u32(1ull), u32(0ull), v33);
  v39 = u32(atomic_update<Add>(v31, u32(1ull), u32(0ull), v33));
  v40 = u32(atomic_update<Add>(v32, u32(2ull), u32(0ull), u32(0 - v33)));
  v41 = u32(atomic_update<Add>(v31, u32(1ull), u32(0ull), u32(-1)));
  v42 = u32(atomic_update<Min>(v31, u32(1ull), u32(0ull), i32(v33)));
  v43 = atomic_compare_exchange(v31, u32(1ull), u32(8ull), v33, u32(1ull));
  v44 = v31;
  v45 = float(atomic_update<Add>(v44, u32(1ull), u32(0ull), v35));
  v46 = bool(atomic_update<Replace>(v31, u32(1ull), u32(0ull), 1u));
  atomic_store(v31, u32(1ull), u32(0ull), 0u);
  fence(u32(1ull), u32(8ull));
  return;
}
extern "C" __global__ void kernel0(Grid grid, ptr a31, u32 a32, u32 a33, u8 a34, float a35, Vector<float, 2> a36) {
  s0_30<32>(grid, a31, local_memory + a32 * 16u, a33, a34, a35, a36);
}
// kernels: {"test": Kernel { symbol: "kernel0", local_sizes: LocalSizes { total: 0, dynamic: 0 }, calls_printf: false }}
// globals: {}
// relocations: []
