// Threads make and drop queues of one context and share its memory, while a global fence waits for all.
#include "check.hpp"

#include <atomic>
#include <list>
#include <mutex>
#include <thread>

// libsycl up to 2025.0 drops a kernel's dependencies when its queue is in order. The plugin compensates
// if the worker has released the earlier queue, but cannot if the fence's list of queues still
// holds that queue. Given any argument, the program therefore also states the dependency with a barrier.
int main(int arguments, char **) {
  sycl::queue first;
  const int threads = 4, rounds = 100;
  int *counts = sycl::malloc_device<int>(threads, first);
  first.fill(counts, 0, threads).wait();

  std::mutex lock;
  std::list<sycl::queue> all;
  std::atomic<int> running{threads};
  std::vector<std::thread> workers;
  for (int t = 0; t < threads; ++t)
    workers.emplace_back([&, t] {
      sycl::event last;
      for (int i = 0; i < rounds; ++i) {
        sycl::queue q{first.get_context(), first.get_device(), sycl::property::queue::in_order{}};
        std::unique_lock held{lock};
        auto entry = all.insert(all.end(), q);
        held.unlock();
        if (arguments > 1) q.ext_oneapi_submit_barrier({last});
        last = q.single_task(last, [=] { counts[t] += 1 + dawdle(2 * i, 20'000); });
        held.lock();
        all.erase(entry);
      }
      last.wait_and_throw();
      --running;
    });
  while (running) {
    std::unique_lock held{lock};
    auto snapshot = all;
    held.unlock();
    for (auto &q : snapshot) q.wait_and_throw();
    std::this_thread::yield();
  }
  for (auto &w : workers) w.join();

  int got[threads];
  first.copy(counts, got, threads).wait();
  for (int t = 0; t < threads; ++t) CHECK_EQ(got[t], rounds);
  sycl::free(counts, first);
  passed(first);
}
