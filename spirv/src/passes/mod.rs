//! Passes that rewrite a module. Each has a file of its own, and leaves a valid module valid.

mod lower_version;
mod reject_inline_assembly;
mod remove_launch_hints;
mod require_sub_group_size;

use crate::module::Module;

/// Adapts a module to Intel's OpenCL runtime for CPUs, which the `cpu` driver compiles with.
/// Kernels that require no sub-group size get `sub_group_size`; with `None`, the runtime chooses.
pub fn prepare_for_cpu(module: &mut Module, sub_group_size: Option<u32>) -> Result<(), String> {
    reject_inline_assembly::run(module)?;
    remove_launch_hints::run(module);
    if let Some(size) = sub_group_size {
        require_sub_group_size::run(module, size);
    }
    lower_version::run(module);
    Ok(())
}
