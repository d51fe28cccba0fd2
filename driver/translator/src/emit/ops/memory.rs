//! Loads, stores, memory copies and address arithmetic.

use std::fmt::Write;

use rspirv::spirv::{MemoryAccess, Op};

use super::operation::Operation;
use crate::emit::scope::Scope;
use crate::error::Result;
use crate::types::Type;

/// The memory operands of a load, store or copy.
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
            // No GPU instruction benefits from a larger alignment.
            align: align.map_or(natural, |it| *it as usize).min(128),
        }
    }

    /// Returns the name and template arguments of the prelude's function. `verb` is `load` or
    /// `store`.
    fn function(&self, verb: &str, ty: &Type) -> String {
        let align = self.align;
        match (ty.narrow_width(), self.is_volatile) {
            (Some(bits), _) => format!("{verb}<{ty}, {align}, {}>", bits.div_ceil(8)),
            (None, true) => format!("{verb}_volatile<{ty}, {align}>"),
            (None, false) => format!("{verb}<{ty}, {align}>"),
        }
    }
}

/// Returns the text that adds a constant offset and some indices, with their strides, to a pointer.
fn addends(scope: &Scope, offset: i64, indices: &[(u32, usize)]) -> Result<String> {
    let mut text = String::new();
    for (index, stride) in indices {
        _ = write!(
            text,
            " + i64({}) * {stride}ll",
            scope.value(*index)?.signed()
        );
    }
    if offset != 0 {
        _ = write!(text, " + i64({}ull)", offset as u64);
    }
    Ok(text)
}

/// Returns an expression that reads at `pointer`, or from the parameter whose copy to there was
/// left out. `access` writes the read, given an address and its alignment.
fn read(
    scope: &Scope,
    pointer: u32,
    align: usize,
    access: impl Fn(&str, usize) -> String,
) -> Result<String> {
    let mut text = access(&scope.value(pointer)?.text, align);
    let Some((place, copies)) = scope.by_value.and_then(|it| it.omitted_at(pointer)) else {
        return Ok(text);
    };
    let offset = addends(scope, place.offset, &place.indices)?;
    for copy in copies {
        let (start, size) = (copy.bytes.start, copy.bytes.end - copy.bytes.start);
        let original = format!("v{} + ({}ll{offset})", copy.parameter, copy.shift);
        let original = access(&original, align.min(copy.align));
        text = format!(
            "(u64({}ll{offset}) < {size}ull ? {original} : {text})",
            -start
        );
    }
    Ok(text)
}

pub fn expression(op: &Operation) -> Result<Option<String>> {
    let (scope, ty) = (op.scope, op.ty);
    Ok(Some(match (op.opcode, op.operands) {
        (Op::Load, _) if ty.size() == 0 => format!("{ty}{{}}"),
        (Op::Load, [pointer, access @ ..]) => {
            let access = Access::new(access, ty.layout.align);
            let loaded = read(scope, *pointer, access.align, |from, align| {
                format!(
                    "{}({from})",
                    Access { align, ..access }.function("load", ty)
                )
            })?;
            match ty.narrow_width() {
                Some(_) => ty.cast(loaded),
                None => loaded,
            }
        }
        (
            Op::AccessChain
            | Op::InBoundsAccessChain
            | Op::PtrAccessChain
            | Op::InBoundsPtrAccessChain,
            [base, indices @ ..],
        ) => {
            let base = scope.value(*base)?;
            let (offset, variable) =
                (scope.module)
                    .access_chain(op.opcode, &base.ty, indices, &|id| scope.integer(id))?;
            base.text + &addends(scope, offset, &variable)?
        }
        (Op::PtrDiff, _) => {
            let [a, b] = op.values()?;
            let stride = scope.module.pointee(&a.ty)?.size().max(1);
            ty.cast(format_args!("({a} - {b}) / {stride}ll"))
        }
        (Op::SizeOf, _) => {
            let [pointer] = op.values()?;
            ty.cast(scope.module.pointee(&pointer.ty)?.size())
        }
        _ => return Ok(None),
    }))
}

pub fn statement(scope: &Scope, opcode: Op, operands: &[u32]) -> Result<Option<String>> {
    Ok(Some(match (opcode, operands) {
        (Op::Store, [pointer, value, access @ ..]) => {
            let [pointer, value] = scope.exactly(&[*pointer, *value])?;
            let function = Access::new(access, value.ty.layout.align).function("store", &value.ty);
            match value.ty.size() {
                0 => String::new(),
                _ => format!("{function}({pointer}, {value})"),
            }
        }
        (Op::CopyMemory, [to, from, access @ ..]) => {
            let [to, from] = scope.exactly(&[*to, *from])?;
            let layout = scope.module.pointee(&to.ty)?.layout;
            let [to_align, align] = copy_alignments(access, layout.align);
            format!(
                "copy_bytes<{to_align}, {align}>({to}, {from}, {}ull)",
                layout.size
            )
        }
        (Op::CopyMemorySized, [to, ..])
            if scope.by_value.is_some_and(|it| it.omits_copy_to(*to)) =>
        {
            String::new()
        }
        (Op::CopyMemorySized, [to, from, size, access @ ..]) => {
            let [to, size] = scope.exactly(&[*to, *size])?;
            let [to_align, align] = copy_alignments(access, 1);
            read(scope, *from, align, |from, align| {
                format!("copy_bytes<{to_align}, {align}>({to}, {from}, {size})")
            })?
        }
        (Op::AssumeTrueKHR, &[condition]) => {
            format!("__builtin_assume({})", scope.value(condition)?)
        }
        _ => return Ok(None),
    }))
}

/// Returns the alignments of the target and the source of a copy. The source has memory operands of
/// its own if a second set follows the first.
fn copy_alignments(operands: &[u32], natural: usize) -> [usize; 2] {
    let first = Access::new(operands, natural).align;
    let has_only_alignment = |mask: u32| mask & MemoryAccess::ALIGNED.bits() != 0 && mask < 8;
    match operands {
        [mask, _, second @ ..] if has_only_alignment(*mask) && !second.is_empty() => {
            [first, Access::new(second, natural).align]
        }
        // Masks from 8 on have further operands, so a second set would start elsewhere.
        [mask, ..] if *mask >= 8 => [first, natural.min(first)],
        _ => [first; 2],
    }
}
