// The benchmark's worker process for the cases that are timed from SYCL. src/bin/bench/worker has
// the same cases on the C ABIs, and describes the protocol on stdin and stdout.
#include <sycl/sycl.hpp>

#include <atomic>
#include <cerrno>
#include <chrono>
#include <cstdio>
#include <functional>
#include <sched.h>
#include <string>
#include <thread>
#include <unistd.h>
#include <vector>

// Counts this thread's calls of the C allocator, whichever library makes them.
static thread_local unsigned long allocations;

#ifndef __SYCL_DEVICE_ONLY__
extern "C" {
void *__libc_malloc(size_t), *__libc_calloc(size_t, size_t), *__libc_realloc(void *, size_t);
void *__libc_memalign(size_t, size_t);
void *malloc(size_t size) noexcept { return ++allocations, __libc_malloc(size); }
void *calloc(size_t count, size_t size) noexcept { return ++allocations, __libc_calloc(count, size); }
void *realloc(void *block, size_t size) noexcept { return ++allocations, __libc_realloc(block, size); }
void *aligned_alloc(size_t to, size_t size) noexcept { return ++allocations, __libc_memalign(to, size); }
void *memalign(size_t to, size_t size) noexcept { return aligned_alloc(to, size); }
int posix_memalign(void **block, size_t to, size_t size) noexcept {
  return (*block = aligned_alloc(to, size)) ? 0 : ENOMEM;
}
}
#endif

namespace experimental = sycl::ext::oneapi::experimental;
namespace property = sycl::property::queue;
using Clock = std::chrono::steady_clock;
// Does some operations, and says how many.
using Batch = std::function<unsigned()>;

constexpr unsigned batch_size = 1000, short_batch_size = 20;
constexpr size_t work_items = 64, copied_bytes = 64, allocated_bytes = 4096;

struct One {
  unsigned *out;
  void operator()(sycl::id<1> i) const { out[i] = 1; }
};

// Each value of `Copy` is a kernel of its own.
template <int Copy> struct Three {
  unsigned *out, step, first;
  void operator()(sycl::id<1> i) const { out[i] = first + step * i[0]; }
};

// Not an array, which would be one argument.
struct Twenty {
  unsigned *out, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s;
  void operator()(sycl::id<1> at) const {
    out[at] = a + b + c + d + e + f + g + h + i + j + k + l + m + n + o + p + q + r + s;
  }
};

template <class Kernel> sycl::event launch(sycl::queue &q, const Kernel &kernel) {
  return q.parallel_for(sycl::range<1>{work_items}, kernel);
}

unsigned *block(sycl::queue &q) { return sycl::malloc_device<unsigned>(work_items, q); }

sycl::queue in_order(const sycl::queue &like) {
  return sycl::queue{like.get_context(), like.get_device(), property::in_order{}};
}

// A batch of `step(queue, index)`, and then a wait.
template <class Step> Batch repeat(sycl::queue q, Step step, unsigned count = batch_size) {
  return [=]() mutable {
    for (unsigned i = 0; i < count; ++i) step(q, i);
    q.wait();
    return count;
  };
}

template <int Copy = 0> Batch launches(sycl::queue q) {
  return repeat(q, [out = block(q)](auto &q, unsigned i) { launch(q, Three<Copy>{out, 1, i}); });
}

Batch eventless(sycl::queue q) {
#if __LIBSYCL_MAJOR_VERSION < 8
  return launches(sycl::queue{q.get_context(), q.get_device(),
                              {property::in_order{}, sycl::ext::oneapi::property::queue::discard_events{}}});
#else
  return repeat(q, [out = block(q)](auto &q, unsigned i) {
    experimental::parallel_for(q, sycl::range<1>{work_items}, Three<0>{out, 1, i});
  });
#endif
}

// The same kernel as `Three`, with an accessor in place of the pointer.
Batch buffer_launches(sycl::queue q) {
  return repeat(q, [buffer = sycl::buffer<unsigned>{work_items}](auto &q, unsigned first) mutable {
    q.submit([&](sycl::handler &h) {
      const sycl::accessor out{buffer, h, sycl::read_write};
      h.parallel_for(sycl::range<1>{work_items},
                     [out, step = 1u, first](sycl::id<1> i) { out[i] = first + step * i[0]; });
    });
  });
}

