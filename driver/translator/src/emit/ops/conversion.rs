//! Conversions between numeric types, between pointer types, and between the two.

use rspirv::spirv::{Decoration, Op, StorageClass};

use super::operation::Operation;
use crate::emit::scope::Value;
use crate::error::{Result, malformed};

pub fn expression(op: &Operation) -> Result<Option<String>> {
    let decorations = &op.scope.module.decorations;
    let mode = (decorations.value(op.id, Decoration::FPRoundingMode)).map(|mode| mode % 4);
    let saturates = op.has(Decoration::SaturatedConversion);
    let (plain, signed) = (op.ty.element().to_string(), op.ty.element().signed());
    let to_integer = |target: &str| {
        op.map(|[a]| {
            let rounded = match mode {
                Some(mode) => format!("round_to_integer<{mode}>(widen({a}))"),
                None => format!("widen({a})"),
            };
            match saturates {
                true => format!("saturated_float<{target}>({rounded})"),
                false => format!("{target}({rounded})"),
            }
        })
    };
    let to_float = |read: fn(&Value) -> String, widest: &str| {
        op.map(|[a]| match mode {
            Some(mode) => format!("Rounded<{plain}, {mode}>::from({widest}({}))", read(a)),
            None => read(a),
        })
    };
    let clamped = |target: &str, read: fn(&Value) -> String| {
        op.map(|[a]| format!("saturated<{target}>({})", read(a)))
    };
    let text = match op.opcode {
        Op::ConvertFToU => to_integer(&plain),
        Op::ConvertFToS => to_integer(&signed),
        Op::ConvertUToF => to_float(Value::to_string, "u64"),
        Op::ConvertSToF => to_float(Value::signed, "i64"),
        Op::FConvert => to_float(|a| format!("widen({a})"), "double"),
        Op::UConvert if saturates => clamped(&plain, Value::to_string),
        Op::SConvert if saturates => clamped(&signed, Value::signed),
        Op::SatConvertSToU => clamped(&plain, Value::signed),
        Op::SatConvertUToS => clamped(&signed, Value::to_string),
        Op::SConvert => op.map(|[a]| a.signed()),
        Op::ConvertPtrToU | Op::ConvertUToPtr => op.map(|[a]| format!("u64({a})")),
        Op::ConvertFToBF16INTEL => op.map(|[a]| format!("to_bfloat16({a})")),
        Op::ConvertBF16ToFINTEL => op.map(|[a]| format!("float32_from(u32({a}) << 16)")),
        // The cast to the result type is all that these need. CUDA pointers are always generic,
        // and NVRTC infers their address spaces.
        Op::UConvert
        | Op::PtrCastToGeneric
        | Op::GenericCastToPtr
        | Op::PtrCastToCrossWorkgroupALTERA
        | Op::CrossWorkgroupCastToPtrALTERA => op.map(|[a]| a.to_string()),
        Op::GenericCastToPtrExplicit => {
            let &[pointer, class] = op.operands else {
                return malformed();
            };
            let test = match StorageClass::from_u32(class) {
                Some(StorageClass::Workgroup) => "__isShared",
                Some(StorageClass::Function) => "__isLocal",
                _ => "__isGlobal",
            };
            let pointer = op.scope.value(pointer)?;
            Ok(format!("{test}({pointer}) ? {pointer} : ptr()"))
        }
        Op::GenericPtrMemSemantics => {
            op.map(|[a]| format!("__isShared({a}) ? 0x100 : __isGlobal({a}) ? 0x200 : 0"))
        }
        Op::Bitcast => {
            let [a] = op.values()?;
            Ok(match a.ty.to_string() == op.ty.to_string() {
                true => a.text,
                false if a.ty.size() != op.ty.size() => return malformed(),
                false if op.ty.narrow_width().is_some() => op.ty.cast(format!("as<{plain}>({a})")),
                false => format!("as<{}>({a})", op.ty),
            })
        }
        _ => return Ok(None),
    };
    text.map(Some)
}
