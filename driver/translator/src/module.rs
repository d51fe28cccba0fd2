//! Interprets the declarations of one SPIR-V module: its types, constants, variables and functions.
//!
//! A declaration that cannot be translated is stored with its error, and fails the build only if a
//! kernel uses it.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::rc::Rc;

use rspirv::spirv::{Decoration, ExecutionMode, Op, StorageClass};
use sha2::{Digest, Sha256};
use zepi_spirv::{Decorations, Instruction, Interface, Layout, literal_string};

use crate::constant::{Address, Constant, MAX_COMPOSITE_BYTES};
use crate::error::{BECAUSE, MALFORMED, Result, malformed, unsupported};
use crate::types::{Structs, Type, TypeKind};

/// The function of DPC++'s device library that a failed `assert` calls.
pub const ASSERT_FAIL: &str = "__devicelib_assert_fail";

/// Instructions that neither compute a value nor change memory.
const HINTS: [Op; 7] = [
    Op::Nop,
    Op::LoopMerge,
    Op::SelectionMerge,
    Op::LoopControlINTEL,
    Op::LifetimeStart,
    Op::LifetimeStop,
    Op::SubgroupBlockPrefetchINTEL,
];

/// What an id at module scope stands for.
pub enum Item {
    Type(Rc<Type>),
    /// A constant, or the address of a variable.
    Constant(Constant),
    /// An `OpSpecConstantOp` that is left for NVRTC to evaluate. See [`Module::constant_ops`].
    ConstantOp(Op),
    /// A built-in variable, such as the global id: its pointer type, and its `BuiltIn` number.
    BuiltIn(Rc<Type>, u32),
    /// A set of extended instructions. All but OpenCL's hold only debug information.
    InstructionSet {
        is_opencl: bool,
    },
}

pub struct Variable {
    pub ty: Rc<Type>,
    pub class: StorageClass,
    pub initializer: Option<u32>,
}

#[derive(Default)]
pub struct Function<'a> {
    pub return_type: u32,
    /// The type id and the id of each parameter.
    pub parameters: Vec<(u32, u32)>,
    /// The body is empty if the function is imported.
    pub body: Vec<&'a Instruction>,
}

pub struct Module<'a> {
    pub interface: Interface,
    pub decorations: Decorations<'a>,
    pub variables: BTreeMap<u32, Variable>,
    pub functions: BTreeMap<u32, Function<'a>>,
    /// The id, type, opcode and operands of each [`Item::ConstantOp`], in the module's order.
    pub constant_ops: Vec<(u32, Rc<Type>, Op, &'a [u32])>,
    /// Whether any kernel has the execution mode `ContractionOff`, which forbids fused
    /// multiply-add.
    pub forbids_contraction: bool,
    /// The id of [`ASSERT_FAIL`], if the module has a copy of it that has no linkage name.
    pub assert_fail: Option<u32>,
    /// The functions with which DPC++'s headers implement `group_barrier`.
    pub barrier_functions: HashSet<u32>,
    /// For each constant pointer to a function, its value and the function's id.
    pub function_pointers: Vec<(u64, u32)>,
    items: HashMap<u32, Result<Item>>,
    spec_values: &'a [(u32, Vec<u8>)],
    /// How many more bytes the composite constants may take.
    budget: usize,
}

