constexpr bool is_for_any_range() { return false; }
template <u32 W> void s0_31(Grid grid, ptr v32, ptr v33, u32 v34, u8 v35, float v36, Vector<float, 2> v37);
template <u32 W> void s0_31(Grid grid, ptr v32, ptr v33, u32 v34, u8 v35, float v36, Vector<float, 2> v37) {
  Vector<float, 2> v39;
  float v40;
  half v41;
  half v42;
  half v43;
  float v44;
  ptr v45;
  Vector<float, 2> v46;
  u8 v47;
  u32 v48;
  u32 v49;
  float v50;
  float v51;
  Vector<u32, 2> v52;
  ptr v54;
  Vector<float, 2> v56;
  Vector<float, 2> v57;
L38:
  v39 = Vector<float, 2>{{float(cl_sin(widen(v37.e[0]))), float(cl_sin(widen(v37.e[1])))}};
  v40 = float(cl_native_exp(widen(v36)));
  v41 = half(widen(v36));
  v42 = half(cl_sqrt(widen(v41)));
  v43 = packed<HalfFma>(v41, v41, v41);
  v44 = float(cl_ldexp(widen(v36), i32(v34)));
  v45 = v32;
  v46 = Vector<float, 2>{{float(cl_frexp(widen(v37.e[0]), v45, 0)), float(cl_frexp(widen(v37.e[1]), v45, 1))}};
  v47 = u8(cl_max(i8(v35), i8(v35)));
  v48 = u32((v34) & 16777215ull);
  v49 = u32((cl_clz(v48) - 8) & 16777215ull);
  v50 = float(cl_length(v37));
  v51 = float(float32_from(0x7FC00000));
  v52 = Vector<u32, 2>{{u32(widen(((u32 *)v32 + u64(v34) * 2)[0])), u32(widen(((u32 *)v32 + u64(v34) * 2)[1]))}};
  ((u32 *)v32 + u64(u32(1ull)) * 2)[0] = v52.e[0], ((u32 *)v32 + u64(u32(1ull)) * 2)[1] = v52.e[1];
  v54 = v32;
  ((half *)v54 + u64(u32(0ull)) * 2)[0] = Rounded<half, 3>::from(double(v37.e[0])), ((half *)v54 + u64(u32(0ull)) * 2)[1] = Rounded<half, 3>::from(double(v37.e[1]));
  v56 = Vector<float, 2>{{cl_shuffle(v37, v39, v52.e[0]), cl_shuffle(v37, v39, v52.e[1])}};
  v57 = Vector<float, 2>{{float(i32(v52.e[0]) < 0 ? v39.e[0] : v37.e[0]), float(i32(v52.e[1]) < 0 ? v39.e[1] : v37.e[1])}};
  return;
}
extern "C" __global__ void kernel0(Grid grid, ptr a32, u32 a33, u32 a34, u8 a35, float a36, Vector<float, 2> a37) {
  s0_31<32>(grid, a32, local_memory + a33 * 16u, a34, a35, a36, a37);
}
// kernels: {"test": Kernel { symbol: "kernel0", local_sizes: LocalSizes { total: 0, dynamic: 0 }, calls_printf: false }}
// globals: {}
// relocations: []
