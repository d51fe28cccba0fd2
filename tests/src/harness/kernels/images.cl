// Reads one row from two texels left of the image onwards, so the addressing mode shows.
kernel void sample_row(global uint *out, read_only image2d_t image, sampler_t sampler, int row) {
  int x = (int)get_global_id(0);
  out[x] = read_imageui(image, sampler, (int2)(x - 2, row)).x;
}

kernel void paint(write_only image2d_t image) {
  int2 at = (int2)(get_global_id(0), get_global_id(1));
  write_imageui(image, at, (uint4)(at.x, at.y, 7, 9));
}
