// The time from the first launch of a burst to its last result, with batching and without.
//
// The program starts itself five times for each value of ZEPI_BATCH, and has each pair time the same burst
// in turn. A kernel takes a microsecond for each of its work-groups: on the null driver through
// ZEPI_CLOCK_MODEL, and on a GPU because the first work-item loops for that long.
#include "../sycl/check.hpp"

#include <algorithm>
#include <chrono>
#include <fcntl.h>
#include <string>
#include <unistd.h>
#include <vector>

using Clock = std::chrono::steady_clock;

struct Worker {
  sycl::queue in_order{sycl::property::queue::in_order{}};
  sycl::queue out_of_order{in_order.get_context(), in_order.get_device()};
  int *out = sycl::malloc_device<int>(1, in_order);

  double seconds(sycl::queue &q, int launches, size_t groups, int rounds) {
    const auto start = Clock::now();
    for (int i = 0; i < launches; ++i)
      q.parallel_for(sycl::nd_range<1>{groups, 1}, [out = out, rounds](sycl::nd_item<1> item) {
        if (item.get_global_id(0) == 0 && dawdle(2 * rounds, rounds)) *out = 1;
      });
    q.wait();
    return std::chrono::duration<double>(Clock::now() - start).count();
  }

  // Answers each request on stdin with the median time of some bursts.
  void serve() {
    const std::string platform = in_order.get_device().get_platform().get_info<sycl::info::platform::name>();
    if (platform.find("zepi") != 0) throw std::runtime_error{"it ran on " + platform};
    int is_in_order, launches, groups, rounds, repeats;
    while (std::scanf("%d %d %d %d %d", &is_in_order, &launches, &groups, &rounds, &repeats) == 5) {
      std::vector<double> times(repeats);
      for (double &time : times) time = seconds(is_in_order ? in_order : out_of_order, launches, groups, rounds);
      std::sort(times.begin(), times.end());
      std::printf("%g\n", times[repeats / 2]);
      std::fflush(stdout);
    }
  }
};

struct Child {
  FILE *requests, *replies;

  Child(const char *program, const char *batching) {
    int down[2], up[2];
    if (pipe2(down, O_CLOEXEC) || pipe2(up, O_CLOEXEC)) throw std::runtime_error{"no pipe"};
    if (fork() == 0) {
      dup2(down[0], 0), dup2(up[1], 1);
      setenv("ZEPI_BATCH", batching, 1);
      execl(program, program, "worker", nullptr);
      _exit(1);
    }
    close(down[0]), close(up[1]);
    requests = fdopen(down[1], "w"), replies = fdopen(up[0], "r");
  }

  double seconds(bool is_in_order, int launches, int groups, int rounds, int repeats) {
    double time;
    std::fprintf(requests, "%d %d %d %d %d\n", is_in_order, launches, groups, rounds, repeats);
    std::fflush(requests);
    if (std::fscanf(replies, "%lg", &time) != 1) throw std::runtime_error{"a worker has ended"};
    return time;
  }
};

// The median ratio of adjacent samples. A burst of a second needs few, since the device sets its time.
double ratio(std::vector<Child> &children, bool is_in_order, int launches, int microseconds, int rounds) {
  const double expected = launches * (microseconds + 3e0) + 20;
  const int repeats = std::clamp<int>(2000 / expected, 1, 31);
  std::vector<double> ratios(std::clamp<int>(3e5 / expected, 1, 45));
  for (size_t i = 0; i < ratios.size(); ++i) {
    double times[2];
    for (size_t which : {i % 2, 1 - i % 2})
      times[which] = children[(2 * i + which) % children.size()].seconds(is_in_order, launches, microseconds, rounds, repeats);
    ratios[i] = times[0] / times[1];
  }
  std::sort(ratios.begin(), ratios.end());
  return ratios[ratios.size() / 2];
}

int main(int count, char **arguments) try {
  if (count > 1 && arguments[1] == std::string{"worker"}) return Worker{}.serve(), 0;
  // An argument replaces "on". With "off", the table shows the noise of the method.
  std::vector<Child> children;
  for (int pair = 0; pair < 5; ++pair)
    for (const char *mode : {count > 1 ? arguments[1] : "on", "off"}) children.emplace_back(arguments[0], mode);
  for (Child &child : children)
    for (bool is_in_order : {true, false}) child.seconds(is_in_order, 1000, 3, 0, 3);
  const int many_rounds = 1'000'000;
  const double rounds_per_microsecond = many_rounds / (1e6 * children[1].seconds(true, 1, 1, many_rounds, 3));
  const int bursts[] = {1, 10, 33, 40, 100, 300, 520, 1000, 10'000};
  double worst = 0;
  for (bool is_in_order : {true, false}) {
    std::printf("%-14s", is_in_order ? "In order" : "Out of order");
    for (int launches : bursts) std::printf("%7d", launches);
    for (int microseconds : {1, 2, 3, 10, 100, 1000}) {
      std::printf("\n%6d µs     ", microseconds);
      for (int launches : bursts) {
        const double times = ratio(children, is_in_order, launches, microseconds, microseconds * rounds_per_microsecond);
        std::printf("%7.3f", times), std::fflush(stdout);
        worst = std::max(worst, times);
      }
    }
    std::puts("\n");
  }
  std::printf("A cell is the time with batching divided by the time without. The worst is %.3f.\n", worst);
} catch (const std::exception &error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
