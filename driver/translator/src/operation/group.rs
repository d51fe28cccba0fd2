//! A work-item's place, and what the items of a group do together.

use std::rc::Rc;

use rspirv::spirv::{BuiltIn, GroupOperation, Op, Scope as Reach, StorageClass};

use super::{Operation, each_lane, listed};
use crate::scope::{Scope, Value};
use crate::types::Type;
use crate::{Result, malformed};

/// The value of a built-in variable.
pub fn built_in(kind: &Rc<Type>, which: u32) -> Result<String> {
    // `#` stands for the number of the element.
    let expression = match BuiltIn::from_u32(which) {
        Some(BuiltIn::GlobalInvocationId) => "global_id(grid, #)",
        Some(BuiltIn::GlobalSize) => "global_size(grid, #)",
        Some(BuiltIn::GlobalOffset) => "grid.offset[#]",
        Some(BuiltIn::GlobalLinearId) => "global_linear_id(grid)",
        Some(BuiltIn::WorkgroupId) => "group_id(grid, #)",
        Some(BuiltIn::NumWorkgroups) => "grid.group_count[#]",
        Some(BuiltIn::LocalInvocationId) => "along(threadIdx, #)",
        Some(BuiltIn::WorkgroupSize | BuiltIn::EnqueuedWorkgroupSize) => "along(blockDim, #)",
        Some(BuiltIn::LocalInvocationIndex) => "WorkGroup::place()",
        Some(BuiltIn::WorkDim) => "3",
        Some(BuiltIn::SubgroupSize) => "SubGroup<W>::size()",
        Some(BuiltIn::SubgroupMaxSize) => "W",
        Some(BuiltIn::SubgroupId) => "WorkGroup::place() / W",
        Some(BuiltIn::SubgroupLocalInvocationId) => "SubGroup<W>::place()",
        Some(BuiltIn::NumSubgroups | BuiltIn::NumEnqueuedSubgroups) => {
            "(WorkGroup::size() + W - 1) / W"
        }
        Some(BuiltIn::SubgroupEqMask) => "# ? 0 : 1u << SubGroup<W>::place()",
        Some(BuiltIn::SubgroupLtMask) => "# ? 0 : lowest(SubGroup<W>::place())",
        Some(BuiltIn::SubgroupLeMask) => "# ? 0 : lowest(SubGroup<W>::place() + 1)",
        Some(BuiltIn::SubgroupGeMask) => "# ? 0 : lowest(W) & ~lowest(SubGroup<W>::place())",
        Some(BuiltIn::SubgroupGtMask) => "# ? 0 : lowest(W) & ~lowest(SubGroup<W>::place() + 1)",
        Some(other) => return Err(format!("the built-in variable {other:?} is not supported")),
        None => return Err(format!("the built-in variable {which} is not supported")),
    };
    let element = |axis: usize| (kind.element()).cast(expression.replace('#', &axis.to_string()));
    Ok(match kind.lanes() {
        Some(count) => kind.compose((0..count).map(element)),
        None => element(0),
    })
}

/// The prelude's class for the items that take part.
fn members(scope: &Scope, reach: u32) -> Result<&'static str> {
    match scope
        .integer(reach)
        .and_then(|it| Reach::from_u32(it as u32))
    {
        Some(Reach::Workgroup) => Ok("WorkGroup"),
        Some(Reach::Subgroup) => Ok("SubGroup<W>"),
        _ => Err("is supported only for a work-group or a sub-group".into()),
    }
}

