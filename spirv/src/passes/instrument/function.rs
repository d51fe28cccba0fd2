//! Instruments one function.

use std::collections::{HashMap, HashSet};
use std::mem;

use rspirv::spirv::{BuiltIn, Op, Scope, StorageClass};

use super::access::{Access, Members, access_of, members_of};
use super::facts::Facts;
use super::operands::operand_ids;
use crate::builder::Builder;
use crate::checks::{Check, Flags, Operation, Site};
use crate::instruction::Instruction;

/// The ids of the functions that the pass adds.
#[derive(Clone, Copy)]
pub struct Functions {
    pub imports: [u32; Check::ALL.len()],
    /// See `known_chunks.rs`.
    pub read: u32,
}

pub struct Rewriter<'a> {
    facts: &'a Facts<'a>,
    builder: &'a mut Builder,
    functions: Functions,
    first_site: Site,
    /// The code that goes at the function's start.
    prologue: Vec<Instruction>,
    /// The work-item's linear id in its group, once some check has needed it.
    item: Option<u32>,
    /// For a kernel, its name and its added parameter.
    kernel: Option<(&'a str, u32)>,
    used: HashSet<u32>,
    needed: &'a HashSet<u32>,
    /// What takes the place of each pointer to local memory.
    replacements: HashMap<u32, u32>,
    /// For each load that only copies, the [`Flags::UNWRITTEN`] bit that its check has returned.
    unwritten: HashMap<u32, u32>,
}

impl<'a> Rewriter<'a> {
    pub fn new(
        facts: &'a Facts<'a>,
        needed: &'a HashSet<u32>,
        builder: &'a mut Builder,
        functions: Functions,
        first_site: Site,
    ) -> Self {
        Self {
            facts,
            builder,
            functions,
            first_site,
            prologue: Vec::new(),
            item: None,
            kernel: None,
            used: HashSet::new(),
            needed,
            replacements: HashMap::new(),
            unwritten: HashMap::new(),
        }
    }

    /// Adds the function to the builder's code. `start` is the index of its first instruction.
    pub fn rewrite(mut self, start: usize, body: &[Instruction]) -> Result<(), String> {
        let facts = self.facts;
        let Some(label) = body.iter().position(|it| it.op() == Some(Op::Label)) else {
            self.builder.code.extend_from_slice(body);
            return Ok(());
        };
        self.used = (body.iter().flat_map(|it| operand_ids(it, facts.opencl))).collect();
        self.copy_header(&body[..label]);
        self.builder.code.push(body[label].clone());
        let prologue_position = self.builder.code.len();
        for global in facts.globals_behind(self.used.iter().copied()) {
            self.in_prologue(|this| {
                let size = facts.pointee_size(global).unwrap_or(0) as u64;
                let arguments = [this.address_of(global), this.builder.constant(size)];
                this.call(Check::Global, &arguments)
            });
        }
        for (offset, instruction) in body.iter().enumerate().skip(label + 1) {
            self.instruction(start + offset, instruction)?;
        }
        let code = &mut self.builder.code;
        let is_variable = |it: &&Instruction| it.op() == Some(Op::Variable);
        let at = prologue_position
            + code[prologue_position..]
                .iter()
                .take_while(is_variable)
                .count();
        code.splice(at..at, self.prologue);
        Ok(())
    }

