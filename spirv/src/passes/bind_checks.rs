//! Defines the functions that an instrumented module imports, as calls of host functions. This is
//! only for a device that runs in the host's process.

use std::collections::HashMap;

use rspirv::spirv::{Capability, MemoryAccess, Op, StorageClass};

use crate::builder::Builder;
use crate::checks::{Check, CheckFunctions};
use crate::decorations::Decorations;
use crate::instruction::{Instruction, string_words};
use crate::module::Module;

const EXTENSION: &str = "SPV_INTEL_function_pointers";

pub fn bind_checks(module: &mut Module, functions: &CheckFunctions) {
    let (decorations, mut builder) = (Decorations::new(module), Builder::new(module));
    let addresses =
        HashMap::<_, _>::from_iter(Check::ALL.map(Check::name).into_iter().zip(functions));
    let (mut bound, mut definitions) = (Vec::new(), Vec::new());
    for (_, body) in module.functions() {
        let header = body.iter().find_map(Instruction::typed_result);
        let address = header.and_then(|(_, id, _)| addresses.get(&decorations.linkage(id)?.name));
        let (Some((ty, id, &[_, function_type])), Some(address)) = (header, address) else {
            definitions.extend_from_slice(body);
            continue;
        };
        bound.push(id);
        let parameters = body[1..].iter().filter_map(|it| Some(it.typed_result()?.1));
        builder.code.extend_from_slice(&body[..body.len() - 1]);
        let label = builder.id();
        builder.code.push(Instruction::new(Op::Label, &[label]));
        let class = StorageClass::Function as u32;
        let variable_type = builder.ty(Op::TypePointer, &[class, ty]);
        let variable = builder.emit(Op::Variable, variable_type, &[class]);
        let pointer_type = builder.ty(Op::TypePointer, &[class, function_type]);
        let address = builder.constant(**address);
        let pointer = builder.emit(Op::ConvertUToPtr, pointer_type, &[address]);
        let operands = Vec::from_iter([pointer].into_iter().chain(parameters));
        let result = builder.emit(Op::FunctionPointerCallINTEL, ty, &operands);
        // Intel's CPU compiler of 2025 loses the result of an indirect call at a barrier, unless it
        // has gone through memory.
        let volatile = MemoryAccess::VOLATILE.bits();
        (builder.code).push(Instruction::new(Op::Store, &[variable, result, volatile]));
        let result = builder.emit(Op::Load, ty, &[variable, volatile]);
        builder.code.extend([
            Instruction::new(Op::ReturnValue, &[result]),
            Instruction::new(Op::FunctionEnd, &[]),
        ]);
    }
    builder.code.splice(0..0, definitions);
    builder.require(Capability::FunctionPointersINTEL);
    builder.finish(module);

    let instructions = &mut module.instructions;
    instructions
        .retain(|it| !matches!(it.parts(), (Some(Op::Decorate), [id, ..]) if bound.contains(id)));
    let extension = Instruction::new(Op::Extension, &string_words(EXTENSION));
    if !instructions.contains(&extension) {
        let at = instructions.partition_point(|it| it.op() == Some(Op::Capability));
        instructions.insert(at, extension);
    }
}