Batch wait_each(sycl::queue q, unsigned count) {
  return repeat(q, [out = block(q)](auto &q, unsigned i) { launch(q, Three<0>{out, 1, i}).wait(); }, count);
}

Batch twenty(sycl::queue q, bool all_change) {
  return repeat(q, [out = block(q), all_change](auto &q, unsigned i) {
    const unsigned x = all_change ? i : 1;
    launch(q, Twenty{out, x, x, x, x, x, x, x, x, x, x, x, x, x, x, x, x, x, x, i});
  });
}

// Out of order, since libsycl 2024.2 drops a kernel's dependencies on an in-order queue.
Batch across_queues(sycl::queue like) {
  const auto another = [&] { return sycl::queue{like.get_context(), like.get_device()}; };
  return [queues = std::array{another(), another()}, out = block(like)]() mutable {
    sycl::event last = launch(queues[0], Three<0>{out, 1, 0});
    for (unsigned i = 1; i < batch_size; ++i)
      last = queues[i % 2].parallel_for(sycl::range<1>{work_items}, last, Three<0>{out, 1, i});
    for (auto &q : queues) q.wait();
    return batch_size;
  };
}

Batch copies(sycl::queue q, const void *from) {
  return repeat(q, [to = block(q), from](auto &q, unsigned) { q.memcpy(to, from, copied_bytes); });
}

Batch allocate_and_free(sycl::queue q, sycl::usm::alloc kind) {
  launch(q, Three<0>{block(q), 1, 0});
  q.wait();
  return repeat(q, [kind](auto &q, unsigned) {
    void *memory = sycl::malloc(allocated_bytes, q, kind);
    if (!memory) throw std::bad_alloc{};
    sycl::free(memory, q);
  });
}

Batch new_queues(sycl::queue like) {
  const auto step = [out = block(like)](auto &like, unsigned i) {
    sycl::queue q = in_order(like);
    launch(q, Three<0>{out, 1, i});
    q.wait();
  };
  return repeat(like, step, short_batch_size);
}

Batch replays(sycl::queue q) {
  unsigned *out = block(q);
  experimental::command_graph graph{q.get_context(), q.get_device()};
  graph.begin_recording(q);
  for (unsigned i = 0; i < 100; ++i) launch(q, Three<0>{out, 1, i});
  graph.end_recording();
  const auto step = [ready = graph.finalize()](auto &q, unsigned) {
    q.ext_oneapi_graph(ready);
    q.wait();
  };
  return repeat(q, step, short_batch_size);
}

Batch triad(sycl::queue q) {
  constexpr size_t count = (64 << 20) / sizeof(double);
  double *a = sycl::malloc_device<double>(count, q), *b = sycl::malloc_device<double>(count, q),
         *c = sycl::malloc_device<double>(count, q);
  q.parallel_for(sycl::range<1>{count}, [=](sycl::id<1> i) { a[i] = 0, b[i] = i[0], c[i] = 1; });
  const auto step = [=](sycl::queue &q, unsigned) {
    q.parallel_for(sycl::range<1>{count}, [=](sycl::id<1> i) { a[i] = b[i] + 3 * c[i]; });
  };
  step(q, 0);
  double last = 0;
  q.copy(a + count - 1, &last, 1).wait();
  if (last != count + 2) throw std::runtime_error{"the triad's result is wrong"};
  return repeat(q, step, 2);
}

