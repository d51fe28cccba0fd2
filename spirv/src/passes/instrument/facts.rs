//! What the pass needs to know about the whole module.

use std::collections::{HashMap, HashSet};

use rspirv::spirv::{Decoration, Op, StorageClass};

use super::operands::operand_ids;
use crate::decorations::Decorations;
use crate::instruction::{Instruction, literal_string};
use crate::module::Module;
use crate::reflect::calls::reachable;
use crate::reflect::source::SourceMap;
use crate::reflect::types::{Type, Types};

pub struct Facts<'a> {
    types: Types<'a>,
    decorations: Decorations<'a>,
    pub source: SourceMap,
    /// The instruction that defines each value and type, and its index.
    definitions: HashMap<u32, (usize, &'a Instruction)>,
    /// The id of the `OpenCL.std` instruction set.
    pub opencl: u32,
    /// The name of each kernel's function. DPC++ gives a kernel two: an entry point that only calls
    /// an exported function of the same name. A compiler may keep either.
    pub kernels: HashMap<u32, String>,
    /// The functions whose source lines all lie in SYCL's or C++'s headers.
    pub header_functions: HashSet<u32>,
    /// The functions that may reach a barrier.
    pub barrier_functions: HashSet<u32>,
    /// The local variables, and the constants that are computed from their addresses.
    pub local_constants: HashSet<u32>,
}

fn barrier_functions(module: &Module) -> HashSet<u32> {
    let (mut callers, mut with_barrier, mut function) =
        (HashMap::<_, Vec<_>>::new(), Vec::new(), 0);
    for instruction in &module.instructions {
        match instruction.parts() {
            (Some(Op::Function), &[_, id, ..]) => function = id,
            (Some(Op::FunctionCall), &[_, _, callee, ..]) => {
                callers.entry(callee).or_default().push(function)
            }
            (Some(Op::ControlBarrier), _) => with_barrier.push(function),
            _ => {}
        }
    }
    reachable(with_barrier, &callers)
}

impl<'a> Facts<'a> {
    pub fn new(module: &'a Module) -> Self {
        let decorations = Decorations::new(module);
        let mut facts = Self {
            types: Types::new(module, &decorations),
            decorations,
            source: SourceMap::new(module),
            definitions: HashMap::new(),
            opencl: 0,
            kernels: HashMap::new(),
            header_functions: HashSet::new(),
            barrier_functions: barrier_functions(module),
            local_constants: HashSet::new(),
        };
        let mut kernel_names = HashSet::new();
        for (index, instruction) in module.instructions.iter().enumerate() {
            let is_type = instruction.op().is_some_and(|op| op.is_type());
            let id = instruction.operands.first().copied().filter(|_| is_type);
            let id = id.or(instruction.typed_result().map(|it| it.1));
            (facts.definitions).extend(id.map(|id| (id, (index, instruction))));
            facts.note(instruction, &mut kernel_names);
        }
        for (start, body) in module.functions() {
            let mut lines =
                (start..start + body.len()).filter_map(|it| facts.source.is_in_header(it));
            if lines.next() == Some(true) && lines.all(|it| it) {
                let header = body.iter().find(|it| it.op() == Some(Op::Function));
                (facts.header_functions).extend(header.and_then(|it| it.operands.get(1)));
            }
        }
        facts
    }

    /// The result only serves to return early with `?`.
    fn note(
        &mut self,
        instruction: &Instruction,
        kernel_names: &mut HashSet<String>,
    ) -> Option<()> {
        match instruction.parts() {
            (Some(Op::ExtInstImport), [id, name @ ..])
                if literal_string(name)?.0 == "OpenCL.std" =>
            {
                self.opencl = *id;
            }
            (Some(Op::EntryPoint), [_, id, name @ ..]) => {
                let name = literal_string(name)?.0;
                self.kernels.insert(*id, name.clone());
                kernel_names.insert(name);
            }
            (Some(Op::Function), &[_, id, ..]) => {
                let name = kernel_names.get(&self.decorations.linkage(id)?.name)?;
                self.kernels.insert(id, name.clone());
            }
            (Some(Op::Variable), &[_, id, class, ..])
                if class == StorageClass::Workgroup as u32 =>
            {
                self.local_constants.insert(id);
            }
            (Some(Op::SpecConstantOp), &[_, id, ..]) => {
                let operands = operand_ids(instruction, self.opencl);
                operands
                    .iter()
                    .find(|it| self.local_constants.contains(it))?;
                self.local_constants.insert(id);
            }
            _ => {}
        }
        Some(())
    }

