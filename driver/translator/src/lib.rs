//! Translates the SPIR-V of SYCL and OpenCL kernels to CUDA C++, and compiles that with NVRTC.
//!
//! Each function becomes a template whose parameter `W` is the sub-group size, each block a label,
//! and each result a variable. All pointers are `char *`, and all integers are unsigned until an
//! instruction reads them as signed. An instruction that needs more than one expression calls a
//! function of the prelude, a fixed piece of CUDA C++ at the start of the output.
//!
//! | Module (imports only rows above it) | Job |
//! |---|---|
//! | `error`, `abi` | Build log messages; how generated kernels are launched |
//! | `types`, `constant`, `module` | Interpret the declarations of one module |
//! | `link` | Resolves imports between modules |
//! | `flow`, `collectives`, `by_value` | Analyse functions: loops, group operations, copies of arguments |
//! | `emit` | Writes the CUDA C++ |
//! | `nvrtc` | Compiles it, and caches the result on disk |
//!
//! No string of a module reaches the output as code, except kernel names that are plain
//! identifiers.

mod abi;
mod by_value;
mod collectives;
mod constant;
mod emit;
mod error;
mod flow;
mod link;
mod module;
pub mod nvrtc;
mod types;

pub use abi::{
    DEFAULT_SUB_GROUP_SIZE, Grid, LOCAL_ALIGNMENT, LOCAL_UNIT, MAX_GROUP_SIZE, SUB_GROUP_SIZES,
};
pub use emit::local_memory::LocalSizes;
pub use emit::program::{Kernel, PRELUDE, Relocation, Translation};

pub struct Input<'a> {
    pub spirv: &'a [u8],
    /// Values for specialisation constants, by `SpecId`.
    pub constants: &'a [(u32, Vec<u8>)],
}

/// Links the modules, and translates their kernels and every function that those call.
///
/// No input makes it panic. The error is a build log, which names the instruction at fault.
pub fn translate(inputs: &[Input]) -> Result<Translation, String> {
    link_and_emit(inputs, None)
}

/// Translates one kernel again, for the ND-ranges that the kernel of [`translate`] cannot have: those
/// with an offset or over `i32::MAX` groups along the first axis, and those whose work-group needs too
/// many registers or is deeper than a CUDA block.
///
/// Its block is one-dimensional. Each of [`Translation::variables`] is a pointer here, which must
/// be set to the variable of that name in the code from [`translate`].
pub fn translate_for_any_range(inputs: &[Input], kernel: &str) -> Result<Translation, String> {
    link_and_emit(inputs, Some(kernel))
}

fn link_and_emit(inputs: &[Input], for_any_range: Option<&str>) -> Result<Translation, String> {
    let invalid = |problem| format!("the module is not valid SPIR-V: {problem}");
    let parsed = inputs.iter().map(|input| zepi_spirv::parse(input.spirv));
    let parsed = parsed.collect::<Result<Vec<_>, _>>().map_err(invalid)?;
    let (mut modules, mut structs) = (Vec::new(), types::Structs::default());
    for (spirv, input) in parsed.iter().zip(inputs) {
        let module = module::Module::new(spirv, input.constants, &mut structs);
        modules.push(module.map_err(invalid)?);
    }
    emit::program::emit(&link::Program::link(modules), &structs, for_any_range)
}
