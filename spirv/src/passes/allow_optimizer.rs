//! Lets the CPU runtime optimise a module that uses non-uniform groups, although it was built with `-O0`.
//!
//! Only vectorised code knows which work-items of a sub-group are in a branch. Otherwise the
//! runtime runs them in turn from one group operation to the next, and gives wrong values if they
//! diverge. Other modules stay unoptimised, for debuggers.

use rspirv::spirv::{FunctionControl, Op};

use crate::instruction::{Instruction, literal_string};
use crate::module::Module;

/// DPC++'s classes of non-uniform groups, as they stand in mangled names. The instructions do not
/// tell: a shuffle of a whole sub-group is an `OpGroupNonUniformShuffle` too.
const CLASSES: [&str; 7] = [
    "experimental12ballot_group",
    "experimental16fixed_size_group",
    "experimental19opportunistic_group",
    "experimental12tangle_group",
    "experimental5chunk",
    "experimental8fragment",
    "experimental6tangle",
];

/// Whether the module must be built without `-cl-opt-disable`.
pub fn needs_optimizer(module: &Module) -> bool {
    let has = |test: fn(&Instruction) -> bool| module.instructions.iter().any(test);
    has(|it| {
        matches!(it.parts(), (Some(Op::Function), [_, _, control, _])
            if control & FunctionControl::OPT_NONE_EXT.bits() != 0)
    }) && has(|it| {
        matches!(it.parts(), (Some(Op::Name), [_, name @ ..])
            if literal_string(name).is_some_and(|(name, _)| CLASSES.iter().any(|it| name.contains(it))))
    })
}

pub(super) fn run(module: &mut Module) {
    let unoptimized = (FunctionControl::OPT_NONE_EXT | FunctionControl::DONT_INLINE).bits();
    for instruction in &mut module.instructions {
        if let (Some(Op::Function), [_, _, control, _]) =
            (instruction.op(), &mut instruction.operands[..])
        {
            *control &= !unoptimized;
        }
    }
}