    pub fn definition(&self, id: u32) -> Option<&'a Instruction> {
        Some(self.definitions.get(&id)?.1)
    }

    pub fn index_of(&self, id: u32) -> Option<usize> {
        Some(self.definitions.get(&id)?.0)
    }

    pub fn type_of(&self, value: u32) -> Option<u32> {
        Some(self.definition(value)?.typed_result()?.0)
    }

    /// The storage class of a value that is a pointer, and the type that it points to.
    pub fn pointer(&self, value: u32) -> Option<(StorageClass, u32)> {
        match self.types.get(self.type_of(value)?)? {
            Type::Pointer(class, pointee) => Some((class?, pointee)),
            _ => None,
        }
    }

    /// The size of what a pointer points to, with its padding.
    pub fn pointee_size(&self, value: u32) -> Option<usize> {
        Some(self.types.layout(self.pointer(value)?.1)?.size)
    }

    /// The number of elements of a vector type, or else 1.
    pub fn element_count(&self, ty: u32) -> usize {
        match self.definition(ty).map(Instruction::parts) {
            Some((Some(Op::TypeVector), &[_, _, count])) => count as usize,
            _ => 1,
        }
    }

    /// The number of bytes that a load or store of the type touches.
    pub fn data_size(&self, ty: u32) -> Option<usize> {
        let (size, count) = (self.types.layout(ty)?.size, self.element_count(ty));
        Some(size / count.checked_next_power_of_two()? * count)
    }

    /// Follows a pointer back through casts and offsets.
    pub fn base_of(&self, mut pointer: u32) -> u32 {
        use Op::*;
        while let Some((index, instruction)) = self.definitions.get(&pointer) {
            let (op, from) = match instruction.parts() {
                (Some(SpecConstantOp), &[_, _, op, from, ..]) => (Op::from_u32(op), from),
                (op, &[_, _, from, ..]) => (op, from),
                _ => break,
            };
            let derives = matches!(
                op,
                Some(
                    AccessChain
                        | InBoundsAccessChain
                        | PtrAccessChain
                        | InBoundsPtrAccessChain
                        | Bitcast
                        | PtrCastToGeneric
                        | GenericCastToPtr
                )
            );
            if !derives || self.pointer(from).is_none() || self.index_of(from) >= Some(*index) {
                break;
            }
            pointer = from;
        }
        pointer
    }

    pub fn is_built_in(&self, id: u32) -> bool {
        let name = self.decorations.linkage(id).map(|it| it.name);
        self.decorations.has(id, Decoration::BuiltIn)
            || name.is_some_and(|it| it.contains("__spirv_"))
    }

    /// Whether accesses through the pointer can reach global or local memory.
    pub fn needs_check(&self, pointer: u32) -> bool {
        use StorageClass::{CrossWorkgroup, DeviceOnlyALTERA, Generic, HostOnlyALTERA, Workgroup};
        let base = self.base_of(pointer);
        let is_shared = |it| {
            let class = self.pointer(it).map(|it| it.0);
            matches!(
                class,
                Some(CrossWorkgroup | Workgroup | Generic | DeviceOnlyALTERA | HostOnlyALTERA)
            )
        };
        is_shared(pointer) && is_shared(base) && !self.is_built_in(base)
    }

    /// The variables in global memory that these values are, or lead to through constants.
    pub fn globals_behind(&self, values: impl IntoIterator<Item = u32>) -> Vec<u32> {
        let (mut found, mut seen, mut pending) =
            (Vec::new(), HashSet::new(), Vec::from_iter(values));
        while let Some(id) = pending.pop() {
            let Some(definition) = self.definition(id).filter(|_| seen.insert(id)) else {
                continue;
            };
            match definition.parts() {
                (Some(Op::Variable), &[_, _, class, ..]) => {
                    let is_global = class == StorageClass::CrossWorkgroup as u32;
                    found.extend((is_global && !self.is_built_in(id)).then_some(id));
                }
                (
                    Some(Op::SpecConstantOp | Op::ConstantComposite | Op::SpecConstantComposite),
                    _,
                ) => {}
                _ => continue,
            }
            pending.extend(operand_ids(definition, self.opencl));
        }
        found.sort_unstable();
        found
    }
}