    /// Copies what precedes the first block. A kernel gets its added parameter, and starts its check.
    fn copy_header(&mut self, header: &[Instruction]) {
        let facts = self.facts;
        let (long, mut parameters) = (self.builder.integer(64), Vec::new());
        for instruction in header {
            let mut copy = instruction.clone();
            match instruction.parts() {
                (Some(Op::Function), &[_, id, _, ty]) if facts.kernels.contains_key(&id) => {
                    let types = facts.definition(ty).map_or(&[][..], |it| &it.operands[1..]);
                    copy.operands[3] = self
                        .builder
                        .ty(Op::TypeFunction, &[types, &[long]].concat());
                    self.kernel = Some((&facts.kernels[&id], self.builder.id()));
                }
                (Some(Op::FunctionParameter), &[_, id]) => parameters.push(id),
                _ => {}
            }
            self.builder.code.push(copy);
        }
        let Some((_, launch)) = self.kernel else {
            return;
        };
        let code = &mut self.builder.code;
        let is_header =
            |it: &Instruction| matches!(it.op(), Some(Op::Function | Op::FunctionParameter));
        let at = code.iter().rposition(is_header).map_or(0, |last| last + 1);
        code.insert(at, Instruction::new(Op::FunctionParameter, &[long, launch]));
        self.in_prologue(|this| {
            let axes = [BuiltIn::WorkgroupId, BuiltIn::NumWorkgroups];
            let [position, range] = axes.map(|it| this.builder.read_axes(it));
            let group = this.builder.linear(position, range);
            this.call(Check::Start, &[launch, group])
        });
        for (index, parameter) in parameters.into_iter().enumerate() {
            if matches!(facts.pointer(parameter), Some((StorageClass::Workgroup, _))) {
                self.move_local(parameter, index as u64, 0);
            }
        }
    }

    /// `emit` must not come here again.
    fn in_prologue(&mut self, emit: impl FnOnce(&mut Self) -> u32) -> u32 {
        mem::swap(&mut self.builder.code, &mut self.prologue);
        let result = emit(self);
        mem::swap(&mut self.builder.code, &mut self.prologue);
        result
    }

    fn call(&mut self, check: Check, arguments: &[u32]) -> u32 {
        let function = self.functions.imports[check as usize];
        (self.builder).emit_long(Op::FunctionCall, &[&[function], arguments].concat())
    }

    fn item(&mut self) -> u32 {
        let item = self.item.unwrap_or_else(|| {
            self.in_prologue(|this| {
                // The linear id is no built-in of OpenCL 1.2.
                let axes = [BuiltIn::LocalInvocationId, BuiltIn::WorkgroupSize];
                let [position, range] = axes.map(|it| this.builder.read_axes(it));
                this.builder.linear(position, range)
            })
        });
        *self.item.insert(item)
    }

    fn address_of(&mut self, pointer: u32) -> u32 {
        self.builder.emit_long(Op::ConvertPtrToU, &[pointer])
    }

    fn site(&self, index: usize) -> Site {
        Site(self.first_site.0 + index as u32)
    }

    fn operation(&mut self, index: usize, size: usize, mut flags: Flags) -> u32 {
        flags.set(
            Flags::IN_HEADER,
            self.facts.source.is_in_header(index) == Some(true),
        );
        (self.builder).constant(Operation::new(self.site(index), size, flags).0)
    }

    fn move_local(&mut self, pointer: u32, key: u64, size: usize) -> u32 {
        let moved = self.in_prologue(|this| {
            let arguments = [key, size as u64].map(|it| this.builder.constant(it));
            let (address, ty) = (
                this.call(Check::Local, &arguments),
                this.facts.type_of(pointer),
            );
            (this.builder).emit(Op::ConvertUToPtr, ty.unwrap_or(0), &[address])
        });
        self.replacements.insert(pointer, moved);
        moved
    }

    /// Returns what the new code uses for `id`.
    fn replace(&mut self, id: u32) -> u32 {
        let facts = self.facts;
        if let Some(replacement) = self.replacements.get(&id) {
            return *replacement;
        }
        let definition = facts
            .definition(id)
            .filter(|_| facts.local_constants.contains(&id));
        match (definition.map(Instruction::parts), facts.pointee_size(id)) {
            (Some((Some(Op::Variable), _)), Some(size @ 1..)) => {
                let key = self.site(facts.index_of(id).unwrap_or(0));
                self.move_local(id, key.0.into(), size)
            }
            (Some((Some(Op::SpecConstantOp), [ty, _, op, operands @ ..])), _) => {
                // This entry ends the recursion in a module whose constants form a circle.
                self.replacements.insert(id, id);
                let operands = Vec::from_iter(operands.iter().map(|it| self.replace(*it)));
                let op = Op::from_u32(*op).unwrap_or(Op::Nop);
                let computed = self.in_prologue(|this| this.builder.emit(op, *ty, &operands));
                self.replacements.insert(id, computed);
                computed
            }
            _ => id,
        }
    }

