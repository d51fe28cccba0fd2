//! Translates the SPIR-V of SYCL and OpenCL kernels to CUDA C++, for NVRTC.
//!
//! Each function becomes a template over the size of sub-groups, each block a label, and each
//! result a variable. All pointers are `char *`, and all integers unsigned until an instruction
//! needs a sign. What takes more than an expression is in the prelude, which is CUDA C++.
//!
//! | Module | Job |
//! |---|---|
//! | `module`, `types`, `constant` | Read what stands outside functions |
//! | `program` | Links modules, and writes globals and kernels |
//! | `function` | Writes a function: its variables, jumps and calls |
//! | `scope` | Gives ids their text |
//! | `operation` | Writes every other instruction |
//!
//! No text of a module reaches the output, apart from kernel names that are plain identifiers.

mod constant;
mod function;
mod module;
mod operation;
mod program;
mod scope;
mod types;

use std::collections::HashMap;

/// The sizes that a kernel may require of its sub-groups. The last is the default.
pub const SUB_GROUP_SIZES: [u32; 3] = [8, 16, 32];
/// Every kernel that requires no size is compiled to run in groups of up to this many items.
pub const MAX_GROUP_SIZE: u32 = 1024;

/// Offsets into local memory count units of so many bytes. The compiler then knows that it may use
/// its widest loads.
pub const LOCAL_UNIT: u32 = 16;

/// The error is the text for a build log.
type Result<T = ()> = std::result::Result<T, String>;

pub struct Input<'a> {
    pub spirv: &'a [u8],
    /// Values for specialisation constants, by id.
    pub constants: &'a [(u32, Vec<u8>)],
}

/// The first argument of every kernel. The module's own follow, with a `u32` offset into dynamic
/// shared memory, in [`LOCAL_UNIT`]s, for each pointer to local memory.
///
/// It lets one launch be made in several parts, since CUDA bounds a grid's height and depth.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Grid {
    /// Added to global ids.
    pub offset: [u32; 3],
    /// The id of this part's first group.
    pub first_group: [u32; 3],
    /// Of the whole launch.
    pub group_count: [u32; 3],
}

/// A pointer in a global's first value. Whoever loads the code must store it.
pub struct Relocation {
    /// The symbol that holds the pointer, and the offset in it.
    pub place: (String, usize),
    /// The symbol pointed to, and the offset from it.
    pub target: (String, u64),
}

#[derive(Default)]
pub struct Translation {
    pub source: String,
    /// The symbol of each kernel, by its name.
    pub kernels: HashMap<String, String>,
    /// The symbol of each global, by each of its names.
    pub globals: HashMap<String, String>,
    pub relocations: Vec<Relocation>,
    /// Some kernel calls `printf`.
    pub prints: bool,
}

/// Links the modules, and translates all that their kernels reach.
///
/// Any bytes are accepted. The error is a build log, which names the instruction at fault.
pub fn translate(inputs: &[Input]) -> Result<Translation> {
    let words = Vec::from_iter(inputs.iter().map(|it| zepi_spirv::words(it.spirv)));
    let mut definitions = types::Definitions::default();
    let modules = (inputs.iter().zip(&words))
        .map(|(input, words)| module::Module::read(input, words, &mut definitions))
        .collect::<Result<Vec<_>>>()?;
    program::Program::link(modules).write(&definitions)
}

const UNSUPPORTED: &str = "is not supported";

fn unsupported<T>() -> Result<T> {
    Err(UNSUPPORTED.into())
}

fn malformed<T>() -> Result<T> {
    Err("has operands that do not fit it".into())
}

/// Puts the instruction's name before a complaint about it.
fn blame<T>(instruction: zepi_spirv::Instruction, outcome: Result<T>) -> Result<T> {
    outcome.map_err(|problem| format!("{instruction} {problem}"))
}
