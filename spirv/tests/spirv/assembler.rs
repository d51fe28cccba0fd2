//! Assembles the text form of SPIR-V, for the tests of this crate and of the translator.
//!
//! The syntax is that of `spirv-as`, with three differences. An enumerant is written with its kind
//! (`StorageClass::Function`), or as a number. An unregistered opcode is written as a number.
//! Entry points and decorations may stand anywhere, and are moved to their sections.

use std::collections::HashMap;

use rspirv::grammar::{INSTRUCTION_TABLE, OPENCL_STD_100_INSTRUCTION_TABLE, OperandKind};
use rspirv::spirv::{self, Op};
use zepi_spirv::{Instruction, Module};

pub fn module_from(text: &str) -> Module {
    let mut ids = HashMap::new();
    let lines = text.lines().map(|line| line.split(';').next().unwrap());
    let lines = lines.filter(|line| !line.trim().is_empty());
    let mut instructions = Vec::from_iter(lines.map(|line| instruction(line, &mut ids)));
    instructions.sort_by_key(|it| match it.op() {
        Some(Op::Capability) => 0,
        Some(Op::Extension) => 1,
        Some(Op::ExtInstImport | Op::MemoryModel) => 2,
        Some(Op::EntryPoint) => 3,
        Some(Op::ExecutionMode) => 4,
        Some(Op::Decorate | Op::DecorationGroup | Op::GroupDecorate) => 5,
        _ => 6,
    });
    Module {
        version: 0x0001_0500,
        generator: 0,
        bound: ids.len() as u32 + 1,
        instructions,
    }
}

pub fn bytes_of(module: &Module) -> Vec<u8> {
    (module.assemble().into_iter().flat_map(u32::to_le_bytes)).collect()
}

fn instruction<'a>(line: &'a str, ids: &mut HashMap<&'a str, u32>) -> Instruction {
    let mut tokens = Vec::from_iter(line.split_whitespace());
    let result = (tokens.get(1) == Some(&"=")).then(|| tokens.drain(..2).next().unwrap());
    let name = tokens.remove(0);
    let entry = (INSTRUCTION_TABLE.iter()).find(|it| Some(it.opname) == name.strip_prefix("Op"));
    if let Some(result) = result {
        let has_type = entry.is_some_and(|it| it.operands[0].kind == OperandKind::IdResultType);
        tokens.insert(has_type.into(), result);
    }
    Instruction {
        opcode: entry.map_or_else(|| name.parse().expect(line), |it| it.opcode as u16),
        operands: tokens.iter().flat_map(|it| operand(it, ids)).collect(),
    }
}

fn operand<'a>(token: &'a str, ids: &mut HashMap<&'a str, u32>) -> Vec<u32> {
    if let Some(text) = token.strip_prefix('"') {
        let mut bytes = text.trim_end_matches('"').as_bytes().to_vec();
        bytes.resize(bytes.len() / 4 * 4 + 4, 0);
        return (bytes.as_chunks().0.iter().copied().map(u32::from_le_bytes)).collect();
    }
    let next_id = ids.len() as u32 + 1;
    macro_rules! word {
        ($($kind:ident)*) => {
            match token.split_once("::") {
                $(Some((stringify!($kind), name)) => name.parse::<spirv::$kind>().expect(token) as u32,)*
                Some(("Op", name)) => (INSTRUCTION_TABLE.iter()).find(|it| it.opname == name).expect(token).opcode as u32,
                Some(("OpenCL", name)) => (OPENCL_STD_100_INSTRUCTION_TABLE.iter()).find(|it| it.opname == name).expect(token).opcode.into(),
                _ if token.starts_with('%') => *ids.entry(token).or_insert(next_id),
                _ if token.contains('.') => token.parse::<f32>().expect(token).to_bits(),
                _ => token.parse().expect(token),
            }
        };
    }
    vec![word!(
        AddressingModel BuiltIn Capability Decoration ExecutionMode ExecutionModel FPRoundingMode
        FunctionParameterAttribute GroupOperation LinkageType MemoryModel Scope StorageClass
    )]
}
