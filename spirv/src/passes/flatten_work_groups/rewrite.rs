//! Gives each chosen function private copies of the built-in variables that flattening changes. The
//! function fills them in when it starts, and reads them in place of the built-ins.

use std::collections::{BTreeMap, HashMap};

use rspirv::spirv::{BuiltIn, ExecutionMode, Op, StorageClass};

use super::choose::{Chosen, IdTypes, derived_pointer};
use crate::builder::Builder;
use crate::instruction::Instruction;
use crate::module::Module;

const FUNCTION: u32 = StorageClass::Function as u32;
const LOCAL_SIZE: u32 = ExecutionMode::LocalSize as u32;

const CHANGED: [BuiltIn; 7] = [
    BuiltIn::LocalInvocationId,
    BuiltIn::GlobalInvocationId,
    BuiltIn::WorkgroupSize,
    BuiltIn::EnqueuedWorkgroupSize,
    BuiltIn::GlobalSize,
    BuiltIn::GlobalOffset,
    BuiltIn::GlobalLinearId,
];

/// The ids of a value for each of x, y and z.
type Axes = [u32; 3];

struct Emitter {
    builder: Builder,
    types: IdTypes,
}

impl Emitter {
    fn binary(&mut self, op: Op, left: u32, right: u32) -> u32 {
        self.builder.emit_long(op, &[left, right])
    }

    fn each(&mut self, op: Op, left: Axes, right: Axes) -> Axes {
        [0, 1, 2].map(|axis| self.binary(op, left[axis], right[axis]))
    }

    fn private_pointer_to(&mut self, to: u32) -> u32 {
        self.builder.ty(Op::TypePointer, &[FUNCTION, to])
    }

    /// Emits the start of a function, which defines and fills in these copies of built-ins.
    fn fill_in(&mut self, copies: &BTreeMap<u32, BuiltIn>) {
        for (&copy, &built_in) in copies {
            let is_scalar = built_in == BuiltIn::GlobalLinearId;
            let ty = self.private_pointer_to(if is_scalar {
                self.types.scalar
            } else {
                self.types.vector
            });
            (self.builder.code).push(Instruction::new(Op::Variable, &[ty, copy, FUNCTION]));
        }
        let [packed, launched_size, launched_id, group, groups] = [
            BuiltIn::GlobalOffset,
            BuiltIn::WorkgroupSize,
            BuiltIn::LocalInvocationId,
            BuiltIn::WorkgroupId,
            BuiltIn::NumWorkgroups,
        ]
        .map(|built_in| self.builder.read_axes(built_in));
        let [shift, mask] = [32, u32::MAX].map(|value| [self.builder.constant(value.into()); 3]);
        let offset = self.each(Op::BitwiseAnd, packed, mask);
        let difference = self.each(Op::ShiftRightLogical, packed, shift);
        let size = self.each(Op::BitwiseXor, difference, launched_size);

        let index = self.builder.linear(launched_id, launched_size);
        let row = self.binary(Op::UDiv, index, size[0]);
        let local_id = [
            self.binary(Op::UMod, index, size[0]),
            self.binary(Op::UMod, row, size[1]),
            self.binary(Op::UDiv, row, size[1]),
        ];
        let group_start = self.each(Op::IMul, group, size);
        let position = self.each(Op::IAdd, group_start, local_id);
        let global_size = self.each(Op::IMul, groups, size);

        for (&copy, &built_in) in copies {
            let axes = match built_in {
                BuiltIn::LocalInvocationId => local_id,
                BuiltIn::GlobalInvocationId => self.each(Op::IAdd, position, offset),
                BuiltIn::GlobalSize => global_size,
                BuiltIn::GlobalOffset => offset,
                _ => size,
            };
            let value = match built_in {
                BuiltIn::GlobalLinearId => self.builder.linear(position, global_size),
                _ => self
                    .builder
                    .emit(Op::CompositeConstruct, self.types.vector, &axes),
            };
            self.builder
                .code
                .push(Instruction::new(Op::Store, &[copy, value]));
        }
    }

    /// Rewrites the instructions of one function.
    fn function(&mut self, body: &mut Vec<Instruction>, chosen: &Chosen) {
        let mut copies = BTreeMap::new();
        // Each pointer into a changed built-in, with the pointer into its copy.
        let mut redirected = HashMap::new();
        for instruction in body.iter_mut() {
            let derived = derived_pointer(instruction);
            let from = match (instruction.parts(), derived) {
                ((Some(Op::Load | Op::PtrCastToGeneric), &[_, _, from, ..]), _)
                | (_, Some((_, from))) => from,
                _ => continue,
            };
            if let Some(built_in) = chosen
                .built_ins
                .get(&from)
                .filter(|it| CHANGED.contains(it))
            {
                copies.insert(
                    *redirected.entry(from).or_insert_with(|| self.builder.id()),
                    *built_in,
                );
            }
            let Some(&to) = redirected.get(&from) else {
                continue;
            };
            instruction.operands[2] = to;
            if let Some((id, _)) = derived {
                let pointee = chosen.pointees.get(&instruction.operands[0]);
                instruction.operands[0] =
                    self.private_pointer_to(*pointee.unwrap_or(&self.types.scalar));
                redirected.insert(id, id);
            }
        }
        let label = body.iter().position(|it| it.op() == Some(Op::Label));
        if let (Some(label), false) = (label, copies.is_empty()) {
            self.fill_in(&copies);
            let declared =
                (body[label + 1..].iter()).take_while(|it| it.op() == Some(Op::Variable));
            let start = label + 1 + declared.count();
            body.splice(start..start, self.builder.code.drain(..));
        }
    }
}

pub fn rewrite(module: &mut Module, chosen: &Chosen) {
    let mut emitter = Emitter {
        builder: Builder::new(module),
        types: chosen.types,
    };
    let mut code = Vec::new();
    for (_, function) in module.functions() {
        let mut body = function.to_vec();
        let header = body.iter().find(|it| it.op() == Some(Op::Function));
        if header
            .and_then(Instruction::typed_result)
            .is_some_and(|(_, id, _)| chosen.functions.contains(&id))
        {
            emitter.function(&mut body, chosen);
        }
        code.append(&mut body);
    }
    for instruction in &mut module.instructions {
        if let (Some(Op::ExecutionMode), &[kernel, LOCAL_SIZE, x, y, z]) = instruction.parts()
            && chosen.kernels.contains_key(&kernel)
        {
            let row = x.saturating_mul(y).saturating_mul(z);
            *instruction = Instruction::new(Op::ExecutionMode, &[kernel, LOCAL_SIZE, row, 1, 1]);
        }
    }
    emitter.builder.code = code;
    emitter.builder.finish(module);
}
