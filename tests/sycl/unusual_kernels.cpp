// Valid kernels that a GPU does not run right by itself: group operations after divergence, large
// and aligned arguments, the limits of work-groups and local memory, and rare built-ins.
#include "cases.hpp"

#include <cmath>
#include <cstring>
#include <unistd.h>

namespace ext = sycl::ext::oneapi::experimental;
using sycl::memory_order;
using sycl::nd_item;
using sycl::nd_range;
template <class T, memory_order ORDER = memory_order::relaxed>
using Atomic = sycl::atomic_ref<T, ORDER, sycl::memory_scope::device>;

constexpr int ITEMS = 1 << 12;

static uint32_t mix(uint32_t x) {
  x = (x ^ x >> 15) * 0x2c1b3c6du;
  x = (x ^ x >> 12) * 0x297a2d39u;
  return x ^ x >> 15;
}

static uint32_t ballot(sycl::sub_group group, bool vote) {
  uint32_t bits = 0;
  sycl::ext::oneapi::group_ballot(group, vote).extract_bits(bits);
  return bits;
}
static bool vote_of(uint32_t i) { return mix(i + 99) % 3 != 0; }
static uint32_t votes_around(uint32_t i, uint32_t width = 32) {
  uint32_t bits = 0;
  for (uint32_t lane = 0; lane < width; ++lane) bits |= uint32_t(vote_of(i / width * width + lane)) << lane;
  return bits;
}

// `step(sub_group, id, scratch)` must return `want(id)` in each work-item.
template <int WIDTH = 32, class Step, class Want> void each_item(sycl::queue &q, Step step, Want want) {
  Usm<uint32_t> out{q, ITEMS}, scratch{q, 4 * ITEMS, sycl::usm::alloc::device};
  q.parallel_for(nd_range<1>{ITEMS, 128}, [=, to = out.p, scratch = scratch.p](nd_item<1> it) [[sycl::reqd_sub_group_size(WIDTH)]] {
     to[it.get_global_id(0)] = step(it.get_sub_group(), uint32_t(it.get_global_id(0)), scratch);
   }).wait();
  CHECK_EACH(out, ITEMS, want(i));
}

static void insert(uint32_t *table, uint32_t i) {
  constexpr uint32_t SLOTS = ITEMS + ITEMS / 16;
  for (uint32_t slot = mix(i) % SLOTS;; slot = (slot + 1) % SLOTS)
    if (uint32_t none = 0; Atomic<uint32_t>{table[slot]}.compare_exchange_strong(none, i + 1)) return;
}

CASE(a_ballot_follows_a_compare_and_swap_loop) {
  const auto step = [](sycl::sub_group group, uint32_t i, uint32_t *table) { return insert(table, i), ballot(group, vote_of(i)); };
  each_item(q, step, [](uint32_t i) { return votes_around(i); });
  each_item<8>(q, step, [](uint32_t i) { return votes_around(i, 8); });
}

// Work-items that run in lockstep would wait for ever at this lock.
CASE(a_ballot_follows_a_lock) {
  if (q.get_device().get_info<sycl::info::device::name>().find("cuda") == std::string::npos) return;
  const auto step = [](sycl::sub_group group, uint32_t i, uint32_t *words) {
    uint32_t *lock = words + i / 32 * 2, bits = 0;
    for (uint32_t round = 0; round < 1 + i / 32 % 3; ++round) {
      while (Atomic<uint32_t, memory_order::acq_rel>{*lock}.exchange(1)) {}
      lock[1] += 1;
      Atomic<uint32_t, memory_order::acq_rel>{*lock}.store(0);
      bits += ballot(group, vote_of(i));
    }
    return sycl::group_barrier(group), bits + lock[1];
  };
  each_item(q, step, [](uint32_t i) { return (votes_around(i) + 32) * (1 + i / 32 % 3); });
}

// Runs `step` after a divergent loop with a way out that is never taken.
template <class Step> auto after_an_exit(Step step) {
  return [=](sycl::sub_group group, uint32_t i, uint32_t *data) {
    const auto work = [&]() -> uint32_t {
      if (mix(i) % 2)
        for (uint32_t k = 0; k < i % 50; ++k) {
          if (data[ITEMS + mix(i + k) % ITEMS]) return 0;
          data[i] += 1;
        }
      return step(group, i, data + 2 * ITEMS);
    };
    const uint32_t result = work();
    Atomic<uint32_t>{data[3 * ITEMS + i / 2]} += result;
    return result;
  };
}

