// The twin of patterns_bench.cu.
#include <sycl/sycl.hpp>

#include "patterns_bench.hpp"

namespace ext = sycl::ext::oneapi::experimental;
using sycl::nd_item;
using sycl::nd_range;

template <class T> T *upload(sycl::queue &q, const std::vector<T> &values) {
  T *p = sycl::malloc_device<T>(values.size(), q);
  q.copy(values.data(), p, values.size()).wait();
  return p;
}
template <class T> std::vector<T> download(sycl::queue &q, const T *p, size_t count) {
  std::vector<T> values(count);
  q.copy(p, values.data(), count).wait();
  return values;
}

// A group of 256 makes a tile of 128 by 128, and each item 8 by 8 of it.
static inline __attribute__((always_inline)) void multiply(nd_item<2> it, const float *a, const float *b, float *c, int n) {
  auto &as = *sycl::ext::oneapi::group_local_memory_for_overwrite<float[8][128]>(it.get_group());
  auto &bs = *sycl::ext::oneapi::group_local_memory_for_overwrite<float[8][128]>(it.get_group());
  const int tx = it.get_local_id(1), ty = it.get_local_id(0), t = ty * 16 + tx;
  const int row = it.get_group(0) * 128, column = it.get_group(1) * 128;
  float sums[8][8] = {};
  for (int base = 0; base < n; base += 8) {
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      as[t % 2 * 4 + i][t / 2] = a[(row + t / 2) * n + base + t % 2 * 4 + i];
      bs[i * 2 + t / 128][t % 128] = b[(base + i * 2 + t / 128) * n + column + t % 128];
    }
    sycl::group_barrier(it.get_group());
#pragma unroll
    for (int k = 0; k < 8; ++k) {
      float x[8], y[8];
#pragma unroll
      for (int i = 0; i < 8; ++i) x[i] = as[k][ty * 8 + i], y[i] = bs[k][tx + 16 * i];
#pragma unroll
      for (int i = 0; i < 8; ++i)
#pragma unroll
        for (int j = 0; j < 8; ++j) sums[i][j] += x[i] * y[j];
    }
    sycl::group_barrier(it.get_group());
  }
#pragma unroll
  for (int i = 0; i < 8; ++i)
#pragma unroll
    for (int j = 0; j < 8; ++j) c[(row + ty * 8 + i) * n + column + tx + 16 * j] = sums[i][j];
}

class Sgemm;
class SgemmRequired;
class Softmax;
class SoftmaxShuffles;
class Half2;
class Float4;
class Histogram;
class ArgumentTable;
class Pown;

static void bump(sycl::handler &h, int *p) {
  h.parallel_for(nd_range<1>{1024, 256}, [=](nd_item<1> it) { p[it.get_global_id(0)] += 1; });
}

template <class F> void chain(sycl::queue &q, const char *name, F prepare) {
  if (!wanted(name)) return;
  int *p = upload(q, std::vector<int>(1024));
  const double time = timed(prepare(p));
  report(name, time, each_is(download(q, p, 1024), [](size_t) { return RUNS * CHAIN; }));
}

template <class Name, class Sum, class Top> void softmax(sycl::queue &q, const char *name, Sum sum_of, Top top_of) {
  if (!wanted(name)) return;
  const auto values = small_numbers(size_t(ROWS) * 64, 1);
  float *in = upload(q, values), *out = upload(q, values);
  const double time = timed([&] {
    q.parallel_for<Name>(nd_range<1>{size_t(ROWS) * 32, 256}, [=](nd_item<1> it) [[sycl::reqd_sub_group_size(32)]] {
       const int i = it.get_global_id(0), at = i / 32 * 64 + i % 32;
       float x = in[at], y = in[at + 32];
       const float top = top_of(it.get_sub_group(), sycl::fmax(x, y));
       x = sycl::exp(x - top), y = sycl::exp(y - top);
       const float scale = 1.0f / sum_of(it.get_sub_group(), x + y);
       out[at] = x * scale, out[at + 32] = y * scale;
     }).wait();
  });
  report(name, time, softmax_is_right(values, download(q, out, values.size())));
}

