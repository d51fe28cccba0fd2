constexpr bool is_for_any_range() { return false; }
template <u32 W> void s0_31(Grid grid, u32 lanes, ptr v32, ptr v33, u32 v34, u8 v35, float v36, Vector<float, 2> v37);
template <u32 W> void s0_31(Grid grid, u32 lanes, ptr v32, ptr v33, u32 v34, u8 v35, float v36, Vector<float, 2> v37) {
  u32 together = lanes, turn;
  bool v39{};
  bool v40{};
  bool v41{};
  Vector<float, 2> v42{};
  u32 v43{};
  u32 v44{};
  Vector<u32, 2> v45{};
  Vector<float, 2> v46{};
  float v47{};
  float v48{};
  u32 v49{};
  bool v50{};
  Vector<u32, 4> v51{};
  u32 v52{};
  Vector<u32, 2> v53{};
  ptr v54{};
L38:
  barrier<W>(u32(2ull), u32(2ull), u32(8ull));
  v39 = bool(v34 == u32(0ull));
  v40 = WorkGroup::all(v39);
  v41 = SubGroup<W>::any(v39);
  v42 = Vector<float, 2>{{float(WorkGroup::template combine<Add, REDUCE>(v37.e[0])), float(WorkGroup::template combine<Add, REDUCE>(v37.e[1]))}};
  v43 = u32(SubGroup<W>::template combine<Max, EXCLUSIVE>(i32(v34)));
  v44 = u32(ActiveItems<W>{together}.template combine<Add, REDUCE>(v34, u32(2ull)));
  v45 = Vector<u32, 2>{{u32(1ull), u32(2ull)}};
  v46 = Vector<float, 2>{{WorkGroup::shuffle(v37.e[0], linear_id(grid, v45.e[0], v45.e[1])), WorkGroup::shuffle(v37.e[1], linear_id(grid, v45.e[0], v45.e[1]))}};
  v47 = SubGroup<W>::shuffle_xor(v36, u32(1ull));
  v48 = SubGroup<W>::shuffle_down(v36, v47, u32(1ull));
  v49 = ActiveItems<W>{together}.shuffle_up(v34, u32(1ull));
  v50 = ActiveItems<W>{together}.all_equal(v37);
  v51 = ActiveItems<W>{together}.ballot(v39);
  v52 = u32(Ballot<W>::template count<INCLUSIVE>(v51));
  v53 = Vector<u32, 2>{{((u32 *)v32)[SubGroup<W>::id() + 0 * W], ((u32 *)v32)[SubGroup<W>::id() + 1 * W]}};
  ((u32 *)v32)[SubGroup<W>::id() + 0 * W] = v53.e[0], ((u32 *)v32)[SubGroup<W>::id() + 1 * W] = v53.e[1];
  v54 = (group_copy<WorkGroup, u32>(v33, v32, v34, 1, u32(2ull)), ptr(0ull));
  WorkGroup::sync();
  return;
}
extern "C" __global__ void kernel0(Grid grid, ptr a32, u32 a33, u32 a34, u8 a35, float a36, Vector<float, 2> a37) {
  s0_31<32>(grid, SubGroup<32>::existing_lanes(), a32, local_memory + a33 * 16u, a34, a35, a36, a37);
}
// kernels: {"test": Kernel { symbol: "kernel0", local_sizes: LocalSizes { total: 0, dynamic: 0 }, calls_printf: false }}
// globals: {}
// relocations: []
