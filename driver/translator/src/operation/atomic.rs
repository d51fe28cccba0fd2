//! Atomics and fences. Scopes and orders are passed on as values, and folded by the compiler.

use rspirv::spirv::Op;

use super::Operation;
use crate::scope::Scope;
use crate::{Result, malformed};

pub fn expression(it: &Operation) -> Result<Option<String>> {
    let kind = it.kind;
    let (combine, is_signed) = match it.op {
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
            let [pointer, scope, order] = it.values()?;
            return Ok(Some(format!(
                "atomic_load<{kind}>({pointer}, {scope}, {order})"
            )));
        }
        Op::AtomicCompareExchange | Op::AtomicCompareExchangeWeak => {
            let [pointer, scope, order, _, value, expected] = it.values()?;
            return Ok(Some(format!(
                "atomic_compare_exchange({pointer}, {scope}, {order}, {expected}, {value})"
            )));
        }
        _ => return Ok(None),
    };
    let values = it.scope.values(it.operands)?;
    let [pointer, scope, order, operand @ ..] = &values[..] else {
        return malformed();
    };
    let operand = match (it.op, operand) {
        (Op::AtomicIIncrement, []) => kind.cast(1),
        (Op::AtomicIDecrement, []) => kind.cast(-1),
        (Op::AtomicFlagTestAndSet, []) => "1u".into(),
        (Op::AtomicISub, [value]) => kind.cast(format_args!("0 - {value}")),
        (_, [value]) if is_signed => value.signed(),
        (_, [value]) => value.to_string(),
        _ => return malformed(),
    };
    Ok(Some(kind.cast(format_args!(
        "atomic_update<{combine}>({pointer}, {scope}, {order}, {operand})"
    ))))
}

pub fn effect(scope: &Scope, op: Op, operands: &[u32]) -> Result<Option<String>> {
    let (function, count, last) = match op {
        Op::AtomicStore => ("atomic_store", 4, ""),
        Op::AtomicFlagClear => ("atomic_store", 3, ", 0u"),
        Op::MemoryBarrier => ("fence", 2, ""),
        _ => return Ok(None),
    };
    if operands.len() != count {
        return malformed();
    }
    let arguments = super::listed(scope.values(operands)?, ", ");
    Ok(Some(format!("{function}({arguments}{last})")))
}