int main(int count, char **words) {
  chosen = count > 1 ? words[1] : nullptr;
  sycl::queue q{sycl::property::queue::in_order{}};
  sycl::queue other{q.get_context(), q.get_device(), sycl::property::queue::in_order{}}, loose{q.get_context(), q.get_device()};
  if (q.get_device().get_info<sycl::info::device::name>().rfind("zepi", 0) != 0) return std::puts("zepi does not run this"), 1;
  const nd_range<1> all{size_t(ITEMS), 256};

  for (const char *name : {"sgemm_8x8", "sgemm_8x8_required_size"}) {
    if (!wanted(name)) continue;
    const int n = SIDE;
    const auto left = small_numbers(n * n, 1), right = small_numbers(n * n, 77);
    float *a = upload(q, left), *b = upload(q, right), *c = upload(q, left);
    const nd_range<2> range{sycl::range<2>(n / 8, n / 8), {16, 16}};
    const double time = timed([&] {
      if (!name[9]) q.parallel_for<Sgemm>(range, [=](nd_item<2> it) { multiply(it, a, b, c, n); });
      else q.parallel_for<SgemmRequired>(range, [=](nd_item<2> it) [[sycl::reqd_work_group_size(16, 16)]] { multiply(it, a, b, c, n); });
      q.wait();
    });
    report(name, time, product_is_right(left, right, download(q, c, n * n)));
  }

  chain(q, "chain_one_queue", [&](int *p) {
    return [&, p] {
      for (int i = 0; i < CHAIN; ++i) q.submit([&](sycl::handler &h) { bump(h, p); });
      q.wait();
    };
  });
  const auto by_events = [](sycl::queue &even, sycl::queue &odd) {
    return [&](int *p) {
      return [&, p] {
        sycl::event last;
        for (int i = 0; i < CHAIN; ++i) last = (i % 2 ? odd : even).submit([&](sycl::handler &h) { h.depends_on(last), bump(h, p); });
        last.wait();
      };
    };
  };
  chain(q, "chain_two_queues", by_events(q, other));
  chain(q, "chain_out_of_order", by_events(loose, loose));
  if (q.get_device().has(sycl::aspect::ext_oneapi_limited_graph))
    chain(q, "graph_replay", [&](int *p) {
      ext::command_graph graph{q.get_context(), q.get_device()};
      graph.begin_recording(q);
      for (int i = 0; i < CHAIN; ++i) q.submit([&](sycl::handler &h) { bump(h, p); });
      graph.end_recording();
      return [&, runnable = graph.finalize()]() mutable { q.ext_oneapi_graph(runnable).wait(); };
    });

  softmax<Softmax>(
      q, "softmax_reduce", [](sycl::sub_group g, float x) { return sycl::reduce_over_group(g, x, sycl::plus<>{}); },
      [](sycl::sub_group g, float x) { return sycl::reduce_over_group(g, x, sycl::maximum<>{}); });
  softmax<SoftmaxShuffles>(
      q, "softmax_shift_left",
      [](sycl::sub_group g, float x) {
#pragma unroll
        for (int by = 16; by; by /= 2) x += sycl::shift_group_left(g, x, by);
        return sycl::group_broadcast(g, x);
      },
      [](sycl::sub_group g, float x) {
#pragma unroll
        for (int by = 16; by; by /= 2) x = sycl::fmax(x, sycl::shift_group_left(g, x, by));
        return sycl::group_broadcast(g, x);
      });

  if (wanted("half2_arithmetic")) {
    // 0x3C00 is 1, and x = x * 1 + 1 from 0 stays exact.
    uint32_t *bits = upload(q, std::vector<uint32_t>(ITEMS, 0x3C003C00)), *out = upload(q, std::vector<uint32_t>(ITEMS));
    const double time = timed([&] {
      q.parallel_for<Half2>(all, [in = (const sycl::half2 *)bits, to = (sycl::half2 *)out](nd_item<1> it) {
         const sycl::half2 one = in[it.get_global_id(0)];
         sycl::half2 x = one;
#pragma unroll 16
         for (int k = 1; k < HALF_STEPS; ++k) x = x * one + one;
         to[it.get_global_id(0)] = x;
       }).wait();
    });
    report("half2_arithmetic", time, each_is(download(q, out, ITEMS), [](size_t) { return 0x5C005C00u; }));
  }

  if (wanted("float4_scale")) {
    const auto values = small_numbers(size_t(ITEMS) * 4, 3);
    float *in = upload(q, values), *out = upload(q, values);
    const double time = timed([&] {
      q.parallel_for<Float4>(all, [=](nd_item<1> it) {
         sycl::float4 x;
         x.load(it.get_global_id(0), sycl::address_space_cast<sycl::access::address_space::global_space, sycl::access::decorated::no>((const float *)in));
         ((sycl::float4 *)out)[it.get_global_id(0)] = x * 2.0f;
       }).wait();
    });
    report("float4_scale", time, each_is(download(q, out, values.size()), [&](size_t i) { return 2 * values[i]; }));
  }

  if (wanted("histogram")) {
    const auto values = random_words(ITEMS);
    uint32_t *in = upload(q, values), *bins = upload(q, std::vector<uint32_t>(256));
    const double time = timed([&] {
      q.submit([&](sycl::handler &h) {
         sycl::local_accessor<uint32_t> near{256, h};
         h.parallel_for<Histogram>(nd_range<1>{size_t(ITEMS) / 16, 256}, [=, items = ITEMS](nd_item<1> it) {
           using sycl::memory_order, sycl::memory_scope;
           const int t = it.get_local_id(0);
           near[t] = 0;
           sycl::group_barrier(it.get_group());
           for (int i = it.get_global_id(0); i < items; i += items / 16)
             for (uint32_t word = in[i], shift = 0; shift < 32; shift += 8)
               sycl::atomic_ref<uint32_t, memory_order::relaxed, memory_scope::work_group>{near[word >> shift & 255]} += 1u;
           sycl::group_barrier(it.get_group());
           sycl::atomic_ref<uint32_t, memory_order::relaxed, memory_scope::device>{bins[t]} += near[t];
         });
       }).wait();
    });
    report("histogram", time, histogram_is_right(values, download(q, bins, 256)));
  }

  if (wanted("argument_table")) {
    const Table table = make_table();
    float *out = upload(q, std::vector<float>(ITEMS));
    const double time = timed([&] {
      q.parallel_for<ArgumentTable>(all, [=](nd_item<1> it) { out[it.get_global_id(0)] = table.v[it.get_group(0) % TAPS]; }).wait();
    });
    report("argument_table", time, each_is(download(q, out, ITEMS), [](size_t i) { return float(i / 256 % TAPS); }));
  }

  if (wanted("pown")) {
    const auto values = small_numbers(ITEMS, 5);
    float *in = upload(q, values), *out = upload(q, values);
    const double time = timed([&] {
      q.parallel_for<Pown>(all, [=](nd_item<1> it) {
         const float x = in[it.get_global_id(0)];
         out[it.get_global_id(0)] = sycl::rint(std::pow(x, 6.0f) - sycl::pown(x + 1.0f, 3));
       }).wait();
    });
    report("pown", time, each_is(download(q, out, ITEMS), [&](size_t i) {
      const float x = values[i];
      return x * x * x * x * x * x - (x + 1) * (x + 1) * (x + 1);
    }));
  }

  for (const char *name : {"pageable_large", "pageable_small_x100"}) {
    if (!wanted(name)) continue;
    const bool is_large = name[9] == 'l';
    const auto values = random_words(is_large ? ITEMS : 256);
    std::vector<uint32_t> back(values.size());
    uint32_t *p = upload(q, back);
    const double time = timed([&] {
      for (int i = 0; i < (is_large ? 1 : 100); ++i) q.copy(values.data(), p, values.size()), q.copy(p, back.data(), back.size()), q.wait();
    });
    report(name, time, back == values);
  }
  return failures != 0;
}