impl<'a> Module<'a> {
    /// Fails only if the module is not valid SPIR-V.
    pub fn new(
        spirv: &'a zepi_spirv::Module,
        spec_values: &'a [(u32, Vec<u8>)],
        structs: &mut Structs,
    ) -> Result<Self> {
        zepi_spirv::validate(spirv)?;
        let mut module = Self {
            interface: zepi_spirv::reflect(spirv)?,
            decorations: Decorations::new(spirv),
            variables: BTreeMap::new(),
            functions: BTreeMap::new(),
            constant_ops: Vec::new(),
            forbids_contraction: false,
            assert_fail: None,
            barrier_functions: HashSet::new(),
            function_pointers: Vec::new(),
            items: HashMap::new(),
            spec_values,
            budget: MAX_COMPOSITE_BYTES,
        };
        let mut instructions = spirv.instructions.iter();
        while let Some(instruction) = instructions.next() {
            match instruction.parts() {
                (Some(Op::Function), &[return_type, id, ..]) => {
                    let function = module.functions.entry(id).or_default();
                    function.return_type = return_type;
                    for instruction in &mut instructions {
                        match instruction.parts() {
                            (Some(Op::FunctionEnd), _) => break,
                            (Some(Op::Line | Op::NoLine), _) => {}
                            (Some(Op::FunctionParameter), &[ty, id]) => {
                                function.parameters.push((ty, id))
                            }
                            _ => function.body.push(instruction),
                        }
                    }
                }
                (Some(Op::Name), [id, name @ ..]) => match literal_string(name) {
                    Some((name, _)) if name == ASSERT_FAIL => module.assert_fail = Some(*id),
                    Some((name, _)) if name.contains("6detail5spirv14ControlBarrier") => {
                        module.barrier_functions.insert(*id);
                    }
                    _ => {}
                },
                (Some(Op::ExecutionMode), &[_, mode, ..]) => {
                    module.forbids_contraction |= mode == ExecutionMode::ContractionOff as u32;
                }
                _ => module.declare(instruction, structs),
            }
        }
        Ok(module)
    }

    fn declare(&mut self, instruction: &'a Instruction, structs: &mut Structs) {
        let (id, item) = match (instruction.parts(), instruction.typed_result()) {
            ((Some(Op::ExtInstImport), [id, name @ ..]), _) => {
                let is_opencl = is_string(name, "OpenCL.std");
                (*id, Ok(Item::InstructionSet { is_opencl }))
            }
            ((Some(op), [id, rest @ ..]), _) if op.is_type() || op == Op::TypeForwardPointer => {
                (*id, self.new_type(op, *id, rest, structs).map(Item::Type))
            }
            ((Some(op), _), Some((ty, id, rest))) => (id, self.new_value(op, ty, id, rest)),
            _ => return,
        };
        // An error that comes from an earlier declaration already names the cause.
        let item = item.map_err(|problem| match problem.starts_with(BECAUSE) {
            true => problem,
            false => format!("{BECAUSE}{instruction} {problem}"),
        });
        self.items.insert(id, item);
    }

    fn new_type(&self, op: Op, id: u32, words: &[u32], structs: &mut Structs) -> Result<Rc<Type>> {
        let pointer =
            |class, to| Type::scalar(TypeKind::Pointer(StorageClass::from_u32(class), to));
        let member = |id: &u32| match self.get_type(*id)? {
            ty if ty.is_void() => malformed(),
            ty => Ok(ty),
        };
        match (op, words) {
            (Op::TypeVoid, _) => Type::scalar(TypeKind::Void),
            (Op::TypeBool, _) => Type::scalar(TypeKind::Bool),
            (Op::TypeInt, &[bits, _]) => Type::scalar(TypeKind::Integer(bits)),
            (Op::TypeFloat, &[bits]) => Type::scalar(TypeKind::Float(bits)),
            (Op::TypePointer, &[class, to]) => pointer(class, to),
            (Op::TypeForwardPointer, &[class]) => pointer(class, 0),
            (Op::TypeEvent, _) => Type::scalar(TypeKind::Pointer(None, 0)),
            (Op::TypeOpaque, _) => Type::structure(Vec::new(), false, structs),
            (Op::TypeVector, [element, count]) => Type::vector(member(element)?, *count as usize),
            (Op::TypeArray, [element, count]) => {
                let count = self.constant(*count).and_then(Constant::integer);
                let count = count.ok_or("has a length that is not a plain constant")?;
                Type::array(member(element)?, count as usize, structs)
            }
            (Op::TypeStruct, members) => {
                let members = members.iter().map(member).collect::<Result<_>>()?;
                let is_packed = self.decorations.has(id, Decoration::CPacked);
                Type::structure(members, is_packed, structs)
            }
            _ => unsupported(),
        }
    }

