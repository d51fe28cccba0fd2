//! Reads a module: its types, constants and globals, and where its functions are.
//!
//! A declaration that cannot be translated is an error only if something uses it.

use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use rspirv::spirv::{Decoration, ExecutionMode, LinkageType, Op, StorageClass};
use zepi_spirv::{Instruction, Interface, string};

use crate::constant::{Address, BUDGET, Constant};
use crate::operation::ASSERT;
use crate::types::{Definitions, Shape, Type};
use crate::{Input, Result, blame, malformed, unsupported};

/// What an id outside functions stands for.
pub enum Item<'a> {
    Type(Rc<Type>),
    /// Also the address of a global.
    Constant(Constant),
    /// An operation on constants that is left to the compiler.
    Operation(Rc<Type>, Op, &'a [u32]),
    /// A pointer to a work-item's id, or the like.
    BuiltIn(Rc<Type>, u32),
    /// A set of extended instructions. All but OpenCL's only describe the source.
    InstructionSet {
        is_opencl: bool,
    },
}

pub struct Variable {
    pub kind: Rc<Type>,
    pub class: StorageClass,
    pub initial: Option<u32>,
}

pub struct Function<'a> {
    pub result: u32,
    /// Each one's type and id.
    pub parameters: Vec<(u32, u32)>,
    /// Empty for an import.
    pub body: Vec<Instruction<'a>>,
}

#[derive(Default)]
pub struct Module<'a> {
    pub interface: Interface,
    pub variables: BTreeMap<u32, Variable>,
    pub functions: BTreeMap<u32, Function<'a>>,
    /// Some kernel forbids fusing a product and a sum.
    pub forbids_contraction: bool,
    /// The function that a failed `assert` calls, where the module has one of its own.
    pub assertion: Option<u32>,
    items: HashMap<u32, Result<Item<'a>>>,
    /// Each starts with the kind of decoration.
    decorations: HashMap<u32, Vec<&'a [u32]>>,
}

/// What reading needs beside the module.
struct Reader<'a> {
    specialised: &'a [(u32, Vec<u8>)],
    definitions: &'a mut Definitions,
    budget: usize,
}

impl<'a> Module<'a> {
    pub fn read(input: &Input, words: &'a [u32], definitions: &mut Definitions) -> Result<Self> {
        let interface = zepi_spirv::read(input.spirv)
            .map_err(|problem| format!("the module is not valid SPIR-V: {problem}"))?;
        let mut module = Self {
            interface,
            ..Self::default()
        };
        let mut reader = Reader {
            specialised: input.constants,
            definitions,
            budget: BUDGET,
        };
        let mut instructions = zepi_spirv::instructions(words);
        while let Some(instruction) = instructions.next() {
            match (instruction.op(), instruction.operands()) {
                (Some(Op::Function), &[result, id, ..]) => {
                    let inside =
                        (&mut instructions).take_while(|it| it.op() != Some(Op::FunctionEnd));
                    module.functions.insert(id, Function::new(result, inside));
                }
                (Some(Op::Decorate), [id, decoration @ ..]) => {
                    module.decorations.entry(*id).or_default().push(decoration);
                }
                (Some(Op::Name), [id, name @ ..])
                    if string(name).is_some_and(|it| it.0 == ASSERT) =>
                {
                    module.assertion = Some(*id);
                }
                (Some(Op::GroupDecorate), [group, targets @ ..]) => {
                    let mut shared = module.decorations.get(group).cloned().unwrap_or_default();
                    shared.truncate(16);
                    for id in targets {
                        module.decorations.entry(*id).or_default().extend(&shared);
                    }
                }
                (Some(Op::ExecutionMode), &[_, mode, ..]) => {
                    module.forbids_contraction |= mode == ExecutionMode::ContractionOff as u32;
                }
                _ => module.declare(instruction, &mut reader),
            }
        }
        Ok(module)
    }

    fn declare(&mut self, instruction: Instruction<'a>, reader: &mut Reader) {
        let (id, item) = match (instruction.op(), instruction.operands()) {
            (Some(Op::ExtInstImport), [id, name @ ..]) => {
                let is_opencl = string(name).is_some_and(|it| it.0 == "OpenCL.std");
                (*id, Ok(Item::InstructionSet { is_opencl }))
            }
            (Some(op), [id, rest @ ..]) if op.is_type() || op == Op::TypeForwardPointer => {
                (*id, self.new_type(op, *id, rest, reader).map(Item::Type))
            }
            (op, _) => match (op, instruction.typed_result()) {
                (Some(op), Some((kind, id, rest))) => {
                    (id, self.new_value(op, kind, id, rest, reader))
                }
                _ => return,
            },
        };
        // The complaint about a declaration that this one rests on is kept whole, and not added to.
        let item = match item {
            Err(problem) if problem.starts_with(USES) => Err(problem),
            item => blame(instruction, item).map_err(|problem| format!("{USES}{problem}")),
        };
        self.items.insert(id, item);
    }

