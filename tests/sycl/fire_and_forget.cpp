// A function launches a softmax and returns at once: its buffer and its queue die before the work ends.
#include "check.hpp"

#include <cmath>

constexpr int rows = 3, columns = 1000;

sycl::event softmax(const sycl::queue &like, float *data, unsigned seed) {
  sycl::queue q{like.get_context(), like.get_device()};
  sycl::buffer<float> sums{sycl::range<1>{rows}};
  q.submit([&](sycl::handler &h) {
    sycl::accessor sum{sums, h, sycl::write_only, sycl::no_init};
    h.parallel_for(sycl::range<1>{rows}, [=](sycl::id<1> r) {
      float total = dawdle(seed, 2'000'000);
      for (int c = 0; c < columns; ++c) total += sycl::exp(data[r[0] * columns + c]);
      sum[r] = total;
    });
  });
  return q.submit([&](sycl::handler &h) {
    sycl::accessor sum{sums, h, sycl::read_only};
    h.parallel_for(sycl::range<1>{rows * columns},
                   [=](sycl::id<1> i) { data[i] = sycl::exp(data[i]) / sum[i[0] / columns]; });
  });
}

int main() {
  sycl::queue q;
  const int calls = 20, size = rows * columns;
  float *data = sycl::malloc_shared<float>(calls * size, q);
  for (int i = 0; i < calls * size; ++i) data[i] = (i % 17) / 8.0f;
  std::vector<sycl::event> pending;
  for (int i = 0; i < calls; ++i) pending.push_back(softmax(q, data + i * size, 2 * i));
  sycl::event::wait_and_throw(pending);
  for (int r = 0; r < calls * rows; ++r) {
    double total = 0;
    for (int c = 0; c < columns; ++c) total += data[r * columns + c];
    CHECK_EQ(std::round(total * 1000), 1000);
  }
  sycl::free(data, q);
  passed(q);
}
