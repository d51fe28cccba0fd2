// The translator turns calls of this name into specialisation constants: an id, then a default.
__attribute__((overloadable)) int __spirv_SpecConstant(int id, int value);
__attribute__((overloadable)) long __spirv_SpecConstant(int id, long value);

kernel void constants(global long *out) {
  out[0] = __spirv_SpecConstant(7, 11);
  out[1] = __spirv_SpecConstant(8, 22L);
  out[2] = __spirv_SpecConstant(9, 33);
}
