//! Keeps the CPU runtime from vectorising a module's kernels, unless they use sub-groups.
//!
//! Instrumented code gains nothing from that, and the runtime of 2024.2 miscompiles some of it.

use rspirv::spirv::{BuiltIn, Capability, Decoration, ExecutionMode, Op, Scope};

use crate::instruction::Instruction;
use crate::module::Module;

/// The runtime takes a kernel whose hint is a vector type, here `float4`, to be vectorised by hand.
const HINT: [u32; 2] = [ExecutionMode::VecTypeHint as u32, 4 << 16 | 5];

fn uses_sub_groups(module: &Module) -> bool {
    use Capability::{GroupNonUniform, SubgroupBufferBlockIOINTEL, SubgroupShuffleINTEL};
    let built_ins = BuiltIn::SubgroupSize as u32..=BuiltIn::SubgroupLocalInvocationId as u32;
    let mut work_group_scopes = Vec::new();
    module.instructions.iter().any(|instruction| {
        let scope = match instruction.parts() {
            (Some(Op::Capability), &[it]) => {
                let it = Capability::from_u32(it);
                return matches!(
                    it,
                    Some(GroupNonUniform | SubgroupShuffleINTEL | SubgroupBufferBlockIOINTEL)
                );
            }
            (Some(Op::Decorate), &[_, kind, it]) => {
                return kind == Decoration::BuiltIn as u32 && built_ins.contains(&it);
            }
            (Some(Op::Constant), &[_, id, value]) if value == Scope::Workgroup as u32 => {
                work_group_scopes.push(id);
                return false;
            }
            _ => instruction.execution_scope(),
        };
        scope.is_some_and(|it| !work_group_scopes.contains(&it))
    })
}

pub fn disable_vectorizer(module: &mut Module) {
    if uses_sub_groups(module) {
        return;
    }
    let replaced = [ExecutionMode::SubgroupSize as u32, HINT[0]];
    let instructions = &mut module.instructions;
    instructions.retain(|it| !matches!(it.parts(), (Some(Op::ExecutionMode), [_, mode, ..]) if replaced.contains(mode)));
    let hints = Vec::from_iter(instructions.iter().filter_map(|it| match it.parts() {
        (Some(Op::EntryPoint), &[_, kernel, ..]) => Some(Instruction::new(
            Op::ExecutionMode,
            &[kernel, HINT[0], HINT[1]],
        )),
        _ => None,
    }));
    if let Some(last) = instructions
        .iter()
        .rposition(|it| it.op() == Some(Op::EntryPoint))
    {
        instructions.splice(last + 1..last + 1, hints);
    }
}
