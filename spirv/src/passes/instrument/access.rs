//! Recognises the instructions that access memory, and those that order work-items.

use rspirv::spirv::{MemoryAccess, Op, OpenclStd100Op};

use super::facts::Facts;
use crate::checks::Flags;
use crate::instruction::Instruction;

pub struct Access {
    /// The position of the pointer among the operands.
    pub position: usize,
    pub size: usize,
    pub flags: Flags,
    /// An index that the instruction adds to the pointer, and the bytes for each step of it.
    pub offset: Option<(u32, usize)>,
    /// The value that a plain store writes.
    pub stored: Option<u32>,
    pub semantics: Option<u32>,
}

pub fn access_of(instruction: &Instruction, facts: &Facts) -> Option<Access> {
    use Op::*;
    let operands = &instruction.operands;
    let (reads, writes, atomic) = (Flags::READS, Flags::WRITES, Flags::ATOMIC);
    let volatility = |position: usize| {
        let mask = MemoryAccess::from_bits_retain(operands.get(position).copied().unwrap_or(0));
        match mask.contains(MemoryAccess::VOLATILE) {
            true => atomic,
            false => Flags::empty(),
        }
    };
    let (position, flags) = match instruction.op()? {
        Load => (2, reads | volatility(3)),
        Store => (0, writes | volatility(2)),
        AtomicLoad => (2, reads | atomic),
        AtomicStore | AtomicFlagClear => (0, writes | atomic),
        AtomicExchange => (2, reads | writes | atomic),
        AtomicCompareExchange
        | AtomicCompareExchangeWeak
        | AtomicIIncrement
        | AtomicIDecrement
        | AtomicIAdd
        | AtomicISub
        | AtomicSMin
        | AtomicUMin
        | AtomicSMax
        | AtomicUMax
        | AtomicAnd
        | AtomicOr
        | AtomicXor
        | AtomicFlagTestAndSet
        | AtomicFAddEXT
        | AtomicFMinEXT
        | AtomicFMaxEXT => (2, reads | writes | atomic | Flags::NEEDS_VALUE),
        ExtInst if operands.get(2) == Some(&facts.opencl) => {
            return built_in_access(operands, facts);
        }
        _ => return None,
    };
    let is_plain = matches!(instruction.op(), Some(Load | Store));
    Some(Access {
        position,
        size: facts.data_size(facts.pointer(*operands.get(position)?)?.1)?,
        flags,
        offset: None,
        stored: (operands.get(1).copied()).filter(|_| instruction.op() == Some(Store)),
        semantics: operands.get(position + 2).copied().filter(|_| !is_plain),
    })
}

/// For the vector loads and stores of OpenCL, and its functions with a second result.
fn built_in_access(operands: &[u32], facts: &Facts) -> Option<Access> {
    use OpenclStd100Op::*;
    let op = OpenclStd100Op::from_u32(*operands.get(3)?)?;
    let (position, flags, vector) = match op {
        vloadn | vload_half | vload_halfn | vloada_halfn => (5, Flags::READS, Some(operands[0])),
        vstoren | vstore_half | vstore_half_r | vstore_halfn | vstore_halfn_r | vstorea_halfn
        | vstorea_halfn_r => (6, Flags::WRITES, facts.type_of(*operands.get(4)?)),
        fract | frexp | lgamma_r | modf | sincos => (5, Flags::WRITES, None),
        remquo => (6, Flags::WRITES, None),
        _ => return None,
    };
    let element = facts.data_size(facts.pointer(*operands.get(position)?)?.1)?;
    let count = vector.map_or(1, |it| facts.element_count(it));
    let stride = match op {
        vloada_halfn | vstorea_halfn | vstorea_halfn_r => count.next_power_of_two(),
        _ => count,
    };
    Some(Access {
        position,
        size: element.checked_mul(count)?,
        flags,
        offset: vector.map(|_| (operands[position - 1], element.saturating_mul(stride))),
        stored: None,
        semantics: None,
    })
}

/// The work-items that an instruction orders.
pub enum Members {
    /// The id of a scope.
    Of(u32),
    SubGroup,
    /// It is a fence.
    Caller,
}

/// Group operations count as barriers. SYCL does not promise that, but GPUs behave so, and
/// libraries rely on it.
pub fn members_of(instruction: &Instruction) -> Option<Members> {
    use Op::*;
    match instruction.op()? {
        MemoryBarrier => Some(Members::Caller),
        SubgroupShuffleINTEL
        | SubgroupShuffleDownINTEL
        | SubgroupShuffleUpINTEL
        | SubgroupShuffleXorINTEL => Some(Members::SubGroup),
        _ => instruction.execution_scope().map(Members::Of),
    }
}
