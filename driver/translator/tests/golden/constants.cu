constexpr bool is_for_any_range() { return false; }
struct S0 { u32 e[3]; };
static_assert(sizeof(S0) == 12ull);
extern "C" __device__ const __align__(4) u8 s0_42[12] = {1,0,0,0,42,0,0,0,3,0,0,0,};
extern "C" __device__ __align__(64) u8 s0_43[12] = {};
extern "C" __device__ __align__(8) u8 s0_45[8] = {};
__shared__ __align__(4) u8 s0_46[12];
template <u32 W> void s0_47(Grid grid, ptr v48, ptr v49, u32 v50, u8 v51, float v52, Vector<float, 2> v53);
template <u32 W> void s0_47(Grid grid, ptr v48, ptr v49, u32 v50, u8 v51, float v52, Vector<float, 2> v53) {
  Vector<float, 2> v55;
L54:
  store<u32, 4>(ptr(ptr(s0_43) + i64(8ull)), (u32((u32(u32(42ull) + u32(7ull))) * (u32(u32(42ull) + u32(7ull))))));
  store<S0, 4>(ptr(ptr(s0_46) + i64(0ull)), S0{{u32(1ull), u32(42ull), u32(3ull)}});
  v55 = Vector<float, 2>{{float(Vector<float, 2>{{float32_from(0x3f000000ull), float32_from(0x3f000000ull)}}.e[0] + Vector<float, 2>{}.e[0]), float(Vector<float, 2>{{float32_from(0x3f000000ull), float32_from(0x3f000000ull)}}.e[1] + Vector<float, 2>{}.e[1])}};
  return;
}
extern "C" __global__ void kernel0(Grid grid, ptr a48, u32 a49, u32 a50, u8 a51, float a52, Vector<float, 2> a53) {
  s0_47<32>(grid, a48, local_memory + a49 * 16u, a50, a51, a52, a53);
}
// kernels: {"test": Kernel { symbol: "kernel0", local_sizes: LocalSizes { total: 12, dynamic: 0 }, calls_printf: false }}
// globals: {"data": "s0_43"}
// relocations: [Relocation { location: ("s0_45", 0), target: ("s0_43", 8) }]