CASE(a_fixed_size_group_follows_an_early_exit) {
  const auto step = [](sycl::sub_group group, uint32_t i, uint32_t *words) {
    const auto eight = ext::get_fixed_size_group<8>(group);
    words[i] = sycl::reduce_over_group(eight, i, sycl::plus<>{}) + i;
    sycl::group_barrier(eight);
    return words[i ^ 5] + sycl::permute_group_by_xor(eight, i, 1);
  };
  each_item(q, after_an_exit(step), [](uint32_t i) { return i / 8 * 64 + 28 + (i ^ 5) + (i ^ 1); });
}

CASE(a_ballot_group_follows_an_early_exit) {
  const auto step = [](sycl::sub_group group, uint32_t i, uint32_t *) {
    return sycl::reduce_over_group(ext::get_ballot_group(group, vote_of(i)), 1u << i % 32, sycl::plus<>{});
  };
  each_item(q, after_an_exit(step), [](uint32_t i) { return vote_of(i) ? votes_around(i) : ~votes_around(i); });
}

CASE(a_tangle_group_is_those_in_a_branch) {
  const auto step = [](sycl::sub_group group, uint32_t i, uint32_t *table) -> uint32_t {
    if (!vote_of(i)) return 0;
    insert(table, i);
    return sycl::reduce_over_group(ext::get_tangle_group(group), 1u << i % 32, sycl::plus<>{});
  };
  each_item(q, step, [](uint32_t i) { return vote_of(i) ? votes_around(i) : 0; });
}

struct Offsets { int v[67]; };
struct Palette { sycl::float4 colours[48]; };
struct Mixed {
  char tag;
  sycl::double4 wide;
  sycl::short2 narrow[3];
};

__attribute__((noinline)) static double changes_its_copy(Mixed mixed, int i) {
  mixed.narrow[i % 3] += short(i);
  return (mixed.wide * 2.0)[i % 4] + mixed.narrow[0].x() + mixed.tag;
}

CASE(arguments_hold_aligned_vectors) {
  Offsets before, after;
  Palette palette;
  const Mixed mixed{1, {2, 3, 4, 5}, {{6, 7}, {8, 9}, {10, 11}}};
  for (int i = 0; i < 67; ++i) before.v[i] = i * 5 % 48, after.v[i] = i * 7 % 67;
  for (int i = 0; i < 48; ++i) palette.colours[i] = sycl::float4(i, i + 100, i + 200, i + 300);
  Usm<sycl::float4> out{q, 256};
  const auto of = [=](int i) {
    return palette.colours[before.v[after.v[i % 67]]] * 2.0f + float(changes_its_copy(mixed, i) + changes_its_copy(mixed, i + 1));
  };
  q.parallel_for(nd_range<1>{256, 128}, [=, to = out.p](nd_item<1> it) { to[it.get_global_id(0)] = of(it.get_global_id(0)); }).wait();
  CHECK_EACH(&out[0][0], 4 * 256, of(i / 4)[i % 4]);
  q.parallel_for(nd_range<1>{256, 128}, [=, to = out.p](nd_item<1> it) {
     const int i = it.get_global_id(0);
     Offsets own = after;
     own.v[i % 67] = 0;
     to[i] = palette.colours[before.v[own.v[i * 3 % 67]]];
   }).wait();
  CHECK_EACH(&out[0][0], 4 * 256, palette.colours[before.v[i / 4 % 67 == i / 4 * 3 % 67 ? 0 : after.v[i / 4 * 3 % 67]]][i % 4]);
}

CASE(an_atomic_sum_keeps_denormals) {
  Usm<uint32_t> bits{q, 3};
  bits[1] = 3, bits[2] = 5;
  q.parallel_for(nd_range<1>{64, 64}, [cells = reinterpret_cast<float *>(bits.p)](nd_item<1>) {
     Atomic<float>{cells[0]}.fetch_add(cells[1]);
     Atomic<float>{cells[2]}.fetch_add(0.0f);
   }).wait();
  CHECK_EQ(bits[0], 192);
  CHECK_EQ(bits[2], 5);
}

CASE(printf_takes_small_integers) {
  FILE *file = std::tmpfile();
  const int saved = dup(1);
  dup2(fileno(file), 1);
  q.single_task([byte = uint8_t(200), word = uint16_t(50000), negative = int8_t(-3), wide = 0x1234567F0ll] {
     ext::printf("%u %x %u %d %hhd %hhu %hd %lx 100%%\n", byte, byte, word, negative, int(wide), int(wide), int(word), wide);
   }).wait();
  std::fflush(stdout), dup2(saved, 1), std::rewind(file);
  char printed[100] = {};
  std::fread(printed, 1, 99, file);
  std::fputs(printed, stdout);
  CHECK(!std::strcmp(printed, "200 c8 50000 -3 -16 240 -15536 1234567f0 100%\n"));
}

