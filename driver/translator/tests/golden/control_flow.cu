constexpr bool is_for_any_range() { return false; }
template <u32 W> void s0_29(Grid grid, ptr v30, ptr v31, u32 v32, u8 v33, float v34, Vector<float, 2> v35);
template <u32 W> void s0_29(Grid grid, ptr v30, ptr v31, u32 v32, u8 v33, float v34, Vector<float, 2> v35) {
  u32 v38;
  u32 p38;
  u32 v39;
  u32 p39;
  bool v40;
  u64 v42;
L36:
  p38 = u32(0ull); p39 = v32; goto L37;
L37:;
for (;;) {
  v38 = p38;
  v39 = p39;
  v40 = bool(v38 < v39);
  p38 = v39; p39 = v38; if (v40) goto R37; else goto L41;
R37: ;
}
L41:
  v42 = u64(v38);
  switch (v42) { case u64(5ull): goto L44; case u64(4294967296ull): goto L43; default: goto L43; }
L44:
  __trap(); __builtin_unreachable();
L43:
  return;
}
extern "C" __global__ void kernel0(Grid grid, ptr a30, u32 a31, u32 a32, u8 a33, float a34, Vector<float, 2> a35) {
  s0_29<32>(grid, a30, local_memory + a31 * 16u, a32, a33, a34, a35);
}
// kernels: {"test": Kernel { symbol: "kernel0", local_sizes: LocalSizes { total: 0, dynamic: 0 }, calls_printf: false }}
// globals: {}
// relocations: []
