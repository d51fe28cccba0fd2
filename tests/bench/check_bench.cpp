// The time and memory of three jobs with ZEPI_CHECK, as ratios to those without it.
//
// The program starts itself for each sample. A sample is the median of three runs of a job, after one that
// builds its kernel. Memory is the process's proportional set size after that, which has the sanitizer's peak.
#include "../sycl/check.hpp"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <fstream>
#include <string>
#include <vector>

static double resident_mib() {
  std::ifstream file{"/proc/self/smaps_rollup"};
  std::string word;
  double kib = 0;
  while (file >> word && word != "Pss:") {}
  return file >> kib, kib / 1024;
}

// `size` is the number of elements, of multiplications, or of kernels.
static void run(sycl::queue &q, const std::string &job, size_t size, float *a, float *b, float *c) {
  if (job == "triad") q.parallel_for(size, [=](size_t i) { a[i] = b[i] + 3 * c[i]; });
  if (job == "chain")
    for (size_t link = 0; link < size; ++link) q.parallel_for(64, [=](size_t i) { a[i] += b[i]; });
  if (job == "product") {
    const size_t n = std::lround(std::cbrt(size) / 16) * 16;
    q.parallel_for(sycl::nd_range<2>{{n, n}, {16, 16}}, [=](sycl::nd_item<2> item) {
      const size_t row = item.get_global_id(0), column = item.get_global_id(1);
      float sum = 0;
      for (size_t k = 0; k < n; ++k) sum += b[row * n + k] * c[k * n + column];
      a[row * n + column] = sum;
    });
  }
  q.wait();
}

static void sample(const std::string &job, size_t size) {
  sycl::queue q{sycl::property::queue::in_order{}};
  const std::string platform = q.get_device().get_platform().get_info<sycl::info::platform::name>();
  if (platform.find("zepi") != 0) throw std::runtime_error{"it ran on " + platform};
  const size_t count = job == "triad" ? size : job == "chain" ? 64 : std::pow(std::cbrt(size) + 16, 2);
  float *arrays[3];
  for (float *&array : arrays) q.fill(array = sycl::malloc_device<float>(count, q), 1.f, count);
  std::vector<double> times;
  for (int round = 0; round < 4; ++round) {
    const auto start = std::chrono::steady_clock::now();
    run(q, job, size, arrays[0], arrays[1], arrays[2]);
    if (round) times.push_back(std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  }
  std::sort(times.begin(), times.end());
  std::printf("%g %g\n", times[1], resident_mib());
  for (float *array : arrays) sycl::free(array, q);
}

static std::array<double, 2> measure(const char *job, size_t size, bool is_checked) {
  setenv("ZEPI_CHECK", is_checked ? "1" : "0", 1);
  FILE *child = popen(("\"$ZEPI_TEST_PROGRAM\" " + std::string{job} + " " + std::to_string(size)).c_str(), "r");
  std::array<double, 2> result;
  if (std::fscanf(child, "%lg %lg", &result[0], &result[1]) != 2 || pclose(child)) throw std::runtime_error{"a job has failed"};
  return result;
}

int main(int count, char **arguments) try {
  if (count == 3) return sample(arguments[1], std::stoull(arguments[2])), 0;
  setenv("ZEPI_TEST_PROGRAM", arguments[0], 1);
  std::printf("%-8s %12s %9s %9s %7s %9s %9s %7s\n", "Job", "Size", "ms", "checked", "ratio", "MiB", "checked", "ratio");
  for (auto [job, base] : {std::pair{"triad", 10'000'000ul}, {"product", 64'000'000ul}, {"chain", 2'000ul}})
    for (size_t size : {base, 10 * base}) {
      std::vector<std::array<double, 5>> rows;
      for (int round = 0; round < 5; ++round) {
        const auto plain = measure(job, size, false), checked = measure(job, size, true);
        rows.push_back({checked[0] / plain[0], plain[0], checked[0], plain[1], checked[1]});
      }
      std::sort(rows.begin(), rows.end());
      const auto [ratio, plain, checked, memory, checked_memory] = rows[2];
      std::printf("%-8s %12zu %9.1f %9.1f %7.1f %9.0f %9.0f %7.2f\n", job, size, 1e3 * plain, 1e3 * checked, ratio, memory,
                  checked_memory, checked_memory / memory);
      std::fflush(stdout);
    }
} catch (const std::exception &error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
