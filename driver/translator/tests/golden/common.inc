; Declarations that every input module starts with. A number such as %2 is that constant as a u32.
OpCapability Capability::Kernel
%cl = OpExtInstImport "OpenCL.std"
OpMemoryModel AddressingModel::Physical64 MemoryModel::OpenCL
%void = OpTypeVoid
%bool = OpTypeBool
%u8 = OpTypeInt 8 0
%u16 = OpTypeInt 16 0
%u24 = OpTypeInt 24 0
%u32 = OpTypeInt 32 0
%u64 = OpTypeInt 64 0
%f16 = OpTypeFloat 16
%f32 = OpTypeFloat 32
%f64 = OpTypeFloat 64
%boolx2 = OpTypeVector %bool 2
%u32x2 = OpTypeVector %u32 2
%u32x4 = OpTypeVector %u32 4
%u64x3 = OpTypeVector %u64 3
%f32x2 = OpTypeVector %f32 2
%global = OpTypePointer StorageClass::CrossWorkgroup %u32
%local = OpTypePointer StorageClass::Workgroup %u32
%generic = OpTypePointer StorageClass::Generic %u32
%0 = OpConstant %u32 0
%1 = OpConstant %u32 1
%2 = OpConstant %u32 2
%3 = OpConstant %u32 3
%device = OpConstant %u32 Scope::Device
%work_group = OpConstant %u32 Scope::Workgroup
%sub_group = OpConstant %u32 Scope::Subgroup
%acq_rel = OpConstant %u32 8
%kernel_type = OpTypeFunction %void %global %local %u32 %u8 %f32 %f32x2
