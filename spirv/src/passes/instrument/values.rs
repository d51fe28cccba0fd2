//! Finds out what a function does with its values.

use std::collections::HashSet;
use std::ops::RangeInclusive;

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

/// Arithmetic and comparisons, by their opcodes.
const COMPUTING: [RangeInclusive<u16>; 3] = [
    Op::SNegate as u16..=Op::LogicalNot as u16,
    Op::IEqual as u16..=Op::FUnordGreaterThanEqual as u16,
    Op::BranchConditional as u16..=Op::Switch as u16,
];

/// Returns the values that the function computes with, branches on or uses as addresses.
///
/// A value that is only stored, passed on or selected may hold bytes that nothing wrote, such as
/// padding. Conversions count as copying. So do masks and shifts, with which a bit-field is set.
pub fn needed_values(body: &[Instruction], opencl: u32) -> HashSet<u32> {
    use Op::*;
    let mut needed = HashSet::new();
    for instruction in body.iter().rev() {
        let operands = operand_ids(instruction, opencl);
        let count = match instruction.parts() {
            (Some(Load | Store | Select | BranchConditional | Switch), _) => 1,
            (
                Some(
                    Bitcast
                    | ConvertFToU
                    | ConvertFToS
                    | ConvertSToF
                    | ConvertUToF
                    | FConvert
                    | UConvert
                    | SConvert
                    | CompositeExtract
                    | ConvertUToPtr
                    | ConvertPtrToU
                    | PtrCastToGeneric
                    | GenericCastToPtr
                    | PtrAccessChain
                    | InBoundsPtrAccessChain
                    | BitwiseAnd
                    | BitwiseOr
                    | ShiftLeftLogical
                    | ShiftRightLogical,
                ),
                [_, id, ..],
            ) if needed.contains(id) => operands.len(),
            (Some(ExtInst), [_, _, _, op, ..]) if *op < OpenclStd100Op::vloadn as u32 => {
                operands.len()
            }
            _ if COMPUTING.iter().any(|it| it.contains(&instruction.opcode)) => operands.len(),
            _ => 0,
        };
        needed.extend(operands.into_iter().take(count));
    }
    needed
}
