constexpr bool is_for_any_range() { return false; }
struct S0 { };
struct S1 { u32 e[2]; };
static_assert(sizeof(S1) == 8ull);
struct S2 { u8 m0; S1 m2; };
static_assert(sizeof(S2) == 12ull);
#pragma pack(1)
struct S3 { u8 m0; u32 m1; };
#pragma pack()
static_assert(sizeof(S3) == 5ull);
template <u32 W> void s0_34(Grid grid, ptr v35, ptr v36, u32 v37, u8 v38, float v39, Vector<float, 2> v40);
template <u32 W> void s0_34(Grid grid, ptr v35, ptr v36, u32 v37, u8 v38, float v39, Vector<float, 2> v40) {
  S0 v42;
  S1 v43;
  S2 v44;
  u32 v45;
  S2 v46;
  S3 v47;
  Vector<u32, 2> v48;
  Vector<u32, 4> v49;
  Vector<u32, 4> v50;
  float v51;
  Vector<float, 2> v52;
  S2 v53;
  Vector<bool, 2> v54;
  Vector<float, 2> v55;
L41:
  v42 = S0{};
  v43 = S1{{v37, u32(1ull)}};
  v44 = S2{v38, v43};
  v45 = v44.m2.e[1];
  v46 = [&] { S2 copy = v44; copy.m2.e[0] = u32(3ull); return copy; }();
  v47 = S3{v38, v37};
  v48 = Vector<u32, 2>{{v37, u32(2ull)}};
  v49 = Vector<u32, 4>{{u32(0ull), v48.e[0], v48.e[1], u32(1ull)}};
  v50 = Vector<u32, 4>{{v48.e[1], v49.e[3], u32{}, v48.e[0]}};
  v51 = extract_element(v40, v37);
  v52 = insert_element(v40, v39, v37);
  v53 = choose<S2>(bool(1ull), v44, v46);
  v54 = Vector<bool, 2>{{bool(v40.e[0] == v52.e[0]), bool(v40.e[1] == v52.e[1])}};
  v55 = Vector<float, 2>{{float(v54.e[0] ? v40.e[0] : v52.e[0]), float(v54.e[1] ? v40.e[1] : v52.e[1])}};
  return;
}
extern "C" __global__ void kernel0(Grid grid, ptr a35, u32 a36, u32 a37, u8 a38, float a39, Vector<float, 2> a40) {
  s0_34<32>(grid, a35, local_memory + a36 * 16u, a37, a38, a39, a40);
}
// kernels: {"test": Kernel { symbol: "kernel0", local_sizes: LocalSizes { total: 0, dynamic: 0 }, calls_printf: false }}
// globals: {}
// relocations: []