    /// Converts an integer of any width, a float or a pointer to its bits.
    fn bits_of(&mut self, value: u32) -> Option<u32> {
        let (ty, mut value) = (self.facts.type_of(value)?, self.replace(value));
        let width = match self.facts.definition(ty)?.parts() {
            (Some(Op::TypePointer), _) => return Some(self.address_of(value)),
            (Some(Op::TypeInt), &[_, width @ ..=64, _]) => width,
            (Some(Op::TypeFloat), &[_, width @ (32 | 64), ..]) => {
                let integer = self.builder.integer(width);
                value = self.builder.emit(Op::Bitcast, integer, &[value]);
                width
            }
            _ => return None,
        };
        Some(match width {
            64 => value,
            _ => self.builder.emit_long(Op::UConvert, &[value]),
        })
    }

    fn instruction(&mut self, index: usize, original: &Instruction) -> Result<(), String> {
        let (facts, mut new) = (self.facts, original.clone());
        let mut position = if original.op() == Some(Op::ExtInst) {
            4
        } else {
            0
        };
        for id in operand_ids(original, facts.opencl) {
            position += new.operands[position..]
                .iter()
                .take_while(|it| **it != id)
                .count();
            new.operands[position] = self.replace(id);
            position += 1;
        }
        match original.parts() {
            (Some(Op::FunctionCall), &[_, _, callee, ..]) => {
                return self.function_call(index, callee, new);
            }
            (Some(op @ (Op::CopyMemory | Op::CopyMemorySized)), &[to, from, ref rest @ ..])
                if facts.needs_check(to) || facts.needs_check(from) =>
            {
                let size = match op {
                    Op::CopyMemory => {
                        (facts.pointee_size(to)).map(|it| self.builder.constant(it as u64))
                    }
                    _ => rest.first().and_then(|it| self.bits_of(*it)),
                };
                let size = size.ok_or("it has a copy of an unknown size")?;
                // The flags say which sides are checked.
                let mut flags = Flags::GENERIC;
                flags.set(Flags::WRITES, facts.needs_check(to));
                flags.set(Flags::READS, facts.needs_check(from));
                let [to, from] = [0, 1].map(|side| self.address_of(new.operands[side]));
                let arguments = [to, self.operation(index, 0, flags), self.item(), from, size];
                self.call(Check::Copy, &arguments);
                return Ok(());
            }
            _ => {}
        }
        let is_checked = |it: &Access| facts.needs_check(original.operands[it.position]);
        if let Some(access) = access_of(original, facts).filter(is_checked) {
            let pointer = self.check_access(index, original, &access);
            new.operands[access.position] = pointer;
        } else if let Some(members) = members_of(original) {
            self.check_barrier(index, members)?;
        }
        self.builder.code.push(new);
        Ok(())
    }

    fn function_call(
        &mut self,
        index: usize,
        callee: u32,
        mut call: Instruction,
    ) -> Result<(), String> {
        match (self.facts.kernels.get(&callee), self.kernel) {
            (None, _) => {}
            (Some(name), Some((own, launch))) if name == own => call.operands.push(launch),
            (Some(name), _) => return Err(format!("it calls the kernel {name} as a function")),
        }
        let enters_header = self.facts.header_functions.contains(&callee)
            && self.facts.source.is_in_header(index) == Some(false);
        let note = |this: &mut Self, site: Site| {
            if enters_header {
                let arguments = [this.builder.constant(site.0.into()), this.item()];
                this.call(Check::Call, &arguments);
            }
        };
        let site = self.site(index);
        note(self, site);
        let bracket = |this: &mut Self, check| {
            if this.facts.barrier_functions.contains(&callee) {
                let arguments = [this.operation(index, 0, Flags::empty()), this.item()];
                this.call(check, &arguments);
            }
        };
        bracket(self, Check::Enter);
        self.builder.code.push(call);
        bracket(self, Check::Leave);
        note(self, Site(0));
        Ok(())
    }

