//! The functions that a module expects the device to provide: LLVM's intrinsics, and `assert`'s.

use std::rc::Rc;

use super::extended::call_per_element;
use super::operation::{element_wise, join};
use crate::emit::scope::Value;
use crate::error::{MALFORMED, Result};
use crate::module::ASSERT_FAIL;
use crate::types::Type;

/// Returns the `OpenCL.std` instruction or prelude function that an intrinsic stands for, and how
/// many of the intrinsic's arguments it takes.
fn equivalent(words: &[&str]) -> Option<(&'static str, usize)> {
    Some(match words {
        ["sadd", "sat", ..] => ("s_add_sat", 2),
        ["uadd", "sat", ..] => ("u_add_sat", 2),
        ["ssub", "sat", ..] => ("s_sub_sat", 2),
        ["usub", "sat", ..] => ("u_sub_sat", 2),
        ["smin", ..] => ("s_min", 2),
        ["umin", ..] => ("u_min", 2),
        ["smax", ..] => ("s_max", 2),
        ["umax", ..] => ("u_max", 2),
        ["scmp", ..] => ("s_compare", 2),
        ["ucmp", ..] => ("u_compare", 2),
        ["abs", ..] => ("s_abs", 1),
        ["ctlz", ..] => ("clz", 1),
        ["cttz", ..] => ("ctz", 1),
        ["ctpop", ..] => ("popcount", 1),
        ["bitreverse", ..] => ("bitreverse", 1),
        ["bswap", ..] => ("bswap", 1),
        ["fshl", ..] => ("fshl", 3),
        ["fshr", ..] => ("fshr", 3),
        _ => return None,
    })
}

/// Returns a structure of the wrapped result and whether it has overflowed. `name` is such as `sadd`.
fn with_overflow(name: &str, ty: &Type, operands: &[Value; 2]) -> Result<String> {
    let sign = match name.get(1..) {
        Some("add") => '+',
        Some("sub") => '-',
        Some("mul") => '*',
        _ => return Err(MALFORMED.into()),
    };
    let read = |value: &Value| match name.starts_with('s') {
        true => format!("__int128({})", value.signed()),
        false => format!("(unsigned __int128){value}"),
    };
    ty.construct([0, 1].map(|index| {
        element_wise(ty.member(index).ok_or(MALFORMED)?.0, operands, |[a, b]| {
            let exact = format!("{} {sign} {}", read(a), read(b));
            let wrapped = Value {
                ty: a.ty.clone(),
                text: a.ty.cast(&exact),
            };
            match index {
                0 => wrapped.text,
                _ => format!("{} != {exact}", read(&wrapped)),
            }
        })
    }))
}

/// Writes a call of a function that no module defines. `ty` is `None` if it returns nothing.
pub fn intrinsic(name: &str, ty: Option<&Rc<Type>>, arguments: &[Value]) -> Result<String> {
    let words = Vec::from_iter(name.strip_prefix("llvm.").unwrap_or_default().split('.'));
    match (&words[..], ty, arguments, equivalent(&words)) {
        // The arguments are the condition, file, line and function, then the global and local id.
        (_, None, _, _) if name == ASSERT_FAIL && arguments.len() == 10 => {
            Ok(format!("fail_assertion({})", join(arguments, ", ")))
        }
        (["trap" | "debugtrap"], None, [], _) => Ok("__trap()".into()),
        ([name, "with", "overflow", ..], Some(ty), [a, b], _) => {
            with_overflow(name, ty, &[a.clone(), b.clone()])
        }
        (_, Some(ty), _, Some((name, count))) => {
            call_per_element(name, ty, arguments.get(..count).ok_or(MALFORMED)?)
        }
        _ => Err(format!("calls {name}, which no module defines")),
    }
}
