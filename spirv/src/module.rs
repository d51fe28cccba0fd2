//! Parses a SPIR-V binary into a header and a list of instructions, and assembles it again.
//!
//! Invariant: assembling a parsed module returns exactly the words that were parsed.

use rspirv::spirv::{MAGIC_NUMBER, Op};

use crate::instruction::Instruction;

const HEADER_WORDS: usize = 5;

/// A module that a pass may edit freely. To make a new id, take `bound` and increment it.
/// Instructions store no length or position, so they can be inserted, changed and removed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Module {
    /// The version as the header encodes it: 0x0001_0400 is 1.4.
    pub version: u32,
    /// Identifies the tool that wrote the module.
    pub generator: u32,
    /// Every id is less than this.
    pub bound: u32,
    pub instructions: Vec<Instruction>,
}

/// Splits a little-endian binary into instructions, without interpreting them.
pub fn parse(bytes: &[u8]) -> Result<Module, String> {
    if !bytes.starts_with(&MAGIC_NUMBER.to_le_bytes()) {
        return Err("it does not start with the magic number".into());
    }
    let (words, spare_bytes) = bytes.as_chunks();
    if !spare_bytes.is_empty() || words.len() < HEADER_WORDS {
        return Err(format!("it is truncated: it has {} bytes", bytes.len()));
    }
    let words = Vec::from_iter(words.iter().copied().map(u32::from_le_bytes));
    let [_magic, version, generator, bound, 0, ..] = words[..] else {
        return Err("its header is damaged".into());
    };
    let (mut instructions, mut at) = (Vec::new(), HEADER_WORDS);
    while let Some(&first) = words.get(at) {
        let end = at + (first >> 16) as usize;
        let Some(operands) = words.get(at + 1..end) else {
            return Err(format!("it is truncated or damaged at word {at}"));
        };
        instructions.push(Instruction {
            opcode: first as u16,
            operands: smallvec::SmallVec::from_slice(operands),
        });
        at = end;
    }
    Ok(Module {
        version,
        generator,
        bound,
        instructions,
    })
}

impl Module {
    /// The index of the first `OpFunction`, or the number of instructions if there is none.
    pub(crate) fn first_function(&self) -> usize {
        let declarations = self.instructions.iter();
        declarations
            .take_while(|it| it.op() != Some(Op::Function))
            .count()
    }

    /// The instructions of each function, with the index of the first.
    pub(crate) fn functions(&self) -> impl Iterator<Item = (usize, &[Instruction])> {
        let mut next = self.first_function();
        let bodies =
            self.instructions[next..].split_inclusive(|it| it.op() == Some(Op::FunctionEnd));
        bodies.map(move |body| {
            next += body.len();
            (next - body.len(), body)
        })
    }

    /// Returns the binary form.
    ///
    /// # Panics
    /// If a pass has made an instruction longer than SPIR-V's limit of 65,535 words.
    pub fn assemble(&self) -> Vec<u32> {
        let mut words = vec![MAGIC_NUMBER, self.version, self.generator, self.bound, 0];
        for Instruction { opcode, operands } in &self.instructions {
            let length = u16::try_from(1 + operands.len()).expect("an instruction is too long");
            words.push(u32::from(length) << 16 | u32::from(*opcode));
            words.extend_from_slice(operands);
        }
        words
    }
}
