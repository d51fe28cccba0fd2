//! Replaces each block read or write of a sub-group with the loads or stores of its work-items, which
//! can be instrumented. Element `k` of a work-item lies `k` sub-groups after its first.

use std::collections::HashMap;

use rspirv::spirv::{BuiltIn, Op};

use crate::builder::Builder;
use crate::instruction::Instruction;
use crate::module::Module;

#[derive(Default)]
struct Types {
    of_values: HashMap<u32, u32>,
    /// The element type and the length of each vector type.
    vectors: HashMap<u32, (u32, u32)>,
    /// The storage class of each pointer type.
    classes: HashMap<u32, u32>,
}

/// Emits the pointer to each element of a value of type `ty`, and also returns their type.
fn elements(
    builder: &mut Builder,
    types: &Types,
    pointer: u32,
    ty: u32,
) -> Option<(u32, Vec<u32>)> {
    let (element, count) = types.vectors.get(&ty).copied().unwrap_or((ty, 1));
    let given_type = *types.of_values.get(&pointer)?;
    let pointer_type = builder.ty(
        Op::TypePointer,
        &[*types.classes.get(&given_type)?, element],
    );
    let start = match given_type == pointer_type {
        true => pointer,
        false => builder.emit(Op::Bitcast, pointer_type, &[pointer]),
    };
    let integer = builder.integer(32);
    let [lane, size] = [BuiltIn::SubgroupLocalInvocationId, BuiltIn::SubgroupMaxSize]
        .map(|it| builder.read(it, integer));
    let mut next = (start, lane);
    let pointers = (0..count).map(|_| {
        next = (
            builder.emit(Op::PtrAccessChain, pointer_type, &[next.0, next.1]),
            size,
        );
        next.0
    });
    Some((element, pointers.collect()))
}

/// Returns `None` if the instruction stays.
fn split(builder: &mut Builder, types: &Types, instruction: &Instruction) -> Option<()> {
    match instruction.parts() {
        (Some(Op::SubgroupBlockReadINTEL), &[ty, id, pointer]) => {
            let (element, pointers) = elements(builder, types, pointer, ty)?;
            let values = Vec::from_iter(
                pointers
                    .iter()
                    .map(|it| builder.emit(Op::Load, element, &[*it])),
            );
            match element == ty {
                true => builder.code.last_mut()?.operands[1] = id,
                false => (builder.code).push(Instruction::new(
                    Op::CompositeConstruct,
                    &[&[ty, id], &values[..]].concat(),
                )),
            }
        }
        (Some(Op::SubgroupBlockWriteINTEL), &[pointer, value]) => {
            let ty = *types.of_values.get(&value)?;
            let (element, pointers) = elements(builder, types, pointer, ty)?;
            for (index, pointer) in (0..).zip(pointers) {
                let part = match element == ty {
                    true => value,
                    false => builder.emit(Op::CompositeExtract, element, &[value, index]),
                };
                builder
                    .code
                    .push(Instruction::new(Op::Store, &[pointer, part]));
            }
        }
        _ => return None,
    }
    Some(())
}

pub fn split_block_accesses(module: &mut Module) {
    let (mut builder, mut types) = (Builder::new(module), Types::default());
    for instruction in &module.instructions {
        match instruction.parts() {
            (Some(Op::TypeVector), &[id, element, count]) => {
                _ = types.vectors.insert(id, (element, count))
            }
            (Some(Op::TypePointer), &[id, class, _]) => _ = types.classes.insert(id, class),
            _ => (types.of_values).extend(instruction.typed_result().map(|(ty, id, _)| (id, ty))),
        }
    }
    for instruction in module.functions().flat_map(|it| it.1) {
        if split(&mut builder, &types, instruction).is_none() {
            builder.code.push(instruction.clone());
        }
    }
    builder.finish(module);
}