// Sets a case up, and gives a batch for each of its threads.
std::vector<Batch> prepare(sycl::queue q, const std::string &name) {
  using sycl::usm::alloc;
  const sycl::context context = q.get_context();
  const sycl::device device = q.get_device();
  if (name == "in-order" || name == "threads-two-queues@baseline") return {launches(q)};
  if (name == "buffer") return {buffer_launches(q)};
  if (name == "out-of-order") return {launches(sycl::queue{context, device})};
  if (name == "no-event") return {eventless(q)};
  if (name == "profiled")
    return {launches(sycl::queue{context, device, {property::in_order{}, property::enable_profiling{}}})};
  if (name == "wait-each") return {wait_each(q, batch_size)};
  if (name == "round-trip") return {wait_each(q, 5 * short_batch_size)};
  if (name == "args-1")
    return {repeat(q, [out = std::array{block(q), block(q)}](auto &q, unsigned i) { launch(q, One{out[i % 2]}); })};
  if (name == "args-20") return {twenty(q, false)};
  if (name == "args-20-changing") return {twenty(q, true)};
  if (name == "across-queues") return {across_queues(q)};
  if (name == "copy-device") return {copies(q, block(q))};
  if (name == "copy-upload") return {copies(q, new char[copied_bytes]{})};
  if (name == "usm-device") return {allocate_and_free(q, alloc::device)};
  if (name == "usm-host") return {allocate_and_free(q, alloc::host)};
  if (name == "usm-shared") return {allocate_and_free(q, alloc::shared)};
  if (name == "new-queue") return {new_queues(q)};
  if (name == "threads-one-queue") return {launches<0>(q), launches<1>(q)};
  if (name == "threads-two-queues") return {launches<0>(q), launches<1>(in_order(q))};
  if (name == "graph") return {replays(q)};
  if (name == "triad") return {triad(q)};
  if (name != "first-kernel") throw std::runtime_error{"no case " + name};
  launch(q, Three<0>{block(q), 1, 0});
  q.wait();
  return {};
}

struct Span {
  Clock::time_point start, end;
  unsigned long operations, allocations;
};

// Callgrind finds this by its name.
extern "C" [[gnu::noinline]] unsigned long zepi_bench_batches(Batch &batch, unsigned long count) {
  unsigned long operations = 0;
  while (count--) operations += batch();
  return operations;
}

Span timed(Batch &batch, unsigned long count, std::atomic<size_t> &missing_threads) {
  // An untimed batch refills the CPU caches, which other workers have used since the last sample.
  batch();
  for (--missing_threads; missing_threads > 0;) {}
  const unsigned long before = allocations;
  const Clock::time_point start = Clock::now();
  const unsigned long operations = zepi_bench_batches(batch, count);
  return {start, Clock::now(), operations, allocations - before};
}

// Keeps this thread on the `nth` of the processors that it may use, if there are so many.
void pin(size_t nth) {
  cpu_set_t allowed{}, one{};
  sched_getaffinity(0, sizeof allowed, &allowed);
  for (int processor = 0; processor < CPU_SETSIZE; ++processor)
    if (CPU_ISSET(processor, &allowed) && nth-- == 0) {
      CPU_SET(processor, &one);
      sched_setaffinity(0, sizeof one, &one);
    }
}

Span sample(std::vector<Batch> &batches, unsigned long count) {
  std::atomic<size_t> missing{batches.size()};
  if (batches.size() == 1) return timed(batches[0], count, missing);
  std::array<Span, 2> spans;
  const auto run = [&](size_t nth) { pin(nth), spans[nth] = timed(batches.at(nth), count, missing); };
  for (std::thread &thread : std::array{std::thread{run, 0}, std::thread{run, 1}}) thread.join();
  const auto &[a, b] = spans;
  return {std::min(a.start, b.start), std::max(a.end, b.end), a.operations + b.operations,
          a.allocations + b.allocations};
}

long nanoseconds(Clock::duration time) { return std::chrono::nanoseconds{time}.count(); }

int main(int, char **arguments) try {
  const Clock::time_point started = Clock::now();
  sycl::queue q{property::in_order{}};
  std::vector<Batch> batches = prepare(q, arguments[1] ? arguments[1] : "");
  const long set_up = nanoseconds(Clock::now() - started);
  const std::string platform = q.get_device().get_platform().get_info<sycl::info::platform::name>();
  std::printf("ready %d %ld %s\n", getpid(), set_up, platform.c_str());
  for (unsigned long count; std::fflush(stdout) == 0 && std::scanf("%lu", &count) == 1;) {
    const Span span = sample(batches, count);
    std::printf("%ld %lu %lu\n", nanoseconds(span.end - span.start), span.operations, span.allocations);
  }
  // How each plugin fares at exit with live objects is not measured.
  _exit(0);
} catch (const std::exception &error) {
  std::fprintf(stderr, "%s\n", error.what());
  _exit(1);
}