    fn new_type(&self, op: Op, id: u32, operands: &[u32], reader: &mut Reader) -> Result<Rc<Type>> {
        let pointer = |class, to| Type::scalar(Shape::Pointer(StorageClass::from_u32(class), to));
        let sized = |id| match self.kind(id)? {
            kind if kind.is_void() => malformed(),
            kind => Ok(kind),
        };
        match (op, operands) {
            (Op::TypeVoid, _) => Type::scalar(Shape::Void),
            (Op::TypeBool, _) => Type::scalar(Shape::Bool),
            (Op::TypeInt, &[bits, _]) => Type::scalar(Shape::Integer(bits)),
            (Op::TypeFloat, &[bits]) => Type::scalar(Shape::Float(bits)),
            (Op::TypePointer, &[class, to]) => pointer(class, to),
            (Op::TypeForwardPointer, &[class]) => pointer(class, 0),
            (Op::TypeEvent, _) => Type::scalar(Shape::Pointer(None, 0)),
            (Op::TypeOpaque, _) => Type::structure(Vec::new(), false, reader.definitions),
            (Op::TypeVector, &[element, count]) => Type::vector(sized(element)?, count as usize),
            (Op::TypeArray, &[element, count]) => {
                let count = self.constant(count).and_then(Constant::integer);
                let count = count.ok_or("has a length that is no plain constant")?;
                Type::array(sized(element)?, count as usize, reader.definitions)
            }
            (Op::TypeStruct, members) => {
                let members = members.iter().map(|it| sized(*it)).collect::<Result<_>>()?;
                let is_packed = self.decoration(id, Decoration::CPacked).is_some();
                Type::structure(members, is_packed, reader.definitions)
            }
            _ => unsupported(),
        }
    }

