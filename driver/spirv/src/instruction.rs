//! The instructions of a module as they stand, those of vendors included.

use std::collections::HashMap;
use std::sync::LazyLock;
use std::{fmt, iter};

use rspirv::grammar::{self, OperandKind};
use rspirv::spirv::Op;

use crate::HEADER_WORDS;

pub(crate) static GRAMMAR: LazyLock<HashMap<u32, &grammar::Instruction>> = LazyLock::new(|| {
    grammar::INSTRUCTION_TABLE
        .iter()
        .map(|entry| (entry.opcode as u32, entry))
        .collect()
});

/// Shows as its name.
#[derive(Clone, Copy)]
pub struct Instruction<'a> {
    pub opcode: u32,
    /// Never empty: the first holds the length and the opcode.
    pub words: &'a [u32],
}

/// Those of a module, up to the first that is not whole.
pub fn instructions(module: &[u32]) -> impl Iterator<Item = Instruction<'_>> {
    let mut rest = module.get(HEADER_WORDS..).unwrap_or_default();
    iter::from_fn(move || {
        let words = rest.split_off(..(rest.first()? >> 16) as usize)?;
        let opcode = words.first()? & 0xFFFF;
        Some(Instruction { opcode, words })
    })
}

impl<'a> Instruction<'a> {
    /// `None` if the opcode is not registered.
    pub fn op(self) -> Option<Op> {
        Op::from_u32(self.opcode)
    }

    pub fn operands(self) -> &'a [u32] {
        &self.words[1..]
    }

    /// The result's type and id, and the other operands, if the instruction has a typed result.
    pub fn typed_result(self) -> Option<(u32, u32, &'a [u32])> {
        let first = GRAMMAR.get(&self.opcode)?.operands.first()?;
        match (first.kind, self.operands()) {
            (OperandKind::IdResultType, [kind, id, rest @ ..]) => Some((*kind, *id, rest)),
            _ => None,
        }
    }
}

impl fmt::Display for Instruction<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self.op() {
            Some(op) => write!(out, "Op{op:?}"),
            None => write!(out, "the instruction with opcode {}", self.opcode),
        }
    }
}
