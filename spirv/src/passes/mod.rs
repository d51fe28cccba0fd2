//! Passes that rewrite a module. Each has a file of its own, and leaves a valid module valid.

mod allow_optimizer;
mod bind_checks;
mod disable_vectorizer;
mod flatten_work_groups;
mod instrument;
mod keep_lockstep;
mod limit_unrolling;
mod lower_version;
mod reject_inline_assembly;
mod remove_launch_hints;
mod require_sub_group_size;
mod split_block_accesses;

pub use self::allow_optimizer::needs_optimizer;
pub use self::bind_checks::bind_checks;
pub use self::disable_vectorizer::disable_vectorizer;
pub use self::flatten_work_groups::{flat_kernels, flat_launch};
pub use self::instrument::instrument;
pub use self::split_block_accesses::split_block_accesses;
use crate::module::Module;

/// Increase this when code that was compiled after [`prepare_for_cpu`] must not be reused.
pub const CPU_REVISION: u32 = 3;

/// Adapts a module to Intel's OpenCL runtime for CPUs, which the `cpu` driver compiles with.
/// Kernels that require no sub-group size get `sub_group_size`; with `None`, the runtime chooses.
pub fn prepare_for_cpu(module: &mut Module, sub_group_size: Option<u32>) -> Result<(), String> {
    reject_inline_assembly::run(module)?;
    remove_launch_hints::run(module);
    flatten_work_groups::run(module);
    let needs_optimizer = needs_optimizer(module);
    if needs_optimizer {
        allow_optimizer::run(module);
    }
    if needs_optimizer || keep_lockstep::may_rely_on_lockstep(module) {
        keep_lockstep::run(module);
    }
    limit_unrolling::run(module);
    if let Some(size) = sub_group_size {
        require_sub_group_size::run(module, size);
    }
    lower_version::run(module);
    Ok(())
}
