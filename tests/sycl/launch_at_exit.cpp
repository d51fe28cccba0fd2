// The destructor of a global builds and launches a kernel. The global is constructed before any
// runtime is loaded, and so is destroyed after their exit handlers would have run.
#include "check.hpp"

#include <optional>

static struct Global {
  std::optional<sycl::queue> q;
  int *value;

  ~Global() {
    q->single_task([value = value] { *value *= 7; }).wait();
    CHECK_EQ(*value, 42);
    sycl::free(value, *q);
    passed(*q);
  }
} global;

int main() {
  sycl::queue &q = global.q.emplace();
  int *value = global.value = sycl::malloc_shared<int>(1, q);
  q.single_task([=] { *value = 6; }).wait();
}
