//! Writes a C++ expression for each `OpSpecConstantOp` that could not be folded to a constant.
//!
//! This runs before any function is written. An operand is declared before its use, so one pass in
//! the module's order is enough.

use super::ops::{self, Operation};
use super::scope::{Analysis, ConstantOps, Scope, Value};
use crate::error::{BECAUSE, UNSUPPORTED};
use crate::link::Program;

/// An expression contains the text of its operands, so without a limit it could grow exponentially.
const MAX_LENGTH: usize = 1 << 16;

pub fn emit(program: &Program, analysis: &Analysis, module_index: usize) -> ConstantOps {
    let mut done = ConstantOps::new();
    for &(id, ref ty, opcode, operands) in &program.modules[module_index].constant_ops {
        let scope = Scope::new(program, analysis, module_index, &done);
        let operation = Operation {
            scope: &scope,
            opcode,
            ty,
            id,
            operands,
        };
        let outcome = match ops::expression(&operation) {
            Ok(text) if text.len() > MAX_LENGTH => Err("has too large a constant".into()),
            Ok(text) => {
                let (ty, text) = (ty.clone(), format!("({text})"));
                Ok((Value { ty, text }, scope.needs.take()))
            }
            Err(problem) if problem == UNSUPPORTED => Err(format!(
                "{BECAUSE}OpSpecConstantOp with Op{opcode:?} {problem}"
            )),
            Err(problem) => Err(problem),
        };
        done.insert(id, outcome);
    }
    done
}