    /// Returns the pointer that the access has to use.
    fn check_access(&mut self, index: usize, original: &Instruction, access: &Access) -> u32 {
        let (facts, mut flags) = (self.facts, access.flags);
        let pointer = original.operands[access.position];
        let base = facts.base_of(pointer);
        let result = original
            .typed_result()
            .map(|it| it.1)
            .filter(|_| flags.contains(Flags::READS));
        let is_in = |set: &HashSet<u32>| result.is_some_and(|it| set.contains(&it));
        if is_in(self.needed) {
            flags |= Flags::NEEDS_VALUE;
        }
        flags.set(
            Flags::OBSERVES,
            flags.contains(Flags::ATOMIC) && is_in(&self.used),
        );
        flags.set(
            Flags::GENERIC,
            matches!(facts.pointer(base), Some((StorageClass::Generic, _))),
        );
        let value = access
            .stored
            .or(access.semantics)
            .and_then(|it| self.bits_of(it));
        flags.set(Flags::HAS_VALUE, access.stored.and(value).is_some());

        let mut operation = self.operation(index, access.size, flags);
        if let Some(&bit) = access.stored.and_then(|it| self.unwritten.get(&it)) {
            operation = self.builder.emit_long(Op::BitwiseOr, &[operation, bit]);
        }
        let [mut address, base] = [pointer, base].map(|it| {
            let replaced = self.replace(it);
            self.address_of(replaced)
        });
        let offset = access.offset.and_then(|(index, step)| {
            let factors = [self.bits_of(index)?, self.builder.constant(step as u64)];
            Some(self.builder.emit_long(Op::IMul, &factors))
        });
        if let Some(offset) = offset {
            address = self.builder.emit_long(Op::IAdd, &[address, offset]);
        }
        let value = value.unwrap_or_else(|| self.builder.constant(0));
        let arguments = [address, operation, self.item(), base, value];
        let is_global = !matches!(facts.pointer(pointer), Some((StorageClass::Workgroup, _)));
        let is_small_read = is_global && access.flags == Flags::READS && access.size <= 128;
        address = match self.kernel.filter(|_| is_small_read) {
            Some((_, launch)) => {
                let operands = [&[self.functions.read, launch][..], &arguments].concat();
                self.builder.emit_long(Op::FunctionCall, &operands)
            }
            None => self.call(Check::Access, &arguments),
        };
        if let Some(result) = result.filter(|_| !flags.contains(Flags::NEEDS_VALUE)) {
            let mask = self.builder.constant(Flags::UNWRITTEN.bits());
            let bit = self.builder.emit_long(Op::BitwiseAnd, &[address, mask]);
            address = self.builder.emit_long(Op::BitwiseXor, &[address, bit]);
            self.unwritten.insert(result, bit);
        }
        if let Some(offset) = offset {
            address = self.builder.emit_long(Op::ISub, &[address, offset]);
        }
        let ty = facts.type_of(pointer).unwrap_or(0);
        self.builder.emit(Op::ConvertUToPtr, ty, &[address])
    }

    fn check_barrier(&mut self, index: usize, members: Members) -> Result<(), String> {
        let known = match members {
            Members::Caller => Some(Scope::Invocation as u32),
            Members::SubGroup => Some(Scope::Subgroup as u32),
            Members::Of(id) => match self.facts.definition(id).map(Instruction::parts) {
                Some((Some(Op::Constant), &[_, _, scope])) => Some(scope),
                _ => None,
            },
        };
        let scope = match members {
            Members::Of(id) => self.bits_of(id),
            _ => known.map(|it| self.builder.constant(it.into())),
        };
        let scope = scope.ok_or("it has a barrier whose scope is no integer")?;
        let sub_group = match known.is_none_or(|it| it == Scope::Subgroup as u32) {
            true => {
                let integer = self.builder.integer(32);
                let id = self.builder.read(BuiltIn::SubgroupId, integer);
                self.builder.emit_long(Op::UConvert, &[id])
            }
            false => self.builder.constant(0),
        };
        let arguments = [
            scope,
            self.operation(index, 0, Flags::empty()),
            self.item(),
            sub_group,
        ];
        self.call(Check::Barrier, &arguments);
        Ok(())
    }
}
