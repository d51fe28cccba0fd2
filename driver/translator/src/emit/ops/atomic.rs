//! Atomic instructions and memory barriers. The memory scope and semantics are passed to the
//! prelude as arguments. They are nearly always constants, so NVRTC removes the branches on them.

use rspirv::spirv::Op;

use super::operation::{Operation, join};
use crate::emit::scope::Scope;
use crate::error::{Result, malformed};

pub fn expression(op: &Operation) -> Result<Option<String>> {
    let ty = op.ty;
    let (combine, is_signed) = match op.opcode {
        Op::AtomicIAdd | Op::AtomicFAddEXT | Op::AtomicISub => ("Add", false),
        Op::AtomicIIncrement | Op::AtomicIDecrement => ("Add", false),
        Op::AtomicUMin | Op::AtomicFMinEXT => ("Min", false),
        Op::AtomicUMax | Op::AtomicFMaxEXT => ("Max", false),
        Op::AtomicSMin => ("Min", true),
        Op::AtomicSMax => ("Max", true),
        Op::AtomicAnd => ("And", false),
        Op::AtomicOr => ("Or", false),
        Op::AtomicXor => ("Xor", false),
        Op::AtomicExchange | Op::AtomicFlagTestAndSet => ("Replace", false),
        Op::AtomicLoad => {
            let [pointer, scope, semantics] = op.values()?;
            return Ok(Some(format!(
                "atomic_load<{ty}>({pointer}, {scope}, {semantics})"
            )));
        }
        Op::AtomicCompareExchange | Op::AtomicCompareExchangeWeak => {
            let [pointer, scope, semantics, _, value, expected] = op.values()?;
            return Ok(Some(format!(
                "atomic_compare_exchange({pointer}, {scope}, {semantics}, {expected}, {value})"
            )));
        }
        _ => return Ok(None),
    };
    let values = op.scope.values(op.operands)?;
    let [pointer, scope, semantics, operand @ ..] = &values[..] else {
        return malformed();
    };
    let operand = match (op.opcode, operand) {
        (Op::AtomicIIncrement, []) => ty.cast(1),
        (Op::AtomicIDecrement, []) => ty.cast(-1),
        (Op::AtomicFlagTestAndSet, []) => "1u".into(),
        (Op::AtomicISub, [value]) => ty.cast(format_args!("0 - {value}")),
        (_, [value]) if is_signed => value.signed(),
        (_, [value]) => value.to_string(),
        _ => return malformed(),
    };
    Ok(Some(ty.cast(format_args!(
        "atomic_update<{combine}>({pointer}, {scope}, {semantics}, {operand})"
    ))))
}

pub fn statement(scope: &Scope, opcode: Op, operands: &[u32]) -> Result<Option<String>> {
    let (function, count, last) = match opcode {
        Op::AtomicStore => ("atomic_store", 4, ""),
        Op::AtomicFlagClear => ("atomic_store", 3, ", 0u"),
        Op::MemoryBarrier => ("fence", 2, ""),
        _ => return Ok(None),
    };
    if operands.len() != count {
        return malformed();
    }
    let arguments = join(scope.values(operands)?, ", ");
    Ok(Some(format!("{function}({arguments}{last})")))
}
