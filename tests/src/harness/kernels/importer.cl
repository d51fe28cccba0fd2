uint triple(uint value);

kernel void tripled(global uint *out) { out[get_global_id(0)] = triple((uint)get_global_id(0)); }
