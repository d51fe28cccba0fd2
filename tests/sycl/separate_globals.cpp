// Each device and each context has its own copy of a device_global. Needs `--devices 2`.
#include "cases.hpp"

namespace ext = sycl::ext::oneapi::experimental;

ext::device_global<int, decltype(ext::properties(ext::device_image_scope))> in_image;
ext::device_global<int> in_usm;

CASE(a_device_global_differs_on_two_devices) {
  const auto devices = q.get_device().get_platform().get_devices();
  const sycl::context context{devices};
  sycl::queue queues[] = {{context, devices.at(0)}, {context, devices.at(1)}};
  for (int i : {0, 1}) {
    const int start = 10 + i;
    queues[i].copy(&start, in_image).wait();
    queues[i].copy(&start, in_usm).wait();
  }
  for (auto &queue : queues) queue.single_task([] { in_image.get() *= 2, in_usm.get() *= 3; }).wait();
  for (int i : {0, 1}) {
    int doubled = 0, tripled = 0;
    queues[i].copy(in_image, &doubled).wait();
    queues[i].copy(in_usm, &tripled).wait();
    CHECK_EQ(doubled, 2 * (10 + i));
    CHECK_EQ(tripled, 3 * (10 + i));
  }
}

ext::device_global<int[8], decltype(ext::properties(ext::device_image_scope))> table;

CASE(a_device_global_is_separate_in_each_context) {
  sycl::queue other{sycl::context{q.get_device()}, q.get_device()};
  const auto data = counting(8);
  q.copy(data.data(), table).wait();
  for (auto queue : {q, other}) queue.single_task([] { table[3] += 10; }).wait();
  int here[8], there[8];
  q.copy(table, here).wait();
  other.copy(table, there).wait();
  CHECK_EACH(here, 8, i == 3 ? 13 : i);
  CHECK_EACH(there, 8, i == 3 ? 10 : 0);
}
