//! Barriers and collective instructions of work-groups and sub-groups.

use rspirv::spirv::{self, GroupOperation, Op, StorageClass};

use super::operation::{Operation, element_wise, join};
use crate::emit::scope::{Scope, Value};
use crate::error::{Result, malformed};
use crate::types::Type;

/// Returns the prelude's class for the execution scope that the constant `id` names.
fn group_class(scope: &Scope, id: u32) -> Result<&'static str> {
    match (scope.integer(id)).and_then(|it| spirv::Scope::from_u32(it as u32)) {
        Some(spirv::Scope::Workgroup) => Ok("WorkGroup"),
        Some(spirv::Scope::Subgroup) => Ok("SubGroup<W>"),
        _ => Err("is supported only for a work-group or a sub-group".into()),
    }
}

/// The prelude's object for the work-items of a sub-group that execute an instruction together.
const ACTIVE_ITEMS: &str = "ActiveItems<W>{together}.";

/// For a reduction or scan, returns the prelude's binary operator and whether it is signed.
fn binary_operator(opcode: Op) -> Option<(&'static str, bool)> {
    use Op::*;
    let unsigned = match opcode {
        GroupSMin | GroupNonUniformSMin => return Some(("Min", true)),
        GroupSMax | GroupNonUniformSMax => return Some(("Max", true)),
        GroupIAdd | GroupFAdd | GroupNonUniformIAdd | GroupNonUniformFAdd => "Add",
        GroupIMulKHR | GroupFMulKHR | GroupNonUniformIMul | GroupNonUniformFMul => "Multiply",
        GroupUMin | GroupFMin | GroupNonUniformUMin | GroupNonUniformFMin => "Min",
        GroupUMax | GroupFMax | GroupNonUniformUMax | GroupNonUniformFMax => "Max",
        GroupBitwiseAndKHR | GroupLogicalAndKHR => "And",
        GroupNonUniformBitwiseAnd | GroupNonUniformLogicalAnd => "And",
        GroupBitwiseOrKHR | GroupLogicalOrKHR => "Or",
        GroupNonUniformBitwiseOr | GroupNonUniformLogicalOr => "Or",
        GroupBitwiseXorKHR | GroupLogicalXorKHR => "Xor",
        GroupNonUniformBitwiseXor | GroupNonUniformLogicalXor => "Xor",
        _ => return None,
    };
    Some((unsigned, false))
}

fn reduce_or_scan(op: &Operation, operator: &str, is_signed: bool) -> Result<String> {
    let &[execution, operation, value, ref cluster @ ..] = op.operands else {
        return malformed();
    };
    let operation = group_operation(operation)?;
    let non_uniform = Op::GroupNonUniformIAdd as u32..=Op::GroupNonUniformLogicalXor as u32;
    let group = match non_uniform.contains(&(op.opcode as u32)) {
        true => ACTIVE_ITEMS.into(),
        false => format!("{}::", group_class(op.scope, execution)?),
    };
    let cluster = op.scope.values(cluster)?;
    element_wise(op.ty, &[op.scope.value(value)?], |[value]| {
        let value = if is_signed {
            &value.signed()
        } else {
            &value.text
        };
        let arguments = join(
            [value].into_iter().chain(cluster.iter().map(|it| &it.text)),
            ", ",
        );
        format!("{group}template combine<{operator}, {operation}>({arguments})")
    })
}