/// The prelude's class that combines two values, and whether it reads them as signed.
fn combiner(op: Op) -> Option<(&'static str, bool)> {
    use Op::*;
    let unsigned = match op {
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

pub fn expression(it: &Operation) -> Result<Option<String>> {
    let (scope, kind) = (it.scope, it.kind);
    // The id keeps the compiler from merging like instructions of two branches.
    let active = format!("Active<W>::template here<{}>()", it.id);
    if let Some((combine, is_signed)) = combiner(it.op) {
        let &[reach, span, value, ref cluster @ ..] = it.operands else {
            return malformed();
        };
        let span = span_name(span)?;
        let is_uniform = !(Op::GroupNonUniformIAdd as u32..=Op::GroupNonUniformLogicalXor as u32)
            .contains(&(it.op as u32));
        let group = match is_uniform {
            true => format!("{}::template ", members(scope, reach)?),
            false => format!("{active}.template "),
        };
        let cluster = String::from_iter(scope.values(cluster)?.iter().map(|it| format!(", {it}")));
        let whole = each_lane(kind, &[scope.value(value)?], |kind, value| {
            let value = listed(
                value.iter().map(|it| {
                    if is_signed {
                        it.signed()
                    } else {
                        it.to_string()
                    }
                }),
                "",
            );
            Ok(kind.cast(format_args!(
                "{group}combine<{combine}, {span}>({value}{cluster})"
            )))
        });
        return whole.map(Some);
    }

    let call = |group: &str, function: &str, ids: &[u32]| -> Result<String> {
        Ok(format!(
            "{group}{function}({})",
            listed(scope.values(ids)?, ", ")
        ))
    };
    let uniform = |function: &str| call("SubGroup<W>::", function, it.operands);
    let among_active = |function: &str| {
        call(
            &format!("{active}."),
            function,
            it.operands.get(1..).unwrap_or_default(),
        )
    };
    let of_ballot = |function: &str, ids: &[u32]| {
        Ok::<_, String>(kind.cast(call("Ballot<W>::", function, ids)?))
    };
    Ok(Some(match (it.op, it.operands) {
        (Op::GroupAll | Op::GroupAny, &[reach, vote]) => {
            let function = if it.op == Op::GroupAll {
                "::all"
            } else {
                "::any"
            };
            call(members(scope, reach)?, function, &[vote])?
        }
        (Op::GroupBroadcast, &[reach, value, source]) => {
            let (group, value, source) = (
                members(scope, reach)?,
                scope.value(value)?,
                scope.value(source)?,
            );
            let axes = (0..source.kind.lanes().unwrap_or(1)).map(|axis| source.lane(axis));
            let place = format!(
                "place_of({})",
                listed(axes.collect::<Result<Vec<_>>>()?, ", ")
            );
            each_lane(kind, &[value], |_, value| {
                Ok(format!("{group}::from({}, {place})", listed(value, "")))
            })?
        }
        (Op::GroupAsyncCopy, &[reach, to, from, count, stride, event]) => {
            let (to, stride) = (scope.value(to)?, scope.value(stride)?);
            let (class, element) = scope.module.pointee(&to.kind)?;
            let strides = match class {
                Some(StorageClass::Workgroup) => format!("1, {stride}"),
                _ => format!("{stride}, 1"),
            };
            let (group, from, count) = (
                members(scope, reach)?,
                scope.value(from)?,
                scope.value(count)?,
            );
            let event = scope.value(event)?;
            format!(
                "(copy_together<{group}, {element}>({to}, {from}, {count}, {strides}), {event})"
            )
        }
        (Op::SubgroupShuffleINTEL, [_, _]) => uniform("from")?,
        (Op::SubgroupShuffleXorINTEL, [_, _]) => uniform("from_xor")?,
        (Op::SubgroupShuffleDownINTEL, [_, _, _]) => uniform("from_above")?,
        (Op::SubgroupShuffleUpINTEL, [_, _, _]) => uniform("from_below")?,
        (Op::SubgroupBlockReadINTEL, &[pointer]) => {
            let pointer = scope.value(pointer)?;
            let element = |lane| block_element(kind, &pointer, lane);
            match kind.lanes() {
                Some(count) => kind.compose((0..count).map(element)),
                None => element(0),
            }
        }
        (Op::GroupNonUniformElect, [_]) => among_active("is_first")?,
        (Op::GroupNonUniformAll, [_, _]) => among_active("all")?,
        (Op::GroupNonUniformAny, [_, _]) => among_active("any")?,
        (Op::GroupNonUniformAllEqual, [_, _]) => among_active("agree")?,
        (Op::GroupNonUniformBallot, [_, _]) => among_active("ballot")?,
        (Op::GroupNonUniformBroadcastFirst, [_, _]) => among_active("from_first")?,
        (Op::GroupNonUniformBroadcast | Op::GroupNonUniformShuffle, [_, _, _]) => {
            among_active("from")?
        }
        (Op::GroupNonUniformShuffleXor, [_, _, _]) => among_active("from_xor")?,
        (Op::GroupNonUniformShuffleDown, [_, _, _]) => among_active("from_above")?,
        (Op::GroupNonUniformShuffleUp, [_, _, _]) => among_active("from_below")?,
        (Op::GroupNonUniformRotateKHR, [_, _, _, ..]) => among_active("rotated")?,
        (Op::GroupNonUniformInverseBallot, &[_, ballot]) => of_ballot("has", &[ballot])?,
        (Op::GroupNonUniformBallotBitExtract, &[_, ballot, place]) => {
            of_ballot("has", &[ballot, place])?
        }
        (Op::GroupNonUniformBallotFindLSB, &[_, ballot]) => of_ballot("first", &[ballot])?,
        (Op::GroupNonUniformBallotFindMSB, &[_, ballot]) => of_ballot("last", &[ballot])?,
        (Op::GroupNonUniformBallotBitCount, &[_, span, ballot]) => {
            of_ballot(&format!("template count<{}>", span_name(span)?), &[ballot])?
        }
        _ => return Ok(None),
    }))
}

fn span_name(span: u32) -> Result<&'static str> {
    match GroupOperation::from_u32(span) {
        Some(GroupOperation::Reduce | GroupOperation::ClusteredReduce) => Ok("WHOLE"),
        Some(GroupOperation::InclusiveScan) => Ok("INCLUSIVE"),
        Some(GroupOperation::ExclusiveScan) => Ok("EXCLUSIVE"),
        _ => Err("with this group operation is not supported".into()),
    }
}

/// This item's element in one row of a sub-group's block.
fn block_element(kind: &Rc<Type>, pointer: &Value, row: usize) -> String {
    format!(
        "(({} *){pointer})[SubGroup<W>::place() + {row} * W]",
        kind.element()
    )
}

pub fn effect(scope: &Scope, op: Op, operands: &[u32]) -> Result<Option<String>> {
    Ok(Some(match (op, operands) {
        (Op::ControlBarrier, [_, _, _]) => {
            format!("barrier<W>({})", listed(scope.values(operands)?, ", "))
        }
        // Each item has made its share of the copies already.
        (Op::GroupWaitEvents, &[reach, _, _]) => format!("{}::wait()", members(scope, reach)?),
        (Op::SubgroupBlockWriteINTEL, &[pointer, value]) => {
            let (pointer, value) = (scope.value(pointer)?, scope.value(value)?);
            let store = |row| {
                Ok(format!(
                    "{} = {}",
                    block_element(&value.kind, &pointer, row),
                    value.lane(row)?
                ))
            };
            listed(
                (0..value.kind.lanes().unwrap_or(1))
                    .map(store)
                    .collect::<Result<Vec<_>>>()?,
                ", ",
            )
        }
        _ => return Ok(None),
    }))
}
