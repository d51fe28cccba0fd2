//! Splits a module into instructions, and checks that it is whole.
//!
//! A compiler below may end the process on a module that is cut short or scrambled, so none sees
//! one before this check. It walks the words itself, with `rspirv`'s grammar, because DPC++ emits
//! vendor instructions and decorations that `rspirv`'s parser refuses.

use std::collections::HashSet;

use rspirv::grammar::{self, OperandKind, OperandQuantifier};
use rspirv::spirv::{AddressingModel, Capability, MAGIC_NUMBER, MemoryModel, Op, StorageClass};

use crate::MAX_VERSION;
use crate::instruction::GRAMMAR;

pub const HEADER_WORDS: usize = 5;
/// The specification's own limit on ids.
const MAX_BOUND: u32 = 0x40_0000;
/// Opcodes from here on belong to vendors, whose layouts changed before they were registered.
const FIRST_VENDOR_OPCODE: u32 = 4096;
/// The extended instruction sets of a kernel, other than those that have no meaning.
const INSTRUCTION_SETS: [&str; 4] = [
    "OpenCL.std",
    "OpenCL.DebugInfo.100",
    "DebugInfo",
    "SPIRV.debug",
];

/// An instruction of the core specification, with at least the operands that it requires.
pub struct Checked<'a> {
    pub op: Op,
    pub operands: &'a [u32],
}

pub struct Module<'a> {
    pub instructions: Vec<Checked<'a>>,
    /// Ids that code refers to. Names and decorations do not count.
    pub used: HashSet<u32>,
}

/// Decodes a literal string, and returns the words after it.
pub fn string(words: &[u32]) -> Option<(String, &[u32])> {
    let last = words
        .iter()
        .position(|word| word.to_le_bytes().contains(&0))?;
    let bytes = words
        .iter()
        .flat_map(|word| word.to_le_bytes())
        .take_while(|&byte| byte != 0);
    Some((
        String::from_utf8_lossy(&bytes.collect::<Vec<_>>()).into_owned(),
        &words[last + 1..],
    ))
}

pub fn check(words: &[u32]) -> Result<Module<'_>, String> {
    let bound = check_header(words)?;
    let mut ids = Ids {
        bound,
        ..Ids::default()
    };
    let mut instructions = Vec::new();
    let mut at = HEADER_WORDS;
    while let Some(first) = words.get(at) {
        let (length, opcode) = ((first >> 16) as usize, first & 0xFFFF);
        let Some(operands) = words.get(at + 1..at + length) else {
            return Err(format!("the instruction at word {at} is cut short"));
        };
        if opcode >= FIRST_VENDOR_OPCODE {
            ids.assume(operands);
        } else {
            let entry = GRAMMAR
                .get(&opcode)
                .ok_or(format!("word {at} has the unknown opcode {opcode}"))?;
            ids.visit(entry, operands)
                .and_then(|()| ids.check_sense(entry.opcode, operands))
                .map_err(|problem| format!("Op{} at word {at} {problem}", entry.opname))?;
            instructions.push(Checked {
                op: entry.opcode,
                operands,
            });
        }
        at += length;
    }
    check_structure(&instructions, &ids)?;
    let missing = ids
        .used
        .union(&ids.annotated)
        .filter(|id| !ids.is_defined(**id))
        .min();
    if let Some(id) = missing {
        return Err(format!(
            "id {id} is used but never defined; the module may be cut short"
        ));
    }
    Ok(Module {
        instructions,
        used: ids.used,
    })
}

/// Returns the bound on ids.
fn check_header(words: &[u32]) -> Result<u32, String> {
    let &[magic, version, _generator, bound, schema, ..] = words else {
        return Err("it is shorter than a header".into());
    };
    if magic != MAGIC_NUMBER {
        return Err(format!(
            "it starts with {magic:#010x}, not with the magic number"
        ));
    }
    let (major, minor) = (version >> 16, version >> 8 & 0xFF);
    if major != MAX_VERSION.0 || minor > MAX_VERSION.1 || version & 0xFF != 0 {
        return Err(format!(
            "its version, {major}.{minor} ({version:#010x}), is not supported"
        ));
    }
    if bound == 0 || bound > MAX_BOUND || schema != 0 {
        return Err("its header is damaged".into());
    }
    Ok(bound)
}

#[derive(Default)]
struct Ids {
    bound: u32,
    defined: HashSet<u32>,
    /// What a vendor's instruction may have defined.
    assumed: HashSet<u32>,
    types: HashSet<u32>,
    used: HashSet<u32>,
    annotated: HashSet<u32>,
}

impl Ids {
    fn is_defined(&self, id: u32) -> bool {
        self.defined.contains(&id) || self.assumed.contains(&id)
    }

    /// A result id is an instruction's first or second operand.
    fn assume(&mut self, operands: &[u32]) {
        self.assumed.extend(operands.iter().take(2));
    }

    fn is_type(&self, id: u32) -> bool {
        self.types.contains(&id) || self.assumed.contains(&id)
    }

