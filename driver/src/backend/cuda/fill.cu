// The byte at each address comes from the pattern at that address modulo 128.
struct Pattern {
  unsigned char bytes[128];
};

// A group has a multiple of eight threads, and at least 16.
extern "C" __global__ void fill(unsigned long long to, unsigned long long size, Pattern pattern) {
  __shared__ __align__(16) unsigned char bytes[128];
  if (threadIdx.x == 0)
    for (int i = 0; i < 128; ++i) bytes[i] = pattern.bytes[i];
  __syncthreads();

  const unsigned long long thread = 1ull * blockIdx.x * blockDim.x + threadIdx.x, end = to + size;
  const unsigned long long first = min((to + 15) & ~15ull, end), last = max(end & ~15ull, first);
  const uint4 word = *(uint4 *)(bytes + (first / 16 + thread) % 8 * 16);
  for (auto at = first + 16 * thread; at < last; at += 16ull * gridDim.x * blockDim.x) *(uint4 *)at = word;
  if (to + thread < first) *(unsigned char *)(to + thread) = bytes[(to + thread) % 128];
  if (last + thread < end) *(unsigned char *)(last + thread) = bytes[(last + thread) % 128];
}
