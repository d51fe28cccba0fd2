// For a runtime that comes without a compiler: work that needs no device code.
#include "cases.hpp"

CASE(level_zero_is_zepi_alone_and_opencl_shows_when_selected) {
  int level_zero = 0, opencl = 0;
  for (const auto &platform : sycl::platform::get_platforms()) {
    level_zero += platform.get_backend() == sycl::backend::ext_oneapi_level_zero;
    opencl += platform.get_backend() == sycl::backend::opencl;
  }
  CHECK_EQ(level_zero, 1);
  CHECK_EQ(opencl > 0, std::string(std::getenv("ONEAPI_DEVICE_SELECTOR")).find("opencl") != std::string::npos);
}

CASE(copies_and_fills_keep_their_order) {
  const auto data = counting(1000);
  Usm values{q, 1000, sycl::usm::alloc::device};
  q.memset(values.p + 10, 0xff, 5 * sizeof(int), q.copy(data.data(), values.p, 1000));
  const auto got = values.read();
  CHECK_EACH(got, 1000, i >= 10 && i < 15 ? -1 : i);
}
