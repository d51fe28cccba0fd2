//! Building, taking apart and choosing between values.

use rspirv::spirv::Op;

use super::Operation;
use crate::scope::Value;
use crate::{Result, malformed};

pub fn expression(it: &Operation) -> Result<Option<String>> {
    let (scope, kind) = (it.scope, it.kind);
    let descend = |whole: Value, path: &[u32]| {
        (path.iter()).try_fold(whole, |value, index| value.part(*index as usize))
    };
    let changed = |whole: &Value, place: &str, part: &Value| {
        format!("[&] {{ {kind} copy = {whole}; {place} = {part}; return copy; }}()")
    };
    Ok(Some(match (it.op, it.operands) {
        (Op::Undef, _) => format!("{kind}{{}}"),
        (Op::CopyObject | Op::ExpectKHR | Op::ArithmeticFenceEXT, &[value, ..]) => {
            scope.value(value)?.text
        }
        (Op::Select, _) => {
            let [condition, yes, no] = it.values()?;
            if condition.kind.lanes().is_some() {
                return it.map(|[condition, yes, no]| format!("{condition} ? {yes} : {no}"));
            }
            format!("choose<{kind}>({condition}, {yes}, {no})")
        }
        (Op::CompositeConstruct, parts) => {
            let parts = scope.values(parts)?;
            let parts = match kind.lanes() {
                Some(_) => elements(&parts)?,
                None => parts,
            };
            let sized = parts.into_iter().filter(|it| it.kind.layout.size != 0);
            kind.compose(sized.map(|it| it.text))
        }
        (Op::CompositeExtract, _) if kind.layout.size == 0 => format!("{kind}{{}}"),
        (Op::CompositeExtract, [whole, path @ ..]) => descend(scope.value(*whole)?, path)?.text,
        (Op::CompositeInsert, [part, whole, path @ ..]) => {
            let (part, whole) = (scope.value(*part)?, scope.value(*whole)?);
            let copy = Value {
                kind: kind.clone(),
                text: "copy".into(),
            };
            match part.kind.layout.size {
                0 => whole.text,
                _ => changed(&whole, &descend(copy, path)?.text, &part),
            }
        }
        (Op::VectorExtractDynamic, _) => {
            let [vector, index] = it.values()?;
            format!("lane_of({vector}, {index})")
        }
        (Op::VectorInsertDynamic, _) => {
            let [vector, part, index] = it.values()?;
            format!("with_lane({vector}, {part}, {index})")
        }
        (Op::VectorShuffle, [first, second, picks @ ..]) => {
            let all = elements(&scope.values(&[*first, *second])?)?;
            let pick = |index: &u32| match (all.get(*index as usize), *index) {
                (Some(element), _) => Ok(element.to_string()),
                (_, u32::MAX) => Ok(format!("{}{{}}", kind.element())),
                _ => malformed(),
            };
            kind.compose(picks.iter().map(pick).collect::<Result<Vec<_>>>()?)
        }
        _ => return Ok(None),
    }))
}

/// The scalars and the elements of the vectors, in order.
fn elements(values: &[Value]) -> Result<Vec<Value>> {
    let lanes = values
        .iter()
        .flat_map(|value| (0..value.kind.lanes().unwrap_or(1)).map(move |index| value.lane(index)));
    lanes.collect()
}
