//! Chooses the kernels to flatten: those that ask where a work-item is both in its sub-group and in
//! the rows of its work-group. Other kernels stay as they are, because the runtime vectorises them
//! better so.

use std::collections::{BTreeMap, HashMap, HashSet};

use rspirv::spirv::{BuiltIn, Decoration, Op};

use crate::decorations::Decorations;
use crate::instruction::{Instruction, literal_string};
use crate::module::Module;
use crate::reflect::calls::reachable;

const SUB_GROUP_LAYOUT: [BuiltIn; 4] = [
    BuiltIn::SubgroupId,
    BuiltIn::NumSubgroups,
    BuiltIn::SubgroupSize,
    BuiltIn::SubgroupLocalInvocationId,
];

/// The types of the built-in variable for the local id, which other ids and sizes have too.
#[derive(Clone, Copy, Default)]
pub struct IdTypes {
    /// `size_t`.
    pub scalar: u32,
    pub vector: u32,
}

#[derive(Default)]
pub struct Chosen {
    /// The kernels' names, by their functions.
    pub kernels: BTreeMap<u32, String>,
    /// The kernels' functions, and all that those call.
    pub functions: HashSet<u32>,
    /// The module's built-in variables, by their ids.
    pub built_ins: BTreeMap<u32, BuiltIn>,
    /// What each pointer type points to.
    pub pointees: HashMap<u32, u32>,
    pub types: IdTypes,
}

/// Returns the result id and the pointer operand of an instruction that derives a pointer from
/// another with the same storage class.
pub fn derived_pointer(instruction: &Instruction) -> Option<(u32, u32)> {
    use Op::{AccessChain, Bitcast, InBoundsAccessChain, InBoundsPtrAccessChain, PtrAccessChain};
    match instruction.parts() {
        (
            Some(
                AccessChain
                | InBoundsAccessChain
                | PtrAccessChain
                | InBoundsPtrAccessChain
                | Bitcast,
            ),
            &[_, id, from, ..],
        ) => Some((id, from)),
        _ => None,
    }
}

pub fn choose(module: &Module) -> Chosen {
    let decorations = Decorations::new(module);
    let mut chosen = Chosen::default();
    let (mut callees, mut callers) = (HashMap::<_, Vec<_>>::new(), HashMap::<_, Vec<_>>::new());
    // The functions that read the sub-group layout, that read a row's number, and that run code
    // which this pass cannot rewrite.
    let (mut read_layout, mut read_row, mut opaque) = (Vec::new(), Vec::new(), Vec::new());
    // For each built-in variable, the pointers into it and the values that were loaded from it.
    let mut origins = HashMap::new();
    let (mut scalar, mut vectors) = (None, HashSet::new());
    let (mut zeros, mut function) = (HashSet::new(), 0);

    for instruction in &module.instructions {
        let is_local_id = |id| origins.get(&id) == Some(&BuiltIn::LocalInvocationId);
        if let Some((id, from)) = derived_pointer(instruction) {
            let mut indices = instruction.operands[3..].iter();
            if is_local_id(from) && indices.any(|index| !zeros.contains(index)) {
                read_row.push(function);
            }
            origins.extend(origins.get(&from).map(|origin| (id, *origin)));
            continue;
        }
        match instruction.parts() {
            (Some(Op::EntryPoint), [_, id, name @ ..]) => {
                chosen
                    .kernels
                    .extend(literal_string(name).map(|(name, _)| (*id, name)));
            }
            (Some(Op::Constant), &[_, id, 0] | &[_, id, 0, 0])
            | (Some(Op::ConstantNull), &[_, id]) => {
                zeros.insert(id);
            }
            (Some(Op::TypeInt), &[id, 64, _]) => scalar = Some(id),
            (Some(Op::TypeVector), &[id, of, 3]) if Some(of) == scalar => _ = vectors.insert(id),
            (Some(Op::TypePointer), &[id, _, to]) => _ = chosen.pointees.insert(id, to),
            (Some(Op::Variable), &[ty, id, ..]) => {
                let built_in = decorations.value(id, Decoration::BuiltIn);
                let Some(built_in) = built_in.and_then(BuiltIn::from_u32) else {
                    continue;
                };
                if built_in == BuiltIn::LocalInvocationId {
                    let vector = chosen.pointees.get(&ty).filter(|it| vectors.contains(it));
                    // An offset of 32 bits has no room for the shape of the work-group.
                    let (Some(scalar), Some(&vector)) = (scalar, vector) else {
                        return Chosen::default();
                    };
                    chosen.types = IdTypes { scalar, vector };
                }
                origins.insert(id, built_in);
                chosen.built_ins.insert(id, built_in);
            }
            (Some(Op::Function), &[_, id, ..]) => {
                function = id;
                // DPC++'s device library is passed whatever ids it needs.
                let linkage = decorations.linkage(id);
                if linkage.is_some_and(|it| it.is_import && !it.name.starts_with("__devicelib_")) {
                    opaque.push(id);
                }
            }
            (Some(Op::FunctionPointerCallINTEL), _) => opaque.push(function),
            (Some(Op::FunctionCall), &[_, _, callee, ..]) => {
                callees.entry(function).or_default().push(callee);
                callers.entry(callee).or_default().push(function);
            }
            (Some(Op::Load | Op::PtrCastToGeneric), &[_, id, from, ..]) => {
                let Some(&origin) = origins.get(&from) else {
                    continue;
                };
                origins.insert(id, origin);
                read_layout.extend(SUB_GROUP_LAYOUT.contains(&origin).then_some(function));
            }
            (Some(Op::CompositeExtract), &[_, _, from, 1 | 2]) if is_local_id(from) => {
                read_row.push(function);
            }
            (Some(Op::VectorExtractDynamic), &[_, _, from, index])
                if is_local_id(from) && !zeros.contains(&index) =>
            {
                read_row.push(function);
            }
            _ => {}
        }
    }

    let [read_layout, read_row, opaque] =
        [read_layout, read_row, opaque].map(|functions| reachable(functions, &callers));
    chosen
        .kernels
        .retain(|id, _| read_layout.contains(id) && read_row.contains(id) && !opaque.contains(id));
    chosen.functions = reachable(chosen.kernels.keys().copied(), &callees);
    chosen
}
