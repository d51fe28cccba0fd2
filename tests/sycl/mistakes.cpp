// Each case makes one mistake, which `zepi run --check` must name.
#include "cases.hpp"

static void store(sycl::queue &q, int *values, size_t count) {
  q.parallel_for<class Store>(count, [=](sycl::id<1> i) { values[i] = i[0]; }).wait();
}

CASE(a_kernel_uses_freed_memory) {
  int *values = sycl::malloc_device<int>(1000, q);
  sycl::free(values, q);
  store(q, values, 1000);
}

CASE(the_host_uses_freed_memory) {
  volatile int *values = sycl::malloc_shared<int>(1000, q);
  sycl::free(const_cast<int *>(values), q);
  CHECK_EQ(values[3], 0);
}

CASE(a_kernel_runs_over) {
  Usm<> values{q, 1024};
  store(q, values.p, 1025);
}

// The access stays short of the guard page.
CASE(a_kernel_runs_just_over) {
  Usm<> values{q, 5};
  store(q, values.p, 6);
}

CASE(a_kernel_writes_far_away) { store(q, reinterpret_cast<int *>(0x1000), 1); }

CASE(a_kernel_leaves_its_private_memory) {
  q.single_task<class Stray>([far = -(ptrdiff_t{1} << 42)] {
    volatile int own[4] = {};
    own[far] = 1;
  }).wait();
}

CASE(memory_is_never_freed) { store(q, sycl::malloc_device<int>(1000, q), 1000); }

CASE(a_queue_is_never_destroyed) {
  Usm<> values{q, 1};
  store(*new sycl::queue{sibling(q)}, values.p, 1);
}

CASE(a_dependency_in_one_queue_is_missing) {
  Usm<> values{q, 2};
  q.single_task([p = values.p] { p[0] = 1; });
  q.single_task([p = values.p] { p[1] = p[0]; });
  q.wait();
  CHECK_EQ(values[1], 1);
}

CASE(a_dependency_is_missing) {
  Usm<> value{q, 1};
  auto other = sibling(q);
  other.memset(value.p, 1, 1);
  q.memset(value.p, 2, 1).wait();
  other.wait();
  CHECK_EQ(value[0], 2);
}
