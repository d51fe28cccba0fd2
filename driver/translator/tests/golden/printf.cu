constexpr bool is_for_any_range() { return false; }
struct S0 { u8 e[5]; };
static_assert(sizeof(S0) == 5ull);
extern "C" __device__ const __align__(1) u8 s0_39[5] = {37,118,50,102,};
template <u32 W> void s0_40(Grid grid, ptr v41, ptr v42, u32 v43, u8 v44, float v45, Vector<float, 2> v46);
template <u32 W> void s0_40(Grid grid, ptr v41, ptr v42, u32 v43, u8 v44, float v45, Vector<float, 2> v46) {
  u32 v48;
  ptr v49;
  u32 v50;
L47:
  v48 = u32(printf(v41, double(v45), v43) < 0 ? -1 : 0);
  v49 = ptr(ptr(s0_39) + i64(0ull));
  v50 = u32(printf("\045\146\054\045\146", double(v46.e[0]), double(v46.e[1])) < 0 ? -1 : 0);
  return;
}
extern "C" __global__ void kernel0(Grid grid, ptr a41, u32 a42, u32 a43, u8 a44, float a45, Vector<float, 2> a46) {
  s0_40<32>(grid, a41, local_memory + a42 * 16u, a43, a44, a45, a46);
}
// kernels: {"test": Kernel { symbol: "kernel0", local_sizes: LocalSizes { total: 0, dynamic: 0 }, calls_printf: true }}
// globals: {}
// relocations: []