    fn new_value(
        &mut self,
        op: Op,
        kind: u32,
        id: u32,
        operands: &'a [u32],
        reader: &mut Reader,
    ) -> Result<Item<'a>> {
        let kind = self.kind(kind)?;
        let spec_id = self.number(id, Decoration::SpecId);
        let given = reader.specialised.iter().rfind(|it| Some(it.0) == spec_id);
        let bytes = match (op, operands, given) {
            (Op::SpecConstant | Op::SpecConstantTrue | Op::SpecConstantFalse, _, Some(given)) => {
                given.1.clone()
            }
            (Op::Constant | Op::SpecConstant, words, _) => {
                words.iter().flat_map(|it| it.to_le_bytes()).collect()
            }
            (Op::ConstantTrue | Op::SpecConstantTrue, ..) => vec![1],
            (Op::ConstantFalse | Op::SpecConstantFalse | Op::ConstantNull | Op::Undef, ..) => {
                vec![]
            }
            (Op::ConstantComposite | Op::SpecConstantComposite, parts, _) => {
                let parts = parts.iter().map(|it| self.known(*it));
                let parts = parts.collect::<Result<Vec<_>>>()?;
                return Constant::composite(kind, &parts, &mut reader.budget).map(Item::Constant);
            }
            (Op::SpecConstantOp, [op, operands @ ..], _) => {
                let op = Op::from_u32(*op).map_or_else(malformed, Ok)?;
                let folded = self.fold(&kind, op, operands, &|id| self.constant(id));
                return Ok(folded.map_or(Item::Operation(kind, op, operands), Item::Constant));
            }
            (Op::Variable, [_, initial @ ..], _) => {
                return self.new_variable(kind, id, initial.first().copied());
            }
            _ => return unsupported(),
        };
        Ok(Item::Constant(Constant::new(kind, bytes)))
    }

    fn new_variable(
        &mut self,
        pointer: Rc<Type>,
        id: u32,
        initial: Option<u32>,
    ) -> Result<Item<'a>> {
        use StorageClass::{
            CrossWorkgroup, DeviceOnlyALTERA, HostOnlyALTERA, UniformConstant, Workgroup,
        };
        if let Some(built_in) = self.number(id, Decoration::BuiltIn) {
            return Ok(Item::BuiltIn(pointer, built_in));
        }
        let (class, kind) = self.pointee(&pointer)?;
        let class = match class {
            Some(class @ (CrossWorkgroup | UniformConstant | Workgroup)) => class,
            Some(DeviceOnlyALTERA | HostOnlyALTERA) => CrossWorkgroup,
            Some(other) => return Err(format!("of the storage class {other:?} is not supported")),
            None => return malformed(),
        };
        let variable = Variable {
            kind,
            class,
            initial,
        };
        self.variables.insert(id, variable);
        let address = Address {
            variable: id,
            offset: 0,
        };
        Ok(Item::Constant(Constant::pointing(pointer, address)))
    }

    /// The result of an operation that only recasts or moves the address of a global.
    pub fn fold<'c>(
        &self,
        kind: &Rc<Type>,
        op: Op,
        operands: &[u32],
        known: &dyn Fn(u32) -> Option<&'c Constant>,
    ) -> Option<Constant> {
        let (base, indices) = operands.split_first()?;
        let base = known(*base)?;
        if !matches!(kind.shape, Shape::Pointer(..) | Shape::Integer(64)) {
            return None;
        }
        let Some(mut address) = base.address() else {
            let is_cast = matches!(
                op,
                Op::PtrCastToGeneric | Op::GenericCastToPtr | Op::Bitcast
            );
            let is_null = base.bytes.is_empty() && base.addresses.is_empty();
            return (is_cast && is_null).then(|| Constant::new(kind.clone(), Vec::new()));
        };
        match op {
            Op::PtrCastToGeneric | Op::GenericCastToPtr | Op::Bitcast => {}
            Op::ConvertPtrToU | Op::ConvertUToPtr => {}
            _ => {
                let steps = self.steps(op, &base.kind, indices, &|id| known(id)?.integer());
                let (offset, scaled) = steps.ok()?;
                address.offset = address.offset.wrapping_add(offset as u64);
                scaled.is_empty().then_some(())?;
            }
        }
        Some(Constant::pointing(kind.clone(), address))
    }

    /// How far an access chain goes: a fixed offset, and each index that is not fixed with its stride.
    pub fn steps(
        &self,
        op: Op,
        base: &Type,
        indices: &[u32],
        fixed: &dyn Fn(u32) -> Option<i64>,
    ) -> Result<(i64, Vec<(u32, usize)>)> {
        let mut steps_over_whole = match op {
            Op::PtrAccessChain | Op::InBoundsPtrAccessChain => true,
            Op::AccessChain | Op::InBoundsAccessChain => false,
            _ => return unsupported(),
        };
        let (mut kind, mut offset, mut scaled) = (self.pointee(base)?.1, 0_i64, Vec::new());
        for &index in indices {
            kind = match (&kind.shape, fixed(index)) {
                _ if std::mem::take(&mut steps_over_whole) => kind,
                (Shape::Vector(element, _) | Shape::Array(element, _), _) => element.clone(),
                (Shape::Structure(_), Some(member)) => {
                    let (member, at) = kind.part(member as usize).map_or_else(malformed, Ok)?;
                    offset = offset.wrapping_add(at as i64);
                    kind = member.clone();
                    continue;
                }
                _ => return malformed(),
            };
            let stride = kind.layout.size;
            match fixed(index) {
                Some(count) => offset = offset.wrapping_add(count.wrapping_mul(stride as i64)),
                None => scaled.push((index, stride)),
            }
        }
        Ok((offset, scaled))
    }

    pub fn item(&self, id: u32) -> Result<&Item<'a>> {
        match self.items.get(&id) {
            Some(item) => item.as_ref().map_err(String::clone),
            None if self.functions.contains_key(&id) => {
                Err(format!("{USES}a pointer to a function is not supported"))
            }
            None => Err(format!("{USES}nothing that is supported defines id {id}")),
        }
    }

    pub fn kind(&self, id: u32) -> Result<Rc<Type>> {
        match self.item(id)? {
            Item::Type(kind) => Ok(kind.clone()),
            _ => malformed(),
        }
    }

    pub fn pointee(&self, pointer: &Type) -> Result<(Option<StorageClass>, Rc<Type>)> {
        match pointer.shape {
            Shape::Pointer(class, to) => Ok((class, self.kind(to)?)),
            _ => malformed(),
        }
    }

    pub fn known(&self, id: u32) -> Result<&Constant> {
        match self.item(id)? {
            Item::Constant(constant) => Ok(constant),
            Item::Operation(_, op, _) => Err(format!(
                "{USES}OpSpecConstantOp with Op{op:?} is not supported inside another constant"
            )),
            _ => malformed(),
        }
    }

    pub fn constant(&self, id: u32) -> Option<&Constant> {
        match self.items.get(&id)? {
            Ok(Item::Constant(constant)) => Some(constant),
            _ => None,
        }
    }

    /// The operands of each decoration of a kind.
    pub fn decorations(&self, id: u32, kind: Decoration) -> impl Iterator<Item = &'a [u32]> {
        let all = self.decorations.get(&id).into_iter().flatten();
        all.filter_map(move |it| it.strip_prefix(&[kind as u32]))
    }

    pub fn decoration(&self, id: u32, kind: Decoration) -> Option<&'a [u32]> {
        self.decorations(id, kind).next()
    }

    /// The first operand of a decoration.
    pub fn number(&self, id: u32, kind: Decoration) -> Option<u32> {
        self.decoration(id, kind)?.first().copied()
    }

    /// The name that links a function or a variable, and whether another module defines it.
    pub fn linkage(&self, id: u32) -> Option<(String, bool)> {
        let (name, linkage) = string(self.decoration(id, Decoration::LinkageAttributes)?)?;
        Some((name, linkage == [LinkageType::Import as u32]))
    }
}

/// Goes between an instruction's name and the complaint about what it uses.
const USES: &str = "cannot be translated, since ";

impl<'a> Function<'a> {
    fn new(result: u32, inside: impl Iterator<Item = Instruction<'a>>) -> Self {
        let (mut parameters, mut body) = (Vec::new(), Vec::new());
        for instruction in inside {
            match (instruction.op(), instruction.operands()) {
                (Some(Op::FunctionParameter), &[kind, id]) => parameters.push((kind, id)),
                (Some(Op::Line | Op::NoLine), _) => {}
                _ => body.push(instruction),
            }
        }
        Self {
            result,
            parameters,
            body,
        }
    }
}
