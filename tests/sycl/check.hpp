// Helpers for the cases. A case prints "ok" and exits 0, or names the wrong value and exits 1.
#pragma once
#include <sycl/sycl.hpp>

#include <cstdio>
#include <cstdlib>

#define CHECK_EQ(got, want)                                                                     \
  do {                                                                                          \
    const double got_ = (got), want_ = (want);                                                  \
    if (got_ != want_) {                                                                        \
      std::printf("line %d: %s is %g, expected %g\n", __LINE__, #got, got_, want_);             \
      std::fflush(stdout);                                                                      \
      std::_Exit(1);                                                                            \
    }                                                                                           \
  } while (0)

// Keeps a work-item busy, so that the host runs ahead of it. Returns 0 for any even seed.
inline int dawdle(unsigned seed, int rounds) {
  for (int i = 0; i < rounds; ++i) seed = (seed ^ ((seed >> 6) & ~1u)) * 1664525u + 2u;
  return seed == 1; // Not `seed & 1`, from which the optimiser sees that the loop can go.
}

// Says what ran the program, since any backend would give the same values, and then "ok".
inline void passed(const sycl::queue &q) {
  const auto device = q.get_device();
  std::printf("platform: %s\ndevice: %s\nok\n",
              device.get_platform().get_info<sycl::info::platform::name>().c_str(),
              device.get_info<sycl::info::device::name>().c_str());
}
