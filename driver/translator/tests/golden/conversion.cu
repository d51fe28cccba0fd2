constexpr bool is_for_any_range() { return false; }
template <u32 W> void s0_29(Grid grid, ptr v30, ptr v31, u32 v32, u8 v33, float v34, Vector<float, 2> v35);
template <u32 W> void s0_29(Grid grid, ptr v30, ptr v31, u32 v32, u8 v33, float v34, Vector<float, 2> v35) {
  u32 v37;
  u8 v38;
  double v39;
  half v40;
  u64 v41;
  u16 v42;
  u16 v43;
  u64 v44;
  u64 v45;
  ptr v46;
  ptr v47;
L36:
  v37 = u32(i32(widen(v34)));
  v38 = u8(saturated_float<u8>(round_to_integer<2>(widen(v34))));
  v39 = double(i8(v33));
  v40 = half(Rounded<half, 1>::from(double(widen(v34))));
  v41 = u64(i8(v33));
  v42 = u16(saturated<u16>(i32(v32)));
  v43 = u16(to_bfloat16(v34));
  v44 = as<u64>(v35);
  v45 = u64(u64(v30));
  v46 = ptr(v31);
  v47 = __isShared(v46) ? v46 : ptr();
  return;
}
extern "C" __global__ void kernel0(Grid grid, ptr a30, u32 a31, u32 a32, u8 a33, float a34, Vector<float, 2> a35) {
  s0_29<32>(grid, a30, local_memory + a31 * 16u, a32, a33, a34, a35);
}
// kernels: {"test": Kernel { symbol: "kernel0", local_sizes: LocalSizes { total: 0, dynamic: 0 }, calls_printf: false }}
// globals: {}
// relocations: []
