// The SYCL side of the GPU benchmark. `gpu_bench.cu` has the same algorithms.
#include <sycl/sycl.hpp>

#include "gpu_bench.hpp"

struct Sycl {
  sycl::queue q{sycl::property::queue::in_order{}};

  template <class T> T *allocate(size_t count) { return sycl::malloc_device<T>(count, q); }
  char *allocate_pinned(size_t size) { return sycl::malloc_host<char>(size, q); }
  void copy(void *to, const void *from, size_t size) { q.memcpy(to, from, size); }
  void wait() { q.wait_and_throw(); }

  void assign(double *c, const double *a) {
    q.parallel_for(STREAMED, [=](sycl::id<1> i) { c[i] = a[i]; });
  }

  void triad(double *c, const double *a, const double *b, double scale) {
    q.parallel_for(STREAMED, [=](sycl::id<1> i) { c[i] = a[i] + scale * b[i]; });
  }

  void dot(double *sums, const double *a, const double *b) {
    q.submit([&](sycl::handler &group) {
      sycl::local_accessor<double> parts{GROUP, group};
      group.parallel_for(sycl::nd_range<1>{DOT_GROUPS * GROUP, GROUP}, [=](sycl::nd_item<1> at) {
        const int own = at.get_local_id(0);
        double sum = 0;
        for (size_t i = at.get_global_id(0); i < STREAMED; i += DOT_GROUPS * GROUP) sum += a[i] * b[i];
        parts[own] = sum;
        for (int half = GROUP / 2; half > 0; half /= 2) {
          sycl::group_barrier(at.get_group());
          if (own < half) parts[own] += parts[own + half];
        }
        if (own == 0) sums[at.get_group(0)] = parts[0];
      });
    });
  }

  void multiply(float *c, const float *a, const float *b) {
    q.submit([&](sycl::handler &group) {
      sycl::local_accessor<float> left{TILE * TILE, group}, right{TILE * TILE, group};
      group.parallel_for(sycl::nd_range<2>{{ORDER, ORDER}, {TILE, TILE}}, [=](sycl::nd_item<2> at) {
        const int x = at.get_local_id(1), y = at.get_local_id(0);
        const int column = at.get_global_id(1), row = at.get_global_id(0);
        float sum = 0;
        for (int first = 0; first < ORDER; first += TILE) {
          left[y * TILE + x] = a[row * ORDER + first + x];
          right[y * TILE + x] = b[(first + y) * ORDER + column];
          sycl::group_barrier(at.get_group());
          for (int k = 0; k < TILE; ++k) sum += left[y * TILE + k] * right[k * TILE + x];
          sycl::group_barrier(at.get_group());
        }
        c[row * ORDER + column] = sum;
      });
    });
  }

  void attract(Body *pulls, const Body *bodies) {
    q.submit([&](sycl::handler &group) {
      sycl::local_accessor<Body> others{GROUP, group};
      group.parallel_for(sycl::nd_range<1>{BODIES, GROUP}, [=](sycl::nd_item<1> at) {
        const int index = at.get_global_id(0), place = at.get_local_id(0);
        const Body own = bodies[index];
        Body pull{};
        for (int first = 0; first < BODIES; first += GROUP) {
          others[place] = bodies[first + place];
          sycl::group_barrier(at.get_group());
          for (int k = 0; k < GROUP; ++k) {
            const Body other = others[k];
            const float x = other.x - own.x, y = other.y - own.y, z = other.z - own.z;
            const float nearness = sycl::rsqrt(x * x + y * y + z * z + SOFTENING);
            const float strength = other.mass * nearness * nearness * nearness;
            pull.x += x * strength, pull.y += y * strength, pull.z += z * strength;
          }
          sycl::group_barrier(at.get_group());
        }
        pulls[index] = pull;
      });
    });
  }

  void relax(float *out, const float *in) {
    q.parallel_for(sycl::nd_range<2>{{SIDE, SIDE}, {PATCH_HEIGHT, PATCH_WIDTH}}, [=](sycl::nd_item<2> at) {
      const int x = at.get_global_id(1), y = at.get_global_id(0), i = y * SIDE + x;
      if (x > 0 && y > 0 && x < SIDE - 1 && y < SIDE - 1)
        out[i] = 0.2f * (in[i] + in[i - 1] + in[i + 1] + in[i - SIDE] + in[i + SIDE]);
    });
  }
};

int main() {
  Sycl device;
  const auto name = device.q.get_device().get_info<sycl::info::device::name>();
  if (name.rfind("zepi cuda engine", 0) != 0) return std::fprintf(stderr, "this is %s\n", name.c_str()), 1;
  run_benchmarks(device);
}
