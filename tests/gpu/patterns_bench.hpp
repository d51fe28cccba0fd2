// What patterns_bench.cpp and patterns_bench.cu share. `prog` runs every measure; `prog NAME` runs one. BENCH_SMALL=1 shrinks them, for a CPU.
#pragma once
#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <vector>

static const bool is_small = std::getenv("BENCH_SMALL") != nullptr;
static const int SIDE = is_small ? 128 : 4096;          // Of the matrices.
static const int ROWS = is_small ? 64 : 1 << 19;        // Of the softmax, which has 64 columns.
static const int ITEMS = is_small ? 1 << 12 : 1 << 24;  // Of the other kernels.
constexpr int CHAIN = 100, HALF_STEPS = 256, TAPS = 256;

struct Table { float v[TAPS]; };

static const char *chosen;
static int failures;
static bool wanted(const char *name) { return !chosen || !std::strcmp(chosen, name); }

// The median of seven runs, after one that warms up. `run` waits for its work.
constexpr int RUNS = 8;
template <class F> double timed(F run) {
  std::vector<double> times;
  for (int i = 0; i < RUNS; ++i) {
    const auto start = std::chrono::steady_clock::now();
    run();
    if (i) times.push_back(std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start).count());
  }
  std::sort(times.begin(), times.end());
  return times[times.size() / 2];
}

static void report(const char *name, double microseconds, bool is_right) {
  std::printf("%s %.1f%s\n", name, microseconds, is_right ? "" : " WRONG");
  std::fflush(stdout);
  failures += !is_right;
}

static uint32_t mixed(uint32_t x) {
  x = (x ^ x >> 15) * 0x2c1b3c6du;
  x = (x ^ x >> 12) * 0x297a2d39u;
  return x ^ x >> 15;
}
// Whole numbers from -2 to 2.
static std::vector<float> small_numbers(size_t count, uint32_t seed) {
  std::vector<float> all(count);
  for (size_t i = 0; i < count; ++i) all[i] = float(int(mixed(uint32_t(i) + seed) % 5) - 2);
  return all;
}
static std::vector<uint32_t> random_words(size_t count) {
  std::vector<uint32_t> all(count);
  for (size_t i = 0; i < count; ++i) all[i] = mixed(uint32_t(i));
  return all;
}
static Table make_table() {
  Table table;
  for (int i = 0; i < TAPS; ++i) table.v[i] = float(i);
  return table;
}

static bool product_is_right(const std::vector<float> &a, const std::vector<float> &b, const std::vector<float> &c) {
  for (uint32_t probe = 0; probe < 300; ++probe) {
    const size_t row = mixed(probe) % SIDE, column = mixed(probe + 999) % SIDE;
    float sum = 0;
    for (size_t k = 0; k < size_t(SIDE); ++k) sum += a[row * SIDE + k] * b[k * SIDE + column];
    if (sum != c[row * SIDE + column]) return false;
  }
  return true;
}
static bool softmax_is_right(const std::vector<float> &in, const std::vector<float> &out) {
  for (size_t row = 0; row < size_t(ROWS); row += 61) {
    double sum = 0;
    for (int k = 0; k < 64; ++k) sum += std::exp(double(in[row * 64 + k]));
    for (int k = 0; k < 64; ++k)
      if (!(std::abs(out[row * 64 + k] - std::exp(double(in[row * 64 + k])) / sum) < 1e-5)) return false;
  }
  return true;
}
static bool histogram_is_right(const std::vector<uint32_t> &words, const std::vector<uint32_t> &bins) {
  std::vector<uint32_t> want(256);
  for (uint32_t word : words)
    for (int shift = 0; shift < 32; shift += 8) want[word >> shift & 255] += RUNS;
  return want == bins;
}
template <class T, class F> bool each_is(const std::vector<T> &got, F want) {
  for (size_t i = 0; i < got.size(); ++i)
    if (got[i] != want(i)) return false;
  return true;
}
