//! Reads, validates, reflects, rewrites and writes SPIR-V modules, for the plugin and the driver.
//!
//! | Step | Entry point |
//! |---|---|
//! | Split bytes into instructions | [`parse`] |
//! | Check them | [`validate_structure`] (lenient), [`validate`] (strict) |
//! | Find kernels, globals and constants | [`reflect`], [`spec_constant_sizes`] |
//! | Find source lines | [`SourceMap`] |
//! | Rewrite them | [`passes`] |
//! | Write them out again | [`Module::assemble`] |
//!
//! No input makes these functions panic. Each error is a clause for a build log, in which "it" is
//! the module. The crate uses `rspirv`'s grammar but not its parser, which refuses the vendor
//! instructions and decorations that DPC++ emits.

#![forbid(unsafe_code)]

mod builder;
pub mod checks;
mod decorations;
mod instruction;
mod module;
pub mod passes;
mod reflect;
mod validate;

pub use decorations::{Decorations, Linkage};
pub use instruction::{Instruction, literal_string};
pub use module::{Module, parse};
pub use reflect::constants::spec_constant_sizes;
pub use reflect::interface::{Global, Interface, Parameter, Signature, reflect};
pub use reflect::layout::Layout;
pub use reflect::source::{SourceLine, SourceMap};
pub use validate::grammar::{MAX_VERSION, validate};
pub use validate::structure::validate_structure;

/// Parses a module, validates it strictly, and returns its interface.
pub fn read(bytes: &[u8]) -> Result<Interface, String> {
    let module = parse(bytes)?;
    validate(&module)?;
    reflect(&module)
}