static sycl::ext::oneapi::experimental::device_global<int> items_run;

CASE(a_work_group_may_be_deep) {
  int total = 0;
  for (const sycl::range<3> local : {sycl::range<3>{256, 1, 1}, {2, 4, 8}, {65, 3, 2}}) {
    const sycl::range<3> global = local * sycl::range<3>{2, 1, 1};
    Usm<int> out{q, global.size()};
    q.parallel_for(nd_range<3>{global, local}, [to = out.p](nd_item<3> it) {
       const int own = it.get_local_linear_id();
       to[it.get_global_linear_id()] = own + sycl::group_broadcast(it.get_group(), own, sycl::id<3>{1, 0, 0});
       Atomic<int>{items_run.get()} += 1;
     }).wait();
    CHECK_EACH(out, global.size(), i % local.size() + local[1] * local[2]);
    total += global.size();
  }
  int counted = 0;
  q.copy(items_run, &counted).wait();
  CHECK_EQ(counted, total);
}

CASE(the_largest_work_group_may_need_many_registers) {
  const size_t size = std::min<size_t>(1024, q.get_device().get_info<sycl::info::device::max_work_group_size>());
  const auto of = [](uint32_t i) {
    uint32_t state[96], sum = 0;
#pragma unroll
    for (int k = 0; k < 96; ++k) state[k] = i + k;
    for (uint32_t round = 0; round < 2 + i % 3; ++round)
#pragma unroll
      for (int k = 0; k < 96; ++k) sum += state[k] = state[k] * state[(k + 37) % 96] + 1;
    return sum;
  };
  Usm<uint32_t> out{q, size};
  q.parallel_for(nd_range<1>{size, size}, [=, to = out.p](nd_item<1> it) { to[it.get_global_id(0)] = of(it.get_global_id(0)); }).wait();
  CHECK_EACH(out, size, of(i));
}

CASE(a_declared_local_array_may_have_60_kib) {
  Usm<int> out{q, 256};
  q.submit([&](sycl::handler &h) {
     sycl::local_accessor<int> more{256, h};
     h.parallel_for(nd_range<1>{256, 256}, [=, to = out.p](nd_item<1> it) {
       auto &tile = *sycl::ext::oneapi::group_local_memory_for_overwrite<int[15360]>(it.get_group());
       auto &few = *sycl::ext::oneapi::group_local_memory_for_overwrite<char[3]>(it.get_group());
       const int i = it.get_local_id(0);
       for (int k = i; k < 15360; k += 256) tile[k] = k;
       more[i] = -i;
       if (i < 3) few[i] = 7;
       sycl::group_barrier(it.get_group());
       to[i] = tile[15359 - 60 * i] + more[255 - i] + few[i % 3];
     });
   }).wait();
  CHECK_EACH(out, 256, 15359 - 60 * i - (255 - i) + 7);
}

CASE(all_of_local_memory_serves_accessors_and_a_reduction) {
  const size_t rest = q.get_device().get_info<sycl::info::device::local_mem_size>() - 3 - 3 * 128 - 5 * 2;
  Usm<int> out{q, 64};
  q.submit([&](sycl::handler &h) {
     sycl::local_accessor<char> bytes{3, h}, others{rest, h};
     sycl::local_accessor<sycl::double16> wide{3, h};
     sycl::local_accessor<short> shorts{5, h};
     h.parallel_for(nd_range<1>{64, 64}, [=, to = out.p](nd_item<1> it) {
       const int i = it.get_local_id(0);
       if (i < 3) bytes[i] = 1, wide[i] = sycl::double16(20.0);
       if (i < 5) shorts[i] = 300;
       for (size_t k = i; k < rest; k += 64) others[k] = 4;
       sycl::group_barrier(it.get_group());
       const int sum = sycl::reduce_over_group(it.get_group(), i, sycl::plus<>{});
       to[i] = sum + bytes[i % 3] + wide[i % 3][i % 16] + shorts[i % 5] + others[rest - 1 - i] + uintptr_t(&wide[0]) % 128;
     });
   }).wait();
  CHECK_EACH(out, 64, 2016 + 325);
}

