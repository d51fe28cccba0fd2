//! Gives each chosen function private copies of the built-in variables that flattening changes. The
//! function fills them in when it starts, and reads them in place of the built-ins.

use std::collections::{BTreeMap, HashMap};
use std::mem;

use rspirv::spirv::{BuiltIn, Decoration, ExecutionMode, LinkageType, Op, StorageClass};

use super::choose::{Chosen, IdTypes, derived_pointer};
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

/// Makes new instructions, and collects them by the section of the module that they belong in.
#[derive(Default)]
struct Emitter {
    bound: u32,
    types: IdTypes,
    variables: HashMap<BuiltIn, u32>,
    /// The types of pointers to private memory, by what they point to.
    private_pointers: HashMap<u32, u32>,
    decorations: Vec<Instruction>,
    globals: Vec<Instruction>,
    code: Vec<Instruction>,
}

impl Emitter {
    fn id(&mut self) -> u32 {
        let next = self.bound.wrapping_add(1);
        mem::replace(&mut self.bound, next)
    }

    fn emit(&mut self, op: Op, ty: u32, operands: &[u32]) -> u32 {
        let id = self.id();
        (self.code).push(Instruction::new(op, &[&[ty, id], operands].concat()));
        id
    }

    fn binary(&mut self, op: Op, left: u32, right: u32) -> u32 {
        self.emit(op, self.types.scalar, &[left, right])
    }

    fn each(&mut self, op: Op, left: Axes, right: Axes) -> Axes {
        [0, 1, 2].map(|axis| self.binary(op, left[axis], right[axis]))
    }

    fn constant(&mut self, value: u32) -> Axes {
        let id = self.id();
        (self.globals).push(Instruction::new(
            Op::Constant,
            &[self.types.scalar, id, value, 0],
        ));
        [id; 3]
    }

    fn private_pointer_to(&mut self, to: u32) -> u32 {
        if !self.private_pointers.contains_key(&to) {
            let id = self.id();
            (self.globals).push(Instruction::new(Op::TypePointer, &[id, FUNCTION, to]));
            self.private_pointers.insert(to, id);
        }
        self.private_pointers[&to]
    }

    fn declare(&mut self, built_in: BuiltIn) -> u32 {
        let (id, [ty, class]) = (self.id(), self.types.variable);
        let mut name = format!("__spirv_BuiltIn{built_in:?}").into_bytes();
        name.resize((name.len() + 1).next_multiple_of(4), 0);
        let mut linkage = vec![id, Decoration::LinkageAttributes as u32];
        linkage.extend(name.as_chunks().0.iter().copied().map(u32::from_le_bytes));
        linkage.push(LinkageType::Import as u32);
        self.decorations.extend([
            Instruction::new(Op::Decorate, &linkage),
            Instruction::new(
                Op::Decorate,
                &[id, Decoration::BuiltIn as u32, built_in as u32],
            ),
        ]);
        (self.globals).push(Instruction::new(Op::Variable, &[ty, id, class]));
        self.variables.insert(built_in, id);
        id
    }

    /// Reads a built-in vector as the runtime gives it.
    fn read(&mut self, built_in: BuiltIn) -> Axes {
        let variable = self.variables.get(&built_in).copied();
        let variable = variable.unwrap_or_else(|| self.declare(built_in));
        let vector = self.emit(Op::Load, self.types.vector, &[variable]);
        [0, 1, 2].map(|axis| self.emit(Op::CompositeExtract, self.types.scalar, &[vector, axis]))
    }

    fn linear(&mut self, [x, y, z]: Axes, [width, height, _]: Axes) -> u32 {
        let rows = self.binary(Op::IMul, z, height);
        let rows = self.binary(Op::IAdd, rows, y);
        let before = self.binary(Op::IMul, rows, width);
        self.binary(Op::IAdd, before, x)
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
            (self.code).push(Instruction::new(Op::Variable, &[ty, copy, FUNCTION]));
        }
        let [packed, launched_size, launched_id, group, groups] = [
            BuiltIn::GlobalOffset,
            BuiltIn::WorkgroupSize,
            BuiltIn::LocalInvocationId,
            BuiltIn::WorkgroupId,
            BuiltIn::NumWorkgroups,
        ]
        .map(|built_in| self.read(built_in));
        let [shift, mask] = [32, u32::MAX].map(|value| self.constant(value));
        let offset = self.each(Op::BitwiseAnd, packed, mask);
        let difference = self.each(Op::ShiftRightLogical, packed, shift);
        let size = self.each(Op::BitwiseXor, difference, launched_size);

        let index = self.linear(launched_id, launched_size);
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
                BuiltIn::GlobalLinearId => self.linear(position, global_size),
                _ => self.emit(Op::CompositeConstruct, self.types.vector, &axes),
            };
            self.code.push(Instruction::new(Op::Store, &[copy, value]));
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
                    *redirected.entry(from).or_insert_with(|| self.id()),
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
            body.splice(start..start, self.code.drain(..));
        }
    }
}

pub fn rewrite(module: &mut Module, chosen: &Chosen) {
    let mut emitter = Emitter {
        bound: module.bound,
        types: chosen.types,
        variables: chosen.built_ins.iter().map(|(id, it)| (*it, *id)).collect(),
        ..Emitter::default()
    };
    let first_of = |op| {
        module
            .instructions
            .iter()
            .position(|it| it.op() == Some(op))
    };
    let (Some(first_decoration), Some(first_function)) =
        (first_of(Op::Decorate), first_of(Op::Function))
    else {
        return;
    };
    let functions = module.instructions.split_off(first_function);
    let mut code = Vec::new();
    for function in functions.split_inclusive(|it| it.op() == Some(Op::FunctionEnd)) {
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
    let at = first_decoration.min(first_function);
    module.instructions.splice(at..at, emitter.decorations);
    module
        .instructions
        .extend(emitter.globals.into_iter().chain(code));
    module.bound = emitter.bound;
}
