// The twin of patterns_bench.cpp.
#include <cuda_fp16.h>
#include <cuda_runtime.h>

#include "patterns_bench.hpp"

static void must(cudaError_t status) {
  if (status != cudaSuccess) std::printf("CUDA: %s\n", cudaGetErrorString(status)), std::exit(2);
}
static cudaStream_t q, other;
static void finish() { must(cudaGetLastError()), must(cudaStreamSynchronize(q)); }

template <class T> T *upload(const std::vector<T> &values) {
  T *p;
  must(cudaMalloc(&p, values.size() * sizeof(T)));
  must(cudaMemcpyAsync(p, values.data(), values.size() * sizeof(T), cudaMemcpyHostToDevice, q));
  finish();
  return p;
}
template <class T> std::vector<T> download(const T *p, size_t count) {
  std::vector<T> values(count);
  must(cudaMemcpyAsync(values.data(), p, count * sizeof(T), cudaMemcpyDeviceToHost, q));
  finish();
  return values;
}

__device__ __forceinline__ void multiply(const float *a, const float *b, float *c, int n) {
  __shared__ float as[8][128], bs[8][128];
  const int tx = threadIdx.x, ty = threadIdx.y, t = ty * 16 + tx;
  const int row = blockIdx.y * 128, column = blockIdx.x * 128;
  float sums[8][8] = {};
  for (int base = 0; base < n; base += 8) {
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      as[t % 2 * 4 + i][t / 2] = a[(row + t / 2) * n + base + t % 2 * 4 + i];
      bs[i * 2 + t / 128][t % 128] = b[(base + i * 2 + t / 128) * n + column + t % 128];
    }
    __syncthreads();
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
    __syncthreads();
  }
#pragma unroll
  for (int i = 0; i < 8; ++i)
#pragma unroll
    for (int j = 0; j < 8; ++j) c[(row + ty * 8 + i) * n + column + tx + 16 * j] = sums[i][j];
}
__global__ void sgemm(const float *a, const float *b, float *c, int n) { multiply(a, b, c, n); }
__global__ void __launch_bounds__(256) sgemm_required(const float *a, const float *b, float *c, int n) { multiply(a, b, c, n); }

__global__ void bump(int *p) { p[blockIdx.x * 256 + threadIdx.x] += 1; }

template <bool SHIFTS, bool IS_SUM> __device__ float across(float x) {
#pragma unroll
  for (int by = 16; by; by /= 2) {
    const float y = SHIFTS ? __shfl_down_sync(~0u, x, by) : __shfl_xor_sync(~0u, x, by);
    x = IS_SUM ? x + y : fmaxf(x, y);
  }
  return SHIFTS ? __shfl_sync(~0u, x, 0) : x;
}
template <bool SHIFTS> __global__ void softmax(const float *in, float *out) {
  const int i = blockIdx.x * 256 + threadIdx.x, at = i / 32 * 64 + i % 32;
  float x = in[at], y = in[at + 32];
  const float top = across<SHIFTS, false>(fmaxf(x, y));
  x = expf(x - top), y = expf(y - top);
  const float scale = 1.0f / across<SHIFTS, true>(x + y);
  out[at] = x * scale, out[at + 32] = y * scale;
}

__global__ void half2_arithmetic(const __half2 *in, __half2 *to) {
  const int i = blockIdx.x * 256 + threadIdx.x;
  const __half2 one = in[i];
  __half2 x = one;
#pragma unroll 16
  for (int k = 1; k < HALF_STEPS; ++k) x = __hfma2(x, one, one);
  to[i] = x;
}

__global__ void float4_scale(const float4 *in, float4 *out) {
  const int i = blockIdx.x * 256 + threadIdx.x;
  const float4 x = in[i];
  out[i] = make_float4(x.x * 2, x.y * 2, x.z * 2, x.w * 2);
}

__global__ void histogram(const uint32_t *in, uint32_t *bins, int items) {
  __shared__ uint32_t own[256];
  const int t = threadIdx.x;
  own[t] = 0;
  __syncthreads();
  for (int i = blockIdx.x * 256 + t; i < items; i += items / 16)
    for (uint32_t word = in[i], shift = 0; shift < 32; shift += 8) atomicAdd(&own[word >> shift & 255], 1u);
  __syncthreads();
  atomicAdd(&bins[t], own[t]);
}

__global__ void argument_table(Table table, float *out) { out[blockIdx.x * 256 + threadIdx.x] = table.v[blockIdx.x % TAPS]; }

__global__ void powers(const float *in, float *out) {
  const int i = blockIdx.x * 256 + threadIdx.x;
  out[i] = rintf(powf(in[i], 6.0f) - powf(in[i] + 1.0f, 3.0f));
}

static void report_chain(const char *name, double time, int *p) {
  report(name, time, each_is(download(p, 1024), [](size_t) { return RUNS * CHAIN; }));
}

