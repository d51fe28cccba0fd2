kernel void one(global uint *out) { out[get_global_id(0)] = 1; }

kernel void three(global uint *out, uint step, uint first) {
  size_t i = get_global_id(0);
  out[i] = first + step * (uint)i;
}

kernel void twenty(global uint *out, uint a, uint b, uint c, uint d, uint e, uint f, uint g, uint h,
                   uint i, uint j, uint k, uint l, uint m, uint n, uint o, uint p, uint q, uint r,
                   uint s) {
  out[get_global_id(0)] = a + b + c + d + e + f + g + h + i + j + k + l + m + n + o + p + q + r + s;
}
