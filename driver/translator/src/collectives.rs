//! Finds the instructions at which a work-item waits for others, and the calls that lead to them.

use std::collections::HashMap;

use rspirv::spirv::{Op, Scope};
use zepi_spirv::Instruction;

use crate::constant::Constant;
use crate::link::{Program, Symbol};

/// Which work-items an instruction waits for.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Collective {
    #[default]
    No,
    /// All of the sub-group or work-group.
    Uniform,
    /// Those of the sub-group whose control flow leads them to it together.
    NonUniform,
}

/// What a call calls. `None` stands for all functions whose address is taken.
type Callee = Option<Symbol>;

/// For each function, the greatest [`Collective`] in it and in all that it calls.
pub struct Collectives(HashMap<Callee, Collective>);

fn callee_of(program: &Program, caller: Symbol, instruction: &Instruction) -> Option<Callee> {
    match instruction.parts() {
        (Some(Op::FunctionCall), &[_, _, callee, ..]) => {
            program.resolve(caller.module, callee).ok().map(Some)
        }
        (Some(Op::FunctionPointerCallINTEL), _) => Some(None),
        _ => None,
    }
}

/// SPIR-V has no barrier for a part of a sub-group. DPC++ emits a fence in its place, relies on
/// lockstep, and may widen the scope to the work-group. Without optimisation the scope is not a
/// constant, but the function has a known name.
fn is_non_uniform_barrier(program: &Program, function: Symbol, scope: u32) -> bool {
    let module = &program.modules[function.module];
    match module.constant(scope).and_then(Constant::integer) {
        Some(scope) => [Scope::Subgroup, Scope::Workgroup]
            .iter()
            .any(|it| *it as i64 == scope),
        None => module.barrier_functions.contains(&function.id),
    }
}

fn own_kind(program: &Program, function: Symbol, instruction: &Instruction) -> Collective {
    use Op::*;
    let is_in = |first: Op, last: Op| (first as u16..=last as u16).contains(&instruction.opcode);
    match instruction.parts() {
        (Some(MemoryBarrier), &[scope, _]) if is_non_uniform_barrier(program, function, scope) => {
            Collective::NonUniform
        }
        (Some(GroupNonUniformRotateKHR), _) => Collective::NonUniform,
        (Some(ControlBarrier | GroupWaitEvents), _) => Collective::Uniform,
        _ if is_in(GroupNonUniformInverseBallot, GroupNonUniformBallotFindMSB) => Collective::No,
        _ if is_in(GroupNonUniformElect, GroupNonUniformQuadSwap) => Collective::NonUniform,
        _ if is_in(GroupAll, GroupSMax)
            || is_in(GroupIMulKHR, GroupLogicalXorKHR)
            || is_in(SubgroupShuffleINTEL, SubgroupShuffleXorINTEL) =>
        {
            Collective::Uniform
        }
        _ => Collective::No,
    }
}

impl Collectives {
    pub fn find(program: &Program) -> Self {
        let (mut callers, mut pending) = (HashMap::<Callee, Vec<Callee>>::new(), Vec::new());
        for (symbol, function) in program.functions() {
            for instruction in &function.body {
                if let Some(callee) = callee_of(program, symbol, instruction) {
                    callers.entry(callee).or_default().push(Some(symbol));
                }
            }
            let kinds = function.body.iter().map(|it| own_kind(program, symbol, it));
            pending.extend(kinds.max().map(|kind| (Some(symbol), kind)));
        }
        for symbol in program.function_pointers.values() {
            callers.entry(Some(*symbol)).or_default().push(None);
        }
        let mut kinds = HashMap::new();
        while let Some((callee, kind)) = pending.pop() {
            if kind > kinds.get(&callee).copied().unwrap_or_default() {
                kinds.insert(callee, kind);
                let callers = callers.get(&callee).into_iter().flatten();
                pending.extend(callers.map(|caller| (*caller, kind)));
            }
        }
        Self(kinds)
    }

    /// Whether the function must be told which work-items have called it together.
    pub fn needs_lanes(&self, function: Symbol) -> bool {
        self.0.get(&Some(function)) == Some(&Collective::NonUniform)
    }

    pub fn of(&self, program: &Program, function: Symbol, instruction: &Instruction) -> Collective {
        match callee_of(program, function, instruction) {
            Some(callee) => self.0.get(&callee).copied().unwrap_or_default(),
            // Beside other non-uniform operations, a fence of any scope may stand for a barrier.
            None if instruction.op() == Some(Op::MemoryBarrier) && self.needs_lanes(function) => {
                Collective::NonUniform
            }
            None => own_kind(program, function, instruction),
        }
    }
}