int main(int count, char **words) {
  chosen = count > 1 ? words[1] : nullptr;
  must(cudaStreamCreateWithFlags(&q, cudaStreamNonBlocking)), must(cudaStreamCreateWithFlags(&other, cudaStreamNonBlocking));
  const int blocks = ITEMS / 256;

  for (const char *name : {"sgemm_8x8", "sgemm_8x8_required_size"}) {
    if (!wanted(name)) continue;
    const int n = SIDE;
    const auto left = small_numbers(n * n, 1), right = small_numbers(n * n, 77);
    float *a = upload(left), *b = upload(right), *c = upload(left);
    const double time = timed([&] {
      if (!name[9]) sgemm<<<dim3(n / 128, n / 128), dim3(16, 16), 0, q>>>(a, b, c, n);
      else sgemm_required<<<dim3(n / 128, n / 128), dim3(16, 16), 0, q>>>(a, b, c, n);
      finish();
    });
    report(name, time, product_is_right(left, right, download(c, n * n)));
  }

  // CUDA has no out-of-order queue: a chain there is one stream with an event after each kernel.
  for (const char *name : {"chain_one_queue", "chain_two_queues", "chain_out_of_order"}) {
    if (!wanted(name)) continue;
    const bool has_two = !std::strcmp(name, "chain_two_queues"), has_events = std::strcmp(name, "chain_one_queue") != 0;
    int *p = upload(std::vector<int>(1024));
    cudaEvent_t last;
    must(cudaEventCreateWithFlags(&last, cudaEventDisableTiming));
    const double time = timed([&] {
      for (int i = 0; i < CHAIN; ++i) {
        const cudaStream_t stream = has_two && i % 2 ? other : q;
        if (has_two && i) must(cudaStreamWaitEvent(stream, last, 0));
        bump<<<4, 256, 0, stream>>>(p);
        if (has_events) must(cudaEventRecord(last, stream));
      }
      if (has_two) must(cudaStreamSynchronize(other));
      finish();
    });
    report_chain(name, time, p);
  }

  if (wanted("graph_replay")) {
    int *p = upload(std::vector<int>(1024));
    cudaGraph_t graph;
    cudaGraphExec_t runnable;
    must(cudaStreamBeginCapture(q, cudaStreamCaptureModeGlobal));
    for (int i = 0; i < CHAIN; ++i) bump<<<4, 256, 0, q>>>(p);
    must(cudaStreamEndCapture(q, &graph));
    must(cudaGraphInstantiateWithFlags(&runnable, graph, 0));
    const double time = timed([&] { must(cudaGraphLaunch(runnable, q)), finish(); });
    report_chain("graph_replay", time, p);
  }

  for (const char *name : {"softmax_reduce", "softmax_shift_left"}) {
    if (!wanted(name)) continue;
    const auto values = small_numbers(size_t(ROWS) * 64, 1);
    float *in = upload(values), *out = upload(values);
    const double time = timed([&] {
      if (name[8] == 's') softmax<true><<<ROWS / 8, 256, 0, q>>>(in, out);
      else softmax<false><<<ROWS / 8, 256, 0, q>>>(in, out);
      finish();
    });
    report(name, time, softmax_is_right(values, download(out, values.size())));
  }

  if (wanted("half2_arithmetic")) {
    uint32_t *bits = upload(std::vector<uint32_t>(ITEMS, 0x3C003C00)), *out = upload(std::vector<uint32_t>(ITEMS));
    const double time = timed([&] {
      half2_arithmetic<<<blocks, 256, 0, q>>>((const __half2 *)bits, (__half2 *)out);
      finish();
    });
    report("half2_arithmetic", time, each_is(download(out, ITEMS), [](size_t) { return 0x5C005C00u; }));
  }

  if (wanted("float4_scale")) {
    const auto values = small_numbers(size_t(ITEMS) * 4, 3);
    float *in = upload(values), *out = upload(values);
    const double time = timed([&] {
      float4_scale<<<blocks, 256, 0, q>>>((const float4 *)in, (float4 *)out);
      finish();
    });
    report("float4_scale", time, each_is(download(out, values.size()), [&](size_t i) { return 2 * values[i]; }));
  }

  if (wanted("histogram")) {
    const auto values = random_words(ITEMS);
    uint32_t *in = upload(values), *bins = upload(std::vector<uint32_t>(256));
    const double time = timed([&] {
      histogram<<<blocks / 16, 256, 0, q>>>(in, bins, ITEMS);
      finish();
    });
    report("histogram", time, histogram_is_right(values, download(bins, 256)));
  }

  if (wanted("argument_table")) {
    const Table table = make_table();
    float *out = upload(std::vector<float>(ITEMS));
    const double time = timed([&] {
      argument_table<<<blocks, 256, 0, q>>>(table, out);
      finish();
    });
    report("argument_table", time, each_is(download(out, ITEMS), [](size_t i) { return float(i / 256 % TAPS); }));
  }

  if (wanted("pown")) {
    const auto values = small_numbers(ITEMS, 5);
    float *in = upload(values), *out = upload(values);
    const double time = timed([&] {
      powers<<<blocks, 256, 0, q>>>(in, out);
      finish();
    });
    report("pown", time, each_is(download(out, ITEMS), [&](size_t i) {
      const float x = values[i];
      return x * x * x * x * x * x - (x + 1) * (x + 1) * (x + 1);
    }));
  }

  for (const char *name : {"pageable_large", "pageable_small_x100"}) {
    if (!wanted(name)) continue;
    const bool is_large = name[9] == 'l';
    const auto values = random_words(is_large ? ITEMS : 256);
    std::vector<uint32_t> back(values.size());
    uint32_t *p = upload(back);
    const double time = timed([&] {
      for (int i = 0; i < (is_large ? 1 : 100); ++i) {
        must(cudaMemcpyAsync(p, values.data(), values.size() * 4, cudaMemcpyHostToDevice, q));
        must(cudaMemcpyAsync(back.data(), p, values.size() * 4, cudaMemcpyDeviceToHost, q));
        finish();
      }
    });
    report(name, time, back == values);
  }
  return failures != 0;
}
