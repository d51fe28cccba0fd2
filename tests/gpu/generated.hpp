// What the kernels of generate.py call, and the case that runs one. The sizes must match that file's.
#pragma once
#include "../sycl/cases.hpp"

namespace ext = sycl::ext::oneapi::experimental;
constexpr uint32_t GROUP_SIZE = 64, ITEMS = 128, COUNTERS = 4, TABLE_SIZE = 12, VARIABLES = 8;

inline uint32_t mix(uint32_t x) {
  x = (x ^ x >> 15) * 0x2c1b3c6du;
  x = (x ^ x >> 12) * 0x297a2d39u;
  return x ^ x >> 15;
}

struct Table { sycl::uint4 rows[TABLE_SIZE]; };
struct Record {
  uint8_t low;
  sycl::uint4 vector;
  uint16_t high;
  uint64_t wide;
};

__attribute__((noinline)) inline Record record_of(uint32_t x) {
  return {uint8_t(x), sycl::uint4(x, x + 1, x + 2, x + 3), uint16_t(x >> 16), x * 5ull};
}
__attribute__((noinline)) inline uint32_t digest(Record it) { return it.low + it.high + it.wide + it.vector.w(); }
inline uint32_t lanes_sum(sycl::uint4 it) { return it.x() + it.y() + it.z() + it.w(); }

using Atomic = sycl::atomic_ref<uint32_t, sycl::memory_order::relaxed, sycl::memory_scope::device>;
inline void add(uint32_t &counter, uint32_t value) { Atomic{counter} += value; }
inline void add_by_exchange(uint32_t &counter, uint32_t value) {
  for (uint32_t seen = 0; !Atomic{counter}.compare_exchange_strong(seen, seen + value);) {}
}

inline uint32_t ballot(sycl::sub_group group, bool vote) {
  uint32_t bits = 0;
  sycl::ext::oneapi::group_ballot(group, vote).extract_bits(bits);
  return bits;
}

// Returns the value of the group's first work-item, which it passes through local memory.
template <class Group> uint32_t exchange(Group group, uint32_t *shared, uint32_t id, uint32_t value) {
  const uint32_t first = sycl::group_broadcast(group, id);
  shared[id % GROUP_SIZE] = value;
  sycl::group_barrier(group);
  value = shared[first % GROUP_SIZE];
  sycl::group_barrier(group);
  return value;
}

template <class Kernel> void check_kernel(sycl::queue &q, uint32_t expected, Kernel kernel_of) {
  Usm<uint32_t> results{q, ITEMS * VARIABLES + COUNTERS, sycl::usm::alloc::device}, zeros{q, ITEMS, sycl::usm::alloc::device};
  Table table;
  for (uint32_t i = 0; i < 4 * TABLE_SIZE; ++i) table.rows[i / 4][i % 4] = mix(i);
  q.submit([&](sycl::handler &h) {
    h.parallel_for(sycl::nd_range<1>{ITEMS, GROUP_SIZE}, kernel_of(results.p, zeros.p, table, {GROUP_SIZE, h}));
  });
  uint32_t checksum = 0;
  for (uint32_t result : results.read()) checksum = mix(checksum + result);
  CHECK_EQ(checksum, expected);
}

#define GENERATED(seed, width, expected, ...)                                                                    \
  CASE(seed_##seed) {                                                                                            \
    check_kernel(q, expected, [](uint32_t *out, uint32_t *zeros, Table table, sycl::local_accessor<uint32_t> local) { \
      return [=](sycl::nd_item<1> it) [[sycl::reqd_sub_group_size(width)]] {                                     \
        const uint32_t id = it.get_global_id(0);                                                                 \
        [[maybe_unused]] uint32_t *shared = &local[0], *counters = out + ITEMS * VARIABLES;                      \
        [[maybe_unused]] const auto wg = it.get_group();                                                         \
        const auto sg = it.get_sub_group();                                                                      \
        [[maybe_unused]] const auto fours = ext::get_fixed_size_group<4>(sg);                                    \
        uint32_t x0 = mix(8 * id), x1 = mix(8 * id + 1), x2 = mix(8 * id + 2), x3 = mix(8 * id + 3);             \
        sycl::uint4 v{mix(8 * id + 4), mix(8 * id + 5), mix(8 * id + 6), mix(8 * id + 7)};                       \
        [&]() __VA_ARGS__();                                                                                     \
        ((sycl::uint4 *)out)[2 * id] = {x0, x1, x2, x3}, ((sycl::uint4 *)out)[2 * id + 1] = v;                   \
      };                                                                                                         \
    });                                                                                                          \
  }
