//! Instructions that construct, take apart, copy or select values.

use rspirv::spirv::Op;

use super::operation::Operation;
use crate::emit::scope::Value;
use crate::error::{Result, malformed};

pub fn expression(op: &Operation) -> Result<Option<String>> {
    let (scope, ty) = (op.scope, op.ty);
    let descend = |whole: Value, path: &[u32]| {
        (path.iter()).try_fold(whole, |value, index| value.member(*index as usize))
    };
    Ok(Some(match (op.opcode, op.operands) {
        (Op::Undef, _) => format!("{ty}{{}}"),
        (Op::CopyObject | Op::ExpectKHR | Op::ArithmeticFenceEXT, &[value, ..]) => {
            scope.value(value)?.text
        }
        (Op::Select, _) => {
            let [condition, yes, no] = op.values()?;
            if condition.ty.is_vector() {
                op.map(|[condition, yes, no]| format!("{condition} ? {yes} : {no}"))?
            } else {
                format!("choose<{ty}>({condition}, {yes}, {no})")
            }
        }
        (Op::CompositeConstruct, ids) => {
            let mut members = scope.values(ids)?;
            if ty.is_vector() {
                members = members.iter().flat_map(Value::elements).collect();
            }
            members.retain(|member| member.ty.size() != 0);
            ty.construct(members.into_iter().map(|member| Ok(member.text)))?
        }
        (Op::CompositeExtract, _) if ty.size() == 0 => format!("{ty}{{}}"),
        (Op::CompositeExtract, [whole, path @ ..]) => descend(scope.value(*whole)?, path)?.text,
        (Op::CompositeInsert, [part, whole, path @ ..]) => {
            let [part, whole] = scope.exactly(&[*part, *whole])?;
            if part.ty.size() == 0 {
                return Ok(Some(whole.text));
            }
            let (ty, text) = (ty.clone(), "copy".into());
            let target = descend(Value { ty, text }, path)?;
            format!(
                "[&] {{ {} copy = {whole}; {target} = {part}; return copy; }}()",
                op.ty
            )
        }
        (Op::VectorExtractDynamic, _) => {
            let [vector, index] = op.values()?;
            format!("extract_element({vector}, {index})")
        }
        (Op::VectorInsertDynamic, _) => {
            let [vector, part, index] = op.values()?;
            format!("insert_element({vector}, {part}, {index})")
        }
        (Op::VectorShuffle, [first, second, indices @ ..]) => {
            let [first, second] = scope.exactly(&[*first, *second])?;
            let all = Vec::from_iter(first.elements().chain(second.elements()));
            ty.construct(indices.iter().map(|&index| match all.get(index as usize) {
                Some(element) => Ok(element.to_string()),
                // This index leaves the element undefined.
                None if index == u32::MAX => Ok(format!("{}{{}}", ty.element())),
                None => malformed(),
            }))?
        }
        _ => return Ok(None),
    }))
}
