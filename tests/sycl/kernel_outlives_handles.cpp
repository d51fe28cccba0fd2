// The bundle, the kernel and the event are all dropped while the launch still runs.
// Run this one with SYCL_CACHE_IN_MEM=0 too, so that the runtime's cache holds no reference.
#include "check.hpp"

class Slow;

int main() {
  sycl::queue q;
  const int rounds = 8;
  int *out = sycl::malloc_shared<int>(rounds, q);
  for (int i = 0; i < rounds; ++i) {
    auto bundle = sycl::build(sycl::get_kernel_bundle<sycl::bundle_state::input>(
        q.get_context(), {q.get_device()}, {sycl::get_kernel_id<Slow>()}));
    q.submit([&](sycl::handler &h) {
      h.use_kernel_bundle(bundle);
      h.single_task<Slow>([=] { out[i] = 100 + i + dawdle(2 * i, 5'000'000); });
    });
  }
  q.wait_and_throw();
  for (int i = 0; i < rounds; ++i) CHECK_EQ(out[i], 100 + i);
  sycl::free(out, q);
  passed(q);
}
