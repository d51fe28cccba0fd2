constexpr bool is_for_any_range() { return false; }
struct S0 { u32 m0; float m1; };
static_assert(sizeof(S0) == 8ull);
extern "C" __device__ __align__(4) u8 s1_33[4] = {3,0,0,0,};
template <u32 W> void s0_38(Grid grid, ptr v39, ptr v40, u32 v41, u8 v42, float v43, Vector<float, 2> v44);
template <u32 W> u32 s1_34(Grid grid, ptr v35);
template <u32 W> void s1_39(Grid grid, ptr v40);
template <u32 W> void s0_38(Grid grid, ptr v39, ptr v40, u32 v41, u8 v42, float v43, Vector<float, 2> v44) {
  ptr v46;
  alignas(4) S0 m46;
  u32 v47;
  u32 v48;
L45:
  v46 = ptr(&m46);
  { alignas(8) S0 c0 = load<S0, 4>(v46); v47 = s1_34<W>(grid, ptr(&c0)); }
  v48 = u32(cl_bswap(v47));
  store<u32, 4>(ptr(ptr(s1_33) + i64(0ull)), v48);
  fail_assertion(v39, v39, u32(1ull), v39, u32(0ull), u32(0ull), u32(0ull), u32(0ull), u32(0ull), u32(0ull));
  return;
}
template <u32 W> u32 s1_34(Grid grid, ptr v35) {
  S0 v37;
  u32 v38;
L36:
  v37 = load<S0, 4>(v35);
  v38 = v37.m0;
  return v38;
}
template <u32 W> void s1_39(Grid grid, ptr v40) {
  u32 v42;
L41:
  { v42 = s1_34<W>(grid, v40); }
  return;
}
extern "C" __global__ void kernel0(Grid grid, ptr a39, u32 a40, u32 a41, u8 a42, float a43, Vector<float, 2> a44) {
  s0_38<32>(grid, a39, local_memory + a40 * 16u, a41, a42, a43, a44);
}
extern "C" __global__ void _ZTS7Wrapper(Grid grid, __grid_constant__ const Aligned<S0, 8> a40) {
  s1_39<32>(grid, ptr(&a40));
}
// kernels: {"_ZTS7Wrapper": Kernel { symbol: "_ZTS7Wrapper", local_sizes: LocalSizes { total: 0, dynamic: 0 }, calls_printf: false }, "test": Kernel { symbol: "kernel0", local_sizes: LocalSizes { total: 0, dynamic: 0 }, calls_printf: false }}
// globals: {"counter": "s1_33"}
// relocations: []
