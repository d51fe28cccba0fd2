//! Marks a module as SPIR-V 1.4 at most, because the CPU runtime refuses later versions.
//!
//! The only features of 1.5 that DPC++ uses are group operations, which the runtime supports
//! anyway.

use crate::module::Module;

const VERSION_1_4: u32 = 0x0001_0400;

pub fn run(module: &mut Module) {
    module.version = module.version.min(VERSION_1_4);
}
