// What the SYCL and the CUDA side of the GPU benchmark share: the sizes, the clock and the inputs.
// Each prints a line of `name nanoseconds` for each measure, and fails if a result is wrong.
#pragma once
#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <vector>

constexpr size_t STREAMED = size_t(1) << 27; // Doubles in each of three arrays.
constexpr int GROUP = 256, DOT_GROUPS = 2048;
constexpr int ORDER = 4096, TILE = 16;
constexpr int BODIES = 1 << 17;
constexpr float SOFTENING = 0.01f;
constexpr int SIDE = 8192, PATCH_WIDTH = 32, PATCH_HEIGHT = 8;
constexpr size_t PINNED_BYTES = size_t(256) << 20;

struct alignas(16) Body {
  float x, y, z, mass;
};

// Prints the median time of one `start`, over batches that each end with a `wait`.
template <class Start, class Wait> void measure(const char *name, int batch, Start start, Wait wait) {
  std::vector<double> times;
  for (int round = 0; round < 10; ++round) {
    const auto before = std::chrono::steady_clock::now();
    for (int i = 0; i < batch; ++i) start();
    wait();
    const std::chrono::duration<double, std::nano> taken = std::chrono::steady_clock::now() - before;
    if (round != 0) times.push_back(taken.count() / batch);
  }
  std::sort(times.begin(), times.end());
  std::printf("%s %.0f\n", name, times[times.size() / 2]);
}

inline void require(const char *name, double got, double want) {
  if (std::fabs(got - want) <= 1e-3 * std::fabs(want)) return;
  std::fprintf(stderr, "%s gave %g, and should give %g\n", name, got, want);
  std::exit(1);
}

inline std::vector<float> some_floats(size_t count) {
  std::vector<float> values(count);
  unsigned seed = 1;
  for (float &value : values) value = ((seed = seed * 1664525u + 1013904223u) >> 8) * 0x1p-24f;
  return values;
}

// Runs the benchmarks and checks their results. `Device` provides the memory and the kernels.
template <class Device> void run_benchmarks(Device &device) {
  const auto wait = [&] { device.wait(); };
  const auto upload = [&](const auto &values) {
    auto *to = device.template allocate<typename std::decay_t<decltype(values)>::value_type>(values.size());
    device.copy(to, values.data(), values.size() * sizeof(values[0]));
    wait();
    return to;
  };
  const auto read = [&](auto *from) {
    std::decay_t<decltype(*from)> value;
    device.copy(&value, from, sizeof(value));
    wait();
    return value;
  };

  double *a = upload(std::vector<double>(STREAMED, 0.5)), *b = upload(std::vector<double>(STREAMED, 2));
  double *c = device.template allocate<double>(STREAMED), *sums = device.template allocate<double>(DOT_GROUPS);
  measure("copy", 20, [&] { device.assign(c, a); }, wait);
  require("copy", read(c + STREAMED - 1), 0.5);
  measure("triad", 20, [&] { device.triad(c, a, b, 3.0); }, wait);
  require("triad", read(c + STREAMED - 1), 6.5);
  measure("dot", 20, [&] { device.dot(sums, a, b); }, wait);
  require("dot", read(sums + DOT_GROUPS - 1), STREAMED / DOT_GROUPS);

  const auto numbers = some_floats(size_t(SIDE) * SIDE);
  float *in = upload(numbers), *out = device.template allocate<float>(numbers.size());
  constexpr int cells = ORDER * ORDER;
  measure("matrix-product", 2, [&] { device.multiply(out, in, in + cells); }, wait);
  double corner = 0;
  for (int k = 0; k < ORDER; ++k) corner += numbers[cells - ORDER + k] * numbers[cells + k * ORDER + ORDER - 1];
  require("matrix-product", read(out + cells - 1), corner);

  measure("n-body", 2, [&] { device.attract((Body *)out, (Body *)in); }, wait);
  double pull = 0;
  for (int other = 0; other < BODIES; ++other) {
    const float *at = &numbers[4 * other];
    const double x = at[0] - numbers[0], y = at[1] - numbers[1], z = at[2] - numbers[2];
    pull += x * at[3] * std::pow(x * x + y * y + z * z + SOFTENING, -1.5);
  }
  require("n-body", read(out), pull);

  measure("stencil", 50, [&] { device.relax(out, in); }, wait);
  const float *middle = &numbers[77 * SIDE + 99];
  require("stencil", read(out + 77 * SIDE + 99),
          0.2 * (middle[0] + middle[-1] + middle[1] + middle[-SIDE] + middle[SIDE]));

  char *pinned = device.allocate_pinned(PINNED_BYTES);
  measure("pinned-download", 3, [&] { device.copy(pinned, b, PINNED_BYTES); }, wait);
  measure("pinned-upload", 3, [&] { device.copy(c, pinned, PINNED_BYTES); }, wait);
  require("the pinned copies", read(c + PINNED_BYTES / sizeof(double) - 1), 2);
}