    /// Checks the declarations that a compiler trusts most, and notes each new type.
    fn check_sense(&mut self, op: Op, operands: &[u32]) -> Result<(), String> {
        let is_class = |class| StorageClass::from_u32(class).is_some();
        let makes_sense = match (op, operands) {
            (Op::Capability, &[it]) => {
                it >= FIRST_VENDOR_OPCODE || Capability::from_u32(it).is_some()
            }
            (Op::ExtInstImport, [_, name @ ..]) => string(name).is_some_and(|(name, _)| {
                INSTRUCTION_SETS.contains(&name.as_str()) || name.starts_with("NonSemantic.")
            }),
            (Op::TypeInt, &[_, bits, _]) => bits != 0,
            (Op::TypeFloat, &[_, bits, ..]) => [16, 32, 64].contains(&bits),
            (Op::TypeVector, &[_, element, count]) => {
                self.is_type(element) && (1..=1024).contains(&count)
            }
            (Op::TypeArray, &[_, element, _]) => self.is_type(element),
            (Op::TypePointer, &[_, class, pointee]) => is_class(class) && self.is_type(pointee),
            (Op::TypeStruct | Op::TypeFunction, [_, members @ ..]) => {
                members.iter().all(|it| self.is_type(*it))
            }
            (Op::Variable, &[_, _, class, ..]) => is_class(class),
            _ => true,
        };
        if op.is_type() || op == Op::TypeForwardPointer {
            self.types.extend(operands.first());
        }
        if makes_sense {
            Ok(())
        } else {
            Err("has an operand that makes no sense".into())
        }
    }

    /// Checks the operands up to the first whose length the grammar alone does not give.
    fn visit(&mut self, entry: &grammar::Instruction, mut words: &[u32]) -> Result<(), String> {
        use OperandKind::{
            ExecutionModel, FunctionControl, IdMemorySemantics, IdRef, IdResult, IdResultType,
            IdScope, LiteralInteger, LiteralString, PairIdRefIdRef,
        };
        let required = entry
            .operands
            .iter()
            .filter(|it| it.quantifier == OperandQuantifier::One);
        if words.len() < required.count() {
            return Err("lacks an operand".into());
        }
        let annotates = matches!(entry.opcode, Op::Name | Op::Decorate | Op::EntryPoint);
        for operand in entry.operands {
            let count = match operand.quantifier {
                OperandQuantifier::One if words.is_empty() => return Err("lacks an operand".into()),
                OperandQuantifier::ZeroOrMore => words.len(),
                _ if words.is_empty() => break,
                _ => 1,
            };
            let (taken, rest) = words.split_at(count);
            match operand.kind {
                IdResult => {
                    let id = taken[0];
                    // DPC++ repeats some of its debug information, ids and all.
                    let is_new = self.defined.insert(id) || entry.opcode == Op::ExtInst;
                    if id == 0 || id >= self.bound || !is_new {
                        return Err(format!("defines id {id}, which is out of range or taken"));
                    }
                }
                IdRef if annotates => self.annotated.extend(taken),
                IdResultType if !self.is_type(taken[0]) => {
                    return Err("has a result type that is no type".into());
                }
                IdResultType | IdRef | IdScope | IdMemorySemantics | PairIdRefIdRef => {
                    self.used.extend(taken);
                }
                LiteralString => {
                    words = string(words).ok_or("has a string with no end")?.1;
                    continue;
                }
                LiteralInteger | ExecutionModel | OperandKind::StorageClass | FunctionControl => {}
                _ => return Ok(()),
            }
            words = rest;
        }
        if words.is_empty() {
            Ok(())
        } else {
            Err("has too many operands".into())
        }
    }
}

fn check_structure(instructions: &[Checked], ids: &Ids) -> Result<(), String> {
    let model = instructions.iter().find(|it| it.op == Op::MemoryModel);
    let model = model.ok_or("it has no memory model; the module may be cut short")?;
    if model.operands
        != [
            AddressingModel::Physical64 as u32,
            MemoryModel::OpenCL as u32,
        ]
    {
        return Err("its memory model is not Physical64 OpenCL".into());
    }
    let (mut in_function, mut in_block) = (false, false);
    for Checked { op, .. } in instructions {
        let in_place = match op {
            Op::Function => !std::mem::replace(&mut in_function, true),
            Op::FunctionParameter => in_function && !in_block,
            Op::FunctionEnd => std::mem::replace(&mut in_function, false) && !in_block,
            Op::Label => in_function && !std::mem::replace(&mut in_block, true),
            Op::Branch
            | Op::BranchConditional
            | Op::Switch
            | Op::Return
            | Op::ReturnValue
            | Op::Unreachable => std::mem::replace(&mut in_block, false),
            _ => true,
        };
        if !in_place {
            return Err(format!("an Op{op:?} is out of place"));
        }
    }
    let is_empty = !instructions
        .iter()
        .any(|it| matches!(it.op, Op::Function | Op::Variable));
    if in_function || (is_empty && ids.defined.len() + ids.assumed.len() + 1 < ids.bound as usize) {
        return Err("it is cut short".into());
    }
    Ok(())
}
