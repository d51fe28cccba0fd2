constexpr bool is_for_any_range() { return false; }
struct S0 { u32 e[3]; };
static_assert(sizeof(S0) == 12ull);
struct S1 { u8 m0; S0 m1; };
static_assert(sizeof(S1) == 16ull);
template <u32 W> void s0_34(Grid grid, ptr v35, ptr v36, u32 v37, u8 v38, float v39, Vector<float, 2> v40);
template <u32 W> void s0_34(Grid grid, ptr v35, ptr v36, u32 v37, u8 v38, float v39, Vector<float, 2> v40) {
  ptr v42;
  alignas(32) S1 m42;
  ptr v43;
  alignas(4) u32 m43;
  ptr v44;
  ptr v45;
  u32 v46;
  u32 v47;
  ptr v48;
  u32 v49;
  u64 v50;
L41:
  v42 = ptr(&m42);
  v43 = ptr(&m43); m43 = u32(2ull);
  v44 = v42 + i64(i32(v37)) * 4ll + i64(4ull);
  v45 = v35 + i64(12ull);
  v46 = load<u32, 1>(v45);
  v47 = load_volatile<u32, 4>(v36);
  store<u32, 4>(v44, v46);
  v48 = v35;
  v49 = u32((load<u32, 4, 3>(v48)) & 16777215ull);
  store<u32, 4, 3>(v48, v49);
  copy_bytes<4, 4>(v35, v43, 4ull);
  copy_bytes<16, 4>(v36, v35, v37);
  v50 = u64((v45 - v35) / 4ll);
  return;
}
extern "C" __global__ void kernel0(Grid grid, ptr a35, u32 a36, u32 a37, u8 a38, float a39, Vector<float, 2> a40) {
  s0_34<32>(grid, a35, local_memory + a36 * 16u, a37, a38, a39, a40);
}
// kernels: {"test": Kernel { symbol: "kernel0", local_sizes: LocalSizes { total: 0, dynamic: 0 }, calls_printf: false }}
// globals: {}
// relocations: []