pub fn expression(op: &Operation) -> Result<Option<String>> {
    if let Some((operator, is_signed)) = binary_operator(op.opcode) {
        return reduce_or_scan(op, operator, is_signed).map(Some);
    }
    let (scope, ty) = (op.scope, op.ty);
    let call = |prefix: &str, function: &str, ids: &[u32]| -> Result<String> {
        let arguments = join(scope.values(ids)?, ", ");
        Ok(format!("{prefix}{function}({arguments})"))
    };
    let uniform = |function| call("SubGroup<W>::", function, op.operands);
    // The first operand of these is the execution scope, which is always the sub-group.
    let non_uniform = |function| call(ACTIVE_ITEMS, function, &op.operands[1..]);
    let of_ballot =
        |function: &str, ids: &[u32]| call("Ballot<W>::", function, ids).map(|it| ty.cast(it));
    Ok(Some(match (op.opcode, op.operands) {
        (Op::GroupAll, &[group, vote]) => call(group_class(scope, group)?, "::all", &[vote])?,
        (Op::GroupAny, &[group, vote]) => call(group_class(scope, group)?, "::any", &[vote])?,
        (Op::GroupBroadcast, &[group, value, source]) => {
            let (group, [value, source]) =
                (group_class(scope, group)?, scope.exactly(&[value, source])?);
            let source = format!("linear_id(grid, {})", join(source.elements(), ", "));
            ty.per_element(|index| {
                Ok(format!(
                    "{group}::shuffle({}, {source})",
                    value.element(index)?
                ))
            })?
        }
        (Op::GroupAsyncCopy, &[group, ref values @ ..]) => {
            let [to, from, count, stride, event] = scope.exactly(values)?;
            let (group, ty) = (group_class(scope, group)?, scope.module.pointee(&to.ty)?);
            // The stride applies to the side that is in global memory.
            let strides = match to.ty.storage_class() {
                Some(StorageClass::Workgroup) => format!("1, {stride}"),
                _ => format!("{stride}, 1"),
            };
            format!("(group_copy<{group}, {ty}>({to}, {from}, {count}, {strides}), {event})")
        }
        (Op::SubgroupShuffleINTEL, [_, _]) => uniform("shuffle")?,
        (Op::SubgroupShuffleXorINTEL, [_, _]) => uniform("shuffle_xor")?,
        (Op::SubgroupShuffleDownINTEL, &[near, far, by]) if near == far => {
            call("SubGroup<W>::", "rotated", &[near, by])?
        }
        (Op::SubgroupShuffleUpINTEL, &[far, near, by]) if near == far => {
            let [value, by] = scope.exactly(&[near, by])?;
            format!("SubGroup<W>::rotated({value}, 0 - {by})")
        }
        (Op::SubgroupShuffleDownINTEL, [_, _, _]) => uniform("shuffle_down")?,
        (Op::SubgroupShuffleUpINTEL, [_, _, _]) => uniform("shuffle_up")?,
        (Op::SubgroupBlockReadINTEL, &[pointer]) => {
            let pointer = scope.value(pointer)?;
            ty.per_element(|index| Ok(block_element(ty, &pointer, index)))?
        }
        (Op::GroupNonUniformElect, [_]) => non_uniform("is_first")?,
        (Op::GroupNonUniformAll, [_, _]) => non_uniform("all")?,
        (Op::GroupNonUniformAny, [_, _]) => non_uniform("any")?,
        (Op::GroupNonUniformAllEqual, [_, _]) => non_uniform("all_equal")?,
        (Op::GroupNonUniformBallot, [_, _]) => non_uniform("ballot")?,
        (Op::GroupNonUniformBroadcastFirst, [_, _]) => non_uniform("broadcast_first")?,
        (Op::GroupNonUniformBroadcast | Op::GroupNonUniformShuffle, [_, _, _]) => {
            non_uniform("shuffle")?
        }
        (Op::GroupNonUniformShuffleXor, [_, _, _]) => non_uniform("shuffle_xor")?,
        (Op::GroupNonUniformShuffleDown, [_, _, _]) => non_uniform("shuffle_down")?,
        (Op::GroupNonUniformShuffleUp, [_, _, _]) => non_uniform("shuffle_up")?,
        (Op::GroupNonUniformRotateKHR, [_, _, _, ..]) => non_uniform("rotated")?,
        (Op::GroupNonUniformInverseBallot, &[_, ballot]) => of_ballot("has", &[ballot])?,
        (Op::GroupNonUniformBallotBitExtract, &[_, ballot, index]) => {
            of_ballot("has", &[ballot, index])?
        }
        (Op::GroupNonUniformBallotFindLSB, &[_, ballot]) => of_ballot("first", &[ballot])?,
        (Op::GroupNonUniformBallotFindMSB, &[_, ballot]) => of_ballot("last", &[ballot])?,
        (Op::GroupNonUniformBallotBitCount, &[_, operation, ballot]) => of_ballot(
            &format!("template count<{}>", group_operation(operation)?),
            &[ballot],
        )?,
        _ => return Ok(None),
    }))
}

fn group_operation(number: u32) -> Result<&'static str> {
    match GroupOperation::from_u32(number) {
        Some(GroupOperation::Reduce | GroupOperation::ClusteredReduce) => Ok("REDUCE"),
        Some(GroupOperation::InclusiveScan) => Ok("INCLUSIVE"),
        Some(GroupOperation::ExclusiveScan) => Ok("EXCLUSIVE"),
        _ => Err("with this group operation is not supported".into()),
    }
}

/// Returns where a sub-group block read or write has element `index` of this work-item's value.
/// The work-items' values are interleaved: all their first elements come first.
fn block_element(ty: &Type, pointer: &Value, index: usize) -> String {
    let element = ty.element();
    format!("(({element} *){pointer})[SubGroup<W>::id() + {index} * W]")
}

pub fn statement(scope: &Scope, opcode: Op, operands: &[u32]) -> Result<Option<String>> {
    Ok(Some(match (opcode, operands) {
        (Op::ControlBarrier, [_, _, _]) => {
            format!("barrier<W>({})", join(scope.values(operands)?, ", "))
        }
        // `OpGroupAsyncCopy` is translated to a synchronous copy, so a barrier completes it.
        (Op::GroupWaitEvents, &[group, _, _]) => format!("{}::sync()", group_class(scope, group)?),
        (Op::SubgroupBlockWriteINTEL, _) => {
            let [pointer, value] = scope.exactly(operands)?;
            let stores = value.elements().enumerate().map(|(index, element)| {
                format!("{} = {element}", block_element(&value.ty, &pointer, index))
            });
            join(stores, ", ")
        }
        _ => return Ok(None),
    }))
}
