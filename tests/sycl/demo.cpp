// What `cargo xtask demo` runs: multiplies two matrices on the device and checks each element.
#include <sycl/sycl.hpp>

#include <iostream>
#include <vector>

int main() {
  constexpr size_t n = 256;
  std::vector<int> a(n * n), b(n * n), product(n * n);
  for (size_t i = 0; i < n * n; ++i) a[i] = i % 7, b[i] = i % 11;

  sycl::queue q;
  const auto device = q.get_device();
  const auto platform = device.get_platform().get_info<sycl::info::platform::name>();
  std::cout << "platform: " << platform << "\n"
            << "device: " << device.get_info<sycl::info::device::name>() << "\n";
  {
    const sycl::range<2> shape{n, n};
    sycl::buffer left{a.data(), shape}, right{b.data(), shape}, result{product.data(), shape};
    q.submit([&](sycl::handler &h) {
      sycl::accessor l{left, h, sycl::read_only}, r{right, h, sycl::read_only};
      sycl::accessor out{result, h, sycl::write_only, sycl::no_init};
      h.parallel_for(shape, [=](sycl::id<2> at) {
        int sum = 0;
        for (size_t k = 0; k < n; ++k) sum += l[at[0]][k] * r[k][at[1]];
        out[at] = sum;
      });
    });
  }

  size_t wrong = 0;
  for (size_t i = 0; i < n * n; ++i) {
    int sum = 0;
    for (size_t k = 0; k < n; ++k) sum += a[i / n * n + k] * b[k * n + i % n];
    wrong += product[i] != sum;
  }
  if (wrong) {
    std::cout << wrong << " of " << n * n << " elements are wrong\n";
    return 1;
  }
  if (platform.rfind("zepi", 0) != 0) {
    std::cout << "the product is right, but zepi's plugin did not compute it\n";
    return 1;
  }
  std::cout << "ok: all " << n * n << " elements of the matrix product are right\n";
}
