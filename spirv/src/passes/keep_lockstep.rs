//! Keeps the work-items of a sub-group in lockstep where they share local memory with no barrier.
//!
//! SYCL does not promise lockstep, but Intel's GPUs give it, and oneMKL's Cholesky kernel relies on
//! it. The CPU runtime's vectorised code runs in lockstep too. Its optimiser runs first, though, and
//! may let a work-item that skips one iteration of a loop jump straight into the next, ahead of the
//! others. It does not copy or pass over a block that has a fence, so this pass puts one wherever
//! control flow meets. A fence changes nothing for a correct program.
//!
//! Unoptimised code with non-uniform groups gets the fences too, since the same jumps would split
//! its groups.

use std::collections::{HashMap, HashSet};

use rspirv::spirv::{ExecutionMode, MemorySemantics, Op, Scope, StorageClass};

use crate::builder::Builder;
use crate::instruction::Instruction;
use crate::module::Module;

const LOCAL: u32 = StorageClass::Workgroup as u32;
const SUB_GROUP_SIZE: u32 = ExecutionMode::SubgroupSize as u32;

/// Whether the module requires a sub-group size, has local memory, and never synchronises.
pub(super) fn may_rely_on_lockstep(module: &Module) -> bool {
    let has = |test: fn(&Instruction) -> bool| module.instructions.iter().any(test);
    has(|it| {
        matches!(
            it.parts(),
            (Some(Op::ExecutionMode), [_, SUB_GROUP_SIZE, ..])
        )
    }) && has(|it| matches!(it.parts(), (Some(Op::TypePointer), [_, LOCAL, _])))
        && !has(|it| it.execution_scope().is_some())
}

/// The labels of the blocks to which several branches lead.
fn merge_blocks(module: &Module) -> HashSet<u32> {
    let mut branches = HashMap::<u32, usize>::new();
    for instruction in &module.instructions {
        let targets = match instruction.parts() {
            (Some(Op::Branch), targets) => targets,
            (Some(Op::BranchConditional), operands) => operands.get(1..3).unwrap_or_default(),
            _ => continue,
        };
        (targets.iter()).for_each(|label| *branches.entry(*label).or_default() += 1);
    }
    HashSet::from_iter(branches.into_iter().filter(|it| it.1 > 1).map(|it| it.0))
}

pub(super) fn run(module: &mut Module) {
    let merges = merge_blocks(module);
    if merges.is_empty() {
        return;
    }
    let mut builder = Builder::new(module);
    let semantics = MemorySemantics::ACQUIRE_RELEASE | MemorySemantics::WORKGROUP_MEMORY;
    let operands = [Scope::Subgroup as u32, semantics.bits()].map(|it| builder.word(it));
    let mut is_due = false;
    for instruction in &module.instructions[module.first_function()..] {
        match instruction.parts() {
            (Some(Op::Label), [label]) => is_due = merges.contains(label),
            // Debug information may stand between phis.
            (Some(Op::Phi | Op::Line | Op::NoLine | Op::ExtInst), _) => {}
            _ if is_due => {
                (builder.code).push(Instruction::new(Op::MemoryBarrier, &operands));
                is_due = false;
            }
            _ => {}
        }
        builder.code.push(instruction.clone());
    }
    builder.finish(module);
}
