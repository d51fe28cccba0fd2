//! OpenCL's extended instructions, and the functions that a module may import from the device.
//!
//! Most are the prelude's function of the same name, after `cl_`, applied to each element.

use std::rc::Rc;

use rspirv::spirv::{Op, OpenclStd100Op as Cl};

use super::{Operation, each_lane, listed, printf};
use crate::module::Item;
use crate::scope::Value;
use crate::types::{Shape, Type};
use crate::{Result, malformed};

pub fn expression(it: &Operation) -> Result<Option<String>> {
    let (Op::ExtInst, [set, number, operands @ ..]) = (it.op, it.operands) else {
        return Ok(None);
    };
    let is_opencl = matches!(
        it.scope.module.item(*set)?,
        Item::InstructionSet { is_opencl: true }
    );
    let function = Cl::from_u32(*number).filter(|_| is_opencl);
    let function = function.ok_or(format!(
        "with the function number {number} is not supported"
    ))?;
    let call = Operation { operands, ..*it };
    let text = call_of(function, &call);
    text.map(Some)
        .map_err(|problem| format!("{function:?} {problem}"))
}

fn call_of(function: Cl, it: &Operation) -> Result<String> {
    let (scope, kind) = (it.scope, it.kind);
    let name = format!("{function:?}");
    Ok(match function {
        Cl::printf => printf::call(it)?,
        Cl::prefetch => "void()".into(),
        Cl::vloadn | Cl::vload_half | Cl::vload_halfn | Cl::vloada_halfn => {
            let &[offset, pointer, ..] = it.operands else {
                return malformed();
            };
            let place = elements_at(function, kind, scope.value(offset)?, scope.value(pointer)?);
            let element = |lane| kind.element().cast(format_args!("wide({place}[{lane}])"));
            match kind.lanes() {
                Some(count) => kind.compose((0..count).map(element)),
                None => element(0),
            }
        }
        Cl::vstoren
        | Cl::vstore_half
        | Cl::vstore_half_r
        | Cl::vstore_halfn
        | Cl::vstore_halfn_r
        | Cl::vstorea_halfn
        | Cl::vstorea_halfn_r => {
            let &[value, offset, pointer, ref mode @ ..] = it.operands else {
                return malformed();
            };
            let (value, mode) = (scope.value(value)?, mode.first().map_or(0, |it| it % 4));
            let place = elements_at(
                function,
                &value.kind,
                scope.value(offset)?,
                scope.value(pointer)?,
            );
            let store = |lane| {
                let element = value.lane(lane)?;
                Ok(match function {
                    Cl::vstoren => format!("{place}[{lane}] = {element}"),
                    _ => {
                        format!("{place}[{lane}] = Rounded<half, {mode}>::from(double({element}))")
                    }
                })
            };
            let stores = (0..value.kind.lanes().unwrap_or(1)).map(store);
            listed(stores.collect::<Result<Vec<_>>>()?, ", ")
        }
        Cl::shuffle | Cl::shuffle2 => {
            let values = scope.values(it.operands)?;
            let (picks, sources) = values.split_last().map_or_else(malformed, Ok)?;
            let sources = listed(sources, ", ");
            each_lane(kind, std::slice::from_ref(picks), |_, pick| {
                Ok(format!("cl_shuffle({sources}, {})", listed(pick, "")))
            })?
        }
        Cl::select => {
            // A vector chooses by the top bit of each element, and a scalar by any bit.
            let test = if kind.lanes().is_some() {
                "< 0"
            } else {
                "!= 0"
            };
            let text =
                it.map(|[no, yes, choice]| format!("{} {test} ? {yes} : {no}", choice.signed()));
            text?.unwrap_or_default()
        }
        Cl::cross
        | Cl::length
        | Cl::distance
        | Cl::normalize
        | Cl::fast_length
        | Cl::fast_distance
        | Cl::fast_normalize => {
            let name = name.trim_start_matches("fast_");
            format!(
                "{kind}(cl_{name}({}))",
                listed(scope.values(it.operands)?, ", ")
            )
        }
        Cl::nan => each_lane(kind, &[], |kind, _| {
            Ok(kind.cast("float32_from(0x7FC00000)"))
        })?,
        _ => by_element(&name, kind, &scope.values(it.operands)?)?,
    })
}

