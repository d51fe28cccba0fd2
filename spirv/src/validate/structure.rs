//! The lenient check, which the plugin makes before any Level Zero driver sees a module.
//!
//! Intel's driver ends the process on a wrong magic number, and builds a truncated module into one
//! with no kernels. This check finds such damage. It must accept every SPIR-V 1.x version and
//! every opcode, capability and extension, because only the driver knows which it supports.

use std::collections::HashSet;

use rspirv::spirv::Op;

use crate::module::Module;

/// The specification's limit on the id bound.
const MAX_BOUND: u32 = 0x3F_FFFF;

/// Checks in one pass that the module is complete.
pub fn validate_structure(module: &Module) -> Result<(), String> {
    check_header_and_functions(module)?;
    if !defines_something(module) {
        return Err("it is truncated: it has no function and no variable".into());
    }
    Ok(())
}

pub fn defines_something(module: &Module) -> bool {
    (module.instructions.iter()).any(|it| matches!(it.op(), Some(Op::Function | Op::Variable)))
}

pub fn check_header_and_functions(module: &Module) -> Result<(), String> {
    if module.version & 0xFFFF_00FF != 0x0001_0000 {
        return Err(format!("its version, {:#010x}, is unknown", module.version));
    }
    if !(1..=MAX_BOUND).contains(&module.bound) {
        return Err("its header is damaged".into());
    }
    let (mut defined, mut referenced) = (HashSet::new(), Vec::new());
    let (mut has_memory_model, mut in_function) = (false, false);
    for (index, instruction) in module.instructions.iter().enumerate() {
        let Some(op) = instruction.op() else { continue };
        match (op, &instruction.operands[..]) {
            (Op::MemoryModel, [_, _]) => has_memory_model = true,
            (Op::EntryPoint, [_, id, ..]) | (Op::FunctionCall, [_, _, id, ..]) => {
                referenced.push(id)
            }
            (Op::Function, [_, id, _, _]) if !in_function && defined.insert(id) => {
                in_function = true
            }
            (Op::FunctionEnd, []) if in_function => in_function = false,
            (
                Op::MemoryModel
                | Op::EntryPoint
                | Op::FunctionCall
                | Op::Function
                | Op::FunctionEnd,
                _,
            ) => {
                return Err(format!(
                    "it is damaged at instruction {index}, {instruction}"
                ));
            }
            _ => {}
        }
    }
    if !has_memory_model {
        return Err("it is truncated: it has no memory model".into());
    }
    if in_function || !referenced.iter().all(|id| defined.contains(id)) {
        return Err("it is truncated: a function is missing".into());
    }
    Ok(())
}