    fn new_value(&mut self, op: Op, ty: u32, id: u32, operands: &'a [u32]) -> Result<Item> {
        let ty = self.get_type(ty)?;
        let spec_id = self.decorations.value(id, Decoration::SpecId);
        let given = self.spec_values.iter().rfind(|it| Some(it.0) == spec_id);
        if let Some((_, bytes)) = given
            && let Op::SpecConstant | Op::SpecConstantTrue | Op::SpecConstantFalse = op
        {
            return Ok(Item::Constant(Constant::new(ty, bytes.clone())));
        }
        let bytes = match (op, operands) {
            (Op::Constant | Op::SpecConstant, words) => {
                words.iter().flat_map(|it| it.to_le_bytes()).collect()
            }
            (Op::ConstantTrue | Op::SpecConstantTrue, _) => vec![1],
            (Op::ConstantFalse | Op::SpecConstantFalse | Op::ConstantNull | Op::Undef, _) => vec![],
            (Op::ConstantComposite | Op::SpecConstantComposite, members) => {
                let members = members.iter().map(|it| self.require_constant(*it));
                let (members, mut budget) = (members.collect::<Result<Vec<_>>>()?, self.budget);
                let composite = Constant::composite(ty, &members, &mut budget);
                self.budget = budget;
                return composite.map(Item::Constant);
            }
            (Op::SpecConstantOp, [op, operands @ ..]) => {
                let op = Op::from_u32(*op).ok_or(MALFORMED)?;
                if let Some(folded) = self.fold(&ty, op, operands, &|id| self.constant(id)) {
                    return Ok(Item::Constant(folded));
                }
                self.constant_ops.push((id, ty, op, operands));
                return Ok(Item::ConstantOp(op));
            }
            (Op::ConstantFunctionPointerINTEL, &[function]) => {
                // A pointer is a hash of the function's name, so an object that the kernel of one
                // program has constructed can be used by that of another.
                let name = self.decorations.linkage(function).map(|it| it.name);
                let name =
                    name.unwrap_or_else(|| format!("{function} {:?}", self.interface.exports));
                let hash = Sha256::digest(name);
                let value = hash[..8]
                    .iter()
                    .fold(0, |high, &low| high << 8 | u64::from(low));
                self.function_pointers.push((value, function));
                value.to_le_bytes().into()
            }
            (Op::Variable, [_, rest @ ..]) => {
                return self.new_variable(ty, id, rest.first().copied());
            }
            _ => return unsupported(),
        };
        Ok(Item::Constant(Constant::new(ty, bytes)))
    }

    fn new_variable(
        &mut self,
        pointer: Rc<Type>,
        id: u32,
        initializer: Option<u32>,
    ) -> Result<Item> {
        use StorageClass::*;
        if let Some(built_in) = self.decorations.value(id, Decoration::BuiltIn) {
            return Ok(Item::BuiltIn(pointer, built_in));
        }
        let ty = self.pointee(&pointer)?;
        let class = match pointer.storage_class().ok_or(MALFORMED)? {
            class @ (CrossWorkgroup | UniformConstant | Workgroup) => class,
            DeviceOnlyALTERA | HostOnlyALTERA => CrossWorkgroup,
            other => return Err(format!("of the storage class {other:?} is not supported")),
        };
        let variable = Variable {
            ty,
            class,
            initializer,
        };
        self.variables.insert(id, variable);
        let address = Address {
            variable: id,
            offset: 0,
        };
        Ok(Item::Constant(Constant::pointer(pointer, address)))
    }

