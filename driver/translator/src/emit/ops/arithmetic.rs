//! Arithmetic, comparison, logical and bit instructions.

use rspirv::spirv::{Decoration, FPFastMathMode, Op};

use super::operation::{Operation, element_wise, join};
use crate::emit::scope::Value;
use crate::error::{MALFORMED, Result};
use crate::types::TypeKind;

pub fn expression(op: &Operation) -> Result<Option<String>> {
    let infix = |sign: &str| op.map(|[a, b]| format!("{a} {sign} {b}"));
    let negated = |sign: &str| op.map(|[a, b]| format!("!({a} {sign} {b})"));
    let unsigned =
        |sign: &str| op.map(|[a, b]| format!("{} {sign} {}", a.unsigned(), b.unsigned()));
    let signed = |sign: &str| op.map(|[a, b]| format!("{} {sign} {}", a.signed(), b.signed()));
    let unary = |function: &str| op.map(|[a]| format!("{function}({a})"));
    // Signed overflow is undefined in C++ too, so signed arithmetic passes `NoSignedWrap` on to
    // NVRTC, which can then widen loop counters.
    let wrapping = |sign: &str| match op.has(Decoration::NoSignedWrap) {
        true => signed(sign),
        false => unsigned(sign),
    };
    let is_half = matches!(op.ty.element().kind, TypeKind::Float(16));
    let packed = |name: &str| {
        let [a, b] = op.values()?;
        Ok(format!("packed<{name}>({a}, {b})"))
    };
    let text = match op.opcode {
        Op::FAdd if is_half => packed("HalfSum"),
        Op::FSub if is_half => packed("HalfDifference"),
        Op::FMul if is_half && may_contract(op) => packed("HalfProduct"),

        Op::IAdd => wrapping("+"),
        Op::ISub => wrapping("-"),
        Op::IMul => wrapping("*"),
        Op::SNegate => op.map(|[a]| format!("0 - {}", a.unsigned())),
        Op::UDiv => unsigned("/"),
        Op::UMod => unsigned("%"),
        Op::SDiv => signed("/"),
        Op::SRem => signed("%"),
        Op::SMod => op.map(|[a, b]| format!("modulo({}, {})", a.signed(), b.signed())),
        Op::IAddCarry => pair(op, |a, b| {
            [format!("{a} + {b}"), format!("{}({a} + {b}) < {a}", a.ty)]
        }),
        Op::ISubBorrow => pair(op, |a, b| [format!("{a} - {b}"), format!("{a} < {b}")]),
        Op::UMulExtended | Op::SMulExtended => pair(op, |a, b| {
            let high = match op.opcode {
                Op::UMulExtended => format!("cl_mul_hi({a}, {b})"),
                _ => format!("cl_mul_hi({}, {})", a.signed(), b.signed()),
            };
            [format!("{} * {}", a.unsigned(), b.unsigned()), high]
        }),

        Op::ShiftLeftLogical => unsigned("<<"),
        Op::ShiftRightLogical => unsigned(">>"),
        Op::ShiftRightArithmetic => op.map(|[a, b]| format!("{} >> {b}", a.signed())),
        Op::BitwiseAnd | Op::LogicalAnd => infix("&"),
        Op::BitwiseOr | Op::LogicalOr => infix("|"),
        Op::BitwiseXor => infix("^"),
        Op::Not => unary("~"),
        Op::LogicalNot => unary("!"),
        Op::BitCount => unary("cl_popcount"),
        Op::BitReverse => op.map(|[a]| format!("__brevll({a}) >> {}", 64 - width_of(a))),
        Op::BitFieldInsert => {
            op.map(|[a, b, at, count]| format!("with_bits({a}, {b}, {at}, {count})"))
        }
        Op::BitFieldUExtract => {
            op.map(|[a, at, count]| format!("bits_at(u64({a}), {at}, {count})"))
        }
        Op::BitFieldSExtract => {
            op.map(|[a, at, count]| format!("bits_at(i64({a}), {at}, {count})"))
        }

        Op::FAdd => infix("+"),
        Op::FSub => infix("-"),
        Op::FMul | Op::VectorTimesScalar if may_contract(op) => infix("*"),
        Op::FMul | Op::VectorTimesScalar => op.map(|[a, b]| format!("rounded_product({a}, {b})")),
        Op::FDiv => infix("/"),
        Op::FRem => op.map(|[a, b]| format!("cl_fmod(widen({a}), widen({b}))")),
        Op::FMod => op.map(|[a, b]| format!("float_modulo(widen({a}), widen({b}))")),
        Op::FNegate => unary("-"),
        Op::Dot => {
            let [a, b] = op.values()?;
            let terms = (a.elements().zip(b.elements())).map(|(a, b)| format!("{a} * {b}"));
            Ok(op.ty.cast(join(terms, " + ")))
        }

        Op::IEqual | Op::LogicalEqual | Op::PtrEqual | Op::FOrdEqual => infix("=="),
        Op::INotEqual | Op::LogicalNotEqual | Op::PtrNotEqual | Op::FUnordNotEqual => infix("!="),
        Op::ULessThan | Op::FOrdLessThan => infix("<"),
        Op::ULessThanEqual | Op::FOrdLessThanEqual => infix("<="),
        Op::UGreaterThan | Op::FOrdGreaterThan => infix(">"),
        Op::UGreaterThanEqual | Op::FOrdGreaterThanEqual => infix(">="),
        Op::SLessThan => signed("<"),
        Op::SLessThanEqual => signed("<="),
        Op::SGreaterThan => signed(">"),
        Op::SGreaterThanEqual => signed(">="),
        Op::FUnordLessThan => negated(">="),
        Op::FUnordLessThanEqual => negated(">"),
        Op::FUnordGreaterThan => negated("<="),
        Op::FUnordGreaterThanEqual => negated("<"),
        Op::FOrdNotEqual | Op::LessOrGreater => op.map(|[a, b]| format!("{a} < {b} || {a} > {b}")),
        Op::FUnordEqual => op.map(|[a, b]| format!("!({a} < {b} || {a} > {b})")),
        Op::Ordered => op.map(|[a, b]| format!("{a} == {a} && {b} == {b}")),
        Op::Unordered => op.map(|[a, b]| format!("{a} != {a} || {b} != {b}")),
        Op::IsNan => op.map(|[a]| format!("isnan(widen({a}))")),
        Op::IsInf => op.map(|[a]| format!("isinf(widen({a}))")),
        Op::IsFinite => op.map(|[a]| format!("isfinite(widen({a}))")),
        Op::IsNormal => unary("is_normal"),
        Op::SignBitSet => unary("has_sign_bit"),
        Op::Any | Op::All => {
            let [a] = op.values()?;
            let sign = if op.opcode == Op::Any { " | " } else { " & " };
            Ok(op.ty.cast(join(a.elements(), sign)))
        }
        _ => return Ok(None),
    };
    text.map(Some)
}

fn width_of(value: &Value) -> u32 {
    match value.ty.kind {
        TypeKind::Integer(bits) => bits,
        _ => 64,
    }
}

/// Whether NVRTC may fuse this multiplication with an addition.
fn may_contract(op: &Operation) -> bool {
    let module = op.scope.module;
    let allowing = FPFastMathMode::FAST | FPFastMathMode::ALLOW_CONTRACT;
    let mode = module.decorations.value(op.id, Decoration::FPFastMathMode);
    mode.is_some_and(|mode| mode & allowing.bits() != 0)
        || !module.forbids_contraction && !op.has(Decoration::NoContraction)
}

/// Writes an instruction whose result is a structure of two members, such as a sum and its carry.
fn pair(op: &Operation, members: impl Fn(&Value, &Value) -> [String; 2]) -> Result<String> {
    let operands = op.values()?;
    op.ty.construct([0, 1].map(|index| {
        let (ty, _) = op.ty.member(index).ok_or(MALFORMED)?;
        element_wise(ty, &operands, |[a, b]| members(a, b)[index].clone())
    }))
}
