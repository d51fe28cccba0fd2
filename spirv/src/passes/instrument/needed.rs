//! Finds the values that a module computes with, branches on or uses as addresses. Only those must
//! have been written.
//!
//! A value that is only stored or selected may hold bytes that nothing wrote, such as padding.
//! Conversions count as copying. So do masks and shifts, with which a bit-field is set.

use std::collections::{HashMap, HashSet};
use std::ops::RangeInclusive;

use rspirv::spirv::{Op, OpenclStd100Op, StorageClass};

use super::facts::Facts;
use super::operands::operand_ids;
use crate::module::Module;
use crate::reflect::calls::reachable;

const fn range(first: Op, last: Op) -> RangeInclusive<u16> {
    first as u16..=last as u16
}

const COMPUTING: [RangeInclusive<u16>; 2] = [
    range(Op::SNegate, Op::LogicalNot),
    range(Op::IEqual, Op::FUnordGreaterThanEqual),
];
/// These need their operands only if their result is needed.
const COPYING: [RangeInclusive<u16>; 5] = [
    range(Op::PtrAccessChain, Op::PtrAccessChain),
    range(Op::InBoundsPtrAccessChain, Op::InBoundsPtrAccessChain),
    range(Op::CompositeExtract, Op::CompositeExtract),
    range(Op::ConvertFToU, Op::Bitcast),
    range(Op::ShiftRightLogical, Op::BitwiseAnd),
];

/// The private variable that a pointer is, if that holds one number or pointer.
fn scalar_variable(facts: &Facts, pointer: u32) -> Option<u32> {
    let base = facts.base_of(pointer);
    let (class, pointee) = facts.pointer(base)?;
    let is_scalar = matches!(
        facts.definition(pointee)?.op()?,
        Op::TypeInt | Op::TypeFloat | Op::TypePointer
    );
    (is_scalar && class == StorageClass::Function && facts.definition(base)?.op()? == Op::Variable)
        .then_some(base)
}

pub fn needed_values(module: &Module, facts: &Facts) -> HashSet<u32> {
    // The values that are needed in any case, and those that each value needs.
    let (mut roots, mut sources) = (Vec::new(), HashMap::<u32, Vec<u32>>::new());
    let (mut loads, mut stores) = (Vec::new(), HashMap::<u32, Vec<u32>>::new());
    let (mut calls, mut parameters, mut function) =
        (Vec::new(), HashMap::<u32, Vec<u32>>::new(), 0);
    for instruction in module.functions().flat_map(|it| it.1) {
        let operands = operand_ids(instruction, facts.opencl);
        let is_in = |ranges: &[RangeInclusive<u16>]| {
            ranges.iter().any(|it| it.contains(&instruction.opcode))
        };
        match instruction.parts() {
            (Some(Op::Function), &[_, id, ..]) => function = id,
            (Some(Op::FunctionParameter), &[_, id]) => {
                parameters.entry(function).or_default().push(id)
            }
            (Some(Op::FunctionCall), [_, _, callee, arguments @ ..]) => {
                calls.push((callee, arguments))
            }
            (Some(Op::Load), &[_, id, pointer, ..]) => {
                roots.push(pointer);
                loads.extend(scalar_variable(facts, pointer).map(|it| (id, it)));
            }
            (Some(Op::Store), &[pointer, value, ..]) => {
                roots.push(pointer);
                scalar_variable(facts, pointer)
                    .inspect(|it| stores.entry(*it).or_default().push(value));
            }
            (Some(Op::Select | Op::BranchConditional | Op::Switch), _) => {
                roots.extend(operands.first())
            }
            (Some(Op::ExtInst), [_, _, _, op, ..]) if *op < OpenclStd100Op::vloadn as u32 => {
                roots.extend(operands)
            }
            (_, &[_, id, ..]) if is_in(&COPYING) => sources.entry(id).or_default().extend(operands),
            _ if is_in(&COMPUTING) => roots.extend(operands),
            _ => {}
        }
    }
    // Code that is not optimised keeps each value in a variable.
    for (load, variable) in loads {
        let only_store = stores.get(&variable).filter(|it| it.len() == 1);
        sources
            .entry(load)
            .or_default()
            .extend(only_store.into_iter().flatten());
    }
    for (callee, arguments) in calls {
        for (parameter, argument) in parameters.get(callee).into_iter().flatten().zip(arguments) {
            sources.entry(*parameter).or_default().push(*argument);
        }
    }
    reachable(roots, &sources)
}
