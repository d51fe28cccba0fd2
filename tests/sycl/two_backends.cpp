// zepi and the OpenCL backend in one process.
#include "cases.hpp"

CASE(each_backend_is_there_once) {
  int ours = 0, level_zero = 0, opencl = 0;
  for (const auto &platform : sycl::platform::get_platforms()) {
    ours += platform.get_info<sycl::info::platform::name>().rfind("zepi", 0) == 0;
    level_zero += platform.get_backend() == sycl::backend::ext_oneapi_level_zero;
    opencl += platform.get_backend() == sycl::backend::opencl;
  }
  CHECK(ours == 1 && level_zero == 1 && opencl >= 1);
}

CASE(a_buffer_visits_both) {
  sycl::queue other{sycl::cpu_selector_v};
  CHECK(other.get_backend() == sycl::backend::opencl && q.get_backend() != other.get_backend());
  auto data = counting(64);
  sycl::buffer buffer{data};
  for (int digit = 1; digit <= 4; ++digit)
    (digit % 2 ? q : other).submit([&](sycl::handler &h) {
      sycl::accessor values{buffer, h};
      h.parallel_for(64, [=](sycl::id<1> i) { values[i] = values[i] * 10 + digit; });
    });
  sycl::host_accessor seen{buffer, sycl::read_only};
  CHECK_EACH(seen, 64, i * 10'000 + 1234);
}
