//! Tells which operands of an instruction are ids.

use rspirv::spirv::{Op, OpenclStd100Op};
use smallvec::SmallVec;

use crate::instruction::{IdRole, Instruction};

/// The operands that are ids, in order. `opencl` is the id of the `OpenCL.std` instruction set;
/// the operands of other sets do not count.
pub fn operand_ids(instruction: &Instruction, opencl: u32) -> SmallVec<[u32; 6]> {
    use OpenclStd100Op::*;
    match (instruction.parts(), instruction.typed_result()) {
        ((Some(Op::ExtInst), [_, _, set, op, operands @ ..]), _) if *set == opencl => {
            let ends_in_literal = matches!(
                OpenclStd100Op::from_u32(*op),
                Some(
                    vloadn
                        | vload_halfn
                        | vloada_halfn
                        | vstore_half_r
                        | vstore_halfn_r
                        | vstorea_halfn_r
                )
            );
            operands[..operands.len().saturating_sub(ends_in_literal.into())].into()
        }
        ((Some(Op::ExtInst | Op::Line | Op::LoopControlINTEL), _), _) => SmallVec::new(),
        ((Some(Op::SpecConstantOp), [_, _, _, operands @ ..]), _) => operands.into(),
        (_, Some((_, _, operands))) if instruction.is_vendor() => operands.into(),
        ((_, operands), None) if instruction.is_vendor() => operands.into(),
        _ => {
            let mut ids = SmallVec::new();
            // Reporting operands that do not fit the grammar is left to validation.
            _ = instruction.for_each_id(|role, id| {
                ids.extend((role == IdRole::Operand).then_some(id));
                Ok(())
            });
            ids
        }
    }
}