    /// Evaluates an operation that only casts a constant pointer, or offsets the address of a
    /// variable. Returns `None` for any other. `constant` gives the value of an operand.
    pub fn fold<'c>(
        &self,
        ty: &Rc<Type>,
        op: Op,
        operands: &[u32],
        constant: &dyn Fn(u32) -> Option<&'c Constant>,
    ) -> Option<Constant> {
        let (base, indices) = operands.split_first()?;
        let base = constant(*base)?;
        if !matches!(ty.kind, TypeKind::Pointer(..) | TypeKind::Integer(64)) {
            return None;
        }
        let is_cast = [Op::PtrCastToGeneric, Op::GenericCastToPtr, Op::Bitcast].contains(&op);
        if is_cast && base.addresses.is_empty() {
            return Some(Constant::new(ty.clone(), base.bytes.clone()));
        }
        let mut address = base.address()?;
        if !is_cast && op != Op::ConvertPtrToU && op != Op::ConvertUToPtr {
            let chain = self.access_chain(op, &base.ty, indices, &|id| constant(id)?.integer());
            let (offset, _) = chain.ok().filter(|(_, variable)| variable.is_empty())?;
            address.offset = address.offset.wrapping_add(offset as u64);
        }
        Some(Constant::pointer(ty.clone(), address))
    }

    /// Works out what an access chain adds to its base pointer: a constant byte offset, and the id
    /// and stride of each index that is not constant. `integer` gives the value of an index.
    pub fn access_chain(
        &self,
        op: Op,
        base: &Type,
        indices: &[u32],
        integer: &dyn Fn(u32) -> Option<i64>,
    ) -> Result<(i64, Vec<(u32, usize)>)> {
        // The first index of a pointer access chain counts whole pointees, as in `base + index`.
        let mut is_pointer_index = match op {
            Op::PtrAccessChain | Op::InBoundsPtrAccessChain => true,
            Op::AccessChain | Op::InBoundsAccessChain => false,
            _ => return unsupported(),
        };
        let (mut ty, mut offset, mut variable) = (self.pointee(base)?, 0_i64, Vec::new());
        for &index in indices {
            ty = match (&ty.kind, integer(index)) {
                _ if std::mem::take(&mut is_pointer_index) => ty,
                (TypeKind::Vector(element, _) | TypeKind::Array(element, _), _) => element.clone(),
                (TypeKind::Structure(_), Some(member)) => {
                    let (member, at) = ty.member(member as usize).ok_or(MALFORMED)?;
                    offset = offset.wrapping_add(at as i64);
                    ty = member.clone();
                    continue;
                }
                _ => return malformed(),
            };
            match integer(index) {
                Some(count) => offset = offset.wrapping_add(count.wrapping_mul(ty.size() as i64)),
                None => variable.push((index, ty.size())),
            }
        }
        Ok((offset, variable))
    }

    pub fn item(&self, id: u32) -> Result<&Item> {
        match self.items.get(&id) {
            Some(item) => item.as_ref().map_err(String::clone),
            None => Err(format!(
                "{BECAUSE}nothing that is supported defines id {id}"
            )),
        }
    }

    /// Whether the instruction is a hint to a compiler, or debug information.
    pub fn is_hint(&self, instruction: &Instruction) -> bool {
        match instruction.parts() {
            (Some(Op::ExtInst), &[_, _, set, ..]) => (self.item(set))
                .is_ok_and(|it| matches!(it, Item::InstructionSet { is_opencl: false })),
            (op, _) => op.is_some_and(|op| HINTS.contains(&op)),
        }
    }

    pub fn get_type(&self, id: u32) -> Result<Rc<Type>> {
        match self.item(id)? {
            Item::Type(ty) => Ok(ty.clone()),
            _ => malformed(),
        }
    }

    pub fn pointee(&self, pointer: &Type) -> Result<Rc<Type>> {
        match pointer.kind {
            TypeKind::Pointer(_, pointee) => self.get_type(pointee),
            _ => malformed(),
        }
    }

    /// Like [`Module::constant`], with an error that says why `id` has no known value.
    pub fn require_constant(&self, id: u32) -> Result<&Constant> {
        match self.item(id)? {
            Item::Constant(constant) => Ok(constant),
            Item::ConstantOp(op) => Err(format!(
                "{BECAUSE}OpSpecConstantOp with Op{op:?} is not supported inside another constant"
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

    /// Returns the alignment of the variable `id`, which a decoration may raise above its type's.
    pub fn alignment(&self, id: u32, layout: Layout) -> usize {
        let requested = self.decorations.value(id, Decoration::Alignment);
        layout.align.max(requested.unwrap_or(1) as usize)
    }
}

fn is_string(words: &[u32], expected: &str) -> bool {
    literal_string(words).is_some_and(|(text, _)| text == expected)
}
