//! Adds declarations and code to a module, for the passes that need many.

use std::collections::HashMap;

use rspirv::spirv::{BuiltIn, Capability, Decoration, LinkageType, Op, StorageClass};

use crate::decorations::Decorations;
use crate::instruction::{Instruction, string_words};
use crate::module::Module;

/// Collects new instructions by the section of the module that they belong in.
#[derive(Default)]
pub struct Builder {
    bound: u32,
    /// The id of each type and constant, by its opcode and its other operands.
    declared: HashMap<(u16, Vec<u32>), u32>,
    built_ins: HashMap<u32, u32>,
    /// The storage class of the module's built-in variables.
    built_in_class: u32,
    capabilities: Vec<Capability>,
    decorations: Vec<Instruction>,
    /// Types, constants, variables and then declarations of functions.
    globals: Vec<Instruction>,
    imports: Vec<Instruction>,
    pub code: Vec<Instruction>,
}

impl Builder {
    pub fn new(module: &Module) -> Self {
        let decorations = Decorations::new(module);
        let mut this = Self {
            bound: module.bound,
            built_in_class: StorageClass::Input as u32,
            ..Self::default()
        };
        for instruction in &module.instructions {
            match instruction.parts() {
                (Some(op), [id, operands @ ..]) if op.is_type() => {
                    (this.declared).insert((instruction.opcode, operands.to_vec()), *id);
                }
                (Some(Op::Variable), &[_, id, class, ..]) => {
                    if let Some(built_in) = decorations.value(id, Decoration::BuiltIn) {
                        this.built_ins.insert(built_in, id);
                        this.built_in_class = class;
                    }
                }
                _ => {}
            }
        }
        this
    }

    pub fn id(&mut self) -> u32 {
        self.bound = self.bound.wrapping_add(1);
        self.bound.wrapping_sub(1)
    }

    /// Returns a type or constant. Its id goes before the operand at `id_position`.
    fn declare(&mut self, op: Op, operands: &[u32], id_position: usize) -> u32 {
        let key = (op as u16, operands.to_vec());
        if let Some(id) = self.declared.get(&key) {
            return *id;
        }
        let (id, mut instruction) = (self.id(), Instruction::new(op, operands));
        instruction.operands.insert(id_position, id);
        self.globals.push(instruction);
        self.declared.insert(key, id);
        id
    }

    pub fn ty(&mut self, op: Op, operands: &[u32]) -> u32 {
        self.declare(op, operands, 0)
    }

    pub fn integer(&mut self, bits: u32) -> u32 {
        self.ty(Op::TypeInt, &[bits, 0])
    }

    /// Returns a constant of 64 bits.
    pub fn constant(&mut self, value: u64) -> u32 {
        let operands = [self.integer(64), value as u32, (value >> 32) as u32];
        self.declare(Op::Constant, &operands, 1)
    }

    /// Returns a constant of 32 bits.
    pub fn word(&mut self, value: u32) -> u32 {
        let operands = [self.integer(32), value];
        self.declare(Op::Constant, &operands, 1)
    }

    pub fn require(&mut self, capability: Capability) {
        if !self.capabilities.contains(&capability) {
            self.capabilities.push(capability);
        }
    }

    pub fn emit(&mut self, op: Op, ty: u32, operands: &[u32]) -> u32 {
        let id = self.id();
        (self.code).push(Instruction::new(op, &[&[ty, id], operands].concat()));
        id
    }

    /// Emits an instruction whose result is an integer of 64 bits.
    pub fn emit_long(&mut self, op: Op, operands: &[u32]) -> u32 {
        let long = self.integer(64);
        self.emit(op, long, operands)
    }

    fn mark_imported(&mut self, id: u32, name: &str) {
        let mut operands = vec![id, Decoration::LinkageAttributes as u32];
        operands.extend(string_words(name));
        operands.push(LinkageType::Import as u32);
        (self.decorations).push(Instruction::new(Op::Decorate, &operands));
        self.require(Capability::Linkage);
    }

    /// Declares a function of another module, whose parameters and result have the type `ty`.
    pub fn import(&mut self, name: &str, ty: u32, parameter_count: usize) -> u32 {
        let function_type = self.ty(Op::TypeFunction, &vec![ty; parameter_count + 1]);
        let id = self.id();
        self.mark_imported(id, name);
        (self.imports).push(Instruction::new(Op::Function, &[ty, id, 0, function_type]));
        for _ in 0..parameter_count {
            let parameter = Instruction::new(Op::FunctionParameter, &[ty, self.id()]);
            self.imports.push(parameter);
        }
        self.imports.push(Instruction::new(Op::FunctionEnd, &[]));
        id
    }

    /// Emits a load of a built-in variable, whose value has the type `ty`.
    pub fn read(&mut self, built_in: BuiltIn, ty: u32) -> u32 {
        let number = built_in as u32;
        if !self.built_ins.contains_key(&number) {
            let (id, class) = (self.id(), self.built_in_class);
            let pointer = self.ty(Op::TypePointer, &[class, ty]);
            (self.globals).push(Instruction::new(Op::Variable, &[pointer, id, class]));
            self.mark_imported(id, &format!("__spirv_BuiltIn{built_in:?}"));
            let operands = [id, Decoration::BuiltIn as u32, number];
            (self.decorations).push(Instruction::new(Op::Decorate, &operands));
            self.built_ins.insert(number, id);
        }
        self.emit(Op::Load, ty, &[self.built_ins[&number]])
    }

    /// Emits the loads of x, y and z of a built-in vector.
    pub fn read_axes(&mut self, built_in: BuiltIn) -> [u32; 3] {
        let long = self.integer(64);
        let vector = self.ty(Op::TypeVector, &[long, 3]);
        let vector = self.read(built_in, vector);
        [0, 1, 2].map(|axis| self.emit(Op::CompositeExtract, long, &[vector, axis]))
    }

    /// Emits the linear id of a position in a range.
    pub fn linear(&mut self, [x, y, z]: [u32; 3], [width, height, _]: [u32; 3]) -> u32 {
        let rows = self.emit_long(Op::IMul, &[z, height]);
        let rows = self.emit_long(Op::IAdd, &[rows, y]);
        let before = self.emit_long(Op::IMul, &[rows, width]);
        self.emit_long(Op::IAdd, &[before, x])
    }

    /// Adds the declarations to `module`, and replaces all its functions with [`Self::code`].
    pub fn finish(self, module: &mut Module) {
        let end = module.first_function();
        let instructions = &mut module.instructions;
        instructions.truncate(end);
        let is_type = |it: &Instruction| it.op().is_some_and(|op| op.is_type());
        // These go last, since Intel's reader adds to a group every decoration that precedes it.
        let at = instructions.iter().position(is_type).unwrap_or(end);
        instructions.splice(at..at, self.decorations);
        for capability in self.capabilities {
            let declaration = Instruction::new(Op::Capability, &[capability as u32]);
            if !instructions.contains(&declaration) {
                instructions.insert(0, declaration);
            }
        }
        instructions.extend(
            [self.globals, self.imports, self.code]
                .into_iter()
                .flatten(),
        );
        module.bound = self.bound;
    }
}
