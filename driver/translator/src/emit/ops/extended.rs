//! The `OpenCL.std` extended instructions.
//!
//! Most instructions become a call of the prelude's function `cl_NAME` for each vector element.

use rspirv::spirv::{Op, OpenclStd100Op as Cl};

use super::operation::{Operation, element_wise, join};
use super::printf;
use crate::emit::scope::Value;
use crate::error::{MALFORMED, Result, malformed, with_context};
use crate::module::Item;
use crate::types::{Type, TypeKind};

pub fn expression(op: &Operation) -> Result<Option<String>> {
    let (Op::ExtInst, [set, number, operands @ ..]) = (op.opcode, op.operands) else {
        return Ok(None);
    };
    let set = op.scope.module.item(*set)?;
    let function = Cl::from_u32(*number)
        .filter(|_| matches!(set, Item::InstructionSet { is_opencl: true }))
        .ok_or_else(|| format!("with the function number {number} is not supported"))?;
    let name = format!("{function:?}");
    with_context(&name, call(function, &name, &Operation { operands, ..*op })).map(Some)
}

fn call(function: Cl, name: &str, op: &Operation) -> Result<String> {
    let (scope, ty) = (op.scope, op.ty);
    match function {
        Cl::printf => printf::call(op),
        Cl::fma | Cl::mad if matches!(ty.element().kind, TypeKind::Float(16)) => Ok(format!(
            "packed<HalfFma>({})",
            join(op.values::<3>()?, ", ")
        )),
        Cl::prefetch => Ok("void()".into()),
        Cl::vloadn | Cl::vload_half | Cl::vload_halfn | Cl::vloada_halfn => {
            let [offset, pointer] = scope.exactly(op.operands.get(..2).ok_or(MALFORMED)?)?;
            let array = vector_address(function, ty, offset, pointer);
            ty.per_element(|index| Ok(ty.element().cast(format!("widen({array}[{index}])"))))
        }
        _ if name.starts_with("vstore") => {
            let (ids, mode) = op.operands.split_at_checked(3).ok_or(MALFORMED)?;
            let [value, offset, pointer] = scope.exactly(ids)?;
            let mode = mode.first().map_or(0, |mode| mode % 4);
            let array = vector_address(function, &value.ty, offset, pointer);
            let store = |(index, element)| match function {
                Cl::vstoren => format!("{array}[{index}] = {element}"),
                _ => format!("{array}[{index}] = Rounded<half, {mode}>::from(double({element}))"),
            };
            Ok(join(value.elements().enumerate().map(store), ", "))
        }
        Cl::shuffle | Cl::shuffle2 => {
            let values = scope.values(op.operands)?;
            let [sources @ .., mask] = &values[..] else {
                return malformed();
            };
            let sources = join(sources, ", ");
            ty.per_element(|index| Ok(format!("cl_shuffle({sources}, {})", mask.element(index)?)))
        }
        Cl::select => {
            // OpenCL tests the top bit of each element of a vector, but all bits of a scalar.
            let test = if ty.is_vector() { "< 0" } else { "!= 0" };
            op.map(|[no, yes, choice]| format!("{} {test} ? {yes} : {no}", choice.signed()))
        }
        Cl::cross
        | Cl::length
        | Cl::distance
        | Cl::normalize
        | Cl::fast_length
        | Cl::fast_distance
        | Cl::fast_normalize => {
            let name = name.trim_start_matches("fast_");
            let arguments = join(scope.values(op.operands)?, ", ");
            Ok(format!("{ty}(cl_{name}({arguments}))"))
        }
        Cl::nan => element_wise(ty, &[], |[]| "float32_from(0x7FC00000)".into()),
        _ => call_per_element(name, ty, &scope.values(op.operands)?),
    }
}

/// Returns a pointer to the first element that a `vload` or `vstore` of type `ty` accesses.
fn vector_address(function: Cl, ty: &Type, offset: Value, pointer: Value) -> String {
    let stored = match function {
        Cl::vloadn | Cl::vstoren => ty.element().to_string(),
        _ => "half".into(),
    };
    let stride = match (function, ty.element_count()) {
        (Cl::vloada_halfn | Cl::vstorea_halfn | Cl::vstorea_halfn_r, 3) => 4,
        (_, count) => count,
    };
    format!("(({stored} *){pointer} + u64({offset}) * {stride})")
}

/// Calls the prelude's function for each element. `name` is the instruction's name, whose prefix
/// `s_` or `u_` says whether integers are signed.
pub fn call_per_element(name: &str, ty: &Type, operands: &[Value]) -> Result<String> {
    let (name, is_signed) = match name.split_once('_') {
        Some((prefix @ ("s" | "u" | "half"), rest)) => (rest, prefix == "s"),
        // The integer operand of these is an exponent, which is signed.
        _ => (name, ["ldexp", "pown", "rootn"].contains(&name)),
    };
    // The prelude has these functions for `half`. For all others, a `half` is converted to `float`.
    let takes_half = ["bitselect", "nextafter", "fract", "modf", "sincos"].contains(&name);
    let result = ty.element();
    let correction = match (name, result.narrow_width()) {
        ("min" | "max" | "abs" | "popcount" | "compare", _) | (_, None) => String::new(),
        ("clz", Some(bits)) => format!(" - {}", 8 * result.size() - bits as usize),
        _ => return Err("is not supported for integers of this width".into()),
    };
    ty.per_element(|index| {
        let argument = |value: &Value| {
            let value = value.element(index)?;
            Ok(match value.ty.kind {
                // A pointer receives a second result, so the function needs the element's index.
                TypeKind::Pointer(..) => format!("{value}, {index}"),
                TypeKind::Float(_) if !takes_half => format!("widen({value})"),
                TypeKind::Integer(_) if is_signed => value.signed(),
                _ => value.text,
            })
        };
        let arguments = operands.iter().map(argument).collect::<Result<Vec<_>>>()?;
        Ok(result.cast(format!("cl_{name}({}){correction}", arguments.join(", "))))
    })
}
