//! One instruction, and what the SPIR-V grammar says about its operands.

use std::collections::HashMap;
use std::fmt;
use std::sync::LazyLock;

use rspirv::grammar::{self, LogicalOperand, OperandKind, OperandQuantifier};
use rspirv::spirv::Op;
use smallvec::SmallVec;

/// Opcodes and enumerants from this value on belong to vendor extensions.
pub(crate) const FIRST_VENDOR_VALUE: u32 = 4096;

static GRAMMAR: LazyLock<HashMap<u32, &[LogicalOperand]>> = LazyLock::new(|| {
    let entries = grammar::INSTRUCTION_TABLE.iter();
    (entries.map(|entry| (entry.opcode as u32, entry.operands))).collect()
});

/// An instruction with its operands as raw words, so that an unknown one loses nothing.
/// It displays as its name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Instruction {
    pub opcode: u16,
    /// All words after the first, including the result type and the result id.
    pub operands: SmallVec<[u32; 6]>,
}

/// The part that an id plays in an instruction.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum IdRole {
    Result,
    ResultType,
    Operand,
    /// The id that a name, a decoration or an entry point is attached to.
    Annotated,
}

/// Decodes the literal string at the start of `words`, and also returns the words after it.
pub fn literal_string(words: &[u32]) -> Option<(String, &[u32])> {
    let bytes = || words.iter().flat_map(|word| word.to_le_bytes());
    let length = bytes().position(|byte| byte == 0)?;
    let text = String::from_utf8_lossy(&Vec::from_iter(bytes().take(length))).into_owned();
    Some((text, &words[length / 4 + 1..]))
}

/// Encodes a literal string.
pub(crate) fn string_words(text: &str) -> Vec<u32> {
    let mut bytes = text.as_bytes().to_vec();
    bytes.resize((bytes.len() + 1).next_multiple_of(4), 0);
    Vec::from_iter(bytes.as_chunks().0.iter().copied().map(u32::from_le_bytes))
}

impl Instruction {
    pub fn new(op: Op, operands: &[u32]) -> Self {
        Self {
            opcode: op as u16,
            operands: operands.into(),
        }
    }

    /// Returns `None` if the opcode is not registered with Khronos.
    pub fn op(&self) -> Option<Op> {
        Op::from_u32(self.opcode.into())
    }

    /// Returns the opcode and the operands, in the form that a `match` needs.
    pub fn parts(&self) -> (Option<Op>, &[u32]) {
        (self.op(), &self.operands)
    }

    /// Returns the result type, the result id and the other operands, if there is a typed result.
    pub fn typed_result(&self) -> Option<(u32, u32, &[u32])> {
        let first = GRAMMAR.get(&self.opcode.into())?.first()?;
        match (first.kind, &self.operands[..]) {
            (OperandKind::IdResultType, [ty, id, rest @ ..]) => Some((*ty, *id, rest)),
            _ => None,
        }
    }

    /// For a barrier or a group operation that names its work-items, the id of that scope.
    pub(crate) fn execution_scope(&self) -> Option<u32> {
        use Op::*;
        let is_in = |first: Op, last: Op| (first as u16..=last as u16).contains(&self.opcode);
        let position = match self.op()? {
            ControlBarrier | ControlBarrierWaitINTEL | GroupWaitEvents => 0,
            _ if is_in(GroupAll, GroupSMax) || is_in(GroupIMulKHR, GroupLogicalXorKHR) => 2,
            _ if is_in(GroupNonUniformElect, GroupNonUniformQuadSwap) => 2,
            _ => return None,
        };
        self.operands.get(position).copied()
    }

    /// Whether the instruction belongs to a vendor extension. The grammar cannot be trusted for
    /// those, because DPC++ emits some in layouts from before they were registered.
    pub(crate) fn is_vendor(&self) -> bool {
        u32::from(self.opcode) >= FIRST_VENDOR_VALUE
    }

    /// Calls `visit` for each id among the operands, and fails if they do not fit the grammar.
    /// It stops at the first operand whose length depends on its value, such as a decoration.
    pub(crate) fn for_each_id(
        &self,
        mut visit: impl FnMut(IdRole, u32) -> Result<(), String>,
    ) -> Result<(), String> {
        use OperandKind::{
            ExecutionModel, FunctionControl, IdMemorySemantics, IdRef, IdResult, IdResultType,
            IdScope, LiteralInteger, LiteralString, PairIdRefIdRef, StorageClass,
        };
        let expected = *GRAMMAR.get(&self.opcode.into()).ok_or("is unknown")?;
        let mut words = &self.operands[..];
        let required = (expected.iter()).filter(|it| it.quantifier == OperandQuantifier::One);
        if words.len() < required.count() {
            return Err("lacks an operand".into());
        }
        let annotates = matches!(self.op(), Some(Op::Name | Op::Decorate | Op::EntryPoint));
        for operand in expected {
            let count = match operand.quantifier {
                OperandQuantifier::One if words.is_empty() => return Err("lacks an operand".into()),
                OperandQuantifier::ZeroOrMore => words.len(),
                _ if words.is_empty() => break,
                _ => 1,
            };
            let role = match operand.kind {
                IdResult => Some(IdRole::Result),
                IdResultType => Some(IdRole::ResultType),
                IdRef if annotates => Some(IdRole::Annotated),
                IdRef | IdScope | IdMemorySemantics | PairIdRefIdRef => Some(IdRole::Operand),
                LiteralInteger | ExecutionModel | StorageClass | FunctionControl => None,
                LiteralString => {
                    words = literal_string(words).ok_or("has an unterminated string")?.1;
                    continue;
                }
                _ => return Ok(()),
            };
            if let Some(role) = role {
                words[..count].iter().try_for_each(|id| visit(role, *id))?;
            }
            words = &words[count..];
        }
        match words {
            [] => Ok(()),
            _ => Err("has too many operands".into()),
        }
    }
}

impl fmt::Display for Instruction {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self.op() {
            Some(op) => write!(out, "Op{op:?}"),
            None => write!(out, "the instruction with opcode {}", self.opcode),
        }
    }
}
