// The worker of `cargo xtask bench-memory`. It runs the job that its first argument names, at the
// size that the second gives, and prints its platform and then figures, each after its name.
#include <sycl/sycl.hpp>

#include <chrono>
#include <ctime>
#include <deque>
#include <dlfcn.h>
#include <map>
#include <random>
#include <sys/resource.h>

using namespace sycl;
namespace experimental = ext::oneapi::experimental;
constexpr size_t KiB = 1 << 10, MiB = 1 << 20;

template <class Result = void> static Result control(const char *name) {
  void *driver = dlopen(getenv("ZE_ENABLE_ALT_DRIVERS"), RTLD_NOW);
  return reinterpret_cast<Result (*)()>(dlsym(driver, name))();
}

// No command completes while this exists.
struct Paused {
  Paused() { control("zepiControlPause"); }
  ~Paused() { control("zepiControlResume"); }
};

static std::chrono::nanoseconds allocator_time;
static size_t allocations;

template <class Call> static void timed(Call call) {
  const auto start = std::chrono::steady_clock::now();
  call();
  allocator_time += std::chrono::steady_clock::now() - start;
}

static char *allocate(queue &q, size_t size) {
  char *block;
  timed([&] { block = malloc_device<char>(size, q); });
  if (!block) throw std::bad_alloc{};
  return ++allocations, block;
}

static void release(queue &q, char *block) {
  timed([&] { free(block, q); });
}

static event launch(queue &q, char *to = nullptr, char *from = nullptr, event after = {}) {
  return q.single_task(after, [=] {
    if (to && from) *to = *from;
  });
}

static std::vector<queue> queues(queue &like, int count, property_list kind = property::queue::in_order{}) {
  std::vector<queue> all;
  while (count--) all.emplace_back(like.get_context(), like.get_device(), kind);
  return all;
}

// 8 layers with 16 MiB of weights each. For each token, a layer's cache is copied to a block that is
// 16 KiB larger, and the layer has a temporary of 256 KiB.
static void inference(queue &q, int tokens) {
  std::vector<char *> weights, caches;
  for (int layer = 0; layer < 8; ++layer)
    weights.push_back(allocate(q, 16 * MiB)), caches.push_back(allocate(q, 16 * KiB));
  for (int token = 2; token <= tokens; ++token)
    for (int layer = 0; layer < 8; ++layer) {
      char *temporary = allocate(q, 256 * KiB), *cache = allocate(q, token * 16 * KiB);
      launch(q, temporary, weights[layer]), launch(q, cache, caches[layer]).wait();
      release(q, temporary), release(q, std::exchange(caches[layer], cache));
    }
  for (int layer = 0; layer < 8; ++layer) release(q, weights[layer]), release(q, caches[layer]);
}

// 20,000 live blocks of 64 bytes to 16 KiB, of which a random one is replaced again and again.
static void small_blocks(queue &q, int replacements) {
  std::mt19937 random{1};
  auto size = [&] { return size_t(64 * std::exp2(random() % 8000 / 1000.0)); };
  std::vector<char *> blocks(20'000);
  for (char *&block : blocks) block = allocate(q, size());
  for (int i = 0; i < replacements; ++i) {
    char *&block = blocks[random() % blocks.size()];
    release(q, block), block = allocate(q, size());
    if (i % 100 == 0) launch(q, block, block).wait();
  }
  for (char *block : blocks) release(q, block);
}

// One queue fills blocks of 8 MiB and another reads them. Four are under way at a time.
static void pipeline(queue &q, int items) {
  queue consumer = queues(q, 1)[0];
  std::deque<std::pair<char *, event>> under_way;
  for (int i = 0; i < items || !under_way.empty(); ++i) {
    if (under_way.size() == 4 || i >= items) {
      under_way.front().second.wait();
      release(q, under_way.front().first), under_way.pop_front();
    }
    if (i >= items) continue;
    char *block = allocate(q, 8 * MiB);
    consumer.ext_oneapi_submit_barrier({q.memset(block, i, MiB)});
    under_way.emplace_back(block, launch(consumer, block, block));
  }
}

// Half of the blocks are older than the queues' work, and half are newer.
static void frees_beside_busy_queues(queue &q, int count) {
  auto busy = queues(q, count);
  std::vector<char *> older(5 * count);
  for (char *&block : older) block = allocate(q, 64);
  {
    Paused paused;
    for (queue &each : busy) launch(each);
    for (char *block : older) release(q, block), release(q, allocate(q, 64));
  }
  for (queue &each : busy) each.wait();
}

static void launches_after_released_queues(queue &q, int count) {
  Paused paused;
  for (queue &each : queues(q, count)) launch(each);
  for (int i = 0; i < 10 * count; ++i) launch(q);
}

static void chain_across_queues(queue &q, int count) {
  auto all = queues(q, count, {});
  event last;
  {
    Paused paused;
    for (queue &each : all) last = launch(each, nullptr, nullptr, last);
  }
  last.wait();
}

#if __INTEL_LLVM_COMPILER >= 20250000
static void graph_updates(queue &q, int count) {
  char *data = allocate(q, 8);
  experimental::command_graph graph{q.get_context(), q.get_device()};
  std::vector<experimental::node> nodes;
  auto fill = [&](handler &h) { h.parallel_for(range<1>{4}, [=](id<1> i) { data[i] = 1; }); };
  for (int i = 0; i < count; ++i) nodes.push_back(graph.add(fill));
  auto executable = graph.finalize(experimental::property::graph::updatable{});
  for (auto &node : nodes) node.update_range(range<1>{8}), executable.update(node);
  q.ext_oneapi_graph(executable).wait();
  release(q, data);
}
#endif

static void buffer_between_devices(queue &q, int moves) {
  const auto devices = q.get_device().get_platform().get_devices();
  const context both{devices};
  queue turns[] = {{both, devices.at(0)}, {both, devices.at(1)}};
  buffer<int> data{range{256 * KiB}};
  auto add_one = [&](handler &h) { h.single_task([at = accessor{data, h}] { ++at[0]; }); };
  Paused paused;
  for (int i = 0; i < moves; ++i) turns[i % 2].submit(add_one);
}

static double peak_resident_bytes() {
  rusage usage;
  getrusage(RUSAGE_SELF, &usage);
  return usage.ru_maxrss * 1024.0;
}

int main(int, char **arguments) {
  const std::map<std::string, void (*)(queue &, int)> jobs = {
      {"inference", inference},
      {"small-blocks", small_blocks},
      {"pipeline", pipeline},
      {"frees-beside-busy-queues", frees_beside_busy_queues},
      {"launches-after-released-queues", launches_after_released_queues},
      {"chain-across-queues", chain_across_queues},
#if __INTEL_LLVM_COMPILER >= 20250000
      {"graph-updates", graph_updates},
#endif
      {"buffer-between-devices", buffer_between_devices},
  };
  queue q{property::queue::in_order{}};
  const auto job = jobs.at(arguments[1]);
  // This builds the kernels, and starts the threads.
  job(q, 4), q.wait();

  allocator_time = {}, allocations = 0;
  const double resident = peak_resident_bytes(), start = clock();
  job(q, std::stoi(arguments[2])), q.wait();
  const double seconds = (clock() - start) / CLOCKS_PER_SEC;
  std::cout << q.get_device().get_platform().get_info<info::platform::name>() << "\nprocessor " << seconds
            << "\nhost " << peak_resident_bytes() - resident << "\ndevice "
            << control<uint64_t>("zepiControlPeakMemory") << "\nallocation "
            << double(allocator_time.count()) / std::max<size_t>(allocations, 1) << std::endl;
}
