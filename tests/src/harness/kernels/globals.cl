global uint table[4] = {1, 2, 3, 4};

kernel void scale_table(uint factor) { table[get_global_id(0)] *= factor; }
