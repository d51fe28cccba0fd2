#pragma OPENCL EXTENSION __cl_clang_function_pointers : enable

uint twice(uint value) { return 2 * value; }

kernel void call(global uint *out, global const ulong *address) {
  *out = ((uint(*)(uint))*address)(21);
}
