//! The kernel that `zepi doctor` and `zepi self-test` run, assembled as SPIR-V 1.0, so that they
//! need no compiler but the driver's. In OpenCL C it would read:
//!
//! ```c
//! kernel void test_kernel(global ulong *data, ulong plus, ulong rounds) {
//!     size_t id = get_global_id(0);
//!     ulong value = data[id];
//!     do value = value * 5 + id * id + plus; while (--rounds);
//!     data[id] = value;
//! }
//! ```
//!
//! One round over zeros gives the squares. Further rounds show how often the kernel has run on the
//! data, and make it take as long as a test needs.

use std::ffi::CStr;

use spirv::{
    AddressingModel, BuiltIn, Capability, Decoration, ExecutionModel, MemoryAccess, MemoryModel,
    Op, StorageClass,
};

pub const NAME: &CStr = c"test_kernel";
/// The value that both commands pass as `plus`.
pub const PLUS: u64 = 7;
const FACTOR: u64 = 5;

/// What element `id` holds after `rounds` rounds in all, if it started as zero.
pub fn expected(id: u64, rounds: u64) -> u64 {
    let term = id.wrapping_mul(id).wrapping_add(PLUS);
    (0..rounds).fold(0, |value: u64, _| {
        value.wrapping_mul(FACTOR).wrapping_add(term)
    })
}

pub fn module() -> Vec<u8> {
    let mut words = vec![spirv::MAGIC_NUMBER, 0x0001_0000, 0, 0, 0];
    let mut bound = 1;
    macro_rules! ids {
        ($($name:ident)*) => {$(
            let $name: u32 = bound;
            bound += 1;
        )*};
    }
    macro_rules! emit {
        ($($op:ident $($operand:expr),*;)*) => {$(
            let operands: &[u32] = &[$($operand as u32),*];
            words.push((operands.len() as u32 + 1) << 16 | Op::$op as u32);
            words.extend(operands);
        )*};
    }
    ids!(void boolean ulong triple to_triple to_ulong signature one factor global_id);
    ids!(kernel data plus rounds entry all id square term place first);
    ids!(round value left scaled next_value next_left is_last end);
    words[3] = bound;
    // With its final zero, the name fills exactly three words.
    let name: [u8; 12] = NAME.to_bytes_with_nul().try_into().expect("12 bytes");
    let name = [0, 4, 8].map(|at| u32::from_le_bytes([0, 1, 2, 3].map(|byte| name[at + byte])));
    emit! {
        Capability Capability::Addresses;
        Capability Capability::Kernel;
        Capability Capability::Int64;
        MemoryModel AddressingModel::Physical64, MemoryModel::OpenCL;
        EntryPoint ExecutionModel::Kernel, kernel, name[0], name[1], name[2], global_id;
        Decorate global_id, Decoration::BuiltIn, BuiltIn::GlobalInvocationId;
        Decorate global_id, Decoration::Constant;

        TypeVoid void;
        TypeBool boolean;
        TypeInt ulong, 64, 0;
        TypeVector triple, ulong, 3;
        TypePointer to_triple, StorageClass::Input, triple;
        TypePointer to_ulong, StorageClass::CrossWorkgroup, ulong;
        TypeFunction signature, void, to_ulong, ulong, ulong;
        Constant ulong, one, 1, 0;
        Constant ulong, factor, FACTOR, 0;
        Variable to_triple, global_id, StorageClass::Input;

        Function void, kernel, 0, signature;
        FunctionParameter to_ulong, data;
        FunctionParameter ulong, plus;
        FunctionParameter ulong, rounds;
        Label entry;
        Load triple, all, global_id;
        CompositeExtract ulong, id, all, 0;
        IMul ulong, square, id, id;
        IAdd ulong, term, square, plus;
        InBoundsPtrAccessChain to_ulong, place, data, id;
        Load ulong, first, place, MemoryAccess::ALIGNED.bits(), 8;
        Branch round;

        Label round;
        Phi ulong, value, first, entry, next_value, round;
        Phi ulong, left, rounds, entry, next_left, round;
        IMul ulong, scaled, value, factor;
        IAdd ulong, next_value, scaled, term;
        ISub ulong, next_left, left, one;
        IEqual boolean, is_last, left, one;
        BranchConditional is_last, end, round;

        Label end;
        Store place, next_value, MemoryAccess::ALIGNED.bits(), 8;
        Return;
        FunctionEnd;
    }
    words.into_iter().flat_map(u32::to_le_bytes).collect()
}
