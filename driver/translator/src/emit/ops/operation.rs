//! An instruction with a result, and the helpers that all families of instructions use.

use std::rc::Rc;

use rspirv::spirv::{Decoration, Op};

use crate::emit::scope::{Scope, Value};
use crate::error::{Result, malformed};
use crate::types::Type;

pub struct Operation<'a> {
    pub scope: &'a Scope<'a>,
    pub opcode: Op,
    /// The type of the result.
    pub ty: &'a Rc<Type>,
    pub id: u32,
    /// The operands after the result id.
    pub operands: &'a [u32],
}

impl Operation<'_> {
    /// Returns the operands, which must be exactly `N` ids of values.
    pub fn values<const N: usize>(&self) -> Result<[Value; N]> {
        self.scope.exactly(self.operands)
    }

    pub fn has(&self, decoration: Decoration) -> bool {
        self.scope.module.decorations.has(self.id, decoration)
    }

    /// Applies [`element_wise`] to the `N` operands, for a result of the instruction's type.
    pub fn map<const N: usize>(&self, each: impl Fn(&[Value; N]) -> String) -> Result<String> {
        element_wise(self.ty, &self.values()?, each)
    }
}

/// Returns a scalar or vector of type `ty`. `each` computes one element of it from the matching
/// elements of the operands, and its result is converted to the element type.
pub fn element_wise<const N: usize>(
    ty: &Type,
    operands: &[Value; N],
    each: impl Fn(&[Value; N]) -> String,
) -> Result<String> {
    ty.per_element(|index| {
        let elements = operands.iter().map(|value| value.element(index));
        let elements = elements.collect::<Result<Vec<_>>>()?;
        let elements = elements.try_into().or_else(|_| malformed())?;
        Ok(ty.element().cast(each(&elements)))
    })
}

pub fn join(items: impl IntoIterator<Item = impl ToString>, separator: &str) -> String {
    Vec::from_iter(items.into_iter().map(|it| it.to_string())).join(separator)
}
