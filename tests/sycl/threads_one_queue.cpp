// Kernels sent by many threads to one in-order queue never overlap, and each thread's keep their order.
// The threads also fence, and allocate and free, as they go.
#include "check.hpp"

#include <thread>

int main() {
  sycl::queue q{sycl::property::queue::in_order{}};
  const int threads = 4, rounds = 500;
  struct Tally { int total, out_of_order, next[threads]; };
  Tally *tally = sycl::malloc_device<Tally>(1, q);
  q.memset(tally, 0, sizeof(Tally)).wait();

  std::vector<std::thread> workers;
  for (int t = 0; t < threads; ++t)
    workers.emplace_back([&, t] {
      for (int i = 0; i < rounds; ++i) {
        q.single_task([=] {
          int seen = tally->total;
          tally->total = seen + 1 + dawdle(2 * seen, 5'000);
          tally->out_of_order += tally->next[t]++ != i;
        });
        if (i % 50 == t) q.wait_and_throw();
        if (i % 20 == t) sycl::free(sycl::malloc_device(4096, q), q);
      }
    });
  for (auto &w : workers) w.join();

  Tally got;
  q.copy(tally, &got, 1).wait();
  CHECK_EQ(got.total, threads * rounds);
  CHECK_EQ(got.out_of_order, 0);
  sycl::free(tally, q);
  passed(q);
}
