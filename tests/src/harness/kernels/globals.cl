global uint table[4] = {1, 2, 3, 4};

global ulong address;
kernel void write_through(uint value) { *(global uint *)address = value; }
kernel void scale_table(uint factor) { table[get_global_id(0)] *= factor; }
