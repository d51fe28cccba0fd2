//! Conversions between numbers, and between pointers.

use rspirv::spirv::{Decoration, Op, StorageClass};

use super::Operation;
use crate::scope::Value;
use crate::{Result, malformed};

pub fn expression(it: &Operation) -> Result<Option<String>> {
    let module = it.scope.module;
    let mode = module
        .number(it.id, Decoration::FPRoundingMode)
        .map(|it| it % 4);
    let saturates = module
        .decoration(it.id, Decoration::SaturatedConversion)
        .is_some();
    let (plain, signed) = (it.kind.element().to_string(), it.kind.element().signed());
    let to_integer = |target: &str| {
        it.map(|[a]| {
            let whole = mode.map_or(format!("wide({a})"), |it| {
                format!("to_whole<{it}>(wide({a}))")
            });
            match saturates {
                true => format!("saturated_real<{target}>({whole})"),
                false => format!("{target}({whole})"),
            }
        })
    };
    let to_float = |read: fn(&Value) -> String, widest: &str| {
        it.map(|[a]| match mode {
            Some(mode) => format!("Rounded<{plain}, {mode}>::from({widest}({}))", read(a)),
            None => read(a),
        })
    };
    let clamped = |target: &str, read: fn(&Value) -> String| {
        it.map(|[a]| format!("saturated<{target}>({})", read(a)))
    };
    match it.op {
        Op::ConvertFToU => to_integer(&plain),
        Op::ConvertFToS => to_integer(&signed),
        Op::ConvertUToF => to_float(Value::to_string, "u64"),
        Op::ConvertSToF => to_float(Value::signed, "i64"),
        Op::FConvert => to_float(|a| format!("wide({a})"), "double"),
        Op::UConvert if saturates => clamped(&plain, Value::to_string),
        Op::SConvert if saturates => clamped(&signed, Value::signed),
        Op::SatConvertSToU => clamped(&plain, Value::signed),
        Op::SatConvertUToS => clamped(&signed, Value::to_string),
        Op::SConvert => it.map(|[a]| a.signed()),
        Op::ConvertPtrToU | Op::ConvertUToPtr => it.map(|[a]| format!("u64({a})")),
        Op::ConvertFToBF16INTEL => it.map(|[a]| format!("to_bfloat16({a})")),
        Op::ConvertBF16ToFINTEL => it.map(|[a]| format!("float32_from(u32({a}) << 16)")),
        // Every pointer is generic already. The compiler works out where each one leads.
        Op::UConvert
        | Op::PtrCastToGeneric
        | Op::GenericCastToPtr
        | Op::PtrCastToCrossWorkgroupALTERA
        | Op::CrossWorkgroupCastToPtrALTERA => it.map(|[a]| a.to_string()),
        Op::GenericCastToPtrExplicit => {
            let &[pointer, class] = it.operands else {
                return malformed();
            };
            let test = match StorageClass::from_u32(class) {
                Some(StorageClass::Workgroup) => "__isShared",
                Some(StorageClass::Function) => "__isLocal",
                _ => "__isGlobal",
            };
            let pointer = it.scope.value(pointer)?;
            Ok(Some(format!("{test}({pointer}) ? {pointer} : ptr()")))
        }
        Op::GenericPtrMemSemantics => {
            it.map(|[a]| format!("__isShared({a}) ? 0x100 : __isGlobal({a}) ? 0x200 : 0"))
        }
        Op::Bitcast => {
            let [a] = it.values()?;
            Ok(Some(match a.kind.to_string() == it.kind.to_string() {
                true => a.text,
                false if a.kind.layout.size != it.kind.layout.size => return malformed(),
                false if it.kind.odd_bits().is_some() => it.kind.cast(format!("as<{plain}>({a})")),
                false => format!("as<{}>({a})", it.kind),
            }))
        }
        _ => Ok(None),
    }
}
