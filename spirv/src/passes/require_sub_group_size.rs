//! Adds a required sub-group size to each kernel that has none.

use std::collections::BTreeSet;

use rspirv::spirv::{Capability, ExecutionMode, Op};

use crate::instruction::Instruction;
use crate::module::Module;

const MODE: u32 = ExecutionMode::SubgroupSize as u32;
/// The first SPIR-V version that has the `SubgroupSize` execution mode.
const VERSION_1_1: u32 = 0x0001_0100;

pub fn run(module: &mut Module, size: u32) {
    let (mut kernels, mut after_entry_points) = (BTreeSet::new(), 0);
    for (index, instruction) in module.instructions.iter().enumerate() {
        match instruction.parts() {
            (Some(Op::EntryPoint), &[_, kernel, ..]) => {
                kernels.insert(kernel);
                after_entry_points = index + 1;
            }
            (Some(Op::ExecutionMode), [kernel, MODE, ..]) => _ = kernels.remove(kernel),
            _ => {}
        }
    }
    if kernels.is_empty() {
        return;
    }
    let require = |kernel| Instruction::new(Op::ExecutionMode, &[kernel, MODE, size]);
    let insertion = after_entry_points..after_entry_points;
    (module.instructions).splice(insertion, kernels.into_iter().map(require));
    let capability = Instruction::new(Op::Capability, &[Capability::SubgroupDispatch as u32]);
    module.instructions.insert(0, capability);
    module.version = module.version.max(VERSION_1_1);
}
