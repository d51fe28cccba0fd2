// The hand-written CUDA side of the GPU benchmark. `gpu_bench.cpp` has the same algorithms.
#include <cuda.h>

#include "gpu_bench.hpp"

#define CHECKED(call)                                        \
  if (const int status = (call)) {                           \
    std::fprintf(stderr, "%s gave %d\n", #call, status);     \
    std::exit(1);                                            \
  }

__global__ void assign(double *c, const double *a) {
  const size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
  c[i] = a[i];
}

__global__ void triad(double *c, const double *a, const double *b, double scale) {
  const size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
  c[i] = a[i] + scale * b[i];
}

__global__ void dot(double *sums, const double *a, const double *b) {
  __shared__ double parts[GROUP];
  const int own = threadIdx.x;
  double sum = 0;
  for (size_t i = blockIdx.x * GROUP + own; i < STREAMED; i += DOT_GROUPS * GROUP) sum += a[i] * b[i];
  parts[own] = sum;
  for (int half = GROUP / 2; half > 0; half /= 2) {
    __syncthreads();
    if (own < half) parts[own] += parts[own + half];
  }
  if (own == 0) sums[blockIdx.x] = parts[0];
}

__global__ void multiply(float *c, const float *a, const float *b) {
  __shared__ float left[TILE * TILE], right[TILE * TILE];
  const int x = threadIdx.x, y = threadIdx.y;
  const int column = blockIdx.x * TILE + x, row = blockIdx.y * TILE + y;
  float sum = 0;
  for (int first = 0; first < ORDER; first += TILE) {
    left[y * TILE + x] = a[row * ORDER + first + x];
    right[y * TILE + x] = b[(first + y) * ORDER + column];
    __syncthreads();
    for (int k = 0; k < TILE; ++k) sum += left[y * TILE + k] * right[k * TILE + x];
    __syncthreads();
  }
  c[row * ORDER + column] = sum;
}

__global__ void attract(Body *pulls, const Body *bodies) {
  __shared__ Body others[GROUP];
  const int place = threadIdx.x, index = blockIdx.x * GROUP + place;
  const Body own = bodies[index];
  Body pull{};
  for (int first = 0; first < BODIES; first += GROUP) {
    others[place] = bodies[first + place];
    __syncthreads();
    for (int k = 0; k < GROUP; ++k) {
      const Body other = others[k];
      const float x = other.x - own.x, y = other.y - own.y, z = other.z - own.z;
      const float nearness = rsqrtf(x * x + y * y + z * z + SOFTENING);
      const float strength = other.mass * nearness * nearness * nearness;
      pull.x += x * strength, pull.y += y * strength, pull.z += z * strength;
    }
    __syncthreads();
  }
  pulls[index] = pull;
}

__global__ void relax(float *out, const float *in) {
  const int x = blockIdx.x * PATCH_WIDTH + threadIdx.x, y = blockIdx.y * PATCH_HEIGHT + threadIdx.y;
  const int i = y * SIDE + x;
  if (x > 0 && y > 0 && x < SIDE - 1 && y < SIDE - 1)
    out[i] = 0.2f * (in[i] + in[i - 1] + in[i + 1] + in[i - SIDE] + in[i + SIDE]);
}

// As `three` of tests/bench/kernels.cl.
__global__ void three(unsigned *out, unsigned step, unsigned first) {
  const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  out[i] = first + step * i;
}

struct Cuda {
  cudaStream_t stream;

  Cuda() { CHECKED(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking)); }

  template <class T> T *allocate(size_t count) {
    T *block;
    CHECKED(cudaMalloc(&block, count * sizeof(T)));
    return block;
  }
  char *allocate_pinned(size_t size) {
    char *block;
    CHECKED(cudaMallocHost(&block, size));
    return block;
  }
  void copy(void *to, const void *from, size_t size) {
    CHECKED(cudaMemcpyAsync(to, from, size, cudaMemcpyDefault, stream));
  }
  void wait() { CHECKED(cuStreamSynchronize(stream)); }

  void assign(double *c, const double *a) { ::assign<<<STREAMED / GROUP, GROUP, 0, stream>>>(c, a); }
  void triad(double *c, const double *a, const double *b, double scale) {
    ::triad<<<STREAMED / GROUP, GROUP, 0, stream>>>(c, a, b, scale);
  }
  void dot(double *sums, const double *a, const double *b) { ::dot<<<DOT_GROUPS, GROUP, 0, stream>>>(sums, a, b); }
  void multiply(float *c, const float *a, const float *b) {
    ::multiply<<<dim3(ORDER / TILE, ORDER / TILE), dim3(TILE, TILE), 0, stream>>>(c, a, b);
  }
  void attract(Body *pulls, const Body *bodies) { ::attract<<<BODIES / GROUP, GROUP, 0, stream>>>(pulls, bodies); }
  void relax(float *out, const float *in) {
    const dim3 groups(SIDE / PATCH_WIDTH, SIDE / PATCH_HEIGHT);
    ::relax<<<groups, dim3(PATCH_WIDTH, PATCH_HEIGHT), 0, stream>>>(out, in);
  }
};

// The cases `no-event` and `wait-each` of the benchmark's worker, through the driver API.
static void launches(Cuda &device) {
  constexpr int items = 64;
  cudaFunction_t function;
  CHECKED(cudaGetFuncBySymbol(&function, (const void *)three));
  unsigned *out = device.allocate<unsigned>(items), step = 1, first = 1;
  void *arguments[] = {&out, &step, &first};
  const auto launch = [&] {
    first ^= 1;
    CHECKED(cuLaunchKernel(function, 1, 1, 1, items, 1, 1, 0, device.stream, arguments, nullptr));
  };
  measure("launch", 1000, launch, [&] { device.wait(); });
  measure("launch-and-wait", 1000, [&] { launch(), device.wait(); }, [] {});
}

int main(int count, char **) {
  Cuda device;
  count > 1 ? launches(device) : run_benchmarks(device);
}
