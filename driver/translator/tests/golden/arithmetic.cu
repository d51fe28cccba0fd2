constexpr bool is_for_any_range() { return false; }
struct S0 { u32 m0; u32 m1; };
static_assert(sizeof(S0) == 8ull);
template <u32 W> void s0_30(Grid grid, ptr v31, ptr v32, u32 v33, u8 v34, float v35, Vector<float, 2> v36);
template <u32 W> void s0_30(Grid grid, ptr v31, ptr v32, u32 v33, u8 v34, float v35, Vector<float, 2> v36) {
  u32 v38;
  u32 v39;
  u8 v40;
  u32 v41;
  u32 v42;
  u32 v43;
  u32 v44;
  u8 v45;
  u32 v46;
  S0 v47;
  S0 v48;
  float v49;
  float v50;
  Vector<float, 2> v51;
  float v52;
  Vector<bool, 2> v53;
  bool v54;
  bool v55;
  bool v56;
L37:
  v38 = u32(v33 + u32(1ull));
  v39 = u32(i32(v33) + i32(u32(1ull)));
  v40 = u8(u32(v34) * u32(v34));
  v41 = u32(i32(v33) / i32(u32(3ull)));
  v42 = u32(modulo(i32(v33), i32(u32(3ull))));
  v43 = u32((v33) & 16777215ull);
  v44 = u32((i32(sign_extend<24>(v43)) >> v43) & 16777215ull);
  v45 = u8(__brevll(v34) >> 56);
  v46 = u32(bits_at(u64(v33), u32(1ull), u32(3ull)));
  v47 = S0{u32(v33 + u32(2ull)), u32(u32(v33 + u32(2ull)) < v33)};
  v48 = S0{u32(v33 * v33), u32(cl_mul_hi(i32(v33), i32(v33)))};
  v49 = float(v35 * v35);
  v50 = float(rounded_product(v35, v35));
  v51 = Vector<float, 2>{{float(v36.e[0] * v35), float(v36.e[1] * v35)}};
  v52 = float(v36.e[0] * v51.e[0] + v36.e[1] * v51.e[1]);
  v53 = Vector<bool, 2>{{bool(!(v36.e[0] >= v51.e[0])), bool(!(v36.e[1] >= v51.e[1]))}};
  v54 = bool(v53.e[0] | v53.e[1]);
  v55 = bool(i8(v34) < i8(v34));
  v56 = bool(isnan(widen(v35)));
  return;
}
extern "C" __global__ void kernel0(Grid grid, ptr a31, u32 a32, u32 a33, u8 a34, float a35, Vector<float, 2> a36) {
  s0_30<32>(grid, a31, local_memory + a32 * 16u, a33, a34, a35, a36);
}
// kernels: {"test": Kernel { symbol: "kernel0", local_sizes: LocalSizes { total: 0, dynamic: 0 }, calls_printf: false }}
// globals: {}
// relocations: []
