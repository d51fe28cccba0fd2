//! The doctor's kernel, assembled as SPIR-V 1.0. In OpenCL C it would read:
//!
//! ```c
//! kernel void squares(global ulong *out, ulong plus) {
//!     size_t id = get_global_id(0);
//!     out[id] = id * id + plus;
//! }
//! ```

use std::ffi::CStr;

use spirv::{
    AddressingModel, BuiltIn, Capability, Decoration, ExecutionModel, MemoryAccess, MemoryModel,
    Op, StorageClass,
};

pub const NAME: &CStr = c"squares";

pub fn module() -> Vec<u8> {
    let mut words = vec![spirv::MAGIC_NUMBER, 0x0001_0000, 0, BOUND, 0];
    macro_rules! emit {
        ($($op:ident $($operand:expr),*;)*) => {$(
            let operands: &[u32] = &[$($operand as u32),*];
            words.push((operands.len() as u32 + 1) << 16 | Op::$op as u32);
            words.extend(operands);
        )*};
    }
    const BOUND: u32 = 17;
    let ids: [u32; BOUND as usize - 1] = std::array::from_fn(|index| index as u32 + 1);
    let [
        void,
        ulong,
        triple,
        to_triple,
        to_ulong,
        signature,
        rest @ ..,
    ] = ids;
    let [
        kernel,
        global_id,
        out,
        plus,
        entry,
        all,
        id,
        square,
        sum,
        place,
    ] = rest;
    // With its final zero, the name fills two words.
    let name = u64::from_le_bytes(*NAME.to_bytes_with_nul().first_chunk().expect("8 bytes"));
    emit! {
        Capability Capability::Addresses;
        Capability Capability::Kernel;
        Capability Capability::Int64;
        MemoryModel AddressingModel::Physical64, MemoryModel::OpenCL;
        EntryPoint ExecutionModel::Kernel, kernel, name, name >> 32, global_id;
        Decorate global_id, Decoration::BuiltIn, BuiltIn::GlobalInvocationId;
        Decorate global_id, Decoration::Constant;

        TypeVoid void;
        TypeInt ulong, 64, 0;
        TypeVector triple, ulong, 3;
        TypePointer to_triple, StorageClass::Input, triple;
        TypePointer to_ulong, StorageClass::CrossWorkgroup, ulong;
        TypeFunction signature, void, to_ulong, ulong;
        Variable to_triple, global_id, StorageClass::Input;

        Function void, kernel, 0, signature;
        FunctionParameter to_ulong, out;
        FunctionParameter ulong, plus;
        Label entry;
        Load triple, all, global_id;
        CompositeExtract ulong, id, all, 0;
        IMul ulong, square, id, id;
        IAdd ulong, sum, square, plus;
        InBoundsPtrAccessChain to_ulong, place, out, id;
        Store place, sum, MemoryAccess::ALIGNED.bits(), 8;
        Return;
        FunctionEnd;
    }
    words.into_iter().flat_map(u32::to_le_bytes).collect()
}
