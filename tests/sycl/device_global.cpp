// Host copies to and from both kinds of device_global: zero before first use, and at an offset.
#include "check.hpp"

namespace ext = sycl::ext::oneapi::experimental;
ext::device_global<int[4], decltype(ext::properties(ext::device_image_scope))> in_image;
ext::device_global<int[4]> in_usm;

int main() {
  sycl::queue q;
  int a[4] = {9, 9, 9, 9}, b[4] = {9, 9, 9, 9};
  q.copy(in_image, a).wait();
  q.copy(in_usm, b).wait();
  for (int i = 0; i < 4; ++i) CHECK_EQ(a[i] + b[i], 0);

  const int pair[2] = {5, 6};
  auto wrote_image = q.memcpy(in_image, pair, sizeof pair, sizeof(int));
  auto wrote_usm = q.memcpy(in_usm, pair, sizeof pair, 2 * sizeof(int));
  auto ran = q.single_task({wrote_image, wrote_usm}, [] {
    in_image[0] = in_image[1] * in_usm[3];
    in_usm[0] = in_image[2] + in_usm[2];
  });
  q.memcpy(a, in_image, sizeof a, 0, ran).wait();
  q.memcpy(b, in_usm, sizeof b, 0, ran).wait();
  const int want_a[4] = {30, 5, 6, 0}, want_b[4] = {11, 0, 5, 6};
  for (int i = 0; i < 4; ++i) {
    CHECK_EQ(a[i], want_a[i]);
    CHECK_EQ(b[i], want_b[i]);
  }
  passed(q);
}