/// The elements that a vector is loaded from or stored to, as an array.
fn elements_at(function: Cl, kind: &Rc<Type>, offset: Value, pointer: Value) -> String {
    let stored = match function {
        Cl::vloadn | Cl::vstoren => kind.element().to_string(),
        _ => "half".into(),
    };
    let stride = match (function, kind.lanes()) {
        (Cl::vloada_halfn | Cl::vstorea_halfn | Cl::vstorea_halfn_r, Some(3)) => 4,
        (_, lanes) => lanes.unwrap_or(1),
    };
    format!("(({stored} *){pointer} + u64({offset}) * {stride})")
}

/// `name` is OpenCL's, where `s_` and `u_` say how integers are read.
fn by_element(name: &str, kind: &Rc<Type>, operands: &[Value]) -> Result<String> {
    let (plain, is_signed) = match name.split_once('_') {
        Some(("s", rest)) => (rest, true),
        Some(("u", rest)) => (rest, false),
        Some(("half", rest)) => (rest, false),
        _ => (name, false),
    };
    // These take the bits of a half as they are; all others compute with it as a float.
    let keeps_halves =
        ["bitselect", "nextafter", "fma", "fract", "modf", "sincos"].contains(&plain);
    let is_scaling = ["ldexp", "pown", "rootn"].contains(&plain);
    let element = |lane: usize| {
        let argument = |value: &Value| {
            let value = value.lane(lane)?;
            Ok(match value.kind.shape {
                // A second result, which has as many elements as the first.
                Shape::Pointer(..) => format!("{value}, {lane}"),
                Shape::Float(_) if !keeps_halves => format!("wide({value})"),
                Shape::Integer(_) if is_signed || is_scaling => value.signed(),
                _ => value.text,
            })
        };
        let arguments = listed(
            operands.iter().map(argument).collect::<Result<Vec<_>>>()?,
            ", ",
        );
        let spare = kind
            .element()
            .odd_bits()
            .map(|bits| 8 * kind.element().layout.size as u32 - bits);
        match (plain, spare) {
            ("clz", Some(spare)) => Ok(format!("cl_clz({arguments}) - {spare}")),
            ("min" | "max" | "abs" | "popcount", _) | (_, None) => {
                Ok(format!("cl_{plain}({arguments})"))
            }
            _ => Err("is not supported for integers of this width".to_owned()),
        }
        .map(|text| kind.element().cast(text))
    };
    match kind.lanes() {
        Some(count) => Ok(kind.compose((0..count).map(element).collect::<Result<Vec<_>>>()?)),
        None => element(0),
    }
}

/// What a failed `assert` calls.
pub const ASSERT: &str = "__devicelib_assert_fail";

/// A call to a function that no module defines. `kind` is `None` if it returns nothing.
pub fn provided(name: &str, kind: Option<&Rc<Type>>, arguments: &[Value]) -> Result<String> {
    let intrinsic = name
        .strip_prefix("llvm.")
        .map(|rest| rest.split_once('.').map_or(rest, |it| it.0));
    match (name, intrinsic, kind, arguments) {
        // The condition, file, line and function, and then the global and the local id.
        (ASSERT, _, None, [_, _, _, _, _, _, _, _, _, _]) => Ok(format!(
            "fail_assertion({})",
            super::listed(arguments, ", ")
        )),
        (_, Some("trap"), None, []) => Ok("__trap()".into()),
        (_, Some(name @ ("bswap" | "fshl" | "fshr")), Some(kind), _) => {
            by_element(name, kind, arguments)
        }
        _ => Err(format!("calls {name}, which no module defines")),
    }
}