template <class T> static uint32_t overflows(T a, T b) {
  T sum, difference, product;
  const uint32_t flags =
      __builtin_add_overflow(a, b, &sum) + 2 * __builtin_sub_overflow(a, b, &difference) + 4 * __builtin_mul_overflow(a, b, &product);
  return mix(flags + uint32_t(sum ^ difference)) + uint32_t(product) + uint32_t(uint64_t(product) >> 32);
}

CASE(overflow_and_bit_built_ins_agree_with_the_host) {
  const auto of = [](uint32_t i) {
    const uint64_t a = uint64_t(mix(i)) << i % 33, b = uint64_t(mix(i + 1)) << i % 31 >> i % 47;
    uint32_t sum = overflows<uint64_t>(a, b) + overflows<uint32_t>(a, b);
    // Of the signed operations, DPC++ compiles only addition.
    int32_t wrapped;
    sum += __builtin_add_overflow(int32_t(a), int32_t(b), &wrapped), sum = mix(sum) + wrapped;
    sum = mix(sum) + uint32_t(__builtin_bswap64(a) ^ __builtin_bswap16(b) ^ __builtin_bitreverse32(b) ^ __builtin_bitreverse8(b));
    sum = mix(sum) + uint32_t(__builtin_rotateleft64(a, i) ^ __builtin_rotateright16(b, i));
    sum = mix(sum) + __builtin_clzll(a | 1) + 100 * __builtin_ctz(b | 1 << 20) + 10000 * __builtin_parity(b);
    return mix(sum) + uint32_t(a > b ? a - b : 0) + (uint32_t(a + b) < uint32_t(a) ? ~0u : uint32_t(a + b));
  };
  each_item(q, [=](sycl::sub_group, uint32_t i, uint32_t *) { return of(i); }, of);
}

CASE(powers_and_pairs_of_halves_are_exact_for_small_numbers) {
  const auto step = [](sycl::sub_group, uint32_t i, uint32_t *) {
    const sycl::vec<sycl::half, 3> x{i % 5, i % 7, i % 3}, y = x * x - x + sycl::fma(x, x, x);
    return uint32_t(sycl::rint(sycl::pown(-2.0f, int(i % 20) - 3) * 8) + (1 << 20)) + uint32_t(float(y.x()) + 3 * float(y.y()) + 5 * float(y.z()));
  };
  each_item(q, step, [](uint32_t i) {
    const uint32_t a = i % 5, b = i % 7, c = i % 3;
    return std::pow(-2.0, int(i % 20) - 3) * 8 + (1 << 20) + 2 * a * a + 6 * b * b + 10 * c * c;
  });
}

template <class T, int N> static bool are_equal(const sycl::vec<T, N> &a, const sycl::vec<T, N> &b) {
  const auto mask = a == b;
  bool all = true;
  for (int i = 0; i < N; ++i) all &= mask[i] != 0;
  return all;
}

template <class T, int N, int... I> static void compares_shared_vectors(sycl::queue &q, std::integer_sequence<int, I...>) {
  using Vector = sycl::vec<T, N>;
  Usm<Vector> vectors{q, 20};
  Usm<int> out{q, 1};
  for (int i = 0; i < 20; ++i) vectors[i] = Vector(T(i % 2));
  q.submit([&](sycl::handler &h) {
     sycl::local_accessor<Vector> local{10, h};
     h.parallel_for_work_group(sycl::range<1>{1}, sycl::range<1>{1}, [=, from = vectors.p, to = out.p](sycl::group<1> group) {
       using sycl::access::address_space, sycl::access::decorated;
       const auto source = sycl::address_space_cast<address_space::global_space, decorated::yes>(from);
       group.wait_for(group.async_work_group_copy(local.template get_multi_ptr<decorated::yes>(), source, 10));
       bool is_right = true;
       ((is_right &= are_equal(local[I], Vector(T(I % 2)))), ...);
       ((is_right &= are_equal(local[I], from[10 + I])), ...);
       *to = is_right;
     });
   }).wait();
  CHECK_EQ(out[0], 1);
}

CASE(vectors_of_small_elements_keep_every_element) {
  const std::make_integer_sequence<int, 10> ten;
  compares_shared_vectors<uint8_t, 4>(q, ten);
  compares_shared_vectors<uint8_t, 8>(q, ten);
  compares_shared_vectors<uint8_t, 16>(q, ten);
  compares_shared_vectors<uint16_t, 2>(q, ten);
  compares_shared_vectors<uint16_t, 4>(q, ten);
}
