; Opens the kernel of an input, up to the label of its first block.
OpEntryPoint ExecutionModel::Kernel %kernel "test"
%kernel = OpFunction %void 0 %kernel_type
%p = OpFunctionParameter %global
%l = OpFunctionParameter %local
%i = OpFunctionParameter %u32
%b = OpFunctionParameter %u8
%f = OpFunctionParameter %f32
%v = OpFunctionParameter %f32x2
%entry = OpLabel
