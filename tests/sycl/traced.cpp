// Kernels with names, for a trace to show.
#include "cases.hpp"

namespace mesh {
template <class T, int Rank> class Relax;
}
class Seed;

CASE(named_kernels) {
  constexpr int count = 1 << 16;
  Usm values{q, count, sycl::usm::alloc::device};
  auto ordered = sibling(q, sycl::property::queue::in_order{});
  ordered.parallel_for<Seed>(sycl::nd_range<1>{count, 64},
                             [p = values.p](sycl::nd_item<1> at) { p[at.get_global_id(0)] = 1; });
  for (int step = 0; step < 5; ++step)
    ordered.parallel_for<mesh::Relax<float, 3>>(
        sycl::nd_range<1>{count, 64},
        [p = values.p](sycl::nd_item<1> at) { p[at.get_global_id(0)] *= 2 + dawdle(2, 100); });
  ordered.wait();
  const auto result = values.read();
  CHECK_EACH(result, count, 32);
}

// Says when a kernel has run, and then waits for a signal.
CASE(until_interrupted) {
  q.single_task<class Last>([] {}).wait();
  std::printf("waiting\n");
  for (;;) std::this_thread::sleep_for(std::chrono::seconds(1));
}
