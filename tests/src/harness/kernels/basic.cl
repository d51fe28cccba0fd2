kernel void nothing(void) {}

kernel void ramp(global uint *out, uint step, uint first) {
  size_t i = get_global_id(0);
  out[i] = first + step * (uint)i;
}

// The result tells how often, and in what order, the launches ran.
kernel void fold(global uint *values, uint digit) {
  size_t i = get_global_id(0);
  values[i] = values[i] * 31 + digit;
}

// Runs until the host sets the flag.
kernel void spin(global volatile uint *flag) {
  while (*flag == 0) {
  }
}

kernel void add(global uint *sum, global const uint *a, global const uint *b) {
  size_t i = get_global_id(0);
  sum[i] = a[i] + b[i];
}
