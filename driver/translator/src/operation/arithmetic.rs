//! Arithmetic, comparisons, logic and bits.

use rspirv::spirv::{Decoration, FPFastMathMode, Op};

use super::{Operation, listed};
use crate::scope::Value;
use crate::types::Shape;
use crate::{Result, malformed};

pub fn expression(it: &Operation) -> Result<Option<String>> {
    let infix = |sign: &str| it.map(|[a, b]| format!("{a} {sign} {b}"));
    let negated = |sign: &str| it.map(|[a, b]| format!("!({a} {sign} {b})"));
    let unsigned =
        |sign: &str| it.map(|[a, b]| format!("{} {sign} {}", a.unsigned(), b.unsigned()));
    let signed = |sign: &str| it.map(|[a, b]| format!("{} {sign} {}", a.signed(), b.signed()));
    let unary = |function: &str| it.map(|[a]| format!("{function}({a})"));
    // Knowing that a sum does not wrap lets the compiler widen the counters of loops.
    let wrapping = |sign: &str| match it.scope.module.decoration(it.id, Decoration::NoSignedWrap) {
        Some(_) => signed(sign),
        None => unsigned(sign),
    };
    match it.op {
        Op::IAdd => wrapping("+"),
        Op::ISub => wrapping("-"),
        Op::IMul => wrapping("*"),
        Op::SNegate => it.map(|[a]| format!("0 - {}", a.unsigned())),
        Op::UDiv => unsigned("/"),
        Op::UMod => unsigned("%"),
        Op::SDiv => signed("/"),
        Op::SRem => signed("%"),
        Op::SMod => it.map(|[a, b]| format!("modulo({}, {})", a.signed(), b.signed())),
        Op::IAddCarry => pair(it, |a, b| {
            [format!("{a} + {b}"), format!("{}({a} + {b}) < {a}", a.kind)]
        }),
        Op::ISubBorrow => pair(it, |a, b| [format!("{a} - {b}"), format!("{a} < {b}")]),
        Op::UMulExtended | Op::SMulExtended => pair(it, |a, b| {
            let high = match it.op {
                Op::UMulExtended => format!("cl_mul_hi({a}, {b})"),
                _ => format!("cl_mul_hi({}, {})", a.signed(), b.signed()),
            };
            [format!("{} * {}", a.unsigned(), b.unsigned()), high]
        }),

        Op::ShiftLeftLogical => unsigned("<<"),
        Op::ShiftRightLogical => unsigned(">>"),
        Op::ShiftRightArithmetic => it.map(|[a, b]| format!("{} >> {b}", a.signed())),
        Op::BitwiseAnd | Op::LogicalAnd => infix("&"),
        Op::BitwiseOr | Op::LogicalOr => infix("|"),
        Op::BitwiseXor => infix("^"),
        Op::Not => unary("~"),
        Op::LogicalNot => unary("!"),
        Op::BitCount => unary("cl_popcount"),
        Op::BitReverse => it.map(|[a]| format!("__brevll({a}) >> {}", 64 - bits_of(a))),
        Op::BitFieldInsert => {
            it.map(|[a, b, at, count]| format!("with_bits({a}, {b}, {at}, {count})"))
        }
        Op::BitFieldUExtract => {
            it.map(|[a, at, count]| format!("bits_at(u64({a}), {at}, {count})"))
        }
        Op::BitFieldSExtract => {
            it.map(|[a, at, count]| format!("bits_at(i64({a}), {at}, {count})"))
        }

        Op::FAdd => infix("+"),
        Op::FSub => infix("-"),
        Op::FMul | Op::VectorTimesScalar if may_contract(it) => infix("*"),
        Op::FMul | Op::VectorTimesScalar => it.map(|[a, b]| format!("rounded_product({a}, {b})")),
        Op::FDiv => infix("/"),
        Op::FRem => it.map(|[a, b]| format!("cl_fmod(wide({a}), wide({b}))")),
        Op::FMod => it.map(|[a, b]| format!("float_modulo(wide({a}), wide({b}))")),
        Op::FNegate => unary("-"),
        Op::Dot => {
            let [a, b] = it.values()?;
            let term = |lane| Ok(format!("{} * {}", a.lane(lane)?, b.lane(lane)?));
            let terms = (0..a.kind.lanes().unwrap_or(1)).map(term);
            Ok(Some(
                it.kind
                    .cast(listed(terms.collect::<Result<Vec<_>>>()?, " + ")),
            ))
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
        Op::FOrdNotEqual | Op::LessOrGreater => it.map(|[a, b]| format!("{a} < {b} || {a} > {b}")),
        Op::FUnordEqual => it.map(|[a, b]| format!("!({a} < {b} || {a} > {b})")),
        Op::Ordered => it.map(|[a, b]| format!("{a} == {a} && {b} == {b}")),
        Op::Unordered => it.map(|[a, b]| format!("{a} != {a} || {b} != {b}")),
        Op::IsNan => it.map(|[a]| format!("isnan(wide({a}))")),
        Op::IsInf => it.map(|[a]| format!("isinf(wide({a}))")),
        Op::IsFinite => it.map(|[a]| format!("isfinite(wide({a}))")),
        Op::IsNormal => unary("is_normal"),
        Op::SignBitSet => unary("has_sign_bit"),
        Op::Any | Op::All => {
            let [a] = it.values()?;
            let lanes = (0..a.kind.lanes().unwrap_or(1)).map(|lane| a.lane(lane));
            let sign = if it.op == Op::Any { " | " } else { " & " };
            Ok(Some(
                it.kind
                    .cast(listed(lanes.collect::<Result<Vec<_>>>()?, sign)),
            ))
        }
        _ => Ok(None),
    }
}

fn bits_of(value: &Value) -> u32 {
    match value.kind.shape {
        Shape::Integer(bits) => bits,
        _ => 64,
    }
}

/// Whether a product may be fused with a sum.
fn may_contract(it: &Operation) -> bool {
    let module = it.scope.module;
    let allowing = FPFastMathMode::FAST | FPFastMathMode::ALLOW_CONTRACT;
    let mode = module.number(it.id, Decoration::FPFastMathMode);
    mode.is_some_and(|mode| mode & allowing.bits() != 0)
        || !module.forbids_contraction
            && module
                .decoration(it.id, Decoration::NoContraction)
                .is_none()
}

/// An operation whose result is a structure of two halves.
fn pair(it: &Operation, halves: impl Fn(&Value, &Value) -> [String; 2]) -> Result<Option<String>> {
    let operands = it.values::<2>()?;
    let half = |index: usize| {
        let kind = it.kind.part(index).map_or_else(malformed, Ok)?.0;
        super::each_lane(kind, &operands, |kind, elements| match elements {
            [a, b] => Ok(kind.cast(&halves(a, b)[index])),
            _ => malformed(),
        })
    };
    Ok(Some(it.kind.compose([half(0)?, half(1)?])))
}
