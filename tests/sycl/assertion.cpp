// A kernel's `assert`. The case whose assertion fails must end the program with its message.
#define SYCL_FALLBACK_ASSERT 1
#include "cases.hpp"

#include <cassert>

static void run_below(sycl::queue &q, size_t limit) {
  Usm marks{q, 8};
  q.parallel_for(8, [=, p = marks.p](sycl::id<1> i) {
    assert(i[0] < limit && "the index is too large");
    p[i] = 1;
  });
  q.wait_and_throw();
  CHECK_EACH(marks, limit, 1);
}

CASE(holds) { run_below(q, 8); }
CASE(fails) { run_below(q, 7); }
