// Reports a failed `assert` through CUDA's `__assertfail`, which prints it and makes all later work
// on the device fail.
extern "C" __device__ void __assertfail(const char *condition, const char *file, unsigned line,
                                        const char *function, size_t letter_size);

INLINE void append(char *&to, const char *text, u32 limit = 256) {
  while (*text && limit--) *to++ = *text++;
}

INLINE void append(char *&to, u64 number, const char *after) {
  u64 unit = 1;
  while (number / unit >= 10) unit *= 10;
  for (; unit != 0; unit /= 10) *to++ = '0' + number / unit % 10;
  append(to, after);
}

// Reports only the first work-item that fails, with its global and local id in SYCL's format. It is
// a template so that its static variables exist only in the programs that call it.
template <class = void>
__noinline__ void fail_assertion(ptr condition, ptr file, u32 line, ptr function, u64 x, u64 y, u64 z,
                                 u64 local_x, u64 local_y, u64 local_z) {
  static u32 is_taken;
  static char location[512];
  if (atomicExch(&is_taken, 1)) asm volatile("exit;");
  char *to = location;
  append(to, function ? function : ""), append(to, ": global id: [");
  append(to, x, ","), append(to, y, ","), append(to, z, "], local id: [");
  append(to, local_x, ","), append(to, local_y, ","), append(to, local_z, "]");
  __assertfail(condition, file, line, location, 1);
}

