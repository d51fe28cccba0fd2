//! Drops the request to unroll loops in a function that has group operations.
//!
//! The CPU runtime expands each of those to code for a whole sub-group. With every loop of oneDPL's
//! scan unrolled, that takes it over ten times as long to compile. It still unrolls where it sees fit.

use rspirv::spirv::{LoopControl, Op};

use crate::instruction::Instruction;
use crate::module::Module;

fn is_group_operation(instruction: &Instruction) -> bool {
    let shuffles = Op::SubgroupShuffleINTEL as u16..=Op::SubgroupShuffleXorINTEL as u16;
    shuffles.contains(&instruction.opcode)
        || instruction.execution_scope().is_some() && instruction.op() != Some(Op::ControlBarrier)
}

pub(super) fn run(module: &mut Module) {
    let is_end = |it: &Instruction| it.op() == Some(Op::FunctionEnd);
    let functions = module.instructions.split_mut(is_end);
    for function in functions.filter(|it| it.iter().any(is_group_operation)) {
        for instruction in function {
            if let (Some(Op::LoopMerge), [_, _, control]) =
                (instruction.op(), &mut instruction.operands[..])
            {
                *control &= !LoopControl::UNROLL.bits();
            }
        }
    }
}
