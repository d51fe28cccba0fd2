//! Loads, stores, copies and addresses.

use std::fmt::Write;

use rspirv::spirv::{MemoryAccess, Op};

use super::Operation;
use crate::Result;
use crate::scope::Scope;
use crate::types::Type;

/// What the memory operands of an instruction say.
struct Access {
    is_volatile: bool,
    align: usize,
}

impl Access {
    fn new(operands: &[u32], natural: usize) -> Self {
        let has = |flag: MemoryAccess| operands.first().is_some_and(|it| it & flag.bits() != 0);
        let align = operands
            .get(1)
            .filter(|it| has(MemoryAccess::ALIGNED) && it.is_power_of_two());
        Self {
            is_volatile: has(MemoryAccess::VOLATILE),
            // No instruction gains from more.
            align: align.map_or(natural, |it| *it as usize).min(128),
        }
    }

    /// The prelude's function for `verb`, with its template arguments.
    fn function(&self, verb: &str, kind: &Type) -> String {
        let align = self.align;
        match (kind.odd_bits(), self.is_volatile) {
            (Some(bits), _) => format!("{verb}<{kind}, {align}, {}>", bits.div_ceil(8)),
            (None, true) => format!("{verb}_volatile<{kind}, {align}>"),
            (None, false) => format!("{verb}<{kind}, {align}>"),
        }
    }
}

pub fn expression(it: &Operation) -> Result<Option<String>> {
    let (scope, kind) = (it.scope, it.kind);
    Ok(Some(match (it.op, it.operands) {
        (Op::Load, _) if kind.layout.size == 0 => format!("{kind}{{}}"),
        (Op::Load, [pointer, access @ ..]) => {
            let function = Access::new(access, kind.layout.align).function("load", kind);
            let loaded = format!("{function}({})", scope.value(*pointer)?);
            kind.odd_bits()
                .map(|_| kind.cast(&loaded))
                .unwrap_or(loaded)
        }
        (
            Op::AccessChain
            | Op::InBoundsAccessChain
            | Op::PtrAccessChain
            | Op::InBoundsPtrAccessChain,
            [base, indices @ ..],
        ) => {
            let base = scope.value(*base)?;
            let (offset, scaled) =
                (scope.module).steps(it.op, &base.kind, indices, &|id| scope.integer(id))?;
            let mut text = base.text;
            for (index, stride) in scaled {
                _ = write!(
                    text,
                    " + i64({}) * {stride}ll",
                    scope.value(index)?.signed()
                );
            }
            if offset != 0 {
                _ = write!(text, " + i64({}ull)", offset as u64);
            }
            text
        }
        (Op::PtrDiff, _) => {
            let [a, b] = it.values()?;
            let stride = scope.module.pointee(&a.kind)?.1.layout.size.max(1);
            kind.cast(format_args!("({a} - {b}) / {stride}ll"))
        }
        (Op::SizeOf, _) => {
            let [pointer] = it.values()?;
            kind.cast(scope.module.pointee(&pointer.kind)?.1.layout.size)
        }
        _ => return Ok(None),
    }))
}

pub fn effect(scope: &Scope, op: Op, operands: &[u32]) -> Result<Option<String>> {
    Ok(Some(match (op, operands) {
        (Op::Store, [pointer, value, access @ ..]) => {
            let (pointer, value) = (scope.value(*pointer)?, scope.value(*value)?);
            let function =
                Access::new(access, value.kind.layout.align).function("store", &value.kind);
            match value.kind.layout.size {
                0 => String::new(),
                _ => format!("{function}({pointer}, {value})"),
            }
        }
        (Op::CopyMemory, [to, from, access @ ..]) => {
            let (to, from) = (scope.value(*to)?, scope.value(*from)?);
            let layout = scope.module.pointee(&to.kind)?.1.layout;
            let align = copy_alignment(access, layout.align);
            format!("copy_bytes<{align}>({to}, {from}, {}ull)", layout.size)
        }
        (Op::CopyMemorySized, [to, from, size, access @ ..]) => {
            let (to, from, size) = (scope.value(*to)?, scope.value(*from)?, scope.value(*size)?);
            format!(
                "copy_bytes<{}>({to}, {from}, {size})",
                copy_alignment(access, 1)
            )
        }
        (Op::AssumeTrueKHR, &[condition]) => {
            format!("__builtin_assume({})", scope.value(condition)?)
        }
        _ => return Ok(None),
    }))
}

/// A copy may have a second set of operands, for its source.
fn copy_alignment(operands: &[u32], natural: usize) -> usize {
    let both = match *operands {
        [mask, _, ref second @ ..] if mask & MemoryAccess::ALIGNED.bits() != 0 && mask < 8 => {
            second
        }
        _ => &[],
    };
    let first = Access::new(operands, natural).align;
    match both {
        [] => first,
        second => first.min(Access::new(second, natural).align),
    }
}
