//! Instructions that neither jump nor call. Each family answers `None` for those of another.

mod arithmetic;
mod atomic;
mod composite;
mod conversion;
mod extended;
mod group;
mod memory;
mod printf;

use std::rc::Rc;

use rspirv::spirv::Op;

use crate::scope::{Scope, Value};
use crate::types::Type;
use crate::{Result, UNSUPPORTED, malformed, unsupported};

pub use extended::{ASSERT, provided};
pub use group::built_in;

/// An instruction with a result.
struct Operation<'a> {
    scope: &'a Scope<'a>,
    op: Op,
    kind: &'a Rc<Type>,
    id: u32,
    operands: &'a [u32],
}

type Family = fn(&Operation) -> Result<Option<String>>;

/// The C++ expression for an instruction with a result.
pub fn expression(
    scope: &Scope,
    op: Op,
    kind: &Rc<Type>,
    id: u32,
    operands: &[u32],
) -> Result<String> {
    const FAMILIES: [Family; 7] = [
        memory::expression,
        arithmetic::expression,
        conversion::expression,
        composite::expression,
        extended::expression,
        group::expression,
        atomic::expression,
    ];
    let operation = Operation {
        scope,
        op,
        kind,
        id,
        operands,
    };
    let mut answers = FAMILIES.iter().map(|family| family(&operation).transpose());
    answers.find_map(|it| it).unwrap_or_else(unsupported)
}

/// The same for the operation of an `OpSpecConstantOp`.
pub fn of_constants(
    scope: &Scope,
    op: Op,
    kind: &Rc<Type>,
    id: u32,
    operands: &[u32],
) -> Result<String> {
    /// Each level may repeat the text of the one below.
    const LONGEST: usize = 1 << 16;
    match expression(scope, op, kind, id, operands) {
        Ok(text) if text.len() > LONGEST => Err("has too large a constant".into()),
        Err(problem) if problem == UNSUPPORTED => Err(format!(
            "cannot be translated, since OpSpecConstantOp with Op{op:?} {problem}"
        )),
        outcome => outcome,
    }
}

/// The C++ expression for an instruction with no result.
pub fn effect(scope: &Scope, op: Op, operands: &[u32]) -> Result<String> {
    let families = [memory::effect, group::effect, atomic::effect];
    let mut answers = (families.iter()).map(|family| family(scope, op, operands).transpose());
    answers.find_map(|it| it).unwrap_or_else(unsupported)
}

/// Gives a value of `kind`, with `each` applied to every element of the operands.
fn each_lane(
    kind: &Rc<Type>,
    operands: &[Value],
    each: impl Fn(&Rc<Type>, &[Value]) -> Result<String>,
) -> Result<String> {
    let lane = |index| {
        let elements = operands.iter().map(|value| value.lane(index));
        each(kind.element(), &elements.collect::<Result<Vec<_>>>()?)
    };
    match kind.lanes() {
        Some(count) => Ok(kind.compose((0..count).map(lane).collect::<Result<Vec<_>>>()?)),
        None => lane(0),
    }
}

impl Operation<'_> {
    /// The operands, if they are exactly `N` values.
    fn values<const N: usize>(&self) -> Result<[Value; N]> {
        (self.scope.values(self.operands)?.try_into()).or_else(|_| malformed())
    }

    /// As [`each_lane`], for exactly `N` operands, with each element converted to the result's type.
    fn map<const N: usize>(&self, each: impl Fn(&[Value; N]) -> String) -> Result<Option<String>> {
        let whole = each_lane(self.kind, &self.values::<N>()?, |kind, elements| {
            let elements = elements.try_into().or_else(|_| malformed())?;
            Ok(kind.cast(each(elements)))
        });
        whole.map(Some)
    }
}

fn listed(items: impl IntoIterator<Item = impl ToString>, between: &str) -> String {
    Vec::from_iter(items.into_iter().map(|it| it.to_string())).join(between)
}
