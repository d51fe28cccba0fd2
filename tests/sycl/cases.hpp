// Many named cases in one program, which saves compile time. With no arguments it runs them all;
// otherwise those named. Each name is printed as its case starts.
#pragma once
#include "check.hpp"

#include <algorithm>
#include <chrono>
#include <future>
#include <numeric>
#include <string>
#include <thread>
#include <vector>

#define CHECK(condition) CHECK_EQ(bool(condition), true)

// Checks `values[i] == want` for each `i` below `count`; `want` may use `i`.
#define CHECK_EACH(values, count, want) \
  for (int i = 0; i < int(count); ++i) CHECK_EQ((values)[i], want)

#define CHECK_THROWS(...)               \
  do {                                  \
    bool threw = false;                 \
    try {                               \
      __VA_ARGS__;                      \
    } catch (const sycl::exception &) { \
      threw = true;                     \
    }                                   \
    CHECK(threw);                       \
  } while (0)

// The body gets `q`, a new out-of-order queue on the default device.
#define CASE(name)                                                           \
  static void name(sycl::queue &);                                           \
  [[maybe_unused]] static const bool name##_listed = list_case(#name, name); \
  static void name([[maybe_unused]] sycl::queue &q)

struct Case {
  std::string name;
  void (*body)(sycl::queue &);
};
inline std::vector<Case> all_cases;

inline bool list_case(const char *name, void (*body)(sycl::queue &)) {
  all_cases.push_back({name, body});
  return true;
}

// Another queue of the same context and device.
template <class... Properties> sycl::queue sibling(const sycl::queue &q, Properties... properties) {
  return {q.get_context(), q.get_device(), sycl::property_list{properties...}};
}

// Zeroed USM that is freed with its scope. Kernels capture `p`.
template <class T = int> struct Usm {
  sycl::queue q;
  size_t count;
  T *p;

  Usm(const sycl::queue &queue, size_t count, sycl::usm::alloc kind = sycl::usm::alloc::shared)
      : q(queue), count(count), p(sycl::malloc<T>(count, q, kind)) {
    CHECK(p);
    q.memset(p, 0, count * sizeof(T)).wait();
  }
  Usm(const Usm &) = delete;
  ~Usm() { sycl::free(p, q); }

  T &operator[](size_t i) { return p[i]; }

  // The contents, after all work of the queue.
  std::vector<T> read() {
    std::vector<T> values(count);
    q.wait_and_throw();
    q.copy(p, values.data(), count).wait();
    return values;
  }
};

// 0, 1, 2 and so on.
inline std::vector<int> counting(size_t count) {
  std::vector<int> values(count);
  std::iota(values.begin(), values.end(), 0);
  return values;
}

inline bool is_complete(const sycl::event &event) {
  return event.get_info<sycl::info::event::command_execution_status>() ==
         sycl::info::event_command_status::complete;
}

// Whether the condition comes true in a time that only a hang would exceed.
template <class Condition> bool eventually(Condition condition) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(30);
  while (!condition()) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  return true;
}

int main(int count, char **arguments) try {
  std::setvbuf(stdout, nullptr, _IOLBF, 0);
  std::vector<Case> chosen = count > 1 ? std::vector<Case>{} : all_cases;
  for (int i = 1; i < count; ++i) {
    auto is_named = [&](const Case &one) { return one.name == arguments[i]; };
    auto found = std::find_if(all_cases.begin(), all_cases.end(), is_named);
    if (found == all_cases.end()) {
      std::printf("there is no case %s\n", arguments[i]);
      return 2;
    }
    chosen.push_back(*found);
  }
  for (const Case &one : chosen) {
    std::printf("case %s\n", one.name.c_str());
    sycl::queue q;
    one.body(q);
    q.wait_and_throw();
  }
  passed(sycl::queue{});
} catch (const sycl::exception &error) {
  std::printf("exception: %s\n", error.what());
  return 1;
}
