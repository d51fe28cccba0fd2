kernel void group_sums(global uint *out, local uint *scratch) {
  scratch[get_local_id(0)] = (uint)get_global_id(0);
  barrier(CLK_LOCAL_MEM_FENCE);
  if (get_local_id(0) == 0) {
    uint sum = 0;
    for (size_t i = 0; i < get_local_size(0); i++)
      sum += scratch[i];
    out[get_group_id(0)] = sum;
  }
}

// Each work-item writes its three coordinates as one decimal number.
kernel void coordinates(global uint *out) {
  size_t place = 0;
  for (int d = 2; d >= 0; d--)
    place = place * get_global_size(d) + get_global_id(d) - get_global_offset(d);
  out[place] = (uint)(get_global_id(2) * 10000 + get_global_id(1) * 100 + get_global_id(0));
}

__attribute__((reqd_work_group_size(4, 2, 1)))
kernel void fixed_group(global uint *out) {
  if (get_global_id(0) + get_global_id(1) == 0)
    for (int d = 0; d < 3; d++)
      out[d] = (uint)get_local_size(d);
}

__attribute__((intel_reqd_sub_group_size(16)))
kernel void fixed_sub_group(global uint *out) {
  out[get_global_id(0)] = get_sub_group_local_id();
}

kernel void through_pointer(global const ulong *address, uint value) {
  *(global uint *)*address = value;
}

kernel void is_null(global uint *out, global uint *pointer) { *out = pointer ? 1 : 2; }

typedef struct {
  uint words[40];
} Wide;

kernel void spread(global uint *out, Wide wide) {
  out[get_global_id(0)] = wide.words[get_global_id(0)];
}

kernel void say(uint number) { printf("the kernel says %u\n", number); }

#define TEN(f, tens) f(tens##0) f(tens##1) f(tens##2) f(tens##3) f(tens##4) \
                     f(tens##5) f(tens##6) f(tens##7) f(tens##8) f(tens##9)
#define SEVENTY(f) TEN(f, ) TEN(f, 1) TEN(f, 2) TEN(f, 3) TEN(f, 4) TEN(f, 5) TEN(f, 6)
#define DECLARE(n) , uint a##n
#define STORE(n) out[n] = a##n;

kernel void seventy(global uint *out SEVENTY(DECLARE)) { SEVENTY(STORE) }
