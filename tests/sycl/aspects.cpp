// Prints each aspect of the default device.
#define SYCL_DISABLE_IMAGE_ASPECT_WARNING
#include "check.hpp"

#pragma clang diagnostic ignored "-Wdeprecated-declarations"

int main() {
  std::setvbuf(stdout, nullptr, _IOLBF, 0);
  const sycl::queue q;
#define __SYCL_ASPECT(NAME, NUMBER) \
  if (q.get_device().has(sycl::aspect::NAME)) std::puts("aspect: " #NAME);
#include <sycl/info/aspects.def>
  passed(q);
}
