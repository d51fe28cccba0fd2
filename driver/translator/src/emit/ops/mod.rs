//! Writes the instructions that neither branch nor call a function of the program.
//!
//! Each file handles one family of instructions, and returns `None` for those of other families.

mod arithmetic;
mod atomic;
mod built_in;
mod composite;
mod conversion;
mod extended;
mod group;
mod intrinsic;
mod memory;
mod operation;
mod printf;

use rspirv::spirv::Op;

pub use self::built_in::built_in;
pub use self::intrinsic::intrinsic;
pub use self::operation::Operation;
use super::scope::Scope;
use crate::error::{Result, unsupported};

/// Returns the C++ expression for an instruction with a result.
pub fn expression(op: &Operation) -> Result<String> {
    let families = [
        memory::expression,
        arithmetic::expression,
        conversion::expression,
        composite::expression,
        extended::expression,
        group::expression,
        atomic::expression,
    ];
    let outcome = families.iter().find_map(|family| family(op).transpose());
    outcome.unwrap_or_else(unsupported)
}

/// Returns the C++ statement, without its semicolon, for an instruction with no result.
pub fn statement(scope: &Scope, opcode: Op, operands: &[u32]) -> Result<String> {
    let families = [memory::statement, group::statement, atomic::statement];
    let outcome = (families.iter()).find_map(|family| family(scope, opcode, operands).transpose());
    outcome.unwrap_or_else(unsupported)
}
